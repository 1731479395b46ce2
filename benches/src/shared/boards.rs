//! A board of a million: reading it beside Redis, loading it, and following its changes from another server.

use std::cmp::Reverse;
use std::hint::black_box;
use std::process::Command;
use std::time::{Duration, Instant};

use playkernel::Config;
use playkernel::prelude::*;
use playkernel_data::prelude::*;
use playkernel_data::{Board, Leaderboards, Ranking, Standing};
use playkernel_testkit::resident_kib;

use super::redis::Redis;
use super::stored_scores;
use crate::data::{Database, Server, on_each_store};
use crate::measure::{median, percentile};
use crate::{Figure, Trial, built, timed};

/// The board that the `shared` group fills.
pub const BOARD: Board = Board::latest("rating");
/// A player and ten neighbours.
pub(super) const AROUND: usize = 11;
const PLAYERS: usize = 1_000_000;
const ROUNDS: usize = 9;
const READS_PER_ROUND: usize = 5000;
const PIPELINE: usize = 100;
/// While the large board changes, this many players score in each tick.
const SCORES_PER_TICK: usize = 80;

#[derive(Debug, PartialEq)]
pub(super) struct Row {
    pub(super) rank: usize,
    pub(super) player: String,
    pub(super) score: i64,
}

/// Each player has a score of their own, from 1 to `PLAYERS`, so every rank is known.
fn shuffled_scores() -> Vec<(String, i64)> {
    let mut scores = Vec::from_iter(1..=PLAYERS as i64);
    fastrand::Rng::with_seed(1).shuffle(&mut scores);
    scores.into_iter().enumerate().map(|(player, score)| (format!("p{player}"), score)).collect()
}

fn boot(database: &Database) -> Server {
    Server::boot_with(Kernel::builder().service(Leaderboards::default().board(BOARD)), database.settings.clone())
}

fn rows_around(ranking: &Ranking, player: &str) -> Vec<Row> {
    let row = |it: Standing| Row { rank: it.rank as usize, player: it.player.to_string(), score: it.score };
    ranking.around(player, AROUND).into_iter().map(row).collect()
}

/// Redis is asked in four ways, and the target is set by the quickest. It keeps no labels, and we read ours.
fn read_beside_redis() -> Figure {
    let scores = shuffled_scores();
    let database = Database::sqlite();
    stored_scores::store(&database.settings, &scores);
    let mut server = boot(&database);
    let ranking = server.kernel.board(BOARD).unwrap();
    let mut redis = Redis::start();
    redis.add(&scores);

    // At the foot of a board, we fill the page from above and Redis does not.
    let readers: Vec<_> = scores.iter().filter(|(_, score)| *score > AROUND as i64).map(|(player, _)| player).collect();
    let choose = |count| Vec::from_iter((0..count).map(|_| readers[fastrand::usize(..readers.len())].clone()));
    let sample = choose(PIPELINE);
    let ours: Vec<_> = sample.iter().map(|player| rows_around(&ranking, player)).collect();
    assert!(ours.iter().all(|rows| rows.len() == AROUND));
    assert_eq!(ours, redis.around(&sample));
    assert_eq!(ours, redis.around_by_script(&sample));

    let micros = |read: &mut dyn FnMut(&[String]), at_once: usize| {
        let players = choose(READS_PER_ROUND);
        let time = timed(|| {
            for players in players.chunks(at_once) {
                read(players);
            }
        });
        time.as_secs_f64() * 1e6 / READS_PER_ROUND as f64
    };
    let mut rounds = Vec::new();
    allocation_counter::opt_out(|| {
        for _ in 0..ROUNDS {
            let mut read = |players: &[String]| {
                black_box(server.kernel.board(BOARD).unwrap().around(&players[0], AROUND));
            };
            rounds.push([
                micros(&mut read, 1),
                micros(&mut |players| drop(black_box(redis.around(players))), 1),
                micros(&mut |players| drop(black_box(redis.around_by_script(players))), 1),
                micros(&mut |players| drop(black_box(redis.around(players))), PIPELINE),
                micros(&mut |players| drop(black_box(redis.around_by_script(players))), PIPELINE),
            ]);
        }
    });
    let [ours, plain, script, piped, piped_script] = std::array::from_fn(|way| median(rounds.iter().map(|it| it[way])));
    let ratio = ours / plain.min(script).min(piped).min(piped_script);
    let measured = format!(
        "{ours:.1} µs; Redis {plain:.1}, or {script:.1} by a script, or {piped:.1} and {piped_script:.1} in pipelines \
        of {PIPELINE}, in {:.0} MiB: {ratio:.2}× its quickest",
        resident_kib(redis.process_id()) / 1024.0
    );
    Figure { measured, met: ratio <= 0.5 }
}

/// Two servers that tick at 60 Hz. Players score on one, and the other is watched.
struct Pair {
    scorer: Server,
    watcher: Server,
    next_tick: Instant,
    /// The watcher's ticks, in milliseconds.
    tick_lengths: Vec<f64>,
}

