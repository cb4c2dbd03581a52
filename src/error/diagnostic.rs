//! What a compiler said, as data.

use std::fmt;

use super::codes::ErrorCode;

/// How grave a [`Diagnostic`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Severity {
    /// The build failed because of it.
    Error,
    /// The build went on.
    Warning,
    /// More about the diagnostic before it.
    Note,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Note => "note",
        })
    }
}

/// One message of the compiler, placed in the file that the author wrote.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Diagnostic {
    /// The file's path, or the name of a source held in memory.
    pub file: String,
    /// The line, from 1.
    pub line: usize,
    /// The column in bytes, from 1.
    pub column: usize,
    /// How grave it is.
    pub severity: Severity,
    /// The compiler's words.
    pub message: String,
    /// The text of that line.
    pub source_line: Option<String>,
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { file, line, .. } = self;
        write!(f, "{file}:{line}:{}: ", self.column)?;
        write!(f, "{}: {}", self.severity, self.message)?;
        if let Some(text) = &self.source_line {
            let indent: String = (text.char_indices())
                .take_while(|(at, _)| at + 1 < self.column)
                .map(|(_, c)| if c == '\t' { c } else { ' ' })
                .collect();
            write!(f, "\n{line:>5} | {text}\n      | {indent}^")?;
        }
        Ok(())
    }
}

/// A failed compile or link.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BuildError {
    /// The program's name.
    pub program: String,
    /// The device's name.
    pub device: String,
    /// The options that the driver was given.
    pub options: String,
    /// What the driver returned.
    pub code: ErrorCode,
    /// The messages that name a place in the source.
    pub diagnostics: Vec<Diagnostic>,
    /// The driver's log, as it came.
    pub log: String,
}

impl fmt::Display for BuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} does not build on {}:", self.program, self.device)?;
        let found = &self.diagnostics;
        if found.iter().any(|d| d.severity == Severity::Error) {
            for diagnostic in found {
                write!(f, "\n{diagnostic}")?;
            }
            return Ok(());
        }
        write!(f, " {}\noptions: {}", self.code, self.options)?;
        match self.log.trim() {
            "" => write!(f, "\nThe driver left no log."),
            log => write!(f, "\n{log}"),
        }
    }
}

impl std::error::Error for BuildError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&self.code)
    }
}
