//! The calls that take a job to a built program: one `clBuildProgram`, or compiles and a link.

use ocl::core::{Context, Program};
use ocl::ffi;

use super::binary;
use super::job::{ARG_INFO, Failure, Input, Job, Output, Target, option_string};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::scratch;
use crate::sys::{self, program as api};

/// What the steps made.
pub(super) struct Built {
    pub program: Program,
    pub log: String,
    /// What to store in place of the program's own binary.
    pub bitcode: Option<Vec<u8>>,
}

pub(super) fn build(context: &Context, device: &Device, job: &Job) -> Result<Built, Failure> {
    let attempt = |arg_info| {
        let mut steps = Steps {
            context,
            device,
            job,
            arg_info,
            log: String::new(),
        };
        let (program, bitcode) = steps.run()?;
        Ok(Built {
            program,
            bitcode,
            log: steps.log,
        })
    };
    let first = attempt(true);
    // A link that fails on argument info gives out no binary to repair, and no reason.
    match (&first, device.workarounds.arg_info_breaks_build) {
        (Err(Failure::Rejected { code, log }), Some(repair))
            if code.0 == ffi::CL_LINK_PROGRAM_FAILURE || (repair.split_log)(log).is_some() =>
        {
            attempt(false)
        }
        _ => first,
    }
}

/// The options of each object in a job, and in all that it links.
fn flags_of_objects(job: &Job) -> Vec<&[String]> {
    let own = (!matches!(job.input, Input::None)).then_some(&job.flags[..]);
    let linked = job.linked.iter().flat_map(|l| flags_of_objects(&l.job));
    own.into_iter().chain(linked).collect()
}

#[derive(Clone, Copy, PartialEq)]
enum Stop {
    AtObject,
    AtExecutable,
}

#[derive(Clone)]
struct Steps<'a> {
    context: &'a Context,
    device: &'a Device,
    job: &'a Job,
    /// Whether to pass the job's [`ARG_INFO`] on.
    arg_info: bool,
    log: String,
}

