//! The predefined, read-only registers.

use super::keyword::keywords;
use super::types::Type;

keywords! {
    /// A special register. A numbered family, such as `%pm0` to `%pm7`, is one variant.
    Special {
        Tid = "%tid", Ntid = "%ntid", Ctaid = "%ctaid", Nctaid = "%nctaid", Laneid = "%laneid",
        Warpid = "%warpid", Nwarpid = "%nwarpid", Smid = "%smid", Nsmid = "%nsmid",
        Gridid = "%gridid", IsExplicitCluster = "%is_explicit_cluster", Clusterid = "%clusterid",
        Nclusterid = "%nclusterid", ClusterCtaid = "%cluster_ctaid",
        ClusterNctaid = "%cluster_nctaid", ClusterCtarank = "%cluster_ctarank",
        ClusterNctarank = "%cluster_nctarank", LanemaskEq = "%lanemask_eq",
        LanemaskLe = "%lanemask_le", LanemaskLt = "%lanemask_lt", LanemaskGe = "%lanemask_ge",
        LanemaskGt = "%lanemask_gt", Clock = "%clock", ClockHi = "%clock_hi", Clock64 = "%clock64",
        Pm = "%pm0", Pm64 = "%pm0_64", Envreg = "%envreg0", Globaltimer = "%globaltimer",
        GlobaltimerLo = "%globaltimer_lo", GlobaltimerHi = "%globaltimer_hi",
        ReservedSmemOffset = "%reserved_smem_offset_0", TotalSmemSize = "%total_smem_size",
        AggrSmemSize = "%aggr_smem_size", DynamicSmemSize = "%dynamic_smem_size",
        CurrentGraphExec = "%current_graph_exec", PerCtaMemoryOffset = "%perctamemoryoffset",
        PerCtaMemorySize = "%perctamemorysize", LocalityDomainId = "%locality_domain_id",
        LocalityDomainSupplementalSm = "%locality_domain_supplemental_sm",
    }
}

impl Special {
    /// The special register with this name, such as `%tid` or `%envreg12`.
    pub fn from_name(name: &str) -> Option<Self> {
        let is_numbered = |stem: &str, suffix: &str, count: u8| {
            let digits = name.strip_prefix(stem).and_then(|rest| rest.strip_suffix(suffix));
            digits.and_then(|digits| digits.parse::<u8>().ok()).is_some_and(|number| number < count)
        };
        if let Some(special) = Self::from_keyword(name) {
            Some(special)
        } else if is_numbered("%pm", "", 8) {
            Some(Self::Pm)
        } else if is_numbered("%pm", "_64", 8) {
            Some(Self::Pm64)
        } else if is_numbered("%envreg", "", 32) {
            Some(Self::Envreg)
        } else {
            let suffix = name.strip_prefix("%reserved_smem_offset_")?;
            matches!(suffix, "1" | "begin" | "end" | "cap").then_some(Self::ReservedSmemOffset)
        }
    }

    /// Whether it has the components `.x`, `.y` and `.z`.
    pub fn is_vector(self) -> bool {
        use Special::*;
        matches!(
            self,
            Tid | Ntid | Ctaid | Nctaid | Clusterid | Nclusterid | ClusterCtaid | ClusterNctaid
        )
    }

    /// Its type, or that of each component.
    pub fn ty(self) -> Type {
        use Special::*;
        match self {
            IsExplicitCluster => Type::Pred,
            Gridid | Clock64 | Pm64 | Globaltimer | CurrentGraphExec | PerCtaMemoryOffset => {
                Type::U64
            }
            _ => Type::U32,
        }
    }

    /// Whether a narrower `mov` may still read it, because early versions of PTX made it narrower.
    pub fn was_narrower(self) -> bool {
        matches!(self, Self::Tid | Self::Ntid | Self::Ctaid | Self::Nctaid | Self::Gridid)
    }

    /// The version and target that it needs, in the notation of the table of forms.
    pub(crate) fn requirement(self) -> &'static str {
        use Special::*;
        match self {
            Tid | Ntid | Ctaid | Nctaid | Gridid | Clock => "",
            Laneid | Warpid | Smid | Pm => "1.3",
            Nwarpid | Nsmid | Clock64 => "2.0/20",
            LanemaskEq | LanemaskLe | LanemaskLt | LanemaskGe | LanemaskGt => "2.0/20",
            Envreg => "2.1",
            Globaltimer | GlobaltimerLo | GlobaltimerHi => "3.1/30",
            Pm64 => "4.0/50",
            TotalSmemSize | DynamicSmemSize => "4.1/20",
            ClockHi => "5.0/20",
            ReservedSmemOffset => "7.6/80",
            IsExplicitCluster | Clusterid | Nclusterid | ClusterCtaid | ClusterNctaid => "7.8/90",
            ClusterCtarank | ClusterNctarank => "7.8/90",
            CurrentGraphExec => "8.0/50",
            AggrSmemSize => "8.1/90",
            PerCtaMemoryOffset | PerCtaMemorySize => "9.4/80",
            LocalityDomainId | LocalityDomainSupplementalSm => "9.5/100",
        }
    }
}
