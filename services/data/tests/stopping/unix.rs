//! The tests, and the server that they start: this program, run again.

use std::io::{BufRead, BufReader, Lines};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use libtest_mimic::{Arguments, Trial};
use playkernel::prelude::*;
use playkernel_data::DataSettings;
use playkernel_data::admin::Admin;
use playkernel_data::prelude::*;
use rustix::process::{Pid, Signal, kill_process};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use tokio::signal::unix::{SignalKind, signal};

pub const IS_SERVER: &str = "STOPPING_TEST_SERVER";

#[derive(Clone, Debug, Default, Serialize, Deserialize, Part)]
#[part("visits")]
struct Visits {
    begun: u32,
    ended: u32,
}

/// Lets one player in, and says so once that is stored. The last change is made as the session ends.
struct Inn;

impl Service for Inn {
    fn needs(needs: &mut Needs) {
        needs.service::<DataDriver>();
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.declare::<Visits>()?;
        cx.after(Duration::ZERO, |cx| {
            cx.start_session("red")?;
            Ok(())
        });
        cx.on_milestone(|cx, loaded: &ProfileLoaded| {
            let visits = cx.sessions().part_mut::<Visits>(loaded.session)?;
            visits.begun += 1;
            let line = format!("{visits:?}");
            Ok(cx.confirm(loaded.session, move |_, _| println!("{line}"))?)
        });
        cx.on(|_, io, end: &SessionEnd| {
            io.sessions.part_mut::<Visits>(end.session)?.ended += 1;
            Ok(())
        });
        cx.subscribe(|cx, _: &playkernel::Draining| {
            if let Some(session) = cx.sessions().of_player("red") {
                cx.end_session(session);
            }
        });
        Ok(())
    }
}

fn serve() -> ServiceResult {
    // A test that had to wait for this would never end.
    let settings = DataSettings { lease: Duration::from_secs(24 * 60 * 60), ..DataSettings::default() };
    Ok(Kernel::builder().section(settings).service(DataDriver::default()).service(Inn).boot()?.run()?)
}

struct Machine {
    folder: TempDir,
    url: String,
}

pub struct Process(pub Child, Lines<BufReader<ChildStdout>>);

impl Machine {
    fn start(&self) -> ServiceResult<Process> {
        let mut command = server_in(self.folder.path())?;
        if !self.url.is_empty() {
            command.env("PLAYKERNEL_DATA_URL", &self.url);
        }
        Process::start(&mut command)
    }

    fn stored(&self) -> ServiceResult<Visits> {
        let file = self.folder.path().join("profiles.sqlite");
        let admin = Admin::open(&DataSettings { file, url: self.url.as_str().into(), ..DataSettings::default() })?;
        Ok(admin.read("red")?.unwrap_or_default().part()?.unwrap_or_default())
    }

    fn files_left(&self) -> ServiceResult<usize> {
        Ok(self.folder.path().join("unsaved-profiles").read_dir()?.count())
    }
}

pub fn server_in(folder: &Path) -> ServiceResult<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.env_clear().env(IS_SERVER, "inn").current_dir(folder).stdout(Stdio::piped());
    Ok(command)
}

impl Process {
    pub fn start(command: &mut Command) -> ServiceResult<Self> {
        let mut child = command.spawn()?;
        let lines = BufReader::new(child.stdout.take().ok_or("no output")?).lines();
        Ok(Self(child, lines))
    }

    /// The next line, which at first is what the player had when they came in.
    pub fn welcome(&mut self) -> ServiceResult<String> {
        Ok(self.1.next().ok_or("it ended")??)
    }

