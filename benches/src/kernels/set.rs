//! The eight kernels, their inputs, and what the CPU says that they give.

use std::iter::repeat_with;

use anyhow::{Result, ensure};
use sha2::{Digest, Sha256};

/// At most about so many steps go into working out a kernel's answer. Past that it is sampled.
const CHECKING_STEPS: usize = 1 << 27;

pub struct Job {
    pub name: &'static str,
    pub wgsl: &'static str,
    /// The machine instruction that the hot loop has a fixed number of for each element, and that number.
    pub marker: (&'static str, f64),
    pub groups: [u32; 2],
    pub block: [u32; 2],
    /// The arguments: buffers that are read, the buffer that is written, and a value.
    pub inputs: Vec<Vec<u32>>,
    pub output: Vec<u32>,
    pub value: Vec<u32>,
    expected: Vec<(usize, u32)>,
    /// How far a float may be from the expected one. With zero, the words are equal.
    tolerance: f32,
}

macro_rules! job {
    ($name:literal, $marker:expr, $groups:expr, $block:expr) => {
        Job {
            name: $name,
            wgsl: include_str!(concat!("../../kernels/", $name, ".wgsl")),
            marker: $marker,
            groups: $groups.map(|count: usize| count as u32),
            block: $block,
            inputs: Vec::new(),
            output: Vec::new(),
            value: Vec::new(),
            expected: Vec::new(),
            tolerance: 0.0,
        }
    };
}

impl Job {
    /// `word` gives a word of the result in about `steps` steps.
    fn expect(mut self, steps: usize, word: impl Fn(usize) -> u32) -> Self {
        let stride = (self.output.len() * steps.max(8)).div_ceil(CHECKING_STEPS) | 1;
        self.expected = (0..self.output.len()).step_by(stride).map(|at| (at, word(at))).collect();
        self
    }

