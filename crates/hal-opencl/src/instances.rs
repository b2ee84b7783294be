//! A kernel object for each queue. Arguments live in the object, so queues that shared one would have to
//! take turns.

use std::sync::{Mutex, MutexGuard, OnceLock};

use hal_core::Result;
use hal_core::driver::lock;

use crate::exit::Shape;
use crate::handle::Handle;

const GROUP_SIZE: usize = 8;

pub(crate) struct Instance {
    pub(crate) handle: Handle,
    /// The number that each argument was last set to, if it was set to one.
    pub(crate) numbers: Box<[Option<u64>]>,
    /// The shapes that it has been launched in.
    pub(crate) shapes: Vec<Shape>,
}

/// Only its own queue ever locks an instance.
#[derive(Default)]
pub(crate) struct Instances {
    first: [OnceLock<Mutex<Instance>>; GROUP_SIZE],
    rest: OnceLock<Box<Instances>>,
}

impl Instances {
    /// The instance of the device's queue with this number, which is made at its first launch.
    #[inline]
    pub(crate) fn of_queue(
        &self,
        queue: usize,
        create: impl FnOnce() -> Result<Instance>,
    ) -> Result<MutexGuard<'_, Instance>> {
        let group =
            (0..queue / GROUP_SIZE).fold(self, |group, _| group.rest.get_or_init(Box::default));
        let place = &group.first[queue % GROUP_SIZE];
        Ok(lock(match place.get() {
            Some(instance) => instance,
            None => create().map(|instance| place.get_or_init(|| Mutex::new(instance)))?,
        }))
    }
}
