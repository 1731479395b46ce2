//! Emptying a server before it stops, as a rolling deploy needs.

use std::time::Duration;

use playkernel_bus::{Terms, log};
use serde::Serialize;

use crate::host::{Host, Phase, Turn};
use crate::{Cx, Limit, MayJoin, Topic, deny};

/// This server admits nobody new, and stops once it is empty. Ask players to move, and start no new match.
#[derive(Debug, Serialize, Topic)]
#[topic("Kernel.Draining")]
#[non_exhaustive]
pub struct Draining {
    /// How long until it stops anyway.
    pub limit: Duration,
}

/// Why a drain did not begin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DrainError {
    /// The shutdown has begun.
    #[error("the shutdown has begun, and ends every session at once; drain before asking for it")]
    Closing,
}

pub(crate) struct Drain {
    pub(crate) limit: Duration,
    /// In game time. It is set once the drain has begun.
    deadline: Option<Duration>,
    refusals: Limit,
}

impl Drain {
    pub(crate) fn new(limit: Duration, refusals: Limit) -> Self {
        Self { limit, deadline: None, refusals }
    }

    #[inline]
    pub(crate) fn has_begun(&self) -> bool {
        self.deadline.is_some()
    }
}

impl<S: 'static> Cx<'_, S> {
    /// Admits nobody new, and asks for the shutdown once every session has ended or `drain_limit` has passed.
    ///
    /// A player who has a seat in a room can still come back to it. It posts [`Draining`].
    /// SIGUSR2 does the same, and a second call changes nothing.
    ///
    /// # Errors
    ///
    /// The shutdown has already begun.
    pub fn drain(&mut self) -> Result<(), DrainError> {
        begin(&mut self.turn)
    }
}

pub(crate) fn begin(turn: &mut Turn<'_>) -> Result<(), DrainError> {
    let host = turn.host();
    if host.drain.has_begun() {
        return Ok(());
    }
    if matches!(host.phase, Phase::Closing | Phase::Stopped) {
        return Err(DrainError::Closing);
    }
    let limit = host.drain.limit;
    host.drain.deadline = Some(host.schedule.now().saturating_add(limit));
    host.monitor.show_draining();
    log::info(format_args!("draining: waiting up to {limit:?} for {} sessions to end", host.sessions.len()));

    let terms = Terms { priority: i32::MAX.into(), ..Terms::default() };
    playkernel_hooks::guard(turn.hub(), terms, |turn: &mut Turn<'_>, join: &mut MayJoin| {
        // A reload must not cost a player the match that the drain is waiting for.
        if turn.host().scopes.rooms.has_seat(&join.player) {
            return Ok(());
        }
        turn.host().drain.refusals.hit();
        deny("this server is closing; join another")
    });
    turn.outbox().post(Draining { limit });
    Ok(())
}

/// Asks for the shutdown if a drain has run its course.
#[inline]
pub(crate) fn end_if_due(host: &Host) {
    let Some(deadline) = host.drain.deadline else { return };
    let is_due = host.sessions.is_empty() || host.schedule.now() >= deadline;
    if is_due && !host.outside.inbox.shutdown_requested() {
        log::info(format_args!("the drain is over, with {} sessions left: shutting down", host.sessions.len()));
        host.outside.inbox.request_shutdown();
    }
}
