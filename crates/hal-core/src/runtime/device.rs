//! An opened device.

use std::fmt;
use std::sync::Arc;

use crate::driver::background;
use crate::runtime::engine::{Health, Lanes, Lease, OpenDevice, Quota, Ticket};
use crate::{
    Adapter, ComputeLimits, ContextDesc, Description, DeviceInfo, Features, Queue, QueueDesc,
    Result, Target, driver,
};

/// An opened accelerator: the parent of buffers, kernels and queues.
///
/// It stays open until the last handle that came from it is dropped. That drop waits for the work
/// in flight, unless none of that finishes for two seconds. The device then closes whenever the work ends.
///
/// ```
/// # let device = hal_core::Backends::new().with(hal_ptx_sim::Sim).open("sim")?;
/// let numbers = device.upload(&[1u32, 2, 3])?;
/// assert_eq!(device.resource_usage().used_bytes, numbers.byte_len());
/// # Ok::<(), hal_core::BackendError>(())
/// ```
#[derive(Clone)]
pub struct Device {
    pub(crate) shared: Arc<OpenDevice>,
}

pub(crate) struct DeviceShared {
    pub(crate) default_queue: Arc<Lease>,
    pub(crate) lanes: Lanes,
    pub(crate) driver: Arc<dyn driver::Device>,
    pub(crate) health: Arc<Health>,
    pub(crate) info: DeviceInfo,
    pub(crate) target: Target,
    pub(crate) buffers: Quota,
    pub(crate) images: Quota,
    pub(crate) buffer_bytes: Quota,
    pub(crate) kernels: Quota,
    pub(crate) events: Quota,
    adapter: Adapter,
    _context: Ticket,
}

/// What a device holds at one moment. Objects count until the work that uses them has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ResourceUsage {
    /// The bytes of live buffers and images.
    pub used_bytes: u64,
    /// The bytes held from the driver: buffers, staging memory, and what is cached for reuse.
    pub reserved_bytes: u64,
    /// Live allocations.
    pub buffers: u64,
    /// Live images.
    pub images: u64,
    /// Live compiled kernels.
    pub kernels: u64,
    /// Live queues, the default one included.
    pub queues: u64,
    /// Live events.
    pub events: u64,
}

impl Device {
    pub(crate) fn open(adapter: &Adapter, desc: ContextDesc) -> Result<Self> {
        let Description { info, target, .. } = *adapter.description();
        info.validate_context_desc(desc)?;
        info.validate_queue_desc(QueueDesc::default())?;
        let context = adapter.0.contexts.take(1)?;
        let driver: Arc<dyn driver::Device> = adapter.0.driver.open(desc)?.into();
        background::register_exit_handler(adapter.backend());
        let health = Arc::new(Health::new(adapter.backend()));
        let lanes = Lanes::new(driver.clone(), health.clone(), info.limits.max_queues_per_context);
        let shared = DeviceShared {
            default_queue: Arc::new(lanes.lease(QueueDesc::default())?),
            lanes,
            driver,
            health,
            info,
            target,
            buffers: Quota::new("max_buffers_per_context", info.limits.max_buffers_per_context),
            images: Quota::new("images", u64::MAX),
            buffer_bytes: Quota::new("buffer bytes", u64::MAX),
            kernels: Quota::new("max_programs_per_context", info.limits.max_programs_per_context),
            events: Quota::new("max_events_per_context", info.limits.max_events_per_context),
            adapter: adapter.clone(),
            _context: context,
        };
        Ok(Self { shared: Arc::new(OpenDevice::new(shared)) })
    }

    /// The way into every operation: refuses a lost device, and labels and remembers errors.
    #[inline]
    pub(crate) fn run<T>(
        &self,
        operation: &'static str,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let health = &self.shared.health;
        health.check()?;
        work().map_err(|error| health.report(operation, error))
    }

    /// The adapter that this was opened from.
    pub fn adapter(&self) -> &Adapter {
        &self.shared.adapter
    }

    /// The id, such as `vulkan:0`.
    pub fn id(&self) -> &str {
        self.adapter().id()
    }

