//! `oclkit run`, on C programs that know nothing of oclkit. `cc` compiles them as the tests run.
#![cfg(all(feature = "cli", layer))]

mod common;
#[path = "run/trees.rs"]
mod trees;

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use common::{Sandbox, assert_has, driver, exits, kernel_of, stderr};
use oclkit::OpenCl;

/// A sandbox with the programs `app` and `opener` in it.
struct Apps(Sandbox);

/// What a program printed, and what the layer did for it.
struct Run {
    output: String,
    errors: String,
    hits: usize,
    misses: usize,
}

impl Apps {
    fn new() -> Self {
        let sandbox = Sandbox::new();
        sandbox.write("app.c", include_str!("run/app.c"));
        sandbox.write("opener.c", include_str!("run/opener.c"));
        sandbox.write("constant.spv", include_bytes!("data/constant.spv"));
        Self(sandbox)
    }

    /// Compiles a program if that has not been done yet.
    fn program(&self, name: &str) -> PathBuf {
        let path = self.0.path(name);
        if !path.exists() {
            let mut cc = Command::new("cc");
            cc.arg(path.with_extension("c")).arg("-o").arg(&path);
            cc.args(["-w", "-pthread", "-ldl"]);
            exits(0, cc.args((name == "app").then_some("-l:libOpenCL.so.1")));
        }
        path
    }

    /// `app`, alone and with drivers' caches of its own.
    fn plain(&self, scenes: &[&str]) -> Command {
        let mut command = Command::new(self.program("app"));
        command.args(scenes).current_dir(self.0.path("."));
        own_caches(&mut command, &self.0.path("plain-home"));
        command
    }

    fn oclkit_run(&self, options: &[&str]) -> Command {
        let mut command = self.0.oclkit(&["run"]);
        command.args(options).arg("--").env("OCLKIT_LOG", "debug");
        own_caches(&mut command, &self.0.path("home"));
        command
    }

    fn layered(&self, options: &[&str], scenes: &[&str]) -> Command {
        let mut command = self.oclkit_run(options);
        command.arg(self.program("app")).args(scenes);
        command
    }

    /// Builds a source under the layer. Its kernel `k` writes a number.
    fn given(&self, source: &str, options: &str) -> Run {
        let mut command = self.layered(&[], &["given"]);
        run(command.env("SOURCE", source).env("OPTIONS", options))
    }

    /// Asserts that a first and a second run print what a plain one does, and returns both.
    #[track_caller]
    fn compare(&self, scenes: &[&str], variables: &[(&str, &str)]) -> [Run; 2] {
        let plain = run(self.plain(scenes).envs(variables.to_vec()));
        let runs = [(); 2].map(|()| {
            // A hit in NVIDIA's own cache shortens the log of a build that fails.
            let _ = fs::remove_dir_all(self.0.path("home/cuda"));
            run(self.layered(&[], scenes).envs(variables.to_vec()))
        });
        for layered in &runs {
            assert_same(&layered.output, &plain.output);
        }
        // A hit spares the compiler, and so its count of the warnings.
        assert_same(&runs[0].errors, &plain.errors);
        runs
    }
}

fn own_caches(command: &mut Command, home: &Path) {
    fs::create_dir_all(home).unwrap();
    command.env("XDG_CACHE_HOME", home);
    command.env("CUDA_CACHE_PATH", home.join("cuda"));
}

#[track_caller]
fn run(command: &mut Command) -> Run {
    let output = exits(0, command);
    let errors = String::from_utf8_lossy(&output.stderr);
    let is_log = |line: &&str| line.starts_with("oclkit: ") && !line.contains("profile of");
    let others = errors.lines().filter(|line| !is_log(line));
    assert!(!errors.contains("panicked"), "{errors}");
    Run {
        output: steady(&String::from_utf8_lossy(&output.stdout)),
        errors: steady(&others.collect::<Vec<_>>().join("\n")),
        hits: errors.matches("is a hit").count(),
        misses: errors.matches("is a miss").count(),
    }
}

