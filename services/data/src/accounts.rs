//! Bans, and links from accounts to players. Every server keeps both lists, so a join never waits for them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use playkernel::prelude::*;
use playkernel::{Outcome, UtcTime};
use serde::{Deserialize, Serialize};

use crate::entry::{BANS, Digest, Entry, EntryWrite, LINKS, note};
use crate::profile::Profile;
use crate::round::ListPage;
use crate::row_id::GUEST;
use crate::verbs::when_told;
use crate::{DataDriver, DataError, Record, Records, TransactionError};

const NOW_LINKED: &str = "this account has just been linked to a player";

type Done = Signal<Result<(), TransactionError>>;

/// Whom an account is linked to. Whoever changes an id's ban or link holds this record, so no two servers race.
#[derive(Serialize, Deserialize)]
pub(crate) struct Account(pub(crate) PlayerId);

impl Record for Account {
    const NAME: &'static str = "playkernel.account";
}

/// Keeps banned players out of every server, and logs linked accounts in as their players. It needs the [`DataDriver`].
#[derive(Default)]
pub struct Accounts {
    bans: HashMap<Digest, Ban>,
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

    fn from_entry(entry: &Entry) -> Self {
        let until = (entry.number != i64::MAX).then_some(UtcTime::from_unix_millis(entry.number as u64));
        Self { reason: entry.note.clone(), until }
    }

    pub(crate) fn write(self, player: PlayerId, now: UtcTime) -> EntryWrite {
        let number = self.until.and_then(|until| until.unix_millis().try_into().ok()).unwrap_or(i64::MAX);
        EntryWrite::set(BANS, Entry { player, number, at: now.unix_millis() as i64, note: self.reason })
    }

    fn message(&self) -> String {
        match self.until {
            Some(until) => format!("you are banned until {until}: {}", self.reason),
            None => format!("you are banned: {}", self.reason),
        }
    }
}

impl Accounts {
    fn ban_in_force(&self, player: &PlayerId, now: UtcTime) -> Option<&Ban> {
        let ban = self.bans.get(&Digest::of(player.as_str()))?;
        ban.until.is_none_or(|until| now < until).then_some(ban)
    }
}

impl Service for Accounts {
    fn needs(needs: &mut Needs) {
        needs.service::<DataDriver>();
    }

    fn init(cx: &mut Cx<Self>) -> ServiceResult {
        let bans = cx.with(|data: &mut Cx<DataDriver>| data.follow(BANS.to_owned()))?;
        cx.connect(&bans, take_bans);
        let links = cx.with(|data: &mut Cx<DataDriver>| data.follow(LINKS.to_owned()))?;
        cx.connect(&links, take_links);
        Ok(())
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        // First, so that the game's own guards see the player and not the account.
        cx.at(i32::MAX).guard(admit);
        Ok(())
    }
}

fn resolve(cx: &mut Cx<Accounts>, id: PlayerId) -> Result<PlayerId, DataError> {
    Ok(cx.with(|data: &mut Cx<DataDriver>| data.links.resolve(id))?)
}

fn admit(cx: &mut Cx<Accounts>, join: &mut MayJoin) -> ServiceResult {
    join.player = resolve(cx, join.player.clone())?;
    join.replaces = cx.sessions().of_player(&join.player);
    match cx.ban_in_force(&join.player, cx.utc_now()) {
        Some(ban) => deny(ban.message()),
        None => Ok(()),
    }
}

fn take_bans(cx: &mut Cx<Accounts>, page: &ListPage) {
    if page.is_first {
        cx.bans.clear();
    }
    for change in &page.changes {
        let Some(entry) = &change.entry else {
            cx.bans.remove(&change.digest);
            continue;
        };
        cx.bans.insert(change.digest, Ban::from_entry(entry));
        if let Some(session) = cx.sessions().of_player(&entry.player)
            && let Some(message) = cx.ban_in_force(&entry.player, cx.utc_now()).map(Ban::message)
        {
            cx.end_session_with(session, EndReason::Kicked(message));
        }
    }
}

fn take_links(cx: &mut Cx<Accounts>, page: &ListPage) -> ServiceResult {
    cx.with(|data: &mut Cx<DataDriver>| {
        if page.is_first {
            data.links.0.clear();
        }
        for change in &page.changes {
            let Some(entry) = &change.entry else {
                data.links.0.remove(&change.digest);
                continue;
            };
            data.links.0.insert(change.digest, PlayerId::from(&*entry.note));
            // It logged in here before the link was known. Its client joins again by itself, and is then the player.
            if let Some(session) = data.sessions().of_player(&entry.player) {
                data.end_session_with(session, EndReason::Lost(NOW_LINKED.into()));
            }
        }
    })?;
    Ok(())
}

