//! The table of connections, their timeouts, and the ways in which they end.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use playkernel::{EndReason, SessionId};
use slotmap::SlotMap;

use super::connection::{Channel, Connection, State};
use super::messages::{Arrival, ConnectionId};
use super::rules::Rules;
use super::whitelist::Listing;
use crate::protocol::Refusal;

/// How long a closing connection gets for its last frames.
pub(crate) const LINGER: Duration = Duration::from_secs(1);
/// A client is dropped at the heartbeat after this many silent ones.
const MAX_SILENCES: u8 = 2;

/// How a connection ended on the transport's side.
#[derive(Debug)]
pub(crate) enum Disconnect {
    /// The client said that it is leaving.
    Left,
    /// The socket broke, and the client may come back.
    Dropped,
}

/// What [`Endpoint::transmit`] did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Transmit {
    /// It wrote a frame, and there may be more.
    Frame,
    /// There is nothing to write for now.
    Idle,
    /// It wrote the goodbye. Close the socket once that has left.
    Goodbye,
    /// The endpoint is done with this socket. Drop it.
    Gone,
}

/// All of one transport's connections. `H` is the transport's handle for one, which is kept while a resume may come.
pub(crate) struct Endpoint<H> {
    pub(super) rules: Rules,
    pub(super) connections: SlotMap<ConnectionId, Connection<H>>,
    pub(super) by_session: foldhash::HashMap<SessionId, ConnectionId>,
    /// Clients choose what is looked up here, so the hasher is the keyed one.
    pub(super) by_resume_key: HashMap<String, ConnectionId>,
    deadlines: BTreeSet<(Duration, ConnectionId)>,
    pub(super) arrivals: Vec<Arrival>,
    pub(super) writable: Vec<H>,
}

/// What a transport asks.
impl<H: Clone> Endpoint<H> {
    pub(crate) fn new(rules: Rules) -> Self {
        Self {
            rules,
            connections: SlotMap::with_key(),
            by_session: foldhash::HashMap::default(),
            by_resume_key: HashMap::new(),
            deadlines: BTreeSet::new(),
            arrivals: Vec::new(),
            writable: Vec::new(),
        }
    }

    /// Adds a command to the whitelist.
    pub(crate) fn list(&mut self, listing: Listing) {
        self.rules.whitelist.add(listing);
    }

    /// What waits to be taken to the kernel, oldest first. While any does, no client is dropped for its silence.
    pub(crate) fn arrivals(&mut self) -> &mut Vec<Arrival> {
        &mut self.arrivals
    }

    /// The connections to call [`transmit`](Self::transmit) for. Call it too after a connection's own frames.
    pub(crate) fn take_writable(&mut self) -> Vec<H> {
        std::mem::take(&mut self.writable)
    }

    pub(crate) fn has_writable(&self) -> bool {
        !self.writable.is_empty()
    }

    /// When [`handle_timeout`](Self::handle_timeout) is next due.
    pub(crate) fn next_timeout(&self) -> Option<Duration> {
        self.deadlines.first().map(|&(deadline, _)| deadline)
    }

    /// The state of a connection, or `None` once the endpoint is done with its socket.
    pub(crate) fn state(&self, id: ConnectionId) -> Option<State> {
        self.connections.get(id).map(|connection| connection.state).filter(|&state| state != State::Away)
    }

    /// Gives `write` a connection's next frame. Call it only when the socket has room.
    #[inline]
    pub(crate) fn transmit(&mut self, id: ConnectionId, mut write: impl FnMut(&[u8])) -> Transmit {
        let Some(connection) = self.connections.get_mut(id) else { return Transmit::Gone };
        if connection.state == State::Away {
            return Transmit::Gone;
        }
        if connection.transmit(&self.rules, &mut write) {
            return Transmit::Frame;
        }
        let Some(goodbye) = &connection.goodbye else { return Transmit::Idle };
        write(&connection.format.single(("bye", goodbye.code, &goodbye.reason)));
        self.remove(id);
        Transmit::Goodbye
    }
}

