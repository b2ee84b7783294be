//! Loads, stores and atomics.
//!
//! Other cores run other blocks, and a kernel may race, so each element is an atomic of the host.

use std::sync::MutexGuard;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, fence};

use hal_core::driver::lock;
use hal_ptx_ir::ir::Space;
use hal_ptx_ir::semantics::{Mask, WARP_SIZE, first_lane, lanes};

use super::executor::Executor;
use super::window::{Cursor, Intent};
use crate::decode::op::{Access, Atomic};
use crate::finding::RunResult;
use crate::row::{Row, Slot, widest};

/// Evaluates `$body` with `$element` as a function from a lane to the host's atomic of `$bytes` bytes
/// that lies `$skip` bytes into that lane's access.
macro_rules! with_elements {
    ($cursor:expr, $skip:expr, $bytes:expr, $element:ident => $body:expr) => {
        match $bytes {
            1 => with_elements!(AtomicU8; $cursor, $skip, $element => $body),
            2 => with_elements!(AtomicU16; $cursor, $skip, $element => $body),
            4 => with_elements!(AtomicU32; $cursor, $skip, $element => $body),
            _ => with_elements!(AtomicU64; $cursor, $skip, $element => $body),
        }
    };
    ($atomic:ty; $cursor:expr, $skip:expr, $element:ident => $body:expr) => {{
        let host = $cursor.window.host.wrapping_add($skip as usize);
        // SAFETY: for a lane of the cursor, the access lies in live memory and is aligned, as every
        // window is on the host. Kernels reach memory only through atomics.
        let $element = |lane: usize| unsafe {
            <$atomic>::from_ptr(host.add($cursor.offsets[lane] as usize).cast())
        };
        $body
    }};
}

