//! Compiling for GPUs that are not there. The ignored tests use AMD's and Intel's real compilers.
#![cfg(all(feature = "cli", unix))]

mod common;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use common::*;
use oclkit::target::Target;
use oclkit::{Dump, DumpOptions, Error};
use serde_json::{Value, json};

const KERNELS: &str = include_str!("dump/kernels.cl");
const BOTH: [&str; 4] = ["--target", "gfx1030", "--target", "dg2"];

/// The rows of a command that must exit with this code.
fn rows(code: i32, command: &mut Command) -> Vec<Value> {
    serde_json::from_slice(&exits(code, command.arg("--json")).stdout).unwrap()
}

/// The command on a machine with no driver, and no tool but those in the sandbox's `bin`.
fn bare(sandbox: &Sandbox, args: &[&str]) -> Command {
    let mut command = sandbox.oclkit_with_own_drivers(args);
    command.env("PATH", sandbox.path("bin"));
    command
}

#[test]
fn a_missing_compiler_is_named_with_its_package() {
    let sandbox = Sandbox::new();
    let vendors = rows(0, &mut bare(&sandbox, &["targets"]));
    let cases = [
        ("gfx1030", "rocm-opencl-icd"),
        ("dg2", "intel-ocloc"),
        ("sm_75", "NVIDIA GPU"),
    ];
    assert_eq!(vendors.len(), cases.len());
    for (vendor, (target, advice)) in vendors.iter().zip(cases) {
        assert_has(&vendor["missing"], &[advice]);
        let mut build = bare(&sandbox, &["build", "k.cl", "--target", target]);
        assert_has(stderr(1, &mut build), &[target, advice]);
    }
    let with_device = ["build", "k.cl", "--target", "dg2", "--device", "0"];
    exits(2, &mut sandbox.oclkit(&with_device));
}

#[test]
fn a_compiler_that_hangs_or_writes_nothing_is_an_error() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cl", kernel_of("7"));
    let script = "#!/bin/sh\ncase \"$*\" in\n\
        *--help) echo '<device_type> can be: slow, mute, gen9, or a number' ;;\n\
        *slow*) exec /bin/sleep 60 ;;\nesac\n";
    let ocloc = sandbox.write("bin/ocloc", script);
    fs::set_permissions(ocloc, fs::Permissions::from_mode(0o755)).unwrap();
    let build = |more: &[&str]| stderr(1, bare(&sandbox, &["build", "k.cl"]).args(more));
    assert_has(
        build(&["--target=slow", "--timeout=1"]),
        &["k.cl does not build on slow: the compiler gave no answer in 1 s"],
    );
    assert_has(
        build(&["--target=mute"]),
        &["k.cl does not build on mute: the compiler wrote no binary"],
    );
    assert_has(build(&["--target=gen9"]), &["[slow, mute]"]);
}

#[test]
fn nvidias_driver_compiles_for_its_other_architectures() {
    let sandbox = Sandbox::new();
    if driver(&sandbox.cl()) != "nvidia" {
        assert_has(Target::new("sm_75").unwrap_err(), &["NVIDIA"]);
        return;
    }
    let program = oclkit::program().source("k.cl", KERNELS).define("LIVE", 48);
    let program = program.options("-cl-nv-maxrregcount=32");
    let [old, new] = ["sm_75", "sm_120"].map(|name| {
        let built = program.build_for(&Target::new(name).unwrap()).unwrap();
        let dump = built.inspect(&DumpOptions::default()).unwrap();
        assert_has(dump.intermediate().unwrap(), &[&format!(".target {name}")]);
        assert_has(dump.notes.concat(), &["ptxas"]);
        let heavy = &dump.kernels[2];
        assert!(
            heavy.registers == Some(32) && heavy.spill_bytes > Some(0),
            "{dump:?}"
        );
        dump.kernels[0].assembly.clone().unwrap()
    });
    assert_has(&old, &["FFMA", "// k.cl:7"]);
    assert_ne!(old, new);
}

