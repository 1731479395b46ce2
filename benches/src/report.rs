//! Runs the groups and prints the table.

use std::process::ExitCode;

use crate::measure::{Timing, measure};
use crate::{Race, Target, Trial, groups};

/// Whether a run includes the peers.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// Our own figures only.
    Alone,
    /// With rivals and targets. A miss fails the run.
    WithPeers,
}

/// Runs benchmarks and prints their table. It takes a group, and optionally part of a row's name, from the command line.
pub fn report(mode: Mode) -> ExitCode {
    let mut arguments = std::env::args().skip(1);
    let wanted = arguments.next();
    let part = arguments.next().unwrap_or_default();
    let mut chosen = groups();
    let names: Vec<_> = chosen.iter().map(|group| group.name).collect();
    if let Some(wanted) = wanted {
        chosen.retain(|group| group.name == wanted);
    }
    if chosen.is_empty() {
        eprintln!("there is no such group; choose from: {}", names.join(", "));
        return ExitCode::from(2);
    }

    let mut table = Table { mode, misses: 0 };
    println!("{:<46} {:>12} {:>10} {:>10} {:>7}", "operation", "per second", "p50 ns", "p99 ns", "allocs");
    for group in chosen {
        for race in group.races.iter().filter(|race| race.name.contains(&part)) {
            table.run_race(race);
        }
        for trial in group.trials.iter().filter(|trial| trial.name.contains(&part)) {
            table.run_trial(trial);
        }
    }
    if table.misses == 0 {
        return ExitCode::SUCCESS;
    }
    println!("\n{} missed", table.misses);
    ExitCode::FAILURE
}

struct Table {
    mode: Mode,
    misses: usize,
}

impl Table {
    fn run_race(&mut self, race: &Race) {
        let mut runners = vec![&race.ours];
        if self.mode == Mode::WithPeers {
            runners.extend(&race.rivals);
        }
        let timings = measure(&runners, race.least);
        let (ours, rivals) = timings.split_first().expect("we are in every race");
        let verdict = match limit(race, rivals) {
            Some((most, why)) => self.judge(ours.p50 <= most, &format!("≤ {most:.1} ns, {why}")),
            None => String::new(),
        };
        println!("{}{verdict}", row(&race.name, ours));
        for rival in rivals {
            println!("{}", row(&format!("    {}", rival.name), rival));
        }
    }

    fn run_trial(&mut self, trial: &Trial) {
        let figure = (trial.run)();
        let verdict = self.judge(figure.met, trial.target);
        println!("{:<46} {}{verdict}", trial.name, figure.measured);
    }

    /// Counts a miss, and gives the end of the row.
    fn judge(&mut self, met: bool, target: &str) -> String {
        if self.mode == Mode::Alone {
            return String::new();
        }
        if met {
            return format!("  met: {target}");
        }
        self.misses += 1;
        format!("  MISSED: {target}")
    }
}

fn row(name: &str, Timing { p50, p99, allocations, .. }: &Timing) -> String {
    format!("{name:<46} {:>10.2} M {p50:>10.1} {p99:>10.1} {allocations:>7.2}", 1e3 / p50)
}

fn limit(race: &Race, rivals: &[Timing]) -> Option<(f64, String)> {
    let time_of = |name| Some(rivals.iter().find(|rival| rival.name == name)?.p50);
    match race.target {
        Target::None => None,
        Target::FloorPlus(more) => Some((time_of("floor")? + more, format!("the floor + {more}"))),
        Target::Times(factor, name) => Some((time_of(name)? * factor, format!("{factor:.2} × {name}"))),
        Target::HalfThePeers => {
            let best = rivals.iter().filter(|rival| rival.name != "floor").min_by(|a, b| a.p50.total_cmp(&b.p50))?;
            let half = best.p50 / 2.0;
            let near_floor = time_of("floor")? + 4.0;
            if half > near_floor {
                Some((half, format!("half of {}", best.name)))
            } else {
                Some((near_floor, "the floor + 4".into()))
            }
        }
    }
}
