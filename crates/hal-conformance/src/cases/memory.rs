//! Domains, zeros, views, maps and accounting.

use hal_core::ErrorKind::{
    Busy, InvalidArgument, OutOfBounds, OutOfMemory, ResourceLimit, Unsupported,
};
use hal_core::{Buffer, MemoryDomain};

use super::{HOST, SHARED};
use crate::check::{Checked, equal, refused, same};
use crate::context::Context;

cases! {
    device_memory_serves_kernels;
    host_memory_serves_kernels if HOST;
    shared_memory_serves_kernels if SHARED;
    a_domain_exists_only_if_advertised;
    reused_memory_reads_as_zero;
    a_kernel_sees_zeros_in_reused_memory;
    a_partial_write_leaves_zeros_around_it;
    a_map_sees_zeros_in_reused_memory if HOST;
    allocations_are_disjoint;
    views_share_their_buffer;
    views_stay_within_their_buffer;
    casts_keep_the_bytes;
    device_memory_never_maps;
    a_map_waits_for_a_writer if HOST;
    a_writable_map_waits_for_a_reader if HOST;
    mapped_writes_reach_kernels if HOST;
    shared_memory_maps_both_ways if SHARED;
    a_writable_map_makes_all_else_busy if HOST;
    a_read_map_admits_only_readers if HOST;
    a_map_holds_only_its_own_range if HOST;
    a_forgotten_map_stays_busy if HOST;
    misaligned_and_empty_views_map if HOST;
    trim_gives_memory_back;
    a_large_buffer_works_by_default;
    bytes_past_four_gibibytes_work_or_are_refused;
}

fn serves_kernels(cx: &Context, domain: MemoryDomain) -> Checked {
    let buffer = cx.device.upload_in(domain, &[1u32, 2, 3, 4, 5])?;
    let desc = buffer.info().map(|info| info.desc());
    equal(desc.map(|desc| (desc.domain, desc.bytes())), Some((domain, 20)))?;
    buffer
        .info()
        .zip(desc)
        .map_or(Ok(()), |(info, desc)| cx.device.info().validate_buffer_info(desc, info))?;
    cx.affine(&cx.queue, &buffer, 10, 1)?;
    cx.expect(&buffer, &[11, 21, 31, 41, 51])
}

fn device_memory_serves_kernels(cx: &Context) -> Checked {
    serves_kernels(cx, MemoryDomain::Device)
}

fn host_memory_serves_kernels(cx: &Context) -> Checked {
    serves_kernels(cx, MemoryDomain::Host)
}

fn shared_memory_serves_kernels(cx: &Context) -> Checked {
    serves_kernels(cx, MemoryDomain::Shared)
}

fn a_domain_exists_only_if_advertised(cx: &Context) -> Checked {
    [MemoryDomain::Host, MemoryDomain::Device, MemoryDomain::Shared].into_iter().try_for_each(
        |domain| {
            let buffer = cx.device.zeros_in::<u8>(domain, 1);
            if cx.device.info().capabilities.supports_memory_domain(domain) {
                cx.expect(&buffer?, &[0])
            } else {
                refused(buffer, Unsupported, "domain")
            }
        },
    )
}

/// A new buffer, very likely where one full of ones has just been.
fn after_dirtying(cx: &Context, domain: MemoryDomain, len: usize) -> Checked<Buffer<u32>> {
    let dirty = cx.device.upload_in(domain, &vec![u32::MAX; len])?;
    cx.queue.wait()?;
    drop(dirty);
    Ok(cx.device.zeros_in(domain, len)?)
}

fn reused_memory_reads_as_zero(cx: &Context) -> Checked {
    [1, 1000, 300_000].into_iter().try_for_each(|len| {
        cx.expect(&after_dirtying(cx, MemoryDomain::Device, len)?, &vec![0; len])
    })
}

fn a_kernel_sees_zeros_in_reused_memory(cx: &Context) -> Checked {
    let buffer = after_dirtying(cx, MemoryDomain::Device, 100)?;
    cx.affine(&cx.queue, &buffer, 3, 7)?;
    cx.expect(&buffer, &[7; 100])
}

fn a_partial_write_leaves_zeros_around_it(cx: &Context) -> Checked {
    let buffer = after_dirtying(cx, MemoryDomain::Device, 4)?;
    cx.queue.write(&buffer.slice(1..2)?, &[5])?;
    cx.expect(&buffer, &[0, 5, 0, 0])
}

