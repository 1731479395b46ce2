//! The `data` group: saving, the cost to the tick, joining, and moving between servers.

mod one_by_one;
mod server;
mod trouble;

use std::time::{Duration, Instant};

use playkernel_data::prelude::*;

pub(crate) use server::{Bag, Database, Game, Server};

use crate::measure::{median, percentile};
use crate::{Figure, Group, Trial, timed};

const PLAYERS: usize = 10_000;

/// Two trials for each row, which is a name, a target, and a function that takes a fresh database.
macro_rules! on_each_store {
    ($($name:literal, $target:literal, $run:path;)*) => {
        vec![$(
            Trial { name: concat!($name, ", SQLite"), target: $target, run: || $run(&Database::sqlite()) },
            Trial { name: concat!($name, ", PostgreSQL"), target: $target, run: || $run(&Database::postgres()) },
        )*]
    };
}
pub(crate) use on_each_store;

pub fn group() -> Group {
    let mut trials = on_each_store! {
        "save 10,000 profiles", "15× one transaction each", save;
        "10,000 change each second", "2 ms a tick at p99, and stored within 1 s", churn;
        "1,000 join at once", "150 ms", join;
        "move between servers", "2 s from a live one, 30 s from a dead one", handover;
        "restart after a kill", "2 s", trouble::restart;
    };
    trials.extend([
        Trial { name: "50 ms away, 3 joins a second", target: "1 s", run: trouble::far_database },
        Trial { name: "30 of 1 MiB load at 2 MB/s", target: "saves within 2 s", run: trouble::slow_link },
        Trial { name: "3,000 wait for a lease, 50 ms away", target: "0.5 s", run: trouble::waiting_crowd },
    ]);
    Group { name: "data", races: Vec::new(), trials }
}

fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

fn save(database: &Database) -> Figure {
    let mut server = Server::with_players(database, PLAYERS);
    let mut our_times = Vec::new();
    let mut their_times = Vec::new();
    for _ in 0..5 {
        for player in 0..PLAYERS {
            server.change(player);
        }
        our_times.push(milliseconds(timed(|| server.save_all())));
        database.check(&mut server);
        their_times.push(milliseconds(one_by_one::save(database, &mut server)));
    }
    let ours = median(our_times);
    let theirs = median(their_times);
    Figure {
        measured: format!("{ours:.0} ms, against {theirs:.0}: {:.1}×", theirs / ours), met: theirs / ours >= 15.0
    }
}

/// Ten seconds at 60 Hz. All the kernel's work in a tick counts, the changes themselves included.
fn churn(database: &Database) -> Figure {
    let mut server = Server::with_players(database, PLAYERS);
    let step = Duration::from_secs(1) / 60;
    let began = Instant::now();
    let mut lengths = Vec::new();
    let watcher = database.watch();
    for tick in 0..600 {
        std::thread::sleep((step * tick as u32).saturating_sub(began.elapsed()));
        let length = timed(|| {
            for player in (tick % 60..PLAYERS).step_by(60) {
                server.change(player);
            }
            server.tick();
        });
        lengths.push(milliseconds(length));
    }
    let p50 = percentile(&mut lengths, 0.5);
    let p99 = percentile(&mut lengths, 0.99);
    let lag = milliseconds(watcher());
    let measured = format!("{p50:.2} ms a tick at p50, {p99:.2} at p99; stored within {lag:.0} ms");
    Figure { measured, met: p99 <= 2.0 && lag <= 1000.0 }
}

fn join(database: &Database) -> Figure {
    drop(Server::with_players(database, PLAYERS));
    let mut server = Server::with_players(database, 0);
    let mut times = Vec::new();
    for round in 0..5 {
        let time = timed(|| server.join((round..5000).step_by(5)));
        times.push(milliseconds(time));
    }
    let stored =
        server.sessions.iter().all(|&session| server.kernel.sessions().part::<Bag>(session).unwrap().changes == 1);
    assert!(stored, "a profile came back without its contents");
    let p50 = percentile(&mut times, 0.5);
    let worst = percentile(&mut times, 1.0);
    Figure { measured: format!("{p50:.0} ms; the worst of five took {worst:.0}"), met: worst <= 150.0 }
}

fn handover(database: &Database) -> Figure {
    let mut old = Server::with_players(database, 2);
    let mut new = Server::with_players(database, 0);
    old.change(0);
    let live = timed(|| {
        let session = new.kernel.start_session("p0").unwrap();
        while new.kernel.sessions().milestone::<ProfileLoaded>(session).is_none() {
            old.wait_and_tick();
            new.wait_and_tick();
        }
        assert_eq!(new.kernel.sessions().part::<Bag>(session).unwrap().changes, 2);
    });
    // From here on `old` is not ticked, so it renews nothing.
    let dead = timed(|| new.join([1]));
    let measured = format!("{live:.2?} from a live server, {dead:.1?} from a dead one");
    Figure { measured, met: live.as_secs_f64() <= 2.0 && dead.as_secs_f64() <= 30.0 }
}
