//! `oclkit dump`

use std::cell::LazyCell;
use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use oclkit::{Dump, DumpOptions, OpenCl, Selector};
use serde::{Deserialize, Serialize};

use crate::options::BuildOptions;
use crate::output::{describe, print, print_json, print_note, progress};
use crate::{signals, workers};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    build: BuildOptions,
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
    /// Dump the files whose numbers come on standard input, on this device
    #[arg(long, hide = true)]
    worker: Option<Selector>,
}

/// What `--json` prints for one file.
#[derive(Default, Deserialize, Serialize)]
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

/// The result for one file.
#[derive(Default, Deserialize, Serialize)]
struct Outcome {
    row: Row,
    notes: Vec<String>,
    /// The names that `--kernel` could choose from.
    kernel_names: Vec<String>,
}

pub fn run(args: &Args) -> Result<()> {
    let files = &args.build.files;
    // Binaries need no device.
    let builder = args.build.device.builder().device(args.worker.clone());
    let cl = LazyCell::new(|| builder.build());
    let open = || cl.as_ref().map_err(|error| anyhow!("{error}"));
    let work = |index: usize| {
        let mut outcome = Outcome::default();
        outcome.row.file = files[index].display().to_string();
        if let Err(error) = args.dump(open, &files[index], &mut outcome) {
            outcome.row.error = Some(describe(&error));
        }
        outcome
    };
    if args.worker.is_some() {
        return workers::serve(work);
    }
    let shareable =
        files.iter().all(|file| workers::can_read(file)) && !workers::dump_names_clash(files);
    let (device, jobs) = match (shareable && files.len() > 1).then(open) {
        Some(Ok(cl)) => (&*cl.device().id, args.build.jobs),
        _ => ("", 1.try_into().ok()),
    };
    let bar = progress(files.len());
    let started = |index: usize| bar.set_message(files[index].display().to_string());
    let outcomes = workers::share(
        device,
        (0..files.len()).collect(),
        jobs,
        work,
        started,
        || bar.inc(1),
    );
    drop(bar);
    args.report(outcomes.into_values().collect())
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
        let to_build = !file.is_file() || file.extension().is_some_and(|ending| ending == "spv");
        if to_build && !self.binary {
            return Ok(None);
        }
        let bytes = fs::read(file).with_context(|| file.display().to_string())?;
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let dump = Dump::from_binary(&name, &bytes, &self.options(self.kernels.iter()));
        Ok((self.binary || dump.format != "unknown").then_some(dump))
    }

    /// Dumps one file, and fills in as much of `outcome` as it gets to.
    fn dump<'a>(
        &self,
        open: impl Fn() -> Result<&'a OpenCl>,
        file: &Path,
        outcome: &mut Outcome,
    ) -> Result<()> {
        let dump = match self.as_binary(file)? {
            Some(dump) => {
                outcome.kernel_names = dump.kernels.iter().map(|k| k.name.clone()).collect();
                dump
            }
            None => {
                let program = self.build.program(open()?, file)?.build()?;
                let names = program.kernel_names();
                let own = || (self.kernels.iter()).filter(|name| names.contains(&name.as_str()));
                outcome.kernel_names = names.iter().map(|&name| name.into()).collect();
                if !self.kernels.is_empty() && own().next().is_none() {
                    return Ok(());
                }
                let dump = program.inspect(&self.options(own()))?.pop();
                dump.context("the program has no device")?
            }
        };
        signals::halt_if_stopping();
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
