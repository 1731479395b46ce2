//! Answering intents, and telling the game what was refused.

use std::time::Duration;

use playkernel::{Denied, Io, ServiceResult, SessionId, Sessions, Topic, deny};
use serde::Serialize;

use super::intent::Ticket;
use super::outbox::Peer;
use crate::command::{Command, Query};
use crate::endpoint::RefusedIntent;
use crate::protocol::{RATE_LIMITED, Refusal};

const TIME_BETWEEN_REPORTS: Duration = Duration::from_secs(1);

/// A client sent an intent too often. It is published at most once a second for each session.
#[derive(Debug, Serialize, Topic)]
#[topic("Net.RateLimited")]
#[non_exhaustive]
pub struct RateLimited {
    /// Whose client.
    #[session]
    pub session: SessionId,
    /// The latest intent that was refused.
    pub intent: String,
    /// How many of the session's intents were turned away, since the last fact of this kind.
    pub count: u64,
}

/// An intent was refused at a stage other than its rate limit. It is published at most once a second for each session.
#[derive(Debug, Serialize, Topic)]
#[topic("Net.Rejected")]
#[non_exhaustive]
pub struct Rejected {
    /// Whose client.
    #[session]
    pub session: SessionId,
    /// The latest intent that was refused. If it is not on the whitelist, this is the client's own text.
    pub intent: String,
    /// The code that the client was given.
    pub code: &'static str,
    /// The reason that it was given.
    pub reason: String,
    /// How many were refused, since the last of these.
    pub count: u64,
}

/// Why an answer or a fact was not sent.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SendError {
    /// The value has no form on the wire.
    #[error("it cannot be encoded: {0}")]
    Unencodable(String),
}

/// Answering intents, through `io.sessions` or `cx.sessions()`.
///
/// An intent gets one answer at most. A second is dropped, and so is one to a client that has left.
pub trait Replies {
    /// Answers a query.
    ///
    /// # Errors
    ///
    /// The reply cannot be encoded in the client's format.
    fn reply<T: Query>(&mut self, ticket: Ticket<T>, reply: &T::Reply) -> Result<(), SendError>;

    /// Tells the client that its intent was not carried out.
    fn refuse<T: Command>(&mut self, ticket: Ticket<T>, reason: impl Into<String>);

    /// Replies with an `Ok`, and refuses with an `Err`, such as the result of a transaction.
    ///
    /// The client is told only words that are meant for players, and never an error's own text.
    ///
    /// # Errors
    ///
    /// The reply cannot be encoded in the client's format.
    fn answer<T: Query>(&mut self, ticket: Ticket<T>, result: Result<T::Reply, impl Into<Denied>>) -> ServiceResult;
}

/// The name under which a replay checks each answer.
const ANSWER: &str = "Net.Answer";

impl Replies for Sessions {
    fn reply<T: Query>(&mut self, ticket: Ticket<T>, reply: &T::Reply) -> Result<(), SendError> {
        if !ticket.answered.get() {
            self.witness().see(ANSWER, T::NAME, || reply);
            send(self, ticket.session, &("reply", ticket.id, reply))?;
            ticket.answered.set();
        }
        Ok(())
    }

    fn refuse<T: Command>(&mut self, ticket: Ticket<T>, reason: impl Into<String>) {
        refuse_ticket(self, &ticket, &Refusal::new("denied", reason.into()));
    }

    fn answer<T: Query>(&mut self, ticket: Ticket<T>, result: Result<T::Reply, impl Into<Denied>>) -> ServiceResult {
        match result {
            Ok(reply) => self.reply(ticket, &reply)?,
            Err(error) => refuse_ticket(self, &ticket, &denial(&error.into())),
        }
        Ok(())
    }
}

pub(super) fn send(sessions: &mut Sessions, session: SessionId, message: &impl Serialize) -> Result<(), SendError> {
    let Some(peer) = Peer::of(sessions, session) else { return Ok(()) };
    peer.send(|format, bytes| format.write(bytes, message)).map_err(SendError::Unencodable)
}

pub(super) fn send_refusal(sessions: &mut Sessions, session: SessionId, id: u64, refusal: &Refusal) {
    send(sessions, session, &("refused", id, refusal.code, &refusal.reason)).expect("text and numbers always encode");
}

pub(super) fn refuse_ticket<T>(sessions: &mut Sessions, ticket: &Ticket<T>, refusal: &Refusal) {
    if !ticket.answered.get() {
        ticket.answered.set();
        sessions.witness().see(ANSWER, format_args!("a refusal: {}", refusal.reason), || refusal.code);
        send_refusal(sessions, ticket.session, ticket.id, refusal);
    }
}

/// Refuses an intent that reached no guard's or handler's verdict. The error lets an inspector show it, and is no fault.
pub(super) fn reject_visibly(io: &mut Io, refused: RefusedIntent) -> ServiceResult {
    let RefusedIntent { name, refusal, .. } = &refused;
    let reason = format!("`{name}` was refused as {}: {}", refusal.code, refusal.reason);
    reject(io, refused);
    deny(reason)
}

/// Refuses an intent that no handler has seen, and tells the game unless it was told within the last second.
pub(super) fn reject(io: &mut Io, refused: RefusedIntent) {
    let RefusedIntent { session, id, name: intent, refusal } = refused;
    let now = io.now();
    send_refusal(io.sessions, session, id, &refusal);
    let Some(peer) = Peer::of(io.sessions, session) else { return };
    let is_rate_limited = refusal.code == RATE_LIMITED;
    let refusals = if is_rate_limited { &mut peer.rate_limited } else { &mut peer.rejected };
    refusals.unreported += 1;
    if now < refusals.next_report {
        return;
    }
    refusals.next_report = now + TIME_BETWEEN_REPORTS;
    let count = std::mem::take(&mut refusals.unreported);
    if is_rate_limited {
        io.out.post(RateLimited { session, intent, count });
    } else {
        io.out.post(Rejected { session, intent, code: refusal.code, reason: refusal.reason.into(), count });
    }
}

/// What a client is told of a denial. Only a guard's own reason is written for players.
pub(super) fn denial(denied: &Denied) -> Refusal {
    match denied.kind() {
        playkernel::Refusal::Guard => Refusal::new("denied", denied.reason().to_owned()),
        _ => Refusal::new("denied", "the server could not check this"),
    }
}

/// What a client is told of a fault.
pub(super) fn failure() -> Refusal {
    Refusal::new("failed", "the server could not do this")
}
