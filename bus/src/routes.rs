//! Finds the listeners of a fact, by its type or by its name.
//!
//! A type has a [`Route`], and a name or family that somebody listens to has a [`Node`]. Each keeps the plan that it
//! last ran, matching families included. A change drops only the plans that it touches, and a name that is only
//! published leaves nothing behind but one slot of a fixed cache.

use std::any::{Any, TypeId, type_name};
use std::cell::Cell;
use std::collections::BTreeSet;
use std::rc::Rc;

use anymap3::AnyMap;
use foldhash::HashMap;

use crate::name_cache::{NameCache, NamePlan};
use crate::name_map::NameMap;
use crate::roster::{Audience, Plans, plan_of};
use crate::route::Route;
use crate::scoped_types::ScopedTypes;
use crate::{Event, Listener, NameError, Owner, Payload, Plan, Roster, ScopeId, Topic, Turn, Wire, name};

pub(crate) type TypedCall<H, P> = Rc<dyn Fn(Turn<'_, H>, &P)>;
pub(crate) type NamedCall<H> = Rc<dyn Fn(Turn<'_, H>, &Event<'_>)>;

/// A type that uses a name.
pub(crate) struct Claim {
    pub(crate) type_id: TypeId,
    pub(crate) type_name: &'static str,
    pub(crate) listeners: usize,
    forget: fn(&mut AnyMap, Audience),
    /// Gives `None` for a payload of another type.
    session_of: fn(&dyn Payload) -> Option<Option<Owner>>,
}

pub(crate) struct Node<H> {
    /// The named listeners that hear it, families included.
    plan: Option<Plan<NamedCall<H>>>,
    pub(crate) named: Roster<NamedCall<H>>,
    pub(crate) claims: Vec<Claim>,
    /// Whether it is a milestone's name.
    pub(crate) reserved: bool,
    pub(crate) published_plainly: bool,
}

impl<H> Default for Node<H> {
    fn default() -> Self {
        Self { plan: None, named: Roster::default(), claims: Vec::new(), reserved: false, published_plainly: false }
    }
}

/// A type that has a route, for code that does not know the type.
struct OpenType {
    name: &'static str,
    uses: fn(&AnyMap) -> u64,
}

pub(crate) struct Routes<H> {
    by_type: AnyMap,
    names: HashMap<TypeId, OpenType>,
    exact: NameMap<Node<H>>,
    families: NameMap<Node<H>>,
    /// The plans that exist, so that a family finds those it touches without visiting every topic.
    cached: BTreeSet<(Audience, Rc<str>)>,
    pub(crate) by_name: NameCache<H>,
    nobody: Plan<NamedCall<H>>,
    scoped_types: ScopedTypes,
}

impl<H> Default for Routes<H> {
    fn default() -> Self {
        Self {
            by_type: AnyMap::new(),
            names: HashMap::default(),
            exact: NameMap::default(),
            families: NameMap::default(),
            cached: BTreeSet::new(),
            by_name: NameCache::default(),
            nobody: Plan::default(),
            scoped_types: ScopedTypes::gather(),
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

    pub(crate) fn name_of(&self, fact: &dyn Payload) -> Option<&'static str> {
        Some(self.names.get(&(fact as &dyn Any).type_id())?.name)
    }

    pub(crate) fn uses(&self) -> Vec<(&'static str, u64)> {
        self.names.values().map(|open| (open.name, (open.uses)(&self.by_type))).collect()
    }

    /// The session that a fact is about, or `None` if it is not of a type with this name.
    pub(crate) fn session_of(&self, name: &str, payload: &dyn Payload) -> Option<Option<Owner>> {
        self.node(name)?.claims.iter().find_map(|claim| (claim.session_of)(payload))
    }

    /// The scope that a payload names, if its type is a topic.
    pub(crate) fn scope_of<P: Payload>(&self, payload: &P) -> Option<ScopeId> {
        match self.route::<P>() {
            Some(route) => (route.scope_of)(payload),
            None => self.scoped_types.scope_of(payload),
        }
    }

    /// Makes the route of `T`, if it has none.
    pub(crate) fn open<T: Topic>(&mut self) {
        const { name::assert_valid(T::NAME) };
        if self.route::<T>().is_some() {
            return;
        }
        // A typed plan holds one kind of call, so that running it needs no branch for each listener.
        let adapt = |named: NamedCall<H>| -> TypedCall<H, T> {
            Rc::new(move |turn, fact| named(turn, &Event { topic: T::NAME, payload: fact, scope: fact.scope() }))
        };
        self.by_type.insert(Route::<H, T> {
            plans: Plans::default(),
            local_plan: None,
            uses: Cell::new(0),
            vetted: false,
            fits_name: false,
            is_local: T::LOCAL,
            name: T::NAME,
            scope_of: T::scope,
            adapt,
            typed: Roster::default(),
        });
        let forget = |by_type: &mut AnyMap, audience| {
            if let Some(route) = by_type.get_mut::<Route<H, T>>() {
                route.plans.set(audience, None);
                route.local_plan = None;
                route.vetted = false;
                route.fits_name = false;
            }
        };
        let uses = |by_type: &AnyMap| by_type.get::<Route<H, T>>().map_or(0, |route| route.uses.get());
        self.names.insert(TypeId::of::<T>(), OpenType { name: T::NAME, uses });
        let node = self.node_mut(T::NAME);
        let session_of = |payload: &dyn Payload| payload.downcast_ref().map(T::session_key);
        node.claims.push(Claim {
            type_id: TypeId::of::<T>(),
            type_name: type_name::<T>(),
            listeners: 0,
            forget,
            session_of,
        });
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
        self.table_mut(stem).retain_one(stem, |node| {
            node.named.remove(wire);
            !node.named.is_empty() || !node.claims.is_empty()
        });
    }

    /// The plan of an opened type.
    #[inline]
    pub(crate) fn typed_plan<P: 'static>(&mut self, audience: Audience) -> Plan<TypedCall<H, P>> {
        self.route_mut().plans.get(audience).unwrap_or_else(|| self.make_typed_plan(audience))
    }

    #[cold]
    fn make_typed_plan<P: 'static>(&mut self, audience: Audience) -> Plan<TypedCall<H, P>> {
        let route = self.route::<P>().expect("a type is opened before its route is used");
        let name = route.name;
        let adapt = |named: &Listener<NamedCall<H>>| Listener {
            wire: named.wire.clone(),
            call: (route.adapt)(named.call.clone()),
        };
        let plan = plan_of(route.typed.members(audience).cloned().chain(self.named_members(name, audience).map(adapt)));
        self.route_mut().plans.set(audience, Some(plan.clone()));
        self.mark_cached(name, audience);
        plan
    }

    /// The named listeners that hear `name`. `is_watched` keeps the name off the fast path.
    pub(crate) fn named_plan(&mut self, name: &str, is_watched: bool) -> Result<Plan<NamedCall<H>>, NameError> {
        name::check(name)?;
        if let Some(node) = self.node(name) {
            let is_contested = node.reserved || node.claims.iter().any(|claim| claim.listeners > 0);
            let plan = self.node_plan(name);
            if !is_contested {
                self.by_name.keep(name, NamePlan::new(plan.clone(), is_watched));
            }
            return Ok(plan);
        }
        // A name with no node is heard by the same listeners as its narrowest family.
        let plan = match name::families(name).rev().find(|stem| self.node(stem).is_some()) {
            Some(stem) => self.node_plan(stem),
            None => self.nobody.clone(),
        };
        self.by_name.keep_for_now(name, NamePlan::new(plan.clone(), is_watched));
        Ok(plan)
    }

    pub(crate) fn forget_scope(&mut self, scope: ScopeId) {
        self.forget_family("", Audience::Bound(Some(scope)));
    }

    pub(crate) fn node(&self, stem: &str) -> Option<&Node<H>> {
        let table = if name::is_family(stem) { &self.families } else { &self.exact };
        table.get(stem)
    }

    pub(crate) fn node_mut(&mut self, stem: &str) -> &mut Node<H> {
        self.table_mut(stem).get_or_default(stem).1
    }

    /// Sends the next publish of every fact down the slow path.
    pub(crate) fn forget_all(&mut self) {
        let names: Vec<_> = self.exact.keys().cloned().collect();
        for name in names {
            self.forget(&name, Audience::All);
        }
        self.by_name.forget_recent("");
    }

    /// Drops the plans of one name or family.
    pub(crate) fn forget(&mut self, stem: &str, audience: Audience) {
        self.by_name.forget(stem);
        let table = if name::is_family(stem) { &mut self.families } else { &mut self.exact };
        if let Some((stem, node)) = table.get_mut(stem) {
            node.plan = None;
            for claim in &node.claims {
                (claim.forget)(&mut self.by_type, audience);
            }
            self.cached.remove(&(audience, stem.clone()));
        }
    }

    fn forget_family(&mut self, stem: &str, audience: Audience) {
        if self.cached.last().is_none_or(|(last, _)| *last < audience) {
            return;
        }
        let within = |(cached, name): &&(Audience, Rc<str>)| *cached == audience && name.starts_with(stem);
        let stale: Vec<_> = self.cached.range((audience, stem.into())..).take_while(within).cloned().collect();
        for (_, name) in stale {
            self.forget(&name, audience);
        }
    }

    /// Drops the plans that `wire` is in, or is about to join.
    fn touch(&mut self, stem: &str, wire: &Wire) {
        if name::is_family(stem) {
            for audience in Audience::including(wire) {
                self.forget_family(stem, audience);
            }
            self.by_name.forget_recent(stem);
        } else {
            for audience in Audience::including(wire) {
                self.forget(stem, audience);
            }
        }
    }

    fn claim(&mut self, name: &str, type_id: TypeId, wire: &Wire) -> &mut Claim {
        self.touch(name, wire);
        let claims = &mut self.node_mut(name).claims;
        claims.iter_mut().find(|claim| claim.type_id == type_id).expect("an opened type has claimed its name")
    }

    fn node_plan(&mut self, stem: &str) -> Plan<NamedCall<H>> {
        if let Some(plan) = self.node(stem).and_then(|node| node.plan.clone()) {
            return plan;
        }
        let plan = plan_of(self.named_members(stem, Audience::All).cloned());
        self.node_mut(stem).plan = Some(plan.clone());
        self.mark_cached(stem, Audience::All);
        plan
    }

    pub(crate) fn named_members<'a>(
        &'a self,
        stem: &'a str,
        audience: Audience,
    ) -> impl Iterator<Item = &'a Listener<NamedCall<H>>> {
        let stems = name::families(stem).chain((!name::is_family(stem)).then_some(stem));
        stems.filter_map(|stem| self.node(stem)).flat_map(move |node| node.named.members(audience))
    }

    pub(crate) fn mark_cached(&mut self, stem: &str, audience: Audience) {
        let stem = self.table_mut(stem).get_or_default(stem).0.clone();
        self.cached.insert((audience, stem));
    }

    fn table_mut(&mut self, stem: &str) -> &mut NameMap<Node<H>> {
        if name::is_family(stem) { &mut self.families } else { &mut self.exact }
    }
}

fn stem_of(wire: &Wire) -> &str {
    wire.pattern.strip_suffix('*').unwrap_or(&wire.pattern)
}
