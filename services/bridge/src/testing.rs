//! Playing a client's part in a test or a spec, with no bridge and no socket.

use playkernel::Sessions;
use playkernel::prelude::*;
use serde::Serialize;
use serde_json::Value;

use crate::intent::{carry_out, decode};
use crate::protocol::Refusal;
use crate::replies::told;
use crate::{Command, Format, Query};

/// What a client would have been told.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{code}: {reason}")]
pub struct Refused {
    /// One of the protocol's codes, or `unanswered` for a query that got nothing in its own turn.
    pub code: String,
    /// Why.
    pub reason: String,
}

impl From<Refusal> for Refused {
    fn from(refusal: Refusal) -> Self {
        Self { code: refusal.code.into(), reason: refusal.reason.into() }
    }
}

/// A test's stand-in for a client, in its session's data.
#[derive(Default)]
pub(crate) struct Answers {
    last_id: u64,
    /// To the latest intent.
    answer: Option<Value>,
}

impl Answers {
    pub(crate) fn keep(sessions: &mut Sessions, session: SessionId, message: &impl Serialize) -> Result<(), String> {
        let Some(answers) = sessions.data_mut(session).ok().and_then(|data| data.find_mut::<Self>()) else {
            return Ok(());
        };
        let message = serde_json::to_value(message).map_err(|error| error.to_string())?;
        answers.answer = answers.answer.take().or(Some(message).filter(|message| message[1] == answers.last_id));
        Ok(())
    }
}

/// Sends commands to a [`TestKernel`]. They pass their type, their validation and their guards, as a client's would.
pub trait AsClient {
    /// Sends an intent.
    fn intend<T: Command>(&mut self, session: SessionId, command: T) -> Result<(), Refused>;

    /// Sends a query, and gives its reply.
    fn query<T: Query>(&mut self, session: SessionId, query: T) -> Result<T::Reply, Refused>;
}

fn send<T: Command>(game: &mut TestKernel, session: SessionId, command: &T) -> Result<Option<Value>, Refused> {
    let invalid = |cause| Refusal::new("invalid", cause);
    let answers = game.session_data::<Answers>(session).ok_or(Refusal::new("left", "the session has ended"))?;
    (answers.last_id, answers.answer) = (answers.last_id + 1, None);
    let (id, mut frame) = (answers.last_id, Vec::new());
    Format::MessagePack.write(&mut frame, &("intent", id, T::NAME, command)).map_err(invalid)?;
    let body: T = decode(Format::MessagePack, &frame).map_err(invalid)?;
    game.probe(|cx| carry_out(cx, session, id, body)).map_err(|denied| told(&denied))?;
    match game.session_data::<Answers>(session).and_then(|answers| answers.answer.take()) {
        Some(answer) if answer[0] == "refused" => {
            let [code, reason] = [2, 3].map(|at| answer[at].as_str().unwrap_or_default().to_owned());
            Err(Refused { code, reason })
        }
        answer => Ok(answer.map(|mut answer| answer[2].take())),
    }
}

impl AsClient for TestKernel {
    fn intend<T: Command>(&mut self, session: SessionId, command: T) -> Result<(), Refused> {
        send(self, session, &command).map(drop)
    }

    fn query<T: Query>(&mut self, session: SessionId, query: T) -> Result<T::Reply, Refused> {
        let reply = send(self, session, &query)?.ok_or(Refusal::new("unanswered", "no handler replied"))?;
        serde_json::from_value(reply).map_err(|error| Refusal::new("invalid", error.to_string()).into())
    }
}
