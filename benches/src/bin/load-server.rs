//! Our server for the `bridge` group. It takes the same commands as the peers, and also `ticks` for its tick times.
//!
//! It is a program of its own so that it is free of the benchmarks' counting allocator.

use std::io::stdin;
use std::time::{Duration, Instant, SystemTime};

use playkernel::Config;
use playkernel::prelude::*;
use playkernel_bridge::BridgeSettings;
use playkernel_bridge::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Topic)]
#[topic("Game.Moved")]
struct Moved {
    number: u64,
    micros: u64,
    x: f32,
    y: f32,
}

#[derive(Debug, Serialize, Deserialize, Command)]
#[command("Game.Move", per_second = 10_000, validate = Self::check)]
struct Move {
    x: f32,
    y: f32,
}

impl Move {
    fn check(&self) -> Result<(), &'static str> {
        if self.x < 0.0 || self.y < 0.0 {
            return Err("off the field");
        }
        Ok(())
    }
}

#[derive(Default)]
struct Game {
    intents: u64,
    distance: f32,
    broadcasts: u32,
    sent: u64,
    ticks: Vec<Duration>,
}

impl Service for Game {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.guard(|_, step: &mut MayIntend<Move>| if step.body.x < 100.0 { Ok(()) } else { deny("too far") });
        cx.on_intent(|game, _, step: &Intent<Move>| {
            game.intents += 1;
            game.distance += step.body.x;
            Ok(())
        });
        cx.each_tick(|cx, _| {
            for _ in 0..cx.broadcasts {
                cx.sent += 1;
                let number = cx.sent;
                let micros = SystemTime::UNIX_EPOCH.elapsed()?.as_micros() as u64;
                cx.publish_remote(&Moved { number, micros, x: 12.5, y: 40.25 });
            }
            Ok(())
        });
        Ok(())
    }
}

fn obey(cx: &mut Cx<Game>, line: &str) -> ServiceResult {
    match line {
        "count" => println!("{}", cx.intents),
        "sent" => println!("{}", cx.sent),
        "ticks" => {
            cx.ticks.sort();
            println!("{}", cx.ticks[cx.ticks.len() * 99 / 100].as_micros());
        }
        count => cx.broadcasts = count.parse()?,
    }
    Ok(())
}

fn main() -> ServiceResult {
    let config =
        Config { tick_rate: std::env::args().nth(1).ok_or("give the tick rate")?.parse()?, ..Config::default() };
    let settings = BridgeSettings {
        address: ([127, 0, 0, 1], 0).into(),
        frames_per_second: 10_000.try_into()?,
        ..Default::default()
    };
    let bridge = Bridge::default().guests().forward_public::<Moved>().intent::<Move>();
    let mut kernel =
        Kernel::builder().section(config).section(settings).service(bridge).service(Game::default()).boot()?;
    println!("{}", kernel.service().and_then(Bridge::address).ok_or("it is not listening")?.port());
    let handle = kernel.handle();
    std::thread::spawn(move || {
        for line in stdin().lines().map_while(Result::ok) {
            if handle.with(move |cx| obey(cx, &line)).is_err() {
                break;
            }
        }
        handle.request_shutdown();
    });

    // `run`, with each tick timed.
    let began = Instant::now();
    while !kernel.shutdown_requested() {
        let start = began.elapsed();
        let next = kernel.catch_up(start).unwrap_or(Duration::MAX);
        kernel.with(|cx: &mut Cx<Game>| {
            if cx.broadcasts > 0 {
                cx.ticks.push(began.elapsed() - start);
            }
        });
        kernel.wait_for_work(next.saturating_sub(began.elapsed()));
    }
    Ok(kernel.shutdown()?)
}
