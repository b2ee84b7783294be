//! Loads, stores and atomics: dropping their guards, and forwarding private variables.

use super::Simplifier;
use super::contents::Place;
use super::facts::Recipe;
use super::range::Range;
use crate::ir::{Address, Op, Space, Statement, Storage, Value};

impl Simplifier<'_> {
    /// The statement's operands are new already.
    pub(super) fn access(&mut self, mut statement: Statement) {
        let Some(address) = statement.address_mut() else { return };
        if !self.settle(address) {
            return statement.results().iter().for_each(|&it| self.rename(it, Value::zero(it.ty)));
        }
        let address = address.clone();
        address.guard.inspect(|&guard| self.note_guard(guard));
        let place = (address.terms.is_empty() && address.guard.is_none())
            .then_some((address.memory, address.offset));
        match (&statement, &self.kernel.memory(address.memory).storage, place) {
            (Statement::Load { results, .. }, Storage::Variable(variable), Some(place)) => {
                match &variable.space {
                    Space::Constant(data) => self.rename(results[0], data[place.1 as usize]),
                    Space::Private => self.load_private(statement, place),
                    Space::Workgroup => drop(self.emit(statement)),
                }
            }
            (Statement::Load { results, .. }, Storage::Binding(_), Some((memory, offset)))
                if self.kernel.is_threads_own(memory) =>
            {
                let recipe = Recipe::Load(memory, offset, results[0].ty, results.len());
                match self.facts.made(&recipe).map(<[_]>::to_vec) {
                    Some(made) => {
                        results.iter().zip(made).for_each(|(&old, new)| self.rename(old, new))
                    }
                    None => {
                        let results = self.emit(statement);
                        self.facts.note_made(recipe, &results);
                    }
                }
            }
            (Statement::Store { values, .. }, Storage::Variable(variable), _)
                if variable.space == Space::Private =>
            {
                if let Some(contents) = &mut self.contents {
                    match place {
                        Some(place) => contents.set(place, values[0]),
                        None => contents.forget(address.memory),
                    }
                }
                self.emit(statement);
            }
            _ => drop(self.emit(statement)),
        }
    }

    fn load_private(&mut self, load: Statement, place: Place) {
        let (old, held) = (load.results()[0], self.contents.as_ref().and_then(|it| it.get(place)));
        let value = held.and_then(|held| held.value).unwrap_or_else(|| self.emit(load)[0]);
        self.facts.narrow(value, held.map_or(Range::all(old.ty), |held| held.range));
        self.contents.iter_mut().for_each(|contents| contents.set(place, value));
        self.rename(old, value);
    }

    /// Moves what is constant of an address into its offset. Returns whether the place can exist.
    fn settle(&mut self, address: &mut Address) -> bool {
        address.guard =
            address.guard.map(|it| self.condition(it)).filter(|&it| it != Value::bool(true));
        let memory = self.kernel.memory(address.memory);
        let end = match &memory.storage {
            Storage::Variable(variable) => variable.length,
            Storage::Binding(binding) if binding.runtime_stride.is_none() => binding.bytes,
            _ => u64::MAX,
        };
        address.terms.retain_mut(|(index, stride)| {
            let constant = self.take_constant(index);
            address.offset = address.offset.saturating_add(constant.saturating_mul(*stride));
            index.index().is_some()
        });
        address.guard != Some(Value::bool(false)) && address.offset < end
    }

    /// Leaves in a `u32` what is not constant of it, as far as no sum wraps, and returns the rest.
    fn take_constant(&self, index: &mut Value) -> u64 {
        let mut taken = 0;
        while let Some((Op::Add, &[a, b])) = self.facts.operation(*index)
            && let Some((rest, constant)) =
                b.as_int().map(|it| (a, it)).or(a.as_int().map(|it| (b, it)))
            && self.facts.range(rest).most + constant <= Range::all(index.ty).most
            && taken < MOST_TAKEN
        {
            (*index, taken) = (rest, taken + constant as u64);
        }
        taken + index.as_int().unwrap_or(0) as u64
    }
}

/// Following a chain of sums stops here, so that a long one is not walked for each of its links.
const MOST_TAKEN: u64 = 1 << 12;
