//! Writes, reads, copies and fills, of any size at any offset.

use hal_core::ErrorKind::{InvalidArgument, OutOfBounds, PermissionDenied};
use hal_core::{Buffer, BufferOptions, BufferUsage, MemoryDomain, Pod, bytemuck};

use super::HOST;
use crate::check::{Checked, refused, same};
use crate::context::{Context, noise};

cases! {
    empty_transfers_do_nothing;
    odd_writes_leave_their_neighbours;
    odd_writes_behind_work_leave_their_neighbours;
    odd_reads_give_their_bytes;
    odd_copies_leave_their_neighbours;
    byte_fills_at_every_alignment;
    fills_repeat_elements_of_any_size;
    a_long_fill_of_an_odd_pattern;
    segments_make_up_a_whole;
    a_copy_within_one_buffer;
    an_overlapping_copy_is_refused;
    lengths_must_agree;
    usage_limits_transfers;
    copies_cross_domains if HOST;
    a_copy_between_devices_is_in_order_on_both;
    a_large_round_trip;
    a_large_write_behind_work;
    many_small_writes;
    a_read_into_a_slice_stays_in_it;
    an_async_read_gives_the_data;
    an_async_read_is_of_its_point_in_the_queue;
    a_write_owns_its_data;
    an_upload_is_seen_at_once;
}

const ODD_RANGES: [(usize, usize); 7] =
    [(0, 1), (1, 1), (3, 3), (5, 6), (2, 4), (7, 4097), (4199, 1)];
const ODD_BYTES: usize = 4200;

/// Leaves unstarted work on a buffer, so that a transfer cannot be done in place at once.
fn occupy(cx: &Context, buffer: &Buffer<u8>) -> Checked {
    let copy = cx.device.zeros(buffer.len())?;
    cx.queue.copy(buffer, &copy)?;
    Ok(cx.queue.copy(&copy, buffer)?)
}

fn empty_transfers_do_nothing(cx: &Context) -> Checked {
    let buffer = cx.counting(2)?;
    let empty = cx.device.upload::<u32>(&[])?;
    for nothing in [&empty, &empty.slice(..)?, &buffer.slice(1..1)?, &buffer.slice(2..)?] {
        cx.queue.write(nothing, &[])?;
        cx.queue.fill(nothing, 7)?;
        cx.queue.copy(nothing, &empty)?;
        cx.expect(nothing, &[])?;
        same(&cx.queue.read_async(nothing)?.wait()?, &[])?;
    }
    cx.expect(&buffer, &[1, 2])
}

fn odd_writes(cx: &Context, before_each: fn(&Context, &Buffer<u8>) -> Checked) -> Checked {
    let mut model = noise(ODD_BYTES, 0);
    let buffer = cx.device.upload(&model)?;
    for (seed, (start, len)) in (1..).zip(ODD_RANGES) {
        before_each(cx, &buffer)?;
        model[start..start + len].copy_from_slice(&noise(len, seed));
        cx.queue.write(&buffer.slice(start..start + len)?, &model[start..start + len])?;
        cx.expect(&buffer, &model)?;
    }
    Ok(())
}

fn odd_writes_leave_their_neighbours(cx: &Context) -> Checked {
    odd_writes(cx, |_, _| Ok(()))
}

fn odd_writes_behind_work_leave_their_neighbours(cx: &Context) -> Checked {
    odd_writes(cx, occupy)
}

fn odd_reads_give_their_bytes(cx: &Context) -> Checked {
    let model = noise(ODD_BYTES, 1);
    let buffer = cx.device.upload(&model)?;
    ODD_RANGES.into_iter().try_for_each(|(start, len)| {
        let view = buffer.slice(start..start + len)?;
        let expected = &model[start..start + len];
        same(&cx.queue.read_async(&view)?.wait()?, expected)?;
        cx.expect(&view, expected)
    })
}

fn odd_copies_leave_their_neighbours(cx: &Context) -> Checked {
    let data = noise(ODD_BYTES + 9, 2);
    let mut model = noise(ODD_BYTES, 3);
    let source = cx.device.upload(&data)?;
    let target = cx.device.upload(&model)?;
    for (start, len) in ODD_RANGES {
        cx.queue
            .copy(&source.slice(start + 9..start + 9 + len)?, &target.slice(start..start + len)?)?;
        model[start..start + len].copy_from_slice(&data[start + 9..][..len]);
        cx.expect(&target, &model)?;
    }
    Ok(())
}

