//! The targets that this machine's compilers offer.

use std::fmt;
use std::sync::Arc;

use super::amd::OfflineDevices;
use super::backend::Backend;
use super::intel::Ocloc;
use super::nvidia::Ptxas;
use crate::error::{Error, Result};

/// A maker of GPUs whose compiler can build for a GPU that is not there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Vendor {
    /// Its targets have names such as `gfx1030`, and need its OpenCL driver.
    Amd,
    /// Its targets have names such as `dg2`, and need `ocloc`.
    Intel,
    /// Its targets have names such as `sm_75`, and need one of its GPUs and `ptxas`.
    Nvidia,
}

impl Vendor {
    /// Every vendor.
    pub const ALL: &[Self] = &[Self::Amd, Self::Intel, Self::Nvidia];

    /// The targets that its compiler offers here.
    ///
    /// # Errors
    /// If the compiler is missing. The message says what to install.
    pub fn targets(self) -> Result<Vec<Target>> {
        let backend: Arc<dyn Backend> = match self {
            Self::Amd => Arc::new(OfflineDevices::find()?),
            Self::Intel => Arc::new(Ocloc::find()?),
            Self::Nvidia => Arc::new(Ptxas::find()?),
        };
        let target = |name: &str| Target {
            name: name.into(),
            backend: backend.clone(),
        };
        Ok(backend.targets().into_iter().map(target).collect())
    }

    fn of(target: &str) -> Self {
        match target {
            _ if target.starts_with("gfx") => Self::Amd,
            _ if target.starts_with("sm_") => Self::Nvidia,
            _ => Self::Intel,
        }
    }
}

impl fmt::Display for Vendor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Amd => "AMD",
            Self::Intel => "Intel",
            Self::Nvidia => "NVIDIA",
        })
    }
}

/// A GPU to [compile for](crate::ProgramBuilder::build_for), which need not be in this machine.
#[derive(Clone)]
pub struct Target {
    name: String,
    pub(super) backend: Arc<dyn Backend>,
}

impl Target {
    /// Finds the compiler for a name such as `gfx1030`, `dg2` or `sm_75`, in any letter case.
    ///
    /// # Errors
    /// If no compiler here has that target. The message says what there is, or what to install.
    pub fn new(name: &str) -> Result<Self> {
        let wanted = name.to_lowercase();
        let vendor = Vendor::of(&wanted);
        let problem = match vendor.targets() {
            Ok(targets) => match targets.iter().find(|target| target.name == wanted) {
                Some(target) => return Ok(target.clone()),
                None => format!("{vendor}'s compiler has {targets:?}"),
            },
            Err(error) => error.to_string(),
        };
        Err(Error::Invalid(format!(
            "no target `{name}`: {problem}. `oclkit targets` lists every vendor's"
        )))
    }

    /// The vendor's name for the chip.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The name and version of the compiler that makes its code.
    pub fn compiler(&self) -> &str {
        self.backend.describe()
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.name)
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
