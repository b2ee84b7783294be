//! Access splitting: breaking each load and store of a vector into the widest pieces that the target has.
//!
//! A piece must also be aligned to its size. So a `f32x3` at a multiple of 16 becomes a `f32x2` and an `f32` in
//! PTX, and three scalars in C. Afterwards each access is one instruction, and writers have nothing to decide.

use std::ops::Range;

use foldhash::HashMap;

use crate::capabilities::{VectorAccess, VectorAccesses};
use crate::compute::Compute;
use crate::emit::Emit;
use crate::ir::{
    Address, BindingKind, Kernel, MemoryId, Op, Scalar, Space, Statement, Storage, Type, Value,
};
use crate::rewrite::rewrite;

/// The vectors that it takes apart are left for dead code elimination.
pub(super) fn run(kernel: &mut Kernel, target: &VectorAccesses) {
    // The lanes of each constructed vector, which its users can take directly.
    let mut constructed = HashMap::<Value, Vec<Value>>::default();
    rewrite(kernel, |rewriter, statement| match statement {
        Statement::Load { result, address }
            if !is_native(rewriter.kernel, target, &address, result.ty) =>
        {
            let mut lanes = Vec::new();
            for piece in split(rewriter.kernel, target, &address, result.ty) {
                let loaded = rewriter.load(piece.ty, piece.address);
                lanes.extend(rewriter.lanes(loaded));
            }
            constructed.insert(result, lanes.clone());
            rewriter.push(Statement::Compute { result, op: Op::Construct, operands: lanes });
        }
        Statement::Store { address, value }
            if !is_native(rewriter.kernel, target, &address, value.ty) =>
        {
            let lanes = constructed.get(&value).cloned().unwrap_or_else(|| rewriter.lanes(value));
            for piece in split(rewriter.kernel, target, &address, value.ty) {
                let part = rewriter.construct(&lanes[piece.lanes]);
                rewriter.store(piece.address, part);
            }
        }
        Statement::Compute { result, op: Op::Construct, ref operands } => {
            constructed.insert(result, operands.clone());
            rewriter.push(statement);
        }
        Statement::Compute { result, op: Op::Extract(lane), ref operands }
            if constructed.contains_key(&operands[0]) =>
        {
            rewriter.replace(result, constructed[&operands[0]][usize::from(lane)]);
        }
        _ => rewriter.push(statement),
    });
}

/// One native access to some lanes of a vector.
struct Piece {
    address: Address,
    ty: Type,
    lanes: Range<usize>,
}

fn split(kernel: &Kernel, target: &VectorAccesses, whole: &Address, ty: Type) -> Vec<Piece> {
    let scalar = ty.scalar();
    let total = ty.components() as usize;
    let takes_parts = offered(kernel, target, whole.memory) == VectorAccess::Any;
    let mut pieces = Vec::new();
    let mut done = 0;
    while done < total {
        let address = whole.advanced(done as u64 * scalar.bytes());
        let fits = |&lanes: &u8| {
            takes_parts
                && usize::from(lanes) <= total - done
                && is_native(kernel, target, &address, Type::Vector(scalar, lanes))
        };
        let width = [16, 8, 4, 2].into_iter().find(fits).unwrap_or(1);
        let lanes = done..done + usize::from(width);
        done = lanes.end;
        pieces.push(Piece { address, ty: Type::with_lanes(scalar, width), lanes });
    }
    pieces
}

/// The vector accesses that the target has in a memory.
fn offered(kernel: &Kernel, target: &VectorAccesses, memory: MemoryId) -> VectorAccess {
    match &kernel.memory(memory).storage {
        Storage::Binding(_) if kernel.may_overlap && !target.survive_overlap => VectorAccess::None,
        Storage::Binding(binding) => match binding.kind {
            BindingKind::Storage { .. } => target.storage,
            BindingKind::Uniform => target.uniform,
            BindingKind::Immediate => VectorAccess::None,
        },
        Storage::Variable(variable) if variable.space == Space::Workgroup => target.workgroup,
        Storage::Variable(_) | Storage::Image(_) => VectorAccess::None,
    }
}

/// Whether the target has one instruction for an access.
pub(super) fn is_native(
    kernel: &Kernel,
    target: &VectorAccesses,
    address: &Address,
    ty: Type,
) -> bool {
    let Type::Vector(scalar, lanes) = ty else { return true };
    let is_offered = match offered(kernel, target, address.memory) {
        VectorAccess::None => false,
        VectorAccess::Declared => kernel.memory(address.memory).element() == Some(ty),
        VectorAccess::Words => scalar.bytes() == 4 && lanes <= 4,
        VectorAccess::Any => ty.bytes() <= 16,
    };
    is_offered && scalar != Scalar::Bool && lanes.is_power_of_two() && address.align >= ty.bytes()
}

#[cfg(test)]
mod tests {
    use hal_core::Format;

    use super::super::testing::{capabilities, check, check_unchanged};
    use super::run;

    fn copying(ty: &str, align: u32) -> String {
        format!(
            "
            @data = storage(read_write) argument(0) bytes(32) element(f32)
            fn main() {{
                %v: {ty} = load @data[0] align {align}
                store @data[16] align {align}, %v
            }}"
        )
    }

    #[test]
    fn an_aligned_vector_of_128_bits_stays_whole() {
        check_unchanged(|it| run(it, &capabilities(Format::Ptx).vectors), &copying("f32x4", 16));
    }

    #[test]
    fn less_alignment_gives_narrower_pieces() {
        check(
            |it| run(it, &capabilities(Format::Ptx).vectors),
            &copying("f32x4", 8),
            "
            @data = storage(read_write) argument(0) bytes(32) element(f32)
            fn main() {
                %0: f32x2 = load @data[0] align 8
                %1: f32 = extract.0 %0
                %2: f32 = extract.1 %0
                %3: f32x2 = load @data[8] align 8
                %4: f32 = extract.0 %3
                %5: f32 = extract.1 %3
                %v: f32x4 = construct %1, %2, %4, %5
                %6: f32x2 = construct %1, %2
                store @data[16] align 8, %6
                %7: f32x2 = construct %4, %5
                store @data[24] align 8, %7
            }",
        );
    }

    #[test]
    fn a_target_without_the_access_takes_scalars() {
        check(
            |it| run(it, &capabilities(Format::OpenClC).vectors),
            &copying("f32x3", 16),
            "
            @data = storage(read_write) argument(0) bytes(32) element(f32)
            fn main() {
                %0: f32 = load @data[0] align 16
                %1: f32 = load @data[4] align 4
                %2: f32 = load @data[8] align 8
                %v: f32x3 = construct %0, %1, %2
                store @data[16] align 16, %0
                store @data[20] align 4, %1
                store @data[24] align 8, %2
            }",
        );
    }
}
