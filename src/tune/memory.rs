//! Keeps a search's result as an entry of the cache, so that it is shipped and evicted with
//! the programs.

use serde::{Deserialize, Serialize};

use super::table::Table;
use crate::cache::{Binaries, Key, Metadata};
use crate::hash::{self, Digest};
use crate::program::{Program, ProgramBuilder};

#[derive(Serialize, Deserialize)]
pub(super) struct Record {
    /// The key of the winner's program, whose defines may have led to headers of their own.
    winner: Digest,
    pub table: Table,
}

impl Record {
    pub fn is_for(&self, winner: &Program) -> bool {
        winner.key() == Some(Key(self.winner))
    }
}

/// The key of a search. Any one of its programs stands for the source, the device and the driver.
pub(super) fn key(program: &ProgramBuilder, search: &impl Serialize) -> Option<Key> {
    let (program, search) = (program.key()?, serde_json::to_vec(search).ok()?);
    Some(Key(hash::list([
        b"oclkit tuning 1",
        &program.0[..],
        &search,
    ])))
}

pub(super) fn recall(program: &ProgramBuilder, key: &Key) -> Option<Record> {
    let entry = program.context().cache().get(key)?;
    serde_json::from_slice(&entry.binaries.portable).ok()
}

pub(super) fn remember(key: &Key, winner: &Program, table: &Table) -> Option<()> {
    let record = Record {
        winner: winner.key()?.0,
        table: table.clone(),
    };
    let metadata = Metadata {
        program: format!("tuning of {}", winner.file_name()),
        defines: table.rows.first()?.variant.to_string(),
        device: winner.home().ok()?.0.name.clone(),
        ..Metadata::default()
    };
    let binaries = Binaries::portable(serde_json::to_vec(&record).ok()?);
    let stored = (winner.context().cache().claim(key)).and_then(|c| c.put(&metadata, &binaries));
    stored
        .inspect_err(|why| log::info!("the tuning is not remembered: {why}"))
        .ok()
}
