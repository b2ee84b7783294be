//! Arrays, and copies of their texels. New ones are poisoned.

use std::ffi::c_uint;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use hal_core::driver::{self, Command, ImageBox, Region, Rows, bands};
use hal_core::{BufferDesc, BufferUsage, ImageDesc, ImageFormat, ImageKind, MemoryDomain, Scalar};

use crate::budget::{give_back, hold};
use crate::context::current;
use crate::copy::Range;
use crate::device::{MAX_LAYERS, MAX_SIDE, MAX_VOLUME_SIDE, Ordinal, machine};
use crate::handles::Handle;
use crate::memory::{Kind, find};
use crate::outcome::{
    ILLEGAL_ADDRESS, INVALID_VALUE, OUT_OF_MEMORY, Outcome, give, misuse, require,
};
use crate::stream::{self, Stream, Work};
use crate::table::Table;

const LAYERED: c_uint = 1;
const SURFACE: c_uint = 2;
const GATHER: c_uint = 8;
const MEMORY_DEVICE: c_uint = 2;
const MEMORY_ARRAY: c_uint = 3;
const MEMORY_UNIFIED: c_uint = 4;
const MAX_PITCH: usize = i32::MAX as usize;
const FORMATS: [(c_uint, Scalar); 8] = [
    (1, Scalar::U8),
    (2, Scalar::U16),
    (3, Scalar::U32),
    (8, Scalar::I8),
    (9, Scalar::I16),
    (10, Scalar::I32),
    (16, Scalar::F16),
    (32, Scalar::F32),
];

pub(crate) static ARRAYS: Table<Array> = Table::new("array");
/// Each has the arrays of its levels.
pub(crate) static MIPMAPS: Table<(Arc<Storage>, Vec<Handle>)> = Table::new("mipmapped array");

/// `CUDA_ARRAY3D_DESCRIPTOR`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Descriptor {
    size: [usize; 3],
    format: c_uint,
    channels: c_uint,
    flags: c_uint,
}

pub(crate) struct Storage {
    pub(crate) image: Arc<dyn driver::Image>,
    pub(crate) desc: ImageDesc,
    /// How many texture and surface objects it has.
    pub(crate) objects: AtomicUsize,
    descriptor: Descriptor,
    device: Ordinal,
    exists: AtomicBool,
}

pub(crate) struct Array {
    pub(crate) storage: Arc<Storage>,
    /// Which level it is, if it is part of a mipmapped array.
    pub(crate) level: Option<u32>,
}

impl Descriptor {
    fn image(&self, levels: u32) -> Outcome<ImageDesc> {
        let scalar = FORMATS.iter().find(|(number, _)| *number == self.format);
        let format = scalar.and_then(|&(_, scalar)| ImageFormat::new(scalar, self.channels).ok());
        let (kind, max) = match (self.size, self.flags & LAYERED != 0) {
            ([_, 0, 0], false) => (ImageKind::D1, [MAX_SIDE; 3]),
            ([_, _, 0], false) => (ImageKind::D2, [MAX_SIDE; 3]),
            (_, false) => (ImageKind::D3, [MAX_VOLUME_SIDE; 3]),
            (_, true) => (ImageKind::D2Array, [MAX_SIDE, MAX_SIDE, MAX_LAYERS]),
        };
        let used = kind.axes() + usize::from(kind == ImageKind::D2Array);
        require(
            (0..used).all(|axis| (1..=max[axis] as usize).contains(&self.size[axis])),
            "a side is zero or too long",
        )?;
        require(self.flags & !(LAYERED | SURFACE | GATHER) == 0, "the flags are unknown")?;
        require(
            self.flags & GATHER == 0 || kind == ImageKind::D2,
            "only a 2D array can be gathered from",
        )?;
        let format = format.ok_or_else(|| misuse(INVALID_VALUE, "the format is unknown"))?;
        let mut desc =
            ImageDesc::new(format, kind, self.size.map(|side| side.max(1) as u32)).levels(levels);
        desc.storage = self.flags & SURFACE != 0;
        require(
            (1..=desc.max_levels()).contains(&levels),
            "the driver would clamp the number of levels",
        )?;
        Ok(desc)
    }
}

