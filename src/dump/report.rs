//! A dump's figures, as a table and as JSON.

use std::fmt;

use jzon::JsonValue;

use super::folder::kernel_file;
use super::{Dump, KernelDump};

/// Each figure's heading in the table, its key in the manifest, and its value.
fn figures(kernel: &KernelDump) -> [(&'static str, &'static str, Option<u64>); 7] {
    [
        ("instructions", "instructions", kernel.instructions),
        ("registers", "registers", kernel.registers),
        ("spill B", "spill_bytes", kernel.spill_bytes),
        ("private B", "private_bytes", kernel.private_bytes),
        ("local B", "local_bytes", kernel.local_bytes),
        ("max group", "max_work_group", kernel.max_work_group),
        (
            "multiple",
            "work_group_multiple",
            kernel.work_group_multiple,
        ),
    ]
}

impl Dump {
    /// The text of `manifest.json`: the kernels' figures, the notes and the names of the files.
    pub fn manifest(&self) -> String {
        let (mut kernels, mut notes, mut files) = (Vec::new(), Vec::new(), Vec::new());
        let stems = self.kernel_stems();
        for (at, kernel) in self.kernels.iter().enumerate() {
            let mut record = JsonValue::new_object();
            record["name"] = kernel.name.as_str().into();
            record["file"] = match &kernel.listing {
                Some(listing) => kernel_file(&stems[at], listing).into(),
                None => JsonValue::Null,
            };
            for &(_, key, value) in &figures(kernel) {
                record[key] = value.into();
            }
            record["required_work_group"] = match kernel.required_work_group {
                Some([x, y, z]) => JsonValue::Array(vec![x.into(), y.into(), z.into()]),
                None => JsonValue::Null,
            };
            kernels.push(record);
        }
        for note in &self.notes {
            notes.push(note.as_str().into());
        }
        for (path, _) in &self.all_files() {
            files.push(path.as_str().into());
        }
        let mut manifest = JsonValue::new_object();
        manifest["program"] = self.name.as_str().into();
        manifest["device"] = self.device.as_deref().into();
        manifest["format"] = self.format.into();
        manifest["kernels"] = JsonValue::Array(kernels);
        manifest["notes"] = JsonValue::Array(notes);
        manifest["files"] = JsonValue::Array(files);
        manifest.pretty(2) + "\n"
    }
}

impl fmt::Display for Dump {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let device = self.device.as_deref().unwrap_or("no device");
        writeln!(f, "{} ({}, {device})", self.name, self.format)?;
        let mut width = "kernel".len();
        for kernel in &self.kernels {
            width = width.max(kernel.name.len().min(60));
        }
        write!(f, "{:width$}", "kernel")?;
        for (heading, ..) in &figures(&KernelDump::default()) {
            write!(f, "  {heading}")?;
        }
        for kernel in &self.kernels {
            // A binary's names must not send control codes to a terminal.
            write!(f, "\n{:width$}", format!("{}", kernel.name.escape_debug()))?;
            for (heading, _, value) in &figures(kernel) {
                let value = value.map_or("-".into(), |value| format!("{value}"));
                write!(f, "  {value:>0$}", heading.len())?;
            }
            if let Some([x, y, z]) = kernel.required_work_group {
                write!(f, "  requires {x}x{y}x{z}")?;
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Dump {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.manifest())
    }
}
