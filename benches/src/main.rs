//! Our costs beside our peers', interleaved in one run. `cargo xtask bench` runs this.

mod chart;
mod instructions;
mod kernels;
mod launch;
mod libraries;
mod measure;
mod ptx;
mod ptx_module;
mod report;
mod sass;
mod sim;
mod smallest;
mod transfer;
mod wgpu_device;

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use hal_core::{Backends, Device};

use crate::report::Report;

type Suite = fn(&mut Report) -> Result<()>;

const SUITES: [(&str, Suite); 22] = [
    ("matmul.cuda", libraries::matmul_on_cuda),
    ("scan.cuda", libraries::scan_on_cuda),
    ("sort.cuda", libraries::sort_on_cuda),
    ("matmul.sass", libraries::machine_code::beside_triton),
    ("scan.traffic", libraries::traffic::scan),
    ("sort.traffic", libraries::traffic::sort),
    ("matmul.opencl", libraries::opencl::matmul),
    ("scan.opencl", libraries::opencl::scan),
    ("sort.opencl", libraries::opencl::sort),
    ("vulkan.launch", launch::vulkan),
    ("vulkan.scaling", launch::scaling::vulkan),
    ("vulkan.memory", transfer::vulkan),
    ("vulkan.first_result", launch::first::vulkan),
    ("opencl.launch", launch::opencl),
    ("cuda.launch", launch::cuda),
    ("wgsl.vulkan", kernels::vulkan),
    ("wgsl.opencl", kernels::opencl),
    ("wgsl.ptx", kernels::ptx),
    ("sim.run", sim::beside_pocl),
    ("sim.sanitize", sim::beside_oclgrind),
    ("ptx", ptx::beside_ptxas),
    ("build", smallest::smallest),
];

#[derive(Parser)]
struct Options {
    /// Run only the suites whose names start with one of these. `build` takes minutes, and runs only if named
    suites: Vec<String>,
    /// Print the figures as JSON
    #[arg(long)]
    json: bool,
    /// Run everything so many times, and give each ratio's median and range
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..))]
    runs: u8,
    /// Draw the ratios that have a target in this SVG file
    #[arg(long)]
    chart: Option<PathBuf>,
    #[arg(long, hide = true)]
    child: Option<Child>,
}

/// Work that needs a process of its own.
#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Child {
    Oclgrind,
    FirstOurs,
    FirstWgpu,
    CountOpenCl,
    CountCuda,
}

impl Child {
    /// This program and its arguments, after those of `wrapper` if there is one.
    pub fn command(self, wrapper: Option<Command>) -> Result<Command> {
        let program = std::env::current_exe()?;
        let mut command = wrapper.map_or(Command::new(&program), |mut wrapper| {
            wrapper.arg(&program);
            wrapper
        });
        command.args(["--child", self.to_possible_value().context("it has no name")?.get_name()]);
        Ok(command)
    }

    fn run(self) -> Result<()> {
        match self {
            Self::Oclgrind => sim::on_oclgrind(),
            Self::FirstOurs => launch::first::ours(),
            Self::FirstWgpu => launch::first::wgpu(),
            Self::CountOpenCl => launch::count_opencl(),
            Self::CountCuda => launch::count_cuda(),
        }
    }
}

/// The standard output of a program that must succeed.
pub fn output_of(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

pub fn open(backend: &str) -> hal_core::Result<Device> {
    let backends = Backends::new().with(hal_vulkan::Vulkan).with(hal_opencl::OpenCl);
    backends.with(hal_cuda::Cuda).with(hal_ptx_sim::Sim).open(backend)
}

fn main() -> Result<()> {
    let options = Options::parse();
    if let Some(child) = options.child {
        return child.run();
    }
    let names = SUITES.map(|(name, _)| name);
    for start in &options.suites {
        let is_known = names.iter().any(|name| name.starts_with(start));
        ensure!(is_known, "no suite starts with `{start}`; there are: {}", names.join(", "));
    }
    let is_wanted = |name: &str| match &options.suites[..] {
        [] => name != "build",
        starts => starts.iter().any(|start| name.starts_with(start)),
    };
    let mut report = Report::default();
    for _ in 0..options.runs {
        for (name, suite) in SUITES.into_iter().filter(|(name, _)| is_wanted(name)) {
            eprintln!("measuring {name}");
            let time = measure::wall_time(|| suite(&mut report)).context(name)?;
            eprintln!("  in {time:.1?}");
        }
    }
    ensure!(report.figures().next().is_some(), "there was nothing to measure");
    if let Some(path) = options.chart {
        std::fs::write(path, chart::draw(&report))?;
    }
    if options.json {
        println!("{:#}", report.to_json())
    } else {
        print!("{report}")
    }
    Ok(())
}
