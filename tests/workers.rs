//! Compiling in worker processes, and builds that do not block.

mod common;

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use common::*;
use oclkit::CacheStatus::{Hit, Miss, Off};
use oclkit::{CacheMode, Error, OpenCl, Pending, ProgramBuilder, Workers};

/// Runs the named test in a process of its own that has workers, as `in_own_process` does.
fn with_workers(test: &str, workers: Workers) -> bool {
    let is_own = in_own_process(test, &[]);
    if is_own {
        workers.enable();
    }
    is_own
}

fn program(cl: &OpenCl, name: &str, start: &str, expression: &str) -> ProgramBuilder {
    cl.program()
        .source(name, format!("{start}\n{}", kernel_of(expression)))
}

/// clang's own way to crash.
const CRASH: &str = "#pragma clang __debug crash";

/// Macros that no preprocessor finishes expanding.
fn hang() -> String {
    let macros = (1..=50).map(|n| format!("#define M{n} M{0} M{0}\n", n - 1));
    format!("#define M0\n{}M50", macros.collect::<String>())
}

/// The ids of this process's children.
#[cfg(target_os = "linux")]
fn children() -> Vec<String> {
    let stats = std::fs::read_dir("/proc").unwrap().flatten();
    let stats = stats.flat_map(|entry| std::fs::read_to_string(entry.path().join("stat")));
    let own = std::process::id().to_string();
    let is_child =
        |stat: &String| stat.rsplit(") ").next().unwrap().split(' ').nth(1) == Some(&own);
    (stats.filter(is_child))
        .map(|stat| stat.split(' ').next().unwrap().into())
        .collect()
}

#[test]
fn a_compiler_that_crashes_or_hangs_is_an_error_and_the_others_finish() {
    let test = "a_compiler_that_crashes_or_hangs_is_an_error_and_the_others_finish";
    if !with_workers(test, Workers::new().max(2)) {
        return;
    }
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    let builders = [
        ("1.cl", "", "1"),
        ("crash.cl", CRASH, "2"),
        ("3.cl", "", "3"),
        ("bad.cl", "", "nope"),
    ];
    let builders = builders.map(|(name, start, expression)| program(&cl, name, start, expression));
    let [one, crash, three, bad] = cl.build_all(&builders).try_into().unwrap();
    assert_eq!(
        [one, three].map(|built| value(&cl, &built.unwrap())),
        [1, 3]
    );
    assert_has(bad.unwrap_err(), &["bad.cl:2:41: error"]);
    match crash.unwrap_err() {
        error @ Error::Compiler { .. } => assert_has(error, &["crash.cl", "crashed"]),
        // Some drivers catch the crash themselves.
        error => assert!(matches!(error, Error::Build(_)), "{error}"),
    }

    Workers::new()
        .max(2)
        .timeout(Duration::from_secs(1))
        .enable();
    let hung = program(&cl, "hang.cl", &hang(), "4").build().unwrap_err();
    assert_has(hung, &["hang.cl", "no answer in 1 s"]);
    assert_eq!(sandbox.cache_files().len(), 2);
}

#[test]
fn every_kind_of_program_is_served_whatever_the_cache_does() {
    if !with_workers(
        "every_kind_of_program_is_served_whatever_the_cache_does",
        Workers::new(),
    ) {
        return;
    }
    let sandbox = Sandbox::new();
    let header = sandbox.write("lib/v.h", "#warning mind\n#define V 1");
    for (mode, status) in [
        (CacheMode::Off, Off),
        (CacheMode::ReadOnly, Miss),
        (CacheMode::On, Miss),
        (CacheMode::On, Hit),
    ] {
        let cl = sandbox.builder().cache_mode(mode).build().unwrap();
        let object = cl.program().source("f.cl", "int f(void) { return 3; }");
        let cycle = "#ifndef V\n#define V 2\n#include \"a.h\"\n#else\n#endif";
        let builders = [
            program(&cl, "file.cl", "#include NAME", "V")
                .define("NAME", "<v.h>")
                .include_dir(sandbox.path("lib"))
                .depends_on(&header),
            program(&cl, "embedded.cl", "#include \"a.h\"", "V").header("a.h", cycle),
            program(&cl, "linked.cl", "int f(void);", "f()").link(&object.compile().unwrap()),
            program(&cl, "native.cl", "", "4").native(true),
        ];
        for (built, expected) in cl.build_all(&builders).into_iter().zip(1..) {
            let built = built.unwrap();
            assert_eq!(
                (value(&cl, &built), built.cache_status()),
                (expected, status)
            );
            assert_has(
                built.kernel::<(f32,)>("k").unwrap_err(),
                &["global int* out"],
            );
            let warned =
                (built.diagnostics().iter()).any(|d| header == std::path::Path::new(&d.file));
            assert!(warned || expected > 1 || mode != CacheMode::On || driver(&cl) == "rusticl");
        }
    }
    #[cfg(target_os = "linux")]
    assert!(!children().is_empty());
}

