//! What the private variables are known to hold at a point.

use std::collections::BTreeMap;

use super::facts::Facts;
use super::range::Range;
use crate::ir::{MemoryId, Scalar, Value};

/// One scalar of a private variable.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Element {
    pub(super) variable: MemoryId,
    pub(super) offset: u64,
}

/// What is known of one element.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Contents {
    /// The value that it equals, if one is in scope.
    pub(super) value: Option<Value>,
    pub(super) range: Range,
    scalar: Scalar,
}

impl Contents {
    fn says_anything(&self) -> bool {
        self.value.is_some() || self.range != Range::full(self.scalar)
    }
}

/// An element that is absent may hold anything.
#[derive(Clone, Default)]
pub(super) struct Variables(BTreeMap<Element, Contents>);

impl Variables {
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn get(&self, element: Element) -> Option<Contents> {
        self.0.get(&element).copied()
    }

    pub(super) fn set(&mut self, element: Element, value: Value) {
        let scalar = value.scalar();
        self.0.insert(element, Contents { value: Some(value), range: Range::full(scalar), scalar });
    }

    pub(super) fn forget(&mut self, variable: MemoryId) {
        let elements = Element { variable, offset: 0 }..=Element { variable, offset: u64::MAX };
        self.0.extract_if(elements, |_, _| true).for_each(drop);
    }

    /// What stays true at a point where the present facts no longer hold, and the values that `is_lost` picks
    /// are out of scope. Each element keeps the range that its value has now.
    pub(super) fn outliving(
        &self,
        facts: &Facts,
        is_lost: impl Fn(Element, Value) -> bool,
    ) -> Self {
        let outlive = |(&element, contents): (&Element, &Contents)| {
            let range = match contents.value {
                Some(value) => facts.range(value).intersection(contents.range),
                None => contents.range,
            };
            let value = contents.value.filter(|&value| !is_lost(element, value));
            let contents = Contents { value, range, ..*contents };
            contents.says_anything().then_some((element, contents))
        };
        Self(self.0.iter().filter_map(outlive).collect())
    }

    /// Keeps only what is true of `other` too.
    pub(super) fn join(&mut self, other: &Self) {
        self.0.retain(|element, contents| {
            let Some(other) = other.0.get(element) else { return false };
            if contents.value != other.value {
                contents.value = None;
            }
            contents.range = contents.range.union(other.range);
            true
        });
    }

    /// Joins a loop's head with the end of a trip, by widening. Returns whether anything had to be given up.
    pub(super) fn widen(&mut self, end: &Self) -> bool {
        let mut has_changed = false;
        self.0.retain(|element, contents| {
            let before = *contents;
            let at_end = end.0.get(element);
            if at_end.and_then(|it| it.value) != contents.value {
                contents.value = None;
            }
            let range_at_end = at_end.map_or(Range::full(contents.scalar), |it| it.range);
            contents.range = contents.range.widened(range_at_end, contents.scalar);
            has_changed |= *contents != before;
            contents.says_anything()
        });
        has_changed
    }

    /// Widens the elements that `is_chosen` picks wherever an earlier visit to the same loop had to.
    pub(super) fn resume(&mut self, earlier: &Self, is_chosen: impl Fn(Element) -> bool) {
        for (&element, contents) in self.0.iter_mut().filter(|(element, _)| is_chosen(**element)) {
            let full = Range::full(contents.scalar);
            let range = earlier.get(element).map_or(full, |it| it.range);
            // Only an end that the loop moved is taken over, since the other may be new this time.
            if range.min == full.min {
                contents.range.min = full.min;
            }
            if range.max == full.max {
                contents.range.max = full.max;
            }
        }
    }
}

/// Adds another way into a point. `None` stands for a way that nothing takes.
pub(super) fn join(into: &mut Option<Variables>, other: Option<Variables>) {
    match (into.as_mut(), other) {
        (Some(variables), Some(other)) => variables.join(&other),
        (None, other) => *into = other,
        (Some(_), None) => {}
    }
}
