//! What OpenCL says of a device.

mod query;

use std::fmt;

pub(crate) use query::Query;

bitflags::bitflags! {
    /// `CL_DEVICE_TYPE`. A device may claim several.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct DeviceType: u64 {
        /// The platform's default device.
        const DEFAULT = 1;
        /// A host processor.
        const CPU = 2;
        /// A graphics processor.
        const GPU = 4;
        /// A dedicated accelerator.
        const ACCELERATOR = 8;
        /// A device that runs only built-in kernels.
        const CUSTOM = 16;
    }
}

/// The types in ascending order, such as `Default, GPU`.
impl fmt::Display for DeviceType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = Self::all().iter().zip(["Default", "CPU", "GPU", "Accelerator", "Custom"]);
        let names: Vec<_> =
            names.filter(|&(flag, _)| self.contains(flag)).map(|(_, name)| name).collect();
        f.write_str(&names.join(", "))
    }
}

/// A size that OpenCL gives in bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct Bits(pub u32);

impl Bits {
    /// The size in bytes.
    pub const fn bytes(self) -> u32 {
        self.0 / 8
    }
}

/// The properties of an OpenCL device, read once when it is listed. Sizes are in bytes unless
/// stated. A required query that fails is an error, and an optional one `None`.
///
/// ```
/// # let adapter = hal_opencl::hal_core::Backends::new().with(hal_opencl::OpenCl).adapter("opencl");
/// # let Some(_) = hal_test_support::found("opencl", adapter) else { return Ok(()) };
/// let adapter = hal_opencl::hal_core::Backends::new().with(hal_opencl::OpenCl).adapter("opencl")?;
/// let info = adapter.description().details::<hal_opencl::OpenClDeviceInfo>().unwrap();
/// println!("{info}: about {:.0} GFLOPS", info.estimated_gflops());
/// # Ok::<(), hal_opencl::hal_core::BackendError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(remote = "Self"))]
#[non_exhaustive]
pub struct OpenClDeviceInfo {
    /// The `cl_device_id`, which means something only in this process.
    pub device_id: usize,
    /// The device's name.
    pub name: String,
    /// Its vendor's name.
    pub vendor: String,
    /// A PCI vendor id, or a Khronos one from `0x10000` up.
    pub vendor_id: u32,
    /// What sort of device it is.
    pub r#type: DeviceType,
    /// The driver's version.
    pub driver_version: String,
    /// `OpenCL <major>.<minor> <vendor text>`; see [`version`](Self::version).
    pub opencl_version: String,
    /// `FULL_PROFILE` or `EMBEDDED_PROFILE`.
    pub profile: String,
    /// Names with one space between them; see [`has_extension`](Self::has_extension).
    pub extensions: String,
    /// Whether it can be used.
    pub available: bool,
    /// Whether it can compile source.
    pub compiler_available: bool,
    /// Whether it is little-endian.
    pub endian_little: bool,
    /// Whether its memory corrects errors.
    pub error_correction_support: bool,
    /// The width of its addresses, in bits.
    pub address_bits: u32,
    /// Its parallel compute units.
    pub max_compute_units: u32,
    /// Its highest clock, in MHz, as the driver chooses to define that.
    pub max_clock_frequency: u32,
    /// The dimensions of a grid.
    pub max_work_item_dimensions: u32,
    /// Work-items in a work-group, along each dimension.
    pub max_work_item_sizes: Vec<usize>,
    /// Work-items in a work-group. A kernel's own limit may be lower.
    pub max_work_group_size: usize,
    /// Its global memory.
    pub global_memory_size: u64,
    /// The cache of global memory.
    pub global_memory_cache_size: u64,
    /// A line of that cache.
    pub global_memory_cache_line_size: u32,
    /// The local memory of a work-group.
    pub local_memory_size: u64,
    /// The largest buffer.
    pub max_memory_allocation_size: u64,
    /// The largest `constant` argument.
    pub max_constant_buffer_size: u64,
    /// How many `constant` arguments a kernel may have.
    pub max_constant_args: u32,
    /// All the arguments of a kernel together.
    pub max_parameter_size: usize,
    /// What a sub-buffer's offset is a multiple of.
    pub memory_base_address_alignment: Bits,
    /// The least alignment of any type; deprecated since OpenCL 1.2.
    pub min_data_type_alignment_size: Option<u32>,
    /// Whether it has images. Without them, the five image limits are `None`.
    pub image_support: bool,
    /// The widest 2D image, in pixels.
    pub max_image_2d_width: Option<usize>,
    /// The tallest 2D image, in pixels.
    pub max_image_2d_height: Option<usize>,
    /// The widest 3D image, in pixels.
    pub max_image_3d_width: Option<usize>,
    /// The tallest 3D image, in pixels.
    pub max_image_3d_height: Option<usize>,
    /// The deepest 3D image, in pixels.
    pub max_image_3d_depth: Option<usize>,
    /// The resolution of its timer, in nanoseconds.
    pub profiling_timer_resolution: usize,
    /// The `cl_device_fp_config` bits of `float`.
    pub single_fp_config: u64,
    /// Those of `double`; zero if it has none.
    pub double_fp_config: Option<u64>,
    /// Those of `half`; zero if it has none.
    pub half_fp_config: Option<u64>,
    /// Whether it shares the host's memory, as an integrated GPU does.
    pub host_unified_memory: Option<bool>,
    /// Its identity across processes and APIs, with `cl_khr_device_uuid`.
    pub uuid: Option<[u8; 16]>,
    /// Its optional language features, from OpenCL 3.0 on.
    pub opencl_c_features: Vec<String>,
    /// The `float` lanes of one compute unit. OpenCL has no query for it, so for a GPU this is
    /// estimated from the vendor and generation.
    pub estimated_lanes_per_compute_unit: u32,
}

