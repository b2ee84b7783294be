//! Our libraries beside NVIDIA's, on the same buffers and in one run. The benchmark, the README's `matmul` and the
//! bundle for a GPU machine all use this.

mod cub;
mod cublas;
mod races;
mod timing;

pub use self::cublas::{CUBLAS_NAMES, Cublas};
pub use self::races::{Race, Races, exclusive_sums};
pub use self::timing::{device_times, is_stand_in};
