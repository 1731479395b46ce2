//! What the endpoint does with all that comes from the clients.

use std::time::Duration;

use playkernel::EndReason;

use super::connection::State;
use super::messages::{Arrival, ConnectionId};
use super::pings::Answer;
use super::receiver::{Received, malformed};
use super::state_machine::{Disconnect, Endpoint};
use crate::protocol::Refusal;

impl<H: Clone> Endpoint<H> {
    /// Takes a frame. If that is a hello with a token, it gives the token: check it, and call
    /// [`handle_token_check`](Self::handle_token_check).
    #[inline]
    pub(crate) fn handle_frame(&mut self, id: ConnectionId, frame: &[u8], now: Duration) -> Option<String> {
        if frame.len() > self.rules.settings.max_frame_bytes {
            self.handle_oversized_frame(id, now);
            return None;
        }
        match self.connections.get(id)?.state {
            State::Open => self.receive(id, frame, now),
            State::New => match self.greet(id, frame, now) {
                Ok(token) => return token,
                Err(refusal) => self.kick(id, refusal, now),
            },
            State::Authenticating | State::Joining => self.hold(id, Some(frame), now),
            State::Dropped | State::Closing => {}
        }
        None
    }

    /// Counts a frame of the transport's own, such as a WebSocket's ping.
    pub(crate) fn handle_control_frame(&mut self, id: ConnectionId, now: Duration) {
        match self.state(id) {
            Some(State::Open) => {
                self.hear(id);
                if let Err(refusal) = self.count_frame(id, now) {
                    self.kick(id, refusal, now);
                }
            }
            Some(State::New | State::Authenticating | State::Joining) => self.hold(id, None, now),
            Some(State::Dropped | State::Closing) | None => {}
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

    /// Takes the end of a socket.
    pub(crate) fn handle_disconnect(&mut self, id: ConnectionId, how: Disconnect, now: Duration) {
        let reason = match (self.state(id), how) {
            (None, _) => return,
            (Some(State::Open), Disconnect::Dropped) => return self.await_resume(id, now),
            (Some(_), Disconnect::Dropped) => EndReason::Lost("the connection broke before the welcome".into()),
            (Some(_), Disconnect::Left) => EndReason::Left,
        };
        self.end_session(id, reason);
        self.retire(id, now);
        self.remove(id);
    }

    /// Takes a frame from a client that has been welcomed.
    #[inline]
    pub(super) fn receive(&mut self, id: ConnectionId, frame: &[u8], now: Duration) {
        self.hear(id);
        if let Err(refusal) = self.try_receive(id, frame, now) {
            self.kick(id, refusal, now);
        }
    }

    #[inline]
    fn try_receive(&mut self, id: ConnectionId, frame: &[u8], now: Duration) -> Result<(), Refusal> {
        let connection = &mut self.connections[id];
        let Some(channel) = &mut connection.channel else { return Ok(()) };
        let received = match channel.receiver.receive(frame, &self.rules, now)? {
            Received::Arrival(arrival) => {
                self.arrivals.push(arrival);
                return Ok(());
            }
            Received::Alive => return self.count_frame(id, now),
            Received::Ack(received) => received,
        };
        channel.backlog.acknowledge(received);
        match connection.pings.record_answer() {
            // Only these count against its limit, since the server chooses how many pings there are.
            Answer::Unasked => return self.count_frame(id, now),
            Answer::Untimed => {}
            Answer::SentAt(sent_at) => {
                let round_trip = now.saturating_sub(sent_at);
                channel.receiver.catch_up(sent_at);
                if let Some(feed) = &mut channel.feed {
                    feed.record_timed_answer(round_trip);
                }
                if let Some(time) = channel.round_trips.record(round_trip) {
                    self.arrivals.push(Arrival::RoundTrip { session: channel.session, time });
                }
            }
        }
        if let Some(feed) = &mut channel.feed {
            if connection.pings.are_all_answered() {
                feed.record_last_answer();
            }
            if feed.has_caught_up() {
                self.pause_feed(id, false);
            }
        }
        Ok(())
    }

    fn count_frame(&mut self, id: ConnectionId, now: Duration) -> Result<(), Refusal> {
        let Some(channel) = &mut self.connections[id].channel else { return Ok(()) };
        channel.receiver.count_frame(&self.rules, now)
    }

    #[inline]
    fn hear(&mut self, id: ConnectionId) {
        if std::mem::take(&mut self.connections[id].silences) > 0 {
            self.set_away(id, false);
        }
    }
}
