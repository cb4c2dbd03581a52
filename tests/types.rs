//! Typedefs and structs are checked, and `cl_struct!` agrees with the compiler.

mod common;

use std::mem::offset_of;

use common::*;
use oclkit::CacheStatus::{Hit, Miss};
use oclkit::ocl::prm::*;
use oclkit::ocl::{Buffer, OclPrm};
use oclkit::{Aligned, ArgList, Args, BufferExt, Error, Local, LocalBytes, Program, Sequence};

oclkit::cl_struct! {
    struct Inner {
        tag: u8,
        direction: Aligned<Float3>,
        r#type: i16,
    }

    /// Every field needs padding before it.
    struct Outer {
        first: i8,
        pair: Aligned<Uchar2>,
        inner: Inner,
        grid: [u16; 123],
        wide: u64,
        flag: u8,
        colours: [Aligned<Uchar3>; 3],
        large: Aligned<Int8>,
        more: [Inner; 2],
        last: f32,
    }
}

#[test]
fn a_struct_that_is_written_once_has_the_same_offsets() {
    macro_rules! offsets {
        ($($field:ident)*) => { [$((stringify!($field), offset_of!(Outer, $field))),*] };
    }
    let offsets = offsets!(first pair inner grid wide flag colours large more last);
    let stores: String = (offsets.iter())
        .map(|(field, _)| format!("*out++ = (global char *)&all->{field} - (global char *)all;"))
        .collect();
    let source = format!(
        "#include \"inner.h\"\n#include \"outer.h\"
        kernel void k(global int *out, global Outer *all, Outer one) {{
            {stores} *out = sizeof(Outer);
            all[1].grid[122] = one.large.s7; all[1].more[1].direction = one.inner.direction;
            all[1].more[1].type = one.colours[2].z; all[1].last = one.last; }}"
    );
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    let headers = cl
        .program()
        .header("inner.h", Inner::declaration())
        .header("outer.h", Outer::declaration());
    let program = headers.source("k.cl", source).build().unwrap();
    let mut kernel = program
        .kernel::<(&mut Buffer<i32>, &mut Buffer<Outer>, Outer)>("k")
        .unwrap();

    let (mut one, mut expected) = (
        Outer {
            last: 4.0,
            ..Outer::default()
        },
        Outer {
            last: 4.0,
            ..Outer::default()
        },
    );
    (one.large[7], expected.grid[122]) = (7, 7);
    (one.colours[2][2], expected.more[1].r#type) = (9, 9);
    one.inner.direction = [1.0, 2.0, 3.0].into();
    expected.more[1].direction = one.inner.direction;
    let (mut out, mut all) = (cl.zeros(offsets.len() + 1).unwrap(), cl.zeros(2).unwrap());
    // SAFETY: it writes one number for each field and one more, and the second struct.
    unsafe { kernel.launch(1, (&mut out, &mut all, one)) }.unwrap();
    let ours = offsets.iter().map(|it| it.1).chain([size_of::<Outer>()]);
    assert_eq!(
        out.to_vec().unwrap(),
        ours.map(|it| it as i32).collect::<Vec<_>>()
    );
    assert_eq!(all.to_vec().unwrap(), [Outer::default(), expected]);
}

#[test]
fn a_declaration_is_plain_opencl_c() {
    oclkit::cl_struct!(
        struct Grid {
            cells: [[f64; 3]; 2],
            flag: u8,
        }
    );
    let fields =
        "{\n    double cells[2][3];\n    uchar flag;\n    uchar oclkit_padding[7];\n} Grid;";
    assert_has(
        Grid::declaration(),
        &["#ifndef", "typedef struct Grid", fields],
    );
}

macro_rules! twins {
    ($($name:ident($($type:ty),*);)*) => {$(
        #[derive(Clone, Copy, Debug, Default, PartialEq)]
        #[repr(C)]
        struct $name($($type),*);
        // SAFETY: it is plain numbers.
        unsafe impl OclPrm for $name {}
        impl oclkit::Value for $name {}
    )*};
}

twins! {
    ObviousBody(f32, Float4);
    PaddedBody(f32, [f32; 3], Float4);
    ObviousRay(i32, Float3);
    Complex(f32, f32);
    Triple(f32, f32, f32);
}

const KERNELS: &str = "
typedef float real;
typedef real real4 __attribute__((ext_vector_type(4)));
typedef unsigned int index_t;
typedef struct { float mass; float4 position; } Body;
struct Ray { int id; float3 direction; };
typedef struct { float re, im; } complex_t;
kernel void scalar(real a) {}
kernel void vector(real4 a) {}
kernel void counter(index_t a) {}
kernel void ray(struct Ray a) {}
kernel void number(complex_t a) {}
kernel void reals(global real *a) {}
kernel void points(global float3 *a) {}
kernel void bodies(global Body *a) {}
kernel void rays(constant struct Ray *a) {}
kernel void numbers(global const complex_t *a) {}
kernel void tile(local Body *a) {}";

/// The kernels that take `A`.
fn takers<A: Args>(program: &Program) -> String {
    let takes = |name: &&str| match program.kernel::<A>(name) {
        Ok(_) => true,
        Err(Error::ArgumentType { .. }) => false,
        Err(other) => panic!("{other}"),
    };
    program
        .kernel_names()
        .into_iter()
        .filter(takes)
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn typedefs_resolve_and_structs_have_their_size_on_a_hit_too() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    for status in [Miss, Hit] {
        let program = &cl.program().source("types.cl", KERNELS).build().unwrap();
        assert_eq!(takers::<(f32,)>(program), "scalar");
        assert_eq!(takers::<(Float4,)>(program), "vector");
        assert_eq!(takers::<(u32,)>(program), "counter");
        assert_eq!(takers::<(i32,)>(program) + &takers::<(Int4,)>(program), "");
        assert_eq!(takers::<(Float2,)>(program), "number");
        assert_eq!(takers::<(Complex,)>(program), "number");
        assert_eq!(takers::<(ObviousRay,)>(program), "");
        assert_eq!(takers::<(PaddedBody,)>(program), "ray");

        assert_eq!(
            takers::<(&Buffer<u8>,)>(program),
            "bodies numbers rays reals"
        );
        assert_eq!(
            takers::<(&Buffer<f32>,)>(program),
            "bodies numbers rays reals"
        );
        assert!(takers::<(&Buffer<Float3>,)>(program).contains("points"));
        assert!(takers::<(&Buffer<Float4>,)>(program).contains("points"));
        assert_eq!(takers::<(&Buffer<f64>,)>(program), "bodies rays");
        assert_eq!(takers::<(&Buffer<ObviousBody>,)>(program), "reals");
        assert_eq!(takers::<(&Buffer<Triple>,)>(program), "reals");
        assert_eq!(
            takers::<(&Buffer<PaddedBody>,)>(program),
            "bodies points rays reals"
        );
        assert_eq!(takers::<(Local<PaddedBody>,)>(program), "tile");
        assert_eq!(takers::<(Local<ObviousBody>,)>(program), "");

        assert_eq!(
            program
                .kernel::<(&Buffer<f64>,)>("reals")
                .unwrap_err()
                .to_string(),
            "argument 0 of kernel `reals` is `global real* a`, but `&Buffer<f64>` is given: `real` is `float`"
        );
        let padding = ["has 32 bytes", "Rust type has 20", "padding", "cl_struct!"];
        assert_has(
            program
                .kernel::<(&Buffer<ObviousBody>,)>("bodies")
                .unwrap_err(),
            &padding,
        );
        assert_has(
            program.kernel::<(ObviousRay,)>("ray").unwrap_err(),
            &padding,
        );
        assert_has(
            program.kernel::<(Triple,)>("number").unwrap_err(),
            &["has 8 bytes", "has 12", "a field"],
        );
        assert_eq!(program.cache_status(), status);
    }
}

#[test]
fn ocls_uint8_is_refused_as_it_holds_bytes() {
    let (sandbox, source) = (Sandbox::new(), "kernel void k(global uint8 *a) {}");
    let program = sandbox
        .cl()
        .program()
        .source("k.cl", source)
        .build()
        .unwrap();
    assert_has(
        program.kernel::<(&Buffer<Uint8>,)>("k").unwrap_err(),
        &["by mistake"],
    );
}

#[test]
fn a_list_is_checked_like_a_tuple_whenever_it_changes() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    let source = "kernel void k(global int *out, local int *room, int n) { *out += n; }";
    let mut kernel = cl
        .program()
        .source("k.cl", source)
        .build()
        .unwrap()
        .kernel::<ArgList>("k")
        .unwrap();
    let (out, mut sequence) = (cl.zeros::<i32>(1).unwrap(), Sequence::new(cl.queue()));
    let start = || {
        let mut list = ArgList::new();
        list.push(&out).push(Local::<i32>::new(1));
        list
    };
    // SAFETY: it writes one item.
    unsafe {
        assert_has(
            kernel.launch(1, &ArgList::new()).unwrap_err(),
            &["takes 3", "0 are given"],
        );
        kernel.launch(1, start().push(1)).unwrap();
        let wrong = ["argument 2", "`int n`", "`f32`"];
        assert_has(kernel.launch(1, start().push(1f32)).unwrap_err(), &wrong);
        assert_has(
            sequence.push(&kernel, 1, start().push(1f32)).unwrap_err(),
            &wrong,
        );
        assert_has(kernel.launch(1, &start()).unwrap_err(), &["2 are given"]);
        sequence.push(&kernel, 1, start().push(20)).unwrap();
        sequence.replay().unwrap();
    }
    assert_eq!(out.to_vec().unwrap(), [21]);
}

