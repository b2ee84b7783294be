//! The locals that are in scope.

use std::collections::HashMap;
use std::mem;

use super::ast::LocalId;
use crate::diagnostic::{Checked, error};
use crate::source::Span;

#[derive(Clone, Copy)]
struct Visible {
    local: LocalId,
    depth: usize,
}

#[derive(Default)]
pub(super) struct Scopes<'a> {
    visible: HashMap<&'a str, Visible>,
    /// For each open scope, the names that it declares and what those meant before.
    open: Vec<Vec<(&'a str, Option<Visible>)>>,
    /// The name of each local of the function so far.
    locals: Vec<Span>,
}

impl<'a> Scopes<'a> {
    pub(super) fn depth(&self) -> usize {
        self.open.len()
    }

    /// Opens a scope, and returns the depth to close it to.
    pub(super) fn open(&mut self) -> usize {
        self.open.push(Vec::new());
        self.open.len() - 1
    }

    pub(super) fn close_to(&mut self, depth: usize) {
        for (name, shadowed) in self.open.drain(depth..).rev().flatten() {
            match shadowed {
                Some(shadowed) => self.visible.insert(name, shadowed),
                None => self.visible.remove(name),
            };
        }
    }

    pub(super) fn declare(&mut self, name: &'a str, span: Span) -> Checked<LocalId> {
        let depth = self.depth();
        if let Some(earlier) = self.visible.get(name).filter(|earlier| earlier.depth == depth) {
            return Err(error(span, format!("`{name}` is declared twice in one scope"))
                .label(self.locals[earlier.local.0], "it is first declared here"));
        }
        let local = LocalId(self.locals.len());
        self.locals.push(span);
        let shadowed = self.visible.insert(name, Visible { local, depth });
        if let Some(innermost) = self.open.last_mut() {
            innermost.push((name, shadowed));
        }
        Ok(local)
    }

    pub(super) fn find(&self, name: &str) -> Option<LocalId> {
        self.visible.get(name).map(|visible| visible.local)
    }

    /// Ends a function, and returns the names of its locals.
    pub(super) fn take_locals(&mut self) -> Vec<Span> {
        mem::take(&mut self.locals)
    }
}
