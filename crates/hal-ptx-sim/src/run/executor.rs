//! The interpreter's main loop.

use std::fmt::Display;
use std::sync::atomic::{Ordering, fence};

use hal_ptx_ir::PtxBugClass::{self, OutOfBounds};
use hal_ptx_ir::ordering::{Actor, partition};
use hal_ptx_ir::semantics::{Mask, WARP_SIZE, first_lane};

use super::context::Context;
use super::state::ClusterState;
use super::warp::{Group, Status, Warp};
use crate::decode::op::Kind;
use crate::finding::{Abort, Finding, RunResult};
use crate::profile::Counts;
use crate::row::{Row, Slot, row, widest};
use crate::sanitize::{Sanitizer, Simulator, Undefined};

/// What becomes of the lanes that have executed an operation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Flow {
    /// They go straight on to the next one.
    Continue,
    /// They have exited, or have been put among their warp's groups.
    Suspend,
}

/// A warp at one operation, with all that it can reach.
pub(super) struct Executor<'a> {
    pub(super) context: &'a Context<'a>,
    pub(super) cluster: &'a mut ClusterState,
    pub(super) warp: &'a mut Warp,
    pub(super) sanitizer: Option<&'a mut Sanitizer>,
    /// For a profile, those of each operation.
    pub(super) counts: Option<&'a mut [Counts]>,
    pub(super) pc: u32,
    /// The first row of the running function's frame.
    pub(super) frame: u32,
}

impl<'a> Executor<'a> {
    #[inline(always)]
    pub(super) fn row(&self, slot: Slot) -> &Row {
        row(&self.warp.rows[self.frame as usize..], &self.context.code.constants, slot)
    }

    #[inline(always)]
    pub(super) fn row_mut(&mut self, slot: Slot) -> &mut Row {
        &mut self.warp.rows[self.frame as usize + slot.index()]
    }

    /// Writes values that are defined.
    #[inline(always)]
    pub(super) fn set(&mut self, slot: Slot, mask: Mask, values: &Row) {
        self.row_mut(slot).assign(mask, values);
        self.set_undefined(slot, mask, Undefined::NONE);
    }

    /// The lanes for which a guard holds.
    #[inline(always)]
    pub(super) fn lanes_passing(&self, (predicate, is_negated): (Slot, bool)) -> Mask {
        let true_lanes = self.row(predicate).truths();
        if is_negated { !true_lanes } else { true_lanes }
    }

    /// A lane at this operation, as the model of ordering knows it.
    pub(super) fn actor(&self, lane: usize) -> Actor<Simulator> {
        Actor { thread: self.warp.index * WARP_SIZE + lane, site: self.pc, data: () }
    }

    /// Makes lanes run this operation again once the cluster has made progress.
    pub(super) fn block(&mut self, lanes: Mask) -> Flow {
        self.warp.add(self.group(lanes, Status::Blocked));
        self.warp.blocked_since.get_or_insert(self.cluster.ordering.progress());
        Flow::Suspend
    }

    pub(super) fn thread_name(&self, lane: usize) -> String {
        self.context.thread_name(self.cluster.number, self.warp.index * WARP_SIZE + lane)
    }

    pub(super) fn location(&self) -> String {
        self.context.location(self.pc)
    }

    /// The sentence which says that a lane `does` something here.
    pub(super) fn describe(&self, lane: usize, does: impl Display) -> String {
        format!("{} {does} at {}", self.thread_name(lane), self.location())
    }

    /// Ends the launch because a lane `does` something here that breaks a rule.
    #[cold]
    pub(super) fn fault(&self, class: PtxBugClass, lane: usize, does: impl Display) -> Box<Abort> {
        Finding::new(class, self.pc, self.describe(lane, does)).into()
    }

    /// Ends the launch because a lane `does` something here that is under no rule, such as a trap.
    #[cold]
    pub(super) fn abort(&self, lane: usize, does: impl Display) -> Box<Abort> {
        Box::new(Abort::Other(self.describe(lane, does)))
    }

