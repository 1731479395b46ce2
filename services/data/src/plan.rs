//! A transaction that must first fetch something: its records, its once-only key, or proof that a player exists.

use std::any::TypeId;
use std::cell::Cell;
use std::rc::Rc;

use playkernel::{Cx, Io, Out, Outcome, PlayerId, ServiceError, ServiceResult, Signal};

use crate::accounts::Account;
use crate::driver::{self, Attempt, Confirmation, Planned};
use crate::record::Once;
use crate::round::RowQuery;
use crate::row_id::record_id;
use crate::store::Range;
use crate::verbs::when_told;
use crate::{DataDriver, DataError, Record, Transaction, TransactionError};

/// How many records and keys one transaction may have.
pub const MAX_RECORDS_PER_TRANSACTION: usize = 32;

/// What must be true of an id before a transaction is queued.
enum Condition {
    IsAPlayer(PlayerId),
    /// It has no profile, but may be an account whose link this server has not heard of yet.
    IsLinked(PlayerId),
    HasNoProfile(PlayerId),
}

/// A transaction that has not begun, from [`Records::transaction`](crate::Records::transaction).
#[must_use = "nothing happens until `run` is called"]
pub struct Plan<'c, 'a, S> {
    cx: &'c mut Cx<'a, S>,
    kinds: Vec<(&'static str, TypeId)>,
    ids: Vec<PlayerId>,
    keys: Vec<String>,
    conditions: Vec<Condition>,
    /// Names come from players, so a bad one is an answer and not a fault.
    bad_name: Option<DataError>,
}

impl<'c, 'a, S: 'static> Plan<'c, 'a, S> {
    pub(crate) fn new(cx: &'c mut Cx<'a, S>) -> Self {
        Self { cx, kinds: Vec::new(), ids: Vec::new(), keys: Vec::new(), conditions: Vec::new(), bad_name: None }
    }

    /// Asks for the record with this key, so that the work can reach it with [`Transaction::record`].
    pub fn record<R: Record>(mut self, key: impl AsRef<str>) -> Self {
        self.kinds.push((R::NAME, TypeId::of::<R>()));
        match record_id(R::NAME, key.as_ref()) {
            Ok(id) => self.ids.push(id),
            Err(error) => self.bad_name = Some(error),
        }
        self
    }

    /// Makes it happen once for this key, such as an order's id, across retries, servers and crashes.
    ///
    /// A repeat gets [`TransactionError::AlreadyDone`], and only once the first is durable. A transaction that is denied
    /// or fails does not use up its key. A key is forgotten after the `key_lifetime` setting.
    pub fn once(mut self, key: impl AsRef<str>) -> Self {
        self.keys.push(key.as_ref().to_owned());
        self.record::<Once>(key)
    }

    /// Makes it fail with [`DataError::NoSuchPlayer`] unless this player has ever logged in, or is a linked account.
    pub fn recipient(mut self, player: impl Into<PlayerId>) -> Self {
        let player = player.into();
        if !player.is_valid() {
            self.bad_name = Some(DataError::NoSuchPlayer(player));
            return self;
        }
        self.conditions.push(Condition::IsAPlayer(player));
        self
    }

    pub(crate) fn unless_it_has_a_profile(mut self, account: PlayerId) -> Self {
        self.conditions.push(Condition::HasNoProfile(account));
        self
    }

    /// Runs `work` in a later turn, once this server has the records, and then calls `then` with its result.
    ///
    /// If `work` succeeds, `then` is called only once its changes are durable. If it fails or denies, its changes and the
    /// facts that it posted are dropped. Neither is called once this service has stopped.
    ///
    /// # Errors
    ///
    /// This service does not need the `DataDriver`, too much is waiting, or the transaction has too many records.
    #[track_caller]
    pub fn run<T: 'static, R: Outcome>(
        self,
        work: impl FnOnce(&mut S, &mut Transaction<'_>, &mut Out<'_>) -> ServiceResult<T> + 'static,
        then: impl FnOnce(&mut Cx<'_, S>, Result<T, TransactionError>) -> R + 'static,
    ) -> Result<(), DataError> {
        let Self { cx, kinds, mut ids, keys, conditions, bad_name } = self;
        ids.sort();
        ids.dedup();
        if ids.len() > MAX_RECORDS_PER_TRANSACTION {
            return Err(DataError::TooManyRecords { count: ids.len(), limit: MAX_RECORDS_PER_TRANSACTION });
        }
        let run = Signal::new("transaction");
        let done: Confirmation = Signal::new("transaction");
        let planned = Planned { ids, run: run.clone(), done: done.clone() };
        cx.with(|data: &mut Cx<DataDriver>| {
            for (name, type_id) in kinds {
                data.note_record_kind(name, type_id)?;
            }
            let Some(error) = bad_name else { return check_and_queue(data, conditions, planned) };
            driver::tell_soon(data, planned.done, Err(error));
            Ok(())
        })??;

        // It stays `Failed` if the work panics.
        let outcome = Rc::new(Cell::new(Err(TransactionError::Failed)));
        let written = outcome.clone();
        let runner = when_told(cx, &run, move |cx, attempt| {
            let (service, mut io) = cx.split();
            let result = run_work(&mut io, attempt, &keys, |transaction, out| work(service, transaction, out));
            written.set(result.or_else(classify)?);
            ServiceResult::Ok(())
        });
        when_told(cx, &done, move |cx, stored| {
            cx.disconnect(runner);
            match stored {
                Ok(()) => then(cx, outcome.replace(Err(TransactionError::Failed))),
                Err(error) => then(cx, Err(error.clone().into())),
            }
        });
        Ok(())
    }
}

