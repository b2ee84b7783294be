//! The `hal` command.

mod check;
mod conform;
mod data;
mod destination;
mod devices;
mod extent;
mod failure;
mod file_format;

mod output;
mod peak;
mod run;
mod source;
mod temporary;
mod translate;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

/// Runs compute kernels on whatever accelerator this machine has.
#[derive(Parser)]
#[command(name = "hal", version, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const AFTER_HELP: &str = "\
Examples:
  hal devices
  hal run saxpy.wgsl --threads 1000 f32=2.5 in=x.npy inout=y.npy,result.npy
  hal check --strict kernel.ptx
  hal translate saxpy.wgsl --to ptx

Exit status: 0 success; 1 the kernel, file or suite is at fault; 2 wrong usage or an unreadable
file; 3 no such device.";

#[derive(Subcommand)]
enum Command {
    Devices(devices::Options),
    Run(run::Options),
    Check(check::Options),
    Translate(translate::Options),
    Conform(conform::Options),
    Peak(peak::Options),
    /// Print the completions for a shell
    #[command(
        after_help = "Example:\n  hal completions bash > ~/.local/share/bash-completion/completions/hal"
    )]
    Completions {
        shell: clap_complete::Shell,
    },
}

fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Devices(options) => devices::list(&options),
        Command::Check(options) => check::check(&options),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "hal", &mut script);
            output::print_bytes(&script)
        }
        Command::Conform(options) => conform::conform(&options),
        Command::Peak(options) => peak::peak(&options),
        Command::Run(options) => run::run(&options),
        Command::Translate(options) => translate::translate(&options),
    };
    let Err(failure) = result else { return ExitCode::SUCCESS };
    output::note(&failure);
    failure.exit_code()
}
