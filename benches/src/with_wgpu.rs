//! The ring in wgpu: no debug validation, bind groups made beforehand, one compute pass, and a
//! reused buffer for reading back.

use anyhow::{Context, Result};
use pollster::block_on;
use wgpu::BufferUsages as Usage;

use crate::ring::{BUFFERS, Contender, WGSL, WORDS};

pub struct Peer {
    device: wgpu::Device,
    queue: wgpu::Queue,
    pipeline: wgpu::ComputePipeline,
    buffers: Vec<wgpu::Buffer>,
    groups: Vec<wgpu::BindGroup>,
    readback: wgpu::Buffer,
}

fn buffer(device: &wgpu::Device, size: u64, usage: Usage) -> wgpu::Buffer {
    device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size,
        usage,
        mapped_at_creation: false,
    })
}

impl Peer {
    /// Opens the Vulkan device of this name.
    pub fn new(name: &str) -> Result<Self> {
        let backends = wgpu::Backends::VULKAN;
        let flags = wgpu::InstanceFlags::empty();
        let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
            backends,
            flags,
            ..wgpu::InstanceDescriptor::new_without_display_handle()
        });
        let mut adapters = block_on(instance.enumerate_adapters(backends)).into_iter();
        let adapter = adapters
            .find(|adapter| adapter.get_info().name == name)
            .context("wgpu does not see the device")?;
        let (device, queue) = block_on(adapter.request_device(&Default::default()))?;
        let module = device.create_shader_module(wgpu::ShaderModuleDescriptor {
            label: None,
            source: wgpu::ShaderSource::Wgsl(WGSL.into()),
        });
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module: &module,
            entry_point: None,
            compilation_options: Default::default(),
            cache: None,
        });
        let buffers: Vec<_> = (0..BUFFERS)
            .map(|_| buffer(&device, 4 * WORDS as u64, Usage::STORAGE | Usage::COPY_SRC))
            .collect();
        let layout = pipeline.get_bind_group_layout(0);
        let group = |index: usize| {
            let entry = |binding: u32| wgpu::BindGroupEntry {
                binding,
                resource: buffers[(index + binding as usize) % BUFFERS].as_entire_binding(),
            };
            device.create_bind_group(&wgpu::BindGroupDescriptor {
                label: None,
                layout: &layout,
                entries: &[entry(0), entry(1)],
            })
        };
        let (groups, readback) = (
            (0..BUFFERS).map(group).collect(),
            buffer(&device, 4, Usage::MAP_READ | Usage::COPY_DST),
        );
        Ok(Self { device, queue, pipeline, buffers, groups, readback })
    }

    fn record(&self, first: usize, count: u32) -> wgpu::CommandEncoder {
        let mut encoder = self.device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&self.pipeline);
        for index in first..first + count as usize {
            pass.set_bind_group(0, &self.groups[index % BUFFERS], &[]);
            pass.dispatch_workgroups(1, 1, 1);
        }
        drop(pass);
        encoder
    }

    pub fn create_and_drop(&mut self, count: u32, bytes: u64) -> Result<()> {
        (0..count).for_each(|_| {
            drop(std::hint::black_box(buffer(
                &self.device,
                bytes,
                Usage::STORAGE | Usage::COPY_SRC | Usage::COPY_DST,
            )))
        });
        Ok(())
    }
}

impl Contender for Peer {
    fn submit(&mut self, first: usize, count: u32) -> Result<()> {
        self.queue.submit([self.record(first, count).finish()]);
        Ok(())
    }

    fn round_trip(&mut self, first: usize) -> Result<u32> {
        let mut encoder = self.record(first, 1);
        encoder.copy_buffer_to_buffer(
            &self.buffers[(first + 1) % BUFFERS],
            0,
            &self.readback,
            0,
            4,
        );
        self.queue.submit([encoder.finish()]);
        self.readback.map_async(wgpu::MapMode::Read, .., drop);
        self.wait()?;
        let word = bytemuck::pod_read_unaligned(&self.readback.get_mapped_range(..)?);
        self.readback.unmap();
        Ok(word)
    }

    fn wait(&mut self) -> Result<()> {
        self.device.poll(wgpu::PollType::wait_indefinitely())?;
        Ok(())
    }
}
