//! Alias analysis: a function must not reach one variable by two names, if it writes through either.

use std::collections::{HashMap, HashSet};

use super::budget::Budget;
use crate::builtin::AtomicFunction;
use crate::diagnostic::{Checked, Diagnostics, error};
use crate::link::{DeclarationId, Linked};
use crate::source::Span;
use crate::tree::{Expression, ExpressionKind, Function, LocalId, Program, Root, StatementKind};

/// How a function, with its callees, accesses the memory of one root.
#[derive(Clone, Copy)]
struct Access {
    writes: bool,
    span: Span,
}

type Accesses = HashMap<Root, Access>;

struct Analysis<'a> {
    /// Only these variables are ever passed to a function, so no other can have two names.
    passed: HashSet<Root>,
    summaries: HashMap<DeclarationId, Accesses>,
    diagnostics: &'a mut Diagnostics,
}

fn expressions(function: &Function) -> Vec<&Expression> {
    let mut all = Vec::new();
    function.body.walk(&mut |statement| statement.walk_expressions(&mut |it| all.push(it)));
    all
}

fn root(function: &Function, view: &Expression) -> Option<Root> {
    Some(view.origin(&function.locals)?.root)
}

pub(super) fn check(
    linked: &Linked,
    program: &Program,
    budget: &mut Budget,
    diagnostics: &mut Diagnostics,
) -> Checked {
    let functions = || linked.order.iter().filter_map(|&id| Some((id, program.function(id)?)));
    let takes_pointer =
        |function: &Function| function.parameters.iter().any(|it| it.ty.view().is_some());
    if !functions().any(|(_, function)| takes_pointer(function)) {
        return Ok(());
    }
    let mut analysis = Analysis { passed: HashSet::new(), summaries: HashMap::new(), diagnostics };
    for (_, function) in functions() {
        let calls = expressions(function)
            .into_iter()
            .filter(|it| matches!(it.kind, ExpressionKind::Call(_)));
        let roots =
            calls.flat_map(|call| &call.operands).filter_map(|argument| root(function, argument));
        analysis.passed.extend(roots.filter(|root| matches!(root, Root::Global(_))));
    }
    for (id, function) in functions() {
        let accesses = analysis.summarize(function, budget)?;
        analysis.summaries.insert(id, accesses);
    }
    Ok(())
}

impl Analysis<'_> {
    fn summarize(&mut self, function: &Function, budget: &mut Budget) -> Checked<Accesses> {
        let mut found = Vec::new();
        function.body.walk(&mut |statement| {
            if let StatementKind::Assign { target, .. } = &statement.kind {
                found.push((root(function, target), Access { writes: true, span: target.span }));
            }
        });
        let mut callees = HashSet::new();
        for Expression { kind, operands, span, .. } in expressions(function) {
            let writes = match *kind {
                ExpressionKind::Load | ExpressionKind::WorkgroupUniformLoad => false,
                ExpressionKind::Atomic(atomic, _) => atomic != AtomicFunction::AtomicLoad,
                ExpressionKind::Call(callee) => {
                    found.extend(self.call(function, callee, operands));
                    callees.insert(callee);
                    continue;
                }
                ExpressionKind::Matrix(operation, ..) => {
                    callees.extend(kind.callee());
                    let writes = |position| position == 0 && operation.writes_first_operand();
                    let access = |(position, it)| {
                        (root(function, it), Access { writes: writes(position), span: *span })
                    };
                    found.extend(operands.iter().enumerate().map(access));
                    continue;
                }
                _ => continue,
            };
            found.push((root(function, &operands[0]), Access { writes, span: *span }));
        }
        for inner in callees.iter().filter_map(|callee| self.summaries.get(callee)) {
            budget.spend(inner.len(), function.name)?;
            let of_globals = inner.iter().filter(|(root, _)| matches!(root, Root::Global(_)));
            found.extend(of_globals.map(|(&root, &access)| (Some(root), access)));
        }

        let matters = |root: &Root| match root {
            Root::Local(local) => local.0 < function.parameters.len(),
            Root::Global(_) => self.passed.contains(root),
        };
        let mut accesses = Accesses::new();
        for (root, access) in
            found.into_iter().filter_map(|(root, it)| Some((root.filter(matters)?, it)))
        {
            let known = accesses.entry(root).or_insert(access);
            if access.writes && !known.writes {
                *known = access;
            }
        }
        Ok(accesses)
    }

    /// Checks a call, and gives the accesses that it makes through its arguments.
    fn call(
        &mut self,
        caller: &Function,
        callee: DeclarationId,
        arguments: &[Expression],
    ) -> Vec<(Option<Root>, Access)> {
        let Some(inner) = self.summaries.get(&callee) else { return Vec::new() };
        let mut accesses = Vec::new();
        let mut earlier: HashMap<Root, (bool, Span)> = HashMap::new();
        for (position, argument) in arguments.iter().enumerate() {
            let Some(root) = root(caller, argument) else { continue };
            let Some(&access) = inner.get(&Root::Local(LocalId(position))) else { continue };
            let writes = access.writes;
            accesses.push((Some(root), access));

            let conflict = || {
                error(
                    argument.span,
                    "the callee reaches this variable by two names, and writes to it",
                )
            };
            if let Some((_, other)) =
                earlier.insert(root, (writes, argument.span)).filter(|it| it.0 || writes)
            {
                self.diagnostics
                    .report(conflict().label(other, "this argument points into it too"));
            }
            let direct = inner.get(&root).filter(|_| matches!(root, Root::Global(_)));
            if let Some(direct) = direct.filter(|direct| writes || direct.writes) {
                self.diagnostics
                    .report(conflict().label(direct.span, "it also uses the variable directly"));
            }
        }
        accesses
    }
}
