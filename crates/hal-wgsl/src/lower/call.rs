//! Functions. Ours take and return only scalars, so a function is lowered once for each set of
//! places that it is given pointers to, and their indices become parameters.

use std::mem;
use std::sync::Arc;

use hal_core::{ErrorKind, Result};
use hal_ir::{Emit, Function, FunctionId, MemoryId, Statement, Value};

use super::item::{Item, Pointer};
use super::{Frame, Lowering};
use crate::link::DeclarationId;
use crate::operation::{MAX_LOOSE_SCALARS, Numbers};
use crate::tree;
use crate::types::{Contents, Count, Type};

const MAX_CALL_DEPTH: u32 = 256;

/// All that is constant of an argument.
#[derive(PartialEq, Eq, Hash)]
enum Shape {
    Scalars,
    Handle(usize),
    Place {
        memory: MemoryId,
        offset: u64,
        strides: Vec<u64>,
        is_guarded: bool,
        /// It tells apart the sizes that one `buffer` can be passed with.
        ty: Type,
    },
}

#[derive(PartialEq, Eq, Hash)]
pub(super) struct Key(DeclarationId, Vec<Shape>);

#[derive(Clone)]
pub(super) struct Callee {
    id: FunctionId,
    cost: u64,
    /// Where a large result is left. It lives as long as the kernel.
    result_place: Option<Pointer>,
}

/// Whether a value is passed and returned in a variable.
fn goes_through_memory(ty: &Type) -> bool {
    ty.scalars() > MAX_LOOSE_SCALARS || ty.has(Contents::FRAGMENT)
}

fn shape(argument: &Item) -> Shape {
    match argument {
        Item::Pointer(Pointer { ty, address }) | Item::Stored(Pointer { ty, address }) => {
            Shape::Place {
                memory: address.memory,
                offset: address.offset,
                strides: address.terms.iter().map(|term| term.stride).collect(),
                is_guarded: address.guard.is_some(),
                ty: ty.clone(),
            }
        }
        &Item::Handle(param) => Shape::Handle(param),
        Item::Numbers(_) | Item::Zeros(_) | Item::Nothing => Shape::Scalars,
    }
}

/// The scalars in an argument, to read or to replace.
fn scalars_of(item: &mut Item) -> Vec<&mut Value> {
    match item {
        Item::Numbers(numbers) => Arc::make_mut(&mut numbers.values).iter_mut().collect(),
        Item::Pointer(pointer) | Item::Stored(pointer) => pointer.address.values_mut().collect(),
        Item::Zeros(_) | Item::Handle(_) | Item::Nothing => Vec::new(),
    }
}

impl<'a> Lowering<'a> {
    /// An argument in the form in which it is passed for a parameter of type `ty`.
    fn passed(&mut self, argument: &Item, ty: &Type) -> Result<Item> {
        Ok(match (argument, ty.view().map(|view| &view.store)) {
            (Item::Numbers(_) | Item::Zeros(_), _) if goes_through_memory(ty) => {
                Item::Stored(self.spill(argument)?)
            }
            (Item::Pointer(pointer), Some(smaller @ Type::Buffer(Count::Fixed(_)))) => {
                Item::Pointer(Pointer { ty: smaller.clone(), address: pointer.address.clone() })
            }
            _ => argument.clone(),
        })
    }

    pub(super) fn call(&mut self, id: DeclarationId, arguments: &[Item]) -> Result<Item> {
        let function = self.program.function(id).ok_or_else(|| self.invalid())?;
        let pairs = arguments.iter().zip(&function.parameters);
        let mut items: Vec<_> =
            pairs.map(|(argument, it)| self.passed(argument, &it.ty)).collect::<Result<_>>()?;
        let arguments = items.iter_mut().flat_map(scalars_of).map(|value| *value).collect();

        let key = Key(id, items.iter().map(shape).collect());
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
            arguments,
        });
        match callee.result_place {
            Some(place) => self.load(&place),
            None if function.result == Type::Void => Ok(Item::Nothing),
            None => Ok(Item::Numbers(Numbers::new(&function.result, results))),
        }
    }

    fn instantiate(
        &mut self,
        function: &'a tree::Function,
        mut arguments: Vec<Item>,
    ) -> Result<Callee> {
        if self.call_depth == MAX_CALL_DEPTH {
            let message = format!("calls nest deeper than the limit of {MAX_CALL_DEPTH}");
            return Err(self.error(ErrorKind::ResourceLimit, &message));
        }
        let call_site = self.span;
        let cost_before = self.builder.cost;
        let mut params = Vec::new();
        for (item, local) in arguments.iter_mut().zip(&function.locals) {
            for value in scalars_of(item) {
                *value = self.builder.fresh(value.scalar());
                params.push(*value);
            }
            self.name(item, self.sources.text(local.name));
        }
        let outer_locals = mem::take(&mut self.builder.locals);
        let is_large = goes_through_memory(&function.result);
        let result_place =
            is_large.then(|| self.private("result", &function.result)).transpose()?;
        self.kernel_locals.append(&mut self.builder.locals);
        let zeros =
            if is_large { Vec::new() } else { Numbers::zeros(&function.result).values.to_vec() };
        let results = zeros.iter().map(|zero| zero.scalar()).collect();

        self.call_depth += 1;
        let (mut body, ()) =
            self.nested(|lowering| lowering.body(function, arguments, result_place.clone()))?;
        self.call_depth -= 1;
        if !body.last().is_some_and(Statement::is_terminator) {
            body.push(Statement::Return(zeros));
        }
        let locals = mem::replace(&mut self.builder.locals, outer_locals).into_iter().collect();
        let name = self.sources.text(function.name).to_owned();
        let id = FunctionId(self.builder.kernel.functions.len());
        self.builder.kernel.functions.push(Function { name, params, results, locals, body });
        self.visit(call_site)?;
        Ok(Callee { id, cost: self.builder.cost - cost_before, result_place })
    }

    /// Adds a function of scalars that the source does not have. `build` gives its result.
    pub(super) fn synthesize(
        &mut self,
        params: Vec<Value>,
        build: impl FnOnce(&mut Self, &[Value]) -> Result<Value>,
    ) -> Result<FunctionId> {
        let outer_locals = mem::take(&mut self.builder.locals);
        let (mut body, result) = self.nested(|lowering| build(lowering, &params))?;
        body.push(Statement::Return(vec![result]));
        let locals = mem::replace(&mut self.builder.locals, outer_locals).into_iter().collect();
        let functions = &mut self.builder.kernel.functions;
        functions.push(Function {
            name: "element".to_owned(),
            params,
            results: vec![result.scalar()],
            locals,
            body,
        });
        Ok(FunctionId(functions.len() - 1))
    }

    /// Lowers a function's statements into the open block.
    pub(super) fn body(
        &mut self,
        function: &'a tree::Function,
        mut locals: Vec<Item>,
        result_place: Option<Pointer>,
    ) -> Result<()> {
        self.visits += function.locals.len() as u64;
        for local in &mut locals {
            if let Item::Stored(pointer) = local {
                *local = self.builder.view(pointer.clone());
            }
        }
        locals.resize(function.locals.len(), Item::Nothing);
        self.statements(&mut Frame { function, locals, target: None, result_place }, &function.body)
    }
}
