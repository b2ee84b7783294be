//! One small, safe contract for running kernels on any accelerator.
//!
//! Register backends in [`Backends`], open a [`Device`], and issue [`Commands`] to a [`Queue`].
//!
//! ```
//! use hal_core::{Backends, Grid};
//!
//! # fn main() -> hal_core::Result<()> {
//! let device = Backends::new().with(hal_ptx_sim::Sim).open_best()?;
//! let source = "
//!     @group(0) @binding(0) var<uniform> a: f32;
//!     @group(0) @binding(1) var<storage> x: array<f32>;
//!     @group(0) @binding(2) var<storage, read_write> y: array<f32>;
//!     @compute @workgroup_size(64)
//!     fn saxpy(@builtin(global_invocation_id) id: vec3u) { y[id.x] += a * x[id.x]; }";
//! let saxpy = hal_wgsl::compile(&device, source)?.kernel("saxpy")?;
//! let x = device.upload(&[1.0f32, 2.0, 3.0])?;
//! let y = device.zeros::<f32>(3)?;
//! let queue = device.queue();
//! queue.launch(&saxpy, Grid::threads(3), (2.0f32, &x, &y))?;
//! assert_eq!(queue.read(&y)?, [2.0, 4.0, 6.0]);
//! # Ok(()) }
//! ```
//!
//! Results are as if commands ran in the order they were issued, on whichever queues. Every handle
//! is `Send + Sync`, cheap to clone, and may be dropped at any time: work in flight keeps what it
//! uses. Backends implement the traits in [`driver`].

mod across;
mod args;
mod artifact;
mod backends;
mod buffer;
mod bundle;
mod code;
mod commands;
mod description;
mod descriptors;
mod device;
pub mod driver;
mod engine;
mod error;
mod event;
mod grid;
mod image;
mod indirect;
mod info;
mod launch;
mod mapping;
pub mod numeric;
mod program;
mod queue;
mod readback;
mod recording;
mod signature;

pub use args::{Arg, Args, AsArg};
pub use artifact::Target;
pub use backends::{Adapter, Backends, Survey, Unavailable};
pub use buffer::{Buffer, BufferOptions};
pub use bundle::Bundle;
pub use bytemuck::{self, Pod, Zeroable};
pub use code::{Code, Constant, Format, KernelOptions};
pub use commands::Commands;
pub use description::{ComputeLimits, Description, DeviceClass, Features, KnownFault};
pub use descriptors::{
    AccessMode, BufferDesc, BufferInfo, BufferProperties, BufferUsage, ContextDesc, ContextFlags,
    MemoryDomain, QueueDesc, QueueFlags,
};
pub use device::{Device, ResourceUsage};
pub use error::{BackendError, ErrorDetail, ErrorKind, Limit, Result};
pub use event::{Event, EventFuture, EventState};
pub use grid::{Extent, Grid};
pub use image::{
    AddressMode, FilterMode, Image, ImageDesc, ImageFormat, ImageKind, ImageLimits, ImageRegion,
    NativeSampling, ReadMode, Texture, TextureDesc,
};
pub use info::{
    AcceleratorClass, Capabilities, DeviceIdentity, DeviceInfo, DeviceInfoError, DeviceLimits,
};
pub use mapping::{Mapped, MappedMut};
pub use numeric::BackendNumericPolicy;
pub use program::{Kernel, NativeKernel, NativeProgram, Program};
pub use queue::Queue;
pub use readback::{Readback, ReadbackFuture};
pub use recording::{Recorder, Recording};
pub use signature::{KernelLimits, Param, ParamKind, Scalar, Signature};

/// The boundary between a portable language and the backends. Only a translator or a backend needs it.
pub mod translate {
    pub use crate::artifact::{Artifact, Slot, SlotValue, Translator, Variant};
    pub use crate::bundle::BundleWriter;
    pub use crate::image::{ImageState, SamplerState};
}
