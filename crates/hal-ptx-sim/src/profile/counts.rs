//! The counters of a profile.

use std::ops::AddAssign;

use hal_ptx_ir::semantics::traffic::SECTOR_BYTES;

/// Defines a struct of counters, and their sum field by field.
macro_rules! counters {
    ($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $ty:ty,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[non_exhaustive]
        pub struct $name {
            $($(#[$field_doc])* pub $field: $ty,)*
        }

        impl AddAssign for $name {
            fn add_assign(&mut self, other: Self) {
                $(self.$field += other.$field;)*
            }
        }
    };
}

counters! {
    /// What a kernel, or one of its lines, has done. An instruction counts once for each warp that reaches it.
    Counts {
        /// All instructions.
        instructions: u64,
        /// Those that a warp reached without some of its lanes, which had branched elsewhere.
        divergent_instructions: u64,
        /// The branches that some of a warp's lanes took and some did not.
        divergent_branches: u64,
        /// The arrivals at a barrier of a block or of a cluster.
        barriers: u64,
        /// The operations on matrix units. A multiply-add counts as two.
        matrix_operations: u64,
        /// The arithmetic on floats off them, for each thread and element. A multiply-add counts as two.
        float_operations: u64,
        /// The same for integers, with addresses and bitwise operations among them.
        integer_operations: u64,
        /// Reads of global memory, by loads and by copies.
        global_loads: GlobalTraffic,
        /// Writes to it, by stores and by copies.
        global_stores: GlobalTraffic,
        /// Atomics on it.
        global_atomics: GlobalTraffic,
        /// All accesses to shared memory.
        shared: SharedTraffic,
        /// The requests to local memory, where arrays go that do not fit registers.
        local_requests: u64,
    }
}

counters! {
    /// Traffic to or from global memory, before any cache. A *request* is one warp's access, or one bulk copy.
    GlobalTraffic {
        /// The requests.
        requests: Widths,
        /// The different bytes that each request wanted.
        bytes: u64,
        /// The aligned sectors of 32 bytes that those were in.
        sectors: u64,
    }
}

counters! {
    /// Traffic to and from shared memory.
    SharedTraffic {
        /// The requests.
        requests: Widths,
        /// The extra turns that they took because lanes wanted different words of one bank.
        bank_conflicts: u64,
    }
}

counters! {
    /// Requests, by the bytes that each lane accessed.
    Widths {
        /// One or two bytes.
        narrow: u64,
        /// Four bytes.
        word: u64,
        /// Eight bytes.
        double: u64,
        /// Sixteen bytes or more.
        quad: u64,
        /// Bulk copies, which no lane takes part in.
        bulk: u64,
    }
}

impl Widths {
    /// All the requests.
    pub fn total(self) -> u64 {
        self.narrow + self.word + self.double + self.quad + self.bulk
    }

    pub(crate) fn add_request(&mut self, lane_bytes: u64) {
        *match lane_bytes {
            ..=2 => &mut self.narrow,
            3..=4 => &mut self.word,
            5..=8 => &mut self.double,
            _ => &mut self.quad,
        } += 1;
    }
}

impl GlobalTraffic {
    /// The share of the sectors' bytes that were wanted, from 0 to 1. It is `None` if there were no sectors.
    pub fn used_share(self) -> Option<f64> {
        (self.sectors != 0).then(|| self.bytes as f64 / (self.sectors * SECTOR_BYTES) as f64)
    }
}

impl Counts {
    /// The loads, stores and atomics on global memory together.
    pub fn global(&self) -> GlobalTraffic {
        let mut all = self.global_loads;
        all += self.global_stores;
        all += self.global_atomics;
        all
    }
}
