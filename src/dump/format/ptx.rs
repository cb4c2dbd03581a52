//! PTX, which NVIDIA's driver gives as a program's binary: text, and a NUL.

use crate::dump::data::Dump;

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
    for line in text.lines() {
        let line = line.trim_start();
        let line = line.strip_prefix(".visible ").unwrap_or(line);
        if let Some(rest) = line.strip_prefix(".entry ") {
            dump.kernel(rest.split('(').next().unwrap_or(rest).trim());
        }
    }
    dump.add_file("program.ptx", text.as_bytes());
    Ok(())
}
