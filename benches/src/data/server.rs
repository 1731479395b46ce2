//! A server with 2 KB profiles, on a fresh database.

use std::sync::mpsc;
use std::time::{Duration, Instant, SystemTime};

use playkernel::KernelBuilder;
use playkernel::prelude::*;
use playkernel_data::admin::Admin;
use playkernel_data::prelude::*;
use playkernel_data::{DataSettings, Record};
use playkernel_testkit::Postgres;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

/// When it is full, it takes about 2 KB.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Bag {
    pub changes: u64,
    changed_at: Option<SystemTime>,
    items: Vec<Item>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Item {
    id: u64,
    name: String,
    count: u16,
}

impl Bag {
    pub fn full(random: &mut fastrand::Rng) -> Self {
        let item = |_| Item {
            id: random.u64(..),
            name: (0..20).map(|_| random.alphabetic()).collect(),
            count: random.u16(256..),
        };
        Self { items: (0..41).map(item).collect(), ..Self::default() }
    }

    /// Repeats its items until it takes about this many bytes.
    pub fn grow_to(&mut self, bytes: usize) {
        let count = self.items.len() * bytes / 2048;
        self.items = self.items.iter().cycle().take(count).cloned().collect();
    }
}

impl Part for Bag {
    const NAME: &'static str = "bag";
}

impl Record for Bag {
    const NAME: &'static str = "bag";
}

pub struct Database {
    pub settings: DataSettings,
    postgres: Option<Postgres>,
    _folder: TempDir,
}

impl Database {
    pub fn sqlite() -> Self {
        let folder = TempDir::new().unwrap();
        let file = folder.path().join("profiles");
        let unsaved_folder = folder.path().join("unsaved");
        Self {
            settings: DataSettings { file, unsaved_folder, ..DataSettings::default() },
            postgres: None,
            _folder: folder,
        }
    }

    pub fn postgres() -> Self {
        let postgres = Postgres::start();
        let mut database = Self::sqlite();
        database.settings.url = Postgres::url(postgres.port, &postgres.new_database()).as_str().into();
        Self { postgres: Some(postgres), ..database }
    }

    /// PostgreSQL's port.
    pub fn port(&self) -> u16 {
        self.postgres.as_ref().expect("it is PostgreSQL").port
    }

    /// Checks, through another connection, that a spread of the server's profiles is stored as it has them.
    pub fn check(&self, server: &mut Server) {
        let admin = Admin::open(&self.settings).unwrap();
        for player in (0..server.sessions.len()).step_by(101) {
            let record = admin.read(format!("p{player}")).unwrap().unwrap();
            assert!((2000..2100).contains(&record.parts["bag"].1.len()), "{}", record.parts["bag"].1.len());
            assert_eq!(record.part::<Bag>().unwrap().unwrap().changes, server.bag(player).changes);
        }
    }

    /// Polls a few profiles from another thread. The result gives the longest that a change took to show.
    pub fn watch(&self) -> impl FnOnce() -> Duration + use<> {
        let settings = self.settings.clone();
        let (stop, stopped) = mpsc::channel::<()>();
        let watcher = std::thread::spawn(move || {
            let admin = Admin::open(&settings).unwrap();
            let mut seen = [1; 3];
            let mut longest = Duration::ZERO;
            while stopped.recv_timeout(Duration::from_millis(20)) == Err(mpsc::RecvTimeoutError::Timeout) {
                for (seen, player) in seen.iter_mut().zip(["p0", "p4999", "p9999"]) {
                    let bag: Bag = admin.read(player).unwrap().unwrap().part().unwrap().unwrap();
                    // Each changes once a second, so a skipped count means that an older change waited longer.
                    if let Some(skipped) = bag.changes.checked_sub(*seen + 1) {
                        let waited = bag.changed_at.unwrap().elapsed().unwrap() + Duration::from_secs(skipped);
                        longest = longest.max(waited);
                    }
                    *seen = bag.changes;
                }
            }
            if seen.iter().all(|&changes| changes > 5) { longest } else { Duration::MAX }
        });
        move || {
            drop(stop);
            watcher.join().unwrap()
        }
    }
}

#[derive(Default)]
pub struct Game {
    loaded: usize,
    saved: bool,
}

impl Service for Game {
    fn needs(needs: &mut Needs) {
        needs.service::<DataDriver>();
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.on(|game, _, _: &ProfileLoaded| game.loaded += 1);
        Ok(cx.declare::<Bag>()?)
    }
}

pub struct Server {
    pub kernel: Kernel,
    pub sessions: Vec<SessionId>,
    began: Instant,
}

impl Server {
    pub fn boot(settings: DataSettings) -> Self {
        Self::boot_with(Kernel::builder(), settings)
    }

    /// Boots with the builder's services too.
    pub fn boot_with(builder: KernelBuilder, settings: DataSettings) -> Self {
        let builder = builder.section(settings).environment(Vec::<(&str, &str)>::new());
        let kernel = builder.service(DataDriver::default()).service(Game::default()).boot().unwrap();
        Self { kernel, sessions: Vec::new(), began: Instant::now() }
    }

    /// Each player has a full bag, stored.
    pub fn with_players(database: &Database, count: usize) -> Self {
        let mut server = Self::boot(database.settings.clone());
        let mut random = fastrand::Rng::with_seed(1);
        server.join(0..count);
        for player in 0..count {
            *server.bag(player) = Bag::full(&mut random);
            server.change(player);
        }
        server.save_all();
        server
    }

    pub fn bag(&mut self, player: usize) -> &mut Bag {
        self.kernel.sessions().part_mut(self.sessions[player]).unwrap()
    }

    pub fn change(&mut self, player: usize) {
        let bag = self.bag(player);
        bag.changes += 1;
        bag.changed_at = Some(SystemTime::now());
    }

    pub fn tick(&mut self) {
        self.kernel.tick(self.began.elapsed());
    }

    pub fn wait_and_tick(&mut self) {
        self.kernel.wait_for_work(Duration::from_millis(8));
        self.tick();
    }

    fn until(&mut self, holds: impl Fn(&Game) -> bool) {
        while !holds(self.kernel.service().unwrap()) {
            assert_eq!(self.kernel.fault_count(), 0);
            self.wait_and_tick();
        }
    }

    pub fn join(&mut self, players: impl IntoIterator<Item = usize>) {
        let mut wanted = self.kernel.service::<Game>().unwrap().loaded;
        for player in players {
            self.sessions.push(self.kernel.start_session(format!("p{player}")).unwrap());
            wanted += 1;
        }
        self.until(|game| game.loaded == wanted);
    }

    pub fn save_all(&mut self) {
        self.kernel.with(|cx: &mut Cx<Game>| {
            cx.saved = false;
            cx.confirm_all(|cx, result| cx.saved = result.is_ok()).unwrap();
        });
        self.until(|game| game.saved);
    }
}