/// Takes out what differs between two plain runs: the names that drivers give to a source (a
/// temporary file, or a count) and NVIDIA's to its list of includes, and the remarks that PoCL's
/// optimiser leaves in a later log.
fn steady(output: &str) -> String {
    let word = |word: &str| {
        if word.starts_with("/tmp/dep-") {
            return "DEPENDENCIES".into();
        }
        let is_name = |name: &str| name.contains("tempfile") || name.parse::<u32>().is_ok();
        let place = word
            .split_once(':')
            .filter(|(name, rest)| is_name(name) && !rest.is_empty());
        place.map_or(word.into(), |(_, rest)| format!("SOURCE:{rest}"))
    };
    let lines = output.lines().filter(|line| !line.is_empty());
    let lines = lines.filter_map(|line| line.rsplit("instructions in function").next());
    lines
        .map(|line| line.split(' ').map(word).collect::<Vec<_>>().join(" ") + "\n")
        .collect()
}

#[track_caller]
fn assert_same(layered: &str, plain: &str) {
    for (index, (layered, plain)) in layered.lines().zip(plain.lines()).enumerate() {
        assert_eq!(layered, plain, "line {index}: with the layer, and without");
    }
    assert_eq!(layered, plain);
}

impl Run {
    /// Asserts the kernel's value, and whether the program came from the cache.
    #[track_caller]
    fn gives(&self, value: i32, is_hit: bool) {
        assert_has(&self.output, &[&format!("value {value}\n")]);
        assert_eq!(self.hits, usize::from(is_hit), "{}", self.output);
    }
}

#[test]
fn programs_and_kernels_answer_as_the_drivers_do() {
    let [first, second] = Apps::new().compare(&["queries", "binaries"], &[]);
    assert_has(
        &second.output,
        &["value 43", "value 53", "value 7", "look here"],
    );
    assert_eq!([first.misses, second.hits, second.misses], [3, 3, 0]);
}

#[test]
fn rebuilds_and_callbacks_go_as_with_the_driver() {
    let [_, second] = Apps::new().compare(&["rebuilds", "callbacks"], &[]);
    assert_has(&second.output, &["value 2", "value 3"]);
    assert_eq!([second.hits, second.misses], [4, 1]);
}

#[test]
fn threads_that_build_the_same_program_compile_it_once() {
    let run = run(&mut Apps::new().layered(&[], &["threads"]));
    assert_has(run.output, &["kernels: 20"]);
    assert_eq!([run.misses, run.hits], [1, 19]);
}

#[test]
fn a_failure_is_the_drivers_own() {
    let [_, second] = Apps::new().compare(&["failures"], &[]);
    assert_has(&second.output, &["unknown", "missing.h"]);
    assert_eq!(second.hits, 0);
}

#[test]
fn compiles_and_links_hit_each_by_itself() {
    let apps = Apps::new();
    let [first, second] = apps.compare(&["links"], &[]);
    assert_has(&second.output, &["value 42"]);
    let library = usize::from(driver(&OpenCl::new().unwrap()) != "rusticl");
    assert_eq!(
        [first.misses, second.hits, second.misses],
        [3 + library, 3 + library, 0]
    );
    // One object is new, and is linked with a library from the cache.
    let changed = run(apps.layered(&[], &["links"]).env("OFFSET", "5"));
    assert_eq!([changed.hits, changed.misses], [1 + library, 2]);
    let expected = first.output.replace("value 42", "value 47");
    assert_same(&changed.output, &expected.replace("OFFSET=0", "OFFSET=5"));
}

#[test]
fn spirv_hits_with_its_constants() {
    let [_, second] = Apps::new().compare(&["spirv"], &[]);
    if !second.output.contains("no SPIR-V") {
        assert_has(&second.output, &["value 5", "value 6", "value 7"]);
        assert!(second.hits > 0 && second.misses == 0);
    }
}

