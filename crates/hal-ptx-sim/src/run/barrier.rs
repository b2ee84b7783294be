//! Barriers. A warp arrives once all its living lanes have, and one that has exited is not waited for.

use hal_ptx_ir::PtxBugClass::DivergentBarrier;
use hal_ptx_ir::ir::{Modifier, Opcode};
use hal_ptx_ir::semantics::order::Clock;
use hal_ptx_ir::semantics::{Mask, WARP_SIZE, first_lane};

use super::Run;
use super::block::Block;
use super::report::{Finding, Ran};
use super::warp::Status;
use crate::decode::op::{self, Kind};
use crate::row::Row;
use crate::sanitize::Sanitizer;

pub(super) const BARRIERS: usize = 16;

/// A thread, and the operation that it waits at.
type Waiter = (usize, u32);

/// A barrier between two completions.
#[derive(Default)]
pub(super) struct Barrier {
    /// One for each warp.
    arrivals: Vec<Waiter>,
    /// The threads that it waits for, unless that is all of them.
    count: Option<usize>,
    /// For `.red`: how many predicates were true, of how many.
    ayes: u32,
    voters: u32,
    released: Clock,
}

impl Barrier {
    pub(super) fn clear(&mut self) {
        self.arrivals.clear();
        self.released.clear();
        (self.count, self.ayes, self.voters) = (None, 0, 0);
    }
}

impl Run<'_> {
    pub(super) fn reach_barrier(&mut self, barrier: &op::Barrier, active: Mask) {
        self.consume(barrier.id, active, "a barrier's number");
        let id = self.row(barrier.id)[first_lane(active)] as usize % BARRIERS;
        self.warp.add(self.group(active, Status::Arriving(id as u8)));
    }
}

