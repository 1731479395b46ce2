//! Going up and down, and keeping the log true to the present cause.

use std::time::{Duration, Instant};

use async_nats::{ConnectErrorKind, Event};
use playkernel::log;

use super::{Link, News, lock};

/// How many changes of cause one outage logs at once. Several brokers that fail in turn could go on for ever.
const PROMPT_LINES: u32 = 6;
const TIME_BETWEEN_LINES: Duration = Duration::from_secs(30);

/// The latest line of the log about the present outage.
pub(super) struct Outage {
    cause: String,
    logged_at: Instant,
    lines: u32,
}

impl Link {
    pub(super) fn notice(&self, event: Event) {
        match event {
            Event::Connected => _ = self.probe(),
            Event::Disconnected => self.go_down("the connection to the broker was lost".into()),
            Event::ClientError(cause) => self.go_down(explain(cause.to_string())),
            Event::ServerError(cause) => self.tell(News::Trouble(format!("the broker says: {cause}"))),
            Event::SlowConsumer(_) => self.metrics.subscription_full.hit(),
            Event::LameDuckMode => log::info("the cluster's broker is about to shut down"),
            _ => {}
        }
    }

    pub(super) fn go_up(&self) {
        let mut outgoing = lock(&self.outgoing);
        if outgoing.is_up.replace(true) == Some(true) {
            return;
        }
        if lock(&self.outage).take().is_some() {
            log::info("the cluster's broker is reached");
        }
        self.metrics.broker_up.set(1.0);
        self.tell(News::Up);
    }

    pub(super) fn go_down(&self, cause: String) {
        self.abandon_probe();
        self.forget_awaited();
        let mut outgoing = lock(&self.outgoing);
        self.metrics.unsent.add(outgoing.discard());
        self.log_cause(&cause);
        if outgoing.is_up.replace(false) != Some(false) {
            self.metrics.broker_up.set(0.0);
            self.metrics.outages.add(1);
            self.tell(News::Down(cause));
        }
    }

    fn log_cause(&self, cause: &str) {
        let mut outage = lock(&self.outage);
        let mut lines = 0;
        if let Some(last) = &*outage {
            let is_too_soon = last.lines >= PROMPT_LINES && last.logged_at.elapsed() < TIME_BETWEEN_LINES;
            if last.cause == cause || is_too_soon {
                return;
            }
            lines = last.lines;
        }
        log::warn(format_args!("the cluster's broker is down: {cause}"));
        *outage = Some(Outage { cause: cause.to_owned(), logged_at: Instant::now(), lines: lines + 1 });
    }
}

/// Adds the mend. Of a failed attempt to reconnect, async-nats passes on only the text of its kind.
pub(super) fn explain(cause: String) -> String {
    let is = |kind: ConnectErrorKind| cause.contains(&kind.to_string());
    let mend = if is(ConnectErrorKind::AuthorizationViolation) || is(ConnectErrorKind::Authentication) {
        "check the login in the `cluster` section's `url` or `credentials_file`"
    } else if is(ConnectErrorKind::Tls) {
        "check `ca_file` and `allow_plaintext` in the `cluster` section"
    } else {
        "check that the broker runs at the `cluster` section's `url`, and any certificates"
    };
    format!("{cause}; {mend}")
}
