//! `arena` on two servers for some minutes, while players come and go and the database and the broker restart.
//!
//! Its arguments are the minutes, and the full path of a built `arena` to use in place of a release build.
//!
//! A player's name is a counter. The game confirms each rename, so a lower one at the next visit is a lost write.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::rc::Rc;
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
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
/// What is sampled, each with how much it may grow beyond a tenth. That slack is for how the players happen to be split.
const MEASURES: [(&str, f64); 4] = [("KiB", 1.0), ("open files", 8.0), ("listeners", 1.0), ("tasks", 1.0)];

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
    let mut login = Login::guest(&player.secret);
    // A visit that is cut short must show.
    login.rejoins = false;
    login.state = true;
    let mut client = Client::connect(format!("ws://127.0.0.1:{port}/ws"), login).await?;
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
        let steer =
            json!({ "x": fastrand::i8(-1..=1), "y": fastrand::i8(-1..=1), "aim": fastrand::u8(..7), "fire": true });
        client.send(&Steer(steer)).await?;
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

struct Server {
    arena: Arena,
    inspector_port: u16,
    /// Each has a figure for each of `MEASURES`.
    samples: Vec<[f64; 4]>,
}

impl Server {
    fn start(shared: &Arenas, number: usize) -> Self {
        let inspector_port = free_port();
        let arena = Arena::start(shared.command(number).arg(format!("--inspector-port={inspector_port}")));
        Self { arena, inspector_port, samples: Vec::new() }
    }

    /// The sum of a metric, over all its labels.
    fn metric(&self, name: &str) -> f64 {
        let metrics = inspect(self.inspector_port, "GET /metrics");
        let lines = metrics.lines().filter(|line| line.starts_with(name));
        lines.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
    }

    fn take_sample(&mut self) {
        let process = self.arena.process.id();
        let files = std::fs::read_dir(format!("/proc/{process}/fd")).unwrap().count();
        let sample =
            [resident_kib(process), files as f64, self.metric("playkernel_listeners"), self.metric("playkernel_tasks")];
        self.samples.push(sample);
    }

    /// Prints each measure's course, and says whether none has grown.
    fn report_growth(&self, number: usize) -> bool {
        let mut is_flat = true;
        for (measure, (name, slack)) in MEASURES.into_iter().enumerate() {
            let mut figures: Vec<_> = self.samples.iter().map(|sample| sample[measure]).collect();
            let quarters = figures.chunks_mut(self.samples.len().div_ceil(4));
            let medians: Vec<_> = quarters.map(|quarter| percentile(quarter, 0.5)).collect();
            // The first quarter warms up.
            is_flat &= medians[medians.len() - 1] <= medians[1] * 1.1 + slack;
            println!("server {number}, median {name} in each quarter: {medians:?}");
        }
        is_flat
    }
}

/// Each player comes once more, so that their last write is checked too.
async fn last_visits(port: u16, players: Vec<Player>, totals: &RefCell<Totals>) {
    for player in players {
        let arrival = timeout(Duration::from_secs(60), arrive(port, &player, totals)).await;
        let (client, _) = arrival.unwrap().unwrap();
        client.leave().await;
    }
}

async fn soak(program: &Path, length: Duration) -> bool {
    let mut shared = Arenas::new(program, [free_port(), free_port()]);
    let mut servers = [Server::start(&shared, 0), Server::start(&shared, 1)];
    let ports = shared.ports;
    let end = Instant::now() + length;
    let totals = Rc::<RefCell<Totals>>::default();
    let mut seats = Vec::new();
    for _ in 0..PLAYERS_AT_ONCE {
        seats.push(tokio::task::spawn_local(seat(ports, end, totals.clone())));
    }

    let mut restarts = 0;
    let mut last_restart = Instant::now();
    while Instant::now() < end {
        sleep(BETWEEN_SAMPLES).await;
        for server in &mut servers {
            server.take_sample();
        }
        if last_restart.elapsed() > BETWEEN_RESTARTS && Instant::now() + 2 * BETWEEN_SAMPLES < end {
            restarts += 1;
            last_restart = Instant::now();
            let restart = move || {
                if restarts % 2 == 0 {
                    shared.broker.restart();
                } else {
                    shared.database.crash_and_restart();
                }
                shared
            };
            shared = playkernel::blocking(restart).await;
            totals.borrow_mut().crossed = 0;
        }
    }
    let mut visits = Vec::new();
    for seat in seats {
        visits.push(last_visits(ports[0], seat.await.unwrap(), &totals));
    }
    stream::iter(visits).for_each_concurrent(20, |visit| visit).await;

    let totals = totals.borrow();
    let faults: f64 = servers.iter().map(|server| server.metric("playkernel_faults_total")).sum();
    println!("{restarts} restarts; {} faults; {totals:?}", faults.abs());
    let mut is_flat = true;
    for (number, server) in servers.iter().enumerate() {
        is_flat &= server.report_growth(number);
    }
    is_flat && totals.lost == 0 && totals.confirmed > 0 && totals.crossed > 0 && faults == 0.0
}

fn main() -> ExitCode {
    let minutes = std::env::args().nth(1).map_or(20, |minutes| minutes.parse().expect("give the number of minutes"));
    let program = std::env::args_os().nth(2).map_or_else(|| built("arena", "arena"), PathBuf::from);
    let passed = run_local(soak(&program, Duration::from_secs(60 * minutes)));
    println!("{}", if passed { "passed" } else { "FAILED" });
    ExitCode::from(u8::from(!passed))
}
