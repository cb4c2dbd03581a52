//! `oclkit cache`

use std::time::UNIX_EPOCH;

use anyhow::{Result, ensure};
use indicatif::{HumanBytes, HumanDuration};
use oclkit::{Cache, CacheEntry, Removed};
use serde::Serialize;

use crate::output::{print, print_json};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show the folder, the mode, the size and the cap
    Info,
    /// List the entries, least recently used first
    List,
    /// List the damaged entries, and fail if there is one
    Verify,
    /// Remove damaged entries, leftovers, and what is beyond the cap
    Prune,
    /// Remove every entry
    Clear,
}

pub fn run(args: &Args) -> Result<()> {
    let cache = Cache::from_env()?;
    match args.action {
        Action::Info => info(&cache, args.json),
        Action::List => list(&cache.entries()?, args.json),
        Action::Verify => verify(&cache, args.json),
        Action::Prune => report_removed(cache.prune()?, args.json),
        Action::Clear => report_removed(cache.clear()?, args.json),
    }
}

fn info(cache: &Cache, json: bool) -> Result<()> {
    #[derive(Serialize)]
    struct Info {
        dir: Option<String>,
        mode: String,
        entries: usize,
        size: u64,
        max_size: u64,
    }
    let (entries, size) = cache.usage()?;
    let info = Info {
        dir: cache.dir().map(|dir| dir.display().to_string()),
        mode: cache.mode().to_string(),
        entries,
        size,
        max_size: cache.max_size(),
    };
    if json {
        return print_json(&info);
    }
    print(format_args!(
        "folder   {}\nmode     {}\nentries  {entries}\nsize     {} of {}",
        info.dir.as_deref().unwrap_or("none; set OCLKIT_CACHE_DIR"),
        info.mode,
        HumanBytes(size),
        HumanBytes(info.max_size)
    ))
}

fn list(entries: &[CacheEntry], json: bool) -> Result<()> {
    if json {
        return print_json(&entries.iter().map(Row::from).collect::<Vec<_>>());
    }
    entries.iter().map(line).try_for_each(print)
}

fn verify(cache: &Cache, json: bool) -> Result<()> {
    let mut entries = cache.entries()?;
    let total = entries.len();
    entries.retain(|entry| entry.damage.is_some());
    list(&entries, json)?;
    let damaged = entries.len();
    ensure!(
        damaged == 0,
        "{damaged} of {total} entries are damaged; `oclkit cache prune` removes them"
    );
    if !json {
        print(format_args!("all {total} entries are sound"))?;
    }
    Ok(())
}

fn report_removed(Removed { entries, bytes, .. }: Removed, json: bool) -> Result<()> {
    #[derive(Serialize)]
    struct Summary {
        removed: usize,
        bytes: u64,
    }
    if json {
        return print_json(&Summary {
            removed: entries,
            bytes,
        });
    }
    print(format_args!(
        "removed {entries} entries, {}",
        HumanBytes(bytes)
    ))
}

fn line(entry: &CacheEntry) -> String {
    if let Some(damage) = &entry.damage {
        return format!("{}: {damage}", entry.path.display());
    }
    let age = HumanDuration(entry.used.elapsed().unwrap_or_default());
    let (size, native) = (
        HumanBytes(entry.size),
        if entry.native { ", native" } else { "" },
    );
    let defines = match &*entry.defines {
        "" => String::new(),
        defines => format!(" [{defines}]"),
    };
    format!(
        "{}{defines} on {}: {size}{native}, used {age} ago",
        entry.program, entry.device
    )
}

#[derive(Serialize)]
struct Row<'a> {
    path: String,
    program: &'a str,
    defines: &'a str,
    device: &'a str,
    size: u64,
    native: bool,
    /// Seconds since 1970.
    used: u64,
    damage: Option<&'a str>,
}

impl<'a> From<&'a CacheEntry> for Row<'a> {
    fn from(entry: &'a CacheEntry) -> Self {
        Self {
            path: entry.path.display().to_string(),
            program: &entry.program,
            defines: &entry.defines,
            device: &entry.device,
            size: entry.size,
            native: entry.native,
            used: entry
                .used
                .duration_since(UNIX_EPOCH)
                .unwrap_or_default()
                .as_secs(),
            damage: entry.damage.as_deref(),
        }
    }
}
