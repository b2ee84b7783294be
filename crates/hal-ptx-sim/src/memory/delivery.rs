//! The bytes of an asynchronous copy, between its start and its landing.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use hal_ptx_ir::ir::{Form, Modifier, Type};
use hal_ptx_ir::semantics::{Lanewise, atomic_operation};
use smallvec::SmallVec;

use super::heap::Allocation;

/// Bytes of the host that a kernel may reach.
#[derive(Clone, Copy, Debug)]
pub(crate) struct HostRange {
    start: *mut u8,
    len: usize,
}

impl HostRange {
    /// # Safety
    ///
    /// The bytes are initialised, and stay allocated for as long as the range is used. Meanwhile no reference
    /// to them is live, and other threads reach them only through atomics.
    pub(crate) unsafe fn new(start: *mut u8, len: usize) -> Self {
        Self { start, len }
    }

    fn atomics(&self) -> &[AtomicU8] {
        // SAFETY: this is what `new` requires.
        unsafe { std::slice::from_raw_parts(self.start.cast(), self.len) }
    }

    /// Its bytes as they are now.
    pub(crate) fn bytes(&self) -> impl Iterator<Item = u8> {
        self.atomics().iter().map(|byte| byte.load(Relaxed))
    }

    fn store(&self, data: &[u8]) {
        for (to, &from) in self.atomics().iter().zip(data) {
            to.store(from, Relaxed);
        }
    }

    // The body is compiled for all widths, and for 64 bits its conversions do nothing.
    #[allow(clippy::useless_conversion, clippy::unnecessary_cast)]
    fn reduce(&self, data: &[u8], Reduction { update, element_bytes }: &Reduction) {
        macro_rules! reduce_as {
            ($atomic:ty, $integer:ty) => {{
                // SAFETY: atomics of all sizes have the same representation as their bytes. The bytes before
                // the first aligned element are left out.
                let (_, elements, _) = unsafe { self.atomics().align_to::<$atomic>() };
                for (element, &operand) in elements.iter().zip(data.as_chunks().0) {
                    let operand = [u64::from(<$integer>::from_le_bytes(operand))];
                    _ = element.fetch_update(Relaxed, Relaxed, |old| {
                        let mut new = [0];
                        update(&mut new, [&[old.into()], &operand, &operand, &operand]);
                        Some(new[0] as $integer)
                    });
                }
            }};
        }
        match element_bytes {
            1 => reduce_as!(AtomicU8, u8),
            2 => reduce_as!(AtomicU16, u16),
            4 => reduce_as!(AtomicU32, u32),
            _ => reduce_as!(AtomicU64, u64),
        }
    }
}

/// How a copy combines its elements with those at its destination.
pub(crate) struct Reduction {
    update: Lanewise,
    element_bytes: u32,
}

impl Reduction {
    /// The operation of an instruction, on elements of a type. `None` if it does not apply to those.
    pub(crate) fn new(form: &Form, ty: Type) -> Option<Self> {
        let mut form = Form { types: [ty][..].into(), ..form.clone() };
        if ty == Type::F32 {
            form.modifiers.insert(Modifier::Ftz);
        }
        Some(Self { update: atomic_operation(&form)?, element_bytes: ty.bytes() })
    }
}

/// A copy that has been checked, and has not written anything yet.
#[derive(Default)]
pub(crate) struct Delivery {
    /// What it has read so far.
    pub(crate) data: SmallVec<[u8; 16]>,
    /// What it has still to read.
    pub(crate) sources: Vec<HostRange>,
    /// Where the data goes, in order.
    pub(crate) destinations: SmallVec<[HostRange; 1]>,
    pub(crate) reduction: Option<Box<Reduction>>,
    /// The allocations that those are in, which a kernel might free meanwhile.
    pub(crate) allocations: Vec<Arc<Allocation>>,
}

impl fmt::Debug for Delivery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Delivery").finish_non_exhaustive()
    }
}

impl Delivery {
    /// Reads the sources, which may be overwritten from now on.
    pub(crate) fn read(&mut self) {
        for source in self.sources.drain(..) {
            self.data.extend(source.bytes());
        }
    }

    /// Completes the copy.
    pub(crate) fn land(mut self) {
        self.read();
        let mut rest = &self.data[..];
        for destination in &self.destinations {
            let (data, later) = rest.split_at(destination.len.min(rest.len()));
            match &self.reduction {
                Some(reduction) => destination.reduce(data, reduction),
                None => destination.store(data),
            }
            rest = later;
        }
    }
}