#[test]
fn a_changed_header_is_never_stale() {
    let apps = Apps::new();
    let source = "#include \"v.h\"\nkernel void k(global int *out) { *out = V; }\n";
    let given = || apps.given(source, "-I first -I second");
    apps.0
        .write("second/v.h", "#include \"w.h\"\n#define V W\n");
    apps.0.write("second/w.h", "#define W 1\n");
    given().gives(1, false);
    given().gives(1, true);
    apps.0.write("second/w.h", "#define W 2\n");
    given().gives(2, false);
    apps.0.write("first/v.h", "#define V 3\n");
    given().gives(3, false);

    // PoCL 3.1 takes the quotes for part of the name, and so reads the second folder.
    let variables = [("SOURCE", source), ("OPTIONS", r#"-I"first" -I second"#)];
    assert_eq!(run(apps.layered(&[], &["given"]).envs(variables)).misses, 0);

    // Drivers differ over whether the working folder comes first.
    apps.0.write("v.h", "#warning here\n#define V 4\n");
    let variables = [("SOURCE", source), ("OPTIONS", "-I first -I second")];
    let [first, second] = apps.compare(&["given"], &variables);
    assert_eq!([first.misses, second.hits], [1, 1]);
}

#[test]
fn a_header_that_a_macro_names_is_never_stale() {
    let apps = Apps::new();
    let source = "#ifdef __METAL__\n#include <metal_stdlib>\n#endif\n\
        #define S(x) #x\n#define N(x) S(x)\n#include N(FOLDER/v.h)\n";
    let options = format!("-DFOLDER={}", apps.0.path("kernels").display());
    let given = || apps.given(&(source.to_owned() + &kernel_of("V")), &options);
    apps.0.write("kernels/v.h", "#define V 1\n");
    given().gives(1, false);
    given().gives(1, true);
    apps.0.write("kernels/v.h", "#define V 2\n");
    given().gives(2, false);
}

#[test]
fn what_cannot_be_keyed_is_passed_on() {
    let apps = Apps::new();
    let timed = "kernel void k(global int *out) { *out = sizeof __TIME__; }";
    apps.given(timed, "").gives(9, false);
    let pasted = "#define JOIN(a, b) a##b\n".to_owned() + &kernel_of("sizeof JOIN(__, TIME__)");
    apps.given(&pasted, "").gives(9, false);
    // Some drivers take the header in the working folder, and others the one in `inc`.
    apps.0.write(
        "t.h",
        "#define JOIN(a, b) a##b\n#define T JOIN(__T, IME__)\n",
    );
    apps.0.write("inc/t.h", "#define T \"12:00:00\"\n");
    apps.given(
        &("#include \"t.h\"\n".to_owned() + &kernel_of("sizeof T")),
        "-I inc",
    )
    .gives(9, false);
    // Where its branch is dead, the warning begins a comment.
    apps.0.write("v.h", "#define V 1\n");
    let hidden =
        "#if 0\n#warning a/*\n#else\n#define V 2\n/* */\n#else\n#include \"v.h\"\n#endif\n";
    apps.given(&(hidden.to_owned() + &kernel_of("V")), "")
        .gives(1, false);
    // Only the compiler knows this macro.
    let named = "#define S(x) #x\n#define N(x) S(x)\n#include N(__OPENCL_C_VERSION__)\n";
    apps.0.write("120", "#define V 3\n");
    apps.given(&(named.to_owned() + &kernel_of("V")), "-I. -cl-std=CL1.2")
        .gives(3, false);
    let long = format!("kernel void {}(global int *out) {{}}\n", "n".repeat(300));
    apps.given(&(long + &kernel_of("4")), "").gives(4, false);
    // Intel's and Mesa's compilers look in the system's folder too.
    let system =
        "#ifndef NEVER\n#include <sysexits.h>\n#endif\n".to_owned() + &kernel_of("EX_USAGE");
    let [first, second] = apps.compare(&["given"], &[("SOURCE", &system)]);
    assert_eq!(second.errors, first.errors);
    assert_eq!(apps.0.cache_files(), Vec::<PathBuf>::new());
}

#[test]
fn a_skipped_build_is_never_made_from_files_that_have_changed() {
    // With the second options, the header's name could mean two files.
    for (scene, options) in [("edits", "-I ."), ("edits", "-I other"), ("late-edits", "")] {
        let apps = Apps::new();
        apps.0.write("other/v.h", "#define V 3\n");
        let [_, second] = apps.compare(&[scene], &[("OPTIONS", options)]);
        assert!(second.hits > 0, "{}", second.output);
    }
}

#[test]
fn a_program_is_whole_once_its_status_says_so_for_a_sub_device_too() {
    let [_, second] = Apps::new().compare(&["polls", "parts"], &[]);
    assert_has(&second.output, &["value 6"]);
    assert_eq!(second.hits, 2);
}

#[test]
#[ignore = "needs rusticl 22.3: scripts/test"]
fn only_on_rusticl_a_kernel_that_is_never_used_is_never_made() {
    let unused = "global int count;\nkernel void unused(global int *out) { *out = count++; }\n";
    let source = unused.to_owned() + &kernel_of("5");
    let variables = [("SOURCE", &*source), ("OPTIONS", "-cl-std=CL2.0")];
    let [first, second] = Apps::new().compare(&["given"], &variables);
    first.gives(5, false);
    second.gives(5, true);
}

#[test]
#[ignore = "needs Intel's CPU runtime: scripts/test"]
fn only_on_intel_an_extension_reaches_a_program_that_hit() {
    let [_, second] = Apps::new().compare(&["variable"], &[]);
    assert_has(&second.output, &["value 42", "count 42"]);
    assert_eq!(second.hits, 1);
}

#[test]
#[ignore = "needs PoCL 7.1: scripts/test"]
fn only_on_pocl7_queues_from_an_extension_keep_their_times_and_sub_devices_their_status() {
    let apps = Apps::new();
    let profiled = run(&mut apps.layered(&["--profile"], &["recycles"]));
    assert_has(profiled.output, &["timed 20"]);
    assert_eq!(apps.compare(&["parts"], &[])[1].hits, 1);
}

#[test]
fn a_profile_keeps_no_large_buffers_alive() {
    let profiled = run(&mut Apps::new().layered(&["--profile"], &["buffers"]));
    assert_has(profiled.output, &["few buffers at once: 1"]);
}

#[test]
fn words_for_on_and_off_are_no_names_for_a_trace() {
    let apps = Apps::new();
    for (word, is_on) in [("off", false), ("False", false), ("on", true)] {
        let mut command = apps.layered(&[], &["given"]);
        let run = run(command
            .env("SOURCE", kernel_of("1"))
            .env("OCLKIT_PROFILE", word));
        assert_eq!(run.errors.contains("profile of"), is_on);
        assert!(!apps.0.path(word).exists());
    }
}

#[test]
fn a_closed_standard_error_does_not_end_the_program() {
    let (apps, (reader, writer)) = (Apps::new(), std::io::pipe().unwrap());
    drop(reader);
    let mut command = apps.layered(&["--profile"], &["given"]);
    exits(0, command.env("SOURCE", kernel_of("1")).stderr(writer));
}

#[test]
fn a_dump_has_no_option_that_the_build_lacked() {
    let apps = Apps::new();
    let mut command = apps.layered(&["--dump", "out"], &["given"]);
    run(command
        .env("SOURCE", kernel_of("1"))
        .env("OCLKIT_BUILD_OPTIONS", "-DUNASKED=7"));
    let folder = fs::read_dir(apps.0.path("out")).unwrap().next().unwrap();
    let source = fs::read_to_string(folder.unwrap().path().join("source.cl")).unwrap();
    assert!(
        source.contains("*out = 1") && !source.contains("UNASKED"),
        "{source}"
    );
}

#[test]
fn a_damaged_or_unusable_cache_does_no_harm() {
    let (apps, source) = (Apps::new(), kernel_of("8"));
    apps.given(&source, "").gives(8, false);
    let [entry] = &apps.0.cache_files()[..] else {
        panic!("{:?}", apps.0.cache_files());
    };
    let mut bytes = fs::read(entry).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(entry, bytes).unwrap();
    apps.given(&source, "").gives(8, false);
    apps.given(&source, "").gives(8, true);

    let mut command = apps.layered(&[], &["given"]);
    command.env("SOURCE", source).env_remove("OCLKIT_LOG");
    let output = exits(0, command.env("OCLKIT_CACHE_DIR", entry.join("below")));
    assert_has(String::from_utf8_lossy(&output.stdout), &["value 8"]);
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
}

/// A child of a shell opens the loader by name. The second round and the second child hit.
fn opened_by_children(apps: &Apps, name: &str, variables: &[(&str, &Path)]) {
    let mut command = apps.oclkit_run(&[]);
    command.args(["sh", "-c", r#"cd / && "$0" "$1" && "$0" "$1""#]);
    let run = run(command
        .arg(apps.program("opener"))
        .arg(name)
        .envs(variables.to_vec()));
    assert_eq!(run.output, "built: 0\n".repeat(4));
    assert_eq!([run.misses, run.hits], [1, 3]);
}

#[test]
fn a_loader_that_is_opened_by_a_child_has_the_layer() {
    opened_by_children(&Apps::new(), "libOpenCL.so.1", &[]);
}

#[test]
fn a_loader_that_ignores_layers_gets_a_stand_in() {
    // The system's loader, made to look for another variable. `scripts/test-run` has CUDA's.
    let apps = Apps::new();
    let libraries = exits(0, Command::new("ldd").arg(apps.program("app"))).stdout;
    let libraries = String::from_utf8(libraries).unwrap();
    let mut paths = libraries.split_whitespace();
    let mut loader = fs::read(paths.find(|it| it.ends_with("/libOpenCL.so.1")).unwrap()).unwrap();
    while let Some(at) = memchr::memmem::find(&loader, b"OPENCL_LAYERS") {
        loader[at] = b'X';
    }
    apps.0.write("lib/libOpenCL.so.1", loader);
    let inherited = std::env::var("LD_LIBRARY_PATH").unwrap_or_default();
    let folders = PathBuf::from(format!("{}:{inherited}", apps.0.path("lib").display()));
    let variables = [("LD_LIBRARY_PATH", &*folders)];

    let linked = run(apps.layered(&["--profile"], &["launches"]).envs(variables));
    assert_eq!((linked.misses, row(&linked.errors, "k")[0]), (1, "100"));
    // The dynamic linker has had nothing to say about the versions of symbols.
    assert!(
        linked.errors.starts_with("oclkit: profile of app"),
        "{}",
        linked.errors
    );
    opened_by_children(&apps, "libOpenCL.so", &variables);
}

#[test]
fn variables_alone_do_the_same() {
    let apps = Apps::new();
    let printed = exits(0, &mut apps.0.oclkit(&["run", "--print-env"])).stdout;
    let printed = String::from_utf8(printed).unwrap();
    let mut command = Command::new(apps.program("opener"));
    command.envs(printed.lines().filter_map(|line| line.split_once('=')));
    let run = run(command.arg("libOpenCL.so.1").env("OCLKIT_LOG", "debug"));
    assert_eq!(
        [run.misses, run.hits, apps.0.cache_files().len()],
        [1, 1, 1]
    );
}

#[test]
fn the_commands_output_signals_and_exit_code_are_its_own() {
    let sandbox = Sandbox::new();
    let shell = |script| sandbox.oclkit(&["run", "sh", "-c", script, "--profile"]);
    let output = exits(
        7,
        &mut shell("echo $0; echo ${OCL_ICD_PLATFORM_SORT-b} >&2; exit 7"),
    );
    assert_eq!(
        [&output.stdout[..], &output.stderr],
        [&b"--profile\n"[..], b"b\n"]
    );
    for (script, signal) in [("kill -TERM $$", 15), ("kill -PIPE $$", 13)] {
        assert_eq!(shell(script).status().unwrap().signal(), Some(signal));
    }
    let mut ignoring = Command::new("sh");
    ignoring.args([
        "-c",
        r#"trap '' PIPE; "$0" run sh -c 'kill -PIPE $$; exit 3'"#,
    ]);
    exits(3, ignoring.arg(shell("").get_program()));
    let refusal = |code, args: &[&str]| stderr(code, &mut sandbox.oclkit(args));
    assert_has(
        refusal(127, &["run", "--", "no-such-program"]),
        &["no-such-program"],
    );
    assert_has(refusal(2, &["run"]), &["COMMAND"]);
    assert_has(
        refusal(1, &["run", "--device", "abacus", "true"]),
        &["abacus"],
    );
    assert_has(
        refusal(1, &["run", "--profile=no/trace.json", "true"]),
        &["no/trace.json"],
    );
}

#[test]
fn only_the_selected_device_is_shown_on_debians_drivers() {
    let apps = Apps::new();
    let debians = |command: &mut Command| {
        command
            .env("OCL_ICD_VENDORS", "/etc/OpenCL/vendors")
            .env_remove("OCL_ICD_FILENAMES");
        run(command.env("POCL_DEVICES", "pthread basic")).output
    };
    let all = debians(&mut apps.plain(&["devices"]));
    assert_has(
        all,
        &["device: basic", "device: pthread", "device: llvmpipe"],
    );
    for name in ["basic", "llvmpipe"] {
        let shown = debians(&mut apps.layered(&["--device", name], &["devices"]));
        assert_has(
            &shown,
            &["platforms: 1", &format!("device: {name}"), "of all: 1"],
        );
        assert_eq!(shown.matches("device: ").count(), 1, "{shown}");
    }
}

#[test]
fn a_program_for_several_devices_hits_on_debians_pocl() {
    let variables = [
        ("OCL_ICD_VENDORS", "/etc/OpenCL/vendors/pocl.icd"),
        ("POCL_DEVICES", "pthread basic"),
    ];
    let [_, second] = Apps::new().compare(&["binaries", "rebuilds"], &variables);
    assert_eq!([second.hits, second.misses], [4, 0]);
}

#[test]
fn the_selected_device_works() {
    let (apps, cl) = (Apps::new(), OpenCl::new().unwrap());
    let mut command = apps.layered(&["--device", "0"], &["devices", "given"]);
    let run = run(command.env("SOURCE", kernel_of("6")));
    assert_has(run.output, &["platforms: 1", &cl.device().name, "value 6"]);
}

#[test]
fn dumps_are_named_after_a_kernel_and_include_programs_from_binaries() {
    let apps = Apps::new();
    let mut earlier = None;
    for hits in [0, 1] {
        let run = run(&mut apps.layered(&["--dump", "out"], &["binaries"]));
        assert_has(&run.output, &["value 7"]);
        assert_eq!((run.hits, &*run.errors), (hits, ""));
        let folders = fs::read_dir(apps.0.path("out")).unwrap();
        let folders: Vec<_> = folders.map(|entry| entry.unwrap().path()).collect();
        assert_eq!(folders.len(), 2, "{folders:?}");
        let mut with_source = Vec::new();
        for folder in folders {
            assert!(
                folder
                    .file_name()
                    .unwrap()
                    .to_str()
                    .unwrap()
                    .starts_with("k-")
            );
            let listings = fs::read_dir(folder.join("kernels")).unwrap();
            let is_listing = |path: PathBuf| path.file_stem().unwrap() == "k";
            assert!(listings.map(|entry| entry.unwrap().path()).any(is_listing));
            if let Ok(source) = fs::read_to_string(folder.join("source.cl")) {
                assert_has(source, &["*out = V"]);
                with_source.push(folder);
            }
        }
        assert_eq!(with_source.len(), 1);
        assert_eq!(earlier.get_or_insert(with_source.clone()), &with_source);
        fs::remove_dir_all(apps.0.path("out")).unwrap();
    }
}

/// The row of a profile's table that ends in this name, as words.
#[track_caller]
fn row<'a>(table: &'a str, name: &str) -> Vec<&'a str> {
    let line = table
        .lines()
        .find(|line| line.ends_with(&format!("  {name}")));
    line.unwrap_or_else(|| panic!("no {name} in:\n{table}"))
        .split_whitespace()
        .collect()
}

/// Whether the driver has a clock. rusticl 22.3 has none.
fn has_times(cl: &OpenCl) -> bool {
    !(driver(cl) == "rusticl" && cl.device().driver_version.starts_with("22"))
}

#[test]
fn a_profile_counts_every_command_of_every_process_and_changes_nothing() {
    let (apps, cl) = (Apps::new(), OpenCl::new().unwrap());
    let has_times = has_times(&cl);
    let plain = run(&mut apps.plain(&["launches"]));
    apps.0.write("trace.json", "an earlier trace");
    let mut command = apps.oclkit_run(&["--profile=trace.json"]);
    command.args(["sh", "-c", r#"cd / && "$0" launches && "$0" launches"#]);
    let profiled = run(command.arg(apps.program("app")));
    // Unlike the specification, rusticl answers for the events of a queue that records no times.
    let is_compared = |line: &&str| driver(&cl) != "rusticl" || !line.contains("ProfilingInfo");
    let compared = |text: &str| Vec::from_iter(text.lines().filter(is_compared)).join("\n");
    assert_same(
        &compared(&profiled.output),
        &compared(&plain.output.repeat(2)),
    );

    let table = &profiled.errors;
    let calls = ["k", "[read buffer]", "[write buffer]"].map(|name| row(table, name)[0]);
    assert_eq!(calls, ["100", "100", "4"]);
    assert_eq!(row(table, "k")[1] != "-", has_times, "{table}");
    assert_eq!(table.contains("gave no time"), !has_times, "{table}");
    assert_has(
        table,
        &["1 program, 0 from the cache", "1 program, 1 from the cache"],
    );

    let trace = fs::read(apps.0.path("trace.json")).unwrap();
    let trace: serde_json::Value = serde_json::from_slice(&trace).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    let named = |name: &'static str| events.iter().filter(move |event| event["name"] == name);
    let counts = ["process_name", "build", "k"].map(|name| named(name).count());
    assert_eq!(counts, [2, 2, if has_times { 200 } else { 0 }]);
    // The device's clock has been set by the host's: launches follow their build closely.
    let start = |event: &serde_json::Value| event["ts"].as_f64().unwrap();
    let built = start(named("build").next().unwrap());
    assert!(named("k").all(|launch| (built..built + 100e6).contains(&start(launch))));
}

#[test]
fn the_library_prints_the_same_profile_once() {
    const NAME: &str = "the_library_prints_the_same_profile_once";
    let sandbox = Sandbox::new();
    if std::env::var_os("OCLKIT_PROFILE").is_some() {
        let cl = sandbox.cl();
        let program = cl.program().source("k.cl", kernel_of("5")).build().unwrap();
        assert_eq!([(); 3].map(|()| common::value(&cl, &program)), [5; 3]);
        return;
    }
    let own = std::env::current_exe().unwrap();
    let mut layered = sandbox.oclkit(&["run"]);
    layered.arg(&own);
    for mut command in [Command::new(own), layered] {
        let table = stderr(
            0,
            command.args(["--exact", NAME]).env("OCLKIT_PROFILE", "1"),
        );
        assert_eq!(table.matches("oclkit: profile of").count(), 1, "{table}");
        assert_eq!(
            ["k", "[read buffer]"].map(|name| row(&table, name)[0]),
            ["3", "3"]
        );
        assert_eq!(
            row(&table, "k")[1] != "-",
            has_times(&sandbox.cl()),
            "{table}"
        );
        assert_has(table, &["building: ", " 0 from the cache"]);
    }
}

/// With static thread-local storage, it would fail to load into a process that has none to spare.
#[test]
fn the_layer_can_be_loaded_into_any_process() {
    let command = PathBuf::from(Sandbox::new().oclkit(&[]).get_program());
    let mut readelf = Command::new("readelf");
    let tags = exits(
        0,
        readelf
            .arg("-d")
            .arg(command.with_file_name("oclkit-layer")),
    )
    .stdout;
    let tags = String::from_utf8_lossy(&tags);
    assert_has(&tags, &["NODELETE"]);
    let as_command = stderr(2, &mut Command::new(command.with_file_name("oclkit-layer")));
    assert!(as_command.ends_with("not a command\n"), "{as_command}");
    assert!(
        !tags.contains("STATIC_TLS") && !tags.contains("libOpenCL"),
        "{tags}"
    );
}
