//! The one error type.

mod codes;
mod diagnostic;

use std::path::{Path, PathBuf};
use std::{fmt, io};

pub use codes::ErrorCode;
pub use diagnostic::{BuildError, Diagnostic, Severity};

/// The result of every fallible call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Everything that can go wrong.
///
/// The message names the cause, and [`source`](std::error::Error::source) gives it as a value.
/// `Debug` prints the same words as `Display`, so `main` can return one.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// OpenCL is not installed, or no driver offers a device.
    #[error("no OpenCL device: {found}. {INSTALL}")]
    NoDriver {
        /// What was found instead.
        found: String,
    },
    /// There are devices, but none is what was asked for.
    #[error("no OpenCL device matches {wanted}. The devices are:\n  {}", devices.join("\n  "))]
    NoDevice {
        /// The selector and the requirements.
        wanted: String,
        /// One line for each device that there is.
        devices: Vec<String>,
    },
    /// The device lacks a feature.
    #[error("{device} does not support {feature}")]
    Unsupported {
        /// The device's name.
        device: String,
        /// What it lacks.
        feature: String,
    },
    /// An OpenCL call failed.
    #[error("{call} failed with {code}")]
    Api {
        /// The C function.
        call: &'static str,
        /// What it returned.
        #[source]
        code: ErrorCode,
    },
    /// A driver misbehaved without an error code, as by giving out no binary.
    #[error("{0}")]
    Driver(String),
    /// A file could not be read or written.
    #[error("{}: {cause}", path.display())]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// The system's error.
        #[source]
        cause: io::Error,
    },
    /// A source was refused before any compiler saw it.
    #[error("{file}: {problem}")]
    Source {
        /// The file at fault.
        file: String,
        /// What is wrong with it.
        problem: String,
    },
    /// The compiler or the linker refused a program.
    #[error(transparent)]
    Build(Box<BuildError>),
    /// The compiler crashed or hung in a [worker](crate::enable_workers).
    #[error("{program} does not build on {device}: the compiler {problem}")]
    Compiler {
        /// The program's name.
        program: String,
        /// The device's name.
        device: String,
        /// What the compiler did.
        problem: String,
    },
    /// The caller [cancelled](crate::Pending::cancel) the build.
    #[error("the build of {program} was cancelled")]
    Cancelled {
        /// The program's name.
        program: String,
    },
    /// The program has no kernel of that name.
    #[error("no kernel `{name}` in the program; its kernels are [{}]", kernels.join(", "))]
    NoKernel {
        /// The name that was asked for.
        name: String,
        /// The names that there are.
        kernels: Vec<String>,
    },
    /// A kernel takes another number of arguments.
    #[error("kernel `{kernel}` takes {declared} arguments, but {given} are given")]
    ArgumentCount {
        /// The kernel's name.
        kernel: String,
        /// How many its source declares.
        declared: usize,
        /// How many the Rust tuple has.
        given: usize,
    },
    /// A kernel takes another type of argument.
    #[error("argument {index} of kernel `{kernel}` is `{declared}`, but `{given}` is given{}", explanation.as_ref().map(|it| format!(": {it}")).unwrap_or_default())]
    ArgumentType {
        /// The kernel's name.
        kernel: String,
        /// The argument's place, from 0.
        index: usize,
        /// Its OpenCL C declaration, with its name.
        declared: String,
        /// The Rust type.
        given: String,
        /// What a typedef stands for, or both sizes and why they may differ.
        explanation: Option<String>,
    },
    /// A setting, option, length or range is wrong.
    #[error("{0}")]
    Invalid(String),
    /// OpenGL is missing, has no current context, or cannot do what was asked.
    #[error("{0}")]
    Gl(String),
    /// A call into the `ocl` crate failed outside the driver.
    #[error("{0}")]
    Ocl(#[source] Box<ocl::Error>),
}

const INSTALL: &str = if cfg!(windows) {
    "Install your GPU vendor's graphics driver, or Intel's CPU Runtime for OpenCL to run on the \
    CPU; `oclkit doctor` checks the installation"
} else if cfg!(target_vendor = "apple") {
    "OpenCL is part of macOS, but a virtual machine may lack it; `oclkit doctor` checks it"
} else {
    "Install the loader and your GPU vendor's OpenCL driver, or PoCL to run on the CPU (Debian and \
    Ubuntu: `apt install pocl-opencl-icd` brings both); `oclkit doctor` checks the installation"
};

impl Error {
    pub(crate) fn io(path: &Path, cause: io::Error) -> Self {
        let path = path.to_owned();
        Self::Io { path, cause }
    }

    /// Restates a failure of `ocl` as a failure of the C function behind it.
    pub(crate) fn from_ocl(call: &'static str, error: ocl::Error) -> Self {
        match error.api_status() {
            Some(status) => Self::Api {
                call,
                code: ErrorCode(status as i32),
            },
            None => Self::Ocl(Box::new(error)),
        }
    }
}

/// Adds the path of the file or folder to an I/O error.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::io(path, cause))
    }
}

impl From<ocl::Error> for Error {
    fn from(error: ocl::Error) -> Self {
        Self::from_ocl("an OpenCL call", error)
    }
}

impl From<ocl::core::Error> for Error {
    fn from(error: ocl::core::Error) -> Self {
        ocl::Error::from(error).into()
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