/// What comes with time, and the ways in which a connection ends.
impl<H: Clone> Endpoint<H> {
    /// Does all that is due by `now`.
    pub(crate) fn handle_timeout(&mut self, now: Duration) {
        while let Some(&(deadline, id)) = self.deadlines.first()
            && deadline <= now
        {
            self.set_deadline(id, None);
            match self.connections[id].state {
                State::New | State::Authenticating => {
                    self.rules.limits.handshake_time.hit();
                    self.kick(id, Refusal::new("timeout", "the hello took too long"), now);
                }
                State::Joining => {}
                State::Open => self.heartbeat(id, now),
                State::Away | State::Closing => {
                    self.end_session(id, EndReason::Left);
                    self.abort(id);
                }
            }
        }
    }

    fn heartbeat(&mut self, id: ConnectionId, now: Duration) {
        let connection = &mut self.connections[id];
        self.writable.push(connection.handle.clone());
        // Sockets are not read while the kernel has too much waiting.
        let is_being_read = self.arrivals.is_empty();
        if is_being_read {
            connection.silences += 1;
        }
        if connection.silences > MAX_SILENCES {
            self.await_resume(id, now);
            return;
        }
        connection.owes_ping = true;
        self.set_deadline(id, Some(now.saturating_add(self.rules.settings.heartbeat)));
    }

    pub(super) fn await_resume(&mut self, id: ConnectionId, now: Duration) {
        self.connections[id].state = State::Away;
        self.set_deadline(id, Some(now.saturating_add(self.rules.settings.grace)));
    }

    /// Closes a connection for something that it did. It gets no more counted messages, and its session ends.
    pub(super) fn kick(&mut self, id: ConnectionId, goodbye: Refusal, now: Duration) {
        self.end_session(id, EndReason::Kicked(goodbye.reason.to_string()));
        if let Some(connection) = self.connections.get_mut(id)
            && connection.state != State::Closing
            && let Some(channel) = &mut connection.channel
        {
            channel.backlog = Default::default();
        }
        self.close(id, goodbye, now);
    }

    /// Has a connection write what it has been sent, and then `goodbye`.
    pub(super) fn close(&mut self, id: ConnectionId, goodbye: Refusal, now: Duration) {
        self.unregister(id);
        let Some(connection) = self.connections.get_mut(id) else { return };
        match connection.state {
            State::Closing => return,
            State::Away => return self.remove(id),
            State::Open => {}
            // No counted message may come before a welcome.
            State::New | State::Authenticating | State::Joining => connection.channel = None,
        }
        connection.state = State::Closing;
        connection.goodbye = Some(goodbye);
        self.writable.push(connection.handle.clone());
        self.set_deadline(id, Some(now.saturating_add(LINGER)));
    }

    /// Has the transport drop a socket with no goodbye.
    pub(super) fn abort(&mut self, id: ConnectionId) {
        self.writable.push(self.connections[id].handle.clone());
        self.remove(id);
    }

    /// Tells the kernel that a connection's session is over, if it has one.
    pub(super) fn end_session(&mut self, id: ConnectionId, reason: EndReason) {
        if let Some(session) = self.live_session(id) {
            self.arrivals.push(Arrival::Left { session, reason });
        }
    }

    pub(super) fn live_session(&self, id: ConnectionId) -> Option<SessionId> {
        let connection = self.connections.get(id).filter(|connection| connection.state != State::Closing)?;
        connection.channel.as_ref().map(|channel| channel.session)
    }

    pub(super) fn attach(&mut self, id: ConnectionId, channel: Channel) {
        self.by_session.insert(channel.session, id);
        self.by_resume_key.insert(channel.key.clone(), id);
        self.connections[id].channel = Some(channel);
    }

    /// From here on, neither the kernel's output nor a resume finds the connection.
    fn unregister(&mut self, id: ConnectionId) {
        if let Some(connection) = self.connections.get(id)
            && let Some(channel) = &connection.channel
        {
            self.by_session.remove(&channel.session);
            self.by_resume_key.remove(&channel.key);
        }
    }

    pub(super) fn remove(&mut self, id: ConnectionId) {
        self.unregister(id);
        self.set_deadline(id, None);
        self.connections.remove(id);
    }

    pub(super) fn set_deadline(&mut self, id: ConnectionId, deadline: Option<Duration>) {
        if let Some(old) = std::mem::replace(&mut self.connections[id].deadline, deadline) {
            self.deadlines.remove(&(old, id));
        }
        if let Some(deadline) = deadline {
            self.deadlines.insert((deadline, id));
        }
    }
}
