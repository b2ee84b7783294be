//! The ring in wgpu: bind groups made beforehand, one compute pass, and a reused buffer for reading back.

use anyhow::Result;
use wgpu::BufferUsages as Usage;

use super::ring::{BUFFERS, Contender, WGSL, WORDS};
use crate::wgpu_device::Wgpu;

pub struct Peer {
    wgpu: Wgpu,
    pipeline: wgpu::ComputePipeline,
    buffers: Vec<wgpu::Buffer>,
    groups: Vec<wgpu::BindGroup>,
    readback: wgpu::Buffer,
}

impl Peer {
    pub fn new(wgpu: Wgpu) -> Self {
        let pipeline = wgpu.pipeline(WGSL);
        let buffer = |_| wgpu.buffer(4 * WORDS as u64, Usage::STORAGE | Usage::COPY_SRC);
        let buffers: Vec<_> = (0..BUFFERS).map(buffer).collect();
        let group = |at: usize| wgpu.group(&pipeline, [&buffers[at], &buffers[(at + 1) % BUFFERS]]);
        let groups = (0..BUFFERS).map(group).collect();
        let readback = wgpu.buffer(4, Usage::MAP_READ | Usage::COPY_DST);
        Self { wgpu, pipeline, buffers, groups, readback }
    }

    fn record(&self, first: usize, count: u32) -> wgpu::CommandEncoder {
        let mut encoder = self.wgpu.device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&self.pipeline);
        for index in first..first + count as usize {
            pass.set_bind_group(0, &self.groups[index % BUFFERS], &[]);
            pass.dispatch_workgroups(1, 1, 1);
        }
        drop(pass);
        encoder
    }
}

impl Contender for Peer {
    fn submit(&mut self, first: usize, count: u32) -> Result<()> {
        self.wgpu.queue.submit([self.record(first, count).finish()]);
        Ok(())
    }

    fn round_trip(&mut self, first: usize) -> Result<u32> {
        let buffers = [&self.buffers[(first + 1) % BUFFERS], &self.readback];
        self.wgpu.read(self.record(first, 1), buffers, |words| words[0])
    }

    fn wait(&mut self) -> Result<()> {
        self.wgpu.wait()
    }
}
