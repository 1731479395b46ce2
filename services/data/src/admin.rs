//! Stored profiles, outside any game: for tools, and for the `playkernel-data` command.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use playkernel::PlayerId;
use tokio::runtime::{Builder, Runtime};

use crate::batch::{Batch, Row};
use crate::format::{EMPTY_PROFILE, Envelope, Stored, pack, unpack};
use crate::neighbours::Neighbours;
use crate::part::open;
use crate::store::{Asker, Claim, LetterQuery, LoadQuery, Opener, ServerId, Store, Wanted, new_id};
use crate::{DataError, DataSettings, LoadError, Part, StoreError};

const PAGE: i64 = 10_000;

/// Why a tool could not read or change a profile.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum AdminError {
    /// The database failed.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// The profile cannot be opened.
    #[error(transparent)]
    Load(#[from] LoadError),
    /// The record cannot be stored.
    #[error(transparent)]
    Data(#[from] DataError),
    /// The player already has a profile.
    #[error("{0:?} already has a profile; ask to replace it, if that is meant")]
    Exists(PlayerId),
    /// A server did not let go in time.
    #[error("a server holds {0:?} and did not hand the profile over; try again")]
    Busy(PlayerId),
    /// The async runtime could not start.
    #[error(transparent)]
    Runtime(#[from] std::io::Error),
}

/// All that is stored for one player. The bytes are MessagePack.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Record {
    /// Each part by name, with its version.
    pub parts: BTreeMap<String, (u32, Vec<u8>)>,
    /// The letters that wait, oldest first, each with its kind. That is its name, with `@v2` for version 2 and so on.
    pub letters: Vec<(String, Vec<u8>)>,
}

impl Record {
    /// One part, migrated in memory if it is old. `None` if the player has never had it saved.
    pub fn part<P: Part>(&self) -> Result<Option<P>, LoadError> {
        let stored = self.parts.get(P::NAME);
        stored.map(|(version, bytes)| open(P::NAME, P::MIGRATIONS, *version, bytes)).transpose()
    }
}

/// A blocking connection to the profile database. It is safe beside running servers.
pub struct Admin {
    store: Store,
    lease: Duration,
    neighbours: Neighbours,
    runtime: Runtime,
}

impl Admin {
    /// Opens the database that `settings` name, and makes its tables if it has none.
    pub fn open(settings: &DataSettings) -> Result<Self, AdminError> {
        let store = Store::new(settings)?;
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let database = runtime.block_on(store.open(Opener::Tool))?;
        let neighbours = Neighbours { folder: settings.unsaved_folder.clone(), database };
        Ok(Self { store, lease: settings.lease, neighbours, runtime })
    }

    /// Every player with a profile or a letter, in order. They are fetched a page at a time.
    pub fn players(&self) -> impl Iterator<Item = Result<PlayerId, StoreError>> {
        let page_after = |after: &str| self.runtime.block_on(self.store.players(after.to_owned(), PAGE));
        let pages = std::iter::successors(Some(page_after("")), move |page| {
            Some(page_after(page.as_ref().ok()?.last()?.as_str()))
        });
        pages.flat_map(|page| page.map_or_else(|error| vec![Err(error)], |page| page.into_iter().map(Ok).collect()))
    }

    /// What is stored for a player, as of one moment. It does not disturb their session.
    pub fn read(&self, player: impl Into<PlayerId>) -> Result<Option<Record>, AdminError> {
        let player = player.into();
        // A letter leaves the mailbox as it enters the profile, so the two agree if the mailbox stood still.
        let (data, letters) = loop {
            let before = self.letters(&player)?;
            let data = self.runtime.block_on(self.store.read(player.clone()))?;
            let after: BTreeSet<_> = self.letters(&player)?.into_iter().map(|(id, _)| id).collect();
            if before.iter().all(|(id, _)| after.contains(id)) {
                break (data, before);
            }
        };
        if data.is_none() && letters.is_empty() {
            return Ok(None);
        }
        let parts = unpack(data.as_deref().unwrap_or(EMPTY_PROFILE))?;
        Ok(Some(Record {
            parts: parts.into_iter().map(|(name, part)| (name, (part.version, part.bytes))).collect(),
            letters: letters.into_iter().map(|(_, letter)| (letter.kind, letter.body)).collect(),
        }))
    }

    /// Makes `record` all that is stored for a player, ending any session that they have.
    ///
    /// Unless `replace` is set, it refuses a player who has a part or a letter.
    pub fn write(&self, player: impl Into<PlayerId>, record: Record, replace: bool) -> Result<(), AdminError> {
        let player = player.into();
        let mut batch = Batch::default();
        batch.number = 1;
        for (kind, body) in record.letters {
            batch.letters.push(Envelope::new(player.clone(), kind, body)?);
        }
        let parts: Vec<_> =
            record.parts.into_iter().map(|(name, (version, bytes))| (name, Stored { version, bytes })).collect();
        let data = pack(&parts.iter().map(|(name, part)| (name.as_str(), part)).collect())?;
        let refuse_to_overwrite = || {
            if !replace && self.read(&player)?.is_some_and(|old| old != Record::default()) {
                return Err(AdminError::Exists(player.clone()));
            }
            Ok(())
        };
        // Also before the profile is taken, so that a refusal ends nobody's session.
        refuse_to_overwrite()?;
        self.holding(&player, |server, token| {
            refuse_to_overwrite()?;
            let mut row = Row::new(player.clone(), token, data);
            row.applied = self.letters(&player)?.into_iter().map(|(id, _)| id).collect();
            batch.put(row);
            let fenced = self.runtime.block_on(self.store.commit(server, Arc::new(batch)))?;
            if fenced.is_empty() { Ok(()) } else { Err(AdminError::Busy(player.clone())) }
        })
    }

    /// Deletes a player's profile and letters, ending any session that they have.
    ///
    /// An SQLite file is then rewritten, so that nothing of them stays in its free space. Saves wait meanwhile.
    pub fn erase(&self, player: impl Into<PlayerId>) -> Result<(), AdminError> {
        let player = player.into();
        self.holding(&player, |_, _| Ok(self.runtime.block_on(self.store.erase(player.clone()))?))
    }

    /// Copies a whole SQLite database, as of one moment, to a file that does not exist yet. Servers go on saving.
    pub fn back_up(&self, to: impl AsRef<Path>) -> Result<(), AdminError> {
        Ok(self.runtime.block_on(self.store.back_up(to.as_ref()))?)
    }

    fn letters(&self, player: &PlayerId) -> Result<Vec<(i64, Envelope)>, StoreError> {
        self.runtime.block_on(self.store.letters(LetterQuery::everything().into(), vec![player.clone()]))
    }

    /// Takes the profile as another server would, for the time of `work`.
    fn holding(
        &self,
        player: &PlayerId,
        work: impl FnOnce(ServerId, i64) -> Result<(), AdminError>,
    ) -> Result<(), AdminError> {
        if !player.is_valid() {
            return Err(DataError::BadAddress(player.clone()).into());
        }
        let server = new_id();
        let result = self.runtime.block_on(self.take(server, player)).and_then(|token| work(server, token));
        let resigned = self.runtime.block_on(self.store.resign(server));
        result.and(resigned.map_err(Into::into))
    }

    /// Gives the profile's token.
    async fn take(&self, server: ServerId, player: &PlayerId) -> Result<i64, AdminError> {
        self.neighbours.resign_the_dead(&self.store).await?;
        let began = Instant::now();
        while began.elapsed() < self.lease.saturating_add(Duration::from_secs(10)) {
            self.store.renew(server, self.lease).await?;
            let trusts_expiry = began.elapsed() > self.lease / 8;
            let query = LoadQuery { server, asker: Asker::Operator, trusts_expiry, budget: 0 };
            let mut claims = self.store.load(query, vec![Wanted { player: player.clone(), offset: 0 }]).await?;
            if let Some((_, Claim::Taken { token, .. })) = claims.pop() {
                return Ok(token);
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        Err(AdminError::Busy(player.clone()))
    }
}
