//! The model on a device.

use hal_core::{
    Buffer, Commands, Device, DeviceClass, Grid, Kernel, KernelOptions, Queue, Recording, Result,
};

use crate::arenas::Arenas;
use crate::weights::{Affine, Block};
use crate::{Config, Weights};

/// What `project` does with a result, as in the kernels.
const STORE: u32 = 0;
const ADD: u32 = 1;
const GELU: u32 = 2;
/// Rows of the embeddings are split at multiples of this, so that their scores can be passed as views.
const ALIGNED_ROWS: usize = 64;

/// Weights, by output and then by input, and biases.
type Layer = (Buffer<f32>, Buffer<f32>);

/// A model that is ready to run on one device.
#[derive(Debug)]
pub struct Model {
    config: Config,
    queue: Queue,
    step: Recording,
    state: Buffer<u32>,
    tokens: Buffer<u32>,
    logits: Buffer<f32>,
}

struct Kernels {
    embed: Kernel,
    normalise: Kernel,
    project: Kernel,
    attend: Kernel,
    choose: Kernel,
    lanes: usize,
    epsilon: u32,
}

impl Kernels {
    fn new(device: &Device, config: &Config, lanes: u32) -> Result<Self> {
        let program = hal_core::include_bundle!("gpt2").program(device)?;
        let options = KernelOptions::new().set("LANES", lanes);
        let kernel = |name| program.kernel_with(name, &options);
        Ok(Self {
            embed: kernel("embed")?,
            normalise: kernel("normalise")?,
            project: kernel("project")?,
            attend: kernel("attend")?,
            choose: kernel("choose")?,
            lanes: lanes as usize,
            epsilon: config.layer_norm_epsilon.to_bits(),
        })
    }

    fn normalise(
        &self,
        commands: &Commands,
        (gains, biases): &Layer,
        input: &Buffer<f32>,
        output: &Buffer<f32>,
    ) -> Result<()> {
        commands.launch(
            &self.normalise,
            Grid::groups(1),
            (gains, biases, input, output, self.epsilon),
        )
    }

    fn project(
        &self,
        commands: &Commands,
        (rows, biases): &Layer,
        input: &Buffer<f32>,
        output: &Buffer<f32>,
        finish: u32,
    ) -> Result<()> {
        commands.launch(
            &self.project,
            Grid::threads(output.len() * self.lanes),
            (rows, biases, input, output, finish),
        )
    }
}

fn place(arenas: &mut Arenas, Affine { weights, biases }: &Affine) -> Result<Layer> {
    let outputs = biases.len();
    let transposed: Vec<_> = (0..outputs)
        .flat_map(|output| weights[output..].iter().step_by(outputs).copied())
        .collect();
    Ok((arenas.place(&transposed)?, arenas.place(biases)?))
}

fn place_block(arenas: &mut Arenas, block: &Block<Affine>) -> Result<Block<Layer>> {
    Ok(Block {
        first_norm: place(arenas, &block.first_norm)?,
        attention: place(arenas, &block.attention)?,
        mix: place(arenas, &block.mix)?,
        second_norm: place(arenas, &block.second_norm)?,
        widen: place(arenas, &block.widen)?,
        narrow: place(arenas, &block.narrow)?,
    })
}

impl Model {
    /// Uploads the weights, and records the work of one token.
    pub fn new(device: &Device, weights: &Weights) -> Result<Self> {
        let lanes = if device.description().class > DeviceClass::Cpu { 32 } else { 1 };
        Self::tuned(device, weights, lanes, device.limits().max_binding_bytes.min(1 << 30) as usize)
    }

