//! Dumps a program that an application has built.

use std::path::Path;

use ocl::core::Program as DriverProgram;

use super::call::{Call, Code};
use crate::cache::Metadata;
use crate::compiler::Target;
use crate::context::OpenCl;
use crate::device::Device;
use crate::dump::DumpOptions;
use crate::error::Result;
use crate::program::description::{Description, Precompiled};
use crate::program::obtain::{self, Build};
use crate::program::request::{Request, spirv_digest};
use crate::program::{CacheStatus, Program};
use crate::source::Root;
use crate::{hash, sys};

impl Call {
    /// Writes a folder for each device, given the executable that the call made and its logs.
    pub fn dump(&self, program: &DriverProgram, logs: Vec<String>, folder: &Path) -> Result<()> {
        let context = ocl::core::Context::clone(&self.context).into();
        let cl = OpenCl::builder().adopt(&context)?;
        let kernels = self.kernels(program)?;
        for (device, log) in self.devices.iter().zip(logs) {
            let (mut request, identity) = self.request(&cl, device, program)?;
            // The hash tells variants apart, across processes too.
            request.name = format!("{}-{}", self.name(&kernels), hex::encode(&identity[..3]));
            request.key = self.key_for(device);
            let build = Build {
                metadata: Metadata {
                    kernels: kernels.clone(),
                    log,
                    ..Metadata::default()
                },
                code: obtain::Code::Loaded(program.clone()),
                status: CacheStatus::Off,
                uncached: None,
            };
            let program = Program::new(cl.clone(), vec![request], vec![build])?;
            for mut dump in program.inspect(&DumpOptions::default())? {
                self.add_linked_sources("", &mut dump);
                dump.write(folder)?;
            }
        }
        Ok(())
    }

    /// The library's nearest request: for the source if it can read that, else for the binary.
    fn request(
        &self,
        cl: &OpenCl,
        device: &Device,
        program: &DriverProgram,
    ) -> Result<(Request, hash::Digest)> {
        let new = |it: &Description| Request::new(cl, it, device, Target::Executable, Vec::new());
        let identity =
            |code: &[u8]| hash::list([code, self.options.as_bytes(), device.id.as_bytes()]);
        if let Code::Source(text) = &self.code {
            let mut source = Description::default();
            source.sources.roots = vec![Root::Text("source.cl".into(), text.clone())];
            source.is_foreign = true;
            source.options = vec![self.options.clone(), "-I.".into()];
            if let Ok(mut request) = new(&source) {
                // The library adds options of its own, which this build did not have.
                request.flags.retain(|flag| self.options.contains(flag));
                return Ok((request, identity(text)));
            }
        }
        let binary = sys::program::binary(program, device.handle)?;
        let identity = identity(&self.digest().unwrap_or_else(|| hash::bytes(&binary)));
        let mut request = new(&Description {
            precompiled: Some(Precompiled::Binary(binary.into())),
            ..Description::default()
        })?;
        request.flags = vec![self.options.clone()];
        Ok((request, identity))
    }

    /// Stands for the code, where that is known. Drivers put temporary names into binaries.
    fn digest(&self) -> Option<hash::Digest> {
        let inputs = self.inputs().iter().map(|input| input.digest());
        let inputs = hash::list(inputs.collect::<Option<Vec<_>>>()?);
        let own = match &self.code {
            Code::Source(text) => &text[..],
            Code::Spirv { module, constants } => {
                &spirv_digest(module, &Vec::from_iter(constants.clone()))
            }
            Code::Linked(_) => &inputs,
            Code::Other => return None,
        };
        Some(hash::list([own, self.options.as_bytes()]))
    }

    fn add_linked_sources(&self, prefix: &str, dump: &mut crate::dump::Dump) {
        for (index, input) in self.inputs().iter().enumerate() {
            let prefix = format!("{prefix}linked{index}-");
            if let Code::Source(text) = &input.code {
                dump.add_source(format!("{prefix}source.cl"), text);
            }
            input.add_linked_sources(&prefix, dump);
        }
    }
}
