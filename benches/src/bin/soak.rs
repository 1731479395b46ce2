//! `arena` on two servers for some minutes, while players come and go and the database and the broker restart.
//!
//! A player's name is a counter. The game confirms each rename, so a lower one at the next visit is a lost write.

use std::cell::RefCell;
use std::process::ExitCode;
use std::rc::Rc;
use std::time::{Duration, Instant};

use playkernel_benches::{built, inspect, percentile, run_local};
use playkernel_bridge::client::{Client, ClientError, Login, Notice};
use playkernel_bridge::{Command, Query};
use playkernel_testkit::{Arena, Arenas, free_port, resident_kib};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

const PLAYERS_AT_ONCE: usize = 60;
const BETWEEN_SAMPLES: Duration = Duration::from_secs(10);
const BETWEEN_RESTARTS: Duration = Duration::from_secs(45);
const MEASURES: [&str; 4] = ["KiB", "open files", "listeners", "tasks"];

macro_rules! commands {
    ($($type:ident $name:literal)*) => {$(
        #[derive(Debug, Serialize, Deserialize)]
        struct $type(Value);
        impl Command for $type {
            const NAME: &'static str = $name;
        }
    )*};
}
commands! { Steer "Arena.Steer" Say "Chat.Say" Rename "Arena.Rename" }
impl Query for Rename {
    type Reply = String;
}

#[derive(Debug, Default)]
struct Totals {
    visits: u64,
    cut_short: u64,
    confirmed: u64,
    lost: u64,
    /// Lines heard from the other server since the last restart.
    crossed: u64,
}

struct Player {
    secret: String,
    confirmed: u64,
}

async fn arrive(port: u16, player: &Player, totals: &RefCell<Totals>) -> Result<(Client, u64), ClientError> {
    let mut client = Client::connect(format!("ws://127.0.0.1:{port}/ws"), Login::guest(&player.secret)).await?;
    loop {
        if let Notice::Fact { topic, payload } = client.next().await?
            && topic == "Career.Totals"
        {
            let stored = payload.read::<Value>()?["career"]["name"].as_str().map_or(0, |name| name.parse().unwrap());
            totals.borrow_mut().lost += u64::from(stored < player.confirmed);
            return Ok((client, stored));
        }
    }
}

async fn visit(port: u16, player: &mut Player, totals: &RefCell<Totals>) -> Result<(), ClientError> {
    let (mut client, stored) = arrive(port, player, totals).await?;
    client.send(&Say(json!(port.to_string()))).await?;
    for _ in 0..fastrand::u32(2..30) {
        client
            .send(&Steer(
                json!({ "x": fastrand::i8(-1..=1), "y": fastrand::i8(-1..=1), "aim": fastrand::u8(..7), "fire": true }),
            ))
            .await?;
        let until = Instant::now() + Duration::from_millis(200);
        while Instant::now() < until {
            if let Notice::Fact { topic, payload } = client.next().await?
                && topic == "Chat.Line"
            {
                let payload: Value = payload.read()?;
                let is_foreign = !payload["speaker"].is_null() && payload["text"] != port.to_string().as_str();
                totals.borrow_mut().crossed += u64::from(is_foreign);
            }
        }
    }
    player.confirmed = client.ask(&Rename(json!((stored + 1).to_string()))).await?.parse().unwrap();
    totals.borrow_mut().confirmed += 1;
    // Some vanish, and leave a session that waits for them.
    if fastrand::u8(..20) > 0 {
        client.leave().await;
    }
    Ok(())
}

/// One seat, taken by returning players and by new ones. Gives them all back.
async fn seat(ports: [u16; 2], end: Instant, totals: Rc<RefCell<Totals>>) -> Vec<Player> {
    let mut players = Vec::new();
    while Instant::now() < end {
        if players.is_empty() || fastrand::u8(..4) == 0 {
            players.push(Player { secret: format!("{:032x}", fastrand::u128(..)), confirmed: 0 });
        }
        let who = fastrand::usize(players.len().saturating_sub(3)..players.len());
        let outcome = visit(ports[fastrand::usize(..2)], &mut players[who], &totals).await;
        totals.borrow_mut().visits += 1;
        if let Err(error) = outcome {
            eprintln!("a visit was cut short: {error}");
            totals.borrow_mut().cut_short += 1;
            sleep(Duration::from_secs(1)).await;
        }
    }
    players
}

