//! Dumps of programs that the driver under test builds.
#![cfg(feature = "cli")]

mod common;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use common::*;
use oclkit::{CacheStatus, Dump, DumpOptions, Error};
use serde_json::Value;

const KERNELS: &str = include_str!("dump/kernels.cl");

/// The text files of a dump. The binaries hold the driver's temporary names.
fn texts(folder: &Path) -> BTreeMap<String, String> {
    let manifest = fs::read_to_string(folder.join("manifest.json")).unwrap();
    let listed: Value = serde_json::from_str(&manifest).unwrap();
    let names = listed["files"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(Value::as_str);
    let names = names.filter(|name| !name.ends_with("bin"));
    let read = |name: &str| (name.into(), fs::read_to_string(folder.join(name)).unwrap());
    names.chain(["manifest.json"]).map(read).collect()
}

fn plain() -> DumpOptions {
    DumpOptions::default().source_lines(false)
}

fn assembly<'a>(dump: &'a Dump, name: &str) -> &'a str {
    let kernel = dump.kernels.iter().find(|kernel| kernel.name == name);
    kernel.unwrap().assembly.as_deref().unwrap()
}

#[test]
fn each_kernel_has_its_own_body_and_figures() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    let program = cl.program().source("k.cl", KERNELS).build().unwrap();
    let dump = program.inspect(&plain()).unwrap().remove(0);
    let [add, fixed, tile] = &dump.kernels[..] else {
        panic!("{dump:?}");
    };
    let (multiply, xor) = match driver(&cl) {
        "nvidia" => (&["FFMA"][..], "LOP3"),
        "rusticl" => (&["OpFMul", " mad ", " fma "][..], "OpBitwiseXor"),
        _ => (&["fmadd", "mulss", "fmla"][..], "or"),
    };
    let multiplies = |name| {
        multiply
            .iter()
            .any(|word| assembly(&dump, name).contains(word))
    };
    assert!(
        multiplies("add") && multiplies("tile") && !multiplies("fixed"),
        "{dump:?}"
    );
    assert_has(assembly(&dump, "fixed"), &[xor]);
    assert!(!assembly(&dump, "add").contains("helper"));
    assert!(!assembly(&dump, "tile").contains("add:"));

    assert_eq!(fixed.required_work_group, Some([8, 1, 1]));
    assert_eq!(
        (add.required_work_group, add.spill_bytes.unwrap_or(0)),
        (None, 0)
    );
    let pocl5 = driver(&cl) == "pocl" && cl.device().driver_version.starts_with("5.");
    assert_eq!(tile.local_bytes >= Some(256), !pocl5, "{dump}");
    assert!(add.local_bytes < Some(256));
    assert!(add.max_work_group >= Some(1) && add.work_group_multiple >= Some(1));
    assert_eq!(add.registers.is_some(), driver(&cl) == "nvidia");
    let indented = assembly(&dump, "add")
        .lines()
        .filter(|l| l.starts_with(' '));
    assert_eq!(add.instructions, Some(indented.count() as u64));
    // Only an llvm-dis as new as the driver reads its bitcode.
    match dump.intermediate() {
        Some(text) => assert_has(text, &["tile", "fixed"]),
        None => assert_has(dump.notes.concat(), &["llvm-dis failed", "Install llvm"]),
    }
    assert!(
        dump.notes.iter().all(|note| note.contains("llvm-dis")),
        "{dump:?}"
    );
}

