//! The database, behind the few operations that the driver needs. Each is safe to repeat after an unknown outcome.
//!
//! A server has one lease, which it renews on the database's clock. A profile names its owner's lease, and has a
//! token that goes up whenever it changes hands. A write must match both.

#[cfg(feature = "postgres")]
mod connection;
#[cfg(feature = "postgres")]
mod postgres;
mod sqlite;

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::time::Duration;

use playkernel::PlayerId;

pub use sqlite::MemoryStore;

use crate::batch::Batch;
use crate::format::{Envelope, FORMAT};
use crate::{DataSettings, StoreError};

pub(crate) type StoreResult<T> = Result<T, StoreError>;

/// One run of one server. It is random.
pub(crate) type ServerId = i64;

/// A player, and the token of one tenure of their profile.
pub(crate) type Tenure = (PlayerId, i64);

/// The players whose profiles a batch may no longer write. Unless this is empty, nothing was written.
pub(crate) type Fenced = BTreeSet<PlayerId>;

#[derive(Clone)]
pub(crate) enum Store {
    Sqlite(sqlite::Sqlite),
    #[cfg(feature = "postgres")]
    Postgres(connection::Postgres),
}

/// Gives each operation one signature, and sends it to the module of the store in use.
macro_rules! operations {
    ($($(#[$doc:meta])* fn $name:ident($($argument:ident: $type:ty),*) -> $output:ty;)*) => {
        impl Store {$(
            $(#[$doc])*
            pub(crate) async fn $name(&self, $($argument: $type),*) -> StoreResult<$output> {
                match self {
                    Self::Sqlite(store) => store.run(move |connection| sqlite::$name(connection, $($argument),*)).await,
                    #[cfg(feature = "postgres")]
                    Self::Postgres(store) => {
                        let mut link = store.link().await?;
                        let output = postgres::$name(&mut link, $($argument),*).await?;
                        store.keep(link);
                        Ok(output)
                    }
                }
            }
        )*}
    };
}

operations! {
    /// Makes the tables, unless they are there. Gives the format, and the database's own random id.
    fn install(id: i64) -> (i64, i64);
    /// Takes out or extends a server's lease.
    fn renew(server: ServerId, lease: Duration) -> ();
    /// Ends a server's lease, and so frees all its profiles.
    fn resign(server: ServerId) -> ();
    /// Takes the profiles that are free, or with `from_expired` also a silent server's, and asks for the rest.
    fn acquire(server: ServerId, players: Vec<PlayerId>, from_expired: bool) -> Vec<(Tenure, Vec<u8>)>;
    /// Frees profiles.
    fn release(server: ServerId, tenures: Vec<Tenure>) -> ();
    /// Stores a batch whole, or not at all.
    fn commit(server: ServerId, batch: Arc<Batch>) -> Fenced;
    /// Takes the requests that other servers have left for this one's profiles.
    fn requests(server: ServerId) -> Vec<Tenure>;
    /// The letters that wait for some players, oldest first: those of `kinds`, or all.
    fn letters(players: Vec<PlayerId>, kinds: Option<Vec<String>>, skip: HashSet<i64>, limit: i64) -> Vec<(i64, Envelope)>;
    /// A page of the players with anything stored.
    fn players(after: String, limit: i64) -> Vec<PlayerId>;
    /// A profile, whoever owns it.
    fn read(player: PlayerId) -> Option<Vec<u8>>;
    /// Deletes all that is stored for a player.
    fn erase(player: PlayerId) -> ();
}

impl Store {
    /// Connects to nothing yet.
    pub(crate) fn new(settings: &DataSettings) -> StoreResult<Self> {
        match settings.url.reveal() {
            None => Ok(Self::Sqlite(sqlite::Sqlite::file(settings.file.clone()))),
            #[cfg(feature = "postgres")]
            Some(url) => Ok(Self::Postgres(connection::Postgres::new(url, settings)?)),
            #[cfg(not(feature = "postgres"))]
            Some(_) => Err(StoreError::Postgres(
                "a `url` is set, but this was built without the `postgres` feature; turn that on".into(),
            )),
        }
    }

    /// Readies the database, and gives its id.
    pub(crate) async fn open(&self) -> StoreResult<i64> {
        match self.install(new_id()).await? {
            (FORMAT, id) => Ok(id),
            (found, _) => Err(StoreError::Format { found, known: FORMAT }),
        }
    }
}

pub(crate) fn new_id() -> i64 {
    // From the system's randomness, so that no game's seed can make two servers alike.
    (std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), std::process::id()) >> 1) as i64
}
