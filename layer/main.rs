//! The shared library behind `oclkit run`: an OpenCL layer, which a loader puts between an
//! application and its drivers.
//!
//! Cargo knows it as a program, because `cargo install` installs nothing else. `build.rs` has it
//! linked as a shared library. rustc compiles a program's thread-local variables in a way that no
//! shared library can use, so this crate must define none, and inline none of `std`'s.

#![cfg_attr(layer, no_main)]
#![cfg_attr(layer, allow(non_snake_case, non_upper_case_globals))]

// Each module imports only from those above it.
#[cfg(layer)]
#[macro_use]
#[path = "../dynamic/entry_points.rs"]
mod entry_points;
#[cfg(layer)]
#[path = "../dynamic/failure.rs"]
mod failure;

#[cfg(layer)]
mod engine;
#[cfg(layer)]
mod table;

#[cfg(layer)]
mod info;

#[cfg(layer)]
mod devices;
#[cfg(layer)]
mod profile;
#[cfg(layer)]
mod programs;

#[cfg(layer)]
mod extensions;

#[cfg(layer)]
mod start;

#[cfg(layer)]
mod exports;
#[cfg(all(layer, any(target_arch = "x86_64", target_arch = "aarch64")))]
mod not_a_command;

#[cfg(not(layer))]
fn main() -> std::process::ExitCode {
    eprintln!("oclkit-layer: `oclkit run` is not available on this system");
    std::process::ExitCode::FAILURE
}
