//! What the kernel itself publishes and asks. Only the kernel can make these.

use serde::{Deserialize, Serialize};

use crate::{Data, Hook, Milestone, PlayerId, SessionId, Topic};

/// Every service has started. This comes once for each, in boot order.
#[derive(Debug, Serialize, Topic)]
#[topic("Kernel.ServiceRegistered")]
#[non_exhaustive]
pub struct ServiceRegistered {
    /// The service's name.
    pub service: &'static str,
}

/// May this player have a session?
#[derive(Debug, Hook)]
#[hook("Kernel.MayJoin", shown)]
#[non_exhaustive]
pub struct MayJoin {
    /// Who wants to join. A guard may change it.
    pub player: PlayerId,
    /// The player's present session, which a yes would end.
    pub replaces: Option<SessionId>,
    /// The scratch data that the session will begin with. A net bridge puts the player's credentials here.
    pub data: Data,
}

/// A player has joined.
#[derive(Debug, Serialize, Milestone)]
#[milestone("Kernel.SessionStart")]
#[non_exhaustive]
pub struct SessionStart {
    /// The new session.
    pub session: SessionId,
    /// Whose it is.
    pub player: PlayerId,
}

/// A player's connection has stalled or broken. Their session goes on, and waits for them.
#[derive(Debug, Serialize, Topic)]
#[topic("Kernel.SessionAway")]
#[non_exhaustive]
pub struct SessionAway {
    /// The session that waits.
    #[session]
    pub session: SessionId,
    /// Whose it is.
    pub player: PlayerId,
}

/// A player who was away is back in the same session, and has missed nothing.
#[derive(Debug, Serialize, Topic)]
#[topic("Kernel.SessionBack")]
#[non_exhaustive]
pub struct SessionBack {
    /// The session that goes on.
    #[session]
    pub session: SessionId,
    /// Whose it is.
    pub player: PlayerId,
}

/// A player is leaving. This comes exactly once for each [`SessionStart`], while the session's data is readable.
#[derive(Debug, Serialize, Topic)]
#[topic("Kernel.SessionEnd")]
#[non_exhaustive]
pub struct SessionEnd {
    /// The session that ends.
    #[session]
    pub session: SessionId,
    /// Whose it was.
    pub player: PlayerId,
    /// Why the session ended.
    pub reason: EndReason,
}

/// Why a session ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum EndReason {
    /// The player chose to leave.
    Left,
    /// The player logged in again.
    Replaced,
    /// The kernel is shutting down.
    Shutdown,
    /// A service removed the player, for this reason.
    Kicked(String),
    /// The network or the server failed the player, for this reason. Their client joins again by itself.
    Lost(String),
    /// The player is sent to the server at this address, such as `wss://eu.game.example/ws`. Their client joins it.
    Moved(String),
}

/// The shutdown has begun. Sessions and services are all still there.
#[derive(Debug, Serialize, Topic)]
#[topic("Kernel.Closing")]
#[non_exhaustive]
pub struct Closing {}

/// Every service has stopped. This is the last fact.
#[derive(Debug, Serialize, Topic)]
#[topic("Kernel.Stopped")]
#[non_exhaustive]
pub struct Stopped {}
