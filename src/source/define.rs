//! Defines. They go into the text, because drivers mangle them in an option string.

use super::lex::{is_one_line, is_word};
use crate::error::{Error, Result};

/// A value for [`define`](crate::ProgramBuilder::define).
///
/// Numbers arrive exactly. A string is source text, such as `unsigned int`;
/// [`Quoted`] makes it a string literal.
pub trait DefineValue {
    /// The macro's replacement, in OpenCL C.
    fn to_source(&self) -> String;
}

/// A [`DefineValue`] that reaches the kernel as a string literal, whatever it holds.
#[derive(Clone, Copy, Debug)]
pub struct Quoted<T>(pub T);

impl<T: AsRef<str>> DefineValue for Quoted<T> {
    fn to_source(&self) -> String {
        quote(self.0.as_ref())
    }
}

impl<T: DefineValue + ?Sized> DefineValue for &T {
    fn to_source(&self) -> String {
        (**self).to_source()
    }
}

impl DefineValue for str {
    fn to_source(&self) -> String {
        self.into()
    }
}

impl DefineValue for String {
    fn to_source(&self) -> String {
        self.clone()
    }
}

impl DefineValue for bool {
    fn to_source(&self) -> String {
        u8::from(*self).to_string()
    }
}

macro_rules! integers {
    ($($type:ty)*) => {$(
        impl DefineValue for $type {
            fn to_source(&self) -> String {
                // No suffix where none is needed, so that `float##N` works.
                match *self as i128 {
                    n if n > i64::MAX.into() => format!("{n}UL"),
                    n if n == i32::MIN.into() || n == i64::MIN.into() => format!("({}-1)", n + 1),
                    n if n < 0 => format!("({n})"),
                    n => n.to_string(),
                }
            }
        }
    )*};
}
integers!(i8 u8 i16 u16 i32 u32 i64 u64 isize usize);

macro_rules! floats {
    ($($type:ty, $name:literal, $suffix:literal;)*) => {$(
        impl DefineValue for $type {
            fn to_source(&self) -> String {
                let sign = if self.is_sign_negative() { "-" } else { "" };
                match self.abs() {
                    x if x.is_nan() => format!("({sign}({})NAN)", $name),
                    x if x.is_infinite() => format!("({sign}({})INFINITY)", $name),
                    // Rust writes the fewest digits that read back as the same bits.
                    x => format!("({sign}{x:e}{})", $suffix),
                }
            }
        }
    )*};
}
floats!(f32, "float", "f"; f64, "double", "";);

/// Writes a C string literal.
pub(super) fn quote(text: &str) -> String {
    let mut literal = String::from('"');
    for byte in text.bytes() {
        match byte {
            b' '..=b'~' if !b"\"\\?".contains(&byte) => literal.push(byte.into()),
            _ => literal += &format!("\\{byte:03o}"),
        }
    }
    literal + "\""
}

#[derive(Clone, Default)]
pub(crate) struct Defines {
    /// Each macro's name, with any parameters, and its value; or no value, to undefine it.
    macros: Vec<(String, Option<String>)>,
    /// Whether they replace OpenCL C's own constants. Most drivers define those after `-D`.
    pub replace_constants: bool,
}

impl Defines {
    /// Replaces any earlier value of the same macro.
    pub fn set(&mut self, name: &str, value: Option<String>) {
        self.macros.retain(|(other, _)| bare(other) != bare(name));
        self.macros.push((name.into(), value));
    }

    fn yields_to_driver(&self, name: &str) -> bool {
        !self.replace_constants && is_standard(bare(name))
    }

    pub(super) fn text(&self) -> Result<String> {
        let mut text = String::new();
        for (name, value) in &self.macros {
            let refuse = |problem| Err(Error::Invalid(format!("define {name:?}: {problem}")));
            let line = match value {
                _ if !is_macro_name(name) => return refuse("the name is not an identifier"),
                Some(value) => format!("#define {name} {value}"),
                None => format!("#undef {name}"),
            };
            if !is_one_line(&line) {
                return refuse(
                    "its value must be one line, with no open comment or final backslash",
                );
            }
            text += &match (self.yields_to_driver(name), value) {
                (false, _) => line + "\n",
                (true, Some(_)) => format!("#ifndef {}\n{line}\n#endif\n", bare(name)),
                (true, None) => continue,
            };
        }
        Ok(text)
    }

    /// Lines to put before [`Self::text`], so that it replaces a driver's macro without a warning.
    pub(super) fn undefine_all(&self) -> String {
        let names = self.macros.iter().map(|(name, _)| bare(name));
        let names = names.filter(|name| !self.yields_to_driver(name));
        names.map(|name| format!("#undef {name}\n")).collect()
    }

    /// Describes them on one line, such as `FAST N=4 T=float`.
    pub fn describe(&self) -> String {
        let each = self
            .macros
            .iter()
            .filter_map(|(name, value)| match value.as_deref()? {
                "1" => Some(name.clone()),
                value => Some(format!("{name}={value}")),
            });
        each.collect::<Vec<_>>().join(" ")
    }
}

fn bare(name: &str) -> &str {
    name.split_once('(').map_or(name, |(bare, _)| bare)
}

fn is_macro_name(name: &str) -> bool {
    let (bare, parameters) = name.split_at(bare(name).len());
    let list = parameters
        .strip_prefix('(')
        .and_then(|p| p.strip_suffix(')'));
    bare.starts_with(|c: char| !c.is_ascii_digit())
        && bare.bytes().all(is_word)
        && (parameters.is_empty()
            || list.is_some_and(|list| list.bytes().all(|b| is_word(b) || b", .".contains(&b))))
}

/// Whether OpenCL C defines a constant of this name.
fn is_standard(name: &str) -> bool {
    const MATH: &str = "E LOG2E LOG10E LN2 LN10 PI PI_2 PI_4 1_PI 2_PI 2_SQRTPI SQRT2 SQRT1_2";
    const FLOAT: &str = "DIG MANT_DIG MAX_10_EXP MAX_EXP MIN_10_EXP MIN_EXP RADIX MAX MIN EPSILON";
    const OTHERS: &str = "MAXFLOAT HUGE_VALF HUGE_VAL INFINITY NAN NULL FP_ILOGB0 FP_ILOGBNAN \
        CHAR_BIT UCHAR_MAX USHRT_MAX UINT_MAX ULONG_MAX";
    const CLK: &str = "LOCAL_MEM_FENCE GLOBAL_MEM_FENCE IMAGE_MEM_FENCE FILTER_NEAREST \
        FILTER_LINEAR NORMALIZED_COORDS_TRUE NORMALIZED_COORDS_FALSE ADDRESS_NONE ADDRESS_CLAMP \
        ADDRESS_CLAMP_TO_EDGE ADDRESS_REPEAT ADDRESS_MIRRORED_REPEAT";
    let is_in = |list: &str, name| list.split(' ').any(|own| own == name);
    match name.split_once('_') {
        Some(("M", rest)) => {
            let without_type = rest.strip_suffix("_F").or(rest.strip_suffix("_H"));
            is_in(MATH, without_type.unwrap_or(rest))
        }
        Some(("FLT" | "DBL" | "HALF", rest)) => is_in(FLOAT, rest),
        Some(("CHAR" | "SCHAR" | "SHRT" | "INT" | "LONG", "MAX" | "MIN")) => true,
        Some(("CLK", rest)) => is_in(CLK, rest),
        _ => is_in(OTHERS, name),
    }
}
