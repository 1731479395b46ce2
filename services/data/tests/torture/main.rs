//! Real server processes trade gold while they are killed, paused and cut off, and while PostgreSQL crashes.
//! Afterwards no gold may have been made or lost, and every confirmed write must be there.
//!
//! `TORTURE_KILLS` and `TORTURE_SEED` make a longer or a different run.

mod server;

use std::collections::HashSet;
use std::io::{BufRead, BufReader};
use std::path::Path;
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

use server::{PLAYERS, STARTING_GOLD, Wallet};

const SERVER_SEED: &str = "TORTURE_SERVER";
const SERVERS: usize = 3;

fn number(variable: &str) -> Option<u64> {
    std::env::var(variable).ok().map(|text| text.parse().expect("a number"))
}

struct Process(Child);

impl Process {
    fn start(folder: &Path, url: Option<String>, seed: u64, lines: Sender<String>) -> ServiceResult<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        command.env_clear().env(SERVER_SEED, seed.to_string()).envs(url.map(|url| ("PLAYKERNEL_DATA_URL", url)));
        let mut child = command.current_dir(folder).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let output = BufReader::new(child.stdout.take().ok_or("no output")?);
        std::thread::spawn(move || output.lines().map_while(Result::ok).try_for_each(|line| lines.send(line)));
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
        _ = (self.0.kill(), self.0.wait());
    }
}

/// What the servers have said.
struct Heard {
    lines: Receiver<String>,
    confirmed: Vec<(String, u64)>,
    faults: Vec<String>,
}

impl Heard {
    /// Lets play go on for `time`, or until every server is gone.
    fn listen(&mut self, time: Duration) {
        let end = Instant::now() + time;
        while let Ok(line) = self.lines.recv_timeout(end.saturating_duration_since(Instant::now())) {
            match line.split(' ').collect::<Vec<_>>()[..] {
                ["confirmed", player, mark] => self.confirmed.push((player.to_owned(), mark.parse().unwrap())),
                _ => self.faults.push(line),
            }
        }
    }
}

fn torture(postgres: Option<Postgres>) -> ServiceResult {
    let (kills, mut random) =
        (number("TORTURE_KILLS").unwrap_or(12), Rng::with_seed(number("TORTURE_SEED").unwrap_or(1)));
    let (folder, (lines, receiver)) = (tempfile::tempdir()?, mpsc::channel());
    let database = postgres.as_ref().map(Postgres::new_database).unwrap_or_default();
    let proxies: Vec<_> = postgres.iter().flat_map(|it| [it.port; SERVERS].map(Proxy::to)).collect();
    let url = postgres.as_ref().map(|it| Postgres::url(it.port, &database)).unwrap_or_default();
    let (file, unsaved_folder) = (folder.path().join("profiles.sqlite"), folder.path().join("unsaved-profiles"));
    let settings = DataSettings { url: url.as_str().into(), file, unsaved_folder, ..DataSettings::default() };
    let mut heard = Heard { lines: receiver, confirmed: Vec::new(), faults: Vec::new() };

    let start = |at: usize, seed| {
        Process::start(folder.path(), proxies.get(at).map(|it| Postgres::url(it.port, &database)), seed, lines.clone())
    };
    let mut servers = (0..SERVERS).map(|at| start(at, random.u64(..))).collect::<Result<Vec<_>, _>>()?;
    let (mut killed, mut others) = (0, [0; 4]);
    // A run in which little was confirmed would prove little, so a slow machine goes on for longer.
    while killed < kills || (heard.confirmed.len() < 100 && killed < 20 * kills) {
        let (at, span) = (random.usize(..SERVERS), Duration::from_millis(random.u64(800..1800)));
        heard.listen(Duration::from_millis(random.u64(50..400)));
        match (random.u8(..16), proxies.get(at), &postgres) {
            (0 | 1, ..) => {
                servers[at].send(Signal::STOP);
                heard.listen(span);
                servers[at].send(Signal::CONT);
                others[0] += 1;
            }
            (roll @ (2 | 3), Some(proxy), _) => {
                if roll == 2 {
                    proxy.cut()
                } else {
                    proxy.silence()
                }
                heard.listen(span);
                proxy.restore();
                others[1] += 1;
            }
            (4, _, Some(postgres)) => {
                postgres.crash_and_restart();
                others[2] += 1;
            }
            (5, proxy, _) => {
                proxy.inspect(|proxy| proxy.cut());
                servers[at].send(Signal::TERM);
                servers[at].0.wait()?;
                proxy.inspect(|proxy| proxy.restore());
                servers[at] = start(at, random.u64(..))?;
                others[3] += 1;
            }
            _ => {
                servers[at].send(Signal::KILL);
                servers[at] = start(at, random.u64(..))?;
                killed += 1;
            }
        }
    }
    drop((servers, lines));
    heard.listen(Duration::from_secs(60));
    println!("{killed} kills; pauses, cuts, database crashes and shutdowns: {others:?}");
    audit(settings, &heard)
}

fn audit(settings: DataSettings, heard: &Heard) -> ServiceResult {
    // This boot stores whatever a shutdown left in a file.
    Kernel::builder().section(settings.clone()).service(DataDriver::default()).boot()?.shutdown()?;
    let (admin, mut gold, mut marks) = (Admin::open(&settings)?, 0, HashSet::new());
    for player in (0..PLAYERS).map(|number| format!("p{number}")) {
        let record = admin.read(&*player)?.unwrap_or_default();
        let wallet = record.part::<Wallet>()?.unwrap_or_default();
        gold += wallet.gold
            + record.letters.iter().map(|(_, gift)| rmp_serde::from_slice::<i64>(gift)).sum::<Result<i64, _>>()?;
        marks.extend(wallet.marks.into_iter().map(|mark| (player.clone(), mark)));
    }
    let lost: Vec<_> = heard.confirmed.iter().filter(|write| !marks.contains(write)).collect();
    let (fenced, unexpected): (Vec<_>, Vec<_>) = heard
        .faults
        .iter()
        .partition(|fault| fault.contains("another server took over") || fault.contains("`stop` failed"));
    println!(
        "{gold} gold; {} confirmed writes, {} lost; {} fenced or stranded saves",
        heard.confirmed.len(),
        lost.len(),
        fenced.len()
    );
    ensure_eq!(gold, i64::from(PLAYERS) * STARTING_GOLD);
    ensure!(lost.is_empty() && unexpected.is_empty(), "lost: {lost:?}; faults: {unexpected:?}");
    ensure!(heard.confirmed.len() >= 100);
    Ok(())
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
