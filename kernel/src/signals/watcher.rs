//! The thread that hears signals. Neither a stuck tick nor a stuck task can hold it up.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use playkernel_bus::log;

use super::platform::Signals;
use super::{Request, Signal, Watched, kernels};
use crate::NotReady;

/// GNU `timeout` signals the process and then its group, and wrappers pass on what the terminal has already sent.
const REPEAT_WINDOW: Duration = Duration::from_secs(1);
/// How long a program's own loop has to notice a signal, before its next tick shuts down for it.
const LOOP_PATIENCE: Duration = Duration::from_secs(1);
/// How long a program that does not tick at all has, before the signal ends it.
const PROGRAM_PATIENCE: Duration = Duration::from_secs(5);
const CHECK_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Default)]
struct Watcher {
    last_stop: Option<Instant>,
    unnoticed: Vec<Unnoticed>,
}

/// A signal for a kernel whose program has never asked about the shutdown.
struct Unnoticed {
    kernel: Watched,
    signal: Signal,
    since: Instant,
}

/// The handlers are in place when this returns.
pub(super) fn start() -> io::Result<()> {
    let (report, installed) = oneshot::channel();
    // The runtime is made on this thread, since the caller may be inside another.
    std::thread::Builder::new().name("playkernel-signals".into()).spawn(move || match install() {
        Ok((runtime, signals)) => {
            _ = report.send(Ok(()));
            runtime.block_on(Watcher::default().watch(signals));
        }
        Err(error) => {
            _ = report.send(Err(error));
        }
    })?;
    installed.recv().map_err(io::Error::other)?
}

fn install() -> io::Result<(tokio::runtime::Runtime, Signals)> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let signals = runtime.block_on(async { Signals::install() })?;
    Ok((runtime, signals))
}

impl Watcher {
    async fn watch(mut self, mut signals: Signals) {
        loop {
            tokio::select! {
                signal = signals.next() => self.hear(signal),
                () = tokio::time::sleep(CHECK_INTERVAL), if !self.unnoticed.is_empty() => self.check_unnoticed(),
            }
        }
    }

    fn hear(&mut self, signal: Signal) {
        let is_repeat = self.last_stop.is_some_and(|last| last.elapsed() < REPEAT_WINDOW);
        let mut kernels = kernels();
        if kernels.live.is_empty() && !is_repeat {
            exit(signal, "no kernel is running");
        }
        let is_stopping = kernels.live.iter().any(|kernel| kernel.was_told_to_stop);
        if is_stopping && !is_repeat && signal.request == Request::StopOrExit {
            exit(signal, "it is the second signal");
        }
        for kernel in &mut kernels.live {
            if kernel.was_told_to_stop {
                log::info(format_args!("{}: already shutting down", signal.name));
                continue;
            }
            if signal.request == Request::Drain {
                kernel.inbox.request_drain();
            } else {
                log::info(format_args!("{}: shutting down", signal.name));
                kernel.was_told_to_stop = true;
                kernel.inbox.request_shutdown();
                self.last_stop = Some(Instant::now());
            }
            self.unnoticed.retain(|earlier| !Arc::ptr_eq(&earlier.kernel.inbox, &kernel.inbox));
            self.unnoticed.push(Unnoticed { kernel: kernel.clone(), signal, since: Instant::now() });
        }
    }

    fn check_unnoticed(&mut self) {
        // A program that asks one of its kernels knows of the signal, and ends the others in its own time.
        if self.unnoticed.iter().any(|unnoticed| unnoticed.kernel.inbox.is_polled()) {
            self.unnoticed.clear();
        }
        for unnoticed in &mut self.unnoticed {
            if is_busy(&unnoticed.kernel) {
                unnoticed.since = Instant::now();
            } else if unnoticed.since.elapsed() > LOOP_PATIENCE {
                _ = unnoticed.kernel.inbox.exit_status.set(unnoticed.signal.exit_status());
            }
        }
        let latest = self.unnoticed.iter().max_by_key(|unnoticed| unnoticed.since);
        if let Some(latest) = latest
            && latest.since.elapsed() > PROGRAM_PATIENCE
        {
            exit(latest.signal, "the program has not called `run`, `tick` or `shutdown_requested`");
        }
    }
}

/// Whether it is in a boot, a drain or a shutdown. Each has a deadline of its own.
fn is_busy(kernel: &Watched) -> bool {
    if !kernels().live.iter().any(|live| Arc::ptr_eq(&live.inbox, &kernel.inbox)) {
        return false;
    }
    match kernel.monitor.readiness() {
        Err(NotReady::Booting | NotReady::Closing) => true,
        Err(NotReady::Draining) => !kernel.inbox.shutdown_requested(),
        _ => false,
    }
}

fn exit(signal: Signal, why: &str) -> ! {
    log::warn(format_args!("{}: exiting at once, because {why}", signal.name));
    log::flush();
    std::process::exit(signal.exit_status())
}
