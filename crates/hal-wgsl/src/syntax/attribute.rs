//! Attributes: their arguments, and where each may stand.

use std::collections::HashSet;

use super::Parser;
use super::ast::{Attribute, AttributeName, Attributes};
use crate::diagnostic::{Checked, error};

/// Refuses the attributes that are not `allowed` on `what`.
pub(super) fn allow_only(
    attributes: &Attributes,
    allowed: &[AttributeName],
    what: &str,
) -> Checked {
    match attributes.0.iter().find(|attribute| !allowed.contains(&attribute.name)) {
        Some(Attribute { name, span, .. }) => {
            Err(error(*span, format!("`@{name}` cannot be applied to {what}")))
        }
        None => Ok(()),
    }
}

impl Parser<'_> {
    /// Parses attributes. A diagnostic filter applies at once, and the caller ends it.
    pub(super) fn attributes(&mut self) -> Checked<Attributes> {
        let mut attributes = Attributes::default();
        let mut rules = HashSet::new();
        while self.accept("@") {
            let at_sign = self.previous();
            // This attribute's name is a keyword.
            let name = if self.accept("diagnostic") {
                AttributeName::Diagnostic
            } else {
                self.enumerant("attribute")?
            };
            let span = at_sign.to(self.previous());
            let mut attribute = Attribute { name, span, arguments: Vec::new(), words: Vec::new() };
            if name == AttributeName::Diagnostic {
                let filter = self.filter()?;
                if !rules.insert(filter.rule) {
                    return Err(error(filter.span, "this rule already has a filter here"));
                }
                if rules.len() > 1 {
                    continue;
                }
            } else if let Some(earlier) = attributes.get(name) {
                return Err(error(span, format!("`@{name}` is given twice"))
                    .label(earlier.span, "it is first given here"));
            } else {
                self.attribute_arguments(&mut attribute)?;
            }
            attributes.0.push(attribute);
        }
        Ok(attributes)
    }

    fn attribute_arguments(&mut self, attribute: &mut Attribute) -> Checked {
        use AttributeName::*;
        let name = attribute.name;
        let max_arguments = match name {
            Compute | Fragment | Vertex | Invariant | MustUse | Diagnostic => return Ok(()),
            Align | Binding | BlendSrc | Group | Id | Location | Size => 1,
            Builtin | Interpolate => 2,
            WorkgroupSize => 3,
        };
        self.expect("(")?;
        if matches!(name, Builtin | Interpolate) {
            attribute.words = self.nonempty_list(")", "a name", Self::word)?;
        } else {
            attribute.arguments = self.nonempty_list(")", "an expression", Self::expression)?;
        }
        attribute.span = attribute.span.to(self.previous());
        if attribute.words.len() + attribute.arguments.len() > max_arguments {
            let message = format!("`@{name}` has too many arguments; the most is {max_arguments}");
            return Err(error(attribute.span, message));
        }
        Ok(())
    }

    /// Parses something that diagnostic filters may stand before, and applies those to it alone.
    pub(super) fn filtered<T>(
        &mut self,
        parse: impl FnOnce(&mut Self, Attributes) -> Checked<T>,
    ) -> Checked<T> {
        let outer = self.severities;
        let outcome = self.attributes().and_then(|attributes| parse(self, attributes));
        self.severities = outer;
        outcome
    }
}
