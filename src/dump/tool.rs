//! Finds and runs the programs that decode binaries.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::cleanup::{self, Resource};
use crate::env;
use crate::scratch::Scratch;
use crate::sync::lock;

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
        path: tool.find().next(),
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

/// Where vendors install their tools without adding them to `PATH`.
const VENDOR_FOLDERS: &[&str] = &["/usr/local/cuda/bin", "/opt/cuda/bin", "/opt/rocm/llvm/bin"];
/// Disassemblers can loop for ever, and a dump must not hang a build.
const TIMEOUT: Duration = Duration::from_secs(120);
/// The name of the file that a tool is to read.
pub(super) const INPUT: &str = "input";

impl Tool {
    /// The installed programs. Debian's `llvm-dis-19` and its like come newest first.
    fn find(&self) -> impl Iterator<Item = PathBuf> {
        let path = env::path("PATH").unwrap_or_default();
        let folders = std::env::split_paths(&path)
            .chain(env::path("CUDA_PATH").map(|cuda| cuda.join("bin")))
            .chain(VENDOR_FOLDERS.iter().map(PathBuf::from))
            .filter(|folder| folder.is_absolute() && folder.is_dir());
        let search_path = std::env::join_paths(folders).unwrap_or(path.clone().into());
        let programs = self.names.iter().flat_map(|&name| {
            let versions = (11..=40).rev().filter(|_| name.starts_with("llvm-"));
            let versioned = versions.map(move |version| format!("{name}-{version}"));
            versioned.chain([name.into()])
        });
        programs.filter_map(move |name| {
            which::which_in_global(name, Some(&search_path))
                .ok()?
                .next()
        })
    }

    /// What the tool prints for this input, or a note that says what to do.
    pub fn run(&self, arguments: &[&str], input: &[u8]) -> Result<String, String> {
        self.run_with(arguments, input, |folder| read(&folder.join("stdout")))
    }

    /// Runs each installed version in a folder of its own until one succeeds, and lets `collect` read it.
    pub fn run_with<T>(
        &self,
        arguments: &[&str],
        input: &[u8],
        collect: impl Fn(&Path) -> io::Result<T>,
    ) -> Result<T, String> {
        let mut first_failure = None;
        for program in self.find() {
            let scratch = Scratch::new().map_err(|error| error.to_string())?;
            let folder = scratch.path();
            match execute(&program, arguments, input, folder).and_then(|()| collect(folder)) {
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

pub(super) fn read(file: &Path) -> io::Result<String> {
    Ok(String::from_utf8_lossy(&fs::read(file)?).into_owned())
}

fn execute(program: &Path, arguments: &[&str], input: &[u8], folder: &Path) -> io::Result<()> {
    fs::write(folder.join(INPUT), input)?;
    let mut registry = cleanup::postpone();
    let child = Command::new(program)
        .args(arguments)
        .current_dir(folder)
        .env("LC_ALL", "C")
        // With this set, objdump asks a server for debug information.
        .env_remove("DEBUGINFOD_URLS")
        .stdin(Stdio::null())
        .stdout(File::create(folder.join("stdout"))?)
        .stderr(File::create(folder.join("stderr"))?)
        .spawn()?;
    let child = Arc::new(Mutex::new(child));
    let _registration = registry.register(Resource::Process(Arc::clone(&child)));
    drop(registry);
    // Polling, because a wait with a timeout would put a SIGCHLD handler in the user's process.
    let start = Instant::now();
    let status = loop {
        if let Some(status) = lock(&child).try_wait()? {
            break status;
        }
        if start.elapsed() > TIMEOUT {
            let mut child = lock(&child);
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
        None => status.to_string(),
    }))
}
