//! What names stand for.

use foldhash::HashMap;

use crate::ir::{FunctionId, Register, VariableId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Entity {
    /// The first of so many, which is 1 unless it is a vector.
    Registers(Register, u32),
    Variable(VariableId),
    Function(FunctionId),
    Label(u32),
    JumpTable(u32),
    Prototype(FunctionId),
    /// Its declaration had an error, which has been reported.
    Broken,
}

struct Binding<'a> {
    name: &'a str,
    meaning: Entity,
    /// The N of `name<N>`.
    count: Option<u32>,
    depth: usize,
    /// The binding of the same name that this one hides.
    hidden: Option<usize>,
}

/// The module's scope, and those of the blocks that are open.
#[derive(Default)]
pub(super) struct Scopes<'a> {
    bindings: Vec<Binding<'a>>,
    /// The length of `bindings` when each block was opened.
    marks: Vec<usize>,
    functions: HashMap<&'a str, Entity>,
    plain: HashMap<&'a str, usize>,
    numbered: HashMap<&'a str, usize>,
    /// By stem and depth, the least N of the plain names `stemN` that are not labels.
    least_number: HashMap<(&'a str, usize), u32>,
    /// A range leaves it when another name with its stem is declared, or goes out of scope.
    recent: Vec<Option<Recent>>,
}

/// A numbered range of scalar registers, in a cache that spares most operands a hash lookup.
#[derive(Clone, Copy)]
struct Recent {
    /// Its stem's bytes.
    key: u64,
    first: Register,
    count: u32,
}

const RECENT_SLOTS: usize = 64;

/// The key of a short name's stem, and its number, which is the largest if it has none.
#[inline]
fn recent_key(name: &str) -> Option<(u64, u32)> {
    let (mut key, mut rest) = (0u64, name.as_bytes());
    while let [letter @ (0..b'0' | b':'..=255), after @ ..] = rest {
        (key, rest) = (key << 8 | u64::from(*letter), after);
    }
    let mut number = 0u32;
    for digit in rest.iter().map(|digit| digit.wrapping_sub(b'0')) {
        number = (digit < 10).then_some(number.wrapping_mul(10).wrapping_add(digit.into()))?;
    }
    (name.len() - rest.len() <= 8)
        .then_some((key, if (1..=9).contains(&rest.len()) { number } else { u32::MAX }))
}

#[inline]
fn recent_slot(key: u64) -> usize {
    (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - RECENT_SLOTS.ilog2())) as usize
}

/// `%r12` as `%r` and 12.
#[inline]
fn split_number(name: &str) -> Option<(&str, u32)> {
    let digits = name.bytes().rev().take_while(u8::is_ascii_digit).count();
    let (stem, digits) = name.split_at(name.len() - digits);
    Some((stem, digits.parse().ok()?))
}

impl<'a> Scopes<'a> {
    pub(super) fn depth(&self) -> usize {
        self.marks.len()
    }

    pub(super) fn open(&mut self) {
        self.marks.push(self.bindings.len());
    }

    pub(super) fn close(&mut self) {
        let Some(mark) = self.marks.pop() else { return };
        for binding in self.bindings.drain(mark..).rev() {
            let names = if binding.count.is_some() { &mut self.numbered } else { &mut self.plain };
            match binding.hidden {
                Some(hidden) => names.insert(binding.name, hidden),
                None => names.remove(binding.name),
            };
            if let Some(key) = recent_key(binding.name).map(|(key, _)| key) {
                self.recent[recent_slot(key)].take_if(|recent| recent.key == key);
            }
            if let Some((stem, _)) = split_number(binding.name) {
                self.least_number.remove(&(stem, binding.depth));
            }
        }
    }

