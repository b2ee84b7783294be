//! Keeping the values that a thread had when it left a loop.
//!
//! An old lavapipe runs a loop until all threads of a subgroup have left it, and holds back only what
//! passes through a phi from those that left early. Any other result of their last trip is overwritten. So
//! each value that outlives its loop goes into a variable, and the loop gets one more exit at its top. That
//! is never taken, but it sees older values than the real exits do, and so the driver must make the phis.

use std::collections::{BTreeMap, HashMap};
use std::mem;
use std::ops::Range;

use spirv::{Op, StorageClass, Word};

use super::editor::{Block, Instruction, Module};
use super::flow::Values;

/// `None` if the module is not valid.
pub(super) fn run(module: &mut Module) -> Option<()> {
    let values = Values::new(module);
    for mut function in mem::take(&mut module.functions) {
        let mut blocks: Vec<_> = values.structured_order(&function)?.into_iter().cloned().collect();
        let positions: HashMap<_, _> = blocks.iter().map(|block| block.label).zip(0..).collect();
        let loops = find_loops(&blocks, &positions)?;
        let escaping = escaping_values(&blocks, &positions, &loops, &values);
        let mut at_risk = Vec::new();
        for blocks_of_loop in loops {
            let own: Vec<_> = escaping.iter().filter(|it| it.leaves(&blocks_of_loop)).collect();
            let can_be_stored = own.iter().all(|value| values.is_plain_data(value.ty));
            if can_be_stored
                && (!own.is_empty() || stores_before_exit(&blocks, &blocks_of_loop, &values)?)
            {
                at_risk.push(blocks_of_loop.start);
            }
        }
        if !at_risk.is_empty() {
            let mut rewriter = Rewriter { module, values: &values, variables: Vec::new() };
            for value in escaping.iter().filter(|value| values.is_plain_data(value.ty)) {
                rewriter.demote(&mut blocks, value);
            }
            // Each exit adds a block, so going backwards keeps the other positions valid.
            for &header in at_risk.iter().rev() {
                rewriter.add_exit(&mut blocks, header)?;
            }
            blocks.first_mut()?.body.splice(..0, rewriter.variables);
            function.blocks = blocks;
        }
        module.functions.push(function);
    }
    Some(())
}

/// The positions of each loop's blocks, from its header up to its merge.
fn find_loops(blocks: &[Block], positions: &HashMap<Word, usize>) -> Option<Vec<Range<usize>>> {
    let merges =
        blocks.iter().enumerate().filter_map(|(header, block)| Some((header, block.loop_merge()?)));
    merges.map(|(header, merge)| Some(header..*positions.get(&merge)?)).collect()
}

/// Whether a loop may store before its first exit. If it does not, that exit already sees only the
/// values that came round the loop, and no other is needed.
fn stores_before_exit(blocks: &[Block], of_loop: &Range<usize>, values: &Values) -> Option<bool> {
    let merge = blocks.get(of_loop.end)?.label;
    for block in blocks.get(of_loop.clone())? {
        let may_store =
            |it: &Instruction| matches!(it.op, Op::Store | Op::CopyMemory | Op::FunctionCall);
        if block.body.iter().any(may_store) {
            return Some(true);
        }
        if values.targets(block)?.contains(&merge) {
            break;
        }
    }
    // A merge's phi may take a value of the last trip with no store at all.
    Some(blocks.get(of_loop.end)?.body.first()?.op == Op::Phi)
}

/// A result that is used after a loop that defines it.
struct Escaping {
    id: Word,
    ty: Word,
    /// The position of its block, and those of the later blocks that use it, in order.
    defined_in: usize,
    used_in: Vec<usize>,
}

impl Escaping {
    fn leaves(&self, of_loop: &Range<usize>) -> bool {
        of_loop.contains(&self.defined_in) && self.used_in.last() >= Some(&of_loop.end)
    }
}

