//! A log that never makes its caller wait.
//!
//! Each line goes to the `tracing` subscriber, or to standard error if there is none. Either can block, so a thread
//! of its own does the writing. Up to 1,024 lines wait for that thread, and any more are dropped and counted.

mod panics;
mod queue;

use std::fmt::Display;
use std::io::Write;
use std::time::Duration;

use tracing::subscriber::NoSubscriber;
use tracing::{Dispatch, Span, dispatcher};

pub use panics::queue_panics;

use crate::{Caller, Denied};

const MAX_LINE_BYTES: usize = 16 << 10;
const FLUSH_PATIENCE: Duration = Duration::from_secs(1);

/// Logs a warning on one line, with its control characters escaped. It never blocks.
pub fn warn(text: impl Display) {
    let line = one_line(text);
    write(line, |line| tracing::warn!(target: "playkernel", "{line}"));
}

/// Logs ordinary news on one line, with its control characters escaped. It never blocks.
pub fn info(text: impl Display) {
    let line = one_line(text);
    write(line, |line| tracing::info!(target: "playkernel", "{line}"));
}

/// Traces a refusal that ended a handler. Refusing is normal play, so it costs nothing unless `DEBUG` is enabled.
pub(crate) fn trace_refusal(topic: &str, by: Option<&Caller>, denied: &Denied) {
    if !tracing::enabled!(target: "playkernel", tracing::Level::DEBUG) {
        return;
    }
    let handler = match by {
        Some(by) => format!("{} at {}", by.service().unwrap_or("a handler"), by.location()),
        None => "a handler".to_owned(),
    };
    let line = one_line(format_args!("{handler} ended early on `{topic}`: {denied}"));
    write(line, |line| tracing::debug!(target: "playkernel", "{line}"));
}

/// Waits until the lines logged so far are written, for one second at most.
///
/// A shutdown and a failed boot do this. Call it before `std::process::exit`, or before a test reads the log.
pub fn flush() {
    queue::flush(FLUSH_PATIENCE);
}

/// How many lines this process has dropped because the log was not read fast enough.
pub fn dropped_lines() -> u64 {
    queue::dropped()
}

/// Queues `emit` for the caller's subscriber and span, or `line` for standard error if there is no subscriber.
pub(crate) fn write(line: String, emit: impl FnOnce(&str) + Send + 'static) {
    let subscriber = dispatcher::get_default(Dispatch::clone);
    if subscriber.is::<NoSubscriber>() {
        queue::push(Box::new(move || print(&format!("playkernel: {line}\n"))));
        return;
    }
    let span = Span::current();
    queue::push(Box::new(move || dispatcher::with_default(&subscriber, || span.in_scope(|| emit(&line)))));
}

/// One write, so that servers that share a terminal do not mix their lines.
fn print(text: &str) {
    if std::io::stderr().write_all(text.as_bytes()).is_err() {
        queue::count_unwritten();
    }
}

/// Escaped, so that a player's text cannot forge a line.
pub(crate) fn one_line(text: impl Display) -> String {
    let mut line = String::new();
    for character in text.to_string().chars() {
        if line.len() >= MAX_LINE_BYTES {
            line.push('…');
            break;
        }
        if character.is_control() || matches!(character, '\u{2028}' | '\u{2029}') {
            line.extend(character.escape_default());
        } else {
            line.push(character);
        }
    }
    line
}
