//! From a new connection to its welcome: the hello, the token, the kernel's answer, and resuming.

use std::net::IpAddr;
use std::time::Duration;

use playkernel::{EndReason, PlayerId};

use super::connection::{Channel, Connection, Handshake, State};
use super::feed_queue::FeedQueue;
use super::messages::{Admitted, Applicant, Arrival, ConnectionId, FeedEvent, JoinRequest};
use super::receiver::{Receiver, malformed};
use super::rules::{Proof, token_holder};
use super::state_machine::Endpoint;
use crate::encoding::Format;
use crate::login::{Credentials, Identity, TokenError};
use crate::protocol::{Incoming, Refusal};

/// How many frames may wait for the welcome.
const MAX_EARLY_FRAMES: usize = 16;
/// How many of the transport's own frames may come before the welcome.
const MAX_EARLY_CONTROL_FRAMES: u32 = 1000;
const MAX_VERSION_BYTES: usize = 64;

impl<H: Clone> Endpoint<H> {
    /// Adds a connection from `address`, whose socket was accepted at `accepted_at`, and gives its handle.
    pub(crate) fn connect(
        &mut self,
        format: Format,
        address: IpAddr,
        accepted_at: Duration,
        handle: impl FnOnce(ConnectionId) -> H,
    ) -> H {
        let credentials = Credentials { address, ..Credentials::default() };
        let deadline = accepted_at.saturating_add(self.rules.settings.handshake_time);
        let handshake = Handshake { credentials, deadline, ..Handshake::default() };
        self.last_number += 1;
        let id =
            self.connections.insert_with_key(|id| Connection::new(handle(id), self.last_number, format, handshake));
        self.set_deadline(id, Some(deadline));
        self.connections[id].handle.clone()
    }

    /// Takes the result of checking a token.
    pub(crate) fn handle_token_check(
        &mut self,
        id: ConnectionId,
        checked: Result<Identity, TokenError>,
        now: Duration,
    ) {
        match token_holder(checked) {
            Ok(Identity { player, claims }) => {
                if let Some(credentials) = self.credentials(id) {
                    credentials.claims = claims;
                }
                self.handle_identity(id, player, now);
            }
            Err(refusal) => self.kick(id, refusal, now),
        }
    }

    /// Takes a client that needs no hello or token, and wants all that a client can have.
    pub(crate) fn handle_known_client(
        &mut self,
        id: ConnectionId,
        player: PlayerId,
        credentials: Credentials,
        now: Duration,
    ) {
        let handshake = self.connections[id].handshake.get_or_insert_default();
        handshake.credentials = credentials;
        handshake.wants_feed = true;
        self.handle_identity(id, player, now);
    }

    /// What the kernel will be told of a client that has not yet asked to join.
    fn credentials(&mut self, id: ConnectionId) -> Option<&mut Credentials> {
        Some(&mut self.connections.get_mut(id)?.handshake.as_mut()?.credentials)
    }

    /// Asks the kernel for a session, for a client that is known to be `player`.
    fn handle_identity(&mut self, id: ConnectionId, player: PlayerId, now: Duration) {
        if !matches!(self.state(id), Some(State::New | State::Authenticating)) {
            return;
        }
        // A hello that the network held up must not replace the session that its client has since been given.
        let number = self.connections[id].number;
        if self.latest_joins.get(&player, now).is_some_and(|&latest| latest > number) {
            self.kick(id, Refusal::replaced(), now);
            return;
        }
        self.latest_joins.insert(player.clone(), number, now);
        let credentials = self.credentials(id).map(std::mem::take).unwrap_or_default();
        let connection = &mut self.connections[id];
        connection.state = State::Joining;
        let format = connection.format;
        let Handshake { wants_feed, applicant, .. } = **connection.handshake.get_or_insert_default();
        let request = JoinRequest { connection: id, player, format, credentials, wants_feed, applicant };
        self.arrivals.push(Arrival::Join(Box::new(request)));
        self.keep_waiting(id, now);
    }

    /// Does what is due before the welcome: closing a handshake that is late, or showing that the link is sound.
    pub(super) fn keep_waiting(&mut self, id: ConnectionId, now: Duration) {
        let connection = &mut self.connections[id];
        let Handshake { deadline, wants_pulse, .. } = **connection.handshake.get_or_insert_default();
        // The kernel limits how long a session may take to be ready.
        let deadline = Some(deadline).filter(|_| connection.state != State::Joining);
        if deadline.is_some_and(|deadline| deadline <= now) {
            self.rules.limits.handshake_time.hit();
            self.kick(id, Refusal::new("timeout", "the hello took too long"), now);
            return;
        }
        if wants_pulse && connection.next_pulse <= now {
            connection.pulse(&self.rules, now);
            self.writable.push(connection.handle.clone());
        }
        let next_pulse = wants_pulse.then_some(connection.next_pulse);
        self.set_deadline(id, deadline.into_iter().chain(next_pulse).min());
    }

