//! What the command leaves behind when it is stopped: nothing.
#![cfg(all(feature = "cli", target_os = "linux"))]

mod common;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use common::*;
use libc::{SIG_DFL, SIG_IGN, SIGHUP, SIGINT, SIGKILL, SIGTERM};

/// A running command in a process group of its own, which is killed when the test ends.
struct Job(Child);

impl Job {
    fn start(sandbox: &Sandbox, mut command: Command, hangup: libc::sighandler_t) -> Self {
        fs::create_dir_all(sandbox.path("tmp")).unwrap();
        command
            .env("TMPDIR", sandbox.path("tmp"))
            .stdout(Stdio::null());
        // The tests themselves may have been started with some signals ignored.
        // SAFETY: `signal` may be called between fork and exec.
        unsafe {
            command.pre_exec(move || {
                libc::signal(SIGINT, SIG_DFL);
                libc::signal(SIGHUP, hangup);
                Ok(())
            })
        };
        Self(command.process_group(0).spawn().unwrap())
    }

    /// Signals the command alone, or its whole group as a terminal does.
    fn signal(&self, signal: i32, group: bool) {
        let id = self.0.id() as i32;
        // SAFETY: this call takes no pointers.
        unsafe { libc::kill(if group { -id } else { id }, signal) };
    }

    /// How many processes of the group are running.
    fn processes(&self) -> usize {
        let all = fs::read_dir("/proc").unwrap().flatten();
        let stats = all.filter_map(|entry| fs::read_to_string(entry.path().join("stat")).ok());
        let is_member = |stat: &String| {
            let fields: Vec<_> = stat.rsplit(") ").next().unwrap().split(' ').collect();
            fields[0] != "Z" && fields[2] == self.0.id().to_string()
        };
        stats.filter(is_member).count()
    }

    #[track_caller]
    fn dies_of(&mut self, signal: i32) {
        wait_until("all have ended", || self.processes() == 0);
        assert_eq!(self.0.wait().unwrap().signal(), Some(signal));
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        if self.processes() > 0 {
            self.signal(SIGKILL, true);
        }
    }
}

