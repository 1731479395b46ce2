//! Runs a chain of guards.

use std::any::type_name;

use playkernel_bus::{Activity, Denied, Fault, FaultKind, Listener, Refusal, ServiceError, Sight, Skipped};
use playkernel_bus::{Turn, Wire, in_order};

use crate::Hook;
use crate::point::{Guard, Point, open};

/// Runs the guards of `request` in order, and returns it, as they left it, only if all allowed it.
#[inline(always)]
pub fn ask<H: 'static, K: Hook>(turn: &mut Turn<'_, H>, mut request: K) -> Result<K, Denied> {
    let scope = request.scope();
    let (shared, own) = match turn.hub().extension::<Point<H, K>>() {
        Some(point) if point.rival.is_none() => point.guards.plans_for(scope),
        _ => match open::<H, K>(turn.hub()) {
            Point { guards, rival: None } => guards.plans_for(scope),
            &mut Point { rival: Some(rival), .. } => return Err(clash(turn.reborrow(), request, rival)),
        },
    };
    let verdict = match &own {
        None => run(turn, &mut request, shared.iter()),
        Some(own) => run(turn, &mut request, in_order(&shared, Some(own))),
    };
    match verdict {
        Ok(()) => {
            turn.hub().show(|| Sight::Verdict { hook: K::NAME, denied: None });
            Ok(request)
        }
        Err(denied) => Err(refuse(turn.reborrow(), request, denied)),
    }
}

/// Answers `request` with `denied`, without asking any guard.
#[inline(never)]
pub fn refuse<H: 'static, K: Hook>(mut turn: Turn<'_, H>, request: K, denied: Denied) -> Denied {
    let service = denied.service();
    let denied = denied.at(K::NAME, service);
    turn.hub().show(|| Sight::Verdict { hook: K::NAME, denied: Some(&denied) });
    turn.hub().discard(request, None, K::NAME);
    denied
}

#[inline(always)]
fn run<'a, H: 'static, K: Hook>(
    turn: &'a mut Turn<'_, H>,
    request: &mut K,
    guards: impl Iterator<Item = &'a Listener<Guard<H, K>>>,
) -> Result<(), Denied> {
    let Some(mut level) = turn.enter(Activity::Ask, K::NAME, None) else {
        return Err(Denied::new(Refusal::Runaway, "it was asked past the nesting cap"));
    };
    let mut answered = false;
    for guard in guards {
        // The error is read inside the call, where a panic in its `Display` or `Drop` is caught.
        match level.call(&guard.wire, |mut turn| {
            (guard.call)(turn.reborrow(), request).map_err(|error| explain(turn, &guard.wire, error))
        }) {
            Ok(Ok(())) => answered = true,
            Err(Skipped::Gone) => {}
            Ok(Err(denied)) => return Err(denied),
            Err(skipped) => return Err(unanswered(&guard.wire, skipped)),
        }
    }
    if K::REQUIRED && !answered {
        return Err(Denied::new(Refusal::Unguarded, "it is required to have a guard, and has none"));
    }
    Ok(())
}

#[inline(never)]
fn explain<H: 'static>(mut turn: Turn<'_, H>, guard: &Wire, error: ServiceError) -> Denied {
    let denied = error.into_denied().unwrap_or_else(|error| {
        turn.hub().raise(Fault::new(FaultKind::Error, Some(guard.caller()), guard.pattern(), error.to_string()));
        Denied::new(Refusal::GuardFailed, format!("its guard failed: {error}"))
    });
    denied.at("", guard.caller().service())
}

#[cold]
fn unanswered(guard: &Wire, why: Skipped) -> Denied {
    let denied = match why {
        Skipped::Muted => Denied::new(Refusal::Runaway, "its guard is muted as a runaway"),
        Skipped::Retired => Denied::new(Refusal::NotRunning, "its guard's service has stopped"),
        Skipped::Panicked | Skipped::Gone => Denied::new(Refusal::GuardFailed, "its guard panicked"),
    };
    denied.at("", guard.caller().service())
}

#[cold]
fn clash<H: 'static, K: Hook>(mut turn: Turn<'_, H>, request: K, rival: &str) -> Denied {
    let message = format!("`{}` and `{rival}` share one hook name; rename one", type_name::<K>());
    turn.outbox().fault(FaultKind::WrongType, K::NAME, message.clone());
    refuse(turn, request, Denied::new(Refusal::NameClash, message))
}
