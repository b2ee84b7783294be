//! Running a launch.
//!
//! Each core takes clusters in order (`grid`), and in most launches a cluster is one block. Its warps take
//! turns (`cluster`), and in its turn a warp is interpreted by an [`Executor`](executor::Executor). Most other
//! files add the executor's methods for one family of operations. `check` adds those of the sanitizer, and
//! `count` those of a profile.

mod access;
mod asynchronous;
mod barrier;
mod bulk;
mod call;
mod check;
mod cluster;
mod collective;
mod context;
mod count;
mod diagnosis;
mod executor;
mod grid;
mod matrix;
mod naming;
mod printf;
mod shared_load;
mod special;
mod spin;
mod stack;
mod state;
mod system;
mod texture;
mod warp;
mod window;

use hal_core::Result;
use hal_core::driver::{Launch, lock};
use hal_ptx_ir::PtxBug;

use self::context::Context;
use crate::finding::{Abort, Finding};
use crate::machine::Machine;
use crate::profile::{Counts, Line, Profile};
use crate::program::SimKernel;
use crate::sanitize::{Sanitizer, Warning};

/// Runs a launch to its end, or until `is_cancelled`. A fault or a finding loses the device.
pub(crate) fn launch(
    machine: &Machine,
    kernel: &SimKernel,
    launch: &Launch<'_>,
    is_cancelled: &(dyn Fn() -> bool + Sync),
) -> Result<()> {
    let context = Context::new(machine, kernel, launch)?;
    let mut sanitizer = machine.options.sanitize.then(Sanitizer::default);
    let mut counts =
        machine.options.profile.then(|| vec![Counts::default(); context.code.ops.len()]);
    let abort = grid::run(&context, sanitizer.as_mut(), counts.as_deref_mut(), is_cancelled);
    if let Some(counts) = counts {
        add_to_profile(&context, counts);
    }
    let mut findings = Vec::new();
    if let Some(sanitizer) = sanitizer {
        findings = sanitizer.findings.finish();
        for Warning { subject, finding } in sanitizer.warnings.list {
            if machine.options.strict {
                findings.push(finding);
            } else {
                machine.warn(subject, to_bug(&context, finding));
            }
        }
    }
    match abort {
        Some(Abort::Finding(finding)) => {
            findings.push(finding);
            lose_device(&context, findings, None);
        }
        Some(Abort::Other(cause)) => lose_device(&context, findings, Some(cause)),
        None if !findings.is_empty() => lose_device(&context, findings, None),
        None => {}
    }
    Ok(())
}

/// Adds the counts of each operation to the kernel's profile.
fn add_to_profile(context: &Context<'_>, counts: Vec<Counts>) {
    let line_of = |site| match context.kernel.loaded.listing.lines(site) {
        (_, Some(source)) => Line::Source(source),
        (line, None) => Line::Ptx(line),
    };
    let used =
        context.code.sites.iter().zip(counts).filter(|(_, counts)| *counts != Counts::default());
    let kernel = context.written_name(&context.kernel.signature.name).to_owned();
    let mut profiles = lock(&context.machine.profiles);
    let profile =
        profiles.entry(kernel.clone()).or_insert(Profile { kernel, ..Profile::default() });
    profile.add(used.map(|(&site, counts)| (line_of(site), counts)));
}

fn lose_device(context: &Context<'_>, findings: Vec<Finding>, other_cause: Option<String>) {
    let lines = findings.iter().map(|it| format!("{}: {}", it.class.rule(), it.message));
    let lines: Vec<_> = lines.chain(other_cause).collect();
    let message = format!("kernel {}: {}", context.kernel_name(), lines.join("\n"));
    context.machine.lose(message, findings.into_iter().map(|it| to_bug(context, it)).collect());
}

fn to_bug(context: &Context<'_>, Finding { class, pc, message, related }: Finding) -> PtxBug {
    let kernel = context.kernel;
    let at_site = |(pc, text): (u32, String)| (context.code.sites[pc as usize], text);
    kernel.loaded.listing.bug(kernel.id, class, at_site((pc, message)), related.map(at_site))
}
