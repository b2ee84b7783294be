//! WGSL means the same everywhere. Expected values come from its specification and from the CPU.

pub(super) mod bounds;
pub(super) mod doubles;
pub(super) mod features;
pub(super) mod floats;
pub(super) mod flow;
pub(super) mod integers;
pub(super) mod language;
pub(super) mod layout;
pub(super) mod matrices;
pub(super) mod narrow;
mod numbers;
pub(super) mod printing;
pub(super) mod tiles;
pub(super) mod values;
pub(super) mod wide_accesses;
pub(super) mod workgroups;

use hal_core::{BackendError, Grid, Kernel};

use crate::check::{Checked, Failure, same};
use crate::context::Context;

/// `u`, `i` and `f` give back their argument, in a way that no compiler can see through.
const PRELUDE: &str = "
    @group(0) @binding(0) var<storage> zero: u32;
    @group(0) @binding(1) var<storage, read_write> output: array<u32>;
    var<private> cursor: u32;
    fn u(x: u32) -> u32 { return x ^ zero; }
    fn i(x: i32) -> i32 { return x ^ i32(zero); }
    fn f(x: f32) -> f32 { return bitcast<f32>(bitcast<u32>(x) ^ zero); }
    fn put(x: u32) { output[cursor] = x ^ zero; cursor++; }";

/// It takes `zero` and `output`.
fn kernel(cx: &Context, declarations: &str, body: &str) -> Result<Kernel, BackendError> {
    cx.kernel(&format!(
        "{declarations}\n{PRELUDE}\n@compute @workgroup_size(1) fn main() {{\n{body}\n}}"
    ))
}

/// Runs `body` on one thread, and returns the first `count` words that it `put`.
fn run(cx: &Context, declarations: &str, body: &str, count: usize) -> Checked<Vec<u32>> {
    let kernel = kernel(cx, declarations, body)?;
    let output = cx.zeros(count)?;
    cx.queue.launch(&kernel, Grid::groups(1), (&cx.zeros(1)?, &output))?;
    Ok(cx.queue.read(&output)?)
}

/// Checks all that `body` `put`s.
#[track_caller]
fn puts(cx: &Context, declarations: &str, body: &str, expected: &[u32]) -> Checked {
    const END: u32 = 0xe0d;
    same(
        &run(cx, declarations, &format!("{body} put({END});"), expected.len() + 1)?,
        &[expected, &[END]].concat(),
    )
}

/// Evaluates scalar and vector expressions, with each component turned into a word by `as_word`.
#[track_caller]
fn evaluate<T: Copy + std::fmt::Debug>(
    cx: &Context,
    declarations: &str,
    table: &[(&str, &[T])],
    as_word: fn(&str) -> String,
    judge: impl Fn(u32, T) -> Result<(), String>,
) -> Checked {
    let statements = table.iter().map(|(expression, expected)| {
        let component = |index| {
            if expected.len() == 1 { "value".to_owned() } else { format!("value[{index}]") }
        };
        let puts: String = (0..expected.len())
            .map(|index| format!("put({}); ", as_word(&component(index))))
            .collect();
        format!("{{ let value = {expression}; {puts}}}\n")
    });
    let cells = table.iter().flat_map(|(expression, expected)| {
        expected.iter().enumerate().map(move |cell| (expression, cell))
    });
    let words = run(cx, declarations, &statements.collect::<String>(), cells.clone().count())?;
    for (word, (expression, (index, &expected))) in words.into_iter().zip(cells) {
        if let Err(found) = judge(word, expected) {
            return Err(Failure::here(format!(
                "component {index} of `{expression}` is {found}, not {expected:?}"
            )));
        }
    }
    Ok(())
}

/// Expressions of integers or truth values, compared in their low 32 bits.
#[track_caller]
fn exactly(cx: &Context, declarations: &str, table: &[(&str, &[i64])]) -> Checked {
    evaluate(
        cx,
        declarations,
        table,
        |value| format!("u32({value})"),
        |word, expected| {
            if word == expected as u32 { Ok(()) } else { Err(format!("{word} ({})", word as i32)) }
        },
    )
}

/// Expressions of floats, which may be off by `tolerance` times the greater of one and their size.
#[track_caller]
fn nearly(cx: &Context, declarations: &str, tolerance: f64, table: &[(&str, &[f64])]) -> Checked {
    evaluate(
        cx,
        declarations,
        table,
        |value| format!("bitcast<u32>(f32({value}))"),
        |word, expected| {
            let found = f64::from(f32::from_bits(word));
            if (found - expected).abs() <= tolerance * expected.abs().max(1.0) {
                Ok(())
            } else {
                Err(found.to_string())
            }
        },
    )
}
