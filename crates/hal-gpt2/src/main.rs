//! Continues a text with GPT-2.

#![forbid(unsafe_code)]

mod hub;

use std::io::{self, Write};
use std::time::Instant;

use anyhow::{Context, Error, Result, ensure};
use clap::Parser;
use hal_gpt2::{Model, Precision, Reference, Weights};
use tokenizers::Tokenizer;

use crate::hub::read;

/// Continues a text with GPT-2's likeliest tokens.
#[derive(Parser)]
#[command(bin_name = "cargo xtask gpt2")]
struct Options {
    #[arg(default_value = "The best way to learn a new language is")]
    prompt: String,
    /// A name on Hugging Face, or a folder with config.json, tokenizer.json and model.safetensors
    #[arg(long, default_value = "distilbert/distilgpt2")]
    model: String,
    /// The most tokens to add
    #[arg(long, default_value_t = 40)]
    tokens: usize,
    /// BACKEND or BACKEND:INDEX [default: the best device]
    #[arg(long, value_name = "ID")]
    device: Option<String>,
    /// What the weights are kept as [default: f16 on a GPU, and otherwise f32]
    #[arg(long, value_name = "TYPE")]
    weights: Option<Precision>,
    /// Fail unless a plain implementation on the CPU gives the same tokens; with f16, or scores them within 0.1 of its own
    #[arg(long)]
    check: bool,
}

fn main() -> Result<()> {
    let Options { prompt, model, tokens: count, device, weights: precision, check } =
        Options::parse();
    let backends = hal_examples::backends();
    let device = device.map_or_else(|| backends.open_best(), |id| backends.open(&id))?;
    let weights = Weights::parse(
        &String::from_utf8(read(&model, "config.json")?)?,
        &read(&model, "model.safetensors")?,
    )?;
    let tokenizer = Tokenizer::from_bytes(read(&model, "tokenizer.json")?)
        .map_err(Error::from_boxed)
        .context("tokenizer.json cannot be read")?;
    let mut given =
        tokenizer.encode(&*prompt, false).map_err(Error::from_boxed)?.get_ids().to_vec();
    let end = weights.config.eos_token_id;
    // The token that ends one text also starts the next.
    given.extend(end.filter(|_| prompt.is_empty()));

    let precision = precision.unwrap_or_else(|| Precision::for_device(&device));
    let mut model = Model::new(&device, &weights, precision)?;
    let mut made = Vec::new();
    let mut text = tokenizer.decode_stream(true);
    let mut out = io::stdout();
    let tokens = model.generate(&given)?;
    let start = Instant::now();
    write!(out, "{prompt}")?;
    for token in tokens.take(count) {
        let token = *made.push_mut(token?);
        write!(out, "{}", text.step(token).map_err(Error::from_boxed)?.unwrap_or_default())?;
        out.flush()?;
        if Some(token) == end {
            break;
        }
    }
    writeln!(out)?;
    let rate = made.len() as f64 / start.elapsed().as_secs_f64();
    eprintln!(
        "{} tokens on {} ({}) with {precision:?} weights: {rate:.1} tokens per second",
        made.len(),
        device.id(),
        device.name()
    );
    if check {
        let shortfall = Reference::shortfall(&Reference::scores(&weights, &given, &made)?, &made);
        let allowed = if precision == Precision::F16 { 0.1 } else { 0.0 };
        ensure!(
            shortfall <= allowed,
            "of the tokens {made:?}, one scores {shortfall} below the CPU's choice"
        );
        if shortfall == 0.0 {
            eprintln!("they agree with the CPU");
        } else {
            eprintln!("each scores within {shortfall:.3} of the CPU's choice");
        }
    }
    Ok(())
}
