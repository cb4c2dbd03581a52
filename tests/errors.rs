//! What a failed build says, and warnings that last.

mod common;

use common::*;
use oclkit::CacheStatus::{Hit, Miss};
use oclkit::{BuildError, CacheMode, Error, ErrorCode, OpenCl, ProgramBuilder, Severity};

fn failure(builder: ProgramBuilder) -> BuildError {
    match builder.build() {
        Err(Error::Build(failure)) => *failure,
        other => panic!("{other:?}"),
    }
}

#[test]
fn an_error_names_its_header_its_line_and_its_source() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    let header = sandbox.write(
        "my lib/header.h",
        b"\xEF\xBB\xBF// one\r\n\r\nint f(void) { return nope; } // caf\xe9\r\n",
    );
    sandbox.write("header.h", "#include <header.h>\n");
    sandbox.write("long.h", "\n".repeat(50));
    // One text; input headers, for the cycle; a macro; and real files, for the trigraph.
    let cycle = "#ifdef NEVER\n#include \"k.cl\"\n#endif";
    for start in [
        "\n\n",
        cycle,
        "#define NAME \"long.h\"\n#include NAME\n",
        "// ??/ x\n\n",
    ] {
        let dead = "#if 0\n#include \"long.h\"\n#endif";
        let main = format!(
            "{start}\n{dead}\n#include \"header.h\"\n{}",
            kernel_of("missing")
        );
        let main = sandbox.write("k.cl", main);
        let failure = failure(
            cl.program()
                .file(&main)
                .define("A", 1)
                .include_dir(sandbox.path("my lib")),
        );
        let errors = failure
            .diagnostics
            .iter()
            .filter(|d| d.severity == Severity::Error);
        let places: Vec<_> = errors
            .map(|d| (d.file.as_ref(), d.line, d.column))
            .collect();
        assert_eq!(
            places,
            [(&*header, 3, 22), (&*main, 8, 41)],
            "{}",
            failure.log
        );
        assert_has(&failure.log, &["nope"]);
        let shown =
            "    3 | int f(void) { return nope; } // caf\u{fffd}\n      |                      ^";
        assert_has(
            &failure,
            &[
                "header.h:3:22: error: use of undeclared identifier 'nope'",
                shown,
            ],
        );
    }
    assert_eq!(sandbox.cache_files().len(), 0);
}

#[test]
fn a_missing_header_matters_only_in_a_live_branch() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    let source = format!(
        "#ifdef LIVE\n#include \"gone.h\"\n#endif\n{}",
        kernel_of("1")
    );
    let builder = cl.program().source("k.cl", source);
    assert_eq!(value(&cl, &builder.build().unwrap()), 1);
    assert_has(
        failure(builder.define("LIVE", 1)),
        &["k.cl:2:", "error: 'gone.h' file not found"],
    );
}

#[test]
fn errors_with_no_place_show_the_options_and_the_log() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    let plain = cl.program().source("k.cl", kernel_of("1"));
    assert_has(failure(plain.options("-cl-bogus")), &["k.cl", "-cl-bogus"]);
    let unresolved = format!("int absent(void);\n{}", kernel_of("absent()"));
    assert_has(
        failure(cl.program().source("k.cl", unresolved)),
        &["absent"],
    );
}

#[test]
fn warnings_come_again_on_a_hit() {
    let source = format!("#include \"w.h\"\n{}", kernel_of("1"));
    // The second cache is empty while the driver's own is warm.
    for sandbox in [Sandbox::new(), Sandbox::new()] {
        let builder = sandbox
            .cl()
            .program()
            .source("k.cl", &source)
            .header("w.h", "\n#warning mind the gap");
        for status in [Miss, Hit] {
            let program = builder.build().unwrap();
            assert_eq!(program.cache_status(), status);
            if driver(&sandbox.cl()) == "rusticl" && program.log().is_empty() {
                // Mesa 22 keeps no log of a build that succeeds.
                continue;
            }
            let [warning] = &program.diagnostics()[..] else {
                panic!("{:?} in {}", program.diagnostics(), program.log());
            };
            assert_has(
                warning,
                &["w.h:2:2: warning: mind the gap", "2 | #warning mind"],
            );
            assert_has(program.log(), &["mind the gap"]);
        }
    }
}

