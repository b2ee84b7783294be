//! Tensor maps, and the boxes that a tensor copy moves through one.
//!
//! NVIDIA keeps the meaning of a map's 128 bytes to itself, so the arrangement here is our own. As on a GPU,
//! a kernel can make a map from zeros with `tensormap.replace`.

use std::ops::Range;

use hal_core::{TensorElement, TensorMapDesc};

use crate::ir::{Form, Type};

/// The size of a map.
pub const MAP_BYTES: usize = 128;
/// What the address of a map must be a multiple of.
pub const MAP_ALIGN: u64 = 64;
/// What the address of a box in shared memory must be a multiple of.
pub const BOX_ALIGN: u64 = 128;
/// The unit of a bulk copy, and of a swizzle.
pub const CHUNK_BYTES: u64 = 16;

const MAX_RANK: usize = 5;

/// The type that each value of the field `elemtype` stands for.
const ELEMENT_TYPES: [Type; 13] = {
    use Type::*;
    [U8, U16, U32, S32, U64, S64, F16, F32, F32, F64, Bf16, F32, F32]
};

/// Moves a chunk to its place in a swizzled tile, whose rows have `row_bytes`.
#[inline]
pub fn swizzle(address: u64, row_bytes: u64) -> u64 {
    address ^ (address >> 3 & (row_bytes - CHUNK_BYTES))
}

/// A field of a map, or the first of a list of them.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    /// Where it starts.
    pub offset: usize,
    /// Its size.
    pub bytes: usize,
}

impl Field {
    const ADDRESS: Self = Self { offset: 0, bytes: 8 };
    const STRIDES: Self = Self { offset: 8, bytes: 8 };
    const SHAPE: Self = Self { offset: 48, bytes: 4 };
    const BOX: Self = Self { offset: 68, bytes: 4 };
    const STEPS: Self = Self { offset: 88, bytes: 4 };
    /// This is one less than the number of axes.
    const RANK: Self = Self { offset: 108, bytes: 4 };
    const ELEMENT: Self = Self { offset: 112, bytes: 4 };
    const SWIZZLE: Self = Self { offset: 116, bytes: 4 };
    const FILL: Self = Self { offset: 120, bytes: 4 };
    const INTERLEAVE: Self = Self { offset: 124, bytes: 2 };
    const ATOMICITY: Self = Self { offset: 126, bytes: 2 };

    /// The field that a `tensormap.replace` sets. `axis` is 0 for one that is not in a list.
    pub fn of(form: &Form, axis: usize) -> Option<Self> {
        let first = form.mnemonic.split('.').find_map(|component| {
            Some(match component {
                "global_address" => Self::ADDRESS,
                "global_stride" => Self::STRIDES,
                "global_dim" => Self::SHAPE,
                "box_dim" => Self::BOX,
                "element_stride" => Self::STEPS,
                "rank" => Self::RANK,
                "elemtype" => Self::ELEMENT,
                "swizzle_mode" => Self::SWIZZLE,
                "fill_mode" => Self::FILL,
                "interleave_layout" => Self::INTERLEAVE,
                "swizzle_atomicity" => Self::ATOMICITY,
                _ => return None,
            })
        })?;
        (axis < MAX_RANK).then(|| first.at(axis))
    }

    /// The type as which it is stored.
    pub fn ty(self) -> Type {
        match self.bytes {
            2 => Type::B16,
            4 => Type::B32,
            _ => Type::B64,
        }
    }

    fn at(self, axis: usize) -> Self {
        Self { offset: self.offset + axis * self.bytes, ..self }
    }

    fn read(self, map: &[u8; MAP_BYTES]) -> u64 {
        let mut word = [0; 8];
        word[..self.bytes].copy_from_slice(&map[self.offset..][..self.bytes]);
        u64::from_le_bytes(word)
    }

    fn write(self, map: &mut [u8; MAP_BYTES], value: u64) {
        map[self.offset..][..self.bytes].copy_from_slice(&value.to_le_bytes()[..self.bytes]);
    }
}

/// The bytes of the map that the host makes of a valid description.
pub fn encode(address: u64, desc: &TensorMapDesc) -> [u8; MAP_BYTES] {
    use TensorElement::*;

    let mut map = [0; MAP_BYTES];
    let codes = [U8, U16, U32, I32, U64, I64, F16, F32, F32, F64, Bf16, Tf32];
    let element = codes.iter().position(|&it| it == desc.element).unwrap_or(0);
    Field::ADDRESS.write(&mut map, address);
    Field::RANK.write(&mut map, desc.axes.len().saturating_sub(1) as u64);
    Field::ELEMENT.write(&mut map, element as u64);
    Field::SWIZZLE.write(&mut map, (desc.swizzle_bytes / 16).checked_ilog2().unwrap_or(0).into());
    Field::FILL.write(&mut map, desc.fills_with_nan.into());
    for (index, axis) in desc.axes.iter().rev().take(MAX_RANK).enumerate() {
        Field::SHAPE.at(index).write(&mut map, axis.size.into());
        Field::BOX.at(index).write(&mut map, axis.box_size.into());
        Field::STEPS.at(index).write(&mut map, axis.step.into());
        if let Some(outer) = index.checked_sub(1) {
            Field::STRIDES.at(outer).write(&mut map, axis.stride_bytes);
        }
    }
    map
}

#[derive(Clone, Copy, Debug)]
struct Axis {
    size: i64,
    stride_bytes: u64,
    /// How many positions a box takes along it, and how far apart those are.
    count: u64,
    step: u64,
}

