//! Debug information: `.file`, `.loc` and sections. Only the files and the lines are kept.

use foldhash::{HashMap, HashSet};

use super::lexer::TokenKind;
use super::{Parsed, Parser};
use crate::finding::quoted;
use crate::ir::{DebugLoc, Span, Type};
use crate::report::PtxBugClass::{Declaration, Duplicate, InvalidSyntax, Undeclared};

/// A file's name is repeated in each finding, so a longer one than this is cut short.
const MAX_PATH_BYTES: usize = 4096;

/// What is checked about debug information at the end of the file.
#[derive(Default)]
pub(super) struct DebugInfo<'a> {
    /// Where `.target` has the option `debug`.
    pub(super) target_option: Option<Span>,
    has_section: bool,
    /// The labels that sections define.
    section_labels: HashSet<&'a str>,
    /// The labels that `function_name` refers to, each with its first use.
    function_names: HashMap<&'a str, Span>,
}

impl Parser<'_> {
    /// Reads `.file 1 "name"`, which a timestamp and a size may follow.
    pub(super) fn file(&mut self) -> Parsed {
        self.advance();
        let span = self.token.span;
        let index = self.integer_literal()? as u32;
        let name = self.string()?;
        for _timestamp_and_size in 0..2 {
            if self.eat(b',') {
                self.integer_literal()?;
            }
        }
        let name = name[..name.floor_char_boundary(MAX_PATH_BYTES)].to_owned();
        if self.module.files.insert(index, name).is_some() {
            self.error(Duplicate, span, format!("there is already a `.file {index}`"));
        }
        Ok(())
    }

    /// Reads `.loc`, or `.loc_intermediate`, which points into a compiler's own IR and is dropped.
    pub(super) fn location(&mut self) -> Parsed {
        if self.keyword() == "loc_intermediate" {
            self.require("9.4");
            self.advance();
            return self.file_and_line().map(drop);
        }
        self.advance();
        let (file, line) = self.file_and_line()?;
        let locs = &mut self.function.debug_locs;
        if locs.last().is_none_or(|last| last.file != file || last.line != line) {
            locs.push(DebugLoc {
                instruction: self.function.instructions.len() as u32,
                file,
                line,
            });
        }
        if self.eat(b',') { self.inlining_attributes() } else { Ok(()) }
    }

    /// Reads a file's index, a line and a column, and gives the first two.
    fn file_and_line(&mut self) -> Parsed<(u32, u32)> {
        let file = self.integer_literal()? as u32;
        let line = self.integer_literal()? as u32;
        let _column = self.integer_literal()?;
        Ok((file, line))
    }

    /// Reads `function_name label+4, inlined_at 1 20 5`.
    fn inlining_attributes(&mut self) -> Parsed {
        self.require("7.0");
        self.expect_text("function_name")?;
        if !self.eat_keyword("debug_str") {
            let (name, span) = self.identifier()?;
            self.debug.function_names.entry(name).or_insert(span);
        }
        if self.eat(b'+') {
            self.integer_literal()?;
        }
        self.expect(b',')?;
        self.expect_text("inlined_at")?;
        self.file_and_line().map(drop)
    }

    fn expect_text(&mut self, text: &str) -> Parsed {
        if self.text() != text {
            return Err(self.expected(&format!("`{text}`")));
        }
        self.advance();
        Ok(())
    }

    /// Skips the `#line 1 "file"` that a C preprocessor leaves, and reports any other `#` line.
    pub(super) fn line_marker(&mut self) -> Parsed {
        let hash = self.advance().span;
        if self.text() == "line" {
            self.advance();
        }
        if self.token.kind != TokenKind::Number {
            let message =
                "PTX has no preprocessor of its own: run a C preprocessor on the file first";
            return Err(self.error(InvalidSyntax, hash, message));
        }
        while !self.at_end() && !self.is_first_on_line() {
            self.advance();
        }
        Ok(())
    }

    /// Reads a `.section` of DWARF data. After an error in it, the rest of it is skipped.
    pub(super) fn section(&mut self) -> Parsed {
        self.advance();
        if self.token.kind != TokenKind::Keyword {
            return Err(self.expected("a section's name, such as `.debug_info`"));
        }
        self.advance();
        self.expect(b'{')?;
        self.debug.has_section = true;
        while !self.eat(b'}') {
            let line = if self.token.kind == TokenKind::Identifier {
                self.section_label()
            } else {
                self.section_data()
            };
            if line.is_err() {
                while !self.at_end() && !self.eat(b'}') {
                    self.advance();
                }
                break;
            }
        }
        Ok(())
    }

    fn section_label(&mut self) -> Parsed {
        let (name, span) = self.identifier()?;
        if !self.debug.section_labels.insert(name) {
            self.error(Duplicate, span, format!("there is already a label {}", quoted(name)));
        }
        self.expect(b':')
    }

    /// Reads `.b8 1, 2`, `.b32 label+4` or `.b64 label-label`.
    fn section_data(&mut self) -> Parsed {
        let Some(ty @ (Type::B8 | Type::B16 | Type::B32 | Type::B64)) =
            Type::from_keyword(self.keyword())
        else {
            return Err(self.expected("`.b8`, `.b16`, `.b32`, `.b64`, a label or `}`"));
        };
        self.advance();
        let is_label = matches!(self.token.kind, TokenKind::Identifier | TokenKind::Keyword);
        if is_label && ty.bits() >= 32 {
            self.advance();
            if self.eat(b'+') {
                self.integer()?;
            } else if self.eat(b'-') {
                self.identifier()?;
            }
            return Ok(());
        }
        self.comma_separated(|parser| {
            let start = parser.token.span;
            let max_magnitude = if parser.eat(b'-') { ty.mask() / 2 + 1 } else { ty.mask() };
            if parser.integer_literal()? > max_magnitude && ty.bits() < 32 {
                parser.error(
                    Declaration,
                    parser.since(start),
                    format!("this does not fit in {ty}"),
                );
            }
            Ok(())
        })
    }

    /// Skips a section that means nothing to the program, and may embed text in another language.
    pub(super) fn opaque_section(&mut self) -> Parsed {
        self.require("9.4");
        self.advance();
        self.expect(b'{')?;
        let mut open_braces = 1usize;
        while open_braces > 0 {
            match self.token.kind {
                TokenKind::End => return Err(self.expected("`}`")),
                TokenKind::Punct(b'{') => open_braces += 1,
                TokenKind::Punct(b'}') => open_braces -= 1,
                TokenKind::Keyword if self.keyword() == "source_begin" => {
                    self.lexer.skip_past(".source_end");
                }
                TokenKind::Doubled(b'<') => self.lexer.skip_past(">>>"),
                _ => {}
            }
            self.advance();
        }
        Ok(())
    }

    /// At the end of the file, checks that it has the debug information that it refers to.
    pub(super) fn check_debug_information(&mut self) {
        let has_code = self.module.functions.iter().any(|function| function.is_defined);
        if let Some(span) = self.debug.target_option
            && !self.debug.has_section
            && !has_code
        {
            let message = "`.target` says `debug`, but the file has no debug sections";
            self.error(Declaration, span, message);
        }
        let mut undefined: Vec<_> = self.debug.function_names.drain().collect();
        undefined.retain(|(name, _)| !self.debug.section_labels.contains(name));
        undefined.sort_by_key(|&(_, span)| span);
        for (name, span) in undefined {
            self.error(Undeclared, span, format!("no section has the label {}", quoted(name)));
        }
    }
}
