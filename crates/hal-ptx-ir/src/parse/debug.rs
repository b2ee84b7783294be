//! Debug information: `.file`, `.loc` and sections.

use foldhash::HashSet;

use super::lexer::Kind;
use super::{Parsed, Parser};
use crate::PtxBugClass::{Declaration, Duplicate, InvalidSyntax, Undeclared};
use crate::finding::quoted;
use crate::ir::{DebugLoc, Span, Type};

/// A file's name is repeated in each finding, so an absurd one is cut short.
const LONGEST_PATH: usize = 4096;

#[derive(Default)]
pub(super) struct Debug<'a> {
    /// Where `.target` says `debug`.
    pub(super) promised: Option<Span>,
    has_section: bool,
    section_labels: HashSet<&'a str>,
    /// The labels that `function_name` refers to, each where it first does.
    function_names: foldhash::HashMap<&'a str, Span>,
}

impl Parser<'_> {
    pub(super) fn file(&mut self) -> Parsed {
        self.advance();
        let span = self.token.span;
        let index = self.natural()? as u32;
        let name = self.string()?;
        for _timestamp_and_size in 0..2 {
            if self.eat(b',') {
                self.natural()?;
            }
        }
        if self
            .module
            .files
            .insert(index, name[..name.floor_char_boundary(LONGEST_PATH)].to_owned())
            .is_some()
        {
            self.error(Duplicate, span, format!("there is already a `.file {index}`"));
        }
        Ok(())
    }

    /// A file's index and a line, before a column.
    fn position(&mut self) -> Parsed<(u32, u32)> {
        let position = (self.natural()? as u32, self.natural()? as u32);
        self.natural().map(|_| position)
    }

    pub(super) fn location(&mut self) -> Parsed {
        let is_intermediate = self.word() == "loc_intermediate";
        if is_intermediate {
            self.require("9.4");
        }
        self.advance();
        let (file, line) = self.position()?;
        if is_intermediate {
            return Ok(());
        }
        let mark = DebugLoc { instruction: self.function.instructions.len() as u32, file, line };
        if self.function.debug_locs.last().is_none_or(|last| (last.file, last.line) != (file, line))
        {
            self.function.debug_locs.push(mark);
        }
        if !self.eat(b',') {
            return Ok(());
        }
        self.require("7.0");
        self.keyword("function_name")?;
        if !self.eat_word("debug_str") {
            let (name, span) = self.name()?;
            self.debug.function_names.entry(name).or_insert(span);
        }
        if self.eat(b'+') {
            self.natural()?;
        }
        self.expect(b',')?;
        self.keyword("inlined_at")?;
        self.position().map(drop)
    }

    fn keyword(&mut self, keyword: &str) -> Parsed {
        if self.text() != keyword {
            return Err(self.expected(&format!("`{keyword}`")));
        }
        self.advance();
        Ok(())
    }

    /// `#line 1 "file"`, which a C preprocessor leaves.
    pub(super) fn line_marker(&mut self) -> Parsed {
        let start = self.advance().span;
        if self.text() == "line" {
            self.advance();
        }
        if self.token.kind != Kind::Number {
            let message =
                "PTX has no preprocessor of its own: run a C preprocessor on the file first";
            return Err(self.error(InvalidSyntax, start, message));
        }
        while self.token.kind != Kind::End && !self.is_first_on_line() {
            self.advance();
        }
        Ok(())
    }

    pub(super) fn section(&mut self) -> Parsed {
        self.advance();
        if self.token.kind != Kind::Word {
            return Err(self.expected("a section's name, such as `.debug_info`"));
        }
        self.advance();
        self.expect(b'{')?;
        self.debug.has_section = true;
        while !self.eat(b'}') {
            if self.section_line().is_err() {
                while self.token.kind != Kind::End && !self.at(b'}') {
                    self.advance();
                }
                self.eat(b'}');
                break;
            }
        }
        Ok(())
    }

    fn section_line(&mut self) -> Parsed {
        if self.token.kind == Kind::Name {
            let (name, span) = self.name()?;
            if !self.debug.section_labels.insert(name) {
                self.error(Duplicate, span, format!("there is already a label {}", quoted(name)));
            }
            return self.expect(b':');
        }
        let Some(ty @ (Type::B8 | Type::B16 | Type::B32 | Type::B64)) =
            Type::from_word(self.word())
        else {
            return Err(self.expected("`.b8`, `.b16`, `.b32`, `.b64`, a label or `}`"));
        };
        self.advance();
        if ty.bits() >= 32 && matches!(self.token.kind, Kind::Name | Kind::Word) {
            self.advance();
            return match () {
                () if self.eat(b'+') => self.integer().map(drop),
                () if self.eat(b'-') => self.name().map(drop),
                () => Ok(()),
            };
        }
        self.separated(|parser| {
            let span = parser.token.span;
            let most = if parser.eat(b'-') { ty.mask() / 2 + 1 } else { ty.mask() };
            if parser.natural()? > most && ty.bits() < 32 {
                parser.error(Declaration, parser.since(span), format!("this does not fit in {ty}"));
            }
            Ok(())
        })
    }

    /// A section that means nothing to the program, and may embed text in another language.
    pub(super) fn opaque_section(&mut self) -> Parsed {
        self.require("9.4");
        self.advance();
        self.expect(b'{')?;
        let mut depth = 1usize;
        while depth > 0 {
            match self.token.kind {
                Kind::End => return Err(self.expected("`}`")),
                Kind::Symbol(b'{') => depth += 1,
                Kind::Symbol(b'}') => depth -= 1,
                Kind::Word if self.word() == "source_begin" => self.lexer.skip_past(".source_end"),
                Kind::Doubled(b'<') => self.lexer.skip_past(">>>"),
                _ => {}
            }
            self.advance();
        }
        Ok(())
    }

    pub(super) fn check_debug_information(&mut self) {
        let has_code = self.module.functions.iter().any(|function| function.is_defined);
        if let Some(span) = self.debug.promised.filter(|_| !self.debug.has_section && !has_code) {
            self.error(
                Declaration,
                span,
                "`.target` says `debug`, but the file has no debug sections",
            );
        }
        let names = std::mem::take(&mut self.debug.function_names).into_iter();
        let mut missing: Vec<_> =
            names.filter(|(name, _)| !self.debug.section_labels.contains(name)).collect();
        missing.sort_by_key(|&(_, span)| span);
        for (name, span) in missing {
            self.error(Undeclared, span, format!("no section has the label {}", quoted(name)));
        }
    }
}
