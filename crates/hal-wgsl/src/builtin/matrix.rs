//! The built-in functions on the matrices that threads hold together, and on tiles.

use hal_ir::Scope;
use strum::{EnumString, VariantNames};

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "camelCase")]
pub(crate) enum MatrixFunction {
    SubgroupMatrixLoad,
    SubgroupMatrixStore,
    SubgroupMatrixMultiply,
    SubgroupMatrixMultiplyAccumulate,
    SubgroupMatrixScalarAdd,
    SubgroupMatrixScalarSubtract,
    SubgroupMatrixScalarMultiply,
    // The rest are not in WebGPU's proposal.
    SubgroupMatrixMap,
    SubgroupMatrixRowAdd,
    SubgroupMatrixRowMin,
    SubgroupMatrixRowMax,
    WorkgroupMatrixLoad,
    WorkgroupMatrixStore,
    WorkgroupMatrixMultiplyAccumulate,
    WorkgroupMatrixMap,
    WorkgroupTileLoad,
    WorkgroupTileStore,
    WorkgroupCopy,
    WorkgroupCopyCommit,
    WorkgroupCopyWait,
}

impl MatrixFunction {
    /// The threads that its name starts with.
    pub(crate) fn scope(self) -> Scope {
        if (self as u8) < Self::WorkgroupMatrixLoad as u8 {
            Scope::Subgroup
        } else {
            Scope::Workgroup
        }
    }
}
