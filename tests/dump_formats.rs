//! Binaries of devices that need not be present.
//!
//! The files in `tests/dump/` are made from `kernels.cl` there:
//!
//! | file | made by |
//! |---|---|
//! | `tgllp.FORMAT` | `ocloc compile -file kernels.cl -device tgllp -exclude_ir --format FORMAT` |
//! | `sm90.cubin` | NVIDIA's driver, with `-DLIVE=24 -cl-nv-maxrregcount=24 -nv-line-info` |
//! | `sm90.txt` | `nvdisasm --print-code --print-line-info sm90.cubin` |
#![cfg(all(feature = "cli", unix))]

mod common;

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use common::*;
use oclkit::{Dump, DumpOptions};
use serde_json::{Value, json};

const CUBIN: &[u8] = include_bytes!("dump/sm90.cubin");
const PATCH_TOKENS: &[u8] = include_bytes!("dump/tgllp.patchtokens");
const ZEBIN: &[u8] = include_bytes!("dump/tgllp.zebin");

/// Dumps a binary into `out/input`, with only the sandbox's `bin` on the `PATH`.
fn manifest(sandbox: &Sandbox, binary: &[u8]) -> Value {
    sandbox.write("input", binary);
    let mut command = sandbox.oclkit(&["dump", "--binary", "input", "-o", "out"]);
    json(command.env("PATH", sandbox.path("bin")))[0]["manifest"].take()
}

