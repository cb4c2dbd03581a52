//! What the test files share. Tests run on the device that `OpenCl::new()` picks,
//! and `scripts/test` runs them once for each driver.
#![allow(dead_code)]

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use oclkit::ocl::Buffer;
use oclkit::{BufferExt, CacheMode, Error, OpenCl, OpenClBuilder, Program};

/// A folder for one test's sources and cache.
pub struct Sandbox(tempfile::TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes a file, and any folders that lead to it.
    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        path
    }

    /// A builder whose cache is `cache` in the sandbox.
    pub fn builder(&self) -> OpenClBuilder {
        let builder = OpenCl::builder().cache_dir(self.path("cache"));
        builder.cache_mode(CacheMode::On)
    }

    pub fn cl(&self) -> OpenCl {
        self.builder().build().unwrap()
    }

    /// The command, run in the sandbox with the same cache.
    #[cfg(feature = "cli")]
    pub fn oclkit(&self, args: &[&str]) -> Command {
        // Tests that were built on one machine and run on another say where it is.
        let moved = std::env::var_os("OCLKIT_TEST_COMMAND");
        let mut command = Command::new(moved.unwrap_or(env!("CARGO_BIN_EXE_oclkit").into()));
        command.args(args).current_dir(self.0.path());
        command.env("OCLKIT_CACHE_DIR", self.path("cache"));
        command.env_remove("OCLKIT_CACHE");
        command
    }

    /// The same, with only the drivers that the sandbox's folder `vendors` lists.
    #[cfg(feature = "cli")]
    pub fn oclkit_with_own_drivers(&self, args: &[&str]) -> Command {
        let mut command = self.oclkit(args);
        command.env("OCL_ICD_VENDORS", self.path("vendors"));
        command.env_remove("OCL_ICD_FILENAMES");
        command
    }

    /// The files in the cache, sorted.
    pub fn cache_files(&self) -> Vec<PathBuf> {
        let files = fs::read_dir(self.path("cache")).into_iter().flatten();
        let mut files: Vec<_> = files.map(|file| file.unwrap().path()).collect();
        files.sort();
        files
    }
}

/// The driver under test: `pocl`, `intel`, `rusticl`, `nvidia`, `oclgrind`, ...
pub fn driver(cl: &OpenCl) -> &str {
    cl.device().id.split('-').next().unwrap()
}

/// A program whose kernel `k` writes this expression.
pub fn kernel_of(expression: &str) -> String {
    format!("kernel void k(global int *out) {{ *out = {expression}; }}\n")
}

/// Runs a [`kernel_of`].
pub fn value(cl: &OpenCl, program: &Program) -> i32 {
    let mut out = cl.zeros(1).unwrap();
    let mut kernel = program.kernel::<(&mut Buffer<i32>,)>("k").unwrap();
    // SAFETY: it writes one item.
    unsafe { kernel.launch(1, (&mut out,)) }.unwrap();
    out.to_vec().unwrap()[0]
}

/// The result on the drivers that `have` the feature. On the other tested ones it must be refused.
#[track_caller]
pub fn on_drivers<T>(cl: &OpenCl, have: &[&str], result: oclkit::Result<T>) -> Option<T> {
    let tested = ["pocl", "intel", "rusticl", "nvidia"].contains(&driver(cl));
    match (result, have.contains(&driver(cl))) {
        (Ok(made), has) if has || !tested => Some(made),
        (Err(Error::Unsupported { .. }), false) => None,
        (Ok(_), _) => panic!("{} has gained the feature: list it", cl.device()),
        (Err(error), _) => panic!("{error}"),
    }
}

/// Asserts that the text holds every one of the parts.
#[track_caller]
pub fn assert_has(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

/// Runs a command that must exit with this code.
#[track_caller]
pub fn exits(code: i32, command: &mut Command) -> Output {
    let output = command.output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(code), "{command:?}:\n{errors}");
    output
}

/// The JSON that a successful command prints.
#[track_caller]
pub fn json(command: &mut Command) -> serde_json::Value {
    serde_json::from_slice(&exits(0, command.arg("--json")).stdout).unwrap()
}

/// What a command that must exit with this code writes to standard error.
#[track_caller]
pub fn stderr(code: i32, command: &mut Command) -> String {
    String::from_utf8_lossy(&exits(code, command).stderr).into_owned()
}

/// Runs the named test again in a process with these variables, which drivers read
/// when they start. It is true in that process, and false here once that has passed.
#[track_caller]
pub fn in_own_process(test: &str, variables: &[(&str, &str)]) -> bool {
    if std::env::var_os("OCLKIT_TEST_CHILD").is_some() {
        return true;
    }
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", test, "--nocapture", "--include-ignored"]);
    command
        .env("OCLKIT_TEST_CHILD", "1")
        .envs(variables.to_vec());
    assert_has(
        String::from_utf8_lossy(&exits(0, &mut command).stdout),
        &["1 passed"],
    );
    false
}
