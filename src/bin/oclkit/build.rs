//! `oclkit build`

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use oclkit::target::{Target, TargetProgram};
use oclkit::{CacheStatus, Diagnostic, Error, OpenCl, Program};
use serde::Serialize;

use crate::options::BuildOptions;
use crate::output::{describe, print, print_json, print_note, progress};
use crate::parallel::map_in_parallel;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub build: BuildOptions,
}

pub fn run(args: &Args) -> Result<()> {
    let options = &args.build;
    let rows = match &options.targets()?[..] {
        [] => build_on_device(options)?,
        targets => build_for_targets(options, targets),
    };
    report(rows, options.json)
}

fn build_on_device(options: &BuildOptions) -> Result<Vec<Row>> {
    let cl = crate::start_drivers(|| options.device.builder().build())?;
    let programs = options.programs();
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
        Row::on_device(&cl, &files[0], program)
    });
    let rows = rows.collect();
    // The process is about to end, and releasing a GPU's context takes a while.
    std::mem::forget(cl);
    Ok(rows)
}

fn build_for_targets(options: &BuildOptions, targets: &[Target]) -> Vec<Row> {
    let programs = options.programs().into_iter();
    let jobs = programs.flat_map(|files| targets.iter().map(move |target| (files, target)));
    let jobs: Vec<_> = jobs.collect();
    let build = |&(files, target): &(&[PathBuf], &Target)| {
        Row::for_target(target, &files[0], options.build_for(target, files))
    };
    let (bar, mut rows) = (progress(jobs.len()), Vec::new());
    map_in_parallel(&jobs, options.jobs, build, |_, row| {
        bar.set_message(row.file.clone());
        bar.inc(1);
        rows.push(row);
    });
    rows
}

/// The result for one file, or for one file and target.
#[derive(Default, Serialize)]
struct Row {
    file: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    device: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    target: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    compiler: Option<String>,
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

impl Default for Outcome {
    fn default() -> Self {
        Self::Built {
            uncached_reason: None,
        }
    }
}

impl Row {
    fn on_device(cl: &OpenCl, file: &Path, program: Result<Program>) -> Self {
        let built = program.and_then(|program| {
            Ok(Self {
                warnings: warnings(cl, &program)?,
                cache: program.cache_status().to_string(),
                outcome: Outcome::Built {
                    uncached_reason: program.uncached_reason(),
                },
                ..Self::built(
                    &program.kernel_names(),
                    &program.log(),
                    &program.diagnostics(),
                )
            })
        });
        Self {
            file: file.display().to_string(),
            device: Some(cl.device().id.clone()),
            ..built.unwrap_or_else(Self::failed)
        }
    }

    fn for_target(target: &Target, file: &Path, program: Result<TargetProgram>) -> Self {
        let built = program.map(|p| Self::built(&p.kernel_names(), p.log(), &p.diagnostics()));
        Self {
            file: file.display().to_string(),
            target: Some(target.name().into()),
            compiler: Some(target.compiler().into()),
            cache: CacheStatus::Off.to_string(),
            ..built.unwrap_or_else(Self::failed)
        }
    }

    fn built(kernels: &[&str], log: &str, diagnostics: &[Diagnostic]) -> Self {
        Self {
            kernels: kernels.iter().map(|&name| name.into()).collect(),
            log: Some(log.into()),
            diagnostics: diagnostics.iter().map(Into::into).collect(),
            ..Self::default()
        }
    }

    fn failed(error: anyhow::Error) -> Self {
        let failure = match error.downcast_ref() {
            Some(Error::Build(failure)) => Some(failure),
            _ => None,
        };
        let diagnostics = failure.iter().flat_map(|failure| &failure.diagnostics);
        Self {
            cache: CacheStatus::Miss.to_string(),
            outcome: Outcome::Failed {
                error: describe(&error),
            },
            log: failure.map(|failure| failure.log.clone()),
            diagnostics: diagnostics.map(Into::into).collect(),
            ..Self::default()
        }
    }
}

/// Loads the program, and says which of its kernels can never launch.
fn warnings(cl: &OpenCl, program: &Program) -> Result<Vec<String>> {
    program.as_ocl()?;
    if !oclkit::internal::may_inspect_kernels(program, cl.device()) {
        return Ok(Vec::new());
    }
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
    // Several targets' compilers may say the same of one file.
    let (mut failed, mut printed) = (0, HashSet::new());
    let mut print_once = |file: &str, text: String| {
        if printed.insert((file.to_owned(), text.clone())) {
            print_note(text);
        }
    };
    let targets = rows.iter().flat_map(|row| &row.target);
    let width = targets.map(String::len).max().unwrap_or("miss".len());
    for row in &rows {
        let Row { file, cache, .. } = row;
        match &row.outcome {
            Outcome::Failed { error } => {
                print_once(file, error.clone());
                failed += 1;
            }
            Outcome::Built { uncached_reason } => {
                let rendered: Vec<_> = row.diagnostics.iter().map(|d| &*d.rendered).collect();
                if !rendered.is_empty() {
                    print_once(file, rendered.join("\n"));
                }
                for warning in &row.warnings {
                    print_note(format_args!("{file}: warning: {warning}"));
                }
                if let Some(reason) = uncached_reason {
                    print_note(format_args!("{file} is not cached: {reason}"));
                }
                if !json {
                    let (state, kernels) =
                        (row.target.as_ref().unwrap_or(cache), row.kernels.join(" "));
                    print(format_args!("{state:width$} {file}: {kernels}"))?;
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
