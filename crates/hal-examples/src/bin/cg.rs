//! Solves a diffusion problem by conjugate gradients in `f64`: `cg [SIDE]`, on 256 by 256 cells by default.
//!
//! Eight iterations are one recording, and the host checks for convergence between replays. Within one,
//! indirect launches do nothing after it.

use anyhow::{Context, ensure};
use bytemuck::{Pod, Zeroable};
use hal_core::{Device, Features, Grid, Result};

const TOLERANCE: f64 = 1e-10;
const ITERATIONS_PER_CHECK: usize = 8;

/// In compressed rows.
#[derive(Default)]
struct Matrix {
    row_starts: Vec<u32>,
    columns: Vec<u32>,
    entries: Vec<f64>,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct State {
    groups: [u32; 3],
    iterations: u32,
    squared_residual: f64,
    goal: f64,
}

fn solve(device: &Device, matrix: &Matrix, right: &[f64]) -> Result<(Vec<f64>, u32)> {
    let program = hal_core::include_bundle!("cg").program(device)?;
    let [multiply, find_step, advance, find_turn, redirect] =
        program.kernels(["multiply", "find_step", "advance", "find_turn", "redirect"])?;
    let starts = device.upload(&matrix.row_starts)?;
    let columns = device.upload(&matrix.columns)?;
    let entries = device.upload(&matrix.entries)?;
    let solution = device.zeros::<f64>(right.len())?;
    let product = device.zeros::<f64>(right.len())?;
    let residual = device.upload(right)?;
    let direction = device.upload(right)?;
    let groups = right.len().div_ceil(multiply.limits().max_block_threads as usize);
    let squared_residual = dot(right, right);
    let goal = TOLERANCE * TOLERANCE * squared_residual;
    let state = device.upload(&[State {
        groups: [groups as u32, 1, 1],
        iterations: 0,
        squared_residual,
        goal,
    }])?;
    let counts = state.cast::<u32>()?;
    let scalars = device.zeros::<f64>(2)?;
    let partials = device.zeros::<f64>(groups)?;
    let rows = Grid::groups(groups);
    let one = Grid::groups(1);
    let iterations = device.record(|commands| {
        (0..ITERATIONS_PER_CHECK).try_for_each(|_| {
            commands.launch_indirect(
                &multiply,
                &counts,
                rows,
                (&starts, &columns, &entries, &direction, &product, &partials),
            )?;
            commands.launch(&find_step, one, (&partials, &scalars, &state))?;
            commands.launch_indirect(
                &advance,
                &counts,
                rows,
                (&solution, &residual, &direction, &product, &partials, &scalars),
            )?;
            commands.launch(&find_turn, one, (&partials, &scalars, &state))?;
            commands.launch_indirect(&redirect, &counts, rows, (&residual, &direction, &scalars))
        })
    })?;
    let queue = device.queue();
    loop {
        queue.replay(&iterations)?;
        let State { groups: [groups, ..], iterations, .. } = queue.read(&state)?[0];
        if groups == 0 || iterations as usize > 2 * right.len() {
            return Ok((queue.read(&solution)?, iterations));
        }
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

impl Matrix {
    /// Each cell exchanges with its four neighbours at a rate of their own, and the edges are held at zero.
    fn diffusion(side: i64) -> Self {
        let mut matrix = Self { row_starts: vec![0], ..Self::default() };
        for (x, y) in (0..side * side).map(|cell| (cell % side, cell / side)) {
            let mut diagonal = 0.0;
            for (near_x, near_y) in [(x, y - 1), (x - 1, y), (x + 1, y), (x, y + 1)] {
                let rate =
                    2.0 + ((x + near_x) as f64 / 9.0).sin() * ((y + near_y) as f64 / 7.0).cos();
                diagonal += rate;
                if (0..side).contains(&near_x) && (0..side).contains(&near_y) {
                    matrix.columns.push((near_y * side + near_x) as u32);
                    matrix.entries.push(-rate);
                }
            }
            matrix.columns.push((y * side + x) as u32);
            matrix.entries.push(diagonal);
            matrix.row_starts.push(matrix.columns.len() as u32);
        }
        matrix
    }

    fn times(&self, vector: &[f64]) -> Vec<f64> {
        let term = |index: u32| {
            self.entries[index as usize] * vector[self.columns[index as usize] as usize]
        };
        self.row_starts.windows(2).map(|row| (row[0]..row[1]).map(term).sum()).collect()
    }

    /// Worked out anew, and not as the iteration carried it along.
    fn relative_residual(&self, solution: &[f64], right: &[f64]) -> f64 {
        let residual = plus(right, -1.0, &self.times(solution));
        (dot(&residual, &residual) / dot(right, right)).sqrt()
    }
}

fn plus(a: &[f64], factor: f64, b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a + factor * b).collect()
}

fn solve_on_cpu(matrix: &Matrix, right: &[f64]) -> (Vec<f64>, u32) {
    let mut solution = vec![0.0; right.len()];
    let mut residual = right.to_vec();
    let mut direction = right.to_vec();
    let mut squared = dot(right, right);
    let mut iterations = 0;
    let goal = TOLERANCE * TOLERANCE * squared;
    while squared > goal {
        let product = matrix.times(&direction);
        let step = squared / dot(&direction, &product);
        solution = plus(&solution, step, &direction);
        residual = plus(&residual, -step, &product);
        let before = std::mem::replace(&mut squared, dot(&residual, &residual));
        direction = plus(&residual, squared / before, &direction);
        iterations += 1;
    }
    (solution, iterations)
}

fn main() -> anyhow::Result<()> {
    let side = std::env::args().nth(1).map_or(Some(256), |side| side.parse().ok());
    let side = side
        .filter(|side| (1..=16_384).contains(side))
        .context("the argument is a side, from 1 to 16384")?;
    let right: Vec<_> = hal_examples::random_numbers((side * side) as usize, 5)
        .into_iter()
        .map(f64::from)
        .collect();
    let matrix = Matrix::diffusion(side);
    let (solution, cpu_iterations) = solve_on_cpu(&matrix, &right);
    let cpu_residual = matrix.relative_residual(&solution, &right);
    for device in hal_examples::devices()? {
        let id = device.id();
        let name = device.name();
        if !device.features().contains(Features::F64) {
            println!("{id} ({name}) is skipped: it has no f64");
            continue;
        }
        let (solution, iterations) = solve(&device, &matrix, &right)?;
        let residual = matrix.relative_residual(&solution, &right);
        let figures = format!(
            "a residual of {residual:.2e} after {iterations} iterations, against {cpu_residual:.2e} after {cpu_iterations}"
        );
        ensure!(residual <= 1.01 * cpu_residual.max(TOLERANCE), "{id} has {figures}");
        println!(
            "a solver of {} unknowns on {id} ({name}) agrees with the CPU: {figures}",
            right.len()
        );
    }
    Ok(())
}
