//! Gathers what a dump needs from a program and its driver.

use std::path::{Path, PathBuf};

use ocl::core::Context;

use super::Program;
use super::part::Part;
use super::recipe::Recipe;
use crate::device::{DeviceType, Family};
use crate::dump::{self, Dump, DumpOptions};
use crate::error::Result;
use crate::sys::{self, jit_cache::Jit};

impl Program {
    /// Writes the source, binary, intermediate code and each kernel's assembly,
    /// into one folder under `folder` for each device. Returns those folders.
    ///
    /// What a missing tool leaves out is logged, and noted in `manifest.json`.
    pub fn dump(&self, folder: impl AsRef<Path>) -> Result<Vec<PathBuf>> {
        self.dump_under(folder.as_ref())
    }

    fn dump_under(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        let mut folders = Vec::new();
        for dump in &self.inspect(&DumpOptions::default())? {
            for note in &dump.notes {
                log::warn!("{}: {note}", dump.name);
            }
            folders.push(dump.write_under(folder)?);
        }
        Ok(folders)
    }

    /// Makes a dump for each device, in memory.
    pub fn inspect(&self, options: &DumpOptions) -> Result<Vec<Dump>> {
        for name in &options.kernels {
            self.signature(name)?;
        }
        let mut dumps = Vec::new();
        for part in &self.0.parts {
            dumps.push(self.inspect_part(part, options)?);
        }
        Ok(dumps)
    }

    /// Obeys `OCLKIT_DUMP_DIR`. A failed dump never fails the build.
    pub(super) fn dump_if_asked(&self) {
        if let Some(folder) = &self.0.cl.settings().dump_dir
            && let Err(error) = self.dump_under(folder)
        {
            log::warn!("{} was not dumped: {error}", self.name());
        }
    }

    fn inspect_part(&self, part: &Part, options: &DumpOptions) -> Result<Dump> {
        let (cl, recipe, program) = (&self.0.cl, &part.recipe, self.as_ocl()?);
        let mut dump = Dump::new(&part.built().entry.program, options);
        dump.device = Some(recipe.device.name.clone());
        dump.add_file(dump::OPTIONS, (recipe.options() + "\n").as_bytes());
        dump.add_file("build.log", part.built().entry.log.as_bytes());
        recipe.add_sources("", &mut dump);

        let binary = sys::program::binary(program, recipe.device.handle);
        let binary = dump.or_note(binary).unwrap_or_default();
        dump.add_binary(&binary);
        if dump.format == "ptx" && recipe.device.family == Family::Nvidia {
            let cubin = recipe.cubin(&binary, &mut dump);
            if let Some(cubin) = dump.or_note(cubin) {
                dump.decode(&cubin);
            }
        } else if dump.format == "cubin"
            && let Ok(key) = &recipe.key
            && let Some(entry) = cl.cache().get(key)
        {
            // The program was loaded from its native form, and the cache has its PTX.
            dump.decode(&entry.portable);
        }
        if !options.no_source_lines
            && dump.lacks_lines()
            && let Err(error) = recipe.add_lines(cl.context(), &mut dump)
        {
            dump.note(format!("there are no source lines: {error}"));
        }
        for name in self.kernel_names() {
            let added = recipe.add_limits(program, name, &mut dump);
            dump.or_note(added);
        }
        dump.render();
        Ok(dump)
    }
}

impl Recipe {
    /// Whether the driver is PoCL, of a version that starts like this.
    fn is_pocl(&self, version: &str) -> bool {
        self.device.family == Family::Pocl && self.device.driver_version.starts_with(version)
    }

    fn add_sources(&self, prefix: &str, dump: &mut Dump) {
        if let Some(unit) = &self.unit {
            let texts = unit.expanded();
            dump.add_source(format!("{prefix}source.cl"), &texts.main.bytes);
            for header in &texts.headers {
                dump.add_source(format!("{prefix}{}", header.name), &header.bytes);
            }
        }
        for at in 0..self.linked.len() {
            (self.linked[at].recipe).add_sources(&format!("{prefix}linked{at}-"), dump);
        }
    }

    /// Builds the program again with line tables, where the driver has them.
    fn add_lines(&self, context: &Context, dump: &mut Dump) -> Result<()> {
        let flag = match self.device.family {
            _ if self.unit.is_none() => return Ok(()),
            Family::Nvidia => "-nv-line-info",
            Family::Pocl | Family::Amd => "-g",
            Family::Intel if self.device.device_type == DeviceType::Cpu => "-gline-tables-only",
            _ => return Ok(()),
        };
        let mut twin = self.clone();
        twin.flags.push(flag.into());
        if self.is_pocl("") {
            // It prints a count of its warnings.
            twin.flags.push("-w".into());
        }
        if self.is_pocl("3.") {
            // Without a key the source is salted, so the driver's own cache misses.
            twin.key = Err("on a hit, it prints errors about its debug information".into());
        }
        let program = twin.compile(context, false)?.program;
        let mut binary = sys::program::binary(&program, self.device.handle)?;
        if self.device.family == Family::Nvidia {
            binary = self.cubin(&binary, dump)?;
        }
        dump.add_lines(&binary);
        Ok(())
    }

    /// The machine code that NVIDIA's driver made from the PTX, or else the nearest to it.
    fn cubin(&self, ptx: &[u8], dump: &mut Dump) -> Result<Vec<u8>> {
        let options = self.options();
        let (jit, unknown) = Jit::of(&options);
        for option in unknown {
            dump.note(format!("the SASS may not show the effect of {option}"));
        }
        if let Some(cubin) = jit.find(ptx).pop() {
            return Ok(cubin);
        }
        dump.note(
            "the SASS is from CUDA's linker and may differ from what runs: the driver's \
             own is not in its cache (see CUDA_CACHE_DISABLE and CUDA_CACHE_PATH)"
                .into(),
        );
        sys::cuda::cubin(ptx, self.device.uuid, jit)
    }

    /// Adds what the driver says about a kernel.
    fn add_limits(&self, program: &ocl::Program, name: &str, dump: &mut Dump) -> Result<()> {
        let Some(record) = dump.kernel(name) else {
            return Ok(());
        };
        let kernel = sys::kernel::new(program, name)?;
        let group = sys::kernel::work_group(&kernel, self.device.handle)?;
        record.max_work_group = Some(group.max_size as u64);
        record.work_group_multiple = Some(group.preferred_multiple as u64);
        record.required_work_group = group
            .required_size
            .map(|[x, y, z]| [x as u64, y as u64, z as u64]);
        // PoCL gives every kernel the same private memory, and PoCL 5 gives it no local memory.
        record.local_bytes = (!self.is_pocl("5.")).then_some(group.local_memory);
        if !self.is_pocl("") {
            record.private_bytes = record.private_bytes.or(Some(group.private_memory));
        }
        Ok(())
    }
}
