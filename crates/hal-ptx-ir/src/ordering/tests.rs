//! The rules on their own, with no kernel: each test tells a cluster what its threads do.

use super::*;
use crate::ir::Form;

/// A tool that reports every kind of race.
#[derive(Clone, Copy, Debug, Default)]
struct Strict;

impl Tool for Strict {
    type Site = u32;
    type AccessData = ();
    type CellData = ();
    type WaiterData = ();
    type Payload = ();

    fn reports(_: RaceKind) -> bool {
        true
    }

    fn is_defined((): &()) -> bool {
        true
    }
}

impl Observer<Strict> for Vec<RaceKind> {
    fn on_race(&mut self, race: Race<Strict>) {
        self.push(race.kind);
    }
}

const DATA: u64 = 0;
const FLAG: u64 = 64;
const OTHER_FLAG: u64 = 68;
const MBARRIER: u64 = 128;

const CLEAN: [RaceKind; 0] = [];
const RACE: [RaceKind; 1] = [RaceKind::Data];

/// A block of three warps, whose accesses go to shared memory unless it has a grid.
struct Machine {
    cluster: Cluster<Strict>,
    grid: Option<Grid<Strict>>,
    /// Each access has a site of its own.
    next_site: u32,
}

fn warp_and_mask(thread: usize) -> (usize, Mask) {
    (thread / WARP_SIZE, 1 << (thread % WARP_SIZE))
}

fn one_block(block_threads: usize, is_lockstep: bool) -> Cluster<Strict> {
    Cluster::new(Geometry { blocks: 1, block_threads, is_lockstep })
}

fn actor(thread: usize) -> Actor<Strict> {
    Actor { thread, site: 0, data: () }
}

fn mbarrier_use(thread: usize) -> MbarrierUse<Strict> {
    let lanes = warp_and_mask(thread).1;
    MbarrierUse { region: 0, address: MBARRIER, actor: actor(thread), lanes }
}

fn transfer(thread: usize, destinations: &[Extent]) -> Transfer<Strict> {
    let destinations = destinations.into();
    Transfer { actor: actor(thread), sources: Vec::new(), destinations, payload: () }
}

impl Machine {
    fn new() -> Self {
        Self { cluster: one_block(96, false), grid: None, next_site: 0 }
    }

    fn global() -> Self {
        Self { grid: Some(Grid::default()), ..Self::new() }
    }

    /// Runs a load, a store, an atomic or a `cp.async` in one thread, and returns its races.
    fn run(&mut self, thread: usize, mnemonic: &str, address: u64, value: u64) -> Vec<RaceKind> {
        let form = Form::new(mnemonic);
        let (warp, lanes) = warp_and_mask(thread);
        if let Some(fence) = Fence::before(&form) {
            self.cluster.fence(warp, lanes, fence);
        }
        self.next_site += 1;
        let access = Access {
            warp,
            lanes,
            base: address,
            offsets: &[0; WARP_SIZE],
            bytes: form.access_bytes(),
            promise: Promise::of(&form),
            site: self.next_site,
            data: (),
        };
        let memory = &mut self.grid.as_mut().map_or(Memory::Shared(0), Memory::Global);
        let values = &[value; WARP_SIZE];
        let flag_use = FlagUse::of(&form);
        let mut races = Vec::new();
        match flag_use.operation {
            _ if mnemonic == "cp.async" => {
                self.cluster.write(memory, &access, Write::Copy(Some(values)), &mut races);
                let destination = Extent { region: Some(0), address, bytes: 4 };
                self.cluster.start_copy(transfer(thread, &[destination]));
            }
            Operation::Load => self.cluster.read(memory, &access, &mut races),
            Operation::Store => {
                self.cluster.write(memory, &access, Write::Store(values), &mut races)
            }
            _ => self.cluster.write(memory, &access, Write::Update(None), &mut races),
        }
        self.cluster.use_flags(memory, &access, flag_use);
        races
    }

    fn store(&mut self, thread: usize, value: u64) -> Vec<RaceKind> {
        self.run(thread, "st", DATA, value)
    }

    fn load(&mut self, thread: usize) -> Vec<RaceKind> {
        self.run(thread, "ld", DATA, 0)
    }

    fn fence(&mut self, thread: usize, scope: Scope) {
        let (warp, lanes) = warp_and_mask(thread);
        self.cluster.fence(warp, lanes, Fence::release(scope));
    }

