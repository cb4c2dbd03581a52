//! The command's output and exit codes.
#![cfg(feature = "cli")]

mod common;

use std::fs;

use common::*;
use serde_json::json;

#[cfg(target_os = "linux")]
#[test]
fn devices_are_ranked_on_debians_drivers_beside_broken_ones() {
    let sandbox = Sandbox::new();
    sandbox.write("vendors/0-gone.icd", "/no/such/libdriver.so");
    sandbox.write("vendors/1-not-a-driver.icd", "libm.so.6");
    let devices = |args: &[&str]| {
        let mut command = sandbox.oclkit_with_own_drivers(&[&["devices"], args].concat());
        command.env("RUSTICL_ENABLE", "llvmpipe");
        command.env_remove("OCLKIT_DEVICE");
        command
    };
    assert_has(
        stderr(1, &mut devices(&[])),
        &["no driver is installed", "apt install pocl-opencl-icd"],
    );

    // Clover has no devices, and the software rasteriser is listed before PoCL.
    for (order, name) in [(2, "mesa"), (3, "rusticl"), (4, "pocl")] {
        let icd = fs::read(format!("/etc/OpenCL/vendors/{name}.icd")).expect(name);
        sandbox.write(&format!("vendors/{order}-{name}.icd"), icd);
    }
    let summary = |command: &mut std::process::Command| {
        let rows = json(command).as_array().unwrap().clone();
        let cpus = rows.into_iter().filter(|row| row["type"] == "cpu");
        json!(
            cpus.map(|row| json!([row["platform"], row["selected"]]))
                .collect::<Vec<_>>()
        )
    };
    let expect = |pocl: bool| json!([["Portable Computing Language", pocl], ["rusticl", !pocl]]);
    assert_eq!(summary(&mut devices(&["--device", "cpu"])), expect(true));
    assert_eq!(
        summary(devices(&[]).env("OCLKIT_DEVICE", "LLVMpipe")),
        expect(false)
    );
    assert_eq!(
        summary(devices(&["--device", "pocl"]).env("OCLKIT_DEVICE", "llvmpipe")),
        expect(true)
    );
    let id = json(&mut devices(&["--device=llvmpipe"]))
        .as_array()
        .unwrap()
        .last()
        .unwrap()["id"]
        .clone();
    assert_eq!(
        summary(&mut devices(&["--device", id.as_str().unwrap()])),
        expect(false)
    );
    let rows = json(&mut devices(&[]));
    assert_eq!([&rows[0]["index"], &rows[1]["index"]], [0, 1]);
    let text = String::from_utf8(exits(0, &mut devices(&[])).stdout).unwrap();
    assert_has(text, &["(--device 0)\n", "(--device 1)\n"]);
    let unmet = stderr(1, &mut devices(&["--device", "pocl", "--vendor", "Mesa"]));
    assert_has(unmet, &["`pocl`", "`Mesa`", "llvmpipe", "Portable"]);
}

#[test]
fn build_reports_each_file_in_order_with_any_number_of_processes() {
    let sandbox = Sandbox::new();
    sandbox.write("my lib/h.h", "#define BODY { *x = N; }");
    let source = |name| format!("#include <h.h>\nkernel void {name}(global T *x) BODY\n");
    sandbox.write("a.cl", source("a"));
    sandbox.write("b b.cl", source("b2") + &source("b1"));
    sandbox.write("-c.cl", source("c") + "#warning careful");
    let options = [
        "-I",
        "my lib",
        "-D",
        "T=unsigned int",
        "-DN",
        "--options",
        "-cl-mad-enable",
    ];
    let build = |jobs| {
        sandbox.oclkit(
            &[
                &["build", "--json", "-j", jobs],
                &options[..],
                &["--", "a.cl", "b b.cl", "-c.cl"],
            ]
            .concat(),
        )
    };
    for (jobs, status) in [("3", "miss"), ("1", "hit")] {
        let output = exits(0, &mut build(jobs));
        let rows: Vec<serde_json::Value> = serde_json::from_slice(&output.stdout).unwrap();
        let rows = rows
            .iter()
            .map(|row| json!([row["file"], row["cache"], row["kernels"]]));
        let expected = json!([
            ["a.cl", status, ["a"]],
            ["b b.cl", status, ["b1", "b2"]],
            ["-c.cl", status, ["c"]]
        ]);
        assert_eq!(json!(rows.collect::<Vec<_>>()), expected);
        // Mesa 22 keeps no log of a build that succeeds.
        let warned =
            String::from_utf8_lossy(&output.stderr).contains("-c.cl:3:2: warning: careful");
        assert!(warned || driver(&sandbox.cl()) == "rusticl");
    }
}