#[track_caller]
fn wait_until(what: &str, condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(40), "not yet: {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// The entries of a folder whose names hold `part`.
fn named(sandbox: &Sandbox, folder: &str, part: &str) -> Vec<PathBuf> {
    let entries = sandbox
        .path(folder)
        .read_dir()
        .into_iter()
        .flatten()
        .flatten();
    let entries = entries.filter(|entry| entry.file_name().to_string_lossy().contains(part));
    entries.map(|entry| entry.path()).collect()
}

/// Starts a dump in which each of these files keeps a process waiting for a disassembler.
fn stuck_dump(sandbox: &Sandbox, files: &[&str], hangup: libc::sighandler_t) -> Job {
    let script = format!(
        "#!/bin/sh\n: >'{}'$$\nexec /bin/sleep 100\n",
        sandbox.path("started").display()
    );
    let tool = sandbox.write("bin/spirv-dis", script);
    fs::set_permissions(tool, fs::Permissions::from_mode(0o755)).unwrap();
    for file in files {
        sandbox.write(file, b"\x03\x02\x23\x07");
    }
    let mut dump = sandbox.oclkit(&["dump", "-j2", "-o", "out"]);
    dump.args(files).env("PATH", sandbox.path("bin"));
    let job = Job::start(sandbox, dump, hangup);
    wait_until("the tools run", || {
        named(sandbox, "", "started").len() == files.len()
    });
    assert_eq!(named(sandbox, "tmp", "oclkit").len(), files.len());
    job
}

#[test]
fn a_signal_ends_workers_and_disassemblers_and_removes_their_folders() {
    for (signal, group) in [(SIGINT, true), (SIGTERM, false), (SIGHUP, false)] {
        let sandbox = Sandbox::new();
        let mut job = stuck_dump(&sandbox, &["a.bin", "b.bin"], SIG_DFL);
        job.signal(signal, group);
        job.dies_of(signal);
        assert_eq!(named(&sandbox, "tmp", "oclkit"), [""; 0].map(PathBuf::from));
        assert!(!sandbox.path("out/a").exists() && !sandbox.path("out/b").exists());
    }
}

#[test]
fn a_later_process_sweeps_the_folders_of_the_dead_and_no_others() {
    let sandbox = Sandbox::new();
    let mut job = stuck_dump(&sandbox, &["a.bin"], SIG_DFL);
    let theirs = sandbox.write("tmp/.oclkit-scratch-notes/todo", "mine");
    let folders_after_a_dump = || {
        let mut dump = sandbox.oclkit(&["dump", "a.bin", "-o", "out"]);
        exits(
            0,
            dump.env("TMPDIR", sandbox.path("tmp"))
                .env("PATH", sandbox.path("quick")),
        );
        named(&sandbox, "tmp", "oclkit").len()
    };
    fs::create_dir(sandbox.path("quick")).unwrap();
    std::os::unix::fs::symlink("/bin/true", sandbox.path("quick/spirv-dis")).unwrap();
    assert_eq!(folders_after_a_dump(), 2);
    job.signal(SIGKILL, true);
    job.dies_of(SIGKILL);
    assert_eq!(folders_after_a_dump(), 1);
    assert!(theirs.exists());
}

#[test]
fn an_ignored_hangup_stays_ignored() {
    let sandbox = Sandbox::new();
    let mut job = stuck_dump(&sandbox, &["a.bin"], SIG_IGN);
    job.signal(SIGHUP, true);
    job.signal(SIGTERM, false);
    job.dies_of(SIGTERM);
}

/// The preprocessor needs far longer for these than a test waits.
fn slow_macros() -> String {
    let macros = (1..=40).map(|n| format!("#define M{n} M{0} M{0}\n", n - 1));
    format!("#define M0\n{}M40\n", macros.collect::<String>())
}

#[test]
fn time_in_which_the_command_is_stopped_does_not_count_against_the_compiler() {
    let sandbox = Sandbox::new();
    sandbox.write("a.cl", slow_macros() + &kernel_of("1"));
    let build = sandbox.oclkit(&["build", "--timeout=6", "a.cl"]);
    let mut job = Job::start(&sandbox, build, SIG_DFL);
    wait_until("it compiles", || {
        named(&sandbox, "cache", "lock").len() == 1 && job.processes() > 1
    });
    let sleep = |seconds| std::thread::sleep(Duration::from_secs(seconds));
    sleep(1);
    job.signal(libc::SIGSTOP, true);
    sleep(6);
    job.signal(libc::SIGCONT, true);
    sleep(1);
    assert_eq!(job.0.try_wait().unwrap(), None);
    assert_eq!(job.0.wait().unwrap().code(), Some(1));
}

#[test]
fn workers_that_are_compiling_end_with_their_parent_and_their_locks_go() {
    let slow = slow_macros();
    for signal in [SIGTERM, SIGKILL] {
        let sandbox = Sandbox::new();
        sandbox.write("a.cl", slow.clone() + &kernel_of("1"));
        sandbox.write("b.cl", slow.clone() + &kernel_of("2"));
        let build = sandbox.oclkit(&["build", "-j2", "a.cl", "b.cl"]);
        let mut job = Job::start(&sandbox, build, SIG_DFL);
        let locks = || named(&sandbox, "cache", "lock").len();
        wait_until("both compile", || locks() == 2);
        // Let the compilers start, as some put in signal handlers of their own.
        std::thread::sleep(Duration::from_millis(300));
        job.signal(signal, false);
        job.dies_of(signal);
        // A killed parent leaves the files of its locks, which nobody holds.
        assert_eq!(locks(), if signal == SIGKILL { 2 } else { 0 });
    }
}
