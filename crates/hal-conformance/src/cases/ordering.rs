//! Results are as if commands ran in the order they were issued, on whichever queues.

use hal_core::{Buffer, Commands, Queue};

use crate::check::{Checked, same};
use crate::context::Context;

cases! {
    read_after_write;
    write_after_read;
    write_after_write;
    a_host_write_after_a_read;
    a_chain_of_every_command;
    a_chain_across_many_batches;
    views_that_overlap_in_part;
    read_after_write_across_queues;
    write_after_read_across_queues;
    write_after_write_across_queues;
    a_host_write_after_a_read_across_queues;
    a_host_read_on_another_queue;
    a_buffer_goes_back_and_forth;
    a_writer_follows_every_reader;
    order_passes_through_a_third_queue;
    an_event_joins_two_queues;
    a_dropped_queue_still_comes_first;
    parts_of_an_arena_on_different_queues;
    a_random_program_matches_its_model;
}

/// A check with an earlier and a later place for its commands.
type Pair = fn(&Context, &Commands, &Commands) -> Checked;

fn across_queues(cx: &Context, pair: Pair) -> Checked {
    let first = cx.device.create_queue()?;
    let second = cx.device.create_queue()?;
    pair(cx, &first, &second)?;
    pair(cx, &second, &first)
}

fn reads_what_was_written(cx: &Context, earlier: &Commands, later: &Commands) -> Checked {
    let middle = cx.zeros(2)?;
    let sum = cx.zeros(2)?;
    cx.slow_increment(earlier, &cx.counting(2)?, &middle)?;
    cx.add(later, &middle, &middle, &sum)?;
    cx.expect(&sum, &[4, 6])
}

fn writes_what_was_read(cx: &Context, earlier: &Commands, later: &Commands) -> Checked {
    let source = cx.counting(2)?;
    let sink = cx.zeros(2)?;
    cx.slow_increment(earlier, &source, &sink)?;
    later.fill(&source, 50)?;
    cx.expect(&source, &[50, 50])?;
    cx.expect(&sink, &[2, 3])
}

fn writes_what_was_written(cx: &Context, earlier: &Commands, later: &Commands) -> Checked {
    let sink = cx.zeros(2)?;
    cx.slow_increment(earlier, &cx.zeros(2)?, &sink)?;
    later.copy(&cx.device.upload(&[8, 9])?, &sink)?;
    cx.expect(&sink, &[8, 9])?;
    cx.device.wait()?;
    cx.expect(&sink, &[8, 9])
}

fn uploads_what_was_read(cx: &Context, earlier: &Commands, later: &Commands) -> Checked {
    let source = cx.counting(2)?;
    let sink = cx.zeros(2)?;
    cx.slow_increment(earlier, &source, &sink)?;
    later.write(&source, &[70, 80])?;
    cx.expect(&source, &[70, 80])?;
    cx.expect(&sink, &[2, 3])
}

fn read_after_write(cx: &Context) -> Checked {
    reads_what_was_written(cx, &cx.queue, &cx.queue)
}

fn write_after_read(cx: &Context) -> Checked {
    writes_what_was_read(cx, &cx.queue, &cx.queue)
}

fn write_after_write(cx: &Context) -> Checked {
    writes_what_was_written(cx, &cx.queue, &cx.queue)
}

fn a_host_write_after_a_read(cx: &Context) -> Checked {
    uploads_what_was_read(cx, &cx.queue, &cx.queue)
}

fn read_after_write_across_queues(cx: &Context) -> Checked {
    across_queues(cx, reads_what_was_written)
}

fn write_after_read_across_queues(cx: &Context) -> Checked {
    across_queues(cx, writes_what_was_read)
}

fn write_after_write_across_queues(cx: &Context) -> Checked {
    across_queues(cx, writes_what_was_written)
}

fn a_host_write_after_a_read_across_queues(cx: &Context) -> Checked {
    across_queues(cx, uploads_what_was_read)
}

fn a_chain_of_every_command(cx: &Context) -> Checked {
    let a = cx.zeros(3)?;
    let b = cx.zeros(3)?;
    cx.queue.fill(&a, 2)?;
    cx.affine(&cx.queue, &a, 3, 1)?;
    cx.queue.copy(&a, &b)?;
    cx.queue.write(&a.slice(1..)?, &[10, 20])?;
    cx.add(&cx.queue, &a, &b, &b)?;
    cx.queue.fill(&a, 0)?;
    cx.expect(&b, &[14, 17, 27])
}

/// Applies `count` steps that do not commute, on the queues in turn.
fn chain(cx: &Context, queues: &[Queue], count: usize) -> Checked {
    let x = cx.zeros(1)?;
    let mut model = 0u32;
    for (step, queue) in (0..count as u32).zip(queues.iter().cycle()) {
        cx.affine(queue, &x, 3, step)?;
        model = model.wrapping_mul(3).wrapping_add(step);
    }
    cx.expect(&x, &[model])
}

fn a_chain_across_many_batches(cx: &Context) -> Checked {
    chain(cx, std::slice::from_ref(&cx.queue), cx.size(5000, 1100))
}

fn a_buffer_goes_back_and_forth(cx: &Context) -> Checked {
    chain(cx, &[cx.device.create_queue()?, cx.device.create_queue()?, cx.queue.clone()], 200)
}

