//! cuBLAS's products, on our buffers and our queue.

use std::ffi::{c_int, c_void};
use std::ptr;

use anyhow::{Result, ensure};
use hal_core::{AccessMode, Buffer, Queue};
use hal_cuda::raw::with_queue;
use hal_matmul::Factor;
use libloading::Library;

/// The files that cuBLAS may be in.
pub const CUBLAS_NAMES: [&str; 4] =
    ["libcublas.so.13", "libcublas.so.12", "cublas64_13.dll", "cublas64_12.dll"];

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

/// A handle of the library, which works on one queue of a CUDA device.
#[derive(Debug)]
pub struct Cublas {
    queue: Queue,
    handle: Handle,
    gemm: Gemm,
    set_stream: unsafe extern "C" fn(Handle, Handle) -> c_int,
    destroy: unsafe extern "C" fn(Handle) -> c_int,
    _library: Library,
}

impl Cublas {
    /// `None` if the library is not on the path.
    pub fn open(queue: Queue) -> Result<Option<Self>> {
        // SAFETY: a library of these names is cuBLAS.
        let Some(library) = CUBLAS_NAMES.iter().find_map(|name| unsafe { Library::new(name) }.ok())
        else {
            return Ok(None);
        };
        // SAFETY: the types are those of `cublas_api.h`, the library outlives its functions, and no buffer is used.
        unsafe {
            let create =
                *library.get::<unsafe extern "C" fn(&mut Handle) -> c_int>(b"cublasCreate_v2")?;
            let gemm = *library.get(b"cublasGemmEx")?;
            let set_stream = *library.get(b"cublasSetStream_v2")?;
            let destroy = *library.get(b"cublasDestroy_v2")?;
            let mut handle = ptr::null_mut();
            let status = with_queue(&queue, &[], |_| create(&mut handle))?;
            ensure!(status == 0, "cuBLAS did not start: {status}");
            Ok(Some(Self { queue, handle, gemm, set_stream, destroy, _library: library }))
        }
    }

    /// `C = A · B` for dense row-major matrices of `f16` or `f32`, summed in `f32`.
    pub fn multiply<T: Factor>(
        &self,
        factors: [&Buffer<T>; 2],
        c: &Buffer<f32>,
        sizes: [usize; 3],
    ) -> Result<()> {
        let [m, n, k] = sizes;
        ensure!(
            [factors[0].len(), factors[1].len(), c.len()] == [m * k, k * n, m * n],
            "the sizes disagree"
        );
        ensure!(matches!(size_of::<T>(), 2 | 4), "the factors are neither f16 nor f32");
        let factor = if size_of::<T>() == 2 { REAL_F16 } else { REAL_F32 };
        let [m, n, k] = [c_int::try_from(m)?, n.try_into()?, k.try_into()?];
        let [a, b] = factors.map(Buffer::as_bytes);
        let c = c.as_bytes();
        let buffers = [(&a, AccessMode::Read), (&b, AccessMode::Read), (&c, AccessMode::Write)];
        // SAFETY: cuBLAS uses the three buffers as they are declared, within their sizes, on the lent stream.
        let statuses = unsafe {
            with_queue(&self.queue, &buffers, |raw| {
                // Its matrices are column-major, so the factors change places.
                let [a, b, c] = [0, 1, 2].map(|index| raw.buffers[index].address);
                #[rustfmt::skip]
                let statuses = [
                    (self.set_stream)(self.handle, raw.stream),
                    (self.gemm)(
                        self.handle, 0, 0, n, m, k,
                        &1.0, b, factor, n, a, factor, k, &0.0, c, REAL_F32, n,
                        COMPUTE_F32, DEFAULT_ALGORITHM,
                    ),
                ];
                statuses
            })
        }?;
        ensure!(statuses == [0; 2], "cuBLAS failed with {statuses:?}");
        Ok(())
    }
}

impl Drop for Cublas {
    fn drop(&mut self) {
        // SAFETY: the handle is live, and is not used again.
        _ = unsafe { with_queue(&self.queue, &[], |_| (self.destroy)(self.handle)) };
    }
}
