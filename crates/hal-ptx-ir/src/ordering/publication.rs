//! What clusters tell each other through flags in global memory.
//!
//! A flag that every block of a launch counts at hears from all of them, and a chain of flags passes that on
//! again and again. So [`Publications`] is a persistent trie: a copy is one pointer, and a join visits only
//! the nodes in which two differ.

use std::rc::Rc;

use super::access::Scope;

/// How many bits of a cluster's id choose a node's child.
const DIGIT_BITS: u32 = 3;
const FAN_OUT: usize = 1 << DIGIT_BITS;

/// A time for each [`Scope`].
pub(super) type ScopeTimes = [u32; Scope::Device as usize + 1];

/// What one cluster has released.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Publication {
    pub(super) cluster: u32,
    /// For each warp, the time before which its accesses are released to the threads of each scope.
    pub(super) times: Box<[ScopeTimes]>,
    /// The same for strong accesses, to all threads. The write to a flag comes after its fence.
    pub(super) strong_time: u32,
}

impl Publication {
    fn joined(&self, other: &Self) -> Self {
        let later = |(a, b): (&ScopeTimes, &ScopeTimes)| std::array::from_fn(|it| a[it].max(b[it]));
        Self {
            cluster: self.cluster,
            times: self.times.iter().zip(&other.times).map(later).collect(),
            strong_time: self.strong_time.max(other.strong_time),
        }
    }
}

#[derive(Debug)]
enum Node {
    Leaf(Publication),
    Branch([Publications; FAN_OUT]),
}

/// At most one publication of each cluster.
#[derive(Clone, Debug, Default)]
pub(super) struct Publications(Option<Rc<Node>>);

fn digit(cluster: u32, depth: u32) -> usize {
    (cluster >> (depth * DIGIT_BITS)) as usize % FAN_OUT
}

impl Publications {
    pub(super) fn of(publication: Publication) -> Self {
        Self(Some(Rc::new(Node::Leaf(publication))))
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub(super) fn get(&self, cluster: u32) -> Option<&Publication> {
        let mut node = self.0.as_deref()?;
        let mut depth = 0;
        loop {
            match node {
                Node::Leaf(leaf) => return (leaf.cluster == cluster).then_some(leaf),
                Node::Branch(children) => node = children[digit(cluster, depth)].0.as_deref()?,
            }
            depth += 1;
        }
    }

    /// Makes it cover all that `other` does.
    #[inline]
    pub(super) fn join(&mut self, other: &Self) {
        if !other.is_empty() {
            *self = self.joined(other, 0);
        }
    }

    fn is_same(&self, other: &Self) -> bool {
        self.0.as_ref().map(Rc::as_ptr) == other.0.as_ref().map(Rc::as_ptr)
    }

    fn children(&self, depth: u32) -> [Self; FAN_OUT] {
        let mut children = <[Self; FAN_OUT]>::default();
        match self.0.as_deref() {
            Some(Node::Branch(own)) => children.clone_from(own),
            Some(Node::Leaf(leaf)) => children[digit(leaf.cluster, depth)] = self.clone(),
            None => {}
        }
        children
    }

    /// Wherever one side covers the other, the result has that side's own node, so that later joins are quick.
    fn joined(&self, other: &Self, depth: u32) -> Self {
        let (Some(own), Some(others)) = (&self.0, &other.0) else {
            return if self.is_empty() { other.clone() } else { self.clone() };
        };
        if Rc::ptr_eq(own, others) {
            return self.clone();
        }
        if let (Node::Leaf(a), Node::Leaf(b)) = (&**own, &**others)
            && a.cluster == b.cluster
        {
            return match a.joined(b) {
                both if both == *b => other.clone(),
                both if both == *a => self.clone(),
                both => Self::of(both),
            };
        }
        let sides = [other, self].map(|side| (side, side.children(depth)));
        let children: [Self; FAN_OUT] =
            std::array::from_fn(|index| sides[1].1[index].joined(&sides[0].1[index], depth + 1));
        let covering =
            sides.iter().find(|(_, own)| own.iter().zip(&children).all(|(a, b)| a.is_same(b)));
        match covering {
            Some(&(side, _)) => side.clone(),
            None => Self(Some(Rc::new(Node::Branch(children)))),
        }
    }
}

/// A flag in global memory.
#[derive(Debug)]
pub(super) struct GlobalFlag {
    /// What has been released to it since it was last stored to.
    pub(super) released: Publications,
    /// The cluster that released all that, unless there were several.
    pub(super) writer: Option<u32>,
}
