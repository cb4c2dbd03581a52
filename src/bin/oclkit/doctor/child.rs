//! How a child process answers the doctor: in lines of JSON.

use std::io::{self, BufRead, BufReader, Read, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;

/// What an answer starts with. Drivers print to standard output too.
const ANSWER: &str = "oclkit-answer ";

pub fn answer(value: &impl Serialize) -> io::Result<()> {
    writeln!(io::stdout(), "\n{ANSWER}{}", serde_json::to_string(value)?)
}

pub fn answers<T: DeserializeOwned>(output: impl Read) -> impl Iterator<Item = T> {
    let lines = BufReader::new(output).split(b'\n').map_while(Result::ok);
    lines.filter_map(|line| serde_json::from_slice(line.strip_prefix(ANSWER.as_bytes())?).ok())
}
