//! What a device keeps for the kernels that print.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use crate::contract::artifact::PrintFormat;
use crate::runtime::engine::Allocation;

/// What gets each line that a kernel prints.
pub(crate) type Printer = Arc<dyn Fn(&str) + Send + Sync>;

#[derive(Default)]
pub(crate) struct Log {
    /// It is made with the first kernel that prints. A `Buffer` here would keep its own device open.
    pub(crate) allocation: OnceLock<Arc<Allocation>>,
    /// The formats of all those kernels, by their ids.
    pub(crate) formats: Mutex<HashMap<u64, PrintFormat>>,
    /// Without one, lines go to standard output.
    pub(crate) printer: Mutex<Option<Printer>>,
}
