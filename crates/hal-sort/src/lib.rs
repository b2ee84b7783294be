//! A stable radix sort of 32-bit keys, for every backend of `hal-core`.
//!
//! ```
//! let device = hal_core::Backends::new().with(hal_ptx_sim::Sim).open_best()?;
//! let (keys, names) = (device.upload(&[2.5f32, -1.0, 0.5])?, device.upload(&[0u32, 1, 2])?);
//! let queue = device.queue();
//! hal_sort::Sorter::new(&device)?.sort_pairs(&queue, &keys, &names)?;
//! assert_eq!(queue.read(&keys)?, [-1.0, 0.5, 2.5]);
//! assert_eq!(queue.read(&names)?, [1, 2, 0]);
//! # Ok::<(), hal_core::BackendError>(())
//! ```

#![forbid(unsafe_code)]

pub use hal_core;

use hal_core::{
    BackendError, Buffer, Commands, Device, ErrorKind, Features, Grid, Kernel, KernelOptions, Pod,
    Result,
};

/// As in the kernels.
const TILE: usize = 2048;
const DIGITS: usize = 16;

mod sealed {
    pub trait Ordered {
        /// The bits to flip in every key, and further ones in a negative key, to order keys as `u32`.
        const FLIPS: [u32; 2];
    }
}

/// What can be sorted: `u32`, `i32`, and `f32` in the order of `total_cmp`.
pub trait Key: Pod + sealed::Ordered {}

macro_rules! keys {
    ($($type:ty: $flips:expr),*) => {$(
        impl Key for $type {}

        impl sealed::Ordered for $type {
            const FLIPS: [u32; 2] = $flips;
        }
    )*};
}

keys!(u32: [0, 0], i32: [1 << 31, 0], f32: [1 << 31, !0]);

/// The kernels of the sort, on one device.
///
/// A sort takes as much memory again as it sorts, which a recording keeps. Its buffers may be any
/// views, of up to the device's `max_binding_bytes`.
#[derive(Clone, Debug)]
pub struct Sorter {
    count: Kernel,
    offset: Kernel,
    scatter_keys: Kernel,
    scatter_pairs: Kernel,
}

impl Sorter {
    /// It uses subgroups where the device has them, of whatever size.
    pub fn new(device: &Device) -> Result<Self> {
        Self::load(
            device,
            KernelOptions::new().set("SUBGROUPS", device.features().contains(Features::SUBGROUPS)),
        )
    }

    /// For tuning: with one of the device's [`subgroup_sizes`](Device::subgroup_sizes).
    pub fn with_subgroup_size(device: &Device, size: u32) -> Result<Self> {
        Self::load(device, KernelOptions::new().set("SUBGROUPS", true).subgroup_size(size))
    }

    /// For tuning: with no subgroup operations, even where the device has them.
    pub fn without_subgroups(device: &Device) -> Result<Self> {
        Self::load(device, KernelOptions::new().set("SUBGROUPS", false))
    }

    fn load(device: &Device, options: KernelOptions) -> Result<Self> {
        let program = hal_core::include_bundle!("sort").program(device)?;
        let kernel = |name| program.kernel_with(name, &options);
        Ok(Self {
            count: kernel("count")?,
            offset: kernel("offset")?,
            scatter_keys: kernel("scatter_keys")?,
            scatter_pairs: kernel("scatter_pairs")?,
        })
    }

    /// Issues the commands that sort `keys` in place, to a queue or a recorder.
    pub fn sort<K: Key>(&self, commands: &Commands, keys: &Buffer<K>) -> Result<()> {
        self.run::<K>(commands, &[keys.cast()?])
    }

    /// The same, and each of as many `values` moves with its key. Those of equal keys keep their order.
    /// A value has 32 bits, such as an index.
    pub fn sort_pairs<K: Key, V: Pod>(
        &self,
        commands: &Commands,
        keys: &Buffer<K>,
        values: &Buffer<V>,
    ) -> Result<()> {
        const { assert!(size_of::<V>() == 4, "a value must have 32 bits; sort indices instead") };
        let problem = if keys.len() != values.len() {
            format!("there are {} keys and {} values", keys.len(), values.len())
        } else if keys.overlaps(values) {
            "the keys and the values overlap".into()
        } else {
            return self.run::<K>(commands, &[keys.cast()?, values.cast()?]);
        };
        Err(BackendError::new(ErrorKind::InvalidArgument, problem))
    }

    /// `given` is the keys, and the values if there are any.
    fn run<K: Key>(&self, commands: &Commands, given: &[Buffer<u32>]) -> Result<()> {
        let device = commands.device();
        let length = given[0].len();
        let max_length =
            (device.limits().max_binding_bytes / 4).min(u64::from(u32::MAX) - TILE as u64);
        if length as u64 > max_length {
            return Err(BackendError::over_limit(
                "the number of keys",
                "max_binding_bytes / 4",
                length as u64,
                max_length,
            ));
        } else if length == 0 {
            return Ok(());
        }
        let tiles = length.div_ceil(TILE);
        let tallies = device.zeros::<u32>(DIGITS * (tiles + 1))?;
        let grid = Grid::groups(tiles);
        let bindable = |buffer: &Buffer<u32>| {
            if buffer.is_bindable() {
                Ok(buffer.clone())
            } else {
                device.zeros(length).and_then(|copy| commands.copy(buffer, &copy).map(|()| copy))
            }
        };
        let mut from = given.iter().map(bindable).collect::<Result<Vec<_>>>()?;
        let mut to = given.iter().map(|_| device.zeros(length)).collect::<Result<Vec<_>>>()?;
        for shift in (0..u32::BITS).step_by(DIGITS.ilog2() as usize) {
            let round = [shift, K::FLIPS[0], K::FLIPS[1], tiles as u32];
            commands.launch(&self.count, grid, (&from[0], &tallies, round))?;
            commands.launch(&self.offset, Grid::groups(DIGITS), (&tallies, round))?;
            match from.get(1).zip(to.get(1)) {
                Some((values, moved)) => commands.launch(
                    &self.scatter_pairs,
                    grid,
                    (&from[0], &tallies, &to[0], values, moved, round),
                ),
                None => {
                    commands.launch(&self.scatter_keys, grid, (&from[0], &tallies, &to[0], round))
                }
            }?;
            std::mem::swap(&mut from, &mut to);
        }
        let mut copied = from.iter().zip(given).filter(|(_, buffer)| !buffer.is_bindable());
        copied.try_for_each(|(sorted, buffer)| commands.copy(sorted, buffer))
    }
}
