//! The values that a launch finds in its arguments and in global memory.

use hal_ptx_ir::ir::{Initializer, Symbol, Type};

use super::Run;
use super::access::Part;
use super::layout::FUNCTIONS;
use super::state::Op;
use super::value::{Provenance, Taint, Value};
use crate::analysis::routine::{Slot, Uses};
use crate::analysis::trial::{POINTER_SHIFT, Trial};

/// How many pointer arguments are told apart.
const MAX_POINTERS: usize = 63;

/// The value at an offset of a variable, as its initializer has it.
fn initial_value(initializer: &Initializer, offset: u64, ty: Type) -> u64 {
    if let Ok(index) = initializer.addresses.binary_search_by_key(&offset, |stored| stored.offset)
        && let Symbol::Function(id) = initializer.addresses[index].symbol
    {
        return FUNCTIONS + u64::from(id.0);
    }
    let runs_before = initializer.runs.partition_point(|(start, _)| *start <= offset);
    let run = initializer.runs[..runs_before].last();
    let stored = run.and_then(|(start, bytes)| bytes.get((offset - start) as usize..));
    let mut bytes = [0; 8];
    for (byte, &stored) in
        bytes.iter_mut().zip(stored.unwrap_or_default()).take(ty.bytes() as usize)
    {
        *byte = stored;
    }
    ty.extend(u64::from_le_bytes(bytes))
}

impl Run<'_> {
    /// Makes up an argument for the register in `slot`. One that is as wide as an address is taken for
    /// a pointer, unless the register is used as a number.
    pub(super) fn load_argument(
        &mut self,
        op: &Op,
        slot: Slot,
        part: &Part,
        offsets: &Value,
    ) -> Value {
        let ty = op.step.form.ty();
        let field = (part.area.unwrap_or(0), offsets.lanes[op.first_lane()]);
        let uses = self.routine(op.group).uses(slot);
        let may_be_address = uses.contains(Uses::AS_ADDRESS) || !uses.contains(Uses::AS_NUMBER);
        if !(ty.is_integer() && ty.bits() == 64 && may_be_address) {
            let number = self.config.argument(ty, (field.0 as u64) << 32 | field.1);
            return Value::uniform(number, Provenance::tainted(Taint::ARGUMENT));
        }
        let index =
            self.pointers.iter().position(|&known| known == field).unwrap_or(self.pointers.len());
        // One that shares its number with another, or that an index has picked, is as good as data.
        let is_known = index < MAX_POINTERS && offsets.is_uniform;
        if is_known && index == self.pointers.len() {
            self.pointers.push(field);
        }
        let taint = if is_known { Taint::POINTER } else { Taint::POINTER | Taint::DATA };
        Value::uniform(
            (1 + index as u64 % MAX_POINTERS as u64) << POINTER_SHIFT,
            Provenance::tainted(taint),
        )
    }

    /// What the initializer of a part's variable has at some offsets. The host may have changed that, so it
    /// counts as data. It most likely does change a variable of zeros, so such a one has no initial value.
    pub(super) fn initial_values(
        &mut self,
        part: &Part,
        offsets: &Value,
        ty: Type,
    ) -> Option<Value> {
        let initializer = &self.variable_of(part)?.initializer;
        if initializer.addresses.is_empty() {
            let is_zero = |(_, bytes): &(u64, Vec<u8>)| {
                bytes.len() <= 64 && bytes.iter().all(|&byte| byte == 0)
            };
            let has_only_zeros =
                initializer.runs.len() <= 16 && initializer.runs.iter().all(is_zero);
            if has_only_zeros || self.config.trial == Trial::SetVariables {
                return None;
            }
            self.caveats.has_read_initializer = true;
        }
        self.work += 4;
        let value = offsets.map(|offset| initial_value(initializer, offset, ty));
        Some(Value { provenance: Provenance::tainted(Taint::DATA), ..value })
    }

    /// What global or constant memory holds at the start of the launch.
    pub(super) fn load_data(&mut self, part: &Part, offsets: &Value, ty: Type) -> Value {
        self.initial_values(part, offsets, ty).unwrap_or_else(|| {
            let variable = part.area.map_or(0, |area| (area as u64 + 1) << 32);
            let value = offsets.map(|offset| self.config.trial.data(offset ^ variable, ty));
            Value { provenance: Provenance::tainted(Taint::DATA), ..value }
        })
    }
}
