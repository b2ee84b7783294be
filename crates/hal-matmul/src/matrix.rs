//! How a matrix, or a batch of them, lies in a buffer.

use hal_core::{Buffer, Device, Pod, Result};
use hal_library::{check_buffer, check_indexable, invalid_argument};

/// A view of a buffer as a matrix, or as a batch of them. It is cheap to make, and is checked when it is used.
#[derive(Clone, Debug)]
pub struct Matrix<T: Pod> {
    buffer: Buffer<T>,
    size: [usize; 2],
    /// The elements from one row to the next, or from one column to the next if it is column-major.
    stride: usize,
    is_column_major: bool,
    batch: usize,
    batch_stride: usize,
}

impl<T: Pod> Matrix<T> {
    /// So many rows and columns, with one row after the other from the buffer's start. To start elsewhere, slice it.
    pub fn new(buffer: &Buffer<T>, [rows, columns]: [usize; 2]) -> Self {
        let size = [rows, columns];
        Self {
            buffer: buffer.clone(),
            size,
            stride: columns,
            is_column_major: false,
            batch: 1,
            batch_stride: 0,
        }
    }

    /// The same with one column after the other, as in BLAS.
    pub fn column_major(buffer: &Buffer<T>, [rows, columns]: [usize; 2]) -> Self {
        Self::new(buffer, [columns, rows]).transposed()
    }

    /// Its transpose, in the same memory.
    #[must_use]
    pub fn transposed(&self) -> Self {
        let [rows, columns] = self.size;
        Self { size: [columns, rows], is_column_major: !self.is_column_major, ..self.clone() }
    }

    /// Sets the elements from the start of one row to that of the next; of a column, if those are what is contiguous.
    ///
    /// A product is fastest where each row or column starts at a multiple of 16 bytes.
    #[must_use]
    pub fn stride(self, stride: usize) -> Self {
        Self { stride, ..self }
    }

    /// Makes it so many matrices, each `stride` elements after the last. A factor that is one matrix serves them all.
    #[must_use]
    pub fn batch(self, count: usize, stride: usize) -> Self {
        Self { batch: count, batch_stride: stride, ..self }
    }

    /// Its rows and columns.
    pub fn size(&self) -> [usize; 2] {
        self.size
    }

    /// The number of its contiguous lines, and their length.
    fn lines(&self) -> [usize; 2] {
        let [rows, columns] = self.size;
        if self.is_column_major { [columns, rows] } else { [rows, columns] }
    }

    /// The elements from its first to its last, or `u64::MAX` if that is more.
    fn span(&self) -> u64 {
        let [lines, length] = self.lines();
        if lines == 0 || length == 0 || self.batch == 0 {
            return 0;
        }
        let to_last =
            |count: usize, stride: usize| (count as u64 - 1).saturating_mul(stride as u64);
        to_last(self.batch, self.batch_stride)
            .saturating_add(to_last(lines, self.stride))
            .saturating_add(length as u64)
    }

    /// Checks that it fits its buffer and the device. The errors call it `name`.
    pub(crate) fn checked(&self, device: &Device, name: &str) -> Result<Operand> {
        let span = self.span();
        if span > self.buffer.len() as u64 {
            let [rows, columns] = self.size;
            return Err(invalid_argument(format!(
                "{name} is {rows} by {columns}, spans {span} elements with its strides, and its buffer has {}",
                self.buffer.len()
            )));
        }
        let largest = [self.size[0], self.size[1], self.batch]
            .map(|it| it as u64)
            .into_iter()
            .fold(span, u64::max);
        check_indexable(format_args!("the size of {name}"), largest)?;
        let bytes = self.buffer.slice(..span as usize)?.as_bytes();
        check_buffer(device, name, &bytes)?;
        // A stride that is never stepped over may be anything.
        let [lines, length] = self.lines();
        let stride = if lines > 1 { self.stride } else { length } as u32;
        Ok(Operand {
            bytes,
            size: self.size.map(|side| side as u32),
            strides: if self.is_column_major { [1, stride] } else { [stride, 1] },
            batch: self.batch as u32,
            batch_stride: if self.batch > 1 { self.batch_stride as u32 } else { 0 },
        })
    }

    /// Whether no two of its elements are one. Its lines may be apart within each matrix, or its matrices within each line.
    pub(crate) fn has_distinct_elements(&self) -> bool {
        let [lines, length] = self.lines();
        let mut axes = [(self.stride, lines), (self.batch_stride, self.batch)];
        axes.sort_unstable();
        let mut covered = length;
        for (stride, count) in axes.into_iter().filter(|&(_, count)| count > 1) {
            if stride < covered {
                return self.span() == 0;
            }
            covered = covered.saturating_add(stride.saturating_mul(count - 1));
        }
        true
    }
}

/// A matrix that has been checked, of any type.
#[derive(Clone, Debug)]
pub(crate) struct Operand {
    /// From its first element to its last.
    pub(crate) bytes: Buffer<u8>,
    pub(crate) size: [u32; 2],
    /// From one row to the next, and from one column. At least one is 1.
    pub(crate) strides: [u32; 2],
    pub(crate) batch: u32,
    pub(crate) batch_stride: u32,
}

impl Operand {
    pub(crate) fn transposed(self) -> Self {
        Self {
            size: [self.size[1], self.size[0]],
            strides: [self.strides[1], self.strides[0]],
            ..self
        }
    }

    pub(crate) fn is_row_major(&self) -> bool {
        self.strides[1] == 1
    }
}
