//! Publishing. Each fast path finds a ready plan and runs it; all else is out of line.

use std::any::{TypeId, type_name};

use crate::marks::{Destination, Naming};
use crate::name_map::same;
use crate::roster::Audience;
use crate::routes::{NamedCall, TypedCall};
use crate::{Activity, Event, FaultKind, Listener, Mismatch, Payload, Plan, ScopeId, Selection, Topic, Turn, in_order};

/// What checking a type against its name found.
#[derive(PartialEq)]
enum Vetting {
    Clean,
    /// Some typed listeners expect another type. The others still hear it.
    Clash,
    Refused,
}

impl<'a, H: 'static> Turn<'a, H> {
    /// Runs the listeners of `fact` now, depth first. Returns false if it was refused, which is also a fault.
    #[inline(always)]
    pub fn publish<T: Topic>(&mut self, fact: &T) -> bool {
        self.publish_for(Destination::Local, fact)
    }

    /// Runs this server's listeners. The caller hands a remote fact to the bridges.
    #[inline(always)]
    pub(crate) fn publish_for<T: Topic>(&mut self, destination: Destination, fact: &T) -> bool {
        let route = self.bus.hub.routes.route::<T>();
        match fact.scope() {
            None if let Some(plan) = route.and_then(|route| route.use_ready_plan(destination)) => {
                if plan.is_empty() {
                    return self.enter_fact(Activity::Publish, T::NAME, fact).is_some();
                }
                let plan = plan.clone();
                return self.deliver(T::NAME, fact, plan.iter());
            }
            Some(scope)
                if let Some((shared, own)) = route.and_then(|route| route.use_ready_plans(destination, scope)) =>
            {
                return self.deliver(T::NAME, fact, in_order(&shared, Some(&own)));
            }
            _ => std::hint::cold_path(),
        }
        self.reborrow().open_and_publish(destination, fact)
    }

    /// Publishes under a name made at run time. Typed listeners hear it if `payload` has their type.
    #[inline(always)]
    pub fn publish_named<P: Payload>(&mut self, name: &str, payload: &P) -> bool {
        self.publish_named_for(Destination::Local, name, payload)
    }

    /// Runs this server's listeners of a name. The caller hands a remote fact to the bridges.
    #[inline(always)]
    pub(crate) fn publish_named_for<P: Payload>(&mut self, destination: Destination, name: &str, payload: &P) -> bool {
        let routes = &self.bus.hub.routes;
        let Some(route) = routes.route::<P>().filter(|route| same(route.name, name)) else {
            let Some(found) = routes.by_name.get(name).filter(|found| found.is_ready) else {
                std::hint::cold_path();
                return self.reborrow().find_and_publish(destination, name, payload);
            };
            let plan = found.plan.clone();
            return self.deliver_named(Activity::Publish, Event { topic: name, payload, scope: None }, &*plan);
        };
        let scope = (route.scope_of)(payload);
        if scope.is_none()
            && let Some(plan) = route.use_ready_plan(destination)
        {
            let plan = plan.clone();
            return self.deliver(name, payload, plan.iter());
        }
        self.reborrow().publish_opened(destination, name, payload, scope)
    }

    /// Runs the listeners that [`Hub::select`](crate::Hub::select) has just found, and no others.
    ///
    /// Returns false if the fact was refused, which is also a fault.
    #[inline]
    pub fn publish_to<T: Topic>(&mut self, listeners: &Selection<TypedCall<H, T>>, fact: &T) -> bool {
        let route = self.bus.hub.routes.route_mut::<T>();
        route.count_use();
        let is_in_order = route.vetted;
        if !is_in_order && self.vet_route::<T>(Destination::Local, T::NAME) == Vetting::Refused {
            return false;
        }
        self.deliver(T::NAME, fact, listeners.iter())
    }

    /// Makes any ordinary publish of `T`, or under its name, a fault.
    pub fn reserve<T: Topic>(&mut self) {
        let routes = &mut self.bus.hub.routes;
        routes.open::<T>();
        let node = routes.node_mut(T::NAME);
        if node.reserved {
            return;
        }
        node.reserved = true;
        let too_late = node.published_plainly;
        routes.forget(T::NAME, Audience::All);
        if too_late {
            self.refuse_reserved(T::NAME);
        }
    }

    /// Publishes a fact that nothing else may publish. This is how milestones are announced.
    pub fn publish_reserved<T: Topic>(&mut self, fact: &T) -> bool {
        if !T::LOCAL {
            self.bus.hub.check_local(T::NAME, Naming::Typed, Mismatch::MarkedMilestone, self.frame.caller);
        }
        self.deliver_reserved(fact)
    }

    pub(crate) fn deliver_reserved<T: Topic>(&mut self, fact: &T) -> bool {
        self.reserve::<T>();
        self.find_clash(T::NAME, TypeId::of::<T>(), type_name::<T>());
        self.deliver_planned(T::NAME, fact, fact.scope())
    }

    #[inline(never)]
    fn open_and_publish<T: Topic>(self, destination: Destination, fact: &T) -> bool {
        self.bus.hub.routes.open::<T>();
        self.publish_opened(destination, T::NAME, fact, fact.scope())
    }

    #[inline(never)]
    fn find_and_publish<P: Payload>(mut self, destination: Destination, name: &str, payload: &P) -> bool {
        let Some(plan) = self.vetted_named_plan(name, TypeId::of::<P>(), type_name::<P>()) else { return false };
        if destination == Destination::Local {
            self.bus.hub.check_local(name, Naming::AtRunTime, Mismatch::MarkedButLocal, self.frame.caller);
        }
        let scope = self.bus.hub.routes.scope_of(payload);
        let listeners = plan.iter().filter(|listener| listener.wire.terms.hears(scope));
        self.deliver_named(Activity::Publish, Event { topic: name, payload, scope }, listeners)
    }

    /// The named listeners of `name`, or `None` after a fault.
    fn vetted_named_plan(&mut self, name: &str, type_id: TypeId, type_name: &str) -> Option<Plan<NamedCall<H>>> {
        let hub = &mut self.bus.hub;
        if let Some(found) = hub.routes.by_name.get(name) {
            return Some(found.plan.clone());
        }
        let plan = match hub.routes.named_plan(name, hub.marks.is_watched(name, Naming::AtRunTime)) {
            Ok(plan) => plan,
            Err(error) => {
                self.outbox().fault(FaultKind::BadName, name, error.to_string());
                return None;
            }
        };
        match self.vet(name, type_id, type_name) {
            Vetting::Clean | Vetting::Clash => Some(plan),
            Vetting::Refused => None,
        }
    }

    #[inline(never)]
    fn publish_opened<P: Payload>(
        mut self,
        destination: Destination,
        name: &str,
        payload: &P,
        scope: Option<ScopeId>,
    ) -> bool {
        let is_in_order = self.bus.hub.routes.route_mut::<P>().is_vetted_for(destination);
        if !is_in_order && self.vet_route::<P>(destination, name) == Vetting::Refused {
            return false;
        }
        self.deliver_planned(name, payload, scope)
    }

    #[cold]
    fn vet_route<P: Payload>(&mut self, destination: Destination, name: &str) -> Vetting {
        let vetting = self.vet(name, TypeId::of::<P>(), type_name::<P>());
        if vetting == Vetting::Refused {
            return vetting;
        }
        let hub = &mut self.bus.hub;
        let is_local = hub.routes.route_mut::<P>().is_local;
        if destination == Destination::Local && !is_local {
            hub.check_local(name, Naming::Typed, Mismatch::MarkedButLocal, self.frame.caller);
        }
        if vetting == Vetting::Clean {
            let is_watched = !is_local && hub.marks.is_watched(name, Naming::Typed);
            let route = hub.routes.route_mut::<P>();
            route.fits_name = true;
            route.vetted = !is_watched;
        }
        vetting
    }

    #[inline]
    fn deliver_planned<P: Payload>(&mut self, name: &str, payload: &P, scope: Option<ScopeId>) -> bool {
        let hub = &mut self.bus.hub;
        let shared = hub.routes.typed_plan::<P>(if scope.is_some() { Audience::Bound(None) } else { Audience::All });
        let route = hub.routes.route_mut::<P>();
        route.count_use();
        if route.vetted && scope.is_none() {
            route.local_plan = Some(shared.clone());
        }
        // An ended scope has no listeners, and a plan kept under its id would never be cleared.
        let live = scope.filter(|scope| hub.is_live(scope.owner()));
        let own = live.map(|scope| hub.routes.typed_plan::<P>(Audience::Bound(Some(scope))));
        self.deliver(name, payload, in_order(&shared, own.as_ref()))
    }

    #[inline(always)]
    fn deliver<'p, P: Payload>(
        &mut self,
        topic: &'p str,
        payload: &'p P,
        listeners: impl Iterator<Item = &'p Listener<TypedCall<H, P>>>,
    ) -> bool
    where
        'a: 'p,
    {
        let Some(level) = self.enter_fact(Activity::Publish, topic, payload) else { return false };
        self.call_each(level, listeners, payload);
        true
    }

    #[inline(always)]
    pub(crate) fn deliver_named<'p>(
        &mut self,
        activity: Activity,
        event: Event<'p>,
        listeners: impl IntoIterator<Item = &'p Listener<NamedCall<H>>>,
    ) -> bool
    where
        'a: 'p,
    {
        let Some(level) = self.enter_named(activity, &event) else { return false };
        self.call_each(level, listeners.into_iter(), &event);
        true
    }

    fn vet(&mut self, name: &str, type_id: TypeId, type_name: &str) -> Vetting {
        let routes = &mut self.bus.hub.routes;
        match routes.node(name) {
            None => return Vetting::Clean,
            Some(node) if node.reserved => return self.refuse_reserved(name),
            Some(_) => routes.node_mut(name).published_plainly = true,
        }
        self.find_clash(name, type_id, type_name)
    }

    fn find_clash(&mut self, name: &str, type_id: TypeId, given: &str) -> Vetting {
        let mut claims = self.bus.hub.routes.node(name).into_iter().flat_map(|node| &node.claims);
        let Some(claim) = claims.find(|claim| claim.type_id != type_id && claim.listeners > 0) else {
            return Vetting::Clean;
        };
        let expected = claim.type_name;
        let message =
            format!("a `{given}` was published, but listeners expect a `{expected}`; use one type for one name");
        self.outbox().fault(FaultKind::WrongType, name, message);
        Vetting::Clash
    }

    fn refuse_reserved(&mut self, name: &str) -> Vetting {
        let message = format!("`{name}` is a milestone, but was published as an ordinary fact; use `reach`");
        self.outbox().fault(FaultKind::Misuse, name, message);
        Vetting::Refused
    }
}
