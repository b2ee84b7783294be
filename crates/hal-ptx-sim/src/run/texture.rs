//! Texture and surface instructions.

use std::sync::Arc;
use std::sync::atomic::AtomicU8;

use hal_core::{ImageKind, Scalar};
use hal_ptx_ir::PtxBugClass::{Misaligned, OutOfBounds};
use hal_ptx_ir::ir::Type;
use hal_ptx_ir::semantics::{Mask, first_lane, lanes};

use super::executor::Executor;
use crate::decode::texture::{BoundaryMode, Query, TextureAccess, TextureOperation};
use crate::finding::RunResult;
use crate::image;
use crate::row::{Row, Slot};
use crate::texture::{Lookup, SimTexture, Texel};

/// Converts the bits of an `f32` to those of an `f16`.
fn half_bits(bits: u32) -> u64 {
    half::f16::from_f32(f32::from_bits(bits)).to_bits().into()
}

/// Converts a channel of 32 bits to a format's own type. Integers saturate.
fn to_channel(bits: u32, scalar: Scalar) -> u64 {
    let spare_bits = 32 - 8 * scalar.bytes();
    match scalar {
        Scalar::F16 => half_bits(bits),
        Scalar::U8 | Scalar::U16 => bits.min(u32::MAX >> spare_bits).into(),
        Scalar::I8 | Scalar::I16 => {
            (bits as i32).clamp(i32::MIN >> spare_bits, i32::MAX >> spare_bits) as u64
        }
        _ => bits.into(),
    }
}

/// Converts a texel to the registers of an instruction's type.
fn to_registers(texel: Texel, ty: Type) -> [u64; 4] {
    let pair = |first: usize| half_bits(texel[first]) | half_bits(texel[first + 1]) << 16;
    match ty {
        Type::F16 => texel.map(half_bits),
        Type::F16x2 => [pair(0), pair(2), 0, 0],
        _ => texel.map(u64::from),
    }
}

/// Where a lane accesses an image. The axes that the image lacks are 0.
struct Coordinates {
    /// The bits of floats or of integers, as the instruction has them.
    position: [u32; 3],
    layer: u32,
}

/// The extent of an access to a surface.
struct SurfaceSpan {
    /// How many bytes a step of the x coordinate is.
    x_unit: u32,
    bytes: u32,
    boundary: BoundaryMode,
}

