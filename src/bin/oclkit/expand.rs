//! `oclkit expand`

use anyhow::Result;

use crate::options::SourceOptions;
use crate::output::print_bytes;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    sources: SourceOptions,
}

pub fn run(Args { sources }: &Args) -> Result<()> {
    let program = sources.describe(oclkit::program(), &sources.files)?;
    print_bytes(&program.expand()?)
}
