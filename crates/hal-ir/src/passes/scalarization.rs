//! Scalarization: replacing the operations on vectors and fragments that no writer has by those on scalars.
//!
//! Afterwards there are no fragments, private variables are arrays of scalars, and a vector is only ever loaded,
//! stored, constructed, taken apart, or given by an image or a ballot.
//!
//! A fragment's layout belongs to the target, and here it is the simplest one: every lane holds all elements,
//! row by row. That is right on any device with subgroups, and uses no matrix unit.

use foldhash::HashMap;

use crate::compute::Compute;
use crate::emit::Emit;
use crate::ir::{
    Address, Barrier, Builtin, Fragment, Kernel, Op, Scope, Space, Statement, Storage, Type, Value,
};
use crate::rewrite::{Rewriter, rewrite};

pub(super) fn run(kernel: &mut Kernel) {
    for memory in &mut kernel.memories {
        if let Storage::Variable(variable) = &mut memory.storage
            && variable.space == Space::Private
        {
            variable.length = variable.scalars();
            variable.element = variable.scalar().into();
        }
    }
    let mut scalarizer = Scalarizer::default();
    rewrite(kernel, |rewriter, statement| scalarizer.statement(rewriter, statement));
}

#[derive(Default)]
struct Scalarizer {
    /// The scalars that each vector or fragment has been replaced by.
    replaced: HashMap<Value, Vec<Value>>,
}

impl Scalarizer {
    fn statement(&mut self, rewriter: &mut Rewriter<'_>, statement: Statement) {
        let is_split = |ty: Type, address: &Address| {
            ty.is_fragment()
                || (!ty.is_scalar() && rewriter.kernel.memory(address.memory).is_private())
        };
        match statement {
            Statement::Compute { result, op, ref operands }
                if !result.ty.is_scalar() && op != Op::Construct =>
            {
                let components = self.compute(rewriter, op, result.ty, operands);
                self.define(rewriter, result, components);
            }
            Statement::Load { result, address } if is_split(result.ty, &address) => {
                let places = component_addresses(&address, result.ty);
                let components =
                    places.map(|place| rewriter.load(result.scalar(), place)).collect();
                self.define(rewriter, result, components);
            }
            Statement::Store { address, value } if is_split(value.ty, &address) => {
                self.store(rewriter, &address, value);
            }
            _ => rewriter.push(statement),
        }
    }

    fn components(&self, rewriter: &mut Rewriter<'_>, value: Value) -> Vec<Value> {
        self.replaced.get(&value).cloned().unwrap_or_else(|| rewriter.lanes(value))
    }

    fn define(&mut self, rewriter: &mut Rewriter<'_>, result: Value, components: Vec<Value>) {
        if !result.ty.is_fragment() {
            rewriter.push(Statement::Compute {
                result,
                op: Op::Construct,
                operands: components.clone(),
            });
        }
        self.replaced.insert(result, components);
    }

    fn compute(
        &self,
        rewriter: &mut Rewriter<'_>,
        op: Op,
        ty: Type,
        operands: &[Value],
    ) -> Vec<Value> {
        let count = ty.components() as usize;
        let operands: Vec<_> = operands.iter().map(|&it| self.components(rewriter, it)).collect();
        match (op, ty, &operands[..]) {
            (Op::Splat, _, [scalar]) => scalar.repeat(count),
            (Op::MatrixMultiplyAdd, Type::Fragment(shape), [left, right, accumulator]) => {
                multiply_add(rewriter, shape, left, right, accumulator)
            }
            _ => {
                let component = |index| {
                    let scalars: Vec<_> = operands.iter().map(|operand| operand[index]).collect();
                    rewriter.compute(op, ty.scalar(), &scalars)
                };
                (0..count).map(component).collect()
            }
        }
    }

    fn store(&self, rewriter: &mut Rewriter<'_>, address: &Address, value: Value) {
        let components = self.components(rewriter, value);
        let store_all = |rewriter: &mut Rewriter<'_>| {
            for (place, &component) in component_addresses(address, value.ty).zip(&components) {
                rewriter.store(place, component);
            }
        };
        if rewriter.kernel.memory(address.memory).is_private() {
            return store_all(rewriter);
        }
        // One lane stores for all. The others may still be loading the old contents, and may load the new next.
        let barrier = Statement::Barrier(Barrier {
            scope: Scope::Subgroup,
            orders_storage: rewriter.kernel.memory(address.memory).binding().is_some(),
            orders_images: false,
            location: address.location,
        });
        rewriter.push(barrier.clone());
        let lane = rewriter.builtin(Builtin::SubgroupLane);
        let is_first = rewriter.equal(lane, Value::uint(0));
        let accept = rewriter.nested(store_all);
        rewriter.push(Statement::If { condition: is_first, accept, reject: Vec::new() });
        rewriter.push(barrier);
    }
}