#[test]
fn a_miss_a_hit_and_another_machine_give_the_same_files() {
    let dump = |sandbox: &Sandbox, status, out: &str| {
        sandbox.write("scale.h", "#warning mind\n#define SCALE 0.375f\n");
        let source = "#include \"scale.h\"\nkernel void k(global float *y) {\n\
            y[get_global_id(0)] = sin(y[0]) * SCALE;\n}\n";
        let program = sandbox.cl().build(sandbox.write("k.cl", source)).unwrap();
        assert_eq!(program.cache_status(), status);
        let folders = program.dump(sandbox.path(out)).unwrap();
        assert_eq!(folders, [sandbox.path(out).join("k")]);
        assert!(fs::metadata(folders[0].join("binary.bin")).unwrap().len() > 100);
        texts(&folders[0])
    };
    let sandbox = Sandbox::new();
    let miss = dump(&sandbox, CacheStatus::Miss, "a");
    assert_eq!(miss, dump(&sandbox, CacheStatus::Hit, "b"));
    assert_eq!(miss, dump(&Sandbox::new(), CacheStatus::Miss, "c"));
    assert_has(&miss["source.cl"], &["#define SCALE", "kernel void k"]);
    assert_has(&miss["options.txt"], &["-cl-kernel-arg-info"]);
    let warns = driver(&sandbox.cl()) != "rusticl";
    assert_eq!(miss["build.log"].contains("mind"), warns);
    for (name, text) in &miss {
        for trace in ["tempfile", "/tmp/", "[rip + 0x", "[rip+", "/*00"] {
            assert!(!text.contains(trace), "{trace} is in {name}:\n{text}");
        }
    }
}

#[test]
fn an_edit_changes_only_the_listing_of_its_kernel() {
    let sandbox = Sandbox::new();
    let dump = |text: &str| {
        let program = sandbox.cl().program().source("k.cl", text).build().unwrap();
        program.inspect(&plain()).unwrap().remove(0)
    };
    let before = dump(KERNELS);
    let after = dump(&KERNELS.replace("a * x[i]", "a * x[i] / (x[i + 1] + 2.5f)"));
    assert_ne!(assembly(&before, "add"), assembly(&after, "add"));
    assert_eq!(assembly(&before, "fixed"), assembly(&after, "fixed"));
    assert_eq!(assembly(&before, "tile"), assembly(&after, "tile"));
    // CPU code loads this constant from memory.
    let constant = dump(&KERNELS.replace("3.0f", "5.0f"));
    assert_ne!(assembly(&before, "tile"), assembly(&constant, "tile"));
}

#[test]
fn source_lines_are_shown_and_never_change_the_instructions() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    let builder = cl.program().source("main.cl", "#include \"dé.h\"\n");
    let program = builder.header("dé.h", KERNELS).build().unwrap();
    let only = DumpOptions::default().kernel("add");
    let lined = program.inspect(&only).unwrap().remove(0);
    let bare = program
        .inspect(&only.source_lines(false))
        .unwrap()
        .remove(0);
    let code = |dump| assembly(dump, "add").lines().filter(|l| l.starts_with(' '));
    assert!(code(&lined).eq(code(&bare)));
    let files = texts(&lined.write(sandbox.path("out")).unwrap());
    let quoted = files
        .values()
        .any(|text| text.contains(" dé.h:7: y[i] += a * x[i];"));
    assert_eq!(quoted, driver(&cl) != "rusticl", "{files:#?}");
    assert!(!assembly(&bare, "add").contains("y[i]"));
    assert_eq!(lined.kernels.len(), 1);
    let unknown = program.inspect(&plain().kernel("nope"));
    assert!(matches!(unknown, Err(Error::NoKernel { .. })));
}

#[test]
fn programs_of_one_name_keep_their_own_folders_and_still_run() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    for (number, folder) in [(1, "k"), (2, "k-2"), (1, "k")] {
        let builder = cl
            .program()
            .source("../../k.cl", kernel_of(&number.to_string()));
        let program = builder.native(number == 2).build().unwrap();
        let dump = program.inspect(&plain()).unwrap().remove(0);
        assert_eq!(
            dump.write(sandbox.path("out")).unwrap(),
            sandbox.path("out").join(folder)
        );
        assert!(dump.kernels[0].instructions > Some(1));
        assert_eq!(value(&cl, &program), number);
    }
}

