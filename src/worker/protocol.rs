//! What a parent and its worker say to each other, over the worker's standard input and output.

use std::io::{self, BufRead, Read, Write};
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::compiler::{Artifacts, Job};
use crate::device::Device;

/// Makes a process a worker. Its value selects the device to open while no job has come.
pub(super) const VARIABLE: &str = "OCLKIT_WORKER_FOR";

/// A scratch folder that the worker removes when it ends.
pub(super) const FOLDER_VARIABLE: &str = "OCLKIT_WORKER_FOLDER";

/// What each message's first line starts with. Drivers print to standard output too.
const MARK: &str = concat!("oclkit-", env!("CARGO_PKG_VERSION"), "-message ");

#[derive(Serialize, Deserialize)]
pub(super) struct Order {
    pub compiler: Compiler,
    /// Whether the worker was given other settings on purpose.
    pub any_settings: bool,
    pub working_folder: Option<PathBuf>,
    pub job: Job,
}

impl Order {
    pub fn new(device: &Device, job: &Job) -> Option<Self> {
        let working_folder = std::env::current_dir().ok();
        Some(Self {
            compiler: Compiler::of(device)?,
            any_settings: false,
            working_folder: working_folder.filter(|folder| folder.to_str().is_some()),
            job: job.clone(),
        })
    }
}

/// A device's compiler. A worker takes an order only if it has the very same.
#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct Compiler {
    pub device_id: String,
    version: String,
    settings: Vec<String>,
}

impl Compiler {
    /// None if its settings cannot be known, as then another process may have other ones.
    pub fn of(device: &Device) -> Option<Self> {
        Some(Self {
            device_id: device.id.clone(),
            version: device.compiler.to_string(),
            settings: device.settings.describe().ok()?,
        })
    }
}

#[derive(Serialize, Deserialize)]
pub(super) enum Reply {
    /// The driver has started.
    Ready,
    /// The compiler is about to run, so it is to blame if the worker dies.
    Accepted,
    Compiled(Artifacts),
    Rejected {
        code: i32,
        log: String,
    },
    /// Something else went wrong. The parent will see for itself.
    Declined,
}

pub(super) fn send(mut to: impl Write, message: &impl Serialize) -> io::Result<()> {
    let bytes = postcard::to_stdvec(message).map_err(io::Error::other)?;
    let heading = format!("\n{MARK}{}\n", bytes.len());
    to.write_all(&[heading.as_bytes(), &bytes].concat())?;
    to.flush()
}

/// The next message, or none at the end.
pub(super) fn receive<T: DeserializeOwned>(from: &mut impl BufRead) -> Option<T> {
    let mut lines = from.split(b'\n').map_while(Result::ok);
    let length =
        lines.find_map(|line| str::from_utf8(&line).ok()?.strip_prefix(MARK)?.parse().ok())?;
    let mut bytes = Vec::new();
    from.take(length).read_to_end(&mut bytes).ok()?;
    postcard::from_bytes(&bytes).ok()
}