impl OpenClDeviceInfo {
    /// The major and minor version of OpenCL, if the driver's text has the required form.
    pub fn version(&self) -> Option<(u32, u32)> {
        let number = self.opencl_version.strip_prefix("OpenCL ")?.split_whitespace().next()?;
        let (major, minor) = number.split_once('.')?;
        Some((major.parse().ok()?, minor.parse().ok()?))
    }

    /// Whether it has the extension with exactly this name.
    pub fn has_extension(&self, name: &str) -> bool {
        self.extensions.split_whitespace().any(|extension| extension == name)
    }

    /// Whether kernels can use `double`.
    pub fn supports_double_precision(&self) -> bool {
        self.has_extension("cl_khr_fp64") || self.double_fp_config.is_some_and(|bits| bits != 0)
    }

    /// Whether kernels can compute in `half`, which takes the extension whatever the config says.
    pub fn supports_half_precision(&self) -> bool {
        self.has_extension("cl_khr_fp16")
    }

    /// Whether kernels can write 3D images.
    pub fn supports_3d_image_writes(&self) -> bool {
        self.image_support && self.has_extension("cl_khr_3d_image_writes")
    }

    /// An estimate of peak `float` GFLOPS, not a measurement: compute units × lanes × clock, twice
    /// over where the device has fused multiply-add.
    pub fn estimated_gflops(&self) -> f64 {
        let operations =
            if self.single_fp_config & opencl3::device::CL_FP_FMA != 0 { 2.0 } else { 1.0 };
        let lanes =
            f64::from(self.max_compute_units) * f64::from(self.estimated_lanes_per_compute_unit);
        lanes * operations * f64::from(self.max_clock_frequency) / 1000.0
    }
}

impl fmt::Display for OpenClDeviceInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, vendor, r#type: kind, max_compute_units: units, .. } = self;
        let gib = self.global_memory_size as f64 / f64::from(1 << 30);
        write!(f, "{name} ({vendor}) - {kind}, {units} CUs, {gib:.1} GiB")
    }
}

#[cfg(feature = "serde")]
impl serde::Serialize for DeviceType {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// The fields, and then the derived values.
#[cfg(feature = "serde")]
impl serde::Serialize for OpenClDeviceInfo {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(serde::Serialize)]
        struct Whole<'a> {
            #[serde(flatten, with = "OpenClDeviceInfo")]
            fields: &'a OpenClDeviceInfo,
            memory_base_address_alignment_bytes: u32,
            supports_double_precision: bool,
            supports_half_precision: bool,
            supports_3d_image_writes: bool,
            estimated_gflops: f64,
        }
        let whole = Whole {
            fields: self,
            memory_base_address_alignment_bytes: self.memory_base_address_alignment.bytes(),
            supports_double_precision: self.supports_double_precision(),
            supports_half_precision: self.supports_half_precision(),
            supports_3d_image_writes: self.supports_3d_image_writes(),
            estimated_gflops: self.estimated_gflops(),
        };
        whole.serialize(serializer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extensions_match_as_whole_names() {
        let extensions = "cl_khr_spirv_queries cl_khr_fp64x cl_khr_3d_image_writes".to_owned();
        let mut info = OpenClDeviceInfo { extensions, ..Default::default() };
        assert!(info.has_extension("cl_khr_spirv_queries") && !info.has_extension("cl_khr_spir"));
        assert!(!info.supports_double_precision() && !info.supports_3d_image_writes());
        info.double_fp_config = Some(63);
        info.image_support = true;
        assert!(info.supports_double_precision() && info.supports_3d_image_writes());
    }

    #[test]
    fn the_summary_and_estimate_use_true_units() {
        let info = OpenClDeviceInfo {
            name: "Card".into(),
            vendor: "Maker".into(),
            opencl_version: "OpenCL 3.0 CUDA".into(),
            r#type: DeviceType::GPU | DeviceType::DEFAULT,
            max_compute_units: 132,
            max_clock_frequency: 1980,
            estimated_lanes_per_compute_unit: 128,
            single_fp_config: opencl3::device::CL_FP_FMA,
            global_memory_size: 512 << 20,
            ..Default::default()
        };
        assert_eq!(info.to_string(), "Card (Maker) - Default, GPU, 132 CUs, 0.5 GiB");
        assert_eq!(info.estimated_gflops(), 66_908.16);
        assert_eq!(info.version(), Some((3, 0)));
    }

    #[test]
    fn padded_and_empty_strings_are_clean() {
        assert_eq!(crate::convert::text(b"  Card \0\0junk".to_vec()), "Card");
        assert_eq!(crate::convert::text(Vec::new()), "");
    }
}
