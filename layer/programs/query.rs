//! Answers questions about a program as the driver would if it had built it.

use oclkit::ocl::ffi::*;

use super::outcome::Outcome;
use super::registry::{self, Program, registry};
use super::{cached, driver};
use crate::entry_points::Ptr;
use crate::info::{self, Answer, Reply, ask};
use crate::profile;
use crate::table::next;

pub unsafe fn program(program: Ptr, what: u32, size: usize, value: Ptr, size_ret: Ptr) -> i32 {
    // SAFETY: the arguments are the application's, and a program in the registry is live.
    unsafe {
        let reply = Reply::new(size, value, size_ret);
        let from = |program| next::clGetProgramInfo(program, what, size, value, size_ret);
        let Some(known) = registry::program(program) else {
            return from(program);
        };
        if what == CL_PROGRAM_REFERENCE_COUNT {
            return reply.repeat(&references(program, &known));
        }
        let Some(outcome) = known.outcome.filter(|outcome| outcome.was_skipped()) else {
            return from(program);
        };
        if let Some(answer) = outcome.answers[0].program.get(&what) {
            return reply.repeat(answer);
        }
        match what {
            CL_PROGRAM_NUM_KERNELS | CL_PROGRAM_KERNEL_NAMES => outcome.for_kernels(program, from),
            CL_PROGRAM_BINARY_SIZES | CL_PROGRAM_BINARIES => {
                binaries(program, &outcome, what, reply).unwrap_or_else(from)
            }
            _ => from(program),
        }
    }
}

/// Leaves our references out, and counts those that the driver has on the shadow.
unsafe fn references(program: Ptr, known: &Program) -> Answer {
    profile::collect(None);
    // SAFETY: the caller vouches for the program, which keeps its shadow alive.
    let count = |program| unsafe { ask!(clGetProgramInfo(program, CL_PROGRAM_REFERENCE_COUNT)) };
    let mut total = info::number(Ok(count(program)?)).unwrap_or(1);
    if known.built(program) != program {
        total += info::number(count(known.built(program))).map_or(0, |count| count - 1);
    }
    Ok(total.saturating_sub(known.holds).to_ne_bytes().into())
}

/// Gives out the stored binaries or their sizes, or else names the program to ask.
unsafe fn binaries(program: Ptr, outcome: &Outcome, what: u32, reply: Reply) -> Result<i32, Ptr> {
    // SAFETY: the caller vouches for the program. The application has passed a pointer for each
    // device, which is null or has room for the size that it was told.
    unsafe {
        let devices = |program| info::handles(ask!(clGetProgramInfo(program, CL_PROGRAM_DEVICES)));
        let (all, built) = (devices(program), outcome.built(program));
        let binaries = match &outcome.binaries {
            Some(binaries) if all == outcome.call.devices() => binaries,
            None if all == devices(built) => return Err(built),
            // Drivers differ over the devices that a program is not built for.
            _ => {
                cached::catch_up(program, outcome);
                return Err(program);
            }
        };
        if what == CL_PROGRAM_BINARY_SIZES {
            let sizes = binaries.iter().flat_map(|it| it.len().to_ne_bytes());
            return Ok(reply.send(&sizes.collect::<Vec<_>>()));
        }
        let size = size_of_val(&*all);
        if !reply.value.is_null() && reply.size < size {
            return Ok(CL_INVALID_VALUE);
        }
        let places = info::list::<Ptr>(all.len() as u32, reply.value).unwrap_or_default();
        for (&place, binary) in places.iter().zip(binaries) {
            Reply::new(binary.len(), place, std::ptr::null_mut()).send(binary);
        }
        info::write(reply.size_ret.cast(), size);
        Ok(CL_SUCCESS)
    }
}

pub unsafe fn build(
    program: Ptr,
    device: Ptr,
    what: u32,
    size: usize,
    value: Ptr,
    size_ret: Ptr,
) -> i32 {
    // SAFETY: the arguments are the application's, and a program in the registry is live.
    unsafe {
        // The status is asked for once, and before the registry is read, because the driver's
        // answer may wait for the first step of a build to end.
        let status = (what == CL_PROGRAM_BUILD_STATUS).then(|| driver::status(program, device));
        let answer = registry::program(program).and_then(|known| {
            let status = match status.flatten() {
                Some(CL_BUILD_SUCCESS) if known.is_half_built => Some(CL_BUILD_IN_PROGRESS),
                other => other,
            };
            let outcome = known.outcome.filter(|_| !known.is_half_built);
            let ours = outcome.and_then(|it| it.build_info(program, device, what));
            ours.or(status.map(|it| Ok(it.to_ne_bytes().into())))
        });
        match answer {
            Some(answer) => Reply::new(size, value, size_ret).repeat(&answer),
            None => next::clGetProgramBuildInfo(program, device, what, size, value, size_ret),
        }
    }
}

/// Leaves the shadows out of a context's reference count.
pub unsafe fn context(context: Ptr, what: u32, size: usize, value: Ptr, size_ret: Ptr) -> i32 {
    let has_shadow =
        |outcome: &Outcome| outcome.shadow.is_some() && outcome.call.context() == context;
    let shadows = || {
        let registry = registry();
        let outcomes = registry.programs.values().flat_map(|it| &it.outcome);
        outcomes.filter(|outcome| has_shadow(outcome)).count() as u32
    };
    // SAFETY: the arguments are the application's, and a context that has a shadow is live.
    unsafe {
        let count = || info::number(ask!(clGetContextInfo(context, what)));
        if what == CL_CONTEXT_REFERENCE_COUNT {
            profile::collect(None);
            if let (shadows @ 1.., Some(before)) = (shadows(), count()) {
                // Only some drivers count a program's reference.
                let _probe = driver::from_source(context, b" ");
                let ours = if count() > Some(before) { shadows } else { 0 };
                let count = before.saturating_sub(ours);
                return Reply::new(size, value, size_ret).send(&count.to_ne_bytes());
            }
        }
        next::clGetContextInfo(context, what, size, value, size_ret)
    }
}
