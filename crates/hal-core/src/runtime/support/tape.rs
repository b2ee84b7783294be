//! Commands kept in owned form, to be encoded later.

use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::Result;
use crate::contract::driver::{
    Argument, Command, Encoder, Image, ImageBox, Kernel, Launch, Memory, Region, Rows, Staging,
    StagingRange, Texture,
};
use crate::contract::error::bail;

struct OwnedRegion {
    memory: Arc<dyn Memory>,
    offset: u64,
    bytes: u64,
}

impl OwnedRegion {
    fn new(Region { memory, offset, bytes }: Region<'_>) -> Self {
        Self { memory: memory.clone(), offset, bytes }
    }

    fn borrow(&self) -> Region<'_> {
        Region { memory: &self.memory, offset: self.offset, bytes: self.bytes }
    }
}

struct OwnedStagingRange {
    staging: Arc<dyn Staging>,
    offset: usize,
}

impl OwnedStagingRange {
    fn new(StagingRange { staging, offset }: StagingRange<'_>) -> Self {
        Self { staging: staging.clone(), offset }
    }

    fn borrow(&self) -> StagingRange<'_> {
        StagingRange { staging: &self.staging, offset: self.offset }
    }
}

struct OwnedRows {
    region: OwnedRegion,
    row_pitch: u64,
    slice_pitch: u64,
}

impl OwnedRows {
    fn new(Rows { region, row_pitch, slice_pitch }: Rows<'_>) -> Self {
        Self { region: OwnedRegion::new(region), row_pitch, slice_pitch }
    }

    fn borrow(&self) -> Rows<'_> {
        Rows {
            region: self.region.borrow(),
            row_pitch: self.row_pitch,
            slice_pitch: self.slice_pitch,
        }
    }
}

struct OwnedBox {
    image: Arc<dyn Image>,
    level: u32,
    origin: [u32; 3],
    size: [u32; 3],
}

impl OwnedBox {
    fn new(ImageBox { image, level, origin, size }: ImageBox<'_>) -> Self {
        Self { image: image.clone(), level, origin, size }
    }

    fn borrow(&self) -> ImageBox<'_> {
        ImageBox { image: &self.image, level: self.level, origin: self.origin, size: self.size }
    }
}

enum OwnedArgument {
    Texture(Arc<dyn Texture>),
    Sampler(Arc<dyn Texture>),
    Buffer(OwnedRegion),
    Value(Box<[u8]>),
    /// One that borrows nothing.
    Plain(Argument<'static>),
}

impl OwnedArgument {
    fn new(argument: &Argument<'_>) -> Self {
        match *argument {
            Argument::Buffer(region) => Self::Buffer(OwnedRegion::new(region)),
            Argument::Value(bytes) => Self::Value(bytes.into()),
            Argument::Texture(texture) => Self::Texture(texture.clone()),
            Argument::Sampler(texture) => Self::Sampler(texture.clone()),
            Argument::Empty => Self::Plain(Argument::Empty),
            Argument::Number(number) => Self::Plain(Argument::Number(number)),
            Argument::Local(bytes) => Self::Plain(Argument::Local(bytes)),
        }
    }

    fn borrow(&self) -> Argument<'_> {
        match self {
            Self::Buffer(region) => Argument::Buffer(region.borrow()),
            Self::Value(bytes) => Argument::Value(bytes),
            Self::Texture(texture) => Argument::Texture(texture),
            Self::Sampler(texture) => Argument::Sampler(texture),
            Self::Plain(argument) => *argument,
        }
    }
}

struct OwnedLaunch {
    kernel: Arc<dyn Kernel>,
    groups: [u32; 3],
    counts: Option<OwnedRegion>,
    block: [u32; 3],
    cluster: Option<[u32; 3]>,
    shared_bytes: u64,
    arguments: Box<[OwnedArgument]>,
}

impl OwnedLaunch {
    fn new(launch: Launch<'_>) -> Self {
        Self {
            kernel: launch.kernel.clone(),
            groups: launch.groups,
            counts: launch.counts.copied().map(OwnedRegion::new),
            block: launch.block,
            cluster: launch.cluster,
            shared_bytes: launch.shared_bytes,
            arguments: launch.arguments.iter().map(OwnedArgument::new).collect(),
        }
    }
}

