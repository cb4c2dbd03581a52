//! The binaries of Intel's GPU driver: zebin, and the older ELF container of patch tokens.

use std::io;

use super::{Dump, MALFORMED, spirv};
use crate::dump::elf::Elf;
use crate::dump::listing::{Functions, Line, Listing, Syntax, squeeze};
use crate::dump::tool::{self, INPUT, OCLOC};
use crate::dump::yaml;

const INFO: &str = ".ze_info";
const PATCH_TOKENS: &str = "Intel(R) OpenCL Device Binary";
const SYNTAX: Syntax = Syntax {
    extension: "asm",
    comment: "//",
    padding: &["illegal", "nop"],
};

pub(super) fn is(binary: &[u8]) -> bool {
    matches!(Elf::parse(binary), Some(elf) if elf.size(INFO).or(elf.size(PATCH_TOKENS)).is_some())
}

pub(super) fn decode(binary: &[u8], dump: &mut Dump) -> Result<(), String> {
    let elf = Elf::parse(binary).ok_or(MALFORMED)?;
    if let Some(info) = elf.section(INFO) {
        figures(&String::from_utf8_lossy(info), dump);
    }
    if let Some(module) = elf.section(".spv").or(elf.section("SPIRV Object")) {
        let decoded = spirv::add_text(module, dump);
        dump.or_note(decoded);
    }
    let arguments = ["disasm", "-file", INPUT, "-dump", "."];
    OCLOC.run_and(&arguments, binary, &mut |folder| {
        // It reports success when its decoding library is missing.
        let mut result = Err(io::Error::other(String::from("it wrote no assembly")));
        for entry in folder.read_dir()? {
            let entry = entry?;
            if let Some(name) = kernel_name(&entry.file_name().to_string_lossy()) {
                list(name, &tool::read(&entry.path())?, dump);
                result = Ok(String::new());
            }
        }
        result
    })?;
    Ok(())
}

/// The kernel whose assembly `ocloc` writes to this file.
fn kernel_name(file: &str) -> Option<&str> {
    match file.strip_prefix(".text.") {
        Some(zebin) => zebin.strip_suffix(".asm"),
        None => file.strip_suffix("_KernelHeap.asm"),
    }
}

pub(super) fn list(name: &str, text: &str, dump: &mut Dump) {
    let mut functions = Functions::default();
    let lines = &mut functions.entry(name).lines;
    for line in text.lines() {
        let line = squeeze(line);
        if let Some(label) = line.strip_suffix(':') {
            lines.push(Line::Label(label.into()));
        } else if !line.is_empty() {
            lines.push(Line::Instruction(line));
        }
    }
    if let Some(kernel) = dump.kernel(name) {
        kernel.listing = Listing::new(&SYNTAX, &functions, &[name]);
    }
}

pub(super) fn figures(info: &str, dump: &mut Dump) {
    for record in &yaml::records(info, "kernels:") {
        let Some(kernel) = record.text("name").and_then(|name| dump.kernel(name)) else {
            continue;
        };
        // A figure that is zero is left out. Older compilers give only the scratch space.
        let spill = record
            .number("spill_size")
            .or(record.size_after("type", "scratch"));
        kernel.spill_bytes = spill.or(Some(0));
        kernel.local_bytes = record.number("slm_size").or(Some(0));
        kernel.registers = record.number("grf_count");
        kernel.work_group_multiple = record.number("simd_size");
        kernel.required_work_group = record.triple("reqd_work_group_size");
    }
}
