//! What a game's handlers can do.

use playkernel::{Io, PlayerId, SessionError, SessionId};

use crate::state::{State, with_state};
use crate::{InviteCode, MatchError, TicketEnd};

/// Matchmaking's verbs on [`Io`]. Each posts a [`Status`](crate::Status) for the players whom it concerns.
pub trait Matchmake {
    /// Puts a player in a mode's queue. If they lead a party, all of it is queued on one ticket, with this rating.
    ///
    /// ```
    /// use playkernel::prelude::*;
    /// use playkernel_matchmaking::prelude::*;
    ///
    /// fn find_a_duel(io: &mut Io, session: SessionId, rating: i32) -> ServiceResult {
    ///     io.queue(session, "duel", rating).or_else(MatchError::deny)
    /// }
    /// ```
    ///
    /// # Errors
    ///
    /// They are in a queue or a match already, they are in a party that they do not lead or that is too large, there is
    /// no such mode, or the server is full or closing.
    fn queue(&mut self, session: SessionId, mode: &str, rating: i32) -> Result<(), MatchError>;

    /// Takes a player's ticket out of its queue, if they have one. Any member may cancel a party's.
    ///
    /// If servers are already agreeing on its match, it may be too late. [`TicketEnded`](crate::TicketEnded) says which.
    ///
    /// ```
    /// # use playkernel::prelude::*;
    /// # use playkernel::rooms::*;
    /// # use playkernel_matchmaking::prelude::*;
    /// # #[derive(Room)]
    /// # #[room("Raid", seats = 4)]
    /// # struct Raid;
    /// # let mut game = TestKernel::of(Matchmaking::default().mode(Mode::new("raid", 2..=4, |_, _| Raid)))?;
    /// # let red = game.start_session("red")?;
    /// game.probe(|cx| cx.io().queue(red, "raid", 1500))?;
    /// game.probe(|cx| cx.io().leave_queue(red))?;
    /// assert_eq!(game.count::<TicketEnded>(), 1);
    /// # Ok::<(), ServiceError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The session has ended.
    fn leave_queue(&mut self, session: SessionId) -> Result<(), MatchError>;

    /// Makes a party that this player leads, and gives its invite code. It ends any ticket of theirs.
    ///
    /// ```
    /// # use playkernel::prelude::*;
    /// # use playkernel::rooms::*;
    /// # use playkernel_matchmaking::prelude::*;
    /// # #[derive(Room)]
    /// # #[room("Raid", seats = 4)]
    /// # struct Raid;
    /// # let mut game = TestKernel::of(Matchmaking::default().mode(Mode::new("raid", 2..=4, |_, _| Raid)))?;
    /// # let red = game.start_session("red")?;
    /// let code = game.probe(|cx| cx.io().create_party(red))?;
    /// println!("give your friends this code: {code}");
    /// assert!(game.scopes().room_of::<Party>(red).is_some());
    /// # Ok::<(), ServiceError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// They are in a party already, or the server has too many.
    fn create_party(&mut self, session: SessionId) -> Result<InviteCode, MatchError>;

    /// Asks to join the party that has this code, as the player typed it. It ends any ticket of theirs, and the party's.
    ///
    /// Either they are seated, on whichever server has the party, or [`JoinFailed`](crate::JoinFailed) is posted.
    ///
    /// ```
    /// # use playkernel::prelude::*;
    /// # use playkernel::rooms::*;
    /// # use playkernel_matchmaking::prelude::*;
    /// # #[derive(Room)]
    /// # #[room("Raid", seats = 4)]
    /// # struct Raid;
    /// # let mut game = TestKernel::of(Matchmaking::default().mode(Mode::new("raid", 2..=4, |_, _| Raid)))?;
    /// # let red = game.start_session("red")?;
    /// # let blue = game.start_session("blue")?;
    /// let code = game.probe(|cx| cx.io().create_party(red))?;
    /// game.probe(|cx| cx.io().join_party(blue, &code.to_string()))?;
    /// assert_eq!(game.scopes().room_of::<Party>(blue), game.scopes().room_of::<Party>(red));
    /// # Ok::<(), ServiceError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// They are in a party already, the text is no code, or they have tried five wrong codes in the last minute.
    fn join_party(&mut self, session: SessionId, code: &str) -> Result<(), MatchError>;

    /// Takes a player out of their party, which ends its ticket. If they led it, another member does.
    ///
    /// # Errors
    ///
    /// They are in none, or servers are agreeing on its match.
    fn leave_party(&mut self, session: SessionId) -> Result<(), MatchError>;

    /// Has a leader remove a member. The party gets a new code, so that they cannot walk back in.
    ///
    /// # Errors
    ///
    /// The session does not lead that player's party, or servers are agreeing on its match.
    fn remove_from_party(&mut self, leader: SessionId, member: &PlayerId) -> Result<(), MatchError>;
}

impl Matchmake for Io<'_> {
    fn queue(&mut self, session: SessionId, mode: &str, rating: i32) -> Result<(), MatchError> {
        for_player(self, session, |state, io, player| state.queue(io, player, mode, rating))
    }

    fn leave_queue(&mut self, session: SessionId) -> Result<(), MatchError> {
        for_player(self, session, |state, io, player| {
            state.end_ticket_of(io, player, TicketEnd::Cancelled);
            Ok(())
        })
    }

    fn create_party(&mut self, session: SessionId) -> Result<InviteCode, MatchError> {
        for_player(self, session, |state, io, player| state.create_party(io, session, player))
    }

    fn join_party(&mut self, session: SessionId, code: &str) -> Result<(), MatchError> {
        for_player(self, session, |state, io, player| state.join_party(io, player, code))
    }

    fn leave_party(&mut self, session: SessionId) -> Result<(), MatchError> {
        for_player(self, session, |state, io, player| state.remove_member(io, player, player))
    }

    fn remove_from_party(&mut self, leader: SessionId, member: &PlayerId) -> Result<(), MatchError> {
        for_player(self, leader, |state, io, player| state.remove_member(io, player, member))
    }
}

fn for_player<T>(
    io: &mut Io<'_>,
    session: SessionId,
    work: impl FnOnce(&mut State, &mut Io<'_>, &PlayerId) -> Result<T, MatchError>,
) -> Result<T, MatchError> {
    let player = io.sessions.player(session)?.clone();
    if io.sessions.of_player(&player) != Some(session) {
        return Err(SessionError::NoSuchSession(session).into());
    }
    with_state(io, |state, io| work(state, io, &player))?
}
