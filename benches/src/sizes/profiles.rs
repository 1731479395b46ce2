//! Saved profiles on SQLite, from a service and from the command.

use std::process::Command;
use std::time::{Duration, Instant};

use playkernel::prelude::*;
use playkernel_data::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Timed, sweeps};
use crate::data::Database;
use crate::{Trial, built, timed};

#[derive(Clone, Default, Serialize, Deserialize)]
struct Gold(u64);
impl Part for Gold {
    const NAME: &'static str = "gold";
}
impl Letter for Gold {
    const NAME: &'static str = "gold";
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Diary(Vec<String>);
impl Part for Diary {
    const NAME: &'static str = "diary";
}

#[derive(Default)]
struct Game(usize);
impl Service for Game {
    fn needs(needs: &mut Needs) {
        needs.service::<DataDriver>();
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.on(|game, _, _: &ProfileLoaded| game.0 += 1);
        cx.on_letter(|game, transaction, _, mail: Mail<Gold>| {
            transaction.part::<Gold>(mail.session)?.0 += mail.letter.0;
            game.0 += 1;
            Ok(())
        })?;
        cx.declare::<Gold>()?;
        cx.declare::<Diary>()?;
        Ok(())
    }
}

struct Server {
    kernel: Kernel,
    began: Instant,
    database: Database,
}

impl Server {
    fn start() -> Self {
        let database = Database::sqlite();
        let builder = Kernel::builder().section(database.settings.clone()).service(DataDriver::default());
        Self { kernel: builder.service(Game(0)).boot().unwrap(), began: Instant::now(), database }
    }

    /// Does `work`, and plays until the game has counted so many more.
    fn counts<R>(&mut self, more: usize, work: impl FnOnce(&mut Cx<Game>) -> R) -> R {
        let total = self.kernel.service::<Game>().unwrap().0 + more;
        let result = self.kernel.with(work).unwrap();
        while self.kernel.service::<Game>().unwrap().0 < total {
            self.kernel.wait_for_work(Duration::from_millis(1));
            self.kernel.catch_up(self.began.elapsed());
        }
        result
    }

    fn join(&mut self, count: usize, bytes: usize) -> Vec<SessionId> {
        let sessions =
            self.counts(count, |cx| Vec::from_iter((0..count).map(|n| cx.start_session(format!("p{n}")).unwrap())));
        for &session in &sessions {
            self.kernel.sessions().part_mut::<Diary>(session).unwrap().0 = vec!["x".repeat(99); bytes / 100];
        }
        self.confirm();
        sessions
    }

    fn confirm(&mut self) {
        self.counts(1, |cx| {
            let asked = cx.confirm_all(|cx, stored| {
                stored?;
                cx.0 += 1;
                ServiceResult::Ok(())
            });
            asked.unwrap();
        });
    }
}

fn join(count: usize) -> Timed {
    let mut server = Server::start();
    let time = timed(|| {
        server.join(count, 2000);
    });
    (time, count)
}

fn trade(bytes: usize) -> Timed {
    let mut server = Server::start();
    let pair = server.join(2, bytes);
    let trade = |transaction: &mut playkernel_data::Transaction| {
        for &session in &pair {
            transaction.part::<Gold>(session)?.0 += 1;
        }
        Ok(())
    };
    let time = timed(|| {
        for _ in 0..1000 {
            server.kernel.sessions().transact(trade).unwrap();
        }
    });
    (time, 1000)
}

fn confirm(bytes: usize) -> Timed {
    let mut server = Server::start();
    let session = server.join(1, bytes)[0];
    let time = timed(|| {
        for _ in 0..20 {
            server.kernel.sessions().part_mut::<Gold>(session).unwrap().0 += 1;
            server.confirm();
        }
    });
    (time, 20)
}

fn letters(count: usize) -> Timed {
    let mut server = Server::start();
    server.counts(0, |cx| {
        for number in 0..count {
            cx.send_letter(format!("p{}", number % 10), &Gold(1)).unwrap();
        }
    });
    server.confirm();
    let log_in = |cx: &mut Cx<Game>| {
        for number in 0..10 {
            cx.start_session(format!("p{number}")).unwrap();
        }
    };
    let time = timed(|| server.counts(10 + count, log_in));
    (time, count)
}

/// Runs each line of commands, in a folder that holds `export.json`.
fn command(players: usize, bytes: usize, lines: &[&str]) -> Duration {
    let mut server = Server::start();
    let program = built("playkernel-data-cli", "playkernel-data");
    server.join(players, bytes);
    server.kernel.shutdown().unwrap();
    let file = &server.database.settings.file;
    let run = |line: &str| {
        let output = Command::new(&program)
            .args(line.split(' '))
            .arg("--file")
            .arg(file)
            .current_dir(file.parent().unwrap())
            .output();
        output.ok().filter(|output| output.status.success()).expect(line).stdout
    };
    std::fs::write(file.with_file_name("export.json"), run("export p0")).unwrap();
    timed(|| {
        for line in lines {
            run(line);
        }
    })
}

pub fn trials() -> Vec<Trial> {
    sweeps! {
        "profiles: so many join and are saved" [10, 5_000, 50_000] join;
        "profiles: a trade, in profiles of so many bytes" [1_000, 20_000, 200_000] trade;
        "profiles: a confirmation, likewise" [1_000, 20_000, 200_000] confirm;
        "profiles: so many letters arrive" [10, 2_000, 20_000] letters;
        "command: list, for each of so many" [10, 5_000, 50_000] |size| (command(size, 200, &["list"]), size);
        "command: show, export and import so many bytes" [1_000, 20_000, 200_000] |bytes| {
            (command(1, bytes, &["show p0", "export p0", "import export.json --replace"]), 3)
        };
    }
}
