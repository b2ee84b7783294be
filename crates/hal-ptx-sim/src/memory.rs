//! Device memory. Kernels know it by made-up addresses, so that none of theirs is the host's.

use std::alloc::{self, Layout};
use std::collections::VecDeque;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use foldhash::HashMap;
use hal_core::driver::{self, MemoryTraits, lock};
use hal_core::{
    BackendError, BufferDesc, BufferInfo, BufferProperties, ErrorKind, MemoryDomain, Result,
};

/// Each allocation starts a stretch of this many addresses, so no 32-bit index reaches the next.
const STRETCH_BITS: u32 = 37;
pub(crate) const MAX_ALLOCATION_BYTES: u64 =
    if usize::BITS < 64 { 1 << 30 } else { 1 << (STRETCH_BITS - 2) };
/// How many freed stretches wait before one is used again, so that a stale address stays bad.
const QUARANTINE: usize = 1024;

/// Zeroed host memory, reached only through its pointer.
pub(crate) struct Bytes {
    pointer: NonNull<u8>,
    layout: Layout,
}

// SAFETY: it owns the memory. Whoever uses the pointer keeps accesses apart, or makes them atomic.
unsafe impl Send for Bytes {}
// SAFETY: as for `Send`.
unsafe impl Sync for Bytes {}

impl Bytes {
    /// It is aligned for the widest access at least.
    pub(crate) fn zeroed(bytes: u64, alignment: u64) -> Result<Self> {
        let sizes = usize::try_from(bytes.max(1)).ok().zip(usize::try_from(alignment.max(16)).ok());
        let layout = sizes.and_then(|(size, align)| Layout::from_size_align(size, align).ok());
        let allocate = |layout| {
            // SAFETY: the layout's size is not zero.
            Some(Self { pointer: NonNull::new(unsafe { alloc::alloc_zeroed(layout) })?, layout })
        };
        layout.filter(|_| bytes <= MAX_ALLOCATION_BYTES).and_then(allocate).ok_or_else(|| {
            BackendError::new(ErrorKind::OutOfMemory, format!("the host cannot give {bytes} bytes"))
        })
    }

    pub(crate) fn host(&self) -> *mut u8 {
        self.pointer.as_ptr()
    }

    /// For bytes that nothing writes through the pointer.
    pub(crate) fn as_slice(&self) -> &[u8] {
        // SAFETY: the bytes are initialised, and only `as_mut_slice` changes such ones.
        unsafe { std::slice::from_raw_parts(self.host(), self.layout.size()) }
    }

    pub(crate) fn as_mut_slice(&mut self) -> &mut [u8] {
        // SAFETY: the bytes are initialised, and borrowed exclusively.
        unsafe { std::slice::from_raw_parts_mut(self.host(), self.layout.size()) }
    }

    fn words(&self) -> &[AtomicU64] {
        // SAFETY: the bytes are initialised and aligned, and a bitmap is used in no other way.
        unsafe { std::slice::from_raw_parts(self.host().cast(), self.layout.size() / 8) }
    }
}

impl Drop for Bytes {
    fn drop(&mut self) {
        // SAFETY: it was allocated with this layout.
        unsafe { alloc::dealloc(self.host(), self.layout) }
    }
}

// SAFETY: the memory is freed only on drop.
unsafe impl driver::Staging for Bytes {
    fn pointer(&self) -> NonNull<u8> {
        self.pointer
    }
}

/// A buffer, a module's variable, or what a kernel got from `malloc`.
pub(crate) struct Allocation {
    pub(crate) address: u64,
    pub(crate) len: u64,
    pub(crate) bytes: Bytes,
    /// What messages call it, unless it is a buffer.
    pub(crate) name: Option<String>,
    /// Whether the host has asked for its address, and may have passed that on.
    pub(crate) is_exposed: AtomicBool,
    /// A bit for each byte that has been written, where the sanitizer can tell.
    written: Option<Bytes>,
    written_bytes: AtomicU64,
    heap: Arc<Heap>,
}

impl Allocation {
    /// The words of the bitmap that a range covers, each with the range's bits in it.
    fn marks(&self, range: Range<u64>) -> impl Iterator<Item = (&AtomicU64, u64)> {
        let words = self.written.as_ref().map_or(&[][..], Bytes::words);
        let first = range.start / 64;
        let covered = words.get(first as usize..range.end.div_ceil(64) as usize);
        covered.unwrap_or_default().iter().zip(first..).map(move |(word, index)| {
            let below =
                |end: u64| !u64::MAX.unbounded_shl(end.saturating_sub(index * 64).min(64) as u32);
            (word, below(range.end) & !below(range.start))
        })
    }

    pub(crate) fn mark_written(&self, range: Range<u64>) {
        if self.may_be_unwritten() {
            let news = self.marks(range).map(|(word, bits)| bits & !word.fetch_or(bits, Relaxed));
            self.written_bytes
                .fetch_add(news.map(|bits| u64::from(bits.count_ones())).sum(), Relaxed);
        }
    }

    pub(crate) fn may_be_unwritten(&self) -> bool {
        self.written.is_some() && self.written_bytes.load(Relaxed) < self.len
    }

    /// Whether it is known that no byte of the range has been written.
    pub(crate) fn is_unwritten(&self, range: Range<u64>) -> bool {
        self.written.is_some()
            && self.marks(range).all(|(word, bits)| word.load(Relaxed) & bits == 0)
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let mut stretches = lock(&self.heap.stretches);
        let index = Heap::region_of(self.address);
        stretches.owners[index - 1] = Weak::new();
        stretches.freed.push_back(index);
    }
}

