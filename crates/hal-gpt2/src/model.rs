//! Generating tokens.

use hal_core::{Device, DeviceClass, Features, Queue, Recording, Result};
use half::f16;

use crate::network::{Forward, MAX_ROWS, Network, State};
use crate::weights::{Config, Weights};

/// What the weights, the cache and the inputs of products are kept as. All sums are of `f32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "text", derive(clap::ValueEnum))]
pub enum Precision {
    /// Half the memory, and the matrix units for a prompt
    F16,
    /// As the model's file has them
    F32,
}

impl Precision {
    /// `f16` on a GPU that has it. A driver for CPUs loses more in converting than it gains.
    pub fn for_device(device: &Device) -> Self {
        let is_gpu = device.description().class > DeviceClass::Cpu;
        if is_gpu && device.features().contains(Features::F16) { Self::F16 } else { Self::F32 }
    }
}

/// A model that is ready to run on one device.
#[derive(Debug)]
pub struct Model {
    config: Config,
    queue: Queue,
    network: Box<dyn Forward>,
    state: State,
    /// The work of one token.
    step: Recording,
}

impl Model {
    /// Uploads the weights, and records the work of one token.
    pub fn new(device: &Device, weights: &Weights, precision: Precision) -> Result<Self> {
        Self::with_arenas(
            device,
            weights,
            precision,
            device.limits().max_binding_bytes.min(1 << 30) as usize,
        )
    }

    /// The same, with arenas of this size.
    pub fn with_arenas(
        device: &Device,
        weights: &Weights,
        precision: Precision,
        arena_bytes: usize,
    ) -> Result<Self> {
        let config = weights.config.clone();
        let network: Box<dyn Forward> = match precision {
            Precision::F16 => Box::new(Network::<f16>::new(device, weights, arena_bytes)?),
            Precision::F32 => Box::new(Network::<f32>::new(device, weights, arena_bytes)?),
        };
        let state = State {
            position: device.zeros(1)?,
            tokens: device.zeros(config.n_positions + 1)?,
            logits: device.zeros(config.vocab_size)?,
        };
        let step = device.record(|commands| {
            network.read(commands, &state, 1)?;
            network.choose(commands, &state)
        })?;
        Ok(Self { config, queue: device.queue(), network, state, step })
    }

    /// Reads a prompt, many tokens at once, and gives the likeliest tokens after it until the model's positions run out.
    pub fn generate(
        &mut self,
        prompt: &[u32],
    ) -> anyhow::Result<impl Iterator<Item = Result<u32>>> {
        self.config.check(prompt)?;
        let Self { queue, network, state, step, config } = &*self;
        let last = prompt.len() - 1;
        queue.write(&state.tokens.slice(..=last)?, prompt)?;
        for first in (0..last).step_by(MAX_ROWS) {
            queue.write(&state.position, &[first as u32])?;
            network.read(queue, state, MAX_ROWS.min(last - first))?;
        }
        queue.write(&state.position, &[last as u32])?;
        queue.wait()?;
        Ok((prompt.len()..=config.n_positions).map(|position| {
            queue.replay(step)?;
            Ok(queue.read(&state.tokens.slice(position..=position)?)?[0])
        }))
    }

    /// The scores that the last token was chosen by.
    pub fn logits(&self) -> Result<Vec<f32>> {
        self.queue.read(&self.state.logits)
    }
}
