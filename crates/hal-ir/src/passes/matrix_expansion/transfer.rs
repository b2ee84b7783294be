//! Loading and storing a fragment whose layout is known.

use foldhash::HashMap;

use super::distributed::Distributed;
use super::layout::{COLUMNS, Layout, ROWS};
use super::share::{Arrangement, Share};
use super::{Matrix, in_lines};
use crate::capabilities::MatrixUnits;
use crate::compute::Compute;
use crate::control::Control;
use crate::emit::Emit;
use crate::ir::{Fragment, IntrinsicOp, Op, Role, Scalar, Scope, SubgroupOp, Value};
use crate::passes::lines::{Line, Lines};
use crate::rewrite::Rewriter;
use crate::tile_layout::Index;

/// How a window that is all inside its array is accessed.
#[derive(Clone, Copy)]
pub(super) enum Method {
    /// The lanes load blocks of 8 lines of 16 bytes together.
    Blocks,
    /// Each part is one word of a line.
    Words,
    /// So many neighbours in a line go at once.
    Runs(u32),
}

/// One thread's view of a window.
pub(super) struct Transfer<'a> {
    arrangement: &'a Arrangement,
    lines: &'a Lines,
    holder: Value,
    /// What the thread adds to the row and the column of each of thread 0's places.
    offsets: [Index; 2],
}

impl<'a> Transfer<'a> {
    pub(super) fn new(
        code: &mut Rewriter<'_>,
        arrangement: &'a Arrangement,
        lines: &'a Lines,
        holder: Value,
    ) -> Self {
        let offsets =
            [ROWS, COLUMNS].map(|axis| arrangement.layout.offset(code, holder, axis).into());
        Self { arrangement, lines, holder, offsets }
    }

    /// The same for the matrix that starts so many rows and columns further on.
    pub(super) fn shifted(&self, by: [u32; 2]) -> Self {
        Self { offsets: [ROWS, COLUMNS].map(|axis| self.offsets[axis].plus(by[axis])), ..*self }
    }

    /// The axis that runs along a line.
    fn along(&self) -> usize {
        if self.lines.window.is_column_major { ROWS } else { COLUMNS }
    }

    /// The line, and the position along it, of the thread's element at a place.
    fn locate(&self, place: [u32; 2]) -> [Index; 2] {
        in_lines(
            self.lines.window.is_column_major,
            [ROWS, COLUMNS].map(|axis| self.offsets[axis].plus(place[axis])),
        )
    }

    /// The widest way that the layout allows. There is none if the array's scalars would have to be cut up.
    pub(super) fn method(&self, code: &Rewriter<'_>, may_load_blocks: bool) -> Option<Method> {
        let Self { arrangement, lines, .. } = *self;
        let has_words = arrangement.part_size[self.along()] > 1;
        let is_in_workgroup = code.kernel.memory(lines.window.array.memory).is_workgroup();
        let can_transpose = arrangement.is_packed() && lines.component.bytes() == 2;
        if may_load_blocks
            && is_in_workgroup
            && lines.max_access_bytes() == 16
            && (has_words || can_transpose)
        {
            return Some(Method::Blocks);
        }
        if has_words && lines.max_access_bytes() >= 4 {
            return Some(Method::Words);
        }
        let in_thread = arrangement.layout.mask(self.along()) | arrangement.size[self.along()];
        let widest = (lines.max_access_bytes() / lines.component.bytes()).max(1) as u32;
        let run = widest.min(1 << in_thread.trailing_zeros());
        (lines.window.scalar == lines.component).then_some(Method::Runs(run))
    }

    fn alignment(&self, method: Method) -> u64 {
        match method {
            Method::Blocks => 16,
            Method::Words => 4,
            Method::Runs(run) => self.lines.bytes_of(run),
        }
    }

    fn address(
        &self,
        code: &mut Rewriter<'_>,
        place: [u32; 2],
        method: Method,
    ) -> crate::ir::Address {
        let [line, along] = self.locate(place);
        self.lines.place(code, line, along, self.alignment(method))
    }

    /// The first place of the run that an element is in, and the element's position there.
    fn run_of(&self, mut place: [u32; 2], run: u32) -> ([u32; 2], usize) {
        let position = place[self.along()] % run;
        place[self.along()] -= position;
        (place, position as usize)
    }

