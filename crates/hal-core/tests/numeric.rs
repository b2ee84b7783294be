//! The numeric policy, against recorded vectors and against exact arithmetic.

#![allow(clippy::unwrap_used, clippy::panic)]

use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use hal_core::{BackendError, BackendNumericPolicy, numeric};
use num_bigint::BigInt;
use num_rational::BigRational;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

const POLICY: BackendNumericPolicy = BackendNumericPolicy::new("toy");

struct CountErrors(Arc<AtomicUsize>);

impl<S: tracing::Subscriber> Layer<S> for CountErrors {
    fn on_event(&self, event: &tracing::Event<'_>, _: Context<'_, S>) {
        assert_eq!(*event.metadata().level(), tracing::Level::ERROR);
        let mut text = String::new();
        event.record(&mut |_: &tracing::field::Field, value: &dyn std::fmt::Debug| {
            text += &format!("{value:?}")
        });
        assert!(text.contains("toy size"), "{text}");
        self.0.fetch_add(1, Ordering::Relaxed);
    }
}

/// Calls a function by name, and returns its result as the vectors spell it, and how often it logged.
fn call(name: &str, arguments: &str) -> (String, usize) {
    fn next<T: FromStr>(arguments: &mut std::str::Split<'_, &str>) -> T {
        arguments.next().unwrap().parse().ok().unwrap()
    }
    let a = &mut arguments.split(", ");
    let show = |result: Result<u64, BackendError>| match result {
        Ok(value) => format!("Ok({value})"),
        Err(BackendError::InvalidProgram { fix, .. })
            if fix.starts_with("Fix:") && fix.contains("toy size") =>
        {
            "Err".to_owned()
        }
        Err(other) => panic!("{other:?}"),
    };
    macro_rules! plain {
        ($($method:ident($($argument:tt)*))*) => {
            match name {
                $(stringify!($method) => format!("{:?}", POLICY.$method($(plain!(@one $argument),)* "size")),)*
                _ => panic!("{name} is unknown"),
            }
        };
        (@one $argument:tt) => { next(a) };
    }
    let logs = Arc::new(AtomicUsize::new(0));
    let _guard = tracing::subscriber::set_default(
        tracing_subscriber::registry().with(CountErrors(logs.clone())),
    );
    let result = match name {
        "usize_to_u64" => show(POLICY.usize_to_u64(next(a), "size")),
        "u128_to_u64" => show(POLICY.u128_to_u64(next(a), "size")),
        "rounded_f64_to_u64" => show(POLICY.rounded_f64_to_u64(next(a), "size")),
        "align_up_u64" => show(POLICY.align_up_u64(next(a), next(a), next(a), "size")),
        "align_up_usize" => {
            show(POLICY.align_up_usize(next(a), next(a), next(a), "size").map(|value| value as u64))
        }
        "checked_ceil_div_u64" => format!("{:?}", POLICY.checked_ceil_div_u64(next(a), next(a))),
        "checked_dim_product_u64" => {
            format!("{:?}", POLICY.checked_dim_product_u64([next(a), next(a), next(a)]))
        }
        "checked_dim_product_u32" => {
            format!("{:?}", POLICY.checked_dim_product_u32([next(a), next(a), next(a)]))
        }
        "checked_compose_basis_points_u64" => {
            format!("{:?}", numeric::checked_compose_basis_points_u64(next(a), next(a)))
        }
        "weighted_u64_by_basis_points_u128" => {
            numeric::weighted_u64_by_basis_points_u128(next(a), next(a)).to_string()
        }
        _ => plain! {
            ratio_basis_points_u64(_ _ _) ratio_basis_points_u64_wide(_ _ _) ratio_parts_per_million_u64(_ _ _)
            compose_basis_points_u32(_ _) scale_u64_by_basis_points_round_clamped(_ _ _ _)
            scale_u64_by_basis_points_floor_min(_ _ _) finite_f64_to_u32_trunc(_) finite_f64_to_u32_round(_)
            finite_f64_ratio_basis_points_trunc(_ _ _ _) finite_f64_ratio_basis_points_round(_ _ _ _)
            finite_f64_unit_basis_points_trunc(_ _)
        },
    };
    (result, logs.load(Ordering::Relaxed))
}

#[test]
fn every_vector_gives_its_preferred_answer() {
    let rows: Vec<_> = include_str!("data/numeric_vectors.tsv").lines().skip(1).collect();
    assert_eq!(rows.len(), 517);
    for row in rows {
        let [name, arguments, result, logs, _, preferred, note] =
            row.split('\t').collect::<Vec<_>>()[..]
        else {
            panic!("{row}")
        };
        let expected = if preferred == "-" { result } else { preferred };
        let expected = if expected.starts_with("Err") { "Err" } else { expected };
        let logs =
            if note.contains("spurious") { 0 } else { logs.parse::<usize>().unwrap().min(1) };
        assert_eq!(call(name, arguments), (expected.to_owned(), logs), "{row}");
    }
}

/// An integer of up to `bits` bits, of any magnitude, and often at an edge.
fn integer(random: &mut fastrand::Rng, bits: u32) -> u64 {
    let value = if random.u8(..4) == 0 { u64::MAX - random.u64(..3) } else { random.u64(..) };
    value.checked_shr(64 - random.u32(0..=bits)).unwrap_or(0)
}

