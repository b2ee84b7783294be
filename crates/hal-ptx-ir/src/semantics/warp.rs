//! The parts of warp instructions that do not depend on how lanes are scheduled.

use crate::ir::{Form, Modifier};

pub const WARP_SIZE: usize = 32;

/// A set of lanes.
pub type Mask = u32;

#[inline]
pub fn lanes(mut mask: Mask) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % WARP_SIZE);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// The same for a test that is cheap and harmless in any lane, so can be vectorised.
#[inline]
pub fn lanes_with(among: Mask, values: &[u64; WARP_SIZE], test: impl Fn(u64) -> bool) -> Mask {
    if values.iter().fold(true, |all, &value| all & test(value)) {
        among
    } else {
        lanes_where(among, |lane| test(values[lane]))
    }
}

/// The lowest of some lanes.
#[inline]
pub fn first_lane(mask: Mask) -> usize {
    mask.trailing_zeros() as usize % WARP_SIZE
}

#[inline]
pub fn lanes_where(among: Mask, mut test: impl FnMut(usize) -> bool) -> Mask {
    lanes(among).fold(0, |mask, lane| mask | Mask::from(test(lane)) << lane)
}

/// The lane that `shfl` reads for `lane`, given its `b` and `c`. Out of range, it is `None`, and
/// the lane keeps its own value.
pub fn shuffle_source(form: &Form, lane: u32, b: u64, c: u64) -> Option<u32> {
    let (lane, b) = (lane as i32, b as i32 & 31);
    let (clamp, segment) = (c as i32 & 31, c as i32 >> 8 & 31);
    let bound = (lane & segment) | (clamp & !segment);
    let source = match form.which(&[Modifier::Up, Modifier::Down, Modifier::Bfly]) {
        Some(Modifier::Up) => return (lane - b >= bound).then_some((lane - b) as u32),
        Some(Modifier::Down) => lane + b,
        Some(_) => lane ^ b,
        None => (lane & segment) | (b & !segment),
    };
    (source <= bound).then_some(source as u32)
}

/// The result of `vote` among `members`, of which `ayes` have a true predicate.
pub fn vote(form: &Form, members: u32, ayes: u32) -> u64 {
    let ayes = ayes & members;
    match form.which(&[Modifier::Ballot, Modifier::All, Modifier::Any]) {
        Some(Modifier::Ballot) => ayes.into(),
        Some(Modifier::All) => (ayes == members).into(),
        Some(_) => (ayes != 0).into(),
        None => (ayes == members || ayes == 0).into(),
    }
}
