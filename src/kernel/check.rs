//! Comparing Rust types with what a compiled kernel takes.

use ocl::core::Kernel;

use super::arg::{ArgKind, ArgType};
use super::info::KernelInfo;
use super::types::{Number, RustType};
use crate::error::{Error, Result};
use crate::memory::{SvmKind, require_svm};
use crate::signature::{Kind, Param, Signature};
use crate::sys;

/// Checks the types against what the kernel takes on each of its program's devices.
pub(super) fn check(kernel: &Kernel, info: &KernelInfo, types: &[ArgType]) -> Result<()> {
    check_against(kernel, info, &info.signature, types)?;
    for (device, signature) in &info.other_signatures {
        let mut result = check_against(kernel, info, signature, types);
        if let Err(Error::ArgumentType { explanation, .. }) = &mut result {
            let cause = explanation.take().map(|it| format!(", {it}"));
            *explanation = Some(format!("on {device}{}", cause.unwrap_or_default()));
        }
        result?;
    }
    Ok(())
}

fn check_against(
    kernel: &Kernel,
    info: &KernelInfo,
    signature: &Signature,
    types: &[ArgType],
) -> Result<()> {
    if signature.params.len() != types.len() {
        return Err(Error::ArgumentCount {
            kernel: signature.name.clone(),
            declared: signature.params.len(),
            given: types.len(),
        });
    }
    for (index, (param, describe)) in signature.params.iter().zip(types).enumerate() {
        let ((kind, rust_name), declared) = (describe(), Declared::new(param, info.is_spirv));
        if !declared.takes(kind) || !driver_takes_size(kernel, info, index, &declared, kind) {
            return Err(Error::ArgumentType {
                kernel: signature.name.clone(),
                index,
                declared: param.to_string(),
                given: without_paths(rust_name),
                explanation: declared.explain(kind),
            });
        }
        if let ArgKind::HostPointer(_) = kind {
            require_svm(&info.limits.device, SvmKind::System)?;
        }
    }
    Ok(())
}

/// All that is known of a parameter's type, or of the type that it points to.
struct Declared<'a> {
    kind: Kind,
    name: &'a str,
    /// The scalar or vector that it is, through any typedef.
    number: Option<Number>,
    /// The size and the alignment of a typedef or a struct, if the compiler has told them.
    layout: Option<(usize, usize)>,
    /// SPIR-V's integers have no sign, and drivers make one up.
    is_signless: bool,
}

impl<'a> Declared<'a> {
    fn new(param: &'a Param, is_signless: bool) -> Self {
        let name = param.type_name.trim_end_matches('*').trim_end();
        let resolved = param.resolved.as_ref();
        Self {
            kind: param.kind,
            name,
            number: Number::parse(resolved.and_then(|it| it.number.as_deref()).unwrap_or(name)),
            layout: resolved.map(|it| (it.size as usize, it.align as usize)),
            is_signless,
        }
    }

    /// Whether the type may be right. What cannot be told is accepted.
    fn takes(&self, given: ArgKind) -> bool {
        match (given, self.kind) {
            (_, Kind::Unknown)
            | (ArgKind::Image, Kind::Image)
            | (ArgKind::LocalBytes, Kind::Local) => true,
            (ArgKind::Value(given), Kind::Value) | (ArgKind::Pipe(given), Kind::Pipe) => {
                self.is(given)
            }
            (
                ArgKind::Pointer(item) | ArgKind::HostPointer(item),
                Kind::Global | Kind::Constant,
            )
            | (ArgKind::Local(item), Kind::Local) => self.can_point_to(item),
            (ArgKind::Sampler, Kind::Value) => {
                self.number.is_none() && !self.has_struct_keyword() && self.name != "queue_t"
            }
            (ArgKind::Memory, kind) => !matches!(kind, Kind::Value | Kind::Local),
            _ => false,
        }
    }

    fn is(&self, given: RustType) -> bool {
        match (self.number, given.number) {
            (Some(own), Some(given)) => self.same_scalar(own, given) && own.width == given.width,
            (Some(own), None) => own.size() == given.size,
            (None, _) if matches!(self.name, "sampler_t" | "queue_t") => false,
            (None, Some(_)) if self.has_struct_keyword() => false,
            (None, _) => self.layout.is_none_or(|(size, _)| size == given.size),
        }
    }

    fn can_point_to(&self, item: RustType) -> bool {
        // Bytes are raw storage for any type that the source defines.
        if item.size == 1 && Number::parse(self.name).is_none() {
            return true;
        }
        // Vectors of three lie as far apart as vectors of four, so packed triples do not fit.
        if let Some(own @ Number { width: 3, .. }) = self.number {
            return match item.number {
                Some(given) => self.same_scalar(own, given) && matches!(given.width, 3 | 4),
                None => item.size.is_multiple_of(own.size()),
            };
        }
        let tiles = |size: usize| size.is_multiple_of(item.size) || item.size.is_multiple_of(size);
        match (self.number, self.layout, item.number) {
            // An array of vectors is an array of their scalars.
            (Some(own), _, Some(given)) => {
                self.same_scalar(own, given)
                    && (own.width == given.width || own.width == 1 || given.width == 1)
            }
            (Some(own), _, None) => own.width == 1 || tiles(own.size()),
            (None, Some((size, _)), None) => size == item.size,
            // An array of structs is an array of their scalars too. A struct that holds a
            // `double` is aligned like one, unless it is packed.
            (None, Some((size, align)), Some(given)) => {
                tiles(size)
                    && size.is_multiple_of(given.scalar_size())
                    && (given.scalar != "double" || align == 1 || align >= 8)
            }
            (None, None, Some(_)) => !self.has_struct_keyword(),
            (None, None, None) => true,
        }
    }

