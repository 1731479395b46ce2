//! The live sessions and their data. `flow` starts and ends them.

mod flow;
mod player;
mod player_map;
mod presence;

use playkernel_bus::OwnerMap;
use playkernel_milestones::Milestones;

pub use flow::JoinError;
pub(crate) use flow::start;
pub use player::PlayerId;
pub use player_map::PlayerMap;
pub(crate) use presence::{check_readiness, set_away};

use crate::data::{Reservation, Reservations};
use crate::replay::Witness;
use crate::{Data, Milestone, SessionId, UtcTime};

const MAX_NAME_BYTES: usize = 100;

/// Why a session's data could not be had.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SessionError {
    /// The id is stale or foreign.
    #[error("session {0} has ended, or is another kernel's; check `sessions.contains` if that can happen here")]
    NoSuchSession(SessionId),
    /// One value was asked for twice at once.
    #[error("both halves of the pair are the same value of session {0}; handle that case before calling `pair`")]
    SameValue(SessionId),
    /// The type is kept somewhere else, as a saved part is.
    #[error("`{type_name}` is not scratch data of a session; {mend}")]
    Reserved {
        /// The type that was asked for.
        type_name: &'static str,
        /// How to reach it.
        mend: &'static str,
    },
}

struct Session {
    player: PlayerId,
    data: Data,
    /// Whether the milestone that made it ready has been published.
    was_ready: bool,
    began: UtcTime,
    /// What the game calls the player, for those who operate it.
    name: Option<Box<str>>,
    is_away: bool,
    ending: bool,
}

/// The live sessions. One that is ending stays here until its `SessionEnd` has been heard.
pub struct Sessions {
    live: OwnerMap<Session>,
    /// Only those not ending.
    by_player: PlayerMap<SessionId>,
    limit: usize,
    /// The milestones that a session must reach before its player may act.
    required: Vec<&'static str>,
    reserved: Reservations,
    pub(crate) milestones: Milestones,
    pub(crate) witness: Witness,
}

impl Sessions {
    pub(crate) fn new(limit: usize) -> Self {
        Self {
            live: OwnerMap::default(),
            by_player: PlayerMap::default(),
            limit,
            required: Vec::new(),
            reserved: Reservations::gather(),
            milestones: Milestones::default(),
            witness: Witness::default(),
        }
    }

    /// For infrastructure whose verbs send something out and have no `Cx`, so that a replay can check that.
    pub fn witness(&self) -> &Witness {
        &self.witness
    }

