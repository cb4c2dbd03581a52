//! Too few arguments.
use oclkit::{Kernel, ocl::Buffer};

fn call(kernel: &mut Kernel<(&mut Buffer<f32>, f32)>, x: &mut Buffer<f32>) {
    unsafe { kernel.launch(1, (x,)) }; // E0308
}

fn main() {}
