//! Says what is wrong with an address that a kernel cannot use.

use hal_ptx_ir::PtxBugClass::{self, AddressSpace, Misaligned, OutOfBounds};
use hal_ptx_ir::ir::Space;

use super::executor::Executor;
use super::window::{Intent, Window};
use crate::decode::statics::{Bank, SHARED_ADDRESSES, split_rank, window as generic_base};
use crate::finding::Abort;

impl Executor<'_> {
    /// What messages call a window.
    pub(super) fn window_name(&mut self, window: Window) -> String {
        let context = self.context;
        let variable_in = |bank: &Bank| {
            // The first window of a bank spans all its variables.
            let address = window.start - generic_base(window.space);
            let address = if bank.has_ranks { split_rank(address).1 } else { address };
            let index = (address >> Bank::SPACING_BITS).checked_sub(1)?;
            Some(context.variable_name(bank.extents.get(index as usize)?.variable?))
        };
        let name = match window.space {
            Space::Shared => variable_in(&context.code.shared),
            Space::SharedCluster => {
                let name =
                    variable_in(&context.code.shared).unwrap_or_else(|| "shared memory".into());
                Some(format!("{name} in the block of rank {}", window.rank))
            }
            Space::Const => variable_in(&context.kernel.loaded.statics.constants),
            Space::Global => Some(self.global_name(window)),
            Space::Param => Some("the parameters".to_owned()),
            _ => None,
        };
        name.unwrap_or_else(|| format!("{} memory", window.space.keyword()))
    }

    fn global_name(&mut self, window: Window) -> String {
        let mut views = self.context.views.iter();
        if let Some(view) =
            views.find(|view| view.address == window.start && view.len == window.len)
        {
            return self.context.view_name(view);
        }
        let name = self.allocation(window.start).and_then(|allocation| allocation.name.clone());
        name.unwrap_or_else(|| "a buffer".to_owned())
    }

    /// Ends the launch because a lane cannot use a generic address as it means to.
    #[cold]
    pub(super) fn address_fault(
        &mut self,
        lane: usize,
        address: u64,
        intent: Intent,
    ) -> Box<Abort> {
        let (class, problem) = self.diagnose(lane, address, intent);
        let verb = if intent.writes { "writes" } else { "reads" };
        self.fault(class, lane, format_args!("{verb} {} bytes {problem},", intent.bytes))
    }

    fn diagnose(&mut self, lane: usize, address: u64, intent: Intent) -> (PtxBugClass, String) {
        let space = intent.space;
        let wrong_space = |executor: &mut Self, window: Window, kind: &str| {
            let name = executor.window_name(window);
            (AddressSpace, format!("as {space} memory, through {kind} of {name}"))
        };
        // This is the address as the instruction has it.
        let operand = address.wrapping_sub(generic_base(space));
        let is_truncated_generic = space == Space::Shared && operand >> 31 == 1;
        if is_truncated_generic && let Some(window) = self.find_window(address - SHARED_ADDRESSES) {
            return wrong_space(self, window, "the low half of a generic address");
        }
        // An address that is too wide for its space is most likely one of another space.
        let is_too_wide = !matches!(space, Space::Generic | Space::Global) && operand >> 32 != 0;
        if !is_truncated_generic
            && let Some(window) = self.find_window(if is_too_wide { operand } else { address })
        {
            if is_too_wide || !intent.can_address(window.space) {
                let kind = if matches!(window.space, Space::Global | Space::SharedCluster) {
                    "an address"
                } else {
                    "a generic address"
                };
                return wrong_space(self, window, kind);
            }
            return self.diagnose_in_window(lane, address, intent, window);
        }
        let shared_base = generic_base(Space::Shared);
        if operand < SHARED_ADDRESSES
            && space != Space::Const
            && let Some(window) = self.find_window(shared_base + operand)
            && window.start != shared_base
        {
            return wrong_space(self, window, "a .shared address");
        }
        (OutOfBounds, format!("at the {space} address {operand:#x}, where there is no memory"))
    }

    fn diagnose_in_window(
        &mut self,
        lane: usize,
        address: u64,
        intent: Intent,
        window: Window,
    ) -> (PtxBugClass, String) {
        let offset = address.wrapping_sub(window.start) as i64;
        let len =
            if window.space == Space::Local { self.warp.stacks.tops[lane] } else { window.len };
        let position = format!("at offset {offset} of {}", self.window_name(window));
        if !intent.is_allowed_in(window.space) {
            (AddressSpace, format!("{position}, which is read-only"))
        } else if offset < 0 || (offset as u64).saturating_add(intent.bytes) > len {
            (OutOfBounds, format!("{position}, which has {len} bytes"))
        } else {
            (Misaligned, format!("{position}, which is not aligned to {}", intent.align))
        }
    }
}
