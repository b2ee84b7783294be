//! Products agree with the CPU on every backend, in every variant, for every type and shape.

use hal_core::{Device, ErrorKind, Features, Result};
use hal_matmul::half::{bf16, f16};
use hal_matmul::{Activation, Choice, Epilogue, Factor, Matmul, Matrix, Number, Output};
use hal_test_support::{quick_or_long, seeds};
use hal_tests::{checking_devices, sanitizer};

trait Real: Number {
    /// How far a result may be from the exact one, for each unit of its size.
    const ERROR: f64;

    fn from_f64(number: f64) -> Self;
    fn to_f64(self) -> f64;
}

macro_rules! real {
    ($($type:ty: $error:expr, $from:expr;)*) => {$(
        impl Real for $type {
            const ERROR: f64 = $error;

            fn from_f64(number: f64) -> Self {
                $from(number)
            }

            fn to_f64(self) -> f64 {
                self.into()
            }
        }
    )*};
}

real! {
    f16: 1e-3, f16::from_f64;
    bf16: 8e-3, bf16::from_f64;
    f32: 2e-6, |it| it as f32;
    f64: 1e-14, |it| it;
    i8: 0.0, |it| it as i8;
    i32: 0.0, |it| it as i32;
}

/// A batch of matrices of small integers in a random layout. All around them is NaN, or for integers a large number.
struct Sample {
    numbers: Vec<f64>,
    size: [usize; 2],
    start: usize,
    stride: usize,
    is_column_major: bool,
    batch: usize,
    batch_stride: usize,
}

impl Sample {
    fn new(dice: &mut fastrand::Rng, size: [usize; 2], batch: usize, filler: f64) -> Self {
        let is_column_major = dice.bool();
        let [lines, length] = if is_column_major { [size[1], size[0]] } else { size };
        let is_aligned = dice.u32(..3) > 0;
        let stride =
            if is_aligned { length.next_multiple_of(16) } else { length + dice.usize(..3) };
        let start = if is_aligned { 0 } else { dice.usize(..3) };
        let batch_stride = (lines + dice.usize(..2)) * stride;
        let numbers = vec![filler; start + batch * batch_stride + 3];
        let mut sample =
            Self { numbers, size, start, stride, is_column_major, batch, batch_stride };
        for place in sample.places() {
            let index = sample.index(place);
            sample.numbers[index] = dice.i8(-3..=3).into();
        }
        sample
    }

    /// Each matrix, row and column.
    fn places(&self) -> impl Iterator<Item = [usize; 3]> + use<> {
        let [rows, columns] = self.size;
        (0..self.batch * rows * columns)
            .map(move |it| [it / columns / rows, it / columns % rows, it % columns])
    }

    fn index(&self, [matrix, row, column]: [usize; 3]) -> usize {
        let [line, along] = if self.is_column_major { [column, row] } else { [row, column] };
        self.start + matrix % self.batch * self.batch_stride + line * self.stride + along
    }

    fn at(&self, place: [usize; 3]) -> f64 {
        self.numbers[self.index(place)]
    }

    fn upload<T: Real>(&self, device: &Device) -> Result<(hal_core::Buffer<T>, Matrix<T>)> {
        let buffer =
            device.upload(&Vec::from_iter(self.numbers.iter().copied().map(T::from_f64)))?;
        let matrix = if self.is_column_major { Matrix::column_major } else { Matrix::new };
        let matrix = matrix(&buffer.slice(self.start..)?, self.size);
        Ok((buffer, matrix.stride(self.stride).batch(self.batch, self.batch_stride)))
    }
}

fn activate(activation: Activation, x: f64) -> f64 {
    match activation {
        Activation::Relu => x.max(0.0),
        Activation::Gelu => {
            x / (1.0 + (-(8.0 / std::f64::consts::PI).sqrt() * (x + 0.044715 * x.powi(3))).exp())
        }
        _ => x,
    }
}

