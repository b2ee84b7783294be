//! Copy expansion: sharing the copy of a window among a workgroup's threads, in chunks of up to 16 bytes.
//!
//! A chunk is copied asynchronously where the target can, and otherwise by a load and a store.

use super::lines::{Context, Lines};
use crate::analysis::alignment::Alignments;
use crate::capabilities::Capabilities;
use crate::compute::Compute;
use crate::control::Control;
use crate::emit::Emit;
use crate::ir::{Intrinsic, IntrinsicOp, Kernel, Op, Statement, Value, walk_blocks_mut};
use crate::rewrite::{Rewriter, rewrite};
use crate::tile_layout::Index;

/// A thread that has up to so many chunks copies them with no loop.
const MAX_UNROLLED_CHUNKS: u32 = 16;

pub(super) fn run(kernel: &mut Kernel, target: &Capabilities) {
    let alignments = Alignments::new(kernel);
    let context = Context { target, alignments: &alignments };
    let mut has_copies = false;
    rewrite(kernel, |code, statement| {
        let Statement::Intrinsic(intrinsic) = &statement else { return code.push(statement) };
        match (intrinsic.op, intrinsic.windows()) {
            (IntrinsicOp::CopyWindow, Some((windows, size))) => {
                let size = [0, 1].map(|axis| size[axis].bits().unwrap_or(1) as u32);
                let [to, from] = [0, 1]
                    .map(|it| Lines::new(target, windows[it].clone(), windows[it].scalar, size));
                Copy::new(context, to, from).expand(code);
                has_copies = true;
            }
            (IntrinsicOp::CommitCopies | IntrinsicOp::WaitForCopies, _)
                if !target.has_async_copies => {}
            _ => code.push(statement),
        }
    });
    if has_copies && target.has_async_copies {
        wait_before_leaving(kernel);
    }
}

/// A copy that outlived its workgroup could land in the memory of the next.
fn wait_before_leaving(kernel: &mut Kernel) {
    let Some(entry) = kernel.functions.last_mut() else { return };
    if !entry.body.last().is_some_and(Statement::is_terminator) {
        entry.body.push(Statement::Return(Vec::new()));
    }
    walk_blocks_mut(&mut entry.body, &mut |block| {
        if let Some(Statement::Return(_)) = block.last() {
            let wait = Intrinsic::over(IntrinsicOp::WaitForCopies, &[], &[], &[]);
            block.insert(block.len() - 1, Statement::Intrinsic(wait));
        }
    });
}

struct Copy<'a> {
    context: Context<'a>,
    to: Lines,
    from: Lines,
    /// How many numbers a chunk has, and how many chunks a line has.
    chunk_length: u32,
    line_chunks: u32,
}

impl<'a> Copy<'a> {
    fn new(context: Context<'a>, to: Lines, from: Lines) -> Self {
        let widest = to.max_access_bytes().min(from.max_access_bytes());
        let bytes = widest.min(1 << to.bytes_of(to.length).trailing_zeros());
        let chunk_length = (bytes / to.component.bytes()).max(1) as u32;
        Self { context, chunk_length, line_chunks: to.length / chunk_length, to, from }
    }

    fn chunk_bytes(&self) -> u64 {
        self.to.bytes_of(self.chunk_length)
    }

    fn expand(&self, code: &mut Rewriter<'_>) {
        let [to, from] = [&self.to, &self.from]
            .map(|it| it.test_alignment(code, self.context, self.chunk_bytes()));
        let is_aligned = code.and(to, from);
        let [to, from] = [&self.to, &self.from].map(|it| it.test_bounds(code));
        let is_inside = code.and(to, from);
        let is_plain = code.and(is_aligned, is_inside);
        code.either(
            is_plain,
            |code| self.copy_whole(code),
            |code| self.copy_edge(code, is_aligned),
        );
    }

    fn copy_chunk(&self, code: &mut Rewriter<'_>, line: Index, along: Index) {
        let bytes = self.chunk_bytes();
        let [to, from] = [&self.to, &self.from].map(|it| it.place(code, line, along, bytes));
        if self.context.target.has_async_copies && bytes >= 4 {
            code.intrinsic(
                IntrinsicOp::CopyAsync,
                &[],
                vec![to, from],
                vec![Value::uint(bytes as u32)],
            );
        } else {
            let chunk = code.load(self.from.access_type(bytes), from);
            code.store(to, chunk);
        }
    }

    /// The line of the chunk with some number, and where in that it starts.
    fn locate(&self, code: &mut Rewriter<'_>, chunk: Value) -> [Value; 2] {
        let line = code.binary(Op::Divide, chunk, Value::uint(self.line_chunks));
        let along = code.binary(Op::Remainder, chunk, Value::uint(self.line_chunks));
        [line, code.mul(along, Value::uint(self.chunk_length))]
    }

    /// Neighbouring threads take neighbouring chunks, so that each sector is read once.
    fn copy_whole(&self, code: &mut Rewriter<'_>) {
        let threads = code.kernel.threads();
        let thread = code.thread_index();
        let chunks = self.to.count * self.line_chunks;
        let is_regular = threads.is_multiple_of(self.line_chunks) && chunks.is_multiple_of(threads);
        if is_regular && chunks / threads <= MAX_UNROLLED_CHUNKS {
            let [line, along] = self.locate(code, thread);
            for skipped in (0..self.to.count).step_by((threads / self.line_chunks) as usize) {
                self.copy_chunk(code, Index::from(line).plus(skipped), along.into());
            }
        } else {
            code.count(thread, Value::uint(chunks), threads, |code, chunk| {
                let [line, along] = self.locate(code, chunk);
                self.copy_chunk(code, line.into(), along.into());
            });
        }
    }

    /// Only a chunk that crosses an edge, or is not aligned, goes number by number.
    fn copy_edge(&self, code: &mut Rewriter<'_>, is_aligned: Value) {
        let thread = code.thread_index();
        let threads = code.kernel.threads();
        code.count_cold(thread, self.to.count * self.line_chunks, threads, |code, chunk| {
            let [line, first] = self.locate(code, chunk);
            let to = self.to.line(code, line);
            let from = self.from.line(code, line);
            let limit = code.min(to.limit, from.limit);
            let end = code.add(first, Value::uint(self.chunk_length));
            let is_inside = code.less_equal(end, limit);
            let is_plain = code.and(is_aligned, is_inside);
            let copy_numbers = |code: &mut Rewriter<'_>| {
                code.count_cold(Value::uint(0), self.chunk_length, 1, |code, position| {
                    let along = code.add(first, position);
                    let number = self.from.read_guarded(code, from, along);
                    let place = self.to.guarded_place(code, to, along);
                    code.store(place, number);
                });
            };
            code.either(
                is_plain,
                |code| self.copy_chunk(code, line.into(), first.into()),
                copy_numbers,
            );
        });
    }
}
