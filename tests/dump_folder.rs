//! A dump never costs the user a file, and survives a kill or a full disk.
//!
//! No driver is needed. `tests/dump/release-0.1` is a dump of `k.cl` by oclkit 0.1.
#![cfg(all(feature = "cli", unix))]

mod common;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime};

use common::*;
use serde_json::{Value, json};

#[derive(Clone, Debug, PartialEq)]
enum Entry {
    File(Vec<u8>),
    Link(PathBuf),
    Folder,
}

type Tree = BTreeMap<PathBuf, Entry>;

/// Everything under a folder, by relative path.
fn tree(root: &Path) -> Tree {
    let mut all = Tree::new();
    for entry in root.read_dir().into_iter().flatten().flatten() {
        let (path, name) = (entry.path(), PathBuf::from(entry.file_name()));
        let entry = if path.is_symlink() {
            Entry::Link(path.read_link().unwrap())
        } else if path.is_dir() {
            all.extend(
                tree(&path)
                    .into_iter()
                    .map(|(path, entry)| (name.join(path), entry)),
            );
            Entry::Folder
        } else {
            Entry::File(fs::read(&path).unwrap())
        };
        all.insert(name, entry);
    }
    all
}

/// A sandbox in which [`dump`] works.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    // The stand-in for a disassembler prints its input after the magic number.
    let tool = sandbox.write(
        "bin/spirv-dis",
        "#!/bin/sh\nexec /usr/bin/tail -c +5 input\n",
    );
    fs::set_permissions(tool, fs::Permissions::from_mode(0o755)).unwrap();
    fs::create_dir(sandbox.path("tmp")).unwrap();
    sandbox
}

/// The command that dumps a binary with these kernels into `out/k`.
fn dump(sandbox: &Sandbox, kernels: &[&str]) -> Command {
    let text = kernels.iter().map(|name| {
        format!("OpEntryPoint Kernel %{name} \"{name}\"\n%{name} = OpFunction\nOpFunctionEnd\n")
    });
    sandbox.write(
        "k.bin",
        "\x03\x02\x23\x07".to_owned() + &text.collect::<String>(),
    );
    let mut command = sandbox.oclkit(&["dump", "k.bin", "-o", "out"]);
    command
        .env("PATH", sandbox.path("bin"))
        .env("TMPDIR", sandbox.path("tmp"));
    command
}

/// What `out/k` holds after a dump of these kernels into an empty folder.
fn fresh(kernels: &[&str]) -> Tree {
    let sandbox = sandbox();
    exits(0, &mut dump(&sandbox, kernels));
    tree(&sandbox.path("out/k"))
}

fn copy_old_dump(sandbox: &Sandbox) {
    for (path, entry) in tree(Path::new("tests/dump/release-0.1")) {
        if let Entry::File(bytes) = entry {
            sandbox.write(&format!("out/k/{}", path.display()), bytes);
        }
    }
}

#[track_caller]
fn assert_refused(sandbox: &Sandbox, kernels: &[&str], culprit: &str) {
    let mut command = dump(sandbox, kernels);
    let before = tree(&sandbox.path(""));
    assert_has(stderr(1, &mut command), &[culprit, "choose another folder"]);
    assert_eq!(tree(&sandbox.path("")), before);
}

#[test]
fn a_users_manifest_is_refused_however_much_it_looks_like_ours() {
    let ours = fs::read_to_string("tests/dump/release-0.1/manifest.json").unwrap();
    for manifest in [
        json!({ "name": "plugin", "files": ["notes.txt"] }).to_string(),
        json!({ "files": ["binary.bin", "source.cl"] }).to_string(),
        serde_json::from_str::<Value>(&ours).unwrap().to_string(),
        ours.replace("build.log", "notes.txt"),
        ours.replace("build.log", "kernels/mine.s"),
        ours.replace("build.log", "../../k.bin"),
        ours.replace("\"program\"", "\"author\": \"me\",\n  \"program\""),
        String::new(),
    ] {
        let sandbox = sandbox();
        sandbox.write("out/k/manifest.json", &manifest);
        sandbox.write("out/k/notes.txt", "mine");
        sandbox.write("out/k/source.cl", "mine");
        assert_refused(&sandbox, &["a"], "out/k/manifest.json");
    }
}

#[test]
fn a_link_where_a_folder_would_go_is_refused() {
    for link in ["out/k", "out/k/kernels"] {
        for target in ["elsewhere", "nowhere"] {
            let sandbox = sandbox();
            sandbox.write("elsewhere/a.spvasm", "mine");
            fs::create_dir_all(sandbox.path(link).parent().unwrap()).unwrap();
            symlink(sandbox.path(target), sandbox.path(link)).unwrap();
            assert_refused(&sandbox, &["a"], link);
        }
    }
}

