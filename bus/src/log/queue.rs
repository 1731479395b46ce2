//! The lines that wait, and the thread that writes them.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::catch;

const MAX_WAITING_LINES: usize = 1024;
pub(super) const THREAD_NAME: &str = "playkernel-log";

/// Writes one line, and may block.
type Line = Box<dyn FnOnce() + Send>;

struct Queue {
    lines: VecDeque<Line>,
    has_writer: bool,
    queued: u64,
    written: u64,
    dropped: u64,
    /// Drops that the log has not been told of.
    untold: u64,
    /// Time spent in flushes since the writer last caught up. A stuck log costs that wait once, not at each flush.
    waited: Duration,
}

/// Standard error belongs to the process, so this does too.
static QUEUE: Mutex<Queue> = Mutex::new(Queue {
    lines: VecDeque::new(),
    has_writer: false,
    queued: 0,
    written: 0,
    dropped: 0,
    untold: 0,
    waited: Duration::ZERO,
});
static LINE_QUEUED: Condvar = Condvar::new();
static LINE_WRITTEN: Condvar = Condvar::new();

fn lock() -> MutexGuard<'static, Queue> {
    // No line is written or dropped under this lock.
    QUEUE.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn push(line: Line) {
    let mut queue = lock();
    if !queue.has_writer {
        queue.has_writer = std::thread::Builder::new().name(THREAD_NAME.into()).spawn(write_for_ever).is_ok();
    }
    if !queue.has_writer {
        // There are no threads, as in a browser.
        drop(queue);
        line();
        return;
    }
    if queue.lines.len() >= MAX_WAITING_LINES {
        queue.dropped += 1;
        queue.untold += 1;
        return;
    }
    queue.lines.push_back(line);
    queue.queued += 1;
    LINE_QUEUED.notify_one();
}

pub(super) fn flush(patience: Duration) {
    let queue = lock();
    let last = queue.queued;
    if queue.written == last {
        return;
    }
    let began = Instant::now();
    let left = patience.saturating_sub(queue.waited);
    let waited = LINE_WRITTEN.wait_timeout_while(queue, left, |queue| queue.written < last);
    let (mut queue, outcome) = waited.unwrap_or_else(PoisonError::into_inner);
    if outcome.timed_out() {
        queue.waited += began.elapsed();
    }
}

pub(super) fn dropped() -> u64 {
    lock().dropped
}

/// Counts a line that standard error refused. Saying so there would only fail again.
pub(super) fn count_unwritten() {
    lock().dropped += 1;
}

fn write_for_ever() {
    loop {
        let line = next_line();
        // A subscriber's panic must not end the log.
        _ = catch(line);
        tell_of_drops();
        let mut queue = lock();
        queue.written += 1;
        if queue.lines.is_empty() {
            queue.waited = Duration::ZERO;
        }
        LINE_WRITTEN.notify_all();
    }
}

fn next_line() -> Line {
    let mut queue = lock();
    loop {
        if let Some(line) = queue.lines.pop_front() {
            return line;
        }
        queue = LINE_QUEUED.wait(queue).unwrap_or_else(PoisonError::into_inner);
    }
}

fn tell_of_drops() {
    let mut queue = lock();
    if queue.untold == 0 || queue.lines.len() > MAX_WAITING_LINES / 2 {
        return;
    }
    let count = std::mem::take(&mut queue.untold);
    drop(queue);
    super::warn(format_args!("{count} lines of the log were dropped, because it was not read fast enough"));
}
