//! Saved profiles on SQLite, from a service and from the command.

use std::time::Duration;

use playkernel::prelude::*;
use playkernel_data::Changed;
use playkernel_data::prelude::*;

use super::server::{Game, Gold, Server};
use super::{Timed, sweeps};
use crate::{Trial, timed};

fn join(count: usize) -> Timed {
    let mut server = Server::start();
    let time = timed(|| {
        server.join(count, 2000);
    });
    (time, count)
}

fn trade(bytes: usize) -> Timed {
    let mut server = Server::start();
    let pair = server.join(2, bytes);
    let trade = |transaction: &mut playkernel_data::Transaction| {
        for &session in &pair {
            transaction.part::<Gold>(session)?.0 += 1;
        }
        Ok(())
    };
    let time = timed(|| {
        for _ in 0..1000 {
            server.kernel.sessions().transact(trade).unwrap();
        }
    });
    (time, 1000)
}

fn confirm(bytes: usize) -> Timed {
    let mut server = Server::start();
    let session = server.join(1, bytes)[0];
    let time = timed(|| {
        for _ in 0..20 {
            server.kernel.sessions().part_mut::<Gold>(session).unwrap().0 += 1;
            server.confirm();
        }
    });
    (time, 20)
}

/// `part_mut`, and the tick in which `on_change` hears of it.
fn changes(count: usize) -> Timed {
    let mut server = Server::start();
    server.counts(0, |cx| cx.on_change(|game, _, gold: Changed<Gold>| game.0 += gold.part.0 as usize)).unwrap();
    let sessions = server.join(count, 200);
    let total = server.kernel.service::<Game>().unwrap().0 + count;
    let time = timed(|| {
        for &session in &sessions {
            server.kernel.sessions().part_mut::<Gold>(session).unwrap().0 = 1;
        }
        server.kernel.tick(server.kernel.now() + Duration::from_millis(1));
    });
    assert_eq!(server.kernel.service::<Game>().unwrap().0, total);
    (time, count)
}

fn letters(count: usize) -> Timed {
    let mut server = Server::start();
    server.counts(0, |cx| {
        for number in 0..count {
            cx.send_letter(format!("p{}", number % 10), &Gold(1)).unwrap();
        }
    });
    server.confirm();
    let log_in = |cx: &mut Cx<Game>| {
        for number in 0..10 {
            cx.start_session(format!("p{number}")).unwrap();
        }
    };
    let time = timed(|| server.counts(10 + count, log_in));
    (time, count)
}

fn command(players: usize, bytes: usize, lines: &[&str]) -> Duration {
    let mut server = Server::start();
    server.join(players, bytes);
    server.time_commands(lines)
}

pub fn trials() -> Vec<Trial> {
    sweeps! {
        "profiles: so many join and are saved" [10, 5_000, 50_000] join;
        "profiles: a trade, in profiles of so many bytes" [1_000, 20_000, 200_000] trade;
        "profiles: a confirmation, likewise" [1_000, 20_000, 200_000] confirm;
        "profiles: so many change, and `on_change` hears" [10, 5_000, 50_000] changes;
        "profiles: so many letters arrive" [10, 2_000, 20_000] letters;
        "command: list, for each of so many" [10, 5_000, 50_000] |size| (command(size, 200, &["list"]), size);
        "command: show, export and import so many bytes" [1_000, 20_000, 200_000] |bytes| {
            (command(1, bytes, &["show p0", "export p0", "import export.json --replace"]), 3)
        };
    }
}
