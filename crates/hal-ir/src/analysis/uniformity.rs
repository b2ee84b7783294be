//! Which values are the same in all lanes of a subgroup that compute them, and where lanes may part.
//!
//! All values start as *uniform*, and become *varying* until nothing changes. Code is *divergent* if some lanes may
//! skip it and go on, so whatever it stores to a private variable varies.

use foldhash::HashSet;

use crate::ir::{
    Axis, BindingKind, Builtin, FunctionId, Kernel, Loop, MemoryId, Op, Scan, Statement,
    SubgroupOp, Value,
};

/// If so many rounds do not settle it, all values count as varying.
const MAX_ROUNDS: u32 = 12;

/// The kinds of jump that leave some code.
#[derive(Clone, Copy, Default)]
struct Jumps {
    breaks: bool,
    continues: bool,
    returns: bool,
}

impl Jumps {
    fn or(self, other: Self) -> Self {
        Self {
            breaks: self.breaks || other.breaks,
            continues: self.continues || other.continues,
            returns: self.returns || other.returns,
        }
    }

    fn any(self) -> bool {
        self.breaks || self.continues || self.returns
    }
}

#[derive(Default)]
pub(crate) struct Uniformity {
    has_settled: bool,
    varying: HashSet<Value>,
    varying_variables: HashSet<MemoryId>,
    /// The functions that are called in divergent code, and those whose results vary.
    divergent_functions: HashSet<usize>,
    varying_functions: HashSet<usize>,
    /// The values that are a thread's position along the first axis.
    positions: HashSet<Value>,
}

impl Uniformity {
    pub(crate) fn new(kernel: &Kernel) -> Self {
        let mut known = Self { has_settled: true, ..Self::default() };
        for _ in 0..MAX_ROUNDS {
            let before = known.facts();
            for (index, function) in kernel.functions.iter().enumerate() {
                // A thread that leaves the entry point never meets the others again.
                let is_entry = index + 1 == kernel.functions.len();
                let is_divergent = known.divergent_functions.contains(&index)
                    || (!is_entry && known.parting_jumps(&function.body, false).returns);
                known.visit(kernel, FunctionId(index), &function.body, is_divergent);
            }
            if known.facts() == before {
                return known;
            }
        }
        Self::default()
    }

    fn facts(&self) -> usize {
        self.varying.len()
            + self.varying_variables.len()
            + self.divergent_functions.len()
            + self.varying_functions.len()
    }

    pub(crate) fn is_uniform(&self, value: Value) -> bool {
        value.is_constant() || (self.has_settled && !self.varying.contains(&value))
    }

    /// Whether some lanes may jump out of a block, and others not.
    pub(crate) fn may_leave_in_part(&self, block: &[Statement]) -> bool {
        self.parting_jumps(block, false).any()
    }

    /// Whether some lanes may make fewer trips of a loop than others, or shorter ones.
    pub(crate) fn may_part_in(&self, repeat: &Loop) -> bool {
        self.may_leave_in_part(&repeat.body)
            || repeat.exit_if.is_some_and(|it| !self.is_uniform(it))
    }

    /// The jumps out of a block that not all lanes need take, which is all of them if it `is_divergent`.
    fn parting_jumps(&self, block: &[Statement], is_divergent: bool) -> Jumps {
        let of_statement = |statement: &Statement| {
            let is_divergent = is_divergent || statement.operands().any(|it| !self.is_uniform(it));
            let inside =
                statement.blocks().into_iter().map(|it| self.parting_jumps(it, is_divergent));
            let inside = inside.fold(Jumps::default(), Jumps::or);
            // Once some lanes have left, only the others take any later jump.
            let has_jump = |kind: fn(&Statement) -> bool| {
                inside.any() && crate::ir::any(std::slice::from_ref(statement), &kind)
            };
            let returns = || inside.returns || has_jump(|it| matches!(it, Statement::Return(_)));
            match statement {
                Statement::Break => Jumps { breaks: is_divergent, ..inside },
                Statement::Continue => Jumps { continues: is_divergent, ..inside },
                Statement::Return(_) => Jumps { returns: is_divergent, ..inside },
                Statement::Loop(_) => Jumps { returns: returns(), ..Jumps::default() },
                Statement::Switch { .. } => Jumps {
                    breaks: false,
                    continues: has_jump(|it| matches!(it, Statement::Continue)),
                    returns: returns(),
                },
                _ => inside,
            }
        };
        let branches = block.iter().filter(|statement| statement.effects().branches);
        branches.map(of_statement).fold(Jumps::default(), Jumps::or)
    }

