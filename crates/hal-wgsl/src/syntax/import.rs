//! `import` statements, as WESL spells them.

use super::ast::{Import, Path};
use super::{Parser, words};
use crate::diagnostic::{Checked, ensure, error, over_limit};
use crate::source::Span;

const MAX_PATH_SEGMENTS: usize = 32;

impl Parser<'_> {
    pub(super) fn is_at_import(&self) -> bool {
        self.peek() == "import" || (self.peek() == "public" && self.peek_at(1) == "import")
    }

    pub(super) fn import(&mut self) -> Checked {
        let is_public = self.accept("public");
        self.expect("import")?;
        self.import_tree(Vec::new(), is_public)?;
        self.expect(";")
    }

    /// Parses what follows the `modules` that are already named, which may branch in braces.
    fn import_tree(&mut self, mut modules: Vec<Span>, is_public: bool) -> Checked {
        self.module_segments(&mut modules)?;
        if self.accept("{") {
            let branch = |parser: &mut Self| {
                ensure(parser.peek() != "{", parser.token().span, "expected a name before `{`")?;
                parser.import_tree(modules.clone(), is_public)
            };
            return self.nonempty_list("}", "a name", branch).map(drop);
        }
        let is_wildcard = !modules.is_empty() && self.accept("*");
        let name = if is_wildcard { self.previous() } else { self.word()? };
        ensure(!(is_wildcard && is_public), name, "a wildcard import cannot be `public`")?;
        let alias = if is_wildcard {
            None
        } else if self.accept("as") {
            Some(self.word()?)
        } else {
            Some(name)
        };
        self.module.imports.push(Import { path: Path { modules, name }, alias, is_public });
        Ok(())
    }

    /// Adds each word that `::` follows to `modules`.
    pub(super) fn module_segments(&mut self, modules: &mut Vec<Span>) -> Checked {
        while self.peek_at(1) == "::" {
            let segment = self.word()?;
            self.advance();
            let is_in_place = match self.text(segment) {
                "package" => modules.is_empty(),
                "super" => modules.iter().all(|&earlier| self.text(earlier) == "super"),
                word => !words::is_import_keyword(word),
            };
            if !is_in_place {
                let message = format!("`{}` cannot stand here in a path", self.text(segment));
                return Err(error(segment, message));
            }
            if modules.len() == MAX_PATH_SEGMENTS {
                let message = format!("a path passes the limit of {MAX_PATH_SEGMENTS} modules");
                return Err(over_limit(segment, message));
            }
            modules.push(segment);
        }
        Ok(())
    }
}