#[test]
#[ignore = "run scripts/test-targets"]
fn each_file_and_target_has_a_row_with_messages_in_the_authors_files() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "my headers/h.h",
        b"\xef\xbb\xbf// caf\xe9\r\n#warning mind\r\n",
    );
    let good =
        "#include \"h.h\"\n#if __IMAGE_SUPPORT__\nkernel void k(global T *x) { *x = N; }\n#endif\n";
    sandbox.write("good.cl", good);
    sandbox.write("bad.cl", "\n#include \"bad.h\"\n");
    sandbox.write("bad.h", "\n\nint f() { return nope; }\n");
    sandbox.write("crash.cl", "#pragma clang __debug crash\n");
    let mut build = sandbox.oclkit(&["build", "good.cl", "bad.cl", "crash.cl", "-I", "my headers"]);
    build.args(["-D", "T=unsigned int", "--options=-DN=3 -cl-mad-enable"]);
    // Whatever the compilers leave behind goes with the sandbox.
    let rows = rows(1, build.args(BOTH).env("TMPDIR", sandbox.path("")));
    assert_eq!(rows.len(), 6);
    let place = |row: &Value| {
        let first = &row["diagnostics"][0];
        json!([first["file"], first["line"], first["severity"]])
    };
    for (index, target) in ["gfx1030", "dg2"].into_iter().enumerate() {
        let [good, bad, crash] = [0, 2, 4].map(|file| &rows[file + index]);
        assert_eq!(
            json!([good["target"], good["kernels"]]),
            json!([target, ["k"]])
        );
        assert_eq!(place(good), json!(["my headers/h.h", 2, "warning"]));
        assert_eq!(place(bad), json!(["bad.h", 3, "error"]));
        let crashed = format!("crash.cl does not build on {target}: the compiler crashed");
        assert_has(&crash["error"], &[&crashed]);
    }
}

#[test]
#[ignore = "run scripts/test-targets"]
fn sources_that_cannot_be_one_text_build_too() {
    // The first includes itself, and only the compiler knows the name of the second's header.
    let recursive =
        "#ifndef AGAIN\n#define AGAIN\n#include \"self.h\"\n#else\nkernel void k() {}\n#endif\n";
    let by_version = "#define S(x) #x\n#define NAME(x) S(x)\n#include NAME(CL_VERSION_1_2)\n";
    for name in ["gfx1030", "dg2"] {
        let target = Target::new(name).unwrap();
        for source in ["#include \"self.h\"\n", by_version] {
            let program = oclkit::program().source("k.cl", source);
            let program = program
                .header("self.h", recursive)
                .header("120", kernel_of("7"));
            assert_eq!(program.build_for(&target).unwrap().kernel_names(), ["k"]);
        }
    }
}

#[test]
#[ignore = "run scripts/test-targets"]
fn the_library_sets_the_targets_figures_side_by_side() {
    let program = oclkit::program().source("k.cl", KERNELS);
    let dumps = ["GFX900", "tgllp"].map(|name| {
        let built = program.build_for(&Target::new(name).unwrap()).unwrap();
        let unknown = built.inspect(&DumpOptions::default().kernel("nope"));
        assert!(matches!(unknown, Err(Error::NoKernel { .. })));
        built.inspect(&DumpOptions::default()).unwrap()
    });
    let [amd, intel] = dumps.each_ref().map(|dump| {
        assert!(dump.notes.is_empty(), "{dump:?}");
        dump.kernels[0].assembly.as_deref().unwrap()
    });
    assert_has(amd, &["; k.cl:7: y[i] += a * x[i];", "s_endpgm"]);
    assert_has(intel, &[" mad (", "EOT"]);
    let table = Dump::compare(&dumps).to_string();
    let lines: Vec<Vec<_>> = (table.lines().map(|l| l.split_whitespace().collect())).collect();
    assert_eq!(lines[0], ["k.cl", "|", "gfx900", "|", "tgllp"]);
    let vgprs = &dumps[0].kernels[2].registers.unwrap().to_string();
    assert_eq!(
        lines[4],
        ["tile", "|", vgprs, "0", "256", "|", "128", "0", "256"]
    );
}

