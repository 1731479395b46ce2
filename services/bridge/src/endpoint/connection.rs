//! One connection's state, and what it has to write.

use std::time::Duration;

use playkernel::{PlayerId, SessionId};

use super::backlog::Backlog;
use super::feed_queue::FeedQueue;
use super::messages::{Admitted, Applicant};
use super::pings::{Pings, RoundTrips};
use super::receiver::Receiver;
use super::rules::Rules;
use crate::encoding::Format;
use crate::login::Credentials;
use crate::protocol::{Refusal, Welcome};

/// A ping tells the client which intents it need not keep, so one follows this many.
const INTENTS_PER_PING: u64 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State {
    /// The hello has not come.
    New,
    /// The transport is checking its token.
    Authenticating,
    /// It waits for the kernel to start its session, and for that to be ready.
    Joining,
    /// It has been welcomed.
    Open,
    /// Its socket has gone, and its session waits for a resume.
    Dropped,
    /// It is writing its last frames and its goodbye.
    Closing,
}

/// A session's messages in both directions. A resume moves it to the new connection.
pub(super) struct Channel {
    pub(super) session: SessionId,
    pub(super) player: PlayerId,
    /// The secret that resumes it.
    pub(super) key: String,
    pub(super) receiver: Receiver,
    pub(super) backlog: Backlog,
    /// There if the client has asked for state.
    pub(super) feed: Option<Box<FeedQueue>>,
    pub(super) round_trips: RoundTrips,
    /// Whether the game has been told that the player is away.
    pub(super) is_away: bool,
    /// It has had a frame of its own from the output that is being applied.
    pub(super) skips_broadcast: bool,
}

impl Channel {
    pub(super) fn new(admitted: Admitted, receiver: Receiver, wants_feed: bool) -> Self {
        let mut key = [0; 24];
        getrandom::fill(&mut key).expect("the system has randomness");
        Self {
            session: admitted.session,
            player: admitted.player,
            key: hex::encode(key),
            receiver,
            backlog: Backlog::default(),
            feed: if wants_feed { Some(Box::new(FeedQueue::new(0))) } else { None },
            round_trips: RoundTrips::default(),
            is_away: false,
            skips_broadcast: false,
        }
    }
}

/// What is known of a client before its welcome.
#[derive(Default)]
pub(super) struct Handshake {
    pub(super) credentials: Credentials,
    /// When it must have said who it is.
    pub(super) deadline: Duration,
    /// Whether it has asked to hear from the server while it waits.
    pub(super) wants_pulse: bool,
    pub(super) wants_feed: bool,
    pub(super) applicant: Applicant,
    /// How many intents it says that it holds.
    pub(super) queued: u64,
    /// Frames that wait for the welcome.
    pub(super) early_frames: Vec<Vec<u8>>,
    /// How many of the transport's own frames, such as pings, it has sent.
    pub(super) control_frames: u32,
}

/// `H` is the transport's handle for it.
pub(super) struct Connection<H> {
    pub(super) handle: H,
    /// Counts up. A client gives up on one socket before it opens the next, so this orders its attempts.
    pub(super) number: u64,
    pub(super) format: Format,
    pub(super) state: State,
    pub(super) deadline: Option<Duration>,
    /// There until the welcome.
    pub(super) handshake: Option<Box<Handshake>>,
    pub(super) channel: Option<Channel>,
    pub(super) pings: Pings,
    /// When the next pulse is due.
    pub(super) next_pulse: Duration,
    /// Pulses since the client was last heard.
    pub(super) silences: u32,
    pub(super) owes_welcome: bool,
    pub(super) owes_ping: bool,
    pub(super) goodbye: Option<Box<Refusal>>,
    bytes_since_ping: usize,
    /// The last intent that the client has been told of.
    confirmed_intent: u64,
}

impl<H> Connection<H> {
    pub(super) fn new(handle: H, number: u64, format: Format, handshake: Handshake) -> Self {
        Self {
            handle,
            number,
            format,
            state: State::New,
            deadline: None,
            handshake: Some(Box::new(handshake)),
            channel: None,
            pings: Pings::default(),
            next_pulse: Duration::ZERO,
            silences: 0,
            owes_welcome: false,
            owes_ping: false,
            goodbye: None,
            bytes_since_ping: 0,
            confirmed_intent: 0,
        }
    }

    /// Has the next write begin with a ping, or before the welcome with `wait`.
    pub(super) fn pulse(&mut self, rules: &Rules, now: Duration) {
        self.owes_ping = true;
        self.next_pulse = now.saturating_add(rules.pulse());
    }

    /// Gives `write` the next frame before the goodbye. Returns false if there is none.
    #[inline]
    pub(super) fn transmit(
        &mut self,
        rules: &Rules,
        clock: impl FnOnce() -> Duration,
        write: impl FnOnce(&[u8]),
    ) -> bool {
        let (State::Open | State::Closing, Some(channel)) = (self.state, &mut self.channel) else {
            let owes_wait = std::mem::take(&mut self.owes_ping);
            if owes_wait {
                write(&self.format.single(("wait",)));
            }
            return owes_wait;
        };
        let intents = channel.receiver.last_intent();
        if self.owes_welcome {
            self.owes_welcome = false;
            self.confirmed_intent = intents;
            let welcome = Welcome {
                session: channel.session.to_string(),
                player: channel.player.to_string(),
                key: channel.key.clone(),
                intents,
                heartbeat: rules.settings.heartbeat.as_secs_f64(),
                pulse: Some(rules.pulse().as_secs_f64()),
                max_frame_bytes: Some(rules.settings.max_frame_bytes),
            };
            write(&self.format.single(("welcome", welcome)));
            return true;
        }
        let is_ping_due = self.owes_ping
            || self.bytes_since_ping > rules.settings.max_backlog_bytes.get() / 8
            || intents - self.confirmed_intent >= INTENTS_PER_PING
            || channel.feed.as_ref().is_some_and(|feed| feed.needs_ping());
        if is_ping_due {
            self.owes_ping = false;
            self.bytes_since_ping = 0;
            self.confirmed_intent = intents;
            let is_timed = self.pings.record_sent(clock);
            if let Some(feed) = &mut channel.feed {
                feed.record_ping(is_timed);
            }
            write(&self.format.single(("ping", intents)));
            return true;
        }
        if let Some(feed) = &mut channel.feed
            && let Some(frame) = feed.next(channel.backlog.messages_written())
        {
            write(&frame);
            return true;
        }
        let Some(frame) = channel.backlog.next() else { return false };
        self.bytes_since_ping += frame.len();
        write(frame);
        true
    }
}
