//! Reading what reflection needs of a SPIR-V module. The rest is only stepped over, for the driver to judge.

use std::collections::{HashMap, HashSet};
use std::io::Cursor;

use hal_core::{BackendError, Code, Result};
use spirv::{Capability, Decoration, ExecutionMode, ExecutionModel, Op, Scope, Word};

use crate::convert::unsupported;
use crate::instructions::{HEADER_WORDS, instructions, is_atomic, string};

pub(super) fn malformed(problem: impl Into<String>) -> BackendError {
    BackendError::invalid_program(problem, "check the module with spirv-val")
}

/// The code as words of the host's byte order.
pub(crate) fn words(code: &Code) -> Result<Vec<Word>> {
    ash::util::read_spv(&mut Cursor::new(&code.bytes))
        .map_err(|error| malformed(format!("{} is not SPIR-V: {error}", code.name)))
}

/// The capabilities that a module starts with.
pub(crate) fn capabilities(words: &[Word]) -> impl Iterator<Item = Capability> {
    let declarations = instructions(words).flatten().take_while(|&(op, _)| op == Op::Capability);
    declarations.filter_map(|(_, operands)| Capability::from_u32(*operands.first()?))
}

/// Whether an atomic operation or a barrier has the memory scope `Device`.
pub(crate) fn uses_device_scope(words: &[Word]) -> bool {
    const DEVICE: Word = Scope::Device as Word;

    let mut constants = HashSet::new();
    for (op, operands) in instructions(words).flatten() {
        let scope = match (op, operands) {
            (Op::Constant, &[_, id, DEVICE]) => {
                constants.insert(id);
                None
            }
            (Op::MemoryBarrier, _) => operands.first(),
            (Op::ControlBarrier | Op::AtomicStore, _) => operands.get(1),
            _ if is_atomic(op) => operands.get(3),
            _ => None,
        };
        if scope.is_some_and(|id| constants.contains(id)) {
            return true;
        }
    }
    false
}

/// The ids among an instruction's operands that may name a variable. The specification lists the
/// instructions that take a pointer, and these are those of the capabilities that a device may allow.
fn possible_variables(op: Op, operands: &[Word]) -> &[Word] {
    match op {
        Op::AtomicStore | Op::ReturnValue | Op::CooperativeMatrixStoreKHR => operands.get(..1),
        Op::Store | Op::CopyMemory => operands.get(..2),
        Op::Load
        | Op::AccessChain
        | Op::InBoundsAccessChain
        | Op::PtrAccessChain
        | Op::ImageTexelPointer
        | Op::ArrayLength
        | Op::CooperativeMatrixLoadKHR
        | Op::CopyObject => operands.get(2..3),
        _ if is_atomic(op) => operands.get(2..3),
        Op::CompositeInsert => operands.get(2..4),
        Op::FunctionCall
        | Op::Select
        | Op::Phi
        | Op::CompositeConstruct
        | Op::PtrEqual
        | Op::PtrNotEqual
        | Op::PtrDiff => operands.get(2..),
        Op::Variable => operands.get(3..),
        Op::ExtInst => operands.get(4..),
        _ => None,
    }
    .unwrap_or_default()
}

/// A type, a constant or a variable outside the functions.
pub(super) struct Definition {
    pub(super) op: Op,
    pub(super) id: Word,
    /// The type of a constant or of a variable.
    pub(super) ty: Option<Word>,
    pub(super) operands: Box<[Word]>,
}

impl Definition {
    pub(super) fn operand(&self, index: usize) -> Option<Word> {
        self.operands.get(index).copied()
    }
}

#[derive(Default)]
struct Function {
    calls: Vec<Word>,
    mentions: Vec<Word>,
}

#[derive(Clone, Copy)]
pub(super) enum Block {
    Sides([Word; 3]),
    Constants([Word; 3]),
}

#[derive(Default)]
pub(crate) struct Module {
    version: Word,
    pub(super) kernels: Vec<(Word, String)>,
    pub(super) blocks: Vec<(Word, Block)>,
    /// Each comes after those that it uses.
    pub(super) definitions: Vec<Definition>,
    functions: HashMap<Word, Function>,
    names: HashMap<Word, String>,
    /// Each decoration's first value, or else zero. The key is its target, member and kind.
    decorations: HashMap<(Word, Option<Word>, Word), Word>,
}

