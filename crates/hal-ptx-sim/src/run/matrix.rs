//! Matrix products, and the rearranging of fragments.
//!
//! A `wgmma` is computed when it starts. That gives the same result as at its wait, unless the kernel uses
//! its registers or changes its factors meanwhile, and either of those ends the launch.

use std::ops::Range;

use hal_ptx_ir::PtxBugClass::{AsyncCopy, OutOfBounds, WarpMask};
use hal_ptx_ir::ir::Space;
use hal_ptx_ir::semantics::matrix::{
    Chunk, DESCRIPTOR_SPAN, Descriptor, Fragment, Product, WARPGROUP_WARPS,
};
use hal_ptx_ir::semantics::tensor_map::CHUNK_BYTES;
use hal_ptx_ir::semantics::{Mask, WARP_SIZE, first_lane};

use super::executor::{Executor, Flow};
use super::state::ReadFactor;
use super::window::{Intent, Piece};
use crate::decode::op::{Factor, Multiply, Rearrange};
use crate::decode::statics::window as generic_base;
use crate::finding::{Finding, RunResult};
use crate::row::{Row, Slot, widest};
use crate::sanitize::Undefined;

/// A dense matrix, and under the sanitizer those of its elements that are undefined.
#[derive(Default)]
pub(super) struct Dense {
    values: Vec<u64>,
    /// The marks are not zero for such elements. This is `None` if there are none.
    undefined: Option<(Vec<u64>, Undefined)>,
}

impl Dense {
    fn marks(&self) -> Vec<u64> {
        self.undefined
            .as_ref()
            .map_or_else(|| vec![0; self.values.len()], |(marks, _)| marks.clone())
    }
}

/// Where the chunks of one factor of a `wgmma` go in its dense matrix.
#[derive(Clone, Copy)]
struct FactorLayout {
    element_bits: usize,
    /// How far apart neighbours in a line are in the dense matrix, and neighbouring lines.
    depth_stride: usize,
    line_stride: usize,
    is_transposed: bool,
}

impl FactorLayout {
    /// Writes the elements of a chunk that has these bits.
    fn scatter(self, chunk: Chunk, bits: u128, dense: &mut [u64]) {
        let Self { element_bits, depth_stride, line_stride, is_transposed } = self;
        let first = chunk.line * line_stride + chunk.depth_bytes * 8 / element_bits * depth_stride;
        let step = if is_transposed { line_stride } else { depth_stride };
        for (index, shift) in (first..).step_by(step).zip((0..u128::BITS).step_by(element_bits)) {
            dense[index] = (bits >> shift) as u64 & u64::MAX >> (64 - element_bits);
        }
    }
}

