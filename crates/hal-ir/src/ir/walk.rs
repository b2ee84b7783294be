//! Visiting nested blocks, and simple questions about them.

use std::slice;

use super::statement::{Block, Statement};

/// Calls `visit` with each statement, before those inside it.
pub fn walk<'a>(block: &'a [Statement], visit: &mut impl FnMut(&'a Statement)) {
    for statement in block {
        visit(statement);
        for inner in statement.blocks() {
            walk(inner, visit);
        }
    }
}

/// The same, to change the statements.
pub fn walk_mut(block: &mut [Statement], visit: &mut impl FnMut(&mut Statement)) {
    for statement in block {
        visit(statement);
        for inner in statement.blocks_mut() {
            walk_mut(inner, visit);
        }
    }
}

/// Calls `visit` with each block inside `block`, innermost first, and then with `block` itself.
pub fn walk_blocks_mut(block: &mut Block, visit: &mut impl FnMut(&mut Block)) {
    for inner in block.iter_mut().flat_map(Statement::blocks_mut) {
        walk_blocks_mut(inner, visit);
    }
    visit(block);
}

/// Whether `test` holds for any statement, however deeply it is nested.
pub fn any(block: &[Statement], test: &impl Fn(&Statement) -> bool) -> bool {
    block.iter().any(|statement| {
        test(statement) || statement.blocks().into_iter().any(|inner| any(inner, test))
    })
}

/// The sum of the [costs](Statement::cost) of all its statements.
pub fn size(block: &[Statement]) -> usize {
    let mut total = 0;
    walk(block, &mut |statement| total += statement.cost());
    total
}

/// Whether a `continue` in the block goes to a loop around it.
pub fn continues(block: &[Statement]) -> bool {
    block.iter().any(|statement| match statement {
        Statement::Continue => true,
        Statement::Loop(_) => false,
        _ => statement.blocks().into_iter().any(|inner| continues(inner)),
    })
}

/// Whether a `break` or a `continue` in the block goes to a loop or a switch around it.
pub fn jumps_out(block: &[Statement]) -> bool {
    block.iter().any(|statement| match statement {
        Statement::Break | Statement::Continue => true,
        Statement::Loop(_) => false,
        Statement::Switch { cases, .. } => cases.iter().any(|case| continues(&case.body)),
        _ => statement.blocks().into_iter().any(|inner| jumps_out(inner)),
    })
}

/// Whether a `break` or a `return` in a loop's block ends that loop.
pub fn leaves_loop(block: &[Statement]) -> bool {
    block.iter().any(|statement| match statement {
        Statement::Break => true,
        Statement::If { accept, reject, .. } => leaves_loop(accept) || leaves_loop(reject),
        _ => any(slice::from_ref(statement), &|inner| matches!(inner, Statement::Return(_))),
    })
}
