//! Asking another server.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::time::Duration;

use playkernel::prelude::*;
use playkernel::{NeedError, Outcome, name};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::oneshot;

use crate::link::{NAME_BYTES, To};
use crate::packet::{self, Kind};
use crate::{Cluster, EncodeError};

/// Something that one server asks of another, which lists it with [`Cluster::answers`].
pub trait Question: Debug + Serialize + DeserializeOwned + 'static {
    /// The topic of its [`Asked`](crate::Asked).
    const NAME: &'static str;
    /// What comes back.
    type Answer: Serialize + DeserializeOwned;
}

/// Which server to ask.
#[derive(Clone, Copy, Debug)]
pub enum Whom<'a> {
    /// One of those that answer this question and are not draining. This server is asked only if no other can be.
    Any,
    /// The one with this name, which may be this one.
    Server(&'a str),
}

/// Why a question has no answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum AskError {
    /// It was not delivered.
    #[error("no server takes this question; check the server's name, and that it calls `answers`")]
    Nobody,
    /// It was not sent.
    #[error("the broker is down, or too much is waiting for it; try again later")]
    Unavailable,
    /// It may or may not have been acted on.
    #[error("no answer came by the deadline")]
    TimedOut,
    /// The other server said no.
    #[error("it was refused: {0}")]
    Refused(String),
    /// The answer does not fit its type.
    #[error("the answer could not be decoded: {0}; check that both servers use the same type")]
    Undecodable(String),
    /// The question has no form on the wire.
    #[error(transparent)]
    Encode(#[from] EncodeError),
    /// The asking service cannot use the cluster.
    #[error(transparent)]
    Need(#[from] NeedError),
}

type Reply = Result<Vec<u8>, AskError>;

/// The cluster's verbs, for a service that [`needs`](Service::needs) it.
pub trait Servers<S> {
    /// Asks a server. `then` gets the answer or the error by the deadline. It is a task, and is cancelled as one is.
    fn ask_server<Q: Question, R: Outcome>(
        &mut self,
        whom: Whom<'_>,
        question: &Q,
        deadline: Duration,
        then: impl FnOnce(&mut Cx<'_, S>, Result<Q::Answer, AskError>) -> R + 'static,
    ) -> Connection;

    /// This server's name, as other servers see it in a fact's origin.
    fn server_name(&mut self) -> Result<String, NeedError>;
}

impl<S: 'static> Servers<S> for Cx<'_, S> {
    #[track_caller]
    fn ask_server<Q: Question, R: Outcome>(
        &mut self,
        whom: Whom<'_>,
        question: &Q,
        deadline: Duration,
        then: impl FnOnce(&mut Cx<'_, S>, Result<Q::Answer, AskError>) -> R + 'static,
    ) -> Connection {
        let sent =
            self.with(|cx: &mut Cx<Cluster>| send(cx, whom, question, deadline)).map_err(AskError::Need).flatten();
        let reply = async move {
            let reply = tokio::time::timeout(deadline, sent?).await;
            reply.map_err(|_| AskError::TimedOut)?.unwrap_or(Err(AskError::Unavailable))
        };
        self.spawn(reply, |cx, reply| then(cx, reply.and_then(|it| packet::decode(&it).map_err(AskError::Undecodable))))
    }

    fn server_name(&mut self) -> Result<String, NeedError> {
        self.with(|cx: &mut Cx<Cluster>| cx.link().name.to_string())
    }
}

/// The questions with no answer yet. Each is a task, so `max_tasks` bounds them.
#[derive(Default)]
pub(crate) struct Asking {
    last_id: u64,
    waiting: BTreeMap<u64, Waiting>,
}

struct Waiting {
    asker: oneshot::Sender<Reply>,
    /// The question itself, if this server may answer it when no other does.
    spare: Option<(Kind, Vec<u8>)>,
}

impl Asking {
    pub(crate) fn settle(&mut self, id: u64, reply: Reply) {
        self.waiting.remove(&id).map(|waiting| waiting.asker.send(reply));
    }

    pub(crate) fn forget_abandoned(&mut self) {
        self.waiting.retain(|_, waiting| !waiting.asker.is_closed());
    }
}

fn send<Q: Question>(
    cluster: &mut Cluster,
    whom: Whom<'_>,
    question: &Q,
    deadline: Duration,
) -> Result<oneshot::Receiver<Reply>, AskError> {
    let to = match whom {
        Whom::Any => To::Group(name::shortened(Q::NAME)),
        Whom::Server(name) if NAME_BYTES.contains(&name.len()) => To::Server(name.to_owned()),
        Whom::Server(_) => return Err(AskError::Nobody),
    };
    let mut body = Vec::new();
    packet::encode(&mut body, question)?;
    cluster.link().check_size(Q::NAME.len() + body.len())?;
    cluster.asking.last_id += 1;
    let (id, (asker, reply)) = (cluster.asking.last_id, oneshot::channel());
    let kind =
        Kind::Question { id, name: Q::NAME.to_owned(), millis: deadline.as_millis().try_into().unwrap_or(u64::MAX) };
    let may_answer = matches!(whom, Whom::Any) && cluster.questions.contains_key(Q::NAME) && !cluster.is_draining;
    cluster.asking.waiting.insert(id, Waiting { asker, spare: may_answer.then(|| (kind.clone(), body.clone())) });
    if !cluster.link().send(to, kind, body) {
        ask_self_or(cluster, id, AskError::Unavailable);
    }
    Ok(reply)
}

pub(crate) fn ask_self_or(cluster: &mut Cluster, id: u64, error: AskError) {
    let question = cluster.asking.waiting.get_mut(&id).and_then(|waiting| waiting.spare.take());
    let link = cluster.link();
    if !question.is_some_and(|(kind, body)| link.send(To::Asker(link.boot), kind, body)) {
        cluster.asking.settle(id, Err(error));
    }
}
