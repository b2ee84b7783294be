//! The opcodes, modifiers and state spaces that instructions are written with.

use std::fmt;

/// Defines an enum with one variant for each keyword, and the conversions between the two.
macro_rules! keywords {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $keyword:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name {
            $(#[doc = concat!("Its keyword is `\"", $keyword, "\"`.")] $variant,)*
        }

        impl $name {
            /// All the variants, in order.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The variant with this keyword, which is given without a leading point.
            pub fn from_keyword(keyword: &str) -> Option<Self> {
                match keyword {
                    $($keyword => Some(Self::$variant),)*
                    _ => None,
                }
            }

            /// Its keyword, without a leading point.
            pub const fn keyword(self) -> &'static str {
                match self {
                    $(Self::$variant => $keyword,)*
                }
            }
        }
    };
}
pub(super) use keywords;

keywords! {
    /// What an instruction does.
    ///
    /// A mnemonic has the opcode that is its longest prefix. An instruction that nothing needs to
    /// tell from the rest has the opcode `Other`.
    Opcode {
        Other = "", Abs = "abs", Activemask = "activemask", Add = "add", Addc = "addc",
        Alloca = "alloca", And = "and", Atom = "atom", Bar = "bar", BarWarp = "bar.warp",
        Barrier = "barrier", BarrierCluster = "barrier.cluster", Bfe = "bfe", Bfi = "bfi",
        Bfind = "bfind", Bmsk = "bmsk", Bra = "bra", Brev = "brev", Brx = "brx", Call = "call",
        Clz = "clz", Cnot = "cnot", Copysign = "copysign", Cos = "cos", CpAsync = "cp.async",
        CpAsyncBulk = "cp.async.bulk", CpAsyncBulkCommit = "cp.async.bulk.commit_group",
        CpAsyncBulkPrefetch = "cp.async.bulk.prefetch", CpAsyncBulkTensor = "cp.async.bulk.tensor",
        CpAsyncBulkWait = "cp.async.bulk.wait_group", CpAsyncCommit = "cp.async.commit_group",
        CpAsyncMbarrier = "cp.async.mbarrier", CpAsyncWait = "cp.async.wait_group",
        CpAsyncWaitAll = "cp.async.wait_all", CpReduceBulk = "cp.reduce.async.bulk",
        CpReduceBulkTensor = "cp.reduce.async.bulk.tensor", Cvt = "cvt", CvtPack = "cvt.pack",
        Cvta = "cvta", CvtaTo = "cvta.to", Div = "div", Dp2a = "dp2a", Dp4a = "dp4a",
        Elect = "elect", Ex2 = "ex2", Exit = "exit", Fence = "fence", FenceProxy = "fence.proxy",
        Fma = "fma", Fns = "fns", Getctarank = "getctarank", Isspacep = "isspacep", Ld = "ld",
        Ldmatrix = "ldmatrix", Ldu = "ldu", Lg2 = "lg2", Lop3 = "lop3", Mad = "mad",
        Mad24 = "mad24", Madc = "madc", Mapa = "mapa", Match = "match", Max = "max",
        MbarrierArrive = "mbarrier.arrive", MbarrierArriveDrop = "mbarrier.arrive_drop",
        MbarrierCompleteTx = "mbarrier.complete_tx", MbarrierExpectTx = "mbarrier.expect_tx",
        MbarrierInit = "mbarrier.init", MbarrierInval = "mbarrier.inval",
        MbarrierTestWait = "mbarrier.test_wait", MbarrierTryWait = "mbarrier.try_wait",
        Membar = "membar", MembarProxy = "membar.proxy", Min = "min", Mma = "mma", Mov = "mov",
        Movmatrix = "movmatrix", Mul = "mul", Mul24 = "mul24", Neg = "neg", Not = "not", Or = "or",
        Popc = "popc", Prefetch = "prefetch", Prmt = "prmt", Rcp = "rcp", Red = "red",
        RedAsync = "red.async", Redux = "redux", Rem = "rem", Ret = "ret", Rsqrt = "rsqrt",
        Sad = "sad", Selp = "selp", Set = "set", Setp = "setp", Shf = "shf", Shfl = "shfl",
        Shl = "shl", Shr = "shr", Sin = "sin", Slct = "slct", Sqrt = "sqrt", St = "st",
        StAsync = "st.async", StBulk = "st.bulk", Stmatrix = "stmatrix", Sub = "sub",
        Subc = "subc", Szext = "szext", Tanh = "tanh", Tcgen05 = "tcgen05",
        TensormapCopy = "tensormap.cp_fenceproxy", TensormapReplace = "tensormap.replace",
        Testp = "testp", Trap = "trap", Vote = "vote", WgmmaCommit = "wgmma.commit_group",
        WgmmaFence = "wgmma.fence", WgmmaMma = "wgmma.mma_async", WgmmaWait = "wgmma.wait_group",
        WmmaLoad = "wmma.load", WmmaMma = "wmma.mma", WmmaStore = "wmma.store", Xor = "xor",
    }
}

