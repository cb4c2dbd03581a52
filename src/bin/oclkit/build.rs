//! `oclkit build`

use std::path::Path;

use anyhow::{Result, ensure};
use oclkit::{Diagnostic, Error, OpenCl, Program};
use serde::Serialize;

use crate::options::BuildOptions;
use crate::output::{describe, print, print_json, print_note, progress};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub build: BuildOptions,
}

pub fn run(args: &Args) -> Result<()> {
    let options = &args.build;
    let (cl, programs) = (options.device.builder().build()?, options.programs());
    let builders: Vec<_> = programs.iter().map(|p| options.program(&cl, p)).collect();
    let readable: Vec<_> = builders.iter().flatten().cloned().collect();
    let bar = progress(readable.len());
    let batch = cl.batch(&readable).on_progress(move |progress| {
        bar.set_message(progress.name.to_owned());
        bar.inc(1);
    });
    let mut built = batch.build().into_iter();
    let rows = programs.iter().zip(builders).map(|(files, builder)| {
        let program = builder.and_then(|_| Ok(built.next().expect("each has a result")?));
        Row::new(&cl, &files[0], program)
    });
    let rows = rows.collect();
    // The process is about to end, and releasing a GPU's context takes a while.
    std::mem::forget(cl);
    report(rows, options.json)
}

/// The result for one file.
#[derive(Serialize)]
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
    /// One for each kernel that has built, and can never launch.
    warnings: Vec<String>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Outcome {
    Failed { error: String },
    Built { uncached_reason: Option<String> },
}

impl Row {
    fn new(cl: &OpenCl, file: &Path, program: Result<Program>) -> Self {
        let (file, device) = (file.display().to_string(), cl.device().id.clone());
        match program.and_then(|program| Ok((warnings(cl, &program)?, program))) {
            Ok((warnings, program)) => Self {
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
                warnings,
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
                    warnings: Vec::new(),
                }
            }
        }
    }
}

/// Loads the program, and says which of its kernels can never launch.
fn warnings(cl: &OpenCl, program: &Program) -> Result<Vec<String>> {
    program.as_ocl()?;
    let warning = |kernel| {
        let reason = program.unlaunchable_reason(kernel, cl.device());
        reason.unwrap_or_else(|error| Some(format!("kernel `{kernel}` can never launch: {error}")))
    };
    let kernels = program.kernel_names().into_iter();
    Ok(kernels.filter_map(warning).collect())
}

#[derive(Serialize)]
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
                for warning in &row.warnings {
                    print_note(format_args!("{file}: warning: {warning}"));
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
