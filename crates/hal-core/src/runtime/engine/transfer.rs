//! Moving bytes between host and device: in place where the memory allows, else through staging.

use std::collections::VecDeque;
use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::sync::Arc;

use smallvec::SmallVec;

use super::allocation::State;
use super::latch::Latched;
use super::staging::BLOCK_BYTES;
use super::{Access, Lane, Lanes, Sink, Staged};
use crate::Result;
use crate::driver::{Command, MemoryTraits};

/// How many blocks of a large read are in flight while the host copies an earlier one out.
const READ_AHEAD: usize = 4;

type Pending = SmallVec<[(Arc<Lane>, u64); 2]>;

fn blocks<'a>(access: &Access<'a>) -> impl Iterator<Item = Access<'a>> {
    let (access, block) = (*access, BLOCK_BYTES as u64);
    (0..access.bytes)
        .step_by(BLOCK_BYTES)
        .map(move |at| access.part(at, block.min(access.bytes - at)))
}

fn ticks_for(access: &Access<'_>) -> u64 {
    1 + access.bytes.div_ceil(BLOCK_BYTES as u64)
}

impl Lanes {
    /// Locks an allocation for the host, and lists the unfinished work that the access must follow.
    fn lock_for_host<'a>(&self, access: &Access<'a>) -> Result<(Latched<'a, State>, Pending)> {
        let state = access.allocation.lock();
        state.check_unmapped(access)?;
        let mut latest = SmallVec::<[(u32, u64); 2]>::new();
        let (range, write) = state.footprint(access);
        state.uses.conflicts(range, write, |lane, tick| {
            match latest.iter_mut().find(|entry| entry.0 == lane) {
                Some(entry) => entry.1 = entry.1.max(tick),
                None => latest.push((lane, tick)),
            }
        });
        let lanes = latest.into_iter().map(|(lane, tick)| (self.get(lane), tick));
        Ok((state, lanes.filter(|(lane, tick)| lane.progress.completed() < *tick).collect()))
    }

    /// Blocks until the work that an access conflicts with has ended.
    fn wait_for_conflicts(&self, access: &Access<'_>) -> Result<()> {
        let (state, pending) = self.lock_for_host(access)?;
        drop(state);
        pending.iter().try_for_each(|(lane, tick)| lane.wait(*tick))
    }

    /// Waits for a range that a map holds, and returns its host address if it has one.
    pub(crate) fn map_in_place(&self, access: &Access<'_>) -> Result<Option<NonNull<u8>>> {
        let Some(base) = access.allocation.memory.mapping() else { return Ok(None) };
        self.wait_for_conflicts(access)?;
        let mut state = access.allocation.lock();
        if std::mem::take(&mut state.owes_zeros) {
            // SAFETY: the mapping covers the allocation. While it owes zeros, every access covers all
            // of it and settles them under this lock, so nothing else is using it.
            unsafe { base.write_bytes(0, access.allocation.bytes as usize) };
        }
        drop(state);
        // Since the first wait, a command on another range may have taken on the clearing of all of it.
        self.wait_for_conflicts(access)?;
        // SAFETY: the range lies in the mapping.
        Ok(Some(unsafe { base.add(access.offset as usize) }))
    }

    /// Writes `data`, which is as long as `target`, in program order and without waiting for it.
    pub(crate) fn write(&self, lane: &Lane, target: &Access<'_>, data: &[u8]) -> Result<()> {
        let _span = tracing::trace_span!("write", bytes = data.len()).entered();
        let allocation = target.allocation;
        let is_large = data.len() >= BLOCK_BYTES;
        // Writing through the driver may wait for the device, which a small write must not.
        if allocation.traits.contains(MemoryTraits::DIRECT_WRITE)
            && (is_large || allocation.memory.mapping().is_some())
        {
            if is_large {
                lane.progress.poll()?;
            }
            let (mut state, pending) = self.lock_for_host(target)?;
            if pending.is_empty() && (!state.owes_zeros || target.overwrites_allocation()) {
                // SAFETY: no work or map is using the range, and the lock keeps new ones out.
                unsafe { allocation.memory.write(target.offset, data) }?;
                state.owes_zeros = false;
                return Ok(());
            }
        }
        // SAFETY: the command declares the target.
        self.issue(lane, &[*target], ticks_for(target), |stream| unsafe {
            stream.upload(target, data)
        })
    }

    /// [`write`](Self::write) for a drop, which must not wait behind work that may never end. So on a busy
    /// device all of `data` is staged at once, past the bound on work in flight.
    pub(crate) fn write_back(&self, lane: &Lane, target: &Access<'_>, data: &[u8]) -> Result<()> {
        if self.are_idle() {
            return self.write(lane, target, data);
        }
        self.issue_on(lane, lane.stream.lock(), &[*target], 1, |stream| {
            let mut parts = blocks(target).zip(data.chunks(BLOCK_BYTES));
            // SAFETY: the command declares the target.
            parts.try_for_each(|(part, data)| unsafe { stream.upload(&part, data) })
        })
    }

    /// Fills all of `out`, which is as long as `source`, and starts the lane's work.
    pub(crate) fn read(
        &self,
        lane: &Lane,
        source: &Access<'_>,
        out: &mut [MaybeUninit<u8>],
    ) -> Result<()> {
        let _span = tracing::trace_span!("read", bytes = out.len()).entered();
        let allocation = source.allocation;
        let direct = allocation.traits.contains(MemoryTraits::DIRECT_READ);
        // A small read that needs the driver is quicker queued behind the work than sent after it.
        if out.len() > BLOCK_BYTES || (direct && allocation.memory.mapping().is_some()) {
            lane.flush()?;
            self.wait_for_conflicts(source)?;
        }
        if direct {
            let (state, pending) = self.lock_for_host(source)?;
            if pending.is_empty() {
                if state.owes_zeros {
                    out.fill(MaybeUninit::new(0));
                } else {
                    // SAFETY: nothing is writing the range, and the lock keeps new writers out.
                    unsafe { allocation.memory.read(source.offset, out) }?;
                }
                drop(state);
                return if lane.has_open_batch() { lane.flush().map(drop) } else { Ok(()) };
            }
        }
        self.read_staged(lane, source, out)
    }

    fn read_staged(
        &self,
        lane: &Lane,
        source: &Access<'_>,
        out: &mut [MaybeUninit<u8>],
    ) -> Result<()> {
        let mut ahead = VecDeque::new();
        let collect = |(tick, staged, out): (u64, Staged, &mut [MaybeUninit<u8>])| {
            lane.progress.wait(tick)?;
            // SAFETY: the batch with the download has ended.
            unsafe { staged.load(out) }
        };
        self.issue(lane, &[*source], ticks_for(source), |stream| {
            for (part, out) in blocks(source).zip(out.chunks_mut(BLOCK_BYTES)) {
                if ahead.len() == READ_AHEAD {
                    ahead.pop_front().map_or(Ok(()), collect)?;
                }
                // SAFETY: the command declares the source.
                let staged = unsafe { stream.download(&part) }?;
                let is_last = part.range().end == source.range().end;
                let tick = if is_last { stream.flush()? } else { stream.flush_part(source)? };
                ahead.push_back((tick, staged, out));
            }
            Ok(())
        })?;
        ahead.into_iter().try_for_each(collect)
    }

    /// Issues copies of `source` to staging memory, whose pieces hold it once the lane gets there.
    pub(crate) fn download(&self, lane: &Lane, source: &Access<'_>) -> Result<Vec<Staged>> {
        self.issue(lane, &[*source], 1, |stream| {
            // SAFETY: the command declares the source.
            blocks(source).map(|part| unsafe { stream.download(&part) }).collect()
        })
    }
}