impl Steps<'_> {
    fn run(&mut self) -> Result<(Program, Option<Vec<u8>>), Failure> {
        let job = self.job;
        let has_headers =
            matches!(&job.input, Input::Source { headers, .. } if !headers.is_empty());
        if job.target == Target::Object {
            return Ok((self.compile(Stop::AtObject)?, None));
        } else if job.target == Target::Library || has_headers || !job.linked.is_empty() {
            return self.compile_and_link();
        }
        let is_compiled = matches!(job.input, Input::Source { .. } | Input::Spirv { .. });
        let prefers_bitcode = self.device.workarounds.binary_is_slow_to_get.is_some();
        if is_compiled && prefers_bitcode && job.output > Output::Program {
            let object = self.compile(Stop::AtObject);
            match object.and_then(|object| self.link(vec![object])) {
                Ok(built) => return Ok(built),
                Err(Failure::Rejected { code, log })
                    if code.0 == ffi::CL_COMPILE_PROGRAM_FAILURE && !log.is_empty() =>
                {
                    return Err(Failure::Rejected { code, log });
                }
                // The route is only ours, so the plain one has the last word.
                Err(_) => self.log.clear(),
            }
        }
        Ok((self.compile(Stop::AtExecutable)?, None))
    }

    fn compile_and_link(&mut self) -> Result<(Program, Option<Vec<u8>>), Failure> {
        let mut objects = Vec::from_iter(self.own_object()?);
        if !self.job.linked.is_empty() && !self.device.workarounds.loaded_objects_lose_arg_info {
            let mut trial = self.clone();
            if let Ok(linked) = trial.link_with_stored(objects.clone()) {
                self.log = trial.log;
                return Ok(linked);
            }
        }
        self.compile_linked(&mut objects)?;
        self.link(objects)
    }

    fn own_object(&mut self) -> Result<Option<Program>, Failure> {
        let has_input = !matches!(self.job.input, Input::None);
        has_input.then(|| self.compile(Stop::AtObject)).transpose()
    }

    fn link_with_stored(
        &mut self,
        mut objects: Vec<Program>,
    ) -> Result<(Program, Option<Vec<u8>>), Failure> {
        for linked in &self.job.linked {
            objects.push(self.load_object(&linked.binary)?);
        }
        self.link(objects)
    }

    /// Compiles all that is linked in again, with libraries taken apart into their objects.
    fn compile_linked(&self, objects: &mut Vec<Program>) -> Result<(), Failure> {
        for linked in &self.job.linked {
            let mut steps = Steps {
                job: &linked.job,
                log: String::new(),
                ..*self
            };
            objects.extend(steps.own_object()?);
            steps.compile_linked(objects)?;
        }
        Ok(())
    }

    /// Compiles the job's own input.
    fn compile(&mut self, stop: Stop) -> Result<Program, Failure> {
        let (job, device, workarounds) = (self.job, self.device.handle, &self.device.workarounds);
        let mut flags = job.flags.clone();
        flags.retain(|flag| self.arg_info || flag != ARG_INFO);
        if stop == Stop::AtExecutable {
            flags.extend_from_slice(&job.link_flags);
        }
        let mut program = self.create(&mut flags)?;
        let options = option_string(self.device, &flags);
        let mut result = match (&job.input, stop) {
            (Input::BuiltIn(_), _) => Ok(()),
            (_, Stop::AtObject) => api::compile(&program, device, &options, &self.headers()?),
            (_, Stop::AtExecutable) => api::build(&program, &[device], &options),
        };
        let mut log = api::log(&program, device);
        if result.is_err()
            && let Some(fix) = workarounds.arg_info_breaks_build
            && let Some((compilers_log, _)) = (fix.split_log)(&log)
            && let Some(repaired) = (fix.repair)(&api::binary(&program, device).unwrap_or_default())
        {
            program = self.load(repaired.as_bytes())?;
            result = api::build(&program, &[device], &options);
            log = format!("{compilers_log}{}", api::log(&program, device));
        }
        if (workarounds.warning_options_stick).is_some_and(|apply| apply(&flags, &mut log)) {
            result = result.and(sys::check("clBuildProgram", ffi::CL_BUILD_PROGRAM_FAILURE));
        }
        self.conclude(result.map(|()| program), &log)
    }

    /// Gives the input to the driver. To bypass the driver's own cache it adds a random comment
    /// to a source, or a random define to the flags.
    fn create(&self, flags: &mut Vec<String>) -> Result<Program> {
        let (context, device) = (self.context, self.device);
        match &self.job.input {
            Input::Source { text, .. } => {
                let mut comment = String::new();
                if self.job.bypass_own_cache && device.workarounds.own_cache_ignores_comments {
                    flags.push(format!("-DOCLKIT_SALT={}", scratch::nonce()));
                } else if self.job.bypass_own_cache {
                    comment = format!("// {}\n", scratch::nonce());
                }
                api::from_source(context, &[text, comment.as_bytes()])
            }
            Input::Spirv { module, constants } => {
                let by_extension = (device.version < (2, 1)).then_some(device.platform_handle);
                // SAFETY: the device takes SPIR-V, and the caller of `ProgramBuilder::spirv`
                // vouched for the module.
                let program = unsafe { api::from_il(context, module, by_extension) }?;
                for (id, value) in constants {
                    api::specialise(&program, *id, value)?;
                }
                Ok(program)
            }
            Input::Binary(binary) => self.load(binary),
            Input::BuiltIn(names) => api::built_in(context, &[device.handle], names),
            Input::None => Err(Error::Invalid("the program has no source".into())),
        }
    }

    fn headers(&self) -> Result<Vec<(&str, Program)>> {
        let Input::Source { headers, .. } = &self.job.input else {
            return Ok(Vec::new());
        };
        (headers.iter())
            .map(|(name, text)| Ok((name.as_str(), api::from_source(self.context, &[text])?)))
            .collect()
    }

    fn load(&self, binary: &[u8]) -> Result<Program> {
        // SAFETY: a job's binaries are the driver's own, fresh or verified by a checksum, or
        // else the caller of `ProgramBuilder::binary` vouched for them.
        unsafe { binary::create(self.context, &[(self.device, binary)]) }
    }

    /// Makes an input for the linker from the binary of an object or a library.
    fn load_object(&self, binary: &[u8]) -> Result<Program> {
        let Some(module) = (self.device.workarounds.spirv_of_object).and_then(|read| read(binary))
        else {
            return self.load(binary);
        };
        // SAFETY: the device takes SPIR-V, and the module is its driver's own.
        let object = unsafe { api::from_il(self.context, &module, None) }?;
        match api::compile(&object, self.device.handle, "", &[]) {
            Ok(()) => Ok(object),
            // A compile validates the module, which loading does not.
            Err(error) => {
                log::debug!("{error}: {}", api::log(&object, self.device.handle));
                self.load(binary)
            }
        }
    }

    fn link(&mut self, mut objects: Vec<Program>) -> Result<(Program, Option<Vec<u8>>), Failure> {
        let (device, workarounds) = (self.device.handle, &self.device.workarounds);
        let mut flags = self.job.link_flags.clone();
        if self.job.target == Target::Library {
            flags.push("-create-library".into());
        } else if workarounds.link_loses_arg_info {
            flags.push(ARG_INFO.into());
        } else if let Some(options_to_repeat) = workarounds.link_forgets_options {
            flags.extend(options_to_repeat(&flags_of_objects(self.job)));
        }
        // The log of this attempt names a missing function, where PoCL's linker leaves none.
        let first_log = match self.finish_from_bitcode(&objects) {
            Ok(built) => return Ok(built),
            Err(Failure::Rejected { log, .. }) => log,
            Err(_) => String::new(),
        };
        if let (Some(equalise), 2..) = (workarounds.link_needs_equal_versions, objects.len()) {
            let binaries = objects.iter().map(|object| api::binary(object, device));
            let mut binaries = binaries.collect::<Result<Vec<_>>>()?;
            equalise(&mut binaries);
            objects =
                (binaries.iter().map(|binary| self.load_object(binary))).collect::<Result<_>>()?;
        }
        let options = option_string(self.device, &flags);
        let (result, log) = api::link(self.context, device, &options, &objects);
        if result.is_err() {
            self.add_log(&first_log);
        }
        Ok((self.conclude(result, &log)?, None))
    }

    /// Builds the objects' bitcode as a hit will, so that both use the same files in the
    /// driver's own cache.
    fn finish_from_bitcode(
        &self,
        objects: &[Program],
    ) -> Result<(Program, Option<Vec<u8>>), Failure> {
        let (job, device) = (self.job, self.device.handle);
        let missing = || Error::Driver("the driver gives out no bitcode".into());
        let read = (self.device.workarounds.binary_is_slow_to_get)
            .filter(|_| job.target == Target::Executable)
            .ok_or_else(missing)?;
        let archive = match objects {
            [only] => api::binary(only, device)?,
            _ => {
                let library = api::link(self.context, device, "-create-library", objects).0?;
                api::binary(&library, device)?
            }
        };
        let bitcode = read(&archive).ok_or_else(missing)?;
        let options = option_string(self.device, job.flags.iter().chain(&job.link_flags));
        // SAFETY: the driver has just made these bytes.
        let program = unsafe { binary::load(self.context, &[(self.device, bitcode)], &[options]) }?;
        Ok((program, Some(bitcode.to_vec())))
    }

    /// Adds a step's log to the job's, and to its error if it failed.
    fn conclude(&mut self, result: Result<Program>, log: &str) -> Result<Program, Failure> {
        self.add_log(log);
        result.map_err(|error| Failure::with_log(error, &self.log))
    }

    fn add_log(&mut self, log: &str) {
        if !log.trim().is_empty() {
            self.log += &format!("{}\n", log.trim_end());
        }
    }
}
