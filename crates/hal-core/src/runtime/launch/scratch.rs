//! Short lists that live for one launch, on the stack.

use std::mem::MaybeUninit;

/// Room on the stack for a list of up to `N` items.
#[inline(always)]
pub(super) fn stack_room<T, const N: usize>() -> [MaybeUninit<T>; N] {
    [const { MaybeUninit::uninit() }; N]
}

/// A list in borrowed room, whose length is bounded beforehand.
///
/// A `SmallVec` asks at each use whether it has moved to the heap, which came to a fifth of a launch. Here
/// that is asked once.
pub(super) struct List<'a, T> {
    items: &'a mut [MaybeUninit<T>],
    len: usize,
}

impl<'a, T: Copy> List<'a, T> {
    /// An empty list for up to `capacity` items: in `stack` if they fit there, and otherwise in `heap`.
    #[inline(always)]
    pub(super) fn new(
        capacity: usize,
        stack: &'a mut [MaybeUninit<T>],
        heap: &'a mut Vec<T>,
    ) -> Self {
        let items = stack.get_mut(..capacity).unwrap_or_else(|| {
            heap.reserve_exact(capacity);
            &mut heap.spare_capacity_mut()[..capacity]
        });
        Self { items, len: 0 }
    }
    #[inline]
    pub(super) fn push(&mut self, item: T) {
        self.items[self.len].write(item);
        self.len += 1;
    }

    #[inline]
    pub(super) fn into_slice(self) -> &'a mut [T] {
        // SAFETY: `push` has written each of the first `len` items.
        unsafe { self.items[..self.len].assume_init_mut() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_has_what_was_pushed_on_either_side_of_the_bound() {
        for capacity in 0..9 {
            let mut stack = stack_room::<usize, 4>();
            let mut heap = Vec::new();
            let mut list = List::new(capacity, &mut stack, &mut heap);
            let items: Vec<_> = (0..capacity - capacity % 2).collect();
            for &item in &items {
                list.push(item);
            }
            assert_eq!(list.into_slice(), items);
            assert_eq!(heap.capacity() > 0, capacity > 4);
        }
    }
}
