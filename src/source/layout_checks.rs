//! The lines with which a `cl_struct!` declaration checks its own layout.
//!
//! Release 0.2 wrote the same declarations without them. They make no code, so they are marked, and
//! a program that has them can still find the entry that 0.2 stored for it.

use std::collections::HashMap;
use std::sync::Arc;

use memchr::{memchr, memmem};

use super::input::{Root, Sources};

const BEGIN: &str = "// oclkit: checks of the layout of ";
const END: &str = "// oclkit: end of the checks\n";

/// Marks the checks of a struct. The `fingerprint` tells it from others of that name.
pub(crate) fn wrap(name: &str, fingerprint: &str, checks: &str) -> String {
    format!("{BEGIN}{name}, {fingerprint}\n{checks}{END}")
}

/// A copy of the sources without the checks, as release 0.2 had them. It is `None` if they have no
/// checks, or if two different structs share a name, for which that release built a wrong kernel.
pub(crate) fn without_checks(sources: &Sources) -> Option<Sources> {
    let has_checks = |text: &&mut Arc<[u8]>| memmem::find(text, BEGIN.as_bytes()).is_some();
    let (mut sources, mut fingerprints) = (sources.clone(), HashMap::new());
    let roots = sources.roots.iter_mut().filter_map(|root| match root {
        Root::Text(_, text) => Some(text),
        Root::File(_) | Root::Forced(_) => None,
    });
    let headers = sources.headers.iter_mut().map(|(_, text)| text);
    for text in roots.chain(headers).filter(has_checks) {
        let (mut kept, mut rest) = (Vec::new(), &text[..]);
        while let Some(start) = memmem::find(rest, BEGIN.as_bytes()) {
            kept.extend(&rest[..start]);
            rest = &rest[start + BEGIN.len()..];
            let heading = str::from_utf8(&rest[..memchr(b'\n', rest)?]).ok()?;
            let (name, fingerprint) = heading.split_once(',')?;
            if fingerprints
                .entry(name.to_owned())
                .or_insert(fingerprint.to_owned())
                != fingerprint
            {
                return None;
            }
            rest = &rest[memmem::find(rest, END.as_bytes())? + END.len()..];
        }
        *text = [&kept, rest].concat().into();
    }
    (!fingerprints.is_empty()).then_some(sources)
}
