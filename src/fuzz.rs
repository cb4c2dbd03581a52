//! Doors to the private parsers, for the targets in `fuzz/`.

use crate::cache::{Binaries, Index, Key, Metadata, encode};
pub use crate::dump::fuzz as dump;
use crate::hash;
use crate::source::{Options, Root, Sources, Unit};

/// The input is a source, headers `a` to `d`, options and a log, with `\x01` between them.
pub fn sources(bytes: &[u8]) {
    let mut pieces = bytes.split(|&byte| byte == 1);
    let mut sources = Sources::default();
    sources.roots.extend(
        pieces
            .next()
            .map(|text| Root::Text("k".into(), text.into())),
    );
    for (name, text) in ["a", "b", "c", "d"].into_iter().zip(&mut pieces) {
        sources.headers.push((name.into(), text.into()));
    }
    let mut text = || String::from_utf8_lossy(pieces.next().unwrap_or_default());
    let _ = Options::default().parse(&text(), &mut sources);
    // Options may not lead it to files on disk.
    sources.folders.clear();
    sources.roots.retain(|root| matches!(root, Root::Text(..)));
    let Ok(unit) = Unit::new(sources, None) else {
        return;
    };
    let log = text();
    unit.diagnostics(&log);
    if unit.digest.is_ok() {
        let stage = unit.stage(&[]).expect("sealed texts need no file");
        assert!(stage.is_sealed());
        unit.fall_back(&stage.restore(&log));
    }
}

/// Reads the input as a file, and again as an index with the right key and checksums around it.
pub fn entry(bytes: &[u8]) {
    let key = Key([0; 32]);
    let read = |file: &[u8]| Index::read(file, file.len() as u64, &key)?.with_binaries();
    let _ = read(bytes);
    let index = [&key.0, bytes].concat();
    let body = [&index[..], &hash::bytes(&index), b"bin"].concat();
    let length = (body.len() as u64 + 52).to_le_bytes();
    // The magic number and the current version, which is the only one that is written.
    let start = &encode(&key, &Metadata::default(), &Binaries::default())[..12];
    let file = [start, &length, &hash::bytes(&body), &body].concat();
    if let Ok(entry) = read(&file) {
        assert_eq!(encode(&key, &entry.metadata, &entry.binaries), file);
    }
}