keywords! {
    /// A modifier that changes what an instruction computes or orders. Cache hints and the like
    /// have no variant, and are found with [`Form::has_component`](super::Form::has_component).
    Modifier {
        A = "a", Abs = "abs", AcqRel = "acq_rel", Acquire = "acquire", Add = "add",
        Aligned = "aligned", All = "all", And = "and", Any = "any", Approx = "approx",
        Arrive = "arrive", B = "b", B4e = "b4e", Ballot = "ballot", Bfly = "bfly", Cas = "cas",
        Cc = "cc", Clamp = "clamp", Col = "col", Dec = "dec", Down = "down", Ecl = "ecl",
        Ecr = "ecr", Eq = "eq", Equ = "equ", Exch = "exch", ExpectTx = "expect_tx", F4e = "f4e",
        Finite = "finite", Ftz = "ftz", Ge = "ge", Geu = "geu", Gt = "gt", Gtu = "gtu", Hi = "hi",
        Hs = "hs", Idx = "idx", Inc = "inc", Infinite = "infinite", L = "l", Le = "le",
        Leu = "leu", Lo = "lo", Ls = "ls", Lt = "lt", Ltu = "ltu", Max = "max", Min = "min",
        Nan = "nan", Ne = "ne", Neu = "neu", Noinc = "noinc", Normal = "normal",
        NotANumber = "notanumber", Num = "num", Number = "number", Or = "or", Parity = "parity",
        Popc = "popc", PropagateNan = "NaN", Rc16 = "rc16", Rc8 = "rc8", Red = "red",
        Relaxed = "relaxed", Release = "release", Relu = "relu", Rm = "rm", Rmi = "rmi",
        Rn = "rn", Rna = "rna", Rni = "rni", Rp = "rp", Rpi = "rpi", Rs = "rs", Rz = "rz",
        Rzi = "rzi", Sat = "sat", Satfinite = "satfinite", Shiftamt = "shiftamt",
        Subnormal = "subnormal", Sync = "sync", TwoPi = "2pi", Uni = "uni", Up = "up",
        Volatile = "volatile", Wait = "wait", Wide = "wide", Xor = "xor", Xorsign = "xorsign",
    }
}

/// A set of [`Modifier`]s.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Modifiers(u128);

const _: () = assert!(Modifier::ALL.len() <= u128::BITS as usize);

impl Modifiers {
    /// Adds a modifier to the set.
    pub fn insert(&mut self, modifier: Modifier) {
        self.0 |= 1 << modifier as u8;
    }

    /// Whether the set has this modifier.
    #[inline]
    pub fn contains(self, modifier: Modifier) -> bool {
        self.0 & (1 << modifier as u8) != 0
    }
}

keywords! {
    /// A state space. `Generic` is what an instruction that names none addresses.
    Space {
        Generic = "", Const = "const", Global = "global", Local = "local", Param = "param",
        Shared = "shared", SharedCluster = "shared::cluster",
    }
}

impl Space {
    /// The state space that a component of a mnemonic names. Sub-qualifiers that change nothing,
    /// as in `shared::cta`, are dropped.
    pub fn from_modifier(component: &str) -> Option<Self> {
        match component {
            "" => None,
            "shared::cta" => Some(Self::Shared),
            "param::entry" | "param::func" => Some(Self::Param),
            _ => Self::from_keyword(component),
        }
    }

    /// The state space in which the variables that this one addresses are declared.
    #[inline]
    pub fn storage(self) -> Self {
        if self == Self::SharedCluster { Self::Shared } else { self }
    }
}

impl fmt::Display for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Generic => f.write_str("generic"),
            _ => write!(f, ".{}", self.keyword()),
        }
    }
}