fn a_map_sees_zeros_in_reused_memory(cx: &Context) -> Checked {
    let buffer = after_dirtying(cx, MemoryDomain::Host, 100)?;
    buffer.slice(..1)?.map_mut()?[0] += 1;
    same(&buffer.slice(1..)?.map()?, &[0; 99])?;
    cx.expect(&buffer.slice(..2)?, &[1, 0])
}

fn allocations_are_disjoint(cx: &Context) -> Checked {
    let contents = |index: u32| vec![index; 1 + index as usize * 37 % 500];
    let mut buffers: Vec<_> = (0..300)
        .map(|index| Ok((index, cx.device.upload(&contents(index))?)))
        .collect::<Checked<_>>()?;
    buffers.retain(|(index, _)| index % 3 != 0);
    for index in 300..450 {
        buffers.push((index, cx.device.upload(&contents(index))?));
    }
    buffers.iter().try_for_each(|(index, buffer)| cx.expect(buffer, &contents(*index)))
}

fn views_share_their_buffer(cx: &Context) -> Checked {
    let buffer = cx.counting(6)?;
    let inner = buffer.slice(1..5)?.slice(1..=2)?;
    equal((inner.len(), inner.byte_offset()), (2, 8))?;
    cx.queue.write(&inner, &[30, 40])?;
    cx.expect(&buffer, &[1, 2, 30, 40, 5, 6])?;
    drop(buffer);
    cx.expect(&inner, &[30, 40])
}

fn views_stay_within_their_buffer(cx: &Context) -> Checked {
    let view = cx.counting(8)?.slice(2..6)?;
    equal(view.slice(4..)?.len(), 0)?;
    refused(view.slice(4..5), OutOfBounds, "4 elements")?;
    refused(view.slice(5..), OutOfBounds, "4 elements")?;
    refused(view.slice(..=usize::MAX), OutOfBounds, "4 elements")
}

fn casts_keep_the_bytes(cx: &Context) -> Checked {
    let floats = cx.device.upload(&[1.0f32, -2.0, 0.5])?;
    cx.expect(&floats.cast()?, &[1.0f32, -2.0, 0.5].map(f32::to_bits))?;
    cx.expect(&floats.as_bytes().slice(4..8)?, &(-2.0f32).to_ne_bytes())?;
    refused(floats.cast::<u64>(), InvalidArgument, "12 bytes")
}

fn device_memory_never_maps(cx: &Context) -> Checked {
    refused(cx.zeros(4)?.map(), Unsupported, "never maps")?;
    refused(cx.zeros(0)?.map_mut(), Unsupported, "never maps")
}

fn host(cx: &Context, numbers: &[u32]) -> hal_core::Result<Buffer<u32>> {
    cx.device.upload_in(MemoryDomain::Host, numbers)
}

fn a_map_waits_for_a_writer(cx: &Context) -> Checked {
    let sink = host(cx, &[0, 0])?;
    let other = cx.device.create_queue()?;
    cx.slow_increment(&other, &cx.counting(2)?, &sink)?;
    same(&sink.map()?, &[2, 3])
}

fn a_writable_map_waits_for_a_reader(cx: &Context) -> Checked {
    let source = host(cx, &[1, 2])?;
    let sink = cx.zeros(2)?;
    cx.slow_increment(&cx.queue, &source, &sink)?;
    source.map_mut()?.fill(90);
    cx.expect(&sink, &[2, 3])
}

fn maps_both_ways(cx: &Context, domain: MemoryDomain) -> Checked {
    let buffer = cx.device.zeros_in::<u32>(domain, 3)?;
    for round in 0..3 {
        buffer.map_mut()?.copy_from_slice(&[round, 5, 6]);
        cx.affine(&cx.queue, &buffer, 2, 1)?;
        same(&buffer.map()?, &[2 * round + 1, 11, 13])?;
    }
    Ok(())
}

fn mapped_writes_reach_kernels(cx: &Context) -> Checked {
    maps_both_ways(cx, MemoryDomain::Host)
}

fn shared_memory_maps_both_ways(cx: &Context) -> Checked {
    maps_both_ways(cx, MemoryDomain::Shared)
}

fn a_writable_map_makes_all_else_busy(cx: &Context) -> Checked {
    let buffer = host(cx, &[1, 2])?;
    let other = cx.counting(2)?;
    let guard = buffer.map_mut()?;
    refused(buffer.map(), Busy, "mapped")?;
    refused(cx.queue.read(&buffer), Busy, "mapped")?;
    refused(cx.queue.write(&buffer, &[0, 0]), Busy, "mapped")?;
    refused(cx.queue.copy(&buffer, &other), Busy, "mapped")?;
    refused(cx.add(&cx.queue, &other, &buffer, &other), Busy, "mapped")?;
    drop(guard);
    cx.add(&cx.queue, &other, &buffer, &other)?;
    cx.expect(&other, &[2, 4])
}

