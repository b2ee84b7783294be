//! Negative controls for the drivers that check their caller.

use std::process::Command;

use anyhow::{Result, ensure};

use crate::install::or_skip;
use crate::profile::Profile;
use crate::shell::{build_programs, target_dir};

pub(crate) fn check_controls() -> Result<()> {
    build_programs()?;
    negative_control(Profile::LavapipeValidation, "dropped-barrier")?;
    negative_control(Profile::Oclgrind, "wild-write")
}

/// A checking driver's silence means something only if it speaks up about a real fault.
fn negative_control(profile: Profile, fault: &str) -> Result<()> {
    if !or_skip(&format!("the negative control of {}", profile.name()), profile.needs())? {
        return Ok(());
    }
    let complains = |argument: &str| {
        let output = Command::new(target_dir().join("debug/negative-control"))
            .arg(argument)
            .envs(profile.environment()?)
            .output()?;
        let text =
            String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "the negative control did not run:\n{text}");
        Ok(profile.complaints().iter().any(|complaint| text.contains(complaint)))
    };
    ensure!(!complains("none")?, "{} complains of a correct program", profile.name());
    ensure!(complains(fault)?, "{} did not notice a {fault}", profile.name());
    eprintln!("{} notices a {fault}, and passes the same program without it", profile.name());
    Ok(())
}
