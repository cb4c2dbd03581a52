//! `oclkit targets`

use anyhow::Result;
use oclkit::target::Vendor;
use serde::Serialize;

use crate::output::{print, print_json};

const NAMES_PER_LINE: usize = 10;

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Row {
    vendor: String,
    compiler: Option<String>,
    targets: Vec<String>,
    /// Why there are no targets, and what to install.
    missing: Option<String>,
}

impl Row {
    fn new(vendor: &Vendor) -> Self {
        let (targets, missing) = match vendor.targets() {
            Ok(targets) => (targets, None),
            Err(error) => (Vec::new(), Some(error.to_string())),
        };
        Self {
            vendor: vendor.to_string(),
            compiler: targets.first().map(|target| target.compiler().into()),
            targets: targets.iter().map(ToString::to_string).collect(),
            missing,
        }
    }
}

pub fn run(args: &Args) -> Result<()> {
    let rows: Vec<_> = Vendor::ALL.iter().map(Row::new).collect();
    if args.json {
        return print_json(&rows);
    }
    for row in rows {
        let compiler = row.compiler.as_deref().unwrap_or("none");
        print(format_args!("{}: {compiler}", row.vendor))?;
        let lines = row
            .targets
            .chunks(NAMES_PER_LINE)
            .map(|names| names.join(" "));
        for line in lines.chain(row.missing) {
            print(format_args!("    {line}"))?;
        }
    }
    Ok(())
}
