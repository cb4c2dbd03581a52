//! Kernels: their signatures, limits, arguments and launches.

use std::ffi::c_void;
use std::ptr::null;

use ocl::core::{CommandQueue, DeviceId, Kernel, Program};
use ocl::ffi::{self, cl_kernel};

use super::context::{Events, query};
use super::library::newer_functions;
use super::program::c_string;
use super::{check, create, info};
use crate::error::Result;
use crate::signature::{Kind, Param, Signature};

newer_functions! {
    fn clSetKernelArgSVMPointer(kernel: cl_kernel, index: u32, value: *const c_void) -> i32;
    fn clSetKernelExecInfo(kernel: cl_kernel, what: u32, size: usize, value: *const c_void) -> i32;
}

/// What a kernel allows and uses on one device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct WorkGroup {
    /// The most work-items in a group.
    pub max_size: usize,
    /// Groups run best at a multiple of this size.
    pub preferred_multiple: usize,
    /// The kernel's `reqd_work_group_size`, if it has one.
    pub required_size: Option<[usize; 3]>,
    /// Bytes of local memory for each group.
    pub local_memory: u64,
    /// Bytes of private memory for each work-item.
    pub private_memory: u64,
}

/// The sizes of a launch, as the C API takes them. Dimensions that are not in use hold 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Sizes {
    pub dimensions: u32,
    pub global: [usize; 3],
    pub local: Option<[usize; 3]>,
    pub offset: Option<[usize; 3]>,
}

impl Sizes {
    /// The offset, the global size and the local size.
    #[inline]
    pub(super) fn pointers(&self) -> [*const usize; 3] {
        let or_null = |sizes: &Option<[usize; 3]>| sizes.as_ref().map_or(null(), |s| s.as_ptr());
        let global = self.global.as_ptr();
        [or_null(&self.offset), global, or_null(&self.local)]
    }
}

pub(crate) fn new(program: &Program, name: &str) -> Result<Kernel> {
    let name = c_string(name)?;
    // SAFETY: the program is live, the name ends in NUL, and we own the result.
    unsafe {
        let raw = create("clCreateKernel", |code| {
            ffi::clCreateKernel(program.as_ptr(), name.as_ptr(), code)
        })?;
        Ok(Kernel::from_raw_create_ptr(raw))
    }
}

/// Makes another kernel of the same function, with no arguments set.
pub(crate) fn sibling(program: &Program, kernel: &Kernel) -> Result<Kernel> {
    new(program, &name(kernel)?)
}

/// A new reference to the kernel's program. Intel's CPU runtime refuses once all others are gone.
pub(crate) fn program(kernel: &Kernel) -> Result<Program> {
    let raw = query!(clGetKernelInfo(kernel.as_ptr(), ffi::CL_KERNEL_PROGRAM) as ffi::cl_program)?;
    // SAFETY: the kernel keeps its program's object, and we own the reference that we add.
    unsafe {
        check("clRetainProgram", ffi::clRetainProgram(raw))?;
        Ok(Program::from_raw_create_ptr(raw))
    }
}

/// The address of the kernel's context, to compare with others.
pub(crate) fn context(kernel: &Kernel) -> Result<usize> {
    query!(clGetKernelInfo(kernel.as_ptr(), ffi::CL_KERNEL_CONTEXT) as usize)
}

fn name(kernel: &Kernel) -> Result<String> {
    Ok(info!(clGetKernelInfo(
        kernel.as_ptr(),
        ffi::CL_KERNEL_FUNCTION_NAME
    ))?
    .text())
}

pub(crate) fn signature(kernel: &Kernel) -> Result<Signature> {
    let count = query!(clGetKernelInfo(kernel.as_ptr(), ffi::CL_KERNEL_NUM_ARGS) as u32)?;
    let params = (0..count).map(|index| param(kernel, index).unwrap_or_default());
    Ok(Signature {
        name: name(kernel)?,
        params: params.collect(),
    })
}

