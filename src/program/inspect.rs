//! Gathers what a dump needs from a program and its driver.

use std::path::{Path, PathBuf};

use super::executable::Program;
use super::obtain::{self, Place};
use super::request::Request;
use crate::cache::Binaries;
use crate::compiler::{self, Artifacts, Input, Job, Output, Target};
use crate::dump::{self, Dump, DumpOptions, KernelDump};
use crate::error::{Error, Result};
use crate::sys;

impl Program {
    /// Writes the source, binary, intermediate code and each kernel's assembly,
    /// into one folder under `folder` for each device. Returns those folders.
    ///
    /// What a missing tool leaves out is logged, and noted in `manifest.json`.
    pub fn dump(&self, folder: impl AsRef<Path>) -> Result<Vec<PathBuf>> {
        let write = |dump: Dump| {
            for note in &dump.notes {
                log::warn!("{}: {note}", dump.name);
            }
            dump.write(&folder)
        };
        let dumps = self.inspect(&DumpOptions::default())?;
        dumps.into_iter().map(write).collect()
    }

    /// Makes a dump for each device, in memory.
    pub fn inspect(&self, options: &DumpOptions) -> Result<Vec<Dump>> {
        let mut options = options.clone();
        for name in &mut options.kernels {
            name.clone_from(&self.find(name)?.in_driver);
        }
        let inspect = |index| self.inspect_device(index, &options);
        (0..self.0.requests.len()).map(inspect).collect()
    }

    /// Obeys `OCLKIT_DUMP_DIR`. A failed dump never fails the build.
    pub(super) fn dump_if_asked(&self) {
        if let Some(folder) = &self.0.cl.settings().dump_dir
            && let Err(error) = self.dump(folder)
        {
            log::warn!("{} was not dumped: {error}", self.name());
        }
    }

    fn inspect_device(&self, index: usize, options: &DumpOptions) -> Result<Dump> {
        let (request, program) = (&self.0.requests[index], self.as_ocl()?);
        let mut dump = Dump::new(request.file_name(), options);
        dump.device = Some(request.device.name.clone());
        dump.defines = request.unit.iter().map(|u| u.describe_defines()).collect();
        dump.add_file(dump::OPTIONS, (request.options() + "\n").as_bytes());
        dump.add_file("build.log", self.builds()[index].metadata.log.as_bytes());
        add_sources(request, "", &mut dump);

        let code = (self.artifacts(request, program)).and_then(|a| code(request, a, &mut dump));
        let Binaries { portable, native } = dump.or_note(code).unwrap_or_default();
        dump.add_binary(&portable);
        if let Some(native) = native {
            dump.decode(&native);
        }
        if !options.no_source_lines
            && dump.lacks_lines()
            && let Err(error) = self.add_lines(request, &mut dump)
        {
            dump.note(format!("there are no source lines: {error}"));
        }
        for name in &self.0.kernels {
            if let Some(record) = dump.kernel(&name.in_driver) {
                let added = add_limits(request, program, record);
                dump.or_note(added);
            }
        }
        for record in &mut dump.kernels {
            if let Ok(name) = self.find(&record.name) {
                record.name.clone_from(&name.in_source);
            }
        }
        dump.kernels.sort_by(|a, b| a.name.cmp(&b.name));
        dump.render();
        Ok(dump)
    }

