//! The faults that are no race: uses of something that is not ready, or is gone.

use super::access::Stamp;
use super::{Cluster, Tool};
use crate::report::PtxBugClass;

/// A tool takes hazards after each turn, and one mistake shows in every warp, so few are kept.
const MAX_HAZARDS: usize = 64;

/// One thread at one instruction.
#[derive(Clone, Copy, Debug)]
pub struct Actor<T: Tool> {
    /// The thread's index in its cluster.
    pub thread: usize,
    /// The instruction.
    pub site: T::Site,
    /// What the tool wants back with any race or hazard that it is in.
    pub data: T::AccessData,
}

impl<T: Tool> Stamp<T> {
    pub(super) fn actor(&self) -> Actor<T> {
        Actor { thread: self.thread.into(), site: self.site, data: self.data }
    }
}

/// What a thread does wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HazardKind {
    /// It uses an `mbarrier` that has not been initialised, or has been invalidated.
    DeadMbarrier,
    /// It uses an `mbarrier`, and the initialisation does not happen before that.
    EarlyMbarrier,
    /// It initialises or invalidates an `mbarrier`, and another use of that memory does not happen before.
    BusyMbarrier,
    /// It uses an `mbarrier` that a plain store has overwritten.
    OverwrittenMbarrier,
    /// It reaches the shared memory of a block that is not known to have started.
    UnstartedPeer,
    /// It reaches the shared memory of a block whose exit need not come later.
    ExitedPeer,
    /// Its block ends while its bulk copy may still be reading shared memory.
    AbandonedCopy,
    /// It uses a register that a `wgmma` in flight holds.
    BusyRegister,
    /// It uses a tensor map that the launch has written, and has not acquired that since.
    StaleTensorMap,
}

/// A fault of one thread, which may involve another.
#[derive(Clone, Copy, Debug)]
pub struct Hazard<T: Tool> {
    /// What is wrong.
    pub kind: HazardKind,
    /// Who does it.
    pub actor: Actor<T>,
    /// Who else is involved.
    pub other: Option<Actor<T>>,
}

impl<T: Tool> Hazard<T> {
    /// The rule that it breaks.
    pub fn class(&self) -> PtxBugClass {
        use HazardKind::*;

        match self.kind {
            DeadMbarrier | EarlyMbarrier | BusyMbarrier | OverwrittenMbarrier => {
                PtxBugClass::MbarrierLifetime
            }
            UnstartedPeer | ExitedPeer => PtxBugClass::ClusterLifetime,
            AbandonedCopy => PtxBugClass::AsyncCopy,
            BusyRegister => PtxBugClass::WgmmaWait,
            StaleTensorMap => PtxBugClass::ProxyFence,
        }
    }

    /// Its message, and the label of the other instruction. `name` gives a thread, and where it is.
    pub fn describe(&self, name: impl Fn(&Actor<T>) -> [String; 2]) -> (String, String) {
        use HazardKind::*;

        let [this, here] = name(&self.actor);
        let [that, there] = self.other.as_ref().map(&name).unwrap_or_default();
        let uses = format!("{this} uses an mbarrier at {here}");
        let reaches = format!("{this} reaches another block's shared memory at {here}");
        let unordered = "with nothing to order them";
        let (message, other_does) = match self.kind {
            DeadMbarrier if self.other.is_none() => {
                (format!("{uses} before anything has initialised it"), "")
            }
            DeadMbarrier => {
                (format!("{uses}, after {that} has invalidated it at {there}"), "invalidates it")
            }
            EarlyMbarrier => (
                format!("{uses}, and {that} initialises it at {there}, {unordered}"),
                "initialises it",
            ),
            BusyMbarrier => {
                let does = format!("{this} starts or ends the life of an mbarrier at {here}");
                (format!("{does}, and {that} uses it at {there}, {unordered}"), "uses it")
            }
            OverwrittenMbarrier => {
                (format!("{uses}, after {that} has overwritten it at {there}"), "overwrites it")
            }
            UnstartedPeer => {
                (format!("{reaches}, before a `barrier.cluster` has shown that to be running"), "")
            }
            ExitedPeer => {
                (format!("{reaches}, and nothing keeps that block from having exited"), "")
            }
            AbandonedCopy => {
                let does = format!("{this} starts a copy from shared memory at {here}");
                (
                    format!(
                        "{does}, and its block exits with no `cp.async.bulk.wait_group` for that"
                    ),
                    "",
                )
            }
            BusyRegister => {
                let does =
                    format!("{this} uses a register at {here} that the `wgmma` at {there} holds");
                (format!("{does}, with no `wgmma.wait_group` for that"), "starts the `wgmma`")
            }
            StaleTensorMap => {
                let does =
                    format!("{this} uses a tensor map at {here} that the launch has written");
                (format!("{does}, with no `fence.proxy.tensormap::generic.acquire` since"), "")
            }
        };
        (message, format!("{that} {other_does} here"))
    }
}

impl<T: Tool> Cluster<T> {
    #[cold]
    pub(super) fn add_hazard(
        &mut self,
        kind: HazardKind,
        actor: Actor<T>,
        other: Option<Actor<T>>,
    ) {
        let is_repeat = |known: &Hazard<T>| known.kind == kind && known.actor.site == actor.site;
        if self.hazards.len() < MAX_HAZARDS && !self.hazards.iter().any(is_repeat) {
            self.hazards.push(Hazard { kind, actor, other });
        }
    }

    /// Takes the hazards that have been found since the last call.
    #[inline]
    pub fn take_hazards(&mut self) -> Vec<Hazard<T>> {
        std::mem::take(&mut self.hazards)
    }

    /// The stamp of a weak access that a thread makes now.
    pub(super) fn stamp_of(&self, Actor { thread, site, data }: Actor<T>) -> Stamp<T> {
        let time = self.order.now();
        Stamp { cluster: self.id, time, site, data, thread: thread as u16, ..Stamp::default() }
    }
}