fn param(kernel: &Kernel, index: u32) -> Result<Param> {
    const CL_KERNEL_ARG_TYPE_PIPE: u64 = 1 << 3;
    let ask = |what| info!(clGetKernelArgInfo(kernel.as_ptr(), index, what));
    let space = ask(ffi::CL_KERNEL_ARG_ADDRESS_QUALIFIER)?.number() as u32;
    let access = ask(ffi::CL_KERNEL_ARG_ACCESS_QUALIFIER)?.number() as u32;
    let qualifiers = ask(ffi::CL_KERNEL_ARG_TYPE_QUALIFIER)?.number();
    let type_name = ask(ffi::CL_KERNEL_ARG_TYPE_NAME)?.text();
    let kind = match space {
        _ if qualifiers & CL_KERNEL_ARG_TYPE_PIPE != 0 => Kind::Pipe,
        _ if access != ffi::CL_KERNEL_ARG_ACCESS_NONE && !type_name.ends_with('*') => Kind::Image,
        ffi::CL_KERNEL_ARG_ADDRESS_GLOBAL => Kind::Global,
        ffi::CL_KERNEL_ARG_ADDRESS_CONSTANT => Kind::Constant,
        ffi::CL_KERNEL_ARG_ADDRESS_LOCAL => Kind::Local,
        ffi::CL_KERNEL_ARG_ADDRESS_PRIVATE => Kind::Value,
        _ => Kind::Unknown,
    };
    Ok(Param {
        kind,
        type_name,
        read_only: match kind {
            Kind::Image => access == ffi::CL_KERNEL_ARG_ACCESS_READ_ONLY,
            _ => qualifiers & ffi::CL_KERNEL_ARG_TYPE_CONST != 0,
        },
        name: ask(ffi::CL_KERNEL_ARG_NAME).unwrap_or_default().text(),
        ..Param::default()
    })
}

pub(crate) fn work_group(kernel: &Kernel, device: DeviceId) -> Result<WorkGroup> {
    let (kernel, device) = (kernel.as_ptr(), device.as_raw());
    let ask = |what| info!(clGetKernelWorkGroupInfo(kernel, device, what));
    Ok(WorkGroup {
        required_size: match *ask(ffi::CL_KERNEL_COMPILE_WORK_GROUP_SIZE)?.words() {
            [x, y, z] if x > 0 => Some([x, y, z]),
            _ => None,
        },
        max_size: ask(ffi::CL_KERNEL_WORK_GROUP_SIZE)?.number() as usize,
        preferred_multiple: ask(ffi::CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE)?.number()
            as usize,
        local_memory: ask(ffi::CL_KERNEL_LOCAL_MEM_SIZE)?.number(),
        private_memory: ask(ffi::CL_KERNEL_PRIVATE_MEM_SIZE)?.number(),
    })
}

/// # Safety
/// `value` must be null or hold `size` bytes, and where the kernel takes a
/// handle, those bytes must be a live handle or zero.
#[inline]
pub(crate) unsafe fn set_arg(
    kernel: &Kernel,
    index: u32,
    size: usize,
    value: *const c_void,
) -> Result<()> {
    // SAFETY: the kernel is live, and the caller vouches for the value.
    let code = unsafe { ffi::clSetKernelArg(kernel.as_ptr(), index, size, value) };
    check("clSetKernelArg", code)
}

/// # Safety
/// The device must have SVM.
#[inline]
pub(crate) unsafe fn set_svm_arg(kernel: &Kernel, index: u32, value: *const c_void) -> Result<()> {
    // SAFETY: the kernel is live, and the pointer is only stored.
    let code = unsafe { clSetKernelArgSVMPointer(kernel.as_ptr(), index, value) }?;
    check("clSetKernelArgSVMPointer", code)
}

/// # Safety
/// The device must have SVM, and each address must be in a live allocation.
pub(crate) unsafe fn set_svm_pointers(kernel: &Kernel, addresses: &[usize]) -> Result<()> {
    const CL_KERNEL_EXEC_INFO_SVM_PTRS: u32 = 0x11B6;
    let (kernel, what) = (kernel.as_ptr(), CL_KERNEL_EXEC_INFO_SVM_PTRS);
    let (size, list) = (size_of_val(addresses), addresses.as_ptr().cast());
    // SAFETY: the kernel is live, and the list holds `size` bytes of pointers.
    let code = unsafe { clSetKernelExecInfo(kernel, what, size, list) }?;
    check("clSetKernelExecInfo", code)
}

/// # Safety
/// As for [`crate::Kernel::launch`].
#[inline]
pub(crate) unsafe fn enqueue(
    queue: &CommandQueue,
    kernel: &Kernel,
    sizes: &Sizes,
    events: Events,
) -> Result<()> {
    let [offset, global, local] = sizes.pointers();
    let (queue, kernel, n) = (queue.as_ptr(), kernel.as_ptr(), sizes.dimensions);
    // SAFETY: the handles are live, the sizes have three items each, the call makes
    // a new event, and the caller vouches for what the kernel does.
    unsafe {
        events.pass_profiled(
            "clEnqueueNDRangeKernel",
            Some(kernel),
            |count, list, done| {
                ffi::clEnqueueNDRangeKernel(
                    queue, kernel, n, offset, global, local, count, list, done,
                )
            },
        )
    }
}
