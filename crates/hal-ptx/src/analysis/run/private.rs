//! Each thread's own local and parameter memory.

use hal_ptx_ir::ir::Type;
use hal_ptx_ir::ordering::partition;
use hal_ptx_ir::semantics::{Mask, lanes};

use super::Run;
use super::state::{Op, Written};
use super::value::{Provenance, Taint, Value};

/// Groups an instruction's lanes by their address. Nearly always they all have the same one.
fn by_address(op: &Op, address: &Value) -> impl Iterator<Item = (u64, Mask)> {
    let uniform = address.is_uniform.then_some((address.lanes[0], op.mask()));
    let differing = if address.is_uniform { 0 } else { op.mask() };
    uniform.into_iter().chain(partition(differing, |lane| address.lanes[lane]))
}

/// How many words of a value are followed. The upper half of a 128-bit one is not.
fn word_count(ty: Type) -> u32 {
    ty.bytes().min(8).div_ceil(4)
}

impl Run<'_> {
    pub(super) fn load_private(&mut self, op: &Op, address: &Value, ty: Type) -> Value {
        let private = &self.warps[op.group.warp].private;
        let mut value = Value::uniform(0, Provenance::default());
        for (address, mask) in by_address(op, address) {
            let shift = address % 4 * 8;
            for half in 0..word_count(ty) {
                let Some(word) = private.get(&((address / 4) as u32).wrapping_add(half)) else {
                    value.provenance.taint |= Taint::DATA;
                    continue;
                };
                for lane in lanes(mask) {
                    value.lanes[lane] |= u64::from(word.lanes[lane] >> shift) << (32 * half);
                }
                value.provenance = value.provenance.join(word.provenance.within(mask));
            }
            self.work += 1;
        }
        let first = value.lanes[op.first_lane()];
        if lanes(op.mask()).all(|lane| value.lanes[lane] == first) {
            Value::uniform(ty.extend(first), value.provenance)
        } else {
            Value::from_fn(value.provenance, |lane| ty.extend(value.lanes[lane]))
        }
    }

    pub(super) fn store_private(&mut self, op: &Op, address: &Value, ty: Type, value: &Value) {
        let frame = &mut self.frames[op.group.frame];
        let private = &mut self.warps[op.group.warp].private;
        let taint = value.taint() | op.guard_taint | (address.taint() & Taint::GUESSED);
        let is_whole_word = ty.bytes() >= 4;
        for (address, mask) in by_address(op, address) {
            let shift = address % 4 * 8;
            let field = (ty.mask() as u32) << shift;
            let replaces_all = is_whole_word && frame.lanes & !mask == 0;
            // A part of a word may be padding, so only a whole one stays undefined.
            let undefined = if is_whole_word { value.provenance.undefined & mask } else { 0 };
            for half in 0..word_count(ty) {
                let index = ((address / 4) as u32).wrapping_add(half);
                let word = private.entry(index).or_default();
                for lane in lanes(mask) {
                    let bits = ((value.lanes[lane] >> (32 * half)) as u32) << shift;
                    word.lanes[lane] = (word.lanes[lane] & !field) | (bits & field);
                }
                let old = word.provenance;
                word.provenance = Provenance {
                    taint: if replaces_all { taint } else { taint | old.taint },
                    undefined: (old.undefined & !mask) | undefined,
                    origin: if undefined != 0 { value.provenance.origin } else { old.origin },
                };
                frame.note_write(Written::Private(index));
            }
            self.work += 1;
        }
    }
}
