//! Every file that an include could mean, for sources that reach a driver as they were written.
//!
//! Drivers agree that `"name"` is first looked for beside a file on disk, that `-I` folders are
//! searched in order, and that the system's folders come after them. They differ over where the
//! working folder and the input headers come, and over `#include_next`. Where that leaves a choice,
//! we do not guess: the digest covers all the choices, and all that those could include.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::input::{MAX_BYTES, Root, Sources, read};
use super::load::clean;
use super::reach::{Reach, may_paste_clock};
use super::scan::{Kind, Scan, scan};
use super::seal::hidden_includes;
use super::search::{Identity, Place, folder_of, identity, normal, path_of};
use crate::hash::{self, Digest};

/// Where a compiler may look without being told to.
const SYSTEM_FOLDERS: [&str; 2] = ["/usr/local/include", "/usr/include"];

/// The files that some driver may read.
pub(crate) struct Candidates {
    pub digest: Digest,
    pub files: Vec<PathBuf>,
}

/// One meaning of a header's name.
#[derive(Clone)]
enum Candidate {
    /// The input header with this index.
    Header(usize),
    File(PathBuf),
}

/// Candidates with equal ids have the same text and the same includes. A file's folder counts,
/// because `"name"` is looked for there.
#[derive(PartialEq, Eq, Hash)]
enum Id {
    Header(usize),
    /// The identities of a file and of its folder.
    File(Option<Identity>, Option<Identity>),
}

impl Candidate {
    fn id(&self) -> Id {
        match self {
            Self::Header(index) => Id::Header(*index),
            Self::File(path) => Id::File(identity(path).ok(), identity(folder_of(path)).ok()),
        }
    }
}

impl Candidates {
    /// Whether drivers may differ over what one of the includes means. The last of the sources'
    /// folders must be the working folder.
    pub fn are_needed(sources: &Sources, reach: &Reach) -> bool {
        let is_ambiguous = |name: &Path, header_folder: &Path| {
            let all = search(sources, name, header_folder, false);
            all.iter().map(Candidate::id).collect::<HashSet<_>>().len() > 1
        };
        let tree = reach.0;
        let header_names = sources.headers.iter().map(|(name, _)| Path::new(name));
        let mut names = reach.names().map(PathBuf::as_path).chain(header_names);
        let in_header = |file: &super::tree::File| match &file.found.place {
            Place::Memory(own) => file.scan.directives.iter().any(|it| match &it.kind {
                Kind::Include(header) => {
                    is_ambiguous(&path_of(&header.name), folder_of(Path::new(own)))
                }
                _ => false,
            }),
            Place::Disk(_) => false,
        };
        // An input header may take the place of a file, or of a name that we did not find.
        let mut paths = reach.files().chain(reach.names().map(PathBuf::as_path));
        let may_be_replaced = |path: &Path| {
            let is_other =
                |index: usize| normal(Path::new(&sources.headers[index].0)) != normal(path);
            namesakes(sources, path).any(is_other)
        };
        tree.mentions(|m| m.include_next)
            || paths.any(may_be_replaced)
            || names.any(|name| is_ambiguous(name, Path::new(".")))
            || !sources.headers.is_empty() && tree.files.iter().any(in_header)
    }

    /// Reads them all, or says why they cannot be known.
    pub fn find(sources: &Sources) -> Result<Self, String> {
        let mut walk = Walk {
            sources,
            digests: Vec::new(),
            seen: Vec::new(),
            pending: Vec::new(),
            texts: Vec::new(),
            bytes: 0,
        };
        for root in &sources.roots {
            if let Root::Text(name, text) = root {
                walk.follow(&Place::Memory(name.clone()), text.to_vec())?;
            }
        }
        let mut files = Vec::new();
        while let Some(candidate) = walk.pending.pop() {
            match candidate {
                Candidate::Header(index) => {
                    let (name, text) = &sources.headers[index];
                    walk.follow(&Place::Memory(name.clone()), text.to_vec())?;
                }
                Candidate::File(path) => {
                    let failed = |cause| format!("{} cannot be read: {cause}", path.display());
                    let (text, _) = read(&path).map_err(failed)?;
                    walk.follow(&Place::Disk(path.clone()), text)?;
                    files.push(path);
                }
            }
        }
        walk.texts
            .extend(sources.defines.text().map(String::into_bytes));
        if may_paste_clock(walk.texts.iter()) {
            return Err("its macros may paste together a name such as __TIME__".into());
        }
        let digest = hash::list(walk.digests);
        Ok(Self { digest, files })
    }
}

