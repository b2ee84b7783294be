//! The `hal` command.

mod check;
mod conform;
mod devices;
mod failure;
mod output;
mod peak;
mod run;
mod source;
mod translate;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Runs compute kernels on whatever accelerator this machine has.
#[derive(Parser)]
#[command(name = "hal", version, after_help = EXIT_STATUS)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXIT_STATUS: &str = "Exit status: 0 success; 1 the kernel, file or suite is at fault; \
                           2 wrong usage or an unreadable file; 3 no such device.";

#[derive(Subcommand)]
enum Command {
    Devices(devices::Options),
    Run(run::Options),
    Check(check::Options),
    Translate(translate::Options),
    Conform(conform::Options),
    Peak(peak::Options),
}

fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Devices(options) => devices::list(&options),
        Command::Check(options) => check::check(&options),
        Command::Conform(options) => conform::conform(&options),
        Command::Peak(options) => peak::peak(&options),
        Command::Run(options) => run::run(&options),
        Command::Translate(options) => translate::translate(&options),
    };
    result.map_or_else(failure::Failure::report, |()| ExitCode::SUCCESS)
}