    pub(super) fn load_whole(&self, code: &mut Rewriter<'_>, method: Method) -> Vec<Value> {
        let ty = self.lines.access_type(self.alignment(method));
        match method {
            Method::Blocks => self.load_blocks(code),
            Method::Words => {
                let load_word = |place| {
                    let address = self.address(code, place, method);
                    let loaded = code.load(ty, address);
                    code.compute(Op::Bitcast, Scalar::U32, &[loaded])
                };
                self.arrangement.places().into_iter().map(load_word).collect()
            }
            Method::Runs(run) => {
                let mut runs = HashMap::default();
                self.arrangement.pack(code, |code, place| {
                    let (first, position) = self.run_of(place, run);
                    let lanes = runs.entry(first).or_insert_with(|| {
                        let address = self.address(code, first, method);
                        let loaded = code.load(ty, address);
                        code.lanes(loaded)
                    });
                    lanes[position]
                })
            }
        }
    }

    /// Loads up to two by two parts at once, down the rows first, which is the order of `mma`'s registers.
    fn load_blocks(&self, code: &mut Rewriter<'_>) -> Vec<Value> {
        let arrangement = self.arrangement;
        let is_transposed = arrangement.part_size[self.along()] == 1;
        let subgroup = code.and(self.holder, Value::uint(!31));
        let origin = [ROWS, COLUMNS].map(|axis| arrangement.layout.offset(code, subgroup, axis));
        let mut parts = HashMap::default();
        for rows in arrangement.starts(ROWS).chunks(2) {
            for columns in arrangement.starts(COLUMNS).chunks(2) {
                let mut varying = origin;
                let mut bit = 3;
                for (axis, starts) in [(ROWS, rows), (COLUMNS, columns)] {
                    if let [first, second] = *starts {
                        let block = code.shift_by(Op::ShiftRight, self.holder, bit);
                        let block = code.and(block, Value::uint(1));
                        let further = code.mul(block, Value::uint(second - first));
                        varying[axis] = code.add(varying[axis], further);
                        bit += 1;
                    }
                }
                let line = code.and(self.holder, Value::uint(7));
                varying[1 - self.along()] = code.add(varying[1 - self.along()], line);
                let offsets = [ROWS, COLUMNS]
                    .map(|axis| Index { varying: varying[axis], ..self.offsets[axis] });
                let address =
                    Self { offsets, ..*self }.address(code, [rows[0], columns[0]], Method::Blocks);
                let types = vec![Scalar::U32.into(); rows.len() * columns.len()];
                let words = code.intrinsic(
                    IntrinsicOp::LoadBlocks,
                    &types,
                    vec![address],
                    vec![Value::bool(is_transposed)],
                );
                let places =
                    columns.iter().flat_map(|&column| rows.iter().map(move |&row| [row, column]));
                parts.extend(places.zip(words));
            }
        }
        arrangement.places().iter().map(|place| parts[place]).collect()
    }

    /// The line that a place is in, which is found only once, and the position along it.
    fn guarded(
        &self,
        code: &mut Rewriter<'_>,
        found: &mut HashMap<u32, Line>,
        place: [u32; 2],
    ) -> (Line, Value) {
        let [line, along] = self.locate(place);
        let line = *found.entry(line.fixed).or_insert_with(|| {
            let number = line.value(code);
            self.lines.line(code, number)
        });
        (line, along.value(code))
    }

    fn load_guarded(&self, code: &mut Rewriter<'_>) -> Vec<Value> {
        let mut found = HashMap::default();
        self.arrangement.pack(code, |code, place| {
            let (line, along) = self.guarded(code, &mut found, place);
            self.lines.read_guarded(code, line, along)
        })
    }

    /// The first place of each run of a share, and the elements of that.
    fn runs(&self, share: &Share, run: u32) -> Vec<([u32; 2], Vec<Value>)> {
        let places =
            Arrangement::plain(share.layout.clone(), share.size, self.lines.component).places();
        let elements_from = |first: [u32; 2]| {
            let at = |position| {
                let mut place = first;
                place[self.along()] += position;
                share.elements.get(&place).copied()
            };
            (first, (0..run).filter_map(at).collect())
        };
        places
            .into_iter()
            .filter(|&place| self.run_of(place, run).1 == 0)
            .map(elements_from)
            .collect()
    }

