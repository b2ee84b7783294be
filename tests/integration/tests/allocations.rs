//! Steady work allocates nothing of ours, and leaves nothing behind.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use hal_core::{Grid, ImageDesc, ImageFormat, Result, TextureDesc};

thread_local! {
    /// How many allocations this thread has made, and how many bytes it holds.
    static COUNTS: Cell<(usize, isize)> = const { Cell::new((0, 0)) };
}

struct Counting;

// SAFETY: it only counts, and hands each call to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        COUNTS.set((COUNTS.get().0 + 1, COUNTS.get().1 + layout.size() as isize));
        // SAFETY: the caller keeps the trait's contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        COUNTS.set((COUNTS.get().0, COUNTS.get().1 - layout.size() as isize));
        // SAFETY: the caller keeps the trait's contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn a_steady_launch_allocates_nothing() -> Result<()> {
    // The embedded device copies each command for its own thread.
    for device in ["vulkan", "opencl", "cuda", "hip"].into_iter().filter_map(hal_tests::device) {
        let queue = device.queue();
        let kernel = hal_tests::affine(&device)?;
        let buffers = [device.zeros::<u32>(8)?, device.zeros(8)?];
        let source = include_str!("../../../crates/hal-wgsl/tests/inputs/textures.wgsl");
        let halve = hal_wgsl::compile(&device, source)?.kernel("main")?;
        let desc = ImageDesc::new_2d(ImageFormat::R_F32, 8, 8);
        let texture = device.create_image(desc)?.texture(TextureDesc::new())?;
        let halved = device.create_image(desc.storage())?;
        let mut counts = Vec::with_capacity(4);
        for _ in 0..4 {
            let before = COUNTS.get().0;
            (0..500).try_for_each(|step: u32| {
                queue.launch(&halve, Grid::threads(1), (&texture, &texture, &halved))?;
                queue.launch(&kernel, Grid::threads(8), (&buffers[step as usize % 2], [1, step]))
            })?;
            counts.push(COUNTS.get().0 - before);
            queue.wait()?;
        }
        assert_eq!(counts[2..], [0, 0], "on {}", device.id());
    }
    Ok(())
}

#[test]
fn ten_thousand_native_kernels_leave_nothing() -> Result<()> {
    let Some(device) = hal_tests::device("opencl") else { return Ok(()) };
    // SAFETY: the driver compiles the source.
    let program = unsafe {
        device.load(&hal_core::Code::new(hal_core::Format::OpenClC, "kernel void idle(int x) {}"))
    }?;
    let before = COUNTS.get().1;
    (0..10_000).try_for_each(|_| program.kernel("idle").map(drop))?;
    assert_eq!((COUNTS.get().1, device.resource_usage().kernels), (before, 0));
    Ok(())
}
