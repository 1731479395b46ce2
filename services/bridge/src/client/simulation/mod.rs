//! Seeded runs of the real clients' logic against the bridge's core, through bad networks, pauses and reloads.
//!
//! `SIMULATION_RUNS` sets how many seeds are run, and `SIMULATION_SEED` the first.

mod clients;
mod game;
mod network;
#[cfg(feature = "test-node")]
mod node;
mod page;
mod server;
mod world;

use std::time::Duration;

use clients::NewClient;
use world::World;

const STEP: Duration = Duration::from_millis(50);

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect("it is a number"))
}

fn simulate(default_runs: u64, new_client: NewClient<'_>) {
    let first = setting("SIMULATION_SEED", 0);
    let runs = setting("SIMULATION_RUNS", default_runs);
    let mut totals = world::Totals::default();
    for seed in first..first + runs {
        if let Err(failure) = World::new(seed, new_client).run(&mut totals) {
            panic!("seed {seed}: {failure}");
        }
    }
    println!("{runs} runs: {totals:?}");
    if runs >= default_runs {
        assert!(totals.resumes > 0 && totals.rejoins > 0 && totals.stalls > 0, "the troubles were too mild");
    }
}

#[test]
fn the_rust_client_ends_up_playing_and_misses_nothing() {
    simulate(300, &clients::rust);
}

#[test]
#[cfg(feature = "test-node")]
fn the_typescript_client_ends_up_playing_and_misses_nothing() {
    let node = node::Node::start();
    simulate(100, &|secret, seed, now| node.open_page(secret, seed, now));
}
