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
use quest::quests::Quest;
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
    let quests = match &arguments.quests {
        Some(path) => load_ron(path)?,
        None => quests::standard()?,
    };
    let log = arguments.log.as_deref();
    let report = match arguments.save {
        Some(file) => play_and_save(quests, log, file)?,
        None => play(quest::game(quests), log)?,
    };
    if arguments.json {
        writeln!(stdout(), "{}", serde_json::to_string_pretty(&report.standings)?)?;
    } else {
        print_table(&report)?;
    }
    Ok(())
}

/// What a match came to.
struct Report {
    standings: BTreeMap<PlayerId, Totals>,
    events: u64,
    /// How often each combat fact was published.
    counts: BTreeMap<String, u64>,
}

fn play_and_save(quests: Vec<Quest>, log: Option<&Path>, file: PathBuf) -> ServiceResult<Report> {
    // A bad line must not leave half a log in the saved totals. A pipe cannot be read twice, so it is not checked.
    if log.is_some_and(Path::is_file) {
        play(quest::game(Vec::new()), log)?;
    }
    let settings =
        DataSettings { unsaved_folder: file.with_added_extension("unsaved"), file, ..DataSettings::default() };
    let game = quest::game(quests).section(settings.clone()).service(DataDriver::default()).service(CareerService);
    // Only the command line says where to save, so that the report reads what was written.
    let no_variables = Vec::<(&str, &str)>::new();
    let mut report = play(game.environment(no_variables), log)?;
    report.standings = careers(&settings)?;
    Ok(report)
}

fn play(game: KernelBuilder, log: Option<&Path>) -> ServiceResult<Report> {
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
    let standings = kernel.service::<StandingsService>().ok_or("the game has no standings")?;
    let analytics = kernel.service::<AnalyticsService>().ok_or("the game has no analytics")?;
    Ok(Report { standings: standings.totals.clone(), events, counts: analytics.counts.clone() })
}

fn careers(settings: &DataSettings) -> ServiceResult<BTreeMap<PlayerId, Totals>> {
    let saves = Admin::open(settings)?;
    let mut careers = BTreeMap::new();
    for player in saves.players() {
        let player = player?;
        let Some(profile) = saves.read(&player)? else { continue };
        if let Some(totals) = profile.part::<Totals>()? {
            careers.insert(player, totals);
        }
    }
    Ok(careers)
}

fn print_table(report: &Report) -> ServiceResult {
    let mut rows: Vec<_> = report.standings.iter().collect();
    rows.sort_by_key(|(_, totals)| (Reverse(totals.kills), totals.deaths));
    let mut width = "player".len();
    for player in report.standings.keys() {
        width = width.max(player.as_str().chars().count());
    }

    let mut out = stdout().lock();
    writeln!(out, "{:width$}  sessions   kills  deaths  quests", "player")?;
    for (player, Totals { sessions, kills, deaths, quests }) in rows {
        writeln!(out, "{player:width$}  {sessions:8} {kills:7} {deaths:7} {quests:7}")?;
    }
    writeln!(out, "\n{} events", report.events)?;
    for (topic, count) in &report.counts {
        writeln!(out, "{count} × {topic}")?;
    }
    Ok(())
}
