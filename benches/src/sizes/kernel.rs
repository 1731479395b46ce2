//! The kernel's own features. Each listener counts, and the count is checked.

use std::hint::black_box;
use std::time::Duration;

use playkernel::prelude::*;
use playkernel::rooms::{Left, Room};
use playkernel_inspector::Inspector;
use serde::Serialize;

use super::{Timed, sweep, sweeps};
use crate::{Figure, Trial, timed};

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
    let prepared = kernel.with(prepare).unwrap();
    let rounds = ITEMS.div_ceil(size);
    round(&mut kernel, &prepared);
    let time = timed(|| {
        for _ in 0..rounds {
            round(&mut kernel, &prepared);
        }
    });
    assert_eq!(kernel.service::<Count>().unwrap().0, (rounds + 1) * size);
    (time, rounds * size)
}

fn act<R>(kernel: &mut Kernel, work: impl FnOnce(&mut Cx<Count>) -> R) -> R {
    kernel.with(work).unwrap()
}

/// Makes so many things, and shuffles them.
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
        cx.during(scope).on(count::<Hit>);
        cx.during(scope).on_ask(count_ask);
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
            let total = act(kernel, |cx| {
                for number in 0..size {
                    start(cx, number);
                }
                cx.0 + size
            });
            tick_until(kernel, total);
        },
    )
}

/// The time that the inspector takes from a tick, to copy the wiring.
fn inspected(size: usize) -> Timed {
    let mut kernel = Kernel::builder().service(Count(0)).service(Inspector::on_port(0)).boot().unwrap();
    act(&mut kernel, |cx| many(size, |_| cx.on(count::<Hit>)));
    let time = timed(|| assert!(playkernel_inspector::mermaid(&mut kernel).unwrap().contains("Game.Hit")));
    (time, size)
}

fn typed_listeners(size: usize) -> Timed {
    let listen = |cx: &mut Cx<Count>| many(size, |number| cx.at(number as i32 % 7).on(count::<Hit>));
    rounds(size, listen, |kernel, _| kernel.publish(&Hit(None)))
}

fn publish_each(kernel: &mut Kernel, names: &[String]) {
    for name in names {
        kernel.publish_named(name, &1);
    }
}

fn names_each_heard(size: usize) -> Timed {
    let listen = |cx: &mut Cx<Count>| {
        many(size, |number| {
            cx.on_named(&name(number), count_named).unwrap();
            name(number)
        })
    };
    rounds(size, listen, |kernel, names| publish_each(kernel, names))
}

/// The least that a bus can do for a name: find it, and call each closure.
fn names_in_a_bare_map(size: usize) -> Timed {
    type Closure = Box<dyn Fn(&mut Count)>;
    let mut map = foldhash::HashMap::<String, Vec<Closure>>::default();
    let names = many(size, |number| {
        let step = black_box(1);
        map.entry(name(number)).or_default().push(Box::new(move |count| count.0 += step));
        name(number)
    });
    let call_each = |cx: &mut Cx<Count>| {
        for name in &names {
            for closure in &map[name] {
                closure(cx);
            }
        }
    };
    rounds(size, |_| (), |kernel, ()| act(kernel, call_each))
}

fn names_in_a_family(size: usize) -> Timed {
    let listen = |cx: &mut Cx<Count>| {
        cx.on_named("Zone.*", count_named).unwrap();
        many(size, name)
    };
    rounds(size, listen, |kernel, names| publish_each(kernel, names))
}

fn posts(size: usize) -> Timed {
    let post = |cx: &mut Cx<Count>| {
        for _ in 0..size {
            cx.post(Said("hello".into()));
        }
    };
    rounds(size, |cx| cx.on(count::<Said>), |kernel, _| act(kernel, post))
}

fn scoped_facts(size: usize) -> Timed {
    let prepare = |cx: &mut Cx<Count>| scopes(cx, size);
    rounds(size, prepare, |kernel, scopes| {
        for &scope in scopes {
            kernel.publish(&Hit(scope));
        }
    })
}

fn scoped_hooks(size: usize) -> Timed {
    let prepare = |cx: &mut Cx<Count>| scopes(cx, size);
    rounds(size, prepare, |kernel, scopes| {
        for &scope in scopes {
            assert!(kernel.ask(MayHit(scope)).is_ok());
        }
    })
}

fn scope_lives(size: usize) -> Timed {
    let round = |kernel: &mut Kernel, (): &()| {
        for scope in act(kernel, |cx| scopes(cx, size)) {
            kernel.publish(&Hit(scope));
            kernel.end_scope(scope.unwrap());
        }
    };
    rounds(size, |_| (), round)
}

