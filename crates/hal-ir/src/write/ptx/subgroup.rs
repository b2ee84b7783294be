//! Subgroup operations. A subgroup is a warp.

use super::Writer;
use super::syntax::{ALL_LANES, braced, literal, move_type};
use crate::ir::{Builtin, Combiner, Scalar, Scan, SubgroupOp, Value};

/// The doubling distances that cover a warp.
const DISTANCES: [&str; 5] = ["1", "2", "4", "8", "16"];

/// A reduction or a scan of one value of each lane.
#[derive(Clone, Copy)]
struct Combination<'a> {
    combiner: Combiner,
    scan: Scan,
    scalar: Scalar,
    value: &'a str,
}

impl Combination<'_> {
    /// What the first lane of an exclusive scan gets. Only sums and products have such a scan.
    fn identity(self) -> String {
        let number = if self.combiner == Combiner::Multiply { 1.0 } else { 0.0 };
        literal(self.scalar, Value::number(self.scalar, number).bits().unwrap_or(0))
    }
}

impl Writer<'_> {
    pub(super) fn subgroup(&mut self, result: Value, op: SubgroupOp, operands: &[Value]) {
        let scalar = operands[0].scalar();
        let operands = self.list(operands);
        let value = &operands[0];
        let mask = &self.mask.clone().unwrap_or_default();
        let first_lane = match op {
            SubgroupOp::Ballot => self.fresh(Scalar::U32, "vote.sync.ballot.b32", &[value, mask]),
            SubgroupOp::All => self.fresh(scalar, "vote.sync.all.pred", &[value, mask]),
            SubgroupOp::Any => self.fresh(scalar, "vote.sync.any.pred", &[value, mask]),
            SubgroupOp::BroadcastFirst => {
                let mirrored = self.pure(Scalar::U32, "brev.b32", &[mask]);
                let first = self.pure(Scalar::U32, "clz.b32", &[&mirrored]);
                self.shuffle("idx", scalar, value, &first)
            }
            SubgroupOp::Shuffle => self.shuffle("idx", scalar, value, &operands[1]),
            SubgroupOp::ShuffleXor => self.shuffle("bfly", scalar, value, &operands[1]),
            SubgroupOp::ShuffleUp => self.shuffle("up", scalar, value, &operands[1]),
            SubgroupOp::ShuffleDown => self.shuffle("down", scalar, value, &operands[1]),
            SubgroupOp::Combine(combiner, scan) => {
                self.combine(Combination { combiner, scan, scalar, value }, mask)
            }
        };
        // A warp fills only the first word of a ballot.
        let mut lanes = vec![first_lane];
        lanes.resize(result.ty.components() as usize, "0".to_owned());
        self.define_lanes(result, lanes);
    }

    fn shuffle(&mut self, mode: &str, scalar: Scalar, value: &str, lane: &str) -> String {
        if scalar.bytes() == 8 {
            let whole = self.pure(scalar, &format!("mov.{}", move_type(scalar)), &[value]);
            let halves = [(); 2].map(|()| self.register(Scalar::U32));
            self.emit(format!("mov.b64 {}, {whole}", braced(&halves)));
            let halves = halves.map(|half| self.shuffle(mode, Scalar::U32, &half, lane));
            return self.fresh(scalar, "mov.b64", &[&braced(&halves)]);
        }
        let clamp = if mode == "up" { "0" } else { "31" };
        let mask = self.mask.clone().unwrap_or_default();
        self.fresh(scalar, &format!("shfl.sync.{mode}.b32"), &[value, lane, clamp, &mask])
    }

    /// A mask that is known only at run time is usually full, which is cheaper, so both ways are written.
    fn combine(&mut self, combination: Combination<'_>, mask: &str) -> String {
        if mask == ALL_LANES {
            return self.combine_full_warp(combination);
        }
        let is_full = self.pure(Scalar::Bool, "setp.eq.u32", &[mask, ALL_LANES]);
        let result = self.register(combination.scalar);
        let partial = self.new_label();
        let end = self.new_label();
        self.go_to(Some(&format!("!{is_full}")), &partial);
        self.conditionally(|writer| {
            let total = writer.combine_full_warp(combination);
            writer.emit_move(combination.scalar, &result, &total);
        });
        self.go_to(None, &end);
        self.place_label(&partial);
        self.conditionally(|writer| {
            let total = writer.combine_partial_warp(combination, mask);
            writer.emit_move(combination.scalar, &result, &total);
        });
        self.place_label(&end);
        result
    }

    fn has_lane_below(&mut self, distance: &str) -> String {
        let lane = self.builtin(Builtin::SubgroupLane);
        self.pure(Scalar::Bool, "setp.ge.u32", &[&lane, distance])
    }

    /// A reduction is a butterfly, and a scan is Hillis and Steele's.
    fn combine_full_warp(&mut self, combination: Combination<'_>) -> String {
        let Combination { combiner, scan, scalar, value } = combination;
        let mode = if scan == Scan::Reduce { "bfly" } else { "up" };
        let mut total = value.to_owned();
        for distance in DISTANCES {
            let other = self.shuffle(mode, scalar, &total, distance);
            let both = self.compute(combiner.op(), scalar, scalar, &[&other, &total]);
            total = if scan == Scan::Reduce {
                both
            } else {
                let exists = self.has_lane_below(distance);
                self.select(scalar, &exists, &both, &total)
            };
        }
        if scan != Scan::Exclusive {
            return total;
        }
        let before = self.shuffle("up", scalar, &total, "1");
        let exists = self.has_lane_below("1");
        self.select(scalar, &exists, &before, &combination.identity())
    }

    /// This scans by pointer jumping: each lane follows a link to an earlier member, and takes over that one's link.
    fn combine_partial_warp(&mut self, combination: Combination<'_>, mask: &str) -> String {
        /// A link is a lane's number, or -1 for none.
        const LINK: Scalar = Scalar::I32;

        let Combination { combiner, scan, scalar, value } = combination;
        let lane = self.builtin(Builtin::SubgroupLane);
        let below = self.pure(LINK, "mov.u32", &["%lanemask_lt"]);
        let earlier = self.pure(LINK, "and.b32", &[mask, &below]);
        let previous = self.pure(LINK, "bfind.u32", &[&earlier]);
        // A lane with no link reads itself, since a lane outside the mask has no value to give.
        let follow = |writer: &mut Self, link: &str| {
            let exists = writer.pure(Scalar::Bool, "setp.ge.s32", &[link, "0"]);
            (writer.select(LINK, &exists, link, &lane), exists)
        };
        let mut total = value.to_owned();
        let mut link = previous.clone();
        for _ in DISTANCES {
            let (source, exists) = follow(self, &link);
            let other = self.shuffle("idx", scalar, &total, &source);
            let both = self.compute(combiner.op(), scalar, scalar, &[&other, &total]);
            total = self.select(scalar, &exists, &both, &total);
            link = self.shuffle("idx", LINK, &link, &source);
        }
        match scan {
            Scan::Inclusive => total,
            Scan::Reduce => {
                let last = self.pure(LINK, "bfind.u32", &[mask]);
                self.shuffle("idx", scalar, &total, &last)
            }
            Scan::Exclusive => {
                let (source, exists) = follow(self, &previous);
                let before = self.shuffle("idx", scalar, &total, &source);
                self.select(scalar, &exists, &before, &combination.identity())
            }
        }
    }
}
