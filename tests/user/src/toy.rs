//! The smallest backend: host memory, commands done at once on the CPU, and no kernels.

use std::alloc::{self, Layout};
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::time::{Duration, Instant};

use hal_core::driver::{self, Command, Direction, MemoryTraits, Region, StagingRange, downcast};
use hal_core::{
    BackendError, BufferDesc, BufferInfo, BufferProperties, Capabilities, Code, ComputeLimits,
    ContextDesc, Description, DeviceClass, DeviceIdentity, DeviceInfo, DeviceLimits, ErrorKind,
    EventState, Features, Format, QueueDesc, Result, Target,
};

/// The backend `toy`.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Toy;

impl driver::Backend for Toy {
    fn name(&self) -> &'static str {
        "toy"
    }

    fn adapters(&self) -> Result<Vec<Box<dyn driver::Adapter>>> {
        let info = DeviceInfo {
            identity: DeviceIdentity::default(),
            capabilities: Capabilities::MEMORY_DOMAINS,
            limits: DeviceLimits {
                max_contexts: u32::MAX,
                max_buffers_per_context: u32::MAX,
                max_programs_per_context: u32::MAX,
                max_queues_per_context: u32::MAX,
                max_events_per_context: u32::MAX,
                max_bindings_per_submission: u32::MAX,
                max_buffer_bytes: 1 << 30,
                max_artifact_bytes: 1 << 26,
            },
        };
        let target =
            Target::new(Format::Other("toy code"), Features::TIMESTAMPS, ComputeLimits::default());
        let mut description = Description::new("Toy".into(), DeviceClass::Embedded, info, target);
        description.driver = "none".into();
        description.memory_bytes = 1 << 32;
        // It loads not even its own format.
        description.formats.clear();
        Ok(vec![Box::new(Adapter(description))])
    }
}

struct Adapter(Description);

// SAFETY: the description promises only memory and timestamps, and no format loads.
unsafe impl driver::Adapter for Adapter {
    fn description(&self) -> &Description {
        &self.0
    }

    fn open(&self, _: ContextDesc) -> Result<Box<dyn driver::Device>> {
        Ok(Box::new(Device))
    }
}

struct Device;

// SAFETY: it creates only the types below, which keep their contracts.
unsafe impl driver::Device for Device {
    fn allocate(&self, desc: BufferDesc) -> Result<Arc<dyn driver::Memory>> {
        let info = BufferInfo::new(desc, desc.bytes(), desc.alignment(), BufferProperties::all())?;
        Ok(Arc::new(Memory { block: Block::new(desc.bytes(), desc.alignment())?, info }))
    }

    fn allocate_staging(&self, bytes: usize, _: Direction) -> Result<Arc<dyn driver::Staging>> {
        Ok(Arc::new(Block::new(bytes as u64, 16)?))
    }

    unsafe fn load(&self, _: &Code) -> Result<Box<dyn driver::Program>> {
        Err(unsupported("kernels"))
    }

    fn create_queue(&self, _: QueueDesc) -> Result<Box<dyn driver::Queue>> {
        Ok(Box::new(Queue))
    }
}

/// Zeroed bytes on the heap.
struct Block {
    start: NonNull<u8>,
    layout: Layout,
}

// SAFETY: it owns its bytes, which any thread may free.
unsafe impl Send for Block {}
// SAFETY: it hands out only raw pointers, and core orders their uses.
unsafe impl Sync for Block {}

impl Block {
    fn new(bytes: u64, alignment: u64) -> Result<Self> {
        let allocate = || {
            let size = usize::try_from(bytes.max(1)).ok()?;
            let layout = Layout::from_size_align(size, alignment.try_into().ok()?).ok()?;
            // SAFETY: the size is not zero.
            let start = NonNull::new(unsafe { alloc::alloc_zeroed(layout) })?;
            Some(Self { start, layout })
        };
        allocate().ok_or_else(|| {
            BackendError::new(ErrorKind::OutOfMemory, format!("the host cannot give {bytes} bytes"))
        })
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it with this layout.
        unsafe { alloc::dealloc(self.start.as_ptr(), self.layout) }
    }
}

// SAFETY: the bytes live as long as the block.
unsafe impl driver::Staging for Block {
    fn pointer(&self) -> NonNull<u8> {
        self.start
    }
}

struct Memory {
    block: Block,
    info: BufferInfo,
}

// SAFETY: the block is its own, with the size and alignment in `info`.
unsafe impl driver::Memory for Memory {
    fn info(&self) -> BufferInfo {
        self.info
    }

    fn traits(&self) -> MemoryTraits {
        MemoryTraits::empty()
    }

    fn mapping(&self) -> Option<NonNull<u8>> {
        Some(self.block.start)
    }
}

/// # Safety
///
/// The region is in bounds, and of this device.
unsafe fn address(region: &Region<'_>) -> *mut u8 {
    // SAFETY: this device's memory is a `Memory`, and the offset is inside it.
    unsafe { region.memory_as::<Memory>().block.start.as_ptr().add(region.offset as usize) }
}

/// # Safety
///
/// The range is in bounds, and of this device.
unsafe fn staged(range: &StagingRange<'_>) -> *mut u8 {
    // SAFETY: this device's staging is a `Block`, and the offset is inside it.
    unsafe { range.staging_as::<Block>().start.as_ptr().add(range.offset) }
}

struct Queue;

// SAFETY: each command is done before `encode` returns, so every barrier holds.
unsafe impl driver::Encoder for Queue {
    unsafe fn encode(&mut self, command: &Command<'_>, _barrier: bool) -> Result<()> {
        // SAFETY: the caller gives this device's objects, and ranges that are in bounds and apart.
        unsafe {
            match command {
                Command::Copy(from, to) => ptr::copy(address(from), address(to), to.bytes as usize),
                Command::Upload(from, to) => {
                    ptr::copy(staged(from), address(to), to.bytes as usize)
                }
                Command::Download(from, to) => {
                    ptr::copy(address(from), staged(to), from.bytes as usize);
                }
                Command::Fill(to, word) => {
                    let start = address(to).cast::<u32>();
                    (0..to.bytes as usize / 4).for_each(|i| start.add(i).write_unaligned(*word));
                }
                _ => return Err(unsupported("such command")),
            }
        }
        Ok(())
    }
}

// SAFETY: no work is ever pending, so each fence is complete and there is nothing to wait for.
unsafe impl driver::Queue for Queue {
    fn signal(&mut self, _timed: bool) -> Result<Arc<dyn driver::Fence>> {
        Ok(Arc::new(Fence(Instant::now())))
    }

    unsafe fn wait_for(&mut self, _: &Arc<dyn driver::Fence>) -> Result<()> {
        Ok(())
    }
}

struct Fence(Instant);

// SAFETY: the work before it had ended when it was made.
unsafe impl driver::Fence for Fence {
    fn poll(&self) -> Result<EventState> {
        Ok(EventState::Complete)
    }

    fn wait(&self) -> Result<()> {
        Ok(())
    }

    unsafe fn duration_since(&self, earlier: &dyn driver::Fence) -> Result<Duration> {
        // SAFETY: it comes from the same queue, and so is a `Fence`.
        Ok(self.0.saturating_duration_since(unsafe { downcast::<Self>(earlier) }.0))
    }
}

fn unsupported(what: &str) -> BackendError {
    BackendError::new(ErrorKind::Unsupported, format!("the toy device runs no {what}"))
}
