//! Plays a match log through the services, and prints the standings.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Write, stdout};
use std::path::{Path, PathBuf};

use clap::Parser;
use playkernel::KernelBuilder;
use playkernel::files::load_ron;
use playkernel::prelude::*;
use playkernel_data::admin::Admin;
use playkernel_data::{DataDriver, DataSettings};
use quest::analytics::AnalyticsService;
use quest::standings::{CareerService, StandingsService, Totals};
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
    /// Keep each player's totals in this SQLite file, and report them across runs
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
}

fn main() -> ServiceResult {
    let arguments = Arguments::parse();
    let quests = arguments.quests.map_or_else(quests::standard, load_ron)?;
    let log = arguments.log.as_deref();
    let Some(file) = arguments.save else {
        let (kernel, events) = play(quest::game(quests), log)?;
        let standings = kernel.service::<StandingsService>().ok_or("the game has no standings")?;
        return print(&standings.totals, &kernel, events, arguments.json);
    };

    // A bad line must not leave half a log in the saved totals. A pipe cannot be read twice, so it is not checked.
    if log.is_some_and(Path::is_file) {
        play(quest::game(Vec::new()), log)?;
    }
    let settings =
        DataSettings { unsaved_folder: file.with_added_extension("unsaved"), file, ..DataSettings::default() };
    let game = quest::game(quests).section(settings.clone()).service(DataDriver::default()).service(CareerService);
    // Only the command line says where to save, so that the report reads what was written.
    let (kernel, events) = play(game.environment(Vec::<(&str, &str)>::new()), log)?;
    print(&careers(&settings)?, &kernel, events, arguments.json)
}

fn play(game: KernelBuilder, log: Option<&Path>) -> ServiceResult<(Kernel, u64)> {
    let mut kernel = game.boot()?;
    let events = match log {
        None => log::play(&mut kernel, "match.jsonl", &include_bytes!("../match.jsonl")[..])?,
        Some(path) => {
            let file = File::open(path).map_err(|error| format!("{}: {error}", path.display()))?;
            log::play(&mut kernel, &path.to_string_lossy(), file)?
        }
    };
    // This ends the sessions that the log left open, so that they count too.
    kernel.shutdown()?;
    Ok((kernel, events))
}

fn careers(settings: &DataSettings) -> ServiceResult<BTreeMap<PlayerId, Totals>> {
    let (saves, mut careers) = (Admin::open(settings)?, BTreeMap::new());
    for player in saves.players() {
        let player = player?;
        careers.extend(saves.read(&player)?.unwrap_or_default().part()?.map(|totals| (player, totals)));
    }
    Ok(careers)
}

fn print(standings: &BTreeMap<PlayerId, Totals>, kernel: &Kernel, events: u64, as_json: bool) -> ServiceResult {
    let out = &mut stdout().lock();
    if as_json {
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