    pub(super) fn move_to(&mut self, group: Group) {
        self.pc = group.pc;
        self.frame = group.frame;
    }

    /// The lanes of `mask`, as a group at this operation.
    pub(super) fn group(&self, mask: Mask, status: Status) -> Group {
        Group { pc: self.pc, frame: self.frame, mask, status }
    }

    /// Runs the warp until no lane can go on, or for long enough.
    pub(super) fn run_turn(&mut self) -> RunResult {
        self.warp.start_turn();
        while let Some(group) = self.warp.take_next() {
            widest(
                #[inline(always)]
                || self.run_group(group),
            )?;
        }
        Ok(())
    }

    /// Runs a group until its lanes part, wait, or catch up with another group.
    #[inline(always)]
    fn run_group(&mut self, group: Group) -> RunResult {
        let code = self.context.code;
        let mask = group.mask;
        let others = self.warp.groups.iter();
        let ahead =
            others.filter(|other| other.frame == group.frame && other.status == Status::Ready);
        let reconvergence = ahead.map(|other| other.pc).min().unwrap_or(u32::MAX);
        let exited = !self.cluster.ordering.live_lanes(self.warp.index);
        self.move_to(group);
        while self.pc < reconvergence {
            let op = &code.ops[self.pc as usize];
            let active = match op.guard {
                Some(guard) => {
                    self.check_guard(guard.0, mask);
                    mask & self.lanes_passing(guard)
                }
                None => mask,
            };
            match &op.kind {
                _ if active == 0 => {}
                Kind::Compute { compute, operands, propagation } => {
                    self.propagate_undefined(operands, *propagation, active);
                    // Lanes that have exited may be overwritten, and a full mask is the fast case.
                    let written = if active | exited == Mask::MAX { Mask::MAX } else { active };
                    let frame = &mut self.warp.rows[self.frame as usize..];
                    (compute.0)(frame, &code.constants, operands, written);
                }
                Kind::Load(access) => {
                    let is_done = access.is_shared_word
                        && active == Mask::MAX
                        && self.counts.is_none()
                        && self.try_load_shared(access);
                    if !is_done {
                        self.load(access, active)?;
                    }
                }
                Kind::Store(access) => self.store(access, active)?,
                &Kind::Branch(target) if active == mask => {
                    let status = self.status_after_jump(target);
                    self.pc = target;
                    if status == Status::Ready && !self.warp.is_turn_over {
                        continue;
                    }
                    self.warp.add(self.group(mask, status));
                    return Ok(());
                }
                kind => {
                    let inactive = self.group(mask & !active, Status::Ready);
                    if self.execute_rare(kind, active)? == Flow::Suspend {
                        self.warp.resume(inactive);
                        return Ok(());
                    }
                }
            }
            self.pc += 1;
        }
        self.warp.add(self.group(mask, Status::Ready));
        Ok(())
    }

    #[inline(always)]
    fn status_after_jump(&mut self, target: u32) -> Status {
        if target <= self.pc { self.warp.end_iteration() } else { Status::Ready }
    }

    fn jump(&mut self, target: u32, mask: Mask) {
        let status = self.status_after_jump(target);
        self.warp.add(Group { pc: target, ..self.group(mask, status) });
    }

    /// Groups some lanes by the value that each has in a row.
    pub(super) fn lanes_by_value(
        &self,
        slot: Slot,
        mask: Mask,
    ) -> impl Iterator<Item = (u64, Mask)> + use<> {
        let values = *self.row(slot);
        partition(mask, move |lane| values[lane])
    }

    fn switch(&mut self, index: Slot, targets: &[u32], active: Mask) -> RunResult {
        self.require_defined(index, active, "a jump");
        if self.lanes_by_value(index, active).nth(1).is_some() {
            self.count_divergent_switch();
        }
        for (index, mask) in self.lanes_by_value(index, active) {
            let index = index as u32;
            let Some(&target) = targets.get(index as usize) else {
                let does = format_args!("jumps to entry {index} of a table of {}", targets.len());
                return Err(self.fault(OutOfBounds, first_lane(mask), does));
            };
            self.jump(target, mask);
        }
        Ok(())
    }

