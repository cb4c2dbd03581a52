//! Loads and stores the result of a call: one entry for each device.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::SystemTime;

use ocl::core::Program;

use super::call::{Call, Step, cache};
use crate::cache::{Binaries, Claim, Entry, Key, Metadata};
use crate::compiler;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::signature::Signature;
use crate::sys;
use crate::vendor::BuiltProgram;

/// A program from the cache.
pub struct Hit {
    /// There is none for an object that the driver might crash on.
    pub program: Option<Program>,
    /// For each device, what was stored with it.
    pub answers: Vec<String>,
    /// For each device, the binary that the driver gave out, unless the program gives it best.
    pub binaries: Option<Vec<Vec<u8>>>,
}

/// The right to store a call's entries.
pub struct Claims {
    each: BTreeMap<Key, Claim<'static>>,
    started: SystemTime,
}

/// An executable that was built from an object's bitcode, and that bitcode for each device.
pub struct Made {
    pub program: Program,
    bitcode: Vec<Vec<u8>>,
}

impl Call {
    /// The call's result, if the cache has it for every device and the driver takes it.
    pub fn load(&self) -> Option<Hit> {
        let (cache, keys) = (cache().ok()?, self.keys.as_ref().ok()?);
        let entries: Vec<_> = (keys.iter().map(|key| cache.get(key))).collect::<Option<_>>()?;
        let is_own = |(device, entry): (&Arc<Device>, &Entry)| {
            device.settings.match_libraries(&entry.metadata.libraries)
        };
        if !self.devices.iter().zip(&entries).all(is_own) {
            return None;
        }
        let load = |binaries: Option<Vec<&[u8]>>| {
            let loaded = self.load_binaries(&binaries?, &entries[0].metadata.kernels);
            (loaded.inspect_err(|error| log::warn!("the driver refused an entry: {error}"))).ok()
        };
        let binaries = || entries.iter().map(|entry| &entry.binaries);
        let program = match self.can_be_loaded() {
            true => Some(
                load(binaries().map(|b| b.native.as_deref()).collect())
                    .or_else(|| load(binaries().map(|b| Some(&*b.portable)).collect()))?,
            ),
            false => None,
        };
        let parts = (entries.into_iter()).map(|it| (it.metadata.answers, it.binaries.portable));
        let (answers, binaries) = parts.unzip();
        Some(Hit {
            program,
            answers,
            binaries: (!self.stores_bitcode()).then_some(binaries),
        })
    }

    fn load_binaries(&self, binaries: &[&[u8]], kernels: &[Signature]) -> Result<Program> {
        let devices = self.devices.iter().map(|device| &**device);
        let binaries: Vec<_> = devices.zip(binaries.iter().copied()).collect();
        if !self.makes_executable() {
            // SAFETY: the bytes are the driver's own, fresh or verified by their checksum.
            return unsafe { compiler::create(&self.context, &binaries) };
        }
        let options = std::slice::from_ref(&self.options);
        // SAFETY: as above.
        let program = unsafe { compiler::load(&self.context, &binaries, options) }
            .map_err(|_| Error::Driver("its binary does not build".into()))?;
        compiler::check_kernels(&self.devices[0], &program, kernels)?;
        Ok(program)
    }

    /// Waits until nobody else is making the same call, or says why nothing can be stored.
    pub fn claim(&self) -> Result<Claims, String> {
        // Twin devices share a key. The order keeps two processes from waiting for each other.
        let keys: BTreeSet<_> = self.keys.as_ref()?.iter().collect();
        self.check()?;
        if self.step == Step::Link && !self.can_be_loaded() {
            return Err("the driver may crash on the binary of a library".into());
        }
        let each = (keys.into_iter()).map(|key| Ok((*key, cache()?.claim(key)?)));
        Ok(Claims {
            each: each.collect::<Result<_, String>>()?,
            started: SystemTime::now(),
        })
    }

    /// An option to put first on a miss, where the driver's own cache might not notice that a
    /// header has changed.
    pub fn salt(&self) -> Option<String> {
        let is_safe = self.devices[0].workarounds.own_cache_sees_includes;
        let reading = (self.reading.as_ref()).filter(|it| it.reads_files() && !is_safe)?;
        Some(format!("-DOCLKIT_SALT={} ", reading.salt()))
    }

