//! Who has which seat. It keeps the indexes in step with the seats, and leaves facts and timers to `flow`.

use std::any::TypeId;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use playkernel_bus::OwnerMap;

use super::facts::{self, SeatChange};
use super::{Room, RoomError};
use crate::ext::RoomInfo;
use crate::sessions::PlayerMap;
use crate::{Out, PlayerId, ScopeId, SessionId, Timer};

/// One player's place in a room, or their reservation.
#[derive(Clone, Debug)]
pub struct Seat {
    /// The room that it is in.
    pub room: ScopeId,
    /// The lowest number that was free when it was given, counting from 0. It never changes.
    pub number: usize,
    /// Whose it is.
    pub player: PlayerId,
    /// The player's session, while that is a member of the room. A session can be a member and away.
    pub session: Option<SessionId>,
    /// Whether the player has come, and can be reached.
    pub state: SeatState,
    pub(super) kind: &'static Kind,
    /// When it was last given or asked for, on the clock of [`Rooms::stamp`].
    pub(super) claimed: u64,
    /// The game time from which it is freed, unless the player has a session.
    pub(super) deadline: Option<Duration>,
    pub(super) timer: Option<Timer>,
}

/// Where a seat's player is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub enum SeatState {
    /// They have yet to join: they are offline, or their session is not ready.
    Reserved,
    /// The seat's player is here, and playing.
    Present,
    /// They have joined, but cannot be reached just now.
    Away,
}

impl Seat {
    pub(super) fn key(&self) -> SeatKey {
        SeatKey { kind: self.kind, room: self.room, number: self.number }
    }

    pub(super) fn post(&self, out: &mut Out<'_>, change: SeatChange) {
        (self.kind.post_seat_change)(out, self, change);
    }
}

/// A [`Room`] type, for code that does not know it.
pub(super) struct Kind {
    pub(super) type_id: TypeId,
    pub(super) name: &'static str,
    pub(super) hold: Duration,
    pub(super) keep_empty: bool,
    post_seat_change: fn(&mut Out<'_>, &Seat, SeatChange),
    pub(super) post_closed: fn(&mut Out<'_>, ScopeId),
}

impl Kind {
    pub(super) fn of<R: Room>() -> &'static Self {
        const {
            &Self {
                type_id: TypeId::of::<R>(),
                name: R::NAME,
                hold: R::HOLD,
                keep_empty: R::KEEP_EMPTY,
                post_seat_change: facts::post_seat_change::<R>,
                post_closed: facts::post_closed::<R>,
            }
        }
    }
}

impl std::fmt::Debug for Kind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name)
    }
}

/// Where to find a seat.
#[derive(Clone, Copy)]
pub(super) struct SeatKey {
    pub(super) kind: &'static Kind,
    pub(super) room: ScopeId,
    pub(super) number: usize,
}

/// The seats of one room.
pub(super) struct Seating {
    pub(super) kind: &'static Kind,
    pub(super) limit: usize,
    pub(super) seats: BTreeMap<usize, Seat>,
    /// The numbers that have been given out, and are free again.
    freed: BTreeSet<usize>,
    opened: u64,
    /// Ends a room that nobody is ever given a seat in.
    pub(super) unused_timer: Option<Timer>,
    /// From `end_scope` on, its players may take seats in another room of its kind.
    pub(super) is_ending: bool,
}

impl Seating {
    pub(super) fn free_seats(&self) -> usize {
        self.limit - self.seats.len()
    }
}

/// Which scopes are rooms. The hub keeps this, for the verbs that cannot reach [`Rooms`].
#[derive(Default)]
pub(crate) struct RoomIds(pub(crate) OwnerMap<()>);

/// Every room. The hash maps are only searched, so their order decides nothing.
#[derive(Default)]
pub(crate) struct Rooms {
    live: OwnerMap<Seating>,
    /// The rooms of each kind that are not ending, oldest first.
    by_kind: foldhash::HashMap<TypeId, BTreeMap<u64, ScopeId>>,
    by_player: PlayerMap<Vec<SeatKey>>,
    by_session: OwnerMap<Vec<SeatKey>>,
    last_stamp: u64,
    /// All the time for which the kernel has run no ticks, though some were due.
    pub(crate) dropped_time: Duration,
}

impl Rooms {
    /// A number that is greater than any that it has given before.
    pub(crate) fn stamp(&mut self) -> u64 {
        self.last_stamp += 1;
        self.last_stamp
    }

    pub(crate) fn contains(&self, room: ScopeId) -> bool {
        self.live.get(room.owner()).is_some()
    }