/// Khronos's loader cuts a variable short in place. A library that does the same stands in for it.
#[cfg(target_os = "linux")]
#[test]
fn workers_get_the_environment_as_it_was_on_debians_loader() {
    let sandbox = Sandbox::new();
    let shim = sandbox.write("shim.c", r#"
        #define _GNU_SOURCE
        #include <dlfcn.h>
        #include <stdio.h>
        #include <stdlib.h>
        __attribute__((constructor)) static void report(void) {
            if (getenv("OCL_ICD_FILENAMES")) fprintf(stderr, "started with %s\n", getenv("OCL_ICD_FILENAMES"));
        }
        int clGetPlatformIDs(unsigned room, void *list, unsigned *count) {
            getenv("OCL_ICD_FILENAMES")[1] = 0;
            return ((int (*)(unsigned, void *, unsigned *))dlsym(RTLD_NEXT, "clGetPlatformIDs"))(room, list, count);
        }"#);
    let library = sandbox.path("shim.so");
    exits(
        0,
        std::process::Command::new("cc")
            .args(["-shared", "-fPIC", "-o"])
            .arg(&library)
            .arg(shim),
    );
    sandbox.write("1.cl", kernel_of("1"));
    sandbox.write("2.cl", kernel_of("2"));
    let mut build = sandbox.oclkit(&["build", "-j2", "1.cl", "2.cl"]);
    let errors = stderr(
        0,
        build
            .env("LD_PRELOAD", library)
            .env("OCL_ICD_FILENAMES", "a:b"),
    );
    let starts = errors.matches("started with a").count();
    assert!(
        starts > 1 && errors.matches("with a:b").count() == starts,
        "{errors}"
    );
}

#[test]
fn a_failure_exits_1_and_a_wrong_call_2() {
    let sandbox = Sandbox::new();
    sandbox.write("good.cl", kernel_of("1"));
    sandbox.write("bad.cl", kernel_of("nope"));
    let output = exits(
        1,
        &mut sandbox.oclkit(&["build", "bad.cl", "good.cl", "gone.cl"]),
    );
    assert_eq!(output.stdout, b"miss good.cl: k\n");
    assert_has(
        String::from_utf8_lossy(&output.stderr),
        &["bad.cl:1:41: error", "gone.cl: ", "(os error 2)", "2 of 3"],
    );
    for args in [
        &["build", "gone.cl"][..],
        &["dump", "gone.cl", "-o-"],
        &["dump", "good.cl", "-o", "bad.cl/out"],
    ] {
        let errors = stderr(1, &mut sandbox.oclkit(args));
        assert_eq!(errors.matches("os error").count(), 1, "{errors}");
    }
    for wrong in [
        &["build"][..],
        &["build", "good.cl", "-j0"],
        &["cache", "burn"],
        &["dump", "good.cl", "--work-group=wide"],
        &[],
    ] {
        assert!(exits(2, &mut sandbox.oclkit(wrong)).stdout.is_empty());
    }
    for (name, value) in [("OCLKIT_CACHE", "maybe"), ("OCLKIT_CACHE_MAX_SIZE", "lots")] {
        let errors = stderr(1, sandbox.oclkit(&["build", "good.cl"]).env(name, value));
        assert_has(errors, &[&format!("{name}={value}")]);
    }
    let off = json(
        sandbox
            .oclkit(&["build", "good.cl"])
            .env("OCLKIT_CACHE", "OFF"),
    );
    assert_eq!(off[0]["cache"], "off");
}

#[test]
fn cache_upkeep_removes_nothing_that_is_not_ours() {
    let sandbox = Sandbox::new();
    let key = "0".repeat(64);
    let theirs = [
        "notes.txt",
        "a.oclkit",
        &key,
        &format!("{key}.bin"),
        &format!("sub/{key}.oclkit"),
    ];
    let theirs = theirs.map(|name| sandbox.write(&format!("cache/{name}"), "mine"));
    for number in ["1", "2", "3"] {
        sandbox.write(&format!("{number}.cl"), kernel_of(number));
    }
    exits(
        0,
        &mut sandbox.oclkit(&["build", "-j1", "1.cl", "2.cl", "3.cl"]),
    );
    exits(0, &mut sandbox.oclkit(&["build", "1.cl"]));
    let cache = |action| sandbox.oclkit(&["cache", action]);
    let info = json(cache("info").env("OCLKIT_CACHE_MAX_SIZE", "2M"));
    assert_eq!([&info["entries"], &info["max_size"]], [3, 2 << 20]);
    let list = json(&mut cache("list"));
    assert_eq!([&list[0]["program"], &list[2]["program"]], ["2.cl", "1.cl"]);
    exits(0, &mut cache("verify"));

    fs::write(list[1]["path"].as_str().unwrap(), "torn").unwrap();
    assert_has(stderr(1, &mut cache("verify")), &["1 of 3"]);
    assert_has(
        stderr(1, cache("clear").env("OCLKIT_CACHE", "readonly")),
        &["read-only"],
    );
    let cap = list[2]["size"].to_string();
    assert_eq!(
        json(cache("prune").env("OCLKIT_CACHE_MAX_SIZE", cap))["removed"],
        2
    );
    assert_eq!(json(&mut cache("list"))[0]["program"], "1.cl");
    assert_eq!(json(&mut cache("clear"))["removed"], 1);
    assert!(theirs.iter().all(|path| fs::read(path).unwrap() == b"mine"));
    assert_eq!(sandbox.cache_files().len(), theirs.len());
}

#[cfg(target_os = "linux")]
#[test]
fn doctor_reports_drivers_that_are_missing_crash_or_hang_on_debians_loader() {
    let sandbox = Sandbox::new();
    let doctor = |args: &[&str]| with_pocl(&sandbox, &[&["doctor"], args].concat());
    let healthy = json(&mut doctor(&[]));
    assert_has(
        healthy,
        &[
            "libOpenCL",
            "pocl.icd",
            "builds and runs a kernel",
            "objdump",
            "GLX",
        ],
    );

    sandbox.write("vendors/gone.icd", "/no/such/libdriver.so\n");
    add_driver(&sandbox, "crash", "__builtin_trap();");
    add_driver(&sandbox, "hang", "for (;;) pause();");
    sandbox.write("a file", "");
    let output = exits(
        1,
        doctor(&["--json", "--timeout=8"]).env("OCLKIT_CACHE_DIR", "a file"),
    );
    let rows: Vec<serde_json::Value> = serde_json::from_slice(&output.stdout).unwrap();
    let problems: Vec<_> = rows
        .iter()
        .filter(|row| row["status"] == "problem")
        .collect();
    assert!(problems.iter().all(|row| row["fix"].is_string()));
    let expected = [
        ["crash.icd", "crashed"],
        ["gone.icd", "does not load"],
        ["hang.icd", "8 s"],
        ["cache", "cannot be written"],
    ];
    assert_eq!(problems.len(), expected.len(), "{problems:?}");
    problems
        .iter()
        .zip(expected)
        .for_each(|(row, parts)| assert_has(row, &parts));
    assert_has(json!(rows), &["builds and runs a kernel"]);
}

/// Lists a driver in the sandbox's `vendors` that runs this C code as it loads.
#[cfg(target_os = "linux")]
fn add_driver(sandbox: &Sandbox, name: &str, code: &str) {
    let includes = "#include <signal.h>\n#include <stdlib.h>\n#include <unistd.h>";
    let source = format!("{includes}\n__attribute__((constructor)) void start(void) {{ {code} }}");
    let (mut cc, library) = (
        std::process::Command::new("cc"),
        sandbox.path(format!("{name}.so")),
    );
    cc.arg("-shared").arg(sandbox.write("driver.c", source));
    exits(0, cc.arg("-o").arg(&library));
    sandbox.write(&format!("vendors/{name}.icd"), library.to_str().unwrap());
}

#[cfg(target_os = "linux")]
#[test]
fn commands_go_on_without_a_driver_that_dies_on_debians_loader() {
    for code in [
        "abort();",
        "*(volatile int *)0 = 0;",
        "raise(SIGFPE);",
        "exit(3);",
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("k.cl", kernel_of("1"));
        add_driver(&sandbox, "bad", code);
        for (args, result) in [
            (&["devices"][..], "* pocl-"),
            (&["build", "--device=pocl", "k.cl"], "k.cl: k"),
            (&["dump", "-o", "out", "k.cl"], "out"),
        ] {
            let output = exits(0, &mut with_pocl(&sandbox, args));
            assert_has(String::from_utf8_lossy(&output.stdout), &[result]);
            let warnings = String::from_utf8_lossy(&output.stderr);
            assert_has(warnings, &["going on without", "bad.so", "bad.icd"]);
        }
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_command_goes_on_without_a_driver_that_hangs_on_debians_loader() {
    let sandbox = Sandbox::new();
    add_driver(&sandbox, "bad", "for (;;) pause();");
    let warnings = stderr(0, &mut with_pocl(&sandbox, &["devices"]));
    assert_has(warnings, &["going on without", "bad.icd", "no answer"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_driver_that_is_listed_twice_counts_once_on_debians_loader() {
    let sandbox = Sandbox::new();
    let icd = fs::read("/etc/OpenCL/vendors/pocl.icd").unwrap();
    sandbox.write("vendors/again.icd", icd);
    let rows = json(&mut with_pocl(&sandbox, &["devices"]));
    assert_eq!(rows.as_array().unwrap().len(), 1, "{rows}");
}

#[cfg(target_os = "linux")]
#[test]
fn doctor_names_a_wrong_list_of_drivers_on_debians_loader() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("empty")).unwrap();
    let doctor = |vendors| {
        let mut doctor = sandbox.oclkit_with_own_drivers(&["doctor"]);
        String::from_utf8(exits(1, doctor.env("OCL_ICD_VENDORS", vendors)).stdout).unwrap()
    };
    let list = doctor("/etc/OpenCL/vendors:empty");
    assert_has(list, &["problem OCL_ICD_VENDORS", "is a list"]);
    assert_has(doctor("gone"), &["OCL_ICD_VENDORS: gone does not exist"]);
    let empty = doctor("empty");
    assert!(
        empty.contains("none works") && !empty.contains("above"),
        "{empty}"
    );
}

/// The command with Debian's PoCL alone, whose own cache is in the sandbox.
#[cfg(target_os = "linux")]
fn with_pocl(sandbox: &Sandbox, args: &[&str]) -> std::process::Command {
    sandbox.write(
        "vendors/pocl.icd",
        fs::read("/etc/OpenCL/vendors/pocl.icd").unwrap(),
    );
    let mut command = sandbox.oclkit_with_own_drivers(args);
    command.env("POCL_CACHE_DIR", sandbox.path("home/pocl"));
    command
}

#[test]
fn native_says_so_where_it_cannot_be_had() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cl", kernel_of("1"));
    let said = stderr(0, &mut sandbox.oclkit(&["build", "--native", "k.cl"]));
    let lacks_one = driver(&sandbox.cl()) == "rusticl";
    assert_eq!(said.contains("has no native form"), lacks_one, "{said}");
}

#[cfg(target_os = "linux")]
#[test]
fn doctor_finds_damage_in_the_own_cache_on_debians_pocl() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cl", kernel_of("1"));
    exits(0, &mut with_pocl(&sandbox, &["build", "--native", "k.cl"]));
    let entries = |folder: std::path::PathBuf| {
        folder
            .read_dir()
            .into_iter()
            .flatten()
            .map(|entry| entry.unwrap().path())
    };
    let mut programs = entries(sandbox.path("home/pocl")).flat_map(entries);
    let program = programs.find(|folder| folder.join("k").exists()).unwrap();
    let advice = format!("remove the folder {}", program.display());
    for (name, percent) in [
        ("k/0-0-0/k.so", 0),
        ("k/0-0-0/k.so", 99),
        ("program.bc", 50),
        ("program.bc", 99),
    ] {
        let file = program.join(name);
        let whole = fs::read(&file).unwrap();
        fs::write(&file, &whole[..whole.len() * percent / 100]).unwrap();
        let report = exits(1, &mut with_pocl(&sandbox, &["doctor"])).stdout;
        assert_has(
            String::from_utf8_lossy(&report),
            &[name, "is damaged", &advice],
        );
        fs::write(&file, whole).unwrap();
    }
    // Another process is compiling, and has not yet renamed its files.
    for name in ["k/0-0-0/k.so-a1B2c3.so", "tempfile_a1B2c3.so"] {
        fs::write(program.join(name), "\x7fELF").unwrap();
    }
    exits(0, &mut with_pocl(&sandbox, &["doctor"]));
}

#[cfg(target_os = "linux")]
#[test]
fn an_unwritable_home_is_survived_or_named_on_debians_pocl() {
    let sandbox = Sandbox::new();
    let home = sandbox.write("home", "a file, so that even root cannot write under it");
    let report = exits(1, &mut with_pocl(&sandbox, &["doctor"])).stdout;
    assert_has(
        String::from_utf8_lossy(&report),
        &["cannot write its own cache", "home/pocl", "POCL_CACHE_DIR"],
    );

    sandbox.write("1.cl", kernel_of("1"));
    sandbox.write("2.cl", kernel_of("2"));
    let mut build = with_pocl(&sandbox, &["build", "-j2", "1.cl", "2.cl"]);
    build.env("HOME", home).env("TMPDIR", sandbox.path(""));
    build
        .env_remove("POCL_CACHE_DIR")
        .env_remove("XDG_CACHE_HOME");
    assert_eq!(stderr(0, &mut build), "");
}

#[test]
fn completions_name_the_commands() {
    let script = exits(0, &mut Sandbox::new().oclkit(&["completions", "bash"])).stdout;
    assert_has(String::from_utf8_lossy(&script), &["devices", "--native"]);
}
