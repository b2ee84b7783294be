//! The commands that queues and recorders share.

use std::fmt;
use std::sync::{Arc, Mutex};

use bytemuck::Pod;

use super::launch;
use crate::contract::error::bail;
use crate::driver::{Command, lock};
use crate::runtime::engine::{self, Access, Lease, Sink};
use crate::runtime::program::KernelShared;
use crate::runtime::recording::Draft;
use crate::{Arg, Args, Buffer, Device, Grid, Kernel, NativeKernel, Recording, Result};

pub(crate) enum Destination {
    Queue(Arc<Lease>),
    Recorder(Arc<Mutex<Draft>>),
}

/// What can be issued to a [`Queue`](crate::Queue) or a [`Recorder`](crate::Recorder). Both
/// dereference to this, so a library function that takes `&Commands` serves both.
///
/// No command waits for the device, except to keep to a bound on the work in flight. A command that
/// is refused changes nothing.
pub struct Commands {
    destination: Destination,
    device: Device,
}

impl Commands {
    pub(crate) fn new(device: &Device, destination: Destination) -> Self {
        Self { destination, device: device.clone() }
    }

    /// The device that the commands run on.
    #[inline]
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Runs a kernel. `args` follow its [`signature`](Kernel::signature), and may overlap.
    #[inline]
    pub fn launch(&self, kernel: &Kernel, grid: Grid, args: impl Args) -> Result<()> {
        // SAFETY: the kernel is not native.
        unsafe { self.launch_any(&kernel.0, grid, args) }
    }

    /// Runs a native kernel.
    ///
    /// # Safety
    ///
    /// The caller guarantees that, on this grid and with these arguments, the kernel:
    /// - touches only the buffers that it is given, within their bounds;
    /// - does not write one that was passed as read-only;
    /// - takes values of the sizes given, where its signature does not show them;
    /// - does nothing else that its language leaves undefined.
    ///
    /// The count, kind, device and usage of the arguments, the sizes that the format reveals, and
    /// the block and grid are checked. The launch is ordered, and its arguments are kept alive.
    #[inline]
    pub unsafe fn launch_native(
        &self,
        kernel: &NativeKernel,
        grid: Grid,
        args: impl Args,
    ) -> Result<()> {
        // SAFETY: the caller vouches for the kernel.
        unsafe { self.launch_any(&kernel.0, grid, args) }
    }

    #[inline]
    unsafe fn launch_any(&self, kernel: &KernelShared, grid: Grid, args: impl Args) -> Result<()> {
        let health = &self.device.shared.health;
        if let Destination::Queue(lease) = &self.destination
            && kernel.device == self.device
            && health.is_sound()
        {
            // SAFETY: the lane is of the kernel's device, and the callers vouch for a native kernel.
            let outcome = args.with_args(
                #[inline(always)]
                |args| unsafe { launch::plain::launch(&lease.lane, kernel, grid, args) },
            );
            match outcome {
                Some(Ok(())) => return Ok(()),
                Some(Err(error)) => {
                    return Err(health.report("launch", launch::blame(kernel, error)));
                }
                None => {}
            }
        }
        // SAFETY: the callers vouch for a native kernel.
        args.with_args(|args| unsafe { self.launch_generally(kernel, grid, args) })
    }

    #[inline(never)]
    unsafe fn launch_generally(
        &self,
        kernel: &KernelShared,
        grid: Grid,
        args: &[Arg<'_>],
    ) -> Result<()> {
        self.device.run("launch", || {
            // SAFETY: the callers vouch for a native kernel.
            unsafe { launch::launch::<false>(self, kernel, &grid, args) }
                .map_err(|error| launch::blame(kernel, error))
        })
    }

    /// Replaces a buffer's contents with as many elements. `data` is copied before this returns.
    pub fn write<T: Pod>(&self, buffer: &Buffer<T>, data: &[T]) -> Result<()> {
        self.device.run("write", || {
            let target = buffer.view.as_target(&self.device)?;
            check_lengths(data.len(), buffer.len())?;
            let (Some(target), data) = (target, bytemuck::cast_slice(data)) else { return Ok(()) };
            match &self.destination {
                Destination::Queue(lease) => {
                    self.device.shared.lanes.write(&lease.lane, &target, data)
                }
                Destination::Recorder(_) => {
                    // SAFETY: the command declares the target.
                    self.issue(&[target], |sink| unsafe { sink.upload(&target, data) })
                }
            }
        })
    }

    /// Copies `source` to `target`. They have the same length, and do not overlap.
    pub fn copy<T: Pod>(&self, source: &Buffer<T>, target: &Buffer<T>) -> Result<()> {
        self.device.run("copy", || {
            let from = source.view.as_source(&self.device)?;
            let to = target.view.as_target(&self.device)?;
            check_lengths(source.len(), target.len())?;
            let Some((from, to)) = from.zip(to) else { return Ok(()) };
            if from.overlaps(&to) {
                let (from, to) = (from.range(), to.range());
                bail!(InvalidArgument, "bytes {from:?} and {to:?} of the buffer overlap");
            }
            let command = Command::Copy(from.region(), to.region());
            // SAFETY: both regions are declared, of one size, and disjoint.
            self.issue(&[from, to], |sink| unsafe { sink.encode(&command) })
        })
    }

    /// Sets every element to `value`.
    pub fn fill<T: Pod>(&self, buffer: &Buffer<T>, value: T) -> Result<()> {
        self.device.run("fill", || {
            let Some(target) = buffer.view.as_target(&self.device)? else { return Ok(()) };
            let pattern = bytemuck::bytes_of(&value);
            // SAFETY: the command declares the target.
            self.issue(&[target], |sink| unsafe { engine::fill(sink, &target, pattern) })
        })
    }

    /// Runs a recording as one command, on the current contents of its buffers.
    pub fn replay(&self, recording: &Recording) -> Result<()> {
        self.device.run("replay", || {
            recording.issue(self, matches!(self.destination, Destination::Queue(_)))
        })
    }

    /// Orders one command by its accesses, and lets `work` encode it.
    #[inline]
    pub(crate) fn issue(
        &self,
        accesses: &[Access<'_>],
        work: impl FnOnce(&mut dyn Sink) -> Result<()>,
    ) -> Result<()> {
        match &self.destination {
            Destination::Queue(lease) => {
                self.device.shared.lanes.issue(&lease.lane, accesses, 1, |stream| work(stream))
            }
            Destination::Recorder(draft) => lock(draft).issue(accesses, work),
        }
    }
}

pub(crate) fn check_lengths(source: usize, target: usize) -> Result<()> {
    if source != target {
        bail!(
            OutOfBounds,
            "the source has {source} elements and the target {target}; slice the longer one"
        );
    }
    Ok(())
}

impl fmt::Debug for Commands {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.destination {
            Destination::Queue(_) => write!(f, "Queue({})", self.device.id()),
            Destination::Recorder(_) => write!(f, "Recorder({})", self.device.id()),
        }
    }
}
