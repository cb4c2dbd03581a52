//! A list of arguments that outlives what it borrows.
use oclkit::{ArgList, Kernel};

fn call(kernel: &mut Kernel<ArgList>, items: Vec<f32>) {
    let mut args = ArgList::new();
    args.push(items.as_slice());
    drop(items); // E0505
    unsafe { kernel.launch(1, &args) };
}

fn main() {}
