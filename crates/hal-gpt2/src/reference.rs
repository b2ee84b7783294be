//! GPT-2 on the CPU, in `f64` and with the weights as their file has them. It shares no arithmetic with
//! the kernels, and is what they must agree with.

use std::f64::consts::FRAC_2_PI;

use crate::Weights;
use crate::weights::Affine;

/// The plain implementation.
#[derive(Debug)]
pub struct Reference<'a> {
    weights: &'a Weights,
    /// For each block and position: the queries, keys and values.
    history: Vec<Vec<Vec<f64>>>,
    position: usize,
}

fn dot<T: Copy + Into<f64>>(a: &[f64], b: &[T]) -> f64 {
    a.iter().zip(b).map(|(a, &b)| a * b.into()).sum()
}

fn add<T: Copy + Into<f64>>(sum: &mut [f64], factor: f64, term: &[T]) {
    sum.iter_mut().zip(term).for_each(|(sum, &term)| *sum += factor * term.into());
}

fn linear(layer: &Affine, input: &[f64]) -> Vec<f64> {
    let mut output: Vec<f64> = layer.biases.iter().map(|&bias| bias.into()).collect();
    input
        .iter()
        .zip(layer.weights.chunks(output.len()))
        .for_each(|(&factor, row)| add(&mut output, factor, row));
    output
}

fn norm(layer: &Affine, input: &[f64], epsilon: f32) -> Vec<f64> {
    let count = input.len() as f64;
    let squares = dot(input, input);
    let mean = input.iter().sum::<f64>() / count;
    let deviation = (squares / count - mean * mean + f64::from(epsilon)).sqrt();
    let each = input.iter().zip(&layer.weights).zip(&layer.biases);
    each.map(|((x, &gain), &bias)| (x - mean) / deviation * f64::from(gain) + f64::from(bias))
        .collect()
}

fn attention(history: &[Vec<f64>], width: usize, heads: usize) -> Vec<f64> {
    let mut output = vec![0.0; width];
    let size = width / heads;
    for (head, output) in output.chunks_mut(size).enumerate() {
        let part = |position: usize, which: usize| {
            &history[position][which * width + head * size..][..size]
        };
        let score =
            |position| dot(part(history.len() - 1, 0), part(position, 1)) / (size as f64).sqrt();
        let scores: Vec<_> = (0..history.len()).map(score).collect();
        let max_score = scores.iter().copied().fold(f64::MIN, f64::max);
        let total: f64 = scores.iter().map(|score| (score - max_score).exp()).sum();
        scores.iter().enumerate().for_each(|(position, score)| {
            add(output, (score - max_score).exp() / total, part(position, 2))
        });
    }
    output
}

impl<'a> Reference<'a> {
    /// The scores of all tokens at each of the choices that led from `prompt` to `continuation`.
    pub fn scores(
        weights: &'a Weights,
        prompt: &[u32],
        continuation: &[u32],
    ) -> anyhow::Result<Vec<Vec<f64>>> {
        let Some((_, all_but_last)) = continuation.split_last() else { return Ok(Vec::new()) };
        let tokens = [prompt, all_but_last].concat();
        weights.config.check(prompt).and_then(|()| weights.config.check(&tokens))?;
        let mut model =
            Self { weights, history: vec![Vec::new(); weights.blocks.len()], position: 0 };
        let outputs = Vec::from_iter(tokens.iter().map(|&token| model.step(token)));
        let scores_of = |output: &Vec<f64>| {
            weights.tokens.chunks(output.len()).map(|it| dot(output, it)).collect()
        };
        Ok(outputs[outputs.len() - continuation.len()..].iter().map(scores_of).collect())
    }

    /// The most by which a chosen token's score falls short of the best. It is zero if each was the likeliest.
    pub fn shortfall(scores: &[Vec<f64>], continuation: &[u32]) -> f64 {
        let of_choice = |(scores, &token): (&Vec<f64>, &u32)| {
            let chosen = scores.get(token as usize).unwrap_or(&f64::NEG_INFINITY);
            scores.iter().fold(0.0, |most, score| (score - chosen).max(most))
        };
        scores.iter().zip(continuation).map(of_choice).fold(0.0, f64::max)
    }

    fn step(&mut self, token: u32) -> Vec<f64> {
        let Weights { config, tokens, positions, blocks, last_norm } = self.weights;
        let width = config.n_embd;
        let epsilon = config.layer_norm_epsilon;
        let mut stream = vec![0.0; width];
        add(&mut stream, 1.0, &tokens[token as usize * width..]);
        add(&mut stream, 1.0, &positions[self.position * width..]);
        for (block, history) in blocks.iter().zip(&mut self.history) {
            history.push(linear(&block.attention, &norm(&block.first_norm, &stream, epsilon)));
            add(&mut stream, 1.0, &linear(&block.mix, &attention(history, width, config.n_head)));
            let mut wide = linear(&block.widen, &norm(&block.second_norm, &stream, epsilon));
            wide.iter_mut().for_each(|x| {
                *x *= 0.5 + 0.5 * (FRAC_2_PI.sqrt() * (*x + 0.044_715 * x.powi(3))).tanh()
            });
            add(&mut stream, 1.0, &linear(&block.narrow, &wide));
        }
        self.position += 1;
        norm(last_norm, &stream, epsilon)
    }
}
