//! What private variables are known to hold.

use std::collections::BTreeMap;

use super::facts::Facts;
use super::range::Range;
use crate::ir::{MemoryId, Scalar, Value};

/// An element of a private variable.
pub(super) type Place = (MemoryId, u64);

#[derive(Clone, Copy)]
pub(super) struct Held {
    /// The value that it equals, if one is in scope.
    pub(super) value: Option<Value>,
    pub(super) range: Range,
    ty: Scalar,
}

/// A place that is absent may hold anything.
#[derive(Clone, Default)]
pub(super) struct Contents(BTreeMap<Place, Held>);

impl Contents {
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn get(&self, place: Place) -> Option<Held> {
        self.0.get(&place).copied()
    }

    pub(super) fn set(&mut self, place: Place, value: Value) {
        self.0
            .insert(place, Held { value: Some(value), range: Range::all(value.ty), ty: value.ty });
    }

    pub(super) fn forget(&mut self, memory: MemoryId) {
        self.0.extract_if((memory, 0)..=(memory, u64::MAX), |_, _| true).for_each(drop);
    }

    /// What stays true once the facts are forgotten, and the values that `is_lost` picks.
    pub(super) fn outliving(&self, facts: &Facts, is_lost: impl Fn(Place, Value) -> bool) -> Self {
        let outlive = |(&place, held): (&Place, &Held)| {
            let range = held.value.map_or(held.range, |it| facts.range(it).within(held.range));
            let value = held.value.filter(|&value| !is_lost(place, value));
            (value.is_some() || range != Range::all(held.ty))
                .then_some((place, Held { value, range, ..*held }))
        };
        Self(self.0.iter().filter_map(outlive).collect())
    }

    /// Keeps what is true of `other` too.
    pub(super) fn join(&mut self, other: &Self) {
        self.0.retain(|place, held| {
            let Some(other) = other.0.get(place) else { return false };
            held.value = held.value.filter(|_| held.value == other.value);
            held.range = held.range.union(other.range);
            true
        });
    }

    /// The same for a loop's head and its end. Returns whether anything had to be given up.
    pub(super) fn widen(&mut self, end: &Self) -> bool {
        let mut has_changed = false;
        self.0.retain(|place, held| {
            let (value, range) =
                end.0.get(place).map_or((None, Range::all(held.ty)), |it| (it.value, it.range));
            let (value, range) =
                (held.value.filter(|_| held.value == value), held.range.widened(range, held.ty));
            has_changed |= (value, range) != (held.value, held.range);
            (held.value, held.range) = (value, range);
            value.is_some() || range != Range::all(held.ty)
        });
        has_changed
    }

    /// Widens the places that `is_chosen` picks to the ranges that they had in `earlier`.
    pub(super) fn resume(&mut self, earlier: &Self, is_chosen: impl Fn(Place) -> bool) {
        for (&place, held) in self.0.iter_mut().filter(|(place, _)| is_chosen(**place)) {
            let all = Range::all(held.ty);
            let range = earlier.0.get(&place).map_or(all, |it| it.range);
            // Only an end that the loop moved is taken over; the other may be new this time.
            held.range.least = if range.least == all.least { all.least } else { held.range.least };
            held.range.most = if range.most == all.most { all.most } else { held.range.most };
        }
    }
}

/// Adds a way into a point. `None` is a point that nothing reaches.
pub(super) fn join(into: &mut Option<Contents>, other: Option<Contents>) {
    match (into.as_mut(), other) {
        (Some(contents), Some(other)) => contents.join(&other),
        (None, other) => *into = other,
        (_, None) => {}
    }
}
