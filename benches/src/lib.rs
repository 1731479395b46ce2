//! The workloads behind `cargo bench-all`, `cargo bench-peers` and `cargo bench`.
//!
//! A [`Race`] is one repeated operation, done by us and by each rival. A [`Trial`] is a whole job with one figure.

mod bridge;
mod cluster;
mod core;
mod data;
mod inspector;
mod measure;
mod report;
mod shared;
mod sizes;
mod state;
mod time;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

pub use inspector::inspect;
pub use measure::percentile;
pub use report::{Mode, report};
pub use shared::BOARD;

/// Does an operation so many times, checks the totals, and returns the time spent on the operation alone.
pub type Workload = Box<dyn FnMut(u64) -> Duration>;

/// Someone who does a race's operation.
pub struct Runner {
    /// Its row in the table.
    pub name: &'static str,
    /// Does the set-up, which is not timed.
    pub prepare: Box<dyn Fn() -> Workload>,
}

/// What our time in a race must not pass.
#[derive(Clone, Copy)]
pub enum Target {
    /// Half the fastest peer, or the floor + 4 ns where that is more.
    HalfThePeers,
    /// The floor plus so many nanoseconds.
    FloorPlus(f64),
    /// A multiple of one rival's time.
    Times(f64, &'static str),
    /// It is only shown.
    None,
}

/// One repeated operation, done by us and by each rival.
pub struct Race {
    /// Its row in the table.
    pub name: String,
    /// What our time must not pass.
    pub target: Target,
    /// The fewest operations that one call may be asked for.
    pub least: u64,
    /// The operation on playkernel.
    pub ours: Runner,
    /// The same operation on each peer, and on the floor.
    pub rivals: Vec<Runner>,
}

/// The result of a trial.
pub struct Figure {
    /// What was measured, in words.
    pub measured: String,
    /// Whether the target was met.
    pub met: bool,
}

/// A whole job with one figure.
pub struct Trial {
    /// Its row in the table.
    pub name: &'static str,
    /// What it must reach, in words.
    pub target: &'static str,
    /// Does the job.
    pub run: fn() -> Figure,
}

/// The races and trials of one part of playkernel.
pub struct Group {
    /// What chooses it on the command line.
    pub name: &'static str,
    /// Its repeated operations.
    pub races: Vec<Race>,
    /// Its whole jobs.
    pub trials: Vec<Trial>,
}

/// Every group, in the order in which they run.
pub fn groups() -> Vec<Group> {
    vec![
        core::group(),
        time::group(),
        data::group(),
        bridge::group(),
        state::group(),
        cluster::group(),
        shared::group(),
        inspector::group(),
        sizes::group(),
    ]
}

impl Race {
    fn new(name: impl Into<String>, target: Target, ours: impl Fn() -> Workload + 'static) -> Self {
        Self {
            name: name.into(),
            target,
            least: 1,
            ours: Runner { name: "playkernel", prepare: Box::new(ours) },
            rivals: Vec::new(),
        }
    }

    fn against(mut self, name: &'static str, rival: impl Fn() -> Workload + 'static) -> Self {
        self.rivals.push(Runner { name, prepare: Box::new(rival) });
        self
    }
}

/// Runs a command, and panics unless it succeeds.
pub fn must(command: &mut Command) {
    assert!(command.status().is_ok_and(|status| status.success()), "{command:?} failed");
}

/// Builds one of the workspace's programs for release, and gives its path.
pub fn built(package: &str, name: &str) -> PathBuf {
    let mut build = Command::new(env!("CARGO"));
    build.args(["build", "--quiet", "--release", "--package", package, "--bin", name]);
    // With this package and its features chosen too, the dependencies are those that are built already.
    build.args(["--package", env!("CARGO_PKG_NAME")]);
    if cfg!(feature = "peers") {
        build.arg("--features=playkernel-benches/peers");
    }
    must(&mut build);
    std::env::current_exe().unwrap().with_file_name(name)
}

fn peers_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("peers")
}

/// A command that runs a file of `peers` on `node` or `bun`, which are installed there if need be.
fn javascript(runtime: &str, file: &str) -> Command {
    let peers = peers_folder();
    if !peers.join("node_modules").exists() {
        must(Command::new("npm").arg("ci").current_dir(&peers));
    }
    let mut command = Command::new(peers.join("node_modules/.bin").join(runtime));
    command.arg(file).current_dir(peers).env("NODE_ENV", "production");
    command
}

/// Runs `work` on this thread, where it may `spawn_local`. Those tasks end with it.
pub fn run_local<R>(work: impl Future<Output = R>) -> R {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    tokio::task::LocalSet::new().block_on(&runtime, work)
}

fn timed(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}

/// A workload that repeats `operation`, each of which must add `each` to `total`.
fn repeat<E: 'static>(
    mut engine: E,
    each: u64,
    operation: impl Fn(&mut E) + 'static,
    total: impl Fn(&mut E) -> u64 + 'static,
) -> Workload {
    Box::new(move |count| {
        let before = total(&mut engine);
        let time = timed(|| {
            for _ in 0..count {
                operation(std::hint::black_box(&mut engine));
            }
        });
        assert_eq!(total(&mut engine) - before, count * each, "the handlers' totals are wrong");
        time
    })
}
