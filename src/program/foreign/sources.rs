//! What the driver will read when it is given an application's text and options as they are.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ocl::core::Context;

use crate::compiler::option_string;
use crate::device::Device;
use crate::error::Result;
use crate::hash::{self, Digest};
use crate::source::{
    Candidates, Folder, FolderKind, Options, Root, Sources, Stamp, Unit, directives,
};
use crate::sys::program as api;

/// An input header's name and text.
pub type Header = (String, Arc<[u8]>);

/// Splits options into the driver's flags, and what they say about the sources. Any option that
/// we do not know is refused, since it may read or write files.
pub(super) fn parse_options(text: &str) -> Result<(Options, Sources), String> {
    const PLAIN: [&str; 4] = ["-w", "-g", "-create-library", "-enable-link-options"];
    const PLAIN_STARTS: [&str; 3] = ["-cl-", "-O", "-W"];
    let is_plain = |flag: &&str| {
        PLAIN.contains(flag)
            || PLAIN_STARTS.iter().any(|it| flag.starts_with(it)) && !flag.contains(',')
    };
    if text.contains(char::REPLACEMENT_CHARACTER) {
        return Err("its options are not UTF-8".into());
    }
    let (mut options, mut sources) = (Options::default(), Sources::default());
    options
        .parse(text, &mut sources)
        .map_err(|error| error.to_string())?;
    // Drivers differ over where `-isystem` and its kin come in the order, and some refuse them.
    let of_folders = text
        .split_whitespace()
        .filter(|word| word.starts_with("-i"));
    let mut flags = options.flags.iter().map(String::as_str).chain(of_folders);
    match flags.find(|flag| !is_plain(flag)) {
        Some(flag) => Err(format!("the option `{flag}` may read or write files")),
        None => Ok((options, sources)),
    }
}

/// A source, and all that it may include.
pub(super) struct Reading {
    sources: Sources,
    flags: Vec<String>,
    found: Found,
    /// The files as they were read, if there are any and every driver takes the same ones.
    unit: Option<Unit>,
}

#[derive(PartialEq)]
struct Found {
    digest: Digest,
    /// When each file last changed, which tells of an edit that has been undone.
    stamps: Vec<Option<Stamp>>,
}

impl Reading {
    /// `variables` are those that the driver's compiler reads.
    pub fn new(
        text: &Arc<[u8]>,
        options: &str,
        headers: &[Header],
        variables: &[String],
    ) -> Result<Self, String> {
        let (parsed, mut sources) = parse_options(options)?;
        parsed.opaque(variables).map_or(Ok(()), Err)?;
        sources
            .roots
            .push(Root::Text("source.cl".into(), text.clone()));
        sources.headers = headers.to_vec();
        let (kind, path) = (FolderKind::Last, ".".into());
        sources.folders.push(Folder { kind, path });
        let (unit, found) = read(&sources)?;
        // A driver may take a backslash or a quote for part of a folder's name. With a quote it
        // then finds nothing there, which matters only if another folder has the header too.
        let is_in_several = |name: &PathBuf| {
            let files = sources
                .folders
                .iter()
                .flat_map(|it| it.path.join(name).canonicalize());
            files.collect::<BTreeSet<_>>().len() > 1
        };
        let reach = unit.reach();
        if options.contains('\\') && reach.names().next().is_some()
            || options.contains(['"', '\'']) && reach.names().any(is_in_several)
        {
            return Err("drivers differ over which folders its options name".into());
        }
        if reach.may_paste_clock() {
            return Err("its macros may paste together a name such as __TIME__".into());
        }
        let has_includes = !found.stamps.is_empty() || reach.names().next().is_some();
        let is_kept = has_includes && !Candidates::are_needed(&sources, &reach);
        Ok(Self {
            unit: is_kept.then_some(unit),
            flags: parsed.flags,
            sources,
            found,
        })
    }

    pub fn digest(&self) -> Digest {
        self.found.digest
    }

    pub fn reads_files(&self) -> bool {
        !self.found.stamps.is_empty()
    }

    pub fn is_unchanged(&self) -> bool {
        read(&self.sources).is_ok_and(|(_, found)| found == self.found)
    }

    /// A text and options that make the same program without reading any file.
    pub fn as_one_text(&self) -> Option<(Vec<u8>, String)> {
        Some((self.unit.as_ref()?.one_text().ok()?, self.flags.join(" ")))
    }

    /// Changes whenever a file is touched, and otherwise stays.
    pub fn salt(&self) -> String {
        let stamps = format!("{:?}", self.found.stamps);
        hex::encode(&hash::list([&self.found.digest, stamps.as_bytes()])[..8])
    }

    /// Refuses, before a compile, what [`Self::confirm`] could never vouch for.
    pub fn check(&self) -> Result<(), String> {
        match read(&self.sources)?.0.reach().needs_seal() {
            true => Err("it may use the time, or an include that looks like a comment".into()),
            false => Ok(()),
        }
    }