fn sig_names(size: usize) -> Timed {
    let listen = |cx: &mut Cx<Count>| {
        many(size, |number| {
            cx.sig().on(&name(number), |cx, _| cx.0 += 1, 0);
            name(number)
        })
    };
    rounds(size, listen, |kernel, names| {
        for name in names {
            kernel.fire(name.as_str());
        }
    })
}

fn guards(size: usize) -> Timed {
    let guard = |cx: &mut Cx<Count>| many(size, |_| cx.on_ask(count_ask));
    rounds(size, guard, |kernel, _| assert!(kernel.ask(MayHit(None)).is_ok()))
}

fn session_lives(size: usize) -> Timed {
    let listen = |cx: &mut Cx<Count>| cx.on_reached(count::<Ready>);
    rounds(size, listen, |kernel, _| {
        let sessions = act(kernel, |cx| sessions(cx, size));
        for &session in &sessions {
            assert!(kernel.reach(Ready(session)));
        }
        for &session in &sessions {
            assert!(kernel.end_session(session));
        }
    })
}

fn replays(size: usize) -> Timed {
    let start = |cx: &mut Cx<Count>| sessions(cx, size);
    rounds(size, start, |kernel, _| {
        let connection = act(kernel, |cx| cx.on_reached(count::<SessionStart>));
        act(kernel, |cx| cx.disconnect(connection));
    })
}

fn handle_calls(size: usize) -> Timed {
    later(size, |cx, _| cx.handle().with(|cx: &mut Cx<Count>| cx.0 += 1).unwrap())
}

fn timers(size: usize) -> Timed {
    later(size, |cx, number| {
        let delay = Duration::from_millis(number as u64 * 7919 % 5000);
        cx.after(delay, |cx| cx.0 += 1);
    })
}

fn jobs(size: usize) -> Timed {
    later(size, |cx, _| cx.job(Urgency::Normal, |cx| cx.0 += 1))
}

fn tasks(size: usize) -> Timed {
    later(size, |cx, _| {
        cx.spawn(async {}, |cx, ()| cx.0 += 1);
    })
}

#[derive(Room)]
#[room("Table", seats = 2)]
struct Table;

fn room_lives(size: usize) -> Timed {
    let mut kernel = Kernel::builder().service(Count(0)).boot().unwrap();
    let players = kernel.with(|cx: &mut Cx<Count>| {
        cx.on(count::<Left<Table>>);
        sessions(cx, size)
    });
    let players = players.unwrap();
    let time = timed(|| {
        let mut tables = Vec::new();
        for &player in &players {
            kernel.with(|cx: &mut Cx<Count>| {
                let table = cx.io().create_room(Table).unwrap();
                cx.io().seat::<Table>(table, player).unwrap();
                tables.push(table);
            });
        }
        for table in tables {
            kernel.with(|cx: &mut Cx<Count>| cx.end_scope(table));
        }
    });
    assert_eq!(kernel.service::<Count>().unwrap().0, size);
    (time, size)
}

pub fn trials() -> Vec<Trial> {
    let floor = Trial {
        name: "named: the floor, a bare map of closures",
        target: "only shown",
        run: || Figure { met: true, ..sweep([10, 10_000, 100_000], names_in_a_bare_map) },
    };
    let mut trials = sweeps! {
        "typed: each of so many listeners" [10, 10_000, 100_000] typed_listeners;
        "named: among so many names, each heard" [10, 10_000, 100_000] names_each_heard;
        "named: so many names, heard by a family" [10, 10_000, 100_000] names_in_a_family;
        "posted: so many in a turn, with text" [10, 10_000, 100_000] posts;
        "scoped: a fact, among so many scopes" [10, 10_000, 100_000] scoped_facts;
        "scoped: a hook, among so many scopes" [10, 10_000, 100_000] scoped_hooks;
        "scoped: make, use and end so many scopes" [10, 10_000, 100_000] scope_lives;
        "rooms: make, seat and end so many" [10, 10_000, 100_000] room_lives;
        "Sig: among so many names" [10, 10_000, 100_000] sig_names;
        "hooks: each of so many guards" [10, 1_000, 10_000] guards;
        "milestones: start, reach and end so many" [10, 10_000, 100_000] session_lives;
        "milestones: replay so many" [10, 10_000, 100_000] replays;
        "handle: so many between ticks" [10, 6_000, 60_000] handle_calls;
        "timers: set and fire so many" [10, 100_000, 1_000_000] timers;
        "jobs: queue and run so many" [10, 10_000, 100_000] jobs;
        "tasks: spawn and finish so many" [10, 10_000, 100_000] tasks;
        "inspector: the wiring, for each listener" [10, 10_000, 100_000] inspected;
    };
    trials.push(floor);
    trials
}
