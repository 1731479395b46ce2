//! One connection's state, and what it has to write.

use std::time::Duration;

use playkernel::{PlayerId, SessionId};

use super::backlog::Backlog;
use super::messages::Admitted;
use super::receiver::Receiver;
use super::rules::Rules;
use crate::encoding::Format;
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
    Away,
    /// It is writing its last frames and its goodbye.
    Closing,
}

/// A session's messages in both directions. A resume moves it to the new connection.
pub(super) struct Channel {
    pub(super) session: SessionId,
    player: PlayerId,
    /// The secret that resumes it.
    pub(super) key: String,
    pub(super) receiver: Receiver,
    pub(super) backlog: Backlog,
    /// It has had a frame of its own from the output that is being applied.
    pub(super) skips_broadcast: bool,
}

impl Channel {
    pub(super) fn new(admitted: Admitted, format: Format, rules: &Rules, now: Duration) -> Self {
        let mut key = [0; 24];
        getrandom::fill(&mut key).expect("the system has randomness");
        Self {
            session: admitted.session,
            player: admitted.player,
            key: hex::encode(key),
            receiver: Receiver::new(admitted.session, format, rules, now),
            backlog: Backlog::default(),
            skips_broadcast: false,
        }
    }
}

/// `H` is the transport's handle for it.
pub(super) struct Connection<H> {
    pub(super) handle: H,
    pub(super) format: Format,
    pub(super) state: State,
    pub(super) deadline: Option<Duration>,
    pub(super) channel: Option<Channel>,
    /// Frames that came before the welcome. `None` stands for one of the transport's own, such as a pong.
    pub(super) early_frames: Vec<Option<Vec<u8>>>,
    /// Heartbeats since the client was last heard.
    pub(super) silences: u8,
    pub(super) owes_welcome: bool,
    pub(super) owes_ping: bool,
    pub(super) goodbye: Option<Refusal>,
    bytes_since_ping: usize,
    /// The last intent that the client has been told of.
    confirmed_intent: u64,
}

impl<H> Connection<H> {
    pub(super) fn new(handle: H, format: Format) -> Self {
        Self {
            handle,
            format,
            state: State::New,
            deadline: None,
            channel: None,
            early_frames: Vec::new(),
            silences: 0,
            owes_welcome: false,
            owes_ping: false,
            goodbye: None,
            bytes_since_ping: 0,
            confirmed_intent: 0,
        }
    }

    /// Gives `write` the next frame before the goodbye. Returns false if there is none.
    #[inline]
    pub(super) fn transmit(&mut self, rules: &Rules, write: impl FnOnce(&[u8])) -> bool {
        let (State::Open | State::Closing, Some(channel)) = (self.state, &mut self.channel) else { return false };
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
            };
            write(&self.format.single(("welcome", welcome)));
            return true;
        }
        let is_ping_due = self.owes_ping
            || self.bytes_since_ping > rules.settings.max_backlog_bytes.get() / 8
            || intents - self.confirmed_intent >= INTENTS_PER_PING;
        if is_ping_due {
            self.owes_ping = false;
            self.bytes_since_ping = 0;
            self.confirmed_intent = intents;
            write(&self.format.single(("ping", intents)));
            return true;
        }
        let Some(frame) = channel.backlog.next() else { return false };
        self.bytes_since_ping += frame.len();
        write(frame);
        true
    }
}
