//! The graph of one function. An edge says that a value or a place in the control flow depends on another.

use crate::source::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Node(u32);

impl Node {
    /// What reaches this may differ between the threads of the scope.
    pub(super) const VARYING: Self = Self(0);
    /// It is the control flow where the function starts.
    pub(super) const START: Self = Self(1);
    /// It is the contents of all read-only buffers.
    pub(super) const BUFFERS: Self = Self(2);
}

/// Why a node depends on those that it does, as a step in the explanation of an error.
pub(super) type Reason = (Span, &'static str);

pub(super) struct Graph {
    edges: Vec<Vec<Node>>,
    reasons: Vec<Option<Reason>>,
}

impl Graph {
    pub(super) fn new() -> Self {
        Self { edges: vec![Vec::new(); 3], reasons: vec![None; 3] }
    }

    pub(super) fn size(&self) -> usize {
        self.edges.len()
    }

    pub(super) fn add(&mut self, dependencies: Vec<Node>) -> Node {
        self.edges.push(dependencies);
        self.reasons.push(None);
        Node(self.edges.len() as u32 - 1)
    }

    pub(super) fn explained(&mut self, dependencies: Vec<Node>, reason: Reason) -> Node {
        let node = self.add(dependencies);
        self.reasons[node.0 as usize] = Some(reason);
        node
    }

    /// A node that depends on all of these, which is one of them if they are all the same.
    pub(super) fn join(&mut self, mut nodes: Vec<Node>) -> Node {
        nodes.dedup();
        if let [only] = nodes[..] { only } else { self.add(nodes) }
    }

    pub(super) fn connect(&mut self, from: Node, to: Node) {
        self.edges[from.0 as usize].push(to);
    }

    /// Finds all that some nodes depend on, each by a shortest chain.
    pub(super) fn search(&self, starts: impl IntoIterator<Item = Node>) -> Search<'_> {
        let mut search =
            Search { graph: self, parents: vec![None; self.size()], steps: self.size() };
        let mut queue = Vec::new();
        for start in starts {
            search.parents[start.0 as usize] = Some(start);
            queue.push(start);
        }
        let mut next = 0;
        while let Some(&node) = queue.get(next) {
            next += 1;
            for &dependency in &self.edges[node.0 as usize] {
                search.steps += 1;
                search.parents[dependency.0 as usize].get_or_insert_with(|| {
                    queue.push(dependency);
                    node
                });
            }
        }
        search
    }
}

pub(super) struct Search<'a> {
    graph: &'a Graph,
    /// The node from which each was reached. A start is its own.
    parents: Vec<Option<Node>>,
    pub(super) steps: usize,
}

/// The way from a start of a search to a node that it depends on.
pub(super) struct Chain {
    pub(super) start: Node,
    pub(super) reasons: Vec<Reason>,
}

impl Search<'_> {
    pub(super) fn reaches(&self, node: Node) -> bool {
        self.parents[node.0 as usize].is_some()
    }

    pub(super) fn chain_to(&self, end: Node) -> Option<Chain> {
        let mut reasons = Vec::new();
        let mut node = end;
        loop {
            reasons.extend(self.graph.reasons[node.0 as usize]);
            let parent = self.parents[node.0 as usize]?;
            if parent == node {
                reasons.reverse();
                return Some(Chain { start: node, reasons });
            }
            node = parent;
        }
    }
}
