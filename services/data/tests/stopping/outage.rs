//! A server that is killed while PostgreSQL is out of reach, or while it catches up.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use libtest_mimic::Trial;
use playkernel::ext::Infrastructure;
use playkernel::prelude::*;
use playkernel_data::DataSettings;
use playkernel_data::admin::Admin;
use playkernel_data::prelude::*;
use playkernel_testkit::{Postgres, Proxy};
use rustix::process::Signal;
use serde::{Deserialize, Serialize};

use crate::folders::{Home, boot_error};
use crate::unix::{IS_SERVER, Process};

pub const SERVER: &str = "diaries";
const PLAYERS: usize = 20;
/// Together, the diaries take several batches.
const PADDING_BYTES: usize = 100_000;

#[derive(Clone, Default, Serialize, Deserialize, Part)]
#[part("diary")]
struct Diary {
    day: String,
    padding: String,
}

#[derive(Serialize, Deserialize, Letter)]
#[letter("postcard")]
struct Postcard;

/// Each line of its input is a day. On each, every player writes in their diary, and one postcard is sent.
struct Diaries;

impl Service for Diaries {
    fn needs(needs: &mut Needs) {
        needs.service::<DataDriver>();
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.declare::<Diary>()?;
        cx.after(Duration::ZERO, |cx| {
            for number in 0..PLAYERS {
                cx.start_session(format!("p{number}"))?;
            }
            Ok(())
        });
        cx.on_reached(|_, _, _: &ProfileLoaded| println!("loaded"));
        Ok(())
    }
}

fn spend_a_day(cx: &mut Cx<Diaries>, day: &str) -> ServiceResult {
    for session in Vec::from_iter(cx.sessions().ids()) {
        let diary = Diary { day: day.to_owned(), padding: " ".repeat(PADDING_BYTES) };
        // A turn for each, or they would all be stored together.
        cx.queue_turn(move |cx| {
            *cx.sessions().part_mut::<Diary>(session)? = diary;
            ServiceResult::Ok(())
        });
    }
    Ok(cx.send_letter("aunt", &Postcard)?)
}

pub fn serve() -> ServiceResult {
    let mut kernel = Kernel::builder().service(DataDriver::default()).service(Diaries).boot()?;
    let handle = kernel.handle();
    std::thread::spawn(move || {
        for day in std::io::stdin().lines().map_while(Result::ok) {
            _ = handle.with(move |cx: &mut Cx<Diaries>| spend_a_day(cx, &day).unwrap());
        }
    });
    Ok(kernel.run()?)
}

struct Site {
    home: Home,
    proxy: Proxy,
    postgres: Postgres,
    database: String,
}

impl Site {
    fn new() -> ServiceResult<Self> {
        let postgres = Postgres::start();
        Ok(Self { home: Home::new()?, proxy: Proxy::to(postgres.port), database: postgres.new_database(), postgres })
    }

    fn command(&self, folder: &str) -> ServiceResult<Command> {
        let mut command = self.home.server(folder)?;
        command.env(IS_SERVER, SERVER).env("PLAYKERNEL_DATA_URL", Postgres::url(self.proxy.port, &self.database));
        command.stdin(Stdio::piped());
        Ok(command)
    }

    fn start(&self, folder: &str) -> ServiceResult<Process> {
        let mut server = Process::start(&mut self.command(folder)?)?;
        for _ in 0..PLAYERS {
            server.welcome()?;
        }
        Ok(server)
    }

    fn files(&self) -> Vec<PathBuf> {
        let entries = self.home.0.path().join("game/unsaved-profiles").read_dir().unwrap();
        let files = entries.map(|entry| entry.unwrap().path());
        files.filter(|path| path.extension().is_some_and(|extension| extension != "lock")).collect()
    }

    /// Waits until the server's file has every player's entry for this day, and gives that file.
    fn play_until_on_disk(&self, server: &mut Process, day: &str) -> ServiceResult<(PathBuf, Vec<u8>)> {
        play(server, day)?;
        Ok(wait_for(|| {
            let path = self.files().into_iter().find(|path| path.extension().is_some_and(|it| it == "unsaved"))?;
            let bytes = std::fs::read(&path).ok()?;
            let entries = String::from_utf8_lossy(&bytes).matches(day).count();
            (entries >= PLAYERS).then_some((path, bytes))
        }))
    }

    /// How many diaries are stored with this day, and how many postcards.
    fn stored(&self, day: &str) -> ServiceResult<(usize, usize)> {
        let url = Postgres::url(self.postgres.port, &self.database);
        let admin = Admin::open(&DataSettings { url: url.as_str().into(), ..DataSettings::default() })?;
        let mut diaries = 0;
        for number in 0..PLAYERS {
            let diary = admin.read(format!("p{number}"))?.unwrap_or_default().part::<Diary>()?;
            diaries += usize::from(diary.is_some_and(|diary| diary.day == day));
        }
        Ok((diaries, admin.read("aunt")?.unwrap_or_default().letters.len()))
    }
}

fn play(server: &mut Process, day: &str) -> ServiceResult {
    Ok(writeln!(server.0.stdin.as_mut().ok_or("no input")?, "{day}")?)
}

