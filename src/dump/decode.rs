//! Fills a dump from binaries, each through the decoder of its format.

use super::data::{Dump, DumpOptions};
use super::format;
use super::layout::BINARY;
use crate::error::Result;

impl Dump {
    /// Decodes a program binary from any driver, with no need of that driver.
    ///
    /// This cannot fail: what cannot be decoded is kept raw, with a note.
    pub fn from_binary(name: &str, binary: &[u8], options: &DumpOptions) -> Self {
        let mut dump = Self::new(name, options);
        dump.add_binary(binary);
        if dump.format == "ptx" {
            dump.note("PTX holds no machine code: dump its source on the device".into());
        }
        dump.render();
        dump
    }

    /// Keeps the driver's binary, and decodes it.
    pub(crate) fn add_binary(&mut self, binary: &[u8]) {
        self.add_file(BINARY, binary);
        self.format = self.decode(binary);
    }

    /// Adds what one more form of the program has to show, and returns its format.
    pub(crate) fn decode(&mut self, binary: &[u8]) -> &'static str {
        let (format, decode) = format::detect(binary);
        let decoded = decode(binary, self);
        self.or_note(decoded);
        format
    }

    /// Takes source lines from the same program built with debug information.
    pub(crate) fn add_lines(&mut self, binary: Result<Vec<u8>>) {
        let binary = binary.map_err(|error| format!("there are no source lines: {error}"));
        let Some(binary) = self.or_note(binary) else {
            return;
        };
        let mut debug = Self::new(&self.name, &self.options);
        debug.specialised.clone_from(&self.specialised);
        debug.decode(&binary);
        for other in &debug.kernels {
            if let (Some(with_lines), Some(kernel)) =
                (other.listing_with_lines(), self.kernel(&other.name))
            {
                kernel.merge_source_lines(with_lines.clone());
            }
        }
    }
}

/// Gives arbitrary bytes to every parser, as a binary and as a tool's output.
#[cfg(fuzzing)]
pub fn fuzz(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let mut dump = Dump::new(&text, &DumpOptions::default());
    dump.add_binary(bytes);
    crate::vendor::nvidia::jit_cache::cubin(bytes, b"\0");
    format::fuzz(&text, bytes, &mut dump);
    dump.add_source("source.cl".into(), bytes);
    dump.render();
    assert!(
        !dump.to_string().is_empty()
            && serde_json::from_str::<serde_json::Value>(&dump.manifest()).is_ok()
    );
    for (path, _) in dump.all_files() {
        let name = path.strip_prefix("kernels/").unwrap_or(&path);
        assert!(!name.starts_with('.') && !name.contains(['/', '\\', ':', '\0']));
    }
}