/// What a name may mean once it has not been found in the including file's own folder.
///
/// `header_folder` is `lib` if the include is in the input header `lib/a.h`. `is_next` is true for
/// `#include_next`, which may mean the file in any of the folders.
fn search(sources: &Sources, name: &Path, header_folder: &Path, is_next: bool) -> Vec<Candidate> {
    let mut found = Vec::new();
    for name in [name.to_path_buf(), header_folder.join(name)] {
        let is_named =
            |own: &str| normal(Path::new(own)).is_some_and(|own| Some(own) == normal(&name));
        let headers = (0..sources.headers.len()).filter(|&it| is_named(&sources.headers[it].0));
        found.extend(headers.map(Candidate::Header));

        let file_in = |folder: &Path| Some(folder.join(&name)).filter(|path| path.is_file());
        let named = &sources.folders[..sources.folders.len() - 1];
        let in_named = named.iter().filter_map(|it| file_in(&it.path));
        let mut files: Vec<_> = in_named
            .take(if is_next { named.len() } else { 1 })
            .collect();
        // The system's folders come after all those that the application has named.
        if is_next || files.is_empty() && found.is_empty() {
            files.extend(
                SYSTEM_FOLDERS
                    .iter()
                    .filter_map(|it| file_in(Path::new(it))),
            );
        }
        files.extend(file_in(Path::new(".")));
        found.extend(files.into_iter().map(Candidate::File));
    }
    found
}

/// The index of each input header whose name ends in the same file name. Intel's compiler lays
/// input headers over the working folder, so any search on disk may end at one of these.
fn namesakes(sources: &Sources, path: &Path) -> impl Iterator<Item = usize> {
    let ends_alike =
        move |&index: &usize| Path::new(&sources.headers[index].0).file_name() == path.file_name();
    (0..sources.headers.len()).filter(ends_alike)
}

struct Walk<'a> {
    sources: &'a Sources,
    digests: Vec<Digest>,
    /// Each candidate so far, so that none is read twice.
    seen: Vec<Id>,
    pending: Vec<Candidate>,
    texts: Vec<Vec<u8>>,
    bytes: usize,
}

impl Walk<'_> {
    /// Hashes a text, and notes the candidates for each of its includes.
    fn follow(&mut self, place: &Place, mut text: Vec<u8>) -> Result<(), String> {
        self.digests.push(hash::bytes(&text));
        self.bytes += text.len();
        if self.bytes > MAX_BYTES {
            return Err("its includes could mean more than 64 MiB of files".into());
        }
        clean(&mut text)?;
        let scan = scan(&text);
        if !is_plain(&text, &scan) {
            let reason = "drivers differ over which files it includes, and not all can be listed";
            return Err(reason.into());
        }
        for directive in &scan.directives {
            let (header, is_next) = match &directive.kind {
                Kind::Include(header) => (header, false),
                Kind::IncludeNext(header) => (header, true),
                _ => continue,
            };
            let name = path_of(&header.name);
            let (beside, folder) = match place {
                Place::Disk(path) => (Some(folder_of(path).join(&name)), Path::new(".")),
                Place::Memory(own) => (None, folder_of(Path::new(own))),
            };
            let beside = beside.filter(|path| header.quoted && path.is_file());
            let mut all = Vec::from_iter(beside.map(Candidate::File));
            if all.is_empty() || is_next {
                all.extend(search(self.sources, &name, folder, is_next));
            }
            all.extend(namesakes(self.sources, &name).map(Candidate::Header));
            let meanings: Vec<_> = all.into_iter().map(|it| self.note(it)).collect();
            self.digests.push(hash::list(meanings));
        }
        self.texts.push(text);
        Ok(())
    }

    /// Queues the candidate if it is new. Returns its index and its path or name, for the digest.
    fn note(&mut self, candidate: Candidate) -> String {
        let id = candidate.id();
        let place = match &candidate {
            Candidate::Header(index) => format!("{index} {}", self.sources.headers[*index].0),
            Candidate::File(path) => path.display().to_string(),
        };
        let index = self
            .seen
            .iter()
            .position(|it| *it == id)
            .unwrap_or_else(|| {
                self.seen.push(id);
                self.pending.push(candidate);
                self.seen.len() - 1
            });
        format!("{index} {place}")
    }
}

/// Whether a text can reach nothing but the files whose names its includes spell out.
fn is_plain(text: &[u8], scan: &Scan) -> bool {
    let mut includes = 0;
    for directive in &scan.directives {
        match directive.kind {
            Kind::Include(_) | Kind::IncludeNext(_) => includes += 1,
            Kind::MacroInclude | Kind::Unsupported => return false,
            _ => {}
        }
    }
    !(scan.mentions.has_include || scan.mentions.clock || scan.is_ambiguous)
        && scan.unreadable.is_none()
        && hidden_includes(text).len() == includes
}