enum OwnedCommand {
    Launch(OwnedLaunch),
    Copy(OwnedRegion, OwnedRegion),
    Fill(OwnedRegion, u32),
    Upload(OwnedStagingRange, OwnedRegion),
    Download(OwnedRegion, OwnedStagingRange),
    ClearImage(Arc<dyn Image>),
    CopyToImage(OwnedRows, OwnedBox),
    CopyFromImage(OwnedBox, OwnedRows),
    CopyImage(OwnedBox, OwnedBox),
}

/// A command list: an [`Encoder`] that keeps commands to be run later, for a backend with no command
/// buffer of its own. It takes all but [`Command::Replay`] and [`Command::CopyFromPeer`].
#[derive(Default)]
pub struct Tape(Vec<(OwnedCommand, bool)>);

impl Tape {
    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn truncate(&mut self, len: usize) {
        self.0.truncate(len);
    }

    /// Hands each command to `encode` with its barrier flag, in order.
    pub fn play(&self, mut encode: impl FnMut(&Command<'_>, bool) -> Result<()>) -> Result<()> {
        let mut arguments = SmallVec::<[Argument<'_>; 16]>::new();
        for (owned, barrier) in &self.0 {
            let counts;
            let command = match owned {
                OwnedCommand::Launch(launch) => {
                    arguments.clear();
                    arguments.extend(launch.arguments.iter().map(OwnedArgument::borrow));
                    counts = launch.counts.as_ref().map(OwnedRegion::borrow);
                    Command::Launch(Launch {
                        kernel: &launch.kernel,
                        groups: launch.groups,
                        counts: counts.as_ref(),
                        block: launch.block,
                        cluster: launch.cluster,
                        shared_bytes: launch.shared_bytes,
                        arguments: &arguments,
                    })
                }
                OwnedCommand::Copy(source, target) => {
                    Command::Copy(source.borrow(), target.borrow())
                }
                OwnedCommand::ClearImage(image) => Command::ClearImage(image),
                OwnedCommand::CopyToImage(from, to) => {
                    Command::CopyToImage(from.borrow(), to.borrow())
                }
                OwnedCommand::CopyFromImage(from, to) => {
                    Command::CopyFromImage(from.borrow(), to.borrow())
                }
                OwnedCommand::CopyImage(from, to) => Command::CopyImage(from.borrow(), to.borrow()),
                OwnedCommand::Fill(target, word) => Command::Fill(target.borrow(), *word),
                OwnedCommand::Upload(from, to) => Command::Upload(from.borrow(), to.borrow()),
                OwnedCommand::Download(from, to) => Command::Download(from.borrow(), to.borrow()),
            };
            encode(&command, *barrier)?;
        }
        Ok(())
    }
}

// SAFETY: it runs nothing, and owns a copy of all that a command borrowed.
unsafe impl Encoder for Tape {
    unsafe fn encode(&mut self, command: &Command<'_>, barrier: bool) -> Result<()> {
        let own = OwnedRegion::new;
        let owned = match *command {
            Command::Launch(launch) => OwnedCommand::Launch(OwnedLaunch::new(launch)),
            Command::Copy(source, target) => OwnedCommand::Copy(own(source), own(target)),
            Command::Fill(target, word) => OwnedCommand::Fill(own(target), word),
            Command::Upload(source, target) => {
                OwnedCommand::Upload(OwnedStagingRange::new(source), own(target))
            }
            Command::Download(source, target) => {
                OwnedCommand::Download(own(source), OwnedStagingRange::new(target))
            }
            Command::ClearImage(image) => OwnedCommand::ClearImage(image.clone()),
            Command::CopyToImage(from, to) => {
                OwnedCommand::CopyToImage(OwnedRows::new(from), OwnedBox::new(to))
            }
            Command::CopyFromImage(from, to) => {
                OwnedCommand::CopyFromImage(OwnedBox::new(from), OwnedRows::new(to))
            }
            Command::CopyImage(from, to) => {
                OwnedCommand::CopyImage(OwnedBox::new(from), OwnedBox::new(to))
            }
            Command::Replay(_) | Command::CopyFromPeer(..) => {
                bail!(Unsupported, "neither a native recording nor a peer's copy goes on a tape")
            }
        };
        self.0.push((owned, barrier));
        Ok(())
    }
}

impl fmt::Debug for Tape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Tape({} commands)", self.len())
    }
}
