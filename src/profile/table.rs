//! The table that a profile prints.

use std::cmp::Reverse;
use std::time::Duration;

use super::totals::{Kind, Row, Totals};

/// Kernels and transfers, the costliest first, and then the builds.
pub(super) fn render(totals: &Totals) -> String {
    let mut rows: Vec<_> = (totals.rows.iter().filter(|row| row.kind != Kind::Build)).collect();
    rows.sort_by_key(|row| (Reverse(row.total), Reverse(row.calls), &row.name));
    let all: Duration = rows.iter().map(|row| row.total).sum();

    let mut text = String::new();
    if !rows.is_empty() {
        text += &line(["calls", "total", "mean", "share", "kernel or [transfer]"]);
    }
    for row in &rows {
        let [total, mean, share] = times(row, all).unwrap_or_else(|| ["-"; 3].map(String::from));
        let name = match row.kind {
            Kind::Kernel => &row.name,
            _ => &format!("[{}]", row.name),
        };
        text += &line([&row.calls.to_string(), &total, &mean, &share, name]);
    }
    let untimed: u64 = rows.iter().map(|row| row.calls - row.timed).sum();
    if untimed > 0 {
        text += &format!("calls that the driver gave no time for: {untimed}\n");
    }
    let (time, programs, hits) = (duration(totals.building), totals.programs, totals.hits);
    let plural = if programs == 1 { "" } else { "s" };
    text + &format!("building: {time} for {programs} program{plural}, {hits} from the cache\n")
}

fn line([calls, total, mean, share, name]: [&str; 5]) -> String {
    format!("{calls:>9} {total:>11} {mean:>11} {share:>6}  {name}\n")
}

fn times(row: &Row, all: Duration) -> Option<[String; 3]> {
    let share = 100.0 * row.total.as_secs_f64() / all.as_secs_f64().max(f64::MIN_POSITIVE);
    (row.timed > 0).then(|| {
        let mean = row.total.div_f64(row.timed as f64);
        [duration(row.total), duration(mean), format!("{share:.1}%")]
    })
}

fn duration(time: Duration) -> String {
    match time.as_secs_f64() {
        seconds @ 1.0.. => format!("{seconds:.3} s"),
        seconds @ 1e-3.. => format!("{:.3} ms", seconds * 1e3),
        seconds => format!("{:.3} us", seconds * 1e6),
    }
}

#[cfg(test)]
#[test]
fn a_mean_counts_only_the_calls_that_have_a_time() {
    let mut totals = Totals::default();
    for (kind, name, micros) in [
        (Kind::Transfer, "read buffer", Some(500)),
        (Kind::Kernel, "blur", Some(1000)),
        (Kind::Kernel, "blur", Some(500)),
        (Kind::Kernel, "blur", None),
        (Kind::Kernel, "edges", None),
    ] {
        let row = totals.count(kind, name.as_bytes());
        micros.inspect(|&micros| totals.add_time(row, Duration::from_micros(micros)));
    }
    (totals.programs, totals.hits, totals.building) = (2, 1, Duration::from_millis(1250));
    let expected = "    calls       total        mean  share  kernel or [transfer]
        3    1.500 ms  750.000 us  75.0%  blur
        1  500.000 us  500.000 us  25.0%  [read buffer]
        1           -           -      -  edges
calls that the driver gave no time for: 2
building: 1.250 s for 2 programs, 1 from the cache
";
    assert_eq!(render(&totals), expected);
}
