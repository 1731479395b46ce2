//! Making rooms, and giving and taking their seats. Each change counts at once, and its facts are posted.

use std::any::TypeId;
use std::collections::BTreeSet;
use std::time::Duration;

use super::seating::SeatKey;
use super::{LeaveReason, Room, RoomError, RoomIds, Who, facts, flow};
use crate::{Io, PlayerId, ScopeError, ScopeId, SessionError, SessionId};

/// How long a new room waits to give out its first seat.
const UNUSED_TIME: Duration = Duration::from_secs(300);

/// Rooms.
impl Io<'_> {
    /// Makes a room with this state, and posts [`Opened`](super::Opened). Its id is a scope's.
    ///
    /// The room ends by itself when its last seat is freed, or if it gives out no seat in its first five minutes.
    /// With `keep_empty` it lasts until [`end_scope`](Self::end_scope), which ends any room.
    ///
    /// ```
    /// # use playkernel::prelude::*;
    /// # use playkernel::rooms::*;
    /// # let mut game = TestKernel::boot(Kernel::builder())?;
    /// #[derive(Room)]
    /// #[room("Duel", seats = 2)]
    /// struct Duel {
    ///     round: u32,
    /// }
    ///
    /// let room = game.probe(|cx| cx.io().create_room(Duel { round: 1 }))?;
    /// assert_eq!(game.scopes().room::<Duel>(room)?.round, 1);
    /// # Ok::<(), ServiceError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The shutdown has begun, or the turn has used up its posts.
    pub fn create_room<R: Room>(&mut self, state: R) -> Result<ScopeId, ScopeError> {
        let room = self.create_scope()?;
        self.scopes.data_mut(room)?.insert(state);
        let mut unused_timer = None;
        if !R::KEEP_EMPTY {
            unused_timer = Some(self.out.set_kernel_timer(UNUSED_TIME, move |io| flow::end_if_empty(io, room)));
        }
        self.scopes.rooms.add::<R>(room, unused_timer);
        self.out.outbox.hub().extension_or_default::<RoomIds>().0.insert(room.owner(), ());
        facts::post_opened::<R>(&mut self.out, room);
        Ok(room)
    }

    /// Gives a session's player a seat, and returns its number. A player who has a seat in this room keeps that one.
    ///
    /// A session that is ready becomes a member now, and [`Joined`](super::Joined) is posted. For one that is still
    /// loading the seat is reserved, and it joins by itself. Naming the kind keeps a player who sends the id of some
    /// other room, such as a stranger's party, out of it.
    ///
    /// ```
    /// # use playkernel::prelude::*;
    /// # use playkernel::rooms::*;
    /// # let mut game = TestKernel::boot(Kernel::builder())?;
    /// # #[derive(Room)]
    /// # #[room("Duel", seats = 2)]
    /// # struct Duel {
    /// #     round: u32,
    /// # }
    /// # let room = game.probe(|cx| cx.io().create_room(Duel { round: 1 }))?;
    /// let red = game.start_session("red")?;
    /// assert_eq!(game.probe(|cx| cx.io().seat::<Duel>(room, red))?, 0);
    /// assert_eq!(game.scopes().room_of::<Duel>(red), Some(room));
    /// # Ok::<(), ServiceError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The room is full, has ended or is not an `R`, the player has a seat in another `R`, or the session is ending.
    pub fn seat<R: Room>(&mut self, room: ScopeId, session: SessionId) -> Result<usize, RoomError> {
        let player = self.sessions.player(session)?.clone();
        if self.sessions.of_player(&player) != Some(session) {
            return Err(SessionError::NoSuchSession(session).into());
        }
        self.check_seats::<R>(room, std::slice::from_ref(&player))?;
        Ok(self.claim_seat(room, player).number)
    }

    /// Reserves a seat for each of `players`, or for none of them. They may be offline, or still loading.
    ///
    /// Each joins by themselves once their session is ready, which may be now. One who has no session when `expiry`
    /// has passed loses the seat. A player who has a seat in this room keeps that one, for at least as long.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use playkernel::prelude::*;
    /// # use playkernel::rooms::*;
    /// # let mut game = TestKernel::boot(Kernel::builder())?;
    /// # #[derive(Room)]
    /// # #[room("Duel", seats = 2)]
    /// # struct Duel {
    /// #     round: u32,
    /// # }
    /// # let room = game.probe(|cx| cx.io().create_room(Duel { round: 1 }))?;
    /// game.probe(|cx| cx.io().reserve::<Duel>(room, ["red", "blue"], Duration::from_secs(30)))?;
    /// assert_eq!(game.scopes().free_seats(room)?, 0);
    ///
    /// let red = game.start_session("red")?;
    /// assert_eq!(game.scopes().room_of::<Duel>(red), Some(room), "red takes the seat on arriving");
    /// # Ok::<(), ServiceError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The room has too few free seats, has ended or is not an `R`, an id is not valid, or a player has a seat in
    /// another `R`.
    pub fn reserve<R: Room>(
        &mut self,
        room: ScopeId,
        players: impl IntoIterator<Item = impl Into<PlayerId>>,
        expiry: Duration,
    ) -> Result<(), RoomError> {
        let mut seen = BTreeSet::new();
        let mut distinct = Vec::new();
        for player in players {
            let player: PlayerId = player.into();
            if !player.is_valid() {
                return Err(RoomError::BadPlayerId);
            }
            if seen.insert(player.clone()) {
                distinct.push(player);
            }
        }
        self.check_seats::<R>(room, &distinct)?;
        let deadline = self.now().saturating_add(expiry);
        for player in distinct {
            let key = self.claim_seat(room, player);
            let seat = self.scopes.rooms.seat_mut(key);
            if seat.session.is_none() {
                let latest = seat.deadline.unwrap_or_default().max(deadline);
                flow::wait_until(self, key, latest);
            }
        }
        Ok(())
    }

    /// Frees a player's seat or reservation, and posts [`Left`](super::Left) with `reason`. Their session goes on.
    ///
    /// ```
    /// # use playkernel::prelude::*;
    /// # use playkernel::rooms::*;
    /// # let mut game = TestKernel::boot(Kernel::builder())?;
    /// # #[derive(Room)]
    /// # #[room("Duel", seats = 2)]
    /// # struct Duel {
    /// #     round: u32,
    /// # }
    /// # let room = game.probe(|cx| cx.io().create_room(Duel { round: 1 }))?;
    /// # let red = game.start_session("red")?;
    /// game.probe(|cx| cx.io().seat::<Duel>(room, red))?;
    /// game.probe(|cx| cx.io().unseat(room, red, LeaveReason::Quit))?;
    /// assert_eq!(game.scopes().room_of::<Duel>(red), None);
    /// # Ok::<(), ServiceError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The player has no seat in this room, or the session is over.
    pub fn unseat<'w>(&mut self, room: ScopeId, who: impl Into<Who<'w>>, reason: LeaveReason) -> Result<(), RoomError> {
        let player = match who.into() {
            Who::Player(player) => player,
            Who::Session(session) => self.sessions.player(session)?.as_str(),
        };
        let key = self.find_seat_in(room, player).ok_or(RoomError::NotSeated(room))?;
        flow::free(self, key, reason);
        Ok(())
    }

    fn find_seat_in(&self, room: ScopeId, player: &str) -> Option<SeatKey> {
        self.scopes.rooms.of_player(player).iter().find(|key| key.room == room).copied()
    }

    /// Checks that all of `players`, who are distinct, could have seats in `room`.
    fn check_seats<R: Room>(&self, room: ScopeId, players: &[PlayerId]) -> Result<(), RoomError> {
        let rooms = &self.scopes.rooms;
        let seating = rooms.get_open(room)?;
        let kind = seating.kind.name;
        if seating.kind.type_id != TypeId::of::<R>() {
            return Err(RoomError::WrongKind { room, kind, wanted: R::NAME });
        }
        let mut wanted = 0;
        for player in players {
            match rooms.find(rooms.of_player(player.as_str()), seating.kind.type_id) {
                None => wanted += 1,
                Some(key) if key.room == room => {}
                Some(key) => return Err(RoomError::AlreadySeated { player: player.clone(), kind, room: key.room }),
            }
        }
        let free = seating.free_seats();
        if wanted > free {
            return Err(RoomError::Full { kind, free, wanted });
        }
        Ok(())
    }

    /// Gives a seat that `check_seats` has allowed.
    fn claim_seat(&mut self, room: ScopeId, player: PlayerId) -> SeatKey {
        if let Some(key) = self.find_seat_in(room, player.as_str()) {
            let claimed = self.scopes.rooms.stamp();
            self.scopes.rooms.seat_mut(key).claimed = claimed;
            return key;
        }
        flow::cancel_unused_timer(self, room);
        let session = self.sessions.ready_session_of(&player);
        let key = self.scopes.rooms.add_seat(room, player);
        if let Some(session) = session {
            flow::enter(self, key, session);
        }
        key
    }
}
