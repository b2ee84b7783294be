//! The kernel that clamps an indirect launch's counts to their maximum. Beyond the device's limit they
//! would be undefined behaviour.

use std::sync::Arc;

use hal_core::translate::{Artifact, Slot, SlotValue};
use hal_core::{Code, Format, ParamKind, Result, bytemuck};
use spirv::*;

use crate::context::Context;
use crate::instructions::write_instruction;
use crate::program::VulkanKernel;

/// `clamped[axis] = min(counts[axis], max[axis])`, on one thread.
fn module() -> Vec<Word> {
    const ID_BOUND: Word = 64;
    let mut code = vec![MAGIC_NUMBER, 0x1_0300, 0, ID_BOUND, 0];
    let mut emit = |op, operands: &[Word]| write_instruction(&mut code, op, operands);
    fn ids<const N: usize>(last: &mut Word) -> [Word; N] {
        [(); N].map(|()| {
            *last += 1;
            *last
        })
    }
    let last = &mut 0;
    let [main, start, signature, void, boolean, word, words, block] = ids(last);
    let numbers @ [zero, one, two, three] = ids(last);
    // Each is a variable, its type, and the type of a pointer to one of its words.
    let variables @ [counts, clamped, max]: [[Word; 3]; 3] = [ids(last), ids(last), ids(last)];

    emit(Op::Capability, &[Capability::Shader as Word]);
    emit(Op::MemoryModel, &[AddressingModel::Logical as Word, MemoryModel::GLSL450 as Word]);
    emit(
        Op::EntryPoint,
        &[ExecutionModel::GLCompute as Word, main, Word::from_le_bytes(*b"main"), 0],
    );
    emit(Op::ExecutionMode, &[main, ExecutionMode::LocalSize as Word, 1, 1, 1]);
    emit(Op::Decorate, &[words, Decoration::ArrayStride as Word, 4]);
    emit(Op::Decorate, &[block, Decoration::Block as Word]);
    emit(Op::MemberDecorate, &[block, 0, Decoration::Offset as Word, 0]);
    for (binding, [variable, ..]) in (0..).zip([counts, clamped]) {
        emit(Op::Decorate, &[variable, Decoration::DescriptorSet as Word, 0]);
        emit(Op::Decorate, &[variable, Decoration::Binding as Word, binding]);
    }
    emit(Op::TypeVoid, &[void]);
    emit(Op::TypeFunction, &[signature, void]);
    emit(Op::TypeBool, &[boolean]);
    emit(Op::TypeInt, &[word, 32, 0]);
    for (value, id) in (0..).zip(numbers) {
        emit(Op::Constant, &[word, id, value]);
    }
    emit(Op::TypeArray, &[words, word, three]);
    emit(Op::TypeStruct, &[block, words]);
    let classes =
        [StorageClass::StorageBuffer, StorageClass::StorageBuffer, StorageClass::PushConstant];
    for ([variable, ty, pointer], class) in variables.into_iter().zip(classes) {
        emit(Op::TypePointer, &[ty, class as Word, block]);
        emit(Op::TypePointer, &[pointer, class as Word, word]);
        emit(Op::Variable, &[ty, variable, class as Word]);
    }

    emit(Op::Function, &[void, main, 0, signature]);
    emit(Op::Label, &[start]);
    for axis in [zero, one, two] {
        let [count_at, clamped_at, max_at, count, limit, is_less, smaller] = ids(last);
        for (at, [variable, _, pointer]) in
            [(count_at, counts), (clamped_at, clamped), (max_at, max)]
        {
            emit(Op::AccessChain, &[pointer, at, variable, zero, axis]);
        }
        emit(Op::Load, &[word, count, count_at]);
        emit(Op::Load, &[word, limit, max_at]);
        emit(Op::ULessThan, &[boolean, is_less, count, limit]);
        emit(Op::Select, &[word, smaller, is_less, count, limit]);
        emit(Op::Store, &[clamped_at, smaller]);
    }
    emit(Op::Return, &[]);
    emit(Op::FunctionEnd, &[]);
    code
}

/// Its arguments are the counts, the place for the result, and the maximum.
pub(crate) fn kernel(context: &Arc<Context>) -> Result<VulkanKernel> {
    let words = module();
    let mut artifact =
        Artifact::new(Code::new(Format::SpirV, bytemuck::cast_slice(&words)), "main", [1; 3]);
    let kinds = [ParamKind::Buffer, ParamKind::Buffer, ParamKind::Value];
    artifact.slots = (0..)
        .zip(kinds)
        .map(|(index, kind)| Slot::new(kind, 12, SlotValue::Argument(index)))
        .collect();
    // SAFETY: the module declares those slots, and needs no optional feature.
    unsafe { VulkanKernel::from_artifact(context, &artifact) }
}
