//! Reads text into a [`Module`], checking each statement as it goes.

mod body;
mod debug;
mod declaration;
mod expression;
mod function;
mod header;
mod initializer;
mod labels;
mod lexer;
mod operand;
mod report;
mod scope;

use foldhash::{HashMap, HashSet};

use crate::PtxBugClass;
use crate::finding::{Diagnostic, Finding};
use crate::forms::Usage;
use crate::ir::{Function, FunctionId, Linkage, Module, Register, Span, Symbol};
use crate::limits::{MAX_ERRORS, MAX_NESTING};
use crate::validate;
use lexer::{Kind, Lexer, Token};
use scope::Scopes;

/// The statement is abandoned. The reason has been reported.
struct Abandoned;

type Parsed<T = ()> = Result<T, Abandoned>;

/// Whether the module has its functions' instructions, which are most of its memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bodies {
    Keep,
    Discard,
}

struct Parser<'a> {
    source: &'a str,
    lexer: Lexer<'a>,
    token: Token,
    previous_end: u32,
    nesting: usize,
    errors: Vec<Finding>,
    has_given_up: bool,
    module: Module,
    scopes: Scopes<'a>,
    /// The first thing outside any function that is newer than we know.
    unknown: Option<Span>,
    has_independent_samplers: bool,
    debug: debug::Debug<'a>,
    /// Before PTX 3.0 a module may declare registers. Their ids come before any function's.
    module_registers: u32,
    numbered_variables: u32,
    form_ids: HashMap<std::borrow::Cow<'a, str>, u32>,
    /// By form.
    usages: Vec<Result<Vec<Usage>, Diagnostic>>,
    /// The function whose parameters or body are being read.
    function: Function,
    function_id: Option<FunctionId>,
    bodies: Bodies,
    /// Emptied lists for the next body, so that they need not grow again.
    spare: Function,
    next_register: u32,
    mentioned: HashSet<Symbol>,
    labels: labels::Labels<'a>,
    /// Of the instruction being read.
    operand_spans: Vec<Span>,
}

/// The module as far as it could be read, and its errors. Only one with none may be executed.
pub fn parse(source: &str, bodies: Bodies) -> (Module, Vec<Finding>) {
    let mut lexer = Lexer::new(source);
    let mut parser = Parser {
        source,
        token: lexer.next(),
        lexer,
        previous_end: 0,
        nesting: 0,
        errors: Vec::new(),
        has_given_up: false,
        module: Module::default(),
        scopes: Scopes::default(),
        unknown: None,
        has_independent_samplers: false,
        debug: debug::Debug::default(),
        module_registers: 0,
        numbered_variables: 0,
        form_ids: HashMap::default(),
        usages: Vec::new(),
        function: Function::default(),
        function_id: None,
        bodies,
        spare: Function::default(),
        next_register: 0,
        mentioned: HashSet::default(),
        labels: labels::Labels::default(),
        operand_spans: Vec::new(),
    };
    if parser.header().is_ok() {
        parser.top_level();
    }
    if parser.errors.is_empty() {
        parser.check_debug_information();
        parser.errors.extend(validate::module(&parser.module).into_iter().take(MAX_ERRORS));
    }
    for function in &mut parser.module.functions {
        function.unknown = function.unknown.or(parser.unknown);
    }
    (parser.module, parser.errors)
}

impl<'a> Parser<'a> {
    fn top_level(&mut self) {
        while self.token.kind != Kind::End {
            let start = self.token.span.start;
            if self.top_level_statement().is_err() {
                self.recover(start, Self::starts_top_level_statement);
            }
        }
    }

    fn top_level_statement(&mut self) -> Parsed {
        match self.word() {
            "file" => self.file(),
            "section" => self.section(),
            "nv_intermediate_source_section" | "metadata_section" => self.opaque_section(),
            "pragma" => self.pragma(),
            "alias" => self.alias(),
            _ if self.at(b'#') => self.line_marker(),
            _ => {
                let linkage = self.linkage();
                match self.word() {
                    "entry" | "func" => self.function(linkage),
                    _ if self.starts_declaration() => self.declaration(linkage),
                    _ => Err(self.unknown_directive("a declaration, `.entry` or `.func`")),
                }
            }
        }
    }

    fn starts_top_level_statement(&self) -> bool {
        matches!(self.word(), "visible" | "extern" | "weak" | "entry" | "func" | "file" | "section")
    }

    fn linkage(&mut self) -> Linkage {
        let linkage = match self.word() {
            "visible" => Linkage::Visible,
            "extern" => Linkage::Extern,
            "weak" => Linkage::Weak,
            "common" => Linkage::Common,
            _ => return Linkage::Internal,
        };
        match linkage {
            Linkage::Weak => self.require("3.1"),
            Linkage::Common => self.require("5.0/20"),
            _ => {}
        }
        self.advance();
        linkage
    }

