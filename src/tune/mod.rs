//! Finds the fastest variant of a kernel, and remembers it.
//!
//! ```
//! use oclkit::{BufferExt, OpenCl, ocl::Buffer};
//!
//! let cl = OpenCl::new()?;
//! let source = "kernel void fill(global int *x) {
//!     for (int i = 0; i < EACH; i++) x[get_global_id(0) * EACH + i] = 7;
//! }";
//! let x = cl.zeros(4096)?;
//! let tuned = (cl.program().source("fill.cl", source))
//!     .tune::<(&Buffer<i32>,)>("fill")
//!     .define("EACH", [1, 4])
//!     .work_groups([16, 64])
//!     .run(
//!         // SAFETY: each work-item writes its own items.
//!         |fill, variant| unsafe { fill.launch(variant.range(4096 / variant.int("EACH")?), (&x,)) },
//!         |launch| {
//!             x.clone().fill(.., 0)?;
//!             launch()?;
//!             Ok(x.to_vec()? == [7; 4096])
//!         },
//!     )?;
//! println!("{} won:\n{}", tuned.variant, tuned.table);
//! # Ok::<(), oclkit::Error>(())
//! ```

mod memory;
mod search;
mod table;
mod tuner;
mod variant;

pub use table::{Outcome, Row, Table};
pub use tuner::{Tuned, Tuner};
pub use variant::Variant;
