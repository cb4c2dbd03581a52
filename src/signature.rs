//! What a compiled kernel takes, as plain data that outlives the driver's memory of it.

use std::fmt;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Signature {
    pub name: String,
    pub params: Vec<Param>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Param {
    pub kind: Kind,
    /// As the source spells it, typedefs unresolved: `float4*`, `real`.
    pub type_name: String,
    pub name: String,
}

/// How an argument is passed. The numbers are part of the cache's format.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Kind {
    /// The driver would not say.
    #[default]
    Unknown = 0,
    Value = 1,
    Global = 2,
    Constant = 3,
    Local = 4,
    Image = 5,
    Pipe = 6,
}

impl Kind {
    pub fn from_number(number: u8) -> Option<Self> {
        use Kind::*;
        let all = [Unknown, Value, Global, Constant, Local, Image, Pipe];
        all.get(usize::from(number)).copied()
    }
}

impl fmt::Display for Param {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let qualifier = match self.kind {
            Kind::Unknown => return f.write_str("?"),
            Kind::Global => "global ",
            Kind::Constant => "constant ",
            Kind::Local => "local ",
            Kind::Pipe => "pipe ",
            Kind::Value | Kind::Image => "",
        };
        write!(f, "{qualifier}{} {}", self.type_name, self.name)
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}(", self.name)?;
        let mut comma = "";
        for param in &self.params {
            write!(f, "{comma}{param}")?;
            comma = ", ";
        }
        f.write_str(")")
    }
}
