//! An application's callback for the end of a build. It must not run before the result is stored
//! and registered, so the driver is given one of ours.

use std::ptr::null_mut;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use super::registry;
use crate::engine::lock;
use crate::entry_points::Ptr;

type Function = unsafe extern "system" fn(program: Ptr, data: Ptr);

#[derive(Clone, Copy)]
pub struct Callback {
    function: Function,
    data: usize,
}

/// On which thread a driver calls back. An application may rely on its driver's habit.
#[derive(Clone, Copy, PartialEq)]
pub enum Delivery {
    /// On the caller's, before the call returns.
    AtOnce,
    Later,
}

impl Callback {
    /// # Safety
    /// The function must be null, or the `pfn_notify` of a build, compile or link.
    pub unsafe fn new(function: Ptr, data: Ptr) -> Option<Self> {
        // SAFETY: the caller's promise is the same, and null is `None`.
        let function = unsafe { std::mem::transmute::<Ptr, Option<Function>>(function) }?;
        let data = data as usize;
        Some(Self { function, data })
    }

    /// # Safety
    /// The program must be the one that the callback was given for, and live or null.
    pub unsafe fn deliver(self, program: Ptr, delivery: Delivery) {
        extern "C" fn on_thread(task: Ptr) -> Ptr {
            // SAFETY: the box is the one below, and the program is held until here.
            unsafe {
                let (callback, program) = *Box::from_raw(task.cast::<(Callback, Ptr)>());
                (callback.function)(program, callback.data as Ptr);
                registry::release(program, true);
            }
            null_mut()
        }
        // SAFETY: the application gave this function this data. The thread owns the box.
        unsafe {
            if delivery == Delivery::AtOnce || program.is_null() {
                return (self.function)(program, self.data as Ptr);
            }
            registry::retain(program, true);
            let (task, mut thread) = (Box::into_raw(Box::new((self, program))).cast(), 0);
            // `std::thread` would bring thread-local variables into this crate.
            match libc::pthread_create(&mut thread, std::ptr::null(), on_thread, task) {
                0 => _ = libc::pthread_detach(thread),
                _ => _ = on_thread(task),
            }
        }
    }
}

/// Takes the driver's call of the callback.
pub struct Relay {
    callback: Callback,
    caller: libc::pthread_t,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Waiting,
    Called(Delivery),
    /// Nobody waits any longer, so a late call goes straight to the application.
    Abandoned,
}

impl Relay {
    /// It is never freed, as nobody knows whether a driver that reports an error will call back.
    pub fn new(callback: Callback) -> &'static Self {
        Box::leak(Box::new(Self {
            callback,
            // SAFETY: this call has no preconditions.
            caller: unsafe { libc::pthread_self() },
            state: Mutex::new(State::Waiting),
            changed: Condvar::new(),
        }))
    }

    /// The `pfn_notify` and `user_data` for the driver.
    pub fn arguments(&'static self) -> (Ptr, Ptr) {
        unsafe extern "system" fn receive(program: Ptr, relay: Ptr) {
            // SAFETY: the data is a relay, which is never freed.
            let (relay, thread) = unsafe { (&*relay.cast::<Relay>(), libc::pthread_self()) };
            let mut state = lock(&relay.state);
            if *state == State::Abandoned {
                drop(state);
                // SAFETY: this is the driver's own call.
                return unsafe { relay.callback.deliver(program, Delivery::AtOnce) };
            }
            let is_caller = thread == relay.caller;
            *state = State::Called(if is_caller {
                Delivery::AtOnce
            } else {
                Delivery::Later
            });
            relay.changed.notify_all();
        }
        (receive as Ptr, std::ptr::from_ref(self) as Ptr)
    }

    /// Waits for the driver's call while one is `expected`, and then for as long as the build
    /// `is_running`. The result says how the application is to be called, if by us.
    pub fn wait(&self, expected: bool, is_running: impl Fn() -> bool) -> Option<Delivery> {
        const POLL: Duration = Duration::from_secs(1);
        let mut keep_waiting = expected;
        while keep_waiting {
            let is_waiting = |state: &mut State| *state == State::Waiting;
            let waited = (self.changed).wait_timeout_while(lock(&self.state), POLL, is_waiting);
            let timed_out = waited.unwrap_or_else(PoisonError::into_inner).1.timed_out();
            keep_waiting = timed_out && is_running();
        }
        match std::mem::replace(&mut *lock(&self.state), State::Abandoned) {
            State::Called(delivery) => Some(delivery),
            State::Waiting | State::Abandoned => None,
        }
    }
}
