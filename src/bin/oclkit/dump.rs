//! `oclkit dump`

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, bail, ensure};
use oclkit::target::Target;
use oclkit::{Dump, DumpOptions, OpenCl};
use serde::Serialize;

use crate::options::{BuildOptions, is_spirv};
use crate::output::{describe, print, print_json, print_note, progress};
use crate::parallel::map_in_parallel;
use crate::signals;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub build: BuildOptions,
    /// The folder to write into, or - to print the assembly
    #[arg(short, long, value_name = "DIR", default_value = "-")]
    output: PathBuf,
    /// Only this kernel; may be given more than once
    #[arg(short, long = "kernel", value_name = "NAME")]
    kernels: Vec<String>,
    /// Show no source lines, which saves a second compile and makes diffs shorter
    #[arg(long)]
    no_source: bool,
    /// Take each file as a driver's binary, even if its format is unknown
    #[arg(long, conflicts_with = "targets")]
    binary: bool,
    /// The launches' work-group size, such as 64 or 16x16, for which PoCL makes its own copy of a kernel
    #[arg(long, value_name = "SIZE", value_parser = parse_size, conflicts_with = "targets")]
    work_group: Option<[usize; 3]>,
}

fn parse_size(text: &str) -> Result<[usize; 3]> {
    let mut size = [1; 3];
    for (index, number) in text.split(['x', ',']).enumerate() {
        *size.get_mut(index).context("more than three dimensions")? = number.parse()?;
    }
    Ok(size)
}

/// What `--json` prints for one file, or for one file and target.
#[derive(Default, Serialize)]
struct Row {
    file: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    target: Option<String>,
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

/// What has come of the files so far.
#[derive(Default)]
struct Report {
    rows: Vec<Row>,
    /// What is printed without `--json`.
    texts: Vec<String>,
    /// Notes and errors.
    messages: Vec<String>,
    /// The names that `--kernel` could choose from.
    kernel_names: Vec<String>,
}

pub fn run(args: &Args) -> Result<()> {
    let (programs, targets) = (args.build.programs(), args.build.targets()?);
    // Binaries and targets need no device.
    let cl = LazyLock::new(|| crate::start_drivers(|| args.build.device.builder().build()));
    let open = || cl.as_ref().map_err(|error| anyhow!("{error}"));
    let destinations: Vec<_> = match targets.is_empty() {
        true => vec![None],
        false => targets.iter().map(Some).collect(),
    };
    let jobs = programs
        .iter()
        .flat_map(|&files| destinations.iter().map(move |&to| (files, to)));
    let jobs: Vec<_> = jobs.collect();
    let inspect = |&(files, target): &(&[PathBuf], Option<&Target>)| match target {
        Some(target) => args.inspect_for(target, files),
        None => args.inspect(open, files),
    };
    let bar = progress(jobs.len());
    let (mut report, mut of_one_file) = (Report::default(), Vec::new());
    // They are written in order, so that programs of one name always get the same folders.
    map_in_parallel(
        &jobs,
        args.build.jobs,
        inspect,
        |&(files, target), found| {
            signals::halt_if_stopping();
            bar.set_message(files[0].display().to_string());
            of_one_file.extend(args.write(&files[0], target, found, &mut report));
            if report.rows.len() % destinations.len() == 0 {
                let dumps = std::mem::take(&mut of_one_file);
                args.add_texts(&dumps, destinations.len(), &mut report);
            }
            bar.inc(1);
        },
    );
    drop(bar);
    args.print(report)
}

impl Args {
    fn prints(&self) -> bool {
        self.output == Path::new("-")
    }

    fn options<'a>(&self, kernels: impl Iterator<Item = &'a String>) -> DumpOptions {
        let options = DumpOptions::default().source_lines(!self.no_source);
        let options = self
            .work_group
            .into_iter()
            .fold(options, DumpOptions::work_group);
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
        self.narrow(&program.kernel_names(), |options| {
            Ok(program.inspect(options)?.remove(0))
        })
    }

    fn inspect_for(&self, target: &Target, files: &[PathBuf]) -> Result<Found> {
        let program = self.build.build_for(target, files)?;
        self.narrow(&program.kernel_names(), |options| program.inspect(options))
    }

