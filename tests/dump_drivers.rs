//! Dumps on the GPU drivers that run without their hardware. `scripts/test-targets` runs each
//! test on the driver that it is named after.
#![cfg(feature = "cli")]

mod common;

use std::fs;

use common::*;
use serde_json::{Value, json};

/// Dumps the test kernels, and returns the manifest's record of each.
fn dump(sandbox: &Sandbox, more: &[&str]) -> Value {
    sandbox.write("k.cl", include_str!("dump/kernels.cl"));
    let mut rows = json(sandbox.oclkit(&["dump", "k.cl", "-o", "out"]).args(more));
    assert_eq!(rows[0]["manifest"]["notes"], json!([]));
    rows[0]["manifest"]["kernels"].take()
}

fn listing(sandbox: &Sandbox, path: &str) -> String {
    fs::read_to_string(sandbox.path("out").join(path)).unwrap()
}

#[test]
#[ignore = "needs Intel's GPU driver: run scripts/test-targets"]
fn intel_gpu_gives_registers_and_the_code_of_its_target() {
    let sandbox = Sandbox::new();
    let tile = &dump(&sandbox, &[])[2];
    let figures = ["registers", "spill_bytes", "local_bytes"].map(|key| &tile[key]);
    assert_eq!(json!(figures), json!([128, 0, 256]));
    dump(&sandbox, &["--target", "tgllp"]);
    assert_eq!(
        listing(&sandbox, "k/kernels/tile.asm"),
        listing(&sandbox, "tgllp/k/kernels/tile.asm")
    );
}

#[test]
#[ignore = "needs ROCm: run scripts/test-targets"]
fn rocm_gives_source_lines_and_the_figures_of_the_code_object() {
    let sandbox = Sandbox::new();
    let tile = &dump(&sandbox, &[])[2];
    let figures = ["local_bytes", "max_work_group", "work_group_multiple"].map(|key| &tile[key]);
    assert_eq!(json!(figures), json!([256, 256, 32]));
    assert_has(
        listing(&sandbox, "k/kernels/add.s"),
        &["; k.cl:7: y[i] += a * x[i];", "global_store_dword"],
    );
}

#[test]
#[ignore = "needs Mesa's shim for a Radeon: run scripts/test-targets"]
fn radeon_gives_each_kernels_machine_code_after_a_hit_too() {
    let sandbox = Sandbox::new();
    let miss = dump(&sandbox, &[]);
    assert!(miss[0]["registers"].as_u64() > Some(0), "{miss}");
    assert_eq!(miss, dump(&sandbox, &[]));
    for (file, instruction) in [("add", "v_fmac"), ("fixed", "0x1234"), ("tile", "ds_write")] {
        let [usual, general] = ["s", "general.s"]
            .map(|extension| listing(&sandbox, &format!("k/kernels/{file}.{extension}")));
        assert_has(&usual, &[instruction, "s_endpgm\n"]);
        assert_has(&general, &[instruction, "global offset"]);
        assert_ne!(usual.lines().count(), general.lines().count());
    }
}
