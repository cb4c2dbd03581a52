//! For people who do not link the library: one text, variants told apart, and warnings.
#![cfg(feature = "cli")]

mod common;

use std::fs;

use common::*;

#[test]
fn the_expanded_text_builds_alone_and_needs_no_driver() {
    let sandbox = Sandbox::new();
    sandbox.write("my headers/base.h", b"// caf\xe9\r\n#define BASE 40\r\n");
    sandbox.write("a.cl", "#include \"base.h\"\nint base() { return BASE; }\n");
    sandbox.write("b.cl", kernel_of("base() + N + M"));
    let mut expand = sandbox.oclkit(&["expand", "a.cl", "b.cl", "-I", "my headers", "-DN"]);
    expand.args(["--options", "-D M=1 -cl-mad-enable"]);
    expand.env("OCL_ICD_VENDORS", sandbox.path("none"));
    let text = exits(0, expand.env_remove("OCL_ICD_FILENAMES")).stdout;

    fs::remove_dir_all(sandbox.path("my headers")).unwrap();
    let cl = sandbox.cl();
    let program = cl.program().source("one.cl", text).build().unwrap();
    assert_eq!(value(&cl, &program), 42);
}

#[test]
fn what_cannot_be_one_text_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cl", "#include DRIVERS_OWN_NAME\n");
    let refusal = |file| stderr(1, &mut sandbox.oclkit(&["expand", file]));
    assert_has(refusal("k.cl"), &["cannot be made one text", "k.cl"]);
    sandbox.write(
        "again.cl",
        "#ifndef N\n#define N\n#include \"again.cl\"\n#else\n#endif\n",
    );
    assert_has(refusal("again.cl"), &["again.cl includes itself"]);
    assert_has(refusal("missing.cl"), &["missing.cl"]);
    assert_has(oclkit::program().expand().unwrap_err(), &["no source"]);
}

#[test]
fn variants_of_one_file_are_told_apart_by_their_defines() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cl", kernel_of("7"));
    let dump = |defines: &[&str]| {
        let mut command = sandbox.oclkit(&["dump", "k.cl", "--no-source", "-o", "out"]);
        let row = json(command.args(defines))[0].take();
        let folder = row["folder"].as_str().unwrap().replace('\\', "/");
        (
            folder,
            row["manifest"]["defines"].as_str().map(String::from),
        )
    };
    assert_eq!(dump(&[]), ("out/k".into(), None));
    assert_eq!(
        dump(&["-DFAST", "-DN=4"]),
        ("out/k+FAST+N=4".into(), Some("FAST N=4".into()))
    );
    // These two would give one file name, were it not for the hash.
    let (slash, star) = (dump(&["-DN=4/2"]).0, dump(&["-DN=4*2"]).0);
    assert!(slash.starts_with("out/k+N=4_2-") && slash != star);
    assert_eq!(fs::read_dir(sandbox.path("out")).unwrap().count(), 4);

    let list = exits(0, &mut sandbox.oclkit(&["cache", "list"])).stdout;
    assert_has(
        String::from_utf8_lossy(&list),
        &["k.cl on ", "k.cl [FAST N=4] on "],
    );
    let rows = json(&mut sandbox.oclkit(&["cache", "list"]));
    let mut rows = rows.as_array().unwrap().iter();
    assert!(rows.any(|row| row["defines"] == "FAST N=4"));
}

#[test]
fn a_build_warns_of_a_kernel_that_can_never_launch() {
    let sandbox = Sandbox::new();
    let too_many = sandbox.cl().device().max_work_group_size * 2;
    let wide = format!(
        "kernel __attribute__((reqd_work_group_size(2, {}, 1))) void wide(global int *x) {{ *x = 1; }}\n",
        too_many / 2
    );
    sandbox.write("k.cl", wide + &kernel_of("7"));
    let output = sandbox
        .oclkit(&["build", "k.cl", "--json"])
        .output()
        .unwrap();
    let rows: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    // Some compilers refuse such a kernel themselves.
    if rows[0]["error"].is_string() {
        let cl = sandbox.cl();
        assert!(!["pocl", "rusticl"].contains(&driver(&cl)), "{rows}");
        return;
    }
    assert!(output.status.success());
    assert_eq!(rows[0]["warnings"].as_array().unwrap().len(), 1, "{rows}");
    assert_has(&rows[0]["warnings"][0], &["`wide`", &too_many.to_string()]);
    assert_has(
        String::from_utf8_lossy(&output.stderr),
        &["k.cl: warning: kernel `wide`"],
    );
}

#[test]
fn guarded_headers_are_expanded_once() {
    let sandbox = Sandbox::new();
    for n in 0..40_usize {
        let earlier = (n.saturating_sub(3)..n).map(|it| format!("#include \"h{it}.h\"\n"));
        let earlier: String = earlier.collect();
        let text = format!("#ifndef H{n}\n#define H{n}\n{earlier}enum {{ v{n} = {n} }};\n#endif\n");
        sandbox.write(&format!("h{n}.h"), text);
    }
    // A header whose guard the source defines is skipped, and so are its includes.
    let expand = |start: &str| {
        sandbox.write("k.cl", format!("{start}\n{}", kernel_of("v1 + v30")));
        let text = exits(0, &mut sandbox.oclkit(&["expand", "k.cl"])).stdout;
        let cl = sandbox.cl();
        let program = cl.program().source("one.cl", &text).build().unwrap();
        assert_eq!(value(&cl, &program), 31);
        String::from_utf8(text).unwrap().matches("v1 = 1").count()
    };
    assert_eq!(expand("#include \"h39.h\""), 1);
    // Texts that share a header can still be joined.
    sandbox.write("small.cl", "#include \"h1.h\"\n");
    let small = exits(0, &mut sandbox.oclkit(&["expand", "small.cl"])).stdout;
    let joined = sandbox.cl().program().source("two.cl", small.repeat(2));
    joined.source("k.cl", kernel_of("v1")).build().unwrap();
    expand("#define H39\n#include \"h39.h\"\n#include \"h30.h\"");
}
