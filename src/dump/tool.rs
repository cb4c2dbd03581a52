//! Finds and runs the programs that decode binaries.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::env;
use crate::scratch::Scratch;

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
    let mut all = Vec::new();
    for tool in TOOLS {
        all.push(Disassembler {
            name: tool.names[0],
            decodes: tool.decodes,
            package: tool.package,
            path: tool.find().first().cloned(),
        });
    }
    all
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

/// Where vendors install their tools without adding them to `PATH`.
const VENDOR_FOLDERS: &[&str] = &["/usr/local/cuda/bin", "/opt/cuda/bin", "/opt/rocm/llvm/bin"];
/// Disassemblers can loop for ever, and a dump must not hang a build.
const TIMEOUT: Duration = Duration::from_secs(120);
/// The name of the file that a tool is to read.
pub(super) const INPUT: &str = "input";

impl Tool {
    /// The installed programs. Debian's `llvm-dis-19` and its like come newest first.
    fn find(&self) -> Vec<PathBuf> {
        let mut folders = Vec::new();
        for folder in std::env::split_paths(&env::path("PATH").unwrap_or_default()) {
            folders.push(folder);
        }
        if let Some(cuda) = env::path("CUDA_PATH") {
            folders.push(cuda.join("bin"));
        }
        for &folder in VENDOR_FOLDERS {
            folders.push(folder.into());
        }
        let mut found = Vec::new();
        let mut look_for = |file: &str| {
            let has = |folder: &&PathBuf| folder.is_absolute() && folder.join(file).is_file();
            if let Some(folder) = folders.iter().find(has) {
                found.push(folder.join(file));
            }
        };
        for name in self.names {
            for age in 0..if name.starts_with("llvm-") {
                30
            } else {
                0_usize
            } {
                look_for(&format!("{name}-{}", 40 - age));
            }
            look_for(&format!("{name}{}", std::env::consts::EXE_SUFFIX));
        }
        found
    }

    /// What the tool prints for this input, or a note that says what to do.
    pub fn run(&self, arguments: &[&str], input: &[u8]) -> Result<String, String> {
        self.run_and(arguments, input, &mut |folder| read(&folder.join("stdout")))
    }

    /// Runs each installed version in a folder of its own until one succeeds, and lets `collect` read it.
    pub fn run_and(
        &self,
        arguments: &[&str],
        input: &[u8],
        collect: &mut dyn FnMut(&Path) -> io::Result<String>,
    ) -> Result<String, String> {
        let mut first_failure = None;
        for program in &self.find() {
            let scratch = Scratch::new().map_err(|error| error.to_string())?;
            let folder = scratch.path();
            match execute(program, arguments, input, folder).and_then(|()| collect(folder)) {
                Ok(output) => return Ok(output),
                Err(error) => {
                    first_failure = first_failure.or(Some(format!("failed ({error})")));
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

pub(super) fn read(file: &Path) -> io::Result<String> {
    Ok(String::from_utf8_lossy(&fs::read(file)?).into_owned())
}

fn execute(program: &Path, arguments: &[&str], input: &[u8], folder: &Path) -> io::Result<()> {
    fs::write(folder.join(INPUT), input)?;
    let mut child = Command::new(program)
        .args(arguments)
        .current_dir(folder)
        .env("LC_ALL", "C")
        // Otherwise a look for source lines may go to the network.
        .env_remove("DEBUGINFOD_URLS")
        .stdin(Stdio::null())
        .stdout(File::create(folder.join("stdout"))?)
        .stderr(File::create(folder.join("stderr"))?)
        .spawn()?;
    let start = Instant::now();
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        if start.elapsed() > TIMEOUT {
            child.kill()?;
            child.wait()?;
            return Err(io::ErrorKind::TimedOut.into());
        }
        std::thread::sleep(Duration::from_millis(2));
    };
    if status.success() {
        return Ok(());
    }
    let complaint = read(&folder.join("stderr"))?;
    Err(io::Error::other(match complaint.trim().lines().next() {
        Some(line) => line.into(),
        None => format!("{status}"),
    }))
}
