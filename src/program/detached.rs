//! Programs that are described without a device.

use super::builder::ProgramBuilder;
use crate::env;
use crate::error::{Error, Result};
use crate::source::{Options, Unit};

/// Starts a program that needs no OpenCL: to [expand](ProgramBuilder::expand) it, or to compile it
/// for a GPU that is not there. It takes sources and options as [`OpenCl::program`] does.
///
/// [`OpenCl::program`]: crate::OpenCl::program
pub fn program() -> ProgramBuilder<()> {
    ProgramBuilder::new(())
}

impl ProgramBuilder<()> {
    /// The program as one text, with its defines and all its headers in it. Any host can build
    /// that with no other file, given the options that are not defines or folders.
    ///
    /// ```
    /// let text = oclkit::program().file("examples/filter/blur.cl").define("N", 4).expand()?;
    /// assert!(String::from_utf8_lossy(&text).contains("#define N 4"));
    /// # Ok::<(), oclkit::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a source cannot be read, or only a compiler can tell which files it includes.
    pub fn expand(&self) -> Result<Vec<u8>> {
        self.read()?.0.one_text()
    }

    /// Reads the sources, and returns them with the options that are left for a compiler.
    pub(crate) fn read(&self) -> Result<(Unit, Vec<String>)> {
        let description = &self.description;
        if description.precompiled.is_some() {
            return Err(Error::Invalid("SPIR-V needs a device".into()));
        } else if description.sources.roots.is_empty() {
            return Err(Error::Invalid("the program has no source".into()));
        }
        let (mut sources, mut options) = (description.sources.clone(), Options::default());
        let from_environment = env::text("OCLKIT_BUILD_OPTIONS");
        for text in description.options.iter().chain(&from_environment) {
            options.parse(text, &mut sources)?;
        }
        Ok((Unit::new(sources, options.opaque(&[]))?, options.flags))
    }
}
