//! Buffers, SVM, and the features of OpenCL 2 programs.

mod common;
mod queue_support;

use common::*;
use oclkit::CacheStatus::{Hit, Miss};
use oclkit::ocl::{Buffer, OclPrm};
use oclkit::{BufferExt, OpenCl, Pipe, Program, Svm};
use queue_support::{is_old_rusticl, unless_old_rusticl};

#[test]
fn transfers_check_their_lengths() {
    let cl = OpenCl::new().unwrap();
    let mut buffer = cl.upload(&[1u16, 2, 3, 4, 5, 6]).unwrap();
    buffer.write_from(1..3, &[20, 30]).unwrap();
    buffer.fill(4.., 9).unwrap();
    buffer
        .fill(6..6, 0)
        .and(buffer.write_from(0..0, &[]))
        .unwrap();
    // SAFETY: the queue is idle, and the buffer has no clone.
    let mut mapped = unsafe { buffer.map_on(cl.queue(), 2..=3) }.unwrap();
    assert_eq!(*mapped, [30, 4]);
    mapped[1] = 40;
    drop(mapped);
    let mut two = [0; 2];
    buffer.read_into(3..5, &mut two).unwrap();
    assert_eq!(
        (two, buffer.to_vec().unwrap()),
        ([40, 9], vec![1, 20, 30, 40, 9, 9])
    );

    assert_has(
        buffer.read_into(.., &mut two).unwrap_err(),
        &["6 items", "slice has 2"],
    );
    assert_has(
        buffer.write_from(5..7, &two).unwrap_err(),
        &["5..7", "6 items"],
    );
    assert_has(
        buffer.fill(..=usize::MAX, 0).unwrap_err(),
        &["not in a buffer"],
    );
    assert_has(cl.upload::<u8>(&[]).unwrap_err(), &["zero bytes"]);
    assert_has(cl.zeros::<f64>(usize::MAX / 4).unwrap_err(), &["more than"]);
    let orphan = Buffer::<u8>::builder()
        .context(cl.context())
        .len(1)
        .build()
        .unwrap();
    assert_has(orphan.to_vec().unwrap_err(), &["no default queue"]);
}

#[test]
fn items_of_any_size_can_fill_a_buffer() {
    #[derive(Clone, Copy, Debug, Default, PartialEq)]
    struct Rgb([u8; 3]);
    // SAFETY: it is plain bytes.
    unsafe impl OclPrm for Rgb {}
    let mut buffer = OpenCl::new().unwrap().zeros(2_000_000).unwrap();
    buffer.fill(1..1_999_999, Rgb([1, 2, 3])).unwrap();
    let items = buffer.to_vec().unwrap();
    assert_eq!([items[0], items[1_999_999]], [Rgb::default(); 2]);
    assert!(items[1..1_999_999].iter().all(|item| item.0 == [1, 2, 3]));
}

#[test]
fn images_check_their_lengths() {
    use oclkit::ImageExt;
    use oclkit::ocl::enums::{ImageChannelDataType::UnsignedInt8, ImageChannelOrder::Rgba};
    let (cl, bytes) = (OpenCl::new().unwrap(), Vec::from_iter(0..48u8));
    assert_eq!(
        cl.image([4, 3], Rgba, UnsignedInt8, &bytes)
            .unwrap()
            .to_vec()
            .unwrap(),
        bytes
    );
    assert_eq!(
        cl.image([2, 3, 2], Rgba, UnsignedInt8, &bytes)
            .unwrap()
            .to_vec()
            .unwrap(),
        bytes
    );
    let short = cl.image([4, 4], Rgba, UnsignedInt8, &bytes);
    assert_has(
        short.unwrap_err(),
        &["48 items", "[4, 4] pixels of 4 bytes"],
    );
    assert!(cl.image([2, 1], Rgba, UnsignedInt8, &[0u64]).is_err());
}

const POINTERS: &str = "
kernel void twice(global int *x) { x[get_global_id(0)] *= 2; }
kernel void follow(global const ulong *addresses) { *(global int *)addresses[get_global_id(0)] += 1; }";