    /// The program's binaries, with the native form if the driver has one.
    fn artifacts(&self, request: &Request, program: &ocl::Program) -> Result<Artifacts> {
        let (cl, device) = (&self.0.cl, &request.device);
        let stored = request
            .key
            .as_ref()
            .ok()
            .and_then(|key| cl.cache().get(key));
        let binaries = match stored {
            Some(entry) => entry.binaries,
            None => {
                let mut names = self.0.kernels.iter().map(|name| &name.in_driver);
                names.try_for_each(|name| compiler::check_kernel_name(device, name))?;
                Binaries::portable(sys::program::binary(program, device.handle)?)
            }
        };
        if binaries.native.is_some() || device.toolchain.native.is_none() {
            return Ok(Artifacts::from(binaries));
        }
        let job = Job {
            target: Target::Executable,
            input: Input::Binary(binaries.portable),
            flags: request.flags.clone(),
            link_flags: request.link_flags.clone(),
            linked: Vec::new(),
            bypass_own_cache: false,
            output: Output::Native,
        };
        let made = obtain::run(cl, request, job, Place::ANYWHERE);
        Ok(made.map_err(|failure| request.error(failure))?.1)
    }

    /// Builds the program again with source lines, where the driver can.
    fn add_lines(&self, request: &Request, dump: &mut Dump) -> Result<()> {
        let options = request.device.toolchain.line_info_options;
        if options.is_empty() || request.unit.is_none() {
            return Ok(());
        }
        let mut twin = request.clone();
        twin.flags.extend(options.iter().map(|&flag| flag.into()));
        if request.device.workarounds.own_cache_breaks_debug_info {
            twin.key = Err("a request without a key bypasses the driver's own cache".into());
        }
        let (_, artifacts) =
            obtain::compile(&self.0.cl, &twin, || Output::Native, Place::ANYWHERE)?;
        let Binaries { portable, native } = code(&twin, artifacts, dump)?;
        dump.add_lines(&native.unwrap_or(portable));
        Ok(())
    }
}

/// What a dump shows: the binary that the driver gives out, and the machine code that runs if
/// that binary does not hold it.
fn code(request: &Request, artifacts: Artifacts, dump: &mut Dump) -> Result<Binaries> {
    let toolchain = &request.device.toolchain;
    let Binaries { portable, native } = artifacts.binaries.map_err(Error::Driver)?;
    let why = artifacts.no_native.unwrap_or_default();
    Ok(
        match (toolchain.native, native, toolchain.approximate_native) {
            (Some(form), Some(native), _) if !form.is_free => Binaries::portable(native),
            (Some(_), None, Some((assemble, caveat))) => {
                let native = assemble(&portable, &request.options(), request.device.uuid).ok();
                // The binary may be machine code already, if the caller gave it.
                if native.is_some() || request.unit.is_some() {
                    dump.note(format!("{caveat}: {why}"));
                }
                Binaries { portable, native }
            }
            (Some(_), None, None) => {
                dump.note(format!("there is no machine code: {why}"));
                Binaries::portable(portable)
            }
            (_, native, _) => Binaries { portable, native },
        },
    )
}

fn add_sources(request: &Request, prefix: &str, dump: &mut Dump) {
    if let Some(unit) = &request.unit {
        let texts = unit.expanded();
        dump.add_source(format!("{prefix}source.cl"), &texts.main.bytes);
        for header in &texts.headers {
            dump.add_source(format!("{prefix}{}", header.name), &header.bytes);
        }
    }
    for (index, linked) in request.linked.iter().enumerate() {
        add_sources(&linked.request, &format!("{prefix}linked{index}-"), dump);
    }
}

/// Adds what the driver says about a kernel.
fn add_limits(request: &Request, program: &ocl::Program, record: &mut KernelDump) -> Result<()> {
    let (kernel, device) = (sys::kernel::new(program, &record.name)?, &request.device);
    let group = sys::kernel::work_group(&kernel, device.handle)?;
    record.max_work_group = Some(group.max_size as u64);
    record.work_group_multiple = Some(group.preferred_multiple as u64);
    record.required_work_group = group.required_size.map(|size| size.map(|n| n as u64));
    record.local_bytes =
        (!device.workarounds.reports_no_local_memory).then_some(group.local_memory);
    if !device.workarounds.reports_fixed_private_memory {
        record.private_bytes = record.private_bytes.or(Some(group.private_memory));
    }
    Ok(())
}
