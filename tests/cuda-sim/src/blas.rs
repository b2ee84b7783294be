//! Just enough of cuBLAS for the examples that call it. Its products run on the host, in stream order.

use std::ffi::c_int;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use half::f16;

use crate::copy::Range;
use crate::handles::Handle;
use crate::outcome::{Outcome, give, require};
use crate::stream;
use crate::table::Table;

/// Each is the stream that it was last given.
pub(crate) static HANDLES: Table<AtomicUsize> = Table::new("cuBLAS handle");

exports!(
    fn cublasCreate_v2(out: *mut Handle) {
        give(out, HANDLES.add(AtomicUsize::new(0))?)
    }

    fn cublasDestroy_v2(handle: Handle) {
        HANDLES.remove(handle).map(drop)
    }

    fn cublasSetStream_v2(handle: Handle, stream: Handle) {
        HANDLES.get(handle).map(|handle| handle.store(stream, Relaxed))
    }

    fn cublasSgemm_v2(
        handle: Handle,
        transpose_a: c_int,
        transpose_b: c_int,
        m: u32,
        n: u32,
        k: u32,
        alpha: *const f32,
        a: u64,
        a_stride: u32,
        b: u64,
        b_stride: u32,
        beta: *const f32,
        c: u64,
        c_stride: u32,
    ) {
        require(
            (transpose_a, transpose_b, *alpha, *beta) == (0, 0, 1.0, 0.0),
            "it is no plain product",
        )?;
        multiply::<f32>(handle, [m, n, k], [a, b, c], [a_stride, b_stride, c_stride])
    }

    fn cublasGemmEx(
        handle: Handle,
        transpose_a: c_int,
        transpose_b: c_int,
        m: u32,
        n: u32,
        k: u32,
        alpha: *const f32,
        a: u64,
        a_type: c_int,
        a_stride: u32,
        b: u64,
        b_type: c_int,
        b_stride: u32,
        beta: *const f32,
        c: u64,
        c_type: c_int,
        c_stride: u32,
        compute_type: c_int,
        _algorithm: c_int,
    ) {
        require(
            (transpose_a, transpose_b, *alpha, *beta) == (0, 0, 1.0, 0.0),
            "it is no plain product",
        )?;
        let multiply = match [a_type, b_type, c_type, compute_type] {
            [2, 2, 0, 68] => multiply::<f16>,
            types => require(types == [0, 0, 0, 68], "it does not sum f16 or f32 in f32")
                .map(|()| multiply::<f32>)?,
        };
        multiply(handle, [m, n, k], [a, b, c], [a_stride, b_stride, c_stride])
    }
);

/// Issues a product of column-major matrices of `T` into one of `f32`.
fn multiply<T: Copy + Into<f32>>(
    handle: Handle,
    sizes: [u32; 3],
    [a, b, c]: [u64; 3],
    strides: [u32; 3],
) -> Outcome {
    require(strides == [sizes[0], sizes[2], sizes[0]], "the matrices are not dense")?;
    let [m, n, k] = sizes.map(|size| size as usize);
    let bytes = size_of::<T>();
    let ranges =
        [Range::new(a, bytes * m * k)?, Range::new(b, bytes * k * n)?, Range::new(c, 4 * m * n)?];
    stream::get(HANDLES.get(handle)?.load(Relaxed))?.issue(Arc::new(move |_| {
        let [a, b] = [ranges[0].start()?, ranges[1].start()?].map(<*mut u8>::cast::<T>);
        let c = ranges[2].start()?.cast::<f32>();
        for (column, row) in (0..n).flat_map(|column| (0..m).map(move |row| (column, row))) {
            // SAFETY: each range is live, and has the size of its matrix.
            unsafe {
                *c.add(column * m + row) = (0..k)
                    .map(|at| (*a.add(at * m + row)).into() * (*b.add(column * k + at)).into())
                    .sum();
            }
        }
        Ok(())
    }))
}
