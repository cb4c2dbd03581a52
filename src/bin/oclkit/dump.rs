//! `oclkit dump`

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, mpsc};
use std::thread;

use anyhow::{Context, Result, anyhow, bail, ensure};
use oclkit::{Dump, DumpOptions, OpenCl};
use serde::Serialize;

use crate::options::{BuildOptions, is_spirv};
use crate::output::{describe, print, print_json, print_note, progress};
use crate::signals;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub build: BuildOptions,
    /// The folder to write into, or - to print the assembly
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Only this kernel; may be given more than once
    #[arg(short, long = "kernel", value_name = "NAME")]
    kernels: Vec<String>,
    /// Show no source lines, which saves a second compile and makes diffs shorter
    #[arg(long)]
    no_source: bool,
    /// Take each file as a driver's binary, even if its format is unknown
    #[arg(long)]
    binary: bool,
}

/// What `--json` prints for one file.
#[derive(Default, Serialize)]
struct Row {
    file: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    folder: Option<String>,
    /// The library's `manifest.json`, passed on as it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    manifest: Option<serde_json::Value>,
    /// What is printed without `--json`.
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

/// What one program holds.
struct Found {
    kernel_names: Vec<String>,
    /// None if it has none of the kernels that are wanted.
    dump: Option<Dump>,
}

/// The result for one file.
#[derive(Default)]
struct Outcome {
    row: Row,
    notes: Vec<String>,
    /// The names that `--kernel` could choose from.
    kernel_names: Vec<String>,
}

pub fn run(args: &Args) -> Result<()> {
    let programs = args.build.programs();
    // Binaries need no device.
    let cl = LazyLock::new(|| args.build.device.builder().build());
    let open = || cl.as_ref().map_err(|error| anyhow!("{error}"));
    let bar = progress(programs.len());
    let mut outcomes = Vec::new();
    let inspect = |files: &&[PathBuf]| args.inspect(open, files);
    // They are written in order, so that programs of one name always get the same folders.
    map_in_parallel(&programs, args.build.jobs, inspect, |files, inspected| {
        signals::halt_if_stopping();
        let mut outcome = Outcome::default();
        outcome.row.file = files[0].display().to_string();
        if let Err(error) = inspected.and_then(|found| args.write(found, &mut outcome)) {
            outcome.row.error = Some(describe(&error));
        }
        bar.set_message(outcome.row.file.clone());
        bar.inc(1);
        outcomes.push(outcome);
    });
    drop(bar);
    args.report(outcomes)
}

/// Runs `map` on several threads, and gives its results to `take` in the items' order.
fn map_in_parallel<T: Sync, U: Send>(
    items: &[T],
    threads: Option<NonZero<usize>>,
    map: impl Fn(&T) -> U + Sync,
    mut take: impl FnMut(&T, U),
) {
    let threads = threads.or(thread::available_parallelism().ok());
    let (next, (sender, results)) = (AtomicUsize::new(0), mpsc::channel());
    thread::scope(|scope| {
        for sender in std::iter::repeat_n(sender, threads.map_or(1, NonZero::get).min(items.len()))
        {
            let (next, map) = (&next, &map);
            scope.spawn(move || {
                let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
                for index in indices.take_while(|&index| index < items.len()) {
                    let _ = sender.send((index, map(&items[index])));
                }
            });
        }
        let (mut early, mut taken) = (BTreeMap::new(), 0);
        for (index, result) in results {
            early.insert(index, result);
            while let Some(result) = early.remove(&taken) {
                take(&items[taken], result);
                taken += 1;
            }
        }
    });
}

impl Args {
    fn prints(&self) -> bool {
        self.output == Path::new("-")
    }

    fn options<'a>(&self, kernels: impl Iterator<Item = &'a String>) -> DumpOptions {
        let options = DumpOptions::default().source_lines(!self.no_source);
        kernels.fold(options, DumpOptions::kernel)
    }

    /// The file decoded as it stands, if it is a driver's binary.
    fn as_binary(&self, file: &Path) -> Result<Option<Dump>> {
        let to_build = !file.is_file() || is_spirv(file);
        if to_build && !self.binary {
            return Ok(None);
        }
        let bytes = fs::read(file).with_context(|| file.display().to_string())?;
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let dump = Dump::from_binary(&name, &bytes, &self.options(self.kernels.iter()));
        Ok((self.binary || dump.format != "unknown").then_some(dump))
    }

    fn inspect<'a>(
        &self,
        open: impl Fn() -> Result<&'a OpenCl>,
        files: &[PathBuf],
    ) -> Result<Found> {
        if let [file] = files
            && let Some(dump) = self.as_binary(file)?
        {
            return Ok(Found {
                kernel_names: dump.kernels.iter().map(|k| k.name.clone()).collect(),
                dump: Some(dump),
            });
        }
        let program = self.build.program(open()?, files)?.build()?;
        let kernel_names: Vec<_> = program
            .kernel_names()
            .into_iter()
            .map(String::from)
            .collect();
        let own = || {
            self.kernels
                .iter()
                .filter(|name| kernel_names.contains(name))
        };
        let dump = match self.kernels.is_empty() || own().next().is_some() {
            true => program.inspect(&self.options(own()))?.pop(),
            false => None,
        };
        Ok(Found { kernel_names, dump })
    }

    /// Writes or prints one dump, and fills in as much of `outcome` as it gets to.
    fn write(&self, found: Found, outcome: &mut Outcome) -> Result<()> {
        outcome.kernel_names = found.kernel_names;
        let Some(dump) = found.dump else {
            return Ok(());
        };
        outcome.notes.clone_from(&dump.notes);
        let row = &mut outcome.row;
        row.manifest = Some(serde_json::from_str(&dump.manifest())?);
        if self.prints() {
            let listings: Vec<_> = dump
                .kernels
                .iter()
                .flat_map(|k| k.assembly.as_deref())
                .collect();
            let text = match listings.is_empty() {
                true => dump.intermediate().map(String::from),
                false => Some(listings.join("\n")),
            };
            row.text = Some(text.context("there is no code to print")?);
        } else {
            let folder = dump.write(&self.output)?;
            row.folder = Some(folder.display().to_string());
            row.text = Some(format!("{dump}\nwritten to {}\n", folder.display()));
        }
        Ok(())
    }

    fn report(&self, outcomes: Vec<Outcome>) -> Result<()> {
        let (mut rows, mut known, mut printed) = (Vec::new(), Vec::new(), HashSet::new());
        for outcome in outcomes {
            let notes = outcome.notes.iter().map(|note| format!("note: {note}"));
            notes
                .chain(outcome.row.error.clone())
                .filter(|line| printed.insert(line.clone()))
                .for_each(print_note);
            known.extend(outcome.kernel_names);
            rows.push(outcome.row);
        }
        let texts: Vec<_> = rows.iter().filter_map(|row| row.text.as_deref()).collect();
        if self.build.json {
            print_json(&rows)?;
        } else if !texts.is_empty() {
            print(texts.join("\n").trim_end())?;
        }
        let failed = rows.iter().filter(|row| row.error.is_some()).count();
        ensure!(
            failed == 0,
            "{failed} of {} files were not dumped",
            rows.len()
        );
        if let Some(name) = self.kernels.iter().find(|name| !known.contains(name)) {
            bail!("no kernel `{name}`; found [{}]", known.join(", "));
        }
        Ok(())
    }
}