#[test]
fn long_kernel_names_get_their_listings() {
    let names = [
        "k".repeat(60),
        "k".repeat(120) + "a",
        "k".repeat(120) + "b",
        "k_workgroup".into(),
    ];
    let source = names
        .each_ref()
        .map(|name| kernel_of("7").replace(" k(", &format!(" {name}(")));
    let sandbox = Sandbox::new();
    let builder = sandbox.cl().program().source("k.cl", source.concat());
    let dump = builder
        .build()
        .unwrap()
        .inspect(&plain())
        .unwrap()
        .remove(0);
    assert_eq!(dump.kernels.len(), names.len(), "{dump:?}");
    for name in &names {
        assert_has(assembly(&dump, name), &[name]);
    }
    // A Radeon's machine code takes workers, which this process has not turned on.
    let is_expected = |note: &String| note.contains("llvm-dis") || note.contains("worker");
    assert!(dump.notes.iter().all(is_expected), "{dump:?}");
    let folder = dump.write(sandbox.path("out")).unwrap();
    assert_eq!(
        folder.join("kernels").read_dir().unwrap().count(),
        names.len()
    );
}

#[test]
fn programs_whose_names_clash_get_a_folder_each_from_several_processes() {
    let sandbox = Sandbox::new();
    let long: Vec<_> = (0..6)
        .map(|n| format!("{}{n}.cl", "p".repeat(100)))
        .collect();
    let same = ["a/k.cl", "b/k.cl", "K.cl"].map(String::from);
    let runs = [
        (&long[..], &["dump", "--no-source", "-o", "out"][..], 6),
        (&same, &["build"], 9),
    ];
    for (files, command, folders) in runs {
        for (number, file) in files.iter().enumerate() {
            sandbox.write(file, kernel_of(&number.to_string()));
        }
        let mut oclkit = sandbox.oclkit(command);
        if command == ["build"] {
            oclkit.env("OCLKIT_DUMP_DIR", "out");
        }
        exits(0, oclkit.arg("-j2").args(files));
        assert_eq!(sandbox.path("out").read_dir().unwrap().count(), folders);
    }
}

#[cfg(unix)]
#[test]
fn a_source_from_a_pipe_is_dumped_beside_files() {
    let sandbox = Sandbox::new();
    sandbox.write("b.cl", kernel_of("2"));
    let (reader, mut writer) = std::io::pipe().unwrap();
    std::io::Write::write_all(&mut writer, kernel_of("1").as_bytes()).unwrap();
    drop(writer);
    let mut dump = sandbox.oclkit(&[
        "dump",
        "--no-source",
        "-j2",
        "/dev/stdin",
        "b.cl",
        "-o",
        "out",
    ]);
    let rows = json(dump.stdin(reader));
    assert_eq!(
        [&rows[0]["folder"], &rows[1]["folder"]],
        ["out/stdin", "out/b"]
    );
    assert!(rows[0]["manifest"]["kernels"][0]["instructions"].as_u64() > Some(1));
    assert_has(
        &texts(&sandbox.path("out/stdin"))["source.cl"],
        &["*out = 1"],
    );
}

#[test]
fn the_variable_dumps_hits_and_a_failed_dump_fails_no_build() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cl", kernel_of("7"));
    let build = |folder: &str| {
        let mut command = sandbox.oclkit(&["build", "k.cl"]);
        command.env("OCLKIT_DUMP_DIR", folder);
        command
    };
    sandbox.write("file", "");
    assert_has(
        stderr(0, &mut build("file/out")),
        &["k.cl was not dumped", "file/out"],
    );
    assert_eq!(json(&mut build("out"))[0]["cache"], "hit");
    let files = texts(&sandbox.path("out/k"));
    assert!(
        files.keys().any(|name| name.starts_with("kernels/k.")),
        "{files:?}"
    );
}

