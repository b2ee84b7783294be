//! Images, as texture objects and surface objects.

use hal_core::translate::Slot;
use hal_core::{AccessMode, ImageKind};

use super::memory::Home;
use super::{Writer, moved, typed};
use crate::ir::{ImageOp, MemoryId, Scalar, Value};

impl Writer<'_, '_> {
    pub(super) fn bind_images(&mut self, params: &mut Vec<String>, slots: &mut Vec<Slot>) {
        for (memory, image) in self.kernel.images() {
            let name = self.output.names.unique(&self.kernel.memory(memory).name);
            slots.push(image.slot());
            params.push(format!(".u64 {name}"));
            self.homes[memory.0] =
                Home::Object(self.fresh(Scalar::U64, "ld.param.u64", &[&format!("[{name}]")]));
        }
    }

    /// The members of a vector operand, where a constant would need the type of its neighbours.
    fn registers_of(&mut self, values: &[Value]) -> Vec<String> {
        let in_register = |&value: &Value| match self.value(value) {
            register if register.starts_with('%') => register,
            constant => self.pure(value.ty, &format!("mov.{}", moved(value.ty)), &[&constant]),
        };
        values.iter().map(in_register).collect()
    }

    pub(super) fn image(
        &mut self,
        results: &[Value],
        op: ImageOp,
        memory: MemoryId,
        operands: &[Value],
    ) {
        let (Some(image), Home::Object(object)) =
            (self.kernel.memory(memory).image(), &self.homes[memory.0])
        else {
            return;
        };
        let (object, (place, rest)) = (object.clone(), image.split(operands));
        let (mut place, rest) = (self.registers_of(place), self.registers_of(rest).join(", "));
        // The layer comes first, and three coordinates take a fourth that is ignored.
        place.rotate_right(image.is_array().into());
        place.extend(place.get(2).cloned());
        let geometry = match image.kind {
            ImageKind::D2Array => "a2d".to_owned(),
            kind => format!("{}d", kind.axes()),
        };
        let registers: Vec<_> = results.iter().map(|result| self.register(result.ty)).collect();
        let (at, out, ty) = (
            format!("[{object}, {{{}}}]", place.join(", ")),
            registers.join(", "),
            typed(image.result),
        );
        let (bytes, access) = image
            .storage
            .map_or((0, AccessMode::Read), |(format, access)| (format.bytes(), access));
        let raw = if bytes > 4 { format!("v{}.b32", bytes / 4) } else { format!("b{}", 8 * bytes) };
        // The first cache is not kept in step with writes.
        let cache = if access == AccessMode::ReadWrite { ".cg" } else { "" };
        self.emit(match op {
            ImageOp::Sample | ImageOp::Fetch => {
                format!("tex.level.{geometry}.v4.{ty}.f32 {{{out}}}, {at}, {rest}")
            }
            ImageOp::Gather(channel) => format!(
                "tld4.{}.2d.v4.{ty}.f32 {{{out}}}, {at}",
                ['r', 'g', 'b', 'a'][channel as usize]
            ),
            ImageOp::Read => format!("suld.b.{geometry}{cache}.{raw}.zero {{{out}}}, {at}"),
            ImageOp::Write => format!("sust.b.{geometry}{cache}.{raw}.zero {at}, {{{rest}}}"),
        });
        results.iter().zip(registers).for_each(|(&result, register)| self.define(result, register));
    }
}