#[test]
fn a_dump_of_the_last_release_is_replaced_and_the_users_files_stay() {
    let sandbox = sandbox();
    copy_old_dump(&sandbox);
    let mut expected = fresh(&["a"]);
    // The last was the dump's, until the user edited it a minute later.
    for name in ["notes.txt", "kernels/old.before.spvasm", "options.txt"] {
        sandbox.write(&format!("out/k/{name}"), "mine");
        expected.insert(name.into(), Entry::File(b"mine".into()));
    }
    let edited = File::open(sandbox.path("out/k/options.txt")).unwrap();
    edited
        .set_modified(SystemTime::now() + Duration::from_secs(60))
        .unwrap();
    exits(0, &mut dump(&sandbox, &["a"]));
    assert_eq!(tree(&sandbox.path("out/k")), expected);
}

#[test]
fn a_users_source_in_a_dump_of_the_last_release_stays() {
    let sandbox = sandbox();
    copy_old_dump(&sandbox);
    let source = sandbox.write("out/k/source.cl", kernel_of("1"));
    exits(0, &mut dump(&sandbox, &["a"]));
    assert_eq!(fs::read_to_string(source).unwrap(), kernel_of("1"));
}

#[test]
fn what_the_last_release_left_on_a_full_disk_is_replaced() {
    let sandbox = sandbox();
    sandbox.write("out/k/manifest.json", "");
    fs::create_dir(sandbox.path("out/k/kernels")).unwrap();
    exits(0, &mut dump(&sandbox, &["a"]));
    assert_eq!(tree(&sandbox.path("out/k")), fresh(&["a"]));
}

#[test]
fn random_files_and_links_of_the_users_all_survive() {
    const PLACES: [&str; 12] = [
        "manifest.json",
        "checksums.bin",
        "binary.bin",
        "program.spvasm",
        "source.cl",
        "notes.txt",
        "Binary.bin",
        "kernels/a.spvasm",
        "kernels/b.spvasm",
        "kernels/c.spvasm",
        "kernels/A.spvasm",
        "kernels/a.old.spvasm",
    ];
    let programs = [&["a"][..], &["a", "b"], &["b", "c"]].map(|kernels| (kernels, fresh(kernels)));
    let (mut random, mut refusals) = (fastrand::Rng::with_seed(13), 0);
    for _ in 0..40 {
        let sandbox = sandbox();
        let folder = sandbox.path("out/k");
        let outside = sandbox.write("outside", "kept");
        let mut theirs = Tree::new();
        for round in 0..4 {
            let (kernels, alone) = random.choice(&programs).unwrap();
            let ours = |path: &PathBuf| alone.contains_key(path);
            if let Some(path) = theirs.keys().find(|path| ours(path)).cloned() {
                assert_refused(&sandbox, kernels, "out/k/");
                refusals += 1;
                // The user takes the advice, unless it is the checksums that are lost.
                if path == Path::new("checksums.bin") {
                    break;
                }
                fs::rename(folder.join(&path), sandbox.path(format!("moved{round}"))).unwrap();
                theirs.remove(&path);
                continue;
            }
            exits(0, &mut dump(&sandbox, kernels));
            let expected: Tree = alone.clone().into_iter().chain(theirs.clone()).collect();
            assert_eq!(tree(&folder), expected);
            assert_eq!(fs::read(&outside).unwrap(), b"kept");

            for place in random.choose_multiple(PLACES, 2) {
                let path = folder.join(place);
                if theirs.contains_key(Path::new(place)) {
                    continue;
                }
                let mut bytes = fs::read(&path).unwrap_or_default();
                let copy = sandbox.write(&format!("copies/{round}/{place}"), &bytes);
                let _ = fs::remove_file(&path);
                bytes.push(b'#');
                match random.u8(..6) {
                    0 => fs::write(&path, bytes),
                    1 => fs::hard_link(&outside, &path),
                    2 => symlink(&outside, &path),
                    3 => symlink(&copy, &path),
                    4 => symlink("nowhere", &path),
                    _ => fs::create_dir(&path),
                }
                .unwrap();
                theirs.insert(place.into(), tree(&folder)[Path::new(place)].clone());
            }
        }
    }
    assert!(
        (20..100).contains(&refusals),
        "{refusals} of 160 were refused"
    );
}

#[test]
fn a_hard_link_to_a_dumped_file_keeps_its_contents() {
    let sandbox = sandbox();
    exits(0, &mut dump(&sandbox, &["a"]));
    fs::hard_link(sandbox.path("out/k/program.spvasm"), sandbox.path("kept")).unwrap();
    let before = fs::read(sandbox.path("kept")).unwrap();
    exits(0, &mut dump(&sandbox, &["b"]));
    assert_eq!(fs::read(sandbox.path("kept")).unwrap(), before);
}

