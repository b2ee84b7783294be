//! What all runs of a module's kernels share.

use hal_ptx_ir::finding::Location;
use hal_ptx_ir::ir::{Form, FunctionId, Module, Opcode, Site};
use hal_ptx_ir::semantics::{self, Computation, Lanewise};
use hal_ptx_ir::source::Source;

use super::routine::Routine;

/// By form: what it computes, and what it makes of memory if it is atomic.
pub(super) type Semantics = (Option<Computation>, Option<Lanewise>);

pub(super) struct Library<'a> {
    pub(super) module: &'a Module,
    pub(super) source: &'a Source<'a>,
    pub(super) semantics: &'a [Semantics],
    /// By function. Kernels, which nothing calls, have one only while they are analysed.
    routines: Vec<Option<Routine<'a>>>,
}

pub(super) fn semantics(module: &Module) -> Vec<Semantics> {
    let updates = |form: &Form| matches!(form.opcode, Opcode::Atom | Opcode::Red | Opcode::Redux);
    let of = |form| {
        (
            semantics::computation(form),
            updates(form).then(|| semantics::atomic_operation(form)).flatten(),
        )
    };
    module.forms.iter().map(of).collect()
}

impl<'a> Library<'a> {
    pub(super) fn new(
        module: &'a Module,
        source: &'a Source<'a>,
        semantics: &'a [Semantics],
    ) -> Self {
        let mut library = Self { module, source, semantics, routines: Vec::new() };
        let functions = (0..).map(FunctionId).zip(&module.functions);
        library.routines = functions
            .map(
                |(id, function)| if function.is_kernel { None } else { Routine::new(&library, id) },
            )
            .collect();
        library
    }

    /// `None` if the function has no body, or one that cannot be followed.
    pub(super) fn routine(&self, id: FunctionId) -> Option<&Routine<'a>> {
        self.routines[self.module.definition(id).0 as usize].as_ref()
    }

    /// Runs `work` while a kernel has its routine.
    pub(super) fn with_kernel<T>(&mut self, id: FunctionId, work: impl FnOnce(&Self) -> T) -> T {
        self.routines[id.0 as usize] = Routine::new(self, id);
        let result = work(self);
        self.routines[id.0 as usize] = None;
        result
    }

    pub(super) fn place(&self, site: Site) -> Location {
        Location::of(self.module, site)
    }

    pub(super) fn line(&self, site: Site) -> usize {
        self.source.line(self.place(site).span)
    }
}
