//! The comparisons. Every result is checked, the peer's too.

use std::time::Duration;

use anyhow::{Result, ensure};
use hal_core::{Backends, Buffer, Device};
use hal_library::test_words;
use hal_matmul::half::f16;
use hal_matmul::{Choice, Factor, Matmul, Matrix};
use hal_scan::{Operator, Scan};
use hal_sort::Sorter;

use crate::cub::Cub;
use crate::cublas::Cublas;
use crate::timing::{device_times, is_stand_in};

/// One comparison.
#[derive(Debug)]
pub struct Race {
    /// It is `work/peer`.
    pub name: String,
    /// Our time, and the peer's.
    pub times: [Duration; 2],
}

/// The comparisons on one GPU. Each tunes our side first, as the vendor has tuned its own.
#[derive(Debug)]
pub struct Races {
    cuda: Device,
    /// The same GPU through Vulkan.
    vulkan: Option<Device>,
}

fn race(work: &str, device: &Device, peer: &str, times: [Duration; 2]) -> Race {
    Race { name: format!("{work}.{}/{peer}", device.adapter().backend()), times }
}

impl Races {
    /// On the stand-in they are small.
    pub fn on(cuda: &Device) -> Self {
        let adapters = Backends::new().with(hal_vulkan::Vulkan).survey().adapters;
        let same = adapters.iter().find(|adapter| adapter.description().name == cuda.name());
        Self { cuda: cuda.clone(), vulkan: same.and_then(|adapter| adapter.open().ok()) }
    }

    /// The CUDA device.
    pub fn device(&self) -> &Device {
        &self.cuda
    }

    fn devices(&self) -> impl Iterator<Item = &Device> {
        [&self.cuda].into_iter().chain(&self.vulkan)
    }

