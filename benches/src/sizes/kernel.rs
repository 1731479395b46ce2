//! The kernel's own features. Each listener counts, and the count is checked.

use std::time::Duration;

use playkernel::prelude::*;
use playkernel_inspector::Inspector;
use serde::Serialize;

use super::{Timed, sweeps};
use crate::{Trial, timed};

/// Each does about this many, so that a small size is timed warm too.
const ITEMS: usize = 200_000;

#[derive(Debug, Serialize, Topic)]
#[topic("Game.Hit")]
struct Hit(#[scope] Option<ScopeId>);

#[derive(Debug, Serialize, Topic)]
#[topic("Game.Said")]
struct Said(String);

#[derive(Hook)]
#[hook("Game.MayHit")]
struct MayHit(#[scope] Option<ScopeId>);

#[derive(Debug, Serialize, Milestone)]
#[milestone("Game.Ready")]
struct Ready(SessionId);

struct Count(usize);
impl Service for Count {
    fn start(_: &mut Cx<Self>) -> ServiceResult {
        Ok(())
    }
}

fn count<T: ?Sized>(count: &mut Count, _: &mut Io, _: &T) {
    count.0 += 1;
}

fn count_named(count: &mut Count, _: &mut Io, _: &Event) {
    count.0 += 1;
}

fn count_ask(count: &mut Count, _: &mut Io, _: &mut MayHit) -> ServiceResult {
    count.0 += 1;
    Ok(())
}

/// `round` must count `size` each time.
fn rounds<P>(size: usize, prepare: impl FnOnce(&mut Cx<Count>) -> P, round: impl Fn(&mut Kernel, &P)) -> Timed {
    let mut kernel = Kernel::builder().service(Count(0)).boot().unwrap();
    let (prepared, rounds) = (kernel.with(prepare).unwrap(), ITEMS.div_ceil(size));
    round(&mut kernel, &prepared);
    let time = timed(|| (0..rounds).for_each(|_| round(&mut kernel, &prepared)));
    assert_eq!(kernel.service::<Count>().unwrap().0, (rounds + 1) * size);
    (time, rounds * size)
}

fn act<R>(kernel: &mut Kernel, work: impl FnOnce(&mut Cx<Count>) -> R) -> R {
    kernel.with(work).unwrap()
}

fn many<T>(size: usize, make: impl FnMut(usize) -> T) -> Vec<T> {
    let mut made = Vec::from_iter((0..size).map(make));
    fastrand::Rng::with_seed(1).shuffle(&mut made);
    made
}

fn name(number: usize) -> String {
    format!("Zone.{number}.Weather")
}

fn scopes(cx: &mut Cx<Count>, size: usize) -> Vec<Option<ScopeId>> {
    many(size, |_| {
        let scope = cx.create_scope().unwrap();
        _ = (cx.during(scope).on(count::<Hit>), cx.during(scope).on_ask(count_ask));
        Some(scope)
    })
}

fn sessions(cx: &mut Cx<Count>, size: usize) -> Vec<SessionId> {
    many(size, |number| cx.start_session(name(number)).unwrap())
}

fn tick_until(kernel: &mut Kernel, total: usize) {
    while kernel.service::<Count>().unwrap().0 < total {
        kernel.tick(kernel.now() + Duration::from_secs(1));
    }
}

/// `start` begins `size` pieces of work that later ticks finish.
fn later(size: usize, start: impl Fn(&mut Cx<Count>, usize)) -> Timed {
    rounds(
        size,
        |_| (),
        |kernel, ()| {
            let total = act(kernel, |cx| (0..size).map(|number| start(cx, number)).count() + cx.0);
            tick_until(kernel, total);
        },
    )
}

/// The time that the inspector takes from a tick, to copy the wiring.
fn inspected(size: usize) -> Timed {
    let mut kernel = Kernel::builder().service(Count(0)).service(Inspector::on_port(0)).boot().unwrap();
    act(&mut kernel, |cx| many(size, |_| cx.on(count::<Hit>)));
    (timed(|| assert!(playkernel_inspector::mermaid(&mut kernel).unwrap().contains("Game.Hit"))), size)
}

pub fn trials() -> Vec<Trial> {
    sweeps! {
        "typed: each of so many listeners" [10, 10_000, 100_000] |size| {
            rounds(size, |cx| many(size, |n| cx.at(n as i32 % 7).on(count::<Hit>)), |kernel, _| kernel.publish(&Hit(None)))
        };
        "named: among so many names, each heard" [10, 10_000, 100_000] |size| {
            let listen = |cx: &mut Cx<Count>| many(size, |n| cx.on_named(&name(n), count_named).map(|_| name(n)).unwrap());
            rounds(size, listen, |kernel, names| names.iter().for_each(|name| kernel.publish_named(name, &1)))
        };
        "named: so many names, heard by a family" [10, 10_000, 100_000] |size| {
            let listen = |cx: &mut Cx<Count>| cx.on_named("Zone.*", count_named).map(|_| many(size, name)).unwrap();
            rounds(size, listen, |kernel, names| names.iter().for_each(|name| kernel.publish_named(name, &1)))
        };
        "posted: so many in a turn, with text" [10, 10_000, 100_000] |size| {
            let post = |cx: &mut Cx<Count>| (0..size).for_each(|_| cx.post(Said("hello".into())));
            rounds(size, |cx| cx.on(count::<Said>), |kernel, _| act(kernel, post))
        };
        "scoped: a fact, among so many scopes" [10, 10_000, 100_000] |size| {
            rounds(size, |cx| scopes(cx, size), |kernel, all| all.iter().for_each(|&it| kernel.publish(&Hit(it))))
        };
        "scoped: a hook, among so many scopes" [10, 10_000, 100_000] |size| {
            rounds(size, |cx| scopes(cx, size), |kernel, all| all.iter().for_each(|&it| assert!(kernel.ask(MayHit(it)).is_ok())))
        };
        "scoped: make, use and end so many scopes" [10, 10_000, 100_000] |size| {
            rounds(size, |_| (), |kernel, ()| {
                for scope in act(kernel, |cx| scopes(cx, size)) {
                    kernel.publish(&Hit(scope));
                    kernel.end_scope(scope.unwrap());
                }
            })
        };
        "Sig: among so many names" [10, 10_000, 100_000] |size| {
            let listen = |cx: &mut Cx<Count>| many(size, |n| (cx.sig().on(&name(n), |cx, _| cx.0 += 1, 0), name(n)).1);
            rounds(size, listen, |kernel, names| names.iter().for_each(|name| kernel.fire(&**name)))
        };
        "hooks: each of so many guards" [10, 1_000, 10_000] |size| {
            rounds(size, |cx| many(size, |_| cx.on_ask(count_ask)), |kernel, _| assert!(kernel.ask(MayHit(None)).is_ok()))
        };
        "milestones: start, reach and end so many" [10, 10_000, 100_000] |size| {
            rounds(size, |cx| cx.on_reached(count::<Ready>), |kernel, _| {
                let sessions = act(kernel, |cx| sessions(cx, size));
                assert!(sessions.iter().all(|&it| kernel.reach(Ready(it))) && sessions.iter().all(|&it| kernel.end_session(it)));
            })
        };
        "milestones: replay so many" [10, 10_000, 100_000] |size| {
            let replay = |cx: &mut Cx<Count>| cx.on_reached(count::<SessionStart>);
            rounds(size, |cx| sessions(cx, size), |kernel, _| {
                let connection = act(kernel, replay);
                act(kernel, |cx| cx.disconnect(connection));
            })
        };
        "handle: so many between ticks" [10, 6_000, 60_000] |size| later(size, |cx, _| cx.handle().with(|cx: &mut Cx<Count>| cx.0 += 1).unwrap());
        "timers: set and fire so many" [10, 100_000, 1_000_000] |size| {
            later(size, |cx, n| _ = cx.after(Duration::from_millis(n as u64 * 7919 % 5000), |cx| cx.0 += 1))
        };
        "jobs: queue and run so many" [10, 10_000, 100_000] |size| later(size, |cx, _| cx.job(Urgency::Normal, |cx| cx.0 += 1));
        "tasks: spawn and finish so many" [10, 10_000, 100_000] |size| later(size, |cx, _| _ = cx.spawn(async {}, |cx, ()| cx.0 += 1));
        "inspector: the wiring, for each listener" [10, 10_000, 100_000] inspected;
    }
}
