//! Which drivers the loader is told to load.

use std::path::{Path, PathBuf};
use std::{env, fs};

const VENDORS: &str = "/etc/OpenCL/vendors";

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// The variable that replaces the usual folder of `.icd` files, and its value.
fn vendors_variable() -> Option<(&'static str, String)> {
    let names = ["OCL_ICD_VENDORS", "OPENCL_VENDOR_PATH"];
    (names.into_iter()).find_map(|name| Some((name, variable(name)?)))
}

/// What that variable names. Debian's loader takes a folder, one `.icd` file by its path or its
/// bare name, or one driver's library.
enum Vendors {
    Files(Vec<PathBuf>),
    Library(String),
    Missing,
}

fn vendors() -> Vendors {
    let value = vendors_variable().map_or(VENDORS.into(), |(_, value)| value);
    let is_icd = |file: &PathBuf| file.extension().is_some_and(|ending| ending == "icd");
    if let Ok(files) = fs::read_dir(&value) {
        let mut files: Vec<_> = files.flatten().map(|it| it.path()).filter(is_icd).collect();
        files.sort();
        return Vendors::Files(files);
    }
    let places = [PathBuf::from(&value), Path::new(VENDORS).join(&value)];
    match places.into_iter().find(|file| file.is_file()) {
        Some(file) if is_icd(&file) => Vendors::Files(vec![file]),
        Some(_) => Vendors::Library(value),
        None if value.contains(".so") && !value.contains(['/', ':']) => Vendors::Library(value),
        None => Vendors::Missing,
    }
}

/// That variable's name and what is wrong with it, if its value names nothing that exists.
pub fn bad_variable() -> Option<(&'static str, String)> {
    let (name, value) = vendors_variable().filter(|_| cfg!(target_os = "linux"))?;
    let problem = match vendors() {
        Vendors::Missing if value.contains([':', ',', ';']) => {
            "is a list, and the loader takes one path"
        }
        Vendors::Missing => "does not exist",
        Vendors::Files(_) | Vendors::Library(_) => return None,
    };
    Some((name, format!("{value} {problem}")))
}

/// Each driver's `.icd` file or variable, and the library that it names.
///
/// Windows and macOS cannot start one driver alone, so theirs are checked together, with no library.
pub fn drivers() -> Vec<(String, Result<Option<String>, String>)> {
    if cfg!(any(windows, target_vendor = "apple")) {
        return vec![("drivers".into(), Ok(None))];
    }
    let mut drivers = Vec::new();
    match vendors() {
        Vendors::Files(files) => drivers.extend(files.iter().map(|file| {
            let library = fs::read_to_string(file).map(|text| Some(text.trim().into()));
            (
                file.display().to_string(),
                library.map_err(|e| e.to_string()),
            )
        })),
        Vendors::Library(library) => {
            drivers.extend(vendors_variable().map(|(name, _)| (name.into(), Ok(Some(library)))));
        }
        Vendors::Missing => {}
    }
    let named = variable("OCL_ICD_FILENAMES").unwrap_or_default();
    let named = named.split(':').filter(|library| !library.is_empty());
    drivers.extend(named.map(|library| ("OCL_ICD_FILENAMES".into(), Ok(Some(library.into())))));
    drivers
}
