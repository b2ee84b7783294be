//! The symbol table: what each name stands for in the scopes that are open.
//!
//! A parameterized name, `%r<100>`, declares the range `%r0` to `%r99`. It is one binding here, under
//! its stem `%r`, so that its cost does not depend on its count.

use foldhash::HashMap;

use super::register_cache::RegisterCache;
use crate::ir::{FunctionId, Register, VariableId};

/// What a name stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Entity {
    /// A register, as its first element and the length of its vector, which is 1 for a scalar.
    Registers(Register, u32),
    Variable(VariableId),
    Function(FunctionId),
    Label(u32),
    JumpTable(u32),
    Prototype(FunctionId),
    /// An error about the name has been reported, so its uses are not reported again.
    Invalid,
}

/// An entity, and where it is declared.
#[derive(Clone, Copy)]
pub(super) struct Resolution {
    pub(super) entity: Entity,
    /// The depth of its scope. That of the module is 0.
    pub(super) depth: usize,
}

/// The scope already has a name that is being declared.
#[derive(Debug, thiserror::Error)]
#[error("the name is already declared")]
pub(super) struct AlreadyDeclared;

struct Binding<'a> {
    /// The name, or the stem of a range.
    name: &'a str,
    /// For a range, this is its first member.
    entity: Entity,
    /// The N of `name<N>`.
    count: Option<u32>,
    depth: usize,
    /// The index of the outer binding of the same name that this one shadows.
    shadowed: Option<usize>,
}

/// The module's scope, and those of the function and the blocks that are open.
#[derive(Default)]
pub(super) struct Scopes<'a> {
    /// The bindings of all open scopes, outermost first.
    bindings: Vec<Binding<'a>>,
    /// For each open scope but the module's, the index of its first binding.
    scope_starts: Vec<usize>,
    /// Functions belong to the module even if a block declares them, so they are not bindings.
    functions: HashMap<&'a str, Entity>,
    /// The index of the innermost binding of each plain name.
    plain: HashMap<&'a str, usize>,
    /// The index of the innermost range with each stem.
    ranges: HashMap<&'a str, usize>,
    /// By stem and depth, the least N of the plain names `stemN`. A range must end before it.
    least_numbers: HashMap<(&'a str, usize), u32>,
    cache: RegisterCache,
}

/// Splits `%r12` into `%r` and 12.
#[inline]
fn split_number(name: &str) -> Option<(&str, u32)> {
    let digit_count = name.bytes().rev().take_while(u8::is_ascii_digit).count();
    let (stem, digits) = name.split_at(name.len() - digit_count);
    Some((stem, digits.parse().ok()?))
}

impl<'a> Scopes<'a> {
    /// The depth of the innermost scope.
    pub(super) fn depth(&self) -> usize {
        self.scope_starts.len()
    }

    pub(super) fn open(&mut self) {
        self.scope_starts.push(self.bindings.len());
    }

    pub(super) fn close(&mut self) {
        let Some(start) = self.scope_starts.pop() else { return };
        for binding in self.bindings.drain(start..).rev() {
            let names = if binding.count.is_some() { &mut self.ranges } else { &mut self.plain };
            match binding.shadowed {
                Some(shadowed) => names.insert(binding.name, shadowed),
                None => names.remove(binding.name),
            };
            self.cache.evict(binding.name);
            if let Some((stem, _)) = split_number(binding.name) {
                self.least_numbers.remove(&(stem, binding.depth));
            }
        }
    }

    /// Declares `name`, or `name<count>`, in the innermost scope.
    pub(super) fn declare(
        &mut self,
        name: &'a str,
        count: Option<u32>,
        entity: Entity,
    ) -> Result<(), AlreadyDeclared> {
        let depth = self.depth();
        let names = if count.is_some() { &self.ranges } else { &self.plain };
        let shadowed = names.get(name).copied();
        if shadowed.is_some_and(|index| self.bindings[index].depth == depth) {
            return Err(AlreadyDeclared);
        }
        if let Some(count) = count {
            if self.least_numbers.get(&(name, depth)).is_some_and(|&least| least < count) {
                return Err(AlreadyDeclared);
            }
        } else {
            self.reserve_plain_name(name, entity)?;
        }
        self.cache.evict(name);
        if let (Entity::Registers(first, 1), Some(count)) = (entity, count) {
            self.cache.insert(name, first, count);
        }
        let names = if count.is_some() { &mut self.ranges } else { &mut self.plain };
        names.insert(name, self.bindings.len());
        self.bindings.push(Binding { name, entity, count, depth, shadowed });
        Ok(())
    }

