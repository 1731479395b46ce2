//! The record of which live session has reached what.

use std::any::{Any, TypeId};
use std::collections::BTreeMap;
use std::rc::Rc;

use playkernel_bus::OwnerMap;

use crate::{Milestone, SessionId};

struct Reached {
    type_id: TypeId,
    name: &'static str,
    fact: Rc<dyn Any>,
    /// Its place in the replay log, once it has been announced.
    place: Option<u64>,
}

#[derive(Default)]
struct SessionRecord {
    reached: Vec<Reached>,
    leaving: bool,
}

/// The milestones of the live sessions.
#[derive(Default)]
pub struct Milestones {
    sessions: OwnerMap<SessionRecord>,
    log: BTreeMap<(TypeId, u64), SessionId>,
    next_place: u64,
}

impl AsMut<Self> for Milestones {
    fn as_mut(&mut self) -> &mut Self {
        self
    }
}

impl Milestones {
    /// Lets a new session reach milestones.
    pub fn open(&mut self, session: SessionId) {
        self.sessions.insert(session.owner(), SessionRecord::default());
    }

    /// Stops replaying a session's milestones, since its end is being announced. They can still be queried.
    pub fn stop_replaying(&mut self, session: SessionId) {
        if let Some(record) = self.sessions.get_mut(session.owner()) {
            record.leaving = true;
            for reached in &mut record.reached {
                if let Some(place) = reached.place.take() {
                    self.log.remove(&(reached.type_id, place));
                }
            }
        }
    }

    /// Forgets a session, and gives its milestones to the caller to drop.
    pub fn close(&mut self, session: SessionId) -> impl Iterator<Item = (&'static str, Rc<dyn Any>)> + use<> {
        self.stop_replaying(session);
        let reached = self.sessions.remove(session.owner()).into_iter().flat_map(|record| record.reached);
        reached.map(|reached| (reached.name, reached.fact))
    }

    /// The `M` that `session` reached, if it has.
    pub fn get<M: Milestone>(&self, session: SessionId) -> Option<&M> {
        self.find::<M>(session)?.fact.downcast_ref()
    }

    /// The names of what `session` has reached, in order.
    pub fn names(&self, session: SessionId) -> impl Iterator<Item = &'static str> {
        self.sessions.get(session.owner()).into_iter().flat_map(|record| &record.reached).map(|reached| reached.name)
    }

    /// Records a milestone without publishing it. Pass what it returns to [`announce`](crate::announce).
    ///
    /// Gives `None` for a repeat, or for a session that is not live.
    pub fn record<M: Milestone>(&mut self, milestone: M) -> Option<Rc<M>> {
        let session = milestone.session();
        if self.find::<M>(session).is_some() {
            return None;
        }
        let record = self.sessions.get_mut(session.owner())?;
        let fact = Rc::new(milestone);
        record.reached.push(Reached { type_id: TypeId::of::<M>(), name: M::NAME, fact: fact.clone(), place: None });
        Some(fact)
    }

    pub(crate) fn start_replaying(&mut self, type_id: TypeId, session: SessionId) {
        let record = self.sessions.get_mut(session.owner()).filter(|record| !record.leaving);
        if let Some(reached) = record.and_then(|record| record.reached.iter_mut().find(|it| it.type_id == type_id)) {
            reached.place = Some(self.next_place);
            self.log.insert((type_id, self.next_place), session);
            self.next_place += 1;
        }
    }

    /// The first announced `M` at or after `place`.
    pub(crate) fn next<M: Milestone>(&self, place: u64) -> Option<(u64, Rc<M>)> {
        let type_id = TypeId::of::<M>();
        let (&(_, place), &session) = self.log.range((type_id, place)..=(type_id, u64::MAX)).next()?;
        Some((place, self.find::<M>(session)?.fact.clone().downcast().ok()?))
    }

    fn find<M: Milestone>(&self, session: SessionId) -> Option<&Reached> {
        self.sessions.get(session.owner())?.reached.iter().find(|reached| reached.type_id == TypeId::of::<M>())
    }
}
