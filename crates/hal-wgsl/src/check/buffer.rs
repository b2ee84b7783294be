//! `buffer` types, and the views that give their bytes a type.

use std::sync::Arc;

use super::Checker;
use super::builtin::pointee;
use super::call::Call;
use super::conversion::mismatch;
use crate::diagnostic::{Checked, ensure, error};
use crate::syntax::ast::{self, Extension};
use crate::tree::{Expression, ExpressionKind as Kind};
use crate::types::{Contents, Count, Type, View};

/// The size of the buffer that an argument points to.
fn buffer_size(argument: &Expression) -> Checked<Count> {
    match pointee(argument) {
        Some(Type::Buffer(size)) => Ok(size.clone()),
        _ => Err(mismatch(argument, "a pointer to a `buffer`")),
    }
}

impl Checker<'_> {
    pub(super) fn buffer_type(&mut self, name: &ast::Expression) -> Checked<Type> {
        let Some(written) = self.template(name, 0..=1)?.first() else {
            return Ok(Type::Buffer(Count::Runtime));
        };
        let size = self.count(written)?;
        let unit = if self.is_enabled(Extension::F16) { 2 } else { 4 };
        if size.fixed().is_some_and(|bytes| !bytes.is_multiple_of(unit)) {
            return Err(error(
                written.span,
                format!("the size of a buffer must be a multiple of {unit}"),
            ));
        }
        Ok(Type::Buffer(size))
    }

    pub(super) fn buffer_length(&mut self, call: &Call<'_>) -> Checked<Expression> {
        let operands = self.arguments(call, 1)?;
        buffer_size(&operands[0])?;
        Ok(Expression::runtime(Kind::Length, operands, Type::U32, call.span))
    }

    /// `bufferView`, or `bufferArrayView` if it `has_size`.
    pub(super) fn buffer_view(&mut self, call: &Call<'_>, has_size: bool) -> Checked<Expression> {
        let written = &self.template(call.callee, 1..=1)?[0];
        let store = self.ty(written)?;
        if store.has(Contents::BOOL | Contents::ATOMIC | Contents::OVERRIDE_SIZE | Contents::OPAQUE)
        {
            return Err(error(written.span, format!("a buffer cannot be viewed as `{store}`")));
        }
        let is_sized = !store.has(Contents::RUNTIME_SIZE);
        ensure(!(has_size && is_sized), written.span, "this must end in a runtime-sized array")?;

        let mut operands = self.arguments(call, 2 + usize::from(has_size))?;
        let available = buffer_size(&operands[0])?.fixed();
        for number in operands.split_off(1) {
            let number = self.index_type(number)?;
            ensure(
                number.as_int().is_none_or(|it| it >= 0),
                number.span,
                "this must not be negative",
            )?;
            operands.push(number);
        }
        check_range(&store, &operands, available)?;
        let view = operands[0].ty.view().map(|view| View { store, ..**view });
        let ty = view.map_or(Type::Void, |view| Type::Pointer(Arc::new(view)));
        Ok(Expression::runtime(Kind::BufferView, operands, ty, call.span))
    }
}

/// Checks what is known of a view's offset and size, in a buffer of so many bytes.
fn check_range(store: &Type, operands: &[Expression], available: Option<u32>) -> Checked {
    let layout = store.layout();
    let stride = layout.runtime_stride.unwrap_or(0);
    let mut size = layout.size + stride;
    let offset = operands[1].as_int().unwrap_or(0) as u64;
    if !offset.is_multiple_of(layout.align) {
        let message = format!("the offset of `{store}` must be a multiple of {}", layout.align);
        return Err(error(operands[1].span, message));
    }
    if let Some(given) = operands.get(2).and_then(Expression::as_int).map(|given| given as u64) {
        if given < size || !(given - layout.size).is_multiple_of(stride) {
            let message = format!(
                "`{store}` takes {} bytes, and {stride} for each of one or more elements",
                layout.size
            );
            return Err(error(operands[2].span, message));
        }
        size = given;
    }
    match available {
        Some(available) if offset + size > available.into() => {
            let message =
                format!("the view ends at byte {}, but the buffer has {available}", offset + size);
            Err(error(operands[0].span, message))
        }
        _ => Ok(()),
    }
}
