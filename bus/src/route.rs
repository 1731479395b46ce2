//! What the bus keeps for one type of fact: its listeners, its ready plans and its count.

use std::cell::Cell;

use crate::marks::Destination;
use crate::roster::{Audience, Plans};
use crate::routes::{NamedCall, TypedCall};
use crate::{Plan, Roster, ScopeId};

pub(crate) struct Route<H, P> {
    pub(crate) plans: Plans<TypedCall<H, P>>,
    /// The plan for all, while the route is `vetted`. A local publish tests only this.
    pub(crate) local_plan: Option<Plan<TypedCall<H, P>>>,
    pub(crate) uses: Cell<u64>,
    /// Whether an ordinary publish was found to be in order, and nothing has changed since.
    pub(crate) vetted: bool,
    /// Whether the type was found to fit its name. Unlike `vetted`, this does not wait for the net bridges' marks.
    pub(crate) fits_name: bool,
    pub(crate) is_local: bool,
    // Kept as values, since publishing by name does not know that `P` is a topic.
    pub(crate) name: &'static str,
    pub(crate) scope_of: fn(&P) -> Option<ScopeId>,
    pub(crate) adapt: fn(NamedCall<H>) -> TypedCall<H, P>,
    pub(crate) typed: Roster<TypedCall<H, P>>,
}

impl<H, P> Route<H, P> {
    /// Only a local publish waits for the net bridges' marks to be checked.
    #[inline(always)]
    pub(crate) fn is_vetted_for(&self, destination: Destination) -> bool {
        match destination {
            Destination::Local => self.vetted,
            Destination::Remote => self.fits_name,
        }
    }

    #[inline(always)]
    pub(crate) fn count_use(&self) {
        self.uses.update(|uses| uses + 1);
    }

    #[inline(always)]
    pub(crate) fn use_ready_plan(&self, destination: Destination) -> Option<&Plan<TypedCall<H, P>>> {
        let plan = match destination {
            Destination::Local => self.local_plan.as_ref()?,
            Destination::Remote => self.plans.all.as_ref().filter(|_| self.fits_name)?,
        };
        self.count_use();
        Some(plan)
    }

    #[inline(always)]
    #[expect(clippy::type_complexity, reason = "a pair of plans")]
    pub(crate) fn use_ready_plans(
        &self,
        destination: Destination,
        scope: ScopeId,
    ) -> Option<(Plan<TypedCall<H, P>>, Plan<TypedCall<H, P>>)> {
        let own = self.plans.scoped.get(&scope).filter(|_| self.is_vetted_for(destination))?;
        let shared = self.plans.get(Audience::Bound(None))?;
        self.count_use();
        Some((shared, own.clone()))
    }
}
