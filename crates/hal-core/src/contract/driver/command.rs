//! The commands that backends translate.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use super::image::{Image, ImageBox, Rows, Texture};
use super::memory::{Region, StagingRange};
use super::program::Kernel;

/// What goes into one native parameter.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Argument<'a> {
    /// A buffer, starting at a multiple of the binding alignment.
    Buffer(Region<'a>),
    /// A buffer of no bytes.
    Empty,
    /// A value. For a uniform parameter, the backend finds memory to hold it.
    Value(&'a [u8]),
    /// A 64-bit value that core computed.
    Number(u64),
    /// So many bytes of workgroup memory.
    Local(u64),
    /// An image, a storage image, or an image with its sampler.
    Texture(&'a Arc<dyn Texture>),
    /// The sampler alone.
    Sampler(&'a Arc<dyn Texture>),
}

/// One native launch.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Launch<'a> {
    /// What to run.
    pub kernel: &'a Arc<dyn Kernel>,
    /// How many groups; none is zero.
    pub groups: [u32; 3],
    /// Three `u32` at a multiple of the binding alignment, which stand for `groups` where they are less.
    /// Only for a device that [launches indirectly](super::Device::launches_indirectly).
    pub counts: Option<&'a Region<'a>>,
    /// The threads in each group.
    pub block: [u32; 3],
    /// The groups in each cluster, which divide `groups`. Only for a device that has clusters.
    pub cluster: Option<[u32; 3]>,
    /// Bytes of dynamic shared memory, if the kernel [takes any](Kernel::takes_dynamic_shared_memory).
    pub shared_bytes: u64,
    /// One for each native parameter.
    pub arguments: &'a [Argument<'a>],
}

impl<'a> Launch<'a> {
    /// A launch with no clusters and no dynamic shared memory, for a driver that is built on another.
    #[inline]
    pub fn new(
        kernel: &'a Arc<dyn Kernel>,
        groups: [u32; 3],
        block: [u32; 3],
        arguments: &'a [Argument<'a>],
    ) -> Self {
        Self { kernel, groups, counts: None, block, cluster: None, shared_bytes: 0, arguments }
    }
}

/// One step of work. A backend answers `Unsupported` to one that it does not know; core sends
/// newer commands only to devices that advertise them.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Command<'a> {
    /// Runs a kernel.
    Launch(Launch<'a>),
    /// Copies from the first region to the second. They are of one size and do not overlap.
    Copy(Region<'a>, Region<'a>),
    /// Copies from the `Device` memory of a [peer](super::Device::is_peer) to that of this
    /// device. Never sent to a recorder.
    CopyFromPeer(Region<'a>, Region<'a>),
    /// Repeats four bytes, given in native order. Offset and size are multiples of four.
    Fill(Region<'a>, u32),
    /// Copies from the host.
    Upload(StagingRange<'a>, Region<'a>),
    /// Copies to the host. Never sent to a recorder.
    Download(Region<'a>, StagingRange<'a>),
    /// Runs what a [`Recorder`](super::Recorder) finished. Never sent to a recorder.
    Replay(&'a (dyn Any + Send + Sync)),
    /// Readies a new image, and makes every level zeros. Never sent to a recorder.
    ClearImage(&'a Arc<dyn Image>),
    /// Copies texels from a buffer.
    CopyToImage(Rows<'a>, ImageBox<'a>),
    /// Copies texels to a buffer, and leaves the bytes between its rows.
    CopyFromImage(ImageBox<'a>, Rows<'a>),
    /// Copies from the first box to the second. They are of one kind, format and size, and do not
    /// overlap.
    CopyImage(ImageBox<'a>, ImageBox<'a>),
}

impl fmt::Debug for Launch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} groups of {:?} with {:?}", self.groups, self.block, self.arguments)
    }
}
