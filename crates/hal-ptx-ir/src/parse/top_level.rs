//! The statements at module scope.

use super::{Parsed, Parser};
use crate::ir::Linkage;

impl Parser<'_> {
    /// Reads all that follows the header.
    pub(super) fn top_level(&mut self) {
        while !self.at_end() {
            let start = self.token.span.start;
            if self.top_level_statement().is_err() {
                self.recover(start, Self::starts_top_level_statement);
            }
        }
    }

    /// Whether the next token starts a statement that does not belong in a function's head.
    pub(super) fn starts_top_level_statement(&self) -> bool {
        matches!(
            self.keyword(),
            "visible" | "extern" | "weak" | "entry" | "func" | "file" | "section"
        )
    }

    /// Reads `.pragma "a", "b";`. No pragma changes what a kernel computes.
    pub(super) fn pragma(&mut self) -> Parsed {
        self.advance();
        self.comma_separated(|parser| parser.string().map(drop))?;
        self.expect(b';')
    }

    fn top_level_statement(&mut self) -> Parsed {
        match self.keyword() {
            "file" => self.file(),
            "section" => self.section(),
            "nv_intermediate_source_section" | "metadata_section" => self.opaque_section(),
            "pragma" => self.pragma(),
            "alias" => self.alias(),
            _ if self.at(b'#') => self.line_marker(),
            _ => {
                let linkage = self.linkage();
                match self.keyword() {
                    "entry" | "func" => self.function(linkage),
                    _ if self.starts_declaration() => self.declaration(linkage),
                    _ => Err(self.unknown_directive("a declaration, `.entry` or `.func`")),
                }
            }
        }
    }

    /// Reads a linking directive, if there is one.
    fn linkage(&mut self) -> Linkage {
        let (linkage, requirement) = match self.keyword() {
            "visible" => (Linkage::Visible, ""),
            "extern" => (Linkage::Extern, ""),
            "weak" => (Linkage::Weak, "3.1"),
            "common" => (Linkage::Common, "5.0/20"),
            _ => return Linkage::Internal,
        };
        self.require(requirement);
        self.advance();
        linkage
    }
}
