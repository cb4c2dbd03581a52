//! All that a compiler is given, as plain data.

use std::process::ExitStatus;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::device::Device;
use crate::error::{BuildError, Diagnostic, Error, ErrorCode};

/// Makes drivers keep the kernels' argument types, against which launches are checked.
pub(crate) const ARG_INFO: &str = "-cl-kernel-arg-info";

/// One program to compile for one device.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Job {
    pub target: Target,
    pub input: Input,
    pub flags: Vec<String>,
    pub link_flags: Vec<String>,
    pub linked: Vec<LinkedJob>,
    /// Whether the driver's own cache must miss.
    pub bypass_own_cache: bool,
    pub output: Output,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Target {
    Executable,
    Object,
    Library,
}

/// A program's own code, apart from what is linked in.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) enum Input {
    #[default]
    None,
    Source {
        #[serde(with = "serde_bytes")]
        text: Vec<u8>,
        /// Input headers, each with the name that includes it.
        headers: Vec<(String, Vec<u8>)>,
    },
    Spirv {
        module: Vec<u8>,
        /// Specialisation constants, sorted by id.
        constants: Vec<(u32, Vec<u8>)>,
    },
    Binary(Vec<u8>),
    /// The names of built-in kernels, with `;` between them.
    BuiltIn(String),
}

/// An object or a library, and the job that makes it again if its binary will not do.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct LinkedJob {
    pub binary: Vec<u8>,
    pub job: Job,
}

/// What is wanted beside the driver's program. Each includes the one before.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Output {
    Program,
    /// The binary that costs least.
    Portable,
    /// Binaries to store, as far as they cost little.
    Binaries,
    /// Machine code too, whatever it costs.
    Native,
}

pub(crate) enum Failure {
    /// The compiler or the linker rejected the program.
    Rejected {
        code: ErrorCode,
        log: String,
    },
    /// It crashed or hung in a worker, in this way.
    Died(String),
    Cancelled,
    Other(Error),
}

impl Failure {
    pub fn hung(timeout: Duration) -> Self {
        Self::Died(format!("gave no answer in {} s", timeout.as_secs_f64()))
    }

    pub fn crashed(status: Option<ExitStatus>) -> Self {
        Self::Died(status.map_or("crashed".into(), |status| format!("crashed ({status})")))
    }

    /// The error for a program on a device. `diagnostics` reads the log.
    pub fn error(
        self,
        program: &str,
        device: &str,
        options: String,
        diagnostics: impl FnOnce(&str) -> Vec<Diagnostic>,
    ) -> Error {
        let (program, device) = (program.into(), device.into());
        match self {
            Self::Other(error) => error,
            Self::Cancelled => Error::Cancelled { program },
            Self::Died(problem) => Error::Compiler {
                program,
                device,
                problem,
            },
            Self::Rejected { code, log } => Error::Build(Box::new(BuildError {
                diagnostics: diagnostics(&log),
                program,
                device,
                options,
                log,
                code,
            })),
        }
    }

    /// Restates the error of a compile or a link.
    pub fn with_log(error: Error, log: &str) -> Self {
        match error {
            Error::Api { code, .. } => Self::Rejected {
                code,
                log: log.into(),
            },
            other => Self::Other(other),
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

/// Joins options for a driver, without any that it must not see.
pub(crate) fn option_string<'a>(
    device: &Device,
    options: impl IntoIterator<Item = &'a String>,
) -> String {
    let withholds = device.workarounds.warning_options_stick.is_some();
    let options = options.into_iter().map(String::as_str);
    let passed = options.filter(|&option| !(withholds && matches!(option, "-w" | "-Werror")));
    passed.collect::<Vec<_>>().join(" ")
}
