//! A module with its functions prepared for running, which all runs of its kernels share.

use hal_ptx_ir::finding::{Location, quoted};
use hal_ptx_ir::ir::{FunctionId, Module, Site, Version};
use hal_ptx_ir::source::Source;

use super::routine::{FormSemantics, Routine};

pub(super) struct Program<'a> {
    pub(super) module: &'a Module,
    source: &'a Source<'a>,
    /// By form.
    semantics: &'a [FormSemantics],
    /// By function. Nothing calls a kernel, so one has a routine only while it is analysed.
    routines: Vec<Option<Routine<'a>>>,
}

impl<'a> Program<'a> {
    pub(super) fn new(
        module: &'a Module,
        source: &'a Source<'a>,
        semantics: &'a [FormSemantics],
    ) -> Self {
        let routines = (0..).map(FunctionId).zip(&module.functions).map(|(id, function)| {
            if function.is_kernel { None } else { Routine::new(module, semantics, id) }
        });
        Self { module, source, semantics, routines: routines.collect() }
    }

    /// `None` if the function has no body, or one that cannot be followed.
    pub(super) fn routine(&self, id: FunctionId) -> Option<&Routine<'a>> {
        self.routines[self.module.definition(id).0 as usize].as_ref()
    }

    /// The routines that are not kernels.
    pub(super) fn device_functions(&self) -> impl Iterator<Item = &Routine<'a>> {
        self.routines.iter().flatten().filter(|routine| !routine.function.is_kernel)
    }

    /// Calls `analyse` while a kernel has its routine.
    pub(super) fn with_kernel<T>(&mut self, id: FunctionId, analyse: impl FnOnce(&Self) -> T) -> T {
        self.routines[id.0 as usize] = Routine::new(self.module, self.semantics, id);
        let result = analyse(self);
        self.routines[id.0 as usize] = None;
        result
    }

    /// Says why a function has no routine.
    pub(super) fn why_not_runnable(&self, id: FunctionId) -> String {
        let function = self.module.function(self.module.definition(id));
        if let Some(span) = function.unknown {
            let text = quoted(self.source.slice(span));
            let line = self.source.line(span);
            let version = Version::NEWEST;
            format!(
                "{text} at line {line} is unknown to PTX {version}, the newest that the analyzer has"
            )
        } else if function.is_defined {
            format!("the control flow of {} is too tangled", quoted(&function.name))
        } else {
            format!("it calls {}, which is not in this module", quoted(&function.name))
        }
    }

    pub(super) fn location(&self, site: Site) -> Location {
        Location::of(self.module, site)
    }

    pub(super) fn line(&self, site: Site) -> usize {
        self.source.line(self.location(site).span)
    }
}
