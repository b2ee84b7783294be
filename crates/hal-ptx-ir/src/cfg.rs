//! A function's control-flow graph: its basic blocks, its loops and its post-dominators.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use crate::ir::{Function, Instruction, Module, Opcode, Operand};

/// How many steps finding post-dominators may take for each block and edge, before it gives up.
const MAX_STEPS_PER_EDGE: usize = 256;

/// A basic block.
#[derive(Clone, Debug, Default)]
pub struct Block {
    /// The index of its first instruction.
    pub start: u32,
    /// The index after its last instruction.
    pub end: u32,
    /// The blocks that its last instruction jumps to, and then the one that it falls through to.
    pub successors: SmallVec<[u32; 2]>,
    /// The blocks that lead to it.
    pub predecessors: SmallVec<[u32; 2]>,
    /// Its immediate post-dominator, where the lanes that diverge here all meet again.
    pub post_dominator: u32,
    /// Its place in the execution order, from 1. A block that cannot be reached has rank 0.
    ///
    /// Only a back edge leads to a lower rank, and all of a loop comes before what follows it. So
    /// lanes reconverge if those with the lowest rank always run first.
    pub rank: u32,
    /// The innermost loop that it is in, as an index into [`ControlFlowGraph::loops`].
    pub innermost_loop: Option<u32>,
}

/// A loop, which is all the blocks whose ranks run from its header's to [`Loop::last_rank`].
#[derive(Clone, Copy, Debug)]
pub struct Loop {
    /// The block that its back edges lead to.
    pub header: u32,
    /// The highest rank of any block in it.
    pub last_rank: u32,
    /// The loop directly around it.
    pub parent: Option<u32>,
    /// How many loops it is in, itself included.
    depth: u32,
}

/// The control-flow graph of one function.
#[derive(Debug)]
pub struct ControlFlowGraph {
    /// The blocks in the order of the source. The last one is empty, and stands for returning.
    pub blocks: Vec<Block>,
    /// The loops, with each inner one before those around it.
    pub loops: Vec<Loop>,
}

/// The instructions of each reachable block, by rising [`rank`](Block::rank).
///
/// It is `None` if the function's jump tables make too many edges.
pub fn blocks_in_execution_order(module: &Module, function: &Function) -> Option<Vec<Range<u32>>> {
    let mut blocks = ControlFlowGraph::without_post_dominators(module, function)?.blocks;
    blocks.retain(|block| block.rank > 0);
    blocks.sort_by_key(|block| block.rank);
    Some(blocks.iter().map(|block| block.start..block.end).collect())
}

impl ControlFlowGraph {
    /// Builds the graph. It is `None` if that cannot be done in linear time.
    pub fn new(module: &Module, function: &Function) -> Option<Self> {
        let mut graph = Self::without_post_dominators(module, function)?;
        graph.find_post_dominators()?;
        Some(graph)
    }

    fn without_post_dominators(module: &Module, function: &Function) -> Option<Self> {
        let mut graph = Self { blocks: basic_blocks(module, function)?, loops: Vec::new() };
        let search = graph.search_from(0);
        graph.find_loops(&search);
        graph.assign_ranks(&search);
        Some(graph)
    }

    /// The block with this index.
    #[inline]
    pub fn block(&self, index: u32) -> &Block {
        &self.blocks[index as usize]
    }

    /// The empty block that every `ret` and `exit` leads to.
    #[inline]
    pub fn exit(&self) -> u32 {
        self.blocks.len() as u32 - 1
    }

    /// The block that has the instruction with this index.
    pub fn block_of(&self, instruction: u32) -> u32 {
        self.blocks.partition_point(|block| block.start <= instruction) as u32 - 1
    }

    /// Whether a block is in a loop, directly or in a loop within it.
    #[inline]
    pub fn is_in_loop(&self, block: u32, loop_index: u32) -> bool {
        let Loop { header, last_rank, .. } = self.loops[loop_index as usize];
        (self.block(header).rank..=last_rank).contains(&self.block(block).rank)
    }

    /// Whether some path leads from one block to another.
    pub fn reaches(&self, from: u32, to: u32) -> bool {
        self.search_from(from).has_visited(to)
    }

    fn search_from(&self, root: u32) -> DepthFirstSearch {
        DepthFirstSearch::new(self.blocks.len(), root, |block| &self.block(block).successors)
    }

