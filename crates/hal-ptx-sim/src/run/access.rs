//! Loads, stores and atomics.
//!
//! Other cores run other blocks, and a kernel may race, so each element is an atomic of the host.

use std::sync::MutexGuard;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, fence};

use hal_core::driver::lock;
use hal_ptx_ir::ir::Space;
use hal_ptx_ir::semantics::{Mask, WARP_SIZE, first_lane, lanes};

use super::report::Ran;
use super::window::Use;
use super::{Piece, Run};
use crate::decode::op::{Access, Atomic};
use crate::row::{Row, Slot, widest};

/// Evaluates `$body` with `$at` giving the atomic of `$bytes` at a lane's place in a piece.
macro_rules! elements {
    ($piece:expr, $skip:expr, $bytes:expr, $at:ident => $body:expr) => {
        match $bytes {
            1 => elements!(AtomicU8; $piece, $skip, $at => $body),
            2 => elements!(AtomicU16; $piece, $skip, $at => $body),
            4 => elements!(AtomicU32; $piece, $skip, $at => $body),
            _ => elements!(AtomicU64; $piece, $skip, $at => $body),
        }
    };
    ($atomic:ty; $piece:expr, $skip:expr, $at:ident => $body:expr) => {{
        let host = $piece.window.host.wrapping_add($skip as usize);
        // SAFETY: for a lane of the piece, the access lies in live memory and is aligned, as every
        // window is on the host. Kernels reach memory only through atomics.
        let $at = |lane: usize| unsafe { <$atomic>::from_ptr(host.add($piece.offsets[lane] as usize).cast()) };
        $body
    }};
}

/// A plain loop is faster than finding each bit.
#[inline(always)]
fn for_lanes(mask: Mask, mut visit: impl FnMut(usize)) {
    if mask == Mask::MAX {
        for lane in 0..WARP_SIZE {
            visit(lane);
        }
    } else {
        for lane in lanes(mask) {
            visit(lane);
        }
    }
}

#[allow(clippy::useless_conversion, clippy::unnecessary_cast)]
impl Piece {
    /// Reads `bytes` from `skip` bytes into the access, which holds them aligned.
    #[inline(never)]
    pub(super) fn gather(&self, skip: u64, bytes: u32, into: &mut Row) {
        elements!(self, skip, bytes, at => for_lanes(self.lanes, |lane| into[lane] = at(lane).load(Relaxed).into()))
    }

    #[inline(never)]
    pub(super) fn scatter(&self, skip: u64, bytes: u32, from: &Row) {
        elements!(self, skip, bytes, at => for_lanes(self.lanes, |lane| at(lane).store(from[lane] as _, Relaxed)))
    }

    /// Changes each lane's element in turn. Gives the old values, and whether any changed.
    pub(super) fn update(
        &self,
        skip: u64,
        bytes: u32,
        change: impl Fn(usize, u64) -> u64,
    ) -> (Row, bool) {
        let (mut olds, mut has_changed) = (Row::default(), false);
        elements!(self, skip, bytes, at => lanes(self.lanes).for_each(|lane| {
            let changed = |old| Some(change(lane, u64::from(old)) as _).filter(|&new| new != old);
            let result = at(lane).fetch_update(SeqCst, SeqCst, changed);
            has_changed |= result.is_ok();
            olds[lane] = result.unwrap_or_else(|old| old).into();
        }));
        (olds, has_changed)
    }
}

