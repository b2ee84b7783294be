//! The directives between a function's parameters and its body, such as `.reqntid`.

use foldhash::HashSet;

use super::lexer::TokenKind;
use super::{Parsed, Parser};
use crate::ir::Span;
use crate::report::PtxBugClass::Declaration;

/// A kernel cannot have both directives of one of these pairs.
const CONFLICTS: [[&str; 2]; 2] = [["maxntid", "reqntid"], ["maxclusterrank", "reqnctapercluster"]];

/// A directive that takes only numbers.
struct Directive {
    max_numbers: usize,
    requirement: &'static str,
}

impl Directive {
    fn find(keyword: &str, is_kernel: bool) -> Option<Self> {
        let (max_numbers, requirement) = if is_kernel {
            match keyword {
                "maxntid" => (3, "1.3"),
                "reqntid" => (3, "2.1"),
                "maxnreg" => (1, "1.3"),
                "minnctapersm" => (1, "2.0"),
                "maxnctapersm" => (1, "<2.1"),
                "reqnctapercluster" => (3, "7.8/90"),
                "maxclusterrank" => (1, "7.8/90"),
                "explicitcluster" => (0, "7.8/90"),
                "blocksareclusters" => (0, "9.0/90"),
                "minperctamemory" => (1, "9.4/80"),
                _ => return None,
            }
        } else {
            match keyword {
                "noreturn" => (0, "6.4/30"),
                "abi_preserve" | "abi_preserve_control" => (1, "9.0/80"),
                _ => return None,
            }
        };
        Some(Self { max_numbers, requirement })
    }
}

impl Parser<'_> {
    pub(super) fn function_directives(&mut self) -> Parsed {
        let mut seen = HashSet::default();
        while self.token.kind == TokenKind::Keyword {
            let keyword = self.keyword();
            let start = self.token.span;
            let numbers = if keyword == "pragma" {
                self.pragma()?;
                continue;
            } else if keyword == "language" {
                self.language()?;
                continue;
            } else if let Some(directive) = Directive::find(keyword, self.function.is_kernel) {
                self.require(directive.requirement);
                self.advance();
                self.directive_numbers(directive.max_numbers)?
            } else if !self.starts_top_level_statement() && self.tolerate_unknown(start) {
                self.advance();
                self.directive_numbers(if self.token.kind == TokenKind::Number { 3 } else { 0 })?
            } else {
                break;
            };
            seen.insert(keyword);
            self.apply_directive(keyword, self.since(start), numbers, &seen);
        }
        let has_cluster_shape = seen.contains("reqntid") && seen.contains("reqnctapercluster");
        if seen.contains("blocksareclusters") && !has_cluster_shape {
            let message = "`.blocksareclusters` needs `.reqntid` and `.reqnctapercluster`";
            self.error(Declaration, self.function.span, message);
        }
        Ok(())
    }

    /// Reads `.language`, which names the source languages by strings or by numbers.
    fn language(&mut self) -> Parsed {
        self.require("9.3");
        self.advance();
        self.comma_separated(|parser| match parser.token.kind {
            TokenKind::String => parser.string().map(drop),
            _ => parser.integer_literal().map(drop),
        })
    }

    /// Reads from one to `max` numbers, or none if `max` is 0. Those that are left out are 1.
    fn directive_numbers(&mut self, max: usize) -> Parsed<[u32; 3]> {
        let mut numbers = [1; 3];
        for (index, number) in numbers.iter_mut().enumerate().take(max) {
            if index > 0 && !self.eat(b',') {
                break;
            }
            *number = self.saturated_integer_literal()?;
        }
        Ok(numbers)
    }

    /// `seen` has the function's directives so far, with this one among them.
    fn apply_directive(
        &mut self,
        keyword: &str,
        span: Span,
        numbers: [u32; 3],
        seen: &HashSet<&str>,
    ) {
        match keyword {
            "maxntid" => self.function.max_block = Some(numbers),
            "reqntid" => self.function.required_block = Some(numbers),
            "reqnctapercluster" => self.function.required_cluster = Some(numbers),
            "maxclusterrank" => self.function.max_cluster_blocks = Some(numbers[0]),
            "explicitcluster" => self.function.needs_cluster = true,
            "blocksareclusters" => self.function.counts_clusters = true,
            "noreturn" if !self.function.results.is_empty() => {
                self.error(Declaration, span, "a function with results cannot be `.noreturn`");
            }
            _ => {}
        }
        let must_be_positive =
            matches!(keyword, "maxntid" | "reqntid" | "maxnreg" | "minnctapersm");
        if must_be_positive && numbers.contains(&0) {
            self.error(Declaration, span, format!("`.{keyword}` cannot be zero"));
        }
        for [a, b] in CONFLICTS {
            if (keyword == a || keyword == b) && seen.contains(a) && seen.contains(b) {
                let message = format!("a kernel cannot have both `.{a}` and `.{b}`");
                self.error(Declaration, span, message);
            }
        }
    }
}
