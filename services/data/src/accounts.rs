//! The verbs for bans, and for links from accounts to players.

use std::sync::Arc;
use std::time::Duration;

use playkernel::prelude::*;
use playkernel::{Outcome, UtcTime};
use serde::{Deserialize, Serialize};

use crate::entry::{BANS, Entry, EntryWrite, LINKS, fitted, note};
use crate::profile::Profile;
use crate::row_id::{GUEST, record_id};
use crate::{DataDriver, DataError, Record, Records, Transaction, TransactionError};

/// Whom an account is linked to. Whoever changes an id's ban or link holds this record, so no two servers race.
#[derive(Serialize, Deserialize)]
pub(crate) struct Account(pub(crate) PlayerId);

impl Record for Account {
    const NAME: &'static str = "playkernel.account";
}

impl Account {
    /// The id of the record that whoever changes an id's ban or link must hold.
    pub(crate) fn row_id(id: &PlayerId) -> Result<PlayerId, DataError> {
        record_id(Self::NAME, id.as_str())
    }

    pub(crate) fn check_id(account: &PlayerId) -> Result<(), DataError> {
        if !account.is_valid() || account.as_str().starts_with(GUEST) {
            return Err(DataError::BadAccount(account.clone()));
        }
        Ok(())
    }

    /// `at` is in milliseconds since 1970.
    pub(crate) fn link_write(account: &PlayerId, player: &PlayerId, at: i64) -> EntryWrite {
        EntryWrite::set(LINKS, Entry { player: account.clone(), number: 0, at, note: player.as_str().into() })
    }
}

/// Why a player may not join, and until when.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Ban {
    /// What they are told.
    pub reason: Arc<str>,
    /// When it ends, or `None` if it never does.
    pub until: Option<UtcTime>,
}

impl Ban {
    pub(crate) fn new(reason: &str, now: UtcTime, length: Option<Duration>) -> Result<Self, DataError> {
        Ok(Self { reason: note("reason", reason)?, until: length.map(|length| now + length) })
    }

    pub(crate) fn from_entry(entry: &Entry) -> Self {
        let until = (entry.number != i64::MAX).then_some(UtcTime::from_unix_millis(entry.number as u64));
        Self { reason: entry.note.clone(), until }
    }

    pub(crate) fn write(self, player: PlayerId, now: UtcTime) -> EntryWrite {
        let number = self.until.and_then(|until| until.unix_millis().try_into().ok()).unwrap_or(i64::MAX);
        EntryWrite::set(BANS, Entry { player, number, at: now.unix_millis() as i64, note: self.reason })
    }

    pub(crate) fn message(&self) -> String {
        match self.until {
            Some(until) => format!("you are banned until {until}: {}", self.reason),
            None => format!("you are banned: {}", self.reason),
        }
    }
}

