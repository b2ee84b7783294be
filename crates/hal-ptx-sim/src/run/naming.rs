//! What messages call the threads, lines and variables of a launch.

use hal_ptx_ir::finding::quoted;
use hal_ptx_ir::ir::VariableId;

use super::context::{Context, View, position};

/// Leaves out the axes that are not used.
fn coordinates([x, y, z]: [u64; 3], size: [u32; 3]) -> String {
    match size {
        [_, 1, 1] => x.to_string(),
        [_, _, 1] => format!("({x},{y})"),
        _ => format!("({x},{y},{z})"),
    }
}

impl Context<'_> {
    /// The name of the thread that has an index in the cluster with a number.
    pub(super) fn thread_name(&self, cluster: u64, thread: usize) -> String {
        let (rank, thread) = self.geometry.locate(thread);
        let block = self.block_position(cluster, rank);
        let thread = coordinates(position(thread as u64, self.block), self.block);
        if self.groups == [1, 1, 1] {
            format!("thread {thread}")
        } else {
            format!("thread {thread} of block {}", coordinates(block, self.groups))
        }
    }

    /// Where an operation is, in the text that the user wrote.
    pub(super) fn location(&self, pc: u32) -> String {
        let location = match self.kernel.loaded.listing.lines(self.code.sites[pc as usize]) {
            (_, Some(source)) if self.kernel.is_translated => source.to_string(),
            (line, Some(source)) => format!("line {line} ({source})"),
            (line, None) => format!("line {line}"),
        };
        // The name of the source file comes from the module, and may hold anything.
        location.replace(char::is_control, "\u{fffd}")
    }

    /// A name as the user wrote it. A translator has ended each with an underscore.
    pub(super) fn written_name<'n>(&self, name: &'n str) -> &'n str {
        name.strip_suffix('_').filter(|_| self.kernel.is_translated).unwrap_or(name)
    }

    pub(super) fn kernel_name(&self) -> String {
        quoted(self.written_name(&self.kernel.signature.name))
    }

    pub(super) fn variable_name(&self, id: VariableId) -> String {
        quoted(self.written_name(&self.kernel.loaded.listing.module.variable(id).name))
    }

    pub(super) fn view_name(&self, view: &View) -> String {
        let name = quoted(&self.kernel.signature.signature.params[view.parameter].name);
        if self.kernel.is_translated {
            name
        } else {
            format!("argument {} ({name})", view.parameter)
        }
    }
}