impl Storage {
    fn new(descriptor: Descriptor, levels: u32) -> Outcome<Arc<Self>> {
        let desc = descriptor.image(levels)?;
        let device = current()?;
        hold(device, desc.bytes() as usize)?;
        let image = machine()?.create_image(&desc).map_err(|_| OUT_OF_MEMORY)?;
        let storage =
            Self { image, desc, objects: 0.into(), descriptor, device, exists: true.into() };
        storage.poison().map(|()| Arc::new(storage))
    }

    fn poison(&self) -> Outcome {
        const BYTES: u64 = 1 << 20;
        static STREAM: LazyLock<Stream> = LazyLock::new(Stream::default);

        let desc = BufferDesc::new(BYTES, 16, MemoryDomain::Device, BufferUsage::all());
        let machine = machine()?;
        let memory = &desc.and_then(|desc| machine.allocate(desc)).map_err(|_| OUT_OF_MEMORY)?;
        let region = Region { memory, offset: 0, bytes: BYTES };
        let texel = self.desc.format.bytes();
        // SAFETY: the memory holds each band, and both live until the commands have run.
        unsafe {
            STREAM.simulate(&Command::Fill(region, 0xa5a5_a5a5))?;
            for level in 0..self.desc.levels {
                for (origin, size) in bands(self.desc.level_size(level), texel, BYTES) {
                    let row_pitch = u64::from(size[0]) * texel;
                    let rows =
                        Rows { region, row_pitch, slice_pitch: row_pitch * u64::from(size[1]) };
                    STREAM.simulate(&Command::CopyToImage(
                        rows,
                        ImageBox { image: &self.image, level, origin, size },
                    ))?;
                }
            }
        }
        Ok(())
    }

    fn free(&self) -> Outcome {
        self.exists.store(false, Relaxed);
        give_back(self.device, self.desc.bytes() as usize);
        require(self.objects.load(Relaxed) == 0, "the array still has texture or surface objects")?;
        stream::wait_for_device()
    }
}

/// Either half of `CUDA_MEMCPY3D`.
#[repr(C)]
struct Half {
    origin: [usize; 3],
    level: usize,
    memory_type: c_uint,
    host: usize,
    address: u64,
    array: Handle,
    reserved: usize,
    row_pitch: usize,
    rows: usize,
}

#[repr(C)]
pub(crate) struct Copy3d {
    halves: [Half; 2],
    size: [usize; 3],
}

impl Copy3d {
    pub(crate) fn has_unified_managed_memory(&self) -> bool {
        let is_managed =
            |address| find(address).is_some_and(|it| matches!(it.0.kind, Kind::Managed));
        self.halves
            .iter()
            .any(|half| half.memory_type == MEMORY_UNIFIED && is_managed(half.address))
    }

    pub(crate) fn work(&self) -> Outcome<Work> {
        require(!self.size.contains(&0), "the copy is empty")?;
        match [self.halves[0].side(self.size)?, self.halves[1].side(self.size)?] {
            [Side::Linear(from), Side::Linear(to)] if self.size[1..] == [1, 1] => {
                crate::copy::copy(to.range, from.range, self.size[0])
            }
            sides => Ok(Arc::new(move |stream| copy(&sides, stream))),
        }
    }
}

enum Side {
    Array(Texels),
    Linear(Linear),
}

/// A box of an array.
struct Texels {
    array: Arc<Array>,
    origin: [u32; 3],
    size: [u32; 3],
}

/// Rows in linear memory.
struct Linear {
    range: Range,
    bytes: u64,
    row_pitch: u64,
    slice_pitch: u64,
}

