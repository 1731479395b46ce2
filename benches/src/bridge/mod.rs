//! The `bridge` group: what each message and each connection costs the server, beside Colyseus, `ws` and Bun.

mod load;
mod server;

use std::time::Duration;

use tokio::time::sleep;

use server::{Kind, Server};

use crate::measure::percentile;
use crate::{Figure, Group, Trial, run_local};

const WARM_UP: Duration = Duration::from_secs(1);
const WINDOW: Duration = Duration::from_secs(2);
const PER_MILLION: &str = "CPU-seconds a million";

const PEERS: &[Kind] = &[Kind::Playkernel, Kind::Colyseus, Kind::Ws, Kind::Bun];
const WITH_FLOOR: &[Kind] = &[Kind::Playkernel, Kind::Colyseus, Kind::Ws, Kind::Bun, Kind::Floor];

pub fn group() -> Group {
    let trial = |name, target, run: fn() -> Figure| Trial { name, target, run };
    let trials = vec![
        trial("16 broadcasts a tick to 1,000 clients", "a tenth of Colyseus, and half of Bun", || {
            let is_met = |[ours, colyseus, _, bun]: [f64; 4]| ours <= (colyseus / 10.0).min(bun / 2.0);
            compare(WITH_FLOOR, PER_MILLION, async |server| broadcasts(server, 16).await, is_met)
        }),
        trial("1 broadcast a tick to 1,000 clients", "the best peer", || {
            let is_met = |[ours, peers @ ..]: [f64; 4]| peers.iter().all(|&peer| ours <= peer);
            compare(WITH_FLOOR, PER_MILLION, async |server| broadcasts(server, 1).await, is_met)
        }),
        trial("intents through the whole pipeline", "half of Colyseus", || {
            compare(PEERS, PER_MILLION, intents, |[ours, colyseus, ..]| ours <= colyseus / 2.0)
        }),
        trial("an idle connection", "16 KiB", || compare(PEERS, "KiB", idle, |[ours, ..]| ours <= 16.0)),
        trial("5,000 clients, 10 up and 20 down a second", "nothing lost", || {
            on(Server::start(Kind::Playkernel, 20), crowd)
        }),
    ];
    Group { name: "bridge", races: Vec::new(), trials }
}

/// The clients are dropped before their server.
fn on<R>(mut server: Server, measure: impl AsyncFn(&mut Server) -> R) -> R {
    run_local(measure(&mut server))
}

/// The medians of three rounds, in which the servers take turns.
fn compare(
    kinds: &[Kind],
    unit: &str,
    measure: impl AsyncFn(&mut Server) -> f64,
    is_met: fn([f64; 4]) -> bool,
) -> Figure {
    let kinds = if cfg!(feature = "peers") { kinds } else { &kinds[..1] };
    let rounds = [(); 3].map(|()| Vec::from_iter(kinds.iter().map(|&kind| on(Server::start(kind, 10), &measure))));
    let figures =
        Vec::from_iter((0..kinds.len()).map(|at| percentile(&mut rounds.each_ref().map(|round| round[at]), 0.5)));
    let peers: String =
        kinds.iter().zip(&figures).skip(1).map(|(kind, figure)| format!("; {kind:?} {figure:.2}")).collect();
    Figure {
        measured: format!("{:.2} {unit}{peers}", figures[0]),
        met: figures.first_chunk().copied().is_some_and(is_met),
    }
}

async fn cpu_per_million(server: &mut Server, count: impl Fn(&mut Server) -> u64) -> f64 {
    sleep(WARM_UP).await;
    let (cpu, messages) = (server.cpu_seconds(), count(server));
    sleep(WINDOW).await;
    (server.cpu_seconds() - cpu) / (count(server) - messages) as f64 * 1e6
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

async fn crowd(server: &mut Server) -> Figure {
    let totals = load::start(server, 5000, true).await;
    totals.burst.set(1);
    server.tell(1);
    let (cpu, time) = (server.cpu_seconds(), Duration::from_secs(10));
    sleep(time).await;
    let cores = (server.cpu_seconds() - cpu) / time.as_secs_f64();
    totals.burst.set(0);
    server.tell(0);
    sleep(WARM_UP).await;
    let (up, down) = (totals.sent.get(), server.ask("sent") * 5000);
    let lost = up.abs_diff(server.ask("count")) + down.abs_diff(totals.received.get());
    let (latency, tick) = (percentile(&mut totals.latencies.borrow_mut(), 0.99), server.ask("ticks") as f64 / 1e3);
    let measured = format!(
        "{lost} lost of {up} up and {down} down; p99 latency {latency:.0} ms, p99 tick {tick:.1} ms; {cores:.2} cores"
    );
    // It counts only if the load was really carried.
    Figure { measured, met: lost == 0 && up >= 475_000 && down >= 950_000 }
}
