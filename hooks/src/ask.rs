//! Runs a chain of guards.

use std::any::type_name;

use playkernel_bus::{
    Activity, Denied, FaultKind, Hub, Label, Listener, Owner, Refusal, ScopeId, Selection, Sight, Skipped, Turn, Wire,
    in_order,
};

use crate::Hook;
use crate::chain::{Chain, Guard, open};

/// Runs the guards of `request` in order, and returns it, as they left it, only if all allowed it.
#[inline(always)]
pub fn ask<H: 'static, K: Hook>(turn: &mut Turn<'_, H>, request: K) -> Result<K, Denied> {
    match turn.hub().extension::<Chain<H, K>>() {
        Some(chain)
            if request.scope().is_none()
                && let Some(plan) = chain.guards.ready_plan() =>
        {
            chain.asks += 1;
            run(turn, request, plan.iter())
        }
        _ => {
            std::hint::cold_path();
            open_and_ask(turn.reborrow(), request)
        }
    }
}

/// The guards that are asked about one sender's request, from [`select`].
pub struct Guards<H, K> {
    selection: Selection<Guard<H, K>>,
    clash: Option<&'static str>,
}

/// Finds the guards of `K` that are bound to no session but `session`, and to no scope but one of `scopes`.
#[inline]
pub fn select<H: 'static, K: Hook>(
    hub: &mut Hub<H>,
    session: Owner,
    scopes: impl Iterator<Item = ScopeId>,
) -> Guards<H, K> {
    hub.note_sender(K::NAME, session);
    let chain = match hub.extension::<Chain<H, K>>() {
        Some(chain) => chain,
        None => open::<H, K>(hub),
    };
    chain.asks += 1;
    Guards { selection: chain.guards.select(session, scopes), clash: chain.clash }
}

/// Runs the guards that [`select`] has just found, in one order. Returns `request` only if all allowed it.
#[inline]
pub fn ask_selected<H: 'static, K: Hook>(
    turn: &mut Turn<'_, H>,
    guards: &Guards<H, K>,
    request: K,
) -> Result<K, Denied> {
    if let Some(clash) = guards.clash {
        return Err(refuse_clash(turn.reborrow(), request, clash));
    }
    run(turn, request, guards.selection.iter())
}

/// Answers `request` with `denied`, without asking any guard.
#[cold]
pub fn refuse<H: 'static, K: Hook>(mut turn: Turn<'_, H>, request: K, denied: Denied) -> Denied {
    let service = denied.service();
    let denied = denied.at(K::NAME, service);
    turn.hub().show_rare(|| Sight::Verdict { hook: K::NAME, denied: Some(&denied) });
    turn.hub().discard(request, None, K::NAME);
    denied
}

#[inline(never)]
fn open_and_ask<H: 'static, K: Hook>(mut turn: Turn<'_, H>, request: K) -> Result<K, Denied> {
    let chain = open::<H, K>(turn.hub());
    chain.asks += 1;
    if let Some(clash) = chain.clash {
        return Err(refuse_clash(turn, request, clash));
    }
    let (shared, own) = chain.guards.plans_for(request.scope());
    run(&mut turn, request, in_order(&shared, own.as_ref()))
}

#[cold]
fn refuse_clash<H: 'static, K: Hook>(mut turn: Turn<'_, H>, request: K, clash: &str) -> Denied {
    let message = format!("`{}` and `{clash}` share one hook name; rename one", type_name::<K>());
    turn.outbox().fault(FaultKind::WrongType, K::NAME, message.clone());
    refuse(turn, request, Denied::new(Refusal::NameClash, message))
}

#[inline(always)]
fn run<'g, 't: 'g, H: 'static, K: Hook>(
    turn: &mut Turn<'t, H>,
    mut request: K,
    guards: impl Iterator<Item = &'g Listener<Guard<H, K>>>,
) -> Result<K, Denied> {
    let Some(mut level) = turn.enter(Activity::Ask, const { &Label(K::NAME) }) else {
        let denied = Denied::new(Refusal::Runaway, "it was asked past the nesting cap");
        return Err(refuse(turn.reborrow(), request, denied));
    };
    if request.shown().is_some() || request.session_key().is_some() {
        turn.hub().show(|| Sight::Request { request: request.shown(), session: request.session_key() });
    }
    let mut answered = false;
    let mut refusal = None;
    for guard in guards {
        match turn.call(&mut level, &guard.wire, |turn| (guard.call)(turn, &mut request, &mut refusal)) {
            Ok(true) => answered = true,
            Err(Skipped::Gone) => {}
            outcome => {
                let denied = blame(turn.hub(), &guard.wire, outcome.err(), refusal);
                return Err(refuse(turn.reborrow(), request, denied));
            }
        }
    }
    if K::REQUIRED && !answered {
        let denied = Denied::new(Refusal::Unguarded, "it is required to have a guard, and has none");
        return Err(refuse(turn.reborrow(), request, denied));
    }
    turn.hub().show(|| Sight::Verdict { hook: K::NAME, denied: None });
    Ok(request)
}

#[cold]
fn blame<H: 'static>(hub: &mut Hub<H>, guard: &Wire, skipped: Option<Skipped>, refusal: Option<Denied>) -> Denied {
    hub.show_rare(|| Sight::Vetoed { by: guard.caller() });
    let denied = refusal.unwrap_or_else(|| match skipped {
        Some(Skipped::Muted) => Denied::new(Refusal::Runaway, "its guard is muted as a runaway"),
        Some(Skipped::Retired) => Denied::new(Refusal::NotRunning, "its guard's service has stopped"),
        _ => Denied::new(Refusal::GuardFailed, "its guard panicked"),
    });
    denied.at("", guard.caller().service())
}