/// Fills `count` elements that start at byte `start` of some noise.
fn fill_among_noise<T: Pod>(cx: &Context, start: usize, count: usize, value: T) -> Checked {
    let end = start + count * size_of::<T>();
    let mut model = noise(end + 5, 4);
    let buffer = cx.device.upload(&model)?;
    cx.queue.fill(&buffer.slice(start..end)?.cast()?, value)?;
    model[start..end].copy_from_slice(&bytemuck::bytes_of(&value).repeat(count));
    cx.expect(&buffer, &model)
}

fn byte_fills_at_every_alignment(cx: &Context) -> Checked {
    (0..4).try_for_each(|start| {
        [1, 2, 3, 4, 5, 8, 11, 1001]
            .into_iter()
            .try_for_each(|count| fill_among_noise(cx, start, count, 0u8))
    })
}

fn fills_repeat_elements_of_any_size(cx: &Context) -> Checked {
    [0, 1, 2, 16].into_iter().try_for_each(|start| {
        fill_among_noise(cx, start, 7, 0x1234u16)?;
        fill_among_noise(cx, start, 7, 0x1234_5678u32)?;
        fill_among_noise(cx, start, 7, 0x0102_0304_0506_0708u64)?;
        fill_among_noise(cx, start, 7, [1u8, 2, 3])?;
        fill_among_noise(cx, start, 7, [1.5f32, 2.5, 3.5])
    })
}

fn a_long_fill_of_an_odd_pattern(cx: &Context) -> Checked {
    fill_among_noise(cx, 1, cx.size(700_001, 30_001), [1u8, 2, 3, 4, 5])
}

fn segments_make_up_a_whole(cx: &Context) -> Checked {
    let buffer = cx.zeros(5)?;
    cx.queue.write(&buffer.slice(2..)?, &[3, 4, 5])?;
    cx.queue.write(&buffer.slice(..2)?, &[1, 2])?;
    cx.expect(&buffer.slice(..3)?, &[1, 2, 3])?;
    cx.expect(&buffer.slice(3..)?, &[4, 5])
}

fn a_copy_within_one_buffer(cx: &Context) -> Checked {
    let buffer = cx.counting(6)?;
    cx.queue.copy(&buffer.slice(..2)?, &buffer.slice(2..4)?)?;
    cx.queue.copy(&buffer.slice(3..)?, &buffer.slice(..3)?)?;
    cx.expect(&buffer, &[2, 5, 6, 2, 5, 6])
}

fn an_overlapping_copy_is_refused(cx: &Context) -> Checked {
    let buffer = cx.counting(5)?;
    refused(cx.queue.copy(&buffer.slice(..3)?, &buffer.slice(2..)?), InvalidArgument, "overlap")?;
    refused(cx.queue.copy(&buffer, &buffer), InvalidArgument, "overlap")?;
    cx.expect(&buffer, &[1, 2, 3, 4, 5])
}

fn lengths_must_agree(cx: &Context) -> Checked {
    let buffer = cx.counting(2)?;
    refused(cx.queue.write(&buffer, &[0; 3]), OutOfBounds, "3 elements")?;
    refused(cx.queue.write(&buffer.slice(2..)?, &[0]), OutOfBounds, "1 elements")?;
    refused(cx.queue.read_into(&buffer, &mut [0; 3]), OutOfBounds, "2 elements")?;
    refused(cx.queue.copy(&cx.zeros(1)?, &buffer), OutOfBounds, "1 elements")?;
    cx.expect(&buffer, &[1, 2])
}

fn usage_limits_transfers(cx: &Context) -> Checked {
    let only = |usage| cx.device.upload_in(BufferOptions::default().usage(usage), &[1u32]);
    let source = only(BufferUsage::TRANSFER_SOURCE)?;
    let target = only(BufferUsage::TRANSFER_DESTINATION)?;
    cx.queue.copy(&source, &target)?;
    refused(cx.queue.write(&source, &[2]), PermissionDenied, "TRANSFER_DESTINATION")?;
    refused(cx.queue.fill(&source, 2), PermissionDenied, "TRANSFER_DESTINATION")?;
    refused(cx.queue.read(&target), PermissionDenied, "TRANSFER_SOURCE")?;
    refused(cx.queue.copy(&target, &cx.zeros(1)?), PermissionDenied, "TRANSFER_SOURCE")?;
    cx.expect(&source, &[1])
}

