//! Subgroup operations. A subgroup is a warp.

use super::flow::ALL_LANES;
use super::{Writer, literal, moved};
use crate::ir::{Builtin, Op, Scalar, Scan, Source, SubgroupOp, Value};

/// The doubling distances that cover a warp.
const DISTANCES: [&str; 5] = ["1", "2", "4", "8", "16"];

impl Writer<'_, '_> {
    pub(super) fn subgroup(&mut self, results: &[Value], op: SubgroupOp, operands: &[Value]) {
        let (ty, operands) = (operands[0].ty, self.list(operands));
        let (value, mask) = (&operands[0], &self.mask.clone().unwrap_or_default());
        let result = match op {
            SubgroupOp::Ballot => self.fresh(Scalar::U32, "vote.sync.ballot.b32", &[value, mask]),
            SubgroupOp::All => self.fresh(ty, "vote.sync.all.pred", &[value, mask]),
            SubgroupOp::Any => self.fresh(ty, "vote.sync.any.pred", &[value, mask]),
            SubgroupOp::BroadcastFirst => {
                let mirrored = self.pure(Scalar::U32, "brev.b32", &[mask]);
                let first = self.pure(Scalar::U32, "clz.b32", &[&mirrored]);
                self.shuffle("idx", ty, value, &first)
            }
            SubgroupOp::Shuffle => self.shuffle("idx", ty, value, &operands[1]),
            SubgroupOp::ShuffleXor => self.shuffle("bfly", ty, value, &operands[1]),
            SubgroupOp::ShuffleUp => self.shuffle("up", ty, value, &operands[1]),
            SubgroupOp::ShuffleDown => self.shuffle("down", ty, value, &operands[1]),
            SubgroupOp::Combine(op, scan) if mask == ALL_LANES => {
                self.combine_all(op, scan, ty, value)
            }
            SubgroupOp::Combine(op, scan) => self.combine(op, scan, ty, value, mask),
        };
        self.define(results[0], result);
        results[1..].iter().for_each(|&word| self.define(word, "0".to_owned()));
    }

    fn shuffle(&mut self, mode: &str, ty: Scalar, value: &str, lane: &str) -> String {
        if ty.bytes() == 8 {
            let whole = self.pure(ty, &format!("mov.{}", moved(ty)), &[value]);
            let halves = [0, 1].map(|_| self.register(Scalar::U32));
            self.emit(format!("mov.b64 {{{}}}, {whole}", halves.join(", ")));
            let halves = halves.map(|half| self.shuffle(mode, Scalar::U32, &half, lane));
            return self.fresh(ty, "mov.b64", &[&format!("{{{}}}", halves.join(", "))]);
        }
        let (bound, mask) =
            (if mode == "up" { "0" } else { "31" }, self.mask.clone().unwrap_or_default());
        self.fresh(ty, &format!("shfl.sync.{mode}.b32"), &[value, lane, bound, &mask])
    }

    fn choose(&mut self, ty: Scalar, condition: &str, accept: &str, reject: &str) -> String {
        self.compute(Op::Select, Scalar::Bool, ty, &[condition, accept, reject])
    }

    /// For a mask that is known only at run time. It is usually full, which is cheaper.
    fn combine(&mut self, op: Op, scan: Scan, ty: Scalar, value: &str, mask: &str) -> String {
        let is_full = self.pure(Scalar::Bool, "setp.eq.u32", &[mask, ALL_LANES]);
        let (result, partial, end) = (self.register(ty), self.label(), self.label());
        self.go_to(Some(&format!("!{is_full}")), &partial);
        self.apart(|writer| {
            let total = writer.combine_all(op, scan, ty, value);
            writer.emit(format!("mov.{} {result}, {total}", moved(ty)));
        });
        self.go_to(None, &end);
        self.mark(&partial);
        self.apart(|writer| {
            let total = writer.combine_some(op, scan, ty, value, mask);
            writer.emit(format!("mov.{} {result}, {total}", moved(ty)));
        });
        self.mark(&end);
        result
    }

    fn combine_all(&mut self, op: Op, scan: Scan, ty: Scalar, value: &str) -> String {
        let mode = if scan == Scan::Reduce { "bfly" } else { "up" };
        let has_lane_below = |writer: &mut Self, distance| {
            let lane = writer.builtin(Builtin::SubgroupLane);
            writer.pure(Scalar::Bool, "setp.ge.u32", &[&lane, distance])
        };
        let mut total = value.to_owned();
        for distance in DISTANCES {
            let other = self.shuffle(mode, ty, &total, distance);
            let both = self.compute(op, ty, ty, &[&other, &total]);
            total = match scan {
                Scan::Reduce => both,
                _ => {
                    let exists = has_lane_below(self, distance);
                    self.choose(ty, &exists, &both, &total)
                }
            };
        }
        if scan != Scan::Exclusive {
            return total;
        }
        let (before, exists) = (self.shuffle("up", ty, &total, "1"), has_lane_below(self, "1"));
        self.choose(ty, &exists, &before, &identity(op, ty))
    }

    /// Each lane follows a link to an earlier member, and then takes over that one's link.
    fn combine_some(&mut self, op: Op, scan: Scan, ty: Scalar, value: &str, mask: &str) -> String {
        const WORD: Scalar = Scalar::I32;

        let lane = self.builtin(Builtin::SubgroupLane);
        let below = self.pure(WORD, "mov.u32", &["%lanemask_lt"]);
        let earlier = self.pure(WORD, "and.b32", &[mask, &below]);
        let previous = self.pure(WORD, "bfind.u32", &[&earlier]);
        // A lane with no link reads itself, as a lane outside the mask has no value to give.
        let follow = |writer: &mut Self, link: &str| {
            let exists = writer.pure(Scalar::Bool, "setp.ge.s32", &[link, "0"]);
            (writer.choose(WORD, &exists, link, &lane), exists)
        };
        let (mut total, mut link) = (value.to_owned(), previous.clone());
        for _ in DISTANCES {
            let (source, exists) = follow(self, &link);
            let other = self.shuffle("idx", ty, &total, &source);
            let both = self.compute(op, ty, ty, &[&other, &total]);
            total = self.choose(ty, &exists, &both, &total);
            link = self.shuffle("idx", WORD, &link, &source);
        }
        match scan {
            Scan::Inclusive => total,
            Scan::Reduce => {
                let last = self.pure(WORD, "bfind.u32", &[mask]);
                self.shuffle("idx", ty, &total, &last)
            }
            Scan::Exclusive => {
                let (source, exists) = follow(self, &previous);
                let before = self.shuffle("idx", ty, &total, &source);
                self.choose(ty, &exists, &before, &identity(op, ty))
            }
        }
    }
}

/// WGSL has exclusive scans of sums and products alone.
fn identity(op: Op, ty: Scalar) -> String {
    match Value::number(ty, if op == Op::Multiply { 1.0 } else { 0.0 }).source {
        Source::Constant(bits) => literal(ty, bits),
        Source::Result(_) => String::new(),
    }
}