impl Pair {
    fn new(database: &Database, players: impl IntoIterator<Item = usize>) -> Self {
        let mut scorer = boot(database);
        let watcher = boot(database);
        scorer.join(players);
        Self { scorer, watcher, next_tick: Instant::now(), tick_lengths: Vec::new() }
    }

    fn score(&mut self, session: SessionId, points: i64) {
        let sessions = self.scorer.kernel.sessions();
        let label = sessions.player(session).unwrap().clone();
        sessions.score(session, BOARD, points, label.as_str()).unwrap();
    }

    fn tick(&mut self) {
        std::thread::sleep(self.next_tick.saturating_duration_since(Instant::now()));
        self.next_tick += Config::default().step();
        self.scorer.tick();
        self.tick_lengths.push(timed(|| self.watcher.tick()).as_secs_f64() * 1e3);
        assert_eq!(self.scorer.kernel.fault_count() + self.watcher.kernel.fault_count(), 0);
    }

    fn shown(&mut self, player: &str) -> Option<i64> {
        Some(self.watcher.kernel.board(BOARD).unwrap().standing(player)?.score)
    }
}

/// The last tenth of the players are newcomers, so that the board grows. Half as many others change their scores.
fn change_and_load(database: &Database) -> Figure {
    let mut scores = shuffled_scores();
    let veterans = PLAYERS / 10 * 9;
    stored_scores::store(&database.settings, &scores[..veterans]);
    let mut active = Vec::from_iter(veterans - PLAYERS / 20..PLAYERS);
    fastrand::Rng::with_seed(2).shuffle(&mut active);
    // They trade scores among themselves, so that there is still no tie.
    let mut new_scores: Vec<_> = active.iter().map(|&player| scores[player].1).collect();
    new_scores.rotate_left(1);

    let mut pair = Pair::new(database, active.iter().copied());
    for (index, (&player, score)) in active.iter().zip(new_scores).enumerate() {
        scores[player].1 = score;
        pair.score(pair.scorer.sessions[index], score);
        if index % SCORES_PER_TICK == 0 {
            pair.tick();
        }
    }
    let deadline = Instant::now() + Duration::from_secs(60);
    while let Some(&player) = active.last() {
        assert!(Instant::now() < deadline, "{} scores were never shown", active.len());
        pair.tick();
        let (name, score) = &scores[player];
        if pair.shown(name) == Some(*score) {
            active.retain(|&player| pair.shown(&scores[player].0) != Some(scores[player].1));
        }
    }
    scores.sort_by_key(|&(_, score)| Reverse(score));
    let shown = pair.watcher.kernel.board(BOARD).unwrap().top(usize::MAX);
    assert!(shown.iter().map(|it| (it.player.as_str(), it.score)).eq(scores.iter().map(|it| (&*it.0, it.1))));

    let p99 = percentile(&mut pair.tick_lengths, 0.99);
    let longest = percentile(&mut pair.tick_lengths, 1.0);
    drop(pair);
    let measured =
        format!("{}; while it changes, ticks have p99 {p99:.1} ms and the longest {longest:.1}", load(database));
    Figure { measured, met: longest <= Config::default().budget().as_secs_f64() * 1e3 }
}

/// Boots a process of its own, whose memory holds nothing else.
fn load(database: &Database) -> String {
    let mut command = Command::new(built(env!("CARGO_PKG_NAME"), "load-board"));
    command.arg(PLAYERS.to_string()).current_dir(database.settings.file.parent().unwrap());
    match database.settings.url.reveal() {
        None => command.env("PLAYKERNEL_DATA_FILE", &database.settings.file),
        Some(url) => command.env("PLAYKERNEL_DATA_URL", url),
    };
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

/// For ten seconds, 1,200 players each score every two seconds. Nobody asks for a confirmation.
fn time_to_show(database: &Database) -> Figure {
    const TICKS: usize = 600;
    const ONLINE: usize = 1200;

    let mut pair = Pair::new(database, 0..ONLINE);
    let mut unseen = Vec::new();
    let mut waits = Vec::new();
    for tick in 0.. {
        if tick < TICKS {
            for player in (tick % 120..ONLINE).step_by(120) {
                pair.score(pair.scorer.sessions[player], tick as i64);
                unseen.push((format!("p{player}"), tick as i64, Instant::now()));
            }
        } else if unseen.is_empty() {
            break;
        }
        assert!(tick < 10 * TICKS, "{} scores were never shown", unseen.len());
        pair.tick();
        for (.., scored) in unseen.extract_if(.., |(player, score, _)| pair.shown(player) >= Some(*score)) {
            waits.push(scored.elapsed().as_secs_f64());
        }
    }
    let p50 = percentile(&mut waits, 0.5);
    let worst = percentile(&mut waits, 1.0);
    Figure { measured: format!("{p50:.2} s; the worst of {} took {worst:.2}", waits.len()), met: worst <= 2.0 }
}

pub fn trials() -> Vec<Trial> {
    let name = "boards: a rank and ten neighbours of 1,000,000";
    let mut trials = vec![Trial { name, target: "half of Redis", run: read_beside_redis }];
    trials.extend(on_each_store! {
        "boards: keeping 1,000,000", "no tick over its budget", change_and_load;
        "boards: shown on another server", "2 s", time_to_show;
    });
    trials
}
