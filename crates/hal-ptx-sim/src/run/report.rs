//! Why a launch ends early, and how that is worded.

use hal_ptx_ir::PtxBugClass;
use hal_ptx_ir::finding::quoted;
use hal_ptx_ir::ir::VariableId;

use super::context::{Context, position};

/// A broken rule.
pub(crate) struct Finding {
    pub(crate) class: PtxBugClass,
    pub(crate) pc: u32,
    pub(crate) message: String,
    /// The other operation involved, and its part.
    pub(crate) related: Option<(u32, String)>,
}

pub(crate) enum Stop {
    Broken(Finding),
    /// A trap, or a limit.
    Other(String),
}

pub(crate) type Ran<T = ()> = Result<T, Box<Stop>>;

impl Finding {
    pub(crate) fn new(class: PtxBugClass, pc: u32, message: String) -> Self {
        Self { class, pc, message, related: None }
    }

    pub(crate) fn with(self, pc: u32, part: String) -> Self {
        Self { related: (pc != self.pc).then_some((pc, part)), ..self }
    }
}

impl From<Finding> for Box<Stop> {
    fn from(finding: Finding) -> Self {
        Self::new(Stop::Broken(finding))
    }
}

impl From<hal_core::BackendError> for Box<Stop> {
    fn from(error: hal_core::BackendError) -> Self {
        Self::new(Stop::Other(error.to_string()))
    }
}

/// Leaves out the axes that are not used.
fn coordinates(number: u64, size: [u32; 3]) -> String {
    match (position(number, size), size) {
        ([x, ..], [_, 1, 1]) => x.to_string(),
        ([x, y, _], [.., 1]) => format!("({x},{y})"),
        ([x, y, z], _) => format!("({x},{y},{z})"),
    }
}

impl Context<'_> {
    pub(crate) fn thread_name(&self, block: u64, thread: usize) -> String {
        let thread = coordinates(thread as u64, self.block);
        match self.groups {
            [1, 1, 1] => format!("thread {thread}"),
            groups => format!("thread {thread} of block {}", coordinates(block, groups)),
        }
    }

    /// Where an operation is, in the text that its user wrote.
    pub(crate) fn place(&self, pc: u32) -> String {
        match self.kernel.loaded.listing.lines(self.code.sites[pc as usize]) {
            (_, Some(source)) if self.kernel.is_translated => source.to_string(),
            (line, Some(source)) => format!("line {line} ({source})"),
            (line, None) => format!("line {line}"),
        }
        .replace(char::is_control, "\u{fffd}")
    }

    /// A translator ends each name with an underscore.
    fn name(&self, name: &str) -> String {
        quoted(name.strip_suffix('_').filter(|_| self.kernel.is_translated).unwrap_or(name))
    }

    pub(crate) fn variable_name(&self, id: VariableId) -> String {
        self.name(&self.kernel.loaded.listing.module.variable(id).name)
    }

    /// Loses the device, if anything went wrong.
    pub(super) fn report(&self, mut findings: Vec<Finding>, stop: Option<Box<Stop>>) {
        let mut other = None;
        match stop.map(|stop| *stop) {
            Some(Stop::Broken(finding)) => findings.push(finding),
            Some(Stop::Other(message)) => other = Some(message),
            None if findings.is_empty() => return,
            None => {}
        }
        let worded = findings.iter().map(|it| format!("{}: {}", it.class.rule(), it.message));
        let lines: Vec<_> = worded.chain(other).collect();
        let message =
            format!("kernel {}: {}", self.name(&self.kernel.signature.name), lines.join("\n"));
        let sited = |(pc, text): (u32, String)| (self.code.sites[pc as usize], text);
        let publish = |Finding { class, pc, message, related }| {
            let listing = &self.kernel.loaded.listing;
            listing.bug(self.kernel.id, class, sited((pc, message)), related.map(sited))
        };
        self.machine.lose(message, findings.into_iter().map(publish).collect());
    }
}
