//! Sets of lanes, and the parts of warp instructions that do not depend on how lanes are scheduled.

use crate::ir::{Form, Modifier};

/// How many threads a warp has. Each is one of its lanes.
pub const WARP_SIZE: usize = 32;

/// A set of a warp's lanes, with a bit for each.
pub type Mask = u32;

/// The lanes of a mask, from the lowest.
#[inline]
pub fn lanes(mut mask: Mask) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| first_lane(mask));
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// The lowest lane of a mask, or 0 if it is empty.
#[inline]
pub fn first_lane(mask: Mask) -> usize {
    // The remainder also tells the compiler that the lane is in bounds.
    mask.trailing_zeros() as usize % WARP_SIZE
}

/// Those of the lanes `among` that pass a test.
#[inline]
pub fn lanes_where(among: Mask, mut test: impl FnMut(usize) -> bool) -> Mask {
    lanes(among).fold(0, |mask, lane| mask | (Mask::from(test(lane)) << lane))
}

/// Those of the lanes `among` whose value passes a test that nearly all values pass.
///
/// The test is first run on every lane, so that it vectorises. It must be harmless for any value.
#[inline]
pub fn lanes_with(among: Mask, values: &[u64; WARP_SIZE], test: impl Fn(u64) -> bool) -> Mask {
    if values.iter().fold(true, |all, &value| all & test(value)) {
        among
    } else {
        lanes_where(among, |lane| test(values[lane]))
    }
}

/// The lane that `shfl` reads for `lane`, given its operands `b` and `c`.
///
/// It is `None` if that is out of range, and `lane` then keeps its own value.
#[inline]
pub fn shuffle_source(form: &Form, lane: u32, b: u64, c: u64) -> Option<u32> {
    let lane = lane as i32;
    let b = b as i32 & 31;
    let clamp = c as i32 & 31;
    let segment_mask = (c as i32 >> 8) & 31;
    let segment_start = lane & segment_mask;
    // This is the lowest lane that may be read for `.up`, and the highest for the other modes.
    let bound = segment_start | (clamp & !segment_mask);
    let mode = form.which(&[Modifier::Up, Modifier::Down, Modifier::Bfly]);
    let source = match mode {
        Some(Modifier::Up) => lane - b,
        Some(Modifier::Down) => lane + b,
        Some(_) => lane ^ b,
        None => segment_start | (b & !segment_mask),
    };
    let is_in_range = if mode == Some(Modifier::Up) { source >= bound } else { source <= bound };
    is_in_range.then_some(source as u32)
}

/// The result of `vote` among `members`, where `true_lanes` have a true predicate.
pub fn vote(form: &Form, members: Mask, true_lanes: Mask) -> u64 {
    let ballot = true_lanes & members;
    match form.which(&[Modifier::Ballot, Modifier::All, Modifier::Any]) {
        Some(Modifier::Ballot) => ballot.into(),
        Some(Modifier::All) => (ballot == members).into(),
        Some(_) => (ballot != 0).into(),
        // This is `.uni`.
        None => (ballot == members || ballot == 0).into(),
    }
}
