//! What a dump holds, and the methods with which decoders fill it in.

use std::collections::BTreeMap;
use std::fmt::Display;

use super::listing::Listing;
use super::source_lines::SourceLines;
use crate::source::Unit;

/// The name of the file that holds the compiler's options.
pub(super) const OPTIONS: &str = "options.txt";

/// What a dump holds. The default is every kernel, with source lines.
#[derive(Clone, Debug, Default)]
pub struct DumpOptions {
    pub(crate) kernels: Vec<String>,
    pub(crate) no_source_lines: bool,
    pub(crate) work_group: Option<[usize; 3]>,
}

impl DumpOptions {
    /// Lists only this kernel, and any others that are named in the same way.
    pub fn kernel(mut self, name: impl Into<String>) -> Self {
        self.kernels.push(name.into());
        self
    }

    /// Whether to show source lines beside instructions. They cost a second compile.
    pub fn source_lines(mut self, show: bool) -> Self {
        self.no_source_lines = !show;
        self
    }

    /// The work-group size of the launches, for kernels that require none.
    ///
    /// PoCL runs a copy of a kernel that is specialised for the size. Where the size is known and
    /// [workers](crate::enable_workers) are on, the listing is of that copy.
    pub fn work_group(mut self, size: [usize; 3]) -> Self {
        self.work_group = Some(size);
        self
    }

    pub(crate) fn wants(&self, kernel: &str) -> bool {
        self.kernels.is_empty() || self.kernels.iter().any(|name| name == kernel)
    }
}

/// One program's code for one device. `Display` gives a table of its kernels.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Dump {
    /// What the program is called. Its folder is named after this.
    pub name: String,
    /// Its defines, such as `FAST N=4`. They are in its folder's name too.
    pub defines: String,
    /// The device's or the target's name, unless the dump is of a bare binary.
    pub device: Option<String>,
    /// The compiler that made the code, if it is for a target.
    pub compiler: Option<String>,
    /// The binary's format: `ptx`, `cubin`, `pocl`, `intel-cpu`, `intel-gpu`,
    /// `amdgpu`, `spirv`, `llvm` or `unknown`.
    pub format: &'static str,
    /// The kernels, sorted by name.
    pub kernels: Vec<KernelDump>,
    /// What is missing or needs care, and what to do about it.
    pub notes: Vec<String>,
    /// The files that are about the whole program.
    pub(super) files: Vec<File>,
    /// The texts that the compiler was given.
    pub(super) sources: Vec<File>,
    pub(super) options: DumpOptions,
    /// The kernels whose specialised copies are to be listed, and the work-group size of each.
    pub(crate) specialised: BTreeMap<String, [u64; 3]>,
}

#[derive(Clone)]
pub(super) struct File {
    pub name: String,
    pub bytes: Vec<u8>,
}

/// One kernel's instructions and what it uses. `None` means that it cannot be known.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct KernelDump {
    /// The kernel's name.
    pub name: String,
    /// Its instructions as text, then those of the functions that it calls.
    pub assembly: Option<String>,
    /// How many instructions that text has.
    pub instructions: Option<u64>,
    /// Registers for each work-item; on an Intel GPU, for each hardware thread.
    pub registers: Option<u64>,
    /// Bytes that are stored to memory for want of registers, counted in the same way.
    pub spill_bytes: Option<u64>,
    /// Bytes of local memory for each work-group, without `local` arguments.
    pub local_bytes: Option<u64>,
    /// Bytes of private memory for each work-item.
    pub private_bytes: Option<u64>,
    /// The most work-items in a work-group.
    pub max_work_group: Option<u64>,
    /// Work-groups run best when their size is a multiple of this.
    pub work_group_multiple: Option<u64>,
    /// The kernel's `reqd_work_group_size`.
    pub required_work_group: Option<[u64; 3]>,
    pub(super) listing: Option<Listing>,
    /// Other versions of the kernel's code, by the suffix of their file names, such as `debug`.
    pub(super) variants: BTreeMap<String, Listing>,
}

impl Dump {
    /// The intermediate code as text: PTX, LLVM IR or SPIR-V.
    pub fn intermediate(&self) -> Option<&str> {
        let text = self.file("program.ptx").or(self.file("program.ll"));
        str::from_utf8(text.or(self.file("program.spvasm"))?).ok()
    }

