//! The key, the format and the store alone, where a driver would only slow the tests.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use fastrand::Rng;

use super::entry::{Index, encode};
use super::files::{self, ENTRY, path};
use super::*;
use crate::signature::{Kind, Param, Resolved, Signature};
use crate::source::{Root, Sources, Unit};

fn cache(folder: &Path, max_size: u64) -> Cache {
    Cache::new(Some(folder.into()), Some(CacheMode::On), Some(max_size)).unwrap()
}

fn key(number: usize) -> Key {
    Key(crate::hash::bytes(&number.to_le_bytes()))
}

fn entry(number: usize, size: usize) -> Entry {
    let param = Param {
        kind: Kind::Global,
        type_name: "float*".into(),
        name: "x".into(),
        read_only: true,
        resolved: Some(Resolved {
            size: 16,
            align: 8,
            number: Some("float4".into()),
        }),
    };
    let kernel = Signature {
        name: format!("k{number}"),
        params: vec![param],
    };
    Entry {
        metadata: Metadata {
            kernels: vec![kernel],
            log: "log".into(),
            defines: "N=1".into(),
            types_resolved: true,
            answers: "{}".into(),
            ..Metadata::default()
        },
        binaries: Binaries {
            portable: vec![number as u8; size],
            native: Some(vec![7; 9]),
        },
    }
}

impl Entry {
    fn encode(&self, key: &Key) -> Vec<u8> {
        encode(key, &self.metadata, &self.binaries)
    }
}

impl Claim<'_> {
    fn put_entry(&self, entry: &Entry) -> Result<(), String> {
        self.put(&entry.metadata, &entry.binaries)
    }
}

fn put(cache: &Cache, number: usize, size: usize) {
    let claim = cache.claim(&key(number)).unwrap();
    claim.put_entry(&entry(number, size)).unwrap();
}

fn files(folder: &Path) -> usize {
    fs::read_dir(folder).unwrap().count()
}

macro_rules! changes_the_key {
    ($($field:ident: $value:expr,)*) => {
        mod changes_the_key {
            use super::*;
            $(#[test]
            fn $field() {
                let plain = KeyInputs::default();
                assert_ne!(KeyInputs { $field: $value, ..plain.clone() }.key(), plain.key());
            })*
        }
    };
}
changes_the_key! {
    compiler: "a newer driver",
    settings: &["POCL_EXTRA_BUILD_FLAGS=-DX".into()],
    source: [1; 32],
    flags: &["-cl-mad-enable".into()],
    link_flags: &["-cl-finite-math-only".into()],
    linked: &[key(1)],
    target: "object",
}

#[test]
fn bytes_cannot_move_between_inputs() {
    let key = |flags: &[&str], link_flags: &[&str]| {
        let [flags, link_flags] = [flags, link_flags].map(|f| f.iter().map(|s| s.to_string()));
        let (flags, link_flags) = (&Vec::from_iter(flags), &Vec::from_iter(link_flags));
        KeyInputs {
            flags,
            link_flags,
            ..KeyInputs::default()
        }
        .key()
    };
    assert_ne!(key(&["a", "b"], &[]), key(&["ab"], &[]));
    assert_ne!(key(&["a", "b"], &[]), key(&["a"], &["b"]));
}

/// If this fails, shipped caches have stopped hitting.
#[test]
fn version_1_keys_stay_put() {
    let main = b"#include \"a.h\"\n#if X\n#include \"a.h\"\n#include <no.h>\n#endif\nint y;";
    let mut sources = Sources::default();
    sources
        .roots
        .push(Root::Text("k.cl".into(), main[..].into()));
    sources
        .headers
        .push(("a.h".into(), b"#pragma once\nint x;\n"[..].into()));
    sources.defines.set("X", Some("1".into()));
    let inputs = KeyInputs {
        compiler: "compiler",
        source: Unit::new(sources, None).unwrap().digest.unwrap(),
        flags: &["-w".into()],
        target: "executable",
        ..KeyInputs::default()
    };
    assert_eq!(
        inputs.key().to_string(),
        "49a0c5ff2b5555dc4ceb538dcba315febf2cfe21ad484353b14fcf46134760dc"
    );
}