#[test]
fn svm_coarse_fine_and_system_wide() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    let program = cl.program().source("svm.cl", POINTERS).build().unwrap();
    let mut twice = program.kernel::<(&mut Svm<i32>,)>("twice").unwrap();
    let mut follow = program.kernel::<(&Svm<u64>,)>("follow").unwrap();
    let coarse = unless_old_rusticl(&cl, cl.svm(&[1, 2, 3]));
    let new_rusticl = if is_old_rusticl(&cl) { "" } else { "rusticl" };
    let fine = on_drivers(
        &cl,
        &["pocl", "intel", new_rusticl],
        cl.svm_fine(&[1, 2, 3]),
    );
    for mut x in coarse.into_iter().chain(fine) {
        x.map().unwrap()[2] = 30;
        let addresses = cl
            .svm(&[0, 2].map(|at| x.as_ptr().wrapping_add(at) as u64))
            .unwrap();
        follow.set_svm_pointers(&[x.as_ptr()]).unwrap();
        // SAFETY: each work-item touches its own item of `x`, which outlives the launches.
        unsafe {
            twice
                .launch(x.len(), (&mut x,))
                .and(follow.launch(2, (&addresses,)))
        }
        .unwrap();
        assert_eq!(*x.map().unwrap(), [3, 4, 61]);
    }

    let old_pocl = cl.device().driver_version.as_str() < "6";
    let have = &["intel", new_rusticl, if old_pocl { "" } else { "pocl" }];
    if let Some(mut twice) = on_drivers(&cl, have, program.kernel::<(&mut [i32],)>("twice")) {
        let mut x = vec![1, 2, 3];
        // SAFETY: each work-item touches its own item, and the vector waits for them.
        unsafe { twice.launch_event(3, (&mut x,)) }
            .unwrap()
            .wait_for()
            .unwrap();
        assert_eq!(x, [2, 4, 6]);
    }
}

/// Runs a test on the program cold, then from the cache.
fn twice(cl: &OpenCl, standard: &str, source: &str, test: impl Fn(&Program)) {
    for status in [Miss, Hit] {
        let program = cl
            .program()
            .source("k.cl", source)
            .options(standard)
            .build()
            .unwrap();
        test(&program);
        assert_eq!(program.cache_status(), status);
    }
}

#[test]
fn program_scope_globals_keep_their_values() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    let source = format!("global int count = 5;\n{}", kernel_of("++count"));
    let (name, version) = (driver(&cl), cl.device().driver_version.as_str());
    if !(name == "intel" || name == "nvidia" || name == "pocl" && version >= "4") {
        let refused = cl
            .program()
            .source("k.cl", source)
            .options("-cl-std=CL3.0")
            .build();
        return assert_has(refused.unwrap_err(), &["k.cl:1", "program scope variable"]);
    }
    let standard = if name == "nvidia" {
        "-cl-std=CL2.0"
    } else {
        "-cl-std=CL3.0"
    };
    twice(&cl, standard, &source, |program| {
        assert_eq!([value(&cl, program), value(&cl, program)], [6, 7])
    });
}

#[test]
fn pipes_carry_packets_between_kernels() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    if on_drivers(&cl, &["intel"], cl.pipe::<i32>(16)).is_none() {
        return;
    }
    let source = "kernel void put(write_only pipe int p) { int x = get_global_id(0); write_pipe(p, &x); }
        kernel void sum(read_only pipe int p, global int *out) { int x; while (!read_pipe(p, &x)) *out += x; }";
    twice(&cl, "-cl-std=CL2.0", source, |program| {
        assert_has(
            program.kernel::<(&Pipe<f32>,)>("put").unwrap_err(),
            &["pipe int p"],
        );
        assert!(program.kernel::<(&Buffer<i32>,)>("put").is_err());
        // Intel's pipes carry nothing more once a reader has found them empty.
        let (pipe, mut out) = (cl.pipe(16).unwrap(), cl.zeros(1).unwrap());
        let mut sum = program
            .kernel::<(&Pipe<i32>, &mut Buffer<i32>)>("sum")
            .unwrap();
        // SAFETY: pipes check themselves, and `sum` writes one item.
        unsafe {
            program
                .kernel::<(&Pipe<i32>,)>("put")
                .unwrap()
                .launch(10, (&pipe,))
                .unwrap();
            sum.launch(1, (&pipe, &mut out)).unwrap();
        }
        assert_eq!(out.to_vec().unwrap(), [45]);
    });
}

#[test]
fn a_kernel_enqueues_a_child() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    let Some(_queue) = on_drivers(&cl, &["intel"], cl.device_queue(cl.device())) else {
        return;
    };
    let source = "kernel void k(global int *out) { enqueue_kernel(get_default_queue(),
        CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(9), ^{ atomic_inc(out); }); }";
    twice(&cl, "-cl-std=CL2.0", source, |program| {
        assert_eq!(value(&cl, program), 9)
    });
}
