//! What can be checked only once the whole module has been read.

use foldhash::HashSet;

use crate::PtxBugClass::{Limit, Operand as BadOperand, Undeclared};
use crate::finding::{Diagnostic, Finding, quoted};
use crate::ir::{
    Base, FeatureSet, Function, FunctionId, Instruction, Linkage, Module, Opcode, Operand,
    Parameter, Role, Space, Symbol, Variable, Version,
};

/// The driver provides these, whether or not they are declared `.extern`.
const SYSTEM_CALLS: [&str; 4] = ["vprintf", "malloc", "free", "__assertfail"];
const CONSTANT_BYTES: u64 = 64 << 10;
const PORTABLE_SHARED_BYTES: u64 = 48 << 10;

/// Where `variable` starts when it follows `used` bytes, and where it ends.
fn place(used: u64, variable: &Variable) -> (u64, u64) {
    let start = used.checked_next_multiple_of(variable.align).unwrap_or(u64::MAX);
    (start, start.saturating_add(variable.bytes.unwrap_or(0)))
}

/// The offset of each of a kernel's parameters, and the bytes of all.
pub(crate) fn parameter_offsets(module: &Module, kernel: &Function) -> (Vec<u64>, u64) {
    let (mut offsets, mut end) = (Vec::new(), 0);
    for parameter in &kernel.inputs {
        if let Parameter::Variable(id) = *parameter {
            let start;
            (start, end) = place(end, module.variable(id));
            offsets.push(start);
        }
    }
    (offsets, end)
}

/// The shared memory that a kernel and the functions that it names declare.
pub(crate) fn static_shared_bytes(module: &Module, kernel: FunctionId) -> u64 {
    // Looking no further keeps many kernels over one large call graph from taking quadratic time.
    let mut steps = 4096 + 4 * module.function(kernel).references.len();
    let mut seen = HashSet::default();
    let (mut pending, mut bytes) = (vec![kernel], 0);
    while let Some(function) = pending.pop() {
        let references = &module.function(module.definition(function)).references;
        for &symbol in references.iter().take(steps).filter(|&&symbol| seen.insert(symbol)) {
            match symbol {
                Symbol::Function(callee) if !module.function(callee).is_kernel => {
                    pending.push(callee)
                }
                Symbol::Variable(id)
                    if module.variable(id).space == Space::Shared
                        && module.variable(id).bytes.is_some() =>
                {
                    bytes = place(bytes, module.variable(id)).1;
                }
                _ => {}
            }
        }
        steps = steps.saturating_sub(references.len());
    }
    bytes
}

/// The first load of a call's result, where no call has that result.
pub(crate) fn stray_result(
    module: &Module,
    kernel: &Function,
    id: Option<FunctionId>,
) -> Option<Finding> {
    let mut own = module.variables.iter().rev().take_while(|variable| variable.owner >= id);
    own.find(|variable| (variable.space, variable.role) == (Space::Param, Role::Plain))?;
    let passed = kernel
        .instructions
        .iter()
        .filter(|instruction| module.form(instruction).opcode == Opcode::Call);
    let results: HashSet<_> = passed
        .flat_map(|call| match kernel.operands_of(call) {
            [Operand::Arguments(results), ..] => kernel.list(*results),
            _ => &[],
        })
        .filter_map(|result| if let Operand::Variable(id) = *result { Some(id) } else { None })
        .collect();
    let is_stray = |instruction: &&Instruction| match *kernel.operands_of(instruction) {
        [_, Operand::Address(Base::Variable(id), _)] => {
            (module.variable(id).space, module.variable(id).role) == (Space::Param, Role::Plain)
                && !results.contains(&id)
        }
        _ => false,
    };
    kernel.instructions.iter().find(is_stray).filter(|_| kernel.unknown.is_none()).map(|load| {
        let message = "this loads a `.param` that is the result of no call";
        Finding::error(Diagnostic::new(BadOperand, message), load.span, id)
    })
}

pub(crate) fn module(module: &Module) -> Vec<Finding> {
    let mut errors = Vec::new();
    let mut report = |class, span, function, message: String| {
        errors.push(Finding::error(Diagnostic::new(class, message), span, function))
    };

    let defined: HashSet<_> = module
        .functions
        .iter()
        .filter(|function| function.is_defined)
        .map(|function| &function.name)
        .collect();
    for function in &module.functions {
        if function.linkage != Linkage::Extern
            && function.alias.is_none()
            && !SYSTEM_CALLS.contains(&&*function.name)
            && !defined.contains(&function.name)
            && !function.name.is_empty()
        {
            let message = format!(
                "{} is declared, but is neither defined nor `.extern`",
                quoted(&function.name)
            );
            report(Undeclared, function.span, None, message);
        }
    }

    let mut constant_bytes = 0;
    for variable in module
        .variables
        .iter()
        .filter(|variable| variable.space == Space::Const && variable.linkage != Linkage::Extern)
    {
        constant_bytes = place(constant_bytes, variable).1;
        if constant_bytes > CONSTANT_BYTES {
            let message = format!(
                "with this, the module has {constant_bytes} bytes of `.const`; the limit is {CONSTANT_BYTES}"
            );
            report(Limit, variable.span, None, message);
            break;
        }
    }

    let target = module.architecture;
    let shared_limit = match (target.features, target.number) {
        (FeatureSet::Baseline, _) => PORTABLE_SHARED_BYTES,
        (_, 120..=129) => 99 << 10,
        (_, 90..=106 | 110) => 227 << 10,
        _ => u64::MAX,
    };
    let parameter_limit =
        if module.version >= Version(8, 1) && target.number >= 70 { 32764 } else { 4352 };
    for (id, kernel) in module.kernels() {
        let sizes = [
            (
                parameter_offsets(module, kernel).1,
                parameter_limit,
                "parameters",
                "pass a pointer to them",
            ),
            (
                static_shared_bytes(module, id),
                shared_limit,
                "static shared memory",
                "make it `.extern`, and give the size at launch",
            ),
        ];
        for (bytes, limit, what, remedy) in
            sizes.into_iter().filter(|(bytes, limit, ..)| bytes > limit)
        {
            report(
                Limit,
                kernel.span,
                Some(id),
                format!(
                    "the kernel has {bytes} bytes of {what}, and the limit is {limit}: {remedy}"
                ),
            );
        }
    }
    errors
}
