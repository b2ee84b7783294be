//! Decoding a kernel, and the functions that it may call, into one list of operations.

mod compute;
mod control;
mod frame;
mod memory;
pub(crate) mod op;
mod operand;
pub(crate) mod statics;
pub(crate) mod texture;

use foldhash::HashMap;
use hal_ptx_ir::cfg::blocks_in_execution_order;
use hal_ptx_ir::finding::quoted;
use hal_ptx_ir::ir::{
    Form, Function, FunctionId, Instruction, Module, Opcode, Operand, Register, Role, Site, Span,
    Type, VariableId,
};

use self::frame::Frame;
use self::op::{Kind, Op, Storage};
use self::statics::Bank;
pub(crate) use self::statics::Statics;
use crate::limits::MAX_SHARED_BYTES;
use crate::limits::{MAX_LOCAL_BYTES, MAX_ROWS};
use crate::program::LoadedModule;
use crate::row::{Compute, Row, Slot};

/// Why a kernel cannot run here.
pub(crate) struct Refusal {
    pub(crate) span: Span,
    pub(crate) why: String,
}

type Decoded<T = ()> = Result<T, Refusal>;

/// A function, decoded.
pub(crate) struct Routine {
    pub(crate) function: FunctionId,
    pub(crate) entry: u32,
    pub(crate) rows: u32,
    pub(crate) local_bytes: u64,
    pub(crate) local_align: u64,
    pub(crate) parameters: Vec<Storage>,
    pub(crate) results: Vec<Storage>,
    /// The register in each row that has just one.
    pub(crate) register_of_row: HashMap<usize, u32>,
}

#[derive(Default)]
pub(crate) struct Executable {
    /// Running the lanes with the lowest index first keeps them together.
    pub(crate) ops: Vec<Op>,
    pub(crate) sites: Vec<Site>,
    pub(crate) constants: Vec<Row>,
    /// The kernel is the first.
    pub(crate) routines: Vec<Routine>,
    pub(crate) routine_of: HashMap<FunctionId, u32>,
    pub(crate) shared: Bank,
}

struct Decoder<'a> {
    module: &'a Module,
    statics: &'a Statics,
    out: Executable,
    /// The functions that have a routine or are to get one, in its order.
    wanted: Vec<FunctionId>,
    constants: HashMap<u64, Slot>,
    /// By mnemonic.
    meanings: HashMap<String, (Compute, Option<Compute>)>,
    /// The offset of each of the kernel's parameters.
    parameters: HashMap<VariableId, u64>,
    parameter_bytes: u64,
}

/// Decodes one function.
struct Body<'a, 'b> {
    decoder: &'b mut Decoder<'a>,
    module: &'a Module,
    function: &'a Function,
    routine: u32,
    frame: Frame,
    /// The instruction that is being decoded, and its guard.
    site: Site,
    guard: Option<(Slot, bool)>,
}

impl Executable {
    pub(crate) fn new(
        loaded: &LoadedModule,
        kernel: FunctionId,
        signature: &hal_ptx_ir::KernelSignature,
    ) -> Decoded<Self> {
        let module = &loaded.listing.module;
        let inputs = module.variables_of(kernel).filter(|(_, it)| it.role == Role::KernelInput);
        let mut decoder = Decoder {
            module,
            statics: &loaded.statics,
            out: Self::default(),
            wanted: Vec::new(),
            constants: HashMap::default(),
            meanings: HashMap::default(),
            parameters: inputs.map(|(id, _)| id).zip(signature.offsets.iter().copied()).collect(),
            parameter_bytes: signature.parameter_bytes,
        };
        decoder.constant(0);
        decoder.routine(kernel);
        while let Some(&id) = decoder.wanted.get(decoder.out.routines.len()) {
            decoder.function(id)?;
        }
        if decoder.out.shared.fixed_bytes > 2 * MAX_SHARED_BYTES {
            let why = format!("it has more than {MAX_SHARED_BYTES} bytes of shared memory");
            return Err(Refusal { span: module.function(kernel).span, why });
        }
        Ok(decoder.out)
    }

    /// The routine that an operation is in.
    pub(crate) fn routine_at(&self, pc: u32) -> &Routine {
        &self.routines[self.routines.partition_point(|routine| routine.entry <= pc) - 1]
    }
}

