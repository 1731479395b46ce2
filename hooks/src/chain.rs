//! The guards of each hook type.

use std::any::{TypeId, type_name};
use std::collections::HashMap;
use std::rc::Rc;

use playkernel_bus::{
    Connection, Denied, Hub, Refusal, Role, Roster, ServiceError, ServiceResult, Subject, Terms, Turn, name,
};

use crate::Hook;

/// Returns whether it allows. The refusal goes in the last argument, so that allowing copies nothing.
pub(crate) type Guard<H, K> = Rc<dyn Fn(Turn<'_, H>, &mut K, &mut Option<Denied>) -> bool>;

pub(crate) struct Chain<H, K> {
    pub(crate) guards: Roster<Guard<H, K>>,
    /// Another type with the same name. Its guards would not be asked, so both types refuse.
    pub(crate) clash: Option<&'static str>,
    pub(crate) asks: u64,
}

impl<H, K> Default for Chain<H, K> {
    fn default() -> Self {
        Self { guards: Roster::default(), clash: None, asks: 0 }
    }
}

struct FirstUser<H> {
    type_id: TypeId,
    type_name: &'static str,
    set_clash: fn(&mut Hub<H>, &'static str),
    asks: fn(&mut Hub<H>) -> u64,
}

/// The chain of `K`, made on first use.
#[inline]
pub(crate) fn open<H: 'static, K: Hook>(hub: &mut Hub<H>) -> &mut Chain<H, K> {
    const { name::assert_valid(K::NAME) };
    if hub.extension::<Chain<H, K>>().is_none() {
        claim_name::<H, K>(hub);
    }
    hub.extension_or_default()
}

#[cold]
fn claim_name<H: 'static, K: Hook>(hub: &mut Hub<H>) {
    let set_clash = |hub: &mut Hub<H>, clash| {
        let chain = hub.extension_or_default::<Chain<H, K>>();
        chain.clash = Some(clash);
        // The fast path looks only for a plan, and none is made again while there is a clash.
        chain.guards.forget_plan();
    };
    let names = hub.extension_or_default::<HashMap<&'static str, FirstUser<H>>>();
    let first = names.entry(K::NAME).or_insert(FirstUser {
        type_id: TypeId::of::<K>(),
        type_name: type_name::<K>(),
        set_clash,
        asks: |hub| hub.extension::<Chain<H, K>>().map_or(0, |chain| chain.asks),
    });
    if first.type_id != TypeId::of::<K>() {
        let first_name = first.type_name;
        let set_first_clash = first.set_clash;
        set_first_clash(hub, type_name::<K>());
        set_clash(hub, first_name);
    }
}

/// How often each hook has been asked, by its name.
pub fn uses<H: 'static>(hub: &mut Hub<H>) -> Vec<(&'static str, u64)> {
    let names = hub.extension_or_default::<HashMap<&'static str, FirstUser<H>>>();
    let hooks: Vec<_> = names.iter().map(|(&name, user)| (name, user.asks)).collect();
    hooks.into_iter().map(|(name, asks)| (name, asks(hub))).collect()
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
        explain(turn, request, error, refusal)
    });
    hub.register(
        terms,
        Subject::new(Role::Guard, K::NAME),
        call.clone(),
        |hub, wire| open::<H, K>(hub).guards.add(wire, call),
        |hub, wire| open::<H, K>(hub).guards.remove(wire),
    )
}

#[cold]
fn explain<H: 'static, K: Hook>(
    mut turn: Turn<'_, H>,
    request: &K,
    error: ServiceError,
    refusal: &mut Option<Denied>,
) -> bool {
    let denied = match error.into_denied() {
        Ok(denied) => denied,
        Err(error) => {
            turn.outbox().guard_fault(K::NAME, error.to_string(), request.shown(), request.session_key());
            Denied::new(Refusal::GuardFailed, format!("its guard failed: {error}"))
        }
    };
    *refusal = Some(denied);
    false
}
