//! Branches, calls, and the instructions that threads do together.

use hal_ptx_ir::finding::quoted;
use hal_ptx_ir::ir::{
    Form, FunctionId, Modifier, Opcode, Operand, Parameter, Register, VariableId,
};
use hal_ptx_ir::semantics;

use super::op::{Barrier, Call, Callee, Collective, Kind, Storage, SystemCall};
use super::{Body, Decoded};

impl Body<'_, '_> {
    fn local_home(&self, id: VariableId) -> Decoded<Storage> {
        let variable = self.module.variable(id);
        let place = self.frame.locals.get(&id).zip(variable.bytes);
        let lack = || self.refuse(format!("the simulator cannot pass {}", quoted(&variable.name)));
        place.map(|(&offset, bytes)| Storage::Local { offset, bytes }).ok_or_else(lack)
    }

    /// Where a device function finds its arguments, and where it leaves its results.
    pub(super) fn parameter_homes(&mut self) -> Decoded<(Vec<Storage>, Vec<Storage>)> {
        let function = self.function;
        let mut homes = |parameters: &[Parameter]| {
            let mut homes = Vec::new();
            for &parameter in parameters.iter().filter(|_| !function.is_kernel) {
                match parameter {
                    Parameter::Variable(id) => homes.push(self.local_home(id)?),
                    Parameter::Registers(first, count) => {
                        for id in first.id..first.id + count {
                            let register = Operand::Register(Register { id, ..first });
                            homes.extend(self.rows(&[register])?.into_iter().map(Storage::Row));
                        }
                    }
                }
            }
            Ok(homes)
        };
        Ok((homes(&function.inputs)?, homes(&function.results)?))
    }

    fn argument_homes(&mut self, arguments: &Operand) -> Decoded<Vec<Storage>> {
        let (&Operand::Arguments(list), mut homes) = (arguments, Vec::new()) else {
            return Err(self.left_out());
        };
        for operand in self.function.list(list) {
            match *operand {
                Operand::Variable(id) => homes.push(self.local_home(id)?),
                _ => homes.extend(self.rows(&[*operand])?.into_iter().map(Storage::Row)),
            }
        }
        Ok(homes)
    }

    fn direct_callee(&mut self, id: FunctionId) -> Decoded<Callee> {
        let id = self.module.definition(id);
        let function = self.module.function(id);
        Ok(match &*function.name {
            _ if function.is_defined => Callee::Routine(self.decoder.routine(id)),
            "vprintf" => Callee::System(SystemCall::Printf),
            "malloc" => Callee::System(SystemCall::Malloc),
            "free" => Callee::System(SystemCall::Free),
            "__assertfail" => Callee::System(SystemCall::AssertFail),
            name => {
                let why = format!("this calls {}, which the module does not define", quoted(name));
                return Err(self.refuse(why));
            }
        })
    }

    /// Decodes each function that the pointer may be, as far as the count of arguments tells.
    fn indirect_callee(&mut self, pointer: &Operand, arguments: &Operand) -> Decoded<Callee> {
        let count = if let Operand::Arguments(list) = arguments { list.len } else { 0 };
        for &id in &self.decoder.statics.pointed_to {
            let function = self.module.function(id);
            if function.is_defined && function.inputs.len() == count as usize {
                self.decoder.routine(id);
            }
        }
        self.source(pointer).map(Callee::Pointer)
    }

    pub(super) fn give_back(&mut self) {
        self.push(if self.routine == 0 { Kind::Exit } else { Kind::Return(self.routine) });
    }

    pub(super) fn control(&mut self, form: &Form, operands: &[Operand]) -> Decoded {
        let function = self.function;
        let place = |label: &u32| function.labels[*label as usize];
        let kind = match (form.opcode, operands) {
            (Opcode::Bra, [Operand::Label(label)]) => Kind::Branch(place(label)),
            (Opcode::Brx, [index, Operand::JumpTable(table)]) => {
                let targets = function.jump_tables[*table as usize].iter().map(place).collect();
                Kind::Switch(self.source(index)?, targets)
            }
            (Opcode::Call, [results, target, arguments, ..]) => {
                let callee = match *target {
                    Operand::Function(id) => self.direct_callee(id)?,
                    _ => self.indirect_callee(target, arguments)?,
                };
                let (arguments, results) =
                    (self.argument_homes(arguments)?, self.argument_homes(results)?);
                Kind::Call(Call { caller: self.routine, callee, arguments, results }.into())
            }
            // Going to the one return lets lanes leave a function together.
            (Opcode::Ret, _) if self.routine > 0 => {
                Kind::Branch(function.instructions.len() as u32)
            }
            (Opcode::Ret | Opcode::Exit, _) => Kind::Exit,
            (Opcode::Trap, _) => Kind::Trap,
            _ => return Err(self.left_out()),
        };
        self.push(kind);
        Ok(())
    }

    pub(super) fn barrier(
        &mut self,
        form: &Form,
        outputs: &[Operand],
        inputs: &[Operand],
    ) -> Decoded {
        let mut rows = self.rows(inputs)?;
        let result = self.rows(outputs)?.pop();
        let reduction = result.and_then(|result| Some((result, rows.pop()?)));
        let Some(&id) = rows.first() else { return Err(self.left_out()) };
        let barrier = Barrier { form: form.clone(), id, count: rows.get(1).copied(), reduction };
        self.push(Kind::Barrier(barrier.into()));
        Ok(())
    }

    pub(super) fn collective(
        &mut self,
        form: &Form,
        outputs: &[Operand],
        inputs: &[Operand],
    ) -> Decoded {
        let mut inputs = self.rows(inputs)?;
        let members = form.has(Modifier::Sync).then(|| inputs.pop()).flatten();
        let outputs = self.rows(outputs)?.into_iter().collect();
        let update =
            (form.opcode == Opcode::Redux).then(|| semantics::atomic_operation(form)).flatten();
        let collective = Collective { form: form.clone(), outputs, inputs, members, update };
        self.push(Kind::Collective(collective.into()));
        Ok(())
    }
}
