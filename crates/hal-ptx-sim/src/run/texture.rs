//! Texture and surface instructions.

use std::sync::Arc;
use std::sync::atomic::AtomicU8;

use hal_core::{ImageKind, Scalar};
use hal_ptx_ir::PtxBugClass::{self, Misaligned, OutOfBounds};
use hal_ptx_ir::ir::Type;
use hal_ptx_ir::semantics::{Mask, first_lane, lanes};

use super::Run;
use super::report::{Finding, Ran, Stop};
use crate::decode::texture::{BoundaryMode, Query, TextureAccess, TextureOperation};
use crate::image;
use crate::row::{Row, Slot};
use crate::texture::{Lookup, SimTexture, Texel};

fn half_bits(bits: u32) -> u64 {
    half::f16::from_f32(f32::from_bits(bits)).to_bits().into()
}

/// A channel of 32 bits in a format's own.
fn narrowed(bits: u32, scalar: Scalar) -> u64 {
    let spare = 32 - 8 * scalar.bytes();
    match scalar {
        Scalar::F16 => half_bits(bits),
        Scalar::U8 | Scalar::U16 => bits.min(u32::MAX >> spare).into(),
        Scalar::I8 | Scalar::I16 => {
            (bits as i32).clamp(i32::MIN >> spare, i32::MAX >> spare) as u64
        }
        _ => bits.into(),
    }
}

