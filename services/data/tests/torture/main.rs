//! Real server processes trade gold while they are killed, paused, cut off and slowed, while rows are damaged and
//! statements fail, and while PostgreSQL crashes. Afterwards no gold may have been made or lost, and every confirmed
//! write must be there.
//!
//! `TORTURE_KILLS` and `TORTURE_SEED` make a longer or a different run.

mod database;
mod server;

use std::collections::{BTreeMap, HashSet};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use fastrand::Rng;
use libtest_mimic::{Arguments, Trial};
use playkernel::prelude::*;
use playkernel_data::admin::Admin;
use playkernel_data::{DataDriver, DataSettings};
use playkernel_testkit::{Postgres, Proxy};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use database::{Database, STATEMENTS};
use server::{PLAYERS, STARTING_GOLD, Wallet};

const SERVER_SEED: &str = "TORTURE_SERVER";
/// The folder of each server. Those that share one see each other die, and the others must wait out a lease.
const MACHINES: [&str; 3] = ["first", "first", "second"];

/// The faults that these mishaps should cause: a part of each, and its name in the summary.
const EXPECTED_FAULTS: [(&str, &str); 8] = [
    ("another server took over", "fenced saves"),
    ("`stop` failed", "stranded shutdowns"),
    ("profile is damaged", "damaged loads"),
    ("could not be loaded", "refused loads"),
    ("is kept and retried", "saves held back"),
    ("is refusing what is saved", "trades refused"),
    ("refuses the last changes", "recoveries put off"),
    ("did not load in", "late loads"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Mishap {
    Kill,
    Pause,
    Shutdown,
    DamagedRows,
    FailingStatement,
    Repair,
    Cut,
    Silence,
    SlowLink,
    DatabaseCrash,
}

fn number(variable: &str) -> Option<u64> {
    std::env::var(variable).ok().map(|text| text.parse().expect("a number"))
}

struct Process(Child);

impl Process {
    fn start(folder: &Path, database: (&str, String), seed: u64, lines: Sender<String>) -> ServiceResult<Self> {
        std::fs::create_dir_all(folder)?;
        let mut command = Command::new(std::env::current_exe()?);
        command.env_clear().env(SERVER_SEED, seed.to_string()).env(database.0, database.1);
        let mut child = command.current_dir(folder).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let output = BufReader::new(child.stdout.take().ok_or("no output")?);
        std::thread::spawn(move || {
            for line in output.lines().map_while(Result::ok) {
                _ = lines.send(line);
            }
        });
        Ok(Self(child))
    }

    fn send(&mut self, signal: Signal) {
        if let Ok(None) = self.0.try_wait() {
            _ = kill_process(Pid::from_child(&self.0), signal);
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

struct Run {
    random: Rng,
    servers: Vec<Process>,
    /// One for each server, if the database is across a network.
    proxies: Vec<Proxy>,
    database: Database,
    sender: Sender<String>,
    lines: Receiver<String>,
    confirmed: Vec<(String, u64)>,
    faults: Vec<String>,
    folder: TempDir,
}

impl Run {
    fn new(postgres: Option<Postgres>) -> ServiceResult<Self> {
        let folder = tempfile::tempdir()?;
        let mut proxies = Vec::new();
        let database = match postgres {
            Some(server) => {
                proxies.extend(MACHINES.map(|_| Proxy::to(server.port)));
                let name = server.new_database();
                Database::Postgres(server, name)
            }
            None => Database::Sqlite(folder.path().join("profiles.sqlite")),
        };
        let (sender, lines) = mpsc::channel();
        let mut run = Self {
            random: Rng::with_seed(number("TORTURE_SEED").unwrap_or(1)),
            servers: Vec::new(),
            proxies,
            database,
            sender,
            lines,
            confirmed: Vec::new(),
            faults: Vec::new(),
            folder,
        };
        Admin::open(&run.settings(MACHINES[0]))?;
        run.database.plant_triggers()?;
        for index in 0..MACHINES.len() {
            let server = run.start(index)?;
            run.servers.push(server);
        }
        Ok(run)
    }

    /// For reaching the database directly.
    fn settings(&self, machine: &str) -> DataSettings {
        let unsaved_folder = self.folder.path().join(machine).join("unsaved-profiles");
        let (file, url) = match &self.database {
            Database::Sqlite(file) => (file.clone(), String::new()),
            Database::Postgres(server, name) => (PathBuf::new(), Postgres::url(server.port, name)),
        };
        DataSettings { file, url: url.as_str().into(), unsaved_folder, ..DataSettings::default() }
    }

    fn start(&mut self, index: usize) -> ServiceResult<Process> {
        let database = match &self.database {
            Database::Sqlite(file) => ("PLAYKERNEL_DATA_FILE", file.display().to_string()),
            Database::Postgres(_, name) => ("PLAYKERNEL_DATA_URL", Postgres::url(self.proxies[index].port, name)),
        };
        Process::start(&self.folder.path().join(MACHINES[index]), database, self.random.u64(..), self.sender.clone())
    }

    /// Lets play go on for a random number of milliseconds.
    fn play(&mut self, milliseconds: std::ops::Range<u64>) {
        let end = Instant::now() + Duration::from_millis(self.random.u64(milliseconds));
        while let Ok(line) = self.lines.recv_timeout(end.saturating_duration_since(Instant::now())) {
            self.hear(line);
        }
    }

    fn hear(&mut self, line: String) {
        match line.split(' ').collect::<Vec<_>>()[..] {
            ["confirmed", player, mark] => self.confirmed.push((player.to_owned(), mark.parse().unwrap())),
            _ => self.faults.push(line),
        }
    }

    /// One of each mishap and twelve kills, in a random order.
    fn shuffled_mishaps(&mut self) -> Vec<Mishap> {
        let mut mishaps = vec![Mishap::Kill; 12];
        mishaps.extend([Mishap::Pause, Mishap::Pause, Mishap::Shutdown, Mishap::Repair]);
        mishaps.extend([Mishap::DamagedRows, Mishap::FailingStatement, Mishap::FailingStatement]);
        if !self.proxies.is_empty() {
            mishaps.extend([Mishap::Cut, Mishap::Silence, Mishap::SlowLink, Mishap::DatabaseCrash]);
        }
        self.random.shuffle(&mut mishaps);
        mishaps
    }

    fn suffer(&mut self, mishap: Mishap) -> ServiceResult {
        const A_WHILE: std::ops::Range<u64> = 800..1800;
        let index = self.random.usize(..MACHINES.len());
        match mishap {
            Mishap::Kill => {
                self.servers[index].send(Signal::KILL);
                self.servers[index] = self.start(index)?;
            }
            Mishap::Pause => {
                self.servers[index].send(Signal::STOP);
                self.play(A_WHILE);
                self.servers[index].send(Signal::CONT);
            }
            Mishap::Shutdown => self.shut_down_cut_off(index)?,
            Mishap::DamagedRows => self.database.damage(self.random.u8(..10))?,
            Mishap::FailingStatement => {
                self.database.fail(self.random.usize(..STATEMENTS.len()), self.random.u8(..10))?;
            }
            Mishap::Repair => self.database.repair()?,
            Mishap::Cut | Mishap::Silence => {
                if mishap == Mishap::Cut {
                    self.proxies[index].cut();
                } else {
                    self.proxies[index].silence();
                }
                self.play(A_WHILE);
                self.proxies[index].restore();
            }
            Mishap::SlowLink => {
                for proxy in &self.proxies {
                    proxy.delay(Duration::ZERO);
                    proxy.throttle(None);
                }
                self.proxies[index].delay(Duration::from_millis(self.random.u64(20..150)));
                self.proxies[index].throttle(Some(self.random.u32(20_000..500_000)));
            }
            Mishap::DatabaseCrash => {
                if let Database::Postgres(server, _) = &self.database {
                    server.crash_and_restart();
                }
            }
        }
        Ok(())
    }

    fn shut_down_cut_off(&mut self, index: usize) -> ServiceResult {
        if let Some(proxy) = self.proxies.get(index) {
            proxy.cut();
        }
        self.servers[index].send(Signal::TERM);
        self.servers[index].0.wait()?;
        if let Some(proxy) = self.proxies.get(index) {
            proxy.restore();
        }
        self.servers[index] = self.start(index)?;
        Ok(())
    }

    /// Kills every server, hears their last words, and stores whatever a shutdown left in a file.
    fn finish(&mut self) -> ServiceResult {
        self.servers.clear();
        self.sender = mpsc::channel().0;
        while let Ok(line) = self.lines.recv() {
            self.hear(line);
        }
        self.database.repair()?;
        for machine in MACHINES {
            Kernel::builder().section(self.settings(machine)).service(DataDriver::default()).boot()?.shutdown()?;
        }
        Ok(())
    }

    fn audit(&self) -> ServiceResult {
        let admin = Admin::open(&self.settings(MACHINES[0]))?;
        let mut gold = 0;
        let mut marks = HashSet::new();
        for player in (0..PLAYERS).map(|number| format!("p{number}")) {
            let record = admin.read(&*player)?.unwrap_or_default();
            let wallet = record.part::<Wallet>()?.unwrap_or_default();
            gold += wallet.gold;
            for (_, gift) in &record.letters {
                gold += rmp_serde::from_slice::<i64>(gift)?;
            }
            marks.extend(wallet.marks.into_iter().map(|mark| (player.clone(), mark)));
        }
        let lost: Vec<_> = self.confirmed.iter().filter(|write| !marks.contains(write)).collect();
        let mut expected = BTreeMap::<_, u32>::new();
        let mut unexpected = Vec::new();
        for fault in &self.faults {
            match EXPECTED_FAULTS.iter().find(|(part, _)| fault.contains(part)) {
                Some((_, name)) => *expected.entry(name).or_default() += 1,
                None => unexpected.push(fault),
            }
        }
        println!("{gold} gold; {} confirmed writes, {} lost; faults: {expected:?}", self.confirmed.len(), lost.len());
        ensure_eq!(gold, i64::from(PLAYERS) * STARTING_GOLD);
        ensure!(lost.is_empty() && unexpected.is_empty(), "lost: {lost:?}; faults: {unexpected:?}");
        ensure!(self.confirmed.len() >= 100);
        Ok(())
    }
}

fn torture(postgres: Option<Postgres>) -> ServiceResult {
    let wanted_kills = number("TORTURE_KILLS").unwrap_or(12);
    let mut run = Run::new(postgres)?;
    let mut counts = BTreeMap::from([(Mishap::Kill, 0)]);
    // A run in which little was confirmed would prove little, so a slow machine goes on for longer.
    while counts[&Mishap::Kill] < wanted_kills
        || (run.confirmed.len() < 100 && counts[&Mishap::Kill] < 20 * wanted_kills)
    {
        for mishap in run.shuffled_mishaps() {
            run.play(50..400);
            run.suffer(mishap)?;
            *counts.entry(mishap).or_default() += 1;
        }
    }
    run.finish()?;
    println!("{counts:?}");
    run.audit()
}

fn main() -> ServiceResult {
    if let Some(seed) = number(SERVER_SEED) {
        return server::run(seed);
    }
    let trials = vec![
        Trial::test("gold_is_conserved_on_postgres", || Ok(torture(Some(Postgres::start()))?)),
        Trial::test("gold_is_conserved_on_sqlite", || Ok(torture(None)?)),
    ];
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}
