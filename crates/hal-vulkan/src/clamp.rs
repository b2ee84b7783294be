//! The kernel that holds an indirect launch's counts to their maximum. Beyond the device's limit they
//! would be undefined behaviour.

use std::sync::Arc;

use hal_core::translate::{Artifact, Slot, SlotValue};
use hal_core::{Code, Format, ParamKind, Result, bytemuck};
use rspirv::binary::Assemble;
use rspirv::dr::{Builder, Error, Operand};
use rspirv::spirv::*;

use crate::convert::unsupported;
use crate::device::Context;
use crate::program::VulkanKernel;

/// `held[axis] = min(counts[axis], most[axis])`, on one thread.
fn module() -> Result<Vec<u32>, Error> {
    let mut code = Builder::new();
    code.set_version(1, 3);
    code.capability(Capability::Shader);
    code.memory_model(AddressingModel::Logical, MemoryModel::GLSL450);
    let (void, truth, word) = (code.type_void(), code.type_bool(), code.type_int(32, 0));
    let [axes @ .., three] = [0, 1, 2, 3].map(|number| code.constant_bit32(word, number));
    let words = code.type_array(word, three);
    let block = code.type_struct([words]);
    code.decorate(words, Decoration::ArrayStride, [Operand::LiteralBit32(4)]);
    code.decorate(block, Decoration::Block, []);
    code.member_decorate(block, 0, Decoration::Offset, [Operand::LiteralBit32(0)]);
    let mut declare = |class| {
        let pointer = code.type_pointer(None, class, block);
        (code.variable(pointer, None, class, None), code.type_pointer(None, class, word))
    };
    let [counts, held] = [(); 2].map(|()| declare(StorageClass::StorageBuffer));
    let most = declare(StorageClass::PushConstant);
    for (binding, (variable, _)) in (0..).zip([counts, held]) {
        code.decorate(variable, Decoration::DescriptorSet, [Operand::LiteralBit32(0)]);
        code.decorate(variable, Decoration::Binding, [Operand::LiteralBit32(binding)]);
    }
    let signature = code.type_function(void, []);
    let main = code.begin_function(void, None, FunctionControl::NONE, signature)?;
    code.begin_block(None)?;
    for axis in axes {
        let places = [counts, held, most]
            .map(|(variable, pointer)| code.access_chain(pointer, None, variable, [axes[0], axis]));
        let [counts, held, most] = places;
        let (count, most) =
            (code.load(word, None, counts?, None, [])?, code.load(word, None, most?, None, [])?);
        let is_less = code.u_less_than(truth, None, count, most)?;
        let least = code.select(word, None, is_less, count, most)?;
        code.store(held?, least, None, [])?;
    }
    code.ret()?;
    code.end_function()?;
    code.entry_point(ExecutionModel::GLCompute, main, "main", []);
    code.execution_mode(main, ExecutionMode::LocalSize, [1; 3]);
    Ok(code.module().assemble())
}

/// Its arguments are the counts, the place for the result, and the maximum.
pub(crate) fn kernel(context: &Arc<Context>) -> Result<VulkanKernel> {
    let words = module().map_err(|error| unsupported(error.to_string()))?;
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
