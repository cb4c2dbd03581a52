//! Running this command again as a child process, which answers in lines of JSON.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::Command;
use std::sync::LazyLock;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// What an answer starts with. Drivers print to standard output too.
const ANSWER: &str = "oclkit-answer ";

static ENVIRONMENT: LazyLock<Vec<(OsString, OsString)>> =
    LazyLock::new(|| std::env::vars_os().collect());

/// Call this before OpenCL starts. Khronos's loader cuts `OCL_ICD_FILENAMES` short
/// in place, which would leave a child with only the first driver.
pub fn remember_environment() {
    LazyLock::force(&ENVIRONMENT);
}

pub fn oclkit() -> io::Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.envs(ENVIRONMENT.iter().cloned());
    Ok(command)
}

pub fn answer(value: &impl Serialize) -> io::Result<()> {
    writeln!(io::stdout(), "\n{ANSWER}{}", serde_json::to_string(value)?)
}

pub fn answers<T: DeserializeOwned>(output: impl Read) -> impl Iterator<Item = T> {
    let lines = BufReader::new(output).split(b'\n').map_while(Result::ok);
    lines.filter_map(|line| serde_json::from_slice(line.strip_prefix(ANSWER.as_bytes())?).ok())
}