impl Decoder<'_> {
    fn constant(&mut self, value: u64) -> Slot {
        *self.constants.entry(value).or_insert_with(|| {
            self.out.constants.push(Row::splat(value));
            Slot::constant(self.out.constants.len() - 1)
        })
    }

    /// The index that a function's routine has, or will have.
    fn routine(&mut self, id: FunctionId) -> u32 {
        *self.out.routine_of.entry(id).or_insert_with(|| {
            self.wanted.push(id);
            self.wanted.len() as u32 - 1
        })
    }

    fn function(&mut self, id: FunctionId) -> Decoded {
        let (module, function) = (self.module, self.module.function(id));
        let refusal = |span, why: &str| Refusal { span, why: why.to_owned() };
        if let Some(span) = function.unknown {
            return Err(refusal(span, "this is newer than the PTX that the simulator knows"));
        }
        let blocks = blocks_in_execution_order(module, function)
            .ok_or_else(|| refusal(function.span, "its jump tables are too large"))?;
        let own = module.variables_of(id).filter(|(_, it)| it.role != Role::KernelInput);
        let frame =
            Frame::new(module, function, &blocks, &own.map(|(id, _)| id).collect::<Vec<_>>());
        let (entry, routine) = (self.out.ops.len() as u32, self.out.routines.len() as u32);
        let site = Site { function: id.0, index: 0 };
        let mut body = Body { decoder: self, module, function, routine, frame, site, guard: None };
        let (parameters, results) = body.parameter_homes()?;

        // Until all are placed, a branch names the instruction that it goes to.
        let mut starts = HashMap::default();
        for (position, block) in blocks.iter().enumerate() {
            starts.insert(block.start, body.decoder.out.ops.len() as u32);
            block.clone().try_for_each(|index| body.instruction(index))?;
            body.guard = None;
            if block.is_empty() {
                body.site.index = block.start.saturating_sub(1);
                body.give_back();
            } else if body.falls_through()
                && blocks.get(position + 1).is_none_or(|next| next.start != block.end)
            {
                body.push(Kind::Branch(block.end));
            }
        }
        let Frame { rows, local_bytes, local_align, register_of_row, .. } = body.frame;
        for op in &mut self.out.ops[entry as usize..] {
            let targets = match &mut op.kind {
                Kind::Branch(target) => std::slice::from_mut(target),
                Kind::Switch(_, targets) => targets,
                _ => continue,
            };
            targets.iter_mut().for_each(|target| *target = starts[target]);
        }
        if rows as usize > MAX_ROWS || local_bytes.max(local_align) > MAX_LOCAL_BYTES {
            let why = format!(
                "a thread may have {MAX_ROWS} live registers, and {MAX_LOCAL_BYTES} bytes of local memory"
            );
            return Err(refusal(function.span, &why));
        }
        let routine = Routine {
            function: id,
            entry,
            rows,
            local_bytes,
            local_align,
            parameters,
            results,
            register_of_row,
        };
        self.out.routines.push(routine);
        Ok(())
    }
}

impl<'a> Body<'a, '_> {
    fn current(&self) -> Option<&'a Instruction> {
        self.function.instructions.get(self.site.index as usize)
    }

    fn refuse(&self, why: String) -> Refusal {
        Refusal { span: self.current().map_or(self.function.span, |it| it.span), why }
    }

    /// Says what the instruction is part of, if that is left out as a whole.
    fn left_out(&self) -> Refusal {
        let mnemonic = self.current().map_or("", |it| &self.module.form(it).mnemonic);
        let family = match mnemonic.split('.').next().unwrap_or_default() {
            "mma" | "wmma" | "wgmma" | "tcgen05" | "ldmatrix" | "stmatrix" | "movmatrix" => {
                "tensor cores"
            }
            _ if mnemonic.contains(".bulk") || mnemonic.contains("tensormap") => "TMA",
            "mapa" | "getctarank" | "clusterlaunchcontrol" => "clusters",
            _ if mnemonic.contains("cluster") || mnemonic.contains(".async") => "clusters",
            _ => return self.refuse(format!("the simulator does not run {}", quoted(mnemonic))),
        };
        self.refuse(format!("{} needs {family}, which the simulator lacks", quoted(mnemonic)))
    }

    fn push(&mut self, kind: Kind) {
        self.decoder.out.ops.push(Op { guard: self.guard, kind });
        self.decoder.out.sites.push(self.site);
    }

    fn falls_through(&self) -> bool {
        use Opcode::*;
        self.current().is_some_and(|it| {
            it.guard.is_some()
                || !matches!(self.module.form(it).opcode, Bra | Brx | Ret | Exit | Trap)
        })
    }

    fn instruction(&mut self, index: u32) -> Decoded {
        use Opcode::*;
        let instruction = &self.function.instructions[index as usize];
        self.site.index = index;
        self.guard = match instruction.guard {
            Some(guard) => Some((
                self.register(Register { id: guard.register, ty: Type::Pred })?,
                guard.negated,
            )),
            None => None,
        };
        let (form, operands) =
            (self.module.form(instruction), self.function.operands_of(instruction));
        let (outputs, inputs) = operands.split_at(instruction.destination_count.into());
        match form.opcode {
            Ld | Ldu | St | Atom | Red | Cvta | CvtaTo | Isspacep | Alloca | Fence | Membar
            | CpAsync | CpAsyncCommit | CpAsyncWait | CpAsyncWaitAll | CpAsyncMbarrier
            | MbarrierInit | MbarrierInval | MbarrierArrive | MbarrierArriveDrop
            | MbarrierTestWait | MbarrierTryWait => self.memory(form, outputs, inputs),
            Bra | Brx | Call | Ret | Exit | Trap => self.control(form, operands),
            Bar | Barrier => self.barrier(form, outputs, inputs),
            BarWarp | Shfl | Vote | Match | Redux | Activemask | Elect => {
                self.collective(form, outputs, inputs)
            }
            Prefetch => Ok(()),
            Other => self.other(form, outputs, inputs),
            _ => self.compute(form, outputs, inputs),
        }?;
        self.frame.end_instruction();
        Ok(())
    }

    /// The instructions that have no [`Opcode`] of their own.
    fn other(&mut self, form: &Form, outputs: &[Operand], inputs: &[Operand]) -> Decoded {
        let kind = match (form.mnemonic.split('.').next().unwrap_or_default(), outputs, inputs) {
            // Hints, and the order of launches, which here is strict.
            (
                "nanosleep" | "prefetchu" | "applypriority" | "discard" | "createpolicy"
                | "pmevent" | "setmaxnreg" | "griddepcontrol",
                ..,
            ) => return Ok(()),
            ("tex" | "tld4" | "txq" | "suld" | "sust" | "suq", ..) => {
                self.texture(form, outputs, inputs)?
            }
            ("brkpt", ..) => Kind::Trap,
            ("stacksave", [to], _) => Kind::SaveStack(self.target(to)?),
            ("stackrestore", _, [from]) => Kind::RestoreStack(self.source(from)?),
            _ => return self.video(form, outputs, inputs),
        };
        self.push(kind);
        Ok(())
    }
}
