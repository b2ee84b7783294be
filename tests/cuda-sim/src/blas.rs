//! Just enough of cuBLAS for the example that calls it. Its product runs on the host, in stream order.

use std::ffi::c_int;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::copy::Range;
use crate::handles::Handle;
use crate::outcome::{give, require};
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
        let is_plain = (transpose_a, transpose_b, *alpha, *beta) == (0, 0, 1.0, 0.0);
        require(
            is_plain && [a_stride, b_stride, c_stride] == [m, k, m],
            "it is no plain, dense product",
        )?;
        let [m, n, k] = [m, n, k].map(|size| size as usize);
        let ranges =
            [Range::new(a, 4 * m * k)?, Range::new(b, 4 * k * n)?, Range::new(c, 4 * m * n)?];
        stream::get(HANDLES.get(handle)?.load(Relaxed))?.issue(Arc::new(move |_| {
            let [a, b, c] = [ranges[0].start()?, ranges[1].start()?, ranges[2].start()?]
                .map(<*mut u8>::cast::<f32>);
            for (column, row) in (0..n).flat_map(|column| (0..m).map(move |row| (column, row))) {
                *c.add(column * m + row) =
                    (0..k).map(|at| *a.add(at * m + row) * *b.add(column * k + at)).sum();
            }
            Ok(())
        }))
    }
);
