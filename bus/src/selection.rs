//! Finds who hears something that one session sent, such as a player's intent.
//!
//! The session may be in several scopes, and all of those hear it. Other sessions' and other scopes' listeners are
//! never visited, so the cost does not grow with their number.

use crate::roster::{Audience, plan_of};
use crate::routes::{NamedCall, Routes, TypedCall};
use crate::{Hub, Listener, Owner, Plan, ScopeId, Topic, in_order};

/// The listeners or guards that hear one session, in running order.
pub struct Selection<C> {
    session: Owner,
    shared: Plan<C>,
    /// Those of the session itself and of its scopes. Usually only one has any, and its plan is used as it is.
    bound: Option<Plan<C>>,
}

impl<C: Clone> Selection<C> {
    #[inline]
    pub(crate) fn new(session: Owner, shared: Plan<C>) -> Self {
        Self { session, shared, bound: None }
    }

    #[inline]
    pub(crate) fn add(&mut self, plan: Plan<C>) {
        if plan.is_empty() {
            return;
        }
        self.bound = Some(match &self.bound {
            None => plan,
            Some(earlier) => in_order(earlier, Some(&plan)).cloned().collect(),
        });
    }

    /// Each listener or guard, in running order.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = &Listener<C>> {
        // A scope's listener, or a listener by name, may be bound to another session too.
        let hears = |listener: &&Listener<C>| listener.wire.terms.session.is_none_or(|bound| bound == self.session);
        in_order(&self.shared, self.bound.as_ref()).filter(hears)
    }
}

impl<H: 'static> Hub<H> {
    /// Finds the listeners of `T` that are bound to no session but `session`, and to no scope but one of `scopes`.
    ///
    /// Run them with [`Turn::publish_to`](crate::Turn::publish_to).
    #[inline]
    pub fn select<T: Topic>(
        &mut self,
        session: Owner,
        scopes: impl Iterator<Item = ScopeId>,
    ) -> Selection<TypedCall<H, T>> {
        self.note_sender(T::NAME, session);
        let shared = match self.routes.route::<T>().and_then(|route| route.plans.any_sender.clone()) {
            Some(plan) => plan,
            None => self.routes.make_plan_for_any_sender::<T>(),
        };
        let mut selection = Selection::new(session, shared);
        if let Some(plan) = self.routes.route_mut::<T>().typed.session_plan(session) {
            selection.add(plan);
        }
        for scope in scopes {
            if let Some(plan) = self.routes.route_mut::<T>().plans.scoped.get(&scope) {
                // Cloning an empty plan would cost a cache miss, to reach its count.
                if !plan.is_empty() {
                    selection.add(plan.clone());
                }
            } else if self.is_live(scope.owner()) {
                // A plan kept under an ended scope's id would never be cleared.
                selection.add(self.routes.typed_plan::<T>(Audience::Bound(Some(scope))));
            }
        }
        selection
    }

    /// Whether anything listens to exactly this name, in any scope. A family's listeners do not count.
    pub fn has_listeners(&self, name: &str) -> bool {
        let Some(node) = self.routes.node(name) else { return false };
        !node.named.is_empty() || node.claims.iter().any(|claim| claim.listeners > 0)
    }
}

impl<H: 'static> Routes<H> {
    #[cold]
    fn make_plan_for_any_sender<T: Topic>(&mut self) -> Plan<TypedCall<H, T>> {
        self.open::<T>();
        let route = self.route::<T>().expect("it has just been opened");
        let adapt = |named: &Listener<NamedCall<H>>| Listener {
            wire: named.wire.clone(),
            call: (route.adapt)(named.call.clone()),
        };
        let named = self.named_members(T::NAME, Audience::Bound(None)).map(adapt);
        let plan = plan_of(route.typed.unscoped(None).cloned().chain(named));
        self.route_mut::<T>().plans.any_sender = Some(plan.clone());
        self.mark_cached(T::NAME, Audience::Bound(None));
        plan
    }
}
