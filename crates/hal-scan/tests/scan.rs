//! Every form of result is that of a plain loop, on every backend and in every variant.

use std::array;
use std::fmt::Debug;

use hal_core::{Buffer, Device, ErrorKind, Features, Pod, Result};
use hal_scan::{Choice, Element, Operator, Scan, Select};
use hal_test_support::{quick_or_long, seeds};
use hal_tests::{checking_devices, sanitizer, unaligned};

/// The items of a workgroup, by variant, where those have one word and two.
const TILES: [(&str, [usize; 2]); 3] =
    [("gpu", [7936, 3840]), ("cpu", [65537, 32767]), ("plain", [1920, 896])];

fn tiles_of(variant: &str) -> [usize; 2] {
    TILES.iter().find(|(name, _)| *name == variant).map_or([0; 2], |&(_, tiles)| tiles)
}

#[derive(Clone, Copy)]
struct Monoid<T> {
    identity: T,
    combine: fn(T, T) -> T,
}

/// The inclusive scan, the exclusive one, and the total of each segment.
fn folds<T: Copy>(monoid: Monoid<T>, items: &[T], heads: &[u32]) -> [Vec<T>; 3] {
    let [mut inclusive, mut exclusive, mut totals] = [Vec::new(), Vec::new(), Vec::new()];
    for (index, &item) in items.iter().enumerate() {
        if index == 0 || heads.get(index).is_some_and(|&head| head != 0) {
            totals.push(monoid.identity);
        }
        let last = totals.len() - 1;
        exclusive.push(totals[last]);
        totals[last] = (monoid.combine)(totals[last], item);
        inclusive.push(totals[last]);
    }
    [inclusive, exclusive, totals]
}

/// Checks all six forms. About one item in `spacing` is a head.
fn check<T: Pod + PartialEq + Debug>(
    scan: &Scan<T>,
    device: &Device,
    monoid: Monoid<T>,
    items: &[T],
    spacing: u32,
) -> Result<()> {
    let mut dice = fastrand::Rng::with_seed(items.len() as u64);
    let heads: Vec<u32> =
        items.iter().map(|_| if dice.u32(..spacing) == 0 { dice.u32(1..) } else { 0 }).collect();
    let queue = device.queue();
    let input = device.upload(items)?;
    let flags = device.upload(&heads)?;
    let output = device.zeros(items.len())?;
    let expect = |form: &str, found: &Buffer<T>, exact: &[T]| {
        let found = queue.read(found)?;
        let wrong = (0..exact.len()).find(|&index| found[index] != exact[index]);
        assert_eq!(
            wrong.map(|at| (at, found[at], exact[at])),
            None,
            "{form} of {} by {scan:?}",
            items.len()
        );
        Result::Ok(())
    };

    let [inclusive, exclusive, total] = folds(monoid, items, &[]);
    scan.inclusive(&queue, &input, &output)?;
    expect("inclusive", &output, &inclusive)?;
    scan.exclusive(&queue, &input, &output)?;
    expect("exclusive", &output, &exclusive)?;
    let one = device.zeros(1)?;
    scan.reduce(&queue, &input, &one)?;
    expect("total", &one, &[total.first().copied().unwrap_or(monoid.identity)])?;

    let [inclusive, exclusive, totals] = folds(monoid, items, &heads);
    scan.segmented_inclusive(&queue, &input, &flags, &output)?;
    expect("segmented inclusive", &output, &inclusive)?;
    scan.segmented_exclusive(&queue, &input, &flags, &output)?;
    expect("segmented exclusive", &output, &exclusive)?;
    let count = device.upload(&[7])?;
    scan.segmented_reduce(&queue, &input, &flags, &output, &count)?;
    assert_eq!(queue.read(&count)?, [totals.len() as u32]);
    expect("totals", &output, &[&totals, &exclusive[totals.len()..]].concat())
}

fn random<T>(count: usize, mut item: impl FnMut(&mut fastrand::Rng) -> T) -> Vec<T> {
    let mut dice = fastrand::Rng::with_seed(!(count as u64));
    (0..count).map(|_| item(&mut dice)).collect()
}

const SUM: Monoid<u32> = Monoid { identity: 0, combine: u32::wrapping_add };

fn check_sizes(scan: &Scan<u32>, device: &Device) -> Result<()> {
    let tiles = tiles_of(scan.variant());
    let edges = tiles.into_iter().flat_map(|tile| [tile - 1, tile, tile + 1]);
    for count in [0, 1].into_iter().chain(edges) {
        check(scan, device, SUM, &random(count, |it| it.u32(..)), 50)?;
    }
    for seed in seeds(0..quick_or_long(2, 20)) {
        let mut dice = fastrand::Rng::with_seed(seed);
        let items = random(dice.usize(..4 * tiles[0]), |it| it.u32(..));
        check(scan, device, SUM, &items, [1, 9000][seed as usize % 2])?;
    }
    Ok(())
}