pub fn kill(mut server: Process) -> ServiceResult {
    server.send(Signal::KILL)?;
    server.0.wait()?;
    Ok(())
}

#[track_caller]
pub fn wait_for<T>(mut find: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = find() {
            return found;
        }
        assert!(began.elapsed() < Duration::from_secs(60), "it never happened");
        std::thread::sleep(Duration::from_millis(20));
    }
}

fn a_kill_loses_nothing_that_a_refusing_or_silent_database_lacked() -> ServiceResult {
    let site = Site::new()?;
    let mut server = site.start("game")?;
    site.proxy.cut();
    site.play_until_on_disk(&mut server, "monday")?;
    let (file, _) = site.play_until_on_disk(&mut server, "tuesday")?;
    kill(server)?;
    // As if the kill had come in the middle of the next write.
    std::fs::write(file.with_extension("partial"), "half")?;
    site.proxy.restore();
    let mut server = site.start("game")?;
    ensure_eq!((site.stored("tuesday")?, site.files().len()), ((PLAYERS, 2), 0));

    site.proxy.silence();
    site.play_until_on_disk(&mut server, "wednesday")?;
    kill(server)?;
    site.proxy.cut();
    site.proxy.restore();
    let _server = site.start("the next release")?;
    ensure_eq!((site.stored("wednesday")?, site.files().len()), ((PLAYERS, 3), 0));

    let error = boot_error(site.command("game")?.env_remove("PLAYKERNEL_DATA_URL"))?;
    ensure!(error.contains("last kept its profiles in PostgreSQL"), "{error}");
    Ok(())
}

fn a_kill_while_the_server_catches_up_loses_nothing() -> ServiceResult {
    let site = Site::new()?;
    let mut server = site.start("game")?;
    site.proxy.cut();
    site.play_until_on_disk(&mut server, "monday")?;
    // The last diary to be saved always fails, so the server cannot catch up in full.
    site.postgres.sql(
        &site.database,
        "CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            IF (SELECT count(*) FROM playkernel_profiles WHERE length(data) > 1000) = 19 THEN
                RAISE 'stalled' USING ERRCODE = 'disk_full';
            END IF;
            RETURN NEW;
        END $$;
        CREATE TRIGGER stall BEFORE UPDATE OF data ON playkernel_profiles FOR EACH ROW EXECUTE FUNCTION stall()",
    );
    site.proxy.restore();
    wait_for(|| site.stored("monday").ok().filter(|&(diaries, _)| diaries > 0));
    kill(server)?;
    ensure!(site.stored("monday")?.0 < PLAYERS);
    site.postgres.sql(&site.database, "DROP FUNCTION stall CASCADE");
    let _server = site.start("game")?;
    ensure_eq!(site.stored("monday")?, (PLAYERS, 1));
    Ok(())
}

fn the_file_goes_once_the_database_has_caught_up_and_an_old_copy_changes_nothing() -> ServiceResult {
    let site = Site::new()?;
    let mut server = site.start("game")?;
    site.proxy.cut();
    let (file, old_copy) = site.play_until_on_disk(&mut server, "monday")?;
    site.proxy.restore();
    wait_for(|| site.files().is_empty().then_some(()));
    ensure_eq!(site.stored("monday")?, (PLAYERS, 1));

    play(&mut server, "tuesday")?;
    wait_for(|| site.stored("tuesday").ok().filter(|&stored| stored == (PLAYERS, 2)));
    kill(server)?;
    std::fs::write(file, old_copy)?;
    let _server = site.start("game")?;
    ensure_eq!((site.stored("tuesday")?, site.files().len()), ((PLAYERS, 2), 0));
    Ok(())
}

fn a_boot_on_a_copy_of_the_database_leaves_the_original_its_changes() -> ServiceResult {
    for folder_of_copy in ["game", "staging"] {
        let site = Site::new()?;
        let mut server = site.start("game")?;
        site.proxy.cut();
        site.play_until_on_disk(&mut server, "monday")?;
        kill(server)?;
        site.postgres.sql("postgres", &format!("CREATE DATABASE copy TEMPLATE {}", site.database));
        let url = Postgres::url(site.postgres.port, "copy");
        let mut on_copy = Process::start(site.command(folder_of_copy)?.env("PLAYKERNEL_DATA_URL", url))?;
        on_copy.welcome()?;
        kill(on_copy)?;
        ensure_eq!(site.stored("monday")?, (0, 0));

        site.proxy.restore();
        let _server = site.start("game")?;
        ensure_eq!((site.stored("monday")?, site.files().len()), ((PLAYERS, 1), 0));
    }
    Ok(())
}

pub fn trials() -> Vec<Trial> {
    crate::trials![
        a_kill_loses_nothing_that_a_refusing_or_silent_database_lacked,
        a_kill_while_the_server_catches_up_loses_nothing,
        the_file_goes_once_the_database_has_caught_up_and_an_old_copy_changes_nothing,
        a_boot_on_a_copy_of_the_database_leaves_the_original_its_changes,
    ]
}
