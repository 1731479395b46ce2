//! Stored profiles, outside any game: for tools, and for the `playkernel-data` command.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use playkernel::PlayerId;
use tokio::runtime::{Builder, Runtime};

use crate::batch::Batch;
use crate::format::{EMPTY_PROFILE, Envelope, Stored, pack, unpack};
use crate::store::{ServerId, Store, new_id};
use crate::{DataError, DataSettings, LoadError, MAX_LETTER_BYTES, Part, StoreError};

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
    /// The letters that wait, oldest first, each with its kind.
    pub letters: Vec<(String, Vec<u8>)>,
}

impl Record {
    /// One part, migrated in memory if it is old. `None` if the player has never had it saved.
    pub fn part<P: Part>(&self) -> Result<Option<P>, LoadError> {
        let stored = self.parts.get(P::NAME).cloned().map(|(version, bytes)| Stored { version, bytes });
        stored.map(|stored| crate::part::open(Some(&stored))).transpose()
    }
}

/// A blocking connection to the profile database. It is safe beside running servers.
pub struct Admin {
    store: Store,
    lease: Duration,
    runtime: Runtime,
}

impl Admin {
    /// Opens the database that `settings` name, and makes its tables if it has none.
    pub fn open(settings: &DataSettings) -> Result<Self, AdminError> {
        let (store, runtime) = (Store::new(settings)?, Builder::new_current_thread().enable_all().build()?);
        runtime.block_on(store.open())?;
        Ok(Self { store, lease: settings.lease, runtime })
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
        let mail = || self.store.letters(vec![player.clone()], None, Default::default(), i64::MAX);
        self.runtime.block_on(async {
            // A letter leaves the mailbox as it enters the profile, so the two agree if the mailbox stood still.
            let (data, letters) = loop {
                let (before, data, after) = (mail().await?, self.store.read(player.clone()).await?, mail().await?);
                if before.iter().all(|letter| after.contains(letter)) {
                    break (data, before);
                }
            };
            if data.is_none() && letters.is_empty() {
                return Ok(None);
            }
            let parts = unpack(data.as_deref().unwrap_or(EMPTY_PROFILE))?.into_iter();
            let parts = parts.map(|(name, part)| (name, (part.version, part.bytes))).collect();
            Ok(Some(Record {
                parts,
                letters: letters.into_iter().map(|(_, letter)| (letter.kind, letter.body)).collect(),
            }))
        })
    }

    /// Makes `record` all that is stored for a player, ending any session that they have.
    ///
    /// Unless `replace` is set, it refuses a player who has a part or a letter.
    pub fn write(&self, player: impl Into<PlayerId>, record: Record, replace: bool) -> Result<(), AdminError> {
        let player = player.into();
        if let Some((_, body)) = record.letters.iter().find(|(_, body)| body.len() > MAX_LETTER_BYTES) {
            return Err(DataError::TooLarge { what: "letter", bytes: body.len(), limit: MAX_LETTER_BYTES }.into());
        }
        let parts: Vec<_> =
            record.parts.into_iter().map(|(name, (version, bytes))| (name, Stored { version, bytes })).collect();
        let data = pack(&parts.iter().map(|(name, part)| (name.as_str(), part)).collect())?;
        // Also before the profile is taken, so that a refusal ends nobody's session.
        if !replace && self.read(&player)?.is_some_and(|old| old != Record::default()) {
            return Err(AdminError::Exists(player));
        }
        self.holding(&player, async |server, token, old_data| {
            let old_letters = self.store.letters(vec![player.clone()], None, Default::default(), i64::MAX).await?;
            if !replace && (old_data != EMPTY_PROFILE || !old_letters.is_empty()) {
                return Err(AdminError::Exists(player.clone()));
            }
            let mut batch = Batch::numbered(1);
            let row = batch.put(&player, token, data);
            batch.rows[row].applied = old_letters.into_iter().map(|(id, _)| id).collect();
            batch.letters =
                record.letters.into_iter().map(|(kind, body)| Envelope { to: player.clone(), kind, body }).collect();
            let fenced = self.store.commit(server, Arc::new(batch)).await?;
            if fenced.is_empty() { Ok(()) } else { Err(AdminError::Busy(player.clone())) }
        })
    }

    /// Deletes a player's profile and letters, ending any session that they have.
    pub fn erase(&self, player: impl Into<PlayerId>) -> Result<(), AdminError> {
        let player = player.into();
        self.holding(&player, async |_, _, _| Ok(self.store.erase(player.clone()).await?))
    }

    /// Takes the profile as another server would, for the time of `work`.
    fn holding(
        &self,
        player: &PlayerId,
        work: impl AsyncFnOnce(ServerId, i64, Vec<u8>) -> Result<(), AdminError>,
    ) -> Result<(), AdminError> {
        if !player.is_valid() {
            return Err(DataError::BadAddress(player.clone()).into());
        }
        let (server, began) = (new_id(), Instant::now());
        let result = self.runtime.block_on(async {
            while began.elapsed() < self.lease.saturating_add(Duration::from_secs(10)) {
                self.store.renew(server, self.lease).await?;
                let from_expired = began.elapsed() > self.lease / 8;
                if let Some(((_, token), data)) =
                    self.store.acquire(server, vec![player.clone()], from_expired).await?.pop()
                {
                    return work(server, token, data).await;
                }
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
            Err(AdminError::Busy(player.clone()))
        });
        let resigned = self.runtime.block_on(self.store.resign(server));
        result.and(resigned.map_err(Into::into))
    }
}
