//! From a trait object back to the backend's own type.

use std::any::Any;
use std::ptr;

/// Recovers a backend's own type from an object that core hands back to it.
///
/// # Safety
///
/// The object is a `T`. Core only ever gives a device the objects that it created.
#[inline]
pub unsafe fn downcast<T: Any>(object: &dyn Any) -> &T {
    debug_assert!(object.is::<T>());
    // SAFETY: the caller guarantees the type.
    unsafe { &*ptr::from_ref(object).cast() }
}
