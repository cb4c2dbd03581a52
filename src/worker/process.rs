//! One worker, as its parent sees it.

use std::ffi::OsString;
use std::io::{self, BufReader};
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, LazyLock, Mutex};
use std::thread;
use std::time::Duration;

use super::protocol::{self, Order, Reply};
use crate::scratch::Scratch;
use crate::sync::{Stopwatch, lock};
use crate::vendor::{self, WorkerEnvironment};
use crate::writing::without_signals;

/// How often a wait looks whether it has been cancelled.
pub(super) const POLL: Duration = Duration::from_millis(10);

/// How long a worker may take to start its driver.
pub(super) const START_TIMEOUT: Duration = Duration::from_secs(60);

/// Khronos's loader cuts this variable short in place, which would leave a worker with only the
/// first driver. So it is read before OpenCL starts.
pub(super) static DRIVER_LIST: LazyLock<Option<OsString>> =
    LazyLock::new(|| std::env::var_os("OCL_ICD_FILENAMES"));

/// Dropping it ends the process.
pub(super) struct Worker {
    child: Arc<Mutex<Child>>,
    orders: ChildStdin,
    /// Replies, and last how the process ended.
    replies: Receiver<Result<Reply, Silence>>,
    _folder: Option<Scratch>,
}

/// Why a reply did not come.
pub(super) enum Silence {
    Ended(Option<ExitStatus>),
    TimedOut,
    Cancelled,
}

impl Worker {
    /// Starts one, which opens the device that the selector names, or else the best, and waits
    /// until it is ready. `prepare` has the last word on its command.
    pub fn start(selector: &str, prepare: impl FnOnce(&mut Command)) -> Option<Self> {
        let worker = Self::spawn(selector, prepare).ok()?;
        let reply = worker.reply(START_TIMEOUT, &AtomicBool::new(false));
        matches!(reply, Ok(Reply::Ready)).then_some(worker)
    }

    fn spawn(selector: &str, prepare: impl FnOnce(&mut Command)) -> io::Result<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        command.args(std::env::args_os().skip(1));
        command.env(protocol::VARIABLE, selector);
        command.envs(DRIVER_LIST.iter().map(|list| ("OCL_ICD_FILENAMES", list)));
        // To sort the platforms, Debian's loader would start every driver.
        command.env("OCL_ICD_PLATFORM_SORT", "none");
        let WorkerEnvironment { variables, folder } = vendor::worker_environment();
        command.envs(variables);
        command.envs(folder.iter().map(|f| (protocol::FOLDER_VARIABLE, f.path())));
        // Ctrl-C reaches no other process group. What it means is up to the parent.
        #[cfg(windows)]
        {
            const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
            std::os::windows::process::CommandExt::creation_flags(
                &mut command,
                CREATE_NEW_PROCESS_GROUP,
            );
        }
        prepare(&mut command);
        let mut child = (command.stdin(Stdio::piped()).stdout(Stdio::piped())).spawn()?;
        let pipes = child.stdin.take().zip(child.stdout.take());
        let (orders, output) = pipes.expect("both were asked for");
        let (child, (sender, replies)) = (Arc::new(Mutex::new(child)), mpsc::channel());
        let worker = Self {
            child: child.clone(),
            orders,
            replies,
            _folder: folder,
        };
        thread::Builder::new().spawn(move || {
            let mut output = BufReader::new(output);
            while let Some(reply) = protocol::receive(&mut output) {
                let _ = sender.send(Ok(reply));
            }
            let mut child = lock(&child);
            let _ = child.kill();
            let _ = sender.send(Err(Silence::Ended(child.wait().ok())));
        })?;
        Ok(worker)
    }

    /// A worker that has died shows that in its next reply.
    pub fn send(&self, order: &Order) {
        let _ = without_signals(|| protocol::send(&self.orders, order));
    }

    pub fn reply(&self, timeout: Duration, cancelled: &AtomicBool) -> Result<Reply, Silence> {
        let mut stopwatch = Stopwatch::start();
        while stopwatch.read() < timeout {
            match self.replies.recv_timeout(POLL) {
                Ok(reply) => return reply,
                Err(RecvTimeoutError::Disconnected) => return Err(Silence::Ended(None)),
                Err(_) if cancelled.load(Ordering::Relaxed) => return Err(Silence::Cancelled),
                Err(RecvTimeoutError::Timeout) => {}
            }
        }
        Err(Silence::TimedOut)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = lock(&self.child).kill();
    }
}
