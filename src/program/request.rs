//! All that it takes to build a program for one device, and the key that stands for it.

use std::mem;
use std::sync::Arc;

use super::description::{Description, Precompiled};
use super::status::CacheStatus;
use crate::cache::{Key, KeyInputs, Metadata};
use crate::compiler::{self, ARG_INFO, Failure, Input, Job, LinkedJob, Output, Target};
use crate::context::OpenCl;
use crate::device::Device;
use crate::error::{Diagnostic, Error, Result};
use crate::hash::{self, Digest};
use crate::source::{Options, Stage, Unit, layout_checks};

#[derive(Clone)]
pub(super) struct Request {
    pub name: String,
    pub device: Device,
    pub target: Target,
    /// The sources, if there are any.
    pub unit: Option<Arc<Unit>>,
    /// What stands in their place otherwise.
    pub precompiled: Input,
    pub flags: Vec<String>,
    pub link_flags: Vec<String>,
    pub linked: Vec<Arc<Linked>>,
    /// Whether the caller asked for a native form, and the driver has one.
    pub native: bool,
    /// The key, or why the program cannot have one.
    pub key: Result<Key, String>,
}

/// An object or a library that has been built for one device.
pub(super) struct Linked {
    pub request: Request,
    pub binary: Vec<u8>,
    pub log: String,
    pub status: CacheStatus,
}

impl Request {
    pub fn new(
        cl: &OpenCl,
        description: &Description,
        device: &Device,
        target: Target,
        linked: Vec<Arc<Linked>>,
    ) -> Result<Self> {
        description.check(device, target, !linked.is_empty())?;
        let mut sources = description.sources.clone();
        sources.defines.replace_constants = device.workarounds.options_replace_constants;
        sources.starts_with_copy = device.workarounds.quotes_lines_of_whole_text;
        let (mut options, mut link_options) = (Options::default(), Options::default());
        let for_device = (description.device_options.iter())
            .filter_map(|(own, text)| (own == device).then_some(text));
        let of_context = (cl.settings().options.iter()).filter(|_| !description.is_foreign);
        for text in (description.options.iter().chain(for_device)).chain(of_context) {
            options.parse(text, &mut sources)?;
        }
        for text in &description.link_options {
            link_options.parse(text, &mut sources)?;
        }
        let settings = device.settings.describe();
        let opaque =
            (options.opaque(&device.settings.variables())).or_else(|| link_options.opaque(&[]));
        let has_source = !description.sources.roots.is_empty();
        let former_sources = layout_checks::without_checks(&sources);
        let unit = (has_source.then(|| Unit::new(sources, opaque.clone()))).transpose()?;

        let (mut flags, mut link_flags) = (options.flags, link_options.flags);
        flags.extend(link_flags.extract_if(.., |flag| flag == "-w" || flag == "-Werror"));
        if device.version >= (1, 2) && !flags.iter().any(|flag| flag == ARG_INFO) {
            flags.push(ARG_INFO.into());
        }
        let mut request = Self {
            name: description.name.as_deref().unwrap_or("program").into(),
            device: device.clone(),
            unit: unit.map(Arc::new),
            precompiled: precompiled(description, device),
            native: false,
            key: Err(String::new()),
            target,
            flags,
            link_flags,
            linked,
        };
        request.repeat_options_for_linker();
        let key_for =
            |unit: Option<&Unit>, compiler| request.make_key(unit, compiler, settings.as_ref()?);
        let is_stored = |key: &Key| cl.cache().peek(key).is_some();
        // Earlier releases gave some programs other keys, and their entries must still hit.
        let unit = request.unit.as_deref();
        let key = key_for(unit, &device.compiler);
        let of_0_1 =
            (device.former_compiler.as_deref()).and_then(|former| key_for(unit, former).ok());
        let of_0_2 = || {
            let sources = former_sources.filter(|_| key.as_ref().is_ok_and(|it| !is_stored(it)))?;
            key_for(Some(&Unit::new(sources, opaque).ok()?), &device.compiler).ok()
        };
        let stored = (of_0_1.filter(is_stored)).or_else(|| of_0_2().filter(is_stored));
        request.key = stored.map_or(key, Ok);
        request.native = description.native
            && request.key.is_ok()
            && target == Target::Executable
            && device.toolchain.native.is_some();
        if let (true, Some(reason)) = (description.native, device.toolchain.why_no_native) {
            log::warn!("{} has no native form: {reason}", request.name);
        }
        Ok(request)
    }

