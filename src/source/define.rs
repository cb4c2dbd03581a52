//! Defines. They go into the text, because drivers mangle them in an option string.

use super::scan::is_one_line;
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

/// Each macro's name, with any parameters, and its value; or no value, to undefine it.
#[derive(Clone, Default)]
pub(crate) struct Defines(Vec<(String, Option<String>)>);

impl Defines {
    /// Replaces any earlier value of the same macro.
    pub fn set(&mut self, name: &str, value: Option<String>) {
        self.0.retain(|(other, _)| bare(other) != bare(name));
        self.0.push((name.into(), value));
    }

    pub(super) fn text(&self) -> Result<String> {
        let mut text = String::new();
        for (name, value) in &self.0 {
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
            text += &(line + "\n");
        }
        Ok(text)
    }
}

fn bare(name: &str) -> &str {
    name.split_once('(').map_or(name, |(bare, _)| bare)
}

fn is_macro_name(name: &str) -> bool {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let (bare, parameters) = name.split_at(bare(name).len());
    let list = parameters
        .strip_prefix('(')
        .and_then(|p| p.strip_suffix(')'));
    bare.starts_with(|c: char| !c.is_ascii_digit())
        && bare.chars().all(is_word)
        && (parameters.is_empty()
            || list.is_some_and(|list| list.chars().all(|c| is_word(c) || ", .".contains(c))))
}
