//! How a seat follows its player's sessions, and how a room ends.
//!
//! A seat's timer runs only while it has no session. Nothing here visits a room that the player has no seat in.

use std::time::Duration;

use super::facts::SeatChange;
use super::seating::SeatKey;
use super::{LeaveReason, SeatState};
use crate::{EndReason, Io, PlayerId, ScopeId, SessionEnd, SessionId};

/// Makes a session that has just become ready a member of each room where its player has a seat.
pub(crate) fn session_ready(io: &mut Io<'_>, session: SessionId, player: &PlayerId) {
    for key in io.scopes.rooms.of_player(player.as_str()).to_vec() {
        if io.scopes.rooms.get_open(key.room).is_ok() {
            enter(io, key, session);
        }
    }
}

/// Tells each of a session's rooms that its player is away.
pub(crate) fn session_away(io: &mut Io<'_>, session: SessionId) {
    for key in io.scopes.rooms.of_session(session).to_vec() {
        mark_away(io, key);
    }
}

/// Tells each of a session's rooms that its player is back.
pub(crate) fn session_back(io: &mut Io<'_>, session: SessionId) {
    for key in io.scopes.rooms.of_session(session).to_vec() {
        let seat = io.scopes.rooms.seat_mut(key);
        seat.state = SeatState::Present;
        seat.deadline = None;
        seat.post(&mut io.out, SeatChange::Back { session, is_new_session: false });
    }
}

/// Holds or frees the seats of a session's player. `stamp` is from the moment that the session was told to end.
pub(crate) fn session_ended(io: &mut Io<'_>, end: &SessionEnd, stamp: u64) {
    let reason = match end.reason {
        EndReason::Replaced | EndReason::Lost(_) => None,
        EndReason::Left => Some(LeaveReason::Quit),
        EndReason::Kicked(_) => Some(LeaveReason::Removed),
        EndReason::Moved(_) => Some(LeaveReason::Moved),
        EndReason::Shutdown => Some(LeaveReason::Shutdown),
    };
    for key in io.scopes.rooms.of_player(end.player.as_str()).to_vec() {
        let seat = io.scopes.rooms.seat_mut(key);
        if seat.session.is_some_and(|session| session != end.session) {
            continue;
        }
        match reason {
            // A seat that was claimed since then is meant for the player's next session.
            Some(reason) if seat.claimed < stamp => free(io, key, reason),
            _ => hold(io, key),
        }
    }
}

/// Frees every seat of a room that is ending, and posts its last facts. It does nothing for a plain scope.
pub(crate) fn close(io: &mut Io<'_>, room: ScopeId) {
    let Ok(seating) = io.scopes.rooms.get(room) else { return };
    let kind = seating.kind;
    let keys: Vec<_> = seating.seats.values().map(|seat| seat.key()).collect();
    let reason = if io.scopes.is_closed { LeaveReason::Shutdown } else { LeaveReason::RoomEnded };
    io.scopes.keep_last_members(room);
    for key in keys {
        free(io, key, reason);
    }
    cancel_unused_timer(io, room);
    (kind.post_closed)(&mut io.out, room);
}

/// Puts a ready session in its player's seat.
pub(super) fn enter(io: &mut Io<'_>, key: SeatKey, session: SessionId) {
    // The session that it replaces may be waiting for its end still.
    if remove_member(io, key).is_some() {
        mark_away(io, key);
    }
    cancel_timer(io, key);
    io.scopes.rooms.set_session(key, session);
    io.scopes.add_member(key.room, session).expect("the room and the session are both live");

    let seat = io.scopes.rooms.seat_mut(key);
    let change = match seat.state {
        SeatState::Reserved => SeatChange::Joined(session),
        SeatState::Present | SeatState::Away => SeatChange::Back { session, is_new_session: true },
    };
    seat.state = SeatState::Present;
    seat.deadline = None;
    seat.post(&mut io.out, change);
    seat.post(&mut io.out, SeatChange::Entered(session));
    if io.sessions.is_away(session) {
        mark_away(io, key);
    }
}

