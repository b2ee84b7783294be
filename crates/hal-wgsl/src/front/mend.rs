//! Valid WGSL that naga parses into something that its validator then refuses.

use naga::{Block, Expression, Function, GatherMode, Handle, Literal, Span, Statement};

pub(super) fn mend(module: &mut naga::Module) {
    let helpers = module.functions.iter_mut().map(|(_, function)| function);
    for function in helpers.chain(module.entry_points.iter_mut().map(|entry| &mut entry.function)) {
        unsign_lanes(function);
        if let Some(result) = &function.result {
            let zero =
                function.expressions.append(Expression::ZeroValue(result.ty), Span::UNDEFINED);
            return_after_endless_loops(&mut function.body, zero);
        }
    }
}

/// naga makes the bare literal in `subgroupShuffleXor(x, 1)` an `i32`, and wants a `u32`.
fn unsign_lanes(function: &mut Function) {
    use GatherMode::*;
    naga::proc::any_statement(&function.body, &mut |statement| {
        if let &Statement::SubgroupGather {
            mode:
                Broadcast(lane) | Shuffle(lane) | ShuffleDown(lane) | ShuffleUp(lane) | ShuffleXor(lane)
                | QuadBroadcast(lane),
            ..
        } = statement
            && let Expression::Literal(Literal::I32(number @ 0..)) = function.expressions[lane]
            && !function.named_expressions.contains_key(&lane)
        {
            function.expressions[lane] = Expression::Literal(Literal::U32(number as u32));
        }
        false
    });
}

/// naga ends every path with a `return` of nothing, even one that a loop with no `break` cuts off.
fn return_after_endless_loops(block: &mut Block, zero: Handle<Expression>) {
    match &mut block[..] {
        [
            ..,
            Statement::Loop { body, break_if: None, .. },
            Statement::Return { value: value @ None },
        ] if !breaks(body) => *value = Some(zero),
        [.., Statement::Block(inner)] => return_after_endless_loops(inner, zero),
        [.., Statement::If { accept, reject, .. }] => {
            [accept, reject].into_iter().for_each(|inner| return_after_endless_loops(inner, zero))
        }
        [.., Statement::Switch { cases, .. }] => {
            cases.iter_mut().for_each(|case| return_after_endless_loops(&mut case.body, zero))
        }
        _ => {}
    }
}

/// Whether a loop with this body has a `break` of its own.
fn breaks(body: &Block) -> bool {
    body.iter().any(|statement| match statement {
        Statement::Break => true,
        Statement::Block(inner) => breaks(inner),
        Statement::If { accept, reject, .. } => breaks(accept) || breaks(reject),
        _ => false,
    })
}
