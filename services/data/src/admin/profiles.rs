//! A player's parts and letters.

use std::collections::{BTreeMap, BTreeSet};

use playkernel::PlayerId;

use super::export::Listed;
use super::{Admin, AdminError};
use crate::entry::EntryWrite;
use crate::format::{EMPTY_PROFILE, Envelope, Stored, pack, unpack};
use crate::part::open;
use crate::store::{LetterQuery, Range, StoreResult};
use crate::{DataError, LoadError, Part};

/// The part in which a profile keeps the scores that the boards show.
const SCORES: &str = "playkernel.scores";

/// A player's parts and letters. The bytes are MessagePack.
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

    /// The bytes of a player's row, and their letters.
    pub(super) fn pack(self, player: &PlayerId) -> Result<(Vec<u8>, Vec<Envelope>), DataError> {
        if !player.is_valid() {
            return Err(DataError::BadAddress(player.clone()));
        }
        let letters = self.letters.into_iter().map(|(kind, body)| Envelope::new(player.clone(), kind, body));
        let parts: Vec<_> =
            self.parts.into_iter().map(|(name, (version, bytes))| (name, Stored { version, bytes })).collect();
        let data = pack(&parts.iter().map(|(name, part)| (name.as_str(), part)).collect())?;
        Ok((data, letters.collect::<Result<_, _>>()?))
    }
}

impl Admin {
    /// A player's parts and letters, as of one moment. It does not disturb their session.
    ///
    /// [`Admin::export`] gives their scores, ban and links too.
    pub fn read(&self, player: impl Into<PlayerId>) -> Result<Option<Record>, AdminError> {
        let player = player.into();
        self.read_with_mail_for(&player, std::slice::from_ref(&player))
    }

    /// Makes `record` a player's parts and letters, ending any session that they have. Their ban and links stay.
    ///
    /// So do their scores, unless `record` has none. [`Admin::import`] stores other scores.
    ///
    /// # Errors
    ///
    /// `replace` is not set and the player has a part or a letter, or `record` has other scores than are stored.
    pub fn write(&self, player: impl Into<PlayerId>, record: Record, replace: bool) -> Result<(), AdminError> {
        let player = player.into();
        let scores = record.parts.get(SCORES).cloned();
        let (data, letters) = record.pack(&player)?;
        let check = || -> Result<Listed, AdminError> {
            if !replace {
                self.refuse_to_overwrite(&player)?;
            }
            if scores.is_some() && scores != self.read(&player)?.and_then(|mut old| old.parts.remove(SCORES)) {
                return Err(AdminError::ScoresDiffer(player.clone()));
            }
            self.listed_unless_linked(&player)
        };
        // Also before the profile is taken, so that a refusal ends nobody's session.
        check()?;
        self.holding(|holder| {
            holder.take(&player)?;
            let listed = check()?;
            let mut row = holder.row(&player, data);
            row.applied = self.letter_ids(std::slice::from_ref(&player))?;
            if scores.is_none() {
                for score in listed.scores {
                    row.entries.push(EntryWrite::remove(score.board, &player));
                }
            }
            holder.commit(vec![row], letters)
        })
    }

    pub(super) fn refuse_to_overwrite(&self, player: &PlayerId) -> Result<(), AdminError> {
        match self.read(player)? {
            Some(old) if old != Record::default() => Err(AdminError::Exists(player.clone())),
            _ => Ok(()),
        }
    }

    /// A player's parts, with the letters that wait at any of `addresses`.
    pub(super) fn read_with_mail_for(
        &self,
        player: &PlayerId,
        addresses: &[PlayerId],
    ) -> Result<Option<Record>, AdminError> {
        if !player.is_valid() {
            return Ok(None);
        }
        // A letter leaves the mailbox as it enters the profile, so the two agree if the mailbox stood still.
        let (data, letters) = loop {
            let before = self.letters(addresses)?;
            let data = self.wait(self.store.read(player.clone()))?;
            let after = BTreeSet::from_iter(self.letter_ids(addresses)?);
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

    pub(super) fn has_row(&self, id: &PlayerId) -> StoreResult<bool> {
        Ok(!self.wait(self.store.find(Range::only(id)))?.is_empty())
    }

    pub(super) fn letter_ids(&self, addresses: &[PlayerId]) -> StoreResult<Vec<i64>> {
        Ok(self.letters(addresses)?.into_iter().map(|(id, _)| id).collect())
    }

    fn letters(&self, addresses: &[PlayerId]) -> StoreResult<Vec<(i64, Envelope)>> {
        self.wait(self.store.letters(LetterQuery::everything().into(), addresses.to_vec()))
    }
}
