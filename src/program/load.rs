//! Gives a program's code to the driver, and recovers if the driver refuses it.

use ocl::core::Program;

use super::obtain::{self, Build, Code, Place, Usage};
use super::request::Request;
use crate::compiler::{self, Input};
use crate::context::OpenCl;
use crate::error::Result;
use crate::sys;

/// How each of these requests' code is used, when they make one program.
pub(super) fn usage(requests: &[Request]) -> Usage {
    match requests {
        [_] => Usage::Alone,
        _ => Usage::Binaries,
    }
}

/// One program for all the devices: from the native form, else the portable one, else the source.
pub(super) fn load(cl: &OpenCl, requests: &[Request], builds: &mut [Build]) -> Result<Program> {
    let (name, usage) = (&requests[0].name, usage(requests));
    for (request, build) in requests.iter().zip(&mut *builds) {
        // The entry may have been evicted, or be damaged beyond its index.
        if let Code::Stored = build.code {
            *build = obtain::obtain(cl, request, usage, Place::ANYWHERE)?;
        }
    }
    let mut loaded = attempt(cl, requests, builds);
    if let Err(error) = &loaded
        && drop_native_forms(cl, requests, builds)
    {
        log::warn!("the driver refused the native form of {name}: {error}");
        loaded = attempt(cl, requests, builds);
    }
    if let Err(error) = &loaded {
        log::warn!("the driver refused the binary of {name}, which is built again: {error}");
        for (request, build) in requests.iter().zip(&mut *builds) {
            *build = obtain::replace(cl, request, usage)?;
        }
        loaded = attempt(cl, requests, builds);
    }
    let program = loaded?;
    for build in builds {
        build.code = Code::Loaded(program.clone());
    }
    Ok(program)
}

fn attempt(cl: &OpenCl, requests: &[Request], builds: &[Build]) -> Result<Program> {
    let mut stored = Vec::new();
    for build in builds {
        match &build.code {
            Code::Loaded(program) => return Ok(program.clone()),
            Code::Binaries(binaries) => stored.push(binaries),
            Code::Stored => unreachable!("`load` has read the binaries"),
        }
    }
    if let Input::BuiltIn(names) = &requests[0].precompiled {
        let devices: Vec<_> = requests.iter().map(|r| r.device.handle).collect();
        return sys::program::built_in(cl.context(), &devices, names);
    }
    // A driver may be unable to mix the two forms in one program.
    let native: Option<Vec<_>> = stored.iter().map(|b| b.native.as_deref()).collect();
    let chosen = native.unwrap_or_else(|| stored.iter().map(|b| &b.portable[..]).collect());
    let binaries: Vec<_> = requests.iter().map(|r| &r.device).zip(chosen).collect();
    let options: Vec<_> = requests.iter().map(Request::options).collect();
    // SAFETY: the bytes are the driver's own, fresh or verified by their checksum, or else the
    // caller of `ProgramBuilder::binary` vouched for them.
    let program = unsafe { compiler::load(cl.context(), &binaries, &options) }
        .map_err(|failure| requests[0].error(failure))?;
    if let [only] = builds {
        compiler::check_kernels(&requests[0].device, &program, &only.metadata.kernels)?;
    }
    Ok(program)
}

/// Keeps only the portable forms, in the cache too. Returns whether there was a native one.
fn drop_native_forms(cl: &OpenCl, requests: &[Request], builds: &mut [Build]) -> bool {
    let mut dropped = false;
    for (request, build) in requests.iter().zip(builds) {
        if let Code::Binaries(binaries) = &mut build.code
            && binaries.native.take().is_some()
        {
            dropped = true;
            let _ = obtain::claim(cl, request).and_then(|c| c.put(&build.metadata, binaries));
        }
    }
    dropped
}