    /// Inspects those of a program's kernels that are wanted, if it has any.
    fn narrow(
        &self,
        names: &[&str],
        inspect: impl FnOnce(&DumpOptions) -> oclkit::Result<Dump>,
    ) -> Result<Found> {
        let own = self
            .kernels
            .iter()
            .filter(|name| names.contains(&name.as_str()));
        let is_wanted = self.kernels.is_empty() || own.clone().next().is_some();
        Ok(Found {
            dump: is_wanted.then(|| inspect(&self.options(own))).transpose()?,
            kernel_names: names.iter().map(|&name| name.into()).collect(),
        })
    }

    /// Writes one dump and adds its row to the report. Returns the dump if that went well.
    fn write(
        &self,
        file: &Path,
        target: Option<&Target>,
        found: Result<Found>,
        report: &mut Report,
    ) -> Option<Dump> {
        let mut row = Row {
            file: file.display().to_string(),
            target: target.map(Target::to_string),
            ..Row::default()
        };
        let written = found.and_then(|Found { kernel_names, dump }| {
            report.kernel_names.extend(kernel_names);
            if let Some(dump) = &dump {
                let notes = dump.notes.iter().map(|note| format!("note: {note}"));
                report.messages.extend(notes);
                self.fill_row(dump, &mut row)?;
            }
            Ok(dump)
        });
        row.error = written.as_ref().err().map(describe);
        report.messages.extend(row.error.clone());
        report.rows.push(row);
        written.unwrap_or_default()
    }

    /// Writes the files or the text, and fills in as much of the row as it gets to.
    fn fill_row(&self, dump: &Dump, row: &mut Row) -> Result<()> {
        row.manifest = Some(serde_json::from_str(&dump.manifest())?);
        if self.prints() {
            let listings = dump.kernels.iter().flat_map(|k| k.assembly.as_deref());
            let listings: Vec<_> = listings.collect();
            let text = match listings.is_empty() {
                true => dump.intermediate().map(String::from),
                false => Some(listings.join("\n")),
            };
            row.text = Some(text.context("there is no code to print")?);
        } else {
            let parent = row
                .target
                .iter()
                .fold(self.output.clone(), |o, t| o.join(t));
            let folder = dump.write(parent)?;
            row.folder = Some(folder.display().to_string());
            row.text = Some(format!("{dump}\nwritten to {}\n", folder.display()));
        }
        Ok(())
    }

    /// Adds what to print for one file, which has these dumps and the last `count` rows.
    fn add_texts(&self, dumps: &[Dump], count: usize, report: &mut Report) {
        let rows = report.rows[report.rows.len() - count..].iter();
        let texts = &mut report.texts;
        if count == 1 || dumps.is_empty() {
            texts.extend(rows.filter_map(|row| row.text.clone()));
        } else if self.prints() {
            for (dump, text) in dumps.iter().zip(rows.filter_map(|row| row.text.as_ref())) {
                let [target, compiler] =
                    [&dump.device, &dump.compiler].map(|name| name.as_deref().unwrap_or_default());
                texts.push(format!(
                    "== {} for {target}, by {compiler} ==\n{text}",
                    dump.name
                ));
            }
            texts.push(format!("{}\n", Dump::compare(dumps)));
        } else {
            let folders: Vec<_> = rows.filter_map(|row| row.folder.as_deref()).collect();
            let (table, folders) = (Dump::compare(dumps), folders.join(", "));
            texts.push(format!("{table}\nwritten to {folders}\n"));
        }
    }

    fn print(&self, report: Report) -> Result<()> {
        let (rows, mut printed) = (report.rows, HashSet::new());
        let messages = report.messages.iter();
        messages
            .filter(|&line| printed.insert(line))
            .for_each(print_note);
        if self.build.json {
            print_json(&rows)?;
        } else if !report.texts.is_empty() {
            print(report.texts.join("\n").trim_end())?;
        }
        let failed = rows.iter().filter(|row| row.error.is_some()).count();
        ensure!(
            failed == 0,
            "{failed} of {} programs were not dumped",
            rows.len()
        );
        let (mut known, mut seen) = (report.kernel_names, HashSet::new());
        known.retain(|name| seen.insert(name.clone()));
        if let Some(name) = self.kernels.iter().find(|name| !known.contains(name)) {
            bail!("no kernel `{name}`; found [{}]", known.join(", "));
        }
        Ok(())
    }
}
