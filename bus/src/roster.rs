//! The sorted list of listeners that the Bus, Signals, Sig and Hooks all keep.
//!
//! A [`Roster`] is a tree, so joining and leaving cost little however long it is. Dispatch walks a [`Plan`]: a flat
//! copy, made on first use after a change. A publish holds its plan while it runs, so a listener added meanwhile
//! first hears the next one.

use std::collections::hash_map::Entry;
use std::ops::Bound::{Included, Unbounded};
use std::rc::Rc;

use foldhash::HashMap;

use crate::members::Members;
use crate::wire::Rank;
use crate::{Owner, Priority, ScopeId, Selection, Wire};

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
    /// The part of `global` that every sender shares. It is dropped with that.
    pub(crate) any_sender: Option<Plan<C>>,
    pub(crate) scoped: HashMap<ScopeId, Plan<C>>,
}

impl<C> Default for Plans<C> {
    fn default() -> Self {
        Self { all: None, global: None, any_sender: None, scoped: HashMap::default() }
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
            (Audience::Bound(None), Some(plan)) => self.global = Some(plan),
            (Audience::Bound(None), None) => {
                self.global = None;
                self.any_sender = None;
            }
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

const FIRST_RANK: Rank = (false, std::cmp::Reverse(Priority(i32::MAX)), 0);
const LAST_RANK: Rank = (true, std::cmp::Reverse(Priority(i32::MIN)), u64::MAX);

/// The scope that a listener is bound to, or else its session.
fn binding_of(wire: &Wire) -> Option<Owner> {
    wire.terms.scope.map(ScopeId::owner).or(wire.terms.session)
}

/// The listeners of one thing.
pub struct Roster<C> {
    listeners: Members<C>,
    /// How many listeners each scope and session has, so that one with none costs no search of the tree.
    bound: HashMap<Owner, usize>,
    plans: Plans<C>,
}

impl<C> Default for Roster<C> {
    fn default() -> Self {
        Self { listeners: Members::default(), bound: HashMap::default(), plans: Plans::default() }
    }
}

impl<C: Clone> Roster<C> {
    /// Adds a listener.
    pub fn add(&mut self, wire: Rc<Wire>, call: C) {
        self.forget_plans(&wire);
        if let Some(owner) = binding_of(&wire) {
            *self.bound.entry(owner).or_default() += 1;
        }
        self.listeners.insert(Listener { wire, call });
    }

    /// Removes a listener.
    pub fn remove(&mut self, wire: &Wire) {
        self.forget_plans(wire);
        if self.listeners.remove(wire).is_none() {
            return;
        }
        if let Some(owner) = binding_of(wire)
            && let Entry::Occupied(mut count) = self.bound.entry(owner)
        {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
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

    /// Every listener, if [`plan`](Self::plan) has been called since the last change.
    #[inline(always)]
    pub fn ready_plan(&self) -> Option<Plan<C>> {
        self.plans.all.clone()
    }

    /// Makes [`ready_plan`](Self::ready_plan) give `None`, as a change does.
    pub fn forget_plan(&mut self) {
        self.plans.all = None;
    }

    /// Those who hear something about `scope`: the listeners that every scope shares, and its own if it has any.
    #[inline]
    pub fn plans_for(&mut self, scope: Option<ScopeId>) -> (Plan<C>, Option<Plan<C>>) {
        let Some(scope) = scope else { return (self.plan(), None) };
        let own = self.scope_plan(scope);
        (self.plan_for(Audience::Bound(None)), own)
    }

    /// Those who hear something that `session` sent: the listeners that are bound to no other session, and to no
    /// scope but one of `scopes`.
    #[inline]
    pub fn select(&mut self, session: Owner, scopes: impl Iterator<Item = ScopeId>) -> Selection<C> {
        let shared = match &self.plans.any_sender {
            Some(plan) => plan.clone(),
            None => self.make_plan_for_any_sender(),
        };
        let mut selection = Selection::new(session, shared);
        if self.bound.is_empty() {
            return selection;
        }
        if let Some(plan) = self.session_plan(session) {
            selection.add(plan);
        }
        for scope in scopes {
            if let Some(plan) = self.scope_plan(scope) {
                selection.add(plan);
            }
        }
        selection
    }

    pub(crate) fn members(&self, audience: Audience) -> impl Iterator<Item = &Listener<C>> {
        let start = match audience {
            Audience::All => Unbounded,
            Audience::Bound(scope) => Included((scope, None, FIRST_RANK)),
        };
        let belongs = move |wire: &Wire| audience == Audience::All || audience == Audience::Bound(wire.terms.scope);
        self.listeners.range((start, Unbounded)).take_while(move |listener| belongs(&listener.wire))
    }

    /// The listeners with no scope that are bound to this session, or to none.
    pub(crate) fn unscoped(&self, session: Option<Owner>) -> impl Iterator<Item = &Listener<C>> {
        self.listeners.range((None, session, FIRST_RANK)..=(None, session, LAST_RANK))
    }

    /// The listeners with no scope that are bound to `session`, if there are any.
    #[inline]
    pub(crate) fn session_plan(&self, session: Owner) -> Option<Plan<C>> {
        if !self.bound.contains_key(&session) {
            return None;
        }
        Some(self.unscoped(Some(session)).cloned().collect())
    }

    /// An empty plan is not kept, since nothing would clear it when the scope ends.
    #[inline]
    fn scope_plan(&mut self, scope: ScopeId) -> Option<Plan<C>> {
        let audience = Audience::Bound(Some(scope));
        let plan = self.plans.get(audience);
        if plan.is_none() && self.bound.contains_key(&scope.owner()) {
            return Some(self.make_plan(audience));
        }
        plan
    }

    #[cold]
    fn make_plan_for_any_sender(&mut self) -> Plan<C> {
        let plan = plan_of(self.unscoped(None).cloned());
        self.plans.any_sender = Some(plan.clone());
        plan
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
