//! SVM that the host is looking at.
use oclkit::{Kernel, Svm};

fn call(kernel: &mut Kernel<(&Svm<f32>,)>, svm: &mut Svm<f32>) {
    let view = svm.map();
    unsafe { kernel.launch(1, (svm,)) }; // E0502
    drop(view);
}

fn main() {}
