//! Labels, which may be used before they are defined.
//!
//! A use that cannot be resolved yet gets a label id of its own. That id is pointed at the right
//! instruction when the definition comes, so no operand is ever patched.

use std::borrow::Cow;

use foldhash::HashMap;

use super::scope::{Entity, Resolution};
use super::{Parsed, Parser};
use crate::finding::quoted;
use crate::ir::Span;
use crate::report::PtxBugClass::Undeclared;

struct PendingUse {
    /// The label id that the use was given.
    label: u32,
    span: Span,
    /// Whether an outer block has defined the name. That holds unless an inner block defines it too.
    has_outer_definition: bool,
}

/// The uses of labels in the current function that wait for their definitions.
#[derive(Default)]
pub(super) struct PendingLabels<'a> {
    /// The uses of each name, in the order of the source.
    uses: HashMap<Cow<'a, str>, Vec<PendingUse>>,
    /// The offset in the source of each open block within the body.
    pub(super) block_starts: Vec<u32>,
}

impl<'a> Parser<'a> {
    /// Defines `name` as a label of the next instruction.
    pub(super) fn define_label(&mut self, name: &'a str, span: Span) {
        let target = self.function.instructions.len() as u32;
        let label = self.add_label(target);
        self.declare(name, None, span, Entity::Label(label));
        let block_start = self.labels.block_starts.last().copied().unwrap_or(0);
        let Some(uses) = self.labels.uses.get_mut(name) else { return };
        // Only the uses inside this block can see it.
        let first_inside = uses.partition_point(|pending| pending.span.start < block_start);
        for pending in uses.drain(first_inside..) {
            self.function.labels[pending.label as usize] = target;
        }
    }

    /// Gives the id of the label that `name` is, or that it is to become.
    pub(super) fn use_label(&mut self, name: Cow<'a, str>, span: Span) -> u32 {
        let outer_target = match self.scopes.resolve(&name) {
            Some(Resolution { entity: Entity::Label(label), depth }) => {
                if depth == self.scopes.depth() {
                    return label;
                }
                Some(self.function.label_target(label))
            }
            _ => None,
        };
        let label = self.add_label(outer_target.unwrap_or(0));
        let pending = PendingUse { label, span, has_outer_definition: outer_target.is_some() };
        self.labels.uses.entry(name).or_default().push(pending);
        label
    }

    fn add_label(&mut self, target: u32) -> u32 {
        self.function.labels.push(target);
        self.function.labels.len() as u32 - 1
    }

    /// At the end of a function, reports the first use of each label that it never defined.
    pub(super) fn report_undefined_labels(&mut self) {
        let mut undefined = Vec::new();
        for (name, uses) in std::mem::take(&mut self.labels).uses {
            if let Some(first) = uses.iter().find(|pending| !pending.has_outer_definition) {
                undefined.push((first.span, name));
            }
        }
        undefined.sort();
        for (span, name) in undefined {
            let name = quoted(&name);
            let message = format!("there is no label {name} in this block or one around it");
            self.error(Undeclared, span, message);
        }
    }

    /// Reads `.branchtargets`, and gives the index of its jump table.
    pub(super) fn branch_targets(&mut self) -> Parsed<u32> {
        self.require("6.0/30");
        self.advance();
        let mut labels = Vec::new();
        self.comma_separated(|parser| {
            let (name, span) = parser.identifier()?;
            if !parser.eat(b'<') {
                labels.push(parser.use_label(name.into(), span));
                return Ok(());
            }
            let count = parser.saturated_integer_literal()?;
            parser.count_numbered_names(count, span)?;
            for index in 0..count {
                labels.push(parser.use_label(format!("{name:.64}{index}").into(), span));
            }
            parser.expect(b'>')
        })?;
        self.expect(b';')?;
        self.function.jump_tables.push(labels);
        Ok(self.function.jump_tables.len() as u32 - 1)
    }
}
