//! A database, and servers on it that a test ticks by hand. One that is not ticked is as good as paused.

use std::cell::RefCell;
use std::path::PathBuf;
use std::rc::Rc;
pub use std::time::Duration;
use std::time::Instant;

use playkernel::KernelBuilder;
pub use playkernel::prelude::*;
pub use playkernel_data::prelude::*;
pub use playkernel_data::{DataError, DataSettings, MemoryStore, admin::Admin};
pub use serde::{Deserialize, Serialize};
use tempfile::TempDir;

#[derive(Clone, Debug, Default, Serialize, Deserialize, Part)]
#[part("wallet")]
pub struct Wallet {
    pub gold: u64,
}

#[derive(Clone, Default, Serialize, Deserialize, Part)]
#[part("diary")]
pub struct Diary(pub String);

#[derive(Serialize, Deserialize, Letter)]
#[letter("gift")]
pub struct Gift(pub u64);

#[derive(Clone)]
pub enum Backend {
    Memory,
    Sqlite,
    #[cfg(feature = "test-postgres")]
    Postgres(std::sync::Arc<std::sync::OnceLock<playkernel_testkit::Postgres>>),
}

pub struct World {
    pub backend: Backend,
    memory: MemoryStore,
    pub settings: DataSettings,
    #[cfg_attr(not(feature = "test-postgres"), expect(dead_code, reason = "it is PostgreSQL's"))]
    pub database: String,
    pub folder: TempDir,
}

impl World {
    pub fn new(backend: Backend) -> Self {
        let folder = TempDir::new().unwrap();
        let file = folder.path().join("profiles");
        let unsaved_folder = folder.path().join("unsaved");
        let (database, url) = match &backend {
            #[cfg(feature = "test-postgres")]
            Backend::Postgres(server) => {
                let server = server.get_or_init(playkernel_testkit::Postgres::start);
                let database = server.new_database();
                (database.clone(), playkernel_testkit::Postgres::url(server.port, &database))
            }
            _ => (String::new(), String::new()),
        };
        let settings = DataSettings { file, unsaved_folder, url: url.as_str().into(), ..DataSettings::default() };
        Self { backend, memory: MemoryStore::default(), settings, database, folder }
    }

    /// A server with wallets and gifts.
    pub fn boot(&self) -> ServiceResult<Server> {
        self.boot_with(self.settings.clone(), bank)
    }

    /// One whose lease runs out a second after it was last ticked.
    pub fn boot_frail(&self) -> ServiceResult<Server> {
        self.boot_with(
            DataSettings { lease: Duration::from_secs(1), shutdown_patience: Duration::ZERO, ..self.settings.clone() },
            bank,
        )
    }

    pub fn boot_with(
        &self,
        settings: DataSettings,
        declare: fn(&mut Cx<Game>) -> ServiceResult,
    ) -> ServiceResult<Server> {
        self.boot_from(Kernel::builder().section(settings), declare)
    }

    pub fn boot_from(
        &self,
        builder: KernelBuilder,
        declare: fn(&mut Cx<Game>) -> ServiceResult,
    ) -> ServiceResult<Server> {
        let driver = self.driver();
        let game = Game { declare, ends: Vec::new(), faults: Vec::new(), news: Vec::new() };
        let builder = builder.environment(Vec::<(&str, &str)>::new());
        Ok(Server { kernel: builder.service(game).service(driver).boot()?, started: Instant::now() })
    }

    pub fn driver(&self) -> DataDriver {
        if let Backend::Memory = self.backend { DataDriver::sharing(&self.memory) } else { DataDriver::default() }
    }

    /// What a fresh server finds.
    pub fn gold(&self, player: &str) -> ServiceResult<u64> {
        let mut server = self.boot()?;
        let session = server.join(player)?;
        server.gold(session)
    }

    /// What is stored, without taking the profile.
    pub fn stored_gold(&self, player: &str) -> ServiceResult<Option<u64>> {
        Ok(Admin::open(&self.settings)?.read(player)?.unwrap_or_default().part::<Wallet>()?.map(|wallet| wallet.gold))
    }