    fn same_scalar(&self, own: Number, given: Number) -> bool {
        let signed = |number: Number| number.scalar.trim_start_matches('u');
        own.scalar == given.scalar || self.is_signless && signed(own) == signed(given)
    }

    fn has_struct_keyword(&self) -> bool {
        self.name.starts_with("struct ") || self.name.starts_with("union ")
    }

    /// What the two names do not show: what a typedef stands for, or the sizes and a likely cause.
    fn explain(&self, given: ArgKind) -> Option<String> {
        match (given, self.kind) {
            (ArgKind::Value(it), Kind::Value) | (ArgKind::Pipe(it), Kind::Pipe) => self.compare(it),
            (ArgKind::Local(item), Kind::Local) => self.explain_item(item, "a `LocalBytes`"),
            (ArgKind::Pointer(item), Kind::Global | Kind::Constant) => self.explain_item(
                item,
                "the buffer's `as_core()`, which is a `&ocl::core::Mem`",
            ),
            (ArgKind::HostPointer(item), Kind::Global | Kind::Constant) => self.compare(item),
            _ => None,
        }
    }

    /// Explains a pointer's wrong item type. `untyped` is the argument that suits any such pointer.
    fn explain_item(&self, item: RustType, untyped: &str) -> Option<String> {
        let cause = match self.number {
            Some(own @ Number { width: 3, scalar }) => {
                let rust = scalar[..1].to_uppercase() + &scalar[1..];
                format!(
                    "a `{own}` takes the room of four numbers. Use items of `{rust}3` or `{rust}4`, \
                     or keep packed triples and read them from a `{scalar}*` with `vload3`"
                )
            }
            None if self.name == "bool" => "a `bool` is one byte here, so use items of `u8`".into(),
            Some(own) if item.size == 1 => format!("bytes are not taken for a `{own}`"),
            _ => return self.compare(item),
        };
        Some(format!("{cause}. To skip the check, pass {untyped}"))
    }

    fn compare(&self, given: RustType) -> Option<String> {
        let (name, rust_size) = (self.name, given.size);
        let (size, align) = match (self.number, given.number) {
            (Some(own), Some(given))
                if own.to_string() == "uint8" && given.to_string() == "char8" =>
            {
                return Some(
                    "`ocl`'s `Uint8` holds `i8`s by mistake; use a struct of `[u32; 8]`".into(),
                );
            }
            (Some(number), Some(_)) => {
                return self.layout.map(|_| format!("`{name}` is `{number}`"));
            }
            (Some(number), None) => (number.size(), number.size()),
            (None, _) => self.layout?,
        };
        let cause = if given.number.is_some() {
            "It needs a Rust struct with the same fields"
        } else if align > given.align && size > rust_size {
            "Most likely padding is missing: OpenCL aligns a vector to its size, and gives one of \
             three the room of four. `oclkit::cl_struct!` lays a struct out for both"
        } else {
            "Most likely a field is missing or has another type, or `#[repr(C)]` is missing"
        };
        Some(format!(
            "`{name}` has {size} bytes on the device, and the Rust type has {rust_size}. {cause}"
        ))
    }
}

/// Where the compiler has not told a value's size, some drivers check it when it is set.
fn driver_takes_size(
    kernel: &Kernel,
    info: &KernelInfo,
    index: usize,
    declared: &Declared,
    given: ArgKind,
) -> bool {
    let is_unknown =
        declared.kind == Kind::Value && declared.number.is_none() && declared.layout.is_none();
    let (true, ArgKind::Value(RustType { size, .. })) = (is_unknown, given) else {
        return true;
    };
    // Other threads may have handles to the kernel itself, so a copy is tried.
    let Ok(copy) = info.sibling(kernel) else {
        return true;
    };
    let zeros = vec![0u128; size.div_ceil(16).max(1)];
    // SAFETY: there are `size` bytes, and as a handle they are null.
    unsafe { sys::kernel::set_arg(&copy, index as u32, size, zeros.as_ptr().cast()) }.is_ok()
}

/// `&ocl::standard::Buffer<f32>` as `&Buffer<f32>`.
fn without_paths(name: &str) -> String {
    let is_separator = |c: char| !c.is_alphanumeric() && c != '_' && c != ':';
    let pieces = name.split_inclusive(is_separator);
    pieces
        .filter_map(|piece| piece.rsplit("::").next())
        .collect()
}