#[derive(Default)]
struct Stretches {
    owners: Vec<Weak<Allocation>>,
    freed: VecDeque<usize>,
}

/// A device's global addresses.
#[derive(Default)]
pub(crate) struct Heap {
    stretches: Mutex<Stretches>,
    /// What kernels have allocated and not freed.
    adopted: Mutex<HashMap<u64, Arc<Allocation>>>,
}

impl Heap {
    /// Which allocation an address is nearest to. Stretch 0 holds the other state spaces.
    pub(crate) fn region_of(address: u64) -> usize {
        (address.saturating_add(1 << (STRETCH_BITS - 2)) >> STRETCH_BITS) as usize
    }

    pub(crate) fn allocate(
        self: &Arc<Self>,
        bytes: Bytes,
        len: u64,
        name: Option<String>,
        tracks_writes: bool,
    ) -> Result<Arc<Allocation>> {
        let written = tracks_writes.then(|| Bytes::zeroed(len.div_ceil(64) * 8, 8)).transpose()?;
        let mut stretches = lock(&self.stretches);
        let reused = (stretches.freed.len() > QUARANTINE).then(|| stretches.freed.pop_front());
        let index = reused.flatten().unwrap_or_else(|| {
            stretches.owners.push(Weak::new());
            stretches.owners.len()
        });
        let allocation = Arc::new(Allocation {
            address: (index as u64) << STRETCH_BITS,
            len,
            bytes,
            name,
            is_exposed: AtomicBool::new(false),
            written,
            written_bytes: AtomicU64::new(0),
            heap: self.clone(),
        });
        stretches.owners[index - 1] = Arc::downgrade(&allocation);
        Ok(allocation)
    }

    pub(crate) fn find(&self, stretch: usize) -> Option<Arc<Allocation>> {
        lock(&self.stretches).owners.get(stretch.checked_sub(1)?)?.upgrade()
    }

    /// A kernel's `malloc`, which gives null where the host has no memory.
    pub(crate) fn malloc(self: &Arc<Self>, len: u64, tracks_writes: bool) -> u64 {
        let name = Some("a block from `malloc`".to_owned());
        let allocation =
            Bytes::zeroed(len, 16).and_then(|bytes| self.allocate(bytes, len, name, tracks_writes));
        allocation.map_or(0, |allocation| {
            let address = allocation.address;
            lock(&self.adopted).insert(address, allocation);
            address
        })
    }

    /// Whether `malloc` gave the address.
    pub(crate) fn free(&self, address: u64) -> bool {
        lock(&self.adopted).remove(&address).is_some()
    }

    /// Each allocation holds the heap, so what kernels leave must be let go of.
    pub(crate) fn free_all(&self) {
        lock(&self.adopted).clear();
    }
}

pub(crate) struct SimMemory {
    pub(crate) allocation: Arc<Allocation>,
    info: BufferInfo,
}

impl SimMemory {
    pub(crate) fn new(heap: &Arc<Heap>, desc: BufferDesc, sanitizes: bool) -> Result<Self> {
        let on_device = desc.domain == MemoryDomain::Device;
        let place =
            if on_device { BufferProperties::DEVICE_LOCAL } else { BufferProperties::HOST_VISIBLE };
        let (len, alignment) = (desc.bytes(), desc.alignment().max(16));
        let info = BufferInfo::new(desc, len, alignment, place | BufferProperties::DIRECT_BINDING)?;
        // What the host writes through a map goes unseen.
        let tracks_writes = sanitizes && on_device;
        let allocation = heap.allocate(Bytes::zeroed(len, alignment)?, len, None, tracks_writes)?;
        Ok(Self { allocation, info })
    }

    /// # Safety
    ///
    /// The range lies inside the allocation, nothing else is using it, and `source` is readable.
    pub(crate) unsafe fn copy_in(&self, offset: u64, source: *const u8, len: u64) {
        // SAFETY: the caller vouches for both ranges, which cannot overlap as one is unused.
        unsafe { ptr::copy_nonoverlapping(source, self.at(offset), len as usize) };
        self.allocation.mark_written(offset..offset + len);
    }

    pub(crate) fn at(&self, offset: u64) -> *mut u8 {
        self.allocation.bytes.host().wrapping_add(offset as usize)
    }
}

// SAFETY: it is a host allocation of its own, of the size and alignment in its info.
unsafe impl driver::Memory for SimMemory {
    fn info(&self) -> BufferInfo {
        self.info
    }

    fn traits(&self) -> MemoryTraits {
        MemoryTraits::DIRECT_READ | MemoryTraits::DIRECT_WRITE
    }

    fn mapping(&self) -> Option<NonNull<u8>> {
        self.allocation.written.is_none().then_some(self.allocation.bytes.pointer)
    }

    fn device_address(&self) -> Option<u64> {
        self.allocation.is_exposed.store(true, Relaxed);
        Some(self.allocation.address)
    }

    unsafe fn read(&self, offset: u64, out: &mut [MaybeUninit<u8>]) -> Result<()> {
        // SAFETY: the range is in bounds and unchanging, and `out` is borrowed exclusively.
        unsafe { ptr::copy_nonoverlapping(self.at(offset), out.as_mut_ptr().cast(), out.len()) };
        Ok(())
    }

    unsafe fn write(&self, offset: u64, data: &[u8]) -> Result<()> {
        // SAFETY: the caller vouches for the range.
        unsafe { self.copy_in(offset, data.as_ptr(), data.len() as u64) };
        Ok(())
    }
}