    pub fn check(&self, result: &[u32]) -> Result<()> {
        for &(at, wanted) in &self.expected {
            let error = (f32::from_bits(result[at]) - f32::from_bits(wanted)).abs();
            let name = self.name;
            let found = result[at];
            ensure!(
                found == wanted || error < self.tolerance,
                "{name}[{at}] is {found:#x}, not {wanted:#x}"
            );
        }
        Ok(())
    }
}

fn words(count: usize, seed: u64) -> Vec<u32> {
    let mut random = fastrand::Rng::with_seed(seed);
    repeat_with(|| random.u32(..)).take(count).collect()
}

/// Small whole numbers, whose sums are exact in any order.
fn floats(count: usize, seed: u64) -> Vec<f32> {
    words(count, seed).into_iter().map(|word| (word % 13) as f32 - 6.0).collect()
}

fn bits(floats: &[f32]) -> Vec<u32> {
    bytemuck::cast_slice(floats).to_vec()
}

/// Each is made when it is wanted. A scale of 1 suits a CPU, and 4 gives a GPU 16 times the work or more.
pub fn jobs(scale: usize) -> impl Iterator<Item = Job> {
    [saxpy, reduce, scan, histogram, matmul, stencil, nbody, sha256]
        .into_iter()
        .map(move |job| job(scale))
}

fn saxpy(scale: usize) -> Job {
    let n = scale * scale * 2_000_003;
    let x = floats(n, 1);
    let y = floats(n, 2);
    let value = vec![n as u32, 2.5f32.to_bits()];
    let job = job!("saxpy", ("FFMA", 1.0), [n.div_ceil(256), 1], [256, 1]);
    Job { inputs: vec![bits(&x)], output: bits(&y), value, ..job }
        .expect(1, |at| (2.5 * x[at] + y[at]).to_bits())
}

fn reduce(scale: usize) -> Job {
    let n = scale * scale * 2_000_003;
    let groups = scale * scale * 250;
    let numbers = floats(n, 3);
    let mut sums = vec![0.0; groups];
    numbers.iter().enumerate().for_each(|(at, number)| sums[at / 256 % groups] += number);
    let job = job!("reduce", ("LDG", 1.0), [groups, 1], [256, 1]);
    Job { inputs: vec![bits(&numbers)], output: vec![0; groups], value: vec![n as u32], ..job }
        .expect(1, |at| f32::to_bits(sums[at]))
}

fn scan(scale: usize) -> Job {
    let n = scale * scale * 250_003;
    let numbers = words(4 * n, 4);
    let mut sums = numbers.clone();
    for at in (0..sums.len()).filter(|at| at % 1024 != 0) {
        sums[at] = sums[at].wrapping_add(sums[at - 1]);
    }
    let job = job!("scan", ("STG", 0.25), [n.div_ceil(256), 1], [256, 1]);
    Job { inputs: vec![numbers], output: vec![0; 4 * n], value: vec![n as u32], ..job }
        .expect(1, |at| sums[at])
}

fn histogram(scale: usize) -> Job {
    let n = scale * scale * 500_003;
    let words = words(n, 5);
    let mut counts = [0; 256];
    words.iter().flat_map(|word| word.to_le_bytes()).for_each(|byte| counts[byte as usize] += 1);
    let job = job!("histogram", ("ATOMS", 1.0), [scale * scale * 60, 1], [256, 1]);
    Job { inputs: vec![words], output: vec![0; 256], value: vec![n as u32], ..job }
        .expect(1, |at| counts[at])
}

fn matmul(scale: usize) -> Job {
    let n = scale * scale * 128 + 128;
    let a = floats(n * n, 6);
    let b = floats(n * n, 7);
    let cell = |at: usize| (0..n).fold(0.0, |sum, k| sum + a[at / n * n + k] * b[k * n + at % n]);
    let job = job!("matmul", ("FFMA", 1.0), [n / 16; 2], [16, 16]);
    Job { inputs: vec![bits(&a), bits(&b)], output: vec![0; n * n], value: vec![n as u32], ..job }
        .expect(n, |at| f32::to_bits(cell(at)))
}

fn stencil(scale: usize) -> Job {
    let n = scale * 1250;
    let heat = floats(n * n, 8);
    let cell = |at: usize| {
        if [at % n, at / n].iter().all(|axis| (1..n - 1).contains(axis)) {
            0.5 * heat[at] + 0.125 * (heat[at - 1] + heat[at + 1] + heat[at - n] + heat[at + n])
        } else {
            0.0
        }
    };
    let job = job!("stencil", ("STG", 1.0), [n.div_ceil(32), n.div_ceil(8)], [32, 8]);
    Job { inputs: vec![bits(&heat)], output: vec![0; n * n], value: vec![n as u32], ..job }
        .expect(5, |at| cell(at).to_bits())
}

fn nbody(scale: usize) -> Job {
    let n = scale * scale * 2048;
    let unit = |word: u32| (word >> 8) as f32 / (1 << 24) as f32;
    let numbers: Vec<_> = words(4 * n, 9).into_iter().map(unit).collect();
    let bodies: Vec<_> = numbers.as_chunks::<4>().0.iter().map(|it| it.map(f64::from)).collect();
    let pull = |here: [f64; 4], axis: usize| {
        let by = |other: &[f64; 4]| {
            let square: f64 = (0..3).map(|axis| (other[axis] - here[axis]).powi(2)).sum();
            (other[axis] - here[axis]) * other[3] / (square + 0.01).sqrt().powi(3)
        };
        if axis == 3 { 0.0 } else { bodies.iter().map(by).sum::<f64>() as f32 }
    };
    let value = vec![n as u32];
    let tolerance = n as f32 * 1e-4;
    let job = job!("nbody", ("MUFU.RSQ", 1.0), [n / 128, 1], [128, 1]);
    Job { inputs: vec![bits(&numbers)], output: vec![0; 4 * n], value, tolerance, ..job }
        .expect(4 * n, |at| pull(bodies[at / 4], at % 4).to_bits())
}

fn sha256(scale: usize) -> Job {
    const BLOCKS: usize = 4;
    /// The last three words are the padding: a set bit, and the length.
    const WORDS: usize = 16 * BLOCKS - 3;

    let count = scale * scale * scale * 16_003;
    let mut padded = words(WORDS * count, 10);
    padded.extend([1 << 31, 0, 32 * WORDS as u32].into_iter().flat_map(|word| vec![word; count]));
    let digest = |message: usize| {
        let words = padded[message..].iter().step_by(count).take(WORDS);
        words.fold(Sha256::new(), |hash, word| hash.chain_update(word.to_be_bytes())).finalize()
    };
    let digests: Vec<_> = (0..count).map(digest).collect();
    let value = vec![count as u32, BLOCKS as u32];
    let job = job!("sha256", ("LDG", 16.0), [count.div_ceil(64), 1], [64, 1]);
    Job { inputs: vec![padded], output: vec![0; 8 * count], value, ..job }
        .expect(1, |at| u32::from_be_bytes(digests[at % count].as_chunks().0[at / count]))
}
