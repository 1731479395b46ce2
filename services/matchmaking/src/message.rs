//! What the parts of matchmaking tell each other. Any message may be lost, late or repeated.
//!
//! A ticket's *home* is the server of its players, and has the last word on it. A mode's *matchmaker* only suggests
//! matches. A match's *host* claims each ticket from its home, and makes the room once all are granted.

use std::sync::Arc;

use playkernel::PlayerId;
use playkernel::ext::DatabaseId;
use serde::{Deserialize, Serialize};

use crate::{Group, InviteCode, JoinFailure};

/// One run of one server. A server that restarts has a new one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct ServerId(pub(crate) u64);

/// What a server says of itself in each packet.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Server {
    pub(crate) id: ServerId,
    /// Its name in the cluster.
    pub(crate) name: Arc<str>,
    /// Its URL for clients.
    pub(crate) address: Arc<str>,
    /// Where it keeps its players, if it keeps them.
    pub(crate) database: Option<DatabaseId>,
    /// In milliseconds since 1970.
    pub(crate) started_at: u64,
    pub(crate) modes: Vec<Arc<str>>,
    pub(crate) is_draining: bool,
    /// How many more sessions it takes.
    pub(crate) free_sessions: usize,
}

/// Names a ticket to a matchmaker. These sort by rating, and then each home's oldest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct TicketKey {
    pub(crate) rating: i32,
    pub(crate) number: u64,
    pub(crate) home: ServerId,
}

/// One ticket's place in one of a host's matches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Claim {
    pub(crate) proposal: u64,
    pub(crate) ticket: u64,
}

/// All that a host needs to seat a ticket's players, and to keep them a party.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Grant {
    pub(crate) group: Group,
    pub(crate) party: Option<(InviteCode, PlayerId)>,
}

/// What a host has decided about a claim. It never changes its mind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Verdict {
    Placed,
    Released,
    /// The game's code failed to make the room.
    Failed,
    /// One of its players is on another ticket of the same match.
    Duplicate,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Message {
    // From a home to a matchmaker. An offer is repeated for as long as it stands.
    Offer { mode: Arc<str>, key: TicketKey, size: usize, waited_millis: u64 },
    Withdraw { mode: Arc<str>, key: TicketKey, size: usize },
    // From a matchmaker to a host.
    Propose { mode: Arc<str>, tickets: Vec<TicketKey> },
    // Between a host and a home. A grant is repeated until its verdict comes.
    Claim(Claim),
    Grant(Claim, Grant),
    Refuse(Claim),
    Verdict(Claim, Verdict),
    // From the server of a player who has typed a code to every server, and back.
    Knock { player: PlayerId, code: InviteCode },
    Answer { player: PlayerId, code: InviteCode, failure: Option<JoinFailure> },
    // From the server where a player has logged in to every other, and back.
    Login { player: PlayerId, number: u64, is_expected: bool },
    Recall { player: PlayerId, number: u64 },
    Goodbye,
}

impl Message {
    /// No fewer bytes than it takes on the wire.
    pub(crate) fn weight(&self) -> usize {
        let player_weight = |player: &PlayerId| player.as_str().len() + 4;
        let varying = match self {
            Self::Propose { tickets, .. } => tickets.len() * 50,
            Self::Grant(_, grant) => PlayerId::MAX_BYTES + grant.group.players.iter().map(player_weight).sum::<usize>(),
            Self::Knock { player, .. }
            | Self::Answer { player, .. }
            | Self::Login { player, .. }
            | Self::Recall { player, .. } => player_weight(player),
            _ => 0,
        };
        180 + varying
    }
}