/// Bans and links, on the `Cx` of a service that needs the [`DataDriver`]. Each `then` is called once the change is durable.
pub trait Accounts<S> {
    /// Keeps a player out of every server for `length`, or with none for ever, and ends any session that they have.
    ///
    /// They are told `reason`, cut to 256 bytes. An id that has never logged in gives `NoSuchPlayer`.
    fn ban<R: Outcome>(
        &mut self,
        player: impl Into<PlayerId>,
        reason: &str,
        length: Option<Duration>,
        then: impl FnOnce(&mut Cx<'_, S>, Result<(), TransactionError>) -> R + 'static,
    ) -> Result<(), DataError>;

    /// Lifts a player's ban, if they have one.
    fn unban<R: Outcome>(
        &mut self,
        player: impl Into<PlayerId>,
        then: impl FnOnce(&mut Cx<'_, S>, Result<(), TransactionError>) -> R + 'static,
    ) -> Result<(), DataError>;

    /// The ban that a player is under, if any.
    fn ban_of(&mut self, player: impl Into<PlayerId>) -> Result<Option<Ban>, DataError>;

    /// Makes `account` log in as this session's player from now on. The player keeps their id and their profile.
    ///
    /// `account` is the `sub` of a token that you have checked. If it has a player already, `then` gets `AccountTaken`.
    fn link_account<R: Outcome>(
        &mut self,
        session: SessionId,
        account: impl Into<PlayerId>,
        then: impl FnOnce(&mut Cx<'_, S>, Result<(), TransactionError>) -> R + 'static,
    ) -> Result<(), DataError>;
}

impl<S: 'static> Accounts<S> for Cx<'_, S> {
    #[track_caller]
    fn ban<R: Outcome>(
        &mut self,
        player: impl Into<PlayerId>,
        reason: &str,
        length: Option<Duration>,
        then: impl FnOnce(&mut Cx<'_, S>, Result<(), TransactionError>) -> R + 'static,
    ) -> Result<(), DataError> {
        let ban = Ban::new(&fitted(reason), self.utc_now(), length)?;
        set_ban(self, player.into(), Some(ban), boxed(then))
    }

    #[track_caller]
    fn unban<R: Outcome>(
        &mut self,
        player: impl Into<PlayerId>,
        then: impl FnOnce(&mut Cx<'_, S>, Result<(), TransactionError>) -> R + 'static,
    ) -> Result<(), DataError> {
        set_ban(self, player.into(), None, boxed(then))
    }

    fn ban_of(&mut self, player: impl Into<PlayerId>) -> Result<Option<Ban>, DataError> {
        let player = resolve(self, player.into())?;
        Ok(self.with(|data: &mut Cx<DataDriver>| data.accounts.ban_in_force(&player, data.utc_now()).cloned())?)
    }

    #[track_caller]
    fn link_account<R: Outcome>(
        &mut self,
        session: SessionId,
        account: impl Into<PlayerId>,
        then: impl FnOnce(&mut Cx<'_, S>, Result<(), TransactionError>) -> R + 'static,
    ) -> Result<(), DataError> {
        Profile::of(self.sessions(), session)?;
        let account = account.into();
        Account::check_id(&account)?;
        let is_linked_already = resolve(self, account.clone())? != account;
        let at = self.utc_now().unix_millis() as i64;
        let mut plan = self.transaction().record::<Account>(&account);
        if !is_linked_already {
            plan = plan.unless_it_has_a_profile(account.clone());
        }
        plan.run(move |_, transaction, _| link(transaction, session, account, at), then)
    }
}

fn resolve<S: 'static>(cx: &mut Cx<S>, id: PlayerId) -> Result<PlayerId, DataError> {
    Ok(cx.with(|data: &mut Cx<DataDriver>| data.accounts.resolve(id))?)
}

type Then<S> = Box<dyn FnOnce(&mut Cx<'_, S>, Result<(), TransactionError>) -> ServiceResult>;

fn boxed<S, R: Outcome>(then: impl FnOnce(&mut Cx<'_, S>, Result<(), TransactionError>) -> R + 'static) -> Then<S> {
    Box::new(|cx, result| then(cx, result).into_result())
}

#[track_caller]
fn set_ban<S: 'static>(cx: &mut Cx<S>, id: PlayerId, ban: Option<Ban>, then: Then<S>) -> Result<(), DataError> {
    let id = resolve(cx, id)?;
    let write = match ban.clone() {
        Some(ban) => ban.write(id.clone(), cx.utc_now()),
        None => EntryWrite::remove(BANS, &id),
    };
    // A ban outlives an erased profile, and can still be changed.
    let is_banned = cx.ban_of(&id)?.is_some();
    let mut plan = cx.transaction().record::<Account>(&id);
    if !is_banned {
        plan = plan.recipient(&id);
    }
    plan.run(
        move |_, transaction, _| {
            let linked_to = transaction.record::<Account>(&id)?.as_ref().map(|account| account.0.clone());
            if linked_to.is_none() {
                transaction.write_with_record::<Account>(id.as_str(), write)?;
            }
            Ok(linked_to)
        },
        move |cx, result| match result {
            // The id is an account, whose link this server had not heard of.
            Ok(Some(player)) => Ok(set_ban(cx, player, ban, then)?),
            Ok(None) => then(cx, Ok(())),
            Err(error) => then(cx, Err(error)),
        },
    )
}

fn link(transaction: &mut Transaction, session: SessionId, account: PlayerId, at: i64) -> ServiceResult {
    // The profile is stored with the link, so no link can land once its player has been erased.
    let player = transaction.hold_profile(session)?;
    let linked = transaction.record::<Account>(&account)?.get_or_insert(Account(player.clone()));
    if linked.0 != player {
        return Err(DataError::AccountTaken(account).into());
    }
    let write = Account::link_write(&account, &player, at);
    Ok(transaction.write_with_record::<Account>(account.as_str(), write)?)
}