    /// Gives the linker the math options that the program is compiled with, so that a linked
    /// program computes what one from `clBuildProgram` does.
    fn repeat_options_for_linker(&mut self) {
        let has_input_headers = (self.unit.as_ref()).is_some_and(|unit| unit.has_input_headers());
        if self.target != Target::Executable || self.linked.is_empty() && !has_input_headers {
            return;
        }
        // A link that ends in `clBuildProgram` gets the program's own options anyway.
        let ends_in_build = self.device.workarounds.binary_is_slow_to_get.is_some();
        for &option in self.device.workarounds.options_lost_in_link() {
            let is_in = |flags: &[String]| flags.iter().any(|flag| flag == option);
            let is_passed = is_in(&self.link_flags) || ends_in_build && is_in(&self.flags);
            if !is_passed && self.is_compiled_with(option) {
                self.link_flags.push(option.into());
            }
        }
    }

    /// Whether it has the option, or has no code of its own and all that it links has the option.
    fn is_compiled_with(&self, option: &str) -> bool {
        let only_links = self.unit.is_none() && matches!(self.precompiled, Input::None);
        self.flags.iter().any(|flag| flag == option)
            || only_links && (self.linked.iter()).all(|l| l.request.is_compiled_with(option))
    }

    fn make_key(
        &self,
        unit: Option<&Unit>,
        compiler: &str,
        settings: &[String],
    ) -> Result<Key, String> {
        let source = match (unit, &self.precompiled) {
            (Some(unit), _) => unit.digest.clone()?,
            (_, Input::Spirv { module, constants }) => spirv_digest(module, constants),
            (_, Input::None) => [0; 32],
            _ => return Err("there is nothing to compile".into()),
        };
        let linked = self.linked.iter().map(|linked| linked.request.key.clone());
        let inputs = KeyInputs {
            compiler,
            flags: &self.flags,
            link_flags: &self.link_flags,
            linked: &linked.collect::<Result<Vec<_>, _>>()?,
            target: match self.target {
                Target::Executable => "executable",
                Target::Object => "object",
                Target::Library => "library",
            },
            settings,
            source,
        };
        Ok(inputs.key())
    }

    /// Whether an entry that has this request's key may be used. Two causes of staleness are not in
    /// the key: an entry of release 0.1 that was made with `depends_on`, and upgraded libraries.
    pub fn accepts(&self, entry: &Metadata) -> bool {
        // Release 0.1 did not check that the compiler had read only the files in `depends_on`.
        !(entry.is_format_1 && self.uses_depends_on())
            && self.device.settings.match_libraries(&entry.libraries)
    }

    /// The options for `clBuildProgram`.
    pub fn options(&self) -> String {
        compiler::option_string(&self.device, self.flags.iter().chain(&self.link_flags))
    }

    /// What to give the compiler. Files that it needs last as long as the `stages`, of which
    /// this request's own is the first.
    pub fn job(&self, output: Output, stages: &mut Vec<Stage>) -> Result<Job> {
        let (mut input, mut flags) = (self.precompiled.clone(), self.flags.clone());
        if let Some(unit) = &self.unit {
            let mut stage = unit.stage(&flags)?;
            input = Input::Source {
                text: mem::take(&mut stage.text),
                headers: mem::take(&mut stage.headers),
            };
            flags.append(&mut stage.flags);
            stages.push(stage);
        }
        let linked = self.linked.iter().map(|linked| {
            Ok(LinkedJob {
                binary: linked.binary.clone(),
                job: linked.request.job(Output::Program, stages)?,
            })
        });
        Ok(Job {
            linked: linked.collect::<Result<_>>()?,
            target: self.target,
            link_flags: self.link_flags.clone(),
            bypass_own_cache: self.must_bypass_own_cache(output),
            input,
            flags,
            output,
        })
    }

