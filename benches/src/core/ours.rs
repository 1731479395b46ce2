//! Our side of each race, through the `Kernel` and `Cx` that users call.

use std::hint::black_box;

use playkernel::prelude::*;
use serde::Serialize;

use super::Work;
use crate::{Workload, repeat};

#[derive(Default)]
pub struct Tally(pub [u64; 8]);

impl Service for Tally {
    fn start(_: &mut Cx<Self>) -> ServiceResult {
        Ok(())
    }
}

#[derive(Debug, Serialize, Topic)]
#[topic("Combat.Hit")]
pub struct Hit(pub u64);

#[derive(Debug, Serialize, Topic)]
#[topic("Combat.Wound")]
struct Wound(u64);

#[derive(Debug, Serialize, Topic)]
#[topic("Combat.Kill")]
struct Kill(u64);

#[derive(Debug, Serialize, Topic)]
#[topic("Quest.Done")]
struct Done(u64);

#[derive(Debug, Serialize, Topic)]
#[topic("Match.Goal")]
struct Goal(#[scope] ScopeId);

#[derive(Debug, Serialize, Milestone)]
#[milestone("Player.Ready")]
struct Ready(SessionId);

#[derive(Hook)]
#[hook("Combat.MayHit")]
struct MayHit(u64);

/// A kernel with one service, and whatever `wire` returned.
pub fn boot<R>(wire: impl FnOnce(&mut Cx<Tally>) -> ServiceResult<R>) -> (Kernel, R) {
    let mut kernel = Kernel::builder().service(Tally::default()).boot().unwrap();
    let wired = kernel.with(wire).unwrap().unwrap();
    (kernel, wired)
}

pub fn total(kernel: &mut Kernel) -> u64 {
    assert_eq!(kernel.fault_count(), 0);
    kernel.service::<Tally>().unwrap().0.iter().sum()
}

pub fn run<R: 'static>(
    each: u64,
    wire: impl FnOnce(&mut Cx<Tally>) -> ServiceResult<R>,
    operation: impl Fn(&mut Kernel, &R) + 'static,
) -> Workload {
    repeat(boot(wire), each, move |(kernel, wired)| operation(kernel, wired), |(kernel, _)| total(kernel))
}

fn hit<R>() -> impl Fn(&mut Kernel, &R) {
    |kernel, _| kernel.publish(&Hit(black_box(1)))
}

fn hit_by_name<R>() -> impl Fn(&mut Kernel, &R) {
    |kernel, _| kernel.publish_named(black_box("Combat.Hit"), &black_box(1_u64))
}

pub fn adders(cx: &mut Cx<Tally>, count: usize) -> ServiceResult {
    for slot in 0..count {
        cx.on(move |tally, _, hit: &Hit| tally.0[slot] += hit.0);
    }
    Ok(())
}

pub(super) fn of(work: Work) -> Workload {
    match work {
        Work::Publish(count) => run(count as u64, |cx| adders(cx, count), hit()),
        Work::Nested => run(4, chain, hit()),
        Work::Guards => run(3, guards, |kernel, _| assert!(kernel.ask(MayHit(black_box(1))).is_ok_and(|it| it.0 == 4))),
        Work::Post(count) => run(
            count,
            |cx| adders(cx, 1),
            move |kernel, _| {
                kernel.with(|cx: &mut Cx<Tally>| {
                    for _ in 0..count {
                        cx.post(Hit(black_box(1)));
                    }
                });
            },
        ),
    }
}

fn chain(cx: &mut Cx<Tally>) -> ServiceResult {
    cx.subscribe(|cx, hit: &Hit| {
        cx.0[0] += hit.0;
        cx.publish(&Wound(hit.0));
    });
    cx.subscribe(|cx, wound: &Wound| {
        cx.0[1] += wound.0;
        cx.publish(&Kill(wound.0));
    });
    cx.subscribe(|cx, kill: &Kill| {
        cx.0[2] += kill.0;
        cx.publish(&Done(kill.0));
    });
    cx.subscribe(|cx, done: &Done| cx.0[3] += done.0);
    Ok(())
}

