//! Kernels are the driver's own, so nothing stands between them and a launch. One that comes from
//! a shadow still names the application's program, and keeps it alive.

use std::sync::Arc;

use oclkit::ocl::ffi::*;

use super::outcome::Outcome;
use super::registry::{self, Kernel, Program, registry};
use crate::entry_points::Ptr;
use crate::info::{Answer, Reply};
use crate::table::next;

/// Registers a kernel that the driver has just made from a live program, unless it is null.
unsafe fn add(kernel: Ptr, program: Ptr, outcome: Option<Arc<Outcome>>) {
    if !kernel.is_null() {
        // SAFETY: the caller vouches for the program.
        unsafe { registry::retain(program, true) };
        let known = Kernel {
            program: program as usize,
            references: 1,
            outcome,
        };
        let _replaced = registry().kernels.insert(kernel as usize, known);
    }
}

/// Makes a call on the program that has the code of the application's.
unsafe fn on_built<T>(program: Ptr, known: &Option<Program>, call: impl FnOnce(Ptr) -> T) -> T {
    match known.as_ref().and_then(|known| known.outcome.as_ref()) {
        // SAFETY: a program in the registry is live.
        Some(outcome) => unsafe { outcome.for_kernels(program, call) },
        None => call(program),
    }
}

pub unsafe fn create(program: Ptr, name: Ptr, code: *mut i32) -> Ptr {
    let known = registry::program(program);
    // SAFETY: the arguments are the application's, or its program's shadow.
    unsafe {
        let kernel = on_built(program, &known, |it| next::clCreateKernel(it, name, code));
        if let Some(known) = known {
            add(kernel, program, known.outcome);
        }
        kernel
    }
}

pub unsafe fn create_all(program: Ptr, room: u32, list: Ptr, count_ret: Ptr) -> i32 {
    let (known, mut count) = (registry::program(program), 0_u32);
    let counted = if count_ret.is_null() && !list.is_null() {
        &raw mut count
    } else {
        count_ret.cast()
    };
    // SAFETY: the arguments are the application's, or its program's shadow. After a success
    // the list is null, or begins with so many kernels as were counted.
    unsafe {
        let create = |it| next::clCreateKernelsInProgram(it, room, list, counted.cast());
        let code = on_built(program, &known, create);
        if let Some(known) = known.filter(|_| code == CL_SUCCESS && !list.is_null()) {
            let kernels = std::slice::from_raw_parts_mut(list.cast(), room.min(*counted) as usize);
            if let Some(answers) = known.outcome.as_ref().and_then(|it| it.answers.first()) {
                kernels.sort_by_cached_key(|&kernel| answers.index_of(kernel));
            }
            for &mut kernel in kernels {
                add(kernel, program, known.outcome.clone());
            }
        }
        code
    }
}

pub unsafe fn clone(kernel: Ptr, code: *mut i32) -> Ptr {
    // SAFETY: the arguments are the application's, and a kernel holds its program.
    unsafe {
        let copy = next::clCloneKernel(kernel, code);
        if let Some(known) = registry::kernel(kernel) {
            add(copy, known.program as Ptr, known.outcome);
        }
        copy
    }
}

pub unsafe fn retain(kernel: Ptr) -> i32 {
    if let Some(known) = registry().kernels.get_mut(&kernel.addr()) {
        known.references += 1;
    }
    // SAFETY: the handle is the application's.
    unsafe { next::clRetainKernel(kernel) }
}

pub unsafe fn release(kernel: Ptr) -> i32 {
    let mut all = registry();
    let is_last = all.kernels.get_mut(&kernel.addr()).is_some_and(|known| {
        known.references -= 1;
        known.references == 0
    });
    let ended = is_last
        .then(|| all.kernels.remove(&kernel.addr()))
        .flatten();
    drop(all);
    // SAFETY: the handle is the application's, and the kernel held its program.
    unsafe {
        let code = next::clReleaseKernel(kernel);
        if let Some(Kernel {
            program, outcome, ..
        }) = ended
        {
            drop(outcome);
            registry::release(program as Ptr, true);
        }
        code
    }
}

/// The stored answer about an argument, if the kernel comes from a hit.
unsafe fn stored(kernel: Ptr, index: u32, what: u32) -> Option<Answer> {
    let outcome = registry::kernel(kernel)?.outcome?;
    let answers = outcome.answers.first()?;
    // SAFETY: the kernel is live, as it is in the registry.
    let kernel = &answers.kernels[unsafe { answers.index_of(kernel) }?];
    kernel.argument(index, what).cloned()
}

unsafe fn attributes(kernel: Ptr) -> Option<Answer> {
    let outcome = registry::kernel(kernel)?.outcome?;
    // SAFETY: the kernel is live, as it is in the registry, and it holds its program.
    unsafe {
        let answers = outcome.with_attributes()?;
        Some(
            answers.kernels[answers.index_of(kernel)?]
                .attributes
                .clone(),
        )
    }
}

pub unsafe fn info(kernel: Ptr, what: u32, size: usize, value: Ptr, size_ret: Ptr) -> i32 {
    // SAFETY: the arguments are the application's.
    unsafe {
        let answer = match what {
            CL_KERNEL_PROGRAM => {
                registry::kernel(kernel).map(|it| Ok(it.program.to_ne_bytes().into()))
            }
            CL_KERNEL_ATTRIBUTES => attributes(kernel),
            _ => None,
        };
        match answer {
            Some(answer) => Reply::new(size, value, size_ret).repeat(&answer),
            None => next::clGetKernelInfo(kernel, what, size, value, size_ret),
        }
    }
}

pub unsafe fn argument(
    kernel: Ptr,
    index: u32,
    what: u32,
    size: usize,
    value: Ptr,
    size_ret: Ptr,
) -> i32 {
    // SAFETY: the arguments are the application's.
    unsafe {
        match stored(kernel, index, what) {
            Some(answer) => Reply::new(size, value, size_ret).repeat(&answer),
            None => next::clGetKernelArgInfo(kernel, index, what, size, value, size_ret),
        }
    }
}