/// Frees a seat that has no session at `deadline`, unless its player has a session by then.
pub(super) fn wait_until(io: &mut Io<'_>, key: SeatKey, deadline: Duration) {
    cancel_timer(io, key);
    let delay = deadline.saturating_sub(io.now());
    let dropped_before = io.scopes.rooms.dropped_time;
    let timer = io.out.set_kernel_timer(delay, move |io| expire(io, key, dropped_before));
    let seat = io.scopes.rooms.seat_mut(key);
    seat.deadline = Some(deadline);
    seat.timer = Some(timer);
}

pub(super) fn free(io: &mut Io<'_>, key: SeatKey, reason: LeaveReason) {
    cancel_timer(io, key);
    let session = remove_member(io, key);
    let seat = io.scopes.rooms.remove_seat(key);
    let had_joined = seat.state != SeatState::Reserved;
    seat.post(&mut io.out, SeatChange::Left { session, had_joined, reason });

    let is_empty = io.scopes.rooms.get_open(key.room).is_ok_and(|seating| seating.seats.is_empty());
    if is_empty && !key.kind.keep_empty {
        // Once `Left` has been heard, since its listeners may fill the room again.
        io.out.outbox.defer(move |turn| end_if_empty(&mut Io::new(turn), key.room));
    }
}

pub(super) fn end_if_empty(io: &mut Io<'_>, room: ScopeId) {
    if io.scopes.rooms.get(room).is_ok_and(|seating| seating.seats.is_empty()) {
        io.end_scope(room);
    }
}

pub(super) fn cancel_unused_timer(io: &mut Io<'_>, room: ScopeId) {
    let Ok(seating) = io.scopes.rooms.get_mut(room) else { return };
    if let Some(timer) = seating.unused_timer.take() {
        io.cancel(timer);
    }
}

/// Keeps a seat for its player's next session.
fn hold(io: &mut Io<'_>, key: SeatKey) {
    remove_member(io, key);
    mark_away(io, key);
    let full_hold = io.now().saturating_add(key.kind.hold);
    let deadline = io.scopes.rooms.seat_mut(key).deadline.unwrap_or(full_hold);
    wait_until(io, key, deadline);
}

/// Starts the hold of a player who was present.
fn mark_away(io: &mut Io<'_>, key: SeatKey) {
    let deadline = io.now().saturating_add(key.kind.hold);
    let seat = io.scopes.rooms.seat_mut(key);
    if seat.state == SeatState::Present {
        seat.state = SeatState::Away;
        seat.deadline = Some(deadline);
        seat.post(&mut io.out, SeatChange::Away);
    }
}

fn expire(io: &mut Io<'_>, key: SeatKey, dropped_before: Duration) {
    // Nobody could come back while the server stood still.
    let dropped = io.scopes.rooms.dropped_time - dropped_before;
    if !dropped.is_zero() {
        let deadline = io.now().saturating_add(dropped.min(key.kind.hold));
        return wait_until(io, key, deadline);
    }
    let seat = io.scopes.rooms.seat_mut(key);
    seat.timer = None;
    // That session is loading. It will take the seat, or its end will bring the seat back here.
    if io.sessions.of_player(&seat.player).is_some() {
        return;
    }
    let reason = match seat.state {
        SeatState::Reserved => LeaveReason::ReservationExpired,
        SeatState::Present | SeatState::Away => LeaveReason::HoldExpired,
    };
    free(io, key, reason);
}

fn remove_member(io: &mut Io<'_>, key: SeatKey) -> Option<SessionId> {
    let session = io.scopes.rooms.take_session(key)?;
    io.scopes.remove_member(key.room, session);
    Some(session)
}

fn cancel_timer(io: &mut Io<'_>, key: SeatKey) {
    if let Some(timer) = io.scopes.rooms.seat_mut(key).timer.take() {
        io.cancel(timer);
    }
}