fn guards(cx: &mut Cx<Tally>) -> ServiceResult {
    for slot in 0..3 {
        cx.guard(move |cx, hit: &mut MayHit| {
            cx.0[slot] += 1;
            hit.0 += 1;
            if hit.0 < 100 { Ok(()) } else { deny("too hard") }
        });
    }
    Ok(())
}

pub fn refused() -> Workload {
    run(1, guards, |kernel, _| assert!(kernel.ask(MayHit(black_box(100))).is_err()))
}

fn listen(cx: &mut Cx<Tally>, pattern: &str) -> ServiceResult<Connection> {
    Ok(cx.on_named(pattern, |tally, _, _| tally.0[0] += 1)?)
}

/// Listens to `pattern` and to others like it, `count` in all. Each of the others has been published once.
fn listen_among(cx: &mut Cx<Tally>, pattern: &str, count: usize) -> ServiceResult {
    for other in 1..count {
        listen(cx, &format!("Other{other}{pattern}"))?;
        cx.publish_named(&format!("Other{other}Combat.Hit"), &());
    }
    listen(cx, pattern)?;
    Ok(())
}

pub fn among_topics(count: usize) -> Workload {
    let wire = |cx: &mut Cx<Tally>| {
        listen_among(cx, "Combat.Hit", count)?;
        adders(cx, 1)
    };
    run(2, wire, hit())
}

pub fn named_among_topics(count: usize) -> Workload {
    run(1, |cx| listen_among(cx, "Combat.Hit", count), hit_by_name())
}

pub fn among_families(count: usize) -> Workload {
    run(1, |cx| listen_among(cx, "Combat.*", count), hit())
}

pub fn named_among_families(count: usize) -> Workload {
    run(1, |cx| listen_among(cx, "Combat.*", count), hit_by_name())
}

pub fn named_to_typed() -> Workload {
    run(1, |cx| adders(cx, 1), |kernel, _| kernel.publish_named(black_box("Combat.Hit"), &Hit(black_box(1))))
}

/// The worst churn: the listener that comes and goes is in the fact's own family.
pub fn churning(count: usize) -> Workload {
    run(
        1,
        |cx| listen_among(cx, "Combat.*", count),
        |kernel, _| {
            kernel.with(|cx: &mut Cx<Tally>| {
                let passing = listen(cx, "Combat.*").unwrap();
                cx.disconnect(passing);
            });
            hit()(kernel, &());
        },
    )
}

pub fn among_scopes(count: usize) -> Workload {
    let wire = |cx: &mut Cx<Tally>| {
        let mut scopes = Vec::new();
        for _ in 0..count {
            scopes.push(cx.create_scope()?);
        }
        for &scope in &scopes {
            cx.during(scope).on(|tally, _, _: &Goal| tally.0[0] += 1);
            cx.publish(&Goal(scope));
        }
        Ok(scopes[count / 2])
    };
    run(1, wire, |kernel, &scope| kernel.publish(&Goal(scope)))
}

pub fn sig() -> Workload {
    let wire = |cx: &mut Cx<Tally>| Ok(cx.sig().on("enemy_kill", |cx, kill| cx.0[0] += kill.uid1, Priority::CORE));
    run(1, wire, |kernel, _| kernel.fire(SigContext { uid1: black_box(1), ..SigContext::new(black_box("enemy_kill")) }))
}

pub fn signal() -> Workload {
    let wire = |cx: &mut Cx<Tally>| {
        let signal = Signal::default();
        cx.connect(&signal, |cx, amount: &u64| cx.0[0] += amount);
        Ok(signal)
    };
    run(1, wire, |kernel, signal| {
        kernel.with(|cx: &mut Cx<Tally>| cx.emit(signal, &black_box(1)));
    })
}

pub fn session() -> Workload {
    run(
        1,
        |cx| Ok(cx.on_reached(|tally, _, _: &Ready| tally.0[0] += 1)),
        |kernel, _| {
            let session = kernel.start_session("player").unwrap();
            kernel.reach(Ready(session));
            kernel.end_session(session);
        },
    )
}
