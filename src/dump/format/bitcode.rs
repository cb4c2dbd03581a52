//! LLVM bitcode: Oclgrind's binary, and a part of PoCL's and of Intel's.

use crate::dump::data::Dump;
use crate::dump::tool::{INPUT, LLVM_DIS};

pub(super) fn is(binary: &[u8]) -> bool {
    binary.starts_with(b"BC\xc0\xde") || binary.starts_with(b"\xde\xc0\x17\x0b")
}

pub(super) fn decode(binary: &[u8], dump: &mut Dump) -> Result<(), String> {
    let text = LLVM_DIS.run(&[INPUT, "-o", "-"], binary)?;
    dump.add_file("program.ll", without_temporary_names(&text).as_bytes());
    Ok(())
}

/// Drops the module's name. Drivers take it from a temporary file or a counter, so it differs between builds.
pub(super) fn without_temporary_names(text: &str) -> String {
    text.lines()
        .filter(|line| !line.starts_with("; ModuleID") && !line.starts_with("source_filename"))
        .flat_map(|line| [line, "\n"])
        .collect()
}
