//! What builds, compiles and links have in common: their devices, options and callback.
//!
//! The arguments are the application's, and as valid as the driver needs them to be.

use std::ffi::CStr;
use std::ptr::null_mut;
use std::sync::Arc;

use oclkit::internal::Profile;
use oclkit::internal::foreign::{Call, Code, Header, Step};
use oclkit::ocl::core::DeviceId;
use oclkit::ocl::ffi::*;

use super::cached::{self, DUMP_FOLDER};
use super::callback::{Callback, Delivery, Relay};
use super::outcome::Outcome;
use super::{answers, driver, registry};
use crate::entry_points::Ptr;
use crate::{engine, info, profile};

/// The arguments that the three functions share.
#[derive(Clone, Copy)]
pub struct Arguments {
    pub count: u32,
    pub devices: Ptr,
    pub options: Ptr,
    pub notify: Ptr,
    pub data: Ptr,
}

/// What a call of the driver gave.
pub struct Ended {
    pub program: Ptr,
    pub code: i32,
    /// How to call the application back, if that is up to us.
    pub delivery: Option<Delivery>,
    /// Whether it is known to have succeeded for every device.
    pub is_built: bool,
    pub is_hit: bool,
}

impl Ended {
    pub fn new(program: Ptr, code: i32) -> Self {
        Self {
            program,
            code,
            delivery: None,
            is_built: false,
            is_hit: false,
        }
    }

    pub fn of_hit(program: Ptr, outcome: &Outcome) -> Self {
        let is_later = outcome.answers[0].calls_back_later;
        Self {
            delivery: Some(if is_later {
                Delivery::Later
            } else {
                Delivery::AtOnce
            }),
            is_built: true,
            is_hit: true,
            ..Self::new(program, CL_SUCCESS)
        }
    }

    pub fn calls_back_later(&self) -> bool {
        self.delivery == Some(Delivery::Later)
    }
}

impl Arguments {
    pub fn new(count: u32, devices: Ptr, options: Ptr, notify: Ptr, data: Ptr) -> Self {
        Self {
            count,
            devices,
            options,
            notify,
            data,
        }
    }

    /// Describes the call, unless something in it is for the driver to refuse.
    pub unsafe fn call(
        self,
        context: Ptr,
        allowed: Vec<Ptr>,
        step: Step,
        code: Code,
        headers: Vec<Header>,
    ) -> Option<Arc<Call>> {
        // SAFETY: the arguments are the application's, and the devices are checked.
        unsafe {
            let devices = match info::list::<Ptr>(self.count, self.devices)? {
                [] => &allowed,
                listed => listed,
            };
            let is_once = |at: usize| !devices[..at].contains(&devices[at]);
            let is_valid =
                (0..devices.len()).all(|at| allowed.contains(&devices[at]) && is_once(at));
            if !is_valid || devices.is_empty() || self.notify.is_null() && !self.data.is_null() {
                return None;
            }
            let devices: Vec<_> = devices.iter().map(|&it| DeviceId::from_raw(it)).collect();
            let options = (!self.options.is_null()).then(|| CStr::from_ptr(self.options.cast()));
            let options = options.unwrap_or_default().to_string_lossy().into_owned();
            let variant = format!("{} {}", answers::FORMAT, self.notify.is_null());
            let call = || Call::new(context, &devices, step, code, options, headers, &variant);
            engine::run(call)?.ok().map(Arc::new)
        }
    }

    /// The same, but nobody is called back.
    pub fn without_callback(self) -> Self {
        let (notify, data) = (null_mut(), null_mut());
        Self {
            notify,
            data,
            ..self
        }
    }

    /// Calls the driver and waits for the end, so that a callback finds all in place.
    pub unsafe fn run(mut self, call: &Call, driver: impl FnOnce(Self) -> (Ptr, i32)) -> Ended {
        // SAFETY: the callback is the application's, and the program is live or null.
        unsafe {
            let relay = Callback::new(self.notify, self.data).map(Relay::new);
            if let Some(relay) = relay {
                (self.notify, self.data) = relay.arguments();
            }
            let (program, code) = driver(self);
            let is_begun = code == CL_SUCCESS && !program.is_null();
            let status = || (call.devices().into_iter()).map(|it| driver::status(program, it));
            let is_running = || status().any(|it| it == Some(CL_BUILD_IN_PROGRESS));
            Ended {
                delivery: relay.and_then(|relay| relay.wait(is_begun, is_running)),
                is_built: is_begun && status().all(|it| it == Some(CL_BUILD_SUCCESS)),
                ..Ended::new(program, code)
            }
        }
    }

    /// Calls the driver for a result that we do not store. Only a dump must wait for it.
    pub unsafe fn pass(self, call: &Call, driver: impl FnOnce(Self) -> (Ptr, i32)) -> Ended {
        if DUMP_FOLDER.is_some() {
            // SAFETY: the caller's promise is the same.
            return unsafe { self.run(call, driver) };
        }
        let (program, code) = driver(self);
        Ended::new(program, code)
    }

    /// Times the work, and then dumps its result and calls the application back.
    pub unsafe fn conclude(self, work: impl FnOnce() -> Ended) -> Ended {
        // Our events could keep a kernel alive, which would forbid a rebuild.
        profile::collect(None);
        let building = Profile::get().map(Profile::building);
        let ended = work();
        drop(building);
        if let Some(profile) = Profile::get() {
            profile.program(ended.is_hit);
        }
        // SAFETY: the callback is the application's, and its program is live or null.
        unsafe {
            let built = registry::program(ended.program).filter(|_| ended.is_built);
            if let Some(outcome) = built.and_then(|program| program.outcome) {
                cached::dump(&outcome, ended.program);
            }
            if let Some((callback, how)) = Callback::new(self.notify, self.data).zip(ended.delivery)
            {
                callback.deliver(ended.program, how);
            }
        }
        ended
    }
}