    /// The device's name, for people.
    pub fn name(&self) -> &str {
        &self.description().name
    }

    /// All that is known of the device.
    pub fn description(&self) -> &Description {
        self.adapter().description()
    }

    /// Its identity, memory domains and object limits.
    pub fn info(&self) -> DeviceInfo {
        self.shared.info
    }

    /// Its optional features, all of which are on.
    pub fn features(&self) -> Features {
        self.shared.target.features
    }

    /// Its limits on kernels and launches.
    #[inline]
    pub fn limits(&self) -> &ComputeLimits {
        &self.shared.target.limits
    }

    /// The subgroup sizes that a kernel may [require](crate::KernelOptions::subgroup_size), in ascending order.
    pub fn subgroup_sizes(&self) -> Vec<u32> {
        match *self.limits() {
            ComputeLimits { min_subgroup_size: only @ 1.., max_subgroup_size, .. }
                if only == max_subgroup_size =>
            {
                vec![only]
            }
            _ => self.description().selectable_subgroup_sizes.clone(),
        }
    }

    /// The same as its adapter's [`key`](Adapter::key).
    pub fn key(&self) -> String {
        self.adapter().key()
    }

    /// About how many more bytes can be allocated. Where the driver does not say, as on OpenCL, it is what
    /// this handle leaves of the device's memory, whatever other programs hold.
    pub fn free_bytes(&self) -> Result<u64> {
        self.run("free_bytes", || {
            let (driver, total) = (&self.shared.driver, self.description().memory_bytes);
            let unused = total.saturating_sub(self.shared.buffer_bytes.used());
            Ok(driver
                .free_bytes()?
                .map_or(unused, |free| free.saturating_add(driver.cached_bytes()).min(unused)))
        })
    }

    /// The default queue. Every call gives the same one.
    pub fn queue(&self) -> Queue {
        Queue::new(self, self.shared.default_queue.clone())
    }

    /// Another queue, whose work may overlap that of the others.
    pub fn create_queue(&self) -> Result<Queue> {
        self.create_queue_with(QueueDesc::default())
    }

    /// Another queue, as `desc` asks.
    pub fn create_queue_with(&self, desc: QueueDesc) -> Result<Queue> {
        self.run("create_queue", || {
            self.info().validate_queue_desc(desc)?;
            Ok(Queue::new(self, Arc::new(self.shared.lanes.lease(desc)?)))
        })
    }

    /// Blocks until the work issued to every queue has finished.
    pub fn wait(&self) -> Result<()> {
        self.run("wait", || self.shared.lanes.wait_all())
    }

    /// Waits for all work, then gives cached memory back to the driver.
    pub fn trim(&self) -> Result<()> {
        self.run("trim", || self.shared.lanes.trim())
    }

    /// The memory and objects that the device holds now.
    pub fn resource_usage(&self) -> ResourceUsage {
        let DeviceShared { lanes, driver, buffers, images, buffer_bytes, kernels, events, .. } =
            &**self.shared;
        let used_bytes = buffer_bytes.used();
        ResourceUsage {
            used_bytes,
            reserved_bytes: used_bytes + lanes.staging.reserved_bytes() + driver.cached_bytes(),
            buffers: buffers.used(),
            images: images.used(),
            kernels: kernels.used(),
            queues: lanes.quota.used(),
            events: events.used(),
        }
    }

    /// Refuses an object, called `what`, whose device this is not.
    #[inline]
    pub(crate) fn check_owns(&self, owner: &Self, what: &str) -> Result<()> {
        if self != owner {
            let (theirs, ours) = (owner.id(), self.id());
            let again = if theirs == ours { ", opened separately" } else { "" };
            crate::contract::error::bail!(
                InvalidArgument,
                "the {what} belongs to another device ({theirs}{again}), not to this {ours}"
            );
        }
        Ok(())
    }
}

/// Handles are equal when they came from the same call to `open`.
impl PartialEq for Device {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.shared, &other.shared)
    }
}

impl Eq for Device {}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({}, {:?})", self.id(), self.name())
    }
}
