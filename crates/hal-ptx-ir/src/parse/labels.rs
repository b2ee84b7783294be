//! Labels, which may be used before they are defined.

use foldhash::HashMap;

use super::scope::Entity;
use super::{Parsed, Parser};
use crate::PtxBugClass::{Limit, Undeclared};
use crate::finding::quoted;
use crate::ir::Span;
use crate::limits::MAX_NUMBERED_VARIABLES;

/// The uses of labels in the current function that wait for their definition.
#[derive(Default)]
pub(super) struct Labels<'a> {
    /// The label ids that were handed out for each name, in the order of their uses.
    waiting: HashMap<std::borrow::Cow<'a, str>, Vec<(u32, Span)>>,
    /// Those that an outer block has defined already, unless an inner one yet does.
    provisional: foldhash::HashSet<u32>,
    /// Where each open block starts in the source.
    pub(super) block_starts: Vec<u32>,
}

impl<'a> Parser<'a> {
    pub(super) fn define_label(&mut self, name: &'a str, span: Span) {
        let (id, here) =
            (self.function.labels.len() as u32, self.function.instructions.len() as u32);
        self.function.labels.push(here);
        self.declare(name, None, span, Entity::Label(id));
        let block_start = self.labels.block_starts.last().copied().unwrap_or(0);
        let Some(uses) = self.labels.waiting.get_mut(name) else { return };
        // Only the uses inside this block can see it.
        let inside = uses.partition_point(|(_, used)| used.start < block_start);
        for (waiting, _) in uses.drain(inside..) {
            self.function.labels[waiting as usize] = here;
        }
    }

    /// The id of a label that `name` is, or that it is to become.
    pub(super) fn use_label(&mut self, name: std::borrow::Cow<'a, str>, span: Span) -> u32 {
        let id = self.function.labels.len() as u32;
        match self.scopes.find(&name) {
            Some((Entity::Label(defined), depth)) if depth == self.scopes.depth() => {
                return defined;
            }
            Some((Entity::Label(outer), _)) => {
                self.function.labels.push(self.function.labels[outer as usize]);
                self.labels.provisional.insert(id);
            }
            _ => self.function.labels.push(0),
        }
        self.labels.waiting.entry(name).or_default().push((id, span));
        id
    }

    /// At the end of a function, reports the labels that it never defined.
    pub(super) fn close_labels(&mut self) {
        let Labels { waiting, provisional, .. } = std::mem::take(&mut self.labels);
        let first_uses = waiting.into_iter().filter_map(|(name, uses)| {
            uses.into_iter().find(|(id, _)| !provisional.contains(id)).map(|(_, span)| (span, name))
        });
        let mut missing: Vec<_> = first_uses.collect();
        missing.sort();
        for (span, name) in missing {
            self.error(
                Undeclared,
                span,
                format!("there is no label {} in this block or one around it", quoted(&name)),
            );
        }
    }

    /// `.branchtargets`, after its label.
    pub(super) fn jump_table(&mut self) -> Parsed<u32> {
        self.require("6.0/30");
        self.advance();
        let mut targets = Vec::new();
        self.separated(|parser| {
            let (name, span) = parser.name()?;
            if !parser.eat(b'<') {
                targets.push(parser.use_label(name.into(), span));
                return Ok(());
            }
            let count = u32::try_from(parser.natural()?).unwrap_or(u32::MAX);
            parser.count_numbered(count, span)?;
            targets.extend(
                (0..count).map(|index| parser.use_label(format!("{name:.64}{index}").into(), span)),
            );
            parser.expect(b'>')
        })?;
        self.expect(b';')?;
        self.function.jump_tables.push(targets);
        Ok(self.function.jump_tables.len() as u32 - 1)
    }

    /// Keeps `name<N>` from costing more memory than its text does.
    pub(super) fn count_numbered(&mut self, count: u32, span: Span) -> Parsed {
        self.numbered_variables = self.numbered_variables.saturating_add(count);
        if count > 0 && self.numbered_variables > MAX_NUMBERED_VARIABLES {
            let message = format!(
                "`<N>` may make at most {MAX_NUMBERED_VARIABLES} names that are not registers"
            );
            return Err(self.error(Limit, span, message));
        }
        Ok(())
    }
}
