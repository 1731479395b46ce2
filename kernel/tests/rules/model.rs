//! Random programs, run on the kernel and on a naive model, must be heard in the same order.

use std::collections::VecDeque;
use std::rc::Rc;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::support::*;

/// The first has a type. The others are published by name.
const NAMES: [&str; 5] = ["Match.Goal", "Match.Goal.Own", "Match.End", "Match", "Shop.Sale.Big"];
/// The first is listened to by type.
const PATTERNS: [&str; 9] = [
    "Match.Goal",
    "Match.Goal",
    "Match.Goal.Own",
    "Match",
    "Match.*",
    "Match.Goal.*",
    "Shop.*",
    "*",
    "Kernel.SessionEnd",
];
/// Handlers stop acting after so many calls in a turn, which keeps every program under the nesting cap.
const FUEL: u32 = 40;

#[derive(Clone, Debug)]
enum Op {
    Subscribe {
        pattern: usize,
        priority: i32,
        once: bool,
        session: Option<usize>,
        scope: Option<usize>,
        body: Rc<[Op]>,
    },
    Disconnect(usize),
    Publish {
        name: usize,
        scope: Option<usize>,
        by_name: bool,
    },
    Post(Option<usize>),
    Panic,
    Join(usize),
    Leave(usize),
    EndScope(usize),
}

fn op(depth: u32) -> BoxedStrategy<Op> {
    let scope = || proptest::option::weighted(0.3, 0..2_usize);
    let body = if depth == 0 { Just(Vec::new()).boxed() } else { prop::collection::vec(op(depth - 1), 0..4).boxed() };
    let terms = (
        0..PATTERNS.len(),
        -1..2,
        prop::bool::weighted(0.2),
        proptest::option::weighted(0.2, 0..9_usize),
        scope(),
        body,
    );
    let subscribe = terms.prop_map(|(pattern, priority, once, session, scope, body)| Op::Subscribe {
        pattern,
        priority,
        once,
        session,
        scope,
        body: body.into(),
    });
    let publish = (0..NAMES.len() * 2, scope(), any::<bool>()).prop_map(|(name, scope, by_name)| Op::Publish {
        name: name.saturating_sub(NAMES.len()),
        scope,
        by_name,
    });
    prop_oneof![
        10 => subscribe,
        4 => (0..99_usize).prop_map(Op::Disconnect),
        10 => publish,
        4 => scope().prop_map(Op::Post),
        2 => Just(Op::Panic),
        3 => (0..3_usize).prop_map(Op::Join),
        2 => (0..9_usize).prop_map(Op::Leave),
        1 => (0..8_usize).prop_map(Op::EndScope),
    ]
    .boxed()
}

fn pick(choice: usize, count: usize) -> Option<usize> {
    choice.checked_rem(count)
}

#[derive(Default)]
struct Real {
    log: Vec<(usize, String)>,
    fuel: u32,
    connections: Vec<Connection>,
    sessions: Vec<SessionId>,
    scopes: Vec<ScopeId>,
}

impl Service for Real {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.scopes = (0..8).map(|_| cx.create_scope()).collect::<Result<_, _>>()?;
        Ok(())
    }
}

fn hear(cx: &mut Cx<Real>, id: usize, topic: &str, body: &[Op]) {
    // Which repeats of a fault are published is not modelled; their count is.
    if topic != Fault::NAME {
        cx.log.push((id, topic.to_owned()));
        if cx.fuel > 0 {
            cx.fuel -= 1;
            for op in body {
                perform(cx, op);
            }
        }
    }
}

fn perform(cx: &mut Cx<Real>, op: &Op) {
    let session_at = |cx: &Cx<Real>, choice| pick(choice, cx.sessions.len()).map(|at| cx.sessions[at]);
    let goal = |cx: &Cx<Real>, scope: Option<usize>| Goal(scope.map(|at| cx.scopes[at]));
    match op.clone() {
        Op::Subscribe { pattern, priority, once, session, scope, body } => {
            let id = cx.connections.len();
            let session = session.and_then(|it| session_at(cx, it));
            let scope = goal(cx, scope).0;
            let connection = {
                let mut cx = cx.at(priority);
                let mut cx = if once && PATTERNS[pattern] != "*" { cx.once() } else { cx.at(priority) };
                let mut cx = if let Some(session) = session { cx.during(session) } else { cx.at(priority) };
                let mut cx = if let Some(scope) = scope { cx.during(scope) } else { cx.at(priority) };
                match pattern {
                    0 => cx.subscribe(move |cx, _: &Goal| hear(cx, id, Goal::NAME, &body)),
                    _ => cx
                        .subscribe_named(PATTERNS[pattern], move |cx, event| hear(cx, id, event.topic(), &body))
                        .unwrap(),
                }
            };
            cx.connections.push(connection);
        }
        Op::Disconnect(choice) => {
            if let Some(at) = pick(choice, cx.connections.len()) {
                cx.disconnect(cx.connections[at]);
            }
        }
        Op::Publish { name: 0, scope, by_name: false } => cx.publish(&goal(cx, scope)),
        Op::Publish { name: 0, scope, .. } => cx.publish_named(Goal::NAME, &goal(cx, scope)),
        Op::Publish { name, .. } => cx.publish_named(NAMES[name], &()),
        Op::Post(scope) => cx.post(goal(cx, scope)),
        // This skips the panic hook, which would print thousands of backtraces.
        Op::Panic => std::panic::resume_unwind(Box::new("scripted")),
        Op::Join(player) => {
            if let Ok(session) = cx.start_session(player.to_string()) {
                cx.sessions.push(session);
            }
        }
        Op::Leave(choice) => {
            if let Some(session) = session_at(cx, choice) {
                cx.end_session(session);
            }
        }
        Op::EndScope(at) => {
            cx.end_scope(cx.scopes[at]);
        }
    }
}

