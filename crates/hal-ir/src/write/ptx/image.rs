//! Images, as texture objects and surface objects.

use hal_core::{AccessMode, ImageKind};

use super::Writer;
use super::memory::Placement;
use super::syntax::{arithmetic_type, braced, move_type};
use crate::ir::{Image, ImageOp, MemoryId, Value};

/// The modifiers of `suld` and `sust`, which move a texel's bytes as they are.
fn surface_modifiers(image: &Image) -> String {
    // The first cache is not kept in step with writes.
    let cache = if image.access() == AccessMode::ReadWrite { ".cg" } else { "" };
    let bytes = image.storage.map_or(0, |storage| storage.format.bytes());
    let raw = if bytes > 4 { format!("v{}.b32", bytes / 4) } else { format!("b{}", 8 * bytes) };
    format!("{cache}.{raw}.zero")
}

impl Writer<'_> {
    /// The members of a vector operand. A constant there would need the type of its neighbours, so it gets a register.
    fn registers_of(&mut self, values: &[Value]) -> Vec<String> {
        let in_register = |&value: &Value| {
            let operand = self.value(value);
            if operand.starts_with('%') {
                return operand;
            }
            self.pure(value.scalar(), &format!("mov.{}", move_type(value.scalar())), &[&operand])
        };
        values.iter().map(in_register).collect()
    }

    pub(super) fn image(
        &mut self,
        result: Option<Value>,
        op: ImageOp,
        memory: MemoryId,
        operands: &[Value],
    ) {
        let Some(image) = self.kernel.memory(memory).image() else { return };
        let Placement::Object(object) = &self.placements[memory.0] else { return };
        let object = object.clone();
        let (coordinates, rest) = operands.split_at(image.coordinates());
        let mut coordinates = self.registers_of(coordinates);
        let rest = self.registers_of(rest).join(", ");
        // The layer comes first, and three coordinates take a fourth that is ignored.
        coordinates.rotate_right(image.is_array().into());
        if let [_, _, third] = &coordinates[..] {
            coordinates.push(third.clone());
        }
        let geometry = match image.kind {
            ImageKind::D2Array => "a2d".to_owned(),
            kind => format!("{}d", kind.axes()),
        };
        let mut registers = Vec::new();
        if let Some(result) = result {
            registers
                .resize_with(result.ty.components() as usize, || self.register(result.scalar()));
            self.define_lanes(result, registers.clone());
        }
        let at = format!("[{object}, {}]", braced(&coordinates));
        let texel = braced(&registers);
        let ty = arithmetic_type(image.result);
        self.emit(match op {
            ImageOp::Sample | ImageOp::Fetch => {
                format!("tex.level.{geometry}.v4.{ty}.f32 {texel}, {at}, {rest}")
            }
            ImageOp::Gather(channel) => {
                let channel = ['r', 'g', 'b', 'a'][usize::from(channel)];
                format!("tld4.{channel}.2d.v4.{ty}.f32 {texel}, {at}")
            }
            ImageOp::Read => format!("suld.b.{geometry}{} {texel}, {at}", surface_modifiers(image)),
            ImageOp::Write => {
                format!("sust.b.{geometry}{} {at}, {{{rest}}}", surface_modifiers(image))
            }
        });
    }
}
