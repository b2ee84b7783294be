//! Loads, stores and atomics: dropping their guards, and forwarding what private variables hold.

use super::Propagator;
use super::variables::Element;
use crate::analysis::invariants::Expression;
use crate::ir::{Address, Op, Space, Statement, Type, Value};

/// Following a chain of sums stops at this total, so that a long chain is not walked again for each of its links.
const MAX_PEELED: u64 = 1 << 12;

impl Propagator<'_> {
    /// Adds a statement that has an address, and whose operands are new already.
    pub(super) fn access(&mut self, mut statement: Statement) {
        let [address] = statement.addresses_mut() else { return };
        if !self.simplify_address(address) {
            for &result in statement.results() {
                let zero = self.zero(result.ty);
                self.replace(result, zero);
            }
            return;
        }
        if let Some(guard) = address.guard {
            self.note_guard(guard);
        }
        let variable = address.memory;
        let element = address.is_fixed().then_some(Element { variable, offset: address.offset });
        match (&statement, element) {
            (&Statement::Load { result, .. }, Some(element)) => {
                self.load_fixed(statement, result, element)
            }
            (&Statement::Store { value, .. }, _) if self.kernel.memory(variable).is_private() => {
                if let Some(variables) = &mut self.variables {
                    match element {
                        Some(element) => variables.set(element, value),
                        None => variables.forget(variable),
                    }
                }
                self.emit(statement);
            }
            _ => self.emit(statement),
        }
    }

    fn zero(&mut self, ty: Type) -> Value {
        let zero = Value::zero(ty.scalar());
        if !matches!(ty, Type::Vector(..)) {
            return Value::zeros(ty);
        }
        self.compute(Op::Construct, ty, vec![zero; ty.components() as usize])
    }

    fn load_fixed(&mut self, load: Statement, result: Value, element: Element) {
        let memory = self.kernel.memory(element.variable);
        if let Some(Space::Constant(data)) = memory.variable().map(|variable| &variable.space) {
            let constant = data[(element.offset / result.ty.bytes()) as usize];
            self.replace(result, constant);
        } else if memory.is_private() {
            self.load_private(load, result, element);
        } else if let Some(expression) = Expression::of(self.kernel, &load) {
            if let Some(earlier) = self.facts.available(&expression) {
                self.replace(result, earlier);
            } else {
                self.emit(load);
                self.facts.define(self.value(result), expression);
            }
        } else {
            self.emit(load);
        }
    }

    fn load_private(&mut self, load: Statement, result: Value, element: Element) {
        let contents = self.variables.as_ref().and_then(|variables| variables.get(element));
        match contents.and_then(|contents| contents.value) {
            Some(stored) => self.replace(result, stored),
            None => self.emit(load),
        }
        let value = self.value(result);
        if let Some(contents) = contents {
            self.facts.narrow(value, contents.range);
        }
        if let Some(variables) = &mut self.variables {
            variables.set(element, value);
        }
    }

    /// Drops a guard that holds, and moves what is constant into the offset. Returns whether the place can exist.
    fn simplify_address(&self, address: &mut Address) -> bool {
        let guard = address.guard.map(|guard| self.condition(guard));
        address.guard = guard.filter(|&guard| guard != Value::bool(true));
        address.terms.retain_mut(|term| {
            let constant = self.peel_constant(&mut term.index);
            address.offset = address.offset.saturating_add(constant.saturating_mul(term.stride));
            !term.index.is_constant()
        });
        let end = self.kernel.memory(address.memory).fixed_bytes().unwrap_or(u64::MAX);
        address.guard != Some(Value::bool(false)) && address.offset < end
    }

    /// Splits an index such as `i + 3` into `i`, which stays in `index`, and the 3. A sum that may wrap stays whole.
    fn peel_constant(&self, index: &mut Value) -> u64 {
        let mut peeled = 0;
        while let Some((Op::Add, &[a, b])) = self.facts.operation(*index)
            && let (rest, Some(constant)) =
                if b.is_constant() { (a, b.as_int()) } else { (b, a.as_int()) }
            && self.facts.range(rest).max + constant <= index.scalar().max_value()
            && peeled < MAX_PEELED
        {
            *index = rest;
            peeled += constant as u64;
        }
        peeled + index.bits().unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use super::super::run_and_sweep;
    use crate::passes::testing::check;

    #[test]
    fn a_stored_index_is_forwarded_and_only_the_guard_that_can_fail_stays() {
        check(
            run_and_sweep(None),
            "
            block(64, 1, 1)
            @tile = workgroup u32[64]
            @i = private u32[1]
            fn main() locals(@i) {
                %t: u32 = local_id.x
                store @i[0] align 4, %t
                %i: u32 = load @i[0] align 4
                %is_inside: bool = less %i, 64u32
                %mine: u32 = load @tile[%i * 4] align 4 when %is_inside
                %next: u32 = add %i, 1u32
                %has_next: bool = less %next, 64u32
                store @tile[%next * 4] align 4 when %has_next, %mine
            }",
            "
            block(64, 1, 1)
            @tile = workgroup u32[64]
            @i = private u32[1]
            fn main() locals(@i) {
                %t: u32 = local_id.x
                %mine: u32 = load @tile[%t * 4] align 4
                %next: u32 = add %t, 1u32
                %has_next: bool = less %next, 64u32
                store @tile[%t * 4 + 4] align 4 when %has_next, %mine
            }",
        );
    }
}
