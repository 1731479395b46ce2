//! The first four stages of an intent: the whitelist, the size limit, the rate limit and its type.

use std::time::Instant;

use playkernel::SessionId;
use playkernel::ext::catch;

use super::Net;
use crate::arrivals::{Arrival, RATE_LIMITED};
use crate::intent::{AnyBody, Listed};
use crate::protocol::{Format, Incoming, Refusal};

/// Past this, with bursts of two seconds' worth, a client is closed, and so replies stay bounded.
const REFUSALS_PER_SECOND: u32 = 50;

const BURST_SECONDS: f64 = 2.0;

/// A token bucket.
struct Bucket {
    per_second: f64,
    tokens: f64,
    filled: Instant,
}

impl Bucket {
    fn new(per_second: u32) -> Self {
        Self { per_second: per_second.into(), tokens: BURST_SECONDS * f64::from(per_second), filled: Instant::now() }
    }

    fn refill(&mut self, now: Instant, seconds_held: f64) {
        // Frames that are read together share one time.
        if now > self.filled {
            let gained = (now - self.filled).as_secs_f64() * self.per_second;
            let most = self.tokens.max(seconds_held * self.per_second);
            (self.tokens, self.filled) = ((self.tokens + gained).min(most), now);
        }
    }

    fn take(&mut self, now: Instant) -> bool {
        self.refill(now, BURST_SECONDS);
        (self.tokens >= 1.0).then(|| self.tokens -= 1.0).is_some()
    }
}

/// What one session's client may still send.
pub(super) struct Allowance {
    frames: Bucket,
    refusals: Bucket,
    intents: Vec<Bucket>,
    pub(super) last_intent: u64,
}

/// What a frame came to.
pub(super) enum Passed {
    Ack(u64),
    Arrival(Arrival),
    /// A ping or a pong of the socket's own.
    Nothing,
}

impl Allowance {
    pub(super) fn new(net: &Net) -> Self {
        Self {
            frames: Bucket::new(net.settings.frames_per_second.get()),
            refusals: Bucket::new(REFUSALS_PER_SECOND),
            intents: net.offer.whitelist.iter().map(|listed| Bucket::new(listed.per_second)).collect(),
            last_intent: 0,
        }
    }

    /// A client that resumes sends at once all that it would have sent while it was away, so that time is credited.
    pub(super) fn resume(&mut self, now: Instant) {
        let held = BURST_SECONDS + now.saturating_duration_since(self.frames.filled).as_secs_f64();
        self.intents.iter_mut().chain([&mut self.frames]).for_each(|bucket| bucket.refill(now, held));
    }

    /// Checks one frame. An error closes the client.
    pub(super) fn check(
        &mut self,
        net: &Net,
        (session, format): (SessionId, Format),
        frame: Option<&[u8]>,
        now: Instant,
    ) -> Result<Passed, Refusal> {
        if !self.frames.take(now) {
            net.limits.frame_rate.hit();
            return Err(Refusal::new("flood", "too many frames were sent"));
        }
        let Some(frame) = frame else { return Ok(Passed::Nothing) };
        let (id, name) = match format.read(frame).map_err(|cause| Refusal::new("protocol", cause))? {
            Incoming::Ack(received) => return Ok(Passed::Ack(received)),
            Incoming::Hello(_) => return Err(Refusal::new("protocol", "`hello` may only come first")),
            Incoming::Intent(id, name) => (id, name),
        };
        if id != self.last_intent + 1 {
            return Err(Refusal::new("protocol", format!("intent {} was next, not {id}", self.last_intent + 1)));
        }
        self.last_intent = id;
        match self.stages(net, &name, (format, frame), now) {
            Ok((&Listed { name, run, .. }, body)) => {
                Ok(Passed::Arrival(Arrival::Intent { session, id, name, run, body }))
            }
            Err(refusal) if self.refusals.take(now) => {
                let name = playkernel::name::shortened(&name).to_owned();
                Ok(Passed::Arrival(Arrival::Refused { session, id, name, refusal }))
            }
            Err(_) => {
                net.limits.refusal_rate.hit();
                Err(Refusal::new("flood", "too many intents were refused"))
            }
        }
    }

    fn stages<'a>(
        &mut self,
        net: &'a Net,
        name: &str,
        (format, frame): (Format, &[u8]),
        now: Instant,
    ) -> Result<(&'a Listed, AnyBody), Refusal> {
        let &place = net.places.get(name).ok_or_else(|| Refusal::new("unknown", "this server takes no such intent"))?;
        let listed = &net.offer.whitelist[place];
        if frame.len() > listed.max_bytes {
            net.limits.intent_bytes.hit();
            return Err(Refusal::new("too_large", format!("it may take {} bytes", listed.max_bytes)));
        } else if !self.intents[place].take(now) {
            net.limits.intent_rate.hit();
            return Err(Refusal::new(RATE_LIMITED, format!("it may be sent {} times a second", listed.per_second)));
        }
        let decoded =
            catch(|| (listed.decode)(format, frame)).unwrap_or_else(|_| Err("the server could not check this".into()));
        decoded.map(|body| (listed, body)).map_err(|cause| Refusal::new("invalid", cause))
    }
}
