//! Erasing a player, and pruning the guests who never came back.

use std::time::Duration;

use playkernel::PlayerId;

use super::{Admin, AdminError, page_by_page};
use crate::StoreError;
use crate::accounts::Account;
use crate::entry::{BANS, EntryWrite};
use crate::store::{Absence, LONGEST_AGE};

/// A login's time is kept only to the hour, and a session may last for some hours more.
const SHORTEST_ABSENCE: Duration = Duration::from_hours(24);
/// Guests are deleted this many at a time, with a pause in which the servers can save.
const GUESTS_AT_ONCE: usize = 500;
const BETWEEN_DELETIONS: Duration = Duration::from_millis(50);

/// What pruning does about a guest for whom letters wait. One of those may be a purchase.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaitingLetters {
    /// The guest is kept.
    Keep,
    /// The guest is deleted, and the letters too.
    Delete,
}

impl Admin {
    /// Deletes a player's profile, letters, scores and links, ending any session that they have.
    ///
    /// A linked account stands for its player. Whatever is stored under any of their accounts is deleted too.
    ///
    /// A ban that is in force stays, on the player and on each account, so that being erased is no way out of one. It
    /// keeps a hash of the id and its dates, and not the id or the reason. [`Admin::unban`] lifts it.
    ///
    /// An SQLite file is then rewritten, so that nothing of them stays in its free space. Saves wait meanwhile.
    pub fn erase(&self, player: impl Into<PlayerId>) -> Result<(), AdminError> {
        let player = self.resolve(player.into())?;
        self.holding(|holder| {
            holder.take(&player)?;
            let addresses = self.listed(&player)?.addresses(&player);
            let mut doomed = addresses.clone();
            for address in &addresses {
                let record = Account::row_id(address)?;
                holder.take(&record)?;
                doomed.push(record);
                // An account has a profile of its own if it logged in on a server that did not know of the link.
                if *address != player && self.has_row(address)? {
                    holder.take(address)?;
                }
            }

            let ban = self.listed(&player)?.ban.filter(|ban| ban.is_in_force());
            let mut rows = Vec::new();
            for address in &addresses {
                let mut row = holder.unchanged_row(&Account::row_id(address)?)?;
                row.entries.push(match &ban {
                    Some(ban) => ban.write_nameless(address)?,
                    None => EntryWrite::remove(BANS, address),
                });
                rows.push(row);
            }
            holder.commit(rows, Vec::new())?;
            Ok(self.wait(self.store.erase(doomed))?)
        })
    }

    /// The guests whom [`Admin::prune`] would delete, in order. They are fetched a page at a time.
    ///
    /// # Errors
    ///
    /// `absence` is less than a day.
    pub fn absent_guests(
        &self,
        absence: Duration,
        letters: WaitingLetters,
    ) -> Result<impl Iterator<Item = Result<PlayerId, StoreError>>, AdminError> {
        let absence = checked(absence, letters)?;
        let limit = GUESTS_AT_ONCE as i64;
        Ok(page_by_page(move |after| self.wait(self.store.absent_guests(absence, after.to_owned(), limit))))
    }

    /// Deletes the guests who last logged in longer ago than `absence`, with their scores, and counts them.
    ///
    /// A guest who is online or linked to an account is kept, and so is any ban. For a guest who has not logged in since
    /// the database was upgraded to format 2, the time counts from that upgrade.
    ///
    /// # Errors
    ///
    /// `absence` is less than a day.
    pub fn prune(&self, absence: Duration, letters: WaitingLetters) -> Result<usize, AdminError> {
        let mut absent = self.absent_guests(absence, letters)?;
        let absence = checked(absence, letters)?;
        let mut pruned = 0;
        loop {
            let guests: Vec<_> = absent.by_ref().take(GUESTS_AT_ONCE).collect::<Result<_, _>>()?;
            if guests.is_empty() {
                return Ok(pruned);
            }
            pruned += self.wait(self.store.prune(guests, absence))?;
            std::thread::sleep(BETWEEN_DELETIONS);
        }
    }
}

fn checked(absence: Duration, letters: WaitingLetters) -> Result<Absence, AdminError> {
    if absence < SHORTEST_ABSENCE {
        return Err(AdminError::ShortAbsence);
    }
    Ok(Absence { length: absence.min(LONGEST_AGE), spares_those_with_letters: letters == WaitingLetters::Keep })
}
