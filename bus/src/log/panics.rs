//! Rust's own panic hook writes to standard error on the thread that panicked, which a full pipe would freeze.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::panic::{self, PanicHookInfo};
use std::sync::Once;
use std::thread;
use std::time::Duration;

use super::{one_line, print, queue};

/// A panic may be the last thing that the process does, so its message is waited for a little.
const PATIENCE: Duration = Duration::from_millis(100);

/// Sends the messages of panics to standard error through the log's queue. A kernel calls this as it boots.
///
/// A panic hook that the program has set is left in place.
pub fn queue_panics() {
    static ONCE: Once = Once::new();
    // The hook cannot be changed during a panic.
    if !thread::panicking() {
        ONCE.call_once(replace_default_hook);
    }
}

fn replace_default_hook() {
    let present = panic::take_hook();
    // Taking a hook leaves the default one, which is the only way to get that to compare with.
    let default = panic::take_hook();
    if std::ptr::eq(&raw const *present, &raw const *default) {
        panic::set_hook(Box::new(report));
    } else {
        panic::set_hook(present);
    }
}

fn report(panic: &PanicHookInfo<'_>) {
    let thread = thread::current();
    let name = thread.name().unwrap_or("<unnamed>");
    let place = panic.location().map(ToString::to_string).unwrap_or_default();
    let message = one_line(panic.payload_as_str().unwrap_or("(not with a message)"));
    let heading = format!("thread '{name}' panicked at {place}:\n{message}\n");
    let backtrace = Backtrace::capture();
    let has_backtrace = backtrace.status() == BacktraceStatus::Captured;
    queue::push(Box::new(move || {
        print(&heading);
        if has_backtrace {
            print(&format!("stack backtrace:\n{backtrace}"));
        }
    }));
    if name == queue::THREAD_NAME {
        return;
    }
    if has_backtrace || cfg!(panic = "abort") {
        // Finding the names for a first backtrace is slow.
        super::flush();
    } else {
        queue::flush(PATIENCE);
    }
}
