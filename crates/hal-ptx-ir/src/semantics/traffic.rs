//! What a warp's access costs the memory system: sectors of global memory, and turns at the banks of
//! shared memory.

use smallvec::SmallVec;

use super::{Mask, WARP_SIZE, lanes};

/// Global memory is read and written in aligned sectors of this size.
pub const SECTOR_BYTES: u64 = 32;

const BANKS: usize = 32;

/// The different values of `key` over some lanes, in rising order.
pub fn distinct(mask: Mask, key: impl Fn(usize) -> u64) -> SmallVec<[u64; WARP_SIZE]> {
    let mut values: SmallVec<[u64; WARP_SIZE]> = lanes(mask).map(key).collect();
    values.sort_unstable();
    values.dedup();
    values
}

/// For each phase of an access to shared memory, the most different words that it wants from one bank.
///
/// An access of 8 or 16 bytes is served in phases of a half or a quarter of the warp. A phase with no
/// conflict takes one turn, and one with no lanes is left out.
pub fn bank_turns(
    mask: Mask,
    addresses: &[u64; WARP_SIZE],
    bytes: u32,
) -> impl Iterator<Item = u32> {
    let phase_size = WARP_SIZE / (bytes as usize / 4).clamp(1, 4);
    let first_phase = Mask::MAX >> (WARP_SIZE - phase_size);
    let phases = (0..WARP_SIZE).step_by(phase_size).map(move |start| mask & first_phase << start);
    phases.filter(|&phase| phase != 0).map(|phase| {
        let mut words_by_bank = [0; BANKS];
        for word in distinct(phase, |lane| addresses[lane] / 4) {
            words_by_bank[word as usize % BANKS] += 1;
        }
        words_by_bank.into_iter().fold(0, u32::max)
    })
}