    /// Takes a connection's first frame, and gives its token if that has to be checked.
    pub(super) fn greet(&mut self, id: ConnectionId, frame: &[u8], now: Duration) -> Result<Option<String>, Refusal> {
        let Incoming::Hello(mut hello) = self.connections[id].format.read(frame).map_err(malformed)? else {
            return Err(malformed("`hello` must come first".into()));
        };
        if hello.version.as_ref().is_some_and(|version| version.len() > MAX_VERSION_BYTES) {
            return Err(malformed(format!("a hello's `version` may take {MAX_VERSION_BYTES} bytes")));
        }
        if let Some(key) = &hello.resume {
            self.resume(id, key, hello.received, now)?;
            return Ok(None);
        }
        let proof = self.rules.proof(hello.token.take(), hello.guest.take())?;
        let connection = &mut self.connections[id];
        let handshake = connection.handshake.get_or_insert_default();
        handshake.credentials.is_guest = matches!(proof, Proof::Guest(_));
        handshake.credentials.version = hello.version;
        handshake.queued = hello.queued;
        handshake.wants_pulse = hello.pulse;
        handshake.wants_feed = hello.state;
        handshake.applicant = Applicant { client: hello.client, is_rejoining: hello.rejoin };
        connection.next_pulse = now.saturating_add(self.rules.pulse());
        match proof {
            Proof::Guest(player) => {
                self.handle_identity(id, player, now);
                Ok(None)
            }
            Proof::Token(token) => {
                connection.state = State::Authenticating;
                self.keep_waiting(id, now);
                Ok(Some(token))
            }
        }
    }

    /// Moves a session to a new connection, to go on from `received`.
    fn resume(&mut self, id: ConnectionId, key: &String, received: u64, now: Duration) -> Result<(), Refusal> {
        let expired = || Refusal::new("expired", "that session cannot be resumed; join afresh");
        let Some(&old_id) = self.by_resume_key.get(key) else {
            return Err(self.goodbyes.get(key, now).cloned().unwrap_or_else(expired));
        };
        let Connection { format, number, .. } = self.connections[id];
        let old = &mut self.connections[old_id];
        if old.number > number {
            return Err(Refusal::replaced());
        }
        let has_same_format = old.format == format;
        let channel = old.channel.take_if(|channel| has_same_format && channel.backlog.rewind(received));
        let mut channel = channel.ok_or_else(expired)?;
        if let Some(feed) = &mut channel.feed {
            **feed = FeedQueue::new(feed.epoch.wrapping_add(1));
            self.arrivals.push(Arrival::Feed { session: channel.session, epoch: feed.epoch, event: FeedEvent::Opened });
        }
        self.abort(old_id);
        self.attach(id, channel);
        self.set_away(id, false);
        self.welcome(id, now);
        Ok(())
    }

    /// Takes the session that the kernel has started for a connection.
    pub(super) fn admit(&mut self, id: ConnectionId, admitted: Admitted, now: Duration) {
        if self.state(id) != Some(State::Joining) {
            let reason = EndReason::Lost("the connection ended while its session was starting".into());
            self.arrivals.push(Arrival::Left { session: admitted.session, reason });
            return;
        }
        let connection = &mut self.connections[id];
        let Handshake { queued, wants_feed, .. } = **connection.handshake.get_or_insert_default();
        let receiver = Receiver::new(admitted.session, connection.format, queued, &self.rules, now);
        self.attach(id, Channel::new(admitted, receiver, wants_feed));
    }

    /// Welcomes a new session, which goes on with what is left of its player's allowance.
    pub(super) fn open(&mut self, id: ConnectionId, now: Duration) {
        if let Some(channel) = &mut self.connections[id].channel
            && let Some(allowance) = self.allowances.take(&channel.player, now)
        {
            channel.receiver.allowance = allowance;
        }
        self.welcome(id, now);
    }

    /// Welcomes a client, and takes the frames that it sent early.
    fn welcome(&mut self, id: ConnectionId, now: Duration) {
        let connection = &mut self.connections[id];
        connection.state = State::Open;
        connection.owes_welcome = true;
        // At once, so that the game soon knows the round trip.
        connection.pulse(&self.rules, now);
        self.writable.push(connection.handle.clone());
        let handshake = connection.handshake.take().unwrap_or_default();
        let next_pulse = connection.next_pulse;
        self.set_deadline(id, Some(next_pulse));
        for frame in handshake.early_frames {
            if self.state(id) == Some(State::Open) {
                self.receive(id, &frame, now);
            }
        }
    }

    /// Keeps a frame for the welcome. `None` is one of the transport's own, which is only counted.
    pub(super) fn hold(&mut self, id: ConnectionId, frame: Option<&[u8]>, now: Duration) {
        let handshake = self.connections[id].handshake.get_or_insert_default();
        match frame {
            Some(frame) => handshake.early_frames.push(frame.into()),
            None => handshake.control_frames += 1,
        }
        if handshake.early_frames.len() > MAX_EARLY_FRAMES || handshake.control_frames > MAX_EARLY_CONTROL_FRAMES {
            self.rules.limits.early_frames.hit();
            self.kick(id, Refusal::new("not_ready", "too much was sent before the welcome"), now);
        }
    }
}
