//! The names of the subgroup and quad functions.

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
pub(crate) enum SubgroupFunction {
    #[strum(serialize = "subgroupElect")]
    Elect,
    #[strum(serialize = "subgroupAll")]
    All,
    #[strum(serialize = "subgroupAny")]
    Any,
    #[strum(serialize = "subgroupBallot")]
    Ballot,
    #[strum(serialize = "subgroupAdd")]
    Add,
    #[strum(serialize = "subgroupInclusiveAdd")]
    InclusiveAdd,
    #[strum(serialize = "subgroupExclusiveAdd")]
    ExclusiveAdd,
    #[strum(serialize = "subgroupMul")]
    Mul,
    #[strum(serialize = "subgroupInclusiveMul")]
    InclusiveMul,
    #[strum(serialize = "subgroupExclusiveMul")]
    ExclusiveMul,
    #[strum(serialize = "subgroupMin")]
    Min,
    #[strum(serialize = "subgroupMax")]
    Max,
    #[strum(serialize = "subgroupAnd")]
    And,
    #[strum(serialize = "subgroupOr")]
    Or,
    #[strum(serialize = "subgroupXor")]
    Xor,
    #[strum(serialize = "subgroupBroadcast")]
    Broadcast,
    #[strum(serialize = "subgroupBroadcastFirst")]
    BroadcastFirst,
    #[strum(serialize = "subgroupShuffle")]
    Shuffle,
    #[strum(serialize = "subgroupShuffleUp")]
    ShuffleUp,
    #[strum(serialize = "subgroupShuffleDown")]
    ShuffleDown,
    #[strum(serialize = "subgroupShuffleXor")]
    ShuffleXor,
    #[strum(serialize = "quadBroadcast")]
    QuadBroadcast,
    #[strum(serialize = "quadSwapX")]
    QuadSwapX,
    #[strum(serialize = "quadSwapY")]
    QuadSwapY,
    #[strum(serialize = "quadSwapDiagonal")]
    QuadSwapDiagonal,
}

impl SubgroupFunction {
    /// Whether all lanes of a subgroup get one result, given operands that they agree on.
    pub(crate) fn is_uniform(self) -> bool {
        use SubgroupFunction::*;
        matches!(
            self,
            All | Any
                | Ballot
                | Add
                | Mul
                | Min
                | Max
                | And
                | Or
                | Xor
                | Broadcast
                | BroadcastFirst
        )
    }

    /// Whether its second argument is a distance between lanes, which all of them must agree on.
    pub(crate) fn is_relative(self) -> bool {
        matches!(self, Self::ShuffleUp | Self::ShuffleDown | Self::ShuffleXor)
    }
}