    pub(crate) fn new(name: &str, options: &DumpOptions) -> Self {
        Self {
            name: name.into(),
            options: options.clone(),
            ..Self::default()
        }
    }

    pub(super) fn file(&self, name: &str) -> Option<&[u8]> {
        let file = self.files.iter().find(|file| file.name == name)?;
        Some(&file.bytes)
    }

    /// Keeps the options that the compiler was given, and what it said.
    pub(crate) fn add_build(&mut self, options: &str, log: &str) {
        self.add_file(OPTIONS, format!("{options}\n").as_bytes());
        self.add_file("build.log", log.as_bytes());
    }

    pub(super) fn add_file(&mut self, name: &str, bytes: &[u8]) {
        self.files.retain(|file| file.name != name);
        let (name, bytes) = (name.into(), bytes.into());
        self.files.push(File { name, bytes });
    }

    /// Keeps a program's expanded texts, in files whose names begin with `prefix`.
    pub(crate) fn add_sources(&mut self, prefix: &str, unit: &Unit) {
        let texts = unit.expanded();
        self.add_source(format!("{prefix}source.cl"), &texts.main.bytes);
        for header in &texts.headers {
            self.add_source(format!("{prefix}{}", header.name), &header.bytes);
        }
    }

    pub(crate) fn add_source(&mut self, name: String, text: &[u8]) {
        let bytes = text.into();
        self.sources.push(File { name, bytes });
    }

    /// Carries on after a failure, which becomes a note.
    pub(crate) fn or_note<T>(&mut self, result: Result<T, impl Display>) -> Option<T> {
        result.map_err(|error| self.note(error.to_string())).ok()
    }

    pub(crate) fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// The record of a kernel, made if it is new, unless the options leave the kernel out.
    pub(crate) fn kernel(&mut self, name: &str) -> Option<&mut KernelDump> {
        if !self.options.wants(name) {
            return None;
        }
        let found = self
            .kernels
            .binary_search_by_key(&name, |kernel| &kernel.name);
        let index = found.unwrap_or_else(|index| {
            let kernel = KernelDump {
                name: name.into(),
                ..KernelDump::default()
            };
            self.kernels.insert(index, kernel);
            index
        });
        Some(&mut self.kernels[index])
    }

    /// Whether source lines are wanted, there are listings, and none has any.
    pub(crate) fn lacks_lines(&self) -> bool {
        let mut kernels = self.kernels.iter();
        !self.options.no_source_lines
            && kernels.clone().any(|kernel| kernel.listing.is_some())
            && kernels.all(|kernel| kernel.listing_with_lines().is_none())
    }

    /// Turns the listings into text, quoting the texts that the compiler was given.
    pub(crate) fn render(&mut self) {
        let texts = self.sources.iter().map(|source| source.bytes.as_slice());
        let sources = (!self.options.no_source_lines).then(|| SourceLines::new(texts));
        for kernel in &mut self.kernels {
            for variant in kernel.variants.values_mut() {
                variant.render(sources.as_ref());
            }
            if let Some(listing) = &mut kernel.listing {
                listing.render(sources.as_ref());
                kernel.assembly = Some(listing.text.clone());
                kernel.instructions = Some(listing.instructions().count() as u64);
            }
        }
    }
}

impl KernelDump {
    pub(super) fn listing_with_lines(&self) -> Option<&Listing> {
        let mut listings = self.listing.iter().chain(self.variants.values());
        listings.find(|listing| listing.has_lines())
    }

    /// Copies source lines into the listing from another build of the kernel.
    ///
    /// Debug information can change the code. If it did, the listing stays as it is,
    /// and the other build becomes the variant `debug`.
    pub(super) fn merge_source_lines(&mut self, mut with_lines: Listing) {
        let Some(real) = &mut self.listing else {
            return;
        };
        real.copy_lines(&with_lines);
        if !real.has_lines() {
            let see_copy = "The driver has source lines only for other code: see the .debug file.";
            let is_copy = "This is not the code that runs, but a copy with source lines.";
            real.remarks.push(see_copy.into());
            with_lines.remarks = vec![is_copy.into()];
            self.variants.insert("debug".into(), with_lines);
        }
    }
}
