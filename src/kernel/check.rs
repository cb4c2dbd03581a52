//! Comparing a Rust tuple with a compiled kernel, once.

use ocl::core::Kernel;

use super::arg::{Describe, Expect};
use super::types::{Number, Type};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::memory::{SvmKind, require_svm};
use crate::signature::{Kind, Param, Signature};
use crate::sys;

/// Also returns the bytes of local memory that are left for arguments.
pub(super) fn check(
    kernel: &Kernel,
    signature: &Signature,
    device: &Device,
    expected: &[Describe],
) -> Result<usize> {
    if signature.params.len() != expected.len() {
        return Err(Error::ArgumentCount {
            kernel: signature.name.clone(),
            declared: signature.params.len(),
            given: expected.len(),
        });
    }
    let mut has_local = false;
    for (index, describe) in expected.iter().enumerate() {
        let (param, (expect, rust)) = (&signature.params[index], describe());
        has_local |= matches!(expect, Expect::Local(_));
        if !suits(expect, param) || !has_size(kernel, index as u32, expect, param) {
            return Err(Error::ArgumentType {
                kernel: signature.name.clone(),
                index,
                declared: param.to_string(),
                given: without_paths(rust),
            });
        }
        if let Expect::HostPointer(_) = expect {
            require_svm(device, SvmKind::System)?;
        }
    }
    let used = match has_local {
        true => sys::kernel::work_group(kernel, device.handle)?.local_memory,
        false => 0,
    };
    Ok(device.local_memory.saturating_sub(used) as usize)
}

/// Whether the names agree, as far as they can tell: a typedef could be anything.
fn suits(expect: Expect, param: &Param) -> bool {
    let name = param.type_name.trim_end_matches('*').trim_end();
    let declared = Number::parse(name);
    let is_struct = name.starts_with("struct ") || name.starts_with("union ");
    let is_handle = matches!(name, "sampler_t" | "queue_t");
    let points_to = |item: Type| match (declared, item.number) {
        // An array of vectors is an array of their scalars.
        (Some(a), Some(b)) => a.scalar == b.scalar && (a == b || a.width == 1 || b.width == 1),
        (None, Some(_)) => !is_struct || item.size == 1,
        (_, None) => true,
    };
    match (expect, param.kind) {
        (_, Kind::Unknown) => true,
        (Expect::Value(given), Kind::Value) | (Expect::Pipe(given), Kind::Pipe) => {
            match (declared, given.number) {
                (Some(declared), Some(given)) => declared == given,
                (Some(declared), None) => declared.size() == given.size,
                (None, given) => !(is_handle || is_struct && given.is_some()),
            }
        }
        (Expect::Pointer(item) | Expect::HostPointer(item), Kind::Global | Kind::Constant)
        | (Expect::Local(item), Kind::Local) => points_to(item),
        (Expect::Sampler, Kind::Value) => declared.is_none() && !is_struct && name != "queue_t",
        (Expect::Image, Kind::Image) => true,
        (Expect::Memory, kind) => !matches!(kind, Kind::Value | Kind::Local),
        _ => false,
    }
}

/// Asks the driver whether a struct or a typedef has the Rust type's size, by setting it to zeros.
fn has_size(kernel: &Kernel, index: u32, expect: Expect, param: &Param) -> bool {
    let size = match expect {
        _ if param.kind != Kind::Value || Number::parse(&param.type_name).is_some() => return true,
        Expect::Value(given) => given.size,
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
