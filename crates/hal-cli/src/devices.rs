//! `hal devices`, and the backends that this build has.

use hal_core::{Adapter, Backends, Description, MemoryDomain, Target};
use serde_json::{Value, json};

use crate::failure::Result;
use crate::output::print;

/// Lists the devices, best first, and why any backend has none.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hal devices --json")]
pub(crate) struct Options {
    /// Print all that is known, as JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn backends() -> Backends {
    let backends = Backends::new();
    #[cfg(feature = "cuda")]
    let backends = backends.with(hal_cuda::Cuda);
    #[cfg(feature = "hip")]
    let backends = backends.with(hal_hip::Hip);
    #[cfg(feature = "vulkan")]
    let backends = backends.with(hal_vulkan::Vulkan);
    #[cfg(feature = "opencl")]
    let backends = backends.with(hal_opencl::OpenCl);
    #[cfg(feature = "sim")]
    let backends = backends.with(hal_ptx_sim::Sim);
    backends
}

pub(crate) fn list(options: &Options) -> Result<()> {
    let survey = backends().survey();
    if options.json {
        let devices: Vec<_> = survey.adapters.iter().map(describe).collect();
        let unavailable = survey
            .unavailable
            .iter()
            .map(|one| json!({"backend": one.backend, "reason": one.reason.to_string()}));
        return print(format_args!(
            "{:#}",
            json!({"devices": devices, "unavailable": unavailable.collect::<Vec<_>>()})
        ));
    }
    for adapter in &survey.adapters {
        let Description { name, class, driver, target, memory_bytes, .. } = adapter.description();
        let gib = *memory_bytes as f64 / f64::from(1 << 30);
        let features = target.features.names().collect::<Vec<_>>();
        print(format_args!("{:<10}{name} ({}, {gib:.1} GiB)", adapter.id(), class.name()))?;
        print(format_args!("{:<10}driver: {driver}\n{0:<10}features: {}", "", features.join(" ")))?;
        if !target.matrix_shapes.is_empty() {
            print(format_args!("{:<10}matrix units: {}", "", matrix_shapes(target).join(", ")))?;
        }
        if let Some(trips) = target.limits.max_loop_trips {
            print(format_args!("{:<10}a thread's loops may make at most {trips} trips", ""))?;
        }
        for (format, why) in &adapter.description().absent_formats {
            print(format_args!("{:<10}no {format}: {why}", ""))?;
        }
    }
    survey
        .unavailable
        .iter()
        .try_for_each(|one| print(format_args!("{:<10}unavailable: {}", one.backend, one.reason)))
}

fn matrix_shapes(target: &Target) -> Vec<String> {
    target.matrix_shapes.iter().map(ToString::to_string).collect()
}

fn details(description: &Description) -> Value {
    #[cfg(feature = "cuda")]
    if let Some(details) = description.details::<hal_cuda::CudaDeviceInfo>() {
        return json!(details);
    }
    #[cfg(feature = "hip")]
    if let Some(details) = description.details::<hal_hip::HipDeviceInfo>() {
        return json!(details);
    }
    #[cfg(feature = "opencl")]
    if let Some(details) = description.details::<hal_opencl::OpenClDeviceInfo>() {
        return json!(details);
    }
    #[cfg(feature = "vulkan")]
    if let Some(details) = description.details::<hal_vulkan::VulkanDeviceInfo>() {
        return json!(details);
    }
    json!({"name": description.name})
}

/// A JSON object of some fields, under their own names.
macro_rules! fields {
    ($($owner:expr => $($field:ident)*;)*) => {
        Value::from_iter([$($((stringify!($field), json!($owner.$field)),)*)*])
    };
}

pub(crate) fn describe(adapter: &Adapter) -> Value {
    let description = adapter.description();
    let Description { info, target, .. } = description;
    let domains = [
        (MemoryDomain::Host, "host"),
        (MemoryDomain::Device, "device"),
        (MemoryDomain::Shared, "shared"),
    ];
    let domains =
        domains.into_iter().filter(|&(domain, _)| info.capabilities.supports_memory_domain(domain));
    json!({
        "id": adapter.id(),
        "backend": adapter.backend(),
        "key": adapter.key(),
        "name": description.name,
        "class": description.class.name(),
        "driver": description.driver,
        "vendor_id": info.identity.vendor_id,
        "device_id": info.identity.device_id,
        "uuid": format!("{:032x}", u128::from_be_bytes(info.identity.uuid)),
        "memory_bytes": description.memory_bytes,
        "memory_domains": domains.map(|(_, name)| name).collect::<Vec<_>>(),
        "formats": description.formats.iter().map(ToString::to_string).collect::<Vec<_>>(),
        "features": target.features.names().collect::<Vec<_>>(),
        "matrix_shapes": matrix_shapes(target),
        "limits": fields! {
            target.limits => max_block_size max_block_threads max_groups max_shared_bytes max_binding_bytes
                max_uniform_bytes max_immediate_bytes binding_alignment min_subgroup_size max_subgroup_size
                max_loop_trips;
            info.limits => max_buffer_bytes max_artifact_bytes max_bindings_per_submission max_contexts
                max_buffers_per_context max_programs_per_context max_queues_per_context max_events_per_context;
            description.images => max_image_1d max_image_2d max_image_3d max_image_2d_array max_native_anisotropy
                max_native_level_bias;
        },
        "native_sampling": description.images.native.names().collect::<Vec<_>>(),
        "details": details(description),
    })
}
