//! What matchmaking tells the game. `Status` and `JoinFailed` name no player, so they can be relayed to a page.

use std::sync::Arc;

use playkernel::{PlayerId, ScopeId, SessionId, Topic};
use serde::{Deserialize, Serialize};

use crate::{InviteCode, JoinFailure, Lineup};

/// All that one player's page needs to show their party and their queue.
///
/// It comes when either changes, and for a new session that has either. The same status may come twice.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Topic)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[topic("Matchmaking.Status")]
#[non_exhaustive]
pub struct Status {
    /// The player's session, which is ready.
    #[session]
    #[cfg_attr(feature = "typescript", ts(type = "string"))]
    pub session: SessionId,
    /// The player's party, if they are in one.
    pub party: Option<PartyStatus>,
    /// The player's own ticket, or their party's.
    pub ticket: Option<TicketStatus>,
}

/// A party, as its members see it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[non_exhaustive]
pub struct PartyStatus {
    /// What a friend types to join it.
    #[cfg_attr(feature = "typescript", ts(type = "string"))]
    pub code: InviteCode,
    /// Everyone in it, by seat.
    pub members: Vec<Member>,
}

/// One player of a party.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[non_exhaustive]
pub struct Member {
    /// The number of their seat in the party's room.
    pub seat: usize,
    /// Whether this is the player whose status it is.
    pub is_you: bool,
    /// Whether they may queue the party.
    pub is_leader: bool,
    /// Whether they cannot be reached, or have yet to arrive. The party is not matched meanwhile.
    pub is_away: bool,
}

/// A place in a queue.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[non_exhaustive]
pub struct TicketStatus {
    /// The mode's name.
    pub mode: String,
    /// How long it has been in the queue.
    pub seconds_waited: f64,
}

/// A match has a room on this server, with a seat for each player. Those on other servers are on their way.
#[derive(Debug, Serialize, Topic)]
#[topic("Matchmaking.Matched")]
#[non_exhaustive]
pub struct Matched {
    /// The room, which is of the mode's kind.
    #[scope]
    pub room: ScopeId,
    /// Who plays in the match.
    pub lineup: Lineup,
}

/// A player or a party has left a queue. It comes once for each ticket, on the server where they queued.
#[derive(Clone, Debug, Serialize, Topic)]
#[topic("Matchmaking.TicketEnded")]
#[non_exhaustive]
pub struct TicketEnded {
    /// The mode's name.
    pub mode: Arc<str>,
    /// Whose ticket it was.
    pub players: Vec<PlayerId>,
    /// Why the ticket ended.
    pub reason: TicketEnd,
}

/// Why a ticket ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub enum TicketEnd {
    /// The ticket's players have seats in a match.
    Matched,
    /// One of the ticket's players left the queue.
    Cancelled,
    /// Someone joined or left the party, or a lone player entered one.
    PartyChanged,
    /// Its player quit, stayed away for a minute, or plays on another server.
    Gone,
    /// The game gave one of its players a seat in some other room of the mode's kind.
    Seated,
    /// Every server that has the mode is draining.
    Closing,
    /// Its match could not be made, or that match's server stopped answering. Its players may queue again.
    Lost,
}

/// A call of [`join_party`](crate::Matchmake::join_party) has come to nothing.
#[derive(Debug, Serialize, Deserialize, Topic)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[topic("Matchmaking.JoinFailed")]
#[non_exhaustive]
pub struct JoinFailed {
    /// The session of the player who asked.
    #[session]
    #[cfg_attr(feature = "typescript", ts(type = "string"))]
    pub session: SessionId,
    /// Why the player got into no party.
    pub reason: JoinFailure,
    /// The reason, in words for the player.
    pub text: String,
}
