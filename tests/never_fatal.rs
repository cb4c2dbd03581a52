//! Whatever state the cache is in, the build succeeds and gives the right kernel.

mod common;

use std::fs;

use common::*;
use oclkit::CacheStatus::{Hit, Miss, Off};
use oclkit::{CacheMode, CacheStatus, OpenCl};
use sha2::{Digest, Sha256};

/// Builds and runs a program, and says what the cache did and why it will not hit.
fn run(cl: &OpenCl, native: bool) -> (CacheStatus, String) {
    let builder = cl.program().source("k.cl", kernel_of("42")).native(native);
    let program = builder.build().unwrap();
    assert_eq!(value(cl, &program), 42);
    (
        program.cache_status(),
        program.uncached_reason().unwrap_or_default(),
    )
}

/// The entry with other binaries in it, and a header that is right for them.
fn with_binaries(entry: &[u8], portable: Option<&[u8]>, native: &[u8]) -> Vec<u8> {
    // The index ends in the lengths of both forms and its checksum.
    let is_end = |at: &usize| Sha256::digest(&entry[52..*at])[..] == entry[*at..][..32];
    let end = (84..entry.len()).find(is_end).unwrap();
    let length = u64::from_le_bytes(*entry[end - 16..].first_chunk().unwrap());
    let own = &entry[end + 32..][..length as usize];
    let binaries = [portable.unwrap_or(own), native];
    let lengths = binaries.map(|binary| (binary.len() as u64).to_le_bytes());
    let index = [&entry[52..end - 16], lengths.as_flattened()].concat();
    let body = [&index[..], &Sha256::digest(&index), &binaries.concat()].concat();
    let length = (body.len() as u64 + 52).to_le_bytes();
    [&entry[..12], &length, &Sha256::digest(&body), &body].concat()
}

#[test]
fn a_damaged_entry_is_rebuilt_and_replaced() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    assert_eq!(run(&cl, false).0, Miss);
    let file = &sandbox.cache_files()[0];
    let whole = fs::read(file).unwrap();
    let flipped = |at: usize| {
        let mut bytes = whole.clone();
        bytes[at] ^= 2;
        bytes
    };
    let (cut, newer) = (whole[..whole.len() / 2].to_vec(), flipped(8));
    for damaged in [cut, Vec::new(), flipped(whole.len() - 99), newer] {
        fs::write(file, damaged).unwrap();
        assert_eq!([run(&cl, false).0, run(&cl, false).0], [Miss, Hit]);
    }
    assert_eq!(sandbox.cache_files().len(), 1);
}

#[test]
fn an_entry_that_is_evicted_before_its_first_kernel_is_wanted() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    run(&cl, false);
    let program = cl
        .program()
        .source("k.cl", kernel_of("42"))
        .build()
        .unwrap();
    assert_eq!(
        (program.cache_status(), cl.cache().clear().unwrap().entries),
        (Hit, 1)
    );
    assert_eq!((value(&cl, &program), program.cache_status()), (42, Miss));
    assert_eq!(run(&cl, false).0, Hit);
}

#[test]
fn a_binary_that_the_driver_refuses_is_rebuilt_and_replaced() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    run(&cl, false);
    let file = &sandbox.cache_files()[0];
    let whole = fs::read(file).unwrap();
    let foreign = b"a sound entry whose binary is for no driver at all";
    fs::write(file, with_binaries(&whole, Some(foreign), b"")).unwrap();
    assert_eq!([run(&cl, false).0, run(&cl, false).0], [Miss, Hit]);

    // A refused native form costs no compile, and is not offered again.
    fs::write(file, with_binaries(&whole, None, foreign)).unwrap();
    assert_eq!(run(&cl, false).0, Hit);
    assert_eq!(fs::read(file).unwrap(), with_binaries(&whole, None, b""));
}

#[test]
fn the_native_form_is_added_on_request_and_then_used_unasked() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    // NVIDIA's build makes it anyway, so there every entry has it.
    let (is_extra, is_free) = (driver(&cl) == "pocl", driver(&cl) == "nvidia");
    let has_one = is_extra || is_free;
    let is_native = || cl.cache().entries().unwrap()[0].native;
    assert_eq!((run(&cl, false).0, is_native()), (Miss, is_free));
    assert_eq!(
        (run(&cl, true).0, is_native()),
        (if is_extra { Miss } else { Hit }, has_one)
    );
    assert_eq!([run(&cl, true).0, run(&cl, false).0], [Hit, Hit]);
    assert_eq!(is_native(), has_one);
}

#[test]
fn a_folder_that_cannot_be_written() {
    let sandbox = Sandbox::new();
    let file = sandbox.write("file", "mine");
    // Not even root can write under /proc.
    let refused = match cfg!(windows) {
        true => ["a<b", "NUL\\cache"].map(|name| sandbox.path(name)),
        false => ["/proc/oclkit", "/proc"].map(Into::into),
    };
    for folder in [file.clone(), file.join("below")]
        .into_iter()
        .chain(refused)
    {
        let (status, reason) = run(&sandbox.builder().cache_dir(folder).build().unwrap(), false);
        assert_eq!(status, Miss);
        assert_has(reason, &["cannot be written"]);
    }
    assert_eq!(fs::read(file).unwrap(), b"mine");
}

#[test]
fn something_else_in_an_entrys_place() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    run(&cl, false);
    let file = &sandbox.cache_files()[0];
    #[cfg(unix)]
    {
        fs::remove_file(file).unwrap();
        exits(0, std::process::Command::new("mkfifo").arg(file));
        assert_eq!([run(&cl, false).0, run(&cl, false).0], [Miss, Hit]);
    }
    fs::remove_file(file).and(fs::create_dir(file)).unwrap();
    assert_has(run(&cl, false).1, &["cannot be written"]);
    assert_eq!(sandbox.cache_files().len(), 1);
}