#[test]
fn integer_functions_are_exact() {
    let random = &mut fastrand::Rng::with_seed(1);
    let capped =
        |value: BigInt, most: u64| u64::try_from(value).map_or(most, |value| value.min(most));
    let max32 = u64::from(u32::MAX);
    let max64 = u64::MAX;
    let big = BigInt::from;
    for _ in 0..20_000 {
        let a = integer(random, 64);
        let b = integer(random, 64);
        let c = integer(random, 64);
        let [x, y, z] = [0; 3].map(|_| integer(random, 32));
        let ratio = |scale: u64, most| if b == 0 { 7 } else { capped(big(a) * scale / b, most) };
        assert_eq!(u64::from(POLICY.ratio_basis_points_u64(a, b, 7, "")), ratio(10_000, max32));
        assert_eq!(POLICY.ratio_basis_points_u64_wide(a, b, 7, ""), ratio(10_000, max64));
        assert_eq!(
            u64::from(POLICY.ratio_parts_per_million_u64(a, b, 7, "")),
            ratio(1_000_000, max32)
        );
        assert_eq!(
            u64::from(POLICY.compose_basis_points_u32(x as u32, y as u32, "")),
            capped(big(x) * y / 10_000, max32)
        );
        assert_eq!(
            numeric::checked_compose_basis_points_u64(a, b),
            u64::try_from(big(a) * b / 10_000u32).ok()
        );
        assert_eq!(
            BigInt::from(numeric::weighted_u64_by_basis_points_u128(a, x as u32)),
            big(a) * x / 10_000
        );
        assert_eq!(
            POLICY.scale_u64_by_basis_points_floor_min(a, x as u32, b, ""),
            capped(big(a) * x / 10_000, max64).max(b)
        );
        let scale = if y == 0 { x } else { x.min(y) };
        let rounded = if x == 0 { b } else { capped((big(a) * scale + 5000) / 10_000, max64) };
        assert_eq!(
            POLICY.scale_u64_by_basis_points_round_clamped(a, x as u32, b, y as u32, ""),
            rounded
        );
        assert_eq!(
            POLICY.checked_ceil_div_u64(a, b),
            (b != 0).then(|| capped((big(a) + b - 1) / b, max64))
        );
        let dims = [x, y, z].map(|side| side as u32);
        assert_eq!(POLICY.checked_dim_product_u64(dims), u64::try_from(big(x) * y * z).ok());
        assert_eq!(POLICY.checked_dim_product_u32(dims), u32::try_from(big(x) * y * z).ok());
        let aligned =
            (b != 0).then(|| u64::try_from((big(a.max(c)) + b - 1u32) / b * b).ok()).flatten();
        assert_eq!(POLICY.align_up_u64(a, b, c, "").ok(), aligned);
    }
}

#[test]
fn float_functions_are_exact() {
    let random = &mut fastrand::Rng::with_seed(2);
    let exact = |value| BigRational::from_float(value).unwrap();
    let capped = |value: BigRational| u32::try_from(value.to_integer()).unwrap_or(u32::MAX);
    for round in 0..6000 {
        let mut float = || match round % 3 {
            0 => f64::from_bits(random.u64(1..f64::INFINITY.to_bits())),
            1 => random.u32(1..2000).into(),
            _ => random.f64().max(1e-9) * 2f64.powi(random.i32(-20..70)),
        };
        let top = float();
        let bottom = float();
        let points = exact(top) * exact(1e4) / exact(bottom);
        assert_eq!(
            POLICY.finite_f64_ratio_basis_points_trunc(top, bottom, 1, 2, ""),
            capped(points.floor()),
            "{top} / {bottom}"
        );
        assert_eq!(
            POLICY.finite_f64_ratio_basis_points_round(top, bottom, 1, 2, ""),
            capped(points.round()),
            "{top} / {bottom}"
        );
        assert_eq!(POLICY.finite_f64_to_u32_trunc(top, ""), capped(exact(top).floor()));
        assert_eq!(POLICY.finite_f64_to_u32_round(top, ""), capped(exact(top).round()));
        assert_eq!(
            POLICY.rounded_f64_to_u64(top, "").ok(),
            u64::try_from(exact(top).round().to_integer()).ok()
        );
    }
}

#[test]
fn a_decimal_of_four_places_keeps_its_digits() {
    let mut random = fastrand::Rng::with_seed(3);
    for points in (1..=20_000).chain((0..20_000).map(|_| random.u32(1..))) {
        let decimal: f64 = format!("{}.{:04}", points / 10_000, points % 10_000).parse().unwrap();
        assert_eq!(POLICY.finite_f64_unit_basis_points_trunc(decimal, 0, ""), points);
        assert_eq!(
            POLICY.finite_f64_unit_basis_points_trunc(decimal.next_down(), 0, ""),
            points - 1
        );
    }
}

#[test]
fn elapsed_time_is_never_negative() {
    let now = Instant::now();
    assert_eq!(POLICY.elapsed_nanos_u64(now + Duration::from_secs(3600), ""), Ok(0));
    assert!(POLICY.elapsed_nanos_u64(now - Duration::from_millis(5), "").unwrap() >= 5_000_000);
}
