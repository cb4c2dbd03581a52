//! One check in a child process, with a time limit.

use std::io;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use oclkit::ocl::Buffer;
use oclkit::{BufferExt, CacheMode, Error, OpenCl};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use wait_timeout::ChildExt;

use super::child;
use crate::output::describe;
use crate::signals;

const POLL: Duration = Duration::from_millis(100);

/// The answer to the check `devices`.
#[derive(Deserialize, Serialize)]
pub enum Offer {
    Devices(Vec<DeviceInfo>),
    /// What the library found instead, with the reason where it knows one.
    Nothing(String),
}

#[derive(Deserialize, Serialize)]
pub struct DeviceInfo {
    pub id: String,
    pub platform: String,
    pub driver_version: String,
    pub description: String,
    pub shares_with_gl: bool,
    pub has_compiler: bool,
}

/// The child's answer, or what went wrong. It sees only the driver in `library`, if one is given.
pub fn ask<T: DeserializeOwned + Send + 'static>(
    check: &str,
    subject: &str,
    library: Option<&str>,
    timeout: Duration,
) -> Result<T, String> {
    let run = || {
        let mut command = Command::new(std::env::current_exe()?);
        command.args(["doctor", "--probe", check, subject]);
        if let Some(library) = library {
            // Debian's loader takes a library in the first, and Khronos's in the second.
            command.envs([("OCL_ICD_VENDORS", library), ("OCL_ICD_FILENAMES", library)]);
        }
        for name in [
            "OCLKIT_BUILD_OPTIONS",
            "OCLKIT_DUMP_DIR",
            "OCLKIT_CACHE_MAX_SIZE",
        ] {
            command.env_remove(name);
        }
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        // Waiting would close this pipe, whose end tells the child that the doctor is gone.
        let _input = child.stdin.take();
        let output = child.stdout.take().context("no pipe")?;
        let answer = std::thread::spawn(|| child::answers::<Result<T, String>>(output).next());
        // Counting short waits leaves out the time for which Ctrl-Z has stopped both processes.
        let mut waits =
            (0..timeout.as_millis() / POLL.as_millis()).map(|_| child.wait_timeout(POLL));
        let Some(status) = waits.find_map(Result::transpose).transpose()? else {
            // It is not waited for: a process that hangs in the kernel may never die.
            child.kill()?;
            anyhow::bail!("it gave no answer in {} s", timeout.as_secs());
        };
        let answer = answer.join().ok().flatten().filter(|_| status.success());
        answer.with_context(|| format!("it crashed ({status})"))
    };
    run().map_err(|error| describe(&error))?
}

/// Does the check that `ask` started this process for.
pub fn serve(check: &str, subject: &str) -> Result<()> {
    fn answer(result: Result<impl Serialize>) -> Result<()> {
        Ok(child::answer(&result.map_err(|error| describe(&error)))?)
    }
    std::thread::spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        signals::exit_now()
    });
    match check {
        "load" => answer(load(subject)),
        "devices" => answer(devices(subject)),
        "run" => answer(run_a_kernel(subject)),
        _ => answer(Ok(oclkit::gl::window_systems().join(", "))),
    }
}

fn load(library: &str) -> Result<()> {
    // SAFETY: this runs the driver's start-up code, as the loader would.
    let loaded = unsafe { libloading::Library::new(library) };
    std::mem::forget(loaded.with_context(|| format!("{library} does not load"))?);
    Ok(())
}

fn devices(library: &str) -> Result<Offer> {
    if !library.is_empty() {
        load(library)?;
    }
    let devices = match oclkit::devices() {
        Err(Error::NoDriver { found }) => return Ok(Offer::Nothing(found)),
        devices => devices?,
    };
    let rows = devices.iter().map(|device| DeviceInfo {
        id: device.id.clone(),
        platform: device.platform.clone(),
        driver_version: device.driver_version.clone(),
        description: device.to_string(),
        shares_with_gl: oclkit::gl::offers_sharing(device),
        has_compiler: oclkit::internal::has_compiler(device),
    });
    Ok(Offer::Devices(rows.collect()))
}

fn run_a_kernel(id: &str) -> Result<()> {
    let builder = OpenCl::builder().device(Some(id.parse()?));
    let cl = builder.cache_mode(CacheMode::Off).build()?;
    let source = "kernel void twice(global int *x) { x[get_global_id(0)] *= 2; }";
    let program = cl.program().source("doctor.cl", source).build()?;
    let mut x = cl.upload(&[1, 2, 3])?;
    // SAFETY: each work-item touches its own item.
    unsafe {
        program
            .kernel::<(&mut Buffer<i32>,)>("twice")?
            .launch(3, (&mut x,))?
    };
    ensure!(x.to_vec()? == [2, 4, 6], "a kernel gave wrong numbers");
    Ok(())
}
