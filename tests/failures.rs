//! A command that fails is an error from whatever needed its result.

mod common;
mod queue_support;

use std::fs;
use std::path::Path;

use common::*;
use oclkit::ocl::enums::{ImageChannelDataType::SignedInt32, ImageChannelOrder::Rgba};
use oclkit::ocl::{Buffer, Event, Image};
use oclkit::{BufferExt, ImageExt, OpenCl, Result, Svm};
use queue_support::*;

const FAILED: i32 = -1000;

#[test]
fn every_transfer_reports_a_launch_that_failed() {
    type Step = fn(&Rig, &mut Buffer<i32>) -> Result<()>;
    let steps: [Step; 7] = [
        |_, x| x.to_vec().map(drop),
        |_, x| x.read_into(..1, &mut [0]),
        |_, x| x.write_from(..1, &[0]),
        |_, x| x.fill(..1, 0),
        // SAFETY: nothing else uses the buffer.
        |rig, x| unsafe { x.map_on(&rig.other, ..) }.map(drop),
        |rig, x| {
            x.start_read(&rig.other, .., vec![0; LEN], &[])?
                .wait()
                .map(drop)
        },
        |rig, _| rig.cl.finish(),
    ];
    let mut rig = Rig::new();
    for on_default in [true, false] {
        for (index, step) in steps.into_iter().enumerate() {
            for fails_first in [true, false] {
                // On rusticl 25.0, a queue that has met a failure fails ever after.
                if rig.cl.finish().is_err()
                    || rig
                        .other
                        .enqueue_marker::<&Event>(None)
                        .unwrap()
                        .wait_for()
                        .is_err()
                {
                    rig = Rig::new();
                }
                let queue = if on_default {
                    rig.cl.queue()
                } else {
                    &rig.other
                };
                let (mut x, gate, mut update) = (rig.ones(), rig.gate(), rig.update());
                // SAFETY: each work-item touches its own item.
                unsafe { update.on(queue).after(&gate.0).launch(LEN, (&x, 2, 3)) }.unwrap();
                let result = if fails_first {
                    gate.set(FAILED);
                    step(&rig, &mut x)
                } else {
                    gate.set_during(FAILED, || step(&rig, &mut x))
                };
                assert!(result.is_err(), "step {index}, {fails_first}");
            }
        }
    }
}

#[test]
fn images_and_svm_report_a_launch_that_failed() {
    let rig = Rig::new();
    let mut paint = rig.program.kernel::<(&mut Image<i32>,)>("paint").unwrap();
    let (mut image, gate) = (
        rig.cl.image([1, 1], Rgba, SignedInt32, &[0; 4]).unwrap(),
        rig.gate(),
    );
    // SAFETY: it writes the one pixel.
    unsafe { paint.after(&gate.0).launch(1, (&mut image,)) }.unwrap();
    assert!(gate.set_during(FAILED, || image.to_vec()).is_err());

    let rig = Rig::new();
    if let Some(mut svm) = unless_old_rusticl(&rig.cl, rig.cl.svm(&[1])) {
        let mut update = rig
            .program
            .kernel::<(&mut Svm<i32>, i32, i32)>("update")
            .unwrap();
        let gate = rig.gate();
        // SAFETY: it touches the one item.
        unsafe { update.after(&gate.0).launch(1, (&mut svm, 2, 3)) }.unwrap();
        assert!(gate.set_during(FAILED, || svm.map().is_err()));
    }
}

#[cfg(feature = "pyramid")]
#[test]
fn a_pyramid_reports_an_input_that_failed() {
    use oclkit::pyramid::{Cells, Pyramid};
    let rig = Rig::new();
    let (x, gate) = (rig.ones(), rig.gate());
    let mut pyramid = Pyramid::from_buffer(&rig.cl, &x, LEN, Cells::Flags).unwrap();
    assert_eq!(pyramid.total().unwrap(), LEN);
    // SAFETY: each work-item touches its own item.
    unsafe {
        rig.update()
            .on(&rig.other)
            .after(&gate.0)
            .launch(LEN, (&x, 0, 0))
    }
    .unwrap();
    let total = gate.set_during(FAILED, || pyramid.update(&x).and_then(|()| pyramid.total()));
    assert!(total.is_err());
}

#[test]
fn an_event_that_has_failed_stops_a_launch() {
    let rig = Rig::new();
    let (x, gate) = (rig.ones(), rig.gate());
    gate.set(FAILED);
    // SAFETY: each work-item touches its own item.
    assert!(unsafe { rig.update().after(&gate.0).launch(LEN, (&x, 2, 3)) }.is_err());
    assert!(x.start_read(&rig.other, .., vec![0; LEN], &gate.0).is_err());
    assert_eq!(x.to_vec().unwrap(), [1; LEN]);
}

/// PoCL 7.1 fails the launch's event and says no more. 3.1 aborts, and others have no such files.
#[test]
#[ignore = "needs PoCL 7.1: scripts/test"]
fn only_on_pocl7_a_kernel_that_cannot_be_loaded_is_an_error() {
    const TEST: &str = "only_on_pocl7_a_kernel_that_cannot_be_loaded_is_an_error";
    let Some(stage) = std::env::var_os("OCLKIT_TEST_STAGE") else {
        let sandbox = Sandbox::new();
        let folder = sandbox.path("pocl");
        for stage in ["whole", "damaged"] {
            let variables = [
                ("POCL_CACHE_DIR", folder.to_str().unwrap()),
                ("OCLKIT_TEST_STAGE", stage),
            ];
            in_own_process(TEST, &variables);
            assert!(empty_libraries(&folder) > 0);
        }
        return;
    };
    let cl = OpenCl::builder()
        .cache_mode(oclkit::CacheMode::Off)
        .build()
        .unwrap();
    let program = cl.program().source("queues.cl", SOURCE).build().unwrap();
    let (mut update, x): (Update, _) = (program.kernel("update").unwrap(), cl.zeros(LEN).unwrap());
    for round in 1..4 {
        // SAFETY: each work-item touches its own item.
        unsafe { update.launch(LEN, (&x, 1, 1)) }.unwrap();
        cl.queue().finish().unwrap();
        assert_eq!(
            x.to_vec().ok(),
            (stage == "whole").then(|| vec![round; LEN])
        );
    }
}

fn empty_libraries(path: &Path) -> usize {
    if path.extension().is_some_and(|it| it == "so") {
        fs::write(path, "").unwrap();
        return 1;
    }
    let entries = fs::read_dir(path).into_iter().flatten();
    entries
        .map(|entry| empty_libraries(&entry.unwrap().path()))
        .sum()
}

/// This driver compiles a kernel only when it is made, and aborts on the unused one.
#[test]
#[ignore = "needs rusticl 22.3: scripts/test"]
fn only_on_rusticl_a_kernel_that_is_never_used_is_never_made() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    let unused = "global int count;\nkernel void unused(global int *out) { *out = count++; }\n";
    let file = sandbox.write("k.cl", unused.to_owned() + &kernel_of("5"));
    for status in [oclkit::CacheStatus::Miss, oclkit::CacheStatus::Hit] {
        let program = cl
            .program()
            .file(&file)
            .options("-cl-std=CL2.0")
            .build()
            .unwrap();
        assert_eq!((value(&cl, &program), program.cache_status()), (5, status));
        program.dump(sandbox.path("out")).unwrap();
    }
    #[cfg(feature = "cli")]
    exits(
        0,
        &mut sandbox.oclkit(&["build", "k.cl", "--options=-cl-std=CL2.0 -w"]),
    );
}