#[test]
fn a_version_1_cache_opens_whole() {
    let cache = cache("tests/data/cache-v1".as_ref(), u64::MAX);
    let listed = cache.entries().unwrap();
    assert_eq!(listed.len(), 2);
    for found in listed {
        let key = Key::parse(found.path.file_stem().unwrap().to_str().unwrap()).unwrap();
        let Entry { metadata, binaries } = files::open(cache.dir().unwrap(), &key, false)
            .and_then(Index::with_binaries)
            .unwrap();
        let signature = "saxpy(global float* y, global float* x, float a)";
        assert_eq!(metadata.kernels[0].to_string(), signature);
        let (start, native): (&[u8], &[u8]) = match metadata.device.starts_with("llvmpipe") {
            true => (b"\x01\0\0\0", b""),
            false => (b"BC\xC0\xDE", b"poclbin"),
        };
        assert!(binaries.portable.starts_with(start));
        assert!(binaries.native.unwrap_or_default().starts_with(native));
        assert_eq!(
            (&*metadata.program, found.native),
            ("saxpy.cl", !native.is_empty())
        );
    }
}

#[test]
fn a_version_2_cache_opens_whole() {
    let cache = cache("tests/data/cache-v2".as_ref(), u64::MAX);
    let [found] = &cache.entries().unwrap()[..] else {
        panic!("the folder holds one entry");
    };
    let key = Key::parse(found.path.file_stem().unwrap().to_str().unwrap()).unwrap();
    let Entry { metadata, binaries } = files::open(cache.dir().unwrap(), &key, false)
        .and_then(Index::with_binaries)
        .unwrap();
    assert_eq!(
        (&*metadata.program, &*metadata.defines),
        ("scale.cl", "N=4")
    );
    let [y, x, _] = &metadata.kernels[0].params[..] else {
        panic!("the kernel has three arguments");
    };
    assert!(metadata.types_resolved && x.read_only && !y.read_only);
    let real = y.resolved.as_ref().unwrap();
    assert_eq!((real.size, real.number.as_deref()), (4, Some("float")));
    assert!(binaries.portable.starts_with(b"BC\xC0\xDE"));
}

#[test]
fn a_version_3_cache_opens_whole() {
    let cache = cache("tests/data/cache-v3".as_ref(), u64::MAX);
    let [found] = &cache.entries().unwrap()[..] else {
        panic!("the folder holds one entry");
    };
    let key = Key::parse(found.path.file_stem().unwrap().to_str().unwrap()).unwrap();
    let Entry { metadata, binaries } = files::open(cache.dir().unwrap(), &key, false)
        .and_then(Index::with_binaries)
        .unwrap();
    assert_eq!(
        metadata.kernels[0].to_string(),
        "scale(global float* y, float a)"
    );
    assert_eq!((&*metadata.defines, metadata.libraries.len()), ("N=4", 3));
    assert!(binaries.portable.starts_with(b"\x01\0\0\0"));
}

#[test]
fn a_thousand_damaged_entries_are_refused_and_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let (cache, mut random) = (cache(folder.path(), u64::MAX), Rng::with_seed(1));
    let (whole, file) = (
        entry(1, 300).encode(&key(1)),
        path(folder.path(), &key(1), ENTRY),
    );
    for round in 0..1000 {
        let (mut bytes, at) = (whole.clone(), random.usize(..whole.len()));
        match round % 8 {
            0 => bytes.truncate(at),
            1 => bytes[at] ^= 1 << random.u8(..8),
            2 => bytes[at % 52] ^= random.u8(1..),
            3 => bytes.insert(at, random.u8(..)),
            4 => bytes[at..].fill(0),
            5 => random.fill(&mut bytes),
            6 => bytes = entry(2, 300).encode(&key(2 + at)),
            _ => bytes[8] = random.u8(3..),
        }
        fs::write(&file, bytes).unwrap();
        assert_eq!(cache.get(&key(1)), None, "round {round}");
        let sound = entry(1, 300).metadata;
        assert!(
            cache
                .peek(&key(1))
                .is_none_or(|index| index.metadata == sound)
        );
        put(&cache, 1, 300);
        assert_eq!(cache.get(&key(1)), Some(entry(1, 300)));
    }
    assert_eq!(files(folder.path()), 1);
}

#[test]
fn the_least_recently_used_go_first() {
    let folder = tempfile::tempdir().unwrap();
    let cache = cache(
        folder.path(),
        4 * entry(0, 1000).encode(&key(0)).len() as u64,
    );
    (0..4).for_each(|number| put(&cache, number, 1000));
    assert!(cache.get(&key(0)).is_some());
    put(&cache, 4, 1000);
    let kept = (0..5).filter(|&number| cache.get(&key(number)).is_some());
    assert_eq!(kept.collect::<Vec<_>>(), [0, 3, 4]);
    let too_large = cache.claim(&key(9)).unwrap().put_entry(&entry(9, 9000));
    assert!(too_large.unwrap_err().contains("cap"));
}

#[test]
fn without_a_home_the_cache_is_off() {
    let homeless = Cache {
        folder: None,
        ..Cache::from_env().unwrap()
    };
    assert!(
        homeless
            .claim(&key(1))
            .is_err_and(|why| why.contains("no home folder"))
    );
    assert_eq!(
        (homeless.get(&key(1)), homeless.usage().unwrap()),
        (None, (0, 0))
    );
}

