//! What a compiled kernel takes, as plain data that outlives the driver's memory of it.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Signature {
    pub name: String,
    pub params: Vec<Param>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Param {
    pub kind: Kind,
    /// As the source spells it, typedefs unresolved: `float4*`, `real`.
    pub type_name: String,
    pub name: String,
    /// Whether it is a pointer to `const` or a read-only image. It is false where that is not known.
    pub read_only: bool,
    /// What the compiler says of the value's type, or of the type that a pointer points to.
    /// Only names that the source defines are looked up.
    pub resolved: Option<Resolved>,
}

/// What a typedef, struct, union or enum is on the device.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Resolved {
    pub size: u64,
    pub align: u64,
    /// The scalar or vector that it stands for, such as `float4`, if it is one.
    pub number: Option<String>,
}

/// How an argument is passed. The numbers are part of the cache's format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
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
        let params: Vec<_> = self.params.iter().map(Param::to_string).collect();
        write!(f, "{}({})", self.name, params.join(", "))
    }
}
