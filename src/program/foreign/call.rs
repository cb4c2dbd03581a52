//! One call of `clBuildProgram`, `clCompileProgram` or `clLinkProgram`, and its keys.

use std::collections::BTreeMap;
use std::mem::ManuallyDrop;
use std::sync::{Arc, LazyLock};

use ocl::core::{Context, DeviceId};
use ocl::ffi;

use super::devices;
use super::sources::{Header, Reading, parse_options};
use crate::cache::{Cache, Key, KeyInputs};
use crate::device::Device;
use crate::error::Result;
use crate::hash;
use crate::program::request::spirv_digest;

/// Which of the three functions is called.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Build,
    Compile,
    Link,
}

/// What a program was made from.
#[derive(Clone)]
pub enum Code {
    Source(Arc<[u8]>),
    Spirv {
        module: Arc<[u8]>,
        constants: BTreeMap<u32, Vec<u8>>,
    },
    /// The calls that made a link's inputs.
    Linked(Vec<Arc<Call>>),
    /// A binary, built-in kernels, or something that the layer has not seen.
    Other,
}

/// What an application has asked of its driver.
pub struct Call {
    pub step: Step,
    pub code: Code,
    pub options: String,
    pub headers: Vec<Header>,
    /// It is not retained, as the application could tell.
    pub(super) context: ManuallyDrop<Context>,
    pub(super) devices: Vec<Arc<Device>>,
    pub(super) reading: Option<Reading>,
    /// One for each device, or why there are none.
    pub(super) keys: Result<Vec<Key>, String>,
}

/// The cache that the variables name, or why none is used.
pub(super) fn cache() -> Result<&'static Cache, String> {
    static CACHE: LazyLock<Result<Cache, String>> = LazyLock::new(|| {
        let cache = Cache::from_env().inspect_err(|error| log::error!("{error}"));
        cache.map_err(|error| error.to_string())
    });
    let cache = CACHE.as_ref()?;
    cache.usable().map(|_| cache)
}

impl Call {
    /// Reads the headers that the code includes, and makes the keys. `variant` is whatever else
    /// must be the same for the layer's answers to hold.
    ///
    /// # Safety
    /// The context must be live whenever a method is called, and the devices must be its own.
    pub unsafe fn new(
        context: ffi::cl_context,
        devices: &[DeviceId],
        step: Step,
        code: Code,
        options: String,
        headers: Vec<Header>,
        variant: &str,
    ) -> Result<Self> {
        let mut call = Self {
            // SAFETY: the caller vouches for the handle, and it is never released here.
            context: ManuallyDrop::new(unsafe { Context::from_raw_create_ptr(context) }),
            devices: (devices.iter().copied().map(devices::describe)).collect::<Result<_>>()?,
            reading: None,
            keys: Err(String::new()),
            step,
            code,
            options,
            headers,
        };
        call.keys = call.make_keys(variant);
        Ok(call)
    }

    fn make_keys(&mut self, variant: &str) -> Result<Vec<Key>, String> {
        cache()?;
        parse_options(&self.options)?;
        if let Code::Source(text) = &self.code {
            if is_salted(text, &self.options) {
                return Err("oclkit has made it unique".into());
            }
            let variables = self.devices.iter().flat_map(|d| d.settings.variables());
            let variables: Vec<_> = variables.collect();
            self.reading = Some(Reading::new(
                text,
                &self.options,
                &self.headers,
                &variables,
            )?);
        }
        // Its link would have to compile it again, when those files may be gone.
        if !self.can_be_loaded() && self.reads_files() {
            return Err("the driver may crash on the binary of an object".into());
        }
        (self.devices.iter().map(|device| self.key(device, variant))).collect()
    }

    fn key(&self, device: &Device, variant: &str) -> Result<Key, String> {
        if devices::is_sub_device(device.handle) {
            return Err("it is built for a sub-device".into());
        }
        let source = match (&self.code, &self.reading) {
            (_, Some(reading)) => reading.digest(),
            (Code::Spirv { module, constants }, _) => {
                let forgets = device.workarounds.binary_forgets_spec_constants.is_some();
                if forgets && !constants.is_empty() {
                    return Err("the driver's binary forgets specialisation constants".into());
                }
                spirv_digest(module, &Vec::from_iter(constants.clone()))
            }
            (Code::Linked(_), _) => {
                let flags = self.flags_of_objects();
                let flags: Vec<_> = flags.iter().map(Vec::as_slice).collect();
                let lost = device.workarounds.link_forgets_options;
                if lost.is_some_and(|lost| !lost(&flags).is_empty()) {
                    return Err("the driver's binary forgets its objects' options".into());
                }
                hash::bytes(b"")
            }
            _ => return Err("it is not made from source or SPIR-V".into()),
        };
        let linked = self.inputs().iter().map(|input| input.key_for(device));
        let inputs = KeyInputs {
            compiler: &device.compiler,
            settings: &device.settings.describe()?,
            flags: std::slice::from_ref(&self.options),
            link_flags: &[],
            linked: &linked.collect::<Result<Vec<_>, _>>()?,
            target: &format!("foreign {:?} {variant}", self.step),
            source,
        };
        Ok(inputs.key())
    }

