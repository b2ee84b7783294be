//! Creating pipelines, through the cache on disk.

use ash::vk;
use hal_core::driver::{Cache, CacheKey};
use hal_core::{Result, bytemuck};

use crate::context::Context;
use crate::convert::Checked;

/// Each pipeline has an entry of its own, so processes never merge or overwrite each other's work.
/// `identity` is all that it is made from.
///
/// # Safety
///
/// `info` is valid for the device.
pub(crate) unsafe fn create(
    context: &Context,
    info: vk::ComputePipelineCreateInfo<'_>,
    identity: [&[u8]; 3],
) -> Result<vk::Pipeline> {
    let driver = bytemuck::bytes_of(&context.physical.cache_identity);
    let disk = Cache::from_environment();
    let key = CacheKey::new([b"vulkan", driver].into_iter().chain(identity));
    let stored = disk.as_ref().and_then(|disk| disk.get(&key)?.pop());
    let cache_info =
        vk::PipelineCacheCreateInfo::default().initial_data(stored.as_deref().unwrap_or_default());
    // SAFETY: the caller vouches for `info`, and the digest shows that the data is what this driver gave.
    unsafe {
        let cache = disk
            .as_ref()
            .and_then(|_| context.create_pipeline_cache(&cache_info, None).ok())
            .unwrap_or_default();
        let created = context.create_compute_pipelines(cache, &[info], None);
        if let Some(disk) = disk.filter(|_| created.is_ok() && cache != vk::PipelineCache::null())
            && let Ok(data) = context.get_pipeline_cache_data(cache)
            && stored.is_none_or(|stored| stored.len() < data.len())
        {
            disk.put(&key, &[data]);
        }
        context.destroy_pipeline_cache(cache, None);
        Ok(created.map_err(|(_, code)| code).checked("vkCreateComputePipelines")?[0])
    }
}
