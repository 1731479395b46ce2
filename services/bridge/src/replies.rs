//! Answering intents.

use std::marker::PhantomData;

use playkernel::ext::catch;
use playkernel::prelude::*;
use playkernel::{Refusal as Why, Sessions};
use serde::Serialize;

use crate::peer::Peer;
use crate::protocol::Refusal;
use crate::testing::Answers;
use crate::{Command, Intent, Query};

/// Why an answer or a fact was not sent.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SendError {
    /// The value has no form on the wire.
    #[error("it cannot be encoded: {0}; JSON needs text or numbers as keys")]
    Unencodable(String),
}

/// Stands for an intent once its handler has returned, so that it can be answered later. From [`Intent::ticket`].
#[derive(Debug)]
pub struct Ticket<T> {
    session: SessionId,
    id: u64,
    command: PhantomData<fn(T)>,
}

impl<T> Intent<T> {
    /// For answering later, such as once a save is confirmed.
    pub fn ticket(&self) -> Ticket<T> {
        Ticket { session: self.session, id: self.id, command: PhantomData }
    }
}

/// Answering intents, through `io.sessions` or `cx.sessions()`. An answer to a client that has left is dropped.
pub trait Replies {
    /// Answers a query.
    fn reply<T: Query>(&mut self, ticket: Ticket<T>, reply: &T::Reply) -> Result<(), SendError>;

    /// Tells the client that its intent was not carried out.
    fn refuse<T: Command>(&mut self, ticket: Ticket<T>, reason: impl Into<String>);
}

impl Replies for Sessions {
    fn reply<T: Query>(&mut self, ticket: Ticket<T>, reply: &T::Reply) -> Result<(), SendError> {
        send(self, ticket.session, &("reply", ticket.id, reply))
    }

    fn refuse<T: Command>(&mut self, ticket: Ticket<T>, reason: impl Into<String>) {
        send_refusal(self, ticket.session, ticket.id, &Refusal::new("denied", reason.into()));
    }
}

fn send(sessions: &mut Sessions, session: SessionId, message: &impl Serialize) -> Result<(), SendError> {
    match Peer::of(sessions, session) {
        Some(peer) => peer.send(|format, bytes| format.write(bytes, message)),
        None => Answers::keep(sessions, session, message),
    }
    .map_err(SendError::Unencodable)
}

pub(crate) fn send_refusal(sessions: &mut Sessions, session: SessionId, id: u64, refusal: &Refusal) {
    send(sessions, session, &("refused", id, refusal.code, &refusal.reason)).expect("text and numbers always encode");
}

/// Only a guard's own reason is written for players. The others can hold a server's errors.
pub(crate) fn told(denied: &Denied) -> Refusal {
    let reason = if denied.kind() == Why::Guard { denied.reason() } else { "the server could not check this" };
    Refusal::new("denied", reason.to_owned())
}

/// Adds the one handler that carries a command out. Other services can still listen to its [`Intent`] with `cx.on`.
pub trait Intents<S> {
    /// If `method` returns [`deny`], the client is refused with that reason. Any other error, or a panic, is a fault,
    /// and the client is told only that it failed.
    fn on_intent<T: Command>(
        &mut self,
        method: impl Fn(&mut S, &mut Io, &Intent<T>) -> ServiceResult + 'static,
    ) -> Connection;

    /// The same, and what `method` returns is the reply.
    fn on_query<T: Query>(
        &mut self,
        method: impl Fn(&mut S, &mut Io, &Intent<T>) -> ServiceResult<T::Reply> + 'static,
    ) -> Connection;
}

impl<S: 'static> Intents<S> for Cx<'_, S> {
    #[track_caller]
    fn on_intent<T: Command>(
        &mut self,
        method: impl Fn(&mut S, &mut Io, &Intent<T>) -> ServiceResult + 'static,
    ) -> Connection {
        self.on(move |service, io, intent: &Intent<T>| {
            let Err(error) = catch(|| method(service, io, intent)).unwrap_or_else(|panic| Err(panic.into())) else {
                return Ok(());
            };
            let denied = error.into_denied();
            let refusal = denied.as_ref().map_or_else(|_| Refusal::new("failed", "the server could not do this"), told);
            send_refusal(io.sessions, intent.session, intent.id, &refusal);
            denied.map(drop)
        })
    }

    #[track_caller]
    fn on_query<T: Query>(
        &mut self,
        method: impl Fn(&mut S, &mut Io, &Intent<T>) -> ServiceResult<T::Reply> + 'static,
    ) -> Connection {
        self.on_intent(move |service, io, intent| {
            let reply = method(service, io, intent)?;
            Ok(io.sessions.reply(intent.ticket(), &reply)?)
        })
    }
}
