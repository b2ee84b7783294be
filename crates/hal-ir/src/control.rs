//! Building branches and loops, for front ends and for passes.

use crate::compute::Compute;
use crate::emit::Emit;
use crate::ir::{Address, Loop, Statement, Type, Value};

/// Something that has an open function, whose locals carry values out of blocks.
pub trait Control: Emit {
    /// Adds a local of one value to the open function.
    fn new_local(&mut self, name: &str, ty: Type) -> Address;

    /// Runs one of two pieces of code, which give values of the same types, and returns those.
    fn choose(
        &mut self,
        condition: Value,
        accept: impl FnOnce(&mut Self) -> Vec<Value>,
        reject: impl FnOnce(&mut Self) -> Vec<Value>,
    ) -> Vec<Value> {
        if let Some(holds) = condition.as_bool() {
            return if holds { accept(self) } else { reject(self) };
        }
        let mut places = Vec::new();
        let accept = self.nested(|code| {
            let values = accept(code);
            places = code.keep("chosen", &values);
        });
        let reject = self.nested(|code| {
            let values = reject(code);
            code.update(&places, &values);
        });
        self.push(Statement::If { condition, accept, reject });
        self.recall(&places)
    }

    /// Runs some code where a condition holds.
    fn when(&mut self, condition: Value, accept: impl FnOnce(&mut Self)) {
        self.either(condition, accept, |_| {});
    }

    /// Runs one of two pieces of code.
    fn either(
        &mut self,
        condition: Value,
        accept: impl FnOnce(&mut Self),
        reject: impl FnOnce(&mut Self),
    ) {
        self.choose(
            condition,
            |code| {
                accept(code);
                Vec::new()
            },
            |code| {
                reject(code);
                Vec::new()
            },
        );
    }

    /// Puts values into new locals, and returns those with their types.
    fn keep(&mut self, name: &str, values: &[Value]) -> Vec<(Address, Type)> {
        let places: Vec<_> = values.iter().map(|it| (self.new_local(name, it.ty), it.ty)).collect();
        self.update(&places, values);
        places
    }

    /// Gives such locals new values.
    fn update(&mut self, places: &[(Address, Type)], values: &[Value]) {
        for ((place, _), &value) in places.iter().zip(values) {
            self.store(place.clone(), value);
        }
    }

    /// The values that such locals have now.
    fn recall(&mut self, places: &[(Address, Type)]) -> Vec<Value> {
        places.iter().map(|(place, ty)| self.load(*ty, place.clone())).collect()
    }

    /// Runs some code for each `u32` from `start`, in steps, that is below `end`.
    fn count(&mut self, start: Value, end: Value, step: u32, body: impl FnOnce(&mut Self, Value)) {
        let counter = self.keep("index", &[start]);
        let body = self.nested(|code| {
            let index = code.recall(&counter)[0];
            let condition = code.less(index, end);
            code.push(Statement::If {
                condition,
                accept: Vec::new(),
                reject: vec![Statement::Break],
            });
            body(code, index);
            let next = code.add(index, Value::uint(step));
            code.update(&counter, &[next]);
        });
        self.push(Statement::Loop(Loop { body, ..Loop::default() }));
    }
}
