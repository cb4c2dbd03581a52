//! The doctor's findings, and how they are printed.

use std::fmt::Display;

use anyhow::{Result, ensure};
use serde::Serialize;

use crate::output::{print, print_json};

#[derive(Default)]
pub struct Report(Vec<Row>);

#[derive(Serialize)]
struct Row {
    status: &'static str,
    subject: String,
    finding: String,
    fix: Option<String>,
}

const PROBLEM: &str = "problem";

impl Report {
    fn add(
        &mut self,
        status: &'static str,
        subject: &str,
        finding: impl Display,
        fix: Option<&str>,
    ) {
        self.0.push(Row {
            status,
            subject: subject.into(),
            finding: finding.to_string(),
            fix: fix.map(String::from),
        });
    }

    pub fn ok(&mut self, subject: &str, finding: impl Display) {
        self.add("ok", subject, finding, None);
    }

    /// Adds something that is worth knowing.
    pub fn note(&mut self, subject: &str, finding: impl Display, fix: &str) {
        self.add("note", subject, finding, Some(fix));
    }

    /// Adds something that makes the command fail.
    pub fn problem(&mut self, subject: &str, finding: impl Display, fix: &str) {
        self.add(PROBLEM, subject, finding, Some(fix));
    }

    /// Whether any finding so far says what to do.
    pub fn has_advice(&self) -> bool {
        self.0.iter().any(|row| row.fix.is_some())
    }

    /// Prints the findings, and fails if one is a problem.
    pub fn finish(self, json: bool) -> Result<()> {
        if json {
            print_json(&self.0)?;
        } else {
            for row in &self.0 {
                print(format_args!(
                    "{:7} {}: {}",
                    row.status, row.subject, row.finding
                ))?;
                if let Some(fix) = &row.fix {
                    print(format_args!("        -> {fix}"))?;
                }
            }
        }
        let problems = self.0.iter().filter(|row| row.status == PROBLEM).count();
        ensure!(problems == 0, "problems found: {problems}");
        Ok(())
    }
}
