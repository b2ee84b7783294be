//! The sizes of a module's types and the values of its constants, after specialization.
//!
//! SPIR-V defines each before its use, so one pass does it, at any depth of nesting.

use std::collections::HashMap;

use ash::vk;
use hal_core::{BackendError, Constant, ErrorKind, KernelOptions, Result, Scalar};
use spirv::{Decoration, Op, Word};

use super::Specialization;
use super::module::{Definition, Module};
use crate::convert::unsupported;

#[derive(Clone, Copy, Default)]
pub(super) struct Shape {
    /// The end of its last member; a runtime array counts as empty.
    pub(super) bytes: Option<u64>,
    /// The only scalar in it, if there is just one.
    pub(super) scalar: Option<Scalar>,
    /// Whether it is an array of vectors of three, each in the room of four, or only wraps one.
    pub(super) padded_vec3: bool,
    /// How many components it has, and how many each of those has: for a matrix, columns and rows.
    counts: [u64; 2],
}

pub(super) struct Globals<'a> {
    module: &'a Module,
    definitions: HashMap<Word, &'a Definition>,
    shapes: HashMap<Word, Shape>,
    values: HashMap<Word, u64>,
}

impl<'a> Globals<'a> {
    pub(super) fn evaluate(
        module: &'a Module,
        options: &KernelOptions,
    ) -> Result<(Self, Specialization)> {
        let mut globals = Self {
            module,
            definitions: HashMap::new(),
            shapes: HashMap::new(),
            values: HashMap::new(),
        };
        let mut specialization = Specialization::default();
        let mut unused = options.overrides.clone();
        let mut known = Vec::new();
        for instruction in &module.definitions {
            let result = instruction.id;
            let length = instruction.operand(1).filter(|_| instruction.op == Op::TypeArray);
            if let Some(length) =
                length.and_then(|it| globals.value(it)).filter(|it| !(1..1 << 32).contains(it))
            {
                let message = format!("an array's length would be {}", length.cast_signed());
                return Err(BackendError::new(ErrorKind::InvalidArgument, message));
            }
            if instruction.ty.is_none() {
                globals
                    .shapes
                    .insert(result, globals.shape_of(result, instruction).unwrap_or_default());
            }
            let mut value = globals.value_of(instruction);
            if let Some(number) = module.decoration(result, None, Decoration::SpecId) {
                let keys = [module.name(result).map(str::to_owned), Some(number.to_string())];
                known.push(module.name(result).map_or_else(|| number.to_string(), str::to_owned));
                for key in keys.iter().flatten() {
                    let Some(&given) = options.overrides.get(key) else { continue };
                    unused.remove(key);
                    let scalar = instruction.ty.and_then(|ty| globals.shapes.get(&ty)?.scalar);
                    let bits = encode(given, scalar)
                        .map_err(|error| error.about(format_args!("constant `{key}`")))?;
                    specialization.set(number, bits, scalar.map_or(4, Scalar::bytes));
                    value = Some(bits);
                }
            }
            if let Some(value) = value {
                globals.values.insert(result, value);
            }
            globals.definitions.insert(result, instruction);
        }
        if let Some(key) = unused.keys().next() {
            let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
            let message =
                format!("there is no specialization constant `{key}`; the module has: {known}");
            return Err(BackendError::new(ErrorKind::InvalidArgument, message));
        }
        Ok((globals, specialization))
    }

    pub(super) fn value(&self, id: Word) -> Option<u64> {
        self.values.get(&id).copied()
    }

