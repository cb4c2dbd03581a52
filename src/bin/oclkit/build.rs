//! `oclkit build`

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, ensure};
use oclkit::{Diagnostic, Error, OpenCl, Program, Selector};
use serde::{Deserialize, Serialize};

use crate::options::BuildOptions;
use crate::output::{describe, print, print_json, print_note, progress};
use crate::workers;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    build: BuildOptions,
    /// Build the files whose numbers come on standard input, on this device
    #[arg(long, hide = true)]
    worker: Option<Selector>,
}

pub fn run(args: &Args) -> Result<()> {
    let options = &args.build;
    let files = &options.files;
    let cl = options
        .device
        .builder()
        .device(args.worker.clone())
        .build()?;
    let program = |index: usize| options.program(&cl, &files[index]);
    let build = |index: usize| {
        Row::new(
            &cl,
            &files[index],
            program(index).and_then(|p| Ok(p.build()?)),
        )
    };
    if args.worker.is_some() {
        return workers::serve(build);
    }

    let bar = progress(files.len());
    let (mut rows, mut misses) = (BTreeMap::new(), Vec::new());
    let dumps = std::env::var_os("OCLKIT_DUMP_DIR").is_some();
    let alone = files.len() == 1 || (dumps && workers::dump_names_clash(files));
    // Hits are loaded here, which is quicker than starting a worker.
    for (index, file) in files.iter().enumerate() {
        bar.set_message(file.display().to_string());
        if alone || !workers::can_read(file) {
            rows.insert(index, build(index));
        } else if let Some(hit) = program(index).and_then(|p| Ok(p.cached()?)).transpose() {
            rows.insert(index, Row::new(&cl, file, hit));
        } else {
            misses.push(index);
        }
        bar.set_position(rows.len() as u64);
    }
    // The largest first, so that no long build is left for the end.
    misses.sort_by_key(|&index| Reverse(files[index].metadata().map_or(0, |m| m.len())));
    let started = |index: usize| bar.set_message(files[index].display().to_string());
    let (device, finished) = (&cl.device().id, || bar.inc(1));
    rows.extend(workers::share(
        device,
        misses,
        options.jobs,
        build,
        started,
        finished,
    ));
    drop(bar);
    // The process is about to end, and releasing a GPU's context takes a while.
    std::mem::forget(cl);
    report(rows.into_values().collect(), options.json)
}

/// The result for one file.
#[derive(Deserialize, Serialize)]
struct Row {
    file: String,
    device: String,
    cache: String,
    kernels: Vec<String>,
    #[serde(flatten)]
    outcome: Outcome,
    #[serde(skip_serializing_if = "Option::is_none")]
    log: Option<String>,
    diagnostics: Vec<DiagnosticRow>,
}

#[derive(Deserialize, Serialize)]
#[serde(untagged)]
enum Outcome {
    Failed { error: String },
    Built { uncached_reason: Option<String> },
}

impl Row {
    fn new(cl: &OpenCl, file: &Path, program: Result<Program>) -> Self {
        let (file, device) = (file.display().to_string(), cl.device().id.clone());
        match program.and_then(|program| Ok(program.create_kernels().map(|_| program)?)) {
            Ok(program) => Self {
                file,
                device,
                cache: program.cache_status().to_string(),
                kernels: program
                    .kernel_names()
                    .into_iter()
                    .map(String::from)
                    .collect(),
                outcome: Outcome::Built {
                    uncached_reason: program.uncached_reason(),
                },
                log: Some(program.log()),
                diagnostics: program.diagnostics().iter().map(Into::into).collect(),
            },
            Err(error) => {
                let failure = match error.downcast_ref() {
                    Some(Error::Build(failure)) => Some(failure),
                    _ => None,
                };
                let diagnostics = failure.iter().flat_map(|failure| &failure.diagnostics);
                Self {
                    file,
                    device,
                    cache: "miss".into(),
                    kernels: Vec::new(),
                    outcome: Outcome::Failed {
                        error: describe(&error),
                    },
                    log: failure.map(|failure| failure.log.clone()),
                    diagnostics: diagnostics.map(Into::into).collect(),
                }
            }
        }
    }
}

#[derive(Deserialize, Serialize)]
struct DiagnosticRow {
    file: String,
    line: usize,
    column: usize,
    severity: String,
    message: String,
    rendered: String,
}

impl From<&Diagnostic> for DiagnosticRow {
    fn from(diagnostic: &Diagnostic) -> Self {
        Self {
            file: diagnostic.file.clone(),
            line: diagnostic.line,
            column: diagnostic.column,
            severity: diagnostic.severity.to_string(),
            message: diagnostic.message.clone(),
            rendered: diagnostic.to_string(),
        }
    }
}

fn report(rows: Vec<Row>, json: bool) -> Result<()> {
    let mut failed = 0;
    for row in &rows {
        let Row { file, cache, .. } = row;
        match &row.outcome {
            Outcome::Failed { error } => {
                print_note(error);
                failed += 1;
            }
            Outcome::Built { uncached_reason } => {
                for warning in &row.diagnostics {
                    print_note(&warning.rendered);
                }
                if let Some(reason) = uncached_reason {
                    print_note(format_args!("{file} is not cached: {reason}"));
                }
                if !json {
                    print(format_args!("{cache:4} {file}: {}", row.kernels.join(" ")))?;
                }
            }
        }
    }
    if json {
        print_json(&rows)?;
    }
    ensure!(
        failed == 0,
        "{failed} of {} programs did not build",
        rows.len()
    );
    Ok(())
}