#[cfg(target_os = "linux")]
#[test]
fn no_process_is_started_unasked_or_for_hits() {
    let sandbox = Sandbox::new();
    if !in_own_process("no_process_is_started_unasked_or_for_hits", &[]) {
        return;
    }
    for status in [Miss, Hit] {
        let cl = sandbox.cl();
        let builders = ["1", "2"].map(|number| program(&cl, "k.cl", "", number));
        let mut built = cl.build_all(&builders).into_iter();
        assert!(built.all(|program| program.unwrap().cache_status() == status));
        assert_eq!(children(), [""; 0]);
        oclkit::enable_workers();
    }
}

#[test]
fn what_is_asked_for_is_built_first_and_the_rest_follows() {
    if !with_workers(
        "what_is_asked_for_is_built_first_and_the_rest_follows",
        Workers::new().max(1),
    ) {
        return;
    }
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    let builders = ["0", "1", "2", "nope", "4"].map(|text| program(&cl, text, "", text));
    builders[1].build().unwrap();
    let seen = Arc::new(Mutex::new(Vec::new()));
    let record = seen.clone();
    let batch = cl.batch(&builders).on_progress(move |progress| {
        let (name, succeeded) = (progress.name.to_owned(), progress.succeeded);
        (record.lock().unwrap()).push((name, succeeded, progress.finished, progress.total));
    });
    let pending = batch.start();
    pending[2].prioritize();
    assert!(pending[1].is_finished());
    assert_eq!(value(&cl, &pending[2].wait().unwrap()), 2);
    let start = Instant::now();
    while !pending.iter().all(Pending::is_finished) {
        assert!(start.elapsed() < Duration::from_secs(60));
        std::thread::sleep(Duration::from_millis(10));
    }
    assert_eq!(value(&cl, &pending[4].wait().unwrap()), 4);
    for _ in 0..2 {
        assert_has(pending[3].wait().unwrap_err(), &["nope"]);
    }
    drop(pending);
    let seen = seen.lock().unwrap();
    assert_eq!(seen[0], ("1".into(), true, 1, 5));
    // The background may have begun one before the request came.
    assert!(seen[1..3].iter().any(|step| step.0 == "2"), "{seen:?}");
    assert_eq!(seen.iter().filter(|step| step.1).count(), 4);
    assert_eq!((seen.len(), seen[4].2), (5, 5));
}

#[test]
fn cancelling_and_dropping_stop_a_running_compiler() {
    if !with_workers(
        "cancelling_and_dropping_stop_a_running_compiler",
        Workers::new().max(1),
    ) {
        return;
    }
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    let builders = ["1", "2", "3"].map(|text| program(&cl, text, &hang(), text));
    let pending = cl.batch(&builders).start();
    pending[0].prioritize();
    while sandbox.cache_files().is_empty() {
        std::thread::sleep(Duration::from_millis(10));
    }
    for index in [1, 0, 0] {
        pending[index].cancel();
        assert!(matches!(
            pending[index].wait(),
            Err(Error::Cancelled { .. })
        ));
    }
    pending[2].prioritize();
    std::thread::sleep(Duration::from_millis(200));
    drop(pending);
    assert!(sandbox.cache_files().is_empty());
    assert_eq!(
        value(&cl, &program(&cl, "k.cl", "", "7").build().unwrap()),
        7
    );
}

