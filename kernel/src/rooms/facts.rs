//! What the kernel publishes about rooms. Each fact has a type for each kind, and is scoped to its room.

use std::fmt;
use std::marker::PhantomData;

use playkernel_bus::Owner;
use serde::Serialize;

use super::Room;
use crate::{Out, PlayerId, ScopeId, SessionId, Topic};

/// Declares a fact of any kind of room. The derives would ask the room's state to be `Debug` too.
macro_rules! room_fact {
    (
        $(#[$doc:meta])*
        $name:ident as $topic:ident $(about $session:ident)? {
            $($(#[$field_doc:meta])* $field:ident: $type:ty,)*
        }
    ) => {
        $(#[$doc])*
        #[derive(Serialize)]
        #[serde(bound = "")]
        pub struct $name<R> {
            /// The room.
            pub room: ScopeId,
            $($(#[$field_doc])* pub $field: $type,)*
            #[serde(skip)]
            kind: PhantomData<fn() -> R>,
        }

        impl<R> fmt::Debug for $name<R> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($name))
                    .field("room", &self.room)
                    $(.field(stringify!($field), &self.$field))*
                    .finish()
            }
        }

        impl<R: Room> Topic for $name<R> {
            const NAME: &'static str = R::TOPICS.$topic;

            #[inline]
            fn scope(&self) -> Option<ScopeId> {
                Some(self.room)
            }

            $(fn session_key(&self) -> Option<Owner> {
                Option::<SessionId>::from(self.$session).map(SessionId::owner)
            })?
        }
    };
}

room_fact! {
    /// A room has been made. This is its first fact, so it is the place to add its handlers with `cx.during(room)`.
    Opened as opened {}
}

room_fact! {
    /// A player has taken their seat. It comes once for each seat, however often they reload.
    ///
    /// Change the room's state here, as in dealing a hand. Send their page what it needs on [`Entered`].
    Joined as joined about session {
        /// Who has.
        player: PlayerId,
        /// The number of their seat.
        seat: usize,
        /// Their session, which is ready and is a member of the room.
        session: SessionId,
    }
}

room_fact! {
    /// A session that knows nothing of the room has become a member. Send it the state that its page needs.
    ///
    /// It follows [`Joined`], and each [`Back`] with a new session.
    Entered as entered about session {
        /// Whose session it is.
        player: PlayerId,
        /// The number of their seat.
        seat: usize,
        /// The new member.
        session: SessionId,
    }
}

room_fact! {
    /// A seated player cannot be reached, and their seat waits for them. [`Back`] or [`Left`] follows.
    Away as away {
        /// Who is away.
        player: PlayerId,
        /// The number of their seat.
        seat: usize,
    }
}

room_fact! {
    /// A player who was [`Away`] is in their seat again.
    Back as back about session {
        /// Who is back.
        player: PlayerId,
        /// The number of their seat.
        seat: usize,
        /// The session that they have now.
        session: SessionId,
        /// Whether their page has started afresh, as after a reload. If so, [`Entered`] follows.
        is_new_session: bool,
    }
}

room_fact! {
    /// A seat or a reservation is free again. It comes once for each, while the room's state is still there.
    Left as left about session {
        /// Whose it was.
        player: PlayerId,
        /// The number that the seat had.
        seat: usize,
        /// The session that was a member, if there was one. Its data can still be read.
        session: Option<SessionId>,
        /// Whether [`Joined`] came for this seat. It is false for a reservation that was never taken up.
        had_joined: bool,
        /// Why the seat is free.
        reason: LeaveReason,
    }
}

room_fact! {
    /// A room has ended, and everyone has [`Left`]. This is its last fact, and its state is still there.
    Closed as closed {}
}

/// Why a player no longer has a seat.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub enum LeaveReason {
    /// The player chose to leave the room, or the game.
    Quit,
    /// The game took the seat away, or kicked the player.
    Removed,
    /// The player was sent to another server.
    Moved,
    /// The player stayed away for longer than the room's hold.
    HoldExpired,
    /// The player never came for a reserved seat.
    ReservationExpired,
    /// The game ended the room.
    RoomEnded,
    /// The kernel is shutting down.
    Shutdown,
}

/// What has happened to a seat.
pub(super) enum SeatChange {
    Joined(SessionId),
    Entered(SessionId),
    Away,
    Back { session: SessionId, is_new_session: bool },
    Left { session: Option<SessionId>, had_joined: bool, reason: LeaveReason },
}

pub(super) fn post_seat_change<R: Room>(out: &mut Out<'_>, changed: &super::Seat, change: SeatChange) {
    let room = changed.room;
    let player = changed.player.clone();
    let seat = changed.number;
    let kind = PhantomData::<fn() -> R>;
    match change {
        SeatChange::Joined(session) => out.post(Joined { room, player, seat, session, kind }),
        SeatChange::Entered(session) => out.post(Entered { room, player, seat, session, kind }),
        SeatChange::Away => out.post(Away { room, player, seat, kind }),
        SeatChange::Back { session, is_new_session } => {
            out.post(Back { room, player, seat, session, is_new_session, kind });
        }
        SeatChange::Left { session, had_joined, reason } => {
            out.post(Left { room, player, seat, session, had_joined, reason, kind });
        }
    }
}

pub(super) fn post_opened<R: Room>(out: &mut Out<'_>, room: ScopeId) {
    out.post(Opened::<R> { room, kind: PhantomData });
}

pub(super) fn post_closed<R: Room>(out: &mut Out<'_>, room: ScopeId) {
    out.post(Closed::<R> { room, kind: PhantomData });
}
