//! The first four stages of an intent: the whitelist, the size limit, the rate limit and its type.

use std::time::Instant;

use playkernel::SessionId;
use playkernel::bus::catch;
use serde::de::Error as _;

use super::Net;
use crate::arrivals::{Arrival, RATE_LIMITED};
use crate::protocol::{Format, Gate, Incoming, Reader, Refusal};

/// Past this, with bursts of two seconds' worth, a client is closed, and so replies stay bounded.
const REFUSALS_PER_SECOND: u32 = 50;

/// A token bucket that holds two seconds' worth.
struct Bucket {
    per_second: f64,
    tokens: f64,
    filled: Instant,
}

impl Bucket {
    fn new(per_second: u32) -> Self {
        Self { per_second: per_second.into(), tokens: 2.0 * f64::from(per_second), filled: Instant::now() }
    }

    fn take(&mut self, now: Instant) -> bool {
        let gained = now.saturating_duration_since(self.filled).as_secs_f64() * self.per_second;
        (self.tokens, self.filled) = ((self.tokens + gained).min(2.0 * self.per_second), now.max(self.filled));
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

    /// Checks one frame. An error closes the client.
    pub(super) fn check(
        &mut self,
        net: &Net,
        (session, format): (SessionId, Format),
        frame: Option<&[u8]>,
        now: Instant,
    ) -> Result<Passed, Refusal> {
        if !self.frames.take(now) {
            return Err(Refusal::new("flood", "too many frames were sent"));
        }
        let Some(frame) = frame else { return Ok(Passed::Nothing) };
        let mut refused = None;
        let stages = Stages { net, session, buckets: &mut self.intents, size: frame.len(), now, refused: &mut refused };
        let (id, arrival) = match (format.read(frame, Reader(stages)), refused) {
            (Ok(Incoming::Ack(received)), _) => return Ok(Passed::Ack(received)),
            (Ok(Incoming::Intent(id, arrival)), _) => (id, arrival),
            (Err(_), Some((id, name, refusal))) if self.refusals.take(now) => {
                (id, Arrival::Refused { session, id, name, refusal })
            }
            (Err(_), Some(_)) => return Err(Refusal::new("flood", "too many intents were refused")),
            (Ok(Incoming::Hello(_)), _) => return Err(Refusal::new("protocol", "`hello` may only come first")),
            (Err(cause), None) => return Err(Refusal::new("protocol", cause)),
        };
        if id != self.last_intent + 1 {
            return Err(Refusal::new("protocol", format!("intent {} was next, not {id}", self.last_intent + 1)));
        }
        self.last_intent = id;
        Ok(Passed::Arrival(arrival))
    }
}

struct Stages<'a> {
    net: &'a Net,
    session: SessionId,
    buckets: &'a mut [Bucket],
    size: usize,
    now: Instant,
    /// A refusal stops the reading with an error, and is left here.
    refused: &'a mut Option<(u64, String, Refusal)>,
}

impl Gate for Stages<'_> {
    type Body = Arrival;

    fn pass(
        self,
        id: u64,
        name: &str,
        body: &mut dyn erased_serde::Deserializer<'_>,
    ) -> Result<Arrival, erased_serde::Error> {
        let refusal = match self
            .net
            .places
            .get(name)
            .map(|&place| (&self.net.offer.whitelist[place], &mut self.buckets[place]))
        {
            None => Refusal::new("unknown", "this server takes no such intent"),
            Some((listed, _)) if self.size > listed.max_bytes => {
                Refusal::new("too_large", format!("it may take {} bytes", listed.max_bytes))
            }
            Some((listed, bucket)) => match bucket.take(self.now).then(|| catch(|| (listed.decode)(body))) {
                Some(Ok(Ok(body))) => {
                    return Ok(Arrival::Intent { session: self.session, id, name: listed.name, run: listed.run, body });
                }
                Some(Ok(Err(error))) => Refusal::new("invalid", error.to_string()),
                Some(Err(_)) => Refusal::new("invalid", "the server could not check this"),
                None => Refusal::new(RATE_LIMITED, format!("it may be sent {} times a second", listed.per_second)),
            },
        };
        *self.refused = Some((id, name[..name.floor_char_boundary(playkernel::name::MAX_BYTES)].to_owned(), refusal));
        Err(erased_serde::Error::custom("refused"))
    }
}

/// Before the hello, no intent is read.
pub(super) struct Shut;

impl Gate for Shut {
    type Body = ();

    fn pass(self, _: u64, _: &str, _: &mut dyn erased_serde::Deserializer<'_>) -> Result<(), erased_serde::Error> {
        Err(erased_serde::Error::custom("`hello` must come first"))
    }
}
