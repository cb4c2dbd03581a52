//! A dump's figures as a table.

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

impl fmt::Display for Dump {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let device = self.device.as_deref().unwrap_or("no device");
        writeln!(f, "{} ({}, {device})", self.name, self.format)?;
        let longest = self.kernels.iter().map(|kernel| kernel.name.len()).max();
        let width = longest.unwrap_or(0).clamp("kernel".len(), 60);
        write!(f, "{:width$}", "kernel")?;
        for (heading, _) in columns(&KernelDump::default()) {
            write!(f, "  {heading}")?;
        }
        for kernel in &self.kernels {
            // A binary's names must not send control codes to a terminal.
            write!(f, "\n{:width$}", kernel.name.escape_debug().to_string())?;
            for (heading, value) in columns(kernel) {
                let value = value.map_or("-".into(), |value| value.to_string());
                write!(f, "  {value:>0$}", heading.len())?;
            }
            if let Some([x, y, z]) = kernel.required_work_group {
                write!(f, "  requires {x}x{y}x{z}")?;
            }
        }
        Ok(())
    }
}
