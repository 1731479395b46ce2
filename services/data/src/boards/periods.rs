//! Closing each period once in the cluster. A record says which period is open, and the rewards are stored with it.

use std::rc::Rc;
use std::time::Duration;

use playkernel::prelude::*;
use playkernel::{Out, UtcTime};
use serde::{Deserialize, Serialize};

use super::service::ranking_at;
use super::{Board, Leaderboards, Ranking};
use crate::{DataDriver, DataError, Record, Records, Transaction};

/// How long after its end a period is closed, so that every server has stored its last scores.
const GRACE: Duration = Duration::from_secs(30);
const RETRY: Duration = Duration::from_secs(10);

/// The start of a board's oldest period that has not been closed.
#[derive(Serialize, Deserialize)]
struct OpenPeriod(UtcTime);

impl Record for OpenPeriod {
    const NAME: &'static str = "playkernel.board";
}

/// A period that has ended.
#[derive(Debug)]
#[non_exhaustive]
pub struct PeriodEnd {
    /// When it began.
    pub start: UtcTime,
    /// Its final scores.
    pub ranking: Ranking,
}

pub(super) struct Closer {
    /// It is given the period to close, or none if it is only to find out which is open.
    closing: Signal<Option<PeriodEnd>>,
    /// As far as this server knows.
    pub(super) open: Option<UtcTime>,
    is_under_way: bool,
    failed_at: Option<UtcTime>,
}

/// Paying rewards, on the `Cx` of a service that needs [`Leaderboards`] and the [`DataDriver`].
pub trait PeriodEnds<S> {
    /// Runs `method` once in the cluster for each period of a daily or weekly board, half a minute after its end.
    ///
    /// The period counts as closed if, and only if, the transaction is stored, so send the rewards in that, as letters.
    /// Periods that ended while every server was down are closed in order when one is back.
    ///
    /// # Errors
    ///
    /// The board is not known, is never reset, or has a handler already.
    fn on_period_end(
        &mut self,
        board: Board,
        method: impl Fn(&mut S, &mut Transaction<'_>, &mut Out<'_>, &PeriodEnd) -> ServiceResult + 'static,
    ) -> Result<(), DataError>;
}

impl<S: 'static> PeriodEnds<S> for Cx<'_, S> {
    #[track_caller]
    fn on_period_end(
        &mut self,
        board: Board,
        method: impl Fn(&mut S, &mut Transaction<'_>, &mut Out<'_>, &PeriodEnd) -> ServiceResult + 'static,
    ) -> Result<(), DataError> {
        // Checked here, so that a missing need stops the boot and does not wait for the week's end.
        self.with(|_: &mut Cx<DataDriver>| ())?;
        let closing = self.with(|boards: &mut Cx<Leaderboards>| boards.add_closer(board))??;
        let method = Rc::new(method);
        self.connect(&closing, move |cx, end| {
            let method = method.clone();
            let end = end.as_ref().map(|end| PeriodEnd { start: end.start, ranking: end.ranking.clone() });
            let present = board.start_of(cx.utc_now());
            let close = move |service: &mut S, transaction: &mut Transaction<'_>, out: &mut Out<'_>| {
                let open = transaction.record::<OpenPeriod>(board.key())?.get_or_insert(OpenPeriod(present));
                // If another period is open, another server has closed this one.
                let Some(end) = end.filter(|end| end.start == open.0) else { return Ok(open.0) };
                open.0 = end.start + board.period();
                method(service, transaction, out, &end)?;
                Ok(end.start + board.period())
            };
            let plan = cx.transaction().record::<OpenPeriod>(board.key());
            if plan.run(close, move |cx, open| finish(cx, board, open.ok())).is_err() {
                finish(cx, board, None)?;
            }
            ServiceResult::Ok(())
        });
        Ok(())
    }
}

impl Leaderboards {
    fn add_closer(&mut self, board: Board) -> Result<Signal<Option<PeriodEnd>>, DataError> {
        let refused = |cause: &str| Err(DataError::Declaration { name: board.name(), cause: cause.to_owned() });
        if !self.boards.contains(&board) {
            return Err(DataError::UnknownBoard(board.name()));
        }
        if board.period().is_zero() {
            return refused("it is never reset, so no period of it ends; make it `daily` or `weekly`");
        }
        if self.closers.contains_key(&board) {
            return refused("the end of its periods has a handler, and only one can close each");
        }
        let closing = Signal::new("period end");
        self.closers
            .insert(board, Closer { closing: closing.clone(), open: None, is_under_way: false, failed_at: None });
        Ok(closing)
    }
}

/// Takes the outcome of a closer's transaction: the period that is open now, or none if it failed.
fn finish<S: 'static>(cx: &mut Cx<S>, board: Board, open: Option<UtcTime>) -> ServiceResult {
    let now = cx.utc_now();
    cx.with(|boards: &mut Cx<Leaderboards>| {
        let Some(closer) = boards.closers.get_mut(&board) else { return };
        closer.is_under_way = false;
        closer.open = open.or(closer.open);
        closer.failed_at = open.is_none().then_some(now);
    })?;
    Ok(())
}

pub(super) fn close_if_due(cx: &mut Cx<Leaderboards>, board: Board) -> ServiceResult {
    let now = cx.utc_now();
    let Some(closer) = cx.closers.get(&board) else { return Ok(()) };
    if closer.is_under_way || closer.failed_at.is_some_and(|failed| (failed..failed + RETRY).contains(&now)) {
        return Ok(());
    }
    let closing = closer.closing.clone();
    let mut end = None;
    if let Some(start) = closer.open {
        let is_due = cx.with(|data: &mut Cx<DataDriver>| {
            data.lists_complete_as_of() >= start + board.period() + GRACE && data.is_list_settled(&board.list(start))
        })?;
        if !is_due {
            return Ok(());
        }
        end = Some(PeriodEnd { start, ranking: ranking_at(cx.scopes(), board, start)? });
    }
    if let Some(closer) = cx.closers.get_mut(&board) {
        closer.is_under_way = true;
    }
    cx.emit(&closing, &end);
    Ok(())
}