/// Bans and links, on the `Cx` of a service that needs [`Accounts`]. Each `then` is called once the change is durable.
pub trait AccountVerbs<S> {
    /// Keeps a player out of every server for `length`, or with none for ever, and ends any session that they have.
    ///
    /// They are told `reason`, which may take 256 bytes. An id that has never logged in gives `NoSuchPlayer`.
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

impl<S: 'static> AccountVerbs<S> for Cx<'_, S> {
    #[track_caller]
    fn ban<R: Outcome>(
        &mut self,
        player: impl Into<PlayerId>,
        reason: &str,
        length: Option<Duration>,
        then: impl FnOnce(&mut Cx<'_, S>, Result<(), TransactionError>) -> R + 'static,
    ) -> Result<(), DataError> {
        let ban = Ban::new(reason, self.utc_now(), length)?;
        as_accounts(self, |cx, done| set_ban(cx, player.into(), Some(ban), done), then)
    }

    #[track_caller]
    fn unban<R: Outcome>(
        &mut self,
        player: impl Into<PlayerId>,
        then: impl FnOnce(&mut Cx<'_, S>, Result<(), TransactionError>) -> R + 'static,
    ) -> Result<(), DataError> {
        as_accounts(self, |cx, done| set_ban(cx, player.into(), None, done), then)
    }

    fn ban_of(&mut self, player: impl Into<PlayerId>) -> Result<Option<Ban>, DataError> {
        self.with(|cx: &mut Cx<Accounts>| {
            let player = resolve(cx, player.into())?;
            Ok(cx.ban_in_force(&player, cx.utc_now()).cloned())
        })?
    }

    #[track_caller]
    fn link_account<R: Outcome>(
        &mut self,
        session: SessionId,
        account: impl Into<PlayerId>,
        then: impl FnOnce(&mut Cx<'_, S>, Result<(), TransactionError>) -> R + 'static,
    ) -> Result<(), DataError> {
        let player = Profile::of(self.sessions(), session)?.player.clone();
        as_accounts(self, |cx, done| link(cx, player, account.into(), done), then)
    }
}

/// Begins a change as the `Accounts` service, so that the caller need not have the `DataDriver` among its needs.
#[track_caller]
fn as_accounts<S: 'static, R: Outcome>(
    cx: &mut Cx<'_, S>,
    begin: impl FnOnce(&mut Cx<Accounts>, Done) -> Result<(), DataError>,
    then: impl FnOnce(&mut Cx<'_, S>, Result<(), TransactionError>) -> R + 'static,
) -> Result<(), DataError> {
    let done = Signal::new("account");
    cx.with(|accounts| begin(accounts, done.clone()))??;
    when_told(cx, &done, |cx, result| then(cx, result.clone()));
    Ok(())
}

fn set_ban(cx: &mut Cx<Accounts>, player: PlayerId, ban: Option<Ban>, done: Done) -> Result<(), DataError> {
    let player = resolve(cx, player)?;
    let write = match ban {
        Some(ban) => ban.write(player.clone(), cx.utc_now()),
        None => EntryWrite::remove(BANS, &player),
    };
    cx.transaction().record::<Account>(&player).recipient(&player).run(
        move |_, transaction, _| Ok(transaction.write_with_record::<Account>(player.as_str(), write)?),
        move |cx, result| cx.emit(&done, &result),
    )
}

fn link(cx: &mut Cx<Accounts>, player: PlayerId, account: PlayerId, done: Done) -> Result<(), DataError> {
    if !account.is_valid() || account.as_str().starts_with(GUEST) {
        return Err(DataError::BadAccount(account));
    }
    let is_linked_already = resolve(cx, account.clone())? != account;
    let at = cx.utc_now().unix_millis() as i64;
    let mut plan = cx.transaction().record::<Account>(&account);
    if !is_linked_already {
        plan = plan.unless_it_has_a_profile(account.clone());
    }
    plan.run(
        move |_, transaction, _| {
            let linked = transaction.record::<Account>(&account)?.get_or_insert(Account(player.clone()));
            if linked.0 != player {
                return Err(DataError::AccountTaken(account).into());
            }
            let entry = Entry { player: account.clone(), number: 0, at, note: player.as_str().into() };
            Ok(transaction.write_with_record::<Account>(account.as_str(), EntryWrite::set(LINKS, entry))?)
        },
        move |cx, result| cx.emit(&done, &result),
    )
}
