//! What has been measured so far, as plain data.

use std::collections::BTreeMap;
use std::time::Duration;

/// The most spans in one process's trace. They take 50 MB here, and 100 MB in the file.
pub(super) const MAX_SPANS: usize = 1_000_000;

#[derive(Default)]
pub(super) struct Totals {
    pub rows: Vec<Row>,
    /// The rows of each kind.
    by_name: [BTreeMap<Vec<u8>, usize>; 3],
    /// Programs built, and how many of them came from the cache.
    pub programs: u64,
    pub hits: u64,
    pub building: Duration,
    /// Empty unless a trace is wanted.
    pub spans: Vec<Span>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Kernel,
    Transfer,
    Build,
}

/// One kernel, or one kind of transfer.
pub(super) struct Row {
    pub kind: Kind,
    pub name: String,
    pub calls: u64,
    /// The calls whose times the driver gave, and their sum.
    pub timed: u64,
    pub total: Duration,
}

/// One command or build in a trace.
pub(super) struct Span {
    pub row: usize,
    /// The address of its queue, or zero for a build.
    pub queue: usize,
    /// By [`now`], so that the spans of several processes line up.
    pub start: Duration,
    pub length: Duration,
}

impl Totals {
    /// Counts a call, and returns its row.
    pub fn count(&mut self, kind: Kind, name: &[u8]) -> usize {
        let names = &mut self.by_name[kind as usize];
        let index = names.get(name).copied().unwrap_or_else(|| {
            names.insert(name.into(), self.rows.len());
            self.rows.push(Row {
                kind,
                name: String::from_utf8_lossy(name).into(),
                calls: 0,
                timed: 0,
                total: Duration::ZERO,
            });
            self.rows.len() - 1
        });
        self.rows[index].calls += 1;
        index
    }

    pub fn add_time(&mut self, row: usize, length: Duration) {
        self.rows[row].timed += 1;
        self.rows[row].total += length;
    }

    pub fn add_span(&mut self, span: Span) {
        if self.spans.len() < MAX_SPANS {
            self.spans.push(span);
        }
    }
}

/// The time on a clock that all processes share. Where it can, it counts from the boot: a trace's
/// times are read as floating-point numbers, which would round those since 1970.
pub(super) fn now() -> Duration {
    #[cfg(unix)]
    // SAFETY: zeros are a valid time, which the call overwrites.
    return unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time);
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
    };
    #[cfg(not(unix))]
    return std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
}
