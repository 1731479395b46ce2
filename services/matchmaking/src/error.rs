//! Why a verb refused.

use playkernel::rooms::RoomError;
use playkernel::{ScopeError, ServiceResult, SessionError, deny};
use serde::{Deserialize, Serialize};

/// Why a verb of [`Matchmake`](crate::Matchmake) did nothing.
///
/// Passing one on with `?` is a fault. Where a player can cause it, refuse them with [`deny`](Self::deny) instead.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum MatchError {
    /// No [`Mode`](crate::Mode) has this name.
    #[error("there is no mode called {0:?}")]
    NoSuchMode(String),
    /// The player, or their party, has a ticket.
    #[error("you are already in a queue")]
    AlreadyQueued,
    /// The player, or one of their party, has a seat in a room of the mode's kind.
    #[error("finish the present match first")]
    InMatch,
    /// The party has more members than the mode's largest match.
    #[error("the party is too large for this mode")]
    PartyTooLarge,
    /// Only a party's leader may do this.
    #[error("only the party's leader can do that")]
    NotLeader,
    /// The player is in a party already.
    #[error("leave your party first")]
    InParty,
    /// The player is in no party, or the one to be removed is not in theirs.
    #[error("you are in no party, or that player is not in yours")]
    NotInParty,
    /// The text could not be any party's code. It does not count as a guess.
    #[error("that is not an invite code; check it for a typing mistake")]
    MalformedCode,
    /// The player has tried too many codes that no party has.
    #[error("too many wrong codes; wait a minute")]
    TooManyGuesses,
    /// Servers are agreeing on the player's match, or looking for the party that they asked to join.
    #[error("a match or a party is being found for you; try again in a moment")]
    Busy,
    /// The server has `max_tickets` or `max_parties`.
    #[error("the server is too busy; try again later")]
    Full,
    /// Every server that has the mode is draining.
    #[error("the server is closing")]
    Closing,
    /// The service is missing, or a mode's own closure called the verb.
    #[error(
        "`Matchmaking` is not running, or is making a room; add it to the builder, and call its verbs from handlers"
    )]
    NotRunning,
    /// The session is over or ending.
    #[error(transparent)]
    Session(#[from] SessionError),
    /// The party's room could not be made.
    #[error(transparent)]
    Scope(#[from] ScopeError),
    /// The party's room refused.
    #[error(transparent)]
    Room(#[from] RoomError),
}

impl MatchError {
    /// Turns what a player can cause into a refusal in their words.
    ///
    /// Write `io.queue(session, "duel", rating).or_else(MatchError::deny)?`.
    ///
    /// # Errors
    ///
    /// Always. A mistake that only the game can make stays a fault.
    pub fn deny<T>(self) -> ServiceResult<T> {
        match self {
            Self::NotRunning | Self::Session(_) | Self::Scope(_) | Self::Room(_) => Err(self.into()),
            _ => deny(self.to_string()),
        }
    }
}

/// Why a code got a player into no party. It prints in words for that player.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[non_exhaustive]
pub enum JoinFailure {
    /// No server that can be reached has a party with that code.
    #[error("no party has that code")]
    NoSuchParty,
    /// The party has no free seat.
    #[error("that party is full")]
    PartyFull,
    /// The party's server is draining, or did not answer in time.
    #[error("that party cannot be reached just now")]
    Unavailable,
}
