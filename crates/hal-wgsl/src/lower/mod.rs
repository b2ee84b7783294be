//! From naga's IR to ours: one kernel, with WGSL's meaning spelled out in scalar operations.

mod arithmetic;
mod bits;
mod builder;
mod call;
mod control;
mod entry;
mod expression;
mod ids;
mod image;
mod item;
mod math;
mod memory;
mod path;
mod statement;
mod subgroup;
mod values;
mod zeroing;

use std::collections::HashMap;
use std::rc::Rc;

use hal_core::translate::Variant;
use hal_core::{BackendError, ComputeLimits, ErrorKind, Result, Signature};
use hal_ir::{Capabilities, Kernel, MAX_INLINED_STATEMENTS, MemoryId, Value};
use naga::{Handle, Span};

use self::builder::Builder;
use self::item::{Item, Pointer};
use crate::front::{Instance, Lines};
use crate::types::{Type, Types, Unrepresentable};

struct Lowering<'a> {
    instance: &'a Instance<'a>,
    module: &'a naga::Module,
    lines: Lines<'a>,
    limits: &'a ComputeLimits,
    types: Types,
    builder: Builder,
    globals: HashMap<Handle<naga::GlobalVariable>, Item>,
    images: image::Images,
    constants: HashMap<Handle<naga::Expression>, Item>,
    tables: HashMap<(Rc<[Value]>, *const Type), Pointer>,
    callees: HashMap<call::Key, call::Callee>,
    /// Variables of callees that must outlive their calls, and so belong to the entry point.
    kernel_locals: Vec<MemoryId>,
    call_depth: u32,
    private_bytes: u64,
}

/// What the expressions of one instance of a function have become.
struct Frame<'a> {
    function: &'a naga::Function,
    arguments: Vec<Item>,
    locals: Vec<Pointer>,
    emitted: Vec<Option<Item>>,
    /// Where a large result goes.
    result_place: Option<Pointer>,
}

/// A kernel, with what only the front end knows of it.
pub(crate) struct Lowered {
    pub(crate) kernel: Kernel,
    pub(crate) signature: Signature,
    /// The parameters of each image and sampler that are used together.
    pub(crate) pairs: Vec<(usize, usize)>,
}

pub(crate) fn kernel(
    instance: &Instance<'_>,
    limits: &ComputeLimits,
    target: Capabilities,
    variant: Variant,
) -> Result<Lowered> {
    let mut lowering = Lowering {
        instance,
        module: &instance.module,
        lines: instance.parsed.source.lines(),
        limits,
        types: Types::new(&instance.module, &instance.parsed.layouts),
        builder: Builder::new(target),
        globals: HashMap::new(),
        images: image::Images::default(),
        constants: HashMap::new(),
        tables: HashMap::new(),
        callees: HashMap::new(),
        kernel_locals: Vec::new(),
        call_depth: 0,
        private_bytes: 0,
    };
    lowering.builder.kernel.file.clone_from(&instance.parsed.source.name);
    let signature = lowering.entry_point(variant)?;
    Ok(Lowered { kernel: lowering.builder.kernel, signature, pairs: lowering.images.pairs })
}

impl Lowering<'_> {
    fn error(&self, kind: ErrorKind, message: &str) -> BackendError {
        self.instance.parsed.source.error_at(kind, self.builder.location, message)
    }

    /// A refusal of things, named in the plural, that kernels cannot use.
    fn unsupported(&self, things: Unrepresentable) -> BackendError {
        self.error(ErrorKind::Unsupported, &format!("{things} are not supported"))
    }

    /// For what naga's validation rules out.
    fn invalid(&self) -> BackendError {
        self.error(ErrorKind::InvalidProgram, "this is not valid in a compute kernel")
    }

    fn ty(&self, handle: Handle<naga::Type>) -> Result<Rc<Type>> {
        self.types.get(handle).map_err(|things| self.unsupported(things))
    }

    /// Moves on to some source, unless the kernel has grown too large.
    fn visit(&mut self, span: Span) -> Result<()> {
        if let Some(location) = self.lines.locate(span) {
            self.builder.location = location;
        }
        if self.builder.cost > MAX_INLINED_STATEMENTS {
            let error = hal_ir::Error::TooLarge;
            return Err(self.error(error.kind(), &error.to_string()));
        }
        Ok(())
    }
}
