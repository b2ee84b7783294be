//! What was measured, and the targets that it is held to.

use std::ffi::OsString;
use std::fmt;
use std::time::Duration;

use hal_core::Device;
use serde_json::{Map, Value, json};

/// The most that each ratio should be. The software drivers are lavapipe 22 and PoCL 3.1.
const TARGETS: [(&str, f64); 26] = [
    ("matmul.cuda/cublas", 1.25),
    ("scan.cuda/cub", 1.1),
    ("sort.cuda/cub", 1.25),
    ("matmul.sass/triton", 1.2),
    ("scan.traffic/copy", 1.05),
    ("sort.traffic/copy", 6.0),
    ("matmul.opencl/clblast", 1.0),
    ("scan.opencl/boost", 1.0),
    ("sort.opencl/boost", 1.0),
    ("vulkan.launch/ash", 1.3),
    ("vulkan.launch/wgpu", 0.6),
    ("vulkan.replay/wgpu", 0.1),
    ("vulkan.round_trip/ash", 1.1),
    ("vulkan.round_trip/wgpu", 0.65),
    ("vulkan.alloc/wgpu", 1.0),
    ("vulkan.upload/memcpy", 1.1),
    ("vulkan.download/memcpy", 1.1),
    ("vulkan.first_result/wgpu", 1.0),
    ("opencl.launch/opencl3", 1.3),
    ("cuda.launch/cudarc", 1.3),
    ("wgsl.vulkan/wgpu", 1.05),
    ("wgsl.opencl/native", 1.15),
    ("wgsl.ptx/nvcc", 1.08),
    ("sim.run/pocl", 5.0),
    ("sim.sanitize/oclgrind", 1.0 / 150.0),
    ("build.time/wgpu", 1.0 / 3.0),
];

#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    Nanoseconds,
    Instructions,
    Sectors,
    Crates,
    Bytes,
}

impl Unit {
    fn show(self, cost: f64) -> String {
        match self {
            Self::Nanoseconds => format!("{:.2?}", Duration::from_secs_f64(cost / 1e9)),
            Self::Instructions => format!("{cost:.1}"),
            Self::Sectors | Self::Crates | Self::Bytes => cost.to_string(),
        }
    }
}

/// One comparison, named `work/peer`.
pub struct Figure {
    pub name: String,
    unit: Unit,
    /// Our cost and theirs in each run, by rising ratio.
    runs: Vec<[f64; 2]>,
}

fn ratio([ours, theirs]: [f64; 2]) -> f64 {
    ours / theirs
}

impl Figure {
    /// Of an even number of runs, the worse of the middle two.
    fn median(&self) -> [f64; 2] {
        self.runs[self.runs.len() / 2]
    }

    pub fn ratio(&self) -> f64 {
        ratio(self.median())
    }

    fn range(&self) -> [f64; 2] {
        [self.runs[0], self.runs[self.runs.len() - 1]].map(ratio)
    }

    pub fn target(&self) -> Option<f64> {
        TARGETS.iter().find(|(name, _)| *name == self.name).map(|&(_, max_ratio)| max_ratio)
    }
}

#[derive(Default)]
pub struct Report {
    figures: Vec<Figure>,
    devices: Map<String, Value>,
}

impl Report {
    /// The backend's best device. Without one, the suite is skipped with a notice.
    pub fn device(&mut self, backend: &str) -> Option<Device> {
        let device = crate::open(backend).inspect_err(|error| skip(error)).ok()?;
        let name = format!("{}; {}", device.name(), device.description().driver);
        self.devices.insert(backend.into(), name.into());
        Some(device)
    }

    pub fn add(&mut self, name: &str, unit: Unit, costs: [f64; 2]) {
        let figure = match self.figures.iter().position(|figure| figure.name == name) {
            Some(index) => &mut self.figures[index],
            None => self.figures.push_mut(Figure { name: name.into(), unit, runs: Vec::new() }),
        };
        figure.runs.push(costs);
        figure.runs.sort_by(|&a, &b| ratio(a).total_cmp(&ratio(b)));
    }

    /// Our time and the peer's for so many operations.
    pub fn add_times(&mut self, name: &str, times: [Duration; 2], operations: u32) {
        let each = |time: Duration| time.as_nanos() as f64 / f64::from(operations);
        self.add(name, Unit::Nanoseconds, times.map(each));
    }

    pub fn figures(&self) -> impl Iterator<Item = &Figure> {
        self.figures.iter()
    }

    pub fn to_json(&self) -> Value {
        let rounded = |number: f64| (number * 1e4).round() / 1e4;
        let table = |entry: &dyn Fn(&Figure) -> Option<Value>| -> Map<_, _> {
            self.figures().filter_map(|it| Some((it.name.clone(), entry(it)?))).collect()
        };
        let costs = |unit| {
            table(&|figure| {
                let [ours, theirs] = figure.median().map(rounded);
                (figure.unit == unit).then(|| json!({"ours": ours, "theirs": theirs}))
            })
        };
        json!({
            "ratios": table(&|figure| Some(rounded(figure.ratio()).into())),
            "ranges": table(&|figure| Some(json!(figure.range().map(rounded)))),
            "targets": table(&|figure| Some(rounded(figure.target()?).into())),
            "nanoseconds": costs(Unit::Nanoseconds),
            "instructions": costs(Unit::Instructions),
            "sectors": costs(Unit::Sectors),
            "crates": costs(Unit::Crates),
            "bytes": costs(Unit::Bytes),
            "devices": self.devices,
        })
    }
}

/// With enough digits for the smallest ratios.
pub fn show_ratio(ratio: f64) -> String {
    format!("{ratio:.*}", if ratio < 0.095 { 4 } else { 2 })
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (backend, name) in &self.devices {
            writeln!(f, "{backend}: {}", name.as_str().unwrap_or_default())?;
        }
        let mut row = |[name, ratio, range, ours, theirs, target]: [&str; 6]| {
            writeln!(f, "{name:<34}{ratio:>8}{range:>15}{ours:>11}{theirs:>11}  {target}")
        };
        row(["work/peer", "ratio", "range", "ours", "theirs", "target"])?;
        self.figures().try_for_each(|figure| {
            let [ours, theirs] = figure.median().map(|cost| figure.unit.show(cost));
            let target = figure.target().map_or(String::new(), |max_ratio| {
                show_ratio(max_ratio) + if figure.ratio() > max_ratio { " MISSED" } else { "" }
            });
            let range = figure.range().map(show_ratio).join("-");
            row([&figure.name, &show_ratio(figure.ratio()), &range, &ours, &theirs, &target])
        })
    }
}

pub fn skip(why: impl fmt::Display) {
    eprintln!("  SKIPPED: {why}");
}

/// A variable that `cargo xtask bench` sets. Without it, what needs it is skipped with a notice.
pub fn setting(name: &str) -> Option<OsString> {
    let value = std::env::var_os(name);
    if value.is_none() {
        skip(format_args!("{name} is not set"));
    }
    value
}
