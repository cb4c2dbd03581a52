//! Finds other programs, and runs them under a time limit.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::cleanup::{self, Resource};
use crate::env;
use crate::sync::{Stopwatch, lock};

/// Where vendors install their tools without adding them to `PATH`.
const VENDOR_FOLDERS: &[&str] = &["/usr/local/cuda/bin", "/opt/cuda/bin", "/opt/rocm/llvm/bin"];

/// The installed programs of these names. Debian's `llvm-dis-19` and its like come newest first.
pub(crate) fn find(names: &[&str]) -> impl Iterator<Item = PathBuf> {
    let path = env::path("PATH").unwrap_or_default();
    let folders = std::env::split_paths(&path)
        .chain(env::path("CUDA_PATH").map(|cuda| cuda.join("bin")))
        .chain(VENDOR_FOLDERS.iter().map(PathBuf::from))
        .filter(|folder| folder.is_absolute() && folder.is_dir());
    let search_path = std::env::join_paths(folders).unwrap_or(path.clone().into());
    let programs = names.iter().flat_map(|&name| {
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

/// How a program ended, and what it printed.
pub(crate) struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    /// Its output if it succeeded, and otherwise its complaint.
    pub fn output(self) -> io::Result<String> {
        if self.status.success() {
            return Ok(self.stdout);
        }
        Err(io::Error::other(match self.stderr.trim().lines().next() {
            Some(line) => line.into(),
            None => self.status.to_string(),
        }))
    }
}

/// Runs a program in a scratch folder. After `timeout` it is ended, with [`io::ErrorKind::TimedOut`].
pub(crate) fn run(
    program: &Path,
    arguments: &[&str],
    folder: &Path,
    timeout: Duration,
) -> io::Result<Finished> {
    let (stdout, stderr) = (folder.join("stdout"), folder.join("stderr"));
    let mut registry = cleanup::postpone();
    let child = Command::new(program)
        .args(arguments)
        .current_dir(folder)
        .env("LC_ALL", "C")
        // With this set, objdump asks a server for debug information.
        .env_remove("DEBUGINFOD_URLS")
        .stdin(Stdio::null())
        .stdout(File::create(&stdout)?)
        .stderr(File::create(&stderr)?)
        .spawn()?;
    let child = Arc::new(Mutex::new(child));
    let _registration = registry.register(Resource::Process(Arc::clone(&child)));
    drop(registry);
    // Polling, because a wait with a timeout would put a SIGCHLD handler in the user's process.
    let mut stopwatch = Stopwatch::start();
    let status = loop {
        if let Some(status) = lock(&child).try_wait()? {
            break status;
        }
        if stopwatch.read() > timeout {
            let mut child = lock(&child);
            child.kill()?;
            child.wait()?;
            return Err(io::ErrorKind::TimedOut.into());
        }
        std::thread::sleep(Duration::from_millis(2));
    };
    Ok(Finished {
        status,
        stdout: read(&stdout)?,
        stderr: read(&stderr)?,
    })
}

pub(crate) fn read(file: &Path) -> io::Result<String> {
    Ok(String::from_utf8_lossy(&fs::read(file)?).into_owned())
}
