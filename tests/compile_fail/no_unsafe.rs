//! A launch outside `unsafe`.
use oclkit::{Kernel, ocl::Buffer};

fn call(kernel: &mut Kernel<(&mut Buffer<f32>, f32)>, x: &mut Buffer<f32>) {
    kernel.launch(1, (x, 2.0)); // E0133
}

fn main() {}
