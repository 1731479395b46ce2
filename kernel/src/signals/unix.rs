//! The signals of Linux, macOS and the BSDs.

use std::future::poll_fn;
use std::io;
use std::process::{Command, Stdio};
use std::task::Poll;

use tokio::signal::unix::{self, SignalKind};

use super::{Request, Signal};

pub(super) struct Signals(Vec<(Signal, unix::Signal)>);

impl Signals {
    pub(super) fn install() -> io::Result<Self> {
        let mut signals = Self(Vec::new());
        signals.add("SIGINT", SignalKind::interrupt(), Request::StopOrExit)?;
        signals.add("SIGTERM", SignalKind::terminate(), Request::StopOrExit)?;
        signals.add("SIGQUIT", SignalKind::quit(), Request::StopOrExit)?;
        signals.add("SIGUSR2", SignalKind::user_defined2(), Request::Drain)?;
        // A handler would undo `nohup`. A terminal that closes during a shutdown must not cut it short.
        if !is_hangup_ignored() {
            signals.add("SIGHUP", SignalKind::hangup(), Request::Stop)?;
        }
        Ok(signals)
    }

    fn add(&mut self, name: &'static str, kind: SignalKind, request: Request) -> io::Result<()> {
        self.0.push((Signal { name, number: kind.as_raw_value(), request }, unix::signal(kind)?));
        Ok(())
    }

    pub(super) async fn next(&mut self) -> Signal {
        poll_fn(|context| {
            for (signal, stream) in &mut self.0 {
                if stream.poll_recv(context) == Poll::Ready(Some(())) {
                    return Poll::Ready(*signal);
                }
            }
            Poll::Pending
        })
        .await
    }
}

/// `sigaction` would say, but it needs `unsafe`.
fn is_hangup_ignored() -> bool {
    if let Some(ignored) = ignored_in_proc() {
        return ignored & (1 << (SignalKind::hangup().as_raw_value() - 1)) != 0;
    }
    // A child inherits what is ignored, so this one survives its own signal only then.
    let child = Command::new("/bin/sh").args(["-c", "kill -s HUP $$"]).stdin(Stdio::null()).status();
    child.is_ok_and(|status| status.success())
}

/// Linux's mask of the ignored signals.
fn ignored_in_proc() -> Option<u128> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"))?;
    u128::from_str_radix(mask.trim(), 16).ok()
}
