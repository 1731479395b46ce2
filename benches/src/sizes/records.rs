//! Records, keys, bans and boards on SQLite, from a service and from the command.

use std::fmt::Debug;

use playkernel::prelude::*;
use playkernel_data::prelude::*;
use playkernel_data::{DataError, Page, Record};
use serde::{Deserialize, Serialize};

use super::server::{Game, Gold, KILLS, Server};
use super::{Timed, sweeps};
use crate::{Trial, timed};

#[derive(Default, Serialize, Deserialize, Record)]
#[record("guild")]
struct Guild {
    changes: u64,
    notes: Vec<String>,
}

fn count_success<T>(cx: &mut Cx<Game>, result: Result<T, impl Debug>) {
    result.unwrap();
    cx.0 += 1;
}

/// Changes a guild, which is made with about so many bytes if there is none.
fn change(cx: &mut Cx<Game>, number: usize, bytes: usize) -> Result<(), DataError> {
    cx.transaction().record::<Guild>(number.to_string()).run(
        move |_, transaction, _| {
            let new = || Guild { changes: 0, notes: vec!["x".repeat(99); bytes / 100] };
            transaction.record(number.to_string())?.get_or_insert_with(new).changes += 1;
            Ok(())
        },
        count_success,
    )
}

/// Calls a verb so many times in one turn, and waits for every answer.
fn each(server: &mut Server, count: usize, verb: impl Fn(&mut Cx<Game>, usize) -> Result<(), DataError>) -> Timed {
    let call_all = |cx: &mut Cx<Game>| {
        for number in 0..count {
            verb(cx, number).unwrap();
        }
    };
    (timed(|| server.counts(count, call_all)), count)
}

fn with_guilds(count: usize) -> Server {
    let mut server = Server::start();
    server.join(1, 200);
    each(&mut server, count, |cx, number| change(cx, number, 200));
    server
}

fn with_players(count: usize) -> (Server, Vec<SessionId>) {
    let mut server = Server::start();
    let sessions = server.join(count, 200);
    (server, sessions)
}

fn change_a_large_one(bytes: usize) -> Timed {
    let mut server = Server::start();
    each(&mut server, 1, |cx, _| change(cx, 0, bytes));
    let (time, changes) = each(&mut server, 200, |cx, _| change(cx, 0, bytes));
    (time, changes * bytes / 1000)
}

fn read(count: usize) -> Timed {
    each(&mut with_guilds(count), count, |cx, number| {
        cx.read_record(number.to_string(), |cx, found: Result<Option<Guild>, _>| {
            count_success(cx, found.unwrap().ok_or("it is missing"));
        })
    })
}

fn list_after(cx: &mut Cx<Game>, after: Option<&str>) {
    let take_page = |cx: &mut Cx<Game>, page: Result<Page<Guild>, DataError>| {
        let page = page.unwrap();
        cx.0 += page.records.len();
        match page.next {
            Some(next) => list_after(cx, Some(&next)),
            // The end counts as one more.
            None => cx.0 += 1,
        }
    };
    cx.list_records("", after, take_page).unwrap();
}

fn list(count: usize) -> Timed {
    let mut server = with_guilds(count);
    (timed(|| server.counts(count + 1, |cx| list_after(cx, None))), count)
}

fn pay(count: usize) -> Timed {
    let (mut server, sessions) = with_players(10);
    for session in sessions {
        server.kernel.end_session(session);
    }
    each(&mut server, count, |cx, number| {
        let player = format!("p{}", number % 10);
        let plan = cx.transaction().once(format!("order/{number}")).recipient(player.as_str());
        plan.run(move |_, transaction, _| Ok(transaction.send_letter(player, &Gold(1))?), count_success)
    })
}

fn ban(count: usize) -> Timed {
    each(&mut with_players(count).0, count, |cx, number| cx.ban(format!("p{number}"), "a reason", None, count_success))
}

fn score(server: &mut Server, sessions: &[SessionId]) {
    for (points, &session) in (0..).zip(sessions) {
        server.kernel.sessions().score(session, KILLS, points * 7919 % 10_007, "a name").unwrap();
    }
    server.confirm();
    server.until(|kernel| kernel.board(KILLS).unwrap().len() == sessions.len());
}

fn score_all(count: usize) -> Timed {
    let (mut server, sessions) = with_players(count);
    (timed(|| score(&mut server, &sessions)), count)
}

fn print_board(count: usize) -> Timed {
    let (mut server, sessions) = with_players(count);
    score(&mut server, &sessions);
    (server.time_commands(&["board kills --highest-first"]), count)
}

pub fn trials() -> Vec<Trial> {
    sweeps! {
        "records: so many are made" [10, 2_000, 20_000] |count| {
            each(&mut Server::start(), count, |cx, number| change(cx, number, 200))
        };
        "records: each KB, in a change to one of so many bytes" [1_000, 20_000, 200_000] change_a_large_one;
        "records: so many are read" [10, 2_000, 20_000] read;
        "records: so many are listed" [10, 2_000, 20_000] list;
        "keys: so many payments by letter" [10, 2_000, 20_000] pay;
        "accounts: so many players are banned" [10, 2_000, 20_000] ban;
        "boards: so many score, until it shows" [10, 5_000, 50_000] score_all;
        "command: records, for each of so many" [10, 2_000, 20_000] |count| {
            (with_guilds(count).time_commands(&["records guild"]), count)
        };
        "command: board, for each of so many" [10, 5_000, 50_000] print_board;
    }
}
