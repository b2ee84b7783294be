//! Choosing among the tuned variants of one algorithm.
//!
//! Most variants ship without having run on the GPU that they are meant for. So none is used until it has given an
//! exact answer on the device.

use std::fmt::Debug;
use std::time::{Duration, Instant};

use hal_core::driver::{Cache, CacheKey};
use hal_core::{BackendError, Device, DeviceClass, ErrorKind, Format, Recording, Result, Target};

use crate::arguments::invalid_argument;

/// A timing is the least of so many rounds.
const ROUNDS: usize = 3;
/// A round replays the work until it has taken this long, so that the wait at its end counts for little.
const MIN_ROUND: Duration = Duration::from_millis(5);
const MAX_REPLAYS: u32 = 64;

/// One row of a table of tunings. The rows go from the most promising to the plain one, which is for every device.
#[derive(Clone, Copy, Debug)]
pub struct Variant<S> {
    /// What logs and [`Choice::Named`] call it.
    pub name: &'static str,
    /// Whether it is worth trying on a device.
    pub is_for: fn(&Device) -> bool,
    /// The tiers that it is translated for, as `Bundler::variants_for` takes them.
    pub tiers: fn(&Target) -> bool,
    /// The sizes of its tiles, or whatever else sets it apart.
    pub sizes: S,
}

impl<S> Variant<S> {
    /// A variant for the devices that `is_for` picks, in every format.
    pub const fn new(name: &'static str, is_for: fn(&Device) -> bool, sizes: S) -> Self {
        Self { name, is_for, tiers: |_| true, sizes }
    }

    /// The variant `cpu`, for OpenCL's drivers that run on one. They make a loop of a workgroup's threads, and so are best
    /// with few threads that each work through a long run. Vulkan's make each thread a lane of a vector, as a GPU does.
    pub const fn cpu(sizes: S) -> Self {
        Self {
            name: "cpu",
            is_for: |device| {
                is_cpu(device) && device.description().target.format == Format::OpenClC
            },
            tiers: |target| target.format == Format::OpenClC,
            sizes,
        }
    }

    /// The variant `plain`, which every device runs.
    pub const fn plain(sizes: S) -> Self {
        Self::new("plain", |_| true, sizes)
    }
}

/// Whether a device is a driver that runs on the CPU. The embedded device is not: it models a GPU.
pub fn is_cpu(device: &Device) -> bool {
    device.description().class == DeviceClass::Cpu
}

/// Whether a device is a GPU, or is like one.
pub fn is_gpu(device: &Device) -> bool {
    !is_cpu(device)
}

/// How a variant is chosen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Choice<'a> {
    /// The first one for the device that passes its check.
    #[default]
    First,
    /// The fastest one that does. They are timed once, and the choice is stored in the kernel cache, under the
    /// device's [`key`](Device::key).
    Fastest,
    /// This one, on any device where it passes its check.
    Named(&'a str),
}

/// A variant whose kernels have been created.
pub trait Trial {
    /// Runs it on a small input, and [compares](expect_exact) the result with the exact answer.
    fn check(&self) -> Result<()>;

    /// Work of the usual kind, which is large enough to fill the device.
    fn workload(&self) -> Result<Recording>;
}

/// How many words fill a device, for a [workload](Trial::workload) that streams through memory.
pub fn workload_length(device: &Device) -> usize {
    if device.description().class > DeviceClass::Cpu { 1 << 24 } else { 1 << 18 }
}

/// A word that looks random, for a check or a workload. It is the same on every run.
pub fn test_word(index: u32) -> u32 {
    let mixed = index.wrapping_mul(0x9e37_79b9);
    let mixed = (mixed ^ (mixed >> 15)).wrapping_mul(0x85eb_ca6b);
    mixed ^ (mixed >> 13)
}

/// A sequence of such words.
pub fn test_words(seed: u32) -> impl Iterator<Item = u32> {
    (0..=u32::MAX).map(move |index| test_word(index ^ seed.rotate_right(4)))
}

/// An error of the kind `Incompatible` that names the first difference, if there is one.
pub fn expect_exact<T: PartialEq + Debug>(what: &str, found: &[T], exact: &[T]) -> Result<()> {
    let length = found.len().max(exact.len());
    let Some(index) = (0..length).find(|&index| found.get(index) != exact.get(index)) else {
        return Ok(());
    };
    let [found, exact] = [found, exact].map(|all| all.get(index..=index).unwrap_or_default());
    let problem = format!("on this device, {what} has {found:?} at {index}, and not {exact:?}");
    Err(BackendError::new(ErrorKind::Incompatible, problem))
}

