//! Functions. Ours take and return only scalars, so a function is lowered once for each set of
//! places that it is given pointers to, and their indices become parameters.

use std::mem;
use std::rc::Rc;

use hal_core::{ErrorKind, Result};
use hal_ir::{Emit, Function, FunctionId, MemoryId, Scalar, Statement, Value};
use naga::Handle;

use super::item::{Item, MAX_LOOSE_SCALARS, Numbers, Pointer};
use super::{Frame, Lowering};
use crate::types::Type;

const MAX_CALL_DEPTH: u32 = 256;

/// All that is constant of an address: memory, offset, strides, and whether it has a guard.
type Place = (MemoryId, u64, Vec<u64>, bool);

/// A function, with the places and the textures that it is given.
pub(super) type Key = (Handle<naga::Function>, Vec<Place>, Vec<usize>);

#[derive(Clone)]
pub(super) struct Callee {
    id: FunctionId,
    cost: u64,
    result: Option<Rc<Type>>,
    /// Where a large result is left. It lives as long as the kernel.
    result_place: Option<Pointer>,
}

/// The scalars in an argument, to read or to replace.
fn scalars_of(item: &mut Item, visit: &mut impl FnMut(&mut Value)) {
    match item {
        Item::Numbers(numbers) => Rc::make_mut(&mut numbers.values).iter_mut().for_each(visit),
        Item::Pointer(pointer) | Item::Stored(pointer) => {
            pointer
                .address
                .terms
                .iter_mut()
                .map(|term| &mut term.index)
                .chain(&mut pointer.address.guard)
                .for_each(visit);
        }
        Item::Zeros(_) | Item::Handle(_) => {}
    }
}

impl Lowering<'_> {
    pub(super) fn call(
        &mut self,
        function: Handle<naga::Function>,
        arguments: &[Item],
    ) -> Result<Option<Item>> {
        let (mut items, mut places, mut scalars) = (Vec::new(), Vec::new(), Vec::new());
        for argument in arguments {
            let mut item = match argument {
                Item::Numbers(Numbers { ty, .. }) | Item::Zeros(ty)
                    if ty.scalars > MAX_LOOSE_SCALARS =>
                {
                    Item::Stored(self.spill(argument)?)
                }
                _ => argument.clone(),
            };
            if let Item::Pointer(Pointer { address, .. }) | Item::Stored(Pointer { address, .. }) =
                &item
            {
                let strides = address.terms.iter().map(|term| term.stride).collect();
                places.push((address.memory, address.offset, strides, address.guard.is_some()));
            }
            scalars_of(&mut item, &mut |value| scalars.push(*value));
            items.push(item);
        }
        let handles = items.iter().filter_map(|item| match *item {
            Item::Handle(param) => Some(param),
            _ => None,
        });
        let key = (function, places, handles.collect());
        let callee = match self.callees.get(&key) {
            Some(callee) => {
                self.builder.cost += callee.cost;
                callee.clone()
            }
            None => {
                let callee = self.instantiate(function, items)?;
                self.callees.entry(key).or_insert(callee).clone()
            }
        };
        let types = self.builder.kernel.function(callee.id).results.clone();
        let results: Vec<_> = types.into_iter().map(|ty| self.builder.fresh(ty)).collect();
        self.builder.push(Statement::Call {
            results: results.clone(),
            function: callee.id,
            arguments: scalars,
        });
        match (callee.result_place, callee.result) {
            (Some(place), _) => self.load(&place).map(Some),
            (None, ty) => Ok(ty.map(|ty| Item::Numbers(Numbers { ty, values: results.into() }))),
        }
    }

    fn instantiate(
        &mut self,
        handle: Handle<naga::Function>,
        mut arguments: Vec<Item>,
    ) -> Result<Callee> {
        if self.call_depth == MAX_CALL_DEPTH {
            return Err(self.error(
                ErrorKind::ResourceLimit,
                &format!("calls nest deeper than the limit of {MAX_CALL_DEPTH}"),
            ));
        }
        let (module, location, cost) = (self.module, self.builder.location, self.builder.cost);
        let function = &module.functions[handle];
        let mut params = Vec::new();
        for (item, declared) in arguments.iter_mut().zip(&function.arguments) {
            scalars_of(item, &mut |value| {
                *value = self.builder.fresh(value.scalar());
                params.push(*value);
            });
            self.name(item, declared.name.as_deref().unwrap_or("argument"));
        }
        let result = function.result.as_ref().map(|result| self.ty(result.ty)).transpose()?;
        let outer_locals = mem::take(&mut self.builder.locals);
        let large_result = result.as_ref().filter(|ty| ty.scalars > MAX_LOOSE_SCALARS);
        let result_place = large_result.map(|ty| self.private("result", ty)).transpose()?;
        self.kernel_locals.append(&mut self.builder.locals);
        let zeros = result
            .as_ref()
            .filter(|_| result_place.is_none())
            .map_or(Vec::new(), |ty| Numbers::zeros(ty).values.to_vec());
        let results: Vec<Scalar> = zeros.iter().map(|zero| zero.scalar()).collect();

        self.call_depth += 1;
        let (mut body, ()) =
            self.nested(|lowering| lowering.body(function, arguments, result_place.clone()))?;
        self.call_depth -= 1;
        if !body.last().is_some_and(Statement::is_terminator) {
            body.push(Statement::Return(zeros));
        }
        let locals = mem::replace(&mut self.builder.locals, outer_locals).into_iter().collect();
        let name = function.name.clone().unwrap_or_default();
        let functions = &mut self.builder.kernel.functions;
        functions.push(Function { name, params, results, locals, body });
        self.builder.location = location;
        Ok(Callee {
            id: FunctionId(functions.len() - 1),
            cost: self.builder.cost - cost,
            result,
            result_place,
        })
    }

    /// Lowers a function's variables and statements into the open block.
    pub(super) fn body(
        &mut self,
        function: &naga::Function,
        arguments: Vec<Item>,
        result_place: Option<Pointer>,
    ) -> Result<()> {
        let mut frame = Frame {
            function,
            arguments,
            locals: Vec::new(),
            emitted: vec![None; function.expressions.len()],
            result_place,
        };
        self.builder.cost += function.expressions.len() as u64 / 4;
        for (handle, local) in function.local_variables.iter() {
            self.visit(function.local_variables.get_span(handle))?;
            let ty = self.ty(local.ty)?;
            let initial = match local.init {
                Some(value) => self.item(Some(&frame), value)?,
                None => Item::Zeros(ty.clone()),
            };
            let name = local.name.as_deref().unwrap_or("flag");
            frame.locals.push(self.initialized(name, &ty, &initial)?);
        }
        self.statements(&mut frame, &function.body)
    }
}
