//! What many rooms cost an intent and a tick. The clients are in memory, so no socket's cost hides that of the rooms.

use std::num::NonZeroU32;
use std::time::Duration;

use playkernel::ext::Infrastructure;
use playkernel::prelude::*;
use playkernel::rooms::{Opened, Room};
use playkernel_bridge::BridgeSettings;
use playkernel_bridge::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{Race, Target, Workload, repeat};

const MANY: usize = 10_000;
const FEW: usize = 10;
const SAME_PLAYERS: &str = "the same 20,000 players in 10 rooms";

#[derive(Room)]
#[room("Match", seats = 2, hold = 1_000_000)]
struct Match {
    moves: u64,
}

#[derive(Room)]
#[room("Party", seats = 2)]
struct Party;

/// The clock stands still, so the rate's burst must cover a whole run.
#[derive(Debug, Serialize, Deserialize, Command)]
#[command("Match.Move", per_second = 1_000_000_000)]
struct Move(u32);

#[derive(Default)]
struct Referee {
    moves: u64,
    ticks: u64,
}

impl Service for Referee {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.on_tick(|referee, _, _| referee.ticks += 1);
        cx.subscribe(|cx, opened: &Opened<Match>| {
            let room = opened.room;
            cx.during(room).on_intent(move |referee, io, _: &Intent<Move>| {
                io.scopes.room::<Match>(room)?.moves += 1;
                referee.moves += 1;
                Ok(())
            });
        });
        cx.subscribe(|cx, opened: &Opened<Party>| {
            cx.during(opened.room).guard(
                |_, request: &mut MayIntend<Move>| {
                    if request.body.0 > 0 { Ok(()) } else { deny("stay with the party") }
                },
            );
        });
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Seating {
    Match,
    MatchAndParty,
}

pub(super) fn races() -> Vec<Race> {
    // The target compares the same players in fewer rooms, since each client has cache misses of its own. The last row
    // has few players too, and so shows both costs together.
    let among_many = |name, seating| {
        Race::new(name, Target::Times(1.5, SAME_PLAYERS), move || intents(MANY, 2, seating))
            .against(SAME_PLAYERS, move || intents(FEW, 2 * MANY / FEW, seating))
            .against("20 players in 10 rooms", move || intents(FEW, 2, seating))
    };
    vec![
        among_many("an intent among 10,000 rooms", Seating::Match),
        among_many("an intent among 10,000 rooms and parties", Seating::MatchAndParty),
        Race::new("a tick with 10,000 idle rooms", Target::Times(1.1, "with one idle room"), || ticks(MANY))
            .against("with one idle room", || ticks(1)),
    ]
}

fn boot() -> TestKernel {
    let settings =
        BridgeSettings { max_connections: u32::MAX, frames_per_second: NonZeroU32::MAX, ..BridgeSettings::default() };
    let bridge = Bridge::default().intent::<Move>().in_memory();
    let builder = Kernel::builder().section(settings).service(bridge).service(Referee::default());
    let mut game = TestKernel::boot(builder).unwrap();
    // A test kernel's record of every fact would cost more than what is measured.
    game.probe(|cx| cx.stop_observing());
    game
}

fn open<R: Room>(game: &mut TestKernel, state: R, players: &[SessionId]) {
    game.probe(|cx| {
        let mut io = cx.io();
        let room = io.create_room(state).unwrap();
        io.scopes.set_seat_limit(room, players.len()).unwrap();
        for &player in players {
            io.seat::<R>(room, player).unwrap();
        }
    });
}

/// Each match has a handler of its own, and each party has a guard. Senders come in random order.
fn intents(rooms: usize, seats: usize, seating: Seating) -> Workload {
    let mut game = boot();
    let mut random = fastrand::Rng::with_seed(1);
    let mut players = Vec::new();
    for number in 0..rooms * seats {
        players.push(game.join(format!("player{number}")).unwrap());
    }
    for group in players.chunks(seats) {
        open(&mut game, Match { moves: 0 }, group);
    }
    if seating == Seating::MatchAndParty {
        random.shuffle(&mut players);
        for group in players.chunks(seats) {
            open(&mut game, Party, group);
        }
    }
    // A player's first intent also makes their rate limit, and their room's plan.
    for &player in &players {
        game.intend(player, Move(1)).unwrap();
    }
    let send = move |(game, random): &mut (TestKernel, fastrand::Rng)| {
        game.intend(players[random.usize(..players.len())], Move(1)).unwrap();
    };
    repeat((game, random), 1, send, |(game, _)| game.service::<Referee>().unwrap().moves)
}

/// In each match one player is present, and the other's seat is held. No player has a client to ping.
fn ticks(rooms: usize) -> Workload {
    let mut game = boot();
    for number in 0..rooms {
        let present = game.start_session(format!("present{number}")).unwrap();
        let lost = game.start_session(format!("lost{number}")).unwrap();
        open(&mut game, Match { moves: 0 }, &[present, lost]);
        game.end_session_with(lost, EndReason::Lost("the network".into()));
    }
    let tick = |game: &mut TestKernel| {
        let now = game.now() + Duration::from_millis(1);
        game.tick(now);
    };
    repeat(game, 1, tick, |game| game.service::<Referee>().unwrap().ticks)
}
