//! `clLinkProgram`.

use std::sync::Arc;

use oclkit::internal::foreign::{Call, Code, Step};
use oclkit::ocl::ffi::*;

use super::arguments::{Arguments, Ended};
use super::cached::{self, Found};
use super::driver::{self, Owned};
use super::outcome::Outcome;
use super::registry;
use crate::entry_points::Ptr;
use crate::info::{self, ask};
use crate::table::next;

#[allow(clippy::too_many_arguments)]
pub unsafe fn link(
    context: Ptr,
    count: u32,
    devices: Ptr,
    options: Ptr,
    number: u32,
    inputs: Ptr,
    notify: Ptr,
    data: Ptr,
    code: *mut i32,
) -> Ptr {
    let arguments = Arguments::new(count, devices, options, notify, data);
    // SAFETY: the arguments are the application's.
    unsafe {
        let Some(inputs) = info::list(number, inputs).filter(|inputs| !inputs.is_empty()) else {
            return next::clLinkProgram(
                context, count, devices, options, number, inputs, notify, data, code,
            );
        };
        let ended = arguments.conclude(|| through_cache(context, inputs, arguments));
        info::write(code, ended.code);
        ended.program
    }
}

unsafe fn through_cache(context: Ptr, inputs: &[Ptr], arguments: Arguments) -> Ended {
    // SAFETY: the arguments are the application's, and programs in the registry are live.
    unsafe {
        let call = describe(context, inputs, arguments);
        let found = call.as_ref().map_or(Found::Uncached, cached::look_up);
        if let Found::Hit(mut outcome) = found {
            let program = outcome
                .shadow
                .take()
                .expect("a link that hits is loaded")
                .into_handle();
            let ended = Ended::of_hit(program, &outcome);
            registry::add(program, Code::Other);
            registry::set_outcome(program, Some(outcome));
            return ended;
        }

        let mut remade = Vec::new();
        let inputs: Vec<_> = (inputs.iter().map(|&it| with_code(it, &mut remade))).collect();
        let driver = |it: Arguments| {
            let Arguments {
                count,
                devices,
                options,
                notify,
                data,
            } = it;
            let ((number, inputs), mut code) = (info::pass(&inputs), CL_SUCCESS);
            let program = next::clLinkProgram(
                context, count, devices, options, number, inputs, notify, data, &mut code,
            );
            (program, code)
        };
        let Some(call) = call else {
            let (program, code) = driver(arguments);
            return Ended::new(program, code);
        };
        let (ended, outcome) = (
            arguments.run(&call, driver),
            Outcome::of_driver(call.clone()),
        );
        if let (Found::Miss(claims), true) = (found, ended.is_built) {
            let library = call
                .links_twice()
                .then(|| driver::link(&call, "-create-library", &inputs));
            let made =
                (library.flatten()).and_then(|library| cached::finish(&call, library.handle()));
            cached::store(
                &outcome,
                ended.program,
                &claims,
                made.as_ref(),
                ended.calls_back_later(),
            );
        }
        registry::add(ended.program, Code::Other);
        registry::set_outcome(ended.program, Some(outcome));
        ended
    }
}

/// The call, if every input is known to belong to the context.
unsafe fn describe(context: Ptr, inputs: &[Ptr], arguments: Arguments) -> Option<Arc<Call>> {
    let mut calls = Vec::new();
    // SAFETY: programs in the registry are live, and so is their context.
    unsafe {
        for &input in inputs {
            let outcome = registry::program(input)?.outcome;
            if info::handles(ask!(clGetProgramInfo(input, CL_PROGRAM_CONTEXT))) != [context] {
                return None;
            }
            let is_built = |outcome: &Arc<Outcome>| {
                let status = |device| outcome.ask(input, device, CL_PROGRAM_BUILD_STATUS);
                let mut devices = outcome.call.devices().into_iter();
                devices.all(|device| info::number(status(device)) == Some(CL_BUILD_SUCCESS as u32))
            };
            calls.push(outcome.filter(is_built).map(|outcome| outcome.call.clone()));
        }
        let code = (calls.into_iter().collect::<Option<_>>()).map_or(Code::Other, Code::Linked);
        let devices = info::handles(ask!(clGetContextInfo(context, CL_CONTEXT_DEVICES)));
        arguments.call(context, devices, Step::Link, code, Vec::new())
    }
}

/// What to give the linker for an input. Any program that it takes is kept in `remade`.
unsafe fn with_code(input: Ptr, remade: &mut Vec<Owned>) -> Ptr {
    let outcome = registry::program(input).and_then(|program| program.outcome);
    let Some(outcome) = outcome.filter(|outcome| outcome.was_skipped()) else {
        return input;
    };
    let call = &outcome.call;
    if call.must_be_fresh_to_link()
        // SAFETY: the input is live, and so is its context.
        && let Some(fresh) = unsafe { driver::remake(call, "") }
    {
        let handle = fresh.handle();
        remade.push(fresh);
        return handle;
    }
    outcome.built(input)
}
