//! What became of each variant.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::variant::Variant;

/// Every variant: the winner, the others that were timed from fast to slow, and then the rest.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Table {
    /// One for each variant.
    pub rows: Vec<Row>,
}

/// One variant's result.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Row {
    /// Its values.
    pub variant: Variant,
    /// What became of it.
    pub outcome: Outcome,
}

/// What became of a variant.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Outcome {
    /// It gave the right result.
    Timed {
        /// The median time of one launch.
        time: Duration,
        /// How often it was timed. A hopeless variant is dropped early.
        samples: usize,
    },
    /// The check refused its result.
    Wrong,
    /// It could not be launched, for this reason.
    NotLaunched(String),
    /// It did not build, for this reason.
    NotBuilt(String),
    /// The budget ran out before its turn.
    NotTried,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Timed { time, samples } => write!(f, "{time:>10.2?}, of {samples}"),
            Self::Wrong => f.write_str("gives a wrong result"),
            Self::NotLaunched(why) => write!(f, "does not launch: {why}"),
            Self::NotBuilt(why) => write!(f, "does not build: {why}"),
            Self::NotTried => f.write_str("was not tried within the budget"),
        }
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let widths = self.rows.iter().map(|row| row.variant.to_string().len());
        let width = widths.max().unwrap_or(0);
        (self.rows.iter())
            .try_for_each(|row| writeln!(f, "{:width$}  {}", row.variant, row.outcome))
    }
}
