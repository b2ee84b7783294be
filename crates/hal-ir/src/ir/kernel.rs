//! A kernel: its functions, its memories, and the numbering of its values.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use foldhash::HashMap;

use super::address::Location;
use super::function_id::FunctionId;
use super::image::Image;
use super::memory::{Binding, Memory, MemoryId, Space, Storage, Variable};
use super::statement::{Block, Statement};
use super::types::{Scalar, Type};
use super::value::{Source, Value};
use super::walk::walk;

/// How large a kernel may be with all its calls inlined. Drivers inline every call, so this bounds their
/// work as well as ours.
pub const MAX_INLINED_STATEMENTS: u64 = 1 << 20;

/// A function, which takes and returns scalars.
#[derive(Clone, Debug, Default)]
pub struct Function {
    /// A hint for its name in the output, which need not be unique.
    pub name: String,
    /// The values that stand for its arguments.
    pub params: Vec<Value>,
    /// The types that it returns.
    pub results: Vec<Scalar>,
    /// The private variables that live as long as a call of it. What it calls may use them too.
    pub locals: BTreeSet<MemoryId>,
    /// What it does.
    pub body: Block,
}

/// One entry point, with all that it uses.
#[derive(Clone, Debug, Default)]
pub struct Kernel {
    /// The names of the source files, which debug information shows.
    pub files: Vec<String>,
    /// The threads of a workgroup along each axis.
    pub block: [u32; 3],
    /// Whether a written binding may overlap another binding.
    pub may_overlap: bool,
    /// Whether floats may be reassociated and approximated. Otherwise each operation is rounded as written.
    pub fast_math: bool,
    /// The threads of every subgroup but the last, if the code is right only for that number.
    pub subgroup_size: Option<u32>,
    /// The bindings come first, in the order of their slots.
    pub memories: Vec<Memory>,
    /// Callees come before their callers, so the entry point is last.
    pub functions: Vec<Function>,
    /// The source text that declares the entry point.
    pub location: Location,
    /// What the source says of each result, by its number.
    origins: Vec<Origin>,
}

#[derive(Clone, Debug, Default)]
struct Origin {
    name: Option<String>,
    location: Option<Location>,
}

impl Kernel {
    /// The name of the entry point.
    pub fn name(&self) -> &str {
        self.functions.last().map_or("", |entry| &entry.name)
    }

    /// How many threads a workgroup has.
    pub fn threads(&self) -> u32 {
        self.block.iter().product()
    }

    /// The sizes that its subgroups can have.
    pub fn subgroup_sizes(&self) -> RangeInclusive<u32> {
        self.subgroup_size.map_or(1..=u32::MAX, |size| size..=size)
    }

    /// The memory with an id.
    pub fn memory(&self, id: MemoryId) -> &Memory {
        &self.memories[id.0]
    }

    /// The function with an id.
    pub fn function(&self, id: FunctionId) -> &Function {
        &self.functions[id.0]
    }

    /// Each memory with its id.
    pub fn memories(&self) -> impl Iterator<Item = (MemoryId, &Memory)> {
        self.memories.iter().enumerate().map(|(index, memory)| (MemoryId(index), memory))
    }

    /// Each binding, used or not, in the order of their slots.
    pub fn bindings(&self) -> impl Iterator<Item = (MemoryId, &Binding)> {
        self.memories().map_while(|(id, memory)| Some((id, memory.binding()?)))
    }

    /// The images that it uses. Their slots follow those of the bindings.
    pub fn images(&self) -> Vec<(MemoryId, &Image)> {
        let mut used = BTreeSet::new();
        self.walk(|statement| {
            if let Statement::Image { image, .. } = statement {
                used.insert(*image);
            }
        });
        used.into_iter().filter_map(|id| Some((id, self.memory(id).image()?))).collect()
    }

    /// Adds a memory.
    pub fn add_memory(&mut self, name: &str, storage: Storage) -> MemoryId {
        self.memories.push(Memory { name: name.to_owned(), storage });
        MemoryId(self.memories.len() - 1)
    }

    /// Adds a variable. A private one must also become a local of some function.
    pub fn add_variable(
        &mut self,
        name: &str,
        space: Space,
        element: Type,
        length: u64,
    ) -> MemoryId {
        self.add_memory(name, Storage::Variable(Variable { space, element, length }))
    }

    /// Makes a variable that no statement names take no memory: it becomes private, and is no function's local.
    pub fn discard(&mut self, id: MemoryId) {
        if let Storage::Variable(variable) = &mut self.memories[id.0].storage {
            variable.space = Space::Private;
        }
    }

    /// Calls `visit` with each statement of each function.
    pub fn walk<'a>(&'a self, mut visit: impl FnMut(&'a Statement)) {
        for function in &self.functions {
            walk(&function.body, &mut visit);
        }
    }

    /// How many results have been numbered, which is also the number of the next.
    pub fn value_count(&self) -> usize {
        self.origins.len()
    }

    /// A value that some statement or parameter is yet to define.
    pub fn new_value(&mut self, ty: impl Into<Type>) -> Value {
        let source = Source::Result(self.origins.len() as u32);
        self.origins.push(Origin::default());
        Value { ty: ty.into(), source }
    }

    /// The name that the source gives a value.
    pub fn value_name(&self, value: Value) -> Option<&str> {
        self.origins.get(value.index()?)?.name.as_deref()
    }

    /// Names a result, unless it has a name already.
    pub fn name_value(&mut self, value: Value, name: impl FnOnce() -> String) {
        if let Some(index) = value.index() {
            self.origins[index].name.get_or_insert_with(name);
        }
    }

    /// The source text that computes a value.
    pub fn value_location(&self, value: Value) -> Option<Location> {
        self.origins.get(value.index()?)?.location
    }

    /// Says what computes a result, unless that has been said already.
    pub fn locate_value(&mut self, value: Value, location: Location) {
        if let Some(index) = value.index() {
            self.origins[index].location.get_or_insert(location);
        }
    }

    /// Says the same of each result from this number on.
    pub(crate) fn locate_values_from(&mut self, first: usize, location: Location) {
        for origin in &mut self.origins[first..] {
            origin.location.get_or_insert(location);
        }
    }

    /// Gives `to` the name and the location of `from`, unless it has its own.
    pub fn inherit_name(&mut self, from: Value, to: Value) {
        if let Some(location) = self.value_location(from) {
            self.locate_value(to, location);
        }
        if let Some(name) = self.value_name(from).map(str::to_owned) {
            self.name_value(to, || name);
        }
    }

    /// How often each result is used, by its number.
    pub fn use_counts(&self) -> Vec<u32> {
        let mut counts = vec![0; self.value_count()];
        self.walk(|statement| {
            for index in statement.operands().filter_map(Value::index) {
                counts[index] += 1;
            }
        });
        counts
    }

    /// Gives a copy of some code results of its own.
    ///
    /// `values` says what stands for each old value, and gains the new results. If the code defines a value
    /// twice, as two copies of a loop's body in a row do, each use gets the latest definition before it.
    pub fn renumber(&mut self, block: &mut [Statement], values: &mut HashMap<Value, Value>) {
        for statement in block {
            // The blocks come first, because a loop's exit condition is defined inside it.
            for inner in statement.blocks_mut() {
                self.renumber(inner, values);
            }
            statement.map_operands(|old| values.get(&old).copied().unwrap_or(old));
            for result in statement.results_mut() {
                let new = self.new_value(result.ty);
                self.inherit_name(*result, new);
                values.insert(*result, new);
                *result = new;
            }
        }
    }
}
