//! Writing PTX. Every call is inlined, as `ptxas` would inline it, so a kernel is one function.

mod bit_field;
mod division;
mod entry;
mod flow;
mod image;
mod in_flight;
mod intrinsic;
mod memory;
mod ops;
mod packed;
mod report;
mod requirement;
mod statement;
mod subgroup;
mod syntax;

use std::collections::BTreeMap;

use foldhash::HashMap;
use hal_core::{Code, Format};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use self::bit_field::{BitField, bit_fields};
use self::flow::JumpScope;
use self::memory::Placement;
use self::requirement::Requirement;
use self::syntax::{REGISTER_CLASSES, bit_type, literal, move_type, register_class};
use super::names::Names;
use super::{Output, Unwritable};
use crate::analysis::uniformity::Uniformity;
use crate::analysis::waits::Waits;
use crate::ir::{Kernel, Location, Scalar, Scope, Source, Value};

/// A string is ASCII, and has no escapes that every assembler reads alike. So a file's name is encoded as in a URL.
const NOT_IN_STRINGS: &AsciiSet = &CONTROLS.add(b'"').add(b'%');

/// What the kernels of a module have in common.
struct Module {
    names: Names,
    /// The number in the `sm_NN` of the device, or zero for any.
    architecture: u32,
    requirement: Requirement,
    declarations: String,
    /// The variable that holds each text.
    strings: HashMap<String, String>,
    unwritable: Option<Unwritable>,
}

/// Writes one kernel.
struct Writer<'a> {
    module: &'a mut Module,
    kernel: &'a Kernel,
    /// The declarations at the start of the body.
    variables: String,
    code: String,
    /// How many registers of each class, and how many labels, are in use.
    registers: [u32; 4],
    labels: u32,
    /// The line of the source that the last `.loc` named.
    location: Location,
    use_counts: Vec<u32>,
    bit_fields: HashMap<Value, BitField>,
    /// The operands of each result, by its number: one for each lane, or for each word of a packed vector.
    operands: Vec<Vec<String>>,
    placements: Vec<Placement>,
    /// The register of each pure instruction that is at hand, and the order in which those were written.
    available: HashMap<String, String>,
    available_order: Vec<String>,
    /// The operand that each private variable's register stands for, as far as the code since the last label tells.
    forwarded: HashMap<String, String>,
    /// The registers among those that have yet to be given that operand.
    dirty: BTreeMap<String, Scalar>,
    scopes: Vec<JumpScope>,
    /// The registers for the results of the call that is being inlined.
    results: Vec<String>,
    subgroup_waits: Waits,
    uniformity: Uniformity,
    /// The lanes that run this code together, wherever a subgroup operation may need to know that.
    mask: Option<String>,
    /// The register that says which jump a lane is in the middle of.
    pending_jump: String,
}

pub(super) fn write(architecture: u32, kernels: &[Kernel]) -> Result<Output, Unwritable> {
    let mut module = Module {
        names: Names::default(),
        architecture,
        requirement: Requirement::of_device(architecture),
        declarations: String::new(),
        strings: HashMap::default(),
        unwritable: None,
    };
    let (bodies, entries): (String, Vec<_>) =
        kernels.iter().map(|kernel| Writer::new(&mut module, kernel).entry()).unzip();
    if let Some(unwritable) = module.unwritable {
        return Err(unwritable);
    }
    let mut files = String::new();
    for (number, name) in (1..).zip(kernels.iter().take(1).flat_map(|kernel| &kernel.files)) {
        let name = name.replace('\\', "/");
        files += &format!(".file {number} \"{}\"\n", utf8_percent_encode(&name, NOT_IN_STRINGS));
    }
    let text = format!("{}{files}{}{bodies}", module.requirement, module.declarations);
    let architectures = if module.requirement.is_specific {
        architecture..=architecture
    } else {
        architecture..=u32::MAX
    };
    Ok(Output { code: Code::new(Format::Ptx, text), entries, architectures })
}

