//! Ordering declarations so that each comes after those that it uses.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::DeclarationId;
use super::resolve::Resolver;
use crate::diagnostic::{Diagnostic, error};
use crate::source::FileId;
use crate::syntax::ast::DeclarationKind;

/// How many steps of a cycle an error shows.
const MAX_CYCLE_LABELS: usize = 8;

/// A declaration whose uses are being followed.
struct Visit {
    id: DeclarationId,
    /// Its paths that are still to resolve.
    paths: Range<usize>,
}

/// Resolves all that the root reaches. A chain of uses can be as long as the source, so this does not recurse.
pub(super) fn dependencies_first(
    resolver: &mut Resolver<'_>,
    exports: &[(String, DeclarationId)],
) -> Vec<DeclarationId> {
    let own = resolver.linked.unit(FileId::ROOT).syntax.declarations.len();
    let mut starts: Vec<_> =
        (0..own).map(|index| DeclarationId::new(FileId::ROOT, index)).collect();
    starts.extend(exports.iter().map(|&(_, id)| id));
    starts.reverse();

    let mut order = Vec::new();
    let mut is_finished = HashMap::new();
    let mut used_files = HashSet::from([FileId::ROOT]);
    let mut stack: Vec<Visit> = Vec::new();
    while !resolver.diagnostics.is_full() {
        let next = match stack.last_mut().map(|visit| (visit.id, visit.paths.next())) {
            Some((id, Some(path))) => resolver.resolve(id.file(), path),
            Some((id, None)) => {
                stack.pop();
                is_finished.insert(id, true);
                order.push(id);
                continue;
            }
            None if starts.is_empty() => break,
            None => starts.pop(),
        };
        let Some(id) = next else { continue };
        match is_finished.get(&id) {
            Some(true) => {}
            Some(false) => {
                let cycle = cycle_error(resolver, &stack, id);
                resolver.diagnostics.report(cycle);
            }
            None => {
                is_finished.insert(id, false);
                stack.push(Visit { id, paths: resolver.linked.declaration(id).paths.clone() });
                if used_files.insert(id.file()) {
                    starts.extend(assertions(resolver, id.file()));
                }
            }
        }
    }
    order
}

/// A module's assertions count once anything in it does.
fn assertions(resolver: &Resolver<'_>, file: FileId) -> Vec<DeclarationId> {
    let declarations = resolver.linked.unit(file).syntax.declarations.iter().enumerate();
    declarations
        .filter(|(_, declaration)| matches!(declaration.kind, DeclarationKind::Assertion(_)))
        .map(|(index, _)| DeclarationId::new(file, index))
        .collect()
}

fn cycle_error(resolver: &Resolver<'_>, stack: &[Visit], start: DeclarationId) -> Diagnostic {
    let linked = &resolver.linked;
    let message = format!("`{}` depends on itself, and WGSL has no recursion", linked.name(start));
    let mut cycle = error(linked.declaration(start).name, message);
    for visit in stack.iter().skip_while(|visit| visit.id != start).take(MAX_CYCLE_LABELS) {
        let used = linked.unit(visit.id.file()).syntax.paths[visit.paths.start - 1].name;
        let step = format!("`{}` uses `{}`", linked.name(visit.id), linked.sources.text(used));
        cycle = cycle.label(used, step);
    }
    cycle
}
