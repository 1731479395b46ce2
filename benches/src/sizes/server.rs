//! A game on SQLite that counts what it is told, for the rows about saved data.

use std::process::Command;
use std::time::{Duration, Instant};

use playkernel::prelude::*;
use playkernel_data::prelude::*;
use playkernel_data::{Board, Leaderboards};
use serde::{Deserialize, Serialize};

use crate::data::Database;
use crate::{built, timed};

pub const KILLS: Board = Board::total("kills");

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Gold(pub u64);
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
pub struct Game(pub usize);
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

pub struct Server {
    pub kernel: Kernel,
    began: Instant,
    pub database: Database,
}

impl Server {
    pub fn start() -> Self {
        let database = Database::sqlite();
        let builder = Kernel::builder().section(database.settings.clone()).service(DataDriver::default());
        let builder = builder.service(Leaderboards::default().board(KILLS));
        Self { kernel: builder.service(Game(0)).boot().unwrap(), began: Instant::now(), database }
    }

    /// Does `work`, and plays until the game has counted so many more.
    pub fn counts<R>(&mut self, more: usize, work: impl FnOnce(&mut Cx<Game>) -> R) -> R {
        let total = self.kernel.service::<Game>().unwrap().0 + more;
        let result = self.kernel.with(work).unwrap();
        self.until(|kernel| kernel.service::<Game>().unwrap().0 >= total);
        result
    }

    pub fn until(&mut self, holds: impl Fn(&mut Kernel) -> bool) {
        while !holds(&mut self.kernel) {
            assert_eq!(self.kernel.fault_count(), 0);
            self.kernel.wait_for_work(Duration::from_millis(1));
            self.kernel.catch_up(self.began.elapsed());
        }
    }

    pub fn join(&mut self, count: usize, bytes: usize) -> Vec<SessionId> {
        let sessions =
            self.counts(count, |cx| Vec::from_iter((0..count).map(|n| cx.start_session(format!("p{n}")).unwrap())));
        for &session in &sessions {
            self.kernel.sessions().part_mut::<Diary>(session).unwrap().0 = vec!["x".repeat(99); bytes / 100];
        }
        self.confirm();
        sessions
    }

    pub fn confirm(&mut self) {
        self.counts(1, |cx| {
            let asked = cx.confirm_all(|cx, stored| {
                stored?;
                cx.0 += 1;
                ServiceResult::Ok(())
            });
            asked.unwrap();
        });
    }

    /// Stops the server, and times each line of commands, in a folder that holds the export of `p0` as `export.json`.
    pub fn time_commands(mut self, lines: &[&str]) -> Duration {
        let program = built("playkernel-data-cli", "playkernel-data");
        self.kernel.shutdown().unwrap();
        let file = &self.database.settings.file;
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
}
