//! `cargo xtask conformance`: `hal conform` on each driver, in a process of its own.

mod junit;
mod matrix;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::iter;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::json;
use wait_timeout::ChildExt;

use crate::install::or_skip;
use crate::profile::Profile;
use crate::shell::{self, BUILD_PROGRAMS, cargo, side_by_side, target_dir};

#[derive(clap::Args, Default)]
pub(crate) struct Options {
    /// Print the counts as JSON
    #[arg(long)]
    json: bool,
    /// Run on these profiles alone
    #[arg(long = "profile", value_name = "PROFILE")]
    profiles: Vec<Profile>,
    /// Run only the cases with this in their name
    filter: Option<String>,
}

impl Options {
    /// Every case, on these profiles.
    pub(crate) fn on(profiles: &[Profile]) -> Self {
        Self { profiles: profiles.to_vec(), ..Self::default() }
    }
}

const TIME_LIMIT: Duration = Duration::from_secs(900);

/// A part of what `hal conform --report` saves.
#[derive(Default, Deserialize)]
struct Run {
    #[serde(skip)]
    profile: String,
    backend: String,
    name: String,
    features: Vec<String>,
    cases: Vec<Case>,
}

#[derive(Deserialize)]
struct Case {
    name: String,
    outcome: Outcome,
    message: String,
    seconds: f64,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Outcome {
    Passed,
    Failed,
    Skipped,
    ExpectedFailure,
}

impl Run {
    fn count(&self, outcome: Outcome) -> usize {
        self.cases.iter().filter(|case| case.outcome == outcome).count()
    }

