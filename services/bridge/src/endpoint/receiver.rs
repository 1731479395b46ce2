//! Checks one session's frames. An intent passes the whitelist, the size limit, the rate limit and its type.

use std::time::Duration;

use playkernel::SessionId;

use super::bucket::Bucket;
use super::messages::{Arrival, CheckedIntent, RefusedIntent};
use super::rules::Rules;
use crate::encoding::Format;
use crate::protocol::{Incoming, RATE_LIMITED, RawIntent, Refusal};

/// Past this, with bursts of two seconds' worth, a client is closed, and so replies stay bounded.
const REFUSALS_PER_SECOND: u32 = 50;

/// It belongs to the session, so reconnecting does not refill its buckets.
pub(super) struct Receiver {
    session: SessionId,
    format: Format,
    frames: Bucket,
    refusals: Bucket,
    /// One for each command, in the whitelist's order.
    intents: Vec<Bucket>,
    last_intent: u64,
}

/// What a frame came to.
pub(super) enum Received {
    Ack(u64),
    Arrival(Arrival),
}

impl Receiver {
    pub(super) fn new(session: SessionId, format: Format, rules: &Rules, now: Duration) -> Self {
        Self {
            session,
            format,
            frames: Bucket::new(rules.settings.frames_per_second.get(), now),
            refusals: Bucket::new(REFUSALS_PER_SECOND, now),
            intents: Vec::new(),
            last_intent: 0,
        }
    }

    /// The id of the last intent that has come.
    pub(super) fn last_intent(&self) -> u64 {
        self.last_intent
    }

    /// A client that resumes sends at once all that it would have sent while it was away, so that time is credited.
    pub(super) fn credit_time_away(&mut self, rules: &Rules, now: Duration) {
        let away = self.frames.idle_time(now);
        self.add_buckets(rules, now.saturating_sub(away));
        self.frames.refill(now, away);
        for bucket in &mut self.intents {
            bucket.refill(now, away);
        }
    }

    /// Buckets are made when they are first needed, since a test's whitelist can grow.
    fn add_buckets(&mut self, rules: &Rules, now: Duration) {
        for listing in &rules.whitelist.listings()[self.intents.len()..] {
            self.intents.push(Bucket::new(listing.per_second, now));
        }
    }

    /// Counts a frame of any kind. An error closes the client.
    #[inline]
    pub(super) fn count_frame(&mut self, rules: &Rules, now: Duration) -> Result<(), Refusal> {
        if !self.frames.take(now) {
            rules.limits.frame_rate.hit();
            return Err(Refusal::new("flood", "too many frames were sent"));
        }
        Ok(())
    }

    /// Checks one frame. An error closes the client.
    #[inline]
    pub(super) fn receive(&mut self, frame: &[u8], rules: &Rules, now: Duration) -> Result<Received, Refusal> {
        self.count_frame(rules, now)?;
        if let Some(intent) = self.format.split_intent(frame) {
            return self.receive_intent(&intent, frame, rules, now);
        }
        match self.format.read(frame).map_err(malformed)? {
            Incoming::Ack(received) => Ok(Received::Ack(received)),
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
        let refusal = match self.check(intent, frame.len(), rules, now) {
            Ok(checked) => return Ok(Received::Arrival(Arrival::Intent(checked))),
            Err(refusal) => refusal,
        };
        // Only a decoded body shows that the frame is well formed.
        self.format.read::<Incoming<'_>>(frame).map_err(malformed)?;
        if !self.refusals.take(now) {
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
        if command >= self.intents.len() {
            self.add_buckets(rules, now);
        }
        if !self.intents[command].take(now) {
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