fn a_read_map_admits_only_readers(cx: &Context) -> Checked {
    let buffer = host(cx, &[1, 2])?;
    let sum = cx.zeros(2)?;
    let guards = (buffer.map()?, buffer.map()?);
    cx.add(&cx.queue, &buffer, &buffer, &sum)?;
    cx.expect(&sum, &[2, 4])?;
    drop(guards.0);
    refused(buffer.map_mut(), Busy, "mapped")?;
    refused(cx.queue.fill(&buffer, 0), Busy, "mapped")?;
    same(&guards.1, &[1, 2])
}

fn a_map_holds_only_its_own_range(cx: &Context) -> Checked {
    let half = cx.aligned_words();
    let arena = host(cx, &vec![1; 2 * half])?;
    let mut guard = arena.slice(..half)?.map_mut()?;
    cx.affine(&cx.queue, &arena.slice(half..)?, 5, 0)?;
    cx.expect(&arena.slice(half..)?, &vec![5; half])?;
    refused(cx.queue.read(&arena.slice(half - 1..)?), Busy, "mapped")?;
    guard.fill(3);
    drop(guard);
    cx.expect(&arena, &[vec![3; half], vec![5; half]].concat())
}

fn a_forgotten_map_stays_busy(cx: &Context) -> Checked {
    let buffer = host(cx, &[1, 2])?;
    // As good as forgotten until the end, where a driver may count what is left.
    let _forgotten = buffer.slice(..1)?.map_mut()?;
    refused(cx.queue.fill(&buffer, 0), Busy, "mapped")?;
    cx.expect(&buffer.slice(1..)?, &[2])
}

fn misaligned_and_empty_views_map(cx: &Context) -> Checked {
    let bytes = cx.device.upload_in(MemoryDomain::Host, &[9u8; 10])?;
    bytes.slice(1..9)?.cast::<u64>()?.map_mut()?[0] = 0;
    same(&bytes.slice(3..3)?.map()?, &[])?;
    cx.expect(&bytes, &[9, 0, 0, 0, 0, 0, 0, 0, 0, 9])
}

fn trim_gives_memory_back(cx: &Context) -> Checked {
    let bytes = cx.size(32 << 20, 4 << 20);
    let buffer = cx.device.upload(&vec![1u8; bytes])?;
    let full = cx.device.resource_usage();
    check!(full.used_bytes >= bytes as u64 && full.reserved_bytes >= full.used_bytes, "{full:?}");
    drop(buffer);
    cx.device.trim()?;
    let empty = cx.device.resource_usage();
    check!(empty.used_bytes == 0 && empty.reserved_bytes <= 2 << 20, "{empty:?}");
    Ok(())
}

/// Writes and reads the ends of a buffer of `bytes`, and around each 2 GiB. Only the device's
/// advertised limit, or a lack of memory, may stop it.
fn touch_far_bytes(cx: &Context, bytes: u64) -> Checked {
    // SAFETY: each range is written before it is read.
    let buffer = unsafe {
        cx.device.uninit_in::<u8>(MemoryDomain::Device, bytes.try_into().unwrap_or(usize::MAX))
    };
    let buffer = match buffer {
        _ if bytes > cx.device.info().limits.max_buffer_bytes => {
            return refused(buffer, ResourceLimit, "max_buffer_bytes");
        }
        Err(error)
            if error.kind() == OutOfMemory && bytes > cx.device.description().memory_bytes / 2 =>
        {
            return Ok(());
        }
        buffer => buffer?,
    };
    let starts =
        [0, (2 << 30) - 4, (4 << 30) - 4, bytes - 8].into_iter().filter(|start| start + 8 <= bytes);
    let views: Vec<_> = starts
        .map(|start| Ok((start, buffer.slice(start as usize..start as usize + 8)?)))
        .collect::<Checked<_>>()?;
    for (start, view) in &views {
        cx.queue.fill(view, 1)?;
        cx.queue.write(&view.slice(1..)?, &start.to_le_bytes()[..7])?;
    }
    views.iter().try_for_each(|(start, view)| cx.expect(view, &(start << 8 | 1).to_le_bytes()))
}

fn a_large_buffer_works_by_default(cx: &Context) -> Checked {
    touch_far_bytes(cx, 640_000_000)
}

fn bytes_past_four_gibibytes_work_or_are_refused(cx: &Context) -> Checked {
    touch_far_bytes(cx, (4 << 30) + 4096)
}
