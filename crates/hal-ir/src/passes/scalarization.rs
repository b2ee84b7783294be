//! Scalarization: replacing the operations on vectors that no writer has by those on scalars.
//!
//! Afterwards private variables have no vectors, and a vector is only ever loaded, stored, constructed, taken
//! apart, read as a word, or given by an image or a ballot.

use crate::compute::Compute;
use crate::emit::Emit;
use crate::ir::{Address, Kernel, Op, Space, Statement, Storage, Type, Value};
use crate::rewrite::{Rewriter, rewrite};

pub(super) fn run(kernel: &mut Kernel) {
    for memory in &mut kernel.memories {
        if let Storage::Variable(variable) = &mut memory.storage
            && variable.space == Space::Private
            && is_vector(variable.element)
        {
            variable.length = variable.scalars();
            variable.element = variable.scalar().into();
        }
    }
    let mut scalarizer = Scalarizer::default();
    rewrite(kernel, |rewriter, statement| scalarizer.statement(rewriter, statement));
}

fn is_vector(ty: Type) -> bool {
    matches!(ty, Type::Vector(..))
}

#[derive(Default)]
struct Scalarizer {
    /// The scalars that each vector has been replaced by.
    replaced: foldhash::HashMap<Value, Vec<Value>>,
}

impl Scalarizer {
    fn statement(&mut self, rewriter: &mut Rewriter<'_>, statement: Statement) {
        let is_split = |ty: Type, address: &Address| {
            is_vector(ty) && rewriter.kernel.memory(address.memory).is_private()
        };
        match statement {
            Statement::Compute { result, op, ref operands }
                if is_vector(result.ty)
                    && op != Op::Construct
                    && !repacks(op, result, operands) =>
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
                let components = self.components(rewriter, value);
                for (place, component) in component_addresses(&address, value.ty).zip(components) {
                    rewriter.store(place, component);
                }
            }
            _ => rewriter.push(statement),
        }
    }

    fn components(&self, rewriter: &mut Rewriter<'_>, value: Value) -> Vec<Value> {
        self.replaced.get(&value).cloned().unwrap_or_else(|| rewriter.lanes(value))
    }

    fn define(&mut self, rewriter: &mut Rewriter<'_>, result: Value, components: Vec<Value>) {
        rewriter.push(Statement::Compute {
            result,
            op: Op::Construct,
            operands: components.clone(),
        });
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
        let component = |index: usize| {
            if op == Op::Splat {
                return operands[0][0];
            }
            let scalars: Vec<_> = operands.iter().map(|operand| operand[index]).collect();
            rewriter.compute(op, ty.scalar(), &scalars)
        };
        (0..count).map(component).collect()
    }
}

/// Whether an operation reads a word as a vector.
fn repacks(op: Op, result: Value, operands: &[Value]) -> bool {
    op == Op::Bitcast && operands[0].ty.components() != result.ty.components()
}

fn component_addresses(address: &Address, ty: Type) -> impl Iterator<Item = Address> {
    (0..ty.bytes()).step_by(ty.scalar().bytes() as usize).map(|bytes| address.advanced(bytes))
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
}
