//! The work that every contender does: each launch reads one buffer of a ring and writes the next,
//! one greater. So each depends on the last, the bindings always change, and the result is a count.

use std::time::Duration;

use anyhow::{Result, ensure};

use crate::instructions::counted_work;
use crate::measure::{cpu_time, wall_time};

pub const BUFFERS: usize = 16;
pub const WORDS: usize = 64;
pub const LAUNCHES: u32 = 1000;

pub const WGSL: &str = "
    @group(0) @binding(0) var<storage> before: array<u32>;
    @group(0) @binding(1) var<storage, read_write> after: array<u32>;
    @compute @workgroup_size(64)
    fn count(@builtin(global_invocation_id) id: vec3u) { after[id.x] = before[id.x] + 1; }";

pub const OPENCL_C: &str = "
    kernel __attribute__((reqd_work_group_size(64, 1, 1)))
    void count(global const uint *before, global uint *after) {
        after[get_global_id(0)] = before[get_global_id(0)] + 1;
    }";

pub const PTX: &str = "
    .version 7.0
    .target sm_50
    .address_size 64
    .visible .entry count(.param .u64 before, .param .u64 after) .reqntid 64, 1, 1 {
        .reg .u32 %thread, %word;
        .reg .u64 %from, %to;
        mov.u32 %thread, %tid.x;
        ld.param.u64 %from, [before];
        ld.param.u64 %to, [after];
        mad.wide.u32 %from, %thread, 4, %from;
        mad.wide.u32 %to, %thread, 4, %to;
        ld.u32 %word, [%from];
        add.u32 %word, %word, 1;
        st.u32 [%to], %word;
        ret;
    }";

/// One way to do the work. Its buffers start as zero.
pub trait Contender {
    /// Records and submits `count` launches, the first of which reads buffer `first`.
    fn submit(&mut self, first: usize, count: u32) -> Result<()>;

    /// Launches once from buffer `first`, waits, and returns the first word that it wrote.
    fn round_trip(&mut self, first: usize) -> Result<u32>;

    fn wait(&mut self) -> Result<()>;
}

/// A contender, and the count that it should have reached.
pub struct Ring<C> {
    peer: C,
    launched: u32,
}

impl<C: Contender> Ring<C> {
    pub fn new(peer: C) -> Self {
        Self { peer, launched: 0 }
    }

    fn step(&mut self) -> Result<()> {
        let count = self.peer.round_trip(self.launched as usize % BUFFERS)?;
        self.launched += 1;
        ensure!(
            count == self.launched,
            "{} counted {count} of {} launches",
            std::any::type_name::<C>(),
            self.launched
        );
        Ok(())
    }

    /// The CPU time to record and submit [`LAUNCHES`] from the start of the ring.
    pub fn launches(&mut self) -> Result<Duration> {
        self.launches_after(|| ())
    }

    /// The same, timed from when `start` returns.
    pub fn launches_after(&mut self, start: impl FnOnce()) -> Result<Duration> {
        self.round(|peer| {
            start();
            cpu_time(|| peer.submit(0, LAUNCHES))
        })
    }

    /// Has the instructions of a third round counted, when every cache and pool is warm.
    pub fn count(&mut self) -> Result<()> {
        self.launches()?;
        self.launches()?;
        self.round(|peer| counted_work(&mut || peer.submit(0, LAUNCHES)))
    }

    fn round<T>(&mut self, submit: impl FnOnce(&mut C) -> Result<T>) -> Result<T> {
        while !(self.launched as usize).is_multiple_of(BUFFERS) {
            self.step()?;
        }
        let cost = submit(&mut self.peer)?;
        self.launched += LAUNCHES;
        self.peer.wait()?;
        self.step()?;
        // A driver that frees a command buffer's contents on reuse must do so within the timed part
        // for all contenders or for none. After two short submissions, it is for none.
        self.step().map(|()| cost)
    }

    pub fn round_trips(&mut self, count: u32) -> Result<Duration> {
        wall_time(|| (0..count).try_for_each(|_| self.step()))
    }
}