    /// Checks a plain name against the functions and the ranges of its scope, and keeps later ranges
    /// from covering it.
    fn reserve_plain_name(&mut self, name: &'a str, entity: Entity) -> Result<(), AlreadyDeclared> {
        let depth = self.depth();
        if depth == 0 && self.functions.contains_key(name) {
            return Err(AlreadyDeclared);
        }
        let Some((stem, number)) = split_number(name) else { return Ok(()) };
        if matches!(entity, Entity::Label(_)) {
            return Ok(());
        }
        if self.resolve_in_ranges(stem, number).is_some_and(|earlier| earlier.depth == depth) {
            return Err(AlreadyDeclared);
        }
        // The assembler lets a later range take over the name that ends in 0.
        if number > 0 {
            let least = self.least_numbers.entry((stem, depth)).or_insert(number);
            *least = number.min(*least);
        }
        Ok(())
    }

    /// Declares a name as [`Entity::Invalid`], unless the scope has it already.
    pub(super) fn declare_invalid(&mut self, name: &'a str, count: Option<u32>) {
        _ = self.declare(name, count, Entity::Invalid);
    }

    /// Declares a function in the module's scope. If that has the name already, gives what it is.
    pub(super) fn declare_function(&mut self, name: &'a str, id: FunctionId) -> Option<Entity> {
        if let Some(Resolution { entity, depth: 0 }) = self.resolve(name) {
            return Some(entity);
        }
        self.functions.insert(name, Entity::Function(id));
        None
    }

    /// The scalar register that `name` is, if that is quick to tell.
    #[inline]
    pub(super) fn find_cached(&self, name: &str) -> Option<Register> {
        self.cache.find(name)
    }

    /// What `name` stands for.
    #[inline]
    pub(super) fn find(&self, name: &str) -> Option<Entity> {
        self.resolve(name).map(|resolution| resolution.entity)
    }

    /// The innermost declaration of `name`. Within one scope, a range wins over a plain name.
    #[inline]
    pub(super) fn resolve(&self, name: &str) -> Option<Resolution> {
        let in_range =
            split_number(name).and_then(|(stem, number)| self.resolve_in_ranges(stem, number));
        if in_range.is_some_and(|found| found.depth == self.depth()) {
            return in_range;
        }
        let plain = self.plain.get(name).map(|&index| {
            let Binding { entity, depth, .. } = self.bindings[index];
            Resolution { entity, depth }
        });
        match (plain, in_range) {
            (Some(plain), Some(in_range)) if plain.depth > in_range.depth => Some(plain),
            (None, None) => Some(Resolution { entity: *self.functions.get(name)?, depth: 0 }),
            _ => in_range.or(plain),
        }
    }

    #[inline]
    fn resolve_in_ranges(&self, stem: &str, number: u32) -> Option<Resolution> {
        let mut binding = &self.bindings[*self.ranges.get(stem)?];
        // An inner `%r<4>` does not hide `%r7` of an outer `%r<8>`.
        while binding.count.is_none_or(|count| number >= count) {
            binding = &self.bindings[binding.shadowed?];
        }
        let entity = match binding.entity {
            Entity::Registers(first, length) => {
                Entity::Registers(first.offset_by(number * length), length)
            }
            Entity::Variable(first) => Entity::Variable(VariableId(first.0 + number)),
            other => other,
        };
        Some(Resolution { entity, depth: binding.depth })
    }

    /// The stem and the count of the innermost range that has the stem of `name`.
    pub(super) fn range_with_stem_of(&self, name: &str) -> Option<(&'a str, u32)> {
        let (stem, _) = split_number(name)?;
        let binding = &self.bindings[*self.ranges.get(stem)?];
        Some((binding.name, binding.count?))
    }
}
