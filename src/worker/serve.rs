//! What runs in a worker.

use std::collections::HashMap;
use std::io;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use ocl::core::Context;

use super::protocol::{self, Compiler, Order, Reply};
use crate::cleanup::{self, Resource};
use crate::compiler::{self, Failure};
use crate::device::{self, Choice, Device, Selector};
use crate::{env, scratch, sys};

/// How long a worker waits for more work before it gives its memory back.
const IDLE_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) fn serve(selector: Option<Selector>) -> ! {
    let folder = env::path(protocol::FOLDER_VARIABLE).filter(|it| scratch::has_our_name(it));
    let _registration = folder.map(|it| cleanup::postpone().register(Resource::Folder(it)));
    block_terminal_signals();
    let (sender, orders) = mpsc::channel::<Order>();
    thread::spawn(move || {
        while let Some(order) = protocol::receive(&mut io::stdin().lock()) {
            let _ = sender.send(order);
        }
        // The parent has ended, and the compiler may be in the middle of a job.
        exit(1)
    });
    let work = move || {
        let mut opened = HashMap::from_iter(open(selector).map(|o| (o.0.id.clone(), o)));
        reply(&Reply::Ready);
        while let Ok(order) = orders.recv_timeout(IDLE_TIMEOUT) {
            reply(&compile(&order, &mut opened).unwrap_or(Reply::Declined));
        }
    };
    let finished = compiler::thread().spawn(work).map(|thread| thread.join());
    exit(if matches!(finished, Ok(Ok(()))) { 0 } else { 1 })
}

fn open(selector: Option<Selector>) -> Option<(Device, Context)> {
    let offline = (selector.as_ref()).and_then(|id| device::offline_device(&id.to_string()));
    let choice = Choice {
        selector,
        ..Choice::default()
    };
    let device = offline.or_else(|| Some(choice.candidates().ok()?.swap_remove(0)))?;
    // SAFETY: the device is of this platform, and there are no more properties.
    let context = unsafe { sys::context::new(device.platform_handle, &[device.handle], &[]) };
    Some((device, context.ok()?))
}

fn compile(order: &Order, opened: &mut HashMap<String, (Device, Context)>) -> Option<Reply> {
    let id = &order.compiler.device_id;
    if !opened.contains_key(id) {
        opened.insert(id.clone(), open(id.parse().ok())?);
    }
    let (device, context) = &opened[id];
    if !order.any_settings && Compiler::of(device)? != order.compiler {
        return None;
    }
    if let Some(folder) = &order.working_folder {
        std::env::set_current_dir(folder).ok()?;
    }
    reply(&Reply::Accepted);
    match compiler::run(context, device, &order.job) {
        Ok((_, artifacts)) => artifacts
            .binaries
            .is_ok()
            .then_some(Reply::Compiled(artifacts)),
        Err(Failure::Rejected { code, log }) => Some(Reply::Rejected { code: code.0, log }),
        Err(_) => None,
    }
}

fn reply(reply: &Reply) {
    if protocol::send(io::stdout().lock(), reply).is_err() {
        exit(1)
    }
}

/// Ctrl-C and a hang-up reach the whole process group. What they mean is up to the parent.
fn block_terminal_signals() {
    // SAFETY: the set is initialised before it is read, and later threads inherit the mask.
    #[cfg(unix)]
    unsafe {
        let mut signals = std::mem::zeroed();
        libc::sigemptyset(&mut signals);
        libc::sigaddset(&mut signals, libc::SIGINT);
        libc::sigaddset(&mut signals, libc::SIGHUP);
        libc::pthread_sigmask(libc::SIG_BLOCK, &signals, std::ptr::null_mut());
    }
}

/// Exits without running the drivers' destructors, which are slow, and crash under a
/// running compiler.
fn exit(code: i32) -> ! {
    cleanup::clean_up_before_exit();
    // SAFETY: this call has no preconditions.
    unsafe { libc::_exit(code) }
}
