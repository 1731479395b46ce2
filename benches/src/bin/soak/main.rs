//! `arena` on two servers for some minutes, while players come and go and the troubles take turns.
//!
//! Its arguments are the minutes, and the full path of a built `arena` to use in place of a release build. It fails if a
//! confirmed write is lost, a player is kept out or refused, a server has a fault or grows, or a replay goes astray.

mod players;
mod server;
mod troubles;

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use playkernel_benches::{built, run_local};

use players::Totals;
use troubles::Stage;

const PLAYERS_AT_ONCE: usize = 60;
/// The deploy takes over a minute, and its new servers must then run for long enough to be judged.
const LEAST_MINUTES: u64 = 3;

async fn soak(program: &Path, folder: &Path, length: Duration) -> bool {
    let mut stage = Stage::new(program, folder);
    let urls = stage.urls();
    let end = Instant::now() + length;
    let totals = RefCell::new(Totals::default());
    let troubles = playkernel::blocking(move || {
        stage.make_trouble_until(end);
        stage
    });
    let seats = join_all((0..PLAYERS_AT_ONCE).map(|_| players::take_turns(&urls, end, &totals)));
    let (stage, seats) = tokio::join!(troubles, seats);
    join_all(seats.into_iter().map(|players| players::check_each(&urls, players, &totals))).await;

    let totals = totals.into_inner();
    let mut passed = totals.report();
    if totals.last_heard_both < Some(stage.last_trouble_ended) {
        println!("no player heard from both servers after the last trouble");
        passed = false;
    }
    passed &= stage.finish();
    passed
}

fn main() -> ExitCode {
    let minutes = std::env::args().nth(1).map_or(Ok(20), |minutes| minutes.parse());
    let Ok(minutes @ LEAST_MINUTES..) = minutes else {
        eprintln!("give a number of minutes, from {LEAST_MINUTES}");
        return ExitCode::from(2);
    };
    let program = std::env::args_os().nth(2).map_or_else(|| built("arena", "arena"), PathBuf::from);
    let folder = tempfile::tempdir().unwrap().keep();
    println!("The logs and recordings are in {}, and stay there if it fails", folder.display());
    if !run_local(soak(&program, &folder, Duration::from_mins(minutes))) {
        println!("FAILED");
        return ExitCode::FAILURE;
    }
    std::fs::remove_dir_all(folder).unwrap();
    println!("passed");
    ExitCode::SUCCESS
}