    /// Brings a whole warp to a barrier.
    fn barrier(
        &mut self,
        warp: usize,
        mnemonic: &str,
        barrier: u8,
        thread_count: Option<u64>,
    ) -> Option<Completion<Strict>> {
        let form = Form::new(mnemonic);
        let arrival = Arrival { barrier, thread_count, ..arrival(&form, Mask::MAX, 0) };
        assert!(self.cluster.arrive(warp, &[arrival]).is_none());
        self.cluster.try_complete(0, barrier)
    }

    fn sync_block(&mut self) {
        let completions = [0, 1, 2].map(|warp| self.barrier(warp, "bar.sync", 0, None).is_some());
        assert_eq!(completions, [false, false, true]);
    }

    /// Changes the `mbarrier`, and returns the token.
    fn signal(&mut self, thread: usize, mnemonic: &str, operand: u64) -> u64 {
        let op = MbarrierOp::of(&Form::new(mnemonic)).unwrap();
        let mut tokens = [0; WARP_SIZE];
        self.cluster.update_mbarrier(mbarrier_use(thread), op, &[operand; WARP_SIZE], &mut tokens);
        tokens[thread % WARP_SIZE]
    }

    /// Tests a phase twice, since the first test of one that has copies fails.
    fn has_passed(&mut self, thread: usize, mnemonic: &str, phase: u64) -> bool {
        let form = Form::new(mnemonic);
        let phases = [phase; WARP_SIZE];
        (0..2).any(|_| self.cluster.test_mbarrier(mbarrier_use(thread), &form, &phases).passed != 0)
    }

    fn try_defer_load(&mut self, thread: usize) -> bool {
        let (warp, lanes) = warp_and_mask(thread);
        let offsets = &[0; WARP_SIZE];
        let promise = Promise::WEAK;
        let access =
            Access { warp, lanes, base: DATA, offsets, bytes: 4, promise, site: 0, data: () };
        self.cluster.try_defer_read(0, &access)
    }
}

fn arrival(form: &Form, lanes: Mask, site: u32) -> Arrival<'_, Strict> {
    Arrival { lanes, barrier: 0, form, site, thread_count: None, votes: 0, data: () }
}

#[test]
fn two_unordered_accesses_race_by_their_strengths() {
    let cases = [
        ("st", "ld", Some(RaceKind::Data)),
        ("ld", "st", Some(RaceKind::Data)),
        ("st", "st", Some(RaceKind::Data)),
        ("ld", "ld", None),
        ("atom.add", "red.add", None),
        ("atom.add", "ld.volatile", None),
        ("st.relaxed", "ld.relaxed", None),
        ("atom.add", "ld", Some(RaceKind::Data)),
        ("st.volatile", "ld.volatile", Some(RaceKind::Volatile)),
        ("ld", "atom.cas", Some(RaceKind::CompareAndSwap)),
        ("st", "atom.cas", Some(RaceKind::Data)),
    ];
    for (first, second, kind) in cases {
        for mut machine in [Machine::new(), Machine::global()] {
            assert_eq!(machine.run(0, first, DATA, 1), CLEAN);
            assert_eq!(machine.run(32, second, DATA, 2), kind.as_slice(), "{first}, {second}");
        }
    }
}

#[test]
fn a_weak_access_is_remembered_under_strong_ones() {
    let mut machine = Machine::new();
    machine.store(0, 1);
    machine.run(0, "atom.add", DATA, 0);
    machine.run(0, "atom.add", DATA, 0);
    assert_eq!(machine.run(32, "atom.add", DATA, 0), RACE);
}

#[test]
fn narrow_accesses_race_only_where_they_overlap() {
    let mut machine = Machine::new();
    machine.run(0, "st.u32", DATA, 0x0102_0304);
    machine.sync_block();
    assert_eq!(machine.run(1, "st.u8", DATA + 1, 9), CLEAN);
    assert_eq!(machine.run(2, "st.u16", DATA + 2, 9), CLEAN);
    assert_eq!(machine.run(3, "ld.u8", DATA, 0), CLEAN);
    assert_eq!(machine.run(3, "ld.u16", DATA, 0), RACE);
}

#[test]
fn the_lanes_of_one_access_may_be_in_any_pages() {
    let mut block = one_block(64, false);
    let memory = &mut Memory::Global(&mut Grid::default());
    let offsets =
        &std::array::from_fn(|lane| [1 << 40, 4092, 0, 4096][lane % 4] + 8192 * (lane as u64 / 4));
    let promise = Promise::WEAK;
    let first = Access {
        warp: 0,
        lanes: Mask::MAX,
        base: 0,
        offsets,
        bytes: 4,
        promise,
        site: 0,
        data: (),
    };
    let mut races = Vec::new();
    block.write(memory, &first, Write::Store(offsets), &mut races);
    assert_eq!(races, CLEAN);
    block.read(memory, &Access { warp: 1, base: 3, bytes: 1, ..first }, &mut races);
    assert_eq!(races, [RaceKind::Data; WARP_SIZE]);
}

