//! How a program's last build, compile or link ended.

use std::sync::{Arc, OnceLock};

use oclkit::internal::foreign::Call;
use oclkit::ocl::ffi::*;

use super::answers::Answers;
use super::driver::{self, Owned};
use crate::entry_points::Ptr;
use crate::info::{self, Answer, ask};

pub struct Outcome {
    pub call: Arc<Call>,
    /// The program that has the code, if the application's does not. After a link that hit, the
    /// application holds the loaded program itself.
    pub shadow: Option<Owned>,
    /// One for each of the call's devices if it was skipped, and otherwise none.
    pub answers: Vec<Answers>,
    /// The driver's binaries, where the shadow would give out others.
    pub binaries: Option<Vec<Vec<u8>>>,
    /// An option of ours that the driver was given.
    pub salt: Option<String>,
    /// The answers about a plain build of the same source, once they have been needed.
    pub plain: OnceLock<Option<Answers>>,
}

impl Outcome {
    /// The driver has made the call on the application's program.
    pub fn of_driver(call: Arc<Call>) -> Self {
        Self {
            call,
            shadow: None,
            answers: Vec::new(),
            binaries: None,
            salt: None,
            plain: OnceLock::new(),
        }
    }

    pub fn was_skipped(&self) -> bool {
        !self.answers.is_empty()
    }

    /// The program that has the code.
    pub fn built(&self, program: Ptr) -> Ptr {
        self.shadow.as_ref().map_or(program, Owned::handle)
    }

    /// Makes a call about kernels on the program that has them. An object or a library has none,
    /// and drivers say so in other ways, or crash, if it was loaded. So it is made afresh.
    ///
    /// # Safety
    /// The program must be live.
    pub unsafe fn for_kernels<T>(&self, program: Ptr, call: impl FnOnce(Ptr) -> T) -> T {
        let is_loaded_object = self.was_skipped() && !self.call.makes_executable();
        // SAFETY: the program's context is live.
        let fresh = is_loaded_object
            .then(|| unsafe { driver::remake(&self.call, "") })
            .flatten();
        call(fresh.as_ref().map_or(self.built(program), Owned::handle))
    }

    /// Answers that have the kernels' attributes, if the call was skipped. Drivers tell those only
    /// for a program that they have built from source, which one built in two steps never was.
    ///
    /// # Safety
    /// The call's context must be live.
    pub unsafe fn with_attributes(&self) -> Option<&Answers> {
        let stored = self.answers.first()?;
        if !self.call.builds_in_two_steps() {
            return Some(stored);
        }
        // SAFETY: the caller vouches for the context.
        let build = || unsafe { Answers::of_plain_build(&self.call) };
        self.plain.get_or_init(build).as_ref().or(Some(stored))
    }

    /// Our answer to `clGetProgramBuildInfo`, where the driver's will not do.
    ///
    /// # Safety
    /// The program must be live.
    pub unsafe fn build_info(&self, program: Ptr, device: Ptr, what: u32) -> Option<Answer> {
        // SAFETY: the caller vouches for the program, and the driver judges the device.
        let index = unsafe { self.index_of(program, device) }?;
        if let Some(answers) = self.answers.get(index) {
            return answers.build.get(&what).cloned();
        }
        // A build that failed in its first step would look like a failed compile.
        if what == CL_PROGRAM_BINARY_TYPE && self.call.builds_in_two_steps() {
            // SAFETY: the program is live, and the device is one of its own.
            let kind = info::number(unsafe { ask!(clGetProgramBuildInfo(program, device, what)) });
            let executable = (CL_PROGRAM_BINARY_TYPE_EXECUTABLE as u32).to_ne_bytes();
            let is_object = kind == Some(CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT as u32);
            return is_object.then(|| Ok(executable.into()));
        }
        let is_text = matches!(what, CL_PROGRAM_BUILD_LOG | CL_PROGRAM_BUILD_OPTIONS);
        let salt = self.salt.as_ref().filter(|_| is_text)?;
        // SAFETY: the program is live, and the device is one of its own.
        let text = unsafe { ask!(clGetProgramBuildInfo(program, device, what)) };
        // A driver may have trimmed the blank after it.
        Some(text.map(|text| without(without(text, salt), salt.trim_end())))
    }

    /// The device's place among the call's. Some drivers build for a device's sub-devices too, and
    /// such a one has its parent's place.
    ///
    /// # Safety
    /// The program must be live.
    unsafe fn index_of(&self, program: Ptr, mut device: Ptr) -> Option<usize> {
        let devices = self.call.devices();
        while !devices.contains(&device) {
            // SAFETY: a device for which the driver has built a live program is live.
            unsafe {
                driver::status(self.built(program), device).filter(|&it| it == CL_BUILD_SUCCESS)?;
                let parent = info::handles(ask!(clGetDeviceInfo(device, CL_DEVICE_PARENT_DEVICE)));
                device = *parent.first().filter(|parent| !parent.is_null())?;
            }
        }
        devices.iter().position(|&own| own == device)
    }

    /// What the application gets from `clGetProgramBuildInfo`.
    ///
    /// # Safety
    /// The program must be live, and the device one of its own.
    pub unsafe fn ask(&self, program: Ptr, device: Ptr, what: u32) -> Answer {
        // SAFETY: the caller's promise is the same.
        unsafe {
            (self.build_info(program, device, what))
                .unwrap_or_else(|| ask!(clGetProgramBuildInfo(program, device, what)))
        }
    }
}

fn without(mut text: Vec<u8>, part: &str) -> Vec<u8> {
    while let Some(start) = memchr::memmem::find(&text, part.as_bytes()) {
        text.drain(start..start + part.len());
    }
    text
}
