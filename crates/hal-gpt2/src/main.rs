//! Continues a text with GPT-2.

#![forbid(unsafe_code)]

mod hub;

use std::io::{self, Write};
use std::time::Instant;

use anyhow::{Context, Error, Result, ensure};
use clap::Parser;
use hal_gpt2::{Model, Reference, Weights};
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
    /// Fail unless a plain implementation on the CPU gives the same tokens
    #[arg(long)]
    check: bool,
}

fn main() -> Result<()> {
    let Options { prompt, model, tokens: count, device, check } = Options::parse();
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

    let mut model = Model::new(&device, &weights)?;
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
        "{} tokens on {} ({}): {rate:.1} tokens per second",
        made.len(),
        device.id(),
        device.name()
    );
    if check {
        let expected = Reference::generate(&weights, &given, made.len())?.0;
        ensure!(made == expected, "the tokens are {made:?}, and those of the CPU {expected:?}");
        eprintln!("they agree with the CPU");
    }
    Ok(())
}
