//! The database, behind the few operations that the driver needs. Each is safe to repeat after an unknown outcome.
//!
//! A server has one lease, which it renews on the database's clock. A profile names its owner's lease, and has a
//! token that goes up whenever it changes hands. A write must match both.

#[cfg(feature = "postgres")]
mod postgres;
mod sqlite;
mod types;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use playkernel::PlayerId;

pub(crate) use types::*;

use crate::batch::Batch;
use crate::entry::{Change, Entry};
use crate::format::{Envelope, FORMAT};
use crate::{DataSettings, StoreError};

/// Profiles in memory, for tests. Clones share them, so a test can reboot, or run two servers.
#[derive(Clone, Default)]
pub struct MemoryStore(sqlite::Sqlite);

impl From<MemoryStore> for Store {
    fn from(memory: MemoryStore) -> Self {
        Self::Sqlite(memory.0)
    }
}

#[derive(Clone)]
pub(crate) enum Store {
    Sqlite(sqlite::Sqlite),
    #[cfg(feature = "postgres")]
    Postgres(postgres::Postgres),
}

/// Gives each operation one signature, and sends it to the module of the store in use.
///
/// Operations that are awaited together run in the order of their first poll. On PostgreSQL they share a round trip.
macro_rules! operations {
    ($($(#[$doc:meta])* fn $name:ident($($argument:ident: $type:ty),*) -> $output:ty;)*) => {
        impl Store {$(
            $(#[$doc])*
            pub(crate) async fn $name(&self, $($argument: $type),*) -> StoreResult<$output> {
                match self {
                    Self::Sqlite(store) => store.run(move |connection| sqlite::$name(connection, $($argument),*)).await,
                    #[cfg(feature = "postgres")]
                    Self::Postgres(store) => postgres::$name(&*store.connection().await?, $($argument),*).await,
                }
            }
        )*}
    };
}

operations! {
    /// Makes the tables, unless they are there. Gives the format, and the database's own random id.
    fn install(id: i64, opener: Opener) -> (i64, i64);
    /// Fails unless a server could store every profile and letter here.
    fn check_fitness() -> ();

    /// Takes out or extends a server's lease. Returns whether it still had one.
    fn renew(server: ServerId, lease: Duration) -> bool;
    /// Ends a lease, and forgets the server.
    fn resign(server: ServerId) -> ();
    /// Ends a lease, and keeps the number of its last batch. With `if_expires`, one that was renewed is left alone.
    fn revoke(server: ServerId, if_expires: Option<f64>) -> ();
    /// Deletes the requests to silent servers, and the servers that have been silent for `SERVER_RETENTION`.
    fn sweep() -> ();
    /// Takes the requests that other servers have left for this one's profiles.
    fn requests(server: ServerId) -> Vec<Request>;
    /// Those of `tenures` that are over.
    fn lost(server: ServerId, tenures: Vec<Tenure>) -> Vec<Tenure>;
    /// Frees profiles and records. The row of a record that does not exist is deleted.
    fn release(server: ServerId, tenures: Vec<Tenure>) -> ();

    /// Takes the profiles that are free, and asks for the rest. One that is left out was not reached.
    fn load(query: LoadQuery, wanted: Vec<Wanted>) -> Vec<(PlayerId, Claim)>;
    /// The letters that wait for some players, oldest first.
    fn letters(query: Arc<LetterQuery>, players: Vec<PlayerId>) -> Vec<(i64, Envelope)>;

    /// Stores a batch whole, or not at all.
    fn commit(server: ServerId, batch: Arc<Batch>) -> Fenced;
    /// Writes a batch and rolls it back, to see whether the database refuses it.
    fn rehearse(server: ServerId, batch: Batch) -> ();
    /// The number of the server's last stored batch, once any attempt that is under way has ended.
    fn last_batch(server: ServerId) -> i64;

    /// A page of the players with anything stored.
    fn players(after: String, limit: i64) -> Vec<PlayerId>;
    /// A profile, whoever owns it.
    fn read(player: PlayerId) -> Option<Vec<u8>>;
    /// The ids and sizes of some rows, in order. A record that does not exist is left out.
    fn find(range: Range) -> Vec<(PlayerId, usize)>;

    /// Which saves have been committed by now, and those of `lists` that have changed since an earlier mark.
    fn mark(lists: Vec<String>, since: Mark) -> (Mark, Vec<String>);
    /// A page of a list.
    fn entries(query: EntryQuery, limit: usize) -> Vec<Change>;
    /// Readdresses to these players the letters for the accounts that are linked to them.
    fn forward_letters(players: Vec<PlayerId>) -> ();
    /// Deletes some of the keys, removed entries and lists that have had their time.
    fn expire(expired: Expired) -> ();

    /// The name of each list that has entries, in order.
    fn lists() -> Vec<String>;
    /// A player's entries, and the links to them, each with its list.
    fn entries_of(player: PlayerId) -> Vec<(String, Entry)>;
    /// Deletes all that is stored for some players and records, except their bans.
    fn erase(ids: Vec<PlayerId>) -> ();
    /// A page of the guests who have been away for `absence`, and are not linked to an account.
    fn absent_guests(absence: Absence, after: String, limit: i64) -> Vec<PlayerId>;
    /// Deletes those of `guests` who are still absent, except their bans, and counts them.
    fn prune(guests: Vec<PlayerId>, absence: Absence) -> usize;
}

/// Gives an operation a form that takes many arguments, each of which has a result of its own.
///
/// On SQLite they share one change of thread, which costs far more than a read.
macro_rules! for_many {
    ($(fn $name:ident = $one:ident($type:ty) -> $output:ty;)*) => {
        impl Store {$(
            pub(crate) async fn $name(&self, arguments: Vec<$type>) -> StoreResult<Vec<StoreResult<$output>>> {
                let arguments = arguments.into_iter();
                match self {
                    Self::Sqlite(_) if arguments.len() == 0 => Ok(Vec::new()),
                    Self::Sqlite(store) => {
                        store.run(|connection| Ok(arguments.map(|it| sqlite::$one(connection, it)).collect())).await
                    }
                    #[cfg(feature = "postgres")]
                    Self::Postgres(_) => Ok(futures_util::future::join_all(arguments.map(|it| self.$one(it))).await),
                }
            }
        )*}
    };
}

for_many! {
    fn find_each = find(Range) -> Vec<(PlayerId, usize)>;
    fn read_each = read(PlayerId) -> Option<Vec<u8>>;
}

impl Store {
    /// Connects to nothing yet.
    pub(crate) fn new(settings: &DataSettings) -> StoreResult<Self> {
        match settings.url.reveal() {
            None => Ok(Self::Sqlite(sqlite::Sqlite::file(settings.file.clone()))),
            #[cfg(feature = "postgres")]
            Some(url) => Ok(Self::Postgres(postgres::Postgres::new(url, settings)?)),
            #[cfg(not(feature = "postgres"))]
            Some(_) => Err(StoreError::Postgres(
                "a `url` is set, but this was built without the `postgres` feature; turn that on".into(),
            )),
        }
    }

    /// Readies the database, and gives its id.
    pub(crate) async fn open(&self, opener: Opener) -> StoreResult<i64> {
        let proposed = new_id();
        let (format, id) = self.install(proposed, opener).await?;
        if !(1..=FORMAT).contains(&format) {
            return Err(StoreError::Format { found: format, known: FORMAT });
        }
        // A mistyped path looks just like a first boot.
        if id == proposed
            && let Some(place) = self.place()
        {
            playkernel::log::info(format_args!("made a new, empty profile database in {place}"));
        }
        Ok(id)
    }

    /// The database's address, with no secret in it. One in memory has none.
    pub(crate) fn place(&self) -> Option<String> {
        match self {
            Self::Sqlite(store) => store.path().map(|path| path.display().to_string()),
            #[cfg(feature = "postgres")]
            Self::Postgres(store) => Some(store.place()),
        }
    }

    /// Connects, so that operations awaited together do not each try in turn.
    pub(crate) async fn connect(&self) -> StoreResult<()> {
        #[cfg(feature = "postgres")]
        if let Self::Postgres(store) = self {
            store.connection().await?;
        }
        Ok(())
    }

    /// Runs long work off the async threads, or at once for the store in memory, which never waits.
    pub(crate) async fn compute<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> T {
        match self {
            Self::Sqlite(store) if store.is_in_memory() => work(),
            _ => playkernel::blocking(work).await,
        }
    }

    /// The same database, clear of any transaction that a cancelled operation has left open.
    pub(crate) fn reconnected(&self) -> Self {
        match self {
            Self::Sqlite(_) => self.clone(),
            #[cfg(feature = "postgres")]
            Self::Postgres(store) => Self::Postgres(store.reconnected()),
        }
    }

    /// Copies the whole database, as of one moment, to a new file.
    pub(crate) async fn back_up(&self, to: &Path) -> StoreResult<()> {
        match self {
            Self::Sqlite(store) => {
                let to = to.to_owned();
                store.run(move |connection| sqlite::back_up(connection, &to)).await
            }
            #[cfg(feature = "postgres")]
            Self::Postgres(_) => Err(StoreError::Postgres("use `pg_dump` to back it up".into())),
        }
    }
}

/// A new database must not begin with the bans, links and scores of one that was dropped.
fn leftover_tables() -> StoreError {
    StoreError::Unfit {
        problem: "`playkernel_entries` is there, but `playkernel_meta` is not".into(),
        mend: "restore a backup or, to begin afresh, drop every table whose name begins with `playkernel_`",
    }
}

pub(crate) fn new_id() -> i64 {
    // From the system's randomness, so that no game's seed can make two servers alike.
    (std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), std::process::id()) >> 1) as i64
}
