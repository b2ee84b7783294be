//! Branches, calls, barriers, and the instructions that the lanes of a warp run together.

use hal_ptx_ir::finding::quoted;
use hal_ptx_ir::ir::{Form, FunctionId, List, Modifier, Opcode, Operand, Parameter, VariableId};
use hal_ptx_ir::semantics;

use super::op::{Barrier, Call, Callee, Collective, Kind, Storage, SystemCall};
use super::{Decoded, FunctionDecoder};

impl FunctionDecoder<'_, '_> {
    /// Decodes a transfer of control. A branch names an instruction until its function is complete.
    pub(super) fn control(&mut self, form: &Form, operands: &[Operand]) -> Decoded {
        let function = self.function;
        let kind = match (form.opcode, operands) {
            (Opcode::Bra, &[Operand::Label(label)]) => Kind::Branch(function.label_target(label)),
            (Opcode::Brx, [index, Operand::JumpTable(table)]) => {
                Kind::Switch(self.source(index)?, function.jump_table_targets(*table).collect())
            }
            (
                Opcode::Call,
                [Operand::Arguments(results), target, Operand::Arguments(arguments), ..],
            ) => Kind::Call(self.call(*results, target, *arguments)?.into()),
            // Each `ret` goes to the exit block, so that lanes leave a function together.
            (Opcode::Ret, _) if !self.is_kernel() => {
                Kind::Branch(function.instructions.len() as u32)
            }
            (Opcode::Ret | Opcode::Exit, _) => Kind::Exit,
            (Opcode::Trap, _) => Kind::Trap,
            _ => return Err(self.unsupported()),
        };
        self.emit(kind);
        Ok(())
    }

    /// Decodes `bar` or `barrier`, whose sources are an id, perhaps a count, and for `.red` a predicate.
    pub(super) fn barrier(
        &mut self,
        form: &Form,
        outputs: &[Operand],
        inputs: &[Operand],
    ) -> Decoded {
        let mut sources = self.slots(inputs)?;
        let mut reduction = None;
        if let Some(result) = self.slots(outputs)?.pop() {
            reduction = sources.pop().map(|predicate| (result, predicate));
        }
        let Some(&id) = sources.first() else { return Err(self.unsupported()) };
        let barrier = Barrier { form: form.clone(), id, count: sources.get(1).copied(), reduction };
        self.emit(Kind::Barrier(barrier.into()));
        Ok(())
    }

    /// Decodes a warp instruction. With `.sync`, its last source is its member mask.
    pub(super) fn collective(
        &mut self,
        form: &Form,
        outputs: &[Operand],
        inputs: &[Operand],
    ) -> Decoded {
        let mut inputs = self.slots(inputs)?;
        let members = if form.has(Modifier::Sync) { inputs.pop() } else { None };
        let outputs = self.slots(outputs)?.into_iter().collect();
        let update =
            if form.opcode == Opcode::Redux { semantics::atomic_operation(form) } else { None };
        let collective = Collective { form: form.clone(), outputs, inputs, members, update };
        self.emit(Kind::Collective(collective.into()));
        Ok(())
    }

    /// Where a device function has its inputs or its results. A kernel's are not in its frame.
    pub(super) fn formal_storage(&mut self, parameters: &[Parameter]) -> Decoded<Vec<Storage>> {
        if self.function.is_kernel {
            return Ok(Vec::new());
        }
        let mut operands = Vec::new();
        for &parameter in parameters {
            match parameter {
                Parameter::Variable(id) => operands.push(Operand::Variable(id)),
                Parameter::Registers(first, count) => {
                    operands
                        .extend((0..count).map(|index| Operand::Register(first.offset_by(index))));
                }
            }
        }
        self.storage(&operands)
    }

    fn call(&mut self, results: List, target: &Operand, arguments: List) -> Decoded<Call> {
        let function = self.function;
        let callee = match *target {
            Operand::Function(id) => self.direct_callee(id)?,
            _ => self.indirect_callee(target, arguments.len as usize)?,
        };
        Ok(Call {
            caller: self.routine,
            callee,
            arguments: self.storage(function.list(arguments))?,
            results: self.storage(function.list(results))?,
        })
    }

    fn direct_callee(&mut self, id: FunctionId) -> Decoded<Callee> {
        let id = self.module.definition(id);
        let function = self.module.function(id);
        if function.is_defined {
            return Ok(Callee::Routine(self.kernel.routine_of(id)));
        }
        Ok(Callee::System(match &*function.name {
            "vprintf" => SystemCall::Printf,
            "malloc" => SystemCall::Malloc,
            "free" => SystemCall::Free,
            "__assertfail" => SystemCall::AssertFail,
            "__hal_report_index" => SystemCall::ReportIndex,
            name => {
                let name = quoted(name);
                return Err(
                    self.error(format!("this calls {name}, which the module does not define"))
                );
            }
        }))
    }

    /// Queues each function that the pointer may be, as far as the number of arguments tells.
    fn indirect_callee(&mut self, pointer: &Operand, argument_count: usize) -> Decoded<Callee> {
        for &id in &self.kernel.statics.address_taken {
            let function = self.module.function(id);
            if function.is_defined && function.inputs.len() == argument_count {
                self.kernel.routine_of(id);
            }
        }
        self.source(pointer).map(Callee::Pointer)
    }

    /// Where the operands that are passed in a call lie in this function's frame.
    fn storage(&mut self, operands: &[Operand]) -> Decoded<Vec<Storage>> {
        let mut storage = Vec::new();
        for &operand in operands {
            if let Operand::Variable(id) = operand {
                storage.push(self.local_storage(id)?);
            } else {
                storage.extend(self.slots(&[operand])?.into_iter().map(Storage::Row));
            }
        }
        Ok(storage)
    }

    fn local_storage(&self, id: VariableId) -> Decoded<Storage> {
        let variable = self.module.variable(id);
        match (self.frame.local_offsets.get(&id), variable.bytes) {
            (Some(&offset), Some(bytes)) => Ok(Storage::Local { offset, bytes }),
            _ => Err(self.error(format!("the simulator cannot pass {}", quoted(&variable.name)))),
        }
    }
}