/// Checks a product of one size, with random layouts and a random epilogue.
fn check<T: Factor<Sum: Real> + Real, C: Output<T> + Real>(
    matmul: &Matmul<T>,
    device: &Device,
    [m, n, k]: [usize; 3],
    seed: u64,
) -> Result<()> {
    let dice = &mut fastrand::Rng::with_seed(seed + (m + 1000 * n + 1_000_000 * k) as u64);
    let is_float = T::ERROR > 0.0;
    let filler = if is_float { f64::NAN } else { 99.0 };
    let batch = if m * n * k < 200_000 { [1, 1, 3][dice.usize(..3)] } else { 1 };
    let [a, b] = [[m, k], [k, n]].map(|size| {
        let batch = if dice.bool() { batch } else { 1 };
        Sample::new(dice, size, batch, filler)
    });
    let mut c = Sample::new(dice, [m, n], batch, filler);
    let is_plain = dice.u32(..3) == 0;
    let alpha = if is_float { [1.0, -0.25][dice.usize(..2)] } else { [1.0, -3.0][dice.usize(..2)] };
    let beta = if is_plain { 0.0 } else { [0.0, 1.0, -2.0][dice.usize(..3)] };
    let activations = [Activation::None, Activation::Relu, Activation::Gelu];
    let activation =
        activations[if is_plain { 0 } else { dice.usize(..2 + usize::from(is_float)) }];
    let bias_axis = if is_plain { 2 } else { dice.usize(..3) };
    let bias: Vec<f64> = (0..[m, n, 0][bias_axis]).map(|_| dice.i8(-9..=9).into()).collect();

    let mut exact = c.numbers.clone();
    for place @ [matrix, row, column] in c.places() {
        let sum: f64 =
            (0..k).map(|along| a.at([matrix, row, along]) * b.at([matrix, along, column])).sum();
        let bias = bias.get([row, column, 0][bias_axis]).unwrap_or(&0.0);
        let index = c.index(place);
        exact[index] = activate(activation, alpha * sum + beta * c.numbers[index] + bias);
        if beta == 0.0 {
            c.numbers[index] = filler;
        }
    }

    let sum = <T::Sum as Real>::from_f64;
    let epilogue = Epilogue::new().alpha(sum(alpha)).beta(sum(beta)).activation(activation);
    let bias = hal_tests::unaligned(device, &Vec::from_iter(bias.into_iter().map(sum)))?;
    let epilogue = match bias_axis {
        0 => epilogue.bias_by_row(&bias),
        1 => epilogue.bias_by_column(&bias),
        _ => epilogue,
    };
    let (results, matrix) = c.upload::<C>(device)?;
    let queue = device.queue();
    matmul.multiply_with(&queue, &a.upload(device)?.1, &b.upload(device)?.1, &matrix, &epilogue)?;
    for (index, (found, exact)) in
        queue.read(&results)?.into_iter().map(C::to_f64).zip(exact).enumerate()
    {
        assert!(
            (found - exact).abs() <= C::ERROR * exact.abs().max(1.0)
                || (found.is_nan() && exact.is_nan()),
            "{found} at {index} is not {exact}, for {m}x{n}x{k} with seed {seed} by {} on {device:?}: {epilogue:?}",
            matmul.variant(),
        );
    }
    Ok(())
}

/// Empty, single and vector shapes, long inner sides, and one off each side of a tile.
fn check_shapes<T: Factor<Sum: Real> + Real, C: Output<T> + Real>(
    matmul: &Matmul<T>,
    device: &Device,
) -> Result<()> {
    let fixed = [
        [0, 5, 3],
        [4, 0, 3],
        [3, 5, 0],
        [1, 1, 1],
        [1, 70, 37],
        [259, 1, 130],
        [1, 1, 5000],
        [5, 9, 2100],
    ];
    for seed in seeds(0..quick_or_long(2, 20)) {
        let mut dice = fastrand::Rng::with_seed(seed);
        let mut near = |side: usize| side + dice.usize(..3) - 1;
        let edges = [[near(64), near(64), near(32)], [near(32), near(128), near(64)]];
        let random = [[(); 3].map(|()| dice.usize(1..100))];
        for size in fixed.into_iter().chain(edges).chain(random) {
            check::<T, C>(matmul, device, size, seed)?;
        }
    }
    Ok(())
}

#[test]
fn halves_on_every_backend() -> Result<()> {
    for device in
        checking_devices().iter().filter(|device| device.features().contains(Features::F16))
    {
        let matmul = Matmul::<f16>::new(device)?;
        assert_eq!(
            matmul.matrix_shapes().is_empty(),
            device.matrix_shapes().is_empty(),
            "{device:?}"
        );
        check_shapes::<f16, f32>(&matmul, device)?;
        check_shapes::<f16, f16>(&matmul, device)?;
    }
    Ok(())
}