fn component_addresses(address: &Address, ty: Type) -> impl Iterator<Item = Address> {
    (0..ty.bytes()).step_by(ty.scalar().bytes() as usize).map(|bytes| address.advanced(bytes))
}

/// Computes `left * right + accumulator`, whose shape is given. Each matrix comes row by row.
fn multiply_add(
    rewriter: &mut Rewriter<'_>,
    shape: Fragment,
    left: &[Value],
    right: &[Value],
    accumulator: &[Value],
) -> Vec<Value> {
    let mut widen = |matrix: &[Value]| -> Vec<_> {
        matrix.iter().map(|&it| rewriter.compute(Op::Convert, shape.scalar, &[it])).collect()
    };
    let left = widen(left);
    let right = widen(right);
    let columns = usize::from(shape.columns);
    let inner = right.len() / columns;
    let element = |(position, &start): (usize, &Value)| {
        let row = &left[position / columns * inner..][..inner];
        let column = right.iter().skip(position % columns).step_by(columns);
        row.iter().zip(column).fold(start, |sum, (&a, &b)| {
            let product = rewriter.mul(a, b);
            rewriter.add(sum, product)
        })
    };
    accumulator.iter().enumerate().map(element).collect()
}

#[cfg(test)]
mod tests {
    use super::super::testing::check;
    use super::run;

    #[test]
    fn arithmetic_on_a_packed_vector_goes_lane_by_lane() {
        check(
            run,
            "
            @pair = storage(read_write) argument(0) bytes(4) element(f16x2)
            fn main() {
                %old: f16x2 = load @pair[0] align 4
                %twos: f16x2 = splat 2.0f16
                %new: f16x2 = multiply %old, %twos
                store @pair[0] align 4, %new
            }",
            "
            @pair = storage(read_write) argument(0) bytes(4) element(f16x2)
            fn main() {
                %old: f16x2 = load @pair[0] align 4
                %twos: f16x2 = construct 2.0f16, 2.0f16
                %0: f16 = extract.0 %old
                %1: f16 = extract.1 %old
                %2: f16 = multiply %0, 2.0f16
                %3: f16 = multiply %1, 2.0f16
                %new: f16x2 = construct %2, %3
                store @pair[0] align 4, %new
            }",
        );
    }

    #[test]
    fn a_product_of_fragments_becomes_sums_that_one_lane_stores() {
        check(
            run,
            "
            @tiles = workgroup f32[8]
            fn main() {
                %a: left<f32, 1, 2> = load @tiles[0] align 8
                %b: right<f32, 2, 2> = load @tiles[16] align 16
                %zeros: accumulator<f32, 1, 2> = splat 0.0f32
                %c: accumulator<f32, 1, 2> = matrix_multiply_add %a, %b, %zeros
                store @tiles[8] align 8, %c
            }",
            "
            @tiles = workgroup f32[8]
            fn main() {
                %0: f32 = load @tiles[0] align 8
                %1: f32 = load @tiles[4] align 4
                %2: f32 = load @tiles[16] align 16
                %3: f32 = load @tiles[20] align 4
                %4: f32 = load @tiles[24] align 8
                %5: f32 = load @tiles[28] align 4
                %6: f32 = multiply %0, %2
                %7: f32 = add 0.0f32, %6
                %8: f32 = multiply %1, %4
                %9: f32 = add %7, %8
                %10: f32 = multiply %0, %3
                %11: f32 = add 0.0f32, %10
                %12: f32 = multiply %1, %5
                %13: f32 = add %11, %12
                barrier subgroup
                %14: u32 = subgroup_lane
                %15: bool = equal %14, 0u32
                if %15 {
                    store @tiles[8] align 8, %9
                    store @tiles[12] align 4, %13
                }
                barrier subgroup
            }",
        );
    }
}
