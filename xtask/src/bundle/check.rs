//! Tests of the bundle's script, on the stand-ins and the software drivers.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use super::{PROGRAMS, add_script, archive};
use crate::install::or_skip;
use crate::profile::Profile;
use crate::shell::{output, root, run, side_by_side, target_dir};
use crate::{peers, stand_in};

const TIME_LIMIT: Duration = Duration::from_secs(8 * 60);
/// All that the script may run besides the bundle. Each is one of coreutils.
const UTILITIES: &str =
    "cat cut date dirname env head mkdir mktemp mv nproc rm sleep tail tee timeout tr uname wc";
/// A few conformance cases that are quick, and that no device skips.
const CASES: &str = "recordings.a_replay";
const SECRET: &str = "value-of-a-variable";

/// Runs the script with a `kill` that only asks whether a process lives, as if each were stuck in a driver.
const UNKILLABLE: &str = r#"kill() { [ "$1" != -0 ] || command kill "$@"; }; . "$0""#;

struct Report {
    text: String,
    status: Option<i32>,
    duration: Duration,
}

impl Report {
    /// Runs the script, which `command` names, and checks that it leaves just the report.
    fn of(command: &mut Command) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("the results ").tempdir()?;
        let start = Instant::now();
        // This also waits for any process that the script has let keep its output open.
        let output = command.arg(folder.path()).env("ACCESS_TOKEN", SECRET).output()?;
        let duration = start.elapsed();
        let errors = String::from_utf8_lossy(&output.stderr);
        ensure!(errors.is_empty(), "the bundle's script itself went wrong:\n{errors}");
        ensure!(fs::read_dir(&folder)?.count() == 1, "the script left more than its report");
        let text = fs::read_to_string(folder.path().join("report.txt"))?;
        let report = Self { text, status: output.status.code(), duration };
        report.require(!report.text.contains(SECRET), "keeps the environment to itself")?;
        report.require(!report.text.contains("uuid"), "does not identify the card")?;
        Ok(report)
    }

    fn require(&self, holds: bool, what: &str) -> Result<()> {
        ensure!(holds, "the bundle's script fails the check that it {what}:\n{}", self.text);
        Ok(())
    }

    /// The summary has these verdicts in this order, each with a text that its step's line starts with.
    fn require_steps(&self, steps: &[(&str, &str)]) -> Result<()> {
        let mut summary = self.text.lines().take_while(|line| !line.starts_with("=="));
        for (verdict, text) in steps {
            let is_meant = |line: &str| {
                line.starts_with(verdict)
                    && line.split_once(" s  ").is_some_and(|(_, step)| step.starts_with(text))
            };
            self.require(summary.any(is_meant), &format!("reports `{text}` as {verdict}"))?;
        }
        Ok(())
    }

    fn require_the_product_on_cuda(&self) -> Result<()> {
        let is_product = |line: &str| {
            line.contains("a 1024x1024 product on cuda:0") && line.contains("agrees with the CPU")
        };
        self.require(self.text.lines().any(is_product), "runs the README's matmul through hal-cuda")
    }
}

/// Installs a driver for each backend, and returns whether that could be done.
fn has_drivers() -> Result<bool> {
    let needs = [Profile::Lavapipe, Profile::Pocl, Profile::HipSim].map(Profile::needs).concat();
    let has_drivers = or_skip("the test of the bundle's script", &needs)?;
    if has_drivers {
        stand_in::prepare()?;
    }
    Ok(has_drivers)
}

/// A shell that sees just the stand-ins, lavapipe and PoCL.
fn shell() -> Result<Command> {
    let mut shell = Command::new(which::which("sh")?);
    shell.envs(Profile::Lavapipe.environment()?).env("OCL_ICD_VENDORS", Profile::Pocl.vendors()?);
    shell.envs(stand_in::cuda_environment()?).envs(stand_in::hip_environment()?);
    Ok(shell)
}

/// A bundle whose programs are `planted.sh`, and a folder of the utilities alone.
fn lay_out(folder: &Path) -> Result<()> {
    add_script(folder)?;
    for name in PROGRAMS {
        fs::copy(root().join("xtask/src/bundle/planted.sh"), folder.join(name))?;
    }
    fs::create_dir(folder.join("bin"))?;
    let utilities: Vec<_> = UTILITIES.split(' ').map(which::which).collect::<Result<_, _>>()?;
    output(Command::new("ln").arg("-s").args(utilities).arg(folder.join("bin"))).map(drop)
}

/// A shell for the script in `folder`, over the debug build, with a scenario of `planted.sh`.
fn planted(folder: &Path, scenario: &str) -> Result<Command> {
    let mut shell = shell()?;
    shell.env("PLANTED", scenario).env("HAL_REPORT_CASES", CASES);
    shell.env("REAL", target_dir().join("debug")).env("PATH", folder.join("bin"));
    shell.env("REAL_PATH", env::var_os("PATH").context("there is no PATH")?);
    Ok(shell)
}

