//! Which servers are alive, and which of them plays each part.
//!
//! Each server decides by itself, so two may disagree for a moment. That costs time, and never a second placement.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::message::{Server, ServerId, TicketKey};

/// A server that has been silent for this many beats is taken to be dead.
const SILENT_BEATS: u64 = 6;

pub(crate) struct Servers {
    pub(crate) own: Server,
    /// Each with the beat in which it was last heard.
    peers: BTreeMap<ServerId, (Server, u64)>,
}

impl Servers {
    pub(crate) fn new(own: Server) -> Self {
        Self { own, peers: BTreeMap::new() }
    }

    /// Notes a sign of life. Returns true if the server is new, or has begun to drain.
    pub(crate) fn hear(&mut self, server: Server, beat: u64) -> bool {
        let is_draining = server.is_draining;
        let before = self.peers.insert(server.id, (server, beat));
        before.is_none_or(|(before, _)| before.is_draining != is_draining)
    }

    pub(crate) fn forget(&mut self, id: ServerId) {
        self.peers.remove(&id);
    }

    pub(crate) fn forget_silent(&mut self, beat: u64) {
        self.peers.retain(|_, (_, heard)| beat - *heard <= SILENT_BEATS);
    }

    pub(crate) fn has_peers(&self) -> bool {
        !self.peers.is_empty()
    }

    pub(crate) fn get(&self, id: ServerId) -> Option<&Server> {
        if id == self.own.id {
            return Some(&self.own);
        }
        self.peers.get(&id).map(|(server, _)| server)
    }

    /// This server, and every other.
    pub(crate) fn all(&self) -> impl Iterator<Item = &Server> {
        std::iter::once(&self.own).chain(self.peers.values().map(|(server, _)| server))
    }

    /// The oldest open server that has the mode, so that a server which joins disturbs nothing.
    pub(crate) fn matchmaker(&self, mode: &str) -> Option<ServerId> {
        self.open_for(mode).min_by_key(|server| (server.started_at, server.id)).map(|server| server.id)
    }

    /// The open server to which the fewest players would have to move, and among equals the emptiest.
    pub(crate) fn host(&self, mode: &str, tickets: &[(usize, TicketKey)]) -> Option<ServerId> {
        let best = self.open_for(mode).max_by_key(|server| {
            let newcomers: usize = tickets.iter().filter(|(_, key)| key.home != server.id).map(|(size, _)| size).sum();
            (newcomers <= server.free_sessions, Reverse(newcomers), server.free_sessions, server.id)
        });
        best.map(|server| server.id)
    }

    fn open_for(&self, mode: &str) -> impl Iterator<Item = &Server> {
        self.all().filter(move |server| !server.is_draining && server.modes.iter().any(|name| **name == *mode))
    }
}
