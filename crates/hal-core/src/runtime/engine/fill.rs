//! Filling a range with a pattern of any size, although drivers fill only aligned words.

use smallvec::SmallVec;

use super::allocation::Access;
use super::sink::Sink;
use super::staging::BLOCK_BYTES;
use crate::Result;
use crate::contract::driver::Command;

/// About how much of a pattern is uploaded before copies take over.
const SEED_BYTES: usize = 16 << 10;

/// Repeats a nonempty `pattern` over `target`, whose size is a multiple of it.
///
/// # Safety
///
/// The current command declared that it writes `target`.
pub(crate) unsafe fn fill(sink: &mut dyn Sink, target: &Access<'_>, pattern: &[u8]) -> Result<()> {
    let byte_at = |index: u64| pattern[(index % pattern.len() as u64) as usize];
    let repeats_every_word =
        (0..pattern.len() as u64).all(|index| byte_at(index) == byte_at(index + 4));
    // The head is what lies before the first aligned word, and the body is all the whole words after it.
    let head = (target.offset.wrapping_neg() % 4).min(target.bytes);
    let body = (target.bytes - head) & !3;
    if !repeats_every_word || body == 0 {
        // SAFETY: the caller declared the target.
        return unsafe { fill_by_doubling(sink, target, pattern) };
    }
    let word = u32::from_ne_bytes([0, 1, 2, 3].map(|index| byte_at(head + index)));
    // SAFETY: the body lies in the target, and is of aligned words.
    unsafe { sink.encode(&Command::Fill(target.part(head, body).region(), word)) }?;
    for edge in [0..head, head + body..target.bytes] {
        let data: SmallVec<[u8; 4]> = edge.clone().map(byte_at).collect();
        if !data.is_empty() {
            // SAFETY: the edge lies in the target.
            unsafe { sink.upload(&target.part(edge.start, data.len() as u64), &data) }?;
        }
    }
    Ok(())
}

/// Uploads the start of the result, and then copies all that is done to behind itself until the end.
///
/// # Safety
///
/// As for [`fill`].
unsafe fn fill_by_doubling(sink: &mut dyn Sink, target: &Access<'_>, pattern: &[u8]) -> Result<()> {
    let all_copies = target.bytes / pattern.len() as u64;
    let seed_copies = all_copies.min(SEED_BYTES.div_ceil(pattern.len()) as u64);
    let mut done = 0;
    for chunk in pattern.repeat(seed_copies as usize).chunks(BLOCK_BYTES) {
        // SAFETY: the seed is no longer than the target.
        unsafe { sink.upload(&target.part(done, chunk.len() as u64), chunk) }?;
        done += chunk.len() as u64;
    }
    while done < target.bytes {
        let bytes = done.min(target.bytes - done);
        let copy = Command::Copy(target.part(0, bytes).region(), target.part(done, bytes).region());
        sink.barrier();
        // SAFETY: both ranges lie in the target, and the first ends no later than the second starts.
        unsafe { sink.encode(&copy) }?;
        done += bytes;
    }
    Ok(())
}