    pub fn sql(&self, sql: &str) -> ServiceResult {
        match &self.backend {
            #[cfg(feature = "test-postgres")]
            Backend::Postgres(server) => _ = server.wait().sql(&self.database, sql),
            _ => rusqlite::Connection::open(&self.settings.file)?.execute_batch(sql)?,
        }
        Ok(())
    }

    /// The one number that a query gives.
    pub fn number(&self, sql: &str) -> ServiceResult<i64> {
        match &self.backend {
            #[cfg(feature = "test-postgres")]
            Backend::Postgres(server) => Ok(server.wait().sql(&self.database, sql).parse()?),
            _ => Ok(rusqlite::Connection::open(&self.settings.file)?.query_one(sql, [], |row| row.get(0))?),
        }
    }

    /// Runs whichever statement is for this store.
    pub fn either(&self, sqlite: &str, postgres: &str) -> ServiceResult {
        self.sql(if let Backend::Sqlite = self.backend { sqlite } else { postgres })
    }

    /// Makes the database refuse each such `event` for a player, such as `UPDATE OF data ON playkernel_profiles`.
    pub fn refuse(&self, event: &str, player: &str) -> ServiceResult {
        let trigger = format!("CREATE TRIGGER refuse BEFORE {event} FOR EACH ROW WHEN (NEW.player LIKE '{player}')");
        self.either(
            &format!("{trigger} BEGIN SELECT RAISE(ABORT, 'not this one'); END"),
            &format!(
                "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''not this one''; END';
                {trigger} EXECUTE FUNCTION refuse()"
            ),
        )
    }

    pub fn stop_refusing(&self) -> ServiceResult {
        self.either("DROP TRIGGER refuse", "DROP FUNCTION refuse CASCADE")
    }

    /// Moves the end of every lease.
    pub fn shift_leases(&self, seconds: i64) -> ServiceResult {
        let update = "UPDATE playkernel_servers SET expires = expires +";
        self.either(&format!("{update} {seconds}"), &format!("{update} interval '{seconds} seconds'"))
    }

    /// The file that a shutdown has left, once its server has let go of it.
    pub fn unsaved_file(&self) -> ServiceResult<PathBuf> {
        let files = self.settings.unsaved_folder.read_dir()?.flatten().map(|entry| entry.path());
        let mut files = files.filter(|path| path.extension().is_some_and(|extension| extension == "unsaved"));
        let file = files.next().ok_or("no file was left")?;
        std::fs::File::open(&file)?.lock()?;
        Ok(file)
    }

    /// Makes each save fail, or work again.
    pub fn break_saves(&self, broken: bool) -> ServiceResult {
        let (from, to) = if broken { ("batch", "broken") } else { ("broken", "batch") };
        self.sql(&format!("ALTER TABLE playkernel_servers RENAME COLUMN {from} TO {to}"))
    }
}

pub struct Game {
    declare: fn(&mut Cx<Game>) -> ServiceResult,
    pub ends: Vec<String>,
    pub faults: Vec<String>,
    pub news: Vec<String>,
}

impl Service for Game {
    fn needs(needs: &mut Needs) {
        needs.service::<DataDriver>();
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.on(|game, _, end: &SessionEnd| game.ends.push(format!("{}: {:?}", end.player, end.reason)));
        cx.on(|game, _, fault: &Fault| game.faults.push(fault.message.clone()));
        cx.on_named("Data.*", |game, _, event| game.news.push(event.topic().to_owned()))?;
        (cx.declare)(cx)
    }
}

pub fn bank(cx: &mut Cx<Game>) -> ServiceResult {
    cx.declare::<Wallet>()?;
    Ok(cx.on_letter(|_, transaction, _, mail: Mail<Gift>| {
        transaction.part::<Wallet>(mail.session)?.gold += mail.letter.0;
        Ok(())
    })?)
}

pub fn bank_and_diary(cx: &mut Cx<Game>) -> ServiceResult {
    cx.declare::<Diary>()?;
    bank(cx)
}

pub type Answer = Rc<RefCell<Option<Result<(), DataError>>>>;

pub struct Server {
    pub kernel: Kernel,
    started: Instant,
}

