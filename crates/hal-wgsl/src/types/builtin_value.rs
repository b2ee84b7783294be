//! The values that `@builtin` names.

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::EnumString, strum::VariantNames,
)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum BuiltinValue {
    LocalInvocationId,
    LocalInvocationIndex,
    GlobalInvocationId,
    GlobalInvocationIndex,
    WorkgroupId,
    WorkgroupIndex,
    NumWorkgroups,
    SubgroupInvocationId,
    SubgroupSize,
    SubgroupId,
    NumSubgroups,
    // The rest belong to the vertex and fragment stages.
    VertexIndex,
    InstanceIndex,
    ClipDistances,
    Position,
    FrontFacing,
    FragDepth,
    PrimitiveIndex,
    SampleIndex,
    SampleMask,
}

impl BuiltinValue {
    pub(crate) fn is_compute_input(self) -> bool {
        (self as u8) < Self::VertexIndex as u8
    }
}
