//! What the `DataDriver` adds to the `Cx` of a service that needs it.

use std::cell::Cell;

use playkernel::{Cx, Out, Outcome, PlayerId, ServiceResult, SessionId, Signal};

use crate::driver::{self, Confirmation, Delivery};
use crate::format::{Envelope, decode};
use crate::{DataDriver, DataError, Letter, Part, Profiles, Transaction};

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

    /// Stores a session's profile now, and calls `then` once that is durable, or can never be.
    ///
    /// While the database is down it waits. It is not called once this service has stopped.
    fn confirm<R: Outcome>(
        &mut self,
        session: SessionId,
        then: impl FnOnce(&mut Cx<'_, S>, Result<(), DataError>) -> R + 'static,
    ) -> Result<(), DataError>;

    /// The same, for every change and letter so far on this server.
    fn confirm_all<R: Outcome>(
        &mut self,
        then: impl FnOnce(&mut Cx<'_, S>, Result<(), DataError>) -> R + 'static,
    ) -> Result<(), DataError>;

    /// Sends a letter that nobody pays for. If somebody does, use [`Transaction::send`].
    fn send_letter<L: Letter>(&mut self, to: impl Into<PlayerId>, letter: &L) -> Result<(), DataError>;

    /// Applies each `L` to its player exactly once, in a transaction. If `method` fails, it waits for a later load.
    fn on_letter<L: Letter>(
        &mut self,
        method: impl Fn(&mut S, &mut Transaction<'_>, &mut Out<'_>, Mail<L>) -> ServiceResult + 'static,
    ) -> Result<(), DataError>;
}

impl<S: 'static> Saves<S> for Cx<'_, S> {
    fn declare<P: Part>(&mut self) -> Result<(), DataError> {
        self.with(|data: &mut Cx<DataDriver>| data.add_part::<P>())?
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
        let envelope = Envelope::new(to.into(), letter)?;
        self.with(|data: &mut Cx<DataDriver>| data.add_letter(envelope))?
    }

    #[track_caller]
    fn on_letter<L: Letter>(
        &mut self,
        method: impl Fn(&mut S, &mut Transaction<'_>, &mut Out<'_>, Mail<L>) -> ServiceResult + 'static,
    ) -> Result<(), DataError> {
        let deliveries = self.with(|data: &mut Cx<DataDriver>| data.add_mailbox(L::NAME))??;
        self.connect(&deliveries, move |cx, &Delivery { session, id, ref body }| {
            let letter = decode(body).map_err(|cause| format!("letter {id} cannot be read, and is kept: {cause}"))?;
            let (state, mut io) = cx.split();
            io.sessions.transact(|transaction| {
                transaction.apply_letter(session, id)?;
                method(state, transaction, &mut io.out, Mail { session, letter })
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
    let (done, then): (Confirmation, _) = (Signal::new("confirmation"), Cell::new(Some(then)));
    cx.with(|data| driver::confirm(data, session, done.clone()))??;
    cx.once()
        .connect(&done, move |cx, result| then.take().map_or(Ok(()), |then| then(cx, result.clone()).into_result()));
    Ok(())
}
