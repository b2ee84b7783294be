//! Matrix expansion: replacing each fragment by its *parts*, which are what one thread holds of it.
//!
//! | Representation | A part is | Used |
//! |---|---|---|
//! | `distributed` | A number, or a word of several | Where the layouts of the matrix units are known, and where there are none |
//! | `opaque` | A native fragment | Where a driver keeps the layouts to itself, and has shapes for all of the kernel |
//!
//! In the first, `layout` says which thread has which element, and `units` has the vendors' tables. Everything
//! but the product is then ordinary code on scalars, which is the same for every target.

mod distributed;
mod layout;
mod opaque;
mod product;
mod share;
mod transfer;
mod units;
mod warpgroup;

use foldhash::{HashMap, HashSet};

use self::distributed::Distributed;
use self::opaque::Opaque;
use super::lines::{Context, Lines};
use crate::analysis::alignment::Alignments;
use crate::capabilities::Capabilities;
use crate::compute::Compute;
use crate::control::Control;
use crate::emit::Emit;
use crate::error::Error;
use crate::ir::{
    Address, Barrier, Combiner, Fragment, FunctionId, Intrinsic, IntrinsicOp, Kernel,
    MAX_INLINED_STATEMENTS, MemoryId, Op, Scalar, Scope, Statement, Storage, Type, Value, Window,
};
use crate::rewrite::{Rewriter, rewrite};

/// A fragment that has been expanded.
#[derive(Clone)]
struct Matrix {
    ty: Fragment,
    parts: Vec<Value>,
}

/// An operand of an operation on each element.
#[derive(Clone)]
enum Operand {
    Matrix(Matrix),
    Scalar(Value),
}

/// What is done to each element.
#[derive(Clone, Copy)]
enum Mapping {
    Operation(Op),
    Function(FunctionId),
}

impl Mapping {
    fn apply(
        self,
        code: &mut Rewriter<'_>,
        result: Scalar,
        place: [Value; 2],
        operands: &[Value],
    ) -> Value {
        match self {
            Self::Operation(Op::Convert) => code.cast(operands[0], result),
            Self::Operation(op) => code.compute(op, result, operands),
            Self::Function(function) => {
                let result = code.fresh(result);
                code.push(Statement::Call {
                    results: vec![result],
                    function,
                    arguments: [&place, operands].concat(),
                });
                result
            }
        }
    }
}

/// One way to hold fragments. Each method gives the parts of its result.
trait Representation {
    /// The type of a fragment's parts, and how many it has.
    fn parts(&self, ty: Fragment) -> (Type, usize);

