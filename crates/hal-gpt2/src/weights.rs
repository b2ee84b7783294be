//! A model's files.

use anyhow::{Context, Result, bail, ensure};
use safetensors::{Dtype, SafeTensors};

/// The most that the threads of the kernel `attend` hold.
const MAX_HEAD_SIZE: usize = 256;

/// The part of `config.json` that matters here.
#[derive(Clone, Debug, serde::Deserialize)]
#[allow(missing_docs)]
pub struct Config {
    pub n_embd: usize,
    pub n_head: usize,
    pub n_layer: usize,
    pub n_positions: usize,
    pub n_inner: Option<usize>,
    pub vocab_size: usize,
    pub layer_norm_epsilon: f32,
    pub activation_function: String,
    pub eos_token_id: Option<u32>,
    pub scale_attn_weights: Option<bool>,
    pub scale_attn_by_inverse_layer_idx: Option<bool>,
    pub tie_word_embeddings: Option<bool>,
}

/// A layer's weights, by input and then by output unless it is a norm, and its biases.
#[derive(Debug)]
pub(crate) struct Affine {
    pub(crate) weights: Vec<f32>,
    pub(crate) biases: Vec<f32>,
}

/// One block of the model, in the order that a token meets its parts.
#[derive(Debug)]
pub(crate) struct Block {
    pub(crate) first_norm: Affine,
    pub(crate) attention: Affine,
    pub(crate) mix: Affine,
    pub(crate) second_norm: Affine,
    pub(crate) widen: Affine,
    pub(crate) narrow: Affine,
}

/// A model on the host.
#[derive(Debug)]
pub struct Weights {
    /// Its shape.
    pub config: Config,
    pub(crate) tokens: Vec<f32>,
    pub(crate) positions: Vec<f32>,
    pub(crate) blocks: Vec<Block>,
    pub(crate) last_norm: Affine,
}

fn floats(file: &SafeTensors<'_>, name: &str, shape: &[usize]) -> Result<Vec<f32>> {
    let tensor = file.tensor(name).or_else(|_| file.tensor(&format!("transformer.{name}")));
    let tensor = tensor.with_context(|| format!("there is no tensor {name}"))?;
    ensure!(
        tensor.shape() == shape,
        "{name} has the shape {:?}, and the configuration asks for {shape:?}",
        tensor.shape()
    );
    let halves = tensor.data().as_chunks().0.iter().copied();
    Ok(match tensor.dtype() {
        Dtype::F32 => tensor.data().as_chunks().0.iter().copied().map(f32::from_le_bytes).collect(),
        Dtype::F16 => halves.map(|it| half::f16::from_le_bytes(it).into()).collect(),
        Dtype::BF16 => halves.map(|it| half::bf16::from_le_bytes(it).into()).collect(),
        other => bail!("{name} holds {other}, and not F32, F16 or BF16"),
    })
}

impl Weights {
    /// From the contents of `config.json` and `model.safetensors`.
    pub fn parse(config: &str, tensors: &[u8]) -> Result<Self> {
        let config: Config = serde_json::from_str(config.trim_start_matches('\u{feff}'))
            .context("config.json is not that of a GPT-2")?;
        let width = config.n_embd;
        let inner = config.n_inner.unwrap_or(config.n_embd.saturating_mul(4));
        ensure!(
            config.activation_function == "gelu_new",
            "the activation {} is not gelu_new",
            config.activation_function
        );
        let switches = [
            config.scale_attn_weights,
            config.tie_word_embeddings,
            config.scale_attn_by_inverse_layer_idx.map(|it| !it),
        ];
        ensure!(
            !switches.contains(&Some(false)),
            "config.json unties the embeddings, or scales attention unlike GPT-2"
        );
        ensure!(
            ![width, inner, config.vocab_size, config.n_positions].contains(&0)
                && width.is_multiple_of(config.n_head),
            "a size in config.json is zero, or the width is no multiple of the heads"
        );
        ensure!(
            width / config.n_head <= MAX_HEAD_SIZE,
            "the heads have more than {MAX_HEAD_SIZE} numbers each"
        );
        let file = SafeTensors::deserialize(tensors).context("model.safetensors cannot be read")?;
        let tokens = floats(&file, "wte.weight", &[config.vocab_size, width])?;
        let affine = |name: &str, shape: &[usize]| -> Result<_> {
            let biases = floats(&file, &format!("{name}.bias"), &shape[shape.len() - 1..])?;
            Ok(Affine { weights: floats(&file, &format!("{name}.weight"), shape)?, biases })
        };
        let block = |index| {
            let part = |name, shape: &[usize]| affine(&format!("h.{index}.{name}"), shape);
            Ok(Block {
                first_norm: part("ln_1", &[width])?,
                attention: part("attn.c_attn", &[width, 3 * width])?,
                mix: part("attn.c_proj", &[width, width])?,
                second_norm: part("ln_2", &[width])?,
                widen: part("mlp.c_fc", &[width, inner])?,
                narrow: part("mlp.c_proj", &[inner, width])?,
            })
        };
        Ok(Self {
            tokens,
            positions: floats(&file, "wpe.weight", &[config.n_positions, width])?,
            blocks: (0..config.n_layer).map(block).collect::<Result<_>>()?,
            last_norm: affine("ln_f", &[width])?,
            config,
        })
    }

    pub(crate) fn count(&self) -> usize {
        let parts = self.blocks.iter().flat_map(|it| {
            [&it.first_norm, &it.attention, &it.mix, &it.second_norm, &it.widen, &it.narrow]
        });
        let affine = parts.chain([&self.last_norm]).map(|it| it.weights.len() + it.biases.len());
        self.tokens.len() + self.positions.len() + affine.sum::<usize>()
    }
}

impl Config {
    /// Refuses a prompt that the model cannot take.
    pub(crate) fn check(&self, prompt: &[u32]) -> Result<()> {
        let length = prompt.len();
        let max_length = self.n_positions;
        ensure!(
            (1..=max_length).contains(&length),
            "the prompt has {length} tokens, and the model takes 1 to {max_length}"
        );
        ensure!(
            prompt.iter().all(|&token| (token as usize) < self.vocab_size),
            "a token of the prompt is not in the model's vocabulary"
        );
        Ok(())
    }
}
