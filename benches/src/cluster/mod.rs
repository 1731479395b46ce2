//! The `cluster` group: two servers and one broker, beside bare async-nats on the same broker.

mod bare;
mod ours;
mod players;

use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use playkernel::Topic;
use playkernel_cluster::ClusterSettings;
use playkernel_testkit::Nats;
use serde::{Deserialize, Serialize};

use crate::measure::median;
use crate::{Figure, Group, Trial};

const ROUNDS: usize = 9;

#[derive(Debug, Serialize, Deserialize, Topic)]
#[topic("Game.Moved")]
struct Moved {
    /// How many more follow in this burst.
    left: u64,
    /// Whether the other side should send it back.
    echo: bool,
    note: String,
}

/// What the first server is told to do.
enum Order {
    /// Send so many, each with a note this long.
    Burst(u64, usize),
    /// Send one, and another each time it comes back.
    Rally(u64),
}

/// Two servers. Each finished order gives the times at which its last fact, or each returned one, was heard.
struct Pair {
    order: Box<dyn Fn(Order)>,
    finished: Receiver<Vec<Instant>>,
}

impl Pair {
    fn run(&self, order: Order) -> Vec<Instant> {
        (self.order)(order);
        self.finished.recv_timeout(Duration::from_secs(60)).expect("a fact was lost")
    }

    fn per_second(&self, count: u64, note: usize) -> f64 {
        let began = Instant::now();
        let finished = self.run(Order::Burst(count, note))[0];
        count as f64 / (finished - began).as_secs_f64()
    }

    /// Half of a round trip.
    fn p50_micros(&self) -> f64 {
        let returns = self.run(Order::Rally(2000));
        median(returns.windows(2).map(|pair| (pair[1] - pair[0]).as_secs_f64() * 1e6 / 2.0))
    }
}

pub fn settings(port: u16) -> ClusterSettings {
    ClusterSettings { namespace: "bench".into(), url: Nats::url(port).as_str().into(), ..Default::default() }
}

/// Our median and the peer's, over rounds in which they take turns.
fn compare(measure: impl Fn(&Pair) -> f64) -> [f64; 2] {
    let broker = Nats::start();
    let ours = ours::pair(broker.port);
    let bare = bare::pair(broker.port);
    let mut our_figures = Vec::new();
    let mut bare_figures = Vec::new();
    for _ in 0..ROUNDS {
        our_figures.push(measure(&ours));
        bare_figures.push(measure(&bare));
    }
    [median(our_figures), median(bare_figures)]
}

fn bursts(count: u64, note: usize, least: f64) -> Figure {
    let [ours, bare] = compare(|pair| pair.per_second(count, note) / 1e6);
    let measured = format!("{ours:.3} million a second; async-nats {bare:.3}: {:.1}×", ours / bare);
    Figure { measured, met: ours >= least * bare }
}

pub fn group() -> Group {
    let trial = |name, target, run: fn() -> Figure| Trial { name, target, run };
    let trials = vec![
        trial("bursts of 200,000 small facts", "4 × async-nats", || bursts(200_000, 8, 4.0)),
        trial("bursts of 1,000 small facts", "only shown", || bursts(1000, 8, 0.0)),
        trial("bursts of 4,000 facts of 8 KB", "as many as async-nats", || bursts(4000, 8000, 1.0)),
        trial("one fact at a time", "within 2 × async-nats", || {
            let [ours, bare] = compare(Pair::p50_micros);
            Figure {
                measured: format!("p50 {ours:.1} µs; async-nats {bare:.1}: {:.2}×", ours / bare),
                met: ours <= 2.0 * bare,
            }
        }),
        trial("a fact for each of 50,000 players", "none lost", players::whispers),
    ];
    Group { name: "cluster", races: Vec::new(), trials }
}
