//! The parts of warp instructions that do not depend on how lanes are scheduled.

use crate::ir::{Form, Modifier};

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