    /// With 1 or 32 threads for each row of a product, and arenas of this size.
    pub fn tuned(
        device: &Device,
        weights: &Weights,
        lanes: u32,
        arena_bytes: usize,
    ) -> Result<Self> {
        let config = weights.config.clone();
        let kernels = Kernels::new(device, &config, lanes)?;
        let width = config.n_embd;
        let zeros = |count| device.zeros::<f32>(count);
        let mut arenas = Arenas::new(device, weights.count(), arena_bytes / 4)?;
        // The embeddings are more than some devices bind.
        let shard_rows = (arena_bytes / 4 / width / ALIGNED_ROWS).max(1) * ALIGNED_ROWS;
        let shards = weights
            .tokens
            .chunks(shard_rows * width)
            .map(|rows| arenas.place(rows))
            .collect::<Result<Vec<_>>>()?;
        let shards = || (0..).step_by(shard_rows).zip(&shards);
        let positions = arenas.place(&weights.positions)?;
        let last_norm = place(&mut arenas, &weights.last_norm)?;
        let state = device.zeros::<u32>(5)?;
        let tokens = device.zeros::<u32>(config.n_positions + 1)?;
        let logits = zeros(config.vocab_size)?;
        let stream = zeros(width)?;
        let normal = zeros(width)?;
        let attended = zeros(width)?;
        let queries = zeros(3 * width)?;
        let scores = zeros(config.n_head * config.n_positions)?;
        let wide = zeros(config.n_inner.unwrap_or(4 * width))?;

        let step = device.record(|commands| {
            for (first, shard) in shards() {
                commands.launch(
                    &kernels.embed,
                    Grid::threads(width),
                    (&state, &tokens, shard, &positions, &stream, first as u32),
                )?;
            }
            for block in &weights.blocks {
                let block = place_block(&mut arenas, block)?;
                let cache = zeros(2 * width * config.n_positions)?;
                kernels.normalise(commands, &block.first_norm, &stream, &normal)?;
                kernels.project(commands, &block.attention, &normal, &queries, STORE)?;
                commands.launch(
                    &kernels.attend,
                    Grid::groups(config.n_head),
                    (&state, &queries, &attended, &cache, &scores),
                )?;
                kernels.project(commands, &block.mix, &attended, &stream, ADD)?;
                kernels.normalise(commands, &block.second_norm, &stream, &normal)?;
                kernels.project(commands, &block.widen, &normal, &wide, GELU)?;
                kernels.project(commands, &block.narrow, &wide, &stream, ADD)?;
            }
            kernels.normalise(commands, &last_norm, &stream, &normal)?;
            for (first, shard) in shards() {
                let rows = shard.len() / width;
                let no_biases = zeros(0)?;
                let args = (shard, &no_biases, &normal, &logits.slice(first..first + rows)?, STORE);
                commands.launch_indirect(
                    &kernels.project,
                    &state,
                    Grid::threads(rows * kernels.lanes),
                    args,
                )?;
            }
            commands.launch(&kernels.choose, Grid::groups(1), (&state, &tokens, &logits))
        })?;
        Ok(Self { config, queue: device.queue(), step, state, tokens, logits })
    }

    /// Starts on a prompt, and gives the likeliest tokens after it until the model's positions run out.
    pub fn generate(
        &mut self,
        prompt: &[u32],
    ) -> anyhow::Result<impl Iterator<Item = Result<u32>>> {
        self.config.check(prompt)?;
        let Self { queue, step, state, tokens, config, .. } = &*self;
        let given = prompt.len();
        queue.write(&tokens.slice(..given)?, prompt)?;
        queue.write(state, &[if given == 1 { u32::MAX } else { 0 }, 1, 1, 0, given as u32])?;
        (1..given).try_for_each(|_| queue.replay(step))?;
        queue.wait()?;
        Ok((given..=config.n_positions).map(|position| {
            queue.replay(step)?;
            Ok(queue.read(&tokens.slice(position..=position)?)?[0])
        }))
    }

    /// The scores that the last token was chosen by.
    pub fn logits(&self) -> Result<Vec<f32>> {
        self.queue.read(&self.logits)
    }
}
