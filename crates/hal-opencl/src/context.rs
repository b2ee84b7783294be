//! The native context, which every object of a device holds.

use std::ptr;

use opencl3::types::cl_device_id;

use crate::OpenClDeviceInfo;
use crate::handle::Handle;
use crate::loader::Api;

pub(crate) struct Context {
    /// This queue serves transfers of idle memory, which the host waits for at once.
    pub(crate) transfers: Handle,
    pub(crate) handle: Handle,
    pub(crate) api: Api,
    pub(crate) platform: usize,
    pub(crate) info: OpenClDeviceInfo,
    pub(crate) has_svm: bool,
}

impl Context {
    pub(crate) fn device(&self) -> cl_device_id {
        ptr::with_exposed_provenance_mut(self.info.device_id)
    }

    pub(crate) fn is_pocl(&self) -> bool {
        self.info.opencl_version.to_ascii_lowercase().contains("pocl")
    }

    pub(crate) fn is_pocl_before(&self, major: u32) -> bool {
        let version = self.info.driver_version.split('.').next().and_then(|it| it.parse().ok());
        self.is_pocl() && version.is_some_and(|it: u32| it < major)
    }
}