    fn visit(
        &mut self,
        kernel: &Kernel,
        function: FunctionId,
        block: &[Statement],
        is_divergent: bool,
    ) {
        for statement in block {
            let has_varying_operand = statement.operands().any(|it| !self.is_uniform(it));
            let is_varying = is_divergent || has_varying_operand;
            match statement {
                Statement::Store { address, .. } if is_varying => {
                    _ = self.varying_variables.insert(address.memory)
                }
                Statement::Return(_) if is_varying => _ = self.varying_functions.insert(function.0),
                Statement::Call { function, arguments, .. } => {
                    if is_divergent {
                        self.divergent_functions.insert(function.0);
                    }
                    for (&param, &argument) in
                        kernel.function(*function).params.iter().zip(arguments)
                    {
                        if !self.is_uniform(argument) {
                            self.varying.insert(param);
                        }
                    }
                }
                _ => {}
            }
            if self.gives_varying(kernel, statement, has_varying_operand) {
                self.varying.extend(statement.results());
            }
            let parts_inside = match statement {
                Statement::Loop(repeat) => self.may_part_in(repeat),
                Statement::Switch { cases, .. } => {
                    cases.iter().any(|it| self.may_leave_in_part(&it.body))
                }
                _ => false,
            };
            for inner in statement.blocks() {
                self.visit(kernel, function, inner, is_varying || parts_inside);
            }
        }
    }

    fn gives_varying(
        &mut self,
        kernel: &Kernel,
        statement: &Statement,
        has_varying_operand: bool,
    ) -> bool {
        let spans_subgroups = |threads: u64| {
            kernel.subgroup_size.is_some_and(|size| {
                kernel.block[0].is_multiple_of(size) && threads.is_multiple_of(size.into())
            })
        };
        match statement {
            Statement::Compute { result, op, operands } => match (op, &operands[..]) {
                (Op::Builtin(Builtin::LocalId(Axis::X)), _) => {
                    self.positions.insert(*result);
                    true
                }
                (Op::Builtin(Builtin::LocalId(_)), _) => !spans_subgroups(0),
                (Op::Builtin(Builtin::SubgroupLane), _) => true,
                (Op::Divide | Op::Less, [position, by]) if self.positions.contains(position) => {
                    !by.bits().is_some_and(spans_subgroups)
                }
                (Op::ShiftRight, [position, by]) if self.positions.contains(position) => {
                    !by.bits().is_some_and(|count| spans_subgroups(1 << (count % 32)))
                }
                _ => has_varying_operand,
            },
            Statement::Load { address, .. } => {
                let memory = kernel.memory(address.memory);
                let is_read_only = memory
                    .binding()
                    .is_some_and(|it| it.kind == BindingKind::Storage { writable: false });
                let may_change = memory.is_shared() && (kernel.may_overlap || !is_read_only);
                has_varying_operand
                    || may_change
                    || self.varying_variables.contains(&address.memory)
            }
            Statement::Subgroup { op, .. } => {
                !matches!(
                    op,
                    SubgroupOp::Ballot
                        | SubgroupOp::All
                        | SubgroupOp::Any
                        | SubgroupOp::BroadcastFirst
                ) && !matches!(op, SubgroupOp::Combine(_, Scan::Reduce) if statement.results()[0].scalar().is_integer())
            }
            Statement::Call { function, .. } => self.varying_functions.contains(&function.0),
            _ => true,
        }
    }
}
