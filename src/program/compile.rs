//! Running a driver's compiler and linker on a recipe.

use ocl::core::{Context, Program};
use ocl::ffi;

use super::recipe::{ARG_INFO, Given, Recipe, Target};
use super::warnings::Warnings;
use super::{forms, ptx};
use crate::device::Family;
use crate::dump;
use crate::error::{BuildError, Error, Result};
use crate::scratch;
use crate::source::Stage;
use crate::sys::program as sys;

pub(super) struct Compiled {
    pub program: Program,
    pub log: String,
    /// What to store, where that is not the program's own binary.
    pub bitcode: Option<Vec<u8>>,
}

impl Recipe {
    /// Builds it. `to_store` says that its binary will be wanted.
    pub fn compile(&self, context: &Context, to_store: bool) -> Result<Compiled> {
        let mut job = Job {
            recipe: self,
            context,
            to_store,
            arg_info: true,
            log: String::new(),
        };
        let (program, bitcode) = match job.run() {
            Err(Error::Build(failure)) if self.may_blame_arg_info(&failure) => {
                (job.arg_info, job.log) = (false, String::new());
                job.run()?
            }
            made => made?,
        };
        Ok(Compiled {
            program,
            bitcode,
            log: job.log,
        })
    }

    /// Whether a build may have failed for the argument info that we added. NVIDIA's linker
    /// gives out no PTX to mend, and no reason.
    fn may_blame_arg_info(&self, failure: &BuildError) -> bool {
        let is_late =
            failure.code.0 == ffi::CL_LINK_PROGRAM_FAILURE || failure.log.contains("ptxas");
        self.device.family == Family::Nvidia && is_late
    }

    /// Restates a driver's refusal with what its log says.
    pub fn build_error(&self, error: Error, log: &str) -> Error {
        let Error::Api { code, .. } = error else {
            return error;
        };
        let diagnostics = match &self.unit {
            Some(unit) => unit.diagnostics(log),
            None => Vec::new(),
        };
        Error::Build(Box::new(BuildError {
            program: self.name.clone(),
            device: self.device.name.clone(),
            options: self.options(),
            diagnostics,
            log: log.into(),
            code,
        }))
    }
}

struct Job<'a> {
    recipe: &'a Recipe,
    context: &'a Context,
    to_store: bool,
    arg_info: bool,
    log: String,
}

