//! The choices that go into a context.

use std::fmt;
use std::iter;
use std::path::PathBuf;
use std::sync::Arc;

use super::opencl::{OpenCl, Settings};
use super::queue::QueueOptions;
use crate::cache::{Cache, CacheMode};
use crate::device::{Choice, Device, Selector, Want};
use crate::error::{Error, Result};
use crate::{env, sys};

impl OpenCl {
    /// Opens the best device, or the one that `OCLKIT_DEVICE` selects.
    pub fn new() -> Result<Self> {
        Self::builder().build()
    }

    /// Starts from the defaults of [`new`](Self::new), to change some of them.
    pub fn builder() -> OpenClBuilder {
        OpenClBuilder::default()
    }
}

/// Makes an [`OpenCl`]. Where a step and its environment variable are both given, the step wins.
#[derive(Clone, Default)]
#[must_use]
pub struct OpenClBuilder {
    choice: Choice,
    all_devices: bool,
    queue: QueueOptions,
    cache_dir: Option<PathBuf>,
    cache_mode: Option<CacheMode>,
    cache_max_size: Option<u64>,
    options: Vec<String>,
    dump_dir: Option<PathBuf>,
}

impl OpenClBuilder {
    /// The user's choice (`OCLKIT_DEVICE`). It overrides the ranking, but no requirement.
    ///
    /// `None` changes nothing, so an optional command-line argument can be passed as it is.
    pub fn device(mut self, selector: impl Into<Option<Selector>>) -> Self {
        self.choice.selector = selector.into().or(self.choice.selector);
        self
    }

    /// Rules out the devices that lack this. `None` changes nothing.
    pub fn require(mut self, want: impl Into<Option<Want>>) -> Self {
        self.choice.required.extend(want.into());
        self
    }

    /// Ranks the devices that have this above those that lack it.
    pub fn prefer(mut self, want: impl Into<Option<Want>>) -> Self {
        self.choice.preferred.extend(want.into());
        self
    }

    /// Rules out the devices for which `keep` is false.
    pub fn filter(mut self, keep: impl Fn(&Device) -> bool + Send + Sync + 'static) -> Self {
        self.choice.filters.push(Arc::new(keep));
        self
    }

    /// Takes every acceptable device on the best one's platform into the context.
    pub fn all_devices(mut self) -> Self {
        self.all_devices = true;
        self
    }

    /// The options of each device's queue.
    pub fn queue(mut self, options: QueueOptions) -> Self {
        self.queue = options;
        self
    }

    /// The cache's folder (`OCLKIT_CACHE_DIR`).
    pub fn cache_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.cache_dir = Some(folder.into());
        self
    }

    /// Whether the cache is read and written (`OCLKIT_CACHE`).
    pub fn cache_mode(mut self, mode: CacheMode) -> Self {
        self.cache_mode = Some(mode);
        self
    }

    /// The cache's cap in bytes (`OCLKIT_CACHE_MAX_SIZE`).
    pub fn cache_max_size(mut self, bytes: u64) -> Self {
        self.cache_max_size = Some(bytes);
        self
    }

    /// Options for every build. Those in `OCLKIT_BUILD_OPTIONS` come after them.
    pub fn build_options(mut self, options: impl Into<String>) -> Self {
        self.options.push(options.into());
        self
    }

    /// Dumps every program into this folder (`OCLKIT_DUMP_DIR`).
    pub fn dump_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.dump_dir = Some(folder.into());
        self
    }

    /// The devices that [`build`](Self::build) would choose from, best first. It is never empty.
    pub fn candidates(&self) -> Result<Vec<Device>> {
        self.choice.candidates()
    }

    /// Opens the best device. If its driver refuses, the next candidate is tried.
    pub fn build(&self) -> Result<OpenCl> {
        crate::worker::warm_up(self.choice.selector.as_ref(), || {
            Cache::new(self.cache_dir.clone(), self.cache_mode, None).is_ok_and(|c| c.is_cold())
        });
        let candidates = self.candidates()?;
        let mut refusal = None;
        for best in &candidates {
            let others = candidates.iter().filter(|&other| {
                self.all_devices && other != best && other.platform_handle == best.platform_handle
            });
            let devices: Vec<_> = iter::once(best).chain(others).cloned().collect();
            let handles: Vec<_> = devices.iter().map(|device| device.handle).collect();
            // SAFETY: all the devices are on this platform, and there are no more properties.
            match unsafe { sys::context::new(best.platform_handle, &handles, &[]) } {
                Ok(context) => {
                    if let Some(refusal) = refusal {
                        log::warn!(
                            "using {best}, as {} gave no context: {refusal}",
                            candidates[0]
                        );
                    }
                    return self.with_context(context.into(), devices);
                }
                Err(error) => refusal = refusal.or(Some(error)),
            }
        }
        Err(refusal.expect("there is always a candidate"))
    }

    /// Takes a context that exists, with all its devices, instead of choosing any.
    pub fn adopt(&self, context: &ocl::Context) -> Result<OpenCl> {
        let devices = sys::context::devices(context)?.into_iter().map(Device::of);
        self.with_context(context.clone(), devices.collect::<Result<_>>()?)
    }

    /// Like [`adopt`](Self::adopt), for a context of the C API or of another crate.
    ///
    /// It adds a reference of its own, so the caller may release theirs at any time.
    ///
    /// # Safety
    /// `context` must be a live `cl_context`.
    pub unsafe fn adopt_raw(&self, context: ocl::ffi::cl_context) -> Result<OpenCl> {
        if context.is_null() {
            return Err(Error::Invalid("the context to adopt is null".into()));
        }
        // SAFETY: the caller vouches for the handle.
        let context = unsafe { ocl::core::Context::from_raw_copied_ptr(context) };
        self.adopt(&context.into())
    }

    /// Adds the queues and the settings to a context of these devices.
    pub(crate) fn with_context(
        &self,
        context: ocl::Context,
        devices: Vec<Device>,
    ) -> Result<OpenCl> {
        let options = self.options.iter().cloned();
        let settings = Settings {
            cache: Cache::new(self.cache_dir.clone(), self.cache_mode, self.cache_max_size)?,
            options: options.chain(env::text("OCLKIT_BUILD_OPTIONS")).collect(),
            dump_dir: self
                .dump_dir
                .clone()
                .or_else(|| env::path("OCLKIT_DUMP_DIR")),
        };
        let queues = devices
            .iter()
            .map(|device| self.queue.create(&context, device));
        let queues = queues.collect::<Result<_>>()?;
        Ok(OpenCl::from_parts(context, devices, queues, settings))
    }
}

impl fmt::Debug for OpenClBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OpenClBuilder")
            .field("device", &self.choice.selector)
            .field("required", &self.choice.required)
            .field("preferred", &self.choice.preferred)
            .finish_non_exhaustive()
    }
}

/// The device that [`OpenCl::new`] would open.
pub fn best_device() -> Result<ocl::Device> {
    Ok(OpenCl::builder().candidates()?[0].as_ocl())
}

/// The platform of [`best_device`].
pub fn best_platform() -> Result<ocl::Platform> {
    Ok(OpenCl::builder().candidates()?[0].ocl_platform())
}

/// A context on [`best_device`].
pub fn create_context() -> Result<ocl::Context> {
    Ok(OpenCl::new()?.context().clone())
}
