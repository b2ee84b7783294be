//! Timing a product beside cuBLAS's.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::time::Duration;

use anyhow::{Result, ensure};
use hal_core::{AccessMode, Buffer, Queue};
use hal_examples::CUBLAS_NAMES;
use half::f16;
use libloading::Library;

const RUNS: u32 = 20;
const REAL_F32: c_int = 0;
const REAL_F16: c_int = 2;
const COMPUTE_F32: c_int = 68;
const DEFAULT_ALGORITHM: c_int = -1;

type Handle = *mut c_void;
/// The handle, two transpositions and three sizes; alpha, A, B, beta and C, with their types and strides; and then
/// the type to compute in and the algorithm.
#[rustfmt::skip]
type Gemm = unsafe extern "C" fn(
    Handle, c_int, c_int, c_int, c_int, c_int,
    &f32, u64, c_int, c_int, u64, c_int, c_int, &f32, u64, c_int, c_int,
    c_int, c_int,
) -> c_int;

/// The device's time for one run, after one that warms it up. A short one is the mean of several.
fn time(queue: &Queue, mut run: impl FnMut() -> Result<()>) -> Result<Duration> {
    run()?;
    let mut mean_of = |runs: u32| -> Result<Duration> {
        let start = queue.timestamp()?;
        (0..runs).try_for_each(|_| run())?;
        let end = queue.timestamp()?;
        end.wait()?;
        Ok(end.duration_since(&start)? / runs)
    };
    let once = mean_of(1)?;
    if once < Duration::from_millis(10) { mean_of(RUNS) } else { Ok(once) }
}

/// Prints the speed of `ours` as a share of cuBLAS's, on the same matrices.
pub(crate) fn compare(
    queue: &Queue,
    ours: impl FnMut() -> Result<()>,
    factors: [&Buffer<f16>; 2],
    product: &Buffer<f32>,
    n: u32,
) -> Result<()> {
    // SAFETY: a library of these names is cuBLAS.
    let Some(cublas) = CUBLAS_NAMES.iter().find_map(|name| unsafe { Library::new(name) }.ok())
    else {
        println!("cuBLAS is not on the library path, so there is nothing to compare with");
        return Ok(());
    };
    let [a, b] = factors.map(Buffer::as_bytes);
    let c = product.as_bytes();
    let buffers = [(&a, AccessMode::Read), (&b, AccessMode::Read), (&c, AccessMode::Write)];
    let n = n as c_int;
    let mut handle = ptr::null_mut();
    // SAFETY: the types are those of `cublas_api.h`, and cuBLAS uses the three buffers as they are declared, on the
    // lent stream.
    let theirs = unsafe {
        let create =
            cublas.get::<unsafe extern "C" fn(&mut Handle) -> c_int>(b"cublasCreate_v2")?;
        let destroy = cublas.get::<unsafe extern "C" fn(Handle) -> c_int>(b"cublasDestroy_v2")?;
        let set_stream =
            cublas.get::<unsafe extern "C" fn(Handle, Handle) -> c_int>(b"cublasSetStream_v2")?;
        let gemm = cublas.get::<Gemm>(b"cublasGemmEx")?;
        let status = hal_cuda::raw::with_queue(queue, &[], |_| create(&mut handle))?;
        ensure!(status == 0, "cuBLAS did not start: {status}");
        let theirs = time(queue, || {
            let statuses = hal_cuda::raw::with_queue(queue, &buffers, |raw| {
                // Its matrices are column-major, so the factors change places.
                let [a, b, c] = [0, 1, 2].map(|index| raw.buffers[index].address);
                #[rustfmt::skip]
                let statuses = [
                    set_stream(handle, raw.stream),
                    gemm(
                        handle, 0, 0, n, n, n,
                        &1.0, b, REAL_F16, n, a, REAL_F16, n, &0.0, c, REAL_F32, n,
                        COMPUTE_F32, DEFAULT_ALGORITHM,
                    ),
                ];
                statuses
            })?;
            ensure!(statuses == [0; 2], "cuBLAS failed with {statuses:?}");
            Ok(())
        });
        hal_cuda::raw::with_queue(queue, &[], |_| destroy(handle))?;
        theirs?
    };
    let share = 100.0 * theirs.div_duration_f64(time(queue, ours)?);
    println!("{} runs it at {share:.0}% of the speed of cuBLAS", queue.device().id());
    Ok(())
}