impl Run<'_> {
    fn fault(&self, class: PtxBugClass, lane: usize, deed: String) -> Box<Stop> {
        Finding::new(
            class,
            self.pc,
            format!("{} {deed} at {}", self.thread_name(lane), self.place()),
        )
        .into()
    }

    fn find_object(&self, op: &TextureAccess, handle: u64, lane: usize) -> Ran<Arc<SimTexture>> {
        let sort = if op.is_surface { "surface" } else { "texture" };
        let found = self
            .context
            .machine
            .textures
            .find(handle)
            .filter(|it| it.view.storage == op.is_surface);
        found.ok_or_else(|| {
            self.fault(OutOfBounds, lane, format!("uses {handle:#x}, which is no {sort} object,"))
        })
    }

    pub(super) fn texture(&mut self, op: &TextureAccess, active: Mask) -> Ran {
        let used = op.kind.map_or(0, |kind| kind.axes() + usize::from(kind == ImageKind::D2Array));
        for &slot in op.coordinates.iter().take(used).chain([&op.object, &op.sampler]) {
            self.consume(slot, active, "the place of a texel");
        }
        if matches!(op.operation, TextureOperation::Store(..) | TextureOperation::StoreFormatted(_))
        {
            op.values.iter().for_each(|&slot| self.consume(slot, active, "a surface"));
            self.warp.pace.note_change();
            self.sanitizer.iter_mut().for_each(|sanitizer| sanitizer.changes += 1);
        }
        let mut results = [Row::default(); 4];
        self.for_each_value(*self.row(op.object), active, |run, handle, mask| {
            let (texture, mut sampler) = (run.find_object(op, handle, first_lane(mask))?, None);
            if let Some(kind) = op.kind.filter(|&kind| kind != texture.image.desc.kind) {
                let deed = format!("takes a {} for a {kind} one", texture.image.desc);
                return Err(run.stop(first_lane(mask), deed));
            }
            for lane in lanes(mask) {
                if op.sampler != op.object {
                    sampler = Some(run.find_object(op, run.row(op.sampler)[lane], lane)?);
                }
                let values = match op.operation {
                    TextureOperation::Load(..)
                    | TextureOperation::Store(..)
                    | TextureOperation::StoreFormatted(_) => run.surface(op, &texture, lane)?,
                    _ => widths(
                        run.look_up(op, &texture, sampler.as_ref().unwrap_or(&texture), lane),
                        op.ty,
                    ),
                };
                results.iter_mut().zip(values).for_each(|(row, value)| row[lane] = value);
            }
            Ok(())
        })?;
        op.results.iter().zip(&results).for_each(|(&slot, row)| self.set(slot, active, row));
        self.set(op.residency, active, &Row::splat(1));
        Ok(())
    }

    /// Up to three words of a lane, and zeros for the rest.
    fn words(&self, slots: &[Slot], lane: usize) -> [u32; 3] {
        [0, 1, 2].map(|index| slots.get(index).map_or(0, |&slot| self.row(slot)[lane] as u32))
    }

    /// The coordinates, and the layer.
    fn place_of(&self, op: &TextureAccess, lane: usize) -> ([u32; 3], u32) {
        let is_array = op.kind == Some(ImageKind::D2Array);
        let (layer, rest) =
            op.coordinates.split_at(usize::from(is_array).min(op.coordinates.len()));
        let axes = op.kind.map_or(0, ImageKind::axes).min(rest.len());
        (self.words(&rest[..axes], lane), self.words(layer, lane)[0])
    }

    fn look_up(
        &self,
        op: &TextureAccess,
        texture: &SimTexture,
        sampler: &SimTexture,
        lane: usize,
    ) -> Texel {
        let ((place, layer), level) = (self.place_of(op, lane), self.words(&op.values, lane)[0]);
        let (sampler, offset) =
            (&sampler.view.sampling, self.words(&op.offset, lane).map(|it| it as i32));
        let lookup =
            Lookup { texture, sampler, position: place.map(f32::from_bits), layer, offset };
        match op.operation {
            TextureOperation::Sample if op.values.len() > 1 => {
                let (x, y) = op.values.split_at(op.values.len() / 2);
                lookup
                    .with_gradients([x, y].map(|slots| self.words(slots, lane).map(f32::from_bits)))
            }
            TextureOperation::Sample => lookup.at_level(f32::from_bits(level)),
            TextureOperation::Gather(channel) => lookup.gathered(channel),
            TextureOperation::Query(Query::Size(axis)) => [texture.size(level)[axis]; 4],
            TextureOperation::Query(Query::Levels) => [texture.levels(); 4],
            TextureOperation::Query(Query::HasNormalizedCoords) => {
                [sampler.normalized_coords.into(); 4]
            }
            _ => {
                let [x, y, z] = [0, 1, 2].map(|axis| place[axis].wrapping_add_signed(offset[axis]));
                texture.texel([x, y, z | layer], level)
            }
        }
    }

    /// The bytes of an access, which are none if it is outside and that is allowed.
    fn surface_bytes<'s>(
        &self,
        op: &TextureAccess,
        surface: &'s SimTexture,
        lane: usize,
        (unit, bytes): (u32, u32),
        outside: BoundaryMode,
    ) -> Ran<&'s [AtomicU8]> {
        let (([x, y, z], layer), [width, height, depth]) =
            (self.place_of(op, lane), surface.size(0));
        let row_bytes = width * surface.image.desc.format.bytes() as u32;
        let asked =
            [i64::from(x as i32) * i64::from(unit), (y as i32).into(), ((z | layer) as i32).into()];
        if asked[0] % i64::from(bytes) != 0 {
            return Err(self.fault(
                Misaligned,
                lane,
                format!("reaches {bytes} bytes at byte {} of a surface's row", asked[0]),
            ));
        }
        let last = [(row_bytes / bytes).saturating_sub(1) * bytes, height - 1, depth - 1];
        let nearest = [0, 1, 2].map(|axis| asked[axis].clamp(0, last[axis].into()));
        let [x, y, z] = nearest.map(|index| index as u32);
        let found = surface.image.row(surface.level(0), y, z).get(x as usize..(x + bytes) as usize);
        match (found.filter(|_| nearest == asked || outside == BoundaryMode::Clamp), outside) {
            (None, BoundaryMode::Trap) => {
                let size = [row_bytes, height, depth];
                Err(self.fault(
                    OutOfBounds,
                    lane,
                    format!("reaches {asked:?} of a surface of {size:?}, where x counts bytes,"),
                ))
            }
            (found, _) => Ok(found.unwrap_or_default()),
        }
    }

    fn surface(&self, op: &TextureAccess, surface: &SimTexture, lane: usize) -> Ran<[u64; 4]> {
        let (format, count) =
            (surface.image.desc.format, (op.results.len() + op.values.len()) as u32);
        let (size, access, outside) = match op.operation {
            TextureOperation::Load(size, outside) | TextureOperation::Store(size, outside) => {
                (size, (1, size * count), outside)
            }
            TextureOperation::StoreFormatted(outside) => (
                format.scalar().bytes() as u32,
                (format.bytes() as u32, format.bytes() as u32),
                outside,
            ),
            _ => return Ok([0; 4]),
        };
        let (elements, mut loaded) =
            (self.surface_bytes(op, surface, lane, access, outside)?.chunks(size as usize), [0; 4]);
        for (index, element) in elements.enumerate() {
            let value = op.values.get(index).map_or(0, |&slot| self.row(slot)[lane]);
            match op.operation {
                TextureOperation::Load(..) => loaded[index] = image::read(element),
                TextureOperation::Store(..) => image::write(element, value),
                _ => image::write(element, narrowed(value as u32, format.scalar())),
            }
        }
        Ok(loaded)
    }
}

/// A texel as the registers of an instruction's type.
fn widths(texel: Texel, ty: Type) -> [u64; 4] {
    let pair = |first: usize| half_bits(texel[first]) | half_bits(texel[first + 1]) << 16;
    match ty {
        Type::F16 => texel.map(half_bits),
        Type::F16x2 => [pair(0), pair(2), 0, 0],
        _ => texel.map(u64::from),
    }
}