#[test]
fn every_size_and_form_on_every_backend() -> Result<()> {
    for device in checking_devices() {
        let scan = Scan::new(&device, Operator::Sum)?;
        let is_gpu = hal_core::DeviceClass::Cpu != device.description().class;
        assert_eq!(scan.variant() == "gpu", is_gpu, "{scan:?}");
        check_sizes(&scan, &device)?;
    }
    Ok(())
}

#[test]
fn the_plain_variant_is_right_under_the_sanitizer() -> Result<()> {
    let Some(device) = sanitizer(50) else { return Ok(()) };
    check_sizes(&Scan::with_choice(&device, Operator::Sum, Choice::Named("plain"))?, &device)
}

fn check_operator<T: Element>(
    device: &Device,
    operator: Operator,
    (identity, combine): (T, fn(T, T) -> T),
    item: impl FnMut(&mut fastrand::Rng) -> T,
) -> Result<()> {
    let scan = Scan::new(device, operator)?;
    let items = random(tiles_of(scan.variant())[0] + 9, item);
    check(&scan, device, Monoid { identity, combine }, &items, 7)
}

#[test]
fn every_operator_and_type() -> Result<()> {
    use Operator::*;

    // Each kernel costs the stand-in for HIP seconds to compile.
    for device in
        checking_devices().iter().filter(|it| quick_or_long(it.adapter().backend() != "hip", true))
    {
        let special = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY];
        let float =
            |it: &mut fastrand::Rng| special.get(it.usize(..20)).copied().unwrap_or(it.f32() - 0.5);
        check_operator(device, Product, (1, u32::wrapping_mul), |it| it.u32(..) | 1)?;
        check_operator(device, Min, (u32::MAX, u32::min), |it| it.u32(..))?;
        check_operator(device, Max, (0, u32::max), |it| it.u32(..))?;
        check_operator(device, Min, (i32::MAX, i32::min), |it| it.i32(..))?;
        check_operator(device, Max, (i32::MIN, i32::max), |it| it.i32(..))?;
        check_operator(device, And, (!0, |a, b| a & b), |it| it.u32(..) | it.u32(..))?;
        check_operator(device, Or, (0, |a, b| a | b), |it| it.i32(..) & it.i32(..))?;
        check_operator(device, Xor, (0, |a, b| a ^ b), |it| it.u32(..))?;
        check_operator(device, Min, (f32::INFINITY, f32::min), float)?;
        check_operator(device, Max, (f32::NEG_INFINITY, f32::max), float)?;
        check_operator(device, Product, (1.0, |a, b| a * b), |it| [1f32, -1.0][it.usize(..2)])?;
        if device.features().contains(Features::I64 | Features::F64) {
            check_operator(device, Min, (i64::MAX, i64::min), |it| it.i64(..))?;
            check_operator(device, Sum, (0.0, |a, b| a + b), |it| f64::from(it.i32(..)))?;
        }
        assert_eq!(Scan::<f32>::new(device, Xor).unwrap_err().kind(), ErrorKind::InvalidArgument);
    }
    Ok(())
}

#[test]
fn an_operator_of_ones_own_keeps_its_order() -> Result<()> {
    #[derive(Clone, Copy, Debug, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
    #[repr(C)]
    struct Affine {
        scale: u32,
        offset: u32,
        steps: f32,
    }
    let source = "
        struct Value { scale: u32, offset: u32, steps: f32 }
        fn identity() -> Value { return Value(1, 0, 0); }
        fn combine(f: Value, g: Value) -> Value {
            return Value(g.scale * f.scale, g.scale * f.offset + g.offset, f.steps + g.steps);
        }";
    let monoid = Monoid {
        identity: Affine { scale: 1, offset: 0, steps: 0.0 },
        combine: |f, g| Affine {
            scale: g.scale.wrapping_mul(f.scale),
            offset: g.scale.wrapping_mul(f.offset).wrapping_add(g.offset),
            steps: f.steps + g.steps,
        },
    };
    let module = hal_scan::custom_module::<Affine>(source)?;
    for device in checking_devices() {
        let scan = Scan::custom(&device, &module.program(&device))?;
        let items =
            random(12_000, |it| Affine { scale: it.u32(..) | 1, offset: it.u32(..), steps: 1.0 });
        check(&scan, &device, monoid, &items, 3000)?;
    }

    let Some(device) = sanitizer(90) else { return Ok(()) };
    let largest = hal_scan::custom_module::<[u32; 16]>(
        "alias Value = array<vec4u, 4>;
        fn identity() -> Value { return Value(); }
        fn combine(a: Value, b: Value) -> Value { return Value(a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3]); }",
    )?;
    let monoid = Monoid {
        identity: [0; 16],
        combine: |a, b| array::from_fn(|word| (SUM.combine)(a[word], b[word])),
    };
    let items = random(600, |it| [(); 16].map(|()| it.u32(..)));
    check(&Scan::custom(&device, &largest.program(&device))?, &device, monoid, &items, 100)?;

    let misfit = hal_scan::custom_module::<[u32; 4]>(source)?.program(&device);
    let error = Scan::<[u32; 4]>::custom(&device, &misfit).unwrap_err();
    assert!(error.to_string().contains("`Value` takes 12 bytes"), "{error}");
    Ok(())
}