impl Job<'_> {
    fn run(&mut self) -> Result<(Program, Option<Vec<u8>>)> {
        let recipe = self.recipe;
        let separate = recipe.target != Target::Executable
            || !recipe.linked.is_empty()
            || matches!(&recipe.unit, Some(unit) if unit.has_input_headers())
            || (self.to_store && recipe.stores_bitcode());
        let mut objects = Vec::new();
        match self.own(separate)? {
            Some(own) if !separate || recipe.target == Target::Object => return Ok((own, None)),
            Some(own) => objects.push(own),
            None => {}
        }
        // Intel's linker keeps argument info only from objects that it has just compiled.
        if !recipe.linked.is_empty() && recipe.device.family != Family::Intel {
            let log = self.log.clone();
            if let Ok(linked) = self.link_stored(objects.first()) {
                return Ok(linked);
            }
            self.log = log;
        }
        self.add_fresh(&mut objects)?;
        self.link(&mut objects)
    }

    fn link_stored(&mut self, own: Option<&Program>) -> Result<(Program, Option<Vec<u8>>)> {
        let mut objects = Vec::new();
        if let Some(own) = own {
            objects.push(own.clone());
        }
        for part in &self.recipe.linked {
            objects.push(part.object(self.context)?);
        }
        self.link(&mut objects)
    }

    /// Compiles everything that is linked in again, with libraries taken apart.
    fn add_fresh(&self, objects: &mut Vec<Program>) -> Result<()> {
        for part in &self.recipe.linked {
            let mut job = Job {
                recipe: &part.recipe,
                log: String::new(),
                ..*self
            };
            if let Some(own) = job.own(true)? {
                objects.push(own);
            }
            job.add_fresh(objects)?;
        }
        Ok(())
    }

    /// Builds the recipe's own input, or only compiles it.
    fn own(&mut self, only_compile: bool) -> Result<Option<Program>> {
        let (recipe, context) = (self.recipe, self.context);
        let device = recipe.device.handle;
        let stage = match &recipe.unit {
            Some(unit) => unit.stage()?,
            None => Stage::default(),
        };
        let mut flags = recipe.flags.clone();
        flags.retain(|flag| self.arg_info || flag != ARG_INFO);
        let (mut names, mut headers) = (Vec::new(), Vec::new());
        let mut program = match (&recipe.unit, &recipe.given) {
            (Some(_), _) => {
                flags.extend_from_slice(&stage.flags);
                for header in &stage.texts.headers {
                    names.push(&*header.name);
                    headers.push(sys::from_source(context, &[&header.bytes])?);
                }
                let mut salt = String::new();
                match recipe.device.family {
                    _ if !self.needs_salt() => {}
                    // PoCL hashes the text without its comments.
                    Family::Pocl => flags.push(format!("-DOCLKIT_SALT={}", scratch::nonce())),
                    _ => salt = format!("// {}", scratch::nonce()),
                }
                sys::from_source(context, &[&stage.texts.main.bytes, salt.as_bytes()])?
            }
            (_, Some(given)) => self.given(given)?,
            (None, None) => return Ok(None),
        };
        let mut result = match &recipe.given {
            Some(Given::BuiltIn(_)) => Ok(()),
            _ if only_compile => sys::compile(&program, device, &flags.join(" "), &names, &headers),
            _ => {
                flags.extend_from_slice(&recipe.link_flags);
                sys::build(&program, &[device], &flags.join(" "))
            }
        };
        let mut log = stage.restore(&sys::log(&program, device));
        if result.is_err()
            && recipe.device.family == Family::Nvidia
            && let Some((compilers, _assemblers)) = log.split_once("ptxas")
            && let Some(mended) =
                ptx::mend_arg_info(&sys::binary(&program, device).unwrap_or_default())
        {
            // SAFETY: the driver has just made this text, and only argument info differs from it.
            program = unsafe { sys::from_binaries(context, &[(device, mended.as_bytes())]) }?;
            result = sys::build(&program, &[device], &flags.join(" "));
            log = format!("{compilers}{}", sys::log(&program, device));
        }
        let result = (recipe.warnings).apply(recipe.device.family, result, &mut log);
        Ok(Some(self.conclude(result.and(Ok(program)), &log)?))
    }

    /// Whether the driver's own cache must miss, because it could be stale, or
    /// could swallow warnings that an entry has to keep or that fail the build.
    fn needs_salt(&self) -> bool {
        let recipe = self.recipe;
        let warns = match recipe.warnings {
            Warnings::Keep => self.to_store,
            Warnings::Hide => false,
            Warnings::Refuse => true,
        };
        warns || recipe.key.is_err() || recipe.reads_files()
    }

    fn given(&self, given: &Given) -> Result<Program> {
        let (context, device) = (self.context, &self.recipe.device);
        match given {
            Given::BuiltIn(names) => sys::built_in(context, &[device.handle], names),
            // SAFETY: the caller of `ProgramBuilder::binary` vouched for it.
            Given::Binary(bytes) => unsafe {
                forms::from_binaries(context, &[(self.recipe, bytes)])
            },
            Given::Spirv(module) => {
                let old = (device.version < (2, 1)).then_some(device.platform_handle);
                // SAFETY: the recipe checked the device, and the caller of
                // `ProgramBuilder::spirv` vouched for the module.
                let program = unsafe { sys::from_il(context, module, old) }?;
                for (id, value) in &self.recipe.constants {
                    sys::specialise(&program, *id, value)?;
                }
                Ok(program)
            }
        }
    }

    fn link(&mut self, objects: &mut [Program]) -> Result<(Program, Option<Vec<u8>>)> {
        let recipe = self.recipe;
        let mut flags = recipe.link_flags.clone();
        let mut first_log = String::new();
        if recipe.target == Target::Library {
            flags.push("-create-library".into());
        } else if recipe.device.family == Family::Pocl {
            // PoCL needs this at link time too. Intel refuses it there.
            flags.push(ARG_INFO.into());
            if recipe.stores_bitcode() {
                match self.through_bitcode(objects, &mut first_log) {
                    Ok((program, bitcode)) => return Ok((program, Some(bitcode))),
                    Err(error) => log::debug!("{}: no bitcode: {error}", recipe.name),
                }
            }
        }
        forms::make_linkable(self.context, recipe, objects)?;
        let (result, log) = sys::link(
            self.context,
            recipe.device.handle,
            &flags.join(" "),
            objects,
        );
        // PoCL's linker fails without a log, where its builder names the missing function.
        if result.is_err() {
            self.add_log(&first_log);
        }
        Ok((self.conclude(result, &log)?, None))
    }

    /// Finishes the build as a hit will, so that both find the same files in PoCL's own cache.
    fn through_bitcode(&self, objects: &[Program], log: &mut String) -> Result<(Program, Vec<u8>)> {
        let (context, device) = (self.context, self.recipe.device.handle);
        let object = match objects {
            [only] => only.clone(),
            _ => sys::link(context, device, "-create-library", objects).0?,
        };
        let archive = sys::binary(&object, device)?;
        let Some(bitcode) = dump::pocl_bitcode(&archive) else {
            return Err(Error::Invalid("PoCL's archive holds no bitcode".into()));
        };
        // SAFETY: the driver has just made these bytes.
        let program = unsafe { sys::from_binaries(context, &[(device, bitcode)]) }?;
        let result = sys::build(&program, &[device], &self.recipe.options());
        *log = sys::log(&program, device);
        result?;
        Ok((program, bitcode.to_vec()))
    }

    /// Adds a step's log to the job's, and to its error if it failed.
    fn conclude(&mut self, result: Result<Program>, log: &str) -> Result<Program> {
        self.add_log(log);
        result.map_err(|error| self.recipe.build_error(error, &self.log))
    }

    fn add_log(&mut self, log: &str) {
        if !log.trim().is_empty() {
            self.log += &format!("{}\n", log.trim_end());
        }
    }
}
