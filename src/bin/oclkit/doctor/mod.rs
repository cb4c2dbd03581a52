//! `oclkit doctor`. Drivers run only in child processes, so none can take it down.

mod child;
mod drivers;
pub mod installed;
pub mod probe;
mod report;

use std::time::Duration;

use anyhow::{Context, Result};
use indicatif::HumanBytes;
use oclkit::{Cache, CacheMode};

use crate::output::describe;
use report::Report;

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// How long a driver may take over one check
    #[arg(long, value_name = "SECONDS", default_value_t = 20)]
    timeout: u32,
    /// Do one check, as a child
    #[arg(long, hide = true, num_args = 2, value_names = ["CHECK", "SUBJECT"])]
    probe: Vec<String>,
}

pub fn run(args: &Args) -> Result<()> {
    if let [check, subject] = &args.probe[..] {
        return probe::serve(check, subject);
    }
    let mut report = Report::default();
    let timeout = Duration::from_secs(args.timeout.into());
    drivers::check(&mut report, timeout);
    if let Err(error) = cache(&mut report) {
        let fix = "set OCLKIT_CACHE_DIR to a folder that you can write, and check the other OCLKIT_CACHE variables";
        report.problem("cache", describe(&error), fix);
    }
    match probe::ask::<String>("gl", "", None, timeout) {
        Ok(systems) if !systems.is_empty() => report.ok("OpenGL", systems),
        other => {
            let finding = other.err().unwrap_or("no GL library loads".into());
            let fix = match cfg!(target_os = "linux") {
                true => "to share with OpenGL, install libgl1 or libegl1",
                false => "to share with OpenGL, install your GPU vendor's graphics driver",
            };
            report.note("OpenGL", finding, fix);
        }
    }
    for tool in oclkit::disassemblers() {
        match &tool.path {
            Some(path) => report.ok(tool.name, path.display()),
            None => {
                let fix = match cfg!(windows) {
                    true => format!("to read {}, put {}.exe on PATH", tool.decodes, tool.name),
                    false => format!("to read {}, install {}", tool.decodes, tool.package),
                };
                report.note(tool.name, "not found", &fix);
            }
        }
    }
    report.finish(args.json)
}

fn cache(report: &mut Report) -> Result<()> {
    let cache = Cache::from_env()?;
    let Some(folder) = cache.dir().filter(|_| cache.mode() != CacheMode::Off) else {
        let fix = "unset OCLKIT_CACHE, and set OCLKIT_CACHE_DIR if you have no home folder";
        report.note("cache", "it is off, so every run compiles", fix);
        return Ok(());
    };
    if cache.mode() == CacheMode::On {
        let nearest = folder.ancestors().find(|above| above.exists());
        tempfile::tempfile_in(nearest.unwrap_or(folder))
            .with_context(|| format!("{} cannot be written", folder.display()))?;
    }
    let entries = cache.entries()?;
    let size = HumanBytes(entries.iter().map(|entry| entry.size).sum());
    let (count, mode) = (entries.len(), cache.mode());
    report.ok(
        "cache",
        format!("{}, {mode}, {count} entries, {size}", folder.display()),
    );
    let mut damaged = entries.iter().filter_map(|entry| entry.damage.as_ref());
    if let Some(first) = damaged.next() {
        let finding = format!(
            "{} entries cannot be used; of the first, {first}",
            damaged.count() + 1
        );
        report.note(
            "cache",
            finding,
            "make them readable, or run `oclkit cache prune`",
        );
    }
    Ok(())
}
