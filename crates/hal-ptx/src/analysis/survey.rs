//! What can be told of a kernel, together with its callees, without running it.

use foldhash::{HashMap, HashSet};
use hal_ptx_ir::ir::{
    Form, Function, FunctionId, Modifier, Module, Opcode, Operand, Space, Special, Symbol,
};
use hal_ptx_ir::ordering::{self, Scope};

/// No more of a kernel's comparisons than this are kept.
const MAX_COMPARISONS: usize = 8;

bitflags::bitflags! {
    /// What some instruction of a function does.
    #[derive(Clone, Copy, Debug, Default)]
    pub(super) struct Does: u16 {
        /// It names a cluster, or reaches another block of one.
        const USE_CLUSTERS = 1;
        const WAIT_FOR_MBARRIER = 2;
        const WAIT_AT_BARRIER = 4;
        /// It may write global memory.
        const WRITE_GLOBAL = 8;
        /// It may take a lock in global memory, which other blocks take too.
        const TAKE_LOCK = 16;
        /// It is a fence, or has release semantics.
        const FENCE = 32;
        const TRAP = 64;
        const USE_DESCRIPTORS = 128;
        /// It waits for the other blocks of its cluster, or asks how many there are.
        const EXPECT_PEERS = 256;
    }
}

impl Does {
    fn of(form: &Form) -> Self {
        use Opcode::*;

        let may_be_global = matches!(form.space(), Space::Global | Space::Generic);
        let writes = matches!(
            form.opcode,
            St | Atom | Red | WmmaStore | CpAsyncBulk | TensormapReplace | TensormapCopy
        );
        let is_ordered = form
            .which(&[Modifier::Cas, Modifier::Exch, Modifier::Acquire, Modifier::AcqRel])
            .is_some();
        let is_lock = form.opcode == Atom && is_ordered && Scope::of(form) == Scope::Device;
        let mut does = Self::empty();
        does.set(
            Self::USE_CLUSTERS,
            matches!(form.opcode, Mapa | BarrierCluster) || form.mnemonic.contains("multicast"),
        );
        does.set(
            Self::WAIT_FOR_MBARRIER,
            matches!(form.opcode, MbarrierTestWait | MbarrierTryWait),
        );
        does.set(Self::WAIT_AT_BARRIER, matches!(form.opcode, Bar | Barrier));
        does.set(Self::WRITE_GLOBAL, writes && may_be_global);
        does.set(Self::TAKE_LOCK, is_lock && may_be_global);
        does.set(
            Self::FENCE,
            (matches!(form.opcode, Fence | Membar) && !form.has_component("mbarrier_init"))
                || ordering::Fence::before(form).is_some(),
        );
        does.set(Self::EXPECT_PEERS, form.opcode == BarrierCluster);
        does.set(Self::TRAP, form.opcode == Trap);
        does.set(Self::USE_DESCRIPTORS, form.opcode == WgmmaMma);
        does
    }
}

/// A comparison of `%ntid` or `%ctaid` with a constant.
#[derive(Clone, Copy, Debug)]
pub(super) struct Comparison {
    pub(super) special: Special,
    pub(super) axis: usize,
    pub(super) constant: u32,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Traits {
    pub(super) does: Does,
    /// How many axes of the block it reads.
    pub(super) thread_axes: u8,
    /// Whether it reads each axis of the grid.
    pub(super) block_axes: [bool; 3],
    pub(super) comparisons: Vec<Comparison>,
}

impl Traits {
    /// Those of a function's own instructions. `does` is by form.
    fn of(module: &Module, function: &Function, does: &[Does]) -> Self {
        use Special::*;

        let mut traits = Self::default();
        for operand in function.operands.iter().chain(&function.members) {
            match *operand {
                Operand::Special(Tid, axis @ 0..3) => {
                    traits.thread_axes = traits.thread_axes.max(axis + 1)
                }
                Operand::Special(Laneid | Warpid | LanemaskEq | LanemaskLt | LanemaskLe, _) => {
                    traits.thread_axes = traits.thread_axes.max(1);
                }
                Operand::Special(Ctaid | Nctaid | Clusterid | Nclusterid, axis @ 0..3) => {
                    traits.block_axes[usize::from(axis)] = true;
                }
                Operand::Special(ClusterNctaid | ClusterNctarank, _) => {
                    traits.does |= Does::EXPECT_PEERS
                }
                _ => {}
            }
        }
        let mut specials = HashMap::default();
        for instruction in &function.instructions {
            traits.does |= does[instruction.form as usize];
            match (module.form(instruction).opcode, function.operands_of(instruction)) {
                (
                    Opcode::Mov,
                    &[
                        Operand::Register(to),
                        Operand::Special(special @ (Ntid | Ctaid), axis @ 0..3),
                    ],
                ) => {
                    specials.insert(to.id, (special, usize::from(axis)));
                }
                (
                    Opcode::Setp,
                    &[_, Operand::Register(register), Operand::Constant(constant), ..],
                ) => {
                    if let Some(&(special, axis)) = specials.get(&register.id) {
                        traits.comparisons.push(Comparison {
                            special,
                            axis,
                            constant: constant.bits() as u32,
                        });
                    }
                }
                _ => {}
            }
        }
        traits.comparisons.truncate(MAX_COMPARISONS);
        traits
    }

    fn add(&mut self, other: &Self) {
        self.does |= other.does;
        self.thread_axes = self.thread_axes.max(other.thread_axes);
        self.block_axes = [0, 1, 2].map(|axis| self.block_axes[axis] || other.block_axes[axis]);
        self.comparisons.extend(&other.comparisons);
        self.comparisons.truncate(MAX_COMPARISONS);
    }

    /// The constants that it compares with one special register, each with the axis.
    pub(super) fn compared_with(&self, special: Special) -> impl Iterator<Item = (usize, u32)> {
        self.comparisons
            .iter()
            .filter(move |it| it.special == special)
            .map(|it| (it.axis, it.constant))
    }
}

pub(super) struct Survey<'a> {
    module: &'a Module,
    /// By function, not counting what each calls.
    own: Vec<Traits>,
}

impl<'a> Survey<'a> {
    pub(super) fn new(module: &'a Module) -> Self {
        let does: Vec<_> = module.forms.iter().map(Does::of).collect();
        Self {
            module,
            own: module.functions.iter().map(|it| Traits::of(module, it, &does)).collect(),
        }
    }

    /// The traits of a function and its callees.
    pub(super) fn traits_of(&self, root: FunctionId) -> Traits {
        // Without a limit, many kernels that share many callees would take quadratic time.
        let mut references_left = 1024 + self.module.function(root).instructions.len();
        let mut visited = HashSet::default();
        let mut worklist = vec![root];
        let mut traits = Traits::default();
        while let Some(id) = worklist.pop() {
            let id = self.module.definition(id);
            traits.add(&self.own[id.0 as usize]);
            let references = &self.module.function(id).references;
            for &symbol in references.iter().take(references_left) {
                if let Symbol::Function(callee) = symbol
                    && visited.insert(callee)
                {
                    worklist.push(callee);
                }
            }
            references_left = references_left.saturating_sub(references.len());
        }
        traits
    }
}
