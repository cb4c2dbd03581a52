//! What a driver says about a program that it has built from source, and might not say about the
//! same program loaded from its binary.

use std::collections::BTreeMap;
use std::ptr::null_mut;

use oclkit::internal::foreign::Call;
use oclkit::ocl::ffi::*;
use serde::{Deserialize, Serialize};

use super::driver;
use crate::entry_points::Ptr;
use crate::info::{self, Answer, ask};
use crate::table::next;

/// Goes into the key. It must change whenever [`Answers`] does.
pub const FORMAT: &str = "answers 1";

const GLOBAL_VARIABLES_SIZE: u32 = 0x1185;
const HAS_CONSTRUCTORS: u32 = 0x116A;
const HAS_DESTRUCTORS: u32 = 0x116B;

const OF_BUILD: [u32; 5] = [
    CL_PROGRAM_BUILD_STATUS,
    CL_PROGRAM_BUILD_OPTIONS,
    CL_PROGRAM_BUILD_LOG,
    CL_PROGRAM_BINARY_TYPE,
    GLOBAL_VARIABLES_SIZE,
];
const OF_PROGRAM: [u32; 4] = [
    CL_PROGRAM_NUM_KERNELS,
    CL_PROGRAM_KERNEL_NAMES,
    HAS_CONSTRUCTORS,
    HAS_DESTRUCTORS,
];
const OF_ARGUMENT: [u32; 5] = [
    CL_KERNEL_ARG_ADDRESS_QUALIFIER,
    CL_KERNEL_ARG_ACCESS_QUALIFIER,
    CL_KERNEL_ARG_TYPE_NAME,
    CL_KERNEL_ARG_TYPE_QUALIFIER,
    CL_KERNEL_ARG_NAME,
];

/// The answers for one device.
#[derive(Serialize, Deserialize)]
pub struct Answers {
    pub build: BTreeMap<u32, Answer>,
    pub program: BTreeMap<u32, Answer>,
    /// In the order of `clCreateKernelsInProgram`. There are none where kernels are slow to make,
    /// and the shadow's kernels then answer for themselves.
    pub kernels: Vec<KernelAnswers>,
    /// Whether the call's callback came on another thread.
    pub calls_back_later: bool,
}

#[derive(Serialize, Deserialize)]
pub struct KernelAnswers {
    pub name: Vec<u8>,
    pub attributes: Answer,
    /// For each argument, and for one too many: the five questions, and a wrong one.
    arguments: Vec<[Answer; 6]>,
}

impl Answers {
    /// Asks about a built program. There are no answers for an executable without kernels, as
    /// drivers differ too much over those.
    ///
    /// # Safety
    /// The program must be live.
    pub unsafe fn of(
        program: Ptr,
        call: &Call,
        of_build: impl Fn(u32) -> Answer,
        calls_back_later: bool,
    ) -> Option<Self> {
        let mut answers = Self {
            build: OF_BUILD.map(|what| (what, of_build(what))).into(),
            program: BTreeMap::new(),
            kernels: Vec::new(),
            calls_back_later,
        };
        if !call.makes_executable() {
            return Some(answers);
        }
        // SAFETY: the caller vouches for the program.
        unsafe {
            let count = info::handles(ask!(clGetProgramInfo(program, CL_PROGRAM_NUM_KERNELS)));
            let count = count.first().filter(|n| !n.is_null())?.addr();
            if !call.kernels_are_slow_to_make() {
                answers.kernels = KernelAnswers::of_all(program, count)?;
            }
            answers.program =
                (OF_PROGRAM.map(|it| (it, ask!(clGetProgramInfo(program, it))))).into();
        }
        Some(answers)
    }

    /// Builds the call's source afresh, and asks about its kernels.
    ///
    /// # Safety
    /// The call's context must be live.
    pub unsafe fn of_plain_build(call: &Call) -> Option<Self> {
        // SAFETY: the context is live, and the program is new.
        unsafe {
            // Without `-w` a driver might print its count of the warnings again.
            let program = driver::remake(call, "-w ")?;
            Self::of(program.handle(), call, |_| Ok(Vec::new()), false)
        }
    }

    pub fn copy_attributes(&mut self, from: &Self) {
        for kernel in &mut self.kernels {
            if let Some(twin) = from.kernels.iter().find(|it| it.name == kernel.name) {
                kernel.attributes = twin.attributes.clone();
            }
        }
    }

    pub fn has_global_variables(&self) -> bool {
        let size = self.build.get(&GLOBAL_VARIABLES_SIZE);
        matches!(size, Some(Ok(bytes)) if bytes.iter().any(|&byte| byte != 0))
    }

    /// The place of a live kernel among [`Self::kernels`].
    pub unsafe fn index_of(&self, kernel: Ptr) -> Option<usize> {
        // SAFETY: the caller's promise is the same.
        let name = unsafe { ask!(clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME)) }.ok()?;
        self.kernels.iter().position(|own| own.name == name)
    }
}

impl KernelAnswers {
    /// Asks about each kernel of a live program that has `count` of them.
    unsafe fn of_all(program: Ptr, count: usize) -> Option<Vec<Self>> {
        let mut kernels: Vec<Ptr> = vec![null_mut(); count];
        let (room, list) = (count as u32, kernels.as_mut_ptr().cast());
        // SAFETY: the list has that much room, and each kernel is live until it is released here.
        unsafe {
            info::check(next::clCreateKernelsInProgram(
                program,
                room,
                list,
                null_mut(),
            ))
            .ok()?;
            let each = kernels.iter().map(|&it| Self::of(it)).collect();
            for kernel in kernels {
                next::clReleaseKernel(kernel);
            }
            each
        }
    }

    unsafe fn of(kernel: Ptr) -> Option<Self> {
        // SAFETY: the caller vouches for the kernel.
        unsafe {
            let count = info::number(ask!(clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS)))?;
            let argument = |index| {
                let what = |at| OF_ARGUMENT.get(at).copied().unwrap_or_default();
                std::array::from_fn(|at| ask!(clGetKernelArgInfo(kernel, index, what(at))))
            };
            Some(Self {
                name: ask!(clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME)).ok()?,
                attributes: ask!(clGetKernelInfo(kernel, CL_KERNEL_ATTRIBUTES)),
                arguments: (0..=count).map(argument).collect(),
            })
        }
    }

    pub fn argument(&self, index: u32, what: u32) -> Option<&Answer> {
        let answers = (self.arguments.get(index as usize)).or(self.arguments.last())?;
        answers.get(OF_ARGUMENT.iter().take_while(|&&own| own != what).count())
    }
}