/// For a full mask, a plain loop is faster than finding each bit.
#[inline(always)]
fn for_each_lane(mask: Mask, mut visit: impl FnMut(usize)) {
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

// Each body is compiled for all four widths, and for 64 bits its conversions do nothing.
#[allow(clippy::useless_conversion, clippy::unnecessary_cast)]
impl Cursor {
    /// Reads the aligned element of `bytes` that lies `skip` bytes into each lane's access.
    #[inline(never)]
    pub(super) fn gather(&self, skip: u64, bytes: u32, into: &mut Row) {
        with_elements!(self, skip, bytes, element => {
            for_each_lane(self.lanes, |lane| into[lane] = element(lane).load(Relaxed).into())
        })
    }

    /// Writes such an element.
    #[inline(never)]
    pub(super) fn scatter(&self, skip: u64, bytes: u32, from: &Row) {
        with_elements!(self, skip, bytes, element => {
            for_each_lane(self.lanes, |lane| element(lane).store(from[lane] as _, Relaxed))
        })
    }

    /// Updates such an element atomically, lane by lane. Returns the old values, and whether any changed.
    fn update(&self, skip: u64, bytes: u32, new_value: impl Fn(usize, u64) -> u64) -> (Row, bool) {
        let mut old_values = Row::default();
        let mut has_changed = false;
        with_elements!(self, skip, bytes, element => {
            for lane in lanes(self.lanes) {
                let if_different = |old| Some(new_value(lane, u64::from(old)) as _).filter(|&new| new != old);
                let result = element(lane).fetch_update(SeqCst, SeqCst, if_different);
                has_changed |= result.is_ok();
                old_values[lane] = result.unwrap_or_else(|old| old).into();
            }
        });
        (old_values, has_changed)
    }
}

impl<'a> Executor<'a> {
    /// Keeps a strong access of several elements from being torn by another core.
    #[cold]
    fn lock_if_wide(&self, access: &Access) -> Option<MutexGuard<'a, ()>> {
        (access.values.len() > 1).then(|| lock(&self.context.wide_access))
    }

    /// Notes a write to the cursor's window, which may be what some loop is waiting for.
    pub(super) fn note_change(&mut self, cursor: &Cursor) {
        if cursor.window.space != Space::Local {
            self.warp.spin.note_change();
        }
        self.count_change();
    }

    #[inline(never)]
    pub(super) fn load(&mut self, access: &Access, active: Mask) -> RunResult {
        widest(
            #[inline(always)]
            || self.load_windows(access, active),
        )
    }

    #[inline(never)]
    pub(super) fn store(&mut self, access: &Access, active: Mask) -> RunResult {
        widest(
            #[inline(always)]
            || self.store_windows(access, active),
        )
    }

    #[inline(always)]
    fn load_windows(&mut self, access: &Access, active: Mask) -> RunResult {
        let mut cursor = self.open_access(&access.address, active);
        let intent = Intent::read(access.address.space, access.bytes());
        let size = access.ty.bytes();
        let is_strong = access.promise.strength.is_strong();
        let _guard = if is_strong { self.lock_if_wide(access) } else { None };
        if is_strong {
            self.warp.spin.note_poll(cursor.address(first_lane(active)));
        }
        while self.next_window(&mut cursor, intent)? {
            self.count_access(&cursor, intent);
            for (index, &slot) in access.values.iter().enumerate() {
                let values = self.row_mut(slot);
                cursor.gather(index as u64 * u64::from(size), size, values);
                if access.ty.is_signed() {
                    let extended = Row::from_fn(|lane| access.ty.extend(values[lane]));
                    values.assign(cursor.lanes, &extended);
                }
            }
            if self.sanitizer.is_some() {
                self.check_load(&cursor, access);
            }
        }
        if is_strong {
            fence(Acquire);
        }
        Ok(())
    }

    #[inline(always)]
    fn store_windows(&mut self, access: &Access, active: Mask) -> RunResult {
        let mut cursor = self.open_access(&access.address, active);
        let intent = Intent::write(access.address.space, access.bytes());
        let size = access.ty.bytes();
        let is_strong = access.promise.strength.is_strong();
        let _guard = if is_strong { self.lock_if_wide(access) } else { None };
        if is_strong {
            fence(Release);
        }
        while self.next_window(&mut cursor, intent)? {
            self.count_access(&cursor, intent);
            if self.sanitizer.is_some() {
                self.check_store(&cursor, access);
            }
            for (index, &slot) in access.values.iter().enumerate() {
                if slot != Slot::SINK {
                    cursor.scatter(index as u64 * u64::from(size), size, self.row(slot));
                }
            }
            self.note_change(&cursor);
        }
        Ok(())
    }

    pub(super) fn atomic(&mut self, atomic: &Atomic, active: Mask) -> RunResult {
        let Atomic { access, operands, update, .. } = atomic;
        let mut cursor = self.open_access(&access.address, active);
        let intent = Intent::write(access.address.space, access.bytes());
        let size = access.ty.bytes();
        self.warp.spin.note_poll(cursor.address(first_lane(active)));
        for &slot in operands.iter().flatten() {
            self.require_defined(slot, active, "an atomic");
        }
        while self.next_window(&mut cursor, intent)? {
            self.count_access(&cursor, intent);
            for (index, (&slot, operands)) in access.values.iter().zip(operands).enumerate() {
                let [first, second] = operands.map(|slot| self.row(slot));
                let (old_values, has_changed) =
                    cursor.update(index as u64 * u64::from(size), size, |lane, old| {
                        let mut new = [0];
                        update(&mut new, [&[old], &[first[lane]], &[second[lane]], &[old]]);
                        new[0]
                    });
                self.set(slot, cursor.lanes, &old_values);
                if has_changed {
                    self.note_change(&cursor);
                }
            }
            if self.sanitizer.is_some() {
                self.check_atomic(&cursor, atomic);
            }
        }
        Ok(())
    }

    /// Reads one lane's value at a generic address, for a function of the driver.
    pub(super) fn read_generic(&mut self, lane: usize, address: u64, bytes: u32) -> RunResult<u64> {
        let mut cursor = Cursor::new(Row::splat(address), 1 << lane);
        self.next_window(&mut cursor, Intent::read(Space::Generic, bytes.into()))?;
        let mut values = Row::default();
        cursor.gather(0, bytes, &mut values);
        Ok(values[lane])
    }
}