fn views_that_overlap_in_part(cx: &Context) -> Checked {
    let step = cx.aligned_words();
    let arena = cx.zeros(3 * step)?;
    cx.slow_increment(&cx.queue, &cx.zeros(0)?, &arena.slice(..2 * step)?)?;
    cx.affine(&cx.queue, &arena.slice(step..)?, 5, 2)?;
    cx.expect(&arena, &[vec![1; step], vec![7; step], vec![2; step]].concat())
}

fn a_host_read_on_another_queue(cx: &Context) -> Checked {
    let producer = cx.device.create_queue()?;
    let sink = cx.zeros(2)?;
    cx.slow_increment(&producer, &cx.counting(2)?, &sink)?;
    same(&cx.queue.read_async(&sink)?.wait()?, &[2, 3])
}

fn a_writer_follows_every_reader(cx: &Context) -> Checked {
    let source = cx.counting(1)?;
    let mut readers = Vec::new();
    for _ in 0..3 {
        let queue = cx.device.create_queue()?;
        let sink = cx.zeros(1)?;
        cx.slow_increment(&queue, &source, &sink)?;
        readers.push((queue, sink));
    }
    cx.affine(&cx.queue, &source, 0, 40)?;
    cx.expect(&source, &[40])?;
    readers.iter().try_for_each(|(_, sink)| cx.expect(sink, &[2]))
}

fn order_passes_through_a_third_queue(cx: &Context) -> Checked {
    let queues = [cx.device.create_queue()?, cx.device.create_queue()?, cx.device.create_queue()?];
    let source = cx.counting(1)?;
    let x = cx.zeros(1)?;
    cx.slow_increment(&queues[0], &source, &x)?;
    queues[1].copy(&x, &source)?;
    cx.affine(&queues[2], &source, 10, 0)?;
    cx.expect(&source, &[20])
}

/// The consumer shares no buffer with the producer, so only the event orders them.
fn an_event_joins_two_queues(cx: &Context) -> Checked {
    let producer = cx.device.create_queue()?;
    let sink = cx.zeros(1)?;
    cx.slow_increment(&producer, &cx.zeros(1)?, &sink)?;
    let produced = producer.event()?;
    cx.queue.wait_for(&produced)?;
    cx.queue.fill(&cx.zeros(1)?, 1)?;
    cx.queue.wait()?;
    crate::check::equal(produced.poll()?, hal_core::EventState::Complete)
}

fn a_dropped_queue_still_comes_first(cx: &Context) -> Checked {
    let x = cx.zeros(1)?;
    cx.slow_increment(&*cx.device.create_queue()?, &cx.counting(1)?, &x)?;
    for step in 0..40 {
        cx.affine(&*cx.device.create_queue()?, &x, 1, step)?;
    }
    cx.expect(&x, &[2 + 780])
}

fn parts_of_an_arena_on_different_queues(cx: &Context) -> Checked {
    let step = cx.aligned_words();
    let other = cx.device.create_queue()?;
    let arena = cx.zeros(2 * step)?;
    for _ in 0..20 {
        cx.affine(&cx.queue, &arena.slice(..step)?, 1, 1)?;
        cx.affine(&other, &arena.slice(step..)?, 1, 2)?;
    }
    cx.expect(&arena, &[vec![20; step], vec![40; step]].concat())
}

fn a_random_program_matches_its_model(cx: &Context) -> Checked {
    const PARTS: usize = 4;

    let mut random = fastrand::Rng::with_seed(7);
    let step = cx.aligned_words();
    let queues = [cx.queue.clone(), cx.device.create_queue()?, cx.device.create_queue()?];
    let arenas = [cx.zeros(PARTS * step)?, cx.zeros(PARTS * step)?];
    let mut models = [vec![0u32; PARTS * step], vec![0; PARTS * step]];
    for _ in 0..cx.size(1500, 200) {
        let queue = &queues[random.usize(..3)];
        let parts = random.usize(1..=2);
        let value = random.u32(..);
        let mut pick = || {
            let arena = random.usize(..2);
            let start = random.usize(..=PARTS - parts) * step;
            (arena, start..start + parts * step)
        };
        let (arena, range) = pick();
        let (other, other_range) = pick();
        let view: Buffer<u32> = arenas[arena].slice(range.clone())?;
        let source = arenas[other].slice(other_range.clone())?;
        let is_disjoint =
            arena != other || range.end <= other_range.start || other_range.end <= range.start;
        let before = models[other][other_range].to_vec();
        let model = &mut models[arena][range];
        match random.u32(..12) {
            0 => same(&queue.read(&view)?, model)?,
            1 => queue.flush()?,
            2 => queue.fill(&view, value).map(|()| model.fill(value))?,
            3 => queue.write(&view, &before).map(|()| model.copy_from_slice(&before))?,
            4 | 5 if is_disjoint => {
                queue.copy(&source, &view).map(|()| model.copy_from_slice(&before))?
            }
            6 | 7 if is_disjoint => {
                cx.add(queue, &source, &view, &view)?;
                model.iter_mut().zip(before).for_each(|(x, addend)| *x = x.wrapping_add(addend));
            }
            _ => {
                cx.affine(queue, &view, 3, value)?;
                model.iter_mut().for_each(|x| *x = x.wrapping_mul(3).wrapping_add(value));
            }
        }
    }
    arenas.iter().zip(&models).try_for_each(|(arena, model)| cx.expect(arena, model))
}
