//! Intel's GPUs, through `ocloc`. It runs the same compiler as the driver, and needs no driver.

use std::fs;

use ocl::ffi::{CL_BUILD_PROGRAM_FAILURE, CL_OUT_OF_RESOURCES};

use super::backend::{Backend, Code, Tool};
use crate::compiler::{Failure, Input, Job};
use crate::dump::{self, KernelDump, process};
use crate::error::{At, Error, ErrorCode, Result};
use crate::scratch::Scratch;
use crate::writing::write_file;

const PACKAGE: &str = "intel-ocloc (in older releases, intel-opencl-icd), which needs no GPU";
const SOURCE: &str = "oclkit_source.cl";
/// Lines that `ocloc` adds to the compiler's log.
const OWN_LINES: [&str; 3] = ["Build succeeded.", "Build failed with", "Command was: "];

pub(super) struct Ocloc {
    tool: Tool,
    targets: Vec<String>,
    description: String,
}

impl Ocloc {
    pub fn find() -> Result<Self> {
        let (tool, folder) = (Tool::find("ocloc", PACKAGE)?, Scratch::new()?);
        let help = tool.ask(&["compile", "--help"], &folder)?;
        let targets = parse_targets(&help.stdout);
        if targets.is_empty() {
            let why = (help.output().err()).map_or("it names no device".into(), |e| e.to_string());
            return Err(Error::Driver(format!(
                "ocloc failed ({why}). Install {PACKAGE}"
            )));
        }
        tool.ask(&["query", "OCL_DRIVER_VERSION"], &folder)?;
        let version = process::read(&folder.path().join("OCL_DRIVER_VERSION")).unwrap_or_default();
        let description = format!("ocloc {}", version.trim_end_matches('\0'));
        Ok(Self {
            description: description.trim().into(),
            targets,
            tool,
        })
    }

    /// The name to give `ocloc`. By `dg2` it means a stepping that was never sold, with other
    /// instructions for memory.
    fn device<'a>(&self, target: &'a str) -> &'a str {
        let is_known = |name| self.targets.iter().any(|known| known == name);
        match target {
            "dg2" if is_known("dg2-g10") => "dg2-g10",
            _ => target,
        }
    }

    /// An error for each kernel that has more local memory than the chip. `ocloc` 22.43 accepts
    /// such a kernel, and the driver's `clBuildProgram` does not.
    fn check_local_memory(&self, device: &str, kernels: &[KernelDump]) -> Result<String> {
        let beyond = |limit| kernels.iter().filter(move |k| k.local_bytes > Some(limit));
        let mut limit = 64 << 10;
        if beyond(limit).next().is_some() {
            let ids = self.tool.ask(&["ids", device], &Scratch::new()?)?.stdout;
            limit = most_local_memory(ids.lines().last().unwrap_or_default());
        }
        let describe = |kernel: &KernelDump| {
            let (name, bytes) = (&kernel.name, kernel.local_bytes.unwrap_or(0));
            format!(
                "kernel `{name}` needs {bytes} bytes of local memory, and the GPU has {limit}\n"
            )
        };
        Ok(beyond(limit).map(describe).collect())
    }
}

/// The chips in `ocloc`'s help. Families, such as `gen9` and `xe-hpg`, are several targets at once.
fn parse_targets(help: &str) -> Vec<String> {
    let lists = help
        .lines()
        .filter_map(|line| line.split_once("<device_type> can be:"));
    let is_chip = |name: &&str| {
        let is_family = name.starts_with("gen") || name.starts_with("xe");
        !name.is_empty() && !name.contains(' ') && !is_family
    };
    let names = lists.flat_map(|(_, list)| list.split(',')).map(str::trim);
    names.filter(is_chip).map(String::from).collect()
}

impl Backend for Ocloc {
    fn describe(&self) -> &str {
        &self.description
    }

    fn targets(&self) -> Vec<&str> {
        self.targets.iter().map(String::as_str).collect()
    }

    fn compile(&self, target: &str, mut job: Job) -> Result<Code, Failure> {
        let Input::Source { text, headers } = job.input else {
            unreachable!("a target is given only sources");
        };
        let scratch = Scratch::new()?;
        let folder = scratch.path();
        if !headers.is_empty() {
            job.flags.push("-I .".into());
        }
        for (name, bytes) in headers.into_iter().chain([(SOURCE.into(), text)]) {
            write_file(folder.join(name), bytes).at(folder)?;
        }
        let (device, options) = (self.device(target), job.flags.join(" "));
        let mut arguments = vec!["compile", "-file", SOURCE, "-device", device];
        arguments.extend([
            "-output",
            "binary",
            "-output_no_suffix",
            "-options",
            &options,
        ]);
        let finished = self.tool.compile(&arguments, folder)?;

        let lines = finished.stdout.lines().chain(finished.stderr.lines());
        let log = lines.filter(|line| !OWN_LINES.iter().any(|own| line.starts_with(own)));
        let log: String = log.flat_map(|line| [line, "\n"]).collect();
        if !finished.status.success() {
            let code = ErrorCode(CL_BUILD_PROGRAM_FAILURE);
            return Err(Failure::Rejected { code, log });
        }
        // Newer versions add an extension all the same.
        let binary =
            fs::read(folder.join("binary")).or_else(|_| fs::read(folder.join("binary.bin")));
        let binary = binary.map_err(|_| Failure::Died("wrote no binary".into()))?;
        let kernels = dump::intel_gpu_kernels(&binary);
        let kernels = kernels.map_err(|_| Failure::Died("wrote a malformed binary".into()))?;
        let errors = self.check_local_memory(device, &kernels)?;
        if !errors.is_empty() {
            let (code, log) = (ErrorCode(CL_OUT_OF_RESOURCES), log + &errors);
            return Err(Failure::Rejected { code, log });
        }
        Ok(Code {
            kernels: kernels.into_iter().map(|kernel| kernel.name).collect(),
            native: None,
            binary,
            log,
        })
    }
}

/// The most local memory, in bytes, of any chip with this version, such as `12.55.8`.
fn most_local_memory(version: &str) -> u64 {
    let mut numbers = version.split('.').flat_map(str::parse::<u32>);
    let kibibytes = match (numbers.next(), numbers.next()) {
        // Xe3P.
        (Some(35..), _) => 384,
        // Ponte Vecchio, Xe2 and Xe3.
        (Some(12), Some(60 | 61)) | (Some(20..), _) => 128,
        _ => 64,
    };
    kibibytes << 10
}

#[cfg(test)]
#[test]
fn newer_chips_have_more_local_memory() {
    let sizes = ["12.55.8", "12.60.7", "20.1.0", "35.11.0"].map(|it| most_local_memory(it) >> 10);
    assert_eq!(sizes, [64, 128, 128, 384]);
}
