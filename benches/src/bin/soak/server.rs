//! One recorded run of `arena`: its growth while it lives, and its replay afterwards.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use playkernel_benches::{inspect, must, percentile};
use playkernel_testkit::{Arena, free_port, resident_kib};

/// What is sampled, each with how much it may grow beyond a tenth. That slack is for how the players happen to be split.
const MEASURES: [(&str, f64); 4] = [("KiB", 1.0), ("open files", 8.0), ("listeners", 1.0), ("tasks", 1.0)];
/// A drain waits 30 seconds for players who have vanished.
const TIME_TO_EXIT: Duration = Duration::from_secs(90);

pub struct Server {
    name: String,
    arena: Arena,
    inspector_port: u16,
    log: PathBuf,
    recording: PathBuf,
    /// Each has a figure for each of `MEASURES`.
    samples: Vec<[f64; 4]>,
}

impl Server {
    pub fn start(mut command: Command, folder: &Path, name: String) -> Self {
        let inspector_port = free_port();
        let log = folder.join(format!("{name}.log"));
        let recording = folder.join(format!("{name}.recording"));
        command.arg(format!("--inspector-port={inspector_port}")).arg("--record").arg(&recording);
        let arena = Arena::start(command.stderr(File::create(&log).unwrap()));
        Self { name, arena, inspector_port, log, recording, samples: Vec::new() }
    }

    pub fn signal(&self, name: &str) {
        must(Command::new("kill").args(["-s", name, &self.arena.process.id().to_string()]));
    }

    /// Sends a signal, and waits for a clean exit.
    pub fn stop(&mut self, signal: &str) {
        self.signal(signal);
        let deadline = Instant::now() + TIME_TO_EXIT;
        while self.arena.process.try_wait().unwrap().is_none() {
            assert!(Instant::now() < deadline, "{} still runs, {TIME_TO_EXIT:?} after SIG{signal}", self.name);
            std::thread::sleep(Duration::from_millis(100));
        }
        assert!(self.arena.process.wait().unwrap().success(), "{} did not stop cleanly", self.name);
    }

    /// The sum of a metric, over all its labels.
    fn metric(&self, name: &str) -> f64 {
        let metrics = inspect(self.inspector_port, "GET /metrics");
        let lines = metrics.lines().filter(|line| line.starts_with(name));
        let sum = lines.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).reduce(|a, b| a + b);
        sum.unwrap_or_else(|| panic!("there is no metric `{name}`"))
    }

    pub fn take_sample(&mut self) {
        let process = self.arena.process.id();
        let files = std::fs::read_dir(format!("/proc/{process}/fd")).unwrap().count();
        let sample =
            [resident_kib(process), files as f64, self.metric("playkernel_listeners"), self.metric("playkernel_tasks")];
        self.samples.push(sample);
    }

    /// Prints each measure's course, and says whether none has grown.
    pub fn report_growth(&self) -> bool {
        let mut is_flat = true;
        for (measure, (name, slack)) in MEASURES.into_iter().enumerate() {
            let mut figures: Vec<_> = self.samples.iter().map(|sample| sample[measure]).collect();
            let quarters = figures.chunks_mut(self.samples.len().div_ceil(4));
            let medians: Vec<_> = quarters.map(|quarter| percentile(quarter, 0.5)).collect();
            // The first quarter warms up.
            let has_grown = medians[medians.len() - 1] > medians[1] * 1.1 + slack;
            println!(
                "{}, median {name} in each quarter: {medians:?}{}",
                self.name,
                if has_grown { " GROWS" } else { "" }
            );
            is_flat &= !has_grown;
        }
        is_flat
    }

    /// Replays the run, once it has stopped. Says whether it had no fault, and ended on the checksum in the live log.
    pub fn report_replay(&self, program: &Path) -> bool {
        let log = std::fs::read_to_string(&self.log).unwrap();
        let live = log.split_once("with the checksum ").and_then(|(_, rest)| rest.get(..16)).unwrap_or("not logged");
        let replay = Command::new(program).args(["--cluster", "--replay"]).arg(&self.recording).output().unwrap();
        let summary = String::from_utf8_lossy(&replay.stdout);
        let megabytes = self.recording.metadata().unwrap().len() as f64 / 1e6;
        println!("{} recorded {megabytes:.1} MB, and its checksum was {live}. The replay:", self.name);
        for line in summary.lines().chain(String::from_utf8_lossy(&replay.stderr).lines()) {
            println!("    {line}");
        }
        let has_no_fault = summary.contains("faults: 0 (the live server had 0)");
        replay.status.success() && has_no_fault && summary.contains(&format!("checksum: {live}"))
    }
}
