//! What each vendor's compiler offers, and the two ways to run one: in a driver, or as a program.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use crate::compiler::{self, Failure, Job};
use crate::device::Device;
use crate::dump::process::{self, Finished};
use crate::error::{At, Error, Result};
use crate::scratch::Scratch;
use crate::{sys, worker};

/// How long a compiler may take to say what it is and what it offers.
const QUERY_TIMEOUT: Duration = Duration::from_secs(60);

/// One vendor's compiler, as it is installed here.
pub(super) trait Backend: Send + Sync {
    /// Its name and version.
    fn describe(&self) -> &str;

    fn targets(&self) -> Vec<&str>;

    /// Compiles for one of its own [`targets`](Self::targets).
    fn compile(&self, target: &str, job: Job) -> Result<Code, Failure>;

    /// The options that add source lines to the code. With none, dumps show no lines.
    fn line_info_options(&self) -> &'static [&'static str] {
        &[]
    }

    /// How its code can differ from what the target's driver would make.
    fn caveat(&self) -> Option<&'static str> {
        None
    }
}

/// What a compile made.
pub(super) struct Code {
    pub log: String,
    /// The kernels' names, sorted.
    pub kernels: Vec<String>,
    /// The binary in the format that the target's driver gives out.
    pub binary: Vec<u8>,
    /// The machine code, if that binary does not hold it.
    pub native: Option<Vec<u8>>,
}

/// Runs a driver's compiler, in a worker if there are any.
pub(super) fn compile_on(device: &Device, job: &Job) -> Result<Code, Failure> {
    let here = || {
        // SAFETY: the device is of this platform, and there are no more properties.
        let context = unsafe { sys::context::new(device.platform_handle, &[device.handle], &[]) }?;
        Ok(compiler::run(&context, device, job)?.1)
    };
    let artifacts = worker::compile(device, job, &AtomicBool::new(false)).unwrap_or_else(here)?;
    Ok(Code {
        log: artifacts.log,
        kernels: artifacts.kernels.into_iter().map(|k| k.name).collect(),
        binary: artifacts.binaries.map_err(Error::Driver)?.portable,
        native: None,
    })
}

/// A compiler that is a program.
pub(super) struct Tool(PathBuf);

impl Tool {
    /// Finds it, or says to install this package.
    pub fn find(name: &str, package: &str) -> Result<Self> {
        let missing = || Error::Driver(format!("{name} was not found. Install {package}"));
        process::find(&[name]).next().map(Self).ok_or_else(missing)
    }

    /// Asks it about itself. It may leave the answer as a file in the folder.
    pub fn ask(&self, arguments: &[&str], folder: &Scratch) -> Result<Finished> {
        process::run(&self.0, arguments, folder.path(), QUERY_TIMEOUT).at(&self.0)
    }

    /// Runs it in this folder. It may have refused its input, but it has not crashed or hung.
    pub fn compile(&self, arguments: &[&str], folder: &Path) -> Result<Finished, Failure> {
        let timeout = worker::timeout();
        let finished = match process::run(&self.0, arguments, folder, timeout) {
            Err(error) if error.kind() == io::ErrorKind::TimedOut => {
                return Err(Failure::hung(timeout));
            }
            result => result.at(&self.0)?,
        };
        // A signal leaves no code, and Windows's exceptions are far beyond a compiler's own codes.
        match finished.status.code() {
            Some(-0xffff..) => Ok(finished),
            _ => Err(Failure::crashed(Some(finished.status))),
        }
    }
}
