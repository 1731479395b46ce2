//! Real server processes trade gold, use guild banks, pay keyed orders and keep scores while they are killed, paused, cut
//! off and slowed, while rows are damaged and statements fail, and while PostgreSQL crashes. Afterwards no gold or item
//! may have been made or lost, no order paid twice, and no confirmed write lost, and each score must match its profile.
//!
//! `TORTURE_KILLS` and `TORTURE_SEED` make a longer or a different run.

mod audit;
mod database;
mod server;

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use fastrand::Rng;
use libtest_mimic::{Arguments, Trial};
use playkernel::prelude::*;
use playkernel_data::admin::{Admin, Order};
use playkernel_data::{Boards, DataDriver, DataSettings};
use playkernel_testkit::{Postgres, Proxy};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use audit::Heard;
use database::{Database, STATEMENTS};

const SERVER_SEED: &str = "TORTURE_SERVER";
/// The folder of each server. Those that share one see each other die, and the others must wait out a lease.
const MACHINES: [&str; 3] = ["first", "first", "second"];
const OBSERVER_TICK: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Mishap {
    Kill,
    Pause,
    Shutdown,
    DamagedRows,
    FailingStatement,
    Repair,
    Cut,
    KillInOutage,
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
    /// A server with no players, which follows the boards from the first mishap to the last.
    observer: Kernel,
    began: Instant,
    database: Database,
    sender: Sender<String>,
    lines: Receiver<String>,
    heard: Heard,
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
        let builder = Kernel::builder().section(settings(&database, folder.path(), "observer"));
        let observer = builder.service(DataDriver::default()).service(server::boards()).boot()?;
        let (sender, lines) = mpsc::channel();
        let mut run = Self {
            random: Rng::with_seed(number("TORTURE_SEED").unwrap_or(1)),
            servers: Vec::new(),
            proxies,
            observer,
            began: Instant::now(),
            database,
            sender,
            lines,
            heard: Heard::default(),
            folder,
        };
        run.database.plant_triggers()?;
        for index in 0..MACHINES.len() {
            let server = run.start(index)?;
            run.servers.push(server);
        }
        Ok(run)
    }

    fn settings(&self, machine: &str) -> DataSettings {
        settings(&self.database, self.folder.path(), machine)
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
        while Instant::now() < end {
            std::thread::sleep(OBSERVER_TICK);
            self.observer.tick(self.began.elapsed());
            for line in self.lines.try_iter() {
                self.heard.add(line);
            }
        }
    }

    /// One of each mishap and twelve kills, in a random order.
    fn shuffled_mishaps(&mut self) -> Vec<Mishap> {
        let mut mishaps = vec![Mishap::Kill; 12];
        mishaps.extend([Mishap::Pause, Mishap::Pause, Mishap::Shutdown, Mishap::Repair]);
        mishaps.extend([Mishap::DamagedRows, Mishap::FailingStatement, Mishap::FailingStatement]);
        if !self.proxies.is_empty() {
            mishaps.extend([Mishap::Cut, Mishap::Silence, Mishap::SlowLink, Mishap::DatabaseCrash]);
            mishaps.extend([Mishap::KillInOutage; 2]);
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
            Mishap::KillInOutage => {
                self.proxies[index].cut();
                self.play(300..1200);
                // The kill comes before the database is back, or while the server catches up.
                if self.random.bool() {
                    self.proxies[index].restore();
                    self.play(0..400);
                }
                self.servers[index].send(Signal::KILL);
                self.proxies[index].restore();
                self.servers[index] = self.start(index)?;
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
            self.heard.add(line);
        }
        self.database.repair()?;
        for machine in MACHINES {
            Kernel::builder().section(self.settings(machine)).service(DataDriver::default()).boot()?.shutdown()?;
        }
        Ok(())
    }

    /// Waits until the server that has only watched shows the boards that are stored.
    fn check_observer(&mut self, admin: &Admin) -> ServiceResult {
        let deadline = Instant::now() + Duration::from_secs(60);
        for board in [server::GOLD, server::MARKS] {
            let stored = admin.board(board.name(), Order::HighestFirst)?;
            while self.observer.board(board)?.top(usize::MAX) != stored {
                ensure!(Instant::now() < deadline, "a live server has missed a change to `{}`", board.name());
                self.observer.wait_for_work(OBSERVER_TICK);
                self.observer.tick(self.began.elapsed());
            }
        }
        Ok(())
    }
}

/// For reaching the database directly.
fn settings(database: &Database, folder: &Path, machine: &str) -> DataSettings {
    let unsaved_folder = folder.join(machine).join("unsaved-profiles");
    let (file, url) = match database {
        Database::Sqlite(file) => (file.clone(), String::new()),
        Database::Postgres(server, name) => (folder.join("unused"), Postgres::url(server.port, name)),
    };
    DataSettings { file, url: url.as_str().into(), unsaved_folder, ..DataSettings::default() }
}

fn torture(postgres: Option<Postgres>) -> ServiceResult {
    let wanted_kills = number("TORTURE_KILLS").unwrap_or(12);
    let mut run = Run::new(postgres)?;
    let mut counts = BTreeMap::from([(Mishap::Kill, 0)]);
    // A run in which little was confirmed would prove little, so a slow machine goes on for longer.
    while counts[&Mishap::Kill] < wanted_kills || (!run.heard.is_enough() && counts[&Mishap::Kill] < 20 * wanted_kills)
    {
        for mishap in run.shuffled_mishaps() {
            run.play(50..400);
            run.suffer(mishap)?;
            *counts.entry(mishap).or_default() += 1;
        }
    }
    run.finish()?;
    println!("{counts:?}");
    let admin = Admin::open(&run.settings(MACHINES[0]))?;
    audit::audit(&admin, &run.heard)?;
    run.check_observer(&admin)
}

fn main() -> ServiceResult {
    if let Some(seed) = number(SERVER_SEED) {
        return server::run(seed);
    }
    let trials = vec![
        Trial::test("nothing_is_made_or_lost_on_postgres", || Ok(torture(Some(Postgres::start()))?)),
        Trial::test("nothing_is_made_or_lost_on_sqlite", || Ok(torture(None)?)),
    ];
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}
