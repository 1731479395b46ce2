//! The server's loop, and the signals that end it.

use std::io;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant};

use super::inbox::Inbox;
use crate::host::Phase;
use crate::{Fault, FaultKind, Kernel, ShutdownError};

/// The kernels inside `run`, or `None` until signals are watched. Signals belong to the process, so this does too.
static RUNNING: Mutex<Option<Vec<Runner>>> = Mutex::new(None);

struct Runner {
    inbox: Weak<Inbox>,
    signalled: bool,
}

impl Kernel {
    /// Ticks at the fixed rate until asked to stop, then shuts down. It sleeps while nothing is scheduled.
    ///
    /// SIGINT or SIGTERM asks it to stop. A second signal ends the process at once.
    pub fn run(&mut self) -> Result<(), ShutdownError> {
        let ticket = Arc::downgrade(&self.bus.host().outside.inbox);
        if let Err(error) = enlist(ticket.clone()) {
            let message = format!("signals cannot be watched, so one will end the process with no shutdown: {error}");
            self.bus.turn(|turn| turn.hub().raise(Fault::new(FaultKind::Error, None, "", message)));
        }
        let (started, played) = (Instant::now(), self.now());
        while !self.shutdown_requested() && self.bus.host().phase == Phase::Running {
            let next = self.catch_up(played + started.elapsed());
            if !self.shutdown_requested() {
                self.wait_for_work(next.unwrap_or(Duration::MAX).saturating_sub(played + started.elapsed()));
            }
        }
        let result = self.shutdown();
        running().iter_mut().for_each(|kernels| kernels.retain(|kernel| !kernel.inbox.ptr_eq(&ticket)));
        result
    }
}

fn running() -> std::sync::MutexGuard<'static, Option<Vec<Runner>>> {
    RUNNING.lock().unwrap_or_else(PoisonError::into_inner)
}

fn enlist(inbox: Weak<Inbox>) -> io::Result<()> {
    let mut running = running();
    if running.is_none() {
        watch_signals()?;
    }
    running.get_or_insert_default().push(Runner { inbox, signalled: false });
    Ok(())
}

/// On a thread of its own, so that neither a stuck tick nor a stuck task can keep the second signal from working.
fn watch_signals() -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let mut next_signal = runtime.block_on(async { signals() })?;
    std::thread::Builder::new().name("playkernel-signals".into()).spawn(move || {
        loop {
            let number = runtime.block_on(next_signal());
            let mut running = running();
            let kernels = running.get_or_insert_default();
            if kernels.is_empty() || kernels.iter().any(|kernel| kernel.signalled) {
                std::process::exit(128 + number);
            }
            for kernel in kernels {
                kernel.signalled = true;
                kernel.inbox.upgrade().inspect(|inbox| inbox.request_shutdown());
            }
        }
    })?;
    Ok(())
}

/// Installs the handlers, and gives a way to wait for the number of the next signal.
#[cfg(unix)]
fn signals() -> io::Result<impl AsyncFnMut() -> i32 + Send> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move || {
        tokio::select! {
            _ = interrupt.recv() => SignalKind::interrupt().as_raw_value(),
            _ = terminate.recv() => SignalKind::terminate().as_raw_value(),
        }
    })
}

#[cfg(windows)]
fn signals() -> io::Result<impl AsyncFnMut() -> i32 + Send> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move || interrupt.recv().await.map_or(2, |()| 2))
}
