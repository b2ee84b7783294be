//! Decodes a kernel one function at a time, and lays out each function's basic blocks.

use std::ops::Range;

use foldhash::HashMap;
use hal_ptx_ir::KernelSignature;
use hal_ptx_ir::cfg::blocks_in_execution_order;
use hal_ptx_ir::ir::{FunctionId, Module, Opcode, Role, Site};
use hal_ptx_ir::ordering::ProductRegisters;

use super::choice::Choices;
use super::executable::{Executable, Routine};
use super::frame::Frame;
use super::op::Kind;
use super::statics::{Bank, Statics};
use super::{DecodeError, Decoded, FunctionDecoder, KernelDecoder};
use crate::limits::{MAX_LOCAL_BYTES, MAX_ROWS, MAX_SHARED_BYTES};
use crate::options::SimOptions;
use crate::row::{Row, Slot};

/// Decodes the kernel `id`, whose signature is given, and every function that it may call.
pub(crate) fn decode(
    module: &Module,
    statics: &Statics,
    id: FunctionId,
    signature: &KernelSignature,
    options: &SimOptions,
) -> Result<Executable, DecodeError> {
    if module.function(id).counts_clusters {
        let reason = "the simulator does not run `.blocksareclusters`".to_owned();
        return Err(DecodeError { span: module.function(id).span, reason });
    }
    let inputs = module.variables_of(id).filter(|(_, variable)| variable.role == Role::KernelInput);
    let input_ids = inputs.map(|(input, _)| input);
    let mut decoder = KernelDecoder {
        module,
        statics,
        options,
        executable: Executable { shared: Bank::for_shared_memory(module), ..Executable::default() },
        worklist: Vec::new(),
        constants: HashMap::default(),
        computations: HashMap::default(),
        products: HashMap::default(),
        parameter_offsets: input_ids.zip(signature.offsets.iter().copied()).collect(),
        parameter_bytes: signature.parameter_bytes,
    };
    // `Slot::ZERO` is the first constant, and the kernel is the first routine.
    decoder.constant(0);
    decoder.routine_of(id);
    while let Some(&function) = decoder.worklist.get(decoder.executable.routines.len()) {
        decoder.decode_function(function)?;
    }
    // A launch checks the exact size. This is twice the limit because the bank pads each variable.
    if decoder.executable.shared.fixed_bytes > 2 * MAX_SHARED_BYTES {
        let reason = format!("it has more than {MAX_SHARED_BYTES} bytes of shared memory");
        return Err(DecodeError { span: module.function(id).span, reason });
    }
    Ok(decoder.executable)
}

impl KernelDecoder<'_> {
    /// The slot that has `value` in every lane.
    pub(super) fn constant(&mut self, value: u64) -> Slot {
        *self.constants.entry(value).or_insert_with(|| {
            self.executable.constants.push(Row::splat(value));
            Slot::constant(self.executable.constants.len() - 1)
        })
    }

    /// The index that a function's routine has, or will have once the worklist comes to it.
    pub(super) fn routine_of(&mut self, id: FunctionId) -> u32 {
        *self.executable.routine_of.entry(id).or_insert_with(|| {
            self.worklist.push(id);
            self.worklist.len() as u32 - 1
        })
    }

    /// The index that the next operation will have.
    fn next_pc(&self) -> u32 {
        self.executable.ops.len() as u32
    }

    fn decode_function(&mut self, id: FunctionId) -> Decoded {
        let module = self.module;
        let function = module.function(id);
        if let Some(span) = function.unknown {
            let reason = "this is newer than the PTX that the simulator knows".to_owned();
            return Err(DecodeError { span, reason });
        }
        let Some(blocks) = blocks_in_execution_order(module, function) else {
            let reason = "its jump tables are too large".to_owned();
            return Err(DecodeError { span: function.span, reason });
        };
        let entry = self.next_pc();
        let choices =
            if self.options.sanitize { Choices::of(module, function) } else { Choices::default() };
        let mut decoder = FunctionDecoder {
            routine: self.executable.routines.len() as u32,
            kernel: self,
            module,
            function,
            frame: Frame::new(module, id, &blocks),
            site: Site { function: id.0, index: 0 },
            guard: None,
            product_registers: ProductRegisters::of(module, function),
            choices,
        };
        let parameters = decoder.formal_storage(&function.inputs)?;
        let results = decoder.formal_storage(&function.results)?;
        decoder.decode_blocks(&blocks)?;
        decoder.finish_choices();

        let Frame { rows, local_bytes, local_align, register_of_row, .. } = decoder.frame;
        if rows as usize > MAX_ROWS || local_bytes.max(local_align) > MAX_LOCAL_BYTES {
            let reason = format!(
                "a thread may have {MAX_ROWS} live registers, and {MAX_LOCAL_BYTES} bytes of local memory"
            );
            return Err(DecodeError { span: function.span, reason });
        }
        self.executable.routines.push(Routine {
            function: id,
            entry,
            rows,
            local_bytes,
            local_align,
            parameters,
            results,
            register_of_row,
        });
        Ok(())
    }
}

impl FunctionDecoder<'_, '_> {
    /// Emits the blocks in the order given, which may differ from that of the source.
    fn decode_blocks(&mut self, blocks: &[Range<u32>]) -> Decoded {
        let entry = self.kernel.next_pc();
        let mut pc_of_instruction = HashMap::default();
        for (position, block) in blocks.iter().enumerate() {
            pc_of_instruction.insert(block.start, self.kernel.next_pc());
            for index in block.clone() {
                self.instruction(index)?;
            }
            self.guard = None;
            let is_successor_next =
                blocks.get(position + 1).is_some_and(|next| next.start == block.end);
            if block.is_empty() {
                // This is the exit block. Messages about it point at the last instruction.
                self.site.index = block.start.saturating_sub(1);
                self.emit(if self.is_kernel() { Kind::Exit } else { Kind::Return(self.routine) });
            } else if self.falls_through() && !is_successor_next {
                self.emit(Kind::Branch(block.end));
            }
        }
        // Until now each branch has named an instruction, since its target may not have had a place.
        for op in &mut self.kernel.executable.ops[entry as usize..] {
            let targets = match &mut op.kind {
                Kind::Branch(target) => std::slice::from_mut(target),
                Kind::Switch(_, targets) => targets,
                _ => continue,
            };
            for target in targets {
                *target = pc_of_instruction[target];
            }
        }
        Ok(())
    }

    /// Whether a lane may go on from the current instruction to the next one in the source.
    fn falls_through(&self) -> bool {
        use Opcode::{Bra, Brx, Exit, Ret, Trap};

        self.current().is_some_and(|instruction| {
            let opcode = self.module.form(instruction).opcode;
            instruction.guard.is_some() || !matches!(opcode, Bra | Brx | Ret | Exit | Trap)
        })
    }
}
