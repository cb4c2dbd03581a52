//! `oclkit run`: sets the variables that load the layer, and becomes the command.

#[cfg(layer)]
mod launch;
#[cfg(layer)]
mod stand_in;

use std::ffi::OsString;
use std::path::PathBuf;

#[cfg(layer)]
pub use launch::run;
use oclkit::Selector;

#[derive(clap::Args)]
#[cfg_attr(not(layer), allow(dead_code))]
pub struct Args {
    /// Write each program's binary and assembly into this folder [env: OCLKIT_DUMP_DIR]
    #[arg(long, value_name = "DIR")]
    dump: Option<PathBuf>,
    /// Print the time of each kernel, transfer and build; with a file, write a trace too
    /// [env: OCLKIT_PROFILE]
    #[arg(long, value_name = "TRACE", require_equals = true, num_args = 0..=1)]
    profile: Option<Option<PathBuf>>,
    /// Show the command only this device [env: OCLKIT_DEVICE]
    #[arg(long, value_name = "SELECTOR")]
    device: Option<Selector>,
    /// Run nothing, and print the variables that do the same, for a service or a container
    #[arg(long, conflicts_with = "command")]
    print_env: bool,
    /// The program and its arguments
    #[arg(required_unless_present = "print_env", trailing_var_arg = true)]
    command: Vec<OsString>,
}

#[cfg(not(layer))]
pub fn run(_: &Args) -> anyhow::Result<std::process::ExitCode> {
    anyhow::bail!("`oclkit run` needs Linux with glibc, and an oclkit that was built without LTO")
}