#[test]
fn ten_thousand_entries_stay_under_the_cap() {
    let folder = tempfile::tempdir().unwrap();
    let cap = 10_000 * entry(10_000, 10).encode(&key(0)).len() as u64;
    let cache = cache(folder.path(), cap);
    (10_000..19_500).for_each(|number| {
        let bytes = entry(number, 10).encode(&key(number));
        fs::write(path(folder.path(), &key(number), ENTRY), bytes).unwrap();
    });
    for number in 19_500..20_100 {
        put(&cache, number, 10);
        assert!(number % 100 != 1 || cache.usage().unwrap().1 <= cap);
    }
    assert!((9000..=10_000).contains(&cache.entries().unwrap().len()));
}

/// Starts this test binary as another process that uses the folder.
fn spawn(folder: &Path, role: &str) -> Child {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([
        "--exact",
        "cache::tests::other_process",
        "--ignored",
        "--nocapture",
    ]);
    command.env("ROLE", role).env("FOLDER", folder);
    command.stdout(Stdio::piped()).spawn().unwrap()
}

#[test]
#[ignore = "other tests start it"]
fn other_process() {
    let Ok(role) = std::env::var("ROLE") else {
        return;
    };
    let cache = cache(std::env::var("FOLDER").unwrap().as_ref(), u64::MAX);
    if role == "writer" {
        let entry = entry(1, 4 << 20);
        loop {
            let claim = cache.claim(&key(1)).unwrap();
            println!("\nwriting");
            claim.put_entry(&entry).unwrap();
        }
    }
    for number in 0..20 {
        let found = cache.get(&key(number)).or_else(|| {
            let claim = cache.claim(&key(number)).unwrap();
            cache.get(&key(number)).or_else(|| {
                std::io::stdout().write_all(b"\ncompiled\n").unwrap();
                std::thread::sleep(Duration::from_millis(5));
                claim.put_entry(&entry(number, 50_000)).unwrap();
                cache.get(&key(number))
            })
        });
        assert_eq!(found, Some(entry(number, 50_000)));
    }
}

#[test]
fn thirty_two_processes_compile_each_program_once() {
    let folder = tempfile::tempdir().unwrap();
    let children: Vec<_> = (0..32).map(|_| spawn(folder.path(), "builder")).collect();
    let outputs = children
        .into_iter()
        .map(|child| child.wait_with_output().unwrap());
    let compiled = outputs.map(|output| {
        assert!(output.status.success());
        String::from_utf8_lossy(&output.stdout)
            .matches("compiled")
            .count()
    });
    assert_eq!((compiled.sum::<usize>(), files(folder.path())), (20, 20));
}

#[test]
fn two_hundred_kills_leave_no_torn_entry_no_held_lock_and_no_litter() {
    let (folder, mut random) = (tempfile::tempdir().unwrap(), Rng::with_seed(2));
    let (whole, mut littered) = (entry(1, 4 << 20), 0);
    for _ in 0..200 {
        let mut child = spawn(folder.path(), "writer");
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        lines
            .find(|line| line.as_ref().unwrap() == "writing")
            .unwrap()
            .unwrap();
        std::thread::sleep(Duration::from_micros(random.u64(..15_000)));
        child.kill().and(child.wait()).unwrap();
        let cache = cache(folder.path(), u64::MAX);
        let exists = path(folder.path(), &key(1), ENTRY).exists();
        assert!(cache.get(&key(1)).as_ref() == exists.then_some(&whole));
        littered += usize::from(files(folder.path()) > 1 + usize::from(exists));
        // Another process's first write sweeps up, whatever its key.
        put(&cache, 2, 10);
        assert_eq!(files(folder.path()), 1 + usize::from(exists));
    }
    assert!(littered > 20, "only {littered} kills were in mid-write");
}

#[test]
fn those_who_waited_for_a_build_that_failed_do_not_take_turns() {
    let folder = tempfile::tempdir().unwrap();
    let cache = cache(folder.path(), u64::MAX);
    let (failing, (sender, claims)) = (cache.claim(&key(1)), std::sync::mpsc::channel());
    std::thread::scope(|scope| {
        for _ in 0..5 {
            scope.spawn(|| sender.send(cache.claim(&key(1)).unwrap()));
        }
        std::thread::sleep(std::time::Duration::from_millis(500));
        assert!(claims.try_recv().is_err());
        drop(failing);
        let next = |_| claims.recv_timeout(std::time::Duration::from_secs(20));
        assert!([(); 5].map(next).iter().all(Result::is_ok));
    });
}
