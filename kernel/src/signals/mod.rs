//! Turns the process's signals into an orderly stop of every kernel in it.

#[cfg(unix)]
#[path = "unix.rs"]
mod platform;
#[cfg(windows)]
#[path = "windows.rs"]
mod platform;
mod watcher;

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::host::Host;
use crate::outside::inbox::Inbox;
use crate::{Kernel, KernelBuilder, Monitor};

/// What a signal asks for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Request {
    Drain,
    Stop,
    /// A stop, or if one is already under way, the end of the process.
    StopOrExit,
}

#[derive(Clone, Copy)]
struct Signal {
    name: &'static str,
    number: i32,
    request: Request,
}

impl Signal {
    /// What a shell reports for a process that the signal has killed.
    fn exit_status(self) -> i32 {
        128 + self.number
    }
}

#[derive(Clone)]
struct Watched {
    inbox: Arc<Inbox>,
    monitor: Monitor,
    was_told_to_stop: bool,
}

struct Kernels {
    has_watcher: bool,
    /// From the start of the boot to the end of the shutdown.
    live: Vec<Watched>,
}

/// Signals belong to the process, so this does too.
static KERNELS: Mutex<Kernels> = Mutex::new(Kernels { has_watcher: false, live: Vec::new() });

fn kernels() -> MutexGuard<'static, Kernels> {
    KERNELS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Signals reach one kernel until this is dropped.
pub(crate) struct Watch(Arc<Inbox>);

impl Watch {
    pub(crate) fn begin(host: &Host) -> io::Result<Self> {
        let mut kernels = kernels();
        if !kernels.has_watcher {
            watcher::start()?;
            kernels.has_watcher = true;
        }
        let inbox = host.outside.inbox.clone();
        kernels.live.push(Watched { inbox: inbox.clone(), monitor: host.monitor.clone(), was_told_to_stop: false });
        Ok(Self(inbox))
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        kernels().live.retain(|kernel| !Arc::ptr_eq(&kernel.inbox, &self.0));
    }
}

impl KernelBuilder {
    /// Leaves signals to a program that handles them itself. It must then ask for the shutdown, or nothing is saved.
    pub fn without_signals(mut self) -> Self {
        self.watches_signals = false;
        self
    }
}

impl Kernel {
    /// A signal would have ended a loop that never asks about the shutdown. It still does, but after the save.
    #[inline]
    pub(crate) fn exit_if_signal_is_unnoticed(&mut self) {
        let inbox = &self.bus.host().outside.inbox;
        let Some(&status) = inbox.exit_status.get() else { return };
        if inbox.is_polled() {
            return;
        }
        // Each failure in it is also logged as a fault.
        _ = self.shutdown();
        // Another kernel may still have to save.
        if kernels().live.is_empty() {
            std::process::exit(status);
        }
    }
}