#[test]
fn integers_of_spirv_take_either_sign() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    // SAFETY: the module is `spirv-as --target-env spv1.0` of the file beside it.
    let builder = unsafe { cl.program().spirv(include_bytes!("data/constant.spv")) };
    let takes_it = driver(&cl) == "intel" || cl.device().has_extension("cl_khr_il_program");
    for _ in [Miss, Hit] {
        let Some(program) = on_drivers(&cl, &[driver(&cl)][..takes_it.into()], builder.build())
        else {
            return;
        };
        let (mut out, mut kernel) = (
            cl.zeros(1).unwrap(),
            program.kernel::<(&mut Buffer<u32>,)>("k").unwrap(),
        );
        // SAFETY: it writes one item.
        unsafe { kernel.launch(1, (&mut out,)) }.unwrap();
        assert_eq!((out.to_vec().unwrap()[0], value(&cl, &program)), (5, 5));
    }
}

#[test]
fn a_refused_pointer_says_what_to_pass() {
    let sandbox = Sandbox::new();
    let source = "kernel void points(global float3 *a) {} kernel void flags(global bool *a) {}
        kernel void words(global uint *a) {} kernel void tile(local uint *a) {}
        typedef float3 point; kernel void named(global point *a) {}";
    let program = sandbox
        .cl()
        .program()
        .source("k.cl", source)
        .build()
        .unwrap();
    fn refusal<A: Args>(program: &Program, name: &str) -> String {
        program.kernel::<A>(name).err().unwrap().to_string()
    }
    let packed = refusal::<(&Buffer<f32>,)>(&program, "points");
    assert_has(packed, &["`Float3` or `Float4`", "vload3", "as_core()"]);
    assert_has(
        refusal::<(&Buffer<u32>,)>(&program, "flags"),
        &["`u8`", "as_core()"],
    );
    assert_has(refusal::<(&Buffer<u8>,)>(&program, "words"), &["as_core()"]);
    assert_has(refusal::<(Local<u8>,)>(&program, "tile"), &["LocalBytes"]);
    assert_eq!(
        takers::<(&oclkit::ocl::core::Mem,)>(&program),
        "flags named points words"
    );
    assert_eq!(takers::<(&Buffer<u8>,)>(&program), "flags named");
    assert_eq!(takers::<(LocalBytes,)>(&program), "tile");
}