#[test]
fn threads_may_store_the_same_value_and_read_it_back() {
    let mut machine = Machine::new();
    assert_eq!(machine.store(0, 7), CLEAN);
    assert_eq!(machine.store(1, 7), CLEAN);
    assert_eq!(machine.load(0), CLEAN);
    assert_eq!(machine.load(2), [RaceKind::RedundantStore]);
}

#[test]
fn before_volta_a_warp_runs_in_step() {
    let lockstep = || Machine { cluster: one_block(96, true), ..Machine::new() };
    let mut machine = lockstep();
    machine.run(0, "st.volatile", DATA, 1);
    assert_eq!(machine.run(1, "ld.volatile", DATA, 0), CLEAN);
    assert_eq!(machine.load(1), [RaceKind::Lockstep]);
    assert_eq!(machine.load(32), RACE);
}

#[test]
fn a_volatile_array_does_not_order_the_lanes_of_a_warp() {
    let mut block = one_block(32, false);
    let offsets = &std::array::from_fn(|lane| 4 * lane as u64);
    let promise = Promise::WEAK.with_strength(Strength::Volatile);
    let own =
        Access { warp: 0, lanes: 0b11, base: 0, offsets, bytes: 4, promise, site: 0, data: () };
    let neighbours = Access { base: 4, site: 1, ..own };
    let mut races = Vec::new();
    block.write(&mut Memory::Shared(0), &own, Write::Store(offsets), &mut races);
    block.read(&mut Memory::Shared(0), &neighbours, &mut races);
    assert_eq!(races, [RaceKind::WarpSynchronous]);
}

#[test]
fn a_barrier_orders_the_whole_block() {
    let mut machine = Machine::new();
    machine.store(0, 1);
    machine.sync_block();
    assert_eq!(machine.store(95, 2), CLEAN);
}

#[test]
fn a_counted_barrier_orders_arrivals_before_waiters() {
    for (writer, reader, races) in [(0, 32, &CLEAN[..]), (32, 0, &RACE), (0, 64, &RACE)] {
        let mut machine = Machine::new();
        machine.store(writer, 1);
        assert!(machine.barrier(0, "bar.arrive", 1, Some(64)).is_none());
        assert!(machine.barrier(1, "bar.sync", 1, Some(64)).is_some());
        assert_eq!(machine.load(reader), races, "{writer} to {reader}");
    }
}

#[test]
fn a_barrier_counts_votes_and_names_those_who_exited() {
    let form = Form::new("bar.red.popc.u32");
    let mut block = one_block(40, false);
    block.exit(0, 0xffff_0000);
    block.arrive(0, &[Arrival { votes: Mask::MAX, ..arrival(&form, 0xffff, 0) }]);
    assert!(block.try_complete(0, 0).is_none());
    block.exit(1, 0xff);
    let completion = block.try_complete(0, 0).unwrap();
    assert_eq!(completion.reduction(&form), 16);
    assert_eq!(completion.reduction(&Form::new("bar.red.and.pred")), 1);
    assert_eq!(block.absentees(&completion), [(0, 0xffff_0000), (1, 0xff)]);
}

#[test]
fn only_an_aligned_barrier_must_be_one_instruction() {
    for (mnemonic, is_lockstep, is_aligned) in
        [("bar.sync", false, true), ("barrier.sync", false, false), ("barrier.sync", true, true)]
    {
        let form = Form::new(mnemonic);
        let mut block = one_block(64, is_lockstep);
        let divergence = block.arrive(0, &[arrival(&form, 1, 10), arrival(&form, !1, 20)]);
        assert_eq!(divergence.map(|it| it.is_deadlock), is_aligned.then_some(false));
        block.arrive(1, &[arrival(&form, Mask::MAX, 20)]);
        assert_eq!(block.try_complete(0, 0).unwrap().mismatch().is_some(), is_aligned);
    }
}

