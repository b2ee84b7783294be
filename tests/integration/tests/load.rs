//! Long runs keep memory flat. It is one test, since it measures the whole process.

#![allow(clippy::unwrap_used)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::AtomicIsize;
use std::sync::atomic::Ordering::Relaxed;

use hal_core::{Device, Grid, ImageDesc, ImageFormat, MemoryDomain, Result, TextureDesc};
use hal_test_support::{found, quick_or_long};

static HELD: AtomicIsize = AtomicIsize::new(0);

struct Counting;

// SAFETY: it only counts, and hands each call to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HELD.fetch_add(layout.size() as isize, Relaxed);
        // SAFETY: the caller keeps the trait's contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HELD.fetch_sub(layout.size() as isize, Relaxed);
        // SAFETY: the caller keeps the trait's contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// What the process has in memory, the driver's share included.
fn resident_bytes() -> std::io::Result<isize> {
    let pages = std::fs::read_to_string("/proc/self/statm")?;
    Ok(4096 * pages.split(' ').nth(1).unwrap().parse::<isize>().unwrap())
}

/// The bytes of our own heap, and of the process.
fn held() -> [isize; 2] {
    [HELD.load(Relaxed), resident_bytes().unwrap()]
}

/// Does `work` at least `rounds` times, in quarters. A leak grows in every quarter, whereas lists and caches
/// grow now and then until they are large enough. So some quarter must add next to nothing.
fn stays_flat(device: &Device, what: &str, rounds: usize, mut work: impl FnMut(u32) -> Result<()>) {
    let quarter = rounds as isize / 4;
    let mut growths = Vec::with_capacity(20);
    let is_flat = |&[heap, resident]: &[isize; 2]| {
        heap < 4 * quarter && resident < 512 * quarter + (64 << 10)
    };
    while growths.len() < 4 || (!growths.iter().any(is_flat) && growths.len() < 20) {
        let before = held();
        (0..quarter).try_for_each(|round| work(round as u32)).and_then(|()| device.wait()).unwrap();
        let after = held();
        growths.push([after[0] - before[0], after[1] - before[1]]);
    }
    println!("{}: {rounds} {what}: heap and resident bytes grew by {growths:?}", device.id());
    assert!(growths.iter().any(is_flat), "{what} on {} leak: {growths:?}", device.id());
}

fn launches_with_no_wait(device: &Device) -> Result<()> {
    let queue = device.queue();
    let kernel = hal_tests::affine(device)?;
    let x = device.zeros::<u32>(1)?;
    let launches = quick_or_long(4000, 1_000_000);
    let mut peaks = Vec::new();
    let first = held();
    for launch in 0..launches {
        queue.launch(&kernel, Grid::groups(1), (&x, [1u32, 1]))?;
        peaks.extend((launch % 2000 == 1999).then(held));
    }
    // At most 64 batches of 1,024 launches are in flight, however many have been issued.
    let most = |at: usize| peaks.iter().map(|peak| peak[at] - first[at]).max().unwrap();
    println!(
        "{}: {launches} launches: peak heap {:+}, peak resident {:+}",
        device.id(),
        most(0),
        most(1)
    );
    assert!(
        most(0) < 32 << 20 && most(1) < 128 << 20,
        "launches on {} took {:?}",
        device.id(),
        [most(0), most(1)]
    );
    assert_eq!(queue.read(&x)?, [launches as u32]);
    Ok(())
}

fn create_and_drop_each_object(device: &Device) -> Result<()> {
    let queue = device.queue();
    let kernel = hal_tests::affine(device)?;
    let x = device.zeros::<u32>(1)?;
    let many = quick_or_long(600, 10_000);
    let slow = quick_or_long(12, 10_000);
    stays_flat(device, "buffers", many, |round| {
        queue.fill(&device.zeros(1 + round as usize % 500)?, round)
    });
    stays_flat(device, "maps", many, |round| {
        device.upload_in(MemoryDomain::Host, &[round])?.map_mut().map(drop)
    });
    stays_flat(device, "images and textures", many, |round| {
        let image =
            device.upload_image(ImageDesc::new_2d(ImageFormat::R_U32, 2, 1), &[round; 2])?;
        image.texture(TextureDesc::new()).map(drop)
    });
    stays_flat(device, "queues", many, |round| device.create_queue()?.fill(&x, round));
    stays_flat(device, "events and reads", many, |_| {
        queue.read_async(&x).and(queue.event()).map(drop)
    });
    stays_flat(device, "recordings", many, |round| {
        queue.replay(&device.record(|to| to.launch(&kernel, Grid::groups(1), (&x, [1, round])))?)
    });
    let program = hal_wgsl::compile(device, "@compute @workgroup_size(1) fn idle() {}")?;
    stays_flat(device, "kernels", slow, |_| {
        queue.launch(&program.kernel("idle")?, Grid::groups(1), ())
    });
    stays_flat(device, "devices", slow, |round| {
        device.adapter().open()?.upload(&[round]).map(drop)
    });
    Ok(())
}

#[test]
fn memory_stays_flat() -> Result<()> {
    for device in
        found("Linux's /proc", resident_bytes()).map_or(Vec::new(), |_| hal_tests::devices())
    {
        launches_with_no_wait(&device)?;
        create_and_drop_each_object(&device)?;
    }
    Ok(())
}