    fn store_whole(&self, code: &mut Rewriter<'_>, method: Method, parts: &[Value]) {
        let ty = self.lines.access_type(self.alignment(method));
        let pieces: Vec<_> = if let Method::Runs(run) = method {
            let share = self.arrangement.unpack(code, parts);
            self.runs(&share, run)
                .into_iter()
                .map(|(place, run)| (place, code.construct(&run)))
                .collect()
        } else {
            let words = parts.iter().map(|&word| code.compute(Op::Bitcast, ty, &[word]));
            self.arrangement.places().into_iter().zip(words).collect()
        };
        for (place, piece) in pieces {
            let address = self.address(code, place, method);
            code.store(address, piece);
        }
    }

    fn store_guarded(&self, code: &mut Rewriter<'_>, share: &Share) {
        let mut found = HashMap::default();
        for (place, numbers) in self.runs(share, self.lines.numbers_in_scalar()) {
            let (line, along) = self.guarded(code, &mut found, place);
            self.lines.write_guarded(code, line, along, &numbers);
        }
    }
}

impl Distributed<'_> {
    /// Whether the target loads blocks, and they are the parts of a fragment.
    pub(super) fn may_load_blocks(&self, role: Role, scalar: Scalar) -> bool {
        matches!(self.units, MatrixUnits::Nvidia(_))
            && (role != Role::Accumulator || scalar.bytes() == 2)
    }

    fn test(&self, code: &mut Rewriter<'_>, transfer: &Transfer<'_>, method: Method) -> Value {
        let is_aligned =
            transfer.lines.test_alignment(code, self.context, transfer.alignment(method));
        let is_inside = transfer.lines.test_bounds(code);
        code.and(is_aligned, is_inside)
    }

    pub(super) fn load_checked(
        &self,
        code: &mut Rewriter<'_>,
        ty: Fragment,
        lines: &Lines,
    ) -> Vec<Value> {
        let arrangement = self.arrangement(ty);
        let holder = self.holder(code, ty.scope);
        let transfer = Transfer::new(code, &arrangement, lines, holder);
        let Some(method) = transfer.method(code, self.may_load_blocks(ty.role, ty.scalar)) else {
            return transfer.load_guarded(code);
        };
        let mut is_whole = self.test(code, &transfer, method);
        // The lanes load blocks together, so they must agree even if their windows differ.
        if matches!(method, Method::Blocks) {
            is_whole = code.subgroup(SubgroupOp::All, &[is_whole]);
        }
        code.choose(
            is_whole,
            |code| transfer.load_whole(code, method),
            |code| transfer.load_guarded(code),
        )
    }

    pub(super) fn store_checked(&self, code: &mut Rewriter<'_>, matrix: &Matrix, lines: &Lines) {
        let holder = self.holder(code, matrix.ty.scope);
        let mut arrangement = self.arrangement(matrix.ty);
        let mut parts = matrix.parts.clone();
        // One lane must have all the numbers that share a scalar of the array.
        let run = lines.numbers_in_scalar();
        let unit = in_lines(lines.window.is_column_major, [1, run]);
        if [ROWS, COLUMNS]
            .into_iter()
            .any(|axis| arrangement.layout.mask(axis) & (unit[axis] - 1) != 0)
        {
            let layout = Layout::default().spread(self.team.ilog2(), arrangement.size, unit);
            let share = arrangement.unpack(code, &parts).moved(code, holder, &layout);
            arrangement = Arrangement::plain(layout, arrangement.size, arrangement.scalar);
            parts = arrangement.pack(code, |_, place| share.elements[&place]);
        }
        let transfer = Transfer::new(code, &arrangement, lines, holder);
        let store_guarded = |code: &mut Rewriter<'_>| {
            let share = arrangement.unpack(code, &parts);
            transfer.store_guarded(code, &share);
        };
        let is_owner = self.is_owner(code, matrix.ty.scope, &arrangement.layout, holder);
        code.when(is_owner, |code| match transfer.method(code, false) {
            Some(method) => {
                let is_whole = self.test(code, &transfer, method);
                code.either(
                    is_whole,
                    |code| transfer.store_whole(code, method, &parts),
                    store_guarded,
                );
            }
            None => store_guarded(code),
        });
    }

    /// Whether a thread is the first of those that hold copies of its elements.
    fn is_owner(
        &self,
        code: &mut Rewriter<'_>,
        scope: Scope,
        layout: &Layout,
        holder: Value,
    ) -> Value {
        let holders = match scope {
            Scope::Subgroup => self.context.target.subgroup_sizes[1].min(self.threads),
            Scope::Workgroup => self.threads,
        };
        let copy =
            code.and(holder, Value::uint((holders.next_power_of_two() - 1) & !layout.owner_mask()));
        code.equal(copy, Value::uint(0))
    }
}
