//! The rules, and their explanations.

use std::fmt;
use std::str::FromStr;

use hal_core::{BackendError, ErrorKind};

/// What a rule is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Category {
    /// NVIDIA's assembler refuses it.
    Invalid,
    /// It assembles, and misbehaves.
    Bug,
    /// It is needlessly slow.
    Speed,
}

impl Category {
    /// All the categories.
    pub const ALL: &[Self] = &[Self::Invalid, Self::Bug, Self::Speed];

    /// Its name, which is `invalid`, `bug` or `speed`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Invalid => "invalid",
            Self::Bug => "bug",
            Self::Speed => "speed",
        }
    }
}

impl fmt::Display for Category {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// Defines [`PtxBugClass`] from each rule's category, name and summary. The rule's explanation is
/// the file in `rules/` that has its name.
macro_rules! rules {
    ($($category:ident { $($variant:ident $name:literal $summary:literal,)* })*) => {
        /// The rule that a finding breaks.
        ///
        /// It is parsed from its [`rule`](Self::rule) name, and displays in snake case.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[non_exhaustive]
        pub enum PtxBugClass {
            $($(#[doc = concat!("`", $name, "`: ", $summary, ".")] $variant,)*)*
        }

        impl PtxBugClass {
            /// All the rules, by category.
            pub const ALL: &[Self] = &[$($(Self::$variant,)*)*];

            /// Its name in `hal check`, such as `shared-race`.
            pub const fn rule(self) -> &'static str {
                match self { $($(Self::$variant => $name,)*)* }
            }

            /// What it is about.
            pub const fn category(self) -> Category {
                match self { $($(Self::$variant)|* => Category::$category,)* }
            }

            /// What breaks it, in a phrase.
            pub const fn summary(self) -> &'static str {
                match self { $($(Self::$variant => $summary,)*)* }
            }

            /// The page has prose, then `---`, and then an example as a diff from faulty to fixed.
            const fn page(self) -> &'static str {
                match self { $($(Self::$variant => include_str!(concat!("rules/", $name, ".txt")),)*)* }
            }
        }
    };
}

rules! {
    Invalid {
        InvalidSyntax "syntax" "text that is not PTX",
        Undeclared "undeclared" "a name that nothing in scope declares",
        Duplicate "duplicate" "a name that one scope declares twice",
        Declaration "declaration" "a declaration or directive that is not allowed",
        UnknownInstruction "unknown-instruction" "an opcode that does not exist",
        Modifier "modifier" "a modifier that is missing, or that the instruction cannot have",
        Operand "operand" "operands of the wrong number, sort or value",
        TypeMismatch "type-mismatch" "a type that does not go with the instruction",
        StateSpace "state-space" "a state space that does not go with the instruction",
        Target "target" "a feature that the file's version or target does not have",
        Limit "limit" "something too large or too deeply nested",
        MissingEntryPoint "missing-entry" "no kernel, where one is required",
    }
    Bug {
        MissingBarrierSync "shared-race" "two threads use the same shared memory with nothing to order them",
        GlobalRace "global-race" "two threads use the same global memory with nothing to order them",
        NonCoherentLoad "non-coherent-load" "`ld.global.nc` of memory that the same launch writes",
        DivergentBarrier "divergent-barrier" "a barrier that only some of its threads reach",
        WarpMask "warp-mask" "a member mask that disagrees with the lanes that take part",
        OutOfBounds "out-of-bounds" "an access outside its variable",
        Misaligned "misaligned" "an address that is not a multiple of the access's size",
        AddressSpace "address-space" "an address used in a space that it does not belong to",
        UninitRegister "uninit-register" "a register that is used before it is written",
        UninitShared "uninit-shared" "shared memory that is used before it is written",
        AsyncCopy "async-copy" "memory that is used while a copy or a `wgmma` is in flight there",
        WgmmaWait "wgmma-wait" "a register that is used while a `wgmma` holds it",
        ProxyFence "proxy-fence" "a write that a bulk copy or a `wgmma` may not see",
        MbarrierLifetime "mbarrier-lifetime" "an `mbarrier` that is used outside its life",
        ClusterLifetime "cluster-lifetime" "shared memory of a block that may not be running",
        NonAscii "non-ascii" "a comment with a character that older assemblers refuse",
    }
    Speed {
        BankConflict "bank-conflict" "a warp's shared access that takes several turns",
        LocalMemory "local-memory" "an array that a run-time index keeps out of registers",
        Uncoalesced "uncoalesced" "a warp's global access that uses little of what it fetches",
    }
}

/// Why a rule matters, with two whole modules that differ in whether they break it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Explanation {
    /// The explanation, as paragraphs of Markdown.
    pub text: &'static str,
    /// A module that breaks the rule.
    pub faulty: String,
    /// The same module with the mistake fixed.
    pub mended: String,
}

impl PtxBugClass {
    /// What `hal check --explain` shows.
    pub fn explain(self) -> Explanation {
        let (text, diff) = self.page().split_once("---").unwrap_or_default();
        Explanation {
            text: text.trim_end(),
            faulty: side_of_diff(diff, '-', '+'),
            mended: side_of_diff(diff, '+', '-'),
        }
    }
}

/// A whole module from the lines of `diff` that are unmarked or start with `kept`.
fn side_of_diff(diff: &str, kept: char, dropped: char) -> String {
    // The first line is the rest of the one that has the `---`, and may name a target.
    let mut lines = diff.lines();
    let target = lines.next().map(str::trim).filter(|it| !it.is_empty()).unwrap_or("sm_80");
    let mut module = format!(".version 8.0\n.target {target}\n.address_size 64\n\n");
    for line in lines.filter(|line| !line.starts_with(dropped)) {
        module += line.strip_prefix([kept, ' ']).unwrap_or(line);
        module.push('\n');
    }
    module
}

impl fmt::Display for PtxBugClass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::InvalidSyntax => f.write_str("invalid_syntax"),
            Self::MissingBarrierSync => f.write_str("missing_barrier"),
            _ => f.write_str(&self.rule().replace('-', "_")),
        }
    }
}

impl FromStr for PtxBugClass {
    type Err = BackendError;

    fn from_str(name: &str) -> Result<Self, BackendError> {
        let found =
            Self::ALL.iter().find(|class| class.rule() == name || class.to_string() == name);
        found.copied().ok_or_else(|| {
            let known: Vec<_> = Self::ALL.iter().map(|class| class.rule()).collect();
            let message = format!("there is no rule `{name}`; the rules are: {}", known.join(", "));
            BackendError::new(ErrorKind::InvalidArgument, message)
        })
    }
}
