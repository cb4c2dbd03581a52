//! The variables, and the command's start.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf, absolute};
use std::process::{Command, ExitCode};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use oclkit::Cache;

use super::{Args, stand_in};
use crate::output::{print, print_note};

type Variables = Vec<(&'static str, OsString)>;

/// Whether our parent had us ignore `SIGPIPE`, as systemd does. Rust changes that before `main`,
/// and again for the command, so a constructor looks first.
static IGNORED_SIGPIPE: AtomicBool = AtomicBool::new(false);

#[used]
#[unsafe(link_section = ".init_array")]
static NOTE_SIGPIPE: extern "C" fn() = {
    extern "C" fn note() {
        // SAFETY: `signal` may be called at any time, and Rust is about to set the same.
        let before = unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
        IGNORED_SIGPIPE.store(before == libc::SIG_IGN, Ordering::Relaxed);
    }
    note
};

/// Returns only if the command was not started. As it takes over this process, its output, its
/// signals and its exit code are its own.
pub fn run(args: &Args) -> Result<ExitCode> {
    let variables = variables(args)?;
    let Some((program, arguments)) = args.command.split_first() else {
        for (name, value) in variables {
            print(format_args!("{name}={}", value.display()))?;
        }
        return Ok(ExitCode::SUCCESS);
    };
    let mut command = Command::new(program);
    if IGNORED_SIGPIPE.load(Ordering::Relaxed) {
        // SAFETY: `signal` may be called at any time.
        unsafe { command.pre_exec(|| Ok(_ = libc::signal(libc::SIGPIPE, libc::SIG_IGN))) };
    }
    let error = command.args(arguments).envs(variables).exec();
    print_note(format_args!("oclkit: {}: {error}", program.display()));
    // The codes that a shell gives.
    Ok(match error.kind() {
        ErrorKind::NotFound => 127.into(),
        _ => 126.into(),
    })
}

/// Paths are absolute, as the command may change its folder. Whatever the layer could not do is
/// refused here, where there is someone to tell.
fn variables(args: &Args) -> Result<Variables> {
    let layer = env::current_exe()?.with_file_name("oclkit-layer");
    ensure!(
        layer.is_file(),
        "{} is missing: `cargo install` and `cargo build` put it beside oclkit",
        layer.display()
    );
    let mut variables = vec![("OPENCL_LAYERS", first_in("OPENCL_LAYERS", &layer)?)];
    if let Some(folder) = stand_in::folder_if_needed(&layer)? {
        variables.push(("LD_LIBRARY_PATH", first_in("LD_LIBRARY_PATH", &folder)?));
    }
    if let (Some(folder), Some(_)) = (
        Cache::from_env()?.dir(),
        variable::<PathBuf>("OCLKIT_CACHE_DIR"),
    ) {
        variables.push(("OCLKIT_CACHE_DIR", folder.into()));
    }
    let selector = args.device.as_ref().map(|it| it.to_string().into());
    if let Some(selector) = selector.or_else(|| variable("OCLKIT_DEVICE")) {
        variables.push(("OCLKIT_DEVICE", device_id(&selector)?.into()));
    }
    if let Some(folder) = args.dump.clone().or_else(|| variable("OCLKIT_DUMP_DIR")) {
        fs::create_dir_all(&folder).with_context(|| folder.display().to_string())?;
        variables.push(("OCLKIT_DUMP_DIR", absolute(folder)?.into()));
    }
    let trace = oclkit::internal::Profile::setting().flatten();
    if let Some(trace) = args.profile.clone().flatten().or(trace) {
        let trace = absolute(trace)?;
        variables.push(("OCLKIT_PROFILE", trace.clone().into()));
        if !args.print_env {
            let opened = fs::File::options().create(true).append(true).open(&trace);
            opened.with_context(|| trace.display().to_string())?;
            // All the command's processes add to one trace.
            let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
            variables.push(("OCLKIT_PROFILE_RUN", now.as_nanos().to_string().into()));
        }
    } else if args.profile.is_some() {
        variables.push(("OCLKIT_PROFILE", "1".into()));
    }
    Ok(variables)
}

fn variable<T: From<OsString>>(name: &str) -> Option<T> {
    env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(T::from)
}

/// The variable's list of paths, with this one at its start and nowhere else.
fn first_in(name: &str, path: &Path) -> Result<OsString> {
    let old: Option<OsString> = variable(name);
    let others = old
        .iter()
        .flat_map(env::split_paths)
        .filter(|old| old != path);
    env::join_paths([path.into()].into_iter().chain(others))
        .with_context(|| format!("{} cannot be put into {name}", path.display()))
}

/// The selected device's id. A number would mean something else once the others are hidden.
///
/// A child looks for it, since drivers change the signals and the variables of their process.
fn device_id(selector: &OsString) -> Result<String> {
    let mut devices = Command::new(env::current_exe()?);
    devices
        .args(["devices", "--json"])
        .env("OCLKIT_DEVICE", selector);
    let output = devices.output()?;
    let errors = String::from_utf8_lossy(&output.stderr);
    // Drivers may print too.
    let list = String::from_utf8_lossy(&output.stdout);
    let list = list.find("[\n").map_or("", |start| &list[start..]);
    let mut lists = serde_json::Deserializer::from_str(list).into_iter::<Vec<serde_json::Value>>();
    let rows = lists.next().and_then(Result::ok).unwrap_or_default();
    let selected = rows.iter().find(|row| row["selected"] == true);
    match selected.and_then(|row| row["id"].as_str()) {
        Some(id) => Ok(id.into()),
        None if output.status.code() != Some(1) => {
            bail!(
                "the search for the device ended with {}; try `oclkit doctor`",
                output.status
            )
        }
        None => bail!("{}", errors.trim().trim_start_matches("oclkit: ")),
    }
}
