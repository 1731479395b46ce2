//! The server's loop, and the signals that end it.

use std::io;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant};

use super::inbox::Inbox;
use crate::host::Phase;
use crate::{Fault, FaultKind, Kernel, ShutdownError};

/// The kernels inside `run`, or `None` until signals are watched. Signals belong to the process, so this does too.
static RUNNING: Mutex<Option<Vec<Weak<Inbox>>>> = Mutex::new(None);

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
        running().iter_mut().for_each(|kernels| kernels.retain(|kernel| !kernel.ptr_eq(&ticket)));
        result
    }
}

fn running() -> std::sync::MutexGuard<'static, Option<Vec<Weak<Inbox>>>> {
    RUNNING.lock().unwrap_or_else(PoisonError::into_inner)
}

fn enlist(kernel: Weak<Inbox>) -> io::Result<()> {
    let mut running = running();
    if running.is_none() {
        watch_signals()?;
    }
    running.get_or_insert_default().push(kernel);
    Ok(())
}

/// On a thread of its own, so that neither a stuck tick nor a stuck task can keep the second signal from working.
fn watch_signals() -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let mut next_signal = runtime.block_on(async { signals() })?;
    std::thread::Builder::new().name("playkernel-signals".into()).spawn(move || {
        for count in 0_u64.. {
            let number = runtime.block_on(next_signal());
            let kernels: Vec<_> = running().iter().flatten().filter_map(Weak::upgrade).collect();
            if count > 0 || kernels.is_empty() {
                std::process::exit(128 + number);
            }
            kernels.iter().for_each(|kernel| kernel.request_shutdown());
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
