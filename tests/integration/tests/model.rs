//! Random programs on several queues and eight threads give what a sequential model gives.
//!
//! Each buffer has a model. A thread holds the models of a command's buffers while it issues that command, so
//! commands on one buffer have an order, and all others race. Nothing is held while work runs or is dropped.

#![allow(clippy::unwrap_used)]

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use hal_core::{
    Backends, Buffer, Commands, Device, ErrorKind, Grid, Kernel, MemoryDomain, Queue, Recording,
    Result,
};
use hal_test_support::{Tally, seeds, within};
use hal_tests::wrapper::Wrapper;

const THREADS: u64 = 8;
const STEPS: usize = 120;
/// Views that kernels take start at multiples of this many words, which suits every device.
const ALIGNED: usize = 64;

const SOURCE: &str = "
    @group(0) @binding(0) var<storage> source: array<u32>;
    @group(0) @binding(1) var<storage, read_write> sink: array<u32>;
    var<immediate> scale: u32;
    @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
        sink[id.x] = sink[id.x] * scale + source[id.x];
    }";

struct Modelled {
    buffer: Buffer<u32>,
    words: Mutex<Vec<u32>>,
}

#[derive(Clone)]
struct View(Arc<Modelled>, Range<usize>);

impl View {
    fn buffer(&self) -> Buffer<u32> {
        self.0.buffer.slice(self.1.clone()).unwrap()
    }
}

/// Each changes the last of its views.
#[derive(Clone)]
enum Command {
    Fill(View, u32),
    Write(View, Vec<u32>),
    Copy(View, View),
    Launch(View, View, u32),
}

/// The models of some buffers, locked in the order of their addresses.
struct Held<'a>(Vec<(&'a Arc<Modelled>, MutexGuard<'a, Vec<u32>>)>);

impl<'a> Held<'a> {
    fn new(views: impl IntoIterator<Item = &'a View>) -> Self {
        let mut all: Vec<_> = views.into_iter().map(|view| &view.0).collect();
        all.sort_by_key(|it| Arc::as_ptr(it));
        all.dedup_by_key(|it| Arc::as_ptr(it));
        Self(all.into_iter().map(|it| (it, it.words.lock().unwrap())).collect())
    }

    fn words(&mut self, view: &View) -> &mut [u32] {
        &mut self.0.iter_mut().find(|it| Arc::ptr_eq(it.0, &view.0)).unwrap().1[view.1.clone()]
    }
}

impl Command {
    fn views(&self) -> Vec<&View> {
        match self {
            Self::Fill(view, _) | Self::Write(view, _) => vec![view],
            Self::Copy(from, to) | Self::Launch(from, to, _) => vec![from, to],
        }
    }

    fn issue(&self, commands: &Commands, kernel: &Kernel) -> Result<()> {
        match self {
            Self::Fill(to, word) => commands.fill(&to.buffer(), *word),
            Self::Write(to, words) => commands.write(&to.buffer(), words),
            Self::Copy(from, to) => commands.copy(&from.buffer(), &to.buffer()),
            Self::Launch(from, to, scale) => commands.launch(
                kernel,
                Grid::threads(to.1.len()),
                (&from.buffer(), &to.buffer(), *scale),
            ),
        }
    }

    fn apply(&self, held: &mut Held<'_>) {
        let views = self.views();
        let first = held.words(views[0]).to_vec();
        let last = held.words(views[views.len() - 1]);
        match self {
            Self::Fill(_, word) => last.fill(*word),
            Self::Write(_, words) => last.copy_from_slice(words),
            Self::Copy(..) => last.copy_from_slice(&first),
            Self::Launch(.., scale) => {
                for (at, word) in last.iter_mut().enumerate() {
                    *word =
                        word.wrapping_mul(*scale).wrapping_add(first.get(at).copied().unwrap_or(0));
                }
            }
        }
    }
}

type Recorded = Arc<(Recording, Vec<Command>)>;

/// What the threads share. Any of them may replace, and so drop, anything in it.
struct World {
    device: Device,
    kernel: Kernel,
    queues: [Mutex<Queue>; 3],
    buffers: [Mutex<Arc<Modelled>>; 10],
    recordings: [Mutex<Option<Recorded>>; 3],
    /// A command on an empty view never reaches the backend, so the others are counted.
    nonempty_commands: Mutex<Tally>,
}

fn allocate(device: &Device, random: &mut Rng) -> Result<Arc<Modelled>> {
    let domain = if random.bool() { MemoryDomain::Host } else { MemoryDomain::Device };
    let mut words = vec![0; random.usize(..5 * ALIGNED)];
    let buffer = if random.bool() {
        device.zeros_in(domain, words.len())?
    } else {
        words.fill_with(|| random.u32(..));
        device.upload_in(domain, &words)?
    };
    Ok(Arc::new(Modelled { buffer, words: Mutex::new(words) }))
}

fn any<'a, T>(random: &mut Rng, places: &'a [Mutex<T>]) -> MutexGuard<'a, T> {
    places[random.usize(..places.len())].lock().unwrap()
}

impl World {
    fn view(&self, random: &mut Rng, alignment: usize) -> View {
        let modelled = any(random, &self.buffers).clone();
        let length = modelled.buffer.len();
        let start = random.usize(..=length) / alignment * alignment;
        View(modelled, if random.bool() { 0..length } else { start..random.usize(start..=length) })
    }