    /// The session's `T`, which starts as its default. It is scratch data: it is not saved, and ends with the session.
    ///
    /// ```
    /// use playkernel::prelude::*;
    ///
    /// #[derive(Default)]
    /// struct Streak(u32);
    ///
    /// let mut game = TestKernel::boot(Kernel::builder())?;
    /// let session = game.start_session("red")?;
    /// game.sessions().get::<Streak>(session)?.0 += 1;
    /// assert_eq!(game.sessions().get::<Streak>(session)?.0, 1);
    /// # Ok::<(), ServiceError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The session has ended, or `T` is [reserved](Self::reserve), as a saved part is.
    #[inline]
    pub fn get<T: Default + 'static>(&mut self, session: SessionId) -> Result<&mut T, SessionError> {
        self.data_mut(session)?.try_get()
    }

    /// Two values at once: two types of one session, or any types of two sessions.
    pub fn pair<A: Default + 'static, B: Default + 'static>(
        &mut self,
        first: SessionId,
        second: SessionId,
    ) -> Result<(&mut A, &mut B), SessionError> {
        if first == second {
            return self.data_mut(first)?.pair()?.ok_or(SessionError::SameValue(first));
        }
        let (first, second) = self.data_pair(first, second)?;
        Ok((first.try_get()?, second.try_get()?))
    }

    /// All of a session's data, to read.
    #[inline]
    pub fn data(&self, session: SessionId) -> Result<&Data, SessionError> {
        Ok(&self.live.get(session.owner()).ok_or(SessionError::NoSuchSession(session))?.data)
    }

    /// All of a session's data, for types with no default.
    #[inline]
    pub fn data_mut(&mut self, session: SessionId) -> Result<&mut Data, SessionError> {
        Ok(&mut self.live.get_mut(session.owner()).ok_or(SessionError::NoSuchSession(session))?.data)
    }

    fn data_pair(&mut self, first: SessionId, second: SessionId) -> Result<(&mut Data, &mut Data), SessionError> {
        self.data(first)?;
        self.data(second)?;
        let (a, b) = self.live.pair_mut(first.owner(), second.owner()).ok_or(SessionError::SameValue(first))?;
        Ok((&mut a.data, &mut b.data))
    }

    /// Every session with its `T`.
    ///
    /// # Panics
    ///
    /// `T` is [reserved](Self::reserve), as a saved part is.
    #[track_caller]
    pub fn each<T: Default + 'static>(&mut self) -> impl Iterator<Item = (SessionId, &mut T)> {
        self.reserved.assert_free::<T>();
        self.live.iter_mut().map(|(owner, session)| (SessionId::new(owner), session.data.get()))
    }

    /// Every session, in an order that is the same on each run.
    pub fn ids(&self) -> impl Iterator<Item = SessionId> {
        self.live.iter().map(|(owner, _)| SessionId::new(owner))
    }

    /// The player whose session this is.
    #[inline]
    pub fn player(&self, session: SessionId) -> Result<&PlayerId, SessionError> {
        Ok(&self.live.get(session.owner()).ok_or(SessionError::NoSuchSession(session))?.player)
    }

    /// When the session began.
    pub fn began(&self, session: SessionId) -> Result<UtcTime, SessionError> {
        Ok(self.live.get(session.owner()).ok_or(SessionError::NoSuchSession(session))?.began)
    }

    /// Says what the game calls a session's player, so that the inspector can show it. It is cut to 100 bytes.
    pub fn set_name(&mut self, session: SessionId, name: &str) -> Result<(), SessionError> {
        let live = self.live.get_mut(session.owner()).ok_or(SessionError::NoSuchSession(session))?;
        live.name = Some(name[..name.floor_char_boundary(MAX_NAME_BYTES)].into());
        Ok(())
    }

    /// The name that was given with [`set_name`](Self::set_name), if the session is live and has one.
    pub fn name(&self, session: SessionId) -> Option<&str> {
        self.live.get(session.owner())?.name.as_deref()
    }

    /// The player's session, unless it is ending.
    #[inline]
    pub fn of_player(&self, player: impl AsRef<str>) -> Option<SessionId> {
        self.by_player.get(player.as_ref()).copied()
    }

    /// The `M` that the session reached, if it has.
    pub fn milestone<M: Milestone>(&self, session: SessionId) -> Option<&M> {
        self.milestones.get(session)
    }

    /// The names of the session's milestones, in the order reached.
    pub fn milestone_names(&self, session: SessionId) -> impl Iterator<Item = &'static str> {
        self.milestones.names(session)
    }

    /// Makes `M` a condition of [`is_ready`](Self::is_ready), for every session. Call it in `start`.
    pub fn require<M: Milestone>(&mut self) {
        self.required.push(M::NAME);
    }

    /// Refuses `T` as scratch data from now on, because infrastructure keeps it. `mend` says how to reach it instead.
    ///
    /// [`get`](Self::get) and [`pair`](Self::pair) then return [`SessionError::Reserved`]. The routes that return no
    /// error panic with the same words, which in a handler is a fault. Any `T` that a session holds is dropped.
    pub fn reserve<T: 'static>(&mut self, mend: &'static str) {
        if self.reserved.check::<T>().is_err() {
            return;
        }
        for (_, session) in self.live.iter_mut() {
            session.data.remove::<T>();
        }
        self.reserved.add(Reservation::of::<T>(mend));
    }

    /// Whether the session has reached every required milestone. A net bridge holds a client's intents until then.
    pub fn is_ready(&self, session: SessionId) -> bool {
        self.contains(session) && self.required.iter().all(|&name| self.milestone_names(session).any(|it| it == name))
    }

    /// The player's session, once the milestone that made it ready is being published, and unless it is ending.
    pub(crate) fn ready_session_of(&self, player: &PlayerId) -> Option<SessionId> {
        self.of_player(player).filter(|session| self.live.get(session.owner()).is_some_and(|live| live.was_ready))
    }

    /// Whether the session's player cannot be reached just now: from `Kernel.SessionAway` until `Kernel.SessionBack`.
    pub fn is_away(&self, session: SessionId) -> bool {
        self.live.get(session.owner()).is_some_and(|live| live.is_away)
    }

    /// Whether the session is live.
    pub fn contains(&self, session: SessionId) -> bool {
        self.data(session).is_ok()
    }

    /// How many sessions are live.
    pub fn len(&self) -> usize {
        self.live.len()
    }

    /// Whether no session is live.
    pub fn is_empty(&self) -> bool {
        self.live.is_empty()
    }
}
