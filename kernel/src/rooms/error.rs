//! Why a room refused.

use crate::{PlayerId, ScopeId, ServiceResult, SessionError, deny};

/// Why something could not be done with a room. Nothing was changed.
///
/// Passing one on with `?` is a fault. Where a player can cause it, refuse them with [`deny`](Self::deny) instead.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RoomError {
    /// The room is over or ending, or the id is not a room's.
    #[error("{0} has ended, or is not a room; make one with `create_room`, or refuse with `RoomError::deny`")]
    NoSuchRoom(ScopeId),
    /// The room's state is of another type.
    #[error("room {room} is a `{kind}`, and has no `{wanted}`; find the right room with `scopes.room_of`")]
    WrongKind {
        /// The room that was asked.
        room: ScopeId,
        /// Its kind.
        kind: &'static str,
        /// The kind that was asked for.
        wanted: &'static str,
    },
    /// There are too few free seats.
    #[error(
        "this `{kind}` has {free} free seats, and {wanted} were wanted; check `scopes.free_seats` first, or refuse \
         with `RoomError::deny`"
    )]
    Full {
        /// The room's kind.
        kind: &'static str,
        /// How many seats are neither taken nor reserved.
        free: usize,
        /// How many were asked for.
        wanted: usize,
    },
    /// A player has one room of each kind at most.
    #[error("{player:?} has a seat in another `{kind}`; `unseat` them there first, or refuse with `RoomError::deny`")]
    AlreadySeated {
        /// Who has.
        player: PlayerId,
        /// The kind of both rooms.
        kind: &'static str,
        /// The room that they are in.
        room: ScopeId,
    },
    /// The player has no seat to free.
    #[error("the player has no seat in room {0}; check `scopes.room_of` first, or refuse with `RoomError::deny`")]
    NotSeated(ScopeId),
    /// A new limit is below the number of seats in use.
    #[error("{taken} seats are taken or reserved, so the limit cannot be {limit}; `unseat` some players first")]
    LimitTooLow {
        /// The limit that was asked for.
        limit: usize,
        /// How many seats are in use.
        taken: usize,
    },
    /// No session could ever come for this reservation.
    #[error("a player's id is 1 to {} bytes, with no control characters", PlayerId::MAX_BYTES)]
    BadPlayerId,
    /// The session is over or ending.
    #[error(transparent)]
    Session(#[from] SessionError),
}

impl RoomError {
    /// Turns what a player can cause into a refusal in their words.
    ///
    /// Write `io.seat::<Duel>(room, session).or_else(RoomError::deny)?`.
    ///
    /// # Errors
    ///
    /// Always. A mistake that only the game can make stays a fault.
    pub fn deny<T>(self) -> ServiceResult<T> {
        match self {
            Self::NoSuchRoom(_) | Self::WrongKind { .. } => deny("there is no such room"),
            Self::Full { .. } => deny("the room is full"),
            Self::AlreadySeated { .. } => deny("leave the other room first"),
            Self::NotSeated(_) => deny("that player is not in the room"),
            Self::BadPlayerId => deny("there is no such player"),
            Self::LimitTooLow { .. } | Self::Session(_) => Err(self.into()),
        }
    }
}
