//! Builds a program for a target, and shows what it became.

use std::{fmt, mem};

use super::backend::Code;
use super::catalogue::Target;
use crate::compiler::{self, Failure, Input, Job, Output};
use crate::dump::{Dump, DumpOptions};
use crate::error::{Diagnostic, Error, Result};
use crate::program::ProgramBuilder;
use crate::source::Unit;

impl ProgramBuilder<()> {
    /// Compiles the program with the target's compiler. The result cannot be launched, and it is
    /// not cached.
    ///
    /// # Errors
    /// [`Error::Build`] if the compiler refuses it, and [`Error::Compiler`] if that crashes or hangs.
    pub fn build_for(&self, target: &Target) -> Result<TargetProgram> {
        let (unit, flags) = self.read()?;
        let request = Request {
            name: self.program_name().into(),
            target: target.clone(),
            unit,
            flags,
        };
        let code = request.compile(&[])?;
        Ok(TargetProgram { request, code })
    }
}

struct Request {
    name: String,
    target: Target,
    unit: Unit,
    flags: Vec<String>,
}

impl Request {
    /// Runs the compiler with these options added, and again by a plainer route after a failure
    /// that may be ours.
    fn compile(&self, more_flags: &[&str]) -> Result<Code> {
        loop {
            let mut stage = self.unit.stage(&self.flags)?;
            let flags = self.flags.iter().chain(&stage.flags).cloned();
            let job = Job {
                flags: flags.chain(more_flags.iter().map(|&f| f.into())).collect(),
                input: Input::Source {
                    text: mem::take(&mut stage.text),
                    headers: mem::take(&mut stage.headers),
                },
                target: compiler::Target::Executable,
                link_flags: Vec::new(),
                linked: Vec::new(),
                bypass_own_cache: true,
                output: Output::Portable,
            };
            let mut result = self.target.backend.compile(self.target.name(), job);
            if let Ok(Code { log, .. }) | Err(Failure::Rejected { log, .. }) = &mut result {
                *log = stage.restore(log);
            }
            if !matches!(&result, Err(Failure::Rejected { log, .. }) if self.unit.fall_back(log)) {
                let (target, options) = (self.target.name(), self.flags.join(" "));
                let place = |log: &str| self.unit.diagnostics(log);
                return result.map_err(|failure| failure.error(&self.name, target, options, place));
            }
        }
    }
}

/// A program that has been compiled for a [`Target`].
pub struct TargetProgram {
    request: Request,
    code: Code,
}

impl TargetProgram {
    /// Its kernels' names, sorted.
    pub fn kernel_names(&self) -> Vec<&str> {
        self.code.kernels.iter().map(String::as_str).collect()
    }

    /// What the compiler said.
    pub fn log(&self) -> &str {
        &self.code.log
    }

    /// The log's warnings, placed in the author's files.
    pub fn diagnostics(&self) -> Vec<Diagnostic> {
        self.request.unit.diagnostics(&self.code.log)
    }

    /// Makes a dump, in memory: each kernel's assembly, registers, spills and local memory.
    pub fn inspect(&self, options: &DumpOptions) -> Result<Dump> {
        let (request, code) = (&self.request, &self.code);
        let backend = &request.target.backend;
        if let Some(name) = (options.kernels.iter()).find(|name| !code.kernels.contains(name)) {
            let (name, kernels) = (name.clone(), code.kernels.clone());
            return Err(Error::NoKernel { name, kernels });
        }
        let file_name = request.name.rsplit(['/', '\\']).next();
        let mut dump = Dump::new(file_name.unwrap_or_default(), options);
        dump.device = Some(request.target.name().into());
        dump.compiler = Some(backend.describe().into());
        dump.defines = request.unit.describe_defines();
        dump.notes.extend(backend.caveat().map(String::from));
        dump.add_build(&request.flags.join(" "), &code.log);
        dump.add_sources("", &request.unit);
        dump.add_binary(&code.binary);
        if let Some(native) = &code.native {
            dump.decode(native);
        }
        let line_options = backend.line_info_options();
        if dump.lacks_lines() && !line_options.is_empty() {
            let twin = request.compile(line_options);
            dump.add_lines(twin.map(|code| code.native.unwrap_or(code.binary)));
        }
        dump.render();
        Ok(dump)
    }
}

impl fmt::Debug for TargetProgram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TargetProgram")
            .field("name", &self.request.name)
            .field("target", &self.request.target)
            .finish_non_exhaustive()
    }
}