    /// Notes a fault of the whole process as one more case.
    fn fail(&mut self, name: &str, message: String) {
        self.cases.push(Case {
            name: format!("process.{name}"),
            outcome: Outcome::Failed,
            message,
            seconds: 0.0,
        });
    }
}

fn hal() -> Command {
    Command::new(target_dir().join("debug/hal"))
}

/// The ids of the devices that are hardware.
fn real_devices() -> Result<Vec<String>> {
    let listing: serde_json::Value =
        serde_json::from_slice(&hal().args(["devices", "--json"]).output()?.stdout)?;
    let is_real = |device: &&serde_json::Value| {
        device["name"].as_str().is_some_and(|name| !name.contains("stand-in"))
            && device["class"]
                .as_str()
                .is_some_and(|class| class.ends_with("gpu") || class == "accelerator")
    };
    let devices = listing["devices"].as_array().context("`hal devices` gave no list")?;
    Ok(devices
        .iter()
        .filter(is_real)
        .filter_map(|device| device["id"].as_str().map(str::to_owned))
        .collect())
}

fn run_one(name: String, mut command: Command, complaints: &[&str], folder: &Path) -> Result<Run> {
    let [report, log]: [PathBuf; 2] = ["json", "log"]
        .map(|extension| folder.join(format!("{}.{extension}", name.replace(':', "-"))));
    eprintln!("conformance on {name}");
    fs::write(&report, "")?;
    let output = File::create(&log)?;
    let mut child =
        command.arg("--report").arg(&report).stdout(output.try_clone()?).stderr(output).spawn()?;
    let status = child.wait_timeout(TIME_LIMIT)?;
    if status.is_none() {
        child.kill().and_then(|()| child.wait())?;
    }
    let mut run =
        Run { profile: name, ..serde_json::from_slice(&fs::read(&report)?).unwrap_or_default() };
    let text = String::from_utf8_lossy(&fs::read(&log)?).into_owned();
    if !status.is_some_and(|status| status.success()) && run.count(Outcome::Failed) == 0 {
        let how = status
            .map_or(format!("ran past {TIME_LIMIT:?}"), |status| format!("ended with {status}"));
        run.fail(
            "ends_well",
            format!(
                "it {how} after: {}; see {}",
                text.lines().last().unwrap_or("nothing"),
                log.display()
            ),
        );
    }
    if let Some(line) =
        text.lines().find(|line| complaints.iter().any(|complaint| line.contains(complaint)))
    {
        run.fail("draws_no_complaint", format!("{line}; see {}", log.display()));
    }
    Ok(run)
}

/// Two at a time, since most of a run is one thread that compiles.
fn run_all(jobs: Vec<(String, Command, &[&str])>, folder: &Path) -> Result<Vec<Run>> {
    let mut jobs: Vec<_> = jobs.into_iter().enumerate().collect();
    // The longest go first, so that none is left running alone.
    jobs.sort_by_key(|(_, (name, ..))| !name.starts_with("pocl") && !name.starts_with("hip"));
    let waiting = Mutex::new(jobs.into_iter());
    let work = || -> Result<Vec<_>> {
        let jobs = iter::from_fn(|| waiting.lock().ok()?.next());
        let runs = jobs.map(|(index, (name, command, complaints))| {
            (index, run_one(name, command, complaints, folder))
        });
        Ok(runs.collect())
    };
    let runs: BTreeMap<_, _> = side_by_side(work, work)?.into_iter().flatten().collect();
    runs.into_values().collect()
}

pub(crate) fn run(options: &Options) -> Result<()> {
    shell::run(&mut cargo(BUILD_PROGRAMS))?;
    let folder = target_dir().join("conformance");
    fs::create_dir_all(&folder)?;
    let conform = || {
        let mut command = hal();
        command.args(["conform", "--verbose"]).args(&options.filter);
        // Each kernel meets the compiler, and on the HIP stand-in, for wavefronts of 64 too.
        command.env("HAL_CACHE_BYTES", "0").env("HAL_STAND_IN_ALSO_FOR", "gfx90a,gfx942");
        command
    };
    let mut jobs = Vec::new();
    for &profile in
        if options.profiles.is_empty() { &Profile::USUAL[..] } else { &options.profiles }
    {
        if or_skip(&format!("conformance on {}", profile.name()), profile.needs())? {
            profile.prepare()?;
            let mut command = conform();
            command.envs(profile.environment()?);
            jobs.push((profile.name(), command, profile.complaints()));
            // The stand-in's other device has no pools and no managed memory.
            if profile == Profile::CudaSim {
                let mut command = conform();
                command.envs(profile.environment()?).args(["--device", "cuda:1"]);
                jobs.push(("cuda-sim:1".into(), command, profile.complaints()));
            }
        }
    }
    for id in if options.profiles.is_empty() { real_devices()? } else { Vec::new() } {
        let mut command = conform();
        command.args(["--device", &id]);
        jobs.push((id, command, &[]));
    }
    let runs = run_all(jobs, &folder)?;

    fs::write(folder.join("junit.xml"), junit::render(&runs)?)?;
    eprintln!("JUnit, reports and logs are in {}", folder.display());
    for run in &runs {
        run.cases.iter().filter(|case| case.outcome == Outcome::Failed).for_each(|case| {
            eprintln!("FAILED on {}: {}: {}", run.profile, case.name, case.message)
        });
    }
    if options.json {
        let counts = runs.iter().map(|run| {
            let [passed, failed, skipped, expected] = [Outcome::Passed, Outcome::Failed, Outcome::Skipped, Outcome::ExpectedFailure].map(|outcome| run.count(outcome));
            json!({
                "backend": run.backend, "profile": run.profile, "device": run.name,
                "passed": passed, "failed": failed, "skipped": skipped, "expected_failures": expected,
            })
        });
        println!("{:#}", json!({"runs": counts.collect::<Vec<_>>()}));
    } else {
        print!("{}", matrix::render(&runs));
    }
    let failed: usize = runs.iter().map(|run| run.count(Outcome::Failed)).sum();
    ensure!(failed == 0, "{failed} conformance cases failed");
    Ok(())
}
