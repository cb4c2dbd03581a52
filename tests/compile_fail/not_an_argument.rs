//! A type that no kernel takes.
fn make(program: &oclkit::Program) {
    program.kernel::<(bool,)>("k"); // E0277
}

fn main() {}
