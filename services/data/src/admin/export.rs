//! All that is stored for a player: their profile, and their entries in the boards, the bans and the links.

use std::collections::{BTreeMap, BTreeSet};

use playkernel::{PlayerId, UtcTime};
use serde::{Deserialize, Serialize};

use super::{Admin, AdminError, Record, Score, StoredBan};
use crate::DataError;
use crate::accounts::Account;
use crate::entry::{BANS, EntryWrite, LINKS};
use crate::record::AnyRecord;
use crate::store::StoreResult;

/// All that is stored for one player, from [`Admin::export`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Export {
    /// Who they are.
    pub player: PlayerId,
    /// Their parts and letters.
    pub profile: Record,
    /// Their score in each period that is still kept, in the order of the boards' names.
    pub scores: Vec<Score>,
    /// Their ban, even if it has ended.
    pub ban: Option<StoredBan>,
    /// The accounts that log in as them.
    pub links: Vec<Link>,
}

impl Export {
    /// A player with no score, ban or link.
    pub fn new(player: impl Into<PlayerId>, profile: Record) -> Self {
        Self { player: player.into(), profile, scores: Vec::new(), ban: None, links: Vec::new() }
    }
}

/// An account that logs in as a player.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Link {
    /// The `sub` of its tokens.
    pub account: PlayerId,
    /// When it was linked.
    pub at: UtcTime,
}

/// What the lists hold about one id.
#[derive(Default, PartialEq)]
pub(super) struct Listed {
    pub(super) scores: Vec<Score>,
    pub(super) ban: Option<StoredBan>,
    pub(super) links: Vec<Link>,
    /// If the id is a linked account, its player.
    pub(super) logs_in_as: Option<PlayerId>,
}

impl Listed {
    /// The player and their accounts. A letter to any of those is theirs.
    pub(super) fn addresses(&self, player: &PlayerId) -> Vec<PlayerId> {
        self.links.iter().map(|link| &link.account).chain([player]).cloned().collect()
    }
}

impl Admin {
    /// All that is stored for a player, as of one moment. It does not disturb their session.
    ///
    /// Given a linked account that has no profile of its own, it gives the player that the account logs in as.
    pub fn export(&self, player: impl Into<PlayerId>) -> Result<Option<Export>, AdminError> {
        let mut player = player.into();
        if !player.is_valid() {
            return Ok(None);
        }
        if !self.has_row(&player)? {
            player = self.resolve(player)?;
        }
        // A score is stored with its profile, so the two agree if the scores stood still.
        loop {
            let listed = self.listed(&player)?;
            let profile = self.read_with_mail_for(&player, &listed.addresses(&player))?;
            if self.listed(&player)? != listed {
                continue;
            }
            if profile.is_none() && listed == Listed::default() {
                return Ok(None);
            }
            let Listed { scores, ban, links, .. } = listed;
            return Ok(Some(Export { player, profile: profile.unwrap_or_default(), scores, ban, links }));
        }
    }

    /// Stores an exported player in one transaction, ending any session that they have. Live servers show the change.
    ///
    /// With `replace`, they lose every part, letter and score that the export lacks. Their links stay, and so does a
    /// ban that is in force, so that restoring a backup never locks an account out or lifts a ban.
    ///
    /// # Errors
    ///
    /// `replace` is not set and the player has a part or a letter, or one of the accounts has another player.
    pub fn import(&self, export: Export, replace: bool) -> Result<(), AdminError> {
        let Export { player, profile, scores, ban, links } = export;
        let (data, letters) = profile.pack(&player)?;
        let scores = Score::writes(scores, &player)?;
        let ban = ban.map(|ban| ban.write(&player)).transpose()?;
        let links: BTreeMap<_, _> = links.into_iter().map(|link| (link.account, link.at)).collect();
        let check = || -> Result<Listed, AdminError> {
            if !replace {
                self.refuse_to_overwrite(&player)?;
            }
            for account in links.keys() {
                self.check_link(account, &player)?;
            }
            self.listed_unless_linked(&player)
        };
        // Also before the profile is taken, so that a refusal ends nobody's session.
        check()?;
        self.holding(|holder| {
            holder.take(&player)?;
            for id in BTreeSet::from_iter(links.keys().chain([&player])) {
                holder.take(&Account::row_id(id)?)?;
            }
            let old = check()?;

            let mut profile = holder.row(&player, data);
            let mut rows = Vec::new();
            if replace {
                profile.applied = self.letter_ids(&old.addresses(&player))?;
                for score in old.scores {
                    profile.entries.push(EntryWrite::remove(score.board, &player));
                }
            }
            for write in scores {
                profile.entries.push(write);
            }
            if !old.ban.is_some_and(|ban| ban.is_in_force()) {
                profile.entries.push(ban.unwrap_or_else(|| EntryWrite::remove(BANS, &player)));
            }
            for (account, &at) in &links {
                let mut row = holder.row(&Account::row_id(account)?, Some(Account(player.clone())).pack(0)?);
                row.entries.push(Account::link_write(account, &player, millis(at)));
                rows.push(row);
            }
            rows.push(profile);
            holder.commit(rows, letters)
        })
    }

    fn check_link(&self, account: &PlayerId, player: &PlayerId) -> Result<(), AdminError> {
        Account::check_id(account)?;
        if account == player {
            return Err(DataError::BadAccount(account.clone()).into());
        }
        let is_taken = match self.listed(account)?.logs_in_as {
            Some(linked) => linked != *player,
            None => self.has_row(account)?,
        };
        if is_taken { Err(DataError::AccountTaken(account.clone()).into()) } else { Ok(()) }
    }

    /// The player whom an id logs in as.
    pub(super) fn resolve(&self, id: PlayerId) -> Result<PlayerId, AdminError> {
        if !id.is_valid() {
            return Err(DataError::BadAddress(id).into());
        }
        Ok(self.listed(&id)?.logs_in_as.unwrap_or(id))
    }

    pub(super) fn listed_unless_linked(&self, id: &PlayerId) -> Result<Listed, AdminError> {
        match self.listed(id)? {
            Listed { logs_in_as: Some(player), .. } => Err(AdminError::Linked { account: id.clone(), player }),
            listed => Ok(listed),
        }
    }

    pub(super) fn listed(&self, id: &PlayerId) -> StoreResult<Listed> {
        let mut listed = Listed::default();
        for (list, entry) in self.wait(self.store.entries_of(id.clone()))? {
            match list.as_str() {
                BANS => listed.ban = Some(StoredBan::from_entry(&entry)),
                LINKS if entry.player == *id => listed.logs_in_as = Some(PlayerId::from(&*entry.note)),
                LINKS => listed.links.push(Link { account: entry.player, at: time(entry.at) }),
                _ => listed.scores.push(Score::from_entry(list, &entry)),
            }
        }
        Ok(listed)
    }
}

/// A date as an entry keeps it.
pub(super) fn millis(time: UtcTime) -> i64 {
    time.unix_millis().try_into().unwrap_or(i64::MAX)
}

pub(super) fn time(millis: i64) -> UtcTime {
    UtcTime::from_unix_millis(millis.try_into().unwrap_or(0))
}
