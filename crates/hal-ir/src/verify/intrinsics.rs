//! What each intrinsic takes and gives.

use super::{Rule, require};
use crate::ir::{FunctionId, Intrinsic, IntrinsicOp, Kernel, Role, Scalar, Scope, Value};

const MISMATCH: Rule =
    "an intrinsic has the results, addresses and operands that it is defined for";

pub(super) fn check(
    kernel: &Kernel,
    caller: FunctionId,
    intrinsic: &Intrinsic,
) -> Result<(), Rule> {
    let is_defined = if intrinsic.op.is_portable_only() {
        is_portable_one_defined(kernel, caller, intrinsic)
    } else {
        let has_no_guard = intrinsic.addresses.iter().all(|address| address.guard.is_none());
        require(has_no_guard, "a native intrinsic has no guard")?;
        is_native_one_defined(kernel, intrinsic)
    };
    require(is_defined, MISMATCH)
}

fn is_portable_one_defined(kernel: &Kernel, caller: FunctionId, intrinsic: &Intrinsic) -> bool {
    use IntrinsicOp::*;

    let Some((windows, rest)) = intrinsic.windows() else { return false };
    let is_accumulator = |value: &Value, scope| {
        value.ty.fragment().is_some_and(|it| it.role == Role::Accumulator && it.scope == scope)
    };
    match (intrinsic.op, &intrinsic.results[..], &windows[..], rest) {
        (LoadMatrix, [matrix], [_], []) | (StoreMatrix, [], [_], [matrix]) => {
            matrix.ty.is_fragment()
        }
        (MapElements(function), [result], [], _) if function.0 < caller.0 => {
            let callee = kernel.function(function);
            let given = [Scalar::U32; 2].into_iter().chain(rest.iter().map(|it| it.scalar()));
            let size_of =
                |value: &Value| value.ty.fragment().map(|it| (it.scope, it.rows, it.columns));
            result.ty.is_fragment()
                && rest.iter().all(|it| it.ty.is_scalar() || size_of(it) == size_of(result))
                && given.eq(callee.params.iter().map(|param| param.scalar()))
                && callee.results == [result.scalar()]
        }
        (ReduceRows(_), [result], [], [matrix]) => {
            [result, matrix].iter().all(|it| is_accumulator(it, Scope::Subgroup))
                && result.scalar() == matrix.scalar()
        }
        (MultiplyTiles, [result], [left, right], [depth, sum]) => {
            is_accumulator(sum, Scope::Workgroup)
                && result.ty == sum.ty
                && depth.is_constant()
                && left.scalar == right.scalar
        }
        (CopyWindow, [], [to, from], [lines, length]) => {
            to.scalar == from.scalar && lines.is_constant() && length.is_constant()
        }
        _ => false,
    }
}

fn is_native_one_defined(kernel: &Kernel, intrinsic: &Intrinsic) -> bool {
    use IntrinsicOp::*;

    let Intrinsic { op, results, addresses, operands } = intrinsic;
    let is_shared = |index: usize| kernel.memory(addresses[index].memory).is_workgroup();
    let gives_sums = || {
        let types = |values: &[Value]| values.iter().map(|it| it.ty).collect::<Vec<_>>();
        !results.is_empty() && types(operands).ends_with(&types(results))
    };
    match (op, &results[..], addresses.len(), &operands[..]) {
        (CommitCopies | WaitForCopies | FenceTiles, [], 0, []) => true,
        (WaitForCopies, [], 0, [groups]) => groups.is_constant(),
        (CopyAsync, [], 2, [bytes]) => matches!(bytes.bits(), Some(4 | 8 | 16)) && is_shared(0),
        (LoadBlocks, _, 1, [is_transposed]) => {
            matches!(results.len(), 1 | 2 | 4) && is_transposed.is_constant() && is_shared(0)
        }
        (UnitProduct(_), _, 0, _) => gives_sums(),
        (WarpgroupProduct(_), _, 2.., _) => gives_sums() && (0..addresses.len()).all(is_shared),
        (LoadFragment, [matrix], 1, [_, order]) | (StoreFragment, [], 1, [_, order, matrix]) => {
            matrix.ty.is_fragment() && order.is_constant()
        }
        _ => false,
    }
}
