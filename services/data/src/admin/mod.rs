//! What is stored, outside any game: for tools, and for the `playkernel-data` command.

mod bans;
mod boards;
mod error;
mod export;
mod holding;
mod profiles;
mod records;
mod removal;

use std::path::Path;
use std::time::Duration;

use playkernel::PlayerId;
use tokio::runtime::{Builder, Runtime};

pub use bans::StoredBan;
pub use boards::{Order, Score};
pub use error::AdminError;
pub use export::{Export, Link};
pub use profiles::Record;
pub use records::StoredRecord;
pub use removal::WaitingLetters;

use crate::neighbours::Neighbours;
use crate::store::{Opener, Store, StoreResult};
use crate::{DataSettings, StoreError};

/// How many ids or entries are fetched at once.
const PAGE: usize = 10_000;

/// A blocking connection to the profile database. It is safe beside running servers.
pub struct Admin {
    store: Store,
    lease: Duration,
    neighbours: Neighbours,
    runtime: Runtime,
}

impl Admin {
    /// Opens the database that `settings` name, and makes the tables that it lacks.
    ///
    /// An old database keeps its format, so the servers of an earlier release can still boot on it.
    pub fn open(settings: &DataSettings) -> Result<Self, AdminError> {
        let store = Store::new(settings)?;
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let database = runtime.block_on(store.open(Opener::Tool))?;
        let neighbours = Neighbours::new(settings.unsaved_folder.clone(), database, &store);
        Ok(Self { store, lease: settings.lease, neighbours, runtime })
    }

    /// Every player with a profile or a letter, in order. They are fetched a page at a time.
    pub fn players(&self) -> impl Iterator<Item = Result<PlayerId, StoreError>> {
        page_by_page(|after| self.wait(self.store.players(after.to_owned(), PAGE as i64)))
    }

    /// Copies a whole SQLite database, as of one moment, to a file that does not exist yet. Servers go on saving.
    pub fn back_up(&self, to: impl AsRef<Path>) -> Result<(), AdminError> {
        Ok(self.wait(self.store.back_up(to.as_ref()))?)
    }

    fn wait<T>(&self, operation: impl Future<Output = T>) -> T {
        self.runtime.block_on(operation)
    }
}

/// The ids of every page. Each page is asked for with the last id before it, and an error is the last item.
fn page_by_page(
    page_after: impl Fn(&str) -> StoreResult<Vec<PlayerId>>,
) -> impl Iterator<Item = StoreResult<PlayerId>> {
    let first = page_after("");
    let pages = std::iter::successors(Some(first), move |page| Some(page_after(page.as_ref().ok()?.last()?.as_str())));
    pages.flat_map(|page| page.map_or_else(|error| vec![Err(error)], |page| page.into_iter().map(Ok).collect()))
}