    /// Runs one of the less common operations, which are kept out of the main loop to keep it small.
    #[inline(never)]
    fn execute_rare(&mut self, kind: &'a Kind, active: Mask) -> RunResult<Flow> {
        match *kind {
            Kind::Special { to, special, component } => {
                self.read_special(to, special, component, active)
            }
            Kind::Parameter { to, ty, offset } => self.load_parameter(to, ty, offset, active),
            Kind::Atomic(ref atomic) => self.atomic(atomic, active)?,
            Kind::Fence(kind) => {
                fence(Ordering::SeqCst);
                self.record_fence(kind, active);
            }
            Kind::Copy(ref copy) => self.copy(copy, active)?,
            Kind::CommitCopies => self.cluster.ordering.commit_copies(self.warp.index, active),
            Kind::WaitCopies(newest) => {
                let landed = self.cluster.ordering.wait_for_copies(self.warp.index, active, newest);
                self.land(landed);
            }
            Kind::BulkCopy(ref copy) => self.bulk_copy(copy, active)?,
            Kind::CommitBulkStores => {
                self.cluster.ordering.commit_bulk_stores(self.warp.index, active)
            }
            Kind::WaitBulkStores { newest, only_reads } => {
                self.wait_for_bulk_stores(newest, only_reads, active)
            }
            Kind::FenceAsyncProxy(space) => self.fence_async_proxy(space, active),
            Kind::AcquireTensorMap(ref map) => {
                for (address, _) in self.lanes_by_address(map, active) {
                    self.cluster.ordering.acquire_tensor_map(address);
                }
            }
            Kind::ArriveAtCluster(ref form) => {
                self.cluster.ordering.arrive_at_cluster(self.warp.index, active, form);
            }
            Kind::WaitAtCluster
                if self.cluster.ordering.wait_at_cluster(self.warp.index, active) => {}
            Kind::WaitAtCluster => return Ok(self.block(active)),
            Kind::Multiply(ref product) => self.multiply(product, active)?,
            Kind::Rearrange(ref op) => self.rearrange(op, active)?,
            Kind::CommitProducts => self.cluster.ordering.commit_products(self.warp.index),
            Kind::WaitProducts(newest) => return self.wait_for_products(newest, active),
            Kind::UseRegisters(ref used) => {
                let actor = self.actor(first_lane(active));
                self.cluster.ordering.use_registers(actor, used);
            }
            Kind::Join => self.close_choices(active),
            Kind::Count { work, guard } => self.count_instruction(work, guard, active),
            Kind::Mbarrier(ref mbarrier) => self.mbarrier(mbarrier, active)?,
            Kind::Texture(ref texture) => self.texture(texture, active)?,
            Kind::Alloca { to, size, align } => self.alloca(to, size, align, active)?,
            Kind::SaveStack(to) => self.save_stack(to, active),
            Kind::RestoreStack(from) => self.restore_stack(from, active),
            Kind::Collective(ref collective) => return self.reach_collective(collective, active),
            Kind::Call(ref call) => return self.call(call, active),
            Kind::Trap => return Err(self.abort(first_lane(active), "traps")),
            Kind::Return(routine) => {
                self.return_from(routine, active);
                return Ok(Flow::Suspend);
            }
            Kind::Switch(index, ref targets) => {
                self.switch(index, targets, active)?;
                return Ok(Flow::Suspend);
            }
            Kind::Branch(target) => {
                self.jump(target, active);
                return Ok(Flow::Suspend);
            }
            Kind::Barrier(ref barrier) => {
                self.reach_barrier(barrier, active);
                return Ok(Flow::Suspend);
            }
            Kind::Exit => {
                self.cluster.ordering.exit(self.warp.index, active);
                self.resolve_collectives();
                return Ok(Flow::Suspend);
            }
            // The main loop runs these itself.
            Kind::Compute { .. } | Kind::Load(_) | Kind::Store(_) => {}
        }
        Ok(Flow::Continue)
    }
}
