//! Gets one device's build: from the cache, or else from the compiler and into the cache.

use std::cell::Cell;
use std::sync::atomic::AtomicBool;

use ocl::core::Program;

use super::request::Request;
use super::status::CacheStatus;
use super::types;
use crate::cache::{Binaries, CacheMode, Claim, Entry, Metadata};
use crate::compiler::{self, Artifacts, Failure, Input, Job, Output};
use crate::context::OpenCl;
use crate::error::{Error, Result};
use crate::worker;

/// One device's share of a program.
pub(super) struct Build {
    pub metadata: Metadata,
    pub code: Code,
    pub status: CacheStatus,
    /// Why its entry is not in the cache.
    pub uncached: Option<String>,
}

/// Where a build's code is.
pub(super) enum Code {
    /// In the cache. A hit reads it only when a kernel is wanted.
    Stored,
    /// In memory.
    Binaries(Binaries),
    /// In a program of the driver's.
    Loaded(Program),
}

/// How the caller will use the code.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Usage {
    /// As a program for one device, which the compiler's own result can be.
    Alone,
    /// As binaries: to link, or to load together with other devices' code.
    Binaries,
}

/// Where a compiler may run.
#[derive(Clone, Copy)]
pub(super) enum Place<'a> {
    /// In a worker if there are any, until the flag says that the build is cancelled.
    Anywhere(&'a AtomicBool),
    ThisProcess,
    /// In a worker of its own that has these variables. What the driver prints joins the log.
    WorkerWith(&'a [(&'a str, &'a str)]),
}

impl Place<'static> {
    /// For a build that cannot be cancelled.
    pub const ANYWHERE: Self = {
        static NEVER: AtomicBool = AtomicBool::new(false);
        Self::Anywhere(&NEVER)
    };
}

/// The build if the cache has it, with only the entry's index read.
pub(super) fn look_up(cl: &OpenCl, request: &Request) -> Option<Build> {
    let index = cl.cache().peek(request.key.as_ref().ok()?)?;
    (request.accepts(&index.metadata) && is_enough(cl, request, index.has_native()))
        .then(|| Build::hit(index.metadata, Code::Stored))
}

/// The build with its code read or compiled.
pub(super) fn obtain(cl: &OpenCl, request: &Request, usage: Usage, place: Place) -> Result<Build> {
    if let Some(hit) = read(cl, request) {
        return Ok(hit);
    }
    let claim = claim(cl, request);
    // Whoever held the lock before us may have stored it.
    if let Some(hit) = read(cl, request) {
        return Ok(hit);
    }
    compile_and_store(cl, request, usage, place, &claim)
}

/// Compiles again and replaces the entry, after the driver has refused it.
pub(super) fn replace(cl: &OpenCl, request: &Request, usage: Usage) -> Result<Build> {
    compile_and_store(cl, request, usage, Place::ThisProcess, &claim(cl, request))
}

/// Waits until nobody else is building this request, or says why it cannot be stored.
pub(super) fn claim<'a>(cl: &'a OpenCl, request: &Request) -> Result<Claim<'a>, String> {
    cl.cache().usable()?;
    cl.cache().claim(&request.key.clone()?)
}

fn read(cl: &OpenCl, request: &Request) -> Option<Build> {
    let Entry { metadata, binaries } = entry(cl, request)?;
    is_enough(cl, request, binaries.native.is_some())
        .then(|| Build::hit(metadata, Code::Binaries(binaries)))
}

/// The request's whole entry, if the cache has one that is not stale.
pub(super) fn entry(cl: &OpenCl, request: &Request) -> Option<Entry> {
    let entry = cl.cache().get(request.key.as_ref().ok()?)?;
    request.accepts(&entry.metadata).then_some(entry)
}

/// Whether an entry will do. One without the native form will, if none could be stored.
fn is_enough(cl: &OpenCl, request: &Request, has_native: bool) -> bool {
    has_native || !request.native || cl.cache().mode() == CacheMode::ReadOnly
}

