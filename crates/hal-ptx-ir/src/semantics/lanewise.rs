//! Loops that apply one operation to many lanes.

use std::fmt;

/// A loop over lanes, into which the compiler can inline an operation and then vectorise it.
///
/// Each user of the semantics implements this for the way in which it stores its registers.
pub trait LaneLoop: 'static {
    /// The loop that applies `operation` to each lane's four sources. An instruction with fewer
    /// sources repeats its first one.
    fn from_operation(operation: impl Fn([u64; 4]) -> u64 + Send + Sync + 'static) -> Self;
}

/// A loop over slices. It takes the results, and four sources that are each as long.
pub type Lanewise = Box<dyn Fn(&mut [u64], [&[u64]; 4]) + Send + Sync>;

impl LaneLoop for Lanewise {
    fn from_operation(operation: impl Fn([u64; 4]) -> u64 + Send + Sync + 'static) -> Self {
        Box::new(move |results, [a, b, c, d]| {
            for ((((result, &a), &b), &c), &d) in results.iter_mut().zip(a).zip(b).zip(c).zip(d) {
                *result = operation([a, b, c, d]);
            }
        })
    }
}

/// A shorter name for [`LaneLoop::from_operation`].
pub(super) fn lanewise<L: LaneLoop>(
    operation: impl Fn([u64; 4]) -> u64 + Send + Sync + 'static,
) -> L {
    L::from_operation(operation)
}

/// What an instruction that only computes gives for each of its destinations.
#[derive(Clone)]
pub struct Computation<L = Lanewise> {
    /// The first destination.
    pub result: L,
    /// The `q` of a pair `p|q`, or the carry flag of an instruction with `.cc`.
    pub second: Option<L>,
}

impl<L> Computation<L> {
    pub(super) fn single(result: L) -> Self {
        Self { result, second: None }
    }
}

impl<L> fmt::Debug for Computation<L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Computation").finish_non_exhaustive()
    }
}
