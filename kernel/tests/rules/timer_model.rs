//! Random timers, on the wheel and in a plain list, must run in the same order.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::support::*;

#[derive(Clone, Copy, Debug)]
enum Op {
    /// As it runs, it may cancel a timer, which may be itself, and set a one-off.
    Set {
        delay: u64,
        repeats: bool,
        scope: Option<usize>,
        cancels: Option<usize>,
        sets: Option<u64>,
    },
    Cancel(usize),
    EndScope(usize),
    Tick(u64),
    /// Enough cancelled timers to have the wheel swept.
    Churn,
}

/// From nanoseconds to weeks, with every level of the wheel as likely, and ties and slot edges common.
fn span() -> impl Strategy<Value = u64> {
    (0..50_u32, 0..4_u64, 0..3_u64).prop_map(|(power, times, edge)| ((times << power) + edge).saturating_sub(1))
}

fn op() -> impl Strategy<Value = Op> {
    use proptest::option::weighted;
    let set = (
        span(),
        prop::bool::weighted(0.2),
        weighted(0.2, 0..3_usize),
        weighted(0.2, 0..99_usize),
        weighted(0.2, span()),
    );
    let set = set.prop_map(|(delay, repeats, scope, cancels, sets)| Op::Set {
        delay: delay + u64::from(repeats),
        repeats,
        scope,
        cancels,
        sets,
    });
    prop_oneof![
        20 => set,
        4 => (0..99_usize).prop_map(Op::Cancel),
        1 => (0..3_usize).prop_map(Op::EndScope),
        10 => span().prop_map(Op::Tick),
        1 => Just(Op::Churn),
    ]
}

fn follow_ups(cancels: Option<usize>, sets: Option<u64>) -> impl Iterator<Item = Op> {
    let set = sets.map(|delay| Op::Set { delay, repeats: false, scope: None, cancels: None, sets: None });
    cancels.map(Op::Cancel).into_iter().chain(set)
}

#[derive(Default)]
struct Real {
    log: Vec<(usize, u128)>,
    timers: Vec<Timer>,
    scopes: Vec<ScopeId>,
}

impl Service for Real {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.scopes = (0..3).map(|_| cx.create_scope()).collect::<Result<_, _>>()?;
        Ok(())
    }
}

fn perform(cx: &mut Cx<Real>, op: Op) {
    match op {
        Op::Set { delay, repeats, scope, cancels, sets } => {
            let id = cx.timers.len();
            let delay = Duration::from_nanos(delay);
            let scope = scope.map(|at| cx.scopes[at]);
            let due = cx.now() + delay;
            let run = move |cx: &mut Cx<Real>, due: Duration| {
                cx.log.push((id, due.as_nanos()));
                for op in follow_ups(cancels, sets) {
                    perform(cx, op);
                }
            };
            let mut bound = if let Some(scope) = scope { cx.during(scope) } else { cx.at(0) };
            let timer = if repeats {
                bound.every(delay, move |cx, beat| run(cx, beat.due))
            } else {
                bound.after(delay, move |cx| run(cx, due))
            };
            cx.timers.push(timer);
        }
        Op::Cancel(choice) => {
            if let Some(at) = choice.checked_rem(cx.timers.len()) {
                cx.cancel(cx.timers[at]);
            }
        }
        Op::EndScope(at) => {
            cx.end_scope(cx.scopes[at]);
        }
        Op::Churn => {
            for delay in 0..1500 {
                let timer = cx.after(ms(delay), |_| panic!("a cancelled timer ran"));
                assert_eq!([cx.cancel(timer), cx.cancel(timer)], [true, false]);
            }
        }
        Op::Tick(_) => {}
    }
}

#[derive(Default)]
struct Model {
    log: Vec<(usize, u128)>,
    now: u64,
    /// When each is next due, if it is live, and how it was set.
    timers: Vec<(Option<u64>, Op)>,
    ended: Vec<usize>,
}

impl Model {
    fn perform(&mut self, op: Op) {
        match op {
            Op::Set { delay, .. } => self.timers.push((Some(self.now + delay), op)),
            Op::Cancel(choice) => {
                if let Some(at) = choice.checked_rem(self.timers.len()) {
                    self.timers[at].0 = None;
                }
            }
            Op::EndScope(scope) => self.ended.push(scope),
            Op::Churn => {}
            Op::Tick(step) => {
                self.now += step;
                let known = self.timers.len();
                while let Some((due, id)) =
                    (0..known).filter_map(|id| Some((self.timers[id].0.filter(|&due| due <= self.now)?, id))).min()
                {
                    self.run(id, due);
                }
            }
        }
    }

    fn run(&mut self, id: usize, mut due: u64) {
        let Op::Set { delay, repeats, scope, cancels, sets } = self.timers[id].1 else { unreachable!() };
        if scope.is_some_and(|scope| self.ended.contains(&scope)) {
            self.timers[id].0 = None;
            return;
        }
        if repeats {
            due += ((self.now - due) / delay).saturating_sub(4) * delay;
        }
        self.timers[id].0 = repeats.then_some(due + delay);
        self.log.push((id, due.into()));
        for op in follow_ups(cancels, sets) {
            self.perform(op);
        }
    }
}

proptest! {
    #![proptest_config(Config {
        cases: 400,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn timers_agree_with_the_model(ops in prop::collection::vec(op(), 1..80)) {
        let mut game = TestKernel::of(Real::default()).unwrap();
        let mut model = Model::default();
        for op in ops {
            model.perform(op);
            match op {
                Op::Tick(_) => game.tick(Duration::from_nanos(model.now)),
                _ => game.with(|cx| perform(cx, op)).unwrap(),
            }
            prop_assert_eq!(&game.service::<Real>().unwrap().log, &model.log);
        }
    }
}
