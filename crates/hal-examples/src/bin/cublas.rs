//! A matrix product by cuBLAS, on our buffers and between two of our kernels, with no wait.

use std::ffi::{c_int, c_void};
use std::ptr;

use anyhow::{Context, Result, ensure};
use hal_core::{AccessMode, Backends, Buffer, Grid, Queue};
use hal_examples::random_numbers;
use hal_peers::CUBLAS_NAMES;
use libloading::Library;

const SIZE: usize = 96;
const DOUBLE: &str = "
    @group(0) @binding(0) var<storage, read_write> x: array<f32>;
    @compute @workgroup_size(64)
    fn double(@builtin(global_invocation_id) id: vec3u) { x[id.x] *= 2; }";

type Handle = *mut c_void;
/// The handle, two transpositions and three sizes; then alpha, A, B, beta and C, with their strides.
#[rustfmt::skip]
type Sgemm = unsafe extern "C" fn(
    Handle, c_int, c_int, c_int, c_int, c_int, &f32, u64, c_int, u64, c_int, &f32, u64, c_int,
) -> c_int;

fn check(status: c_int) -> Result<()> {
    ensure!(status == 0, "cuBLAS failed with {status}");
    Ok(())
}

/// Issues `c = a * b`, of column-major squares. The handle is made on first use.
fn multiply(
    cublas: &Library,
    handle: &mut Handle,
    queue: &Queue,
    [a, b, c]: [&Buffer<f32>; 3],
) -> Result<()> {
    let [a, b, c] = [a, b, c].map(Buffer::as_bytes);
    let buffers = [(&a, AccessMode::Read), (&b, AccessMode::Read), (&c, AccessMode::Write)];
    // SAFETY: the types are those of `cublas_api.h`, and cuBLAS uses the three buffers as they are
    // declared, on the lent stream.
    unsafe {
        let create =
            cublas.get::<unsafe extern "C" fn(&mut Handle) -> c_int>(b"cublasCreate_v2")?;
        let set_stream =
            cublas.get::<unsafe extern "C" fn(Handle, Handle) -> c_int>(b"cublasSetStream_v2")?;
        let sgemm = cublas.get::<Sgemm>(b"cublasSgemm_v2")?;
        let n = SIZE as c_int;
        hal_cuda::raw::with_queue(queue, &buffers, |raw| {
            if handle.is_null() {
                check(create(handle))?;
            }
            check(set_stream(*handle, raw.stream))?;
            let [a, b, c] = [0, 1, 2].map(|index| raw.buffers[index].address);
            check(sgemm(*handle, 0, 0, n, n, n, &1.0, a, n, b, n, &0.0, c, n))
        })?
    }
}

fn main() -> Result<()> {
    let device = Backends::new().with(hal_cuda::Cuda).open("cuda")?;
    // SAFETY: a library of these names is cuBLAS.
    let cublas = CUBLAS_NAMES.iter().find_map(|name| unsafe { Library::new(name) }.ok());
    let cublas = cublas
        .context("cuBLAS did not load; put the CUDA toolkit's libraries on the library path")?;

    let [left, right] = [1, 2].map(|seed| random_numbers(SIZE * SIZE, seed));
    let a = device.upload(&left)?;
    let b = device.upload(&right)?;
    let c = device.zeros(SIZE * SIZE)?;
    let double = hal_wgsl::compile(&device, DOUBLE)?.kernel("double")?;
    let queue = device.queue();
    let mut handle = ptr::null_mut();
    queue.launch(&double, Grid::threads(a.len()), &a)?;
    multiply(&cublas, &mut handle, &queue, [&a, &b, &c])?;
    queue.launch(&double, Grid::threads(c.len()), &c)?;
    let product = queue.read(&c)?;
    // SAFETY: the type is that of `cublas_api.h`, and the handle is live and uses no buffer.
    unsafe {
        let destroy = cublas.get::<unsafe extern "C" fn(Handle) -> c_int>(b"cublasDestroy_v2")?;
        check(hal_cuda::raw::with_queue(&queue, &[], |_| destroy(handle))?)?;
    }

    for (index, found) in product.into_iter().enumerate() {
        let row = index % SIZE;
        let column = index / SIZE;
        let sum: f32 = (0..SIZE).map(|at| left[at * SIZE + row] * right[column * SIZE + at]).sum();
        ensure!((found - 4.0 * sum).abs() < 1e-3, "element {index} is {found}, not {}", 4.0 * sum);
    }
    println!("a product by cuBLAS on {} ({}) agrees with the CPU", device.id(), device.name());
    Ok(())
}