/// Makes a script stand in for a tool.
fn script(sandbox: &Sandbox, name: &str, body: &str) {
    let path = sandbox.write(&format!("bin/{name}"), format!("#!/bin/sh\n{body}\n"));
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

/// Compiles with clang to `built`.
fn clang(sandbox: &Sandbox, source: &str, options: &str) -> Vec<u8> {
    let mut clang = Command::new("clang");
    clang
        .arg(sandbox.write("k.cl", source))
        .args(options.split(' '));
    exits(0, clang.args(["-O2", "-o"]).arg(sandbox.path("built")));
    fs::read(sandbox.path("built")).unwrap()
}

/// A PoCL archive with one kernel that has one file.
fn poclbin(kernel: &str, bytes: &[u8]) -> Vec<u8> {
    let string = |bytes: &[u8]| [&(bytes.len() as u32).to_le_bytes(), bytes].concat();
    let size = |size: usize| (size as u64).to_le_bytes().to_vec();
    let program = [string(b"/program.bc"), string(b"")].concat();
    let file = [
        string(format!("/{kernel}/0-0-0/k.so").as_bytes()),
        string(bytes),
    ]
    .concat();
    let header = [&b"poclbin\0"[..], &[0; 12], &[1, 0, 0, 0]].concat();
    let record = [vec![0; 4], string(kernel.as_bytes()), file.clone()].concat();
    let sizes = [size(record.len() + 16), size(file.len())].concat();
    [header, size(program.len()), program, sizes, record].concat()
}

#[test]
fn amd_code_objects_give_listings_and_spills() {
    let source = "#define get_global_id(d) __builtin_amdgcn_workitem_id_x()\n\
        #define get_local_id get_global_id\n\
        #define barrier(flags) __builtin_amdgcn_s_barrier()\n";
    let source = source.to_owned() + include_str!("dump/kernels.cl");
    for (gpu, wavefront) in [("gfx900", 64), ("gfx1030", 32)] {
        let options = format!(
            "-target amdgcn-amd-amdhsa -mcpu={gpu} -nogpulib -DLIVE=300 -g -cl-kernel-arg-info"
        );
        let binary = clang(&Sandbox::new(), &source, &options);
        let dump = Dump::from_binary(gpu, &binary, &DumpOptions::default());
        assert_eq!((dump.format, dump.notes.len()), ("amdgpu", 0), "{dump:?}");
        let [add, fixed, heavy, tile] = &dump.kernels[..] else {
            panic!("{dump:?}");
        };
        let [add_text, heavy_text, tile_text] =
            [add, heavy, tile].map(|k| k.assembly.clone().unwrap());
        assert_has(
            &add_text,
            &["add:", "; k.cl:10", "global_store_dword", "s_endpgm\n"],
        );
        assert!(!add_text.contains("helper") && !add_text.contains("// 0000"));
        assert_has(tile_text, &["s_swappc_b64", "helper:"]);
        assert_has(heavy_text, &[" .L0\n", "\n.L0:"]);
        assert_eq!(
            (add.spill_bytes, add.work_group_multiple),
            (Some(0), Some(wavefront))
        );
        assert!(
            heavy.spill_bytes > Some(0) && heavy.registers > add.registers,
            "{dump}"
        );
        assert_eq!(
            (tile.local_bytes, fixed.required_work_group),
            (Some(256), Some([8, 1, 1]))
        );
    }
}

#[test]
fn amd_code_objects_keep_names_that_yaml_could_read_as_values() {
    let names = ["e1", "inf", "n", "null", "on", "y"];
    let source = names.map(|name| format!("kernel void {name}(global int *x) {{ *x = 1; }}\n"));
    let options = "-target amdgcn-amd-amdhsa -mcpu=gfx900 -nogpulib";
    let binary = clang(&Sandbox::new(), &source.concat(), options);
    let dump = Dump::from_binary("k", &binary, &DumpOptions::default());
    let described = dump.kernels.iter().filter(|k| k.registers.is_some());
    assert!(described.map(|k| &k.name).eq(names), "{dump:?}");
}

#[test]
fn a_cubin_gives_sass_and_the_figures_of_ptxas() {
    let sandbox = Sandbox::new();
    let recorded = sandbox.write("recorded", include_str!("dump/sm90.txt"));
    script(
        &sandbox,
        "nvdisasm",
        &format!("/bin/cat '{}'", recorded.display()),
    );
    let heavy = &manifest(&sandbox, CUBIN)["kernels"][2];
    let figures = ["name", "registers", "spill_bytes", "private_bytes"].map(|key| &heavy[key]);
    assert_eq!(json!(figures), json!(["heavy", 24, 608, 352]));
    let read = |name| fs::read_to_string(sandbox.path(format!("out/input/kernels/{name}.sass")));
    assert_has(read("heavy").unwrap(), &["STL", "; // spill", "\n.L0:"]);
    let add = read("add").unwrap();
    assert_has(&add, &["add:", "// kernels.cl:7", "FFMA"]);
    assert!(!add.contains("/*") && !add.contains("NOP"), "{add}");
}

#[test]
#[ignore = "needs ocloc: run scripts/test-targets"]
fn intel_gpu_binaries_give_listings() {
    for binary in [ZEBIN, PATCH_TOKENS] {
        let dump = Dump::from_binary("k", binary, &DumpOptions::default());
        assert_eq!((dump.kernels.len(), dump.notes.len()), (3, 0), "{dump:?}");
        let add = dump.kernels[0].assembly.as_ref().unwrap();
        assert_has(add, &["add:", " mad (", "EOT"]);
        assert!(!add.contains("illegal"));
    }
}

#[test]
fn both_formats_of_intel_gpus_give_the_same_figures() {
    let sandbox = Sandbox::new();
    let from_tokens = manifest(&sandbox, PATCH_TOKENS)["kernels"].take();
    assert_eq!(from_tokens, manifest(&sandbox, ZEBIN)["kernels"]);
    assert_eq!(from_tokens[2]["registers"], 128);
}

#[test]
fn a_missing_or_failing_tool_is_named_and_all_else_is_written() {
    let sandbox = Sandbox::new();
    let found = manifest(&sandbox, ZEBIN);
    assert_has(&found["notes"], &["ocloc was not found", "intel-ocloc"]);
    assert_eq!(found["kernels"][1]["required_work_group"], json!([8, 1, 1]));
    let tile = &found["kernels"][2];
    assert_eq!(
        json!([tile["registers"], tile["local_bytes"], tile["file"]]),
        json!([128, 256, null])
    );
    assert_eq!(
        fs::read(sandbox.path("out/input/binary.bin")).unwrap(),
        ZEBIN
    );

    script(&sandbox, "ocloc", "exit 0");
    assert_has(
        &manifest(&sandbox, ZEBIN)["notes"],
        &["wrote no assembly", "libigc-tools"],
    );
    script(&sandbox, "ocloc", "echo too old >&2; exit 1");
    assert_has(
        &manifest(&sandbox, ZEBIN)["notes"],
        &["ocloc failed (too old)"],
    );
}

#[test]
fn the_newest_llvm_that_works_is_used() {
    let sandbox = Sandbox::new();
    script(&sandbox, "llvm-dis", "echo plain");
    script(&sandbox, "llvm-dis-19", "echo nineteen");
    script(&sandbox, "llvm-dis-38", "echo newest");
    script(&sandbox, "llvm-dis-39", "exit 1");
    manifest(&sandbox, b"BC\xc0\xde");
    assert_eq!(
        fs::read_to_string(sandbox.path("out/input/program.ll")).unwrap(),
        "newest\n"
    );
}

#[test]
fn gnu_objdump_serves_too_and_names_stay_inside_the_folder() {
    let sandbox = Sandbox::new();
    let source = "float f(float *x, int n) __asm__(\"_pocl_kernel_.._workgroup\");\n\
        float f(float *x, int n) { while (x[n] > 0) n++; return x[n] * 0.375f; }\n";
    let library = clang(&sandbox, source, "-shared -nostdlib -fPIC -cl-std=CL2.0");
    fs::create_dir(sandbox.path("bin")).unwrap();
    symlink("/usr/bin/objdump", sandbox.path("bin/objdump")).unwrap();

    let kernel = &manifest(&sandbox, &poclbin("..", &library))["kernels"][0];
    assert_eq!(
        json!([kernel["name"], kernel["file"]]),
        json!(["..", "kernels/__.s"])
    );
    let listing = fs::read_to_string(sandbox.path("out/input/kernels/__.s")).unwrap();
    assert_has(&listing, &[" .L0\n", "\n.L0:"]);
    if cfg!(target_arch = "x86_64") {
        assert_has(
            &listing,
            &[&format!("[rip + ...] # {:#x}", 0.375f32.to_bits())],
        );
    }
}

#[test]
fn conditional_branches_of_aarch64_get_labels_despite_gnus_comments() {
    let sandbox = Sandbox::new();
    let text = "0000000000000300 <_pocl_kernel_k_workgroup>:\n\
        \x20300:\tsubs\tw1, w1, #0x1\n\
        \x20304:\tb.ne\t300 <_pocl_kernel_k_workgroup>  // b.any\n\
        \x20308:\tb.cs\t30c <_pocl_kernel_k_workgroup+0xc>  // b.hs, b.nlast\n\
        \x2030c:\tret\n";
    let recorded = sandbox.write("recorded", text).display().to_string();
    script(&sandbox, "objdump", &format!("/bin/cat '{recorded}'"));
    manifest(&sandbox, &poclbin("k", b"code"));
    let listing = fs::read_to_string(sandbox.path("out/input/kernels/k.s")).unwrap();
    assert_has(listing, &[".L0:\n", "b.ne .L0\n", "b.cs .L1\n.L1:"]);
}

#[test]
fn unknown_and_malformed_binaries_are_written_raw_with_a_note() {
    let sandbox = Sandbox::new();
    let cut = &poclbin("k", b"code")[..60];
    for binary in [
        &b""[..],
        b"bplist00\xff",
        b"poclbin\0",
        cut,
        &CUBIN[..999],
        &ZEBIN[..63],
    ] {
        assert_has(
            &manifest(&sandbox, binary)["notes"],
            &["malformed", "binary.bin"],
        );
        assert_eq!(
            fs::read(sandbox.path("out/input/binary.bin")).unwrap(),
            binary
        );
    }
}
