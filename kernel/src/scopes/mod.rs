//! Scopes: a match, a party or a run, with its own data, members and listeners.

mod departures;

use std::collections::BTreeSet;

use playkernel_bus::OwnerMap;

pub(crate) use departures::{Departures, post_remote};

use crate::ext::Journals;
use crate::host::Turn;
use crate::rooms::{self, RoomIds, Rooms};
use crate::{Data, Io, ScopeId, SessionError, SessionId, Signal};

const ON_END: &str = "Scope.on_end";

/// Why something could not be done with a scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ScopeError {
    /// The id is stale or foreign.
    #[error("scope {0} has ended, or is another kernel's; check `scopes.contains` if that can happen here")]
    NoSuchScope(ScopeId),
    /// The would-be member is not live.
    #[error(transparent)]
    Session(#[from] SessionError),
    /// A room's members are the players who have its seats.
    #[error("scope {0} is a room, so `join` would get round its seats; use `io.seat` or `io.reserve`")]
    IsRoom(ScopeId),
    /// The kernel is shutting down.
    #[error("no scope can be created once the shutdown has begun")]
    Closing,
    /// The turn has used up its posts.
    #[error("this turn has posted all the facts that it may; create the scope in another turn")]
    TurnOverflow,
}

struct Scope {
    data: Data,
    members: BTreeSet<SessionId>,
    /// Who was in a room as it began to close. They get what is posted about that.
    last_members: Vec<SessionId>,
    on_end: Signal<ScopeId>,
    ending: bool,
}

/// The live scopes. One that is ending stays here until its `on_end` has been heard.
#[derive(Default)]
pub struct Scopes {
    live: OwnerMap<Scope>,
    /// The scopes of each live session.
    memberships: OwnerMap<BTreeSet<ScopeId>>,
    server: Data,
    /// Set once the shutdown has begun.
    pub(crate) is_closed: bool,
    pub(crate) departures: Departures,
    pub(crate) journals: Journals,
    pub(crate) rooms: Rooms,
}

impl Scopes {
    /// The scope's `T`, which starts as its default.
    pub fn get<T: Default + 'static>(&mut self, scope: ScopeId) -> Result<&mut T, ScopeError> {
        Ok(self.data_mut(scope)?.get())
    }

    /// All of a scope's data, to read.
    pub fn data(&self, scope: ScopeId) -> Result<&Data, ScopeError> {
        Ok(&self.scope(scope)?.data)
    }

    /// All of a scope's data, for types with no default.
    pub fn data_mut(&mut self, scope: ScopeId) -> Result<&mut Data, ScopeError> {
        Ok(&mut self.live.get_mut(scope.owner()).ok_or(ScopeError::NoSuchScope(scope))?.data)
    }

    /// The data of the whole server, for infrastructure whose verbs must work from a method handler.
    pub fn server_data(&mut self) -> &mut Data {
        &mut self.server
    }

    /// Makes a session a member, until it leaves or either ends. Returns false if it already was one.
    ///
    /// ```
    /// # use playkernel::prelude::*;
    /// # let mut game = TestKernel::boot(Kernel::builder())?;
    /// let red = game.start_session("red")?;
    /// let channel = game.create_scope()?;
    /// assert!(game.scopes().join(channel, red)?);
    /// assert!(!game.scopes().join(channel, red)?, "red is a member already");
    /// # Ok::<(), ServiceError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The scope or the session has ended, or the scope is a room, which takes players through [`Io::seat`].
    pub fn join(&mut self, scope: ScopeId, session: SessionId) -> Result<bool, ScopeError> {
        if self.rooms.contains(scope) {
            return Err(ScopeError::IsRoom(scope));
        }
        self.add_member(scope, session)
    }

    /// Takes a member out. Returns false if it was not one.
    ///
    /// Its client still gets the scope's facts that were posted before this, such as a goodbye.
    ///
    /// # Panics
    ///
    /// The scope is a room, whose players leave through [`Io::unseat`]. In a handler, that is a fault.
    #[track_caller]
    pub fn leave(&mut self, scope: ScopeId, session: SessionId) -> bool {
        assert!(
            !self.rooms.contains(scope),
            "this scope is a room, and `leave` would not free the seat; use `io.unseat`"
        );
        self.remove_member(scope, session)
    }

    /// The members of a scope.
    pub fn members(&self, scope: ScopeId) -> Result<&BTreeSet<SessionId>, ScopeError> {
        Ok(&self.scope(scope)?.members)
    }

    /// For a net bridge that is handed a scope's fact: the members, and those who have left since it was posted.
    ///
    /// While a room closes, it also gives those who were in it to the end.
    pub fn recipients(&self, scope: ScopeId) -> Result<impl Iterator<Item = SessionId>, ScopeError> {
        let Scope { members, last_members, .. } = self.scope(scope)?;
        let mut leavers = self.departures.since_post(scope);
        leavers.extend(last_members);
        leavers.sort_unstable();
        leavers.dedup();
        leavers.retain(|leaver| !members.contains(leaver));
        Ok(members.iter().copied().chain(leavers))
    }

    /// The scopes that a session is a member of.
    pub fn of_session(&self, session: SessionId) -> Result<&BTreeSet<ScopeId>, SessionError> {
        self.memberships.get(session.owner()).ok_or(SessionError::NoSuchSession(session))
    }

    /// The Signal that the scope emits as it ends, while its data and members are still there.
    pub fn on_end(&self, scope: ScopeId) -> Result<Signal<ScopeId>, ScopeError> {
        Ok(self.scope(scope)?.on_end.clone())
    }

    /// Every scope, in an order that is the same on each run.
    pub fn ids(&self) -> impl Iterator<Item = ScopeId> {
        self.live.iter().map(|(owner, _)| ScopeId::new(owner))
    }

    /// How many scopes are live.
    pub fn len(&self) -> usize {
        self.live.len()
    }

    /// Whether no scope is live.
    pub fn is_empty(&self) -> bool {
        self.live.is_empty()
    }

    /// Whether the scope is live.
    pub fn contains(&self, scope: ScopeId) -> bool {
        self.scope(scope).is_ok()
    }

    /// The scopes of a session, or none if it has ended.
    #[inline]
    pub(crate) fn memberships(&self, session: SessionId) -> impl Iterator<Item = ScopeId> {
        self.memberships.get(session.owner()).into_iter().flatten().copied()
    }

    pub(crate) fn add_member(&mut self, scope: ScopeId, session: SessionId) -> Result<bool, ScopeError> {
        let members = &mut self.live.get_mut(scope.owner()).ok_or(ScopeError::NoSuchScope(scope))?.members;
        self.memberships.get_mut(session.owner()).ok_or(SessionError::NoSuchSession(session))?.insert(scope);
        let is_new = members.insert(session);
        if is_new {
            self.journals.record_join(scope, session);
        }
        Ok(is_new)
    }

    pub(crate) fn remove_member(&mut self, scope: ScopeId, session: SessionId) -> bool {
        if self.memberships.get_mut(session.owner()).is_some_and(|scopes| scopes.remove(&scope)) {
            self.journals.record_leave(session);
        }
        let Some(live) = self.live.get_mut(scope.owner()) else { return false };
        let was_member = live.members.remove(&session);
        if was_member {
            self.departures.record(scope, session);
        }
        was_member
    }

    pub(crate) fn keep_last_members(&mut self, room: ScopeId) {
        if let Some(scope) = self.live.get_mut(room.owner()) {
            scope.last_members = scope.members.iter().copied().collect();
        }
    }

    pub(crate) fn admit(&mut self, session: SessionId) {
        self.memberships.insert(session.owner(), BTreeSet::new());
    }

    pub(crate) fn dismiss(&mut self, session: SessionId) {
        for scope in self.memberships.remove(session.owner()).unwrap_or_default() {
            self.remove_member(scope, session);
        }
    }

    fn scope(&self, scope: ScopeId) -> Result<&Scope, ScopeError> {
        self.live.get(scope.owner()).ok_or(ScopeError::NoSuchScope(scope))
    }
}