#[test]
fn barriers_deadlock_unless_they_lack_only_exited_warps() {
    let form = Form::new("barrier.sync");
    let parts = [arrival(&form, 1, 0), Arrival { barrier: 1, ..arrival(&form, !1, 1) }];
    assert!(Machine::new().cluster.arrive(0, &parts).unwrap().is_deadlock);

    let mut machine = Machine::new();
    machine.barrier(1, "bar.sync", 2, Some(64));
    machine.barrier(0, "bar.sync", 1, Some(96));
    machine.barrier(2, "bar.sync", 1, Some(96));
    let Some(Deadlock::Starved(starved)) = machine.cluster.break_deadlock() else { panic!() };
    assert_eq!((starved.barrier, starved.arrived_threads(), starved.expected_threads), (1, 64, 96));
    assert_eq!(starved.elsewhere.unwrap().thread, 32);

    let mut machine = Machine::new();
    machine.store(64, 1);
    machine.cluster.exit(2, Mask::MAX);
    machine.barrier(0, "bar.sync", 1, Some(96));
    machine.barrier(1, "bar.sync", 1, Some(96));
    assert!(matches!(machine.cluster.break_deadlock(), Some(Deadlock::Resolved(_))));
    assert_eq!(machine.load(0), RACE);
}

#[test]
fn a_rendezvous_orders_its_members_and_passes_on_what_they_knew() {
    let mut machine = Machine::new();
    machine.store(0, 1);
    for members in [0b011, 0b110] {
        machine.cluster.complete_rendezvous(0, Rendezvous { members, present: members });
    }
    assert_eq!(machine.load(2), CLEAN);
    assert_eq!(machine.load(3), RACE);
}

#[test]
fn lanes_meet_only_with_the_same_mask_and_kind_of_instruction() {
    let mut block = one_block(32, false);
    block.join_rendezvous(0, 0b0001, &Form::new("shfl.sync.up"), |_| 0b1111);
    block.join_rendezvous(0, 0b0010, &Form::new("shfl.sync.up"), |_| 0b1111);
    block.join_rendezvous(0, 0b0100, &Form::new("shfl.sync.down"), |_| 0b1111);
    let rendezvous = Rendezvous { members: 0b1111, present: 0b0011 };
    let stall = Stall { rendezvous, absent_lane: 2, absent_members: Some(0b1111) };
    assert_eq!(block.stall_of(0, 0), Some(stall));
    assert!(!block.is_complete(0, rendezvous));
    block.exit(0, 0b1100);
    assert!(block.is_complete(0, rendezvous));
    assert_eq!(block.complete_rendezvous(0, rendezvous), 0b1100);
    assert_eq!(lanes_outside_own_mask(0b111, |_| 0b101), 0b010);
}

#[test]
fn a_flag_passes_on_what_came_before_the_fence() {
    for new in [Machine::new, Machine::global] {
        let handover = |stores_first: bool, has_fence: bool, read: &str| {
            let mut machine = new();
            if stores_first {
                machine.store(0, 1);
            }
            if has_fence {
                machine.fence(0, Scope::Block);
            }
            if !stores_first {
                machine.store(0, 1);
            }
            machine.run(0, "st.relaxed", FLAG, 1);
            machine.run(32, read, FLAG, 0);
            machine.load(32)
        };
        assert_eq!(handover(true, true, "ld.acquire"), CLEAN);
        assert_eq!(handover(true, true, "ld.relaxed"), [RaceKind::Unacquired]);
        assert_eq!(handover(true, true, "atom.add"), CLEAN);
        assert_eq!(handover(true, true, "red.add"), RACE);
        assert_eq!(handover(true, true, "ld"), RACE);
        assert_eq!(handover(true, false, "ld.acquire"), RACE);
        assert_eq!(handover(false, true, "ld.acquire"), RACE);
    }
}

#[test]
fn flags_in_shared_memory_are_told_apart() {
    let mut machine = Machine::new();
    machine.store(0, 1);
    machine.run(0, "st.release", FLAG, 1);
    machine.run(64, "st.release", OTHER_FLAG, 1);
    machine.run(32, "ld.acquire", OTHER_FLAG, 0);
    assert_eq!(machine.load(32), RACE);
    machine.run(32, "ld.acquire", FLAG, 0);
    assert_eq!(machine.load(32), CLEAN);
    // Having seen the write to the flag, the reader may reset it weakly.
    assert_eq!(machine.run(32, "st", FLAG, 0), CLEAN);
}

#[test]
fn any_number_of_flags_still_order() {
    let mut machine = Machine::new();
    machine.store(0, 1);
    for flag in 0..1000 {
        machine.run(0, "st.release", FLAG + 4 * flag, 1);
    }
    machine.run(32, "ld.acquire", FLAG + 4 * 999, 0);
    assert_eq!(machine.load(32), CLEAN);
}

