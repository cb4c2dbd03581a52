//! The `oclkit` command. Results go to standard output, and everything else to standard error.

mod build;
mod cache;
mod devices;
mod doctor;
mod dump;
mod expand;
#[cfg(target_os = "linux")]
mod guard;
mod options;
mod output;
mod parallel;
mod run;
mod signals;
mod targets;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

/// Picks OpenCL devices, builds programs through a cache, and shows their assembly
#[derive(Parser)]
#[command(name = "oclkit", version)]
enum Command {
    /// List the devices, best first, and say why
    Devices(devices::Args),
    /// List the GPUs that this machine can compile for, and what to install for more
    Targets(targets::Args),
    /// Build each file as one program, through the cache
    Build(build::Args),
    /// Write each file's binary and assembly
    Dump(dump::Args),
    /// Print the files as one text, with all their headers and defines
    Expand(expand::Args),
    /// Run any OpenCL program through the cache, with dumps or a profile if asked
    Run(run::Args),
    /// Look after the cache
    Cache(cache::Args),
    /// Say what is installed, what is broken, and what to do
    Doctor(doctor::Args),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    // On Windows, no shell expands wildcards.
    let command = Command::parse_from(wild::args_os());
    // The command inherits this process, so nothing in it may have been changed.
    if let Command::Run(args) = &command {
        return run::run(args).unwrap_or_else(fail);
    }
    // To sort the platforms, Debian's loader starts every driver. We rank them ourselves.
    if std::env::var_os("OCL_ICD_PLATFORM_SORT").is_none() {
        // SAFETY: no other thread exists yet.
        unsafe { std::env::set_var("OCL_ICD_PLATFORM_SORT", "none") };
    }
    env_logger::Builder::from_env(env_logger::Env::new().filter_or("OCLKIT_LOG", "warn"))
        .format(|out, record| writeln!(out, "oclkit: {}", record.args()))
        .init();
    // SAFETY: no other thread exists yet.
    #[cfg(target_os = "linux")]
    let _good_drivers = unsafe { guard::hide_bad_drivers() };
    // This may set variables too, so it comes before the first thread. A worker stays in it.
    match &command {
        Command::Build(args) => args.build.workers(),
        Command::Dump(args) => args.build.workers(),
        _ => oclkit::Workers::new().max(0),
    }
    .enable();
    if let Err(error) = signals::install() {
        log::warn!("signals will leave temporary files behind: {error}");
    }
    let result = match command {
        Command::Devices(args) => devices::run(&args),
        Command::Targets(args) => targets::run(&args),
        Command::Build(args) => build::run(&args),
        Command::Dump(args) => dump::run(&args),
        Command::Expand(args) => expand::run(&args),
        Command::Run(_) => unreachable!("it has been run"),
        Command::Cache(args) => cache::run(&args),
        Command::Doctor(args) => doctor::run(&args),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "oclkit", &mut script);
            output::print(String::from_utf8_lossy(&script).trim_end())
        }
    };
    result.map_or_else(fail, |()| ExitCode::SUCCESS)
}

/// Runs code that starts the drivers. Only Linux lets us leave out one that crashes or hangs.
fn start_drivers<T>(start: impl FnOnce() -> T) -> T {
    #[cfg(target_os = "linux")]
    return guard::start_drivers(start);
    #[cfg(not(target_os = "linux"))]
    return start();
}

fn fail(error: anyhow::Error) -> ExitCode {
    output::print_note(format_args!("oclkit: {}", output::describe(&error)));
    ExitCode::FAILURE
}
