//! A function's basic blocks, loops and post-dominators.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use smallvec::SmallVec;

use crate::ir::{Function, Module, Opcode, Operand};

/// How many passes over its blocks finding a function's post-dominators may take.
const EFFORT: usize = 256;

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub start: u32,
    pub end: u32,
    /// Where its last instruction jumps to, and then where it falls through to.
    pub successors: SmallVec<[u32; 2]>,
    pub predecessors: SmallVec<[u32; 2]>,
    /// Where the paths that part here all meet again.
    pub post_dominator: u32,
    /// Running the lowest first keeps lanes together: only a back edge leads to a lower rank, and
    /// all of a loop comes before what follows it.
    pub rank: u32,
    /// An index into [`ControlFlowGraph::loops`].
    pub innermost_loop: Option<u32>,
}

#[derive(Clone, Copy, Debug)]
pub struct Loop {
    pub header: u32,
    parent: Option<u32>,
    depth: u32,
    /// The highest rank in it.
    pub last_rank: u32,
}

/// The last block is empty, and stands for returning.
#[derive(Debug)]
pub struct ControlFlowGraph {
    pub blocks: Vec<Block>,
    pub loops: Vec<Loop>,
}

/// A depth-first search's numbering. Blocks that it never reached are in neither order.
struct Search {
    preorder: Vec<u32>,
    postorder: Vec<u32>,
    entered: Vec<usize>,
    left: Vec<usize>,
}

impl Search {
    fn new<'a>(count: usize, root: u32, edges: impl Fn(u32) -> &'a [u32]) -> Self {
        let mut search = Self {
            preorder: vec![root],
            postorder: Vec::new(),
            entered: vec![usize::MAX; count],
            left: vec![usize::MAX; count],
        };
        search.entered[root as usize] = 0;
        let mut stack = vec![(root, edges(root).iter())];
        while let Some((block, rest)) = stack.last_mut() {
            if let Some(&next) = rest.find(|&&next| search.entered[next as usize] == usize::MAX) {
                search.entered[next as usize] = search.preorder.len();
                search.preorder.push(next);
                stack.push((next, edges(next).iter()));
            } else {
                search.left[*block as usize] = search.postorder.len();
                search.postorder.push(*block);
                stack.pop();
            }
        }
        search
    }

    fn is_under(&self, block: u32, ancestor: u32) -> bool {
        let (block, ancestor) = (block as usize, ancestor as usize);
        self.entered[ancestor] <= self.entered[block] && self.left[block] <= self.left[ancestor]
    }
}

/// The instructions of each block that can be reached, in the order that keeps lanes together.
/// `None` if its jump tables are too large.
pub fn blocks_in_execution_order(module: &Module, function: &Function) -> Option<Vec<Range<u32>>> {
    let mut blocks = ControlFlowGraph::ranked(module, function)?.blocks;
    blocks.retain(|block| block.rank > 0);
    blocks.sort_by_key(|block| block.rank);
    Some(blocks.iter().map(|block| block.start..block.end).collect())
}

impl ControlFlowGraph {
    /// `None` if the graph is too tangled to work out in linear time.
    pub fn new(module: &Module, function: &Function) -> Option<Self> {
        let mut flow = Self::ranked(module, function)?;
        flow.find_joins().map(|()| flow)
    }

    fn ranked(module: &Module, function: &Function) -> Option<Self> {
        let mut flow = Self { blocks: blocks(module, function)?, loops: Vec::new() };
        let search =
            Search::new(flow.blocks.len(), 0, |block| &flow.blocks[block as usize].successors);
        flow.find_loops(&search);
        flow.rank(&search);
        Some(flow)
    }

    pub fn block(&self, index: u32) -> &Block {
        &self.blocks[index as usize]
    }

    pub fn exit(&self) -> u32 {
        self.blocks.len() as u32 - 1
    }

    pub fn block_of(&self, instruction: u32) -> u32 {
        self.blocks.partition_point(|block| block.start <= instruction) as u32 - 1
    }

    pub fn is_in_loop(&self, block: u32, of: u32) -> bool {
        let of = self.loops[of as usize];
        (self.block(of.header).rank..=of.last_rank).contains(&self.block(block).rank)
    }

    /// Whether some path leads from one block to another.
    pub fn reaches(&self, from: u32, to: u32) -> bool {
        Search::new(self.blocks.len(), from, |block| &self.block(block).successors).entered
            [to as usize]
            != usize::MAX
    }

    /// Inner loops first, each collapsed into its header once it is known.
    fn find_loops(&mut self, search: &Search) {
        let mut outermost: Vec<u32> = (0..self.blocks.len() as u32).collect();
        for &header in search.preorder.iter().rev() {
            let is_inside = |block: &u32| search.is_under(*block, header);
            let mut pending: Vec<_> =
                self.block(header).predecessors.iter().copied().filter(is_inside).collect();
            if pending.is_empty() {
                continue;
            }
            let id = self.loops.len() as u32;
            self.loops.push(Loop { header, parent: None, depth: 0, last_rank: 0 });
            self.blocks[header as usize].innermost_loop = Some(id);
            while let Some(mut block) = pending.pop() {
                while outermost[block as usize] != block {
                    outermost[block as usize] = outermost[outermost[block as usize] as usize];
                    block = outermost[block as usize];
                }
                if block != header {
                    outermost[block as usize] = header;
                    match self.blocks[block as usize].innermost_loop {
                        Some(inner) => self.loops[inner as usize].parent = Some(id),
                        None => self.blocks[block as usize].innermost_loop = Some(id),
                    }
                    pending
                        .extend(self.block(block).predecessors.iter().copied().filter(is_inside));
                }
            }
        }
        for index in (0..self.loops.len()).rev() {
            self.loops[index].depth =
                1 + self.loops[index].parent.map_or(0, |parent| self.loops[parent as usize].depth);
        }
    }