    fn command(&self, random: &mut Rng) -> Command {
        let [mut from, mut to] = [(); 2].map(|()| self.view(random, 1));
        let length = from.1.len().min(to.1.len());
        match random.u8(..6) {
            0 => Command::Fill(to, random.u32(..)),
            1 | 2 if !Arc::ptr_eq(&from.0, &to.0) => {
                from.1.end = from.1.start + length;
                to.1.end = to.1.start + length;
                Command::Copy(from, to)
            }
            3.. => {
                let [from, to] = [(); 2].map(|()| self.view(random, ALIGNED));
                // Threads of one launch would race on views that overlap in part.
                let from = if from.buffer().overlaps(&to.buffer()) { to.clone() } else { from };
                Command::Launch(from, to, random.u32(..) | 1)
            }
            _ => Command::Write(to.clone(), to.1.map(|_| random.u32(..)).collect()),
        }
    }

    fn map(&self, random: &mut Rng, queue: &Queue) -> Result<()> {
        let view = self.view(random, 1);
        if view.0.buffer.domain() == MemoryDomain::Device || view.1.is_empty() {
            return Ok(());
        }
        let mut held = Held::new([&view]);
        let buffer = view.buffer();
        assert_eq!(*buffer.map()?, *held.words(&view));
        let mut mapped = buffer.map_mut()?;
        assert_eq!(queue.fill(&buffer, 1).map_err(|error| error.kind()), Err(ErrorKind::Busy));
        mapped.reverse();
        held.words(&view).reverse();
        Ok(())
    }

    fn step(&self, random: &mut Rng) -> Result<()> {
        let queue = any(random, &self.queues).clone();
        match random.u8(..24) {
            0 => *any(random, &self.buffers) = allocate(&self.device, &mut random.fork())?,
            1 => *any(random, &self.queues) = self.device.create_queue()?,
            2 => {
                let commands: Vec<_> =
                    (0..random.usize(..5)).map(|_| self.command(random)).collect();
                let recording = self
                    .device
                    .record(|to| commands.iter().try_for_each(|it| it.issue(to, &self.kernel)))?;
                *any(random, &self.recordings) = Some(Arc::new((recording, commands)));
            }
            3..6 => {
                let Some(recorded) = any(random, &self.recordings).clone() else { return Ok(()) };
                let mut held = Held::new(recorded.1.iter().flat_map(Command::views));
                queue.replay(&recorded.0)?;
                recorded.1.iter().for_each(|command| command.apply(&mut held));
            }
            6 | 7 => self.map(random, &queue)?,
            8 => {
                let view = self.view(random, 1);
                let mut held = Held::new([&view]);
                assert_eq!(queue.read(&view.buffer())?, held.words(&view));
            }
            9 | 10 => {
                let view = self.view(random, 1);
                let mut held = Held::new([&view]);
                let read = queue.read_async(&view.buffer())?;
                let expected = held.words(&view).to_vec();
                drop(held);
                assert_eq!(read.wait()?, expected);
            }
            11 => queue.flush()?,
            12 => drop(queue.event()?.wait_timeout(Duration::from_micros(50))?),
            _ => {
                let command = self.command(random);
                let is_nonempty = command.views().into_iter().all(|view| !view.1.is_empty());
                self.nonempty_commands.lock().unwrap().record(is_nonempty);
                let mut held = Held::new(command.views());
                command.issue(&queue, &self.kernel)?;
                command.apply(&mut held);
            }
        }
        Ok(())
    }
}

fn check(device: &Device, kernel: &Kernel, seed: u64) -> Result<()> {
    let mut random = Rng::with_seed(seed);
    let world = World {
        device: device.clone(),
        kernel: kernel.clone(),
        queues: [device.queue(), device.create_queue()?, device.create_queue()?].map(Mutex::new),
        buffers: [(); 10].map(|()| Mutex::new(allocate(device, &mut random).unwrap())),
        recordings: Default::default(),
        nonempty_commands: Mutex::default(),
    };
    thread::scope(|scope| {
        for mut random in (0..THREADS).map(|_| random.fork()) {
            let world = &world;
            let name = format!("seed {seed} on {}", device.id());
            let run = move || (0..STEPS).try_for_each(|_| world.step(&mut random)).unwrap();
            thread::Builder::new().name(name).spawn_scoped(scope, run).unwrap();
        }
    });
    for modelled in world.buffers.iter().map(|it| it.lock().unwrap()) {
        assert_eq!(
            device.queue().read(&modelled.buffer)?,
            *modelled.words.lock().unwrap(),
            "seed {seed}"
        );
    }
    world.nonempty_commands.lock().unwrap().assert_at_least_percent(50.0);
    drop(world);
    device.wait()?;
    assert_eq!(device.resource_usage().buffers, 0, "seed {seed} on {}", device.id());
    Ok(())
}

#[test]
fn random_programs_on_eight_threads_match_their_model() {
    let mean = Backends::new().with(Wrapper::new(hal_ptx_sim::Sim)).open("wrapper").unwrap();
    for device in hal_tests::devices().into_iter().chain([mean]) {
        let kernel = hal_wgsl::compile(&device, SOURCE).and_then(|it| it.kernel("main")).unwrap();
        for seed in seeds(0..12) {
            within(Duration::from_secs(600), || check(&device, &kernel, seed).unwrap());
        }
    }
}
