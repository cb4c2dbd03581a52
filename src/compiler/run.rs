//! Runs a job, and gathers what must outlive the driver's program.

use std::time::SystemTime;

use ocl::core::{Context, Program};
use serde::{Deserialize, Serialize};

use super::binary;
use super::job::{Failure, Input, Job, Output, Target, option_string};
use super::steps::{self, Built};
use crate::cache::Binaries;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::signature::Signature;
use crate::sys;
use crate::vendor::{BuiltProgram, NativeForm};

/// What a job made, beside the driver's program.
#[derive(Serialize, Deserialize)]
pub(crate) struct Artifacts {
    pub log: String,
    /// An executable's kernels, sorted by name.
    pub kernels: Vec<Signature>,
    /// The binaries, or why there are none.
    pub binaries: Result<Binaries, String>,
    /// Why there is no native form, if the job asked for one.
    pub no_native: Option<String>,
}

impl From<Binaries> for Artifacts {
    fn from(binaries: Binaries) -> Self {
        Self {
            log: String::new(),
            kernels: Vec::new(),
            binaries: Ok(binaries),
            no_native: None,
        }
    }
}

/// A thread with room for a compiler, which recurses deeply.
pub(crate) fn thread() -> std::thread::Builder {
    std::thread::Builder::new().stack_size(16 << 20)
}

pub(crate) fn run(
    context: &Context,
    device: &Device,
    job: &Job,
) -> Result<(Program, Artifacts), Failure> {
    let started = SystemTime::now();
    let Built {
        program,
        log,
        bitcode,
    } = steps::build(context, device, job)?;
    let program = for_device_alone(context, device, job, program)?;
    // This comes before the binary, as ARM's Mali compiles a kernel only when it is created.
    let kernels = signatures(&program, device, job)?;
    // Asking for a binary can make the driver generate every kernel's code.
    let can_generate = || (kernels.iter()).try_for_each(|k| check_kernel_name(device, &k.name));
    let portable = match (&job.input, bitcode) {
        (_, Some(bitcode)) => Ok(bitcode),
        (Input::Binary(binary), _) => Ok(binary.clone()),
        (Input::BuiltIn(_), _) => Ok(Vec::new()),
        _ if job.output == Output::Program => Err(Error::Driver("no binary was kept".into())),
        _ => can_generate().and_then(|()| sys::program::binary(&program, device.handle)),
    };
    let least = |form: &NativeForm| match (form.is_free, &job.input) {
        (true, Input::None | Input::Source { .. } | Input::Spirv { .. }) => Output::Binaries,
        _ => Output::Native,
    };
    let form = (device.toolchain.native)
        .filter(|form| job.output >= least(form) && job.target == Target::Executable);
    let native = form.zip(portable.as_ref().ok()).map(|(form, portable)| {
        can_generate()?;
        (form.make)(&BuiltProgram {
            context,
            device: device.handle,
            program: &program,
            options: &option_string(device, job.flags.iter().chain(&job.link_flags)),
            settings: &device.settings.describe().map_err(Error::Driver)?,
            portable,
            started,
        })
    });
    let (native, no_native) = match native.transpose() {
        Ok(native) => (native, None),
        Err(error) => (None, Some(error.to_string())),
    };
    let binaries = portable.map(|portable| Binaries { portable, native });
    let artifacts = Artifacts {
        log,
        kernels,
        binaries: binaries.map_err(|error| error.to_string()),
        no_native: no_native.filter(|_| job.output == Output::Native),
    };
    Ok((program, artifacts))
}

/// Loads the program again for its device, where the driver would otherwise describe another's.
fn for_device_alone(
    context: &Context,
    device: &Device,
    job: &Job,
    program: Program,
) -> Result<Program, Failure> {
    if !device.workarounds.lists_kernels_of_first_device
        || job.target != Target::Executable
        || !matches!(job.input, Input::Source { .. } | Input::Spirv { .. })
        || sys::context::devices(context)?.first() == Some(&device.handle)
    {
        return Ok(program);
    }
    let bytes = sys::program::binary(&program, device.handle)?;
    let options = option_string(device, job.flags.iter().chain(&job.link_flags));
    // SAFETY: the driver has just made these bytes.
    unsafe { binary::load(context, &[(device, &bytes)], &[options]) }
}

fn signatures(program: &Program, device: &Device, job: &Job) -> Result<Vec<Signature>> {
    let mut names = match &job.input {
        _ if job.target != Target::Executable => Vec::new(),
        Input::BuiltIn(names) => names.split(';').map(String::from).collect(),
        _ => kernel_names(device, program)?,
    };
    names.sort();
    if let Some(read) = (device.workarounds.kernels_are_slow_to_make).filter(|_| !names.is_empty())
    {
        let mut signatures = read(&sys::program::binary(program, device.handle)?);
        signatures.sort_by(|a, b| a.name.cmp(&b.name));
        return Ok(signatures);
    }
    let signature = |name: String| match sys::kernel::new(program, &name) {
        Ok(kernel) => sys::kernel::signature(&kernel),
        // Intel's GPU driver and Apple's refuse a kernel that needs too much memory. That is
        // an error only for whoever asks for this kernel.
        Err(_) => Ok(Signature {
            name,
            params: Vec::new(),
        }),
    };
    names.into_iter().map(signature).collect()
}

/// The names of a built program's kernels.
pub(crate) fn kernel_names(device: &Device, program: &Program) -> Result<Vec<String>> {
    if let Some((longest, read_names)) = device.workarounds.cannot_list_kernel_name_over {
        let names = read_names(&sys::program::binary(program, device.handle)?);
        if names.iter().any(|name| name.len() > longest) {
            return Ok(names);
        }
    }
    sys::program::kernel_names(program)
}

/// Checks that a loaded program has these kernels, unless asking would abort.
pub(crate) fn check_kernels(
    device: &Device,
    program: &Program,
    kernels: &[Signature],
) -> Result<()> {
    let longest = device.workarounds.cannot_list_kernel_name_over;
    if longest.is_some_and(|(longest, _)| kernels.iter().any(|kernel| kernel.name.len() > longest))
    {
        return Ok(());
    }
    let names = sys::program::kernel_names(program)?;
    match kernels.iter().find(|kernel| !names.contains(&kernel.name)) {
        Some(missing) => Err(Error::Driver(format!("it lacks `{}`", missing.name))),
        None => Ok(()),
    }
}

/// Refuses a kernel for which the driver would abort as it generated the code.
pub(crate) fn check_kernel_name(device: &Device, name: &str) -> Result<()> {
    let limit = device.workarounds.aborts_on_kernel_name_over;
    limit.map_or(Ok(()), |limit| {
        device.require(
            name.len() <= limit,
            &format!("kernel names of more than {limit} bytes, such as `{name:.40}...`"),
        )
    })
}
