//! One player's link, and the sockets on it. As in TCP, each socket keeps its order, and loses nothing until it breaks.

use std::collections::VecDeque;
use std::time::Duration;

use super::STEP;
use crate::endpoint::ConnectionId;

/// A socket takes no more frames while this much is on its way.
const WINDOW_BYTES: usize = 64 << 10;

pub(super) enum Packet {
    /// The request for a WebSocket, or its answer.
    Upgrade,
    Frame(Vec<u8>),
    /// Any end but a deliberate quit.
    Close,
}

impl Packet {
    fn bytes(&self) -> usize {
        match self {
            Self::Frame(frame) => frame.len(),
            Self::Upgrade | Self::Close => 0,
        }
    }
}

/// One direction of a link.
#[derive(Default)]
pub(super) struct Conditions {
    pub(super) delay: Duration,
    pub(super) stalled_until: Duration,
    pub(super) slow_until: Duration,
    pub(super) slow_bytes_per_second: usize,
}

/// One direction of a socket.
#[derive(Default)]
pub(super) struct Pipe {
    packets: VecDeque<(Duration, Packet)>,
    bytes: usize,
    /// How much of the first packet has crossed.
    progress: usize,
    /// TCP backs off, so a socket can stay stalled for longer than its link.
    pub(super) frozen_until: Duration,
}

impl Pipe {
    pub(super) fn push(&mut self, packet: Packet, now: Duration) {
        self.bytes += packet.bytes();
        self.packets.push_back((now, packet));
    }

    pub(super) fn has_room(&self) -> bool {
        self.bytes < WINDOW_BYTES
    }

    /// Gives what arrives in this step.
    pub(super) fn deliver(&mut self, conditions: &Conditions, now: Duration) -> Vec<Packet> {
        let mut arrived = Vec::new();
        if now < conditions.stalled_until.max(self.frozen_until) {
            return arrived;
        }
        let mut budget = usize::MAX;
        if now < conditions.slow_until {
            budget = conditions.slow_bytes_per_second * STEP.as_millis() as usize / 1000;
        }
        while let Some((sent_at, packet)) = self.packets.front()
            && *sent_at + conditions.delay <= now
        {
            let rest = packet.bytes() - self.progress;
            if rest > budget {
                self.progress += budget;
                break;
            }
            budget -= rest;
            self.progress = 0;
            self.bytes -= packet.bytes();
            arrived.extend(self.packets.pop_front().map(|(_, packet)| packet));
        }
        arrived
    }
}

#[derive(Default)]
pub(super) struct Socket {
    pub(super) up: Pipe,
    pub(super) down: Pipe,
    /// There from the server's accepting it until the server is done with it.
    pub(super) connection: Option<ConnectionId>,
}

impl Socket {
    /// Loses all that is on its way. An end that is not told finds out only from the silence.
    pub(super) fn cut(&mut self, tells_client: bool, tells_server: bool, now: Duration) {
        for (pipe, is_told) in [(&mut self.down, tells_client), (&mut self.up, tells_server)] {
            *pipe = Pipe::default();
            pipe.push(Packet::Close, now);
            if !is_told {
                pipe.frozen_until = Duration::MAX;
            }
        }
    }
}

#[derive(Default)]
pub(super) struct Link {
    pub(super) up: Conditions,
    pub(super) down: Conditions,
    /// Those that the client has given up stay, since what was sent on them can still arrive.
    pub(super) sockets: Vec<Socket>,
    /// Which of them the client is using.
    pub(super) current: Option<usize>,
}

impl Link {
    pub(super) fn open(&mut self, now: Duration) {
        self.close(now);
        self.current = Some(self.sockets.len());
        self.sockets.push(Socket::default());
        self.send(Packet::Upgrade, now);
    }

    pub(super) fn send(&mut self, packet: Packet, now: Duration) {
        if let Some(current) = self.current {
            self.sockets[current].up.push(packet, now);
        }
    }

    pub(super) fn close(&mut self, now: Duration) {
        self.send(Packet::Close, now);
        self.current = None;
    }

    pub(super) fn receive(&mut self, now: Duration) -> Vec<Packet> {
        let Some(current) = self.current else { return Vec::new() };
        self.sockets[current].down.deliver(&self.down, now)
    }
}