    fn pragma(&mut self) -> Parsed {
        self.advance();
        self.separated(|parser| parser.string().map(drop))?;
        self.expect(b';')
    }

    /// Skips the rest of the statement that began at `start`: past its `;` or its braces, or up to
    /// where `is_next` sees another begin a line.
    fn recover(&mut self, start: u32, is_next: fn(&Self) -> bool) {
        self.nesting = 0;
        let mut depth = 0usize;
        loop {
            let has_moved = self.token.span.start > start;
            match self.token.kind {
                Kind::End => return,
                _ if depth == 0 && has_moved && is_next(self) && self.is_first_on_line() => return,
                Kind::Symbol(b'{') => depth += 1,
                Kind::Symbol(b'}') if depth == 1 && self.function_id.is_none() => {
                    self.advance();
                    self.eat(b';');
                    return;
                }
                Kind::Symbol(b'}') => depth = depth.saturating_sub(1),
                Kind::Symbol(b';') if depth == 0 || self.function_id.is_some() => {
                    self.advance();
                    return;
                }
                _ => {}
            }
            self.advance();
        }
    }

    fn is_first_on_line(&self) -> bool {
        self.source[self.previous_end as usize..self.token.span.start as usize].contains('\n')
    }

    #[inline(always)]
    fn advance(&mut self) -> Token {
        let (Token { kind, span }, next) = (self.token, self.lexer.next());
        (self.previous_end, self.token.kind, self.token.span) = (span.end, next.kind, next.span);
        Token { kind, span }
    }

    #[inline]
    fn slice(&self, span: Span) -> &'a str {
        &self.source[span.start as usize..span.end as usize]
    }

    #[inline]
    fn text(&self) -> &'a str {
        self.slice(self.token.span)
    }

    /// The current `.word` without its point, or nothing.
    #[inline]
    fn word(&self) -> &'a str {
        if self.token.kind == Kind::Word { &self.text()[1..] } else { "" }
    }

    /// From the start of `first` to the end of the last token taken.
    #[inline]
    fn since(&self, first: Span) -> Span {
        Span { start: first.start, end: self.previous_end.max(first.start) }
    }

    #[inline]
    fn at(&self, symbol: u8) -> bool {
        self.token.kind == Kind::Symbol(symbol)
    }

    #[inline]
    fn eat(&mut self, symbol: u8) -> bool {
        let found = self.at(symbol);
        if found {
            self.advance();
        }
        found
    }

    fn eat_word(&mut self, word: &str) -> bool {
        let found = self.word() == word;
        if found {
            self.advance();
        }
        found
    }

    #[inline(always)]
    fn expect(&mut self, symbol: u8) -> Parsed {
        if self.eat(symbol) { Ok(()) } else { Err(self.missing(symbol)) }
    }

    #[cold]
    fn missing(&mut self, symbol: u8) -> Abandoned {
        if symbol == b';' && self.is_first_on_line() {
            let end = Span { start: self.previous_end, end: self.previous_end };
            return self.error(
                PtxBugClass::InvalidSyntax,
                end,
                "expected `;` at the end of this statement",
            );
        }
        self.expected(&format!("`{}`", char::from(symbol)))
    }

    #[inline]
    fn name(&mut self) -> Parsed<(&'a str, Span)> {
        if self.token.kind != Kind::Name {
            return Err(self.expected("a name"));
        }
        Ok((self.text(), self.advance().span))
    }

    fn string(&mut self) -> Parsed<&'a str> {
        if self.token.kind != Kind::String {
            return Err(self.expected("a string"));
        }
        let (text, span) = (self.text(), self.advance().span);
        if !text.is_ascii() {
            self.error(PtxBugClass::InvalidSyntax, span, "a string may hold only ASCII characters");
        }
        Ok(text.trim_matches('"'))
    }

    /// One item or more, with commas between.
    #[inline]
    fn separated(&mut self, mut item: impl FnMut(&mut Self) -> Parsed) -> Parsed {
        item(self)?;
        while self.eat(b',') {
            item(self)?;
        }
        Ok(())
    }

    /// Bounds the parser's recursion.
    fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.nesting == MAX_NESTING {
            return Err(self.too_deep());
        }
        self.nesting += 1;
        let value = inner(self)?;
        self.nesting -= 1;
        Ok(value)
    }

    /// Reserves ids for `count` registers.
    fn allocate(&mut self, ty: crate::ir::Type, count: u64, span: Span) -> Parsed<Register> {
        let next = if self.function_id.is_some() {
            &mut self.next_register
        } else {
            &mut self.module_registers
        };
        match u32::try_from(count.saturating_add((*next).into())) {
            Ok(end) => Ok(Register { id: std::mem::replace(next, end), ty }),
            Err(_) => Err(self.error(
                PtxBugClass::Limit,
                span,
                "a function may declare fewer than 2^32 registers",
            )),
        }
    }
}
