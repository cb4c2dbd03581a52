//! Gathers what a dump needs from a program and its driver.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::executable::Program;
use super::obtain::{self, Place};
use super::request::Request;
use crate::cache::Binaries;
use crate::compiler::{self, Artifacts, Input, Job, Output, Target};
use crate::device::Device;
use crate::dump::{Dump, DumpOptions, KernelDump};
use crate::error::{Error, Result};
use crate::sync::lock;
use crate::sys::kernel::WorkGroup;
use crate::{env, sys, worker};

impl Program {
    /// Writes the source, binary, intermediate code and each kernel's assembly,
    /// into one folder under `folder` for each device. Returns those folders.
    ///
    /// What a missing tool leaves out is logged once, and noted in each `manifest.json`.
    pub fn dump(&self, folder: impl AsRef<Path>) -> Result<Vec<PathBuf>> {
        static LOGGED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
        let write = |dump: Dump| {
            for note in &dump.notes {
                if lock(&LOGGED).insert(note.clone()) {
                    log::warn!("{}: {note}", dump.name);
                }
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
        dump.add_build(&request.options(), &self.builds()[index].metadata.log);
        add_sources(request, "", &mut dump);

        let mut limits = Vec::new();
        let names = self.0.kernels.iter().map(|name| &name.in_driver);
        let chosen: Vec<_> = names.filter(|name| dump.kernel(name).is_some()).collect();
        if self.may_inspect_kernels(&request.device, chosen.len()) {
            for name in chosen {
                let kernel = sys::kernel::new(program, name);
                let group = kernel.and_then(|k| sys::kernel::work_group(&k, request.device.handle));
                limits.extend(dump.or_note(group).map(|group| (name, group)));
            }
        }
        let sizes = known_sizes(&limits, options, &request.device)?;
        let artifacts = match self.specialise(request, &sizes) {
            Some(Ok(artifacts)) => {
                dump.specialised = sizes;
                Ok(artifacts)
            }
            failed => {
                if let Some(Err(error)) = failed {
                    dump.note(format!("there are no specialised copies: {error}"));
                }
                self.artifacts(request, program)
            }
        };
        let code = artifacts.and_then(|artifacts| code(request, artifacts, &mut dump));
        let Binaries { portable, native } = dump.or_note(code).unwrap_or_default();
        dump.add_binary(&portable);
        if let Some(native) = native {
            dump.decode(&native);
        }
        self.add_printed_code(request, &mut dump);
        let line_options = request.device.toolchain.line_info_options;
        if dump.lacks_lines() && !line_options.is_empty() && request.unit.is_some() {
            let binary = self.with_lines(request, &mut dump);
            dump.add_lines(binary);
        }
        for (name, group) in limits {
            if let Some(record) = dump.kernel(name) {
                add_limits(group, &request.device, record);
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
        let binaries = match obtain::entry(cl, request) {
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

    /// Builds the program again with a copy of each kernel for these work-group sizes. Returns
    /// `None` if the driver makes no such copies, or the user has asked it for some already.
    fn specialise(&self, request: &Request, sizes: &Sizes) -> Option<Result<Artifacts>> {
        let distinct = Vec::from_iter(BTreeSet::from_iter(sizes.values().copied()));
        let (name, value) = request.device.toolchain.specialise?(&distinct);
        if sizes.is_empty() || worker::capacity() == 0 || env::text(name).is_some() {
            return None;
        }
        Some(self.rebuild(request, Place::WorkerWith(&[(name, &value)])))
    }

    /// Builds the program again to read the machine code, where the driver only prints that.
    fn add_printed_code(&self, request: &Request, dump: &mut Dump) {
        let variables = request.device.toolchain.print_code;
        if variables.is_empty() || dump.kernels.is_empty() {
            return;
        }
        match self.rebuild(request, Place::WorkerWith(variables)) {
            Ok(artifacts) => dump.add_printed_code(&artifacts.log),
            Err(error) => dump.note(format!("there is no machine code: {error}")),
        }
    }

    /// Builds the program again with source lines, and returns its machine code.
    fn with_lines(&self, request: &Request, dump: &mut Dump) -> Result<Vec<u8>> {
        let mut twin = request.clone();
        let options = request.device.toolchain.line_info_options;
        twin.flags.extend(options.iter().map(|&flag| flag.into()));
        if request.device.workarounds.own_cache_breaks_debug_info {
            twin.key = Err("a request without a key bypasses the driver's own cache".into());
        }
        let artifacts = (self.specialise(&twin, &dump.specialised))
            .unwrap_or_else(|| self.rebuild(&twin, Place::ANYWHERE))?;
        let Binaries { portable, native } = code(&twin, artifacts, dump)?;
        Ok(native.unwrap_or(portable))
    }

    fn rebuild(&self, request: &Request, place: Place) -> Result<Artifacts> {
        Ok(obtain::compile(&self.0.cl, request, || Output::Native, place)?.1)
    }
}

/// The work-group size with which each kernel is launched, by the kernel's name.
type Sizes = BTreeMap<String, [u64; 3]>;

/// The size that each kernel requires, or else the one in the options.
fn known_sizes(
    limits: &[(&String, WorkGroup)],
    options: &DumpOptions,
    device: &Device,
) -> Result<Sizes> {
    let max = device.max_work_group_size;
    let fits = |size: &[usize; 3]| {
        let count = size.iter().copied().fold(1, usize::saturating_mul);
        (1..=max).contains(&count)
    };
    if let Some([x, y, z]) = options.work_group.filter(|size| !fits(size)) {
        return Err(Error::Invalid(format!(
            "a work-group of {x}x{y}x{z} must have from 1 to {max} work-items on {}",
            device.name
        )));
    }
    let sizes = limits.iter().filter_map(|(name, group)| {
        let size = group.required_size.or(options.work_group).filter(fits)?;
        Some((name.to_string(), size.map(|n| n as u64)))
    });
    Ok(sizes.collect())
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
        dump.add_sources(prefix, unit);
    }
    for (index, linked) in request.linked.iter().enumerate() {
        add_sources(&linked.request, &format!("{prefix}linked{index}-"), dump);
    }
}

/// Adds what the driver says about a kernel. A zero may only mean that it does not know, so that
/// replaces no figure from the binary.
fn add_limits(group: WorkGroup, device: &Device, record: &mut KernelDump) {
    let known = |answer: u64| (answer > 0).then_some(answer);
    let required = group.required_size.map(|size| size.map(|n| n as u64));
    record.required_work_group = required.or(record.required_work_group);
    record.max_work_group = known(group.max_size as u64).or(record.max_work_group);
    record.work_group_multiple =
        known(group.preferred_multiple as u64).or(record.work_group_multiple);
    if !device.workarounds.reports_no_local_memory {
        let local = known(group.local_memory).or(record.local_bytes);
        record.local_bytes = local.or(Some(0));
    }
    if !device.workarounds.reports_fixed_private_memory {
        record.private_bytes = record.private_bytes.or(Some(group.private_memory));
    }
}
