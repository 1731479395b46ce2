//! Checks one session's frames. An intent passes the whitelist, the size limit, the rate limit and its type.

use std::time::Duration;

use playkernel::SessionId;

use super::bucket::{Bucket, Timing};
use super::messages::{Arrival, CheckedIntent, RefusedIntent};
use super::rules::Rules;
use crate::encoding::Format;
use crate::protocol::{Incoming, RATE_LIMITED, RawIntent, Refusal};

/// Past this, with bursts of two seconds' worth, a client is closed, and so replies stay bounded.
const REFUSALS_PER_SECOND: u32 = 50;
/// The most intents that a client may bring with it to a new session.
const MAX_QUEUED: u64 = 1024;
/// The most that a client's limits allow for it being behind.
const MAX_LAG: Duration = Duration::from_mins(5);

/// What a player may still send of each command. It outlasts a session, so logging in again does not refill it.
pub(super) struct Allowance {
    /// In the whitelist's order. They are made when they are first needed, since a test's whitelist can grow.
    buckets: Vec<Bucket>,
    since: Duration,
}

impl Allowance {
    #[inline]
    fn take(&mut self, command: usize, rules: &Rules, timing: Timing) -> bool {
        if command >= self.buckets.len() {
            for listing in &rules.whitelist.listings()[self.buckets.len()..] {
                self.buckets.push(Bucket::new(listing.per_second, self.since));
            }
        }
        self.buckets[command].take(timing)
    }

    /// Moves it out, unless nothing of it has been used.
    pub(super) fn take_if_used(&mut self) -> Option<Self> {
        if self.buckets.is_empty() {
            return None;
        }
        Some(Self { buckets: std::mem::take(&mut self.buckets), since: self.since })
    }
}

/// It belongs to the session, so reconnecting does not refill its buckets.
pub(super) struct Receiver {
    session: SessionId,
    format: Format,
    frames: Bucket,
    refusals: Bucket,
    pub(super) allowance: Allowance,
    /// The intents up to this id were made before the session, so their pace says nothing of a flood.
    queued: u64,
    /// All that is still to come was sent after this.
    caught_up_to: Duration,
    last_intent: u64,
}

/// What a frame came to.
pub(super) enum Received {
    Ack(u64),
    Alive,
    Arrival(Arrival),
}

impl Receiver {
    pub(super) fn new(session: SessionId, format: Format, queued: u64, rules: &Rules, now: Duration) -> Self {
        Self {
            session,
            format,
            frames: Bucket::new(rules.settings.frames_per_second.get(), now),
            refusals: Bucket::new(REFUSALS_PER_SECOND, now),
            allowance: Allowance { buckets: Vec::new(), since: now },
            queued: queued.min(MAX_QUEUED),
            caught_up_to: now,
            last_intent: 0,
        }
    }

    /// The id of the last intent that has come.
    pub(super) fn last_intent(&self) -> u64 {
        self.last_intent
    }

    /// The client has answered a ping that was sent at this time, and frames keep their order.
    pub(super) fn catch_up(&mut self, ping_sent_at: Duration) {
        self.caught_up_to = ping_sent_at;
    }

    /// Whoever stalled, be it the client, the network or this server, a ping goes unanswered for as long.
    #[inline]
    fn timing(&self, rules: &Rules, now: Duration) -> Timing {
        let lag = now.saturating_sub(self.caught_up_to).saturating_sub(rules.pulse());
        Timing { now, lag: lag.min(MAX_LAG) }
    }

    /// Counts a frame against the limit for all kinds. An error closes the client.
    #[inline]
    pub(super) fn count_frame(&mut self, rules: &Rules, now: Duration) -> Result<(), Refusal> {
        if !self.frames.take(self.timing(rules, now)) {
            rules.limits.frame_rate.hit();
            return Err(Refusal::new("flood", "too many frames were sent"));
        }
        Ok(())
    }

    /// Checks one frame, and counts it if it is an intent. An error closes the client.
    #[inline]
    pub(super) fn receive(&mut self, frame: &[u8], rules: &Rules, now: Duration) -> Result<Received, Refusal> {
        if let Some(intent) = self.format.split_intent(frame) {
            return self.receive_intent(&intent, frame, rules, now);
        }
        match self.format.read(frame).map_err(malformed)? {
            Incoming::Ack(received) => Ok(Received::Ack(received)),
            Incoming::Alive => Ok(Received::Alive),
            Incoming::Hello(_) => Err(malformed("`hello` may only come first".into())),
            Incoming::Intent(id, name) => {
                let items = self.format.items(frame).map_err(malformed)?;
                let body = items.last().copied().unwrap_or_default();
                self.receive_intent(&RawIntent { id, name: name.as_bytes(), body }, frame, rules, now)
            }
        }
    }

    fn receive_intent(
        &mut self,
        intent: &RawIntent<'_>,
        frame: &[u8],
        rules: &Rules,
        now: Duration,
    ) -> Result<Received, Refusal> {
        let expected = self.last_intent + 1;
        if intent.id != expected {
            return Err(malformed(format!("intent {expected} was next, not {}", intent.id)));
        }
        self.last_intent = expected;
        let was_queued = intent.id <= self.queued;
        if !was_queued {
            self.count_frame(rules, now)?;
        }
        let refusal = match self.check(intent, frame.len(), rules, now) {
            Ok(checked) => return Ok(Received::Arrival(Arrival::Intent(checked))),
            Err(refusal) => refusal,
        };
        // Only a decoded body shows that the frame is well formed.
        self.format.read::<Incoming<'_>>(frame).map_err(malformed)?;
        if !was_queued && !self.refusals.take(self.timing(rules, now)) {
            rules.limits.refusal_rate.hit();
            return Err(Refusal::new("flood", "too many intents were refused"));
        }
        let name = playkernel::name::shortened(&String::from_utf8_lossy(intent.name)).to_owned();
        let refused = RefusedIntent { session: self.session, id: intent.id, name, refusal };
        Ok(Received::Arrival(Arrival::Refused(Box::new(refused))))
    }

    #[inline]
    fn check(
        &mut self,
        intent: &RawIntent<'_>,
        frame_bytes: usize,
        rules: &Rules,
        now: Duration,
    ) -> Result<CheckedIntent, Refusal> {
        let Some(command) = rules.whitelist.index_of(intent.name) else {
            return Err(Refusal::new("unknown", "this server takes no such intent"));
        };
        let listing = &rules.whitelist.listings()[command];
        if frame_bytes > listing.max_bytes {
            rules.limits.intent_bytes.hit();
            return Err(Refusal::new("too_large", format!("it may take {} bytes", listing.max_bytes)));
        }
        let timing = self.timing(rules, now);
        if !self.allowance.take(command, rules, timing) {
            rules.limits.intent_rate.hit();
            return Err(Refusal::new(RATE_LIMITED, format!("it may be sent {} times a second", listing.per_second)));
        }
        let body = listing.decode(self.format, intent.body).map_err(|cause| Refusal::new("invalid", cause))?;
        Ok(CheckedIntent { session: self.session, id: intent.id, command, body })
    }
}

pub(super) fn malformed(cause: String) -> Refusal {
    Refusal::new("protocol", cause)
}
