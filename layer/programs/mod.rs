//! Builds through the cache, in such a way that the application cannot tell.
//!
//! The application always holds the program that the driver made from its source. On a miss the
//! driver builds that program, and we store its binary with the driver's answers about it. On a
//! hit it stays unbuilt: a *shadow*, loaded from the binary, supplies the kernels, and the stored
//! answers are repeated. Whenever that will not do, the skipped call is made after all, but never
//! from files that have changed since.

// Each module imports only from those above it.
mod driver;

mod answers;

mod outcome;

mod registry;

mod callback;

mod cached;

mod arguments;

mod build;
mod create;
mod kernels;
mod link;
mod query;

use crate::entry_points::Ptr;
use crate::table::hook;

/// The program's shadow if it has one, and otherwise itself, with a guard that keeps it alive.
pub fn with_code(program: Ptr) -> (Ptr, impl Sized) {
    let known = registry::program(program);
    (
        known.as_ref().map_or(program, |it| it.built(program)),
        known,
    )
}

pub fn install() {
    hook! {
        clCreateProgramWithSource => create::with_source,
        clCreateProgramWithIL => create::with_il,
        clCreateProgramWithBinary => create::with_binary,
        clSetProgramSpecializationConstant => create::specialise,
        clRetainProgram => create::retain,
        clReleaseProgram => create::release,

        clBuildProgram => build::build,
        clCompileProgram => build::compile,
        clLinkProgram => link::link,

        clGetProgramInfo => query::program,
        clGetProgramBuildInfo => query::build,
        clGetContextInfo => query::context,

        clCreateKernel => kernels::create,
        clCreateKernelsInProgram => kernels::create_all,
        clCloneKernel => kernels::clone,
        clRetainKernel => kernels::retain,
        clReleaseKernel => kernels::release,
        clGetKernelInfo => kernels::info,
        clGetKernelArgInfo => kernels::argument,
    }
}
