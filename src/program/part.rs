//! One device's share of a program: found in the cache, or compiled and stored there.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};

use ocl::core::{Context, Program};

use super::recipe::{Given, Recipe, Target};
use super::{forms, load};
use crate::cache::{Claim, Entry};
use crate::collections::{pieces, sort};
use crate::context::OpenCl;
use crate::error::{Diagnostic, Result};
use crate::sync::lock;
use crate::sys;

/// What the cache did for a build.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CacheStatus {
    /// It had the program, and nothing was compiled.
    Hit,
    /// It lacked the program, or had a damaged entry.
    Miss,
    /// It was not asked: it is off, or the program cannot be cached.
    Off,
}

impl fmt::Display for CacheStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Hit => "hit",
            Self::Miss => "miss",
            Self::Off => "off",
        })
    }
}

pub(super) fn status(parts: &[Arc<Part>]) -> CacheStatus {
    let mut worst = CacheStatus::Hit;
    for part in parts {
        worst = worst.max(part.built().status);
    }
    worst
}

pub(super) struct Part {
    pub recipe: Recipe,
    built: Mutex<Built>,
}

pub(super) struct Built {
    pub entry: Entry,
    /// The driver's program, if the driver has had a hand in this yet.
    pub live: Option<Program>,
    pub status: CacheStatus,
    /// Why the entry is not in the cache.
    pub uncached: Option<String>,
}

impl Built {
    fn hit(entry: Entry) -> Self {
        Self {
            entry,
            live: None,
            status: CacheStatus::Hit,
            uncached: None,
        }
    }
}

impl Part {
    fn new(recipe: Recipe, built: Built) -> Self {
        let built = Mutex::new(built);
        Self { recipe, built }
    }

    pub fn built(&self) -> MutexGuard<'_, Built> {
        lock(&self.built)
    }

    /// The part, if the cache has all that is wanted of it.
    pub fn find(cl: &OpenCl, recipe: Recipe) -> Option<Self> {
        let built = peek(cl, &recipe)?;
        Some(Self::new(recipe, built))
    }

    /// Finds or builds the part. `joined` says that it will be loaded with other devices' parts.
    pub fn obtain(cl: &OpenCl, recipe: Recipe, joined: bool) -> Result<Self> {
        let built = match peek(cl, &recipe) {
            Some(built) => built,
            None => claim_and_build(cl, &recipe, joined)?,
        };
        Ok(Self::new(recipe, built))
    }

    /// Reads the binaries of a hit. If they are damaged or evicted, it builds after all.
    pub fn fetch(&self, cl: &OpenCl, joined: bool) -> Result<()> {
        let mut built = self.built();
        if built.status == CacheStatus::Hit && built.entry.portable.is_empty() {
            let recipe = &self.recipe;
            *built = match stored(cl, recipe) {
                Some(entry) => Built::hit(entry),
                None => claim_and_build(cl, recipe, joined)?,
            };
        }
        Ok(())
    }

    /// Compiles again and replaces the entry, after the driver has refused it.
    pub fn rebuild(&self, cl: &OpenCl, joined: bool) -> Result<()> {
        let built = build(cl, &self.recipe, &claim(cl, &self.recipe), joined)?;
        *self.built() = built;
        Ok(())
    }

    /// Keeps only the portable form, after the driver has refused the native one.
    pub fn drop_native(&self, cl: &OpenCl) {
        let mut built = self.built();
        if !std::mem::take(&mut built.entry.native).is_empty()
            && let Ok(claim) = claim(cl, &self.recipe)
        {
            let _ = claim.put(&built.entry);
        }
    }

    /// This object or library, ready for a linker.
    pub fn object(&self, context: &Context) -> Result<Program> {
        let binary = (&self.recipe, &self.built().entry.portable[..]);
        // SAFETY: the bytes are the driver's own, fresh or verified by their checksum.
        unsafe { forms::from_binaries(context, &[binary]) }
    }

    pub fn add_diagnostics(&self, all: &mut Vec<Diagnostic>) {
        if let Some(unit) = &self.recipe.unit {
            all.append(&mut unit.diagnostics(&self.built().entry.log));
        }
        for part in &self.recipe.linked {
            part.add_diagnostics(all);
        }
    }
}

