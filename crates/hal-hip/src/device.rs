//! An opened device. HIP has no context to hold, only a current device on each thread.

use std::ffi::c_int;

use crate::loader::Runtime;

#[derive(Clone)]
pub(crate) struct HipDevice {
    pub(crate) runtime: &'static Runtime,
    pub(crate) ordinal: c_int,
    pub(crate) architecture: String,
}
