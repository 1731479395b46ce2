//! The plans that publishing by name has found, so that the next publish needs one lookup.
//!
//! They are kept apart from the names' nodes, which are large. Among many names, a publish then touches little memory.

use crate::name_map::{NameMap, same};
use crate::routes::NamedCall;
use crate::{Plan, name};

const RECENT_NAMES: usize = 64;

/// What publishing any type under one name runs. It exists only if no typed listener or milestone has the name.
pub(crate) struct NamePlan<H> {
    pub(crate) plan: Plan<NamedCall<H>>,
    /// Whether no listener is bound to a scope, and no mark waits for its first mistake.
    pub(crate) is_ready: bool,
}

impl<H> NamePlan<H> {
    pub(crate) fn new(plan: Plan<NamedCall<H>>, is_watched: bool) -> Self {
        let is_ready = !is_watched && plan.iter().all(|listener| listener.wire.terms.scope.is_none());
        Self { plan, is_ready }
    }
}

struct Recent<H> {
    name: String,
    plan: Option<NamePlan<H>>,
}

pub(crate) struct NameCache<H> {
    /// Names that have a node.
    known: NameMap<NamePlan<H>>,
    /// Lately published names that have none. There is no end of those, so each takes one of a few slots.
    recent: Vec<Recent<H>>,
}

impl<H> Default for NameCache<H> {
    fn default() -> Self {
        Self { known: NameMap::default(), recent: Vec::new() }
    }
}

impl<H> NameCache<H> {
    #[inline(always)]
    pub(crate) fn get(&self, name: &str) -> Option<&NamePlan<H>> {
        let hash = self.known.hash(name);
        if let Some(plan) = self.known.get_hashed(hash, name) {
            return Some(plan);
        }
        let recent = self.recent.get(slot_of(hash))?;
        recent.plan.as_ref().filter(|_| same(&recent.name, name))
    }

    /// Keeps the plan of a name that has a node, until it is forgotten.
    pub(crate) fn keep(&mut self, name: &str, plan: NamePlan<H>) {
        self.known.insert(name, plan);
    }

    /// Keeps the plan of a name that has no node, until another takes its slot.
    pub(crate) fn keep_for_now(&mut self, name: &str, plan: NamePlan<H>) {
        let blank = || Recent { name: String::with_capacity(name::MAX_BYTES), plan: None };
        self.recent.resize_with(RECENT_NAMES, blank);
        let recent = &mut self.recent[slot_of(self.known.hash(name))];
        name.clone_into(&mut recent.name);
        recent.plan = Some(plan);
    }

    pub(crate) fn forget(&mut self, name: &str) {
        self.known.remove(name);
        if let Some(recent) = self.recent.get_mut(slot_of(self.known.hash(name)))
            && recent.name == name
        {
            recent.plan = None;
        }
    }

    /// Forgets the names of a family that have no node.
    pub(crate) fn forget_recent(&mut self, stem: &str) {
        for recent in &mut self.recent {
            if recent.name.starts_with(stem) {
                recent.plan = None;
            }
        }
    }
}

#[inline(always)]
fn slot_of(hash: u64) -> usize {
    hash as usize % RECENT_NAMES
}
