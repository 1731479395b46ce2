//! The servers with all that they need, and what is done to them.

use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::{Duration, Instant};

use playkernel_testkit::{Arenas, Proxy, free_port};

use crate::server::Server;

const STALL: Duration = Duration::from_secs(5);
/// After each trouble, there is calm for so many samples, a second apart.
const SAMPLES: u32 = 10;

#[derive(Clone, Copy, Debug)]
enum Trouble {
    DatabaseCrash,
    BrokerRestart,
    /// The players' links hold everything back, and then deliver it.
    Stall,
    /// The players' links swallow everything, and then break.
    DeadLinks,
    /// A server's process stands still.
    Pause,
}

const TROUBLES: [Trouble; 5] =
    [Trouble::DatabaseCrash, Trouble::BrokerRestart, Trouble::Stall, Trouble::DeadLinks, Trouble::Pause];

pub struct Stage {
    program: PathBuf,
    folder: PathBuf,
    servers: [Server; 2],
    /// Those that the deploy has replaced.
    retired: Vec<Server>,
    /// Players reach each server through its link, unless matchmaking has sent them there.
    links: [Proxy; 2],
    shared: Arenas,
    troubles: usize,
    pub last_trouble_ended: Instant,
}

impl Stage {
    pub fn new(program: &Path, folder: &Path) -> Self {
        let shared = Arenas::new(program, [free_port(), free_port()]);
        Self {
            program: program.to_owned(),
            folder: folder.to_owned(),
            servers: [0, 1].map(|number| Server::start(shared.command(number), folder, format!("old-{number}"))),
            retired: Vec::new(),
            links: shared.ports.map(Proxy::to),
            shared,
            troubles: 0,
            last_trouble_ended: Instant::now(),
        }
    }

    pub fn urls(&self) -> [String; 2] {
        self.links.each_ref().map(|link| format!("ws://127.0.0.1:{}/ws", link.port))
    }

    /// The deploy comes early and only once, since a new process would hide a leak.
    pub fn make_trouble_until(&mut self, end: Instant) {
        self.stay_calm();
        self.make_next_trouble();
        self.make_next_trouble();
        self.deploy();
        // Even the shortest run has each trouble.
        while self.troubles < TROUBLES.len() || Instant::now() + STALL + Duration::from_secs(SAMPLES.into()) < end {
            self.make_next_trouble();
        }
    }

    fn make_next_trouble(&mut self) {
        let trouble = TROUBLES[self.troubles % TROUBLES.len()];
        self.troubles += 1;
        println!("{trouble:?}");
        match trouble {
            Trouble::DatabaseCrash => self.shared.database.crash_and_restart(),
            Trouble::BrokerRestart => self.shared.broker.restart(),
            Trouble::Stall => self.stall(|link| link.delay(2 * STALL), |link| link.delay(Duration::ZERO)),
            Trouble::DeadLinks => self.stall(Proxy::silence, Proxy::restore),
            Trouble::Pause => {
                let server = &self.servers[self.troubles % 2];
                server.signal("STOP");
                sleep(STALL);
                server.signal("CONT");
            }
        }
        self.last_trouble_ended = Instant::now();
        self.stay_calm();
    }

    fn stall(&self, begin: fn(&Proxy), end: fn(&Proxy)) {
        for link in &self.links {
            begin(link);
        }
        sleep(STALL);
        for link in &self.links {
            end(link);
        }
    }

    fn stay_calm(&mut self) {
        for _ in 0..SAMPLES {
            sleep(Duration::from_secs(1));
            for server in &mut self.servers {
                server.take_sample();
            }
        }
    }

    /// Drains and replaces each server in turn.
    fn deploy(&mut self) {
        for (number, server) in self.servers.iter_mut().enumerate() {
            let began = Instant::now();
            server.stop("USR2");
            println!("Server {number} drained in {:.0?}", began.elapsed());
            let new = Server::start(self.shared.command(number), &self.folder, format!("new-{number}"));
            self.retired.push(std::mem::replace(server, new));
        }
    }

    /// Stops the servers, and says whether they stayed flat, had no fault, and replay as they ran.
    pub fn finish(mut self) -> bool {
        println!("{} troubles, and a rolling deploy", self.troubles);
        let mut passed = true;
        for server in &mut self.servers {
            passed &= server.report_growth();
            server.stop("TERM");
        }
        for server in self.retired.iter().chain(&self.servers) {
            passed &= server.report_replay(&self.program);
        }
        passed
    }
}