#[test]
#[ignore = "run scripts/test-targets"]
fn a_dump_has_a_folder_for_each_target_and_shows_spills() {
    let sandbox = Sandbox::new();
    let source =
        "kernel __attribute__((reqd_work_group_size(1024, 1, 1), intel_reqd_sub_group_size(32)))\n";
    let heavy = &KERNELS[KERNELS.find("void heavy").unwrap()..KERNELS.rfind("#endif").unwrap()];
    sandbox.write("k.cl", format!("#define LIVE 64\n{source}{heavy}"));
    let mut dump = sandbox.oclkit(&["dump", "k.cl", "--no-source", "-o", "out"]);
    let rows = rows(0, dump.arg("--target=gfx900,dg2,dg2"));
    assert_eq!(rows.len(), 2);
    for (row, (folder, compiler)) in rows
        .iter()
        .zip([("out/gfx900/k", "AMD"), ("out/dg2/k", "ocloc")])
    {
        let (manifest, heavy) = (&row["manifest"], &row["manifest"]["kernels"][0]);
        assert_eq!(row["folder"], folder);
        assert_has(&manifest["compiler"], &[compiler]);
        assert!(heavy["spill_bytes"].as_u64() > Some(0), "{manifest}");
        assert!(
            sandbox
                .path(folder)
                .join(heavy["file"].as_str().unwrap())
                .is_file()
        );
    }
}

#[test]
#[ignore = "run scripts/test-targets"]
fn intels_limit_on_local_memory_is_that_of_the_chip() {
    let source =
        "kernel void k(global int *x) { local int t[N]; t[*x] = 1; barrier(1); *x = t[x[1]]; }";
    let build = |target, count| {
        let program = oclkit::program().source("k.cl", source).define("N", count);
        program.build_for(&Target::new(target).unwrap())
    };
    build("dg2", 16384).unwrap();
    build("pvc", 16385).unwrap();
    assert_has(
        build("dg2", 16385).unwrap_err(),
        &["`k`", "local memory", "65536"],
    );
}

/// The fenced blocks of the page that are in this language.
fn blocks(language: &str) -> Vec<&'static str> {
    let fenced = include_str!("../docs/targets.md")
        .split("```")
        .skip(1)
        .step_by(2);
    let own = |block: &'static str| block.strip_prefix(language)?.strip_prefix('\n');
    fenced.filter_map(own).collect()
}

#[test]
#[ignore = "run scripts/test-targets"]
fn the_ci_job_in_the_docs_catches_a_kernel_that_builds_on_pocl() {
    let sandbox = Sandbox::new();
    sandbox.write("kernels/sum.cl", blocks("c")[0]);
    let on_pocl = ["build", "kernels/sum.cl", "--device", "pocl"];
    exits(0, &mut sandbox.oclkit(&on_pocl));

    let job = blocks("yaml")[0];
    let values = |key| (job.lines()).filter_map(move |line| line.trim().strip_prefix(key));
    let step = values("- run: oclkit ").next().unwrap();
    let mut transcript = blocks("console").last().unwrap().lines();
    for targets in values("targets: ") {
        let arguments = step.replace("${{ matrix.targets }}", targets);
        let mut shell = Command::new("sh");
        shell.args([
            "-c",
            &format!("\"$0\" {arguments}"),
            env!("CARGO_BIN_EXE_oclkit"),
        ]);
        // AMD's driver alone, so that there is no OpenCL device at all.
        shell.env("OCL_ICD_VENDORS", "libamdocl64.so");
        let errors = stderr(1, shell.current_dir(sandbox.path("")));
        for line in format!("$ oclkit {arguments}\n{errors}").lines() {
            let shown = transcript.next().unwrap().trim_end_matches("...");
            assert!(line.starts_with(shown), "{errors}");
        }
    }
    assert_eq!(transcript.next(), None);
}
