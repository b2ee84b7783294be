//! Texture and surface objects. What the real driver changes in silence is a misuse here.

use std::ffi::c_uint;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use hal_core::driver::{self, ViewDesc};
use hal_core::{AddressMode, FilterMode, ReadMode, Scalar, TextureDesc};

use crate::array::{ARRAYS, MIPMAPS, Storage};
use crate::device::machine;
use crate::handles::Handle;
use crate::outcome::{INVALID_VALUE, OUT_OF_MEMORY, Outcome, give, misuse, require};
use crate::stream::wait_for_device;
use crate::table::Table;

const READ_AS_INTEGER: c_uint = 1;
const NORMALIZED_COORDINATES: c_uint = 2;
const SRGB: c_uint = 0x10;
const DISABLE_TRILINEAR_OPTIMIZATION: c_uint = 0x20;

pub(crate) static TEXTURES: Table<Object> = Table::new("texture object");
pub(crate) static SURFACES: Table<Object> = Table::new("surface object");

pub(crate) struct Object {
    storage: Arc<Storage>,
    _simulated: Arc<dyn driver::Texture>,
}

impl Drop for Object {
    fn drop(&mut self) {
        self.storage.objects.fetch_sub(1, Relaxed);
    }
}

/// `CUDA_RESOURCE_DESC`.
#[repr(C)]
struct Resource {
    kind: c_uint,
    handle: Handle,
    rest: [u32; 30],
    flags: c_uint,
}

/// `CUDA_TEXTURE_DESC`.
#[repr(C)]
struct Sampling {
    address_mode: [c_uint; 3],
    filter_mode: c_uint,
    flags: c_uint,
    max_anisotropy: c_uint,
    mipmap_filter_mode: c_uint,
    bias: f32,
    level_clamp: [f32; 2],
    border: [u32; 4],
    reserved: [u32; 12],
}

impl Resource {
    /// Its array, and the level if it is just one of several.
    fn find(&self) -> Outcome<(Arc<Storage>, Option<u32>)> {
        require(self.flags == 0 && self.rest == [0; 30], "a field that must be zero is not")?;
        match self.kind {
            0 => ARRAYS.get(self.handle).map(|array| (array.storage.clone(), array.level)),
            1 => MIPMAPS.get(self.handle).map(|mipmap| (mipmap.0.clone(), None)),
            _ => Err(misuse(INVALID_VALUE, "only arrays are stood in for")),
        }
    }
}

fn one_of<T: Copy>(number: c_uint, choices: &[T]) -> Outcome<T> {
    choices.get(number as usize).copied().ok_or_else(|| misuse(INVALID_VALUE, "a mode is unknown"))
}

impl Sampling {
    fn desc(&self, storage: &Storage, is_mipmapped: bool) -> Outcome<TextureDesc> {
        let format = storage.desc.format;
        let has = |flag| self.flags & flag != 0;
        let known =
            READ_AS_INTEGER | NORMALIZED_COORDINATES | SRGB | DISABLE_TRILINEAR_OPTIMIZATION;
        require(
            self.flags & !known == 0 && self.reserved == [0; 12],
            "a field that must be zero is not",
        )?;
        require(
            has(NORMALIZED_COORDINATES) || !is_mipmapped,
            "levels need normalized coordinates",
        )?;
        require(
            has(READ_AS_INTEGER) || format.scalar().is_float() || format.is_normalizable(),
            "the driver would not promote integers of 32 bits",
        )?;
        require(
            has(DISABLE_TRILINEAR_OPTIMIZATION) || self.mipmap_filter_mode == 0,
            "the driver would leave out some of the second level",
        )?;
        let modes =
            [AddressMode::Wrap, AddressMode::Clamp, AddressMode::Mirror, AddressMode::Border];
        let filters = [FilterMode::Point, FilterMode::Linear];
        let [x, y, z] = self.address_mode.map(|it| one_of(it, &modes));
        let mut desc = TextureDesc::new()
            .address_per_axis([x?, y?, z?])
            .filter(one_of(self.filter_mode, &filters)?)
            .read(if has(READ_AS_INTEGER) {
                ReadMode::ElementType
            } else {
                ReadMode::floats_of(format)
            })
            .anisotropy(self.max_anisotropy.max(1))
            .mipmap_filter(one_of(self.mipmap_filter_mode, &filters)?)
            .level_bias(self.bias)
            .level_clamp(self.level_clamp[0], self.level_clamp[1]);
        desc.srgb = has(SRGB);
        desc.normalized_coords = has(NORMALIZED_COORDINATES);
        desc.border_color = self.border.map(|bits| match desc.read_mode.result(format) {
            Scalar::F32 => f32::from_bits(bits),
            Scalar::U32 => bits as f32,
            _ => bits as i32 as f32,
        });
        desc.validate(&storage.desc.levels(1)).map_err(|rule| misuse(INVALID_VALUE, rule))?;
        Ok(desc)
    }
}

/// Its handle is the one that the simulator's kernels know it by.
fn create(table: &Table<Object>, storage: Arc<Storage>, view: ViewDesc) -> Outcome<u64> {
    // SAFETY: the image is the simulator's, which checks each use of a view.
    let simulated =
        unsafe { machine()?.create_texture(&storage.image, &view) }.map_err(|_| OUT_OF_MEMORY)?;
    let handle = simulated.handle().ok_or(OUT_OF_MEMORY)?;
    storage.objects.fetch_add(1, Relaxed);
    table.insert(handle as Handle, Object { storage, _simulated: simulated }).map(|()| handle)
}

exports!(
    fn cuTexObjectCreate(out: *mut u64, resource: &Resource, sampling: &Sampling, view: usize) {
        require(view == 0, "resource views are not stood in for")?;
        let (storage, level) = resource.find()?;
        let desc = sampling.desc(&storage, resource.kind == 1)?;
        give(out, create(&TEXTURES, storage, ViewDesc::new(level, false, desc))?)
    }

    /// It is ROCm that waits here.
    fn cuTexObjectDestroy(texture: u64) {
        TEXTURES.remove(texture as Handle)?;
        wait_for_device()
    }

    fn cuSurfObjectCreate(out: *mut u64, resource: &Resource) {
        let (storage, level) = resource.find()?;
        require(
            resource.kind == 0 && storage.desc.storage,
            "it is no array that was created for surfaces",
        )?;
        give(out, create(&SURFACES, storage, ViewDesc::new(level, true, TextureDesc::new()))?)
    }

    fn cuSurfObjectDestroy(surface: u64) {
        SURFACES.remove(surface as Handle).map(drop)
    }
);
