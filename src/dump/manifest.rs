//! `manifest.json`: a dump's figures, notes and list of files.

use std::collections::HashSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::data::Dump;
use super::layout::{BINARY, CHECKSUMS, KERNELS, is_program_file, kernel_file};

#[derive(Deserialize, Serialize)]
pub(super) struct Manifest {
    program: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    defines: String,
    device: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    compiler: Option<String>,
    format: String,
    kernels: Vec<Kernel>,
    notes: Vec<String>,
    files: Vec<String>,
}

#[derive(Deserialize, Serialize)]
struct Kernel {
    name: String,
    file: Option<String>,
    instructions: Option<u64>,
    registers: Option<u64>,
    spill_bytes: Option<u64>,
    private_bytes: Option<u64>,
    local_bytes: Option<u64>,
    max_work_group: Option<u64>,
    work_group_multiple: Option<u64>,
    required_work_group: Option<[u64; 3]>,
}

impl Manifest {
    /// The files that a manifest lists, if a dump could have written exactly this text.
    pub fn files_if_genuine(text: &str) -> Option<Vec<String>> {
        let manifest: Self = serde_json::from_str(text).ok()?;
        let listings = manifest
            .kernels
            .iter()
            .filter_map(|kernel| kernel.file.as_deref());
        let stems: HashSet<_> = listings.filter_map(|path| path.split('.').next()).collect();
        let is_dumped = |path: &String| match path.split_once('.') {
            Some((stem, _)) if stem.starts_with(KERNELS) => stems.contains(stem),
            _ => is_program_file(path),
        };
        let genuine = manifest.to_json() == text
            && manifest.files.iter().any(|path| path == BINARY)
            && manifest.files.iter().all(is_dumped);
        genuine.then_some(manifest.files)
    }

    fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("strings and numbers always serialise") + "\n"
    }
}

impl Dump {
    /// The text of `manifest.json`: the kernels' figures, the notes and the names of the files.
    pub fn manifest(&self) -> String {
        let kernels = self.kernels_with_stems().map(|(kernel, stem)| Kernel {
            name: kernel.name.clone(),
            file: kernel
                .listing
                .as_ref()
                .map(|listing| kernel_file(&stem, listing)),
            instructions: kernel.instructions,
            registers: kernel.registers,
            spill_bytes: kernel.spill_bytes,
            private_bytes: kernel.private_bytes,
            local_bytes: kernel.local_bytes,
            max_work_group: kernel.max_work_group,
            work_group_multiple: kernel.work_group_multiple,
            required_work_group: kernel.required_work_group,
        });
        let files = self.all_files().into_iter().map(|(path, _)| path);
        let manifest = Manifest {
            program: self.name.clone(),
            defines: self.defines.clone(),
            device: self.device.clone(),
            compiler: self.compiler.clone(),
            format: self.format.into(),
            kernels: kernels.collect(),
            notes: self.notes.clone(),
            files: files.chain([CHECKSUMS.into()]).collect(),
        };
        manifest.to_json()
    }
}

impl fmt::Debug for Dump {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.manifest())
    }
}