fn a_sound_machine_passes(folder: &Path) -> Result<()> {
    let mut shell = planted(folder, "nothing")?;
    // A debug build is slow over the product.
    let report =
        Report::of(shell.env("HAL_REPORT_HANG_SECONDS", "300").arg(folder.join("run.sh")))?;
    report.require(report.status == Some(0), "passes")?;
    report.require_the_product_on_cuda()?;
    let steps = [
        "devices",
        "matmul on cuda",
        "peers on cuda",
        "conformance on cuda:",
        "conformance on vulkan:",
        "conformance on opencl:",
        "conformance on hip:",
        "matmul on vulkan",
        "sort on cuda",
        "peak on cuda",
        "conformance on cuda:1",
    ];
    report.require_steps(&steps.map(|step| ("ok", step)))
}

fn faults_lose_nothing_else(folder: &Path) -> Result<()> {
    let home = tempfile::tempdir()?;
    let mut shell = planted(folder, "faults")?;
    shell.env("HAL_REPORT_HANG_SECONDS", "8").env("HAL_STAND_IN_DEVICES", "1");
    shell.env("HAL_HIP_LIBRARY", folder.join("no-driver.so"));
    let report = Report::of(shell.env("HOME", home.path()).arg(folder.join("run.sh")))?;
    report.require(report.status == Some(1), "fails")?;
    report.require_steps(&[
        ("FAILED", "conformance on cuda:"),
        ("FAILED", "conformance on vulkan:"),
        ("ok", "conformance on opencl:"),
        ("CRASHED", "matmul on vulkan: signal 6"),
        ("HUNG", "sort on cuda"),
        ("FAILED", "cg on cuda: exit status 1"),
        ("ok", "peak on opencl"),
    ])?;

    // Nothing was planted on OpenCL, so all the cases passed there.
    let passed = |backend: &str| {
        let (_, counts) = report.text.split_once(&format!("conformance on {backend}: "))?;
        counts.split(' ').next()?.parse::<usize>().ok()
    };
    for (backend, counts) in [("cuda", "1 crashed, 0 hung"), ("vulkan", "0 crashed, 1 hung")] {
        let is_whole =
            passed(backend).zip(passed("opencl")).is_some_and(|(ours, all)| ours + 1 >= all);
        report.require(
            is_whole && report.text.contains(counts),
            "loses no case but the one struck",
        )?;
    }
    report.require(report.text.contains("loading ~/libdriver.so"), "hides the home folder")
}

fn unkillable_steps_do_not_hold_it_up(folder: &Path) -> Result<()> {
    let mut shell = planted(folder, "hangs")?;
    shell.env("HAL_REPORT_SECONDS", "5").env("HAL_REPORT_HANG_SECONDS", "1");
    let report = Report::of(shell.args(["-c", UNKILLABLE]).arg(folder.join("run.sh")))?;
    // Each of its twenty steps would take ten minutes, and lives for at least five seconds.
    report.require(report.duration < Duration::from_secs(30), "ends on time")?;
    report.require(report.status == Some(1), "fails")?;
    report.require_steps(&[("HUNG", "devices"), ("unfinished", "peak on hip: out of time")])
}

/// Runs the script with the debug build: as it is, and with crashes and hangs planted.
pub(crate) fn check_script() -> Result<()> {
    if !has_drivers()? {
        return Ok(());
    }
    let start = Instant::now();
    let folder = tempfile::Builder::new().prefix("the bundle ").tempdir_in(target_dir())?;
    let folder = folder.path();
    lay_out(folder)?;
    side_by_side(
        || a_sound_machine_passes(folder),
        || {
            faults_lose_nothing_else(folder)
                .and_then(|()| unkillable_steps_do_not_hold_it_up(folder))
        },
    )?;
    let seconds = start.elapsed().as_secs();
    eprintln!(
        "the bundle's script checks matmul on the CUDA stand-in, and survives planted crashes and hangs ({seconds} s)"
    );
    Ok(())
}

/// Unpacks the real bundle outside the checkout, and runs it as a user would.
pub(crate) fn check_archive() -> Result<()> {
    if !has_drivers()? {
        return Ok(());
    }
    let folder = tempfile::tempdir()?;
    run(Command::new("tar").arg("-xf").arg(archive()).arg("-C").arg(folder.path()))?;
    let mut shell = shell()?;
    shell.envs(peers::cub_for_stand_in()?.map(|library| ("HAL_CUB_LIBRARY", library)));
    // The HIP stand-in compiles each kernel twice, and runs it on the CPU.
    shell.env("HAL_REPORT_HANG_SECONDS", "120");
    let report = Report::of(shell.arg(folder.path().join("bundle/run.sh")))?;
    eprintln!("{}", report.text.split("\n==").next().unwrap_or_default());
    // Software drivers may be too slow to finish.
    report.require(matches!(report.status, Some(0 | 3)), "finds no fault")?;
    report.require(report.duration < TIME_LIMIT, "ends on time")?;
    report.require_the_product_on_cuda()
}