#[test]
fn a_write_that_fails_leaves_things_as_they_were() {
    for earlier in [false, true] {
        let sandbox = sandbox();
        if earlier {
            exits(0, &mut dump(&sandbox, &["a"]));
        }
        let before = tree(&sandbox.path("out"));
        // Of these files, only the manifest is larger than the limit of 1 KiB or less.
        let kernels = ["b", "c", "d", "e", "f"];
        let plain = dump(&sandbox, &kernels);
        let mut limited = Command::new("/bin/sh");
        limited.args(["-c", "trap '' XFSZ; ulimit -f 1; exec \"$@\"", "sh"]);
        limited.arg(plain.get_program()).args(plain.get_args());
        limited
            .current_dir(sandbox.path(""))
            .env("PATH", sandbox.path("bin"));
        assert_has(
            stderr(1, &mut limited),
            &["out/k/manifest.json", "too large"],
        );
        assert_eq!(tree(&sandbox.path("out")), before);
        exits(0, &mut dump(&sandbox, &kernels));
        assert_eq!(tree(&sandbox.path("out/k")), fresh(&kernels));
    }
}

/// Kills its process at the call that `KILL_AT` counts to, of those that change a folder.
#[cfg(target_os = "linux")]
const KILLER: &str = r#"
    #define _GNU_SOURCE
    #include <dlfcn.h>
    #include <signal.h>
    #include <stdlib.h>
    static int calls;
    #define WRAP(name) long wrap_##name(long a, long b, long c) __asm__(#name); \
        long wrap_##name(long a, long b, long c) { \
            if (++calls == atoi(getenv("KILL_AT"))) raise(SIGKILL); \
            return ((int (*)(long, long, long))dlsym(RTLD_NEXT, #name))(a, b, c); \
        }
    WRAP(mkdir) WRAP(rename) WRAP(unlink) WRAP(unlinkat) WRAP(write)
"#;

#[cfg(target_os = "linux")]
#[test]
fn after_a_kill_at_any_step_the_dump_is_whole_or_absent_and_the_next_works() {
    let tools = Sandbox::new();
    let mut compile = Command::new("cc");
    compile
        .args(["-shared", "-fPIC", "-o"])
        .arg(tools.path("killer.so"));
    exits(0, compile.arg(tools.write("killer.c", KILLER)));
    let (killed, next) = (fresh(&["b", "c"]), fresh(&["d"]));
    let starts: [fn(&Sandbox); 3] = [
        |_| {},
        |sandbox| drop(exits(0, &mut dump(sandbox, &["a", "b"]))),
        copy_old_dump,
    ];
    for start in starts {
        for step in 1.. {
            let sandbox = sandbox();
            start(&sandbox);
            let folder = sandbox.path("out/k");
            let notes = folder
                .exists()
                .then(|| sandbox.write("out/k/notes.txt", "mine"));
            let dumped = || {
                let mut found = tree(&folder);
                let user = found.remove(Path::new("notes.txt"));
                assert_eq!(user, notes.as_ref().map(|_| Entry::File(b"mine".into())));
                found
            };
            let earlier = dumped();
            let mut command = dump(&sandbox, &["b", "c"]);
            command.env("LD_PRELOAD", tools.path("killer.so"));
            if command
                .env("KILL_AT", step.to_string())
                .output()
                .unwrap()
                .status
                .success()
            {
                assert!(step > 10, "only {step} steps were seen");
                break;
            }
            let found = dumped();
            let holds = |dump: &Tree| {
                let mut files = dump
                    .iter()
                    .filter(|(path, _)| !path.ends_with("checksums.bin"));
                !dump.is_empty() && files.all(|(path, entry)| found.get(path) == Some(entry))
            };
            let absent = match notes {
                Some(_) => !folder.join("manifest.json").exists(),
                None => !folder.exists(),
            };
            assert!(
                absent || holds(&earlier) || holds(&killed),
                "step {step}: {found:?}"
            );

            exits(0, &mut dump(&sandbox, &["d"]));
            assert_eq!(dumped(), next, "step {step}");
            assert_eq!(sandbox.path("out").read_dir().unwrap().count(), 1);
            assert_eq!(tree(&sandbox.path("tmp")), Tree::new());
        }
    }
}

#[test]
fn processes_that_dump_at_once_all_succeed() {
    let sandbox = sandbox();
    let mut command = dump(&sandbox, &["a", "b"]);
    command.stdout(std::process::Stdio::null());
    let children: Vec<_> = (0..12).map(|_| command.spawn().unwrap()).collect();
    for mut child in children {
        assert!(child.wait().unwrap().success());
    }
    assert_eq!(tree(&sandbox.path("out/k")), fresh(&["a", "b"]));
}
