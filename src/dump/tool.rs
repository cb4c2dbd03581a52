//! The programs that decode binaries.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::process;
use crate::scratch::Scratch;
use crate::writing::write_file;

/// A program that dumps need for some binaries.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Disassembler {
    /// The program's name.
    pub name: &'static str,
    /// What it decodes.
    pub decodes: &'static str,
    /// What to install to get it.
    pub package: &'static str,
    /// Where it is, if it is installed.
    pub path: Option<PathBuf>,
}

/// Every program that a dump may run, and whether it is installed.
pub fn disassemblers() -> Vec<Disassembler> {
    let describe = |tool: &Tool| Disassembler {
        name: tool.names[0],
        decodes: tool.decodes,
        package: tool.package,
        path: process::find(tool.names).next(),
    };
    TOOLS.iter().map(describe).collect()
}

pub(super) struct Tool {
    /// Programs that take the same arguments, best first.
    names: &'static [&'static str],
    decodes: &'static str,
    package: &'static str,
}

const TOOLS: &[Tool] = &[
    OBJDUMP,
    LLVM_DIS,
    SPIRV_DIS,
    NVDISASM,
    AMD_OBJDUMP,
    READELF,
    OCLOC,
];
pub(super) const OBJDUMP: Tool = Tool {
    names: &["llvm-objdump", "objdump"],
    decodes: "CPU code",
    package: "llvm or binutils",
};
pub(super) const LLVM_DIS: Tool = Tool {
    names: &["llvm-dis"],
    decodes: "LLVM bitcode",
    package: "llvm, or an llvm-N as new as the driver's",
};
pub(super) const SPIRV_DIS: Tool = Tool {
    names: &["spirv-dis"],
    decodes: "SPIR-V",
    package: "spirv-tools",
};
pub(super) const NVDISASM: Tool = Tool {
    names: &["nvdisasm"],
    decodes: "NVIDIA GPU code",
    package: "nvidia-cuda-toolkit, or cuda-nvdisasm from NVIDIA or conda-forge",
};
pub(super) const AMD_OBJDUMP: Tool = Tool {
    names: &["llvm-objdump"],
    decodes: "AMD GPU code",
    package: "llvm",
};
pub(super) const READELF: Tool = Tool {
    names: &["llvm-readelf"],
    decodes: "AMD GPU metadata",
    package: "llvm",
};
pub(super) const OCLOC: Tool = Tool {
    names: &["ocloc"],
    decodes: "Intel GPU code",
    package: "intel-ocloc (in older releases, intel-opencl-icd), libigc-tools and libigc-dev",
};

/// Disassemblers can loop for ever, and a dump must not hang a build.
const TIMEOUT: Duration = Duration::from_secs(120);
/// The name of the file that a tool is to read.
pub(super) const INPUT: &str = "input";

impl Tool {
    /// What the tool prints for this input, or a note that says what to do.
    pub fn run(&self, arguments: &[&str], input: &[u8]) -> Result<String, String> {
        self.run_with(arguments, input, |stdout, _| Ok(stdout))
    }

    /// Runs each installed version in a folder of its own until one succeeds, and gives
    /// `collect` its output and that folder.
    pub fn run_with<T>(
        &self,
        arguments: &[&str],
        input: &[u8],
        collect: impl Fn(String, &Path) -> io::Result<T>,
    ) -> Result<T, String> {
        let mut first_failure = None;
        for program in process::find(self.names) {
            let scratch = Scratch::new().map_err(|error| error.to_string())?;
            let folder = scratch.path();
            let attempt = || {
                write_file(folder.join(INPUT), input)?;
                let finished = process::run(&program, arguments, folder, TIMEOUT)?;
                collect(finished.output()?, folder)
            };
            match attempt() {
                Ok(output) => return Ok(output),
                Err(error) => {
                    first_failure.get_or_insert(format!("failed ({error})"));
                    if error.kind() == io::ErrorKind::TimedOut {
                        break;
                    }
                }
            }
        }
        let (name, decodes, package) = (self.names[0], self.decodes, self.package);
        let problem = first_failure.as_deref().unwrap_or("was not found");
        Err(format!(
            "{decodes} is not decoded: {name} {problem}. Install {package}"
        ))
    }
}
