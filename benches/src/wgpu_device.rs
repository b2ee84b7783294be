//! Opening wgpu as its users do for speed: no debug validation, and the adapter's own limits.

use anyhow::{Context, Result};
use pollster::block_on;

use crate::measure::poll_briefly;

pub struct Wgpu {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    /// Whether a wait polls in a loop before it calls wgpu's own.
    pub polls: bool,
}

impl Wgpu {
    /// The Vulkan device of this name, or else the fastest.
    pub fn open(name: Option<&str>) -> Result<Self> {
        let backends = wgpu::Backends::VULKAN;
        let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
            backends,
            flags: wgpu::InstanceFlags::empty(),
            ..wgpu::InstanceDescriptor::new_without_display_handle()
        });
        let adapter = match name {
            Some(name) => block_on(instance.enumerate_adapters(backends))
                .into_iter()
                .find(|adapter| adapter.get_info().name == name)
                .context("wgpu does not see the device")?,
            None => block_on(instance.request_adapter(&wgpu::RequestAdapterOptions {
                power_preference: wgpu::PowerPreference::HighPerformance,
                ..Default::default()
            }))?,
        };
        let (device, queue) = block_on(adapter.request_device(&wgpu::DeviceDescriptor {
            required_features: wgpu::Features::IMMEDIATES,
            required_limits: adapter.limits(),
            ..Default::default()
        }))?;
        Ok(Self { device, queue, polls: false })
    }

    pub fn buffer(&self, size: u64, usage: wgpu::BufferUsages) -> wgpu::Buffer {
        let desc = wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false };
        self.device.create_buffer(&desc)
    }

    pub fn pipeline(&self, source: &str) -> wgpu::ComputePipeline {
        let source = wgpu::ShaderSource::Wgsl(source.into());
        let module =
            self.device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source });
        self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module: &module,
            entry_point: None,
            compilation_options: Default::default(),
            cache: None,
        })
    }

    /// Binds the buffers in order.
    pub fn group<'a>(
        &self,
        pipeline: &wgpu::ComputePipeline,
        buffers: impl IntoIterator<Item = &'a wgpu::Buffer>,
    ) -> wgpu::BindGroup {
        let entry = |(binding, buffer): (u32, &'a wgpu::Buffer)| wgpu::BindGroupEntry {
            binding,
            resource: buffer.as_entire_binding(),
        };
        self.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &pipeline.get_bind_group_layout(0),
            entries: &(0..).zip(buffers).map(entry).collect::<Vec<_>>(),
        })
    }

    pub fn wait(&self) -> Result<()> {
        let is_done = || Ok(self.device.poll(wgpu::PollType::Poll)?.is_queue_empty());
        if !(self.polls && poll_briefly(is_done)?) {
            self.device.poll(wgpu::PollType::wait_indefinitely())?;
        }
        Ok(())
    }

    /// Submits `encoder` and a copy that fills `readback`, and then lends that one's words.
    pub fn read<R>(
        &self,
        mut encoder: wgpu::CommandEncoder,
        [source, readback]: [&wgpu::Buffer; 2],
        take: impl FnOnce(&[u32]) -> R,
    ) -> Result<R> {
        encoder.copy_buffer_to_buffer(source, 0, readback, 0, readback.size());
        self.queue.submit([encoder.finish()]);
        readback.map_async(wgpu::MapMode::Read, .., drop);
        self.wait()?;
        let taken = take(bytemuck::cast_slice(&readback.get_mapped_range(..)?));
        readback.unmap();
        Ok(taken)
    }
}