#[test]
fn singles_on_every_backend_keep_all_their_bits() -> Result<()> {
    for device in checking_devices() {
        let matmul = Matmul::<f32>::new(&device)?;
        check_shapes::<f32, f32>(&matmul, &device)?;

        let odd = 1.0 + f32::EPSILON;
        let a =
            Matrix::new(&device.upload(&[odd, 0.0, f32::INFINITY, 1.0, 1.0, f32::NAN])?, [3, 2]);
        let b = Matrix::new(&device.upload(&[1.0, -2.0, 1.0, 0.0])?, [2, 2]);
        let results = device.upload(&[7.0; 6])?;
        let c = Matrix::new(&results, [3, 2]);
        let queue = device.queue();
        matmul.multiply_with(&queue, &a, &b, &c, &Epilogue::new().alpha(0.0).beta(2.0))?;
        assert_eq!(queue.read(&results)?, [14.0; 6]);
        queue.replay(&device.record(|commands| matmul.multiply(commands, &a, &b, &c))?)?;
        let found = queue.read(&results)?;
        assert_eq!(found[..4], [odd, -2.0 * odd, f32::INFINITY, f32::NEG_INFINITY], "{device:?}");
        assert!(found[4..].iter().all(|it| it.is_nan()), "{found:?} on {device:?}");
    }
    Ok(())
}

#[test]
fn the_rarer_types() -> Result<()> {
    // Each kernel costs a driver seconds to compile.
    for device in quick_or_long(Vec::from_iter(sanitizer(90)), checking_devices()) {
        if device.features().contains(Features::NARROW_TYPES) {
            check_shapes::<bf16, bf16>(&Matmul::new(&device)?, &device)?;
            check_shapes::<i8, i32>(&Matmul::new(&device)?, &device)?;
        }
        if device.features().contains(Features::F64) {
            check_shapes::<f64, f64>(&Matmul::new(&device)?, &device)?;
        }
    }
    Ok(())
}

#[test]
fn each_architecture_gets_its_variant_and_each_is_right_under_the_sanitizer() -> Result<()> {
    for (architecture, usual, others) in [
        (90, "hopper", &["hopper-square"][..]),
        (80, "ampere", &[]),
        (75, "units", &[]),
        (50, "gpu", &[]),
    ] {
        let Some(device) = sanitizer(architecture) else { continue };
        assert_eq!(Matmul::<f16>::new(&device)?.variant(), usual);
        for &name in others.iter().chain([&usual]) {
            let matmul = Matmul::<f16>::with_choice(&device, Choice::Named(name))?;
            for seed in seeds(0..quick_or_long(2, 20)) {
                check::<f16, f16>(&matmul, &device, [127 + seed as usize % 3, 257, 65], seed)?;
            }
        }
    }
    Ok(())
}

#[test]
fn a_refused_call_writes_nothing() -> Result<()> {
    let Some(device) = sanitizer(90) else { return Ok(()) };
    let matmul = Matmul::<f32>::new(&device)?;
    let queue = device.queue();
    let factors = device.zeros::<f32>(8)?;
    let results = device.upload(&[1.0; 8])?;
    let square = Matrix::new(&factors, [2, 2]);
    let c = Matrix::new(&results, [2, 2]);
    let times_square = |a: Matrix<f32>, c: Matrix<f32>| matmul.multiply(&queue, &a, &square, &c);
    let biased = |bias| {
        matmul.multiply_with(&queue, &square, &square, &c, &Epilogue::new().bias_by_row(bias))
    };
    for (outcome, cause) in [
        (times_square(Matrix::new(&factors, [2, 3]), c.clone()), "A is 2 by 3 and B is 2 by 2"),
        (times_square(Matrix::new(&factors, [3, 2]), c.clone()), "no C of 2 by 2"),
        (times_square(square.clone().stride(7), c.clone()), "spans 9 elements"),
        (times_square(square.clone().stride(usize::MAX), c.clone()), "its buffer has 8"),
        (times_square(c.clone(), c.clone()), "A and C overlap"),
        (times_square(square.clone(), c.clone().stride(1)), "elements overlap"),
        (times_square(square.clone(), c.clone().batch(2, 3)), "elements overlap"),
        (times_square(square.clone().batch(2, 4), c.clone()), "A is a batch of 2, and C of 1"),
        (biased(&factors), "the bias has 8 numbers, and C has 2 rows"),
        (biased(&results.slice(2..4)?), "the bias and C overlap"),
    ] {
        assert!(
            outcome.as_ref().is_err_and(|it| it.to_string().contains(cause)),
            "{outcome:?} is not {cause}"
        );
    }
    let endless = Matrix::new(&factors, [1 << 40, 2]).stride(0);
    assert_eq!(times_square(endless, c.clone()).unwrap_err().kind(), ErrorKind::ResourceLimit);
    assert_eq!(queue.read(&results)?, [1.0; 8]);

    // The matrices of a batch may share their rows' memory, as the heads of an attention do.
    times_square(square.clone(), c.stride(4).batch(2, 2))?;
    assert_eq!(queue.read(&results)?, [0.0; 8]);
    Ok(())
}
