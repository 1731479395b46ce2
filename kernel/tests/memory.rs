//! Steady play allocates nothing, and what comes and goes leaves nothing behind.

use std::fmt::Write;

use allocation_counter::measure;
use playkernel::prelude::*;
use serde::Serialize;

#[derive(Debug, Serialize, Topic)]
#[topic("Combat.Hit")]
struct Hit(#[scope] Option<ScopeId>);

#[derive(Debug, Serialize, Topic)]
#[topic("Combat.Kill")]
struct Kill;

#[derive(Hook)]
#[hook("Combat.MayHit")]
struct MayHit(bool);

struct Counter(u64);

impl Service for Counter {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.on(|_, io, _: &Hit| io.out.post(Kill));
        cx.subscribe(|cx, _: &Kill| {
            cx.ask(MayHit(false))?;
            Ok(())
        });
        cx.on_named("Combat.*", |counter, _, _| counter.0 += 1)?;
        cx.guard(|_, hit: &mut MayHit| if hit.0 { Ok(()) } else { deny("no") });
        cx.sig().on("kill", |cx, kill| cx.0 += kill.str1.len() as u64, Priority::CORE);
        Ok(())
    }
}

fn boot() -> Kernel {
    Kernel::builder().service(Counter(0)).boot().unwrap()
}

#[test]
fn steady_publish_post_ask_and_fire_allocate_nothing() {
    let mut kernel = boot();
    let tag = String::from("undead");
    let mut name = String::with_capacity(64);
    let scope = kernel.create_scope().unwrap();
    let mut play = |round: u64| {
        kernel.publish(&Hit(None));
        kernel.publish(&Hit(Some(scope)));
        kernel.publish_named("Combat.Hit", &Hit(None));
        for family in ["Combat", "Unheard"] {
            name.clear();
            write!(name, "{family}.{round}.Update").unwrap();
            kernel.publish_named(&name, &round);
        }
        assert!(kernel.ask(MayHit(true)).is_ok() && kernel.ask(MayHit(false)).is_err());
        kernel.fire(SigContext { str1: &tag, ..SigContext::new("kill") });
    };
    play(0);
    let allocations = measure(|| {
        for round in 1..=10_000 {
            play(round);
        }
    });
    assert_eq!(allocations.count_total, 0);
    assert_eq!(kernel.service::<Counter>().unwrap().0, 10_001 * (7 + 6));
}

#[test]
fn other_listeners_coming_and_going_cost_a_publish_nothing() {
    let mut kernel = boot();
    kernel.publish(&Hit(None));
    for pattern in ["Shop.*", "Combat.Other", "Combat.Hit.*"] {
        kernel.with(|cx: &mut Cx<Counter>| {
            let connection = cx.on_named(pattern, |_, _, _| {}).unwrap();
            cx.disconnect(connection);
        });
        assert_eq!(measure(|| kernel.publish(&Hit(None))).count_total, 0, "{pattern}");
    }
}

#[test]
fn names_sessions_scopes_and_signals_that_have_left_leave_nothing() {
    let mut kernel = boot();
    let mut churn = |round: u64| {
        let session = kernel.start_session(round.to_string()).unwrap();
        let scope = kernel.create_scope().unwrap();
        kernel.scopes().join(scope, session).unwrap();
        kernel.with(|cx: &mut Cx<Counter>| {
            cx.during(session).on_named(&format!("Player.{round}.Update"), |_, _, _| {}).unwrap();
            cx.during(scope).on_named(&format!("Player.{round}.*"), |_, _, _| {}).unwrap();
            cx.during(scope).on(|_, _, _: &Hit| {});
            cx.during(scope).sig().on(&round.to_string(), |_, _| {}, 0);
            cx.connect(&Signal::<u8>::default(), |_, _| {});
            cx.publish_named(&format!("Player.{round}.Update"), &());
            cx.publish_named(&format!("Player.{round}.Other"), &());
            cx.publish(&Hit(Some(scope)));
        });
        kernel.end_session(session);
        kernel.end_scope(scope);
        kernel.publish(&Hit(Some(scope)));
    };
    for round in 0..100 {
        churn(round);
    }
    let allocations = measure(|| {
        for round in 100..10_000 {
            churn(round);
        }
    });
    let kept = allocations.bytes_current;
    assert!(kept < 4096, "{kept} bytes were kept");
}