fn escaping_values(
    blocks: &[Block],
    positions: &HashMap<Word, usize>,
    loops: &[Range<usize>],
    values: &Values,
) -> Vec<Escaping> {
    let mut results = BTreeMap::new();
    for (position, block) in blocks.iter().enumerate() {
        for (id, ty) in block.body.iter().filter_map(|instruction| values.result(instruction)) {
            results.insert(id, Escaping { id, ty, defined_in: position, used_in: Vec::new() });
        }
    }
    for (position, block) in blocks.iter().enumerate() {
        for instruction in &block.body {
            for (index, id) in instruction.operands.iter().enumerate() {
                let Some(result) = results.get_mut(id).filter(|_| instruction.is_id(index)) else {
                    continue;
                };
                // A phi uses its value at the end of the block that the value comes from.
                let source = instruction
                    .operands
                    .get(index + 1)
                    .filter(|_| instruction.op == Op::Phi && index >= 2);
                let used_in =
                    source.and_then(|label| positions.get(label)).map_or(position, |&it| it);
                if used_in > result.defined_in {
                    result.used_in.push(used_in);
                }
            }
        }
    }
    let mut escaping: Vec<_> = results.into_values().collect();
    for result in &mut escaping {
        result.used_in.sort_unstable();
        result.used_in.dedup();
    }
    escaping.retain(|result| loops.iter().any(|of_loop| result.leaves(of_loop)));
    escaping
}

struct Rewriter<'a> {
    module: &'a mut Module,
    values: &'a Values,
    /// The declarations that the function's first block gains.
    variables: Vec<Instruction>,
}

impl Rewriter<'_> {
    fn new_variable(&mut self, ty: Word) -> Word {
        let class = StorageClass::Function as Word;
        let pointer = self.module.ty(Op::TypePointer, &[class, ty]);
        let zero = self.module.constant(Op::ConstantNull, ty, &[]);
        let id = self.module.new_id();
        self.variables.push(Instruction::new(Op::Variable, &[pointer, id, class, zero]));
        id
    }

    /// Demotes a value to a variable, from which every later block loads it.
    fn demote(&mut self, blocks: &mut [Block], value: &Escaping) {
        let variable = self.new_variable(value.ty);
        blocks[value.defined_in].append(Instruction::new(Op::Store, &[variable, value.id]));
        let mut copies = HashMap::new();
        for &position in &value.used_in {
            let block = &mut blocks[position];
            let copy = self.module.new_id();
            let first = block.phi_count();
            for instruction in &mut block.body[first..] {
                for index in 0..instruction.operands.len() {
                    if instruction.operands[index] == value.id && instruction.is_id(index) {
                        instruction.operands[index] = copy;
                    }
                }
            }
            block.body.insert(first, Instruction::new(Op::Load, &[value.ty, copy, variable]));
            copies.insert(block.label, copy);
        }
        for [incoming, source] in blocks.iter_mut().flat_map(Block::phi_pairs) {
            if let Some(&copy) = copies.get(source).filter(|_| *incoming == value.id) {
                *incoming = copy;
            }
        }
    }

    /// Splits a loop's header, and leaves between the halves when a count of the trips wraps. The driver's
    /// own limit on trips comes long before that.
    fn add_exit(&mut self, blocks: &mut Vec<Block>, position: usize) -> Option<()> {
        let bool_type = self.module.ty(Op::TypeBool, &[]);
        let word = self.module.ty(Op::TypeInt, &[32, 0]);
        let [zero, one] = [0, 1].map(|number| self.module.constant(Op::Constant, word, &[number]));
        let trips = self.new_variable(word);
        let [rest, before, after, has_wrapped] = [(); 4].map(|()| self.module.new_id());

        let header = blocks[position].label;
        let merge = blocks[position].loop_merge()?;
        for [_, source] in blocks.iter_mut().flat_map(Block::phi_pairs).filter(|it| it[1] == header)
        {
            *source = rest;
        }
        let merge_block = blocks.iter_mut().find(|block| block.label == merge)?;
        for phi in merge_block.body.iter_mut().filter(|it| it.op == Op::Phi) {
            let filler = self.values.filler(self.module, *phi.operands.first()?);
            phi.operands.extend([filler, header]);
        }

        let first_half = &mut blocks[position];
        let mut body = first_half.body.split_off(first_half.phi_count());
        let mut loop_merge = body.remove(body.len().checked_sub(2)?);
        if let Some(continue_target) = loop_merge.operands.get_mut(1).filter(|it| **it == header) {
            *continue_target = rest;
        }
        first_half.body.extend([
            Instruction::new(Op::Load, &[word, before, trips]),
            Instruction::new(Op::IAdd, &[word, after, before, one]),
            Instruction::new(Op::Store, &[trips, after]),
            Instruction::new(Op::IEqual, &[bool_type, has_wrapped, after, zero]),
            loop_merge,
            Instruction::new(Op::BranchConditional, &[has_wrapped, merge, rest]),
        ]);
        blocks.insert(position + 1, Block { label: rest, body });
        Some(())
    }
}
