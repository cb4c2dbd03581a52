//! NVIDIA's GPUs. The driver of any card makes the PTX, and `ptxas` assembles it for the others.

use std::fs;

use ocl::ffi::CL_BUILD_PROGRAM_FAILURE;

use super::backend::{Backend, Code, Tool, compile_on};
use crate::compiler::{Failure, Job};
use crate::device::{self, Device};
use crate::error::{At, Error, ErrorCode, Result};
use crate::scratch::Scratch;
use crate::writing::write_file;

const PACKAGE: &str = "nvidia-cuda-toolkit, or cuda-nvcc from NVIDIA or conda-forge";

pub(super) struct Ptxas {
    device: Device,
    tool: Tool,
    targets: Vec<String>,
    description: String,
}

impl Ptxas {
    pub fn find() -> Result<Self> {
        let mut devices = device::devices().unwrap_or_default().into_iter();
        let found = devices.find(|device| device.has_extension("cl_nv_compiler_options"));
        let device = found.ok_or_else(|| {
            let needs = "its compiler works only with an NVIDIA GPU, of any model";
            Error::Driver(format!("NVIDIA's OpenCL driver was not found: {needs}"))
        })?;
        let (tool, folder) = (Tool::find("ptxas", PACKAGE)?, Scratch::new()?);
        let version = tool.ask(&["--version"], &folder)?.stdout;
        let version = version.lines().find_map(|line| line.split_once(", V"));
        let version = version.map_or("", |(_, number)| number);
        Ok(Self {
            targets: parse_targets(&tool.ask(&["--help"], &folder)?.stdout),
            description: format!(
                "NVIDIA OpenCL {} and ptxas {version}",
                device.driver_version
            ),
            device,
            tool,
        })
    }

    /// Has `ptxas` make the machine code, with the options that the driver would give its own copy.
    fn assemble(&self, target: &str, flags: &[String], code: &mut Code) -> Result<(), Failure> {
        let scratch = Scratch::new()?;
        let folder = scratch.path();
        let ptx = retarget(&String::from_utf8_lossy(&code.binary), target);
        write_file(folder.join("program.ptx"), &ptx).at(folder)?;
        code.binary = (ptx + "\0").into();
        let options = assembler_options(flags);
        let mut arguments = vec!["--gpu-name", target, "program.ptx", "-o", "program.cubin"];
        arguments.extend(options.iter().map(String::as_str));
        let finished = self.tool.compile(&arguments, folder)?;
        code.log += &finished.stderr;
        if !finished.status.success() {
            return Err(Failure::Rejected {
                code: ErrorCode(CL_BUILD_PROGRAM_FAILURE),
                log: code.log.clone(),
            });
        }
        code.native = Some(fs::read(folder.join("program.cubin")).at(folder)?);
        Ok(())
    }
}

/// Names another architecture in the PTX. `ptxas` refuses any instruction that it lacks.
///
/// The driver has an option for this, `-cl-nv-arch`, but version 580 ignores it.
fn retarget(ptx: &str, target: &str) -> String {
    let ptx = ptx.trim_end_matches('\0');
    let Some((before, rest)) = ptx.split_once("\n.target ") else {
        return ptx.into();
    };
    let after = rest.trim_start_matches(|c: char| c == '_' || c.is_ascii_alphanumeric());
    format!("{before}\n.target {target}{after}")
}

/// The architectures that are quoted in `ptxas --help`, without variants such as `sm_90a`.
fn parse_targets(help: &str) -> Vec<String> {
    let number = |name: &str| name.strip_prefix("sm_")?.parse::<u32>().ok();
    let mut numbers: Vec<_> = help.split('\'').filter_map(number).collect();
    numbers.sort();
    numbers.dedup();
    numbers.iter().map(|n| format!("sm_{n}")).collect()
}

fn assembler_options(flags: &[String]) -> Vec<String> {
    let flags = flags.join(" ");
    let mut words = flags.split([' ', '=']);
    let mut options = Vec::new();
    while let Some(word) = words.next() {
        options.extend(match word {
            "-cl-nv-maxrregcount" => words.next().map(|n| format!("--maxrregcount={n}")),
            "-cl-nv-opt-level" => words.next().map(|n| format!("--opt-level={n}")),
            "-cl-opt-disable" => Some("--opt-level=0".into()),
            "-nv-line-info" => Some("--generate-line-info".into()),
            _ => None,
        });
    }
    options
}

impl Backend for Ptxas {
    fn describe(&self) -> &str {
        &self.description
    }

    fn targets(&self) -> Vec<&str> {
        self.targets.iter().map(String::as_str).collect()
    }

    fn compile(&self, target: &str, job: Job) -> Result<Code, Failure> {
        let mut code = compile_on(&self.device, &job)?;
        self.assemble(target, &job.flags, &mut code)?;
        Ok(code)
    }

    fn line_info_options(&self) -> &'static [&'static str] {
        self.device.toolchain.line_info_options
    }

    fn caveat(&self) -> Option<&'static str> {
        Some("the SASS is from CUDA's ptxas and this card's PTX, so the target's driver may differ")
    }
}

#[cfg(test)]
#[test]
fn architectures_and_options_are_those_that_ptxas_takes() {
    let help =
        "Allowed values: 'compute_75','sm_100','sm_100a',\n  'sm_75','sm_90'.\nDefault: 'sm_75'.";
    assert_eq!(parse_targets(help), ["sm_75", "sm_90", "sm_100"]);
    let ptx = retarget(
        ".version 9.0\n.target sm_90, texmode_independent\n\0",
        "sm_75",
    );
    assert_eq!(ptx, ".version 9.0\n.target sm_75, texmode_independent\n");
    let flags = ["-w", "-cl-nv-maxrregcount=24", "-cl-nv-opt-level", "1"].map(String::from);
    let options = ["--maxrregcount=24", "--opt-level=1"];
    assert_eq!(assembler_options(&flags), options);
}
