//! One choice of values.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::kernel::{Dims, Range};
use crate::program::ProgramBuilder;

/// One value for each define, and perhaps a work-group size. It prints as `TILE=16 group=8x8`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Variant {
    pub(super) defines: Vec<(String, String)>,
    pub(super) work_group: Vec<usize>,
}

impl Variant {
    /// A define's value, as source text.
    pub fn value(&self, name: &str) -> Result<&str> {
        let found = self.defines.iter().find(|(own, _)| own == name);
        let missing = || Error::Invalid(format!("`{name}` is not among the tuned defines"));
        found.map(|(_, value)| &**value).ok_or_else(missing)
    }

    /// The value of a define that is a count or a size.
    pub fn int(&self, name: &str) -> Result<usize> {
        let value = self.value(name)?;
        let wrong = |_| Error::Invalid(format!("`{name}` is {value}, which is no count or size"));
        value.parse().map_err(wrong)
    }

    /// The work-group's sides. There are none if no sizes are tuned.
    pub fn work_group(&self) -> &[usize] {
        &self.work_group
    }

    /// A range of this global size, with the variant's work-group size if it has one.
    pub fn range(&self, global: impl Dims) -> Range {
        let range = Range::from(global);
        match self.work_group[..] {
            [x] => range.local(x),
            [x, y] => range.local([x, y]),
            [x, y, z] => range.local([x, y, z]),
            _ => range,
        }
    }

    pub(super) fn apply(&self, program: &ProgramBuilder) -> ProgramBuilder {
        (self.defines.iter()).fold(program.clone(), |p, (name, value)| p.define(name, value))
    }
}

impl fmt::Display for Variant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let defines = (self.defines.iter()).map(|(name, value)| format!("{name}={value}"));
        let sides: Vec<_> = self.work_group.iter().map(usize::to_string).collect();
        let group = (!sides.is_empty()).then(|| format!("group={}", sides.join("x")));
        f.pad(&defines.chain(group).collect::<Vec<_>>().join(" "))
    }
}