#[test]
fn a_selection_keeps_records_in_order_and_counts_those_that_do_not_fit() -> Result<()> {
    for device in checking_devices() {
        let select = Select::new(&device)?;
        let queue = device.queue();
        let tile = tiles_of(select.variant())[0];
        for (length, kept_in_four) in [(0, 1), (1, 4), (tile, 0), (tile + 1, 4), (2 * tile - 1, 1)]
        {
            let records = random(length, |it| [it.u32(..), it.u32(..), it.u32(..4)]);
            let flags: Vec<u32> =
                records.iter().map(|it| if it[2] < kept_in_four { it[0] | 1 } else { 0 }).collect();
            let kept: Vec<_> = records.iter().copied().filter(|it| it[2] < kept_in_four).collect();
            let room = kept.len().min(tile);
            let arena = device.zeros(room + 2)?;
            let count = unaligned(&device, &[9])?;
            let output = arena.slice(1..=room)?;
            select.flagged(
                &queue,
                &unaligned(&device, &records)?,
                &unaligned(&device, &flags)?,
                &output,
                &count,
            )?;
            assert_eq!(queue.read(&count)?, [kept.len() as u32]);
            assert!(
                queue.read(&arena)? == [&[[0; 3]], &kept[..room], &[[0; 3]]].concat(),
                "{length} on {device:?}"
            );
        }
    }
    Ok(())
}

#[test]
fn a_recording_gives_floats_the_same_bits_on_every_run() -> Result<()> {
    for device in hal_tests::devices() {
        let scan = Scan::<f32>::new(&device, Operator::Sum)?;
        let items = random(600_000, |it| it.f32() * 1e3 - 5e2);
        let input = device.upload(&items)?;
        let output = device.zeros(items.len())?;
        let recording = device.record(|commands| scan.inclusive(commands, &input, &output))?;
        let queue = device.queue();
        let run = || queue.replay(&recording).and_then(|()| queue.read(&output));
        let first = run()?;
        let exact: f64 = items.iter().copied().map(f64::from).sum();
        assert!((f64::from(first[items.len() - 1]) - exact).abs() < 5.0, "{scan:?}");
        for _ in 0..3 {
            assert!(run()? == first, "{scan:?}");
        }
    }
    Ok(())
}

#[test]
fn a_refused_call_writes_nothing() -> Result<()> {
    let Some(device) = sanitizer(90) else { return Ok(()) };
    let scan = Scan::<u32>::new(&device, Operator::Sum)?;
    let queue = device.queue();
    let arena = device.upload(&[1; 12])?;
    let [first, second, third] = [0, 4, 8].map(|start| arena.slice(start..start + 4).unwrap());
    let elsewhere = hal_tests::backends().open("sim")?.zeros(4)?;
    for (outcome, cause) in [
        (scan.inclusive(&queue, &first, &first), "the input and the output overlap"),
        (scan.inclusive(&queue, &first, &arena.slice(4..)?), "has 8 elements, and must have 4"),
        (scan.reduce(&queue, &first, &second), "must have 1"),
        (
            scan.segmented_exclusive(&queue, &first, &second, &second),
            "the flags and the output overlap",
        ),
        (scan.segmented_inclusive(&queue, &first, &third.slice(1..)?, &second), "flags has 3"),
        (
            scan.segmented_reduce(&queue, &first, &third, &second, &second.slice(3..)?),
            "the count and the output",
        ),
        (
            scan.segmented_reduce(&queue, &first, &third, &second, &elsewhere.slice(3..)?),
            "another device",
        ),
    ] {
        assert!(
            outcome.as_ref().is_err_and(|it| it.to_string().contains(cause)),
            "{outcome:?} is not {cause}"
        );
    }
    assert_eq!(queue.read(&arena)?, [1; 12]);
    Ok(())
}
