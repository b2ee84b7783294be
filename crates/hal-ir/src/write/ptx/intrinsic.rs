//! Matrix units and asynchronous copies.

use super::syntax::{ALL_LANES, arithmetic_type, braced, move_type};
use super::{Requirement, Writer};
use crate::ir::{Address, Intrinsic, IntrinsicOp, Scalar, Shape, Value};
use crate::write::Unwritable;

impl Writer<'_> {
    pub(super) fn intrinsic(&mut self, intrinsic: &Intrinsic) {
        let Intrinsic { op, results, addresses, operands } = intrinsic;
        let constant = operands.first().and_then(|operand| operand.bits());
        match (*op, constant) {
            (IntrinsicOp::CopyAsync, Some(bytes)) => {
                let [to, from] = [0, 1].map(|index| self.address(&addresses[index]));
                // Only the widest copy can pass by the first cache.
                let cache = if bytes == 16 { "cg" } else { "ca" };
                self.emit(format!("cp.async.{cache}.shared.global {to}, {from}, {bytes}"));
            }
            (IntrinsicOp::CommitCopies, _) => self.emit("cp.async.commit_group"),
            (IntrinsicOp::WaitForCopies, Some(groups)) => {
                self.emit(format!("cp.async.wait_group {groups}"))
            }
            (IntrinsicOp::WaitForCopies, None) => self.emit("cp.async.wait_all"),
            (IntrinsicOp::FenceTiles, _) => self.emit("fence.proxy.async.shared::cta"),
            (IntrinsicOp::LoadBlocks, _) => {
                let address = self.address(&addresses[0]);
                let transposition = if constant == Some(1) { ".trans" } else { "" };
                let opcode = format!(
                    "ldmatrix.sync.aligned.m8n8.x{}{transposition}.shared.b16",
                    results.len()
                );
                self.with_whole_warp(&opcode, results, &address.to_string());
            }
            (IntrinsicOp::UnitProduct(shape), _) => self.unit_product(shape, results, operands),
            (IntrinsicOp::WarpgroupProduct(shape), _) => {
                self.warpgroup_product(shape, results, addresses, operands)
            }
            _ => self.module.unwritable = Some(Unwritable::Intrinsic(*op)),
        }
    }

    /// The predicate of an instruction that is undefined unless a whole warp runs it, where that is in doubt.
    fn is_warp_whole(&mut self) -> Option<String> {
        let mask = self.mask.clone().filter(|mask| mask != ALL_LANES)?;
        Some(self.fresh(Scalar::Bool, "setp.eq.u32", &[&mask, ALL_LANES]))
    }

    /// Emits such an instruction. Its results are zero in a warp that is not whole.
    fn with_whole_warp(&mut self, opcode: &str, results: &[Value], operands: &str) {
        self.require(Requirement::MATRIX_UNITS);
        let guard = self.is_warp_whole();
        let mut registers = Vec::new();
        for &result in results {
            let register = self.result_register(guard.as_deref(), result.scalar());
            self.define(result, register.clone());
            registers.push(register);
        }
        self.emit_if(guard.as_deref(), format!("{opcode} {}, {operands}", braced(&registers)));
    }

    fn unit_product(&mut self, shape: Shape, results: &[Value], operands: &[Value]) {
        let Shape { m, n, k, .. } = shape;
        let registers: Vec<_> = operands.iter().map(|&operand| self.in_register(operand)).collect();
        let (factors, sums) = registers.split_at(operands.len() - results.len());
        let (left, right) = factors.split_at(factors.len() * usize::from(m) / usize::from(m + n));
        let [factor, sum] = [shape.factor, shape.result].map(arithmetic_type);
        let opcode = format!("mma.sync.aligned.m{m}n{n}k{k}.row.col.{sum}.{factor}.{factor}.{sum}");
        self.with_whole_warp(&opcode, results, &[left, right, sums].map(braced).join(", "));
    }

    fn in_register(&mut self, value: Value) -> String {
        let operand = self.value(value);
        if operand.starts_with('%') {
            return operand;
        }
        self.pure(value.scalar(), &format!("mov.{}", move_type(value.scalar())), &[&operand])
    }

    /// A descriptor starts with the address in units of 16 bytes, which no sum of them overflows.
    fn descriptor(&mut self, address: &Address, upper_bits: u64) -> String {
        let address = self.address(address);
        let base = self.pure(Scalar::U32, "mov.u32", &[&address.base]);
        let units = self.pure(Scalar::U32, "bfe.u32", &[&base, "4", "14"]);
        let units = self.pure(Scalar::U64, "cvt.u64.u32", &[&units]);
        self.pure(
            Scalar::U64,
            "add.u64",
            &[&units, &format!("{:#x}", upper_bits + address.offset / 16)],
        )
    }

    /// It only starts the product. The block that it is in finishes it.
    fn warpgroup_product(
        &mut self,
        shape: Shape,
        results: &[Value],
        addresses: &[Address],
        operands: &[Value],
    ) {
        self.require(Requirement::WARPGROUPS);
        let Shape { m, n, k, .. } = shape;
        let [left_bits, right_bits, is_left_transposed, is_right_transposed] =
            [0, 1, 2, 3].map(|index| operands[index].bits().unwrap_or(0));
        let descriptor = |(address, upper_bits)| self.descriptor(address, upper_bits);
        let descriptors: Vec<_> = addresses
            .iter()
            .zip([left_bits, right_bits].into_iter().cycle())
            .map(descriptor)
            .collect();
        // The instruction adds in place.
        let mut sums = Vec::new();
        for (&result, &start) in results.iter().zip(&operands[4..]) {
            let start = self.value(start);
            let sum = self.fresh(
                result.scalar(),
                &format!("mov.{}", move_type(result.scalar())),
                &[&start],
            );
            self.define(result, sum.clone());
            sums.push(sum);
        }
        let [factor, sum] = [shape.factor, shape.result].map(arithmetic_type);
        let opcode = format!("wgmma.mma_async.sync.aligned.m{m}n{n}k{k}.{sum}.{factor}.{factor}");
        let options = if shape.factor.is_float() {
            format!(", 1, 1, {is_left_transposed}, {is_right_transposed}")
        } else {
            String::new()
        };
        self.emit("wgmma.fence.sync.aligned");
        for (pair, block) in descriptors.chunks(2).zip(sums.chunks(usize::from(n) / 2).cycle()) {
            self.emit(format!("{opcode} {}, {}, 1{options}", braced(block), pair.join(", ")));
        }
        self.emit("wgmma.commit_group.sync.aligned");
    }
}
