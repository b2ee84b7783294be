//! Commands kept in owned form, to be encoded later.

use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::Result;
use crate::contract::error::bail;
use crate::driver::{
    Argument, Command, Encoder, Image, ImageBox, Kernel, Launch, Memory, Region, Rows, Staging,
    StagingRange, Texture,
};

struct OwnedRegion(Arc<dyn Memory>, u64, u64);

impl OwnedRegion {
    fn new(region: Region<'_>) -> Self {
        Self(region.memory.clone(), region.offset, region.bytes)
    }

    fn borrow(&self) -> Region<'_> {
        Region { memory: &self.0, offset: self.1, bytes: self.2 }
    }
}

struct OwnedRows(OwnedRegion, u64, u64);

impl OwnedRows {
    fn new(rows: Rows<'_>) -> Self {
        Self(OwnedRegion::new(rows.region), rows.row_pitch, rows.slice_pitch)
    }

    fn borrow(&self) -> Rows<'_> {
        Rows { region: self.0.borrow(), row_pitch: self.1, slice_pitch: self.2 }
    }
}

struct OwnedBox(Arc<dyn Image>, u32, [u32; 3], [u32; 3]);

impl OwnedBox {
    fn new(ImageBox { image, level, origin, size }: ImageBox<'_>) -> Self {
        Self(image.clone(), level, origin, size)
    }

    fn borrow(&self) -> ImageBox<'_> {
        ImageBox { image: &self.0, level: self.1, origin: self.2, size: self.3 }
    }
}

enum OwnedArgument {
    Texture(Arc<dyn Texture>),
    Sampler(Arc<dyn Texture>),
    Buffer(OwnedRegion),
    Value(Box<[u8]>),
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

enum Step {
    Launch {
        kernel: Arc<dyn Kernel>,
        groups: [u32; 3],
        counts: Option<OwnedRegion>,
        block: [u32; 3],
        shared_bytes: u64,
        arguments: Box<[OwnedArgument]>,
    },
    Copy(OwnedRegion, OwnedRegion),
    Fill(OwnedRegion, u32),
    Upload(Arc<dyn Staging>, usize, OwnedRegion),
    Download(OwnedRegion, Arc<dyn Staging>, usize),
    ClearImage(Arc<dyn Image>),
    CopyToImage(OwnedRows, OwnedBox),
    CopyFromImage(OwnedBox, OwnedRows),
    CopyImage(OwnedBox, OwnedBox),
}

/// An [`Encoder`] that keeps commands to be run later, for a backend with no command buffer of its
/// own. It takes all but [`Command::Replay`] and [`Command::CopyFromPeer`].
#[derive(Default)]
pub struct Tape(Vec<(Step, bool)>);

impl Tape {
    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn truncate(&mut self, len: usize) {
        self.0.truncate(len);
    }

    /// Hands each command to `encode` with its barrier flag, in order.
    pub fn play(&self, mut encode: impl FnMut(&Command<'_>, bool) -> Result<()>) -> Result<()> {
        let mut borrowed = SmallVec::<[Argument<'_>; 16]>::new();
        for (step, barrier) in &self.0 {
            let region;
            let command = match step {
                &Step::Launch {
                    ref kernel,
                    groups,
                    ref counts,
                    block,
                    shared_bytes,
                    ref arguments,
                } => {
                    borrowed.clear();
                    borrowed.extend(arguments.iter().map(OwnedArgument::borrow));
                    region = counts.as_ref().map(OwnedRegion::borrow);
                    let (arguments, counts) = (&borrowed, region.as_ref());
                    Command::Launch(Launch {
                        kernel,
                        groups,
                        counts,
                        block,
                        shared_bytes,
                        arguments,
                    })
                }
                Step::Copy(source, target) => Command::Copy(source.borrow(), target.borrow()),
                Step::ClearImage(image) => Command::ClearImage(image),
                Step::CopyToImage(from, to) => Command::CopyToImage(from.borrow(), to.borrow()),
                Step::CopyFromImage(from, to) => Command::CopyFromImage(from.borrow(), to.borrow()),
                Step::CopyImage(from, to) => Command::CopyImage(from.borrow(), to.borrow()),
                Step::Fill(target, word) => Command::Fill(target.borrow(), *word),
                Step::Upload(staging, offset, target) => {
                    Command::Upload(StagingRange { staging, offset: *offset }, target.borrow())
                }
                Step::Download(source, staging, offset) => {
                    Command::Download(source.borrow(), StagingRange { staging, offset: *offset })
                }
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
        let step = match *command {
            Command::Launch(Launch { kernel, groups, counts, block, shared_bytes, arguments }) => {
                let counts = counts.copied().map(own);
                let arguments = arguments.iter().map(OwnedArgument::new).collect();
                Step::Launch {
                    kernel: kernel.clone(),
                    groups,
                    counts,
                    block,
                    shared_bytes,
                    arguments,
                }
            }
            Command::Copy(source, target) => Step::Copy(own(source), own(target)),
            Command::Fill(target, word) => Step::Fill(own(target), word),
            Command::Upload(source, target) => {
                Step::Upload(source.staging.clone(), source.offset, own(target))
            }
            Command::Download(source, target) => {
                Step::Download(own(source), target.staging.clone(), target.offset)
            }
            Command::ClearImage(image) => Step::ClearImage(image.clone()),
            Command::CopyToImage(from, to) => {
                Step::CopyToImage(OwnedRows::new(from), OwnedBox::new(to))
            }
            Command::CopyFromImage(from, to) => {
                Step::CopyFromImage(OwnedBox::new(from), OwnedRows::new(to))
            }
            Command::CopyImage(from, to) => Step::CopyImage(OwnedBox::new(from), OwnedBox::new(to)),
            Command::Replay(_) | Command::CopyFromPeer(..) => {
                bail!(Unsupported, "neither a native recording nor a peer's copy goes on a tape")
            }
        };
        self.0.push((step, barrier));
        Ok(())
    }
}

impl fmt::Debug for Tape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Tape({} commands)", self.len())
    }
}
