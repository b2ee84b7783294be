//! Writing C. What differs between its GPU dialects is in a [`Dialect`].

mod closing_barriers;
mod dialect;
mod expression;
mod function;
#[cfg(feature = "hip")]
mod hip;
#[cfg(feature = "hip")]
mod hip_support;
#[cfg(feature = "hip")]
mod hip_units;
mod memory;
#[cfg(feature = "opencl")]
mod opencl;
mod statement;

use hal_core::{Code, Features, Format};

use self::closing_barriers::DeferredReturn;
use self::dialect::{Dialect, Needs, Support};
use super::names::Names;
use super::{Entry, Output, Unwritable};
use crate::analysis::captures::Captures;
use crate::analysis::features;
use crate::analysis::waits::Waits;
use crate::ir::{FunctionId, Kernel, Scalar, Scope, Type, Value};

/// An expression.
#[derive(Clone)]
struct Expression {
    code: String,
    /// Whether it binds tightly enough to be an operand without parentheses.
    is_tight: bool,
}

impl Expression {
    fn tight(code: String) -> Self {
        Self { code, is_tight: true }
    }

    fn loose(code: String) -> Self {
        Self { code, is_tight: false }
    }

    fn as_operand(&self) -> String {
        if self.is_tight { self.code.clone() } else { format!("({})", self.code) }
    }
}

/// What the kernels of one source file have in common.
#[derive(Default)]
struct Unit {
    needs: Needs,
    names: Names,
    text: String,
    entries: Vec<Entry>,
    unwritable: Option<Unwritable>,
}

/// Writes one kernel.
struct Writer<'a> {
    dialect: &'a dyn Dialect,
    unit: &'a mut Unit,
    kernel: &'a Kernel,
    captures: Captures,
    workgroup_waits: Waits,
    /// Whether an atomic operation orders other accesses.
    has_orderings: bool,
    use_counts: Vec<u32>,
    /// The names of the memories, of the functions, and of the results that have been declared.
    memories: Vec<String>,
    functions: Vec<String>,
    values: Vec<String>,
    /// How many results that have no name in the source have been given one.
    temporaries: u32,
    /// The results that are used once, and wait to be written into that use.
    pending: Vec<(Value, Expression)>,
    function: FunctionId,
    indent: usize,
    /// The label before the innermost loop's continuing block, if it has one.
    continue_label: Option<String>,
    deferred_return: Option<DeferredReturn>,
}

/// Writes some kernels, after the support that they need.
fn write(dialect: &dyn Dialect, kernels: &[Kernel]) -> Result<Unit, Unwritable> {
    let mut unit = Unit::default();
    for kernel in kernels {
        let entry = Writer::new(dialect, &mut unit, kernel).kernel();
        unit.entries.push(entry);
    }
    if let Some(unwritable) = unit.unwritable {
        return Err(unwritable);
    }
    let support = unit.needs.iter().map(|&support| dialect.support(support));
    let head: String = support.filter(|text| !text.is_empty()).map(|text| text + "\n").collect();
    unit.text = format!("{head}{}\n", unit.text.trim_end());
    Ok(unit)
}

/// A compiler's options are for the whole file, so one kernel that needs exact floats keeps them for all.
fn allows_fast_math(kernels: &[Kernel]) -> bool {
    kernels.iter().all(|kernel| kernel.fast_math)
}

#[cfg(feature = "hip")]
pub(super) fn write_hip(architecture: u32, kernels: &[Kernel]) -> Result<Output, Unwritable> {
    let (units, architectures) = crate::capabilities::amd_family(architecture);
    let Unit { text, entries, .. } = write(&hip::Hip { units }, kernels)?;
    // `-ffast-math` would also leave an infinity or a NaN undefined, and with that an index. With no option, HIP
    // contracts across statements.
    let floats =
        if allows_fast_math(kernels) { "-funsafe-math-optimizations" } else { "-ffp-contract=on" };
    let code =
        Code::new(Format::HipCpp, [hip_support::OPENING, &text, hip_support::CLOSING].concat());
    Ok(Output {
        code: code.option("-w").option("--hiprtc-no-builtin-header").option(floats),
        entries,
        architectures,
    })
}

#[cfg(feature = "opencl")]
pub(super) fn write_opencl(kernels: &[Kernel]) -> Result<Output, Unwritable> {
    let Unit { text, entries, needs, .. } = write(&opencl::OpenCl, kernels)?;
    // Warnings about generated code help nobody, and some drivers print them.
    let mut code = Code::new(Format::OpenClC, text).option("-w");
    if [Support::Subgroups, Support::Fence, Support::ReadWriteImages]
        .iter()
        .any(|it| needs.contains(it))
    {
        code = code.option("-cl-std=CL2.0");
    }
    if allows_fast_math(kernels) {
        code = code.option("-cl-unsafe-math-optimizations");
    }
    Ok(Output { code, entries, architectures: super::ANY_ARCHITECTURE })
}

impl<'a> Writer<'a> {
    fn new(dialect: &'a dyn Dialect, unit: &'a mut Unit, kernel: &'a Kernel) -> Self {
        // The entry point is named first, so that it is the one to keep its name if two are alike.
        let mut functions: Vec<_> =
            kernel.functions.iter().rev().map(|it| unit.names.unique(&it.name)).collect();
        functions.reverse();
        let memories =
            kernel.memories.iter().map(|memory| unit.names.unique(&memory.name)).collect();
        Self {
            dialect,
            unit,
            kernel,
            captures: Captures::new(kernel),
            workgroup_waits: Waits::new(kernel, &[Scope::Workgroup]),
            has_orderings: features::needed_by(kernel).contains(Features::ATOMIC_ORDERINGS),
            use_counts: kernel.use_counts(),
            memories,
            functions,
            values: vec![String::new(); kernel.value_count()],
            temporaries: 0,
            pending: Vec::new(),
            function: FunctionId(0),
            indent: 0,
            continue_label: None,
            deferred_return: None,
        }
    }

    fn line(&mut self, text: impl AsRef<str>) {
        /// Indentation stops growing here, so that deep nesting does not square the output.
        const MAX_INDENT: usize = 24;

        if !text.as_ref().is_empty() {
            self.unit.text.extend(std::iter::repeat_n("    ", self.indent.min(MAX_INDENT)));
        }
        self.unit.text.extend([text.as_ref(), "\n"]);
    }

    fn indented(&mut self, inside: impl FnOnce(&mut Self)) {
        self.indent += 1;
        inside(self);
        self.indent -= 1;
    }

    fn braced(&mut self, head: &str, inside: impl FnOnce(&mut Self)) {
        self.line(format!("{head}{{"));
        self.indented(inside);
        self.line("}");
    }

    /// Notes that the code has a scalar type, since some must be enabled.
    fn require_type(&mut self, scalar: Scalar) {
        if scalar == Scalar::F64 {
            self.unit.needs.insert(Support::Doubles);
        }
    }

    /// The type that holds a scalar or a vector.
    fn ty(&mut self, ty: impl Into<Type>) -> String {
        let ty = ty.into();
        self.require_type(ty.scalar());
        let scalar = self.dialect.type_name(ty.scalar());
        if ty.is_scalar() { scalar.to_owned() } else { format!("{scalar}{}", ty.components()) }
    }
}
