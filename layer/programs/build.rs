//! `clBuildProgram` and `clCompileProgram`.

use std::ffi::CStr;
use std::ptr::null_mut;
use std::sync::Arc;

use oclkit::internal::foreign::{Call, Claims, Code, Header, Step};
use oclkit::ocl::ffi::*;

use super::arguments::{Arguments, Ended};
use super::cached::{self, Found};
use super::driver::{self, Owned};
use super::outcome::Outcome;
use super::registry;
use crate::entry_points::Ptr;
use crate::info::{self, ask};
use crate::table::next;

/// Calls the driver's function on a program.
type Driver<'a> = &'a dyn Fn(Ptr, Arguments) -> i32;

pub unsafe fn build(
    program: Ptr,
    count: u32,
    devices: Ptr,
    options: Ptr,
    notify: Ptr,
    data: Ptr,
) -> i32 {
    let arguments = Arguments::new(count, devices, options, notify, data);
    // SAFETY: the arguments are the application's, or ours in their place.
    unsafe {
        let driver = |program, it: Arguments| {
            next::clBuildProgram(
                program, it.count, it.devices, it.options, it.notify, it.data,
            )
        };
        let work = || translate(program, arguments, Step::Build, Some(Vec::new()), &driver);
        arguments.conclude(work).code
    }
}

#[allow(clippy::too_many_arguments)]
pub unsafe fn compile(
    program: Ptr,
    count: u32,
    devices: Ptr,
    options: Ptr,
    number: u32,
    headers: Ptr,
    names: Ptr,
    notify: Ptr,
    data: Ptr,
) -> i32 {
    let arguments = Arguments::new(count, devices, options, notify, data);
    // SAFETY: the arguments are the application's, or ours in their place.
    unsafe {
        let driver = |program, it| driver_compile(program, it, number, headers, names);
        let headers = input_headers(number, headers, names);
        let work = || translate(program, arguments, Step::Compile, headers, &driver);
        arguments.conclude(work).code
    }
}

/// The driver's `clCompileProgram`, with so many input headers and their names.
unsafe fn driver_compile(
    program: Ptr,
    it: Arguments,
    number: u32,
    headers: Ptr,
    names: Ptr,
) -> i32 {
    // SAFETY: the caller vouches for the program and the arguments.
    unsafe {
        next::clCompileProgram(
            program, it.count, it.devices, it.options, number, headers, names, it.notify, it.data,
        )
    }
}

unsafe fn input_headers(count: u32, programs: Ptr, names: Ptr) -> Option<Vec<Header>> {
    // SAFETY: both lists have so many items, and each name is null or a string.
    unsafe {
        let (programs, names) = (
            info::list(count, programs)?,
            info::list::<Ptr>(count, names)?,
        );
        let header = |(&program, &name): (&Ptr, &Ptr)| {
            let name = (!name.is_null()).then(|| CStr::from_ptr(name.cast()))?;
            match registry::program(program)?.code {
                Code::Source(text) => Some((name.to_str().ok()?.into(), text)),
                _ => None,
            }
        };
        programs.iter().zip(names).map(header).collect()
    }
}

/// Builds or compiles a program. There are no `headers` if the driver is to judge them.
unsafe fn translate(
    program: Ptr,
    arguments: Arguments,
    step: Step,
    headers: Option<Vec<Header>>,
    driver: Driver,
) -> Ended {
    let Some(known) = registry::program(program) else {
        return Ended::new(program, driver(program, arguments));
    };
    let (earlier, has_kernel) = (known.outcome, registry::has_kernel(program));
    // SAFETY: the program is live, as it is in the registry, and so is its context.
    unsafe {
        if let Some(code) =
            (earlier.as_ref()).and_then(|it| refusal_of_linked(it, arguments, driver))
        {
            return Ended::new(program, code);
        }
        let with_kernel = earlier.as_ref().filter(|_| has_kernel);
        if let Some(refusal) = with_kernel.and_then(|it| refusal_of_shadow(it, arguments)) {
            return Ended { program, ..refusal };
        }
        let context = info::handles(ask!(clGetProgramInfo(program, CL_PROGRAM_CONTEXT))).pop();
        let devices = info::handles(ask!(clGetProgramInfo(program, CL_PROGRAM_DEVICES)));
        let device_count = devices.len();
        let call = (context.zip(headers)).and_then(|(context, headers)| {
            arguments.call(context, devices, step, known.code, headers)
        });
        // One shadow cannot stand for the results of two calls on different devices.
        let replaces_earlier = call.as_ref().is_some_and(|call| {
            let mut before = earlier.iter().flat_map(|it| it.call.devices());
            before.all(|device| call.devices().contains(&device))
        });
        let found = match &call {
            // A later build for the other devices would have to make this one first.
            Some(call) if call.reads_files() && call.devices().len() < device_count => {
                log::info!("{step:?} is not cached: it includes files, and leaves out a device");
                Found::Uncached
            }
            Some(call) if replaces_earlier && !has_kernel => cached::look_up(call),
            _ => Found::Uncached,
        };
        if let Found::Hit(outcome) = found {
            let ended = Ended::of_hit(program, &outcome);
            registry::set_outcome(program, Some(outcome));
            return ended;
        }

        // The earlier build must survive a refused call, and stay for the devices that this call
        // leaves out. So the driver must really have made it.
        if let Some(earlier) = &earlier {
            cached::catch_up(program, earlier);
        }
        let is_two_steps = call.as_ref().is_some_and(|it| it.builds_in_two_steps());
        let is_half_built = is_two_steps && matches!(found, Found::Miss(_));
        registry::update(program, |known| known.is_half_built = is_half_built);
        let on_program = |arguments| (program, driver(program, arguments));
        let (ended, outcome) = match (call, found) {
            (Some(call), Found::Miss(claims)) => {
                miss(program, arguments, call, &claims, &on_program)
            }
            (Some(call), _) => (
                arguments.pass(&call, on_program),
                Some(Outcome::of_driver(call)),
            ),
            (None, _) => (Ended::new(program, driver(program, arguments)), None),
        };
        // Some drivers drop the earlier result over a wrong option too.
        let has_failed = |&device: &Ptr| driver::status(program, device) == Some(CL_BUILD_ERROR);
        let is_dropped = matches!(
            ended.code,
            CL_INVALID_BUILD_OPTIONS | CL_INVALID_COMPILER_OPTIONS
        ) && earlier.is_some_and(|it| it.call.devices().iter().any(has_failed));
        let has_run = matches!(
            ended.code,
            CL_SUCCESS | CL_BUILD_PROGRAM_FAILURE | CL_COMPILE_PROGRAM_FAILURE
        );
        if has_run || is_dropped {
            registry::set_outcome(program, outcome);
            if !replaces_earlier {
                registry::update(program, |known| known.code = Code::Other);
            }
        }
        registry::update(program, |known| known.is_half_built = false);
        ended
    }
}