    pub fn send(&self, signal: Signal) -> ServiceResult {
        Ok(kill_process(Pid::from_child(&self.0), signal)?)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

fn every_way_of_stopping_saves(machine: &Machine) -> ServiceResult {
    use Signal as S;
    let ways: [&[S]; 6] = [&[S::TERM], &[S::INT], &[S::HUP], &[S::QUIT], &[S::USR2], &[S::TERM, S::TERM]];
    for (signals, count) in ways.into_iter().zip(1..) {
        let mut server = machine.start()?;
        server.welcome()?;
        for &signal in signals {
            server.send(signal)?;
        }
        ensure!(server.0.wait()?.success(), "after {signals:?}");
        ensure_eq!((machine.stored()?.ended, machine.files_left()?), (count, 0));
    }
    Ok(())
}

fn a_restart_after_a_kill_waits_for_no_lease(machine: &Machine) -> ServiceResult {
    for begun in 1..=3 {
        let mut server = machine.start()?;
        ensure_eq!(server.welcome()?, format!("{:?}", Visits { begun, ended: 0 }));
        ensure_eq!(machine.files_left()?, 1);
    }
    // This one boots while the last is only frozen, and learns of its death later.
    let mut frozen = machine.start()?;
    frozen.welcome()?;
    frozen.send(Signal::STOP)?;
    let mut next = machine.start()?;
    while machine.files_left()? < 2 {
        std::thread::sleep(Duration::from_millis(10));
    }
    drop(frozen);
    ensure_eq!(next.welcome()?, format!("{:?}", Visits { begun: 5, ended: 0 }));
    Ok(())
}

#[cfg(feature = "test-postgres")]
fn a_signal_ends_a_boot_that_waits_for_its_database() -> ServiceResult {
    let proxy = playkernel_testkit::Proxy::to(playkernel_testkit::free_port());
    proxy.cut();
    let machine = Machine { folder: TempDir::new()?, url: playkernel_testkit::Postgres::url(proxy.port, "game") };
    let mut server = machine.start()?;
    while proxy.refusals() == 0 {
        std::thread::sleep(Duration::from_millis(10));
    }
    server.send(Signal::INT)?;
    ensure_eq!(server.0.wait()?.code(), Some(1));
    // Left alone, it would try about a hundred times.
    ensure!(proxy.refusals() < 50);
    Ok(())
}

pub fn main() -> ServiceResult {
    match std::env::var(IS_SERVER).as_deref() {
        #[cfg(feature = "test-postgres")]
        Ok(crate::outage::SERVER) => return crate::outage::serve(),
        Ok(_) => return serve(),
        Err(_) => {}
    }
    // Under `nohup`, the servers would inherit an ignored SIGHUP. A handler is not inherited.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    drop(runtime.block_on(async { signal(SignalKind::hangup()) })?);

    type Case = (&'static str, fn(&Machine) -> ServiceResult);
    let cases: [Case; 2] = [
        ("every_way_of_stopping_saves", every_way_of_stopping_saves),
        ("a_restart_after_a_kill_waits_for_no_lease", a_restart_after_a_kill_waits_for_no_lease),
    ];
    let mut trials = Vec::new();
    for (name, case) in cases {
        trials.push(Trial::test(format!("sqlite::{name}"), move || {
            Ok(case(&Machine { folder: TempDir::new()?, url: String::new() })?)
        }));
        #[cfg(feature = "test-postgres")]
        trials.push(Trial::test(format!("postgres::{name}"), move || {
            let postgres = playkernel_testkit::Postgres::start();
            let database = postgres.new_database();
            case(&Machine {
                folder: TempDir::new()?,
                url: playkernel_testkit::Postgres::url(postgres.port, &database),
            })?;
            let servers: u32 = postgres.sql(&database, "SELECT count(*) FROM playkernel_servers").parse()?;
            if servers > 1 { Err(format!("{servers} servers' rows are left").into()) } else { Ok(()) }
        }));
    }
    #[cfg(feature = "test-postgres")]
    trials.push(Trial::test("a_signal_ends_a_boot_that_waits_for_its_database", || {
        Ok(a_signal_ends_a_boot_that_waits_for_its_database()?)
    }));
    #[cfg(feature = "test-postgres")]
    trials.extend(crate::outage::trials());
    trials.extend(crate::folders::trials());
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}