impl Io<'_> {
    /// Makes a scope. It lasts until [`end_scope`](Self::end_scope) or the shutdown.
    pub fn create_scope(&mut self) -> Result<ScopeId, ScopeError> {
        if self.scopes.is_closed {
            return Err(ScopeError::Closing);
        }
        // Counted, or scopes that end by creating scopes would keep a turn from ending.
        if !self.out.outbox.spend(ON_END) {
            return Err(ScopeError::TurnOverflow);
        }
        let owner = self.out.outbox.hub().new_owner(None);
        let scope = Scope {
            data: Data::default(),
            members: BTreeSet::new(),
            last_members: Vec::new(),
            on_end: Signal::new(ON_END),
            ending: false,
        };
        self.scopes.live.insert(owner, scope);
        Ok(ScopeId::new(owner))
    }

    /// Ends a scope or a room at the end of the turn. Its members' sessions go on.
    ///
    /// Returns false if it is over or ending.
    pub fn end_scope(&mut self, scope: ScopeId) -> bool {
        let Some(live) = self.scopes.live.get_mut(scope.owner()).filter(|live| !live.ending) else { return false };
        live.ending = true;
        let on_end = live.on_end.clone();
        self.scopes.rooms.begin_ending(scope);
        // Each step is deferred apart, so that the facts it posts still find the scope.
        self.out.outbox.defer(move |turn| {
            turn.emit(&on_end, &scope);
            turn.outbox().defer_first(move |turn| remove(turn, scope));
            if turn.host().scopes.rooms.contains(scope) {
                turn.outbox().defer_first(move |turn| rooms::flow::close(&mut Io::new(turn), scope));
            }
        });
        true
    }
}

fn remove(turn: &mut Turn<'_>, scope: ScopeId) {
    crate::host::end_owner(turn, scope.owner());
    turn.host().scopes.rooms.remove(scope);
    turn.hub().extension_or_default::<RoomIds>().0.remove(scope.owner());
    let Some(Scope { data, members, on_end, .. }) = turn.host().scopes.live.remove(scope.owner()) else { return };
    for member in members {
        turn.host().scopes.remove_member(scope, member);
    }
    data.discard(turn, ON_END);
    drop(on_end);
    turn.hub().sweep_orphans();
}
