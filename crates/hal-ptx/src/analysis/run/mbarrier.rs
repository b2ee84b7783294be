//! `mbarrier` objects.

use hal_ptx_ir::ir::Space;
use hal_ptx_ir::ordering::{MbarrierOp, MbarrierUse, partition};
use smallvec::SmallVec;

use super::Run;
use super::access::{Intent, Verb};
use super::asynchronous::landing_work;
use super::state::{Flow, Op};
use super::tool::Analyzer;
use super::value::{Provenance, Value};

impl<'a> Run<'a> {
    /// The objects that an instruction's lanes name. A lane whose address is not understood is left out.
    pub(super) fn find_mbarriers(
        &mut self,
        op: &Op,
        space: Space,
        address: Value,
    ) -> SmallVec<[MbarrierUse<Analyzer>; 1]> {
        let resolved = self.resolve_value(
            op,
            address,
            Intent { space, bytes: 8, align: 8, verb: Verb::Updates },
        );
        let mut users = SmallVec::new();
        for part in resolved.parts.iter().filter(|part| part.mask != 0) {
            let Some(region) = self.shared_area(part) else {
                self.caveats.has_broken_synchronisation = true;
                self.note_not_modelled(op, "names an mbarrier at an address that is not known");
                continue;
            };
            let offsets = resolved.offsets(part, 0);
            users.extend(partition(part.mask, |lane| offsets.lanes[lane]).map(
                |(address, lanes)| MbarrierUse {
                    region,
                    address,
                    actor: op.with_mask(lanes).actor(offsets.taint()),
                    lanes,
                },
            ));
        }
        users
    }

    fn mbarriers_of(&mut self, op: &Op) -> SmallVec<[MbarrierUse<Analyzer>; 1]> {
        let space = op.step.form.space();
        let address = self.read_address(op, &op.inputs[0], space);
        self.warps[op.group.warp].synchronisations += 1;
        self.find_mbarriers(op, space, address)
    }

    pub(super) fn update_mbarrier(&mut self, op: &Op<'a>, operation: MbarrierOp) {
        if op.step.form.mnemonic.contains("multicast") {
            return self.skip_unmodelled(op);
        }
        let operands = match op.inputs.get(1) {
            Some(operand) => self.read_defined(op, operand, "a count"),
            None => Value::uniform(1, Provenance::default()),
        };
        // With made-up counts of arrivals, phases complete at other times than in a real launch.
        let counts_arrivals =
            matches!(operation, MbarrierOp::Init | MbarrierOp::Arrive { expects_bytes: false, .. });
        self.caveats.has_steered |= counts_arrivals && operands.taint().is_guessed();

        let mut tokens = Value::from_fn(Provenance::default(), |_| 0);
        for user in self.mbarriers_of(op) {
            self.work += 4 + self.clock_work();
            if matches!(operation, MbarrierOp::TrackCopies { .. }) {
                self.work += self.ordering.copies_in_flight(op.group.warp) as u64 / 8;
            }
            self.ordering.update_mbarrier(user, operation, &operands.lanes, &mut tokens.lanes);
        }
        self.changes += 1;
        if let Some(&slot) = op.outputs.first() {
            self.write(op, slot, &tokens);
        }
    }

    /// Runs `mbarrier.test_wait` or `mbarrier.try_wait`.
    pub(super) fn test_mbarrier(&mut self, op: &Op<'a>) -> Flow {
        let [_, phase, ..] = op.inputs else { return Flow::Continue };
        let phase = self.read_defined(op, phase, "a phase");
        let mut failed = 0;
        for user in self.mbarriers_of(op) {
            let test = self.ordering.test_mbarrier(user, op.step.form, &phase.lanes);
            if test.passed != 0 {
                self.work += self.clock_work() + landing_work(&test.landed);
                self.changes += u64::from(!test.landed.is_empty());
            }
            failed |= user.lanes & !test.passed;
        }
        self.work += 4;
        let results = Value::predicate(!failed, Provenance::default());
        for &slot in op.outputs {
            self.write(op, slot, &results);
        }
        if failed == 0 { Flow::Continue } else { self.yield_in_loop(op, true) }
    }
}