    /// Declares `name`, or `name<count>`. If this scope has it already, gives what it is there.
    pub(super) fn declare(
        &mut self,
        name: &'a str,
        count: Option<u32>,
        meaning: Entity,
    ) -> Result<(), Entity> {
        let depth = self.depth();
        let names = if count.is_some() { &self.numbered } else { &self.plain };
        let hidden = names.get(name).copied();
        if let Some(earlier) =
            hidden.map(|index| &self.bindings[index]).filter(|earlier| earlier.depth == depth)
        {
            return Err(earlier.meaning);
        }
        if let (0, None, Some(&function)) = (depth, count, self.functions.get(name)) {
            return Err(function);
        }
        match (count, split_number(name)) {
            (Some(count), _)
                if self.least_number.get(&(name, depth)).is_some_and(|&least| least < count) =>
            {
                return Err(meaning);
            }
            (None, Some((stem, number))) if !matches!(meaning, Entity::Label(_)) => {
                if let Some((earlier, _)) =
                    self.find_numbered(stem, number).filter(|&(_, at)| at == depth)
                {
                    return Err(earlier);
                }
                // The assembler lets a later range take over the name that ends in 0.
                if number > 0 {
                    let least = self.least_number.entry((stem, depth)).or_insert(number);
                    *least = number.min(*least);
                }
            }
            _ => {}
        }
        if let Some((key, _)) = recent_key(name) {
            self.recent.resize(RECENT_SLOTS, None);
            let slot = &mut self.recent[recent_slot(key)];
            match (meaning, count) {
                (Entity::Registers(first, 1), Some(count))
                    if split_number(name).is_none() && name.len() <= 8 =>
                {
                    *slot = Some(Recent { key, first, count })
                }
                _ => drop(slot.take_if(|recent| recent.key == key)),
            }
        }
        let names = if count.is_some() { &mut self.numbered } else { &mut self.plain };
        names.insert(name, self.bindings.len());
        self.bindings.push(Binding { name, meaning, count, depth, hidden });
        Ok(())
    }

    /// Declares a function in the module's scope, whichever block names it.
    pub(super) fn declare_function(
        &mut self,
        name: &'a str,
        meaning: Entity,
    ) -> Result<(), Entity> {
        match self.find(name) {
            Some((earlier, 0)) => Err(earlier),
            _ => {
                self.functions.insert(name, meaning);
                Ok(())
            }
        }
    }

    #[inline]
    fn find_numbered(&self, stem: &str, number: u32) -> Option<(Entity, usize)> {
        let mut binding = &self.bindings[*self.numbered.get(stem)?];
        while Some(number) >= binding.count {
            binding = &self.bindings[binding.hidden?];
        }
        let meaning = match binding.meaning {
            Entity::Registers(first, vector) => {
                Entity::Registers(Register { id: first.id + number * vector, ..first }, vector)
            }
            Entity::Variable(first) => Entity::Variable(VariableId(first.0 + number)),
            other => other,
        };
        Some((meaning, binding.depth))
    }

    /// The register that `name` is, if that is quick to tell.
    #[inline]
    pub(super) fn find_recent(&self, name: &str) -> Option<Register> {
        let (key, number) = recent_key(name)?;
        let recent = self
            .recent
            .get(recent_slot(key))?
            .filter(|recent| recent.key == key && number < recent.count)?;
        Some(Register { id: recent.first.id + number, ..recent.first })
    }

    /// What `name` stands for, and the depth of the scope that says so.
    #[inline]
    pub(super) fn find(&self, name: &str) -> Option<(Entity, usize)> {
        let numbered =
            split_number(name).and_then(|(stem, number)| self.find_numbered(stem, number));
        if numbered.is_some_and(|(_, depth)| depth == self.depth()) {
            return numbered;
        }
        let plain = self.plain.get(name).map(|&index| &self.bindings[index]);
        let plain = plain.map(|binding| (binding.meaning, binding.depth));
        let innermost = plain.into_iter().chain(numbered).max_by_key(|&(_, depth)| depth);
        innermost.or_else(|| Some((*self.functions.get(name)?, 0)))
    }

    /// The `stem<count>` that `name` is past the end of.
    pub(super) fn overrun(&self, name: &str) -> Option<(&'a str, u32)> {
        let binding = &self.bindings[*self.numbered.get(split_number(name)?.0)?];
        Some((binding.name, binding.count?))
    }
}