#[test]
fn background_builds_need_no_workers() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    let builders: Vec<_> = (0..6)
        .map(|n| program(&cl, "k.cl", "", &n.to_string()))
        .collect();
    let last = cl.batch(&builders).start().pop().unwrap();
    let waiter = std::thread::spawn(move || last.wait().unwrap());
    assert_eq!(value(&cl, &waiter.join().unwrap()), 5);
    let files = sandbox.cache_files();
    assert!(
        files
            .iter()
            .all(|file| file.extension().unwrap() == "oclkit")
    );
}

#[cfg(feature = "cli")]
#[test]
fn the_command_keeps_a_row_for_each_program_beside_a_crash() {
    let sandbox = Sandbox::new();
    sandbox.write("crash.cl", CRASH);
    sandbox.write("good.cl", kernel_of("1"));
    let output = exits(
        1,
        &mut sandbox.oclkit(&["build", "--json", "crash.cl", "good.cl"]),
    );
    let rows: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_has(&rows[0]["error"], &["crash.cl does not build"]);
    assert_eq!(rows[1]["kernels"][0], "k");
}

#[cfg(feature = "cli")]
#[test]
fn the_command_takes_several_files_as_one_program() {
    let sandbox = Sandbox::new();
    sandbox.write("a.cl", "int f(void) { return 1; }");
    sandbox.write("b.cl", kernel_of("f()"));
    let rows = json(&mut sandbox.oclkit(&["build", "--one-program", "a.cl", "b.cl"]));
    assert_eq!(
        (rows.as_array().unwrap().len(), &rows[0]["kernels"][0]),
        (1, &"k".into())
    );
    let builder = sandbox.cl().program().file(sandbox.path("a.cl"));
    let built = builder.file(sandbox.path("b.cl")).build().unwrap();
    assert_eq!(built.cache_status(), Hit);
}

/// A worker also ends by itself, after ten idle seconds.
#[cfg(target_os = "linux")]
#[test]
fn a_worker_that_has_ended_raises_no_sigpipe() {
    let test = "a_worker_that_has_ended_raises_no_sigpipe";
    if !with_workers(test, Workers::new().max(1)) {
        return;
    }
    // SAFETY: the default action is a valid one. Rust had replaced it.
    let set_default = || unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
    set_default();
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    program(&cl, "a.cl", "", "1").build().unwrap();
    let worker = children().pop().unwrap();
    // SAFETY: this call takes no pointers.
    unsafe { libc::kill(worker.parse().unwrap(), libc::SIGKILL) };
    while children().contains(&worker) {
        std::thread::yield_now();
    }
    let second = program(&cl, "b.cl", "", "2").build().unwrap();
    assert_eq!(set_default(), libc::SIG_DFL);
    assert_eq!(value(&cl, &second), 2);
}

/// The worker compiles without the limit, since some drivers write files of their own.
#[cfg(target_os = "linux")]
#[test]
fn a_limit_on_the_size_of_files_raises_no_sigxfsz() {
    let test = "a_limit_on_the_size_of_files_raises_no_sigxfsz";
    if !with_workers(test, Workers::new().max(1)) {
        return;
    }
    let limit_files_to = |rlim_cur| {
        let rlim_max = libc::RLIM_INFINITY;
        // SAFETY: the pointer is to a whole `rlimit`.
        unsafe { libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur, rlim_max }) }
    };
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    let dumps = program(&cl, "a.cl", "", "1").build().unwrap();
    let dumps = dumps.inspect(&Default::default()).unwrap();
    assert_eq!(limit_files_to(100), 0);
    let built = cl.batch(&[program(&cl, "b.cl", "", "2")]).build();
    let dumped = dumps[0].clone().write(sandbox.path("out"));
    limit_files_to(libc::RLIM_INFINITY);

    let built = built[0].as_ref().unwrap();
    assert_has(built.uncached_reason().unwrap(), &["too large"]);
    assert_has(dumped.unwrap_err(), &["too large"]);
    assert_eq!((value(&cl, built), sandbox.cache_files().len()), (2, 1));
}

#[cfg(feature = "cli")]
#[test]
fn a_worker_removes_no_folder_that_oclkit_has_not_made() {
    let sandbox = Sandbox::new();
    let file = sandbox.write("mine/thesis.txt", "");
    let mut worker = sandbox.oclkit(&["cache", "info"]);
    worker.envs([("OCLKIT_WORKER_FOR", "0"), ("OCLKIT_WORKER_FOLDER", "mine")]);
    exits(1, &mut worker);
    assert!(file.exists());
}