    /// Checks, after a compile, that the compiler has read nothing but what the digest stands for.
    pub fn confirm(&self, context: &Context, devices: &[Arc<Device>]) -> Result<(), String> {
        let (unit, found) = read(&self.sources)?;
        let is_resolved =
            |device: &Arc<Device>| self.is_resolved(&unit, context, device).unwrap_or(false);
        if found != self.found {
            Err("a file changed during the build".into())
        } else if !unit.reach().is_certain() && !devices.iter().all(is_resolved) {
            Err("it includes a file that only the compiler can find".into())
        } else {
            Ok(())
        }
    }

    /// Asks the compiler whether it takes only branches whose includes we have resolved. If so,
    /// the sealed texts' directives leave a kernel in the binary, under a name that no text has.
    fn is_resolved(&self, unit: &Unit, context: &Context, device: &Device) -> Result<bool> {
        const VERDICT: &[u8] = b"#define OCLKIT_JOIN(a, b) a##b\n\
            #ifndef OCLKIT_ERROR\n\
            kernel void OCLKIT_JOIN(oclkit_all, _resolved)(global int *out) {}\n\
            #endif\n";
        let program =
            |text, end| api::from_source(context, &[&directives(text, "OCLKIT_ERROR"), end]);
        let stage = unit.stage(&[])?;
        let headers =
            (stage.headers.iter()).map(|(name, text)| Ok((&**name, program(text, b"\n")?)));
        let (headers, main) = (
            headers.collect::<Result<Vec<_>>>()?,
            program(&stage.text, VERDICT)?,
        );
        let options = option_string(device, self.flags.iter().chain([&"-w".into()]));
        api::compile(&main, device.handle, &options, &headers)?;
        let binary = api::binary(&main, device.handle)?;
        Ok(memchr::memmem::find(&binary, b"oclkit_all_resolved").is_some())
    }
}

/// Reads the sources, whose last folder is the working one.
fn read(sources: &Sources) -> Result<(Unit, Found), String> {
    let new_unit = |sources| Unit::new(sources, None).map_err(|error| error.to_string());
    let unit = new_unit(sources.clone())?;
    let (reach, mut digests) = (unit.reach(), vec![unit.digest.clone()?]);
    let mut stamps: Vec<_> = reach.files().map(Stamp::of).collect();
    if Candidates::are_needed(sources, &reach) {
        let candidates = Candidates::find(sources)?;
        stamps.extend(candidates.files.iter().map(|file| Stamp::of(file)));
        digests.push(candidates.digest);
    } else {
        // Release 0.2 hashed the sources once for each search order that a driver might use. Here
        // every order finds the same files, but the digests are repeated so that its entries hit.
        let has_header = |folder: &Path| reach.names().any(|name| folder.join(name).is_file());
        let orders = 1 + usize::from(sources.folders.len() > 1 && has_header(Path::new(".")));
        digests = digests.repeat(orders);
        if !sources.headers.is_empty() && sources.folders.iter().any(|it| has_header(&it.path)) {
            let mut files_alone = sources.clone();
            files_alone.headers.clear();
            digests.extend([new_unit(files_alone)?.digest.clone()?].repeat(orders));
        }
    }
    if let [Root::Text(_, text)] = &sources.roots[..] {
        digests.push(hash::bytes(text));
    }
    let digest = hash::list(digests);
    Ok((unit, Found { digest, stamps }))
}

#[cfg(all(test, unix))]
#[test]
fn an_edit_that_is_undone_during_a_build_is_noticed() {
    let folder = tempfile::tempdir().unwrap();
    let (header, options) = (
        folder.path().join("v.h"),
        format!("-I {}", folder.path().display()),
    );
    let write = |text| std::fs::write(&header, text).unwrap();
    let read = || Reading::new(&b"#include \"v.h\"\n"[..].into(), &options, &[], &[]).unwrap();
    write("#define V 1\n");
    let before = read();
    assert!(before.is_unchanged());

    // File times come from a coarse clock.
    std::thread::sleep(std::time::Duration::from_millis(20));
    write("#define V 2\n");
    write("#define V 1\n");
    assert!(!before.is_unchanged());
    assert_eq!(read().digest(), before.digest());
    assert_ne!(read().salt(), before.salt());
}

#[cfg(all(test, unix))]
#[test]
fn digests_are_those_of_release_0_2() {
    let text = b"#include \"tests/data/v.h\"\n#include <other.h>\n"[..].into();
    let header = [("other.h".into(), b"\n"[..].into())];
    let digests = ["", "-I .", "-I tests -I ./"].map(|options| {
        let reading = Reading::new(&text, options, &header, &[]).unwrap();
        hex::encode(&reading.digest()[..4])
    });
    assert_eq!(digests, ["c12f1ed5", "aa8d4611", "aa8d4611"]);
}
