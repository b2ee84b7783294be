//! Intrinsics: the operations on matrices and the asynchronous copies, which have several results or addresses.
//!
//! A front end emits the portable ones. Passes replace those by plain statements and by the native ones that
//! the target has, which are the only ones that a writer sees.

use super::address::Address;
use super::function_id::FunctionId;
use super::op::Combiner;
use super::types::Scalar;
use super::value::Value;

/// What one instruction of a matrix unit computes: `m`×`k` times `k`×`n`, added to `m`×`n`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Shape {
    pub factor: Scalar,
    pub result: Scalar,
    pub m: u16,
    pub n: u16,
    pub k: u16,
}

/// What an [`Intrinsic`] does. A *window* is an address and the operands of a [`Window`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IntrinsicOp {
    /// Gives the fragment that a window shows.
    LoadMatrix,
    /// Takes a window, and then the fragment to write there.
    StoreMatrix,
    /// Gives a fragment of any role, by calling a function with the row and the column of each element, and then
    /// with each operand. One that is a fragment stands for its element.
    MapElements(FunctionId),
    /// Gives an accumulator, each of whose elements is the reduction of that row of another.
    ReduceRows(Combiner),
    /// Takes the windows of two tiles, their inner size, and a workgroup's accumulator to add their product to.
    MultiplyTiles,
    /// Starts to copy to one window from a second. It then takes how many lines of how many scalars those have.
    CopyWindow,
    /// Closes a group of the copies that the thread has started. This is native too.
    CommitCopies,
    /// Waits for all the thread's copies but those in the newest few groups, or with no operand for all. This
    /// is native too.
    WaitForCopies,

    /// Starts to copy so many bytes to its first address from its second.
    CopyAsync,
    /// Gives a word of each of 1, 2 or 4 blocks of 8×8 halves, transposed if its operand is true. Each eight
    /// lanes name the rows of one.
    LoadBlocks,
    /// Takes each lane's parts of the left factor, the right one and the accumulator, and gives the new sums.
    UnitProduct(Shape),
    /// Has four subgroups multiply tiles. It takes two addresses for each step along the inner side and each block
    /// of 64 rows. Then come the upper bits of the two descriptors, whether each is transposed, and the sums.
    WarpgroupProduct(Shape),
    /// Lets such products see what the thread has written to workgroup memory.
    FenceTiles,
    /// Gives a native fragment. It takes the bytes from line to line, and whether the lines are columns.
    LoadFragment,
    /// Takes the same, and then the native fragment to write.
    StoreFragment,
}

impl IntrinsicOp {
    /// Whether passes replace it for every target.
    pub fn is_portable_only(self) -> bool {
        use IntrinsicOp::*;
        matches!(
            self,
            LoadMatrix | StoreMatrix | MapElements(_) | ReduceRows(_) | MultiplyTiles | CopyWindow
        )
    }
}

/// A statement that does one of those. A native one has no guard.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Intrinsic {
    pub op: IntrinsicOp,
    pub results: Vec<Value>,
    pub addresses: Vec<Address>,
    pub operands: Vec<Value>,
}

/// Some *lines* of an array, which are the rows or the columns of a matrix. What lies outside the array or the
/// extent reads as zero, and is not written.
#[derive(Clone, Debug)]
pub struct Window {
    /// The array's first element.
    pub array: Address,
    /// An element of the array is `lanes` of these.
    pub scalar: Scalar,
    /// That is 1, 2 or 4.
    pub lanes: u32,
    /// Whether the lines are columns.
    pub is_column_major: bool,
    /// Whether the array is one tile, whose lines are arranged by a [`TileLayout`](crate::TileLayout).
    pub is_tile: bool,
    /// How many elements the array has.
    pub length: Value,
    /// The element at which the first line starts.
    pub offset: Value,
    /// The elements from one line to the next.
    pub stride: Value,
    /// How many lines exist, and how many numbers of each.
    pub extent: [Value; 2],
}

impl Window {
    /// How many operands stand for one.
    pub(crate) const OPERANDS: usize = 9;

    fn operands(&self) -> [Value; Self::OPERANDS] {
        [
            Value::zero(self.scalar),
            Value::uint(self.lanes),
            Value::bool(self.is_column_major),
            Value::bool(self.is_tile),
            self.length,
            self.offset,
            self.stride,
            self.extent[0],
            self.extent[1],
        ]
    }

    fn from_operands(array: &Address, operands: &[Value]) -> Option<Self> {
        let &[zero, lanes, is_column_major, is_tile, length, offset, stride, lines, line_length] =
            operands
        else {
            return None;
        };
        Some(Self {
            array: array.clone(),
            scalar: zero.scalar(),
            lanes: lanes.bits()? as u32,
            is_column_major: is_column_major.as_bool()?,
            is_tile: is_tile.as_bool()?,
            length,
            offset,
            stride,
            extent: [lines, line_length],
        })
    }

    /// The size of an element of the array.
    pub(crate) fn element_bytes(&self) -> u64 {
        self.scalar.bytes() * u64::from(self.lanes)
    }
}

impl Intrinsic {
    /// A portable intrinsic with some windows, and then other operands.
    pub fn over(op: IntrinsicOp, results: &[Value], windows: &[Window], rest: &[Value]) -> Self {
        Self {
            op,
            results: results.to_vec(),
            addresses: windows.iter().map(|window| window.array.clone()).collect(),
            operands: windows.iter().flat_map(Window::operands).chain(rest.to_vec()).collect(),
        }
    }

    /// The windows and the other operands of such a one.
    pub(crate) fn windows(&self) -> Option<(Vec<Window>, &[Value])> {
        let (own, rest) =
            self.operands.split_at_checked(self.addresses.len() * Window::OPERANDS)?;
        let pairs = self.addresses.iter().zip(own.chunks(Window::OPERANDS));
        let windows = pairs.map(|(array, operands)| Window::from_operands(array, operands));
        Some((windows.collect::<Option<_>>()?, rest))
    }
}
