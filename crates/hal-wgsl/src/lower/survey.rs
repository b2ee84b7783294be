//! What must be known of a kernel's code before it is lowered, since all bindings are declared first.

use std::collections::{BTreeMap, HashSet};

use hal_core::translate::PrintFormat;

use super::constants::is_large;
use crate::front::Instance;
use crate::tree::{Block, Expression, ExpressionKind, MatrixOperation, StatementKind};

/// Code under a condition that is known to be false does not count, so an override can turn it off at no cost.
#[derive(Default)]
pub(super) struct Survey {
    /// What the kernel may print, by id.
    pub(super) print_formats: BTreeMap<u64, PrintFormat>,
    pub(super) has_large_constants: bool,
    pub(super) has_copies: bool,
}

impl Survey {
    pub(super) fn of(instance: &Instance<'_>) -> Self {
        let program = instance.program();
        let body_of = |id| program.function(id).map(|function| &function.body);
        let mut survey = Self::default();
        let mut initializers =
            instance.used.iter().filter_map(|&id| program.variable(id)?.initializer.as_ref());
        survey.has_large_constants = initializers.any(is_large_constant);

        let mut reached = HashSet::new();
        let mut pending: Vec<&Block> = Vec::from_iter(body_of(instance.entry));
        while let Some(block) = pending.pop() {
            for statement in &block.statements {
                if let StatementKind::If { condition, accept, reject } = &statement.kind
                    && let Some(truth) = condition.as_int()
                {
                    pending.push(if truth != 0 { accept } else { reject });
                } else {
                    pending.extend(statement.blocks());
                }
                statement.walk_expressions(&mut |expression| match &expression.kind {
                    ExpressionKind::Print(format) => {
                        survey.print_formats.insert(format.id, PrintFormat::clone(format));
                    }
                    ExpressionKind::Matrix(MatrixOperation::Copy { .. }, ..) => {
                        survey.has_copies = true
                    }
                    kind => {
                        pending.extend(
                            kind.callee().filter(|&it| reached.insert(it)).and_then(body_of),
                        );
                        survey.has_large_constants |= is_large_constant(expression);
                    }
                });
            }
        }
        survey
    }
}

fn is_large_constant(expression: &Expression) -> bool {
    matches!(expression.kind, ExpressionKind::Constant(_)) && is_large(&expression.ty)
}