impl Module {
    pub(crate) fn parse(name: &str, words: &[Word]) -> Result<Self> {
        let damaged = || malformed(format!("{name} is cut short, or is not valid SPIR-V"));
        let header = words.get(..HEADER_WORDS).ok_or_else(damaged)?;
        let mut module = Self { version: header[1], ..Self::default() };
        let mut open = None;
        for instruction in instructions(words) {
            let (op, operands) = instruction.ok_or_else(damaged)?;
            match (op, operands, &mut open) {
                (Op::Function, &[_, id, ..], None) => open = Some((id, Function::default())),
                (Op::FunctionEnd, _, Some((id, function))) => {
                    module.functions.insert(*id, std::mem::take(function));
                    open = None;
                }
                (Op::Function | Op::FunctionEnd, ..) => return Err(damaged()),
                (_, _, Some((_, function))) => {
                    function.mentions.extend(possible_variables(op, operands));
                    if let (Op::FunctionCall, &[_, _, callee, ..]) = (op, operands) {
                        function.calls.push(callee);
                    }
                }
                (Op::DecorationGroup, ..) => {
                    return Err(unsupported(format!(
                        "{name} has decoration groups; remove them with `spirv-opt --flatten-decorations`"
                    )));
                }
                _ => module.declare(op, operands),
            }
        }
        if open.is_some() {
            return Err(damaged());
        }
        if module.kernels.is_empty() {
            let message = format!("{name} has no GLCompute entry point");
            return Err(BackendError::invalid_program(
                message,
                "compile a compute shader for Vulkan",
            ));
        }
        Ok(module)
    }

    fn declare(&mut self, op: Op, operands: &[Word]) {
        const COMPUTE: Word = ExecutionModel::GLCompute as Word;
        const SIDES: Word = ExecutionMode::LocalSize as Word;
        const CONSTANTS: Word = ExecutionMode::LocalSizeId as Word;
        let mut decorate = |key, values: &[Word]| {
            self.decorations.insert(key, values.first().copied().unwrap_or(0));
        };
        match (op, operands) {
            (Op::EntryPoint, &[COMPUTE, id, ref name @ ..]) => {
                self.kernels.push((id, string(name)))
            }
            (Op::ExecutionMode, &[id, SIDES, x, y, z]) => {
                self.blocks.push((id, Block::Sides([x, y, z])))
            }
            (Op::ExecutionModeId, &[id, CONSTANTS, x, y, z]) => {
                self.blocks.push((id, Block::Constants([x, y, z])));
            }
            (Op::Name, &[id, ref name @ ..]) => _ = self.names.insert(id, string(name)),
            (Op::Decorate, &[id, kind, ref values @ ..]) => decorate((id, None, kind), values),
            (Op::MemberDecorate, &[id, member, kind, ref values @ ..]) => {
                decorate((id, Some(member), kind), values);
            }
            (Op::TypeForwardPointer, _) => {}
            (_, &[id, ref rest @ ..]) if op.is_type() => {
                self.definitions.push(Definition { op, id, ty: None, operands: rest.into() });
            }
            (_, &[ty, id, ref rest @ ..]) if op.is_constant() || op == Op::Variable => {
                self.definitions.push(Definition { op, id, ty: Some(ty), operands: rest.into() });
            }
            _ => {}
        }
    }

    pub(crate) fn version(&self) -> (u8, u8) {
        let [_, major, minor, _] = self.version.to_be_bytes();
        (major, minor)
    }

    pub(crate) fn kernel_names(&self) -> Vec<String> {
        self.kernels.iter().map(|(_, name)| name.clone()).collect()
    }

    pub(super) fn decoration(
        &self,
        target: Word,
        member: Option<Word>,
        kind: Decoration,
    ) -> Option<Word> {
        self.decorations.get(&(target, member, kind as Word)).copied()
    }

    pub(super) fn name(&self, target: Word) -> Option<&str> {
        self.names.get(&target).map(String::as_str).filter(|name| !name.is_empty())
    }

    /// The ids of the variables that `entry`, or a function that it reaches, mentions. The set may also
    /// have ids that name no variable.
    pub(super) fn statically_used(&self, entry: Word) -> Result<HashSet<Word>> {
        let mut used = HashSet::new();
        let mut visited = HashSet::new();
        let mut unvisited = vec![entry];
        while let Some(next) = unvisited.pop() {
            if visited.insert(next) {
                let function = (self.functions.get(&next)).ok_or_else(|| {
                    malformed("a function has no body, so the file may be cut short")
                })?;
                used.extend(&function.mentions);
                unvisited.extend(&function.calls);
            }
        }
        Ok(used)
    }
}

#[cfg(test)]
mod tests {
    use rspirv::grammar::{INSTRUCTION_TABLE, OperandKind, OperandQuantifier};

    use super::*;

    /// A literal that was taken for an id could make an unused binding a parameter.
    #[test]
    fn only_ids_are_taken_for_variables_and_no_pointer_is_missed() {
        let positions: Vec<Word> = (0..12).collect();
        for instruction in INSTRUCTION_TABLE.iter() {
            let name = instruction.opname;
            let operands = instruction.operands;
            let taken = possible_variables(instruction.opcode, &positions);
            let repeats =
                operands.last().filter(|it| it.quantifier == OperandQuantifier::ZeroOrMore);
            for operand in taken.iter().filter_map(|&at| operands.get(at as usize).or(repeats)) {
                assert!(
                    matches!(operand.kind, OperandKind::IdRef | OperandKind::PairIdRefIdRef),
                    "{name}"
                );
            }
            let is_of_vulkan = instruction.capabilities.is_empty();
            if is_of_vulkan && name.starts_with("Atomic") {
                let pointer =
                    operands.iter().position(|operand| operand.kind == OperandKind::IdRef);
                assert_eq!(taken.first().map(|&at| at as usize), pointer, "{name}");
            }
        }
    }
}
