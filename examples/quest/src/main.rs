//! Plays a match log through the services, and prints the standings.

use std::cmp::Reverse;
use std::fs::File;
use std::io::{Write, stdout};
use std::path::PathBuf;

use clap::Parser;
use playkernel::files::load_ron;
use playkernel::prelude::*;
use quest::analytics::AnalyticsService;
use quest::standings::{StandingsService, Totals};
use quest::{log, quests};

/// Plays a match and prints the standings.
#[derive(Parser)]
struct Arguments {
    /// A match log, one JSON event to a line. Without one, a small built-in match is played
    log: Option<PathBuf>,
    /// Print each player's totals as JSON
    #[arg(long)]
    json: bool,
    /// A RON file of quests, in place of the built-in three
    #[arg(long, value_name = "FILE")]
    quests: Option<PathBuf>,
}

fn main() -> ServiceResult {
    let arguments = Arguments::parse();
    let quests = arguments.quests.map_or_else(quests::standard, load_ron)?;
    let mut kernel = quest::game(quests).boot()?;
    let events = match &arguments.log {
        None => log::play(&mut kernel, "match.jsonl", &include_bytes!("../match.jsonl")[..])?,
        Some(path) => {
            let file = File::open(path).map_err(|error| format!("{}: {error}", path.display()))?;
            log::play(&mut kernel, &path.to_string_lossy(), file)?
        }
    };
    // This ends the sessions that the log left open, so that they count too.
    kernel.shutdown()?;

    let standings = &kernel.service::<StandingsService>().ok_or("the game has no standings")?.totals;
    let out = &mut stdout().lock();
    if arguments.json {
        return Ok(writeln!(out, "{}", serde_json::to_string_pretty(standings)?)?);
    }
    let mut rows: Vec<_> = standings.iter().collect();
    rows.sort_by_key(|(_, totals)| (Reverse(totals.kills), totals.deaths));
    let width = rows.iter().map(|(player, _)| player.as_str().chars().count()).fold("player".len(), usize::max);
    writeln!(out, "{:width$}  sessions   kills  deaths  quests", "player")?;
    for (player, Totals { sessions, kills, deaths, quests }) in rows {
        writeln!(out, "{player:width$}  {sessions:8} {kills:7} {deaths:7} {quests:7}")?;
    }
    writeln!(out, "\n{events} events")?;
    for (topic, count) in &kernel.service::<AnalyticsService>().ok_or("the game has no analytics")?.counts {
        writeln!(out, "{count} × {topic}")?;
    }
    Ok(())
}
