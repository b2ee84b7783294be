//! Running a launch.
//!
//! Each core takes blocks in order (`grid`). The warps of a block take turns (`block`), and in its turn
//! a warp is interpreted by an [`Executor`](executor::Executor). Most other files add the executor's
//! methods for one family of operations, and `check` adds those of the sanitizer.

mod access;
mod asynchronous;
mod barrier;
mod block;
mod call;
mod check;
mod collective;
mod context;
mod executor;
mod grid;
mod naming;
mod printf;
mod shared_load;
mod special;
mod spin;
mod stack;
mod system;
mod texture;
mod warp;
mod window;

use hal_core::Result;
use hal_core::driver::Launch;
use hal_ptx_ir::PtxBug;

use self::context::Context;
use crate::finding::{Abort, Finding};
use crate::machine::Machine;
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
    let abort = grid::run(&context, sanitizer.as_mut(), is_cancelled);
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
