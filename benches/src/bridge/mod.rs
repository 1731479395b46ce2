//! The `bridge` group: what each message and each connection costs the server, beside Colyseus, `ws` and Bun.

pub(crate) mod load;
mod restart;
mod rooms;
pub(crate) mod server;

use std::time::Duration;

use tokio::time::sleep;

use server::{Kind, Server};

use crate::measure::percentile;
use crate::{Figure, Group, Trial, run_local};

const WARM_UP: Duration = Duration::from_secs(1);
const WINDOW: Duration = Duration::from_secs(2);
const PER_MILLION: &str = "CPU-seconds a million";

const PEERS: &[Kind] = &[Kind::Playkernel, Kind::Colyseus, Kind::Ws, Kind::Bun];
const WITH_FLOOR: &[Kind] = &[Kind::Playkernel, Kind::Floor, Kind::Colyseus, Kind::Ws, Kind::Bun];
const NEAR_THE_FLOOR: &str = "within 1.15× of the bare write loop";

pub fn group() -> Group {
    let trial = |name, target, run: fn() -> Figure| Trial { name, target, run };
    let trials = vec![
        trial("16 broadcasts a tick to 1,000 clients", NEAR_THE_FLOOR, || {
            compare(WITH_FLOOR, async |server| broadcasts(server, 16).await).against(Kind::Floor, 1.15)
        }),
        trial("1 broadcast a tick to 1,000 clients", NEAR_THE_FLOOR, || {
            compare(WITH_FLOOR, async |server| broadcasts(server, 1).await).against(Kind::Floor, 1.15)
        }),
        trial("intents through the whole pipeline", "half of Colyseus", || {
            compare(PEERS, intents).against(Kind::Colyseus, 0.5)
        }),
        trial("an idle connection", "16 KiB", || {
            let medians = compare(PEERS, idle);
            Figure { measured: medians.describe("KiB"), met: medians.ours() <= 16.0 }
        }),
        trial("5,000 clients, 10 up and 20 down a second", "nothing lost", || {
            on(Server::start(Kind::Playkernel, 20), full_load)
        }),
        trial("5,000 clients come back after a restart", "all of them", || {
            on(Server::start(Kind::Playkernel, 20), restart::all_come_back)
        }),
    ];
    Group { name: "bridge", races: rooms::races(), trials }
}

/// The clients are dropped before their server.
fn on<R>(mut server: Server, measure: impl AsyncFn(&mut Server) -> R) -> R {
    run_local(measure(&mut server))
}

/// Each server's figure, with ours first.
struct Medians(Vec<(Kind, f64)>);

impl Medians {
    fn ours(&self) -> f64 {
        self.0[0].1
    }

    fn describe(&self, unit: &str) -> String {
        let others: String = self.0[1..].iter().map(|(kind, figure)| format!("; {kind:?} {figure:.2}")).collect();
        format!("{:.2} {unit}{others}", self.ours())
    }

    /// The target is met if our CPU time is at most `most` times the rival's.
    fn against(&self, rival: Kind, most: f64) -> Figure {
        let measured = self.describe(PER_MILLION);
        let Some((_, theirs)) = self.0.iter().find(|(kind, _)| *kind == rival) else {
            return Figure { measured, met: false };
        };
        let ratio = self.ours() / theirs;
        Figure { measured: format!("{measured}; {ratio:.2}× {rival:?}"), met: ratio <= most }
    }
}

/// The medians of three rounds, in which the servers take turns.
fn compare(kinds: &[Kind], measure: impl AsyncFn(&mut Server) -> f64) -> Medians {
    let is_wanted = |kind: &Kind| cfg!(feature = "peers") || matches!(kind, Kind::Playkernel | Kind::Floor);
    let kinds: Vec<_> = kinds.iter().copied().filter(is_wanted).collect();
    let mut figures = vec![Vec::new(); kinds.len()];
    for _ in 0..3 {
        for (&kind, figures) in kinds.iter().zip(&mut figures) {
            figures.push(on(Server::start(kind, 10), &measure));
        }
    }
    Medians(kinds.into_iter().zip(figures).map(|(kind, mut figures)| (kind, percentile(&mut figures, 0.5))).collect())
}

async fn cpu_per_million(server: &mut Server, count: impl Fn(&mut Server) -> u64) -> f64 {
    sleep(WARM_UP).await;
    let cpu_before = server.cpu_seconds();
    let count_before = count(server);
    sleep(WINDOW).await;
    (server.cpu_seconds() - cpu_before) / (count(server) - count_before) as f64 * 1e6
}

async fn broadcasts(server: &mut Server, per_tick: u32) -> f64 {
    let totals = load::start(server, 1000, false).await;
    server.tell(per_tick);
    cpu_per_million(server, |_| totals.received.get()).await
}

async fn intents(server: &mut Server) -> f64 {
    let totals = load::start(server, 200, true).await;
    totals.burst.set(100);
    cpu_per_million(server, |server| server.ask("count")).await
}

async fn idle(server: &mut Server) -> f64 {
    sleep(Duration::from_millis(500)).await;
    let before = server.resident_kib();
    load::start(server, 5000, false).await;
    sleep(Duration::from_secs(1)).await;
    (server.resident_kib() - before) / 5000.0
}

async fn full_load(server: &mut Server) -> Figure {
    let totals = load::start(server, 5000, true).await;
    totals.burst.set(1);
    server.tell(1);
    let cpu = server.cpu_seconds();
    let time = Duration::from_secs(10);
    sleep(time).await;
    let cores = (server.cpu_seconds() - cpu) / time.as_secs_f64();
    totals.burst.set(0);
    server.tell(0);
    sleep(WARM_UP).await;
    let up = totals.sent.get();
    let down = server.ask("sent") * 5000;
    let lost = up.abs_diff(server.ask("count")) + down.abs_diff(totals.received.get());
    let latency = percentile(&mut totals.latencies.borrow_mut(), 0.99);
    let tick = server.ask("ticks") as f64 / 1e3;
    let measured = format!(
        "{lost} lost of {up} up and {down} down; p99 latency {latency:.0} ms, p99 tick {tick:.1} ms; {cores:.2} cores"
    );
    // It counts only if the load was really carried.
    Figure { measured, met: lost == 0 && up >= 475_000 && down >= 950_000 }
}
