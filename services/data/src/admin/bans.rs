//! Bans, as an operator gives and lifts them.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use playkernel::{PlayerId, UtcTime};
use serde::{Deserialize, Serialize};

use super::export::{millis, time};
use super::{Admin, AdminError};
use crate::accounts::Account;
use crate::entry::{BANS, Entry, EntryWrite, note};
use crate::{Ban, DataError};

/// What an erased player is told, since the real reason may describe them.
const OUTLASTS_ERASURE: &str = "this ban outlasts the erased profile";

/// A player's ban.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StoredBan {
    /// What they are told.
    pub reason: String,
    /// When it was given.
    pub at: UtcTime,
    /// When it ends, or `None` if it never does.
    pub until: Option<UtcTime>,
}

impl StoredBan {
    pub(super) fn from_entry(entry: &Entry) -> Self {
        let Ban { reason, until } = Ban::from_entry(entry);
        Self { reason: reason.to_string(), at: time(entry.at), until }
    }

    pub(super) fn write(self, player: &PlayerId) -> Result<EntryWrite, DataError> {
        let ban = Ban { reason: note("reason", &self.reason)?, until: self.until };
        Ok(ban.write(player.clone(), time(millis(self.at))))
    }

    pub(super) fn is_in_force(&self) -> bool {
        self.until.is_none_or(|until| now() < until)
    }

    /// Bans an id without storing it. Servers find a ban by the id's digest.
    pub(super) fn write_nameless(&self, id: &PlayerId) -> Result<EntryWrite, DataError> {
        let mut write = Self { reason: OUTLASTS_ERASURE.to_owned(), at: self.at, until: self.until }.write(id)?;
        if let Some(entry) = &mut write.entry {
            entry.player = "".into();
        }
        Ok(write)
    }
}

impl Admin {
    /// Bans a player for `length`, or with none for ever. Any session that they have is ended.
    ///
    /// They are told `reason`, which may take 256 bytes. A linked account stands for its player.
    ///
    /// # Errors
    ///
    /// Nobody with this id has ever logged in.
    pub fn ban(&self, player: impl Into<PlayerId>, reason: &str, length: Option<Duration>) -> Result<(), AdminError> {
        let player = self.resolve(player.into())?;
        let now = now();
        let write = Ban::new(reason, now, length)?.write(player.clone(), now);
        if !self.has_row(&player)? {
            return Err(DataError::NoSuchPlayer(player).into());
        }
        self.write_ban(&player, write)
    }

    /// Lifts a player's ban, even if they have been erased. Returns whether they had one.
    pub fn unban(&self, player: impl Into<PlayerId>) -> Result<bool, AdminError> {
        let player = self.resolve(player.into())?;
        if self.listed(&player)?.ban.is_none() {
            return Ok(false);
        }
        self.write_ban(&player, EntryWrite::remove(BANS, &player))?;
        Ok(true)
    }

    /// The bans that are in force, oldest first, each with its player. An erased player's has none.
    pub fn bans(&self) -> Result<Vec<(Option<PlayerId>, StoredBan)>, AdminError> {
        let mut latest = HashMap::new();
        self.read_list(BANS, |changes| latest.extend(changes.into_iter().map(|change| (change.digest, change.entry))))?;
        let mut bans = Vec::new();
        for entry in latest.into_values().flatten() {
            let ban = StoredBan::from_entry(&entry);
            if ban.is_in_force() {
                bans.push((Some(entry.player).filter(PlayerId::is_valid), ban));
            }
        }
        bans.sort_by_key(|(player, ban)| (ban.at, player.clone()));
        Ok(bans)
    }

    fn write_ban(&self, player: &PlayerId, write: EntryWrite) -> Result<(), AdminError> {
        let record = Account::row_id(player)?;
        self.holding(|holder| {
            holder.take(&record)?;
            let mut row = holder.unchanged_row(&record)?;
            row.entries.push(write);
            holder.commit(vec![row], Vec::new())
        })
    }
}

pub(super) fn now() -> UtcTime {
    UtcTime::default() + SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}
