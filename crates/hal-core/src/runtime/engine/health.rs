//! Whether a device is lost, and why.

use std::sync::OnceLock;

use crate::{BackendError, ErrorKind, Result};

pub(crate) struct Health {
    backend: &'static str,
    lost: OnceLock<BackendError>,
}

impl Health {
    pub(crate) fn new(backend: &'static str) -> Self {
        Self { backend, lost: OnceLock::new() }
    }

    #[inline]
    pub(crate) fn is_sound(&self) -> bool {
        self.lost.get().is_none()
    }

    #[inline]
    pub(crate) fn check(&self) -> Result<()> {
        #[cold]
        fn again(cause: &BackendError) -> BackendError {
            cause.clone()
        }
        self.lost.get().map_or(Ok(()), |cause| Err(again(cause)))
    }

    /// Labels an error on its way to the user. Once the device is lost, the first cause replaces it.
    #[cold]
    pub(crate) fn report(&self, operation: &'static str, error: BackendError) -> BackendError {
        let error = error.with_backend(self.backend).with_operation(operation);
        if error.kind() == ErrorKind::DeviceLost {
            return self.lost.get_or_init(|| error).clone();
        }
        self.lost.get().cloned().unwrap_or(error)
    }

    /// Ends the device because accepted work was dropped, and there is no caller to tell.
    #[cold]
    pub(crate) fn lose(&self, operation: &'static str, cause: &BackendError) -> BackendError {
        let message = format!("issued work could not be completed: {cause}");
        self.report(operation, BackendError::new(ErrorKind::DeviceLost, message))
    }
}
