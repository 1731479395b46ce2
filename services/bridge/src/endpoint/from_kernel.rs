//! What the endpoint does with the kernel's output.

use std::time::Duration;

use playkernel::SessionId;

use super::connection::{Connection, State};
use super::messages::{ConnectionId, FeedFrame, Frame, Output};
use super::rules::Rules;
use super::state_machine::Endpoint;
use crate::protocol::{Refusal, TOO_SLOW};

impl<H: Clone> Endpoint<H> {
    /// Takes all that a tick has for the clients.
    pub(crate) fn handle_output(&mut self, output: Output, now: Duration) {
        let has_broadcast = output.has_broadcast();
        for (id, admission) in output.admissions {
            match admission {
                Ok(admitted) => self.admit(id, admitted, now),
                Err(refusal) => self.kick(id, refusal, now),
            }
        }
        if output.has_lost_frames {
            self.close_sessions_as_too_slow(now);
        }
        for frame in output.feed {
            self.feed(frame, now);
        }
        for (session, frame) in output.frames {
            self.send(session, frame, has_broadcast, now);
        }
        for (session, goodbye) in output.ended {
            if let Some(&id) = self.by_session.get(&session) {
                self.close(id, goodbye, now);
            }
        }
        // After the goodbyes, which leave a replaced session's allowance for the new one.
        for session in output.ready {
            if let Some(&id) = self.by_session.get(&session) {
                self.open(id, now);
            }
        }
        if has_broadcast {
            self.broadcast(&output.broadcast, now);
        }
    }

    /// Says goodbye to every connection that is left, since the kernel will answer no more joins.
    pub(crate) fn handle_shutdown(&mut self, now: Duration) {
        for id in self.connections.keys().collect::<Vec<_>>() {
            self.close(id, Refusal::shutdown(), now);
        }
        self.arrivals.clear();
    }

    #[inline]
    fn feed(&mut self, frame: FeedFrame, now: Duration) {
        let Some(&id) = self.by_session.get(&frame.session) else { return };
        let connection = &mut self.connections[id];
        let Some(channel) = &mut connection.channel else { return };
        let Some(feed) = channel.feed.as_mut().filter(|feed| feed.epoch == frame.epoch) else { return };
        feed.push(channel.backlog.pushed(), frame.bytes);
        let is_behind = feed.is_behind(connection.pings.wait(now));
        wake(connection, &self.rules, &mut self.writable, now);
        if is_behind {
            self.pause_feed(id, true);
        }
    }

    fn send(&mut self, session: SessionId, frame: Option<Frame>, skips_broadcast: bool, now: Duration) {
        let Some(&id) = self.by_session.get(&session) else { return };
        let connection = &mut self.connections[id];
        let Some(channel) = &mut connection.channel else { return };
        channel.skips_broadcast = skips_broadcast;
        if let Some(frame) = frame
            && !queue(connection, frame, &self.rules, &mut self.writable, now)
        {
            self.close_as_too_slow(id, now);
        }
    }

    fn broadcast(&mut self, frames: &[Option<Frame>; 2], now: Duration) {
        let mut too_slow = Vec::new();
        self.writable.reserve(self.connections.len());
        for (id, connection) in &mut self.connections {
            let Some(channel) = &mut connection.channel else { continue };
            let is_streaming = matches!(connection.state, State::Open | State::Dropped);
            if std::mem::take(&mut channel.skips_broadcast) || !is_streaming {
                continue;
            }
            if let Some(frame) = &frames[connection.format as usize]
                && !queue(connection, frame.clone(), &self.rules, &mut self.writable, now)
            {
                too_slow.push(id);
            }
        }
        for id in too_slow {
            self.close_as_too_slow(id, now);
        }
    }

    fn close_sessions_as_too_slow(&mut self, now: Duration) {
        for id in self.connections.keys().collect::<Vec<_>>() {
            if self.live_session(id).is_some() {
                self.rules.limits.backlog.hit();
                self.kick(id, Refusal::new(TOO_SLOW, "the server could not send its frames in time"), now);
            }
        }
    }

    fn close_as_too_slow(&mut self, id: ConnectionId, now: Duration) {
        self.rules.limits.backlog.hit();
        let reason =
            format!("more than {} bytes were sent and not acknowledged", self.rules.settings.max_backlog_bytes);
        self.kick(id, Refusal::new(TOO_SLOW, reason), now);
    }
}

/// Adds a frame to a connection's backlog. Returns false if that is now too large.
#[inline]
fn queue<H: Clone>(
    connection: &mut Connection<H>,
    frame: Frame,
    rules: &Rules,
    writable: &mut Vec<H>,
    now: Duration,
) -> bool {
    wake(connection, rules, writable, now);
    let Some(channel) = &mut connection.channel else { return true };
    channel.backlog.push(frame);
    !channel.backlog.bytes().exceeds(rules.settings.max_backlog_bytes.get())
}

/// Has the transport write to a connection. A ping that is nearly due goes along, which saves a write.
#[inline]
fn wake<H: Clone>(connection: &mut Connection<H>, rules: &Rules, writable: &mut Vec<H>, now: Duration) {
    if connection.state != State::Open {
        return;
    }
    writable.push(connection.handle.clone());
    if connection.silences == 0 && connection.next_pulse.saturating_sub(now) <= rules.pulse() / 8 {
        connection.silences = 1;
        connection.pulse(rules, now);
    }
}
