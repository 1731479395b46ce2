//! Builds and runs each side's program.

use std::fmt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use serde::Deserialize;

use crate::{built, must, peers_folder};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Side {
    Playkernel,
    Colyseus,
    Replicon,
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Playkernel => "playkernel",
            Self::Colyseus => "Colyseus",
            Self::Replicon => "bevy_replicon",
        })
    }
}

/// What a program prints: the mean of a tick, or for a decoder, of a frame.
#[derive(Clone, Copy, Deserialize)]
pub struct Measurement {
    /// To all viewers together.
    pub bytes: f64,
    pub micros: f64,
    viewers: f64,
}

impl Measurement {
    pub fn bytes_per_viewer(&self) -> f64 {
        self.bytes / self.viewers
    }
}

/// A folder beside the build's output.
pub fn work_folder() -> PathBuf {
    let folder = std::env::current_exe().unwrap().with_file_name("state-bench-files");
    std::fs::create_dir_all(&folder).unwrap();
    folder
}

pub fn ours(verb: &str) -> Command {
    static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| built("playkernel-benches", "state-bench"));
    let mut command = Command::new(&*PROGRAM);
    command.arg(verb);
    command
}

pub fn replicon() -> Command {
    let target = std::env::current_exe().unwrap().with_file_name("../replicon");
    let mut build = Command::new(env!("CARGO"));
    build.args(["build", "--quiet", "--release", "--locked", "--target-dir"]).arg(&target);
    must(build.current_dir(peers_folder().join("replicon")));
    Command::new(target.join("release/replicon-replay"))
}

/// A program fails if its client's values are not the script's.
pub fn measure(command: &mut Command) -> Measurement {
    let output = command.stderr(Stdio::inherit()).output().unwrap();
    assert!(output.status.success(), "{command:?} failed");
    serde_json::from_slice(&output.stdout).unwrap()
}
