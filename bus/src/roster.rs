//! The sorted list of listeners that the Bus, Signals, Sig and Hooks all keep.
//!
//! A [`Roster`] is a tree, so joining and leaving cost little however long it is. Dispatch walks a [`Plan`]: a flat
//! copy, made on first use after a change. A publish holds its plan while it runs, so a listener added meanwhile
//! first hears the next one.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::rc::Rc;

use foldhash::HashMap;

use crate::wire::Rank;
use crate::{Priority, ScopeId, Wire};

/// A wire and the closure behind it.
#[derive(Clone)]
pub struct Listener<C> {
    /// Its terms and state.
    pub wire: Rc<Wire>,
    /// What to call.
    pub call: C,
}

/// Listeners in running order.
pub type Plan<C> = Rc<[Listener<C>]>;

/// Which listeners a plan holds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Audience {
    /// Everyone, for a fact that names no scope.
    All,
    /// Those bound to this scope, or those bound to none. A scoped fact runs one of each.
    Bound(Option<ScopeId>),
}

impl Audience {
    /// The plans that go stale when `wire` comes or goes.
    pub(crate) fn including(wire: &Wire) -> [Self; 2] {
        [Self::All, Self::Bound(wire.terms.scope)]
    }
}

pub(crate) struct Plans<C> {
    pub(crate) all: Option<Plan<C>>,
    global: Option<Plan<C>>,
    scoped: HashMap<ScopeId, Plan<C>>,
}

impl<C> Default for Plans<C> {
    fn default() -> Self {
        Self { all: None, global: None, scoped: HashMap::default() }
    }
}

impl<C> Plans<C> {
    #[inline(always)]
    pub(crate) fn get(&self, audience: Audience) -> Option<Plan<C>> {
        match audience {
            Audience::All => self.all.clone(),
            Audience::Bound(None) => self.global.clone(),
            Audience::Bound(Some(scope)) => self.scoped.get(&scope).cloned(),
        }
    }

    pub(crate) fn set(&mut self, audience: Audience, plan: Option<Plan<C>>) {
        match (audience, plan) {
            (Audience::All, plan) => self.all = plan,
            (Audience::Bound(None), plan) => self.global = plan,
            (Audience::Bound(Some(scope)), Some(plan)) => {
                self.scoped.insert(scope, plan);
            }
            (Audience::Bound(Some(scope)), None) => {
                self.scoped.remove(&scope);
            }
        }
    }
}

pub(crate) fn plan_of<C>(listeners: impl Iterator<Item = Listener<C>>) -> Plan<C> {
    let mut listeners: Vec<_> = listeners.collect();
    listeners.sort_by_key(|listener| listener.wire.rank());
    listeners.into()
}

/// Walks two plans as one.
#[inline(always)]
pub fn in_order<'a, C>(shared: &'a Plan<C>, own: Option<&'a Plan<C>>) -> impl Iterator<Item = &'a Listener<C>> {
    let mut a = &shared[..];
    let mut b = own.map_or(&[][..], |own| own);
    std::iter::from_fn(move || match (a.first(), b.first()) {
        (Some(first), Some(second)) if first.wire.rank() < second.wire.rank() => a.split_off_first(),
        (_, Some(_)) => b.split_off_first(),
        (_, None) => a.split_off_first(),
    })
}

/// The listeners of one thing.
pub struct Roster<C> {
    listeners: BTreeMap<(Option<ScopeId>, Rank), Listener<C>>,
    plans: Plans<C>,
}

impl<C> Default for Roster<C> {
    fn default() -> Self {
        Self { listeners: BTreeMap::new(), plans: Plans::default() }
    }
}

impl<C: Clone> Roster<C> {
    /// Adds a listener.
    pub fn add(&mut self, wire: Rc<Wire>, call: C) {
        self.forget_plans(&wire);
        self.listeners.insert((wire.terms.scope, wire.rank()), Listener { wire, call });
    }

    /// Removes a listener.
    pub fn remove(&mut self, wire: &Wire) {
        self.forget_plans(wire);
        self.listeners.remove(&(wire.terms.scope, wire.rank()));
    }

    /// Whether nobody listens.
    pub fn is_empty(&self) -> bool {
        self.listeners.is_empty()
    }

    /// Every listener.
    #[inline(always)]
    pub fn plan(&mut self) -> Plan<C> {
        self.ready_plan().unwrap_or_else(|| self.make_plan(Audience::All))
    }

    #[inline(always)]
    pub(crate) fn ready_plan(&self) -> Option<Plan<C>> {
        self.plans.all.clone()
    }

    /// Those who hear something about `scope`: the listeners that every scope shares, and its own if it has any.
    #[inline]
    pub fn plans_for(&mut self, scope: Option<ScopeId>) -> (Plan<C>, Option<Plan<C>>) {
        let Some(scope) = scope else { return (self.plan(), None) };
        let audience = Audience::Bound(Some(scope));
        let mut own = self.plans.get(audience);
        // An empty plan is not kept, since nothing would clear it when the scope ends.
        if own.is_none() && self.members(audience).next().is_some() {
            own = Some(self.make_plan(audience));
        }
        (self.plan_for(Audience::Bound(None)), own)
    }

    pub(crate) fn members(&self, audience: Audience) -> impl Iterator<Item = &Listener<C>> {
        let first = (false, std::cmp::Reverse(Priority(i32::MAX)), 0);
        let last = (true, std::cmp::Reverse(Priority(i32::MIN)), u64::MAX);
        let range = match audience {
            Audience::All => (Unbounded, Unbounded),
            Audience::Bound(scope) => (Included((scope, first)), Excluded((scope, last))),
        };
        self.listeners.range(range).map(|(_, listener)| listener)
    }

    #[inline]
    fn plan_for(&mut self, audience: Audience) -> Plan<C> {
        self.plans.get(audience).unwrap_or_else(|| self.make_plan(audience))
    }

    #[cold]
    fn make_plan(&mut self, audience: Audience) -> Plan<C> {
        let plan = plan_of(self.members(audience).cloned());
        self.plans.set(audience, Some(plan.clone()));
        plan
    }

    fn forget_plans(&mut self, wire: &Wire) {
        for audience in Audience::including(wire) {
            self.plans.set(audience, None);
        }
    }
}
