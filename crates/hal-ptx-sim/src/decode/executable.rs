//! A decoded kernel.

use foldhash::HashMap;
use hal_ptx_ir::ir::{FunctionId, Site};

use super::op::{Op, Storage};
use super::statics::Bank;
use crate::row::{Row, Slot};

/// A kernel and all the functions that it may call, ready to run.
#[derive(Default)]
pub(crate) struct Executable {
    /// The operations of all its routines. A program counter is an index into these.
    ///
    /// Their order is such that lanes reconverge if those with the lowest counter always run first.
    pub(crate) ops: Vec<Op>,
    /// For each operation, the instruction that it came from.
    pub(crate) sites: Vec<Site>,
    /// A row for each distinct constant.
    pub(crate) constants: Vec<Row>,
    /// The routines by rising entry point. The kernel is the first.
    pub(crate) routines: Vec<Routine>,
    /// The index of each function's routine.
    pub(crate) routine_of: HashMap<FunctionId, u32>,
    /// The shared variables that it uses.
    pub(crate) shared: Bank,
    /// For the sanitizer, the instructions whose guards only choose between values.
    pub(crate) choices: HashMap<Site, ChosenValues>,
}

/// What a guard chooses.
pub(crate) struct ChosenValues {
    /// The instruction by which that is done.
    pub(crate) join: u32,
    pub(crate) slots: Vec<Slot>,
}

impl Executable {
    /// The routine that the operation at `pc` is in.
    pub(crate) fn routine_at(&self, pc: u32) -> &Routine {
        &self.routines[self.routines.partition_point(|routine| routine.entry <= pc) - 1]
    }
}

/// A decoded function.
pub(crate) struct Routine {
    pub(crate) function: FunctionId,
    /// The index of its first operation.
    pub(crate) entry: u32,
    /// How many rows its frame has.
    pub(crate) rows: u32,
    /// The size of its local variables in each thread.
    pub(crate) local_bytes: u64,
    pub(crate) local_align: u64,
    /// Where it finds its arguments. A kernel has none here.
    pub(crate) parameters: Vec<Storage>,
    /// Where it leaves its results.
    pub(crate) results: Vec<Storage>,
    /// The id of the register in each row that holds only one, so that messages can name it.
    pub(crate) register_of_row: HashMap<usize, u32>,
}
