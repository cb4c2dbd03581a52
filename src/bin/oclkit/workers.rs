//! Worker processes, because most drivers compile one program at a time in each process.
//!
//! A worker is this command again, with `--worker`. It reads a file's number on
//! each line, and answers with one line of JSON.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, Write};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, mpsc};
use std::thread;

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{child, signals};

/// Whether a worker would read the same bytes. A pipe can be read only once, by this process.
pub fn can_read(file: &Path) -> bool {
    file.is_file() && !file.starts_with("/dev")
}

/// Whether two of the files may be dumped under one name, as `a/k.cl` and `b/K.cl` are.
///
/// The library gives such programs a folder each, but only if one process dumps them all.
pub fn dump_names_clash(files: &[PathBuf]) -> bool {
    let names = files.iter().map(|file| {
        let stem = file.file_stem().unwrap_or_default().to_string_lossy();
        stem.replace(|c: char| !c.is_alphanumeric(), "")
            .to_lowercase()
    });
    names.collect::<HashSet<_>>().len() < files.len()
}

/// A worker's main loop. Its input ends when it is no longer needed, or when its parent dies.
pub fn serve<T: Serialize>(work: impl Fn(usize) -> T) -> Result<()> {
    static BUSY: AtomicBool = AtomicBool::new(false);
    let (sender, requests) = mpsc::channel();
    thread::spawn(move || {
        for line in io::stdin().lines().map_while(Result::ok) {
            BUSY.store(true, Ordering::SeqCst);
            let _ = sender.send(line);
        }
        if BUSY.load(Ordering::SeqCst) {
            signals::exit_now();
        }
    });
    for request in requests {
        let answer = work(request.parse()?);
        BUSY.store(false, Ordering::SeqCst);
        child::answer(&answer)?;
    }
    Ok(())
}

/// Does each task once, in this process or in a worker.
pub fn share<T: DeserializeOwned + Send>(
    device: &str,
    tasks: Vec<usize>,
    jobs: Option<NonZero<usize>>,
    work: impl Fn(usize) -> T,
    started: impl Fn(usize) + Sync,
    finished: impl Fn() + Sync,
) -> BTreeMap<usize, T> {
    let cores = || thread::available_parallelism().map_or(1, |cores| cores.get().min(16));
    let jobs = jobs.map_or_else(cores, NonZero::get).min(tasks.len());
    let (queue, done) = (
        Mutex::new(tasks.iter().copied()),
        Mutex::new(BTreeMap::new()),
    );
    let next = || queue.lock().ok()?.next().inspect(|&task| started(task));
    let deliver = |task, answer| {
        finished();
        done.lock()
            .expect("inserting does not panic")
            .insert(task, answer);
    };
    thread::scope(|scope| {
        for _ in 1..jobs {
            scope.spawn(|| {
                if let Err(error) = run_worker(device, next, deliver) {
                    signals::halt_if_stopping();
                    log::warn!("a worker failed: {error:#}");
                }
            });
        }
        while let Some(task) = next() {
            deliver(task, work(task));
        }
    });
    let mut done = done.into_inner().expect("inserting does not panic");
    for task in tasks {
        // A task has no answer if its worker died.
        done.entry(task).or_insert_with(|| work(task));
    }
    done
}

/// Starts a worker, and gives it tasks until there are none left.
fn run_worker<T: DeserializeOwned>(
    device: &str,
    next: impl Fn() -> Option<usize>,
    deliver: impl Fn(usize, T),
) -> Result<()> {
    let mut arguments: Vec<_> = std::env::args_os().skip(1).collect();
    arguments.insert(1, format!("--worker={device}").into());
    let mut command = child::oclkit()?;
    command.args(arguments).stdin(Stdio::piped());
    let mut worker = command.stdout(Stdio::piped()).spawn()?;
    let mut requests = worker.stdin.take().context("no pipe")?;
    let mut answers = child::answers(worker.stdout.take().context("no pipe")?);
    let result = std::iter::from_fn(next).try_for_each(|task| {
        writeln!(requests, "{task}")?;
        deliver(
            task,
            answers.next().context("it stopped without an answer")?,
        );
        Ok(())
    });
    drop(requests);
    worker.wait()?;
    result
}