/// Repeats a nonempty `pattern` over `target`, whose size is a multiple of it.
///
/// Drivers fill aligned words. Anything else is a short upload, doubled by copies.
///
/// # Safety
///
/// The current command declared that it writes `target`.
pub(crate) unsafe fn fill(sink: &mut dyn Sink, target: &Access<'_>, pattern: &[u8]) -> Result<()> {
    const SEED_BYTES: usize = 16 << 10;

    let byte = |index: u64| pattern[(index % pattern.len() as u64) as usize];
    let repeats_every_word = (0..pattern.len() as u64).all(|index| byte(index) == byte(index + 4));
    let head = (target.offset.wrapping_neg() % 4).min(target.bytes);
    let body = (target.bytes - head) & !3;
    // SAFETY: every step lies in `target`, fills are of aligned words, and each copy's target
    // starts where its source ends.
    unsafe {
        if repeats_every_word && body > 0 {
            let word = [0, 1, 2, 3].map(|index| byte(head + index));
            sink.encode(&Command::Fill(
                target.part(head, body).region(),
                u32::from_ne_bytes(word),
            ))?;
            for edge in [0..head, head + body..target.bytes] {
                let data: SmallVec<[u8; 4]> = edge.clone().map(byte).collect();
                if !data.is_empty() {
                    sink.upload(&target.part(edge.start, data.len() as u64), &data)?;
                }
            }
            return Ok(());
        }
        let copies =
            (target.bytes / pattern.len() as u64).min(SEED_BYTES.div_ceil(pattern.len()) as u64);
        let seed = pattern.repeat(copies as usize);
        let mut done = 0;
        for chunk in seed.chunks(BLOCK_BYTES) {
            sink.upload(&target.part(done, chunk.len() as u64), chunk)?;
            done += chunk.len() as u64;
        }
        while done < target.bytes {
            let bytes = done.min(target.bytes - done);
            sink.barrier();
            sink.encode(&Command::Copy(
                target.part(0, bytes).region(),
                target.part(done, bytes).region(),
            ))?;
            done += bytes;
        }
    }
    Ok(())
}
