//! Our side of the `state` group, and the scripts that all sides play. The group runs it.
//!
//! It is a program of its own, as each peer is, so that it is free of the benchmarks' counting allocator.

mod arena_match;
mod entities;
mod heading;
mod movement;
mod recorder;
mod replay;
mod rig;
mod rounds;
mod scenes;
mod script;
mod serve;
mod sparse;

use std::process::ExitCode;

use playkernel::prelude::*;

use entities::{NearWalker, Walker};
use rounds::print_median;
use script::Script;

const USAGE: &str = "give one of these:
  record dungeon|world|arena   print a script
  record movement CSV
  replay SCRIPT FRAMES         measure it, and write the first viewer's frames
  hecs SCRIPT                  measure the world's script, fed from hecs
  scale unseen|unchanged|purses|market SCALE
  serve SCRIPT
  check SCRIPT FRAMES";

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let arguments: Vec<_> = arguments.iter().map(String::as_str).collect();
    match run(&arguments) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: &[&str]) -> ServiceResult {
    match *arguments {
        ["record", ref scene @ ..] => {
            println!("{}", serde_json::to_string(&record(scene)?)?);
            Ok(())
        }
        ["replay", script, frames_file] => {
            let script = Script::read(script)?;
            let mut frames = Vec::new();
            print_median(|| replay::changes(&script, &mut frames))?;
            Ok(std::fs::write(frames_file, serde_json::to_vec(&frames)?)?)
        }
        ["hecs", script] => {
            let script = Script::read(script)?;
            print_median(|| replay::from_hecs(&script))
        }
        ["scale", work, scale] => measure_at_scale(work, scale.parse()?),
        ["serve", script] => serve::serve(Script::read(script)?),
        ["check", script, frames_file] => {
            let frames: Vec<Vec<u8>> = serde_json::from_slice(&std::fs::read(frames_file)?)?;
            entities::check(&Script::read(script)?, &frames, &u64::from)
        }
        _ => Err(USAGE.into()),
    }
}

fn record(scene: &[&str]) -> ServiceResult<Script> {
    match scene {
        ["dungeon"] => Ok(scenes::dungeon(1)),
        ["world"] => Ok(scenes::world(1)),
        ["arena"] => arena_match::record(),
        ["movement", path] => movement::read(path),
        _ => Err(USAGE.into()),
    }
}

fn measure_at_scale(work: &str, scale: usize) -> ServiceResult {
    match work {
        "unseen" => {
            let script = scenes::world(scale);
            print_median(|| replay::from_list::<NearWalker>(&script))
        }
        "unchanged" => {
            let script = scenes::dungeon(scale);
            print_median(|| replay::from_list::<Walker>(&script))
        }
        "purses" => print_median(|| sparse::purses(scale)),
        "market" => print_median(|| sparse::market(scale)),
        _ => Err(USAGE.into()),
    }
}