    fn choice(&self) -> Choice<'static> {
        if is_stand_in(&self.cuda) { Choice::First } else { Choice::Fastest }
    }

    fn words(&self) -> Vec<u32> {
        test_words(1).take(if is_stand_in(&self.cuda) { 20_000 } else { 1 << 26 }).collect()
    }

    /// Products of `f16` at 4096³ and 512³, one of `f32`, and a matrix times a vector.
    pub fn matmul(&self) -> Result<Vec<Race>> {
        let Some(cublas) = Cublas::open(self.cuda.queue())? else {
            eprintln!("SKIPPED: the comparison with cuBLAS, which is not on the library path");
            return Ok(Vec::new());
        };
        let shrink = if is_stand_in(&self.cuda) { 32 } else { 1 };
        let [large, small, long] = [4096, 512, 16384].map(|side| side / shrink);
        let halves = Matmul::<f16>::with_choice(&self.cuda, self.choice())?;
        let singles = Matmul::<f32>::with_choice(&self.cuda, self.choice())?;
        let timed = [
            ("matmul", self.time_product(&cublas, &halves, [large; 3], f16::from_f32)?),
            ("matmul_f32", self.time_product(&cublas, &singles, [large; 3], |it| it)?),
            ("matmul_512", self.time_product(&cublas, &halves, [small; 3], f16::from_f32)?),
            (
                "matmul_vector",
                self.time_product(&cublas, &halves, [long / 2, 1, long], f16::from_f32)?,
            ),
        ];
        Ok(timed.map(|(work, times)| race(work, &self.cuda, "cublas", times)).into())
    }

    fn time_product<T: Factor<Sum = f32>>(
        &self,
        cublas: &Cublas,
        matmul: &Matmul<T>,
        [m, n, k]: [usize; 3],
        convert: fn(f32) -> T,
    ) -> Result<[Duration; 2]>
    where
        f32: hal_matmul::Output<T>,
    {
        // Sums of these integers are exact, in any order.
        let numbers = |seed, count| {
            Vec::from_iter(test_words(seed).take(count).map(|it| (it % 63) as f32 - 31.0))
        };
        let [left, right] = [numbers(1, m * k), numbers(2, k * n)];
        let upload = |numbers: &[f32]| {
            self.cuda.upload(&Vec::from_iter(numbers.iter().copied().map(convert)))
        };
        let [a, b] = [upload(&left)?, upload(&right)?];
        let [ours, theirs] = [self.cuda.zeros::<f32>(m * n)?, self.cuda.zeros(m * n)?];
        let queue = self.cuda.queue();
        let factors = [Matrix::new(&a, [m, k]), Matrix::new(&b, [k, n])];
        let c = Matrix::new(&ours, [m, n]);
        let times = device_times([
            (&queue, &|| Ok(matmul.multiply(&queue, &factors[0], &factors[1], &c)?)),
            (&queue, &|| cublas.multiply([&a, &b], &theirs, [m, n, k])),
        ])?;

        let found = queue.read(&ours)?;
        ensure!(
            found == queue.read(&theirs)?,
            "our product of {m}x{n}x{k} differs from that of cuBLAS"
        );
        for index in test_words(3).take(256).map(|word| word as usize % found.len()) {
            let exact: f32 = (0..k)
                .map(|along| left[index / n * k + along] * right[along * n + index % n])
                .sum();
            ensure!(found[index] == exact, "the product of {m}x{n}x{k} is wrong at {index}");
        }
        Ok(times)
    }

    /// An exclusive sum of 2²⁶ words.
    pub fn scan(&self) -> Result<Vec<Race>> {
        let words = self.words();
        let exact = exclusive_sums(&words);
        let queue = self.cuda.queue();
        let [their_input, theirs] = [self.cuda.upload(&words)?, self.cuda.zeros(words.len())?];
        let Some(cub) = Cub::open(&queue, "peer_scan", [&their_input, &theirs])? else {
            return Ok(Vec::new());
        };
        let mut races = Vec::new();
        for device in self.devices() {
            let scan = Scan::<u32>::with_choice(device, Operator::Sum, self.choice())?;
            let [input, ours] = [device.upload(&words)?, device.zeros(words.len())?];
            let our_queue = device.queue();
            let times = device_times([
                (&our_queue, &|| Ok(scan.exclusive(&our_queue, &input, &ours)?)),
                (&queue, &|| cub.run(&queue).map(drop)),
            ])?;
            check("scan", [&ours, &theirs], &exact)?;
            eprintln!(
                "a scan takes {} bytes of scratch, and CUB's {}",
                scan.scratch().bytes(),
                cub.scratch.len()
            );
            races.push(race("scan", device, "cub", times));
        }
        Ok(races)
    }

    /// A sort of 2²⁶ random keys. Each side copies them in first, and the time of that is taken off.
    pub fn sort(&self) -> Result<Vec<Race>> {
        let words = self.words();
        let mut exact = words.clone();
        exact.sort_unstable();
        let queue = self.cuda.queue();
        let their_input = self.cuda.upload(&words)?;
        let [theirs, spare] = [self.cuda.zeros(words.len())?, self.cuda.zeros(words.len())?];
        let Some(cub) = Cub::open(&queue, "peer_sort", [&theirs, &spare])? else {
            return Ok(Vec::new());
        };
        let mut races = Vec::new();
        for device in self.devices() {
            let sorter = Sorter::with_choice(device, self.choice())?;
            let [input, ours] = [device.upload(&words)?, device.zeros(words.len())?];
            let our_queue = device.queue();
            let our_copy = || Ok(our_queue.copy(&input, &ours)?);
            let their_copy = || Ok(queue.copy(&their_input, &theirs)?);
            let copies = device_times([(&our_queue, &our_copy), (&queue, &their_copy)])?;
            let totals = device_times([
                (&our_queue, &|| our_copy().and_then(|()| Ok(sorter.sort(&our_queue, &ours)?))),
                (&queue, &|| their_copy().and_then(|()| cub.run(&queue).map(drop))),
            ])?;
            check("sort", [&ours, &theirs], &exact)?;
            let their_bytes = cub.scratch.byte_len() + spare.byte_len();
            eprintln!(
                "a sort takes {} bytes of scratch, and CUB's {their_bytes}",
                sorter.scratch().bytes()
            );
            races.push(race(
                "sort",
                device,
                "cub",
                [0, 1].map(|side| totals[side].saturating_sub(copies[side])),
            ));
        }
        Ok(races)
    }
}

fn check(work: &str, results: [&Buffer<u32>; 2], exact: &[u32]) -> Result<()> {
    for (side, result) in ["our", "CUB's"].into_iter().zip(results) {
        ensure!(result.device().queue().read(result)? == exact, "{side} {work} is wrong");
    }
    Ok(())
}

/// What an exclusive scan must give.
pub fn exclusive_sums(words: &[u32]) -> Vec<u32> {
    words
        .iter()
        .scan(0u32, |sum, word| Some(std::mem::replace(sum, sum.wrapping_add(*word))))
        .collect()
}
