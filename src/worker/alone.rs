//! A worker for one job, because drivers read their variables as they start.

use std::fs::{self, File};
use std::process::Command;
use std::sync::atomic::AtomicBool;

use super::pool;
use super::process::Worker;
use super::protocol::Order;
use crate::compiler::{Artifacts, Failure, Job};
use crate::device::Device;
use crate::error::{At, Error};
use crate::scratch::Scratch;

/// Runs the job in a new worker that has these variables, and adds all that the driver prints to
/// the log. The result must not be stored, as no key stands for the variables.
pub(crate) fn compile_with(
    device: &Device,
    job: &Job,
    variables: &[(&str, &str)],
) -> Result<Artifacts, Failure> {
    if pool::capacity() == 0 {
        let problem = "it takes a worker process, and workers are off (see `enable_workers`)";
        return Err(Error::Invalid(problem.into()).into());
    }
    let unavailable = || Error::Driver("no worker process could compile it".into());
    let mut order = Order::new(device, job).ok_or_else(unavailable)?;
    order.any_settings = true;
    let scratch = Scratch::new()?;
    let printed = scratch.path().join("stderr");
    let stderr = File::create(&printed).at(&printed)?;
    let prepare = |command: &mut Command| {
        command.envs(variables.iter().copied()).stderr(stderr);
    };
    let worker = Worker::start(&device.id, prepare).ok_or_else(unavailable)?;
    let (reply, accepted) = pool::ask(&worker, &order, &AtomicBool::new(false));
    let mut artifacts = pool::outcome(reply, accepted).ok_or_else(unavailable)??;
    artifacts.log += &String::from_utf8_lossy(&fs::read(&printed).at(&printed)?);
    Ok(artifacts)
}
