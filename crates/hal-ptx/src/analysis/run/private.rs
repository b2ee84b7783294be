//! Each thread's own local and parameter memory.

use hal_ptx_ir::ir::Type;

use super::Run;
use super::state::{Op, PrivateWord, Written};
use super::value::{Marks, Taint, Value, WARP_SIZE, first_lane, lanes, lanes_where};

impl Run<'_> {
    pub(super) fn read_private(&mut self, op: &Op, address: &Value, ty: Type) -> Value {
        let mut value = Value::uniform(0, Marks::default());
        let private = &self.warps[op.group.warp].private;
        let mut rest = op.mask();
        while rest != 0 {
            let at = address.lanes[first_lane(rest)];
            let same = if address.is_uniform {
                rest
            } else {
                lanes_where(rest, |lane| address.lanes[lane] == at)
            };
            rest &= !same;
            for half in 0..ty.bytes().min(8).div_ceil(4) {
                let Some(word) = private.get(&((at / 4) as u32 + half)) else {
                    value.marks.taint |= Taint::DATA;
                    continue;
                };
                lanes(same).for_each(|lane| {
                    value.lanes[lane] |= u64::from(word.lanes[lane] >> (at % 4 * 8)) << (32 * half)
                });
                value.marks =
                    value.marks.and(Marks { undefined: word.marks.undefined & same, ..word.marks });
            }
            self.work += 1;
        }
        let leader = value.lanes[first_lane(op.mask())];
        match lanes(op.mask()).all(|lane| value.lanes[lane] == leader) {
            true => Value::uniform(ty.extend(leader), value.marks),
            false => Value::each(value.marks, |lane| ty.extend(value.lanes[lane])),
        }
    }

    pub(super) fn write_private(&mut self, op: &Op, address: &Value, ty: Type, value: &Value) {
        let (frame, warp) = (&mut self.frames[op.group.frame], &mut self.warps[op.group.warp]);
        let taint = value.marks.taint | op.guard | address.marks.taint & Taint::GUESSED;
        let mut rest = op.mask();
        while rest != 0 {
            let at = address.lanes[first_lane(rest)];
            let same = if address.is_uniform {
                rest
            } else {
                lanes_where(rest, |lane| address.lanes[lane] == at)
            };
            rest &= !same;
            for half in 0..ty.bytes().min(8).div_ceil(4) {
                let (index, shift) = ((at / 4) as u32 + half, at % 4 * 8);
                let word = warp
                    .private
                    .entry(index)
                    .or_insert(PrivateWord { lanes: [0; WARP_SIZE], marks: Marks::default() });
                let field = (ty.mask() as u32) << shift;
                lanes(same).for_each(|lane| {
                    word.lanes[lane] = (word.lanes[lane] & !field)
                        | ((value.lanes[lane] >> (32 * half)) as u32) << shift & field
                });
                let replaces_all = ty.bytes() >= 4 && frame.lanes & !same == 0;
                word.marks.taint = if replaces_all { taint } else { taint | word.marks.taint };
                // Part of a word may be padding, so only a whole one stays undefined.
                let undefined = if ty.bytes() >= 4 { value.marks.undefined & same } else { 0 };
                word.marks.undefined = (word.marks.undefined & !same) | undefined;
                word.marks.origin =
                    if undefined != 0 { value.marks.origin } else { word.marks.origin };
                if !frame.regions.is_empty() {
                    frame.journal.push(Written::Private(index));
                }
            }
            self.work += 1;
        }
    }
}
