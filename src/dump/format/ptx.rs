//! PTX, which NVIDIA's driver gives as a program's binary: text, and a NUL.

use crate::dump::data::Dump;
use crate::vendor::nvidia::ptx;

pub(super) fn is(binary: &[u8]) -> bool {
    String::from_utf8_lossy(binary)
        .lines()
        .map(str::trim)
        .find(|line| !line.is_empty() && !line.starts_with("//"))
        .is_some_and(|line| line.starts_with(".version"))
}

pub(super) fn decode(binary: &[u8], dump: &mut Dump) -> Result<(), String> {
    let text = String::from_utf8_lossy(binary);
    let text = text.trim_end_matches('\0');
    for name in ptx::kernel_names(binary) {
        dump.kernel(&name);
    }
    dump.add_file("program.ptx", text.as_bytes());
    Ok(())
}
