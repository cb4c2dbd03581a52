//! A launch that breaks a rule is an error with the kernel, the numbers and the rule.

mod common;
mod queue_support;

use common::*;
use oclkit::ocl::Buffer;
use oclkit::{BufferExt, Kernel, Local, OpenCl, Program, Range, Sequence};
use queue_support::is_old_rusticl;

type Writer = Kernel<(&'static mut Buffer<i32>,)>;

fn build(source: &str) -> (OpenCl, Program, Sandbox) {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    let program = cl.program().source("k.cl", source).build().unwrap();
    (cl, program, sandbox)
}

/// The words in which both a launch and a sequence refuse the range.
#[track_caller]
fn refusal(cl: &OpenCl, kernel: &mut Writer, range: impl Into<Range>) -> String {
    let (range, mut out, mut sequence) = (
        range.into(),
        cl.zeros(1).unwrap(),
        Sequence::new(cl.queue()),
    );
    // SAFETY: the kernels that are refused here write at most one item.
    unsafe {
        let launched = kernel.launch(range, (&mut out,)).unwrap_err().to_string();
        let replayed = sequence
            .push(kernel, range, (&mut out,))
            .and_then(|()| sequence.replay());
        assert_eq!(replayed.unwrap_err().to_string(), launched);
        launched
    }
}

fn with_local(ints: u64) -> String {
    format!(
        "kernel void k(global int *out) {{ volatile local int t[{ints}];
            t[*out] = 3; barrier(CLK_LOCAL_MEM_FENCE); *out = t[0]; }}"
    )
}

#[test]
fn local_memory_beyond_the_devices() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    let (device, max) = (cl.device(), cl.device().local_memory);
    let build = |ints| cl.program().source("k.cl", with_local(ints)).build();
    let fits = build(max / 4 - 16).unwrap();
    assert_eq!(
        (
            value(&cl, &fits),
            fits.unlaunchable_reason("k", device).unwrap()
        ),
        (3, None)
    );
    for ints in [max / 4 + 64, 1 << 20] {
        let program = match build(ints) {
            // NVIDIA's compiler refuses what none of its cards has.
            Err(error) if driver(&cl) == "nvidia" => {
                assert_has(error, &["shared"]);
                continue;
            }
            program => program.unwrap(),
        };
        let words = refusal(&cl, &mut program.kernel("k").unwrap(), 1);
        assert_has(
            &words,
            &[
                "`k`",
                // NVIDIA counts a few bytes of its own.
                &(4 * ints / 100).to_string(),
                "bytes of local",
                &max.to_string(),
            ],
        );
        assert_eq!(
            program.unlaunchable_reason("k", device).unwrap(),
            Some(words)
        );
    }
}

#[test]
fn local_arguments_count_together() {
    let (cl, program, _sandbox) = build("kernel void k(local char *a, local char *b) {}");
    let mut kernel = program.kernel::<(Local<i8>, Local<i8>)>("k").unwrap();
    let max = cl.device().local_memory as usize;
    let half = Local::new(max / 2 + 1);
    let words = [
        "argument 1 of kernel `k`",
        &(max + 2).to_string(),
        &max.to_string(),
    ];
    // SAFETY: the kernel is empty.
    assert_has(
        unsafe { kernel.launch(1, (half, half)) }.unwrap_err(),
        &words,
    );
    assert_has(
        Sequence::new(cl.queue())
            .push(&kernel, 1, (half, half))
            .unwrap_err(),
        &words,
    );
}

/// Only llvmpipe both tells a kernel's private memory and dies of it.
#[test]
fn private_memory_that_would_kill_the_driver() {
    let (cl, program, _sandbox) = build(
        "kernel void k(global int *out) { volatile int t[1 << 18]; t[*out] = 3; *out = t[0]; }",
    );
    if driver(&cl) == "rusticl" {
        let words = refusal(&cl, &mut program.kernel("k").unwrap(), 1);
        assert_has(words, &["1048576 bytes of private memory"]);
    } else {
        assert_eq!(program.unlaunchable_reason("k", cl.device()).unwrap(), None);
    }
}

#[test]
fn sizes_that_break_a_rule() {
    let (cl, program, _sandbox) = build("kernel void k(global int *out) { *out = 1; }");
    let (mut kernel, max) = (
        program.kernel("k").unwrap(),
        cl.device().max_work_group_size,
    );
    let mut refused = |range: Range, words: &[&str]| {
        let refusal = refusal(&cl, &mut kernel, range);
        assert_has(&refusal, &["kernel `k`"]);
        assert_has(&refusal, words);
    };
    refused(
        Range::from([8, 100]).local([2, 8]),
        &[
            "[8, 100] in groups of [2, 8]",
            "8 does not divide 100",
            "104",
        ],
    );
    refused(
        Range::from([max, 2]).local([max, 2]),
        &[&format!(
            "{} work-items, and the device allows {max}",
            2 * max
        )],
    );
    refused(Range::from([1u64 << 32; 2]), &["cannot be counted"]);
    refused(
        Range::from(usize::MAX).local(2).round_up(),
        &["cannot be counted"],
    );
    if driver(&cl) == "pocl" || is_old_rusticl(&cl) {
        refused(
            Range::from(1u64 << 33).local(1),
            &["8589934592", "at most 4294967295"],
        );
    }
}

#[test]
fn a_required_size_is_used_unasked_and_a_range_rounds_up() {
    let (cl, program, _sandbox) = build(
        "kernel __attribute__((reqd_work_group_size(4, 2, 1))) void tiles(global int *out) {
            *out = get_global_size(0) * 1000 + get_global_size(1) * 100 + get_local_size(0) * 10 + get_local_size(1); }
        kernel void any(global int *out) { *out = get_global_size(0); }",
    );
    let (mut tiles, mut any): (Writer, Writer) = (
        program.kernel("tiles").unwrap(),
        program.kernel("any").unwrap(),
    );
    let written = |kernel: &mut Writer, range: Range| {
        let mut out = cl.zeros(1).unwrap();
        // SAFETY: all work-items write the same value.
        unsafe { kernel.launch(range, (&mut out,)) }.unwrap();
        out.to_vec().unwrap()[0]
    };
    assert_eq!(written(&mut tiles, [8, 2].into()), 8242);
    assert_eq!(written(&mut tiles, Range::from([5, 3]).round_up()), 8442);
    assert_eq!(written(&mut any, Range::from(17).round_up().local(8)), 24);
    assert_eq!(written(&mut any, Range::from(17).round_up()), 17);
    assert_eq!(written(&mut any, Range::from(0).local(8).round_up()), 0);
    let required = "`reqd_work_group_size` is [4, 2, 1]";
    assert_has(
        refusal(&cl, &mut tiles, Range::from([8, 2]).local([2, 2])),
        &["`tiles`", "[2, 2]", required],
    );
    assert_has(refusal(&cl, &mut tiles, 8), &[required]);
    assert_has(refusal(&cl, &mut tiles, [5, 2]), &["4 does not divide 5"]);
}

#[test]
fn a_required_size_beyond_the_devices() {
    let (cl, program, _sandbox) = build(
        "kernel __attribute__((reqd_work_group_size(256, 64, 1))) void k(global int *out) {}",
    );
    let reason = program
        .unlaunchable_reason("k", cl.device())
        .unwrap()
        .unwrap();
    assert_has(
        &reason,
        &[
            "16384 work-items",
            &cl.device().max_work_group_size.to_string(),
        ],
    );
    assert_eq!(
        refusal(&cl, &mut program.kernel("k").unwrap(), [256, 64]),
        reason
    );
}
