//! A dump's figures as a table.

use std::collections::BTreeSet;
use std::fmt;

use super::data::{Dump, KernelDump};

/// Each column's heading and value.
fn columns(kernel: &KernelDump) -> [(&'static str, Option<u64>); 7] {
    [
        ("instructions", kernel.instructions),
        ("registers", kernel.registers),
        ("spill B", kernel.spill_bytes),
        ("private B", kernel.private_bytes),
        ("local B", kernel.local_bytes),
        ("max group", kernel.max_work_group),
        ("multiple", kernel.work_group_multiple),
    ]
}

fn name_width<'a>(names: impl Iterator<Item = &'a str>) -> usize {
    let longest = names.map(str::len).max();
    longest.unwrap_or(0).clamp("kernel".len(), 60)
}

/// Starts a row. A binary's names must not send control codes to a terminal.
fn write_name(f: &mut fmt::Formatter<'_>, name: &str, width: usize) -> fmt::Result {
    write!(f, "\n{:width$}", name.escape_debug().to_string())
}

fn write_values(f: &mut fmt::Formatter<'_>, columns: &[(&str, Option<u64>)]) -> fmt::Result {
    columns.iter().try_for_each(|(heading, value)| {
        let value = value.map_or("-".into(), |value| value.to_string());
        write!(f, "  {value:>0$}", heading.len())
    })
}

impl fmt::Display for Dump {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let device = self.device.as_deref().unwrap_or("no device");
        let maker = self.compiler.as_deref().unwrap_or(self.format);
        writeln!(f, "{} ({maker}, {device})", self.name)?;
        let width = name_width(self.kernels.iter().map(|kernel| &*kernel.name));
        write!(f, "{:width$}", "kernel")?;
        for (heading, _) in columns(&KernelDump::default()) {
            write!(f, "  {heading}")?;
        }
        for kernel in &self.kernels {
            write_name(f, &kernel.name, width)?;
            write_values(f, &columns(kernel))?;
            if let Some([x, y, z]) = kernel.required_work_group {
                write!(f, "  requires {x}x{y}x{z}")?;
            }
        }
        Ok(())
    }
}

impl Dump {
    /// One table with the registers, spills and local memory of each kernel in each of the dumps,
    /// which are of one program for several targets or devices.
    pub fn compare(dumps: &[Self]) -> impl fmt::Display {
        Comparison(dumps)
    }
}

struct Comparison<'a>(&'a [Dump]);

impl fmt::Display for Comparison<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let compared = |kernel: &KernelDump| {
            let [_, registers, spills, _, local, ..] = columns(kernel);
            [registers, spills, local]
        };
        let unknown = compared(&KernelDump::default());
        let headings = unknown.map(|(heading, _)| heading).join("  ");
        // A kernel under `#if` may be in only some of them.
        let kernels = self.0.iter().flat_map(|dump| &dump.kernels);
        let names: BTreeSet<_> = kernels.map(|kernel| &*kernel.name).collect();
        let program = self.0.first().map_or("", |dump| &dump.name);
        let width = name_width(names.iter().copied().chain([program]));

        let mut title = format!("{program:width$}");
        for dump in self.0 {
            let device = dump.device.as_deref().unwrap_or("no device");
            title += &format!("  |  {device:0$.0$}", headings.len());
        }
        f.write_str(title.trim_end())?;
        write_name(f, "kernel", width)?;
        f.write_str(&format!("  |  {headings}").repeat(self.0.len()))?;
        for name in names {
            write_name(f, name, width)?;
            for dump in self.0 {
                let kernel = dump.kernels.iter().find(|kernel| kernel.name == name);
                f.write_str("  |")?;
                write_values(f, &kernel.map_or(unknown, compared))?;
            }
        }
        Ok(())
    }
}
