//! Cooperative matrices.

use spirv::{CooperativeMatrixLayout, CooperativeMatrixOperands, Op, Word};

use super::Writer;
use crate::ir::{Address, Intrinsic, IntrinsicOp, Scalar, Type, Value};
use crate::write::Unwritable;

impl Writer<'_> {
    pub(super) fn intrinsic(&mut self, intrinsic: &Intrinsic) {
        let Intrinsic { op, results, addresses, operands } = intrinsic;
        match (op, &results[..], &addresses[..], &operands[..]) {
            (IntrinsicOp::LoadFragment, &[result], [address], &[stride, is_column_major]) => {
                let operands = self.window(address, stride, is_column_major);
                let id = self.op(Op::CooperativeMatrixLoadKHR, result.ty, &operands);
                self.define(result, id);
            }
            (IntrinsicOp::StoreFragment, [], [address], &[stride, is_column_major, matrix]) => {
                let mut operands = self.window(address, stride, is_column_major);
                operands.insert(1, self.value(matrix));
                self.module.code.emit(Op::CooperativeMatrixStoreKHR, &operands);
            }
            _ => self.unwritable = Some(Unwritable::Intrinsic(*op)),
        }
    }

    /// The pointer, the layout and the stride, which counts elements of the array that is pointed into.
    fn window(
        &mut self,
        address: &Address,
        stride_bytes: Value,
        is_column_major: Value,
    ) -> Vec<Word> {
        let element = self.kernel.memory(address.memory).element().unwrap_or(Scalar::U32.into());
        let pointer = self.pointer(address, element, false).id;
        let layout = if is_column_major == Value::bool(true) {
            CooperativeMatrixLayout::ColumnMajorKHR
        } else {
            CooperativeMatrixLayout::RowMajorKHR
        };
        let stride_bytes = self.value(stride_bytes);
        let stride = self.with_constant(Op::UDiv, stride_bytes, element.bytes());
        [pointer, self.module.uint(layout as Word), stride]
            .into_iter()
            .chain(self.sharing(address))
            .collect()
    }

    pub(super) fn multiply_matrices(
        &mut self,
        factor: Scalar,
        result: Type,
        matrices: &[Word],
    ) -> Word {
        use CooperativeMatrixOperands as Signs;

        let mut signs = Signs::empty();
        signs.set(
            Signs::MATRIX_A_SIGNED_COMPONENTS_KHR | Signs::MATRIX_B_SIGNED_COMPONENTS_KHR,
            factor.is_signed(),
        );
        signs.set(
            Signs::MATRIX_C_SIGNED_COMPONENTS_KHR | Signs::MATRIX_RESULT_SIGNED_COMPONENTS_KHR,
            result.scalar().is_signed(),
        );
        self.op(Op::CooperativeMatrixMulAddKHR, result, &[matrices, &[signs.bits()]].concat())
    }
}
