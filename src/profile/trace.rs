//! Writes spans in the Trace Event Format, which Perfetto opens.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::time::Duration;

use serde_json::json;

use super::totals::{Kind, MAX_SPANS, Span, Totals};
use crate::{env, scratch};

const END: &str = "\n]}\n";

/// Writes the trace, and returns a note if it is cut short.
///
/// Processes that have the same `OCLKIT_PROFILE_RUN` add to one file. Any other replaces it.
pub(super) fn write(path: &Path, program: &str, totals: &Totals) -> io::Result<String> {
    let run = env::text("OCLKIT_PROFILE_RUN").unwrap_or_else(scratch::nonce);
    let start = format!("{{\"run\":{},\"traceEvents\":[\n", json!(run));
    let mut options = File::options();
    let mut file = options.read(true).write(true).create(true).open(path)?;
    let _ = file.lock();
    let mut found = vec![0; start.len()];
    let is_file = file.metadata()?.is_file();
    if is_file && file.read_exact(&mut found).is_ok() && found == start.as_bytes() {
        file.seek(SeekFrom::End(-(END.len() as i64)))?;
        file.write_all(b",\n")?;
    } else {
        if is_file {
            file.set_len(0).and_then(|()| file.rewind())?;
        }
        file.write_all(start.as_bytes())?;
    }
    let mut out = BufWriter::new(file);
    write_events(&mut out, program, totals)?;
    out.write_all(END.as_bytes()).and_then(|()| out.flush())?;
    Ok(match totals.spans.len() {
        MAX_SPANS => format!(" (the first {MAX_SPANS} commands)"),
        _ => String::new(),
    })
}

fn write_events(out: &mut impl Write, program: &str, totals: &Totals) -> io::Result<()> {
    let pid = std::process::id();
    let naming = |what: &str, tid: usize, name: &str| {
        let args = json!({ "name": name });
        json!({"ph": "M", "name": what, "pid": pid, "tid": tid, "args": args})
    };
    write!(out, "{}", naming("process_name", 0, program))?;

    let mut spans: Vec<_> = totals.spans.iter().collect();
    spans.sort_by_key(|span| span.start);
    let names: Vec<_> = (totals.rows.iter().map(|row| json!(row.name).to_string())).collect();
    let mut tracks = Tracks::default();
    for span in spans {
        let tid = tracks.place(span) + 1;
        let (name, start, length) = (&names[span.row], micros(span.start), micros(span.length));
        let category = match totals.rows[span.row].kind {
            Kind::Kernel => "kernel",
            Kind::Transfer => "transfer",
            Kind::Build => "build",
        };
        write!(
            out,
            ",\n{{\"ph\":\"X\",\"name\":{name},\"cat\":\"{category}\",\
             \"pid\":{pid},\"tid\":{tid},\"ts\":{start},\"dur\":{length}}}"
        )?;
    }
    for (tid, name) in (1..).zip(tracks.names()) {
        write!(out, ",\n{}", naming("thread_name", tid, &name))?;
    }
    Ok(())
}

fn micros(time: Duration) -> String {
    format!("{}.{:03}", time.as_micros(), time.subsec_nanos() % 1000)
}

/// Each track's queue, and the end of its last span. Spans on one track must not overlap, so a
/// queue whose commands do gets several.
#[derive(Default)]
struct Tracks(Vec<(usize, Duration)>);

impl Tracks {
    fn place(&mut self, span: &Span) -> usize {
        let is_free = |&(queue, end): &_| queue == span.queue && end <= span.start;
        let index = self.0.iter().position(is_free).unwrap_or_else(|| {
            self.0.push((span.queue, Duration::ZERO));
            self.0.len() - 1
        });
        self.0[index].1 = span.start + span.length;
        index
    }

    /// Queues are numbered in the order of their first commands.
    fn names(&self) -> impl Iterator<Item = String> {
        let mut queues = vec![0];
        self.0.iter().map(move |&(queue, _)| {
            if !queues.contains(&queue) {
                queues.push(queue);
            }
            match queues.iter().position(|&own| own == queue) {
                Some(number @ 1..) => format!("queue {number}"),
                _ => "builds".into(),
            }
        })
    }
}