    /// A topological order without the back edges, which finishes a loop before anything else.
    fn rank(&mut self, search: &Search) {
        let mut waiting = vec![0u32; self.blocks.len()];
        for &block in &search.preorder {
            let forward =
                self.block(block).successors.iter().filter(|&&next| !search.is_under(block, next));
            forward.for_each(|&next| waiting[next as usize] += 1);
        }
        let (mut ready, mut rank) = (BinaryHeap::from([(0, Reverse(0u32))]), 0);
        while let Some((_, Reverse(block))) = ready.pop() {
            rank += 1;
            self.blocks[block as usize].rank = rank;
            self.block(block)
                .innermost_loop
                .inspect(|&id| self.loops[id as usize].last_rank = rank);
            for &next in
                self.block(block).successors.iter().filter(|&&next| !search.is_under(block, next))
            {
                waiting[next as usize] -= 1;
                if waiting[next as usize] == 0 {
                    let around = self.block(next).innermost_loop.map(|id| self.loops[id as usize]);
                    ready.push((
                        around.map_or(0, |around| around.depth - u32::from(around.header == next)),
                        Reverse(next),
                    ));
                }
            }
        }
        for index in 0..self.loops.len() {
            if let Loop { parent: Some(parent), last_rank, .. } = self.loops[index] {
                let outer = &mut self.loops[parent as usize].last_rank;
                *outer = last_rank.max(*outer);
            }
        }
    }

    /// Immediate post-dominators, as Cooper, Harvey and Kennedy find them.
    fn find_joins(&mut self) -> Option<()> {
        let exit = self.exit();
        let search = Search::new(self.blocks.len(), exit, |block| &self.block(block).predecessors);
        let mut joins = vec![None; self.blocks.len()];
        joins[exit as usize] = Some(exit);
        let mut steps = EFFORT
            * (64 + self.blocks.iter().map(|block| 1 + block.successors.len()).sum::<usize>());
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for &block in search.postorder.iter().rev().skip(1) {
                let mut known = self
                    .block(block)
                    .successors
                    .iter()
                    .copied()
                    .filter(|&next| joins[next as usize].is_some());
                let mut join = known.next()?;
                for mut other in known {
                    while join != other {
                        let lower = if search.left[join as usize] < search.left[other as usize] {
                            &mut join
                        } else {
                            &mut other
                        };
                        *lower = joins[*lower as usize]?;
                        steps = steps.checked_sub(1)?;
                    }
                }
                steps = steps.checked_sub(self.block(block).successors.len())?;
                has_changed |= joins[block as usize].replace(join) != Some(join);
            }
        }
        self.blocks
            .iter_mut()
            .zip(joins)
            .for_each(|(block, join)| block.post_dominator = join.unwrap_or(exit));
        Some(())
    }
}

fn blocks(module: &Module, function: &Function) -> Option<Vec<Block>> {
    let count = function.instructions.len() as u32;
    // Where a transfer of control may go. A trap goes nowhere, so that it delays no join.
    let jumps = |index: u32| -> Option<SmallVec<[u32; 2]>> {
        let instruction = &function.instructions[index as usize];
        let place = |label: &u32| function.labels[*label as usize];
        Some(match (module.form(instruction).opcode, function.operands_of(instruction)) {
            (Opcode::Bra, [Operand::Label(label)]) => [place(label)].into_iter().collect(),
            (Opcode::Brx, [_, Operand::JumpTable(table)]) => {
                function.jump_tables[*table as usize].iter().map(place).collect()
            }
            (Opcode::Ret | Opcode::Exit, _) => [count].into_iter().collect(),
            (Opcode::Trap, _) if instruction.guard.is_none() => SmallVec::new(),
            _ => return None,
        })
    };
    let mut starts = vec![0, count];
    for index in 0..count {
        if let Some(targets) = jumps(index) {
            starts.push(index + 1);
            starts.extend(targets);
            (starts.len() <= 4096 + 8 * function.operands.len() + function.labels.len())
                .then_some(())?;
        }
    }
    starts.sort_unstable();
    starts.dedup();
    let mut blocks = vec![Block::default(); starts.len()];
    for (index, &start) in starts.iter().enumerate() {
        let end = starts.get(index + 1).copied().unwrap_or(count);
        (blocks[index].start, blocks[index].end) = (start, end);
        if start == count {
            break;
        }
        let targets = jumps(end - 1);
        let falls_through =
            targets.is_none() || function.instructions[end as usize - 1].guard.is_some();
        for target in targets.into_iter().flatten().chain(falls_through.then_some(end)) {
            let next = starts.partition_point(|&start| start < target);
            blocks[index].successors.push(next as u32);
            blocks[next].predecessors.push(index as u32);
        }
    }
    Some(blocks)
}
