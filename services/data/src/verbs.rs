//! What the `DataDriver` adds to the sessions, and to the `Cx` of a service that needs it.

use std::cell::Cell;

use playkernel::{Connection, Cx, Io, Out, Outcome, PlayerId, ServiceResult, SessionId, Sessions, Signal};

use crate::driver::{self, Confirmation, Delivery};
use crate::part::{open, seal_letter};
use crate::profile::Profile;
use crate::{Changed, DataDriver, DataError, Letter, Part, Transaction};

/// Profiles, through `io.sessions` or `cx.sessions()`. Before `ProfileLoaded` there is none, never a default.
pub trait Profiles {
    /// A part, to read.
    fn part<P: Part>(&self, session: SessionId) -> Result<&P, DataError>;

    /// A part, to change. It is stored within a second, together with this turn's other changes.
    fn part_mut<P: Part>(&mut self, session: SessionId) -> Result<&mut P, DataError>;

    /// Edits copies of any parts of any sessions. They are swapped in only if `work` succeeds, and stored together.
    fn transact<R>(&mut self, work: impl FnOnce(&mut Transaction<'_>) -> ServiceResult<R>) -> ServiceResult<R>;
}

impl Profiles for Sessions {
    fn part<P: Part>(&self, session: SessionId) -> Result<&P, DataError> {
        Profile::of(self, session)?.part()
    }

    fn part_mut<P: Part>(&mut self, session: SessionId) -> Result<&mut P, DataError> {
        Profile::of_mut(self, session)?.part_mut(session)
    }

    fn transact<R>(&mut self, work: impl FnOnce(&mut Transaction<'_>) -> ServiceResult<R>) -> ServiceResult<R> {
        let mut transaction = Transaction::new(self);
        let result = work(&mut transaction)?;
        transaction.commit()?;
        Ok(result)
    }
}

/// A letter that has reached its player.
#[derive(Debug)]
#[non_exhaustive]
pub struct Mail<L> {
    /// The player's session.
    pub session: SessionId,
    /// The letter.
    pub letter: L,
}

/// Declaring parts, waiting for saves, and letters.
pub trait Saves<S> {
    /// Makes `P` part of every profile. Call it in `init` or `start`.
    fn declare<P: Part>(&mut self) -> Result<(), DataError>;

    /// Calls `method` once a tick for each player whose `P` has just loaded, or may have changed in any way.
    ///
    /// Use it to keep a page up to date. It declares `P` too, so call it in `init` or `start`.
    ///
    /// ```
    /// # use playkernel::prelude::*;
    /// # use playkernel_data::{Changed, prelude::*};
    /// #[derive(Clone, Default, serde::Serialize, serde::Deserialize, Part)]
    /// #[part("gems")]
    /// struct Gems(u32);
    ///
    /// #[derive(Debug, serde::Serialize, Topic)]
    /// #[topic("Shop.YourGems")]
    /// struct YourGems(#[session] SessionId, u32);
    ///
    /// fn show_gems<S: 'static>(cx: &mut Cx<S>) -> ServiceResult {
    ///     cx.on_change(|_, io, gems: Changed<Gems>| io.out.post_remote(YourGems(gems.session, gems.part.0)))?;
    ///     Ok(())
    /// }
    /// ```
    fn on_change<P: Part, R: Outcome>(
        &mut self,
        method: impl Fn(&mut S, &mut Io<'_>, Changed<P>) -> R + 'static,
    ) -> Result<Connection, DataError>;

    /// Stores a session's profile now, and calls `then` once that is durable, or can never be.
    ///
    /// While the database is down it waits. It is not called once this service has stopped.
    fn confirm<R: Outcome>(
        &mut self,
        session: SessionId,
        then: impl FnOnce(&mut Cx<'_, S>, Result<(), DataError>) -> R + 'static,
    ) -> Result<(), DataError>;

    /// Stores every change and letter so far on this server, and calls `then` once all are durable, or one can never be.
    fn confirm_all<R: Outcome>(
        &mut self,
        then: impl FnOnce(&mut Cx<'_, S>, Result<(), DataError>) -> R + 'static,
    ) -> Result<(), DataError>;

    /// Sends a letter that nobody pays for. If somebody does, use [`Transaction::send`].
    fn send_letter<L: Letter>(&mut self, to: impl Into<PlayerId>, letter: &L) -> Result<(), DataError>;

    /// Applies each `L` to its player exactly once, in a transaction.
    ///
    /// If `method` fails, its changes and the facts that it posted are dropped, and the letter waits for a later load.
    fn on_letter<L: Letter>(
        &mut self,
        method: impl Fn(&mut S, &mut Transaction<'_>, &mut Out<'_>, Mail<L>) -> ServiceResult + 'static,
    ) -> Result<(), DataError>;
}

impl<S: 'static> Saves<S> for Cx<'_, S> {
    fn declare<P: Part>(&mut self) -> Result<(), DataError> {
        self.with(|data: &mut Cx<DataDriver>| data.add_part::<P>())??;
        self.sessions().reserve::<P>("it is a saved part, so reach it with `part` or `part_mut`");
        Ok(())
    }

    #[track_caller]
    fn on_change<P: Part, R: Outcome>(
        &mut self,
        method: impl Fn(&mut S, &mut Io<'_>, Changed<P>) -> R + 'static,
    ) -> Result<Connection, DataError> {
        self.declare::<P>()?;
        let changes = self.with(driver::watch::<P>)??;
        Ok(self.on_signal(&changes, move |state, io, &session| {
            // The session may have ended since.
            let Ok(part) = io.sessions.part::<P>(session).cloned() else { return Ok(()) };
            method(state, io, Changed { session, part }).into_result()
        }))
    }

    #[track_caller]
    fn confirm<R: Outcome>(
        &mut self,
        session: SessionId,
        then: impl FnOnce(&mut Cx<'_, S>, Result<(), DataError>) -> R + 'static,
    ) -> Result<(), DataError> {
        wait_for(self, Some(session), then)
    }

    #[track_caller]
    fn confirm_all<R: Outcome>(
        &mut self,
        then: impl FnOnce(&mut Cx<'_, S>, Result<(), DataError>) -> R + 'static,
    ) -> Result<(), DataError> {
        wait_for(self, None, then)
    }

    fn send_letter<L: Letter>(&mut self, to: impl Into<PlayerId>, letter: &L) -> Result<(), DataError> {
        let envelope = seal_letter(to.into(), letter)?;
        self.with(|data: &mut Cx<DataDriver>| data.add_letter(envelope))?
    }

    #[track_caller]
    fn on_letter<L: Letter>(
        &mut self,
        method: impl Fn(&mut S, &mut Transaction<'_>, &mut Out<'_>, Mail<L>) -> ServiceResult + 'static,
    ) -> Result<(), DataError> {
        let deliveries = self.with(|data: &mut Cx<DataDriver>| data.add_mailbox::<L>())??;
        self.connect(&deliveries, move |cx, delivery: &Delivery| {
            let Delivery { session, id, .. } = *delivery;
            let letter = open(L::NAME, L::MIGRATIONS, delivery.version, &delivery.body)
                .map_err(|cause| format!("letter {id} to {:?} is kept, since {cause}", delivery.to))?;
            let (state, mut io) = cx.split();
            io.out.all_or_nothing(|out| {
                io.sessions.transact(|transaction| {
                    transaction.apply_letter(session, id)?;
                    method(state, transaction, out, Mail { session, letter })
                })
            })
        });
        Ok(())
    }
}

#[track_caller]
fn wait_for<S: 'static, R: Outcome>(
    cx: &mut Cx<'_, S>,
    session: Option<SessionId>,
    then: impl FnOnce(&mut Cx<'_, S>, Result<(), DataError>) -> R + 'static,
) -> Result<(), DataError> {
    let done: Confirmation = Signal::new("confirmation");
    cx.with(|data| driver::confirm(data, session, done.clone()))??;
    when_told(cx, &done, |cx, result| then(cx, result.clone()));
    Ok(())
}

/// Runs `then` the first time that a signal is emitted.
#[track_caller]
pub(crate) fn when_told<S: 'static, T: 'static, R: Outcome>(
    cx: &mut Cx<'_, S>,
    signal: &Signal<T>,
    then: impl FnOnce(&mut Cx<'_, S>, &T) -> R + 'static,
) -> Connection {
    let then = Cell::new(Some(then));
    cx.once().connect(signal, move |cx, value| match then.take() {
        Some(then) => then(cx, value).into_result(),
        None => Ok(()),
    })
}