/// Reads whatever the conditions need, one after another, and then queues the transaction.
fn check_and_queue(cx: &mut Cx<DataDriver>, mut conditions: Vec<Condition>, planned: Planned) -> Result<(), DataError> {
    let Some(condition) = conditions.pop() else { return driver::transact(cx, planned) };
    let id = match &condition {
        Condition::IsAPlayer(player) => cx.accounts.resolve(player.clone()),
        Condition::IsLinked(account) => Account::row_id(account)?,
        Condition::HasNoProfile(account) => account.clone(),
    };
    let found = Signal::new("player");
    driver::read(cx, RowQuery { range: Range::only(&id), wants_data: false }, found.clone())?;
    when_told(cx, &found, move |cx, found| {
        let done = planned.done.clone();
        let queued = match (found, condition) {
            (Err(error), _) => Err(error.clone()),
            (Ok(found), Condition::IsAPlayer(id)) if found.rows.is_empty() => {
                conditions.push(Condition::IsLinked(id));
                check_and_queue(cx, conditions, planned)
            }
            (Ok(found), Condition::IsLinked(id)) if found.rows.is_empty() => Err(DataError::NoSuchPlayer(id)),
            (Ok(found), Condition::HasNoProfile(id)) if !found.rows.is_empty() => Err(DataError::AccountTaken(id)),
            _ => check_and_queue(cx, conditions, planned),
        };
        if queued.is_err() {
            cx.emit(&done, &queued);
        }
    });
    Ok(())
}

/// Gives `AlreadyDone` as a result to wait for, since whatever used the key may not be durable yet.
fn run_work<T>(
    io: &mut Io<'_>,
    attempt: &Attempt,
    keys: &[String],
    work: impl FnOnce(&mut Transaction<'_>, &mut Out<'_>) -> ServiceResult<T>,
) -> ServiceResult<Result<T, TransactionError>> {
    let now = io.utc_now();
    let mut transaction = Transaction::with_records(io.sessions, attempt.pending.clone(), &attempt.records);
    for key in keys {
        let used = transaction.record::<Once>(key)?;
        if used.as_ref().is_some_and(|used| now.since(used.0) < attempt.key_lifetime) {
            transaction.keep_only::<Once>(key);
            attempt.committed.replace(Some(transaction.commit()?));
            return Ok(Err(TransactionError::AlreadyDone));
        }
    }
    for key in keys {
        *transaction.record(key)? = Some(Once(now));
    }
    io.out.all_or_nothing(|out| {
        let value = work(&mut transaction, out)?;
        attempt.committed.replace(Some(transaction.commit()?));
        Ok(Ok(value))
    })
}

/// Tells a refusal or a mishap, which are answers, from a mistake, which stays an error and so is a fault.
fn classify<T>(error: ServiceError) -> ServiceResult<Result<T, TransactionError>> {
    let error = match error.into_denied() {
        Ok(denied) => return Ok(Err(TransactionError::Denied(denied.reason().to_owned()))),
        Err(error) => error,
    };
    match error.inner().downcast_ref() {
        Some(
            mishap @ (DataError::Session(_)
            | DataError::NotLoaded(_)
            | DataError::HeldBack(_)
            | DataError::Backlog(_)
            | DataError::AccountTaken(_)),
        ) => Ok(Err(mishap.clone().into())),
        _ => Err(error),
    }
}