    pub(crate) fn describe(&self, room: ScopeId) -> Option<RoomInfo<'_>> {
        let seating = self.live.get(room.owner())?;
        Some(RoomInfo { kind: seating.kind.name, seat_limit: seating.limit, seats: seating.seats.values().collect() })
    }

    pub(crate) fn has_seat(&self, player: &PlayerId) -> bool {
        self.by_player.contains_key(player)
    }

    /// Stops listing a room, and stops counting its seats against its players. It does nothing for a plain scope.
    pub(crate) fn begin_ending(&mut self, room: ScopeId) {
        let Some(seating) = self.live.get_mut(room.owner()) else { return };
        seating.is_ending = true;
        if let Some(rooms) = self.by_kind.get_mut(&seating.kind.type_id) {
            rooms.remove(&seating.opened);
        }
    }

    /// Forgets a room that has no seats left. It does nothing for a plain scope.
    pub(crate) fn remove(&mut self, room: ScopeId) {
        self.live.remove(room.owner());
    }

    pub(super) fn add<R: Room>(&mut self, room: ScopeId, unused_timer: Option<Timer>) {
        let kind = Kind::of::<R>();
        let opened = self.stamp();
        self.by_kind.entry(kind.type_id).or_default().insert(opened, room);
        let seating = Seating {
            kind,
            limit: R::SEATS,
            seats: BTreeMap::new(),
            freed: BTreeSet::new(),
            opened,
            unused_timer,
            is_ending: false,
        };
        self.live.insert(room.owner(), seating);
    }

    pub(super) fn of_kind(&self, kind: TypeId) -> impl DoubleEndedIterator<Item = ScopeId> {
        self.by_kind.get(&kind).into_iter().flat_map(BTreeMap::values).copied()
    }

    #[inline]
    pub(super) fn get(&self, room: ScopeId) -> Result<&Seating, RoomError> {
        self.live.get(room.owner()).ok_or(RoomError::NoSuchRoom(room))
    }

    pub(super) fn get_mut(&mut self, room: ScopeId) -> Result<&mut Seating, RoomError> {
        self.live.get_mut(room.owner()).ok_or(RoomError::NoSuchRoom(room))
    }

    /// A room that can still give out seats.
    #[inline]
    pub(super) fn get_open(&self, room: ScopeId) -> Result<&Seating, RoomError> {
        self.live.get(room.owner()).filter(|seating| !seating.is_ending).ok_or(RoomError::NoSuchRoom(room))
    }

    pub(super) fn of_player(&self, player: &str) -> &[SeatKey] {
        self.by_player.get(player).map_or(&[], Vec::as_slice)
    }

    #[inline]
    pub(super) fn of_session(&self, session: SessionId) -> &[SeatKey] {
        self.by_session.get(session.owner()).map_or(&[], Vec::as_slice)
    }

    /// The one of `keys` that is in a room of this kind, unless that room is ending.
    #[inline]
    pub(super) fn find(&self, keys: &[SeatKey], kind: TypeId) -> Option<SeatKey> {
        keys.iter().find(|key| key.kind.type_id == kind && self.get_open(key.room).is_ok()).copied()
    }

    pub(super) fn seat_mut(&mut self, key: SeatKey) -> &mut Seat {
        let seating = self.live.get_mut(key.room.owner());
        seating.and_then(|seating| seating.seats.get_mut(&key.number)).expect("a key is dropped with its seat")
    }

    /// Reserves the lowest free number. The caller has checked that the room is open, and has a free seat.
    pub(super) fn add_seat(&mut self, room: ScopeId, player: PlayerId) -> SeatKey {
        let claimed = self.stamp();
        let seating = self.live.get_mut(room.owner()).expect("the room has been checked");
        let number = seating.freed.pop_first().unwrap_or(seating.seats.len());
        let seat = Seat {
            room,
            number,
            player: player.clone(),
            session: None,
            state: SeatState::Reserved,
            kind: seating.kind,
            claimed,
            deadline: None,
            timer: None,
        };
        let key = seat.key();
        seating.seats.insert(number, seat);
        self.by_player.entry(player).or_default().push(key);
        key
    }

    /// Takes out a seat that has no session.
    pub(super) fn remove_seat(&mut self, key: SeatKey) -> Seat {
        let seating = self.live.get_mut(key.room.owner()).expect("a room outlasts its seats");
        let seat = seating.seats.remove(&key.number).expect("a key is dropped with its seat");
        seating.freed.insert(key.number);
        if let Some(keys) = self.by_player.get_mut(&seat.player) {
            keys.retain(|held| held.room != key.room);
            if keys.is_empty() {
                self.by_player.remove(&seat.player);
            }
        }
        seat
    }

    /// Gives a seat that has no session to this one.
    pub(super) fn set_session(&mut self, key: SeatKey, session: SessionId) {
        self.seat_mut(key).session = Some(session);
        match self.by_session.get_mut(session.owner()) {
            Some(keys) => keys.push(key),
            None => self.by_session.insert(session.owner(), vec![key]),
        }
    }

    /// Leaves a seat with no session, and gives the one that it had.
    pub(super) fn take_session(&mut self, key: SeatKey) -> Option<SessionId> {
        let session = self.seat_mut(key).session.take()?;
        if let Some(keys) = self.by_session.get_mut(session.owner()) {
            keys.retain(|held| held.room != key.room);
            if keys.is_empty() {
                self.by_session.remove(session.owner());
            }
        }
        Some(session)
    }
}
