//! Finding rooms, their state and their seats.

use std::any::TypeId;

use super::seating::SeatKey;
use super::{Room, RoomError, Seat};
use crate::{PlayerId, ScopeId, Scopes, ServiceResult, SessionId, deny};

/// A player, by their session or by their id. Pass a `SessionId`, a `&PlayerId` or a `&str`.
#[derive(Clone, Copy, Debug)]
pub enum Who<'a> {
    /// The player of this session.
    Session(SessionId),
    /// This player, who may be offline.
    Player(&'a str),
}

impl From<SessionId> for Who<'_> {
    fn from(session: SessionId) -> Self {
        Self::Session(session)
    }
}

impl<'a> From<&'a PlayerId> for Who<'a> {
    fn from(player: &'a PlayerId) -> Self {
        Self::Player(player.as_str())
    }
}

impl<'a> From<&'a str> for Who<'a> {
    fn from(player: &'a str) -> Self {
        Self::Player(player)
    }
}

/// Where a player sits, and the state of that room.
#[derive(Debug)]
pub struct Seated<'a, R> {
    /// The player's room.
    pub room: ScopeId,
    /// The number of their seat.
    pub seat: usize,
    /// The room's state, to change.
    pub state: &'a mut R,
}

/// Rooms.
impl Scopes {
    /// The state of a room of the kind `R`. It is there until [`Closed`](super::Closed) has been heard.
    ///
    /// # Errors
    ///
    /// The room has ended, or is of another kind.
    #[inline]
    pub fn room<R: Room>(&mut self, room: ScopeId) -> Result<&mut R, RoomError> {
        let kind = self.rooms.get(room)?.kind;
        let is_wanted = kind.type_id == TypeId::of::<R>();
        match self.data_mut(room).ok().and_then(|data| data.find_mut()) {
            Some(state) if is_wanted => Ok(state),
            _ => Err(RoomError::WrongKind { room, kind: kind.name, wanted: R::NAME }),
        }
    }

    /// A player's room of the kind `R`, with their seat's number and the room's state. Begin an intent's handler with it.
    ///
    /// ```
    /// # use playkernel::prelude::*;
    /// # use playkernel::rooms::*;
    /// #[derive(Room)]
    /// #[room("Duel", seats = 2)]
    /// struct Duel {
    ///     scores: [u32; 2],
    /// }
    ///
    /// fn score(io: &mut Io, session: SessionId) -> ServiceResult {
    ///     let Seated { seat, state: duel, .. } = io.scopes.seated::<Duel>(session)?;
    ///     duel.scores[seat] += 1;
    ///     Ok(())
    /// }
    /// ```
    ///
    /// # Errors
    ///
    /// [`room_of`](Self::room_of) finds no room. A player can cause that, so it is a [`deny`], and no fault.
    pub fn seated<'w, R: Room>(&mut self, who: impl Into<Who<'w>>) -> ServiceResult<Seated<'_, R>> {
        let Some(key) = self.find_seat::<R>(who.into()) else {
            return deny(format!("you are not in any {}", R::NAME.to_lowercase()));
        };
        Ok(Seated { room: key.room, seat: key.number, state: self.room(key.room)? })
    }

    /// A player's room of the kind `R`, unless it is ending.
    ///
    /// A session finds the room that it is a member of. A player's id also finds a seat that is reserved or held.
    #[inline]
    pub fn room_of<'w, R: Room>(&self, who: impl Into<Who<'w>>) -> Option<ScopeId> {
        Some(self.find_seat::<R>(who.into())?.room)
    }

    /// A player's seat in a room of the kind `R`, unless that is ending.
    ///
    /// A session finds the seat that it is in. A player's id also finds one that is reserved or held.
    pub fn seat_of<'w, R: Room>(&self, who: impl Into<Who<'w>>) -> Option<&Seat> {
        let key = self.find_seat::<R>(who.into())?;
        self.rooms.get(key.room).ok()?.seats.get(&key.number)
    }

    /// The rooms of the kind `R` that are not ending, oldest first.
    pub fn rooms<R: Room>(&self) -> impl DoubleEndedIterator<Item = ScopeId> {
        self.rooms.of_kind(TypeId::of::<R>())
    }

    /// The seats of a room that are taken or reserved, by number.
    ///
    /// # Errors
    ///
    /// The room has ended.
    pub fn seats(&self, room: ScopeId) -> Result<impl ExactSizeIterator<Item = &Seat>, RoomError> {
        Ok(self.rooms.get(room)?.seats.values())
    }

    /// How many seats of a room are neither taken nor reserved.
    ///
    /// # Errors
    ///
    /// The room is over or ending.
    pub fn free_seats(&self, room: ScopeId) -> Result<usize, RoomError> {
        Ok(self.rooms.get_open(room)?.free_seats())
    }

    /// Gives one room this many seats, in place of the number that its kind has. No seat changes its number.
    ///
    /// # Errors
    ///
    /// The room has ended, or more seats than that are taken or reserved.
    pub fn set_seat_limit(&mut self, room: ScopeId, limit: usize) -> Result<(), RoomError> {
        let seating = self.rooms.get_mut(room)?;
        let taken = seating.seats.len();
        if limit < taken {
            return Err(RoomError::LimitTooLow { limit, taken });
        }
        seating.limit = limit;
        Ok(())
    }

    #[inline]
    fn find_seat<R: Room>(&self, who: Who<'_>) -> Option<SeatKey> {
        let keys = match who {
            Who::Session(session) => self.rooms.of_session(session),
            Who::Player(player) => self.rooms.of_player(player),
        };
        self.rooms.find(keys, TypeId::of::<R>())
    }
}