#[test]
fn only_a_fence_for_the_device_orders_other_blocks() {
    for (scope, races) in [(Scope::Device, &CLEAN[..]), (Scope::Block, &RACE)] {
        let mut machine = Machine::global();
        machine.store(0, 1);
        machine.fence(0, scope);
        machine.run(0, "red.add", FLAG, 0);
        machine.cluster.restart(1);
        machine.run(0, "atom.acquire.add", FLAG, 0);
        assert_eq!(machine.load(32), RACE);
        machine.sync_block();
        assert_eq!(machine.load(32), races);
    }
}

#[test]
fn each_block_has_its_own_shared_memory() {
    let mut machine = Machine::new();
    machine.run(0, "cp.async", DATA, 1);
    machine.cluster.restart(1);
    machine.sync_block();
    assert!(!machine.try_defer_load(32));
    assert_eq!(machine.store(32, 2), CLEAN);
}

#[test]
fn a_deferred_read_still_races_with_a_later_write() {
    let mut machine = Machine::new();
    *machine.cluster.shared(0) = SharedMemory::paged(4);
    machine.store(0, 1);
    assert!(!machine.try_defer_load(32));
    machine.sync_block();
    assert!(machine.try_defer_load(32));
    machine.sync_block();
    assert_eq!(machine.store(0, 2), CLEAN);
    machine.sync_block();
    assert!(machine.try_defer_load(32));
    assert_eq!(machine.store(0, 3), RACE);

    machine.run(0, "cp.async", DATA, 4);
    machine.sync_block();
    assert!(!machine.try_defer_load(32));
}

#[test]
fn a_copy_is_in_flight_until_its_group_is_waited_for() {
    let mut machine = Machine::new();
    machine.run(0, "cp.async", DATA, 1);
    assert!(machine.cluster.wait_for_copies(0, 1, 0).is_empty());
    machine.cluster.commit_copies(0, 1);
    assert!(machine.cluster.wait_for_copies(0, 1, 1).is_empty());
    machine.sync_block();
    assert_eq!(machine.load(0), [RaceKind::InFlight]);
    assert_eq!(machine.cluster.wait_for_copies(0, 1, 0).len(), 1);
    assert_eq!(machine.load(0), CLEAN);
    assert_eq!(machine.load(1), RACE);
}

#[test]
fn an_mbarrier_passes_on_only_the_phases_that_are_complete() {
    let mut machine = Machine::new();
    machine.signal(0, "mbarrier.init", 2);
    let first = machine.signal(0, "mbarrier.arrive", 1);
    assert!(!machine.has_passed(32, "mbarrier.test_wait", first));
    machine.signal(64, "mbarrier.arrive_drop", 1);
    machine.store(0, 1);
    machine.signal(0, "mbarrier.expect_tx", 16);
    let second = machine.signal(0, "mbarrier.arrive", 1);
    assert!(machine.has_passed(32, "mbarrier.test_wait", first));
    assert!(machine.has_passed(32, "mbarrier.try_wait.parity", 0));
    assert!(!machine.has_passed(32, "mbarrier.try_wait.parity", 1));
    assert_eq!(machine.load(32), RACE);
    machine.signal(64, "mbarrier.complete_tx", 16);
    assert!(machine.has_passed(32, "mbarrier.test_wait", second));
    assert_eq!(machine.load(32), CLEAN);
}

#[test]
fn a_tracked_copy_lands_with_its_phase_or_with_its_group() {
    let tracked = || {
        let mut machine = Machine::new();
        machine.signal(0, "mbarrier.init", 1);
        machine.run(0, "cp.async", DATA, 1);
        machine.signal(0, "cp.async.mbarrier.arrive.noinc", 1);
        assert_eq!(machine.load(0), [RaceKind::InFlight]);
        machine
    };
    let mut machine = tracked();
    for thread in [32, 64] {
        assert!(machine.has_passed(thread, "mbarrier.try_wait.parity", 0));
        assert_eq!(machine.load(thread + 1), CLEAN);
    }
    let mut machine = tracked();
    machine.cluster.commit_copies(0, 1);
    machine.cluster.wait_for_copies(0, 1, 0);
    assert_eq!(machine.load(0), CLEAN);
}

#[test]
fn bulk_copies_complete_a_phase_by_their_bytes() {
    let mut machine = Machine::new();
    let completes_with_a_copy = |machine: &mut Machine| {
        machine.cluster.start_signalled_copy(mbarrier_use(0), transfer(0, &[]), Some(16));
        machine.has_passed(0, "mbarrier.try_wait.parity", 0)
    };
    machine.signal(0, "mbarrier.init", 1);
    assert!(!completes_with_a_copy(&mut machine));
    machine.signal(0, "mbarrier.arrive.expect_tx", 48);
    assert!(!completes_with_a_copy(&mut machine));
    assert!(completes_with_a_copy(&mut machine));
}