#[test]
fn the_command_narrows_prints_and_replaces() {
    let sandbox = Sandbox::new();
    sandbox.write("a.cl", KERNELS);
    sandbox.write("b.cl", kernel_of("7"));
    let dump =
        |more: &[&str]| sandbox.oclkit(&[&["dump", "--no-source", "a.cl", "b.cl"], more].concat());
    let stdout = |more| String::from_utf8(exits(0, &mut dump(more)).stdout).unwrap();
    let listings = || fs::read_dir(sandbox.path("out/a/kernels")).unwrap().count();

    assert_has(
        stdout(&["-o", "out"]),
        &["registers", "\ntile ", "\nk ", "requires 8x1x1"],
    );
    assert_eq!(listings(), 3);
    let own = sandbox.write("out/a/mine.txt", "kept");
    let rows = json(&mut dump(&["-o", "out", "--kernel", "fixed"]));
    assert_eq!((listings(), own.exists()), (1, true));
    let file = rows[0]["manifest"]["kernels"][0]["file"].as_str().unwrap();
    let written = fs::read_to_string(sandbox.path("out/a").join(file)).unwrap();
    assert_eq!(stdout(&["-o", "-", "--kernel", "fixed"]), written);
    assert!(!sandbox.path("-").exists());

    let unknown = stderr(1, &mut dump(&["-o", "-", "--kernel", "nope"]));
    assert_has(unknown, &["no kernel `nope`", "tile, k"]);
    sandbox.write("a.cl", "kernel void k() { nope; }");
    assert_has(stderr(1, &mut dump(&["-o", "rest"])), &["a.cl:1", "1 of 2"]);
    assert!(sandbox.path("rest/b/manifest.json").exists());
}

#[test]
fn pocl_lists_the_copy_for_the_work_group_size_where_that_is_known() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "k.cl",
        KERNELS
            .replace("kernel void tile", "static void tile")
            .replace("local float", "float"),
    );
    let dump = |more: &[&str]| sandbox.oclkit(&[&["dump", "--no-source", "k.cl"], more].concat());
    let stdout = |more| String::from_utf8(exits(0, &mut dump(more)).stdout).unwrap();
    let (general, sized) = (stdout(&[]), stdout(&["--work-group", "4x2"]));
    if driver(&sandbox.cl()) == "pocl" {
        assert_has(&general, &["any work-group size", "work-groups of 8x1x1"]);
        assert_has(&sized, &["work-groups of 4x2x1", "work-groups of 8x1x1"]);
        assert!(sized.len() < general.len() && !sized.contains("any work-group size"));
    } else {
        assert_eq!(general, sized);
    }
    assert_has(stderr(1, &mut dump(&["--work-group", "0"])), &["0x1x1"]);
}

#[test]
fn a_dumped_binary_decodes_alone_and_damage_only_makes_notes() {
    let sandbox = Sandbox::new();
    let program = sandbox
        .cl()
        .program()
        .source("k.cl", kernel_of("7"))
        .build();
    let dump = program.unwrap().inspect(&plain()).unwrap().remove(0);
    let folder = dump.write(sandbox.path("out")).unwrap();
    let binary = fs::read(folder.join("program.cubin")).or(fs::read(folder.join("binary.bin")));
    let binary = binary.unwrap();
    let alone = Dump::from_binary("k", &binary, &plain());
    assert_eq!(assembly(&alone, "k"), assembly(&dump, "k"));

    let mut random = fastrand::Rng::with_seed(6);
    for _ in 0..6 {
        let cut = &binary[..random.usize(..binary.len() / 2) | 1];
        let dump = Dump::from_binary("cut", cut, &plain());
        assert!(!dump.notes.is_empty(), "{dump:?}");
        let folder = dump.write(sandbox.path("out")).unwrap();
        assert_eq!(fs::read(folder.join("binary.bin")).unwrap(), cut);
    }
}

#[test]
fn spills_are_those_that_the_driver_reports() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    let nvidia = driver(&cl) == "nvidia";
    let options = if nvidia {
        "-cl-nv-verbose -cl-nv-maxrregcount=32"
    } else {
        ""
    };
    // A new constant each time, because the log is empty when the driver's own cache hits.
    let source = KERNELS.replace("4660", &std::process::id().to_string());
    let builder = cl.program().source("k.cl", source).define("LIVE", 48);
    let program = builder.options(options).build().unwrap();
    let dump = program.inspect(&plain().kernel("heavy")).unwrap().remove(0);
    let heavy = &dump.kernels[0];
    if nvidia {
        assert_eq!(
            (heavy.registers, dump.notes.len()),
            (Some(32), 0),
            "{dump:?}"
        );
        let stores = format!(" {} bytes spill stores", heavy.spill_bytes.unwrap());
        assert_has(program.log(), &[&stores]);
        assert_has(assembly(&dump, "heavy"), &["// spill"]);
    } else {
        assert_eq!((heavy.registers, heavy.spill_bytes), (None, None));
    }
}