impl Executor<'_> {
    pub(super) fn texture(&mut self, op: &TextureAccess, active: Mask) -> RunResult {
        let used = op.kind.map_or(0, |kind| kind.axes() + usize::from(kind == ImageKind::D2Array));
        for &slot in op.coordinates.iter().take(used).chain([&op.object, &op.sampler]) {
            self.require_defined(slot, active, "the place of a texel");
        }
        if matches!(op.operation, TextureOperation::Store(..) | TextureOperation::StoreFormatted(_))
        {
            for &slot in &op.values {
                self.require_defined(slot, active, "a surface");
            }
            self.warp.spin.note_change();
            self.count_change();
        }
        let mut results = [Row::default(); 4];
        for (handle, mask) in self.lanes_by_value(op.object, active) {
            let texture = self.find_object(op, handle, first_lane(mask))?;
            let desc = &texture.image.desc;
            if let Some(kind) = op.kind.filter(|&kind| kind != desc.kind) {
                return Err(
                    self.abort(first_lane(mask), format_args!("takes a {desc} for a {kind} one"))
                );
            }
            for lane in lanes(mask) {
                for (row, value) in results.iter_mut().zip(self.access_image(op, &texture, lane)?) {
                    row[lane] = value;
                }
            }
        }
        for (&slot, row) in op.results.iter().zip(&results) {
            self.set(slot, active, row);
        }
        self.set(op.residency, active, &Row::splat(1));
        Ok(())
    }

    fn find_object(
        &self,
        op: &TextureAccess,
        handle: u64,
        lane: usize,
    ) -> RunResult<Arc<SimTexture>> {
        let object = self.context.machine.textures.find(handle);
        object.filter(|object| object.view.storage == op.is_surface).ok_or_else(|| {
            let wanted = if op.is_surface { "surface" } else { "texture" };
            self.fault(
                OutOfBounds,
                lane,
                format_args!("uses {handle:#x}, which is no {wanted} object,"),
            )
        })
    }

    /// Runs the operation for one lane, and returns its results.
    fn access_image(
        &self,
        op: &TextureAccess,
        texture: &SimTexture,
        lane: usize,
    ) -> RunResult<[u64; 4]> {
        let own_sampler = if op.sampler == op.object {
            None
        } else {
            Some(self.find_object(op, self.row(op.sampler)[lane], lane)?)
        };
        let value = |index: usize| op.values.get(index).map_or(0, |&slot| self.row(slot)[lane]);
        let mut results = [0; 4];
        match op.operation {
            TextureOperation::Load(size, boundary) => {
                let span =
                    SurfaceSpan { x_unit: 1, bytes: size * op.results.len() as u32, boundary };
                let elements = self.surface_bytes(op, texture, lane, span)?.chunks(size as usize);
                for (result, element) in results.iter_mut().zip(elements) {
                    *result = image::read(element);
                }
            }
            TextureOperation::Store(size, boundary) => {
                let span =
                    SurfaceSpan { x_unit: 1, bytes: size * op.values.len() as u32, boundary };
                let elements = self.surface_bytes(op, texture, lane, span)?.chunks(size as usize);
                for (index, element) in elements.enumerate() {
                    image::write(element, value(index));
                }
            }
            TextureOperation::StoreFormatted(boundary) => {
                let format = texture.image.desc.format;
                let bytes = format.bytes() as u32;
                let texel = self.surface_bytes(
                    op,
                    texture,
                    lane,
                    SurfaceSpan { x_unit: bytes, bytes, boundary },
                )?;
                for (index, channel) in texel.chunks(format.scalar().bytes() as usize).enumerate() {
                    image::write(channel, to_channel(value(index) as u32, format.scalar()));
                }
            }
            _ => {
                let sampler = own_sampler.as_deref().unwrap_or(texture);
                results = to_registers(self.look_up(op, texture, sampler, lane), op.ty);
            }
        }
        Ok(results)
    }

    /// Up to three words of a lane, with zeros for the rest.
    fn words(&self, slots: &[Slot], lane: usize) -> [u32; 3] {
        [0, 1, 2].map(|index| slots.get(index).map_or(0, |&slot| self.row(slot)[lane] as u32))
    }

    fn coordinates(&self, op: &TextureAccess, lane: usize) -> Coordinates {
        let is_array = op.kind == Some(ImageKind::D2Array);
        let (layer, position) =
            op.coordinates.split_at(usize::from(is_array).min(op.coordinates.len()));
        let axes = op.kind.map_or(0, ImageKind::axes).min(position.len());
        Coordinates {
            position: self.words(&position[..axes], lane),
            layer: self.words(layer, lane)[0],
        }
    }

    /// Samples, fetches from or queries a texture.
    fn look_up(
        &self,
        op: &TextureAccess,
        texture: &SimTexture,
        sampler: &SimTexture,
        lane: usize,
    ) -> Texel {
        let Coordinates { position, layer } = self.coordinates(op, lane);
        let level = self.words(&op.values, lane)[0];
        let offset = self.words(&op.offset, lane).map(|offset| offset as i32);
        let sampler = &sampler.view.sampling;
        let lookup =
            Lookup { texture, sampler, position: position.map(f32::from_bits), layer, offset };
        match op.operation {
            TextureOperation::Sample if op.values.len() > 1 => {
                let (along_x, along_y) = op.values.split_at(op.values.len() / 2);
                let gradient = |slots| self.words(slots, lane).map(f32::from_bits);
                lookup.with_gradients([gradient(along_x), gradient(along_y)])
            }
            TextureOperation::Sample => lookup.at_level(f32::from_bits(level)),
            TextureOperation::Gather(channel) => lookup.gathered(channel),
            TextureOperation::Query(Query::Size(axis)) => [texture.size(level)[axis]; 4],
            TextureOperation::Query(Query::Levels) => [texture.levels(); 4],
            TextureOperation::Query(Query::HasNormalizedCoords) => {
                [sampler.normalized_coords.into(); 4]
            }
            _ => {
                let [x, y, z] =
                    [0, 1, 2].map(|axis| position[axis].wrapping_add_signed(offset[axis]));
                // An image has a depth or layers, and never both.
                texture.texel([x, y, z | layer], level)
            }
        }
    }

    /// The bytes that a lane accesses. There are none if they are outside, and that is allowed.
    fn surface_bytes<'s>(
        &self,
        op: &TextureAccess,
        surface: &'s SimTexture,
        lane: usize,
        SurfaceSpan { x_unit, bytes, boundary }: SurfaceSpan,
    ) -> RunResult<&'s [AtomicU8]> {
        let Coordinates { position: [x, y, z], layer } = self.coordinates(op, lane);
        let mut wanted = [x, y, z | layer].map(|coordinate| i64::from(coordinate as i32));
        wanted[0] *= i64::from(x_unit);
        if wanted[0] % i64::from(bytes) != 0 {
            let does =
                format_args!("reaches {bytes} bytes at byte {} of a surface's row", wanted[0]);
            return Err(self.fault(Misaligned, lane, does));
        }

        let [width, height, depth] = surface.size(0);
        let row_bytes = width * surface.image.desc.format.bytes() as u32;
        let last = [(row_bytes / bytes).saturating_sub(1) * bytes, height - 1, depth - 1];
        let nearest = [0, 1, 2].map(|axis| wanted[axis].clamp(0, last[axis].into()));
        let [x, y, z] = nearest.map(|coordinate| coordinate as u32);
        let row = surface.image.row(surface.level(0), y, z);
        if (nearest == wanted || boundary == BoundaryMode::Clamp)
            && let Some(found) = row.get(x as usize..(x + bytes) as usize)
        {
            return Ok(found);
        }
        if boundary == BoundaryMode::Trap {
            let size = [row_bytes, height, depth];
            let does =
                format_args!("reaches {wanted:?} of a surface of {size:?}, where x counts bytes,");
            return Err(self.fault(OutOfBounds, lane, does));
        }
        Ok(&[])
    }
}
