//! Short lists that live for one launch, on the stack.

use std::mem::MaybeUninit;

/// Room for one list, which is on the stack if it has at most `N` items.
///
/// A `SmallVec` asks at each use whether it has moved to the heap, which came to a fifth of a launch. Here the
/// length is bounded beforehand, so that is asked once.
pub(super) struct Scratch<T, const N: usize> {
    stack: [MaybeUninit<T>; N],
    heap: Option<Box<[MaybeUninit<T>]>>,
}

impl<T: Copy, const N: usize> Scratch<T, N> {
    #[inline]
    pub(super) fn new() -> Self {
        Self { stack: [const { MaybeUninit::uninit() }; N], heap: None }
    }

    /// An empty list that takes up to `capacity` items.
    #[inline]
    pub(super) fn list(&mut self, capacity: usize) -> List<'_, T> {
        let items = match self.stack.get_mut(..capacity) {
            Some(items) => items,
            None => self.heap.insert(Box::new_uninit_slice(capacity)),
        };
        List { items, len: 0 }
    }
}

pub(super) struct List<'a, T> {
    items: &'a mut [MaybeUninit<T>],
    len: usize,
}

impl<'a, T: Copy> List<'a, T> {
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
            let mut scratch = Scratch::<usize, 4>::new();
            let mut list = scratch.list(capacity);
            let items: Vec<_> = (0..capacity - capacity % 2).collect();
            for &item in &items {
                list.push(item);
            }
            assert_eq!(list.into_slice(), items);
            assert_eq!(scratch.heap.is_some(), capacity > 4);
        }
    }
}
