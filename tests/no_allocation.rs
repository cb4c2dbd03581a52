//! A launch allocates nothing.

mod common;

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use oclkit::ocl::Buffer;
use oclkit::{ArgList, Local, QueueOptions, Range, Sequence};

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise is the same.
        unsafe { System.dealloc(start, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn launches_allocate_nothing() {
    let sandbox = common::Sandbox::new();
    let cl = sandbox.cl();
    let source = "kernel void k(global int *x, local int *y, int z) { x[get_global_id(0)] = z; }";
    let program = cl.program().source("k.cl", source).build().unwrap();
    let mut kernel = program
        .kernel::<(&mut Buffer<i32>, Local<i32>, i32)>("k")
        .unwrap();
    let mut x = cl.zeros(8).unwrap();
    let before = ALLOCATIONS.get();
    for z in 0..10 {
        // SAFETY: each work-item writes its own item.
        unsafe {
            let events = [kernel.launch_event(8, (&mut x, Local::new(1), z)).unwrap()];
            let launch = kernel.on(cl.queue()).after(&events);
            launch
                .launch(Range::from(8).local(4), (&mut x, Local::new(1), z))
                .unwrap();
        }
    }
    assert!(before > 0 && ALLOCATIONS.get() == before);
    cl.finish().unwrap();
}

#[test]
fn lists_replays_and_other_queues_allocate_nothing() {
    let sandbox = common::Sandbox::new();
    let cl = sandbox.cl();
    let source = "kernel void k(global int *x, int z) { x[get_global_id(0)] = z; }";
    let program = cl.program().source("k.cl", source).build().unwrap();
    let mut kernel = program.kernel::<ArgList>("k").unwrap();
    let other = cl.new_queue(cl.device(), QueueOptions::new()).unwrap();
    let (x, mut args) = (cl.zeros::<i32>(8).unwrap(), ArgList::new());
    args.push(&x).push(1);
    let mut sequence = Sequence::new(cl.queue());
    sequence.push(&kernel, 8, &args).unwrap();
    let mut before = 0;
    for round in 0..10 {
        // The first round checks the list and records the sequence.
        if round == 1 {
            before = ALLOCATIONS.get();
        }
        // SAFETY: each work-item writes its own item.
        unsafe {
            kernel.launch(8, &args).unwrap();
            kernel.on(&other).launch(8, &args).unwrap();
            sequence.replay().unwrap();
        }
    }
    assert_eq!(ALLOCATIONS.get(), before);
    cl.finish().unwrap();
}
