//! One client's frames of state. They are not kept for a resume, and no more are asked for than its link can carry.

use std::collections::VecDeque;
use std::time::Duration;

const FIRST_WINDOW: u64 = 32 << 10;
const SMALLEST_WINDOW: u64 = 2 << 10;
const LARGEST_WINDOW: u64 = 1 << 20;
/// A ping that waits this much longer than the quickest has been queued behind too much.
const LONGEST_QUEUEING: Duration = Duration::from_millis(250);
/// A ping that is this much overdue stops the feed, however little has been sent.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

/// The totals are of bytes, since the feed began or began again.
pub(super) struct FeedQueue {
    /// Goes up with each resume, so that frames which were made for the old socket are known.
    pub(super) epoch: u32,
    /// Each with the count of messages that come before it.
    frames: VecDeque<(u64, Box<[u8]>)>,
    queued: u64,
    written: u64,
    delivered: u64,
    written_at_last_ping: u64,
    written_at_timed_ping: u64,
    /// Whether the timed ping was sent because of the bytes before it.
    is_window_in_use: bool,
    /// How much may be on its way.
    window: u64,
    quickest_ping: Option<Duration>,
    pub(super) is_paused: bool,
}

impl FeedQueue {
    pub(super) fn new(epoch: u32) -> Self {
        Self {
            epoch,
            frames: VecDeque::new(),
            queued: 0,
            written: 0,
            delivered: 0,
            written_at_last_ping: 0,
            written_at_timed_ping: 0,
            is_window_in_use: false,
            window: FIRST_WINDOW,
            quickest_ping: None,
            is_paused: false,
        }
    }

    #[inline]
    pub(super) fn push(&mut self, after: u64, frame: Box<[u8]>) {
        self.queued += frame.len() as u64;
        self.frames.push_back((after, frame));
    }

    /// The next frame, if no counted message that is still unwritten comes before it.
    #[inline]
    pub(super) fn next(&mut self, messages_written: u64) -> Option<Box<[u8]>> {
        let (_, frame) = self.frames.pop_front_if(|(after, _)| *after <= messages_written)?;
        self.written += frame.len() as u64;
        Some(frame)
    }

    /// `ping_wait` is how long the timed ping has been unanswered.
    #[inline]
    pub(super) fn is_behind(&self, ping_wait: Duration) -> bool {
        let is_late = self.quickest_ping.is_some_and(|quickest| ping_wait > quickest + LONGEST_WAIT);
        is_late || self.queued - self.delivered > self.window
    }

    pub(super) fn has_caught_up(&self) -> bool {
        self.queued - self.delivered <= self.window / 2
    }

    /// Only the answer to a ping shows what has arrived.
    #[inline]
    pub(super) fn needs_ping(&self) -> bool {
        let unasked = self.written - self.written_at_last_ping;
        unasked > self.window / 4 || (self.is_paused && unasked > 0 && self.frames.is_empty())
    }

    pub(super) fn record_ping(&mut self, is_timed: bool) {
        if is_timed {
            self.is_window_in_use = self.needs_ping();
            self.written_at_timed_ping = self.written;
        }
        self.written_at_last_ping = self.written;
    }

    pub(super) fn record_last_answer(&mut self) {
        self.delivered = self.written_at_last_ping;
    }

    pub(super) fn record_timed_answer(&mut self, round_trip: Duration) {
        self.delivered = self.delivered.max(self.written_at_timed_ping);
        let quickest = self.quickest_ping.unwrap_or(round_trip).min(round_trip);
        let queueing = round_trip - quickest;
        // It creeps up, since a phone can move to a slower network.
        self.quickest_ping = Some(quickest + queueing / 16);
        if queueing > LONGEST_QUEUEING {
            self.window = SMALLEST_WINDOW.max(self.window / 4);
        } else if self.is_window_in_use {
            self.window = LARGEST_WINDOW.min(self.window * 2);
        }
    }
}