    fn stores_bitcode(&self) -> bool {
        let is_slow = |device: &Device| device.workarounds.binary_is_slow_to_get.is_some();
        self.makes_executable() && self.devices.iter().any(|device| is_slow(device))
    }

    /// Whether a miss must compile an object and call [`Self::finish`], in place of the build.
    pub fn builds_in_two_steps(&self) -> bool {
        self.step == Step::Build && self.stores_bitcode()
    }

    /// Whether a miss must also link a library and call [`Self::finish`].
    pub fn links_twice(&self) -> bool {
        self.step == Step::Link && self.stores_bitcode()
    }

    /// Builds the bitcode of an object or a library, just as a hit will.
    pub fn finish(&self, object: &Program) -> Result<Made> {
        let mut bitcode = Vec::new();
        for device in &self.devices {
            let archive = sys::program::binary(object, device.handle)?;
            let read = (device.workarounds.binary_is_slow_to_get).and_then(|read| read(&archive));
            let missing = || Error::Driver("the driver gives out no bitcode".into());
            bitcode.push(read.ok_or_else(missing)?.to_vec());
        }
        let binaries: Vec<_> = bitcode.iter().map(Vec::as_slice).collect();
        let program = self.load_binaries(&binaries, &[])?;
        Ok(Made { program, bitcode })
    }

    /// Stores the program that the call has made, with the layer's `answers` for each device.
    pub fn store(
        &self,
        claims: &Claims,
        program: &Program,
        made: Option<&Made>,
        answers: Vec<String>,
    ) -> Result<(), String> {
        self.confirm()?;
        if self.stores_bitcode() && made.is_none() {
            return Err("the driver gives out no bitcode".into());
        }
        let kernels = self.kernels(program).map_err(|error| error.to_string())?;
        for (index, (device, answers)) in self.devices.iter().zip(answers).enumerate() {
            let settings = device.settings.describe()?;
            let portable = match made {
                Some(made) => made.bitcode[index].clone(),
                None => sys::program::binary(program, device.handle).map_err(|e| e.to_string())?,
            };
            let form = (device.toolchain.native).filter(|f| f.is_free && self.makes_executable());
            let native = form.and_then(|form| {
                let built = BuiltProgram {
                    context: &self.context,
                    device: device.handle,
                    portable: &portable,
                    options: &self.options,
                    settings: &settings,
                    started: claims.started,
                    program,
                };
                (form.make)(&built).ok()
            });
            let metadata = Metadata {
                program: self.name(&kernels),
                device: device.name.clone(),
                kernels: kernels.clone(),
                answers,
                libraries: device.settings.shared_libraries().into(),
                ..Metadata::default()
            };
            let key = self.key_for(device)?;
            claims.each[&key].put(&metadata, &Binaries { portable, native })?;
        }
        Ok(())
    }

    /// Whether a kernel's name is so long that some drivers abort when asked about the program,
    /// in calls that the application may never make.
    pub fn has_long_kernel_name(&self, program: &Program) -> bool {
        let kernels = self.kernels(program).unwrap_or_default();
        kernels.iter().any(|kernel| kernel.name.len() >= 240)
    }

    /// The names of an executable's kernels, sorted.
    pub(super) fn kernels(&self, program: &Program) -> Result<Vec<Signature>> {
        let mut names = match self.makes_executable() {
            true => compiler::kernel_names(&self.devices[0], program)?,
            false => Vec::new(),
        };
        names.sort();
        let params = Vec::new;
        Ok((names.into_iter().map(|name| Signature {
            name,
            params: params(),
        }))
        .collect())
    }

    /// A program has no name in the C API, so it goes by that of its first kernel.
    pub(super) fn name(&self, kernels: &[Signature]) -> String {
        let other = if self.step == Step::Compile {
            "object"
        } else {
            "program"
        };
        kernels.first().map_or(other, |kernel| &kernel.name).into()
    }
}