impl Half {
    fn side(&self, [row_bytes, height, depth]: [usize; 3]) -> Outcome<Side> {
        require(self.level == 0 && self.reserved == 0, "a field that must be zero is not")?;
        let [x, y, z] = self.origin;
        if self.memory_type != MEMORY_ARRAY {
            require(
                matches!(self.memory_type, MEMORY_DEVICE | MEMORY_UNIFIED),
                "only arrays and device addresses are stood in for",
            )?;
            require(
                self.row_pitch >= x + row_bytes && self.rows >= y + height,
                "a pitch is too small",
            )?;
            require(self.row_pitch <= MAX_PITCH, "a pitch is too large")?;
            let at = |x, y, z| (z * self.rows + y) * self.row_pitch + x;
            let bytes = at(row_bytes, height - 1, depth - 1);
            let range = Range::new(self.address + at(x, y, z) as u64, bytes)?;
            return Ok(Side::Linear(Linear {
                range,
                bytes: bytes as u64,
                row_pitch: self.row_pitch as u64,
                slice_pitch: (self.rows * self.row_pitch) as u64,
            }));
        }
        let array = ARRAYS.get(self.array)?;
        let whole = array.storage.desc.level_size(array.level.unwrap_or(0));
        let texel = array.storage.desc.format.bytes() as usize;
        require(
            x.is_multiple_of(texel) && row_bytes.is_multiple_of(texel),
            "the copy splits a texel",
        )?;
        let origin = [x / texel, y, z];
        let size = [row_bytes / texel, height, depth];
        require(
            (0..3).all(|axis| origin[axis] + size[axis] <= whole[axis] as usize),
            "the copy leaves the array",
        )?;
        Ok(Side::Array(Texels {
            array,
            origin: origin.map(|it| it as u32),
            size: size.map(|it| it as u32),
        }))
    }
}

impl Texels {
    fn image_box(&self) -> Outcome<ImageBox<'_>> {
        let Array { storage, level } = &*self.array;
        if !storage.exists.load(Relaxed) {
            return Err(misuse(ILLEGAL_ADDRESS, "an array is used after it is destroyed"));
        }
        Ok(ImageBox {
            image: &storage.image,
            level: level.unwrap_or(0),
            origin: self.origin,
            size: self.size,
        })
    }
}

impl Linear {
    fn rows(&self) -> Outcome<Rows<'_>> {
        Ok(Rows {
            region: self.range.region(self.bytes)?,
            row_pitch: self.row_pitch,
            slice_pitch: self.slice_pitch,
        })
    }
}

fn copy([from, to]: &[Side; 2], stream: &Stream) -> Outcome {
    let command = match (from, to) {
        (Side::Linear(from), Side::Array(to)) => {
            Command::CopyToImage(from.rows()?, to.image_box()?)
        }
        (Side::Array(from), Side::Linear(to)) => {
            Command::CopyFromImage(from.image_box()?, to.rows()?)
        }
        (Side::Array(from), Side::Array(to))
            if from.array.storage.desc.format == to.array.storage.desc.format =>
        {
            Command::CopyImage(from.image_box()?, to.image_box()?)
        }
        _ => {
            return Err(misuse(
                INVALID_VALUE,
                "only copies of one row, or with an array and of one format, are stood in for",
            ));
        }
    };
    // SAFETY: each side was checked to hold the box, and lives until the command has run.
    unsafe { stream.simulate(&command) }
}

exports!(
    fn cuArray3DCreate_v2(out: *mut Handle, descriptor: &Descriptor) {
        give(out, ARRAYS.add(Array { storage: Storage::new(*descriptor, 1)?, level: None })?)
    }

    fn cuArray3DGetDescriptor_v2(out: *mut Descriptor, array: Handle) {
        give(out, ARRAYS.get(array)?.storage.descriptor)
    }

    fn cuArrayDestroy(array: Handle) {
        require(ARRAYS.get(array)?.level.is_none(), "the array is a level of another")?;
        ARRAYS.remove(array)?.storage.free()
    }

    fn cuMipmappedArrayCreate(out: *mut Handle, descriptor: &Descriptor, levels: c_uint) {
        let storage = Storage::new(*descriptor, levels)?;
        let arrays = (0..levels)
            .map(|level| ARRAYS.add(Array { storage: storage.clone(), level: Some(level) }));
        give(out, MIPMAPS.add((storage.clone(), arrays.collect::<Outcome<_>>()?))?)
    }

    fn cuMipmappedArrayGetLevel(out: *mut Handle, mipmap: Handle, level: c_uint) {
        let array = MIPMAPS.get(mipmap)?.1.get(level as usize).copied();
        give(out, array.ok_or_else(|| misuse(INVALID_VALUE, "there is no such level"))?)
    }

    fn cuMipmappedArrayDestroy(mipmap: Handle) {
        let (storage, arrays) = &*MIPMAPS.remove(mipmap)?;
        for &array in arrays {
            ARRAYS.forget(array);
        }
        storage.free()
    }

    fn cuMemcpy3DAsync_v2(asked: &Copy3d, stream: Handle) {
        stream::get(stream)?.issue(asked.work()?)
    }
);