    /// A driver's own cache can be stale where ours would be. It also swallows warnings, which
    /// an entry must keep and `-Werror` must see.
    fn must_bypass_own_cache(&self, output: Output) -> bool {
        let has = |option| self.flags.iter().any(|flag| flag == option);
        let needs_warnings = !has("-w") && (has("-Werror") || output > Output::Program);
        let units = self.units();
        let is_sources_fault = |why| units.iter().any(|unit| unit.digest.as_ref() == Err(why));
        let reads_more = units.iter().any(|unit| unit.reads_more());
        needs_warnings
            || self.key.as_ref().is_err_and(|why| !is_sources_fault(why))
            || reads_more && !self.device.workarounds.own_cache_sees_includes
    }

    /// Why it cannot be cached. A compile may find that out about a request that has a key.
    pub fn uncached_reason(&self) -> Option<String> {
        let by_sources = || self.units().iter().find_map(|unit| unit.uncached_reason());
        self.key.clone().err().or_else(by_sources)
    }

    /// Takes a plainer route after a failure that may be ours, and says whether there is one.
    pub fn fall_back(&self, log: &str) -> bool {
        self.units().iter().any(|unit| unit.fall_back(log))
    }

    /// Restates a compiler's failure, with its messages placed in the author's files.
    pub fn error(&self, failure: Failure) -> Error {
        let place = |log: &str| self.unit.iter().flat_map(|u| u.diagnostics(log)).collect();
        failure.error(&self.name, &self.device.name, self.options(), place)
    }

    /// The messages in its own log, then those of all that it links.
    pub fn diagnostics(&self, log: &str) -> Vec<Diagnostic> {
        let own = self.unit.iter().flat_map(|unit| unit.diagnostics(log));
        let linked = (self.linked.iter()).flat_map(|l| l.request.diagnostics(&l.log));
        own.chain(linked).collect()
    }

    /// Its own sources, and those of all that it links.
    pub fn units(&self) -> Vec<&Unit> {
        let linked = self.linked.iter().flat_map(|l| l.request.units());
        self.unit.as_deref().into_iter().chain(linked).collect()
    }

    /// Whether its key is made from the files given to `depends_on`, which a compiler may read.
    pub fn uses_depends_on(&self) -> bool {
        self.units().iter().any(|unit| unit.is_declared())
    }

    /// Whether it, or something that it links, is a SPIR-V module.
    pub fn has_spirv(&self) -> bool {
        matches!(self.precompiled, Input::Spirv { .. })
            || self.linked.iter().any(|l| l.request.has_spirv())
    }

    /// Its name without folders, of either system.
    pub fn file_name(&self) -> &str {
        self.name.rsplit(['/', '\\']).next().unwrap_or(&self.name)
    }
}

fn precompiled(description: &Description, device: &Device) -> Input {
    match &description.precompiled {
        None => Input::None,
        Some(Precompiled::Binary(binary)) => Input::Binary(binary.to_vec()),
        Some(Precompiled::BuiltIn(names)) => Input::BuiltIn(names.clone()),
        Some(Precompiled::Spirv(module)) => {
            let constants = Vec::from_iter(description.spec_constants.clone());
            let bake = device.workarounds.binary_forgets_spec_constants;
            let module = bake.map_or_else(|| module.to_vec(), |bake| bake(module, &constants));
            Input::Spirv { module, constants }
        }
    }
}

pub(super) fn spirv_digest(module: &[u8], constants: &[(u32, Vec<u8>)]) -> Digest {
    let constants = (constants.iter()).map(|(id, value)| [&id.to_le_bytes(), &value[..]].concat());
    hash::list([b"SPIR-V", module, &hash::list(constants)])
}

/// If this fails, shipped caches have stopped hitting.
#[cfg(test)]
#[test]
fn version_1_digests_of_spirv_stay_put() {
    let digest = spirv_digest(b"module", &[(1, vec![7]), (300, vec![8, 9])]);
    assert_eq!(
        hex::encode(digest),
        "5e39dadcb64585ef15d24b01870ed30bbfff9d9b51175d40ecc8ef2f248b9f98"
    );
}
