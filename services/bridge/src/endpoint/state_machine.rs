//! The table of connections, their timeouts, and the ways in which they end.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use playkernel::{EndReason, PlayerId, SessionId};
use slotmap::SlotMap;

use super::bucket::BURST;
use super::connection::{Channel, Connection, State};
use super::messages::{Arrival, ConnectionId, FeedEvent};
use super::receiver::Allowance;
use super::recent::Recent;
use super::rules::Rules;
use super::whitelist::Listing;
use crate::protocol::{Refusal, TOO_SLOW};

/// How long a closing connection gets for its last frames.
pub(crate) const LINGER: Duration = Duration::from_secs(1);
/// The game is told that a player is away once a ping has gone unanswered for this many pulses.
const PULSES_UNTIL_AWAY: u32 = 2;
/// How long an ended session's goodbye is remembered.
const GOODBYE_TIME: Duration = Duration::from_hours(24);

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
    /// Why each lately ended session ended, by its resume key, for a client that was out of reach at the time.
    pub(super) goodbyes: Recent<String, Refusal>,
    /// What is left of the allowance of each player who has just gone. After a burst's time it is full anyway.
    pub(super) allowances: Recent<PlayerId, Allowance>,
    /// The number of the connection on which each player has last asked to join, while an earlier one still could.
    pub(super) latest_joins: Recent<PlayerId, u64>,
    pub(super) last_number: u64,
    deadlines: BTreeSet<(Duration, ConnectionId)>,
    pub(super) arrivals: Vec<Arrival>,
    pub(super) writable: Vec<H>,
}

/// What a transport asks.
impl<H: Clone> Endpoint<H> {
    pub(crate) fn new(rules: Rules) -> Self {
        let capacity = rules.settings.max_connections as usize;
        Self {
            latest_joins: Recent::new(rules.settings.handshake_time, capacity),
            rules,
            connections: SlotMap::with_key(),
            by_session: foldhash::HashMap::default(),
            by_resume_key: HashMap::new(),
            goodbyes: Recent::new(GOODBYE_TIME, capacity),
            allowances: Recent::new(BURST, capacity),
            last_number: 0,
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
        self.connections.get(id).map(|connection| connection.state).filter(|&state| state != State::Dropped)
    }

    /// Gives `write` a connection's next frame. Call it only when the socket has room. `clock` is read to time a ping.
    #[inline]
    pub(crate) fn transmit(
        &mut self,
        id: ConnectionId,
        clock: impl FnOnce() -> Duration,
        mut write: impl FnMut(&[u8]),
    ) -> Transmit {
        let Some(connection) = self.connections.get_mut(id) else { return Transmit::Gone };
        if connection.state == State::Dropped {
            return Transmit::Gone;
        }
        if connection.transmit(&self.rules, clock, &mut write) {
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
        // Sockets are not read while the kernel has too much waiting.
        let is_reading = self.arrivals.is_empty();
        while let Some(&(deadline, id)) = self.deadlines.first()
            && deadline <= now
        {
            self.set_deadline(id, None);
            match self.connections[id].state {
                State::New | State::Authenticating | State::Joining => self.keep_waiting(id, now),
                State::Open => self.pulse(id, is_reading, now),
                State::Dropped | State::Closing => {
                    self.end_session(id, EndReason::Lost("the client did not come back in time".into()));
                    self.abort(id);
                }
            }
        }
    }

    /// Silence is counted in pulses and not by the clock, so a pause of this server is not held against a client.
    fn pulse(&mut self, id: ConnectionId, is_reading: bool, now: Duration) {
        let connection = &mut self.connections[id];
        // The ping may have gone early, with a frame.
        if connection.next_pulse <= now {
            self.writable.push(connection.handle.clone());
            let unanswered = connection.silences;
            if self.rules.pulse().saturating_mul(unanswered) >= self.rules.longest_silence() && is_reading {
                self.await_resume(id, now);
                return;
            }
            connection.pulse(&self.rules, now);
            if is_reading {
                connection.silences += 1;
                self.set_away(id, unanswered >= PULSES_UNTIL_AWAY);
            }
        }
        self.set_deadline(id, Some(self.connections[id].next_pulse));
    }

    pub(super) fn await_resume(&mut self, id: ConnectionId, now: Duration) {
        self.connections[id].state = State::Dropped;
        self.set_away(id, true);
        self.pause_feed(id, true);
        self.set_deadline(id, Some(now.saturating_add(self.rules.settings.grace)));
    }

    /// Tells the kernel, if this is a change.
    pub(super) fn set_away(&mut self, id: ConnectionId, is_away: bool) {
        if let Some(channel) = &mut self.connections[id].channel
            && channel.is_away != is_away
        {
            channel.is_away = is_away;
            self.arrivals.push(Arrival::Presence { session: channel.session, is_away });
        }
    }

    /// Has the kernel stop a client's feed, or go on with it, if this is a change.
    pub(super) fn pause_feed(&mut self, id: ConnectionId, is_paused: bool) {
        if let Some(channel) = &mut self.connections[id].channel
            && let Some(feed) = &mut channel.feed
            && feed.is_paused != is_paused
        {
            feed.is_paused = is_paused;
            let event = if is_paused { FeedEvent::Paused } else { FeedEvent::Resumed };
            self.arrivals.push(Arrival::Feed { session: channel.session, epoch: feed.epoch, event });
        }
    }

    /// Closes a connection that has passed a limit. It gets no more counted messages, and its session ends.
    pub(super) fn kick(&mut self, id: ConnectionId, goodbye: Refusal, now: Duration) {
        let cause = goodbye.reason.to_string();
        // A slow link is not the player's doing.
        let reason = if goodbye.code == TOO_SLOW { EndReason::Lost(cause) } else { EndReason::Kicked(cause) };
        self.end_session(id, reason);
        if let Some(connection) = self.connections.get_mut(id)
            && connection.state != State::Closing
            && let Some(channel) = &mut connection.channel
        {
            channel.backlog = Default::default();
            channel.feed = None;
        }
        self.close(id, goodbye, now);
    }

    /// Has a connection write what it has been sent, and then `goodbye`.
    pub(super) fn close(&mut self, id: ConnectionId, goodbye: Refusal, now: Duration) {
        if let Some(key) = self.retire(id, now) {
            self.goodbyes.insert(key, goodbye.clone(), now);
        }
        self.unregister(id);
        let Some(connection) = self.connections.get_mut(id) else { return };
        match connection.state {
            State::Closing => return,
            State::Dropped => return self.remove(id),
            State::Open => {}
            // No counted message may come before a welcome.
            State::New | State::Authenticating | State::Joining => connection.channel = None,
        }
        connection.state = State::Closing;
        connection.goodbye = Some(Box::new(goodbye));
        self.writable.push(connection.handle.clone());
        self.set_deadline(id, Some(now.saturating_add(LINGER)));
    }

    /// Keeps the allowance of a session that is ending, and gives its resume key if its client was ever told that.
    pub(super) fn retire(&mut self, id: ConnectionId, now: Duration) -> Option<String> {
        let connection = self.connections.get_mut(id)?;
        let (State::Open | State::Dropped, Some(channel)) = (connection.state, &mut connection.channel) else {
            return None;
        };
        if let Some(allowance) = channel.receiver.allowance.take_if_used() {
            self.allowances.insert(channel.player.clone(), allowance, now);
        }
        Some(channel.key.clone())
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