    /// Finds loops as Tarjan does: inner ones first, each collapsed into its header once it is known.
    fn find_loops(&mut self, search: &DepthFirstSearch) {
        // This is a union-find forest. Its roots are the headers of the outermost loops so far.
        let mut collapsed_into: Vec<u32> = (0..self.blocks.len() as u32).collect();
        for &header in search.preorder.iter().rev() {
            let is_below_header = |block: &u32| search.is_descendant(*block, header);
            let latches = self.block(header).predecessors.iter().copied().filter(is_below_header);
            let mut pending: Vec<_> = latches.collect();
            if pending.is_empty() {
                continue;
            }
            let id = self.loops.len() as u32;
            self.loops.push(Loop { header, last_rank: 0, parent: None, depth: 0 });
            self.blocks[header as usize].innermost_loop = Some(id);
            while let Some(block) = pending.pop() {
                let block = find_root(&mut collapsed_into, block);
                if block == header {
                    continue;
                }
                collapsed_into[block as usize] = header;
                match self.block(block).innermost_loop {
                    Some(inner) => self.loops[inner as usize].parent = Some(id),
                    None => self.blocks[block as usize].innermost_loop = Some(id),
                }
                let predecessors = self.block(block).predecessors.iter().copied();
                pending.extend(predecessors.filter(is_below_header));
            }
        }
        for index in (0..self.loops.len()).rev() {
            let parent = self.loops[index].parent;
            let parent_depth = parent.map_or(0, |parent| self.loops[parent as usize].depth);
            self.loops[index].depth = parent_depth + 1;
        }
    }

    /// Sorts the blocks topologically without the back edges, and finishes a loop before leaving it.
    fn assign_ranks(&mut self, search: &DepthFirstSearch) {
        let mut unranked_predecessors = vec![0u32; self.blocks.len()];
        for &block in &search.preorder {
            for next in self.forward_successors(block, search) {
                unranked_predecessors[next as usize] += 1;
            }
        }
        // Of the blocks that are ready, the deepest goes first, and then the earliest in the source.
        let mut ready = BinaryHeap::from([(0, Reverse(0u32))]);
        let mut rank = 0;
        while let Some((_, Reverse(block))) = ready.pop() {
            rank += 1;
            self.blocks[block as usize].rank = rank;
            if let Some(id) = self.block(block).innermost_loop {
                self.loops[id as usize].last_rank = rank;
            }
            for next in self.forward_successors(block, search) {
                unranked_predecessors[next as usize] -= 1;
                if unranked_predecessors[next as usize] == 0 {
                    ready.push((self.depth_on_entry(next), Reverse(next)));
                }
            }
        }
        for index in 0..self.loops.len() {
            if let Loop { parent: Some(parent), last_rank, .. } = self.loops[index] {
                let outer = &mut self.loops[parent as usize];
                outer.last_rank = outer.last_rank.max(last_rank);
            }
        }
    }

    /// The successors of a block, apart from those along back edges.
    fn forward_successors(
        &self,
        block: u32,
        search: &DepthFirstSearch,
    ) -> impl Iterator<Item = u32> {
        let successors = self.block(block).successors.iter().copied();
        successors.filter(move |&next| !search.is_descendant(block, next))
    }

    /// How many loops have already begun when a block is entered. A header's own has not.
    fn depth_on_entry(&self, block: u32) -> u32 {
        let Some(id) = self.block(block).innermost_loop else { return 0 };
        let Loop { header, depth, .. } = self.loops[id as usize];
        depth - u32::from(header == block)
    }

    /// Runs the algorithm of Cooper, Harvey and Kennedy on the reversed graph.
    ///
    /// It is `None` if that takes too many steps. A block that never returns gets the exit.
    fn find_post_dominators(&mut self) -> Option<()> {
        let exit = self.exit();
        let search =
            DepthFirstSearch::new(self.blocks.len(), exit, |block| &self.block(block).predecessors);
        let size: usize = self.blocks.iter().map(|block| 1 + block.successors.len()).sum();
        let mut budget = MAX_STEPS_PER_EDGE * (64 + size);
        let mut post_dominators = vec![None; self.blocks.len()];
        post_dominators[exit as usize] = Some(exit);

        let mut has_changed = true;
        while has_changed {
            has_changed = false;
            for &block in search.postorder.iter().rev().skip(1) {
                let successors = &self.block(block).successors;
                let is_processed = |&next: &u32| post_dominators[next as usize].is_some();
                let mut processed = successors.iter().copied().filter(is_processed);
                let mut common = processed.next()?;
                for mut other in processed {
                    // Both climb the tree until they meet at their nearest common ancestor.
                    while common != other {
                        if search.finishes_before(common, other) {
                            common = post_dominators[common as usize]?;
                        } else {
                            other = post_dominators[other as usize]?;
                        }
                        budget = budget.checked_sub(1)?;
                    }
                }
                budget = budget.checked_sub(successors.len())?;
                has_changed |= post_dominators[block as usize] != Some(common);
                post_dominators[block as usize] = Some(common);
            }
        }
        for (block, post_dominator) in self.blocks.iter_mut().zip(post_dominators) {
            block.post_dominator = post_dominator.unwrap_or(exit);
        }
        Some(())
    }
}