struct Listener {
    pattern: &'static str,
    priority: i32,
    once: bool,
    session: Option<usize>,
    scope: Option<usize>,
    body: Rc<[Op]>,
    connected: bool,
}

enum Later {
    Start,
    End(usize),
    Remove(usize),
    EndScope(usize),
}

#[derive(Default)]
struct Model {
    log: Vec<(usize, String)>,
    fuel: u32,
    faults: u64,
    listeners: Vec<Listener>,
    /// Each session's player, until its end is asked for.
    players: Vec<Option<usize>>,
    gone_sessions: Vec<usize>,
    gone_scopes: Vec<usize>,
    posts: VecDeque<Option<usize>>,
    later: VecDeque<Later>,
}

impl Model {
    fn is_live(&self, id: usize) -> bool {
        let Listener { connected, session, scope, .. } = self.listeners[id];
        connected
            && session.is_none_or(|it| !self.gone_sessions.contains(&it))
            && scope.is_none_or(|it| !self.gone_scopes.contains(&it))
    }

    fn publish(&mut self, name: &str, scope: Option<usize>) {
        let hears = |it: &Listener| {
            let named = it.pattern.strip_suffix('*').map_or(it.pattern == name, |stem| name.starts_with(stem));
            named && (scope.is_none() || it.scope.is_none() || it.scope == scope)
        };
        let mut ids: Vec<_> = (0..self.listeners.len()).filter(|&id| hears(&self.listeners[id])).collect();
        ids.sort_by_key(|&id| (self.listeners[id].pattern.ends_with('*'), -self.listeners[id].priority));
        for id in ids {
            if self.is_live(id) {
                self.listeners[id].connected = !self.listeners[id].once;
                self.log.push((id, name.to_owned()));
                if self.fuel > 0 {
                    self.fuel -= 1;
                    for op in self.listeners[id].body.clone().iter() {
                        if !self.perform(op) {
                            self.faults += 1;
                            break;
                        }
                    }
                }
            }
        }
    }

    fn leave(&mut self, session: Option<usize>) {
        if let Some(session) = session
            && self.players[session].is_some()
        {
            self.players[session] = None;
            self.later.push_back(Later::End(session));
        }
    }

    /// Returns false for a panic.
    fn perform(&mut self, op: &Op) -> bool {
        match op.clone() {
            Op::Subscribe { pattern, priority, once, session, scope, body } => {
                let pattern = PATTERNS[pattern];
                let session = session.and_then(|choice| pick(choice, self.players.len()));
                self.listeners.push(Listener {
                    pattern,
                    priority,
                    once: once && pattern != "*",
                    session,
                    scope,
                    body,
                    connected: true,
                });
            }
            Op::Disconnect(choice) => {
                if let Some(id) = pick(choice, self.listeners.len()) {
                    self.listeners[id].connected = false;
                }
            }
            Op::Publish { name, scope, .. } => self.publish(NAMES[name], scope.filter(|_| name == 0)),
            Op::Post(scope) => self.posts.push_back(scope),
            Op::Panic => return false,
            Op::Join(player) => {
                self.leave(self.players.iter().position(|&it| it == Some(player)));
                self.players.push(Some(player));
                self.later.push_back(Later::Start);
            }
            Op::Leave(choice) => self.leave(pick(choice, self.players.len())),
            Op::EndScope(scope) => self.later.push_back(Later::EndScope(scope)),
        }
        true
    }

    fn settle(&mut self) {
        loop {
            while let Some(scope) = self.posts.pop_front() {
                self.publish(Goal::NAME, scope);
            }
            match self.later.pop_front() {
                None => return,
                Some(Later::Start) => self.publish(SessionStart::NAME, None),
                Some(Later::End(session)) => {
                    self.publish(SessionEnd::NAME, None);
                    self.later.push_front(Later::Remove(session));
                }
                Some(Later::Remove(session)) => self.gone_sessions.push(session),
                Some(Later::EndScope(scope)) => self.gone_scopes.push(scope),
            }
        }
    }
}

proptest! {
    #![proptest_config(Config {
        cases: 600,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn the_kernel_agrees_with_the_model(
        turns in prop::collection::vec(prop::collection::vec(op(2), 1..4), 1..25),
        watched: bool,
    ) {
        let mut builder = Kernel::builder().service(Real::default());
        if watched {
            builder = builder.observer(|_| {});
        }
        let mut kernel = builder.boot().unwrap();
        let mut model = Model::default();
        for turn in turns {
            let ops = || turn.iter().filter(|op| !matches!(op, Op::Panic));
            kernel.with(|cx: &mut Cx<Real>| {
                cx.fuel = FUEL;
                for op in ops() {
                    perform(cx, op);
                }
            });
            model.fuel = FUEL;
            for op in ops() {
                model.perform(op);
            }
            model.settle();

            prop_assert_eq!(&kernel.service::<Real>().unwrap().log, &model.log);
            prop_assert_eq!(kernel.fault_count(), model.faults);
            prop_assert_eq!(kernel.wiring().len(), (0..model.listeners.len()).filter(|&id| model.is_live(id)).count());
            prop_assert_eq!(kernel.sessions().len(), model.players.iter().flatten().count());
        }
        kernel.with(|cx: &mut Cx<Real>| cx.fuel = 0);
    }
}
