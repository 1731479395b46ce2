//! A headless survivors-like on Sig, ticks and timers.

mod affixes;
mod director;
mod facts;
mod field;
mod names;

use std::path::PathBuf;
use std::time::Duration;

use clap::Parser;
use playkernel::files::{load_ron, parse_ron};
use playkernel::prelude::*;

/// Plays one run for each seed, and prints what was fired.
#[derive(Parser)]
struct Arguments {
    #[arg(default_values_t = [1, 2])]
    seeds: Vec<u64>,
    /// A RON file of affixes, in place of the built-in ones
    #[arg(long, value_name = "FILE")]
    affixes: Option<PathBuf>,
    /// A RON file of settings, such as `(kernel: (tick_rate: 30))`
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,
    /// Play in real time under the kernel's own loop, until Ctrl-C
    #[arg(long)]
    real_time: bool,
}

fn main() -> ServiceResult {
    let arguments = Arguments::parse();
    let affixes = match arguments.affixes {
        Some(path) => load_ron(path)?,
        None => parse_ron("affixes.ron", include_str!("../affixes.ron"))?,
    };
    let mut builder = Kernel::builder()
        .service(director::DirectorService::new(arguments.seeds))
        .service(field::FieldService::default())
        .service(affixes::AffixService::new(affixes));
    if let Some(path) = arguments.settings {
        builder = builder.settings(Settings::load(path)?);
    }
    let mut kernel = builder.boot()?;
    if arguments.real_time {
        kernel.run()?;
        return Ok(());
    }

    // The kernel is told the game time, so any loop can drive it. In an engine, this is the frame callback.
    let mut now = Duration::ZERO;
    while !kernel.shutdown_requested() {
        now += Duration::from_millis(20);
        kernel.tick(now);
    }
    kernel.shutdown()?;
    Ok(())
}