impl<'a> Writer<'a> {
    fn new(module: &'a mut Module, kernel: &'a Kernel) -> Self {
        let subgroup_waits = Waits::new(kernel, &[Scope::Subgroup]);
        let keeps_masks = subgroup_waits.in_kernel();
        Self {
            module,
            kernel,
            variables: String::new(),
            code: String::new(),
            registers: [0; 4],
            labels: 0,
            location: Location::default(),
            use_counts: kernel.use_counts(),
            bit_fields: bit_fields(kernel),
            operands: vec![Vec::new(); kernel.value_count()],
            placements: Vec::new(),
            available: HashMap::default(),
            available_order: Vec::new(),
            forwarded: HashMap::default(),
            dirty: BTreeMap::new(),
            scopes: Vec::new(),
            results: Vec::new(),
            subgroup_waits,
            uniformity: if keeps_masks { Uniformity::new(kernel) } else { Uniformity::default() },
            mask: None,
            pending_jump: String::new(),
        }
    }

    fn require(&mut self, needed: Requirement) {
        self.module.requirement = self.module.requirement.and(needed);
    }

    fn emit(&mut self, instruction: impl AsRef<str>) {
        self.code.extend(["    ", instruction.as_ref(), ";\n"]);
    }

    /// Emits an instruction that runs only where `guard` holds.
    fn emit_if(&mut self, guard: Option<&str>, instruction: impl AsRef<str>) {
        match guard {
            Some(guard) => self.emit(format!("@{guard} {}", instruction.as_ref())),
            None => self.emit(instruction),
        }
    }

    fn emit_move(&mut self, scalar: Scalar, register: &str, operand: &str) {
        self.emit(format!("mov.{} {register}, {operand}", move_type(scalar)));
    }

    /// Says which line of the source the next instructions come from.
    fn locate(&mut self, location: Location) {
        let Location { file, line } = location;
        if line != 0 && location != self.location && (file as usize) < self.kernel.files.len() {
            self.location = location;
            self.code += &format!("    .loc {} {line} 0\n", file + 1);
        }
    }

    fn register(&mut self, scalar: Scalar) -> String {
        let class = register_class(scalar);
        let name = format!("{}{}", REGISTER_CLASSES[class].prefix, self.registers[class]);
        self.registers[class] += 1;
        name
    }

    /// Emits an instruction whose result depends on more than its operands, and returns its new register.
    fn fresh(&mut self, scalar: Scalar, opcode: &str, operands: &[&str]) -> String {
        let result = self.register(scalar);
        self.emit(format!("{opcode} {result}, {}", operands.join(", ")));
        result
    }

    /// Emits any other instruction, unless its result is at hand. No operand may be a variable's register.
    fn pure(&mut self, scalar: Scalar, opcode: &str, operands: &[&str]) -> String {
        let key = format!("{opcode} {}", operands.join(" "));
        if let Some(result) = self.available.get(&key) {
            return result.clone();
        }
        let result = self.fresh(scalar, opcode, operands);
        self.remember(key, &result);
        result
    }

    /// Notes that a register has the result of some pure instruction.
    fn remember(&mut self, key: String, result: &str) {
        if !self.available.contains_key(&key) {
            self.available.insert(key.clone(), result.to_owned());
            self.available_order.push(key);
        }
    }

    /// Writes code that may be skipped, so that later code does not reuse its results.
    fn conditionally(&mut self, inside: impl FnOnce(&mut Self)) {
        let known = self.available_order.len();
        inside(self);
        for key in self.available_order.drain(known..) {
            self.available.remove(&key);
        }
    }

    /// The operand of each lane of a value.
    fn lanes(&mut self, value: Value) -> Vec<String> {
        let scalar = value.scalar();
        match value.source {
            Source::Result(index) => self.operands[index as usize].clone(),
            // Most instructions take no constant of these types.
            Source::Constant(bits) if scalar == Scalar::Bool || scalar.bytes() == 2 => {
                vec![self.pure(
                    scalar,
                    &format!("mov.{}", bit_type(scalar)),
                    &[&literal(scalar, bits)],
                )]
            }
            Source::Constant(bits) => vec![literal(scalar, bits)],
        }
    }

    /// The operand of a scalar.
    fn value(&mut self, value: Value) -> String {
        self.lanes(value).concat()
    }

    fn list(&mut self, values: &[Value]) -> Vec<String> {
        values.iter().map(|&value| self.value(value)).collect()
    }

    fn define_lanes(&mut self, result: Value, operands: Vec<String>) {
        if let Some(index) = result.index() {
            self.operands[index] = operands;
        }
    }

    fn define(&mut self, result: Value, operand: String) {
        self.define_lanes(result, vec![operand]);
    }
}
