//! The guards of each hook type.

use std::any::{TypeId, type_name};
use std::collections::HashMap;
use std::rc::Rc;

use playkernel_bus::{
    Connection, Denied, FaultKind, Hub, Refusal, Role, Roster, ServiceError, ServiceResult, Terms, Turn, name,
};

use crate::Hook;

/// Returns whether it allows. The refusal goes in the last argument, so that allowing copies nothing.
pub(crate) type Guard<H, K> = Rc<dyn Fn(Turn<'_, H>, &mut K, &mut Option<Denied>) -> bool>;

pub(crate) struct Point<H, K> {
    pub(crate) guards: Roster<Guard<H, K>>,
    /// Another type with the same name. Its guards would not be asked, so both types refuse.
    pub(crate) rival: Option<&'static str>,
}

impl<H, K> Default for Point<H, K> {
    fn default() -> Self {
        Self { guards: Roster::default(), rival: None }
    }
}

struct FirstUser<H> {
    type_id: TypeId,
    type_name: &'static str,
    set_rival: fn(&mut Hub<H>, &'static str),
}

/// The point of `K`, made on first use.
#[inline]
pub(crate) fn open<H: 'static, K: Hook>(hub: &mut Hub<H>) -> &mut Point<H, K> {
    const { name::assert_valid(K::NAME) };
    if hub.extension::<Point<H, K>>().is_none() {
        claim_name::<H, K>(hub);
    }
    hub.extension_or_default()
}

#[cold]
fn claim_name<H: 'static, K: Hook>(hub: &mut Hub<H>) {
    let set_rival = |hub: &mut Hub<H>, rival| hub.extension_or_default::<Point<H, K>>().rival = Some(rival);
    let names = hub.extension_or_default::<HashMap<&'static str, FirstUser<H>>>();
    let first = names.entry(K::NAME).or_insert(FirstUser {
        type_id: TypeId::of::<K>(),
        type_name: type_name::<K>(),
        set_rival,
    });
    if first.type_id != TypeId::of::<K>() {
        let (first_name, set_first_rival) = (first.type_name, first.set_rival);
        set_first_rival(hub, type_name::<K>());
        set_rival(hub, first_name);
    }
}

/// Adds a guard to `K`.
#[track_caller]
pub fn guard<H: 'static, K: Hook>(
    hub: &mut Hub<H>,
    terms: Terms,
    guard: impl Fn(&mut Turn<'_, H>, &mut K) -> ServiceResult + 'static,
) -> Connection {
    let call = Rc::new(move |mut turn: Turn<'_, H>, request: &mut K, refusal: &mut Option<Denied>| {
        let Err(error) = guard(&mut turn.reborrow(), request) else { return true };
        explain(turn, K::NAME, error, refusal)
    });
    hub.register(
        terms,
        (Role::Guard, K::NAME.into()),
        call.clone(),
        |hub, wire| open::<H, K>(hub).guards.add(wire, call),
        |hub, wire| open::<H, K>(hub).guards.remove(wire),
    )
}

#[cold]
fn explain<H: 'static>(mut turn: Turn<'_, H>, hook: &str, error: ServiceError, refusal: &mut Option<Denied>) -> bool {
    *refusal = Some(error.into_denied().unwrap_or_else(|error| {
        turn.outbox().fault(FaultKind::Error, hook, error.to_string());
        Denied::new(Refusal::GuardFailed, format!("its guard failed: {error}"))
    }));
    false
}