/// Creates and checks the variant that `choice` asks for. Any that is dropped on the way is logged, with the reason.
///
/// `subject` names the table in logs and in the cache, so it should have the library's version and the types.
pub fn select<S, T: Trial>(
    device: &Device,
    subject: &str,
    table: &[Variant<S>],
    choice: Choice<'_>,
    create: impl Fn(&Variant<S>) -> Result<T>,
) -> Result<T> {
    let checked = |variant: &Variant<S>| {
        let trial = create(variant)?;
        trial.check().map(|()| trial)
    };
    let selection = Selection { device, subject, table, checked };
    match choice {
        Choice::First => selection.first(),
        Choice::Fastest => selection.fastest(Cache::from_environment().as_ref()),
        Choice::Named(name) => selection.named(name),
    }
}

struct Selection<'a, S, F> {
    device: &'a Device,
    subject: &'a str,
    table: &'a [Variant<S>],
    checked: F,
}

impl<S, T: Trial, F: Fn(&Variant<S>) -> Result<T>> Selection<'_, S, F> {
    fn named(&self, name: &str) -> Result<T> {
        let Some(variant) = self.table.iter().find(|variant| variant.name == name) else {
            let names: Vec<_> = self.table.iter().map(|variant| variant.name).collect();
            let problem = format!("{} has no variant {name:?}, only {names:?}", self.subject);
            return Err(invalid_argument(problem));
        };
        (self.checked)(variant)
    }

    fn candidates(&self) -> impl Iterator<Item = &Variant<S>> {
        self.table.iter().filter(|variant| (variant.is_for)(self.device))
    }

    /// Logs why a variant is dropped, and returns the error. One that no other variant would escape ends the search.
    fn drop_variant(&self, variant: &Variant<S>, error: BackendError) -> Result<BackendError> {
        let Self { subject, device, .. } = *self;
        let variant = variant.name;
        match error.kind() {
            ErrorKind::DeviceLost | ErrorKind::OutOfMemory => return Err(error),
            ErrorKind::Unsupported | ErrorKind::ResourceLimit => {
                tracing::info!(subject, variant, device = device.id(), %error, "a variant does not fit");
            }
            _ => {
                tracing::warn!(subject, variant, device = device.id(), %error, "a variant is dropped")
            }
        }
        Ok(error)
    }

    fn no_candidate(&self) -> BackendError {
        let problem = format!("{} has no variant for {}", self.subject, self.device.id());
        BackendError::new(ErrorKind::Unsupported, problem)
    }

    fn first(&self) -> Result<T> {
        let mut last_error = self.no_candidate();
        for variant in self.candidates() {
            match (self.checked)(variant) {
                Ok(trial) => return Ok(trial),
                Err(error) => last_error = self.drop_variant(variant, error)?,
            }
        }
        Err(last_error)
    }

    fn fastest(&self, cache: Option<&Cache>) -> Result<T> {
        let device_key = self.device.key();
        let names = self.candidates().map(|variant| variant.name);
        let fields = ["tuning", self.subject, &device_key].into_iter().chain(names);
        let key = CacheKey::new(fields.map(str::as_bytes));
        let stored = cache.and_then(|cache| cache.get(&key)).unwrap_or_default().concat();
        if let Some(variant) = self.candidates().find(|variant| variant.name.as_bytes() == stored) {
            match (self.checked)(variant) {
                Ok(trial) => return Ok(trial),
                Err(error) => _ = self.drop_variant(variant, error)?,
            }
        }

        let mut last_error = self.no_candidate();
        let mut timed = Vec::new();
        for variant in self.candidates() {
            match (self.checked)(variant).and_then(|it| Ok((time(&it.workload()?)?, it))) {
                Ok((time, trial)) => timed.push((time, variant.name, trial)),
                Err(error) => last_error = self.drop_variant(variant, error)?,
            }
        }
        let (time, variant, trial) = timed.into_iter().min_by_key(|it| it.0).ok_or(last_error)?;
        tracing::info!(subject = self.subject, variant, ?time, "a variant is the fastest");
        if let Some(cache) = cache {
            cache.put(&key, &[variant.into()]);
        }
        Ok(trial)
    }
}

/// The time of one replay.
fn time(work: &Recording) -> Result<Duration> {
    let queue = work.device().queue();
    let mean_of = |replays: u32| {
        let start = Instant::now();
        (0..replays).try_for_each(|_| queue.replay(work))?;
        queue.wait().map(|()| start.elapsed() / replays)
    };
    // The first replay also warms the device up.
    mean_of(1)?;
    let mut least = mean_of(1)?;
    let replays = (MIN_ROUND.div_duration_f32(least) as u32).clamp(1, MAX_REPLAYS);
    for _ in 1..ROUNDS {
        least = least.min(mean_of(replays)?);
    }
    Ok(least)
}

#[cfg(test)]
mod tests;