/// Ticks servers until a condition holds.
#[track_caller]
pub fn until<const N: usize>(mut servers: [&mut Server; N], mut holds: impl FnMut(&mut [&mut Server; N]) -> bool) {
    let began = Instant::now();
    while !holds(&mut servers) {
        assert!(began.elapsed() < Duration::from_secs(60), "it never happened");
        for server in &mut servers {
            server.kernel.wait_for_work(Duration::from_millis(5));
            server.kernel.tick(server.started.elapsed());
        }
    }
}

impl Server {
    #[track_caller]
    pub fn until(&mut self, mut holds: impl FnMut(&mut Self) -> bool) {
        until([self], |[server]| holds(server));
    }

    pub fn game(&self) -> &Game {
        self.kernel.service().unwrap()
    }

    pub fn act<R>(&mut self, work: impl FnOnce(&mut Cx<Game>) -> R) -> R {
        self.kernel.with(work).unwrap()
    }

    pub fn is_loaded(&mut self, session: SessionId) -> bool {
        self.kernel.sessions().milestone::<ProfileLoaded>(session).is_some()
    }

    /// Fails with the faults, if the session ends instead of loading.
    pub fn join(&mut self, player: &str) -> ServiceResult<SessionId> {
        let session = self.kernel.start_session(player)?;
        self.until(|server| server.is_loaded(session) || !server.kernel.sessions().contains(session));
        if self.is_loaded(session) { Ok(session) } else { Err(self.game().faults.join(", ").into()) }
    }

    /// Joins players all at once.
    pub fn join_many(&mut self, prefix: &str, count: usize) -> ServiceResult<Vec<SessionId>> {
        let sessions = self.start_many(prefix, count)?;
        self.until(|server| sessions.iter().all(|&session| server.is_loaded(session)));
        Ok(sessions)
    }

    pub fn start_many(&mut self, prefix: &str, count: usize) -> ServiceResult<Vec<SessionId>> {
        let sessions = (0..count).map(|number| self.kernel.start_session(format!("{prefix}{number}")));
        Ok(sessions.collect::<Result<_, _>>()?)
    }

    pub fn metric(&self, name: &str) -> f64 {
        self.kernel.monitor().metric(name).unwrap()
    }

    pub fn has_fault(&self, part: &str) -> bool {
        self.game().faults.iter().any(|fault| fault.contains(part))
    }

    pub fn gold(&mut self, session: SessionId) -> ServiceResult<u64> {
        Ok(self.kernel.sessions().part::<Wallet>(session)?.gold)
    }

    pub fn set_gold(&mut self, session: SessionId, gold: u64) -> ServiceResult {
        self.kernel.sessions().part_mut::<Wallet>(session)?.gold = gold;
        Ok(())
    }

    pub fn pay(&mut self, from: SessionId, to: SessionId, gold: u64) -> ServiceResult {
        self.kernel.sessions().transact(|transaction| {
            transaction.part::<Wallet>(to)?.gold += gold;
            let payer = transaction.part::<Wallet>(from)?;
            payer.gold = payer.gold.checked_sub(gold).ok_or("too poor")?;
            Ok(())
        })
    }

    /// Asks for a confirmation: of one session, or of everything.
    pub fn ask_to_confirm(&mut self, session: Option<SessionId>) -> Result<Answer, DataError> {
        let answer = Answer::default();
        let slot = answer.clone();
        let then = move |_: &mut Cx<Game>, result| _ = slot.replace(Some(result));
        self.act(|cx| match session {
            Some(session) => cx.confirm(session, then),
            None => cx.confirm_all(then),
        })?;
        Ok(answer)
    }

    pub fn confirm(&mut self, session: impl Into<Option<SessionId>>) -> Result<(), DataError> {
        let answer = self.ask_to_confirm(session.into())?;
        self.until(|_| answer.borrow().is_some());
        answer.take().unwrap()
    }

    /// Joins players with 100 gold each, stored.
    pub fn join_rich<const N: usize>(&mut self, players: [&str; N]) -> ServiceResult<[SessionId; N]> {
        let sessions = players.map(|player| self.join(player).unwrap());
        for session in sessions {
            self.set_gold(session, 100)?;
        }
        self.confirm(None)?;
        Ok(sessions)
    }

    /// Stops as if killed: nothing more is written, and the lease stays.
    pub fn crash(self) {
        std::mem::forget(self);
    }
}
