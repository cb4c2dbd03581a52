//! The compiler is asked what typedefs and structs are, however the source declares them.

mod common;

use std::fs;

use common::*;
use oclkit::CacheStatus::Hit;
use oclkit::ocl::Buffer;
use oclkit::ocl::prm::Float4;
use oclkit::{Args, CacheMode, Program};
use sha2::{Digest, Sha256};

fn takes<A: Args>(program: &Program, kernel: &str) -> bool {
    program.kernel::<A>(kernel).is_ok()
}

#[track_caller]
fn assert_takes_floats(program: &Program) {
    assert!(takes::<(&Buffer<f32>,)>(program, "k") && !takes::<(&Buffer<i32>,)>(program, "k"));
}

const REAL: &str = "typedef float real;\nkernel void k(global real *x) { *x = 1; }\n";

#[test]
fn on_every_route_and_with_the_cache_off() {
    let sandbox = Sandbox::new();
    for mode in [CacheMode::On, CacheMode::Off] {
        let cl = sandbox.builder().cache_mode(mode).build().unwrap();
        let source = |text: &str| cl.program().source("k.cl", text);
        let other = source("typedef int real; real other(void) { return 1; }");
        let cycle = format!("#ifndef AGAIN\n#define AGAIN\n#include \"a.h\"\n#else\n{REAL}#endif");
        let hidden_brace = "#define BEGIN {\nvoid f(int a) { if (a) BEGIN a++; } a--; }\n";
        for builder in [
            source(REAL).options("-Werror"),
            source("#include \"a.h\"").header("a.h", cycle),
            source(&format!(
                "{hidden_brace}{REAL}#define real int\n#define float long"
            )),
            source("typedef global float *floats;\nkernel void k(floats x) { *x = 1; }"),
            (cl.program().link(&other.compile().unwrap())).link(&source(REAL).compile().unwrap()),
        ] {
            assert_takes_floats(&builder.build().unwrap());
        }
    }
}

#[test]
fn a_type_without_a_size_spoils_no_other_answer_and_an_enum_takes_either_sign() {
    let source = "typedef struct hidden hidden; typedef void nothing;
        typedef enum { A, B } choice; typedef uint count; typedef float4 colour;
        kernel void opaque(global hidden *a, global nothing *b) {}
        kernel void choose(choice a) {}
        kernel void counts(count a) {}
        kernel void paint(colour a) {}";
    let sandbox = Sandbox::new();
    let program = sandbox
        .cl()
        .program()
        .source("k.cl", format!("{source}\n{REAL}"));
    let program = &program.build().unwrap();
    assert_takes_floats(program);
    assert!(takes::<(&Buffer<u64>, &Buffer<Float4>)>(program, "opaque"));
    assert!(takes::<(i32,)>(program, "choose") && takes::<(u32,)>(program, "choose"));
    assert!(!takes::<(u64,)>(program, "choose"));
    assert!(takes::<(u32,)>(program, "counts") && !takes::<(f32,)>(program, "counts"));
    assert!(takes::<(Float4,)>(program, "paint") && !takes::<(f32,)>(program, "paint"));
}

/// The entry of [`REAL`] as format 1 has it, which lacks the resolved type.
fn as_format_1(entry: &[u8]) -> Vec<u8> {
    let is_end = |at: &usize| Sha256::digest(&entry[52..*at])[..] == entry[*at..][..32];
    let end = (84..entry.len()).find(is_end).unwrap();
    let argument = b"real*\x01\0\0\0\0\0\0\0x";
    let start = entry
        .windows(argument.len())
        .position(|bytes| bytes == argument);
    let index = [
        &entry[52..start.unwrap() + argument.len()],
        &entry[end - 16..end],
    ]
    .concat();
    let body = [&index[..], &Sha256::digest(&index), &entry[end + 32..]].concat();
    let length = (body.len() as u64 + 52).to_le_bytes();
    [
        &entry[..8],
        &1u32.to_le_bytes(),
        &length,
        &Sha256::digest(&body),
        &body,
    ]
    .concat()
}

#[test]
fn an_entry_of_format_1_hits_and_is_checked_and_then_keeps_the_answer() {
    let sandbox = Sandbox::new();
    sandbox.cl().program().source("k.cl", REAL).build().unwrap();
    let file = &sandbox.cache_files()[0];
    let old = as_format_1(&fs::read(file).unwrap());
    fs::write(file, &old).unwrap();
    for mode in [CacheMode::ReadOnly, CacheMode::On] {
        let cl = sandbox.builder().cache_mode(mode).build().unwrap();
        let program = cl.program().source("k.cl", REAL).build().unwrap();
        assert_takes_floats(&program);
        assert_eq!(program.cache_status(), Hit);
        assert_eq!(fs::read(file).unwrap() == old, mode == CacheMode::ReadOnly);
    }
}

#[test]
fn an_entry_of_format_1_that_rests_on_declared_files_misses_once() {
    let sandbox = Sandbox::new();
    let include = "#define STR(x) #x\n#define XSTR(x) STR(x)\n#include XSTR(NAME)\n";
    let main = sandbox.write("src/k.cl", format!("{include}{REAL}"));
    sandbox.write("src/v.h", "");
    let builder = sandbox.cl().program().file(main).define("NAME", "v.h");
    let builder = builder.depends_on(sandbox.path("src"));
    builder.build().unwrap();
    let file = &sandbox.cache_files()[0];
    fs::write(file, as_format_1(&fs::read(file).unwrap())).unwrap();
    let statuses = [(); 2].map(|()| builder.build().unwrap().cache_status());
    assert_eq!(statuses, [oclkit::CacheStatus::Miss, Hit]);
}
