//! Finds the listeners of a fact, by its type or by its name.
//!
//! A type has a [`Route`], and a name or family that somebody listens to has a [`Node`]. Each keeps the plan that it
//! last ran, matching families included. A change drops only the plans that it touches, and a name that is only
//! published leaves nothing behind but one slot of a fixed cache.

use std::any::{TypeId, type_name};
use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::rc::Rc;

use anymap3::AnyMap;
use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::roster::{Audience, Plans, plan_of};
use crate::{Event, Listener, NameError, Plan, Roster, ScopeId, Topic, Turn, Wire, name};

const RECENT_NAMES: usize = 64;

pub(crate) type TypedCall<H, P> = Rc<dyn Fn(Turn<'_, H>, &P)>;
pub(crate) type NamedCall<H> = Rc<dyn Fn(Turn<'_, H>, &Event<'_>)>;

pub(crate) enum Call<H, P> {
    Typed(TypedCall<H, P>),
    Named(NamedCall<H>),
}

pub(crate) struct Route<H, P> {
    plans: Plans<Call<H, P>>,
    /// Whether an ordinary publish was found to be in order, and nothing has changed since.
    pub(crate) vetted: bool,
    // Kept as values, since publishing by name does not know that `P` is a topic.
    pub(crate) name: &'static str,
    pub(crate) scope_of: fn(&P) -> Option<ScopeId>,
    typed: Roster<TypedCall<H, P>>,
}

impl<H, P> Route<H, P> {
    #[inline(always)]
    pub(crate) fn ready_plan(&self) -> Option<&Plan<Call<H, P>>> {
        self.plans.all.as_ref().filter(|_| self.vetted)
    }
}

/// A type that uses a name.
pub(crate) struct Claim {
    pub(crate) type_id: TypeId,
    pub(crate) type_name: &'static str,
    pub(crate) listeners: usize,
    forget: fn(&mut AnyMap, Audience),
}

pub(crate) struct Node<H> {
    stem: Rc<str>,
    /// What publishing by name runs.
    plan: Option<Plan<NamedCall<H>>>,
    named: Roster<NamedCall<H>>,
    pub(crate) claims: Vec<Claim>,
    /// Whether it is a milestone's name.
    pub(crate) reserved: bool,
    pub(crate) published_plainly: bool,
}

struct Recent<H> {
    name: String,
    plan: Option<Plan<NamedCall<H>>>,
}

pub(crate) struct Routes<H> {
    by_type: AnyMap,
    hasher: RandomState,
    exact: HashTable<Node<H>>,
    families: HashTable<Node<H>>,
    /// The plans that exist, so that a family finds those it touches without visiting every topic.
    warm: BTreeSet<(Audience, Rc<str>)>,
    /// Lately published names that have no node.
    recent: Vec<Recent<H>>,
    nobody: Plan<NamedCall<H>>,
}

impl<H> Default for Routes<H> {
    fn default() -> Self {
        Self {
            by_type: AnyMap::new(),
            hasher: RandomState::default(),
            exact: HashTable::new(),
            families: HashTable::new(),
            warm: BTreeSet::new(),
            recent: Vec::new(),
            nobody: Plan::default(),
        }
    }
}

impl<H: 'static> Routes<H> {
    #[inline(always)]
    pub(crate) fn route<P: 'static>(&self) -> Option<&Route<H, P>> {
        self.by_type.get()
    }

    pub(crate) fn route_mut<P: 'static>(&mut self) -> &mut Route<H, P> {
        self.by_type.get_mut().expect("a type is opened before its route is used")
    }

    /// Makes the route of `T`, if it has none.
    pub(crate) fn open<T: Topic>(&mut self) {
        const { name::assert_valid(T::NAME) };
        if self.route::<T>().is_some() {
            return;
        }
        let (plans, typed) = (Plans::default(), Roster::default());
        self.by_type.insert(Route::<H, T> { plans, vetted: false, name: T::NAME, scope_of: T::scope, typed });
        let forget = |by_type: &mut AnyMap, audience| {
            if let Some(route) = by_type.get_mut::<Route<H, T>>() {
                route.plans.set(audience, None);
                route.vetted = false;
            }
        };
        let node = self.node_mut(T::NAME);
        node.claims.push(Claim { type_id: TypeId::of::<T>(), type_name: type_name::<T>(), listeners: 0, forget });
        node.reserved |= T::RESERVED;
        self.forget(T::NAME, Audience::All);
    }

    pub(crate) fn add_typed<T: Topic>(&mut self, wire: Rc<Wire>, call: TypedCall<H, T>) {
        self.open::<T>();
        self.claim(T::NAME, TypeId::of::<T>(), &wire).listeners += 1;
        self.route_mut::<T>().typed.add(wire, call);
    }

    pub(crate) fn remove_typed<T: Topic>(&mut self, wire: &Wire) {
        self.claim(T::NAME, TypeId::of::<T>(), wire).listeners -= 1;
        self.route_mut::<T>().typed.remove(wire);
    }

    pub(crate) fn add_named(&mut self, wire: Rc<Wire>, call: NamedCall<H>) {
        self.touch(stem_of(&wire), &wire);
        self.node_mut(stem_of(&wire)).named.add(wire.clone(), call);
    }

    pub(crate) fn remove_named(&mut self, wire: &Wire) {
        let stem = stem_of(wire);
        self.touch(stem, wire);
        let hash = self.hash(stem);
        if let Ok(mut entry) = self.table_mut(stem).find_entry(hash, |node| *node.stem == *stem) {
            entry.get_mut().named.remove(wire);
            if entry.get().named.is_empty() && entry.get().claims.is_empty() {
                entry.remove();
            }
        }
    }

    /// The plan of an opened type.
    #[inline]
    pub(crate) fn typed_plan<P: 'static>(&mut self, audience: Audience) -> Plan<Call<H, P>> {
        self.route_mut().plans.get(audience).unwrap_or_else(|| self.make_typed_plan(audience))
    }

    #[cold]
    fn make_typed_plan<P: 'static>(&mut self, audience: Audience) -> Plan<Call<H, P>> {
        let route = self.route::<P>().expect("a type is opened before its route is used");
        let name = route.name;
        let typed = route.typed.members(audience).map(|it| (&it.wire, Call::Typed(it.call.clone())));
        let named = self.named_members(name, audience).map(|it| (&it.wire, Call::Named(it.call.clone())));
        let plan = plan_of(typed.chain(named).map(|(wire, call)| Listener { wire: wire.clone(), call }));
        self.route_mut().plans.set(audience, Some(plan.clone()));
        self.mark_warm(name, audience);
        plan
    }

    /// The plan for `name`, if it is ready and publishing any type under that name is in order.
    #[inline(always)]
    pub(crate) fn ready_named_plan(&self, name: &str) -> Option<&Plan<NamedCall<H>>> {
        let hash = self.hash(name);
        match self.exact.find(hash, |node| *node.stem == *name) {
            Some(node) => node.plan.as_ref(),
            None => self.recent.get(hash as usize % RECENT_NAMES).filter(|recent| recent.name == name)?.plan.as_ref(),
        }
    }

    /// The named listeners that hear `name`.
    pub(crate) fn named_plan(&mut self, name: &str) -> Result<Plan<NamedCall<H>>, NameError> {
        name::check(name)?;
        if let Some(node) = self.node(name) {
            let contested = node.reserved || node.claims.iter().any(|claim| claim.listeners > 0);
            return Ok(self.node_plan(name, !contested));
        }
        // A name with no node is heard by the same listeners as its narrowest family.
        let family = name::families(name).rev().find(|stem| self.node(stem).is_some());
        let plan = family.map_or(self.nobody.clone(), |stem| self.node_plan(stem, true));
        let blank = || Recent { name: String::with_capacity(name::MAX_BYTES), plan: None };
        self.recent.resize_with(RECENT_NAMES, blank);
        let slot = self.hash(name) as usize % RECENT_NAMES;
        name.clone_into(&mut self.recent[slot].name);
        self.recent[slot].plan = Some(plan.clone());
        Ok(plan)
    }

    pub(crate) fn forget_scope(&mut self, scope: ScopeId) {
        self.forget_family("", Audience::Bound(Some(scope)));
    }

    pub(crate) fn node(&self, stem: &str) -> Option<&Node<H>> {
        let table = if name::is_family(stem) { &self.families } else { &self.exact };
        table.find(self.hash(stem), |node| *node.stem == *stem)
    }

    pub(crate) fn node_mut(&mut self, stem: &str) -> &mut Node<H> {
        let hasher = self.hasher.clone();
        let rehash = |node: &Node<H>| hash_name(&hasher, &node.stem);
        let entry = self.table_mut(stem).entry(hash_name(&hasher, stem), |node| *node.stem == *stem, rehash);
        let (named, claims) = (Roster::default(), Vec::new());
        let new = || Node { stem: stem.into(), plan: None, named, claims, reserved: false, published_plainly: false };
        entry.or_insert_with(new).into_mut()
    }

    /// Drops the plans of one name or family.
    pub(crate) fn forget(&mut self, stem: &str, audience: Audience) {
        let hash = self.hash(stem);
        let table = if name::is_family(stem) { &mut self.families } else { &mut self.exact };
        if let Some(node) = table.find_mut(hash, |node| *node.stem == *stem) {
            node.plan = None;
            node.claims.iter().for_each(|claim| (claim.forget)(&mut self.by_type, audience));
            self.warm.remove(&(audience, node.stem.clone()));
        }
    }

    fn forget_family(&mut self, stem: &str, audience: Audience) {
        if self.warm.last().is_none_or(|(last, _)| *last < audience) {
            return;
        }
        let within = |(warm, name): &&(Audience, Rc<str>)| *warm == audience && name.starts_with(stem);
        let stale: Vec<_> = self.warm.range((audience, stem.into())..).take_while(within).cloned().collect();
        stale.iter().for_each(|(_, name)| self.forget(name, audience));
    }

    /// Drops the plans that `wire` is in, or is about to join.
    fn touch(&mut self, stem: &str, wire: &Wire) {
        if name::is_family(stem) {
            Audience::including(wire).into_iter().for_each(|audience| self.forget_family(stem, audience));
            self.recent.iter_mut().filter(|recent| recent.name.starts_with(stem)).for_each(|recent| recent.plan = None);
        } else {
            Audience::including(wire).into_iter().for_each(|audience| self.forget(stem, audience));
        }
    }

    fn claim(&mut self, name: &str, type_id: TypeId, wire: &Wire) -> &mut Claim {
        self.touch(name, wire);
        let claims = &mut self.node_mut(name).claims;
        claims.iter_mut().find(|claim| claim.type_id == type_id).expect("an opened type has claimed its name")
    }

    fn node_plan(&mut self, stem: &str, keep: bool) -> Plan<NamedCall<H>> {
        if let Some(plan) = self.node(stem).and_then(|node| node.plan.clone()) {
            return plan;
        }
        let plan = plan_of(self.named_members(stem, Audience::All).cloned());
        if keep {
            self.node_mut(stem).plan = Some(plan.clone());
            self.mark_warm(stem, Audience::All);
        }
        plan
    }

    fn named_members<'a>(
        &'a self,
        stem: &'a str,
        audience: Audience,
    ) -> impl Iterator<Item = &'a Listener<NamedCall<H>>> {
        let stems = name::families(stem).chain((!name::is_family(stem)).then_some(stem));
        stems.filter_map(|stem| self.node(stem)).flat_map(move |node| node.named.members(audience))
    }

    fn mark_warm(&mut self, stem: &str, audience: Audience) {
        let stem = self.node_mut(stem).stem.clone();
        self.warm.insert((audience, stem));
    }

    fn table_mut(&mut self, stem: &str) -> &mut HashTable<Node<H>> {
        if name::is_family(stem) { &mut self.families } else { &mut self.exact }
    }

    #[inline(always)]
    fn hash(&self, name: &str) -> u64 {
        hash_name(&self.hasher, name)
    }
}

#[inline(always)]
fn hash_name(hasher: &RandomState, name: &str) -> u64 {
    hasher.hash_one(name)
}

fn stem_of(wire: &Wire) -> &str {
    wire.pattern.strip_suffix('*').unwrap_or(&wire.pattern)
}
