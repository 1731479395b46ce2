//! Whole jobs: scale, memory, the boot and the `quest` example.

use std::fmt::Write as _;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::time::Duration;

use playkernel::prelude::*;
use quest::standings::StandingsService;

use super::ours::{Hit, Tally, boot, total};
use crate::measure::percentile;
use crate::{Figure, Trial, timed};

pub fn all() -> Vec<Trial> {
    // Quadratic work would take 10× as long for each; cache misses alone give about 2×.
    let linear = "each within 3× of the cost among 10,000";
    vec![
        Trial { name: "10 million distinct names", target: "no more memory than for 10,000", run: distinct_names },
        Trial { name: "subscribe and disconnect among 100,000", target: linear, run: || growth(listeners) },
        Trial { name: "start and end among 100,000 sessions", target: linear, run: || growth(sessions) },
        Trial { name: "boot with the specs", target: "under 1 ms", run: boot_specs },
        Trial { name: "quest on 10 million events", target: "2 M a second, in constant memory", run: quest_log },
    ]
}

fn distinct_names() -> Figure {
    let run = |count: u64| {
        let (mut kernel, _) = boot(|cx| Ok(cx.on_named("Player.*", |tally, _, _| tally.0[0] += 1)?));
        let mut name = String::with_capacity(64);
        let mut time = Duration::ZERO;
        let memory = allocation_counter::measure(|| {
            time = timed(|| {
                for id in 0..count {
                    name.clear();
                    write!(name, "{}.{id}.Update", ["Player", "Mob"][id as usize % 2]).unwrap();
                    kernel.publish_named(&name, &id);
                }
            });
        });
        assert_eq!(total(&mut kernel), count / 2);
        (memory.bytes_max, time.as_nanos() as u64 / count)
    };
    let (few, _) = run(10_000);
    let (many, each) = run(10_000_000);
    Figure {
        measured: format!("{many} bytes at most ({few} for 10,000); {each} ns each, with formatting"),
        met: many <= few,
    }
}

fn growth(job: fn(usize) -> Duration) -> Figure {
    let each = |count| (0..5).map(|_| job(count)).min().unwrap_or_default().as_nanos() as f64 / count as f64;
    let few = each(10_000);
    let many = each(100_000);
    Figure { measured: format!("{many:.0} ns each ({few:.0} among 10,000)"), met: many <= few * 3.0 }
}

fn listeners(count: usize) -> Duration {
    let (mut kernel, ()) = boot(|_| Ok(()));
    let mut random = fastrand::Rng::with_seed(1);
    let time = timed(|| {
        let mut subscribe = |cx: &mut Cx<Tally>| cx.at(random.i32(..)).on(|tally, _, hit: &Hit| tally.0[0] += hit.0);
        let mut connections = Vec::new();
        for _ in 0..count {
            connections.push(kernel.with(&mut subscribe).unwrap());
        }
        kernel.publish(&Hit(1));
        random.shuffle(&mut connections);
        for connection in connections {
            kernel.with(|cx: &mut Cx<Tally>| cx.disconnect(connection));
        }
        kernel.publish(&Hit(1));
    });
    assert_eq!(total(&mut kernel), count as u64);
    time
}

/// Each session has data and a listener of its own.
fn sessions(count: usize) -> Duration {
    let (mut kernel, _) = boot(|cx| {
        cx.on(|tally, _, _: &SessionEnd| tally.0[0] += 1);
        Ok(cx.on_milestone(|cx, start: &SessionStart| {
            cx.session_data::<u64>(start.session);
            cx.during(start.session).on(|tally, _, hit: &Hit| tally.0[1] += hit.0);
        }))
    });
    let time = timed(|| {
        let mut sessions = Vec::with_capacity(count);
        for id in 0..count {
            sessions.push(kernel.start_session(id.to_string()).unwrap());
        }
        fastrand::Rng::with_seed(1).shuffle(&mut sessions);
        for session in sessions {
            kernel.end_session(session);
        }
        kernel.publish(&Hit(1));
    });
    assert_eq!(total(&mut kernel), count as u64);
    time
}

fn boot_specs() -> Figure {
    let mut times = Vec::new();
    for _ in 0..200 {
        let game = quest::game(quest::quests::standard().unwrap());
        // It is kept, so that its shutdown is not timed.
        let mut kernel = None;
        let time = timed(|| kernel = Some(game.boot().unwrap()));
        times.push(time.as_secs_f64() * 1e6);
    }
    let first = times[0];
    let p50 = percentile(&mut times, 0.5);
    Figure { measured: format!("{p50:.0} µs for `quest`; the first took {first:.0}"), met: first.max(p50) < 1e3 }
}

fn quest_log() -> Figure {
    let run = |events: u64| {
        let file = tempfile::NamedTempFile::new().unwrap();
        let kills = write_log(BufWriter::new(file.as_file()), events).unwrap();
        let mut kernel = quest::game(quest::quests::standard().unwrap()).boot().unwrap();
        let mut time = Duration::ZERO;
        let play = || assert_eq!(quest::log::play(&mut kernel, "log", File::open(&file).unwrap()).unwrap(), events);
        let memory = allocation_counter::measure(|| time = timed(play));
        kernel.shutdown().unwrap();
        assert_eq!(
            kernel.service::<StandingsService>().unwrap().totals.values().map(|it| it.kills).sum::<u64>(),
            kills
        );
        (events as f64 / time.as_secs_f64() / 1e6, memory.bytes_max >> 10)
    };
    let (_, small) = run(100_000);
    let (speed, large) = run(10_000_000);
    let measured = format!("{speed:.1} M a second; {large} KiB at most ({small} for 100,000)");
    Figure { measured, met: speed >= 2.0 && large <= small + small / 20 }
}

/// A log of 64 players, with more kills than a real one has. Returns how many count as kills.
fn write_log(mut log: impl Write, events: u64) -> std::io::Result<u64> {
    let mut random = fastrand::Rng::with_seed(7);
    let mut playing = [false; 64];
    let mut kills = 0;
    for _ in 0..events {
        let player = random.usize(..64);
        let other = random.usize(..64);
        let roll = random.u8(..100);
        if !playing[player] || roll < 2 {
            playing[player] = !playing[player];
            writeln!(log, r#"{{"event":"{}","player":"p{player}"}}"#, if playing[player] { "join" } else { "leave" })?;
        } else if roll < 42 && playing[other] {
            kills += u64::from(player != other);
            let weapon = ["railgun", "rocket_splash", "shotgun"][random.usize(..3)];
            writeln!(log, r#"{{"event":"kill","killer":"p{player}","victim":"p{other}","weapon":"{weapon}"}}"#)?;
        } else {
            writeln!(log, r#"{{"event":"pickup","player":"p{player}","item":"weapon_rocketlauncher"}}"#)?;
        }
    }
    log.flush()?;
    Ok(kills)
}