    pub(super) fn definition(&self, id: Word) -> Option<&'a Definition> {
        self.definitions.get(&id).copied()
    }

    pub(super) fn scalar(&self, ty: Word) -> Option<Scalar> {
        self.shapes.get(&ty)?.scalar
    }

    /// The type that a pointer type points to.
    pub(super) fn pointee(&self, pointer: Word) -> Option<(Word, Shape)> {
        let target = self.definitions.get(&pointer)?.operand(1)?;
        Some((target, *self.shapes.get(&target)?))
    }

    fn value_of(&self, instruction: &Definition) -> Option<u64> {
        let operand = |index| self.value(instruction.operand(index)?);
        match (instruction.op, &instruction.operands[..]) {
            (Op::Constant | Op::SpecConstant, &[word]) => Some(word.into()),
            (Op::Constant | Op::SpecConstant, &[low, high]) => {
                Some(u64::from(high) << 32 | u64::from(low))
            }
            (Op::ConstantTrue | Op::SpecConstantTrue, _) => Some(1),
            (Op::ConstantFalse | Op::SpecConstantFalse | Op::ConstantNull, _) => Some(0),
            (Op::SpecConstantOp, &[op, ..]) => match Op::from_u32(op)? {
                Op::IAdd => operand(1)?.checked_add(operand(2)?),
                Op::ISub => operand(1)?.checked_sub(operand(2)?),
                Op::IMul => operand(1)?.checked_mul(operand(2)?),
                Op::UDiv | Op::SDiv => operand(1)?.checked_div(operand(2)?),
                Op::UMod | Op::SMod | Op::SRem => operand(1)?.checked_rem(operand(2)?),
                Op::ShiftLeftLogical => operand(1)?.checked_shl(operand(2)?.try_into().ok()?),
                Op::ShiftRightLogical | Op::ShiftRightArithmetic => {
                    operand(1)?.checked_shr(operand(2)?.try_into().ok()?)
                }
                Op::Select => operand(if operand(1)? != 0 { 2 } else { 3 }),
                Op::CompositeExtract => {
                    let composite = self.definition(instruction.operand(1)?)?;
                    self.value(composite.operand(instruction.operand(2)? as usize)?)
                }
                _ => None,
            },
            _ => None,
        }
    }

    fn shape_of(&self, ty: Word, instruction: &Definition) -> Option<Shape> {
        let number = |index| instruction.operand(index).map(u64::from);
        let decoration = |member, kind| self.module.decoration(ty, member, kind).map(u64::from);
        let part = |index| self.shapes.get(&instruction.operand(index)?).copied();
        let plain = |bytes, scalar| {
            Some(Shape { bytes: Some(bytes), scalar, counts: [1; 2], padded_vec3: false })
        };
        let array = |bytes, element: Shape| {
            let room_of_four = element.scalar.map(|scalar| 4 * scalar.bytes());
            let is_padded = element.counts == [3, 1]
                && decoration(None, Decoration::ArrayStride) == room_of_four;
            Some(Shape { padded_vec3: is_padded, ..plain(bytes, element.scalar)? })
        };
        match instruction.op {
            Op::TypeBool => plain(4, None),
            Op::TypePointer => plain(8, None),
            op @ (Op::TypeInt | Op::TypeFloat) => {
                use Scalar::*;
                let family: &[Scalar] = match (op, number(1)) {
                    (Op::TypeFloat, _) => &[F16, F32, F64],
                    (_, Some(0)) => &[U8, U16, U32, U64],
                    _ => &[I8, I16, I32, I64],
                };
                let bytes = number(0)? / 8;
                plain(bytes, family.iter().copied().find(|scalar| scalar.bytes() == bytes))
            }
            Op::TypeVector | Op::TypeMatrix => {
                let part = part(0)?;
                let count = number(1)?;
                Some(Shape {
                    bytes: part.bytes?.checked_mul(count),
                    counts: [count, part.counts[0]],
                    ..part
                })
            }
            Op::TypeRuntimeArray => array(0, part(0)?),
            Op::TypeArray => {
                // In workgroup memory, where there is no stride, three components take the room of four.
                let Shape { bytes, counts, .. } = part(0)?;
                let has_three = counts == [3, 1] || counts[1] == 3;
                let natural = bytes
                    .map(|bytes| if has_three { (bytes / 3).saturating_mul(4) } else { bytes });
                let stride = decoration(None, Decoration::ArrayStride).or(natural)?;
                array(stride.saturating_mul(self.value(instruction.operand(1)?)?), part(0)?)
            }
            Op::TypeStruct => {
                let mut end = 0u64;
                let mut scalar = part(0).and_then(|first| first.scalar);
                for index in 0..instruction.operands.len() {
                    let decoration = |kind| decoration(Some(index as u32), kind);
                    // A member that is not defined yet is a pointer that was declared forward.
                    let member = part(index).or_else(|| plain(8, None))?;
                    let is_matrix = self
                        .definitions
                        .get(&instruction.operand(index)?)
                        .is_some_and(|d| d.op == Op::TypeMatrix);
                    let bytes = match decoration(Decoration::MatrixStride).filter(|_| is_matrix) {
                        Some(stride) => stride.saturating_mul(
                            member.counts[usize::from(decoration(Decoration::RowMajor).is_some())],
                        ),
                        None => member.bytes?,
                    };
                    end = end
                        .max(decoration(Decoration::Offset).unwrap_or(end).saturating_add(bytes));
                    scalar = scalar.filter(|_| scalar == member.scalar);
                }
                let padded_vec3 =
                    instruction.operands.len() == 1 && part(0).is_some_and(|only| only.padded_vec3);
                Some(Shape { padded_vec3, ..plain(end, scalar)? })
            }
            _ => None,
        }
    }
}

/// The bits of `value` as a constant of type `scalar`, or as a boolean if that is `None`.
fn encode(value: Constant, scalar: Option<Scalar>) -> Result<u64> {
    use Scalar::*;
    Ok(match scalar {
        None => value.to_bool()?.into(),
        Some(F16) => return Err(unsupported("a 16-bit float cannot be specialized")),
        Some(F32) => (value.to_float()? as f32).to_bits().into(),
        Some(F64) => value.to_float()?.to_bits(),
        Some(int) => {
            value.to_int(8 * int.bytes() as u32, matches!(int, I8 | I16 | I32 | I64))? as u64
        }
    })
}

impl Specialization {
    fn set(&mut self, constant_id: u32, bits: u64, bytes: u64) {
        let offset = self.data.len() as u32;
        let size = bytes as usize;
        self.entries.retain(|entry| entry.constant_id != constant_id);
        self.entries.push(vk::SpecializationMapEntry { constant_id, offset, size });
        let low = if cfg!(target_endian = "big") { 8 - size } else { 0 };
        self.data.extend(&bits.to_ne_bytes()[low..low + size]);
    }
}
