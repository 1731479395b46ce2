//! Runs the groups and prints the table.

use std::process::ExitCode;

use crate::measure::{Timing, measure};
use crate::{Race, Target, groups};

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Alone,
    /// With rivals and targets. A miss fails the run.
    WithPeers,
}

/// Takes a group, and optionally part of a row's name, from the command line.
pub fn report(mode: Mode) -> ExitCode {
    let mut arguments = std::env::args().skip(1);
    let (wanted, part) = (arguments.next(), arguments.next().unwrap_or_default());
    let (chosen, others): (Vec<_>, Vec<_>) =
        groups().into_iter().partition(|group| wanted.as_ref().is_none_or(|wanted| wanted == group.name));
    if chosen.is_empty() {
        let names: Vec<_> = others.iter().map(|group| group.name).collect();
        eprintln!("there is no such group; choose from: {}", names.join(", "));
        return ExitCode::from(2);
    }

    let mut misses = 0;
    let mut judge = |met: bool, target: &str| match mode {
        Mode::Alone => String::new(),
        Mode::WithPeers => {
            misses += usize::from(!met);
            format!("  {} {target}", if met { "met:" } else { "MISSED:" })
        }
    };
    println!("{:<46} {:>12} {:>10} {:>10} {:>7}", "operation", "per second", "p50 ns", "p99 ns", "allocs");
    for group in chosen {
        for race in group.races.iter().filter(|race| race.name.contains(&part)) {
            let rivals = race.rivals.iter().filter(|_| mode == Mode::WithPeers);
            let timings = measure(&[&race.ours].into_iter().chain(rivals).collect::<Vec<_>>(), race.least);
            let (ours, rivals) = (&timings[0], &timings[1..]);
            let verdict =
                limit(race, rivals).map(|(most, why)| judge(ours.p50 <= most, &format!("≤ {most:.1} ns, {why}")));
            println!("{}{}", row(&race.name, ours), verdict.unwrap_or_default());
            rivals.iter().for_each(|rival| println!("{}", row(&format!("    {}", rival.name), rival)));
        }
        for trial in group.trials.iter().filter(|trial| trial.name.contains(&part)) {
            let figure = (trial.run)();
            println!("{:<46} {}{}", trial.name, figure.measured, judge(figure.met, trial.target));
        }
    }
    if misses == 0 {
        return ExitCode::SUCCESS;
    }
    println!("\n{misses} missed");
    ExitCode::FAILURE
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
            let (half, near_floor) = (best.p50 / 2.0, time_of("floor")? + 4.0);
            Some(if half > near_floor {
                (half, format!("half of {}", best.name))
            } else {
                (near_floor, "the floor + 4".into())
            })
        }
    }
}