/// The root of a node's tree in a union-find forest. The path to it is halved on the way.
fn find_root(parents: &mut [u32], mut node: u32) -> u32 {
    while parents[node as usize] != node {
        let grandparent = parents[parents[node as usize] as usize];
        parents[node as usize] = grandparent;
        node = grandparent;
    }
    node
}

/// The orders of a depth-first search. A block that it never reached is in neither.
struct DepthFirstSearch {
    preorder: Vec<u32>,
    postorder: Vec<u32>,
    /// For each block, its index in `preorder`.
    preorder_index: Vec<usize>,
    /// For each block, its index in `postorder`.
    postorder_index: Vec<usize>,
}

impl DepthFirstSearch {
    const UNVISITED: usize = usize::MAX;

    fn new<'a>(block_count: usize, root: u32, edges: impl Fn(u32) -> &'a [u32]) -> Self {
        let mut search = Self {
            preorder: vec![root],
            postorder: Vec::new(),
            preorder_index: vec![Self::UNVISITED; block_count],
            postorder_index: vec![Self::UNVISITED; block_count],
        };
        search.preorder_index[root as usize] = 0;
        let mut stack = vec![(root, edges(root).iter())];
        while let Some((block, remaining_edges)) = stack.last_mut() {
            if let Some(&next) = remaining_edges.find(|&&next| !search.has_visited(next)) {
                search.preorder_index[next as usize] = search.preorder.len();
                search.preorder.push(next);
                stack.push((next, edges(next).iter()));
            } else {
                search.postorder_index[*block as usize] = search.postorder.len();
                search.postorder.push(*block);
                stack.pop();
            }
        }
        search
    }

    fn has_visited(&self, block: u32) -> bool {
        self.preorder_index[block as usize] != Self::UNVISITED
    }

    fn finishes_before(&self, block: u32, other: u32) -> bool {
        self.postorder_index[block as usize] < self.postorder_index[other as usize]
    }

    /// Whether `block` is `ancestor`, or lies below it in the search tree.
    fn is_descendant(&self, block: u32, ancestor: u32) -> bool {
        self.preorder_index[ancestor as usize] <= self.preorder_index[block as usize]
            && !self.finishes_before(ancestor, block)
    }
}

/// The instructions that a terminator may jump to, or `None` for any other instruction.
fn jump_targets(
    module: &Module,
    function: &Function,
    instruction: &Instruction,
) -> Option<SmallVec<[u32; 2]>> {
    match (module.form(instruction).opcode, function.operands_of(instruction)) {
        (Opcode::Bra, &[Operand::Label(label)]) => Some(smallvec![function.label_target(label)]),
        (Opcode::Brx, &[_, Operand::JumpTable(table)]) => {
            Some(function.jump_table_targets(table).collect())
        }
        (Opcode::Ret | Opcode::Exit, _) => Some(smallvec![function.instructions.len() as u32]),
        // A trap leads nowhere, so that the other lanes do not wait for it to reconverge.
        (Opcode::Trap, _) if instruction.guard.is_none() => Some(SmallVec::new()),
        _ => None,
    }
}

/// Splits a function into blocks, and links them. It is `None` if there are too many edges.
fn basic_blocks(module: &Module, function: &Function) -> Option<Vec<Block>> {
    let instruction_count = function.instructions.len() as u32;
    // Many `brx` that share one large table would otherwise make a quadratic number of edges.
    let max_leaders = 4096 + 8 * function.operands.len() + function.labels.len();
    let mut leaders = vec![0, instruction_count];
    for (index, instruction) in (0..).zip(&function.instructions) {
        if let Some(targets) = jump_targets(module, function, instruction) {
            leaders.push(index + 1);
            leaders.extend(targets);
            if leaders.len() > max_leaders {
                return None;
            }
        }
    }
    leaders.sort_unstable();
    leaders.dedup();

    let mut blocks = vec![Block::default(); leaders.len()];
    for (index, &start) in leaders.iter().enumerate() {
        let end = leaders.get(index + 1).copied().unwrap_or(instruction_count);
        blocks[index].start = start;
        blocks[index].end = end;
        if start == instruction_count {
            break;
        }
        let last = &function.instructions[end as usize - 1];
        let jumps = jump_targets(module, function, last);
        let falls_through = jumps.is_none() || last.guard.is_some();
        let mut targets = jumps.unwrap_or_default();
        if falls_through {
            targets.push(end);
        }
        for target in targets {
            let next = leaders.partition_point(|&leader| leader < target);
            blocks[index].successors.push(next as u32);
            blocks[next].predecessors.push(index as u32);
        }
    }
    Some(blocks)
}
