//! `-w` and `-Werror`. NVIDIA's compiler keeps both for every later program of the
//! process, and nothing takes them back. So it never sees them, and we act on its log.

use ocl::ffi;

use crate::device::Family;
use crate::error::Result;
use crate::sys;

/// What the options say of warnings.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Warnings {
    Keep,
    Hide,
    Refuse,
}

impl Warnings {
    /// As in clang, `-w` wins.
    pub fn of(flags: &[String]) -> Self {
        let has = |name: &str| flags.iter().any(|flag| flag == name);
        match (has("-w"), has("-Werror")) {
            (true, _) => Self::Hide,
            (_, true) => Self::Refuse,
            _ => Self::Keep,
        }
    }

    /// Takes out the options that this driver must not see.
    pub fn withhold(family: Family, flags: &mut Vec<String>) {
        if family == Family::Nvidia {
            flags.retain(|flag| flag != "-w" && flag != "-Werror");
        }
    }

    /// Makes a compile's result and log what they would be if nothing had been withheld.
    pub fn apply(self, family: Family, result: Result<()>, log: &mut String) -> Result<()> {
        match self {
            _ if family != Family::Nvidia => {}
            // The assembler's report for `-cl-nv-verbose` comes last.
            Self::Hide if result.is_ok() => {
                *log = log[log.find("ptxas").unwrap_or(log.len())..].into();
            }
            Self::Refuse if log.contains(": warning: ") => {
                *log = log.replace(": warning: ", ": error: ");
                return result.and(sys::check("clBuildProgram", ffi::CL_BUILD_PROGRAM_FAILURE));
            }
            _ => {}
        }
        result
    }
}