    fn splat(&mut self, code: &mut Rewriter<'_>, ty: Fragment, value: Value) -> Vec<Value>;

    fn load(&mut self, code: &mut Rewriter<'_>, ty: Fragment, lines: &Lines) -> Vec<Value>;

    fn store(&mut self, code: &mut Rewriter<'_>, matrix: &Matrix, lines: &Lines);

    fn map(
        &mut self,
        code: &mut Rewriter<'_>,
        ty: Fragment,
        mapping: Mapping,
        operands: &[Operand],
    ) -> Vec<Value>;

    fn reduce_rows(
        &mut self,
        code: &mut Rewriter<'_>,
        ty: Fragment,
        combiner: Combiner,
        matrix: &Matrix,
    ) -> Vec<Value>;

    fn multiply_add(
        &mut self,
        code: &mut Rewriter<'_>,
        factors: [&Matrix; 2],
        sum: &Matrix,
    ) -> Vec<Value>;

    /// The same for two whole tiles, and a workgroup's sum.
    fn multiply_tiles(
        &mut self,
        code: &mut Rewriter<'_>,
        tiles: [&Lines; 2],
        sum: &Matrix,
    ) -> Vec<Value>;
}

/// Turns a row and a column into a line and a position along it, or the other way round.
fn in_lines<T>(is_column_major: bool, [row, column]: [T; 2]) -> [T; 2] {
    if is_column_major { [column, row] } else { [row, column] }
}

fn size_of(ty: Fragment) -> [u32; 2] {
    [ty.rows.into(), ty.columns.into()]
}

/// The inner size of a product whose left factor is this tile.
fn depth_of(left: &Lines) -> u32 {
    in_lines(left.window.is_column_major, [left.count, left.length])[1]
}

/// The types of a kernel's fragments, each once.
fn fragments_of(kernel: &Kernel) -> Vec<Fragment> {
    let mut seen = HashSet::default();
    let mut fragments = Vec::new();
    kernel.walk(|statement| {
        let values = statement.results().iter().copied().chain(statement.operands());
        fragments
            .extend(values.filter_map(|value| value.ty.fragment()).filter(|&it| seen.insert(it)));
    });
    fragments
}

pub(super) fn run(kernel: &mut Kernel, target: &Capabilities) -> Result<(), Error> {
    let fragments = fragments_of(kernel);
    if fragments.is_empty() {
        return Ok(());
    }
    let alignments = Alignments::new(kernel);
    let context = Context { target, alignments: &alignments };
    let distributed = Distributed::new(kernel, context);
    // What an opaque representation takes of workgroup memory shows only afterwards.
    if let Some(opaque) = Opaque::new(kernel, context, &fragments) {
        let mut expanded = kernel.clone();
        let fits = expand(&mut expanded, target, opaque).is_ok();
        if fits && crate::analysis::resources::shared_bytes(&expanded) <= target.max_shared_bytes {
            *kernel = expanded;
            return Ok(());
        }
    }
    expand(kernel, target, distributed)?;
    warpgroup::fence_before_barriers(kernel);
    Ok(())
}

fn expand(
    kernel: &mut Kernel,
    target: &Capabilities,
    representation: impl Representation,
) -> Result<(), Error> {
    let mut read = HashSet::default();
    kernel.walk(|statement| {
        if let crate::ir::Footprint::Memory(memory) = statement.effects().reads {
            read.insert(memory);
        }
    });
    for memory in &mut kernel.memories {
        if let Storage::Variable(variable) = &mut memory.storage
            && let Some(fragment) = variable.element.fragment()
        {
            let (element, count) = representation.parts(fragment);
            variable.element = element;
            variable.length *= count as u64;
        }
    }
    let mut expander = Expander { target, representation, read, parts: HashMap::default() };
    // One statement can become many thousands, so the work stops as soon as it is known to be in vain.
    let is_too_large = |kernel: &Kernel| kernel.value_count() as u64 > 2 * MAX_INLINED_STATEMENTS;
    rewrite(kernel, |code, statement| {
        if !is_too_large(code.kernel) {
            expander.statement(code, statement);
        }
    });
    if is_too_large(kernel) {
        kernel.functions.iter_mut().for_each(|function| *function = Default::default());
        return Err(Error::TooLarge);
    }
    Ok(())
}

struct Expander<'a, R> {
    target: &'a Capabilities,
    representation: R,
    /// The memories that the kernel reads.
    read: HashSet<MemoryId>,
    parts: HashMap<Value, Vec<Value>>,
}

impl<R: Representation> Expander<'_, R> {
    fn operand(&mut self, code: &mut Rewriter<'_>, value: Value) -> Operand {
        let Some(ty) = value.ty.fragment() else { return Operand::Scalar(value) };
        let parts = match value.bits() {
            Some(bits) => self.representation.splat(code, ty, Value::from_bits(ty.scalar, bits)),
            None => self.parts.get(&value).cloned().unwrap_or_default(),
        };
        Operand::Matrix(Matrix { ty, parts })
    }

    fn operands(&mut self, code: &mut Rewriter<'_>, values: &[Value]) -> Vec<Operand> {
        values.iter().map(|&value| self.operand(code, value)).collect()
    }

    /// Those of some values that are fragments.
    fn matrices(&mut self, code: &mut Rewriter<'_>, values: &[Value]) -> Vec<Matrix> {
        let matrix =
            |operand| if let Operand::Matrix(matrix) = operand { Some(matrix) } else { None };
        self.operands(code, values).into_iter().filter_map(matrix).collect()
    }

    /// The address of each part of a fragment in a private variable.
    fn places(&self, whole: &Address, ty: Fragment) -> (Type, Vec<Address>) {
        let (part, count) = self.representation.parts(ty);
        let scaled = |bytes: u64| bytes / Type::from(ty).bytes() * count as u64 * part.bytes();
        let mut first =
            Address { offset: scaled(whole.offset), align: part.scalar().bytes(), ..whole.clone() };
        first.terms.iter_mut().for_each(|term| term.stride = scaled(term.stride));
        (part, (0..count as u64).map(|index| first.advanced(index * part.bytes())).collect())
    }

    fn statement(&mut self, code: &mut Rewriter<'_>, statement: Statement) {
        let result = statement.results().first().and_then(|&it| Some((it, it.ty.fragment()?)));
        let first_new = code.kernel.value_count();
        let parts = match (&statement, result) {
            (Statement::Compute { op, operands, .. }, Some((_, ty))) => {
                self.compute(code, ty, *op, operands)
            }
            (Statement::Load { address, .. }, Some((_, ty))) => {
                let (part, places) = self.places(address, ty);
                places.into_iter().map(|place| code.load(part, place)).collect()
            }
            (&Statement::Store { ref address, value }, _) if value.ty.is_fragment() => {
                let matrix = self.matrices(code, &[value]).remove(0);
                for (place, part) in self.places(address, matrix.ty).1.into_iter().zip(matrix.parts)
                {
                    code.store(place, part);
                }
                return;
            }
            (Statement::Intrinsic(intrinsic), _) => {
                match self.intrinsic(code, intrinsic, result.map(|it| it.1)) {
                    Some(parts) => parts,
                    None => return code.push(statement),
                }
            }
            _ => return code.push(statement),
        };
        let addressed = statement.addresses().first().map(|address| address.location);
        if let Some(location) =
            addressed.or(result.and_then(|(it, _)| code.kernel.value_location(it)))
        {
            code.kernel.locate_values_from(first_new, location);
        }
        self.parts.extend(result.map(|(result, _)| (result, parts)));
    }

    fn compute(
        &mut self,
        code: &mut Rewriter<'_>,
        ty: Fragment,
        op: Op,
        operands: &[Value],
    ) -> Vec<Value> {
        match op {
            Op::Splat => self.representation.splat(code, ty, operands[0]),
            Op::MatrixMultiplyAdd => {
                let matrices = self.matrices(code, operands);
                self.representation.multiply_add(code, [&matrices[0], &matrices[1]], &matrices[2])
            }
            _ => {
                let operands = self.operands(code, operands);
                self.representation.map(code, ty, Mapping::Operation(op), &operands)
            }
        }
    }

    fn lines(&self, window: &Window, component: Scalar, size: [u32; 2]) -> Lines {
        Lines::new(self.target, window.clone(), component, in_lines(window.is_column_major, size))
    }

    /// `None` for one that has nothing to do with matrices.
    fn intrinsic(
        &mut self,
        code: &mut Rewriter<'_>,
        intrinsic: &Intrinsic,
        result: Option<Fragment>,
    ) -> Option<Vec<Value>> {
        let (windows, rest) = intrinsic.windows()?;
        Some(match (intrinsic.op, result) {
            (IntrinsicOp::LoadMatrix, Some(ty)) => {
                let lines = self.lines(&windows[0], ty.scalar, size_of(ty));
                self.representation.load(code, ty, &lines)
            }
            (IntrinsicOp::StoreMatrix, _) => {
                let matrix = self.matrices(code, rest).remove(0);
                self.store(code, &matrix, &windows[0]);
                Vec::new()
            }
            (IntrinsicOp::MapElements(function), Some(ty)) => {
                let operands = self.operands(code, rest);
                self.representation.map(code, ty, Mapping::Function(function), &operands)
            }
            (IntrinsicOp::ReduceRows(combiner), Some(ty)) => {
                let matrix = self.matrices(code, rest).remove(0);
                self.representation.reduce_rows(code, ty, combiner, &matrix)
            }
            (IntrinsicOp::MultiplyTiles, Some(ty)) => {
                let depth = rest[0].bits()? as u32;
                let left = self.lines(&windows[0], windows[0].scalar, [ty.rows.into(), depth]);
                let right = self.lines(&windows[1], windows[1].scalar, [depth, ty.columns.into()]);
                let sum = self.matrices(code, rest).remove(0);
                // A tile that does not exist is all zeros.
                let [first, second] =
                    [0, 1].map(|it| windows[it].array.guard.unwrap_or(Value::bool(true)));
                let exist = code.and(first, second);
                let multiply = |code: &mut Rewriter<'_>| {
                    self.representation.multiply_tiles(code, [&left, &right], &sum)
                };
                code.choose(exist, multiply, |_| sum.parts.clone())
            }
            _ => return None,
        })
    }

    /// Which lane writes an element is the target's business, so a subgroup's store is ordered with all that its
    /// lanes read before and after it.
    fn store(&mut self, code: &mut Rewriter<'_>, matrix: &Matrix, window: &Window) {
        let memory = window.array.memory;
        let is_binding = code.kernel.memory(memory).binding().is_some();
        let is_read = self.read.contains(&memory) || (is_binding && code.kernel.may_overlap);
        let barrier =
            (is_read && matrix.ty.scope == Scope::Subgroup).then(|| subgroup_barrier(is_binding));
        code.block_mut().extend(barrier.clone());
        let lines = self.lines(window, matrix.ty.scalar, size_of(matrix.ty));
        self.representation.store(code, matrix, &lines);
        code.block_mut().extend(barrier);
    }
}

fn subgroup_barrier(orders_storage: bool) -> Statement {
    let location = Default::default();
    Statement::Barrier(Barrier {
        scope: Scope::Subgroup,
        orders_storage,
        orders_images: false,
        location,
    })
}
