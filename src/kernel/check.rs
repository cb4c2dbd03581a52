//! Comparing a Rust tuple with a compiled kernel, once.

use ocl::core::Kernel;

use super::arg::{ArgKind, ArgType};
use super::info::KernelInfo;
use super::types::{Number, RustType};
use crate::error::{Error, Result};
use crate::memory::{SvmKind, require_svm};
use crate::signature::{Kind, Param};
use crate::sys;

pub(super) fn check(kernel: &Kernel, info: &KernelInfo, types: &[ArgType]) -> Result<()> {
    let signature = &info.signature;
    if signature.params.len() != types.len() {
        return Err(Error::ArgumentCount {
            kernel: signature.name.clone(),
            declared: signature.params.len(),
            given: types.len(),
        });
    }
    for (index, (param, describe)) in signature.params.iter().zip(types).enumerate() {
        let (kind, rust_name) = describe();
        if !suits(kind, param) || !has_size(kernel, index as u32, kind, param) {
            return Err(Error::ArgumentType {
                kernel: signature.name.clone(),
                index,
                declared: param.to_string(),
                given: without_paths(rust_name),
            });
        }
        if let ArgKind::HostPointer(_) = kind {
            require_svm(&info.limits.device, SvmKind::System)?;
        }
    }
    Ok(())
}

/// Whether the names agree, as far as they can tell: a typedef could be anything.
fn suits(kind: ArgKind, param: &Param) -> bool {
    let name = param.type_name.trim_end_matches('*').trim_end();
    let declared = Number::parse(name);
    let is_struct = name.starts_with("struct ") || name.starts_with("union ");
    let is_handle = matches!(name, "sampler_t" | "queue_t");
    let points_to = |item: RustType| match (declared, item.number) {
        // An array of vectors is an array of their scalars.
        (Some(a), Some(b)) => a.scalar == b.scalar && (a == b || a.width == 1 || b.width == 1),
        (None, Some(_)) => !is_struct || item.size == 1,
        (_, None) => true,
    };
    match (kind, param.kind) {
        (_, Kind::Unknown) => true,
        (ArgKind::Value(given), Kind::Value) | (ArgKind::Pipe(given), Kind::Pipe) => {
            match (declared, given.number) {
                (Some(declared), Some(given)) => declared == given,
                (Some(declared), None) => declared.size() == given.size,
                (None, given) => !(is_handle || is_struct && given.is_some()),
            }
        }
        (ArgKind::Pointer(item) | ArgKind::HostPointer(item), Kind::Global | Kind::Constant)
        | (ArgKind::Local(item), Kind::Local) => points_to(item),
        (ArgKind::Sampler, Kind::Value) => declared.is_none() && !is_struct && name != "queue_t",
        (ArgKind::Image, Kind::Image) => true,
        (ArgKind::Memory, declared) => !matches!(declared, Kind::Value | Kind::Local),
        _ => false,
    }
}

/// Asks the driver whether a struct or a typedef has the Rust type's size, by setting it to zeros.
fn has_size(kernel: &Kernel, index: u32, kind: ArgKind, param: &Param) -> bool {
    let size = match kind {
        _ if param.kind != Kind::Value || Number::parse(&param.type_name).is_some() => return true,
        ArgKind::Value(given) => given.size,
        _ => return true,
    };
    let zeros = vec![0u128; size.div_ceil(16).max(1)];
    // SAFETY: there are `size` bytes, and as a handle they are null.
    unsafe { sys::kernel::set_arg(kernel, index, size, zeros.as_ptr().cast()) }.is_ok()
}

/// `&ocl::standard::Buffer<f32>` as `&Buffer<f32>`.
fn without_paths(name: &str) -> String {
    let (mut short, mut word) = (String::new(), 0);
    for c in name.chars() {
        match c {
            ':' => short.truncate(word),
            _ => short.push(c),
        }
        if !c.is_alphanumeric() && c != '_' {
            word = short.len();
        }
    }
    short
}
