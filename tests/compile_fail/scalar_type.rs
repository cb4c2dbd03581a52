//! A scalar of another type.
use oclkit::{Kernel, ocl::Buffer};

fn call(kernel: &mut Kernel<(&mut Buffer<f32>, f32)>, x: &mut Buffer<f32>) {
    unsafe { kernel.launch(1, (x, 2.0f64)) }; // E0308
}

fn main() {}
