//! Sends each instruction to the decoder of its family, and refuses those that have none.

use hal_ptx_ir::finding::quoted;
use hal_ptx_ir::ir::{Form, Instruction, Modifier, Opcode, Operand, Register, Type};

use super::op::{Kind, Op};
use super::{DecodeError, Decoded, FunctionDecoder};
use crate::profile::Work;

impl<'a> FunctionDecoder<'a, '_> {
    /// Decodes the function's instruction with this index.
    pub(super) fn instruction(&mut self, index: u32) -> Decoded {
        use Opcode::*;

        let instruction = &self.function.instructions[index as usize];
        self.site.index = index;
        self.guard = None;
        if self.choices.joins.contains(&index) {
            self.emit(Kind::Join);
        }
        if let Some(guard) = instruction.guard {
            let predicate = self.register(Register { id: guard.register, ty: Type::Pred })?;
            self.guard = Some((predicate, guard.negated));
        }
        let form = self.module.form(instruction);
        let operands = self.function.operands_of(instruction);
        let (outputs, inputs) = operands.split_at(instruction.destination_count.into());
        if self.kernel.options.profile {
            let guard = self.guard.take();
            self.emit(Kind::Count { work: Work::of(form), guard });
            self.guard = guard;
        }
        if let Some(used) = self.product_registers.use_by(self.module, self.function, instruction) {
            self.emit(Kind::UseRegisters(used.into()));
        }
        match form.opcode {
            Ld | Ldu | St | Atom | Red | Alloca | Fence | Membar => {
                self.memory(form, outputs, inputs)?
            }
            Cvta | CvtaTo | Isspacep | Mapa | Getctarank => {
                self.convert_address(form, outputs, inputs)?
            }
            CpAsync | CpAsyncCommit | CpAsyncWait | CpAsyncWaitAll | CpAsyncMbarrier
            | CpAsyncBulk | CpAsyncBulkTensor | CpAsyncBulkCommit | CpAsyncBulkWait
            | CpReduceBulk | CpReduceBulkTensor | StAsync | RedAsync | FenceProxy | MembarProxy
            | TensormapReplace | TensormapCopy | MbarrierInit | MbarrierInval | MbarrierArrive
            | MbarrierArriveDrop | MbarrierExpectTx | MbarrierCompleteTx | MbarrierTestWait
            | MbarrierTryWait => self.asynchronous(form, outputs, inputs)?,
            Mma | WmmaLoad | WmmaMma | WmmaStore | Ldmatrix | Stmatrix | Movmatrix | WgmmaMma
            | WgmmaFence | WgmmaCommit | WgmmaWait => self.matrix(form, operands)?,
            BarrierCluster if form.has(Modifier::Arrive) => {
                self.emit(Kind::ArriveAtCluster(form.clone().into()))
            }
            BarrierCluster => self.emit(Kind::WaitAtCluster),
            Tcgen05 | StBulk => return Err(self.unsupported()),
            Bra | Brx | Call | Ret | Exit | Trap => self.control(form, operands)?,
            Bar | Barrier => self.barrier(form, outputs, inputs)?,
            BarWarp | Shfl | Vote | Match | Redux | Activemask | Elect => {
                self.collective(form, outputs, inputs)?;
            }
            Prefetch | CpAsyncBulkPrefetch => {}
            Other => self.without_opcode(form, outputs, inputs)?,
            _ => self.compute(form, outputs, inputs)?,
        }
        self.frame.end_instruction();
        Ok(())
    }

    /// Decodes an instruction that has no [`Opcode`] of its own.
    fn without_opcode(&mut self, form: &Form, outputs: &[Operand], inputs: &[Operand]) -> Decoded {
        let kind = match (form.stem(), outputs, inputs) {
            // These are only hints, or they order launches, which never overlap here.
            (
                "nanosleep" | "prefetchu" | "applypriority" | "discard" | "createpolicy"
                | "pmevent" | "setmaxnreg" | "griddepcontrol",
                ..,
            ) => return Ok(()),
            ("tex" | "tld4" | "txq" | "suld" | "sust" | "suq", ..) => {
                Kind::Texture(self.image_access(form, outputs, inputs)?.into())
            }
            ("brkpt", ..) => Kind::Trap,
            ("stacksave", [to], _) => Kind::SaveStack(self.destination(to)?),
            ("stackrestore", _, [from]) => Kind::RestoreStack(self.source(from)?),
            _ => return self.video(form, outputs, inputs),
        };
        self.emit(kind);
        Ok(())
    }

    /// Appends an operation, under the current instruction's guard.
    pub(super) fn emit(&mut self, kind: Kind) {
        self.kernel.executable.ops.push(Op { guard: self.guard, kind });
        self.kernel.executable.sites.push(self.site);
    }

    pub(super) fn is_kernel(&self) -> bool {
        self.routine == 0
    }

    /// The instruction that is being decoded. A function with an empty body has none.
    pub(super) fn current(&self) -> Option<&'a Instruction> {
        self.function.instructions.get(self.site.index as usize)
    }

    /// An error at the current instruction.
    pub(super) fn error(&self, reason: impl Into<String>) -> DecodeError {
        let span = self.current().map_or(self.function.span, |instruction| instruction.span);
        DecodeError { span, reason: reason.into() }
    }

    /// The error for a current instruction that the device does not run.
    pub(super) fn unsupported(&self) -> DecodeError {
        let mnemonic = self.current().map_or("", |it| &self.module.form(it).mnemonic);
        self.error(format!("the simulator does not run {}", quoted(mnemonic)))
    }
}
