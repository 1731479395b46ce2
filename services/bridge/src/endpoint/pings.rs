//! One socket's pings. Their answers measure the round trip, and show how far behind the client is.

use std::time::Duration;

/// A ping whose answer is being waited for.
#[derive(Clone, Copy)]
struct Timed {
    number: u64,
    sent_at: Duration,
}

#[derive(Default)]
pub(super) struct Pings {
    sent: u64,
    answered: u64,
    /// Only one is timed at once, so a client that answers none costs no memory.
    timed: Option<Timed>,
}

/// What an acknowledgement answered.
pub(super) enum Answer {
    /// No ping was waiting.
    Unasked,
    Untimed,
    /// The ping that was sent at this time.
    SentAt(Duration),
}

impl Pings {
    /// Returns whether this ping is timed.
    pub(super) fn record_sent(&mut self, clock: impl FnOnce() -> Duration) -> bool {
        self.sent += 1;
        let is_timed = self.timed.is_none();
        if is_timed {
            self.timed = Some(Timed { number: self.sent, sent_at: clock() });
        }
        is_timed
    }

    pub(super) fn are_all_answered(&self) -> bool {
        self.answered == self.sent
    }

    /// How long the timed ping has been unanswered.
    #[inline]
    pub(super) fn wait(&self, now: Duration) -> Duration {
        self.timed.map_or(Duration::ZERO, |timed| now.saturating_sub(timed.sent_at))
    }

    pub(super) fn record_answer(&mut self) -> Answer {
        if self.are_all_answered() {
            return Answer::Unasked;
        }
        self.answered += 1;
        match self.timed.take_if(|timed| timed.number == self.answered) {
            Some(timed) => Answer::SentAt(timed.sent_at),
            None => Answer::Untimed,
        }
    }
}

/// A session's round-trip time: the median of three, so that one stall does not count.
#[derive(Default)]
pub(super) struct RoundTrips {
    latest: [Duration; 3],
    reported: Option<Duration>,
}

impl RoundTrips {
    /// Gives the new figure, if it is worth a turn on the kernel's thread.
    pub(super) fn record(&mut self, sample: Duration) -> Option<Duration> {
        const SMALLEST_STEP: Duration = Duration::from_millis(2);

        let Some(reported) = self.reported else {
            self.latest = [sample; 3];
            self.reported = Some(sample);
            return self.reported;
        };
        self.latest.rotate_left(1);
        self.latest[2] = sample;
        let mut sorted = self.latest;
        sorted.sort();
        let median = sorted[1];
        if median.abs_diff(reported) < SMALLEST_STEP.max(reported / 10) {
            return None;
        }
        self.reported = Some(median);
        self.reported
    }
}