impl Executor<'_> {
    fn require_whole_warp(&self, active: Mask) -> RunResult {
        if active == Mask::MAX {
            return Ok(());
        }
        let does = format_args!(
            "runs an instruction for a whole warp without lane {}",
            first_lane(!active)
        );
        Err(self.fault(WarpMask, first_lane(active), does))
    }

    fn unpack(&mut self, fragment: &Fragment, slots: &[Slot]) -> Dense {
        let values = fragment.unpack(slots.iter().map(|&slot| &**self.row(slot)));
        if self.sanitizer.is_none() {
            return Dense { values, undefined: None };
        }
        let sources: Vec<_> =
            slots.iter().map(|&slot| self.read_undefined(slot, Mask::MAX)).collect();
        let as_marks =
            |it: &Undefined| Row::from_fn(|lane| u64::from(it.lanes >> lane & 1).wrapping_neg());
        let undefined = sources.iter().find(|it| it.lanes != 0).map(|&first| {
            let rows: Vec<_> = sources.iter().map(as_marks).collect();
            (fragment.unpack(rows.iter().map(|row| &**row)), first)
        });
        Dense { values, undefined }
    }

    fn pack(&mut self, fragment: &Fragment, dense: &Dense, slots: &[Slot]) {
        for (register, &slot) in slots.iter().enumerate() {
            **self.row_mut(slot) = fragment.pack(&dense.values, register);
            let undefined = dense.undefined.as_ref().map_or(Undefined::NONE, |(marks, source)| {
                // As everywhere, a register is defined if any part of it is.
                let marks = fragment.pack(marks, register);
                let is_whole = |lane: usize| marks[lane] as u32 == u32::MAX;
                Undefined { lanes: Row::from_fn(|lane| is_whole(lane).into()).truths(), ..*source }
            });
            self.set_undefined(slot, Mask::MAX, undefined);
        }
    }

    pub(super) fn rearrange(&mut self, op: &Rearrange, active: Mask) -> RunResult {
        self.require_whole_warp(active)?;
        let [from, to] = &op.fragments;
        let dense = self.unpack(from, &op.from);
        self.pack(to, &dense, &op.to);
        Ok(())
    }

    pub(super) fn multiply(&mut self, op: &Multiply, active: Mask) -> RunResult {
        self.require_whole_warp(active)?;
        self.require_defined(op.accumulates, active, "a product's scale");
        let product = &*op.product;
        let a = self.read_factor(product, &op.factors[0], true)?;
        let b = self.read_factor(product, &op.factors[1], false)?;
        let c = if self.row(op.accumulates)[0] & 1 != 0 {
            self.unpack(&product.c, &op.addend)
        } else {
            Dense { values: vec![0; product.c.elements()], undefined: None }
        };
        let source = [&a, &b, &c].into_iter().find_map(|it| it.undefined.as_ref());
        let undefined = source
            .map(|&(_, source)| (product.spread_marks(&a.marks(), &b.marks(), &c.marks()), source));
        let values = widest(
            #[inline(always)]
            || product.multiply(&a.values, &b.values, &c.values, op.negates),
        );
        self.pack(&product.d, &Dense { values, undefined }, &op.results);
        Ok(())
    }

    fn read_factor(
        &mut self,
        product: &Product,
        factor: &Factor,
        is_left: bool,
    ) -> RunResult<Dense> {
        let fragment = if is_left { &product.a } else { &product.b };
        let (descriptor, is_transposed) = match *factor {
            Factor::Registers(ref slots) => return Ok(self.unpack(fragment, slots)),
            Factor::Shared { descriptor, is_transposed } => (descriptor, is_transposed),
        };
        let warpgroup = self.cluster.ordering.warpgroup_of(self.warp.index);
        if warpgroup.len() < WARPGROUP_WARPS {
            let does = format_args!("runs a `wgmma` in a warpgroup of {} warps", warpgroup.len());
            return Err(self.fault(WarpMask, 0, does));
        }
        let lines = product.lines(is_left, self.warp.index - warpgroup.start);
        let [depth_stride, line_stride] =
            if is_left { [1, product.shape.k as usize] } else { [lines.len(), 1] };
        let element_bits = fragment.ty.bits() as usize;
        let layout = FactorLayout { element_bits, depth_stride, line_stride, is_transposed };
        let (chunks, pieces) = self.locate_factor(descriptor, lines, is_transposed)?;

        let ranges: Vec<_> = pieces.iter().map(Piece::host).collect();
        let mut bytes = Vec::with_capacity(ranges.len() * CHUNK_BYTES as usize);
        for range in &ranges {
            bytes.extend(range.bytes());
        }
        let mut dense = Dense { values: vec![0; fragment.elements()], undefined: None };
        for (&chunk, &bits) in chunks.iter().zip(bytes.as_chunks().0) {
            layout.scatter(chunk, u128::from_le_bytes(bits), &mut dense.values);
        }
        if self.sanitizer.is_none() {
            let group = self.cluster.ordering.committed_products(self.warp.index);
            self.cluster.factors.push(ReadFactor {
                warp: self.warp.index,
                group,
                pc: self.pc,
                ranges,
                bytes,
            });
            return Ok(dense);
        }
        for (index, source) in self.check_factor(&pieces) {
            let (marks, _) =
                dense.undefined.get_or_insert_with(|| (vec![0; fragment.elements()], source));
            layout.scatter(chunks[index], u128::MAX, marks);
        }
        Ok(dense)
    }

    /// The chunks of some lines of the factor that a descriptor stands for, and where each is.
    fn locate_factor(
        &mut self,
        slot: Slot,
        lines: Range<usize>,
        is_transposed: bool,
    ) -> RunResult<(Vec<Chunk>, Vec<Piece>)> {
        self.require_defined(slot, Mask::MAX, "a matrix descriptor");
        let descriptor = Descriptor::new(self.row(slot)[0]);
        let mut windows = self.context.shared_windows.iter().skip(1);
        let start = windows.find_map(|window| {
            let offset = descriptor.start.checked_sub(window.address % DESCRIPTOR_SPAN)?;
            (offset < window.bytes).then_some(generic_base(Space::Shared) + window.address + offset)
        });
        let Some(start) = start else {
            let does = format_args!(
                "has a matrix descriptor for {:#x}, where there is no shared memory,",
                descriptor.start
            );
            return Err(self.fault(OutOfBounds, 0, does));
        };
        let chunks: Vec<_> = descriptor.chunks(lines, is_transposed).collect();
        let intent = Intent::read(Space::Shared, CHUNK_BYTES);
        let pieces = chunks
            .iter()
            .map(|chunk| self.locate(0, start.wrapping_add_signed(chunk.offset), intent));
        let pieces = pieces.collect::<RunResult<_>>()?;
        Ok((chunks, pieces))
    }

    /// Runs `wgmma.wait_group`.
    pub(super) fn wait_for_products(&mut self, newest: u32, active: Mask) -> RunResult<Flow> {
        let ordering = &mut self.cluster.ordering;
        if !ordering.wait_for_products(self.warp.index, newest) {
            return Ok(self.block(active));
        }
        let warpgroup = ordering.warpgroup_of(self.warp.index);
        let completed = ordering.completed_products(self.warp.index);
        let is_due =
            |factor: &mut ReadFactor| warpgroup.contains(&factor.warp) && factor.group < completed;
        let due = self.cluster.factors.extract_if(.., is_due);
        let Some(changed) = due.filter(ReadFactor::has_changed).last() else {
            return Ok(Flow::Continue);
        };
        let thread = self.context.thread_name(self.cluster.number, changed.warp * WARP_SIZE);
        let start = self.context.location(changed.pc);
        let message = format!(
            "{thread} starts a `wgmma` at {start}, whose factor in shared memory changes before the wait at {}",
            self.location()
        );
        Err(Finding::new(AsyncCopy, changed.pc, message)
            .with_related(self.pc, "it is waited for here".into())
            .into())
    }
}
