//! `cl_struct!` gives the compiler Rust's layout, or the build fails and names the field.

mod common;

use common::*;
use oclkit::ocl::Buffer;
use oclkit::ocl::prm::Float4;
use oclkit::{Aligned, BufferExt, cl_struct};

mod blur {
    oclkit::cl_struct!(
        pub struct Params {
            pub radius: i32,
        }
    );
}

mod tone {
    oclkit::cl_struct!(
        pub struct Params {
            pub gain: f32,
        }
    );
}

/// The error from building a kernel after these declarations.
fn error_after(declarations: &[String]) -> String {
    let (sandbox, text) = (Sandbox::new(), declarations.concat() + &kernel_of("1"));
    let built = sandbox.cl().program().source("k.cl", text).build();
    built.unwrap_err().to_string()
}

#[test]
fn two_structs_of_one_name_are_an_error() {
    cl_struct!(
        struct Job {
            a: blur::Params,
            b: tone::Params,
        }
    );
    let clash = "two different structs are named `Params`";
    assert_has(
        error_after(&[Job::declaration()]),
        &[clash, "field `b` of `Job`"],
    );
    let apart = [blur::Params::declaration(), tone::Params::declaration()];
    assert_has(error_after(&apart), &[clash, "`gain`"]);
}

#[test]
fn a_field_that_is_named_like_a_keyword_is_an_error() {
    cl_struct!(
        struct Tint {
            global: f32,
            gain: f32,
            tint: Aligned<Float4>,
        }
    );
    assert_has(
        error_after(&[Tint::declaration()]),
        &["field `global` of `Tint`", "keyword"],
    );
}

#[test]
fn an_offset_that_the_compiler_moves_is_an_error() {
    // Packing moves `value` and keeps the size.
    cl_struct!(
        struct Moved {
            flag: u8,
            value: u16,
            wide: u32,
        }
    );
    let declarations = ["#pragma pack(1)\n".into(), Moved::declaration()];
    assert_has(
        error_after(&declarations),
        &["field `value` of `Moved`", "offset 2"],
    );
}

#[test]
fn a_struct_that_only_rust_aligns_arrives_whole() {
    cl_struct! {
        #[repr(align(16))]
        struct Wide { value: i32 }

        struct Holder { first: i32, wide: Wide, last: i32 }
    }
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    let kernel = "kernel void k(global int *out, Holder one, global Holder *all) {
        out[0] = one.wide.value; out[1] = all[1].wide.value; out[2] = all[1].last; }";
    let program = cl.program().source("k.cl", Holder::declaration() + kernel);
    let mut kernel = (program.options("-Werror").build().unwrap())
        .kernel::<(&mut Buffer<i32>, Holder, &Buffer<Holder>)>("k")
        .unwrap();
    let one = Holder {
        first: 1,
        wide: Wide { value: 42 },
        last: 7,
    };
    let (mut out, all) = (cl.zeros(3).unwrap(), cl.upload(&[one; 2]).unwrap());
    // SAFETY: it writes three numbers, and reads the second struct.
    unsafe { kernel.launch(1, (&mut out, one, &all)) }.unwrap();
    assert_eq!(out.to_vec().unwrap(), [42, 42, 7]);
}

#[test]
fn the_entry_that_release_0_2_stored_for_a_declaration_hits() {
    const OLD: &str = "#ifndef OCLKIT_STRUCT_Params\n#define OCLKIT_STRUCT_Params\n\
        typedef struct Params {\n    float gain;\n} Params;\n#endif\n";
    let sandbox = Sandbox::new();
    let statuses = [OLD.into(), tone::Params::declaration()].map(|header| {
        let source = "#include \"p.h\"\n".to_owned() + &kernel_of("sizeof(Params)");
        let builder = sandbox.cl().program().header("p.h", header);
        builder
            .source("k.cl", source)
            .build()
            .unwrap()
            .cache_status()
    });
    assert_eq!(
        statuses,
        [oclkit::CacheStatus::Miss, oclkit::CacheStatus::Hit]
    );
}

#[test]
fn a_declaration_adds_no_pedantic_warning() {
    let sandbox = Sandbox::new();
    let builds = |declaration: String| {
        let builder = sandbox
            .cl()
            .program()
            .source("k.cl", declaration + &kernel_of("1"));
        builder.options("-Wpedantic -Werror").build().is_ok()
    };
    // PoCL and NVIDIA know no such option.
    let is_known = ["intel", "rusticl"].contains(&driver(&sandbox.cl()));
    assert_eq!(builds(tone::Params::declaration()), is_known);
}