#[test]
fn modes_and_the_cap() {
    let sandbox = Sandbox::new();
    let with = |mode| sandbox.builder().cache_mode(mode).build().unwrap();
    let (off, read_only) = (with(CacheMode::Off), with(CacheMode::ReadOnly));
    assert_eq!(run(&off, false), (Off, "the cache is turned off".into()));
    assert_eq!(
        run(&read_only, false),
        (Miss, "the cache is read-only".into())
    );
    assert!(!sandbox.path("cache").exists());
    let tiny = sandbox.builder().cache_max_size(100).build().unwrap();
    assert_has(run(&tiny, false).1, &["cap"]);
    assert_eq!(sandbox.cache_files().len(), 0);
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        let mode = sandbox.path("cache").metadata().unwrap().mode();
        assert_eq!(mode & 0o777, 0o700);
    }

    run(&sandbox.cl(), false);
    let used = || {
        sandbox.cache_files()[0]
            .metadata()
            .unwrap()
            .modified()
            .unwrap()
    };
    let before = used();
    assert_eq!([run(&read_only, true).0, run(&off, false).0], [Hit, Off]);
    assert_eq!(used(), before);
    assert_eq!(run(&sandbox.cl(), false).0, Hit);
    assert!(used() > before, "a hit counts as a use");
}

#[test]
fn an_entry_that_another_program_holds_open() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    run(&cl, false);
    let file = &sandbox.cache_files()[0];
    fs::write(file, "torn").unwrap();
    let mut options = fs::File::options();
    // Like a virus scanner, it lets others read the file but not replace it.
    #[cfg(windows)]
    std::os::windows::fs::OpenOptionsExt::share_mode(&mut options, 1);
    let held = options.read(true).open(file).unwrap();
    let (status, reason) = run(&cl, false);
    assert_eq!((status, reason.is_empty()), (Miss, !cfg!(windows)));
    assert_eq!(sandbox.cache_files().len(), 1);
    drop(held);
    run(&cl, false);
    assert_eq!(run(&cl, false).0, Hit);
}

#[test]
fn threads_that_want_one_program_compile_it_once() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    let misses = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..8).map(|_| scope.spawn(|| run(&cl, false).0)).collect();
        let statuses = threads.into_iter().map(|thread| thread.join().unwrap());
        statuses.filter(|status| *status == Miss).count()
    });
    assert_eq!((misses, sandbox.cache_files().len()), (1, 1));
}

#[cfg(feature = "cli")]
mod processes {
    use std::process::Stdio;

    use super::*;

    #[test]
    fn compile_it_once_and_do_not_wait_for_the_dead() {
        let sandbox = Sandbox::new();
        sandbox.write("k.cl", kernel_of("42"));
        let spawn = || {
            let mut command = sandbox.oclkit(&["build", "k.cl"]);
            command.stdout(Stdio::piped()).spawn().unwrap()
        };
        // Kill one while it holds the lock.
        loop {
            let mut victim = spawn();
            while sandbox.cache_files().is_empty() {
                std::thread::yield_now();
            }
            victim.kill().and(victim.wait()).unwrap();
            if sandbox.cache_files()[0].extension().unwrap() == "oclkit-lock" {
                break;
            }
            fs::remove_dir_all(sandbox.path("cache")).unwrap();
        }
        let children: Vec<_> = (0..6).map(|_| spawn()).collect();
        let outputs = children
            .into_iter()
            .map(|c| c.wait_with_output().unwrap().stdout);
        let mut lines: Vec<_> = outputs.map(|out| String::from_utf8(out).unwrap()).collect();
        lines.sort();
        assert_eq!(
            lines.concat(),
            "hit  k.cl: k\n".repeat(5) + "miss k.cl: k\n"
        );
        assert_eq!(sandbox.cache_files().len(), 1);
    }

    /// Runs the command through a shell that first sets limits on it.
    #[cfg(unix)]
    fn limited(sandbox: &Sandbox, limits: &str, args: &[&str]) -> std::process::Command {
        let plain = sandbox.oclkit(args);
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", &format!("{limits}; exec \"$0\" \"$@\"")]);
        shell
            .arg(plain.get_program())
            .args(args)
            .current_dir(sandbox.path(""));
        shell.env("OCLKIT_CACHE_DIR", sandbox.path("cache"));
        shell
    }

    #[cfg(unix)]
    #[test]
    fn runaway_input_is_refused_under_a_memory_cap() {
        let sandbox = Sandbox::new();
        sandbox.write("self.cl", "#include \"loop.h\"");
        sandbox.write("loop.h", "#include \"loop.h\"\n#include \"loop.h\"");
        for n in 0..300 {
            sandbox.write(
                &format!("deep{n}.cl"),
                format!("#include \"deep{}.cl\"", n + 1),
            );
            let twice = format!("#include \"wide{}.cl\"\n", n + 1).repeat(2);
            sandbox.write(&format!("wide{n}.cl"), if n < 60 { &twice } else { "" });
        }
        let huge = fs::File::create(sandbox.path("huge.cl")).unwrap();
        huge.set_len(40 << 30).unwrap();
        let files = ["self.cl", "deep0.cl", "wide0.cl", "huge.cl", "/dev/zero"];
        let args = [&["build"][..], &files].concat();
        let errors = stderr(1, &mut limited(&sandbox, "ulimit -d 2000000", &args));
        let expected = [
            "loop.h: it includes itself",
            "more than 200 deep",
            "expands to more than 64 MiB",
        ];
        assert_has(&errors, &expected);
        assert_has(
            &errors,
            &["huge.cl: the program has more than 64 MiB", "5 of 5"],
        );
    }
}
