//! Stream-ordered pools. Only the counts are kept: each allocation is new memory.

use std::ffi::{c_int, c_uint};

use std::sync::Mutex;

use hal_core::driver::lock;

use crate::budget::{give_back, hold};
use crate::context::current;
use crate::device::{MODELS, Ordinal, ordinal};
use crate::handles::Handle;
use crate::outcome::{INVALID_VALUE, NOT_SUPPORTED, Outcome, give, misuse, require};
use crate::table::Table;

const RELEASE_THRESHOLD: c_uint = 4;
const RESERVED_BYTES: c_uint = 5;
const USED_BYTES: c_uint = 7;

pub(crate) static POOLS: Table<Pool> = Table::new("pool");

#[derive(Default)]
struct Counts {
    used: usize,
    reserved: usize,
    threshold: usize,
}

pub(crate) struct Pool {
    device: Ordinal,
    counts: Mutex<Counts>,
    /// The other devices that may reach its memory.
    pub(crate) peers: Mutex<Vec<Ordinal>>,
}

impl Pool {
    pub(crate) fn new() -> Outcome<Self> {
        let device = current()?;
        if !MODELS[device].has_pools {
            return Err(misuse(NOT_SUPPORTED, "the device has no pools"));
        }
        Ok(Self { device, counts: Mutex::default(), peers: Mutex::default() })
    }

    pub(crate) fn take(&self, bytes: usize) -> Outcome {
        let mut counts = lock(&self.counts);
        let more = counts.used.saturating_add(bytes).saturating_sub(counts.reserved);
        hold(self.device, more)?;
        counts.used += bytes;
        counts.reserved += more;
        Ok(())
    }

    pub(crate) fn put_back(&self, bytes: usize) {
        let mut counts = lock(&self.counts);
        counts.used -= bytes;
        let threshold = counts.threshold;
        drop(counts);
        self.trim(threshold);
    }

    fn trim(&self, bytes_to_keep: usize) {
        let mut counts = lock(&self.counts);
        let kept = counts.reserved.min(counts.used.max(bytes_to_keep));
        give_back(self.device, std::mem::replace(&mut counts.reserved, kept) - kept);
    }
}

exports!(
    /// `CUmemPoolProps` is a type, handle types, a location, and 72 more bytes.
    fn cuMemPoolCreate(out: *mut Handle, properties: *const [c_int; 22]) {
        let (head, rest) = (*properties).split_at(4);
        let is_plain = head == [1, 0, 1, current()? as c_int] && rest.iter().all(|&word| word == 0);
        require(is_plain, "the pool is not a plain one of the current device")?;
        give(out, POOLS.add(Pool::new()?)?)
    }

    fn cuMemPoolDestroy(pool: Handle) {
        let pool = POOLS.remove(pool)?;
        lock(&pool.counts).threshold = 0;
        pool.trim(0);
        Ok(())
    }

    fn cuMemPoolSetAttribute(pool: Handle, attribute: c_uint, value: *const u64) {
        require(attribute == RELEASE_THRESHOLD, "the attribute is unknown")?;
        lock(&POOLS.get(pool)?.counts).threshold = *value as usize;
        Ok(())
    }

    fn cuMemPoolGetAttribute(pool: Handle, attribute: c_uint, out: *mut u64) {
        match (attribute, lock(&POOLS.get(pool)?.counts)) {
            (RESERVED_BYTES, counts) => give(out, counts.reserved as u64),
            (USED_BYTES, counts) => give(out, counts.used as u64),
            _ => Err(misuse(INVALID_VALUE, "the attribute is unknown")),
        }
    }

    fn cuMemPoolSetAccess(pool: Handle, accesses: *const [c_int; 3], count: usize) {
        let pool = POOLS.get(pool)?;
        for &[location, device, flags] in std::slice::from_raw_parts(accesses, count) {
            require(location == 1 && flags == 3, "it is not a device's access to read and write")?;
            lock(&pool.peers).push(ordinal(device)?);
        }
        Ok(())
    }

    fn cuMemPoolTrimTo(pool: Handle, bytes_to_keep: usize) {
        POOLS.get(pool).map(|pool| pool.trim(bytes_to_keep))
    }
);