fn metric(inspector: u16, name: &str) -> f64 {
    let metrics = inspect(inspector, "GET /metrics");
    metrics
        .lines()
        .filter(|line| line.starts_with(name))
        .map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap())
        .sum()
}

fn sample((arena, inspector): &(Arena, u16)) -> [f64; 4] {
    let files = std::fs::read_dir(format!("/proc/{}/fd", arena.process.id())).unwrap().count();
    [
        resident_kib(arena.process.id()),
        files as f64,
        metric(*inspector, "playkernel_listeners"),
        metric(*inspector, "playkernel_tasks"),
    ]
}

async fn soak(length: Duration) -> bool {
    let mut shared = Arenas::new(&built("arena", "arena"), [free_port(), free_port()]);
    let servers = [0, 1].map(|server| {
        let inspector = free_port();
        (Arena::start(shared.command(server).arg(format!("--inspector-port={inspector}"))), inspector)
    });
    let (ports, end, totals) = (shared.ports, Instant::now() + length, Rc::<RefCell<Totals>>::default());
    let seats =
        Vec::from_iter((0..PLAYERS_AT_ONCE).map(|_| tokio::task::spawn_local(seat(ports, end, totals.clone()))));
    let (mut samples, mut restarts, mut last_restart) = (Vec::new(), 0, Instant::now());
    while Instant::now() < end {
        sleep(BETWEEN_SAMPLES).await;
        samples.push(servers.each_ref().map(sample));
        if last_restart.elapsed() > BETWEEN_RESTARTS && Instant::now() + 2 * BETWEEN_SAMPLES < end {
            (restarts, last_restart) = (restarts + 1, Instant::now());
            let restart = move || {
                if restarts % 2 == 0 {
                    shared.broker.restart()
                } else {
                    shared.database.crash_and_restart()
                }
                shared
            };
            shared = playkernel::blocking(restart).await;
            totals.borrow_mut().crossed = 0;
        }
    }
    let mut last_visits = Vec::new();
    for seat in seats {
        let (players, totals) = (seat.await.unwrap(), &totals);
        last_visits.push(async move {
            for player in players {
                timeout(Duration::from_secs(60), arrive(ports[0], &player, totals))
                    .await
                    .unwrap()
                    .unwrap()
                    .0
                    .leave()
                    .await;
            }
        });
    }
    futures_util::StreamExt::for_each_concurrent(futures_util::stream::iter(last_visits), 20, |it| it).await;

    let (totals, faults) =
        (totals.borrow(), servers.iter().map(|it| metric(it.1, "playkernel_faults_total")).sum::<f64>());
    println!("{restarts} restarts; {} faults; {totals:?}", faults.abs());
    let mut is_flat = true;
    for (server, (measure, name)) in
        [0, 1].into_iter().flat_map(|server| MEASURES.iter().enumerate().map(move |it| (server, it)))
    {
        let quarter =
            |part: &[[[f64; 4]; 2]]| percentile(&mut Vec::from_iter(part.iter().map(|it| it[server][measure])), 0.5);
        let quarters: Vec<_> = samples.chunks(samples.len().div_ceil(4)).map(quarter).collect();
        // The first quarter warms up. The slack is for how the players happen to be split.
        is_flat &= quarters[quarters.len() - 1] <= quarters[1] * 1.1 + if measure == 1 { 8.0 } else { 1.0 };
        println!("server {server}, median {name} in each quarter: {quarters:?}");
    }
    is_flat && totals.lost == 0 && totals.confirmed > 0 && totals.crossed > 0 && faults == 0.0
}

fn main() -> ExitCode {
    let minutes = std::env::args().nth(1).map_or(20, |minutes| minutes.parse().expect("give the number of minutes"));
    let passed = run_local(soak(Duration::from_secs(60 * minutes)));
    println!("{}", if passed { "passed" } else { "FAILED" });
    ExitCode::from(u8::from(!passed))
}
