//! An opened device: a hold on its primary context, or a caller's own.

use std::ffi::c_int;

use hal_core::Result;
use hal_streams::{Handle, query};

use crate::CudaDeviceInfo;
use crate::loader::Driver;

pub(crate) struct CudaDevice {
    pub(crate) driver: &'static Driver,
    pub(crate) device: c_int,
    pub(crate) context: Handle,
    pub(crate) info: CudaDeviceInfo,
    is_retained: bool,
}

impl CudaDevice {
    pub(crate) fn new(
        driver: &'static Driver,
        device: c_int,
        info: CudaDeviceInfo,
        adopted: Option<Handle>,
    ) -> Result<Self> {
        // SAFETY: the device is one that the driver gave.
        let retain = || query(|out| unsafe { driver.own.retain_context(out, device) });
        Ok(Self {
            driver,
            device,
            context: adopted.map_or_else(retain, Ok)?,
            info,
            is_retained: adopted.is_none(),
        })
    }
}

impl Drop for CudaDevice {
    fn drop(&mut self) {
        if !self.is_retained {
            return;
        }
        // SAFETY: it was retained once, and everything made in it has held this.
        if let Err(error) = unsafe { self.driver.own.release_context(self.device) } {
            tracing::debug!(%error, "the context was not released");
        }
    }
}
