//! The options that several commands share.

use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use oclkit::target::{Target, TargetProgram};
use oclkit::{OpenCl, OpenClBuilder, ProgramBuilder, Selector, Want, Workers};

#[derive(clap::Args)]
pub struct DeviceOptions {
    /// A number from `oclkit devices`, an id, a type, or part of a device, vendor, platform or driver name [env: OCLKIT_DEVICE]
    #[arg(long, value_name = "SELECTOR")]
    device: Option<Selector>,
    /// Only devices whose vendor's name holds this
    #[arg(long, value_name = "NAME")]
    vendor: Option<String>,
}

impl DeviceOptions {
    pub fn builder(&self) -> OpenClBuilder {
        let vendor = self.vendor.clone().map(Want::Vendor);
        OpenCl::builder()
            .device(self.device.clone())
            .require(vendor)
    }
}

#[derive(clap::Args)]
pub struct SourceOptions {
    /// OpenCL C sources, or SPIR-V modules named *.spv
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Look for headers in this folder
    #[arg(short = 'I', value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// Define a macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    defines: Vec<String>,
    /// Compiler options, quoted as in a shell
    #[arg(long, value_name = "STR", allow_hyphen_values = true)]
    options: Vec<String>,
}

impl SourceOptions {
    /// Adds these files, and all the options, to a program.
    pub fn describe<C>(
        &self,
        mut program: ProgramBuilder<C>,
        files: &[PathBuf],
    ) -> Result<ProgramBuilder<C>> {
        match files {
            [file] if is_spirv(file) => {
                let name = file.display().to_string();
                let module = std::fs::read(file).context(name.clone())?;
                // SAFETY: the user named this module, and a bad one can only crash their own command.
                program = unsafe { program.name(name).spirv(&module) };
            }
            _ => program = files.iter().fold(program, ProgramBuilder::file),
        }
        for define in &self.defines {
            let (name, value) = define.split_once('=').unwrap_or((define, "1"));
            program = program.define(name, value);
        }
        program = self.folders.iter().fold(program, |p, f| p.include_dir(f));
        Ok(self.options.iter().fold(program, |p, text| p.options(text)))
    }
}

#[derive(clap::Args)]
pub struct BuildOptions {
    #[command(flatten)]
    sources: SourceOptions,
    /// Take all the files, in order, as one program
    #[arg(long)]
    one_program: bool,
    /// A file or folder that may be read by an include which only the compiler can resolve
    #[arg(long, value_name = "PATH")]
    depends_on: Vec<PathBuf>,
    /// Also store machine code, for installers and images
    #[arg(long)]
    native: bool,
    /// Compile for this GPU from `oclkit targets`, in place of a device; may be given more than once
    #[arg(long = "target", value_name = "NAME", value_delimiter = ',')]
    #[arg(conflicts_with_all = ["device", "vendor", "native"])]
    targets: Vec<String>,
    /// Compile in this many processes [default: one for each core, up to 16]
    #[arg(short, long, value_name = "N")]
    pub jobs: Option<NonZero<usize>>,
    /// Give up on a compiler that takes longer than this over one program
    #[arg(long, value_name = "SECONDS", default_value_t = 600)]
    timeout: u64,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub device: DeviceOptions,
}

impl BuildOptions {
    pub fn workers(&self) -> Workers {
        let workers = Workers::new().max(self.jobs.map(NonZero::get));
        workers.timeout(Duration::from_secs(self.timeout))
    }

    /// Each program's files.
    pub fn programs(&self) -> Vec<&[PathBuf]> {
        let files = &self.sources.files;
        let count = if self.one_program { files.len() } else { 1 };
        files.chunks(count).collect()
    }

    /// The targets that are named, each once.
    pub fn targets(&self) -> Result<Vec<Target>> {
        let mut targets = Vec::<Target>::new();
        for name in &self.targets {
            let target = Target::new(name)?;
            if targets.iter().all(|other| other.name() != target.name()) {
                targets.push(target);
            }
        }
        Ok(targets)
    }

    pub fn build_for(&self, target: &Target, files: &[PathBuf]) -> Result<TargetProgram> {
        Ok(self
            .sources
            .describe(oclkit::program(), files)?
            .build_for(target)?)
    }

    pub fn program(&self, cl: &OpenCl, files: &[PathBuf]) -> Result<ProgramBuilder> {
        let program = cl.program().native(self.native);
        let program = self.depends_on.iter().fold(program, |p, f| p.depends_on(f));
        self.sources.describe(program, files)
    }
}

pub fn is_spirv(file: &Path) -> bool {
    file.extension().is_some_and(|ending| ending == "spv")
}
