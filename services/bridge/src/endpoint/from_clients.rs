//! What the endpoint does with all that comes from the clients.

use std::time::Duration;

use playkernel::{EndReason, PlayerId};

use super::connection::{Connection, State};
use super::messages::{Arrival, ConnectionId, JoinRequest};
use super::receiver::{Received, malformed};
use super::rules::{Credentials, token_holder};
use super::state_machine::{Disconnect, Endpoint};
use crate::encoding::Format;
use crate::protocol::{Incoming, Refusal};

/// How many frames may wait for the welcome.
const MAX_EARLY_FRAMES: usize = 16;

impl<H: Clone> Endpoint<H> {
    /// Adds a connection, whose socket was accepted at `accepted_at`, and gives its handle.
    pub(crate) fn connect(
        &mut self,
        format: Format,
        accepted_at: Duration,
        handle: impl FnOnce(ConnectionId) -> H,
    ) -> H {
        let id = self.connections.insert_with_key(|id| Connection::new(handle(id), format));
        self.set_deadline(id, Some(accepted_at.saturating_add(self.rules.settings.handshake_time)));
        self.connections[id].handle.clone()
    }

    /// Takes a frame. If that is a hello with a token, it gives the token: check it, and call
    /// [`handle_token_check`](Self::handle_token_check).
    #[inline]
    pub(crate) fn handle_frame(&mut self, id: ConnectionId, frame: &[u8], now: Duration) -> Option<String> {
        if frame.len() > self.rules.settings.max_frame_bytes {
            self.handle_oversized_frame(id, now);
            return None;
        }
        match self.connections.get(id)?.state {
            State::Open => self.receive(id, Some(frame), now),
            State::New => return self.greet(id, frame, now),
            State::Authenticating | State::Joining => self.hold(id, Some(frame), now),
            State::Away | State::Closing => {}
        }
        None
    }

    /// Counts a frame of the transport's own, such as a WebSocket's ping.
    pub(crate) fn handle_control_frame(&mut self, id: ConnectionId, now: Duration) {
        match self.state(id) {
            Some(State::Open) => self.receive(id, None, now),
            Some(State::New | State::Authenticating | State::Joining) => self.hold(id, None, now),
            Some(State::Away | State::Closing) | None => {}
        }
    }

    /// Closes a client whose frame passed `max_frame_bytes`.
    pub(crate) fn handle_oversized_frame(&mut self, id: ConnectionId, now: Duration) {
        self.rules.limits.frame_bytes.hit();
        let cause = format!("a frame may take {} bytes", self.rules.settings.max_frame_bytes);
        self.handle_malformed_frame(id, cause, now);
    }

    /// Closes a client whose frame the transport could not read.
    pub(crate) fn handle_malformed_frame(&mut self, id: ConnectionId, cause: String, now: Duration) {
        self.kick(id, malformed(cause), now);
    }

    /// Takes the result of checking a token: the player, or the reason that the client is given.
    pub(crate) fn handle_token_check(&mut self, id: ConnectionId, checked: Result<PlayerId, String>, now: Duration) {
        match token_holder(checked) {
            Ok(player) => self.handle_identity(id, player),
            Err(refusal) => self.kick(id, refusal, now),
        }
    }

    /// Asks the kernel for a session, for a client that is known to be `player`.
    pub(crate) fn handle_identity(&mut self, id: ConnectionId, player: PlayerId) {
        if !matches!(self.state(id), Some(State::New | State::Authenticating)) {
            return;
        }
        self.set_deadline(id, None);
        let connection = &mut self.connections[id];
        connection.state = State::Joining;
        self.arrivals.push(Arrival::Join(JoinRequest { connection: id, player, format: connection.format }));
    }

    /// Takes the end of a socket.
    pub(crate) fn handle_disconnect(&mut self, id: ConnectionId, how: Disconnect, now: Duration) {
        match (self.state(id), how) {
            (None, _) => {}
            (Some(State::Open), Disconnect::Dropped) => self.await_resume(id, now),
            (Some(_), _) => {
                self.end_session(id, EndReason::Left);
                self.remove(id);
            }
        }
    }

    fn greet(&mut self, id: ConnectionId, frame: &[u8], now: Duration) -> Option<String> {
        match self.try_greet(id, frame, now) {
            Ok(token) => token,
            Err(refusal) => {
                self.kick(id, refusal, now);
                None
            }
        }
    }

    fn try_greet(&mut self, id: ConnectionId, frame: &[u8], now: Duration) -> Result<Option<String>, Refusal> {
        let Incoming::Hello(hello) = self.connections[id].format.read(frame).map_err(malformed)? else {
            return Err(malformed("`hello` must come first".into()));
        };
        if let Some(key) = &hello.resume {
            if !self.resume(id, key, hello.received, now) {
                return Err(Refusal::new("expired", "that session cannot be resumed; join afresh"));
            }
            return Ok(None);
        }
        match self.rules.credentials(*hello)? {
            Credentials::Guest(player) => {
                self.handle_identity(id, player);
                Ok(None)
            }
            Credentials::Token(token) => {
                self.connections[id].state = State::Authenticating;
                Ok(Some(token))
            }
        }
    }

    /// Moves a session to a new connection. Returns false if it cannot go on from `received`.
    fn resume(&mut self, id: ConnectionId, key: &str, received: u64, now: Duration) -> bool {
        let Some(&old_id) = self.by_resume_key.get(key) else { return false };
        let format = self.connections[id].format;
        let old = &mut self.connections[old_id];
        let Some(channel) = &mut old.channel else { return false };
        if old.format != format || !channel.backlog.rewind(received) {
            return false;
        }
        channel.receiver.credit_time_away(&self.rules, now);
        let Some(channel) = old.channel.take() else { return false };
        self.abort(old_id);
        self.attach(id, channel);
        self.welcome(id, now);
        true
    }

    /// Welcomes a client, and takes the frames that it sent early.
    pub(super) fn welcome(&mut self, id: ConnectionId, now: Duration) {
        self.set_deadline(id, Some(now.saturating_add(self.rules.settings.heartbeat)));
        let connection = &mut self.connections[id];
        connection.state = State::Open;
        connection.owes_welcome = true;
        self.writable.push(connection.handle.clone());
        for frame in std::mem::take(&mut connection.early_frames) {
            if self.state(id) == Some(State::Open) {
                self.receive(id, frame.as_deref(), now);
            }
        }
    }

    fn hold(&mut self, id: ConnectionId, frame: Option<&[u8]>, now: Duration) {
        let early_frames = &mut self.connections[id].early_frames;
        if early_frames.len() < MAX_EARLY_FRAMES {
            early_frames.push(frame.map(Vec::from));
            return;
        }
        self.rules.limits.early_frames.hit();
        self.kick(id, Refusal::new("not_ready", "too much was sent before the welcome"), now);
    }

    /// Takes a frame from a client that has been welcomed. `None` is one of the transport's own.
    #[inline]
    fn receive(&mut self, id: ConnectionId, frame: Option<&[u8]>, now: Duration) {
        let connection = &mut self.connections[id];
        let Some(channel) = &mut connection.channel else { return };
        connection.silences = 0;
        let Some(frame) = frame else {
            if let Err(refusal) = channel.receiver.count_frame(&self.rules, now) {
                self.kick(id, refusal, now);
            }
            return;
        };
        match channel.receiver.receive(frame, &self.rules, now) {
            Ok(Received::Arrival(arrival)) => self.arrivals.push(arrival),
            Ok(Received::Ack(received)) => channel.backlog.acknowledge(received),
            Err(refusal) => self.kick(id, refusal, now),
        }
    }
}
