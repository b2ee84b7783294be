//! Calls of built-in functions, other than those on textures and buffers.

use hal_ir::Ordering;

use super::Checker;
use super::call::Call;
use super::conversion::{mismatch, with_narrow_help};
use crate::builtin::{
    AtomicFunction, BarrierFunction, Builtin, Overload, SpecialFunction, SubgroupFunction, table,
};
use crate::diagnostic::{Checked, ensure, error};
use crate::operation::Operation;
use crate::syntax::ast::Extension;
use crate::tree::{Expression, ExpressionKind as Kind, Stage};
use crate::types::{AddressSpace, Count, ScalarType, StructKind, Type};

/// No subgroup has more lanes than this.
const MAX_LANES: i128 = 128;

#[derive(strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
enum OrderingName {
    Relaxed,
    Acquire,
    Release,
    AcqRel,
}

/// What an argument points to, if it is a pointer.
pub(super) fn pointee(argument: &Expression) -> Option<&Type> {
    argument.ty.view().map(|view| &view.store)
}

impl Checker<'_> {
    pub(super) fn builtin_call(
        &mut self,
        builtin: Builtin,
        call: &Call<'_>,
    ) -> Checked<Expression> {
        use SpecialFunction::*;
        let may_have_template = matches!(
            builtin,
            Builtin::Special(Bitcast | BufferView | BufferArrayView)
                | Builtin::Matrix(_)
                | Builtin::Atomic(_)
        );
        if !may_have_template {
            self.no_template(call.callee)?;
        }
        match builtin {
            Builtin::Numeric(function) => {
                let arguments = self.values(call.arguments)?;
                self.on_elements(arguments, call.span, |checker, arguments| {
                    let (operands, ty) =
                        checker.overload_for(table::of_numeric(function), call, arguments, true)?;
                    checker.apply(Operation::Function(function), operands, ty, call.span)
                })
            }
            Builtin::Derivative(_) => {
                let (operands, ty) = self.overloaded(table::of_derivative(), call)?;
                self.body.needs_fragment.get_or_insert(call.span);
                Ok(Expression::runtime(Kind::Derivative, operands, ty, call.span))
            }
            Builtin::Barrier(function) => {
                if function == BarrierFunction::SubgroupBarrier {
                    self.note_subgroups(call.callee.span);
                }
                let operands = self.arguments(call, 0)?;
                Ok(Expression::runtime(Kind::Barrier(function), operands, Type::Void, call.span))
            }
            Builtin::Atomic(function) => self.atomic(function, call),
            Builtin::Subgroup(function) => self.subgroup(function, call),
            Builtin::Matrix(function) => self.matrix_call(function, call),
            Builtin::Texture(function) => self.texture_call(function, call),
            Builtin::Special(Bitcast) => self.bitcast(call),
            Builtin::Special(ArrayLength) => self.array_length(call),
            Builtin::Special(WorkgroupUniformLoad) => self.workgroup_uniform_load(call),
            Builtin::Special(BufferLength) => self.buffer_length(call),
            Builtin::Special(BufferView) => self.buffer_view(call, false),
            Builtin::Special(BufferArrayView) => self.buffer_view(call, true),
            Builtin::Special(DebugPrintf) => self.print(call),
        }
    }

    /// The converted arguments and the result type of a call of a function with these overloads.
    fn overloaded(
        &mut self,
        overloads: &[Overload],
        call: &Call<'_>,
    ) -> Checked<(Vec<Expression>, Type)> {
        let arguments = self.values(call.arguments)?;
        self.overload_for(overloads, call, arguments, false)
    }

    fn overload_for(
        &mut self,
        overloads: &[Overload],
        call: &Call<'_>,
        mut arguments: Vec<Expression>,
        is_const_function: bool,
    ) -> Checked<(Vec<Expression>, Type)> {
        if let Some(result) = self.resolve(overloads, &mut arguments, is_const_function)? {
            return Ok((arguments, result));
        }
        let name = self.text(call.callee.span);
        let given: Vec<_> = arguments.iter().map(|argument| argument.ty.to_string()).collect();
        let unsuitable = error(call.span, format!("`{name}` cannot take ({})", given.join(", ")));
        let unsuitable = with_narrow_help(unsuitable, &arguments);
        Err(overloads
            .iter()
            .fold(unsuitable, |error, overload| error.help(format!("it takes {overload}"))))
    }

    fn bitcast(&mut self, call: &Call<'_>) -> Checked<Expression> {
        let target = self.ty(&self.template(call.callee, 1..=1)?[0])?;
        let operand = self.arguments(call, 1)?.remove(0);
        // An abstract integer may be too large for its usual `i32`.
        let is_unsigned = operand.ty.leaf() == Some(ScalarType::AbstractInt)
            && operand.ty.with_leaf(ScalarType::U32) == target;
        let operand =
            if is_unsigned { self.convert(operand, &target)? } else { self.concretize(operand)? };
        let bytes = |ty: &Type| {
            ty.lanes().filter(|&(scalar, _)| scalar != ScalarType::Bool).map(|_| ty.layout().size)
        };
        if bytes(&target).is_none() || bytes(&target) != bytes(&operand.ty) {
            return Err(error(
                call.span,
                format!("`{}` cannot be bitcast to `{target}`", operand.ty),
            )
            .help("both must be numbers or vectors of numbers, and have one size"));
        }
        self.apply(Operation::Bitcast, vec![operand], target, call.span)
    }

    fn array_length(&mut self, call: &Call<'_>) -> Checked<Expression> {
        let operands = self.arguments(call, 1)?;
        if !matches!(pointee(&operands[0]), Some(Type::Array(array)) if array.count == Count::Runtime)
        {
            return Err(mismatch(&operands[0], "a pointer to a runtime-sized array"));
        }
        Ok(Expression::runtime(Kind::Length, operands, Type::U32, call.span))
    }

    fn workgroup_uniform_load(&mut self, call: &Call<'_>) -> Checked<Expression> {
        let operands = self.arguments(call, 1)?;
        let pointer = &operands[0];
        let view = pointer.ty.view().filter(|view| view.space == AddressSpace::Workgroup);
        let view = view.ok_or_else(|| mismatch(pointer, "a pointer into `workgroup` memory"))?;
        let ty = match view.store {
            Type::Atomic(scalar) => Type::Scalar(scalar),
            ref other => other.clone(),
        };
        self.require_constructible(&ty, pointer.span, "be read as a value")?;
        Ok(Expression::runtime(Kind::WorkgroupUniformLoad, operands, ty, call.span))
    }

    fn atomic(&mut self, function: AtomicFunction, call: &Call<'_>) -> Checked<Expression> {
        use AtomicFunction::*;
        let count = match function {
            AtomicLoad => 1,
            AtomicCompareExchangeWeak => 3,
            _ => 2,
        };
        let mut operands = self.arguments(call, count)?;
        let Some(&Type::Atomic(scalar)) = pointee(&operands[0]) else {
            return Err(mismatch(&operands[0], "a pointer to an atomic"));
        };
        if scalar.is_float()
            && !matches!(
                function,
                AtomicLoad | AtomicStore | AtomicAdd | AtomicSub | AtomicExchange
            )
        {
            let message =
                format!("`{}` needs an integer, and not `{scalar}`", self.text(call.callee.span));
            return Err(error(call.span, message));
        }
        let ty = Type::Scalar(scalar);
        for value in operands.split_off(1) {
            operands.push(self.convert(value, &ty)?);
        }
        let result = match function {
            AtomicStore => Type::Void,
            AtomicCompareExchangeWeak => Type::builtin_result(StructKind::CompareExchange, &ty),
            _ => ty,
        };
        Ok(Expression::runtime(
            Kind::Atomic(function, self.ordering(function, call)?),
            operands,
            result,
            call.span,
        ))
    }

    /// The ordering that is the template argument of an atomic function.
    fn ordering(&self, function: AtomicFunction, call: &Call<'_>) -> Checked<Ordering> {
        if call.callee.operands.is_empty() {
            return Ok(Ordering::Relaxed);
        }
        self.require(Extension::AtomicOrderings, call.callee.span)?;
        let written = &self.template(call.callee, 1..=1)?[0];
        let ordering = match self.enumerant(written, "an ordering")? {
            OrderingName::Relaxed => Ordering::Relaxed,
            OrderingName::Acquire => Ordering::Acquire,
            OrderingName::Release => Ordering::Release,
            OrderingName::AcqRel => Ordering::AcquireRelease,
        };
        ensure(
            function != AtomicFunction::AtomicLoad || !ordering.releases(),
            written.span,
            "a load cannot release",
        )?;
        ensure(
            function != AtomicFunction::AtomicStore || !ordering.acquires(),
            written.span,
            "a store cannot acquire",
        )?;
        Ok(ordering)
    }

    fn subgroup(&mut self, function: SubgroupFunction, call: &Call<'_>) -> Checked<Expression> {
        self.note_subgroups(call.callee.span);
        let (operands, ty) = self.overloaded(table::of_subgroup(function), call)?;
        if let Some(lane) = operands.get(1) {
            if matches!(function, SubgroupFunction::Broadcast | SubgroupFunction::QuadBroadcast) {
                self.require_stage(lane, Stage::Const)?;
            }
            let end = if function == SubgroupFunction::QuadBroadcast { 4 } else { MAX_LANES };
            if let Some(known) = lane.as_int().filter(|known| !(0..end).contains(known)) {
                return Err(error(
                    lane.span,
                    format!("this must be from 0 to {}, but is {known}", end - 1),
                ));
            }
        }
        let kind = Kind::Subgroup(function, call.severities.subgroup);
        Ok(Expression::runtime(kind, operands, ty, call.span))
    }
}