#[test]
fn one_programs_warning_options_do_not_reach_the_next() {
    let sandbox = Sandbox::new();
    let uncached = OpenCl::builder()
        .cache_mode(CacheMode::Off)
        .build()
        .unwrap();
    // Mesa 22 keeps no log of a build that succeeds.
    let shown = usize::from(driver(&uncached) != "rusticl");
    for (round, cl) in [sandbox.cl(), uncached.clone(), uncached]
        .iter()
        .enumerate()
    {
        let source = format!("#warning mind the gap\n{}", kernel_of("1"));
        let program = |options| cl.program().source("k.cl", &source).options(options);
        let warnings = |options| program(options).build().unwrap().diagnostics().len();
        assert_has(
            failure(program("-Werror")),
            &["k.cl:1:2: error: mind the gap"],
        );
        assert_eq!(warnings("-w"), 0);
        // With no entry to fill, the driver's own cache may answer, without a log.
        assert!(warnings("") == shown || round > 0);
        assert_has(failure(program("-Werror")), &["error: mind the gap"]);
        let clean = cl.program().source("k.cl", kernel_of("1"));
        assert_eq!(
            clean
                .options("-Werror")
                .build()
                .unwrap()
                .kernel_names()
                .len(),
            1
        );
    }
}

#[test]
fn every_error_code_has_its_name_and_a_cause() {
    for code in (-19..0)
        .chain(-72..=-30)
        .chain([-1000, -1001])
        .map(ErrorCode)
    {
        assert!(
            code.name().starts_with("CL_") && !code.cause().is_empty(),
            "{code:?}"
        );
    }
    assert_has(
        ErrorCode(-54),
        &["CL_INVALID_WORK_GROUP_SIZE (-54)", "does not divide"],
    );
    assert_has(ErrorCode(-4321), &["-4321", "unknown"]);
}

#[test]
fn types_cross_threads() {
    fn shared<T: Send + Sync + 'static>() {}
    fn sent<T: Send + 'static>() {}
    shared::<(
        Error,
        oclkit::OpenCl,
        oclkit::OpenClBuilder,
        oclkit::Device,
        oclkit::Cache,
    )>();
    shared::<(
        oclkit::Program,
        ProgramBuilder,
        oclkit::Object,
        oclkit::Svm<f32>,
    )>();
    sent::<(
        oclkit::Kernel<(&'static mut oclkit::ocl::Buffer<f32>,)>,
        oclkit::Sequence,
    )>();
}

/// Oclgrind takes the place of the loader, so it needs no `.icd` file.
#[cfg(target_os = "linux")]
#[test]
fn oclgrind_shows_the_line_of_a_fault_each_time_on_debians_package() {
    const TEST: &str = "oclgrind_shows_the_line_of_a_fault_each_time_on_debians_package";
    if let Some(cache) = std::env::var_os("OCLKIT_TEST_CACHE") {
        let builder = oclkit::OpenCl::builder().cache_dir(cache);
        let cl = builder.cache_mode(oclkit::CacheMode::On).build().unwrap();
        let source =
            "#include \"v.h\"\n\nkernel void k(global int *out) {\n    *out = out[V];\n}\n";
        let program = cl
            .program()
            .header("v.h", "\n#define V 100\n")
            .source("k.cl", source);
        value(&cl, &program.build().unwrap());
        return;
    }
    let sandbox = Sandbox::new();
    for _ in 0..2 {
        let mut oclgrind = std::process::Command::new("oclgrind");
        oclgrind
            .arg(std::env::current_exe().unwrap())
            .args(["--exact", TEST]);
        let report = stderr(0, oclgrind.env("OCLKIT_TEST_CACHE", sandbox.path("cache")));
        assert_has(report, &["Invalid read", "*out = out[V];"]);
    }
}
