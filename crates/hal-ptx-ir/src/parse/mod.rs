//! Reads text into a [`Module`], and checks each statement as it goes.
//!
//! The parser descends recursively, with one token of lookahead and no syntax tree. It resolves names
//! at once, since PTX declares everything but labels before its use. After an error it skips to the
//! next statement, so that one run reports many.
//!
//! Each file here adds the methods for one part of the grammar to the one `Parser`.

mod body;
mod cursor;
mod debug;
mod declaration;
mod directive;
mod errors;
mod expression;
mod function;
mod header;
mod initializer;
mod labels;
mod lexer;
mod operand;
mod register_cache;
mod scope;
mod specifiers;
mod top_level;
mod value;

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};

use self::debug::DebugInfo;
use self::labels::PendingLabels;
use self::lexer::{Lexer, Token};
use self::scope::Scopes;
use crate::finding::{Diagnostic, Finding};
use crate::forms::Overload;
use crate::ir::{Function, FunctionId, Module, Span, Symbol};
use crate::limits::MAX_ERRORS;
use crate::validate;

/// Whether the module keeps its functions' instructions, which take most of its memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bodies {
    /// They are kept, to be run or analysed.
    Keep,
    /// They are checked, and then dropped.
    Discard,
}

/// Gives the module as far as it could be read, and its errors. It may run only if there are none.
///
/// `source` is the text of a [`Source`](crate::source::Source), which has checked its size.
pub fn parse(source: &str, bodies: Bodies) -> (Module, Vec<Finding>) {
    let mut parser = Parser::new(source, bodies);
    if parser.header().is_ok() {
        parser.top_level();
    }
    if parser.errors.is_empty() {
        parser.check_debug_information();
        parser.errors.extend(validate::check_module(&parser.module).into_iter().take(MAX_ERRORS));
    }
    // Something unknown at module scope may bear on any function.
    for function in &mut parser.module.functions {
        function.unknown = function.unknown.or(parser.unknown);
    }
    (parser.module, parser.errors)
}

/// The statement is abandoned. Whatever the user needs to know about that has been reported.
#[derive(Debug, thiserror::Error)]
#[error("the statement was abandoned")]
struct Abandoned;

type Parsed<T = ()> = Result<T, Abandoned>;

struct Parser<'a> {
    source: &'a str,
    lexer: Lexer<'a>,
    /// The next token, which has not been consumed.
    token: Token,
    /// Where the last consumed token ends.
    previous_end: u32,
    /// How deep the recursion in expressions is.
    nesting: usize,

    errors: Vec<Finding>,
    /// Whether a limit has ended the parse.
    has_given_up: bool,

    module: Module,
    bodies: Bodies,
    scopes: Scopes<'a>,
    debug: DebugInfo<'a>,
    /// The first thing outside any function that was skipped for being too new.
    unknown: Option<Span>,
    /// Whether `.target` says `texmode_independent`.
    has_independent_samplers: bool,
    /// How many registers the module declares, as it may before PTX 3.0. They have the lowest ids.
    module_register_count: u32,
    /// How many variables and labels `name<N>` has made.
    numbered_name_count: u32,
    /// For each mnemonic so far, its index in the module's forms.
    form_ids: HashMap<Cow<'a, str>, u32>,
    /// For each of the module's forms, its overloads or why it has none.
    overloads: Vec<Result<Vec<Overload>, Diagnostic>>,

    /// The function whose head or body is being read. At module scope it is a placeholder.
    function: Function,
    /// Its id, or `None` at module scope.
    function_id: Option<FunctionId>,
    /// The id that its next register gets.
    next_register: u32,
    /// The same symbols as its `references`, for quick lookup.
    referenced: HashSet<Symbol>,
    labels: PendingLabels<'a>,
    /// The emptied lists of the last body, which the next one fills without growing them again.
    buffers: Function,
    /// The text of each operand of the instruction that is being read.
    operand_spans: Vec<Span>,
}

impl<'a> Parser<'a> {
    fn new(source: &'a str, bodies: Bodies) -> Self {
        let mut lexer = Lexer::new(source);
        Self {
            source,
            token: lexer.next(),
            lexer,
            previous_end: 0,
            nesting: 0,
            errors: Vec::new(),
            has_given_up: false,
            module: Module::default(),
            bodies,
            scopes: Scopes::default(),
            debug: DebugInfo::default(),
            unknown: None,
            has_independent_samplers: false,
            module_register_count: 0,
            numbered_name_count: 0,
            form_ids: HashMap::default(),
            overloads: Vec::new(),
            function: Function::default(),
            function_id: None,
            next_register: 0,
            referenced: HashSet::default(),
            labels: PendingLabels::default(),
            buffers: Function::default(),
            operand_spans: Vec::new(),
        }
    }
}