fn compile_and_store(
    cl: &OpenCl,
    request: &Request,
    usage: Usage,
    place: Place,
    claim: &Result<Claim, String>,
) -> Result<Build> {
    let will_store = || claim.is_ok() && request.uncached_reason().is_none();
    let output = || match (will_store(), usage) {
        (true, _) if request.native => Output::Native,
        (true, _) => Output::Binaries,
        (false, Usage::Binaries) => Output::Portable,
        (false, Usage::Alone) => Output::Program,
    };
    let (program, compiled) = compile(cl, request, output, place)?;
    if let Some(reason) = compiled.no_native {
        log::warn!("{} has no native form: {reason}", request.name);
    }
    let mut metadata = Metadata {
        program: request.file_name().into(),
        device: request.device.name.clone(),
        log: compiled.log,
        kernels: compiled.kernels,
        defines: request.unit.iter().map(|u| u.describe_defines()).collect(),
        libraries: request.device.settings.shared_libraries().into(),
        ..Metadata::default()
    };
    // Otherwise it is put off until a typed kernel needs it.
    if will_store() {
        resolve_types(cl, request, &mut metadata, place);
    }
    let uncached = store(request, claim, &metadata, &compiled.binaries).err();
    if let Some(reason) = &uncached {
        log::info!("{} is not cached: {reason}", request.name);
    }
    Ok(Build {
        code: match program.filter(|_| usage == Usage::Alone) {
            Some(program) => Code::Loaded(program),
            None => Code::Binaries(compiled.binaries.map_err(Error::Driver)?),
        },
        status: match request.uncached_reason().is_none() && cl.cache().usable().is_ok() {
            true => CacheStatus::Miss,
            false => CacheStatus::Off,
        },
        metadata,
        uncached,
    })
}

/// Runs the compiler, and puts the author's paths into its log. After a failure that may be
/// ours it runs again by a plainer route, for which another `output` may be wanted.
pub(super) fn compile(
    cl: &OpenCl,
    request: &Request,
    output: impl Fn() -> Output,
    place: Place,
) -> Result<(Option<Program>, Artifacts)> {
    loop {
        let mut stages = Vec::new();
        let mut result = run(cl, request, request.job(output(), &mut stages)?, place);
        if let Ok((_, Artifacts { log, .. })) | Err(Failure::Rejected { log, .. }) = &mut result {
            stages.iter().for_each(|stage| *log = stage.restore(log));
        }
        if !matches!(&result, Err(Failure::Rejected { log, .. }) if request.fall_back(log)) {
            return result.map_err(|failure| request.error(failure));
        }
    }
}

/// Runs a job for the request's device. There is a program only if it ran in this process.
pub(super) fn run(
    cl: &OpenCl,
    request: &Request,
    mut job: Job,
    place: Place,
) -> Result<(Option<Program>, Artifacts), Failure> {
    if let Place::WorkerWith(variables) = place {
        return Ok((
            None,
            worker::compile_with(&request.device, &job, variables)?,
        ));
    }
    if let Place::Anywhere(cancelled) = place
        && worker::capacity() > 0
        && !matches!(job.input, Input::BuiltIn(_))
    {
        job.output = job.output.max(Output::Portable);
        if let Some(result) = worker::compile(&request.device, &job, cancelled) {
            return result.map(|artifacts| (None, artifacts));
        }
    }
    let (program, artifacts) = compiler::run(cl.context(), &request.device, &job)?;
    Ok((Some(program), artifacts))
}

/// Asks the compiler about the kernels' argument types. What it refuses to tell stays unchecked.
/// If it crashes, hangs or is cancelled, the next typed kernel asks again.
pub(super) fn resolve_types(cl: &OpenCl, request: &Request, metadata: &mut Metadata, place: Place) {
    let (mut stages, interrupted) = (Vec::new(), Cell::new(false));
    let compile = |job| match (!interrupted.get()).then(|| run(cl, request, job, place))? {
        Ok((_, artifacts)) => Some(artifacts.kernels),
        Err(failure) => {
            interrupted.set(!matches!(failure, Failure::Rejected { .. }));
            None
        }
    };
    if metadata.kernels.iter().any(types::has_questions) {
        let Ok(job) = request.job(Output::Program, &mut stages) else {
            return;
        };
        let compiler = types::Compiler {
            compile: &compile,
            no_built_ins_options: request.device.toolchain.no_built_ins_options,
        };
        types::resolve(&job, &mut metadata.kernels, &compiler);
    }
    metadata.types_resolved = !interrupted.get();
}

/// Replaces the metadata of an entry, if it is still there and can be written.
pub(super) fn update(cl: &OpenCl, request: &Request, metadata: &Metadata) -> Option<()> {
    let claim = claim(cl, request).ok()?;
    let entry = entry(cl, request)?;
    store(request, &Ok(claim), metadata, &Ok(entry.binaries)).ok()
}

/// Stores the entry, or says why not.
fn store(
    request: &Request,
    claim: &Result<Claim, String>,
    metadata: &Metadata,
    binaries: &Result<Binaries, String>,
) -> Result<(), String> {
    let claim = claim.as_ref()?;
    request.units().iter().try_for_each(|unit| unit.confirm())?;
    request.device.settings.check_unchanged()?;
    claim.put(metadata, binaries.as_ref()?)
}

impl Build {
    fn hit(metadata: Metadata, code: Code) -> Self {
        Self {
            metadata,
            code,
            status: CacheStatus::Hit,
            uncached: None,
        }
    }
}
