//! Launching in clusters, which takes the driver's attributes.

use std::ffi::{c_uint, c_void};

use cudarc::driver::sys;
use hal_streams::{Handle, NativeLaunch};

/// The first compute capability that has clusters and tensor maps.
pub(crate) const FIRST_CAPABILITY: (u32, u32) = (9, 0);

/// Every device that has clusters takes so many blocks in one.
pub(crate) const PORTABLE_CLUSTER_BLOCKS: u32 = 8;

/// `CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION`.
pub(crate) const CLUSTER_DIMENSION: c_uint = 4;

/// `CUlaunchAttributeValue`, as that attribute uses it.
#[repr(C, align(8))]
pub(crate) struct ClusterValue {
    size: [c_uint; 3],
    zeros: [c_uint; 13],
}

impl ClusterValue {
    pub(crate) fn new(size: [u32; 3]) -> Self {
        Self { size, zeros: [0; 13] }
    }
}

/// `CUlaunchAttribute`.
#[repr(C)]
pub(crate) struct Attribute {
    id: c_uint,
    value: ClusterValue,
}

impl Attribute {
    pub(crate) fn cluster(size: [u32; 3]) -> Self {
        Self { id: CLUSTER_DIMENSION, value: ClusterValue::new(size) }
    }
}

/// `CUlaunchConfig`.
#[repr(C)]
pub(crate) struct LaunchConfig {
    groups: [c_uint; 3],
    block: [c_uint; 3],
    shared_bytes: c_uint,
    stream: Handle,
    attributes: *const c_void,
    attribute_count: c_uint,
}

impl LaunchConfig {
    /// The attribute must outlive the result.
    pub(crate) fn new(launch: &NativeLaunch, attribute: &Attribute, stream: Handle) -> Self {
        let &NativeLaunch { groups, block, shared_bytes, .. } = launch;
        let attributes = std::ptr::from_ref(attribute).cast();
        Self { groups, block, shared_bytes, stream, attributes, attribute_count: 1 }
    }
}

const _: () = {
    assert!(size_of::<Attribute>() == size_of::<sys::CUlaunchAttribute>());
    assert!(size_of::<LaunchConfig>() == size_of::<sys::CUlaunchConfig>());
};