/// A valid map, decoded.
#[derive(Clone, Debug)]
pub struct TensorMap {
    address: u64,
    /// The type of its elements.
    pub ty: Type,
    /// With the fastest first.
    axes: Vec<Axis>,
    /// The width of the swizzle's rows. One of a single chunk changes nothing.
    swizzle_bytes: u64,
    /// What an element outside the tensor reads as.
    pub fill: u64,
}

/// One chunk of a box.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BoxChunk {
    /// Its address in shared memory.
    pub shared: u64,
    /// The address that its first byte has in global memory, or would have if it were in the tensor.
    pub global: u64,
    /// Those of its bytes that are in the tensor.
    pub inside: Range<usize>,
}

impl TensorMap {
    /// Decodes the map of a copy that has so many coordinates.
    ///
    /// # Errors
    ///
    /// What is wrong with it, as the end of a sentence that starts with "a tensor map".
    pub fn decode(map: &[u8; MAP_BYTES], rank: usize) -> Result<Self, String> {
        let own_rank = Field::RANK.read(map) + 1;
        if own_rank != rank as u64 {
            return Err(format!("of rank {own_rank}, with {rank} coordinates"));
        }
        let ty = ELEMENT_TYPES.get(Field::ELEMENT.read(map) as usize);
        let swizzle = Field::SWIZZLE.read(map);
        let is_plain = Field::INTERLEAVE.read(map) == 0 && Field::ATOMICITY.read(map) == 0;
        let Some(&ty) = ty.filter(|_| swizzle <= 3 && is_plain) else {
            return Err("that is packed, interleaved or swizzled in a way that is not run".into());
        };
        let axes = (0..rank).map(|index| Axis::decode(map, index, ty)).collect::<Result<_, _>>()?;
        let fill = if Field::FILL.read(map) == 0 { 0 } else { ty.mask() >> 1 };
        let address = Field::ADDRESS.read(map);
        let map = Self { address, ty, axes, swizzle_bytes: CHUNK_BYTES << swizzle, fill };
        let row_bytes = map.row_bytes();
        if !address.is_multiple_of(CHUNK_BYTES) {
            Err(format!("whose address {address:#x} is not aligned to {CHUNK_BYTES}"))
        } else if !row_bytes.is_multiple_of(CHUNK_BYTES) {
            Err(format!("whose box has rows of {row_bytes} bytes, which is no multiple of 16"))
        } else if swizzle != 0 && row_bytes > map.swizzle_bytes {
            Err(format!("whose box has rows of {row_bytes} bytes, which is more than its swizzle"))
        } else {
            Ok(map)
        }
    }

    fn row_bytes(&self) -> u64 {
        self.axes[0].count * self.axes[0].stride_bytes
    }

    fn rows(&self) -> u64 {
        self.axes[1..].iter().map(|axis| axis.count).product()
    }

    /// The bytes of a box, which is what its copy counts towards an `mbarrier`.
    pub fn box_bytes(&self) -> u64 {
        self.rows() * self.row_bytes()
    }

    /// The chunks of the box that starts at these coordinates, and lies at `shared`.
    pub fn chunks(&self, start: &[i32], shared: u64) -> impl Iterator<Item = BoxChunk> {
        let row_bytes = self.row_bytes();
        // A row that is narrower than the swizzle still takes its whole width.
        let pitch = row_bytes.max(self.swizzle_bytes);
        let element_bytes = self.axes[0].stride_bytes as i64;
        let first_byte = i64::from(start[0]) * element_bytes;
        (0..self.rows()).flat_map(move |row| {
            let address = self.row_address(&start[1..], row);
            let tensor_row_bytes = address.map_or(0, |_| self.axes[0].size * element_bytes);
            (0..row_bytes).step_by(CHUNK_BYTES as usize).map(move |skip| {
                let position = first_byte + skip as i64;
                let in_chunk = |byte: i64| (byte - position).clamp(0, CHUNK_BYTES as i64) as usize;
                BoxChunk {
                    shared: swizzle(shared.wrapping_add(row * pitch + skip), self.swizzle_bytes),
                    global: address.unwrap_or(0).wrapping_add_signed(position),
                    inside: in_chunk(0)..in_chunk(tensor_row_bytes),
                }
            })
        })
    }

    /// Where the tensor's row starts that a row of the box is in, unless there is no such row.
    fn row_address(&self, start: &[i32], mut row: u64) -> Option<u64> {
        let mut address = self.address;
        for (axis, &first) in self.axes[1..].iter().zip(start) {
            let position = i64::from(first) + (row % axis.count * axis.step) as i64;
            if !(0..axis.size).contains(&position) {
                return None;
            }
            address = address.wrapping_add(axis.stride_bytes.wrapping_mul(position as u64));
            row /= axis.count;
        }
        Some(address)
    }
}

impl Axis {
    fn decode(map: &[u8; MAP_BYTES], index: usize, ty: Type) -> Result<Self, String> {
        let size = Field::SHAPE.at(index).read(map) as i64;
        let box_size = Field::BOX.at(index).read(map);
        if !(1..=256).contains(&box_size) {
            return Err(format!("whose box has {box_size} elements along axis {index}"));
        }
        // The hardware takes no step along the fastest axis.
        let Some(outer) = index.checked_sub(1) else {
            return Ok(Self { size, stride_bytes: ty.bytes().into(), count: box_size, step: 1 });
        };
        let stride_bytes = Field::STRIDES.at(outer).read(map);
        let step = Field::STEPS.at(index).read(map);
        if !stride_bytes.is_multiple_of(CHUNK_BYTES) {
            Err(format!("whose stride of {stride_bytes} bytes is no multiple of {CHUNK_BYTES}"))
        } else if !(1..=8).contains(&step) {
            Err(format!("whose box takes steps of {step} along axis {index}"))
        } else {
            Ok(Self { size, stride_bytes, count: box_size.div_ceil(step), step })
        }
    }
}
