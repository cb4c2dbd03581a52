//! A vector in a struct that is not aligned as OpenCL C aligns it.
fn field<T: oclkit::Field>() {}

fn main() {
    field::<oclkit::ocl::prm::Float4>(); // E0277
}