    fn flags_of_objects(&self) -> Vec<Vec<String>> {
        let own = self.options.split_whitespace().map(String::from).collect();
        let inputs = self.inputs().iter().flat_map(|it| it.flags_of_objects());
        inputs
            .chain((self.step == Step::Compile).then_some(own))
            .collect()
    }

    pub(super) fn key_for(&self, device: &Device) -> Result<Key, String> {
        let index = self.devices.iter().position(|own| **own == *device);
        Ok(self.keys.as_ref()?[index.ok_or("an input is compiled for another device")?])
    }

    /// The calls that made a link's inputs.
    pub fn inputs(&self) -> &[Arc<Call>] {
        match &self.code {
            Code::Linked(inputs) => inputs,
            _ => &[],
        }
    }

    pub fn context(&self) -> ffi::cl_context {
        self.context.as_ptr()
    }

    pub fn devices(&self) -> Vec<ffi::cl_device_id> {
        self.devices.iter().map(|d| d.handle.as_raw()).collect()
    }

    /// Whether its result has kernels, unlike an object or a library.
    pub fn makes_executable(&self) -> bool {
        let mut options = self.options.split_whitespace();
        self.step == Step::Build
            || self.step == Step::Link && !options.any(|o| o == "-create-library")
    }

    /// Whether the same call would still read the same files.
    pub fn is_unchanged(&self) -> bool {
        (self.reading.as_ref()).is_none_or(Reading::is_unchanged)
            && self.inputs().iter().all(|input| input.is_unchanged())
    }

    /// Whether its own source includes files.
    pub fn reads_files(&self) -> bool {
        self.reading.as_ref().is_some_and(Reading::reads_files)
    }

    /// A source and options that stand for the call's, with its files as they were then.
    pub fn as_one_text(&self) -> Option<(Vec<u8>, String)> {
        self.reading.as_ref()?.as_one_text()
    }

    /// Refuses what [`Self::confirm`] could never vouch for. A hit is spared this work.
    pub(super) fn check(&self) -> Result<(), String> {
        self.reading.as_ref().map_or(Ok(()), Reading::check)?;
        self.inputs().iter().try_for_each(|input| input.check())
    }

    /// Checks, after the driver has made the call, that the keys stand for all that it has read.
    pub(super) fn confirm(&self) -> Result<(), String> {
        if let Some(reading) = &self.reading {
            reading.confirm(&self.context, &self.devices)?;
        }
        self.inputs().iter().try_for_each(|input| input.confirm())
    }

    /// Whether the driver compiles each kernel only as it is made, so that asking about all of them
    /// would be slow, and might abort over one that the application never uses.
    pub fn kernels_are_slow_to_make(&self) -> bool {
        (self.devices.iter()).any(|it| it.workarounds.kernels_are_slow_to_make.is_some())
    }

    /// Whether the driver can be given the binary of its result.
    pub(super) fn can_be_loaded(&self) -> bool {
        let crashes = |device: &Arc<Device>| device.workarounds.crashes_on_loaded_object;
        self.makes_executable() || !self.devices.iter().any(crashes)
    }

    /// Whether to make its result afresh for a linker, and not to use one loaded from a binary.
    pub fn must_be_fresh_to_link(&self) -> bool {
        let loses = |device: &Arc<Device>| device.workarounds.loaded_objects_lose_arg_info;
        !self.can_be_loaded() || self.devices.iter().any(loses)
    }
}

/// Whether a program that uses the library has added a random define or comment to this source,
/// so that no cache can hit. Its entry would only crowd others out.
fn is_salted(text: &[u8], options: &str) -> bool {
    let last_line = text
        .trim_ascii_end()
        .rsplit(|&byte| byte == b'\n')
        .next()
        .unwrap_or_default();
    let is_nonce = |digits: &[u8]| digits.len() == 16 && digits.iter().all(u8::is_ascii_hexdigit);
    options.contains("-DOCLKIT_SALT=") || last_line.strip_prefix(b"// ").is_some_and(is_nonce)
}