/// The driver's error for making the call on a linked program, if ours came from a binary.
unsafe fn refusal_of_linked(
    earlier: &Outcome,
    arguments: Arguments,
    driver: Driver,
) -> Option<i32> {
    let is_loaded = earlier.was_skipped() && earlier.call.step == Step::Link;
    // SAFETY: the caller vouches for the context.
    let linked = is_loaded.then(|| unsafe { driver::remake(&earlier.call, "") })??;
    info::check(driver(linked.handle(), arguments.without_callback())).err()
}

/// Tries to rebuild the shadow, which owns the application's kernels, and returns the driver's
/// refusal. It passes the old options, so a driver that allows the rebuild makes the same code.
unsafe fn refusal_of_shadow(earlier: &Outcome, arguments: Arguments) -> Option<Ended> {
    let shadow = earlier.shadow.as_ref()?.handle();
    let options = driver::c_string(&earlier.call.options);
    // SAFETY: the shadow is live, the options end in NUL, and the rest is the application's.
    let ended = unsafe {
        arguments.run(&earlier.call, |it| {
            let options = options.as_ptr() as Ptr;
            let code = next::clBuildProgram(shadow, 0, null_mut(), options, it.notify, it.data);
            (shadow, code)
        })
    };
    (ended.code == CL_INVALID_OPERATION).then_some(ended)
}

/// Has the driver make the call, and stores the result.
unsafe fn miss(
    program: Ptr,
    mut arguments: Arguments,
    call: Arc<Call>,
    claims: &Claims,
    driver: &dyn Fn(Arguments) -> (Ptr, i32),
) -> (Ended, Option<Outcome>) {
    let mut outcome = Outcome::of_driver(call.clone());
    // SAFETY: the caller vouches for the program and the arguments, and our options end in NUL.
    unsafe {
        if call.builds_in_two_steps() {
            let done = in_two_steps(program, arguments, &call, claims);
            let (ended, shadowed) = done.unwrap_or_else(|| (arguments.run(&call, driver), None));
            return (ended, shadowed.or(Some(outcome)));
        }
        outcome.salt = call.salt();
        let salted = (outcome.salt.as_ref())
            .map(|salt| driver::c_string(&format!("{salt}{}", call.options)));
        if let Some(salted) = &salted {
            arguments.options = salted.as_ptr() as Ptr;
        }
        let ended = arguments.run(&call, driver);
        if ended.is_built {
            cached::store(&outcome, program, claims, None, ended.calls_back_later());
        }
        (ended, Some(outcome))
    }
}

/// Compiles the program, and builds a shadow from the object, where the binary of an executable
/// is slow to get. With no result, the plain build is to have the last word.
unsafe fn in_two_steps(
    program: Ptr,
    arguments: Arguments,
    call: &Arc<Call>,
    claims: &Claims,
) -> Option<(Ended, Option<Outcome>)> {
    // SAFETY: the caller vouches for the program and the arguments.
    unsafe {
        let mut ended = arguments.run(call, |it| {
            (
                program,
                driver_compile(program, it, 0, null_mut(), null_mut()),
            )
        });
        // A second attempt would fail alike, and the driver would print its errors twice.
        if ended.code == CL_COMPILE_PROGRAM_FAILURE {
            ended.code = CL_BUILD_PROGRAM_FAILURE;
            return Some((ended, None));
        }
        let made = ended.is_built.then(|| cached::finish(call, program))??;
        let mut outcome = Outcome::of_driver(call.clone());
        outcome.shadow = Some(Owned::from(&made.program));
        outcome.answers = cached::store(
            &outcome,
            program,
            claims,
            Some(&made),
            ended.calls_back_later(),
        )?;
        Some((ended, Some(outcome)))
    }
}
