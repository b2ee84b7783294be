//! The live objects of each kind, by their handles.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use hal_core::driver::lock;

use crate::context::current;
use crate::device::Ordinal;
use crate::handles::{Handle, fresh_handle};
use crate::outcome::{INVALID_CONTEXT, INVALID_HANDLE, Outcome, misuse};

/// The live objects of one kind, each with its device.
pub(crate) struct Table<T> {
    kind: &'static str,
    objects: Mutex<BTreeMap<Handle, (Ordinal, Arc<T>)>>,
}

impl<T> Table<T> {
    pub(crate) const fn new(kind: &'static str) -> Self {
        Self { kind, objects: Mutex::new(BTreeMap::new()) }
    }

    /// It belongs to the current context.
    pub(crate) fn add(&self, object: T) -> Outcome<Handle> {
        let handle = fresh_handle();
        self.insert(handle, object).map(|()| handle)
    }

    pub(crate) fn insert(&self, handle: Handle, object: T) -> Outcome {
        let device = current()?;
        lock(&self.objects).insert(handle, (device, Arc::new(object)));
        Ok(())
    }

    pub(crate) fn of_any_context(&self, handle: Handle) -> Outcome<(Ordinal, Arc<T>)> {
        let unknown =
            || misuse(INVALID_HANDLE, format_args!("{handle:#x} is no live {}", self.kind));
        lock(&self.objects).get(&handle).cloned().ok_or_else(unknown)
    }

    /// The real driver lets many calls through with another context current, or none.
    pub(crate) fn get(&self, handle: Handle) -> Outcome<Arc<T>> {
        let here = current()?;
        let (device, object) = self.of_any_context(handle)?;
        if device != here {
            let rule =
                format_args!("the {} is of device {device}, and {here} is current", self.kind);
            return Err(misuse(INVALID_CONTEXT, rule));
        }
        Ok(object)
    }

    pub(crate) fn remove(&self, handle: Handle) -> Outcome<Arc<T>> {
        let object = self.get(handle)?;
        self.forget(handle);
        Ok(object)
    }

    pub(crate) fn forget(&self, handle: Handle) {
        let removed = lock(&self.objects).remove(&handle);
        drop(removed);
    }

    pub(crate) fn of_device(&self, device: Ordinal) -> Vec<Arc<T>> {
        lock(&self.objects).values().filter(|it| it.0 == device).map(|it| it.1.clone()).collect()
    }

    pub(crate) fn count(&self) -> (&'static str, usize) {
        (self.kind, lock(&self.objects).len())
    }
}