/// A hit, if the entry has all that is wanted of it. An executable's binaries are read later.
fn peek(cl: &OpenCl, recipe: &Recipe) -> Option<Built> {
    let index = cl.cache().peek(recipe.key.as_ref().ok()?)?;
    match recipe.target {
        _ if recipe.native && !index.has_native() => None,
        Target::Executable => Some(Built::hit(index.entry)),
        Target::Object | Target::Library => Some(Built::hit(index.with_binaries().ok()?)),
    }
}

fn stored(cl: &OpenCl, recipe: &Recipe) -> Option<Entry> {
    cl.cache().get(recipe.key.as_ref().ok()?)
}

fn claim<'a>(cl: &'a OpenCl, recipe: &Recipe) -> Result<Claim<'a>, String> {
    cl.cache().usable()?;
    cl.cache().claim(&recipe.key.clone()?)
}

/// Builds what is missing, unless whoever held the claim before us has stored it.
fn claim_and_build(cl: &OpenCl, recipe: &Recipe, joined: bool) -> Result<Built> {
    let claim = claim(cl, recipe);
    let Some(entry) = stored(cl, recipe) else {
        return build(cl, recipe, &claim, joined);
    };
    if !recipe.native || !entry.native.is_empty() || claim.is_err() {
        return Ok(Built::hit(entry));
    }
    match load::from_binaries(cl, &[(recipe, &entry.portable)], &entry) {
        Ok(program) => Ok(store(recipe, &claim, program, entry)),
        Err(_) => build(cl, recipe, &claim, joined),
    }
}

fn build(
    cl: &OpenCl,
    recipe: &Recipe,
    claim: &Result<Claim, String>,
    joined: bool,
) -> Result<Built> {
    let needs_binary = joined || recipe.target != Target::Executable;
    let wants_binary = needs_binary || claim.is_ok();
    let compiled = recipe.compile(cl.context(), wants_binary)?;
    let program = compiled.program;
    let portable = match (&recipe.given, compiled.bitcode) {
        (_, Some(bitcode)) => Ok(bitcode),
        (Some(Given::Binary(binary)), _) => Ok(binary.to_vec()),
        (Some(Given::BuiltIn(_)), _) => Ok(Vec::new()),
        _ if wants_binary => sys::program::binary(&program, recipe.device.handle),
        _ => Ok(Vec::new()),
    };
    let mut entry = Entry {
        program: file_name(&recipe.name).into(),
        device: recipe.device.name.clone(),
        log: compiled.log,
        portable: if needs_binary {
            portable?
        } else {
            portable.unwrap_or_default()
        },
        ..Entry::default()
    };
    if recipe.target == Target::Executable {
        let mut names = match &recipe.given {
            Some(Given::BuiltIn(names)) => pieces(names, ';'),
            _ => sys::program::kernel_names(&program)?,
        };
        sort(&mut names, &String::cmp);
        for name in &names {
            let kernel = sys::kernel::new(&program, name)?;
            entry.kernels.push(sys::kernel::signature(&kernel)?);
        }
    }
    let mut built = store(recipe, claim, program, entry);
    if recipe.key.is_err() || cl.cache().usable().is_err() {
        built.status = CacheStatus::Off;
    }
    Ok(built)
}

/// A name without its folders, of either system.
fn file_name(name: &str) -> &str {
    let folder = name.rfind('/').max(name.rfind('\\'));
    &name[folder.map_or(0, |at| at + 1)..]
}

/// Adds the native form if it is wanted, and stores the entry. No failure here fails the build.
fn store(
    recipe: &Recipe,
    claim: &Result<Claim, String>,
    program: Program,
    mut entry: Entry,
) -> Built {
    let mut put = |claim: &Claim| {
        if entry.portable.is_empty() {
            return Err("the driver gives out no binary".into());
        } else if recipe.has_changed() {
            return Err("a file changed during the build".into());
        }
        if recipe.native {
            match recipe.native_form(&program, &entry.portable) {
                Ok(native) => entry.native = native,
                Err(error) => log::warn!("{} has no native form: {error}", recipe.name),
            }
        }
        claim.put(&entry)
    };
    let uncached = match claim {
        Ok(claim) => put(claim).err(),
        Err(reason) => Some(reason.clone()),
    };
    if let Some(reason) = &uncached {
        log::info!("{} is not cached: {reason}", recipe.name);
    }
    Built {
        entry,
        live: Some(program),
        status: CacheStatus::Miss,
        uncached,
    }
}
