//! Runs the WGSL kernel from standard input on one zeroed word, and prints that.

use std::error::Error;
use std::io::{read_to_string, stdin};

use pollster::block_on;
use wgpu::BufferUsages as Usage;

fn main() -> Result<(), Box<dyn Error>> {
    let source = wgpu::ShaderSource::Wgsl(read_to_string(stdin())?.into());
    let adapter = block_on(wgpu::Instance::default().request_adapter(&Default::default()))?;
    let (device, queue) = block_on(adapter.request_device(&wgpu::DeviceDescriptor {
        required_features: wgpu::Features::MAPPABLE_PRIMARY_BUFFERS,
        ..Default::default()
    }))?;
    let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        module: &device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source }),
        label: None,
        layout: None,
        entry_point: None,
        compilation_options: Default::default(),
        cache: None,
    });
    let usage = Usage::STORAGE | Usage::MAP_READ;
    let desc = wgpu::BufferDescriptor { label: None, size: 4, usage, mapped_at_creation: false };
    let word = device.create_buffer(&desc);
    let entries = &[wgpu::BindGroupEntry { binding: 0, resource: word.as_entire_binding() }];
    let layout = &pipeline.get_bind_group_layout(0);
    let group =
        device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries });
    let mut encoder = device.create_command_encoder(&Default::default());
    let mut pass = encoder.begin_compute_pass(&Default::default());
    pass.set_pipeline(&pipeline);
    pass.set_bind_group(0, &group, &[]);
    pass.dispatch_workgroups(1, 1, 1);
    drop(pass);
    queue.submit([encoder.finish()]);
    word.map_async(wgpu::MapMode::Read, .., drop);
    device.poll(wgpu::PollType::wait_indefinitely())?;
    println!("{}", u32::from_ne_bytes(word.get_mapped_range(..)?[..].try_into()?));
    Ok(())
}
