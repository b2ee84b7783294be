//! Owned OpenCL objects. opencl3's own wrappers panic when a release fails.

use std::ffi::c_void;

use opencl3::types::cl_int;
use smallvec::SmallVec;

use crate::turns::turn;

type Release = unsafe fn(*mut c_void) -> Result<(), cl_int>;

/// One reference to an OpenCL object.
pub(crate) struct Handle {
    raw: *mut c_void,
    release: Release,
}

// SAFETY: every OpenCL call is thread-safe but `clSetKernelArg`, and kernels are kept in a mutex.
unsafe impl Send for Handle {}
// SAFETY: as for `Send`.
unsafe impl Sync for Handle {}

impl Handle {
    /// # Safety
    ///
    /// The caller gives up a reference to `raw`, which `release` is the function for.
    #[inline]
    pub(crate) unsafe fn new(raw: *mut c_void, release: Release) -> Self {
        Self { raw, release }
    }

    #[inline]
    pub(crate) fn raw(&self) -> *mut c_void {
        self.raw
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        let _turn = turn();
        // SAFETY: the reference is ours. A release that fails only leaks.
        let _ = unsafe { (self.release)(self.raw) };
    }
}

/// Objects made for one launch, by the index of their argument. The driver keeps them for it.
pub(crate) type Temporaries = SmallVec<[(usize, Handle); 4]>;