impl<'a> Block<'a> {
    fn barrier_at(&self, pc: u32) -> Option<&'a op::Barrier> {
        match &self.context.code.ops[pc as usize].kind {
            Kind::Barrier(barrier) => Some(barrier),
            _ => None,
        }
    }

    /// Whether all threads must come to this very instruction.
    fn is_aligned(&self, pc: u32) -> bool {
        let form = self.barrier_at(pc).map(|barrier| &barrier.form);
        form.is_some_and(|form| form.opcode == Opcode::Bar || form.has(Modifier::Aligned))
    }

    /// The earlier barrier is most likely the one that is skipped.
    fn split(&self, mut waiters: [Waiter; 2], prefix: &str) -> Finding {
        waiters.sort_by_key(|&(_, pc)| pc);
        let [(this, here), (that, there)] =
            waiters.map(|(thread, pc)| (self.thread_name(thread), self.context.place(pc)));
        let message =
            format!("{prefix}{this} waits at the barrier at {here}, while {that} waits at {there}");
        Finding::new(DivergentBarrier, waiters[0].1, message)
            .with(waiters[1].1, format!("{that} waits here"))
    }

    /// After a warp's turn: lets it arrive, if all its lanes are at a barrier.
    pub(super) fn settle(&mut self, warp: usize, mut sanitizer: Option<&mut Sanitizer>) -> Ran {
        if self.warps[warp].can_run() {
            return Ok(());
        }
        if let Some(stop) = self.run(warp, None).stuck_collective() {
            return Err(stop);
        }
        match self.warps[warp].groups.first().map(|group| group.status) {
            Some(Status::Arriving(id)) => {
                self.arrive(warp, id, sanitizer.as_deref_mut())?;
                self.try_completing(id, sanitizer);
            }
            _ => {
                (0..BARRIERS as u8).for_each(|id| self.try_completing(id, sanitizer.as_deref_mut()))
            }
        }
        Ok(())
    }

    fn arrive(&mut self, warp: usize, id: u8, mut sanitizer: Option<&mut Sanitizer>) -> Ran {
        let groups = self.warps[warp].take(|_| true);
        let waiter =
            |index: usize| (warp * WARP_SIZE + first_lane(groups[index].mask), groups[index].pc);
        for (index, &group) in groups.iter().enumerate() {
            if group.status != groups[0].status {
                return Err(self.split([waiter(0), waiter(index)], "deadlock: ").into());
            }
            if let Some(sanitizer) = &mut sanitizer
                && group.pc != groups[0].pc
                && (self.is_aligned(group.pc) || self.is_aligned(groups[0].pc))
            {
                sanitizer.derail(self.split([waiter(0), waiter(index)], ""));
            }
            let Some(barrier) = self.barrier_at(group.pc) else { continue };
            let mut run = self.run(warp, sanitizer.as_deref_mut());
            run.go_to(group);
            let count =
                barrier.count.map(|count| run.row(count)[first_lane(group.mask)] as u32 as usize);
            let ayes = barrier.reduction.map_or(0, |(_, predicate)| {
                run.consume(predicate, group.mask, "a barrier's vote");
                run.row(predicate).truths() & group.mask
            });
            match barrier.form.has(Modifier::Arrive) {
                true => run.warp.resume(group),
                false => run.warp.add(run.group(group.mask, Status::Arrived(id))),
            }
            let state = &mut self.barriers[usize::from(id)];
            state.count = count.filter(|&count| count != 0);
            (state.ayes, state.voters) =
                (state.ayes + ayes.count_ones(), state.voters + group.mask.count_ones());
        }
        let state = &mut self.barriers[usize::from(id)];
        state.arrivals.push(waiter(0));
        if let Some(shadow) = self.commons.shadow.as_mut().filter(|_| state.count.is_some()) {
            shadow.order.release(warp, Mask::MAX, &mut state.released);
        }
        let warp = &mut self.warps[warp];
        warp.shadow.iter_mut().for_each(|shadow| shadow.note_arrival(warp.living));
        Ok(())
    }

    fn try_completing(&mut self, id: u8, sanitizer: Option<&mut Sanitizer>) {
        let Barrier { arrivals, count, .. } = &self.barriers[usize::from(id)];
        let living = || self.warps.iter().filter(|warp| warp.living != 0).count();
        if !arrivals.is_empty()
            && arrivals.len() >= count.map_or_else(living, |count| count.div_ceil(WARP_SIZE))
        {
            self.complete(id, sanitizer);
        }
    }

    fn complete(&mut self, id: u8, sanitizer: Option<&mut Sanitizer>) {
        let mut state = std::mem::take(&mut self.barriers[usize::from(id)]);
        sanitizer.into_iter().for_each(|sanitizer| self.check_attendance(&state, sanitizer));
        if let Some(shadow) = self.commons.shadow.as_mut().filter(|_| state.count.is_none()) {
            shadow.order.synchronise_block();
        }
        self.commons.shadow.iter_mut().for_each(|shadow| shadow.share_acquired());
        for warp in state.arrivals.iter().map(|&(thread, _)| thread / WARP_SIZE) {
            for group in self.warps[warp].take(|status| status == Status::Arrived(id)) {
                self.commons
                    .shadow
                    .iter_mut()
                    .for_each(|shadow| shadow.order.acquire(warp, &state.released));
                if let Some(op::Barrier { form, reduction: Some((to, _)), .. }) =
                    self.barrier_at(group.pc)
                {
                    let result = match form.which(&[Modifier::And, Modifier::Or]) {
                        Some(Modifier::And) => (state.ayes == state.voters).into(),
                        Some(_) => (state.ayes > 0).into(),
                        None => state.ayes.into(),
                    };
                    let mut run = self.run(warp, None);
                    run.go_to(group);
                    run.set(*to, group.mask, &Row::splat(result));
                }
                self.warps[warp].resume(group);
            }
        }
        state.clear();
        self.barriers[usize::from(id)] = state;
    }

    /// Finds warps that met at different instructions, and threads that passed the barrier by.
    fn check_attendance(&mut self, state: &Barrier, sanitizer: &mut Sanitizer) {
        let (waiter @ (thread, pc), is_for_all) = (state.arrivals[0], state.count.is_none());
        if !self.is_aligned(pc) {
            return;
        }
        let mut others =
            state.arrivals.iter().filter(|&&(_, other)| other != pc && self.is_aligned(other));
        if let Some(&other) = others.next().filter(|_| is_for_all) {
            return sanitizer.derail(self.split([waiter, other], ""));
        }
        for warp in 0..self.warps.len() {
            let gone = self.warps[warp].present & !self.warps[warp].living;
            let takes_part = || {
                is_for_all || state.arrivals.iter().any(|&(thread, _)| thread / WARP_SIZE == warp)
            };
            if gone != 0
                && takes_part()
                && let Some((lane, later)) = self.run(warp, Some(sanitizer)).went_on(pc, gone)
            {
                let (this, that) =
                    (self.thread_name(thread), self.thread_name(warp * WARP_SIZE + lane));
                let (here, there) = (self.context.place(pc), self.context.place(later));
                let message = format!(
                    "{this} waits at the barrier at {here}, which {that} skips to go on at {there}"
                );
                let finding = Finding::new(DivergentBarrier, pc, message);
                return sanitizer.derail(finding.with(later, format!("{that} goes on here")));
            }
        }
    }

    /// No thread can move. Lets a barrier go that counts the whole block and lacks only exited warps.
    pub(super) fn break_deadlock(&mut self, sanitizer: Option<&mut Sanitizer>) -> Ran {
        let (thread, group) = self.groups().next().unwrap_or_default();
        let (Status::Arrived(id) | Status::Arriving(id)) = group.status else { return Ok(()) };
        if let Some((other, elsewhere)) =
            self.groups().find(|(_, other)| other.status != group.status)
        {
            return Err(self
                .split([(thread, group.pc), (other, elsewhere.pc)], "deadlock: ")
                .into());
        }
        let Barrier { arrivals, count, .. } = &self.barriers[usize::from(id)];
        let (arrived, count) = (arrivals.len() * WARP_SIZE, count.unwrap_or(self.context.threads));
        if count.div_ceil(WARP_SIZE) == self.warps.len() && arrived > 0 {
            self.complete(id, sanitizer);
            return Ok(());
        }
        let (thread, place) = (self.thread_name(thread), self.context.place(group.pc));
        let message = format!(
            "deadlock: {thread} waits at {place} for {count} threads, and only {arrived} come"
        );
        Err(Finding::new(DivergentBarrier, group.pc, message).into())
    }
}
