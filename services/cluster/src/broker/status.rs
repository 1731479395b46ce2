//! Going up and down, and keeping the log true to the present cause.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use playkernel::log;

use super::inbox::Inbox;
use super::lock::lock;
use super::metrics::Metrics;
use super::outbox::Outbox;
use crate::input::Input;

/// How many changes of cause one outage logs at once. Several brokers that fail in turn could go on for ever.
const PROMPT_LINES: u32 = 6;
const TIME_BETWEEN_LINES: Duration = Duration::from_secs(30);

pub(super) struct Status {
    state: Mutex<State>,
    inbox: Arc<Inbox>,
    outbox: Arc<Outbox>,
    metrics: Metrics,
}

enum State {
    Connecting,
    Up,
    Down(Outage),
}

/// What the log has said of the present outage.
struct Outage {
    cause: String,
    logged_at: Instant,
    lines: u32,
}

impl Outage {
    fn log(cause: &str, earlier_lines: u32) -> Self {
        log::warn(format_args!("the cluster's broker is down: {cause}"));
        Self { cause: cause.to_owned(), logged_at: Instant::now(), lines: earlier_lines + 1 }
    }

    fn change_cause(&mut self, cause: &str) {
        let is_too_soon = self.lines >= PROMPT_LINES && self.logged_at.elapsed() < TIME_BETWEEN_LINES;
        if self.cause != cause && !is_too_soon {
            *self = Self::log(cause, self.lines);
        }
    }
}

impl Status {
    pub(super) fn new(inbox: Arc<Inbox>, outbox: Arc<Outbox>, metrics: Metrics) -> Self {
        Self { state: Mutex::new(State::Connecting), inbox, outbox, metrics }
    }

    pub(super) fn is_up(&self) -> bool {
        matches!(*lock(&self.state), State::Up)
    }

    pub(super) fn is_down(&self) -> bool {
        matches!(*lock(&self.state), State::Down(_))
    }

    pub(super) fn go_up(&self) {
        let mut state = lock(&self.state);
        match *state {
            State::Up => return,
            State::Down(_) => log::info("the cluster's broker is reached"),
            State::Connecting => {}
        }
        *state = State::Up;
        self.outbox.open();
        self.metrics.broker_up.set(1.0);
        self.inbox.push_input(Input::Up { max_body: self.outbox.max_body() });
    }

    pub(super) fn go_down(&self, cause: String) {
        let mut state = lock(&self.state);
        self.outbox.close();
        if let State::Down(outage) = &mut *state {
            outage.change_cause(&cause);
            return;
        }
        *state = State::Down(Outage::log(&cause, 0));
        self.metrics.broker_up.set(0.0);
        self.metrics.outages.add(1);
        self.inbox.push_input(Input::Down { cause });
    }
}