fn copies_cross_domains(cx: &Context) -> Checked {
    let data = noise(70_001, 5);
    let there = cx.device.zeros(data.len())?;
    let back = cx.device.zeros_in(MemoryDomain::Host, data.len())?;
    cx.queue.copy(&cx.device.upload_in(MemoryDomain::Host, &data)?, &there)?;
    cx.queue.copy(&there, &back)?;
    same(&back.map()?, &data)
}

fn a_large_round_trip(cx: &Context) -> Checked {
    let data = noise(cx.size(150_000_001, 2_500_001), 6);
    cx.expect(&cx.device.upload(&data)?, &data)
}

fn a_large_write_behind_work(cx: &Context) -> Checked {
    let data = noise(cx.size(70_000_003, 4_300_003), 7);
    let buffer = cx.device.zeros(data.len() + 1)?;
    cx.queue.fill(&buffer, 1)?;
    cx.queue.write(&buffer.slice(1..)?, &data)?;
    let read = cx.queue.read_async(&buffer)?.wait()?;
    same(&read[..1], &[1])?;
    same(&read[1..], &data)
}

fn many_small_writes(cx: &Context) -> Checked {
    let count = cx.size(20_000, 2000);
    let buffer = cx.zeros(count)?;
    cx.queue.fill(&buffer, 1)?;
    (0..count)
        .try_for_each(|index| cx.queue.write(&buffer.slice(index..=index)?, &[index as u32]))?;
    cx.expect(&buffer, &(0..count as u32).collect::<Vec<_>>())
}

fn a_read_into_a_slice_stays_in_it(cx: &Context) -> Checked {
    let buffer = cx.device.upload(&[1u8, 2, 3])?;
    let mut out = [9; 9];
    cx.queue.read_into(&buffer, &mut out[1..4])?;
    cx.queue.read_async(&buffer)?.wait_into(&mut out[5..8])?;
    same(&out, &[9, 1, 2, 3, 9, 1, 2, 3, 9])
}

fn an_async_read_gives_the_data(cx: &Context) -> Checked {
    let sink = cx.zeros(3)?;
    cx.slow_increment(&cx.queue, &cx.counting(3)?, &sink)?;
    same(&pollster::block_on(cx.queue.read_async(&sink)?.into_future())?, &[2, 3, 4])
}

fn an_async_read_is_of_its_point_in_the_queue(cx: &Context) -> Checked {
    let buffer = cx.zeros(1)?;
    let mut reads = Vec::new();
    for _ in 0..5 {
        cx.affine(&cx.queue, &buffer, 1, 1)?;
        reads.push(cx.queue.read_async(&buffer)?);
    }
    let seen: Vec<_> = reads.into_iter().rev().map(|read| read.wait()).collect::<Result<_, _>>()?;
    same(&seen.concat(), &[5, 4, 3, 2, 1])
}

fn a_write_owns_its_data(cx: &Context) -> Checked {
    let buffer = cx.zeros(1000)?;
    let mut data = vec![7; 1000];
    cx.slow_increment(&cx.queue, &buffer, &cx.zeros(1)?)?;
    cx.queue.write(&buffer, &data)?;
    data.fill(0);
    drop(data);
    cx.expect(&buffer, &[7; 1000])
}

fn an_upload_is_seen_at_once(cx: &Context) -> Checked {
    let other = cx.device.create_queue()?;
    let mut data = vec![0u32; cx.size(1 << 20, 1 << 12)];
    let tail = data.len() - cx.aligned_words();
    let sum = cx.zeros(1)?;
    for round in 1..=cx.size(200, 10) as u32 {
        data[tail] = round;
        cx.add(&other, &cx.device.upload(&data)?.slice(tail..)?, &sum, &sum)?;
        same(&other.read(&sum)?, &[round * (round + 1) / 2])?;
    }
    Ok(())
}

fn a_copy_between_devices_is_in_order_on_both(cx: &Context) -> Checked {
    let other = cx.reopened()?;
    let source = other.zeros(3)?;
    let target = cx.zeros(5)?;
    let ours = cx.device.create_queue()?;
    let theirs = other.device.create_queue()?;
    other.slow_increment(&theirs, &other.counting(3)?, &source)?;
    cx.slow_increment(&cx.queue, &cx.counting(5)?, &target)?;
    ours.copy_across(&source, &target.slice(1..4)?)?;
    theirs.fill(&source, 9)?;
    other.expect(&source, &[9; 3])?;
    refused(ours.copy_across(&source, &target), OutOfBounds, "elements")?;
    refused(ours.copy_across(&target.slice(..3)?, &source), InvalidArgument, "another device")?;
    drop((source, theirs, other));
    cx.expect(&target, &[2, 2, 3, 4, 6])
}
