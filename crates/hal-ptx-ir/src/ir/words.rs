//! The words that instructions and declarations are spelled with.

/// An enum whose variants have a mnemonic each.
macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $word:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name { $($variant,)* }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn from_word(word: &str) -> Option<Self> {
                match word {
                    $($word => Some(Self::$variant),)*
                    _ => None,
                }
            }

            pub const fn word(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)*
                }
            }
        }
    };
}
pub(super) use words;

words! {
    /// What an instruction does. A mnemonic has the opcode that is its longest prefix, and
    /// `Other` if no analysis tells it from the rest.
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
        CpAsyncWaitAll = "cp.async.wait_all", Cvt = "cvt", CvtPack = "cvt.pack", Cvta = "cvta",
        CvtaTo = "cvta.to", Div = "div", Dp2a = "dp2a", Dp4a = "dp4a", Elect = "elect",
        Ex2 = "ex2", Exit = "exit", Fence = "fence", Fma = "fma", Fns = "fns",
        Isspacep = "isspacep", Ld = "ld", Ldmatrix = "ldmatrix", Ldu = "ldu", Lg2 = "lg2",
        Lop3 = "lop3", Mad = "mad", Mad24 = "mad24", Madc = "madc", Mapa = "mapa",
        Match = "match", Max = "max", MbarrierArrive = "mbarrier.arrive",
        MbarrierArriveDrop = "mbarrier.arrive_drop", MbarrierCompleteTx = "mbarrier.complete_tx",
        MbarrierExpectTx = "mbarrier.expect_tx", MbarrierInit = "mbarrier.init",
        MbarrierInval = "mbarrier.inval", MbarrierTestWait = "mbarrier.test_wait",
        MbarrierTryWait = "mbarrier.try_wait", Membar = "membar", Min = "min", Mma = "mma",
        Mov = "mov", Mul = "mul", Mul24 = "mul24", Neg = "neg", Not = "not", Or = "or",
        Popc = "popc", Prefetch = "prefetch", Prmt = "prmt", Rcp = "rcp", Red = "red",
        RedAsync = "red.async", Redux = "redux", Rem = "rem", Ret = "ret", Rsqrt = "rsqrt",
        Sad = "sad", Selp = "selp", Set = "set", Setp = "setp", Shf = "shf", Shfl = "shfl",
        Shl = "shl", Shr = "shr", Sin = "sin", Slct = "slct", Sqrt = "sqrt", St = "st",
        StAsync = "st.async", StBulk = "st.bulk", Stmatrix = "stmatrix", Sub = "sub",
        Subc = "subc", Szext = "szext", Tanh = "tanh", Tcgen05 = "tcgen05", Testp = "testp",
        Trap = "trap", Vote = "vote", WgmmaMma = "wgmma.mma_async", WmmaLoad = "wmma.load",
        WmmaMma = "wmma.mma", WmmaStore = "wmma.store", Xor = "xor",
    }
}

words! {
    /// The modifiers that change what an instruction computes or orders. Cache hints and the
    /// like stay in the mnemonic.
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

const _: () = assert!(Modifier::ALL.len() <= 128);

impl Modifiers {
    pub fn insert(&mut self, modifier: Modifier) {
        self.0 |= 1 << modifier as u8;
    }

    pub fn contains(self, modifier: Modifier) -> bool {
        self.0 & 1 << modifier as u8 != 0
    }
}

words! {
    /// A state space. `Generic` is what an instruction that names none addresses.
    Space {
        Generic = "", Const = "const", Global = "global", Local = "local", Param = "param",
        Shared = "shared", SharedCluster = "shared::cluster",
    }
}

impl Space {
    /// Also reads the mnemonics with a qualifier that changes nothing.
    pub fn from_modifier(word: &str) -> Option<Self> {
        match word {
            "" => None,
            "shared::cta" => Some(Self::Shared),
            "param::entry" | "param::func" => Some(Self::Param),
            _ => Self::from_word(word),
        }
    }

    /// The space that holds the variables which this one addresses.
    pub fn storage(self) -> Self {
        if self == Self::SharedCluster { Self::Shared } else { self }
    }
}

impl std::fmt::Display for Space {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Generic => f.write_str("generic"),
            _ => write!(f, ".{}", self.word()),
        }
    }
}