impl<'a> Run<'a> {
    #[cold]
    fn keep_whole(&self, access: &Access) -> Option<MutexGuard<'a, ()>> {
        (access.values.len() > 1).then(|| lock(&self.context.wide_access))
    }

    pub(super) fn note_change(&mut self, piece: &Piece) {
        if piece.window.space != Space::Local {
            self.warp.pace.note_change();
        }
        self.sanitizer.iter_mut().for_each(|sanitizer| sanitizer.changes += 1);
    }

    #[inline(never)]
    pub(super) fn load(&mut self, access: &Access, active: Mask) -> Ran {
        widest(
            #[inline(always)]
            || self.load_pieces(access, active),
        )
    }

    #[inline(never)]
    pub(super) fn store(&mut self, access: &Access, active: Mask) -> Ran {
        widest(
            #[inline(always)]
            || self.store_pieces(access, active),
        )
    }

    #[inline(always)]
    fn load_pieces(&mut self, access: &Access, active: Mask) -> Ran {
        let mut piece = self.begin(&access.address, active);
        let (usage, size) =
            (Use::aligned(access.address.space, access.bytes(), false), access.ty.bytes());
        let is_strong = access.strength.is_strong();
        let _whole = if is_strong { self.keep_whole(access) } else { None };
        if is_strong {
            self.warp.pace.note_poll(piece.address(first_lane(active)));
        }
        while self.advance(&mut piece, usage)? {
            for (index, &slot) in access.values.iter().enumerate() {
                let values = self.row_mut(slot);
                piece.gather(index as u64 * u64::from(size), size, values);
                if access.ty.is_signed() {
                    values
                        .assign(piece.lanes, &Row::from_fn(|lane| access.ty.extend(values[lane])));
                }
            }
            if self.sanitizer.is_some() {
                self.check_load(&piece, access);
            }
        }
        if is_strong {
            fence(Acquire);
        }
        Ok(())
    }

    #[inline(always)]
    fn store_pieces(&mut self, access: &Access, active: Mask) -> Ran {
        let mut piece = self.begin(&access.address, active);
        let (usage, size) =
            (Use::aligned(access.address.space, access.bytes(), true), access.ty.bytes());
        let is_strong = access.strength.is_strong();
        let _whole = if is_strong { self.keep_whole(access) } else { None };
        if is_strong {
            fence(Release);
        }
        while self.advance(&mut piece, usage)? {
            if self.sanitizer.is_some() {
                self.check_store(&piece, access);
            }
            for (index, &slot) in access.values.iter().enumerate() {
                if slot != Slot::SINK {
                    piece.scatter(index as u64 * u64::from(size), size, self.row(slot));
                }
            }
            self.note_change(&piece);
        }
        Ok(())
    }

    pub(super) fn atomic(&mut self, atomic: &Atomic, active: Mask) -> Ran {
        let Atomic { access, operands, update, .. } = atomic;
        let mut piece = self.begin(&access.address, active);
        let (usage, size) =
            (Use::aligned(access.address.space, access.bytes(), true), access.ty.bytes());
        self.warp.pace.note_poll(piece.address(first_lane(active)));
        operands.iter().flatten().for_each(|&slot| self.consume(slot, active, "an atomic"));
        while self.advance(&mut piece, usage)? {
            for (index, (&slot, &[b, c])) in access.values.iter().zip(operands).enumerate() {
                let (b, c) = (self.row(b), self.row(c));
                let (olds, has_changed) =
                    piece.update(index as u64 * u64::from(size), size, |lane, old| {
                        let mut new = [0];
                        update(&mut new, [&[old], &[b[lane]], &[c[lane]], &[old]]);
                        new[0]
                    });
                self.set(slot, piece.lanes, &olds);
                if has_changed {
                    self.note_change(&piece);
                }
            }
            if self.sanitizer.is_some() {
                self.check_atomic(&piece, atomic);
            }
        }
        Ok(())
    }

    /// One lane's value at a generic address.
    pub(super) fn read(&mut self, lane: usize, address: u64, bytes: u32) -> Ran<u64> {
        let (usage, mut values) =
            (Use::aligned(Space::Generic, bytes.into(), false), Row::default());
        let mut piece = Piece::new(Row::splat(address), 1 << lane);
        self.advance(&mut piece, usage)?;
        piece.gather(0, bytes, &mut values);
        Ok(values[lane])
    }
}
