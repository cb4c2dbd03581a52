//! One call's way through the cache: look up, or have the driver make it, and store.
//!
//! Every function here needs the call's context to be live, and any program that it is given.

use std::mem::ManuallyDrop;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use oclkit::internal::foreign::{Call, Claims, Code, Made, Step};
use oclkit::ocl::core::Program;
use oclkit::ocl::ffi::*;

use super::answers::Answers;
use super::driver::{self, Owned};
use super::outcome::Outcome;
use super::registry;
use crate::engine;
use crate::entry_points::Ptr;
use crate::info::ask;

pub static DUMP_FOLDER: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    let folder = std::env::var_os("OCLKIT_DUMP_DIR")?;
    std::path::absolute(folder).ok()
});

pub enum Found {
    Hit(Outcome),
    Miss(Claims),
    Uncached,
}

pub fn look_up(call: &Arc<Call>) -> Found {
    let load = || {
        let hit = call.load()?;
        let answers = hit
            .answers
            .iter()
            .map(|text| serde_json::from_str(text).ok());
        Some(Found::Hit(Outcome {
            answers: answers.collect::<Option<_>>()?,
            shadow: hit.program.as_ref().map(Owned::from),
            binaries: hit.binaries,
            ..Outcome::of_driver(call.clone())
        }))
    };
    let look_up = || {
        load().unwrap_or_else(|| match call.claim() {
            // Whoever held the lock before us may have stored it.
            Ok(claims) => load().unwrap_or(Found::Miss(claims)),
            Err(reason) => {
                log::info!("{:?} is not cached: {reason}", call.step);
                Found::Uncached
            }
        })
    };
    let found = engine::run(look_up).unwrap_or(Found::Uncached);
    match found {
        Found::Hit(_) => log::debug!("{:?} is a hit", call.step),
        Found::Miss(_) => log::debug!("{:?} is a miss", call.step),
        Found::Uncached => {}
    }
    found
}

/// Lends a live program to the engine.
unsafe fn lend(program: Ptr) -> ManuallyDrop<Program> {
    // SAFETY: the caller vouches for it, and it is not released.
    ManuallyDrop::new(unsafe { Program::from_raw_create_ptr(program) })
}

/// Builds an object's or a library's bitcode as a hit will.
pub unsafe fn finish(call: &Call, object: Ptr) -> Option<Made> {
    // SAFETY: the caller vouches for the program.
    engine::run(|| call.finish(&*unsafe { lend(object) }).ok())?
}

/// Stores what the driver has made, and returns its answers. With a shadow, those about the
/// code are the shadow's.
pub unsafe fn store(
    outcome: &Outcome,
    program: Ptr,
    claims: &Claims,
    made: Option<&Made>,
    calls_back_later: bool,
) -> Option<Vec<Answers>> {
    let (call, built) = (&outcome.call, outcome.built(program));
    // SAFETY: both programs are live, and the devices are theirs.
    let of_device = |device| unsafe {
        let of_build = |what| match what {
            CL_PROGRAM_BUILD_LOG | CL_PROGRAM_BUILD_OPTIONS => outcome.ask(program, device, what),
            _ => ask!(clGetProgramBuildInfo(built, device, what)),
        };
        Answers::of(built, call, of_build, calls_back_later)
    };
    engine::run(|| {
        // SAFETY: the program is live.
        let lent = unsafe { lend(built) };
        if call.has_long_kernel_name(&lent) {
            log::info!("{:?} is not cached: a kernel's name is too long", call.step);
            return None;
        }
        let mut answers: Vec<_> =
            (call.devices().into_iter().map(of_device)).collect::<Option<_>>()?;
        // Attributes take a plain build. If we keep no copy of the files, that cannot be put off.
        if call.builds_in_two_steps() && call.reads_files() && call.as_one_text().is_none() {
            // SAFETY: the context is live, as its program is.
            let plain = unsafe { Answers::of_plain_build(call) }?;
            answers.iter_mut().for_each(|it| it.copy_attributes(&plain));
        }
        // SYCL reaches a module's global variables through extensions that take the program.
        // It is untested whether all of those work on a shadow.
        if has_spirv(call) && answers.iter().any(Answers::has_global_variables) {
            log::info!(
                "{:?} is not cached: its module has global variables",
                call.step
            );
            return None;
        }
        let texts = answers.iter().map(|it| serde_json::to_string(it).ok());
        if let Err(reason) = call.store(claims, &lent, made, texts.collect::<Option<_>>()?) {
            log::info!("{:?} is not cached: {reason}", call.step);
        }
        Some(answers)
    })?
}

fn has_spirv(call: &Call) -> bool {
    matches!(call.code, Code::Spirv { .. }) || call.inputs().iter().any(|input| has_spirv(input))
}

/// Makes the call that a hit has skipped, so that the driver can answer for the program. If its
/// files have changed since, the shadow and the stored answers go on standing for it.
pub unsafe fn catch_up(program: Ptr, outcome: &Outcome) {
    let call = &outcome.call;
    if !outcome.was_skipped() || call.step == Step::Link || !call.is_unchanged() {
        return;
    }
    let salt = call.salt();
    let options = salt.clone().unwrap_or_default() + &call.options;
    // SAFETY: the caller vouches for the program.
    if unsafe { driver::repeat(call, program, &options) } == CL_SUCCESS && call.is_unchanged() {
        let mut outcome = Outcome::of_driver(call.clone());
        outcome.salt = salt;
        registry::set_outcome(program, Some(outcome));
    }
}

/// Obeys `OCLKIT_DUMP_DIR`, after a success.
pub unsafe fn dump(outcome: &Outcome, program: Ptr) {
    let call = &outcome.call;
    let Some(folder) = DUMP_FOLDER.as_ref().filter(|_| call.makes_executable()) else {
        return;
    };
    // SAFETY: the programs are live, and the devices are theirs.
    engine::run(|| unsafe {
        let logs = call.devices().into_iter().map(|device| {
            let log = (outcome.ask(program, device, CL_PROGRAM_BUILD_LOG)).unwrap_or_default();
            String::from_utf8_lossy(&log).trim_end_matches('\0').into()
        });
        if let Err(error) = call.dump(&lend(outcome.built(program)), logs.collect(), folder) {
            log::error!("a program was not dumped: {error}");
        }
    });
}
