//! What other services can do with the cluster.

use std::cell::Cell;
use std::time::Duration;

use playkernel::prelude::*;
use playkernel::{NeedError, Outcome};

use crate::asking::Reply;
use crate::cluster::Cluster;
use crate::packet;
use crate::question::{AskError, Question, Whom};

/// The cluster's verbs, for a service that [`needs`](Service::needs) it.
pub trait Servers<S> {
    /// Asks another server a question. `then` runs in a later turn, with the answer or an [`AskError`].
    ///
    /// Disconnect the result to cancel it. With [`during`](Cx::during), it is cancelled when that session or scope ends.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// use playkernel::prelude::*;
    /// use playkernel_cluster::prelude::*;
    ///
    /// #[derive(Debug, serde::Serialize, serde::Deserialize)]
    /// struct CountPlayers;
    /// impl Question for CountPlayers {
    ///     const NAME: &'static str = "Lobby.CountPlayers";
    ///     type Answer = usize;
    /// }
    ///
    /// struct Lobby {
    ///     players_in_europe: Option<usize>,
    /// }
    ///
    /// fn refresh(cx: &mut Cx<Lobby>) {
    ///     cx.ask_server(Whom::Server("europe"), &CountPlayers, Duration::from_secs(2), |cx, answer| {
    ///         cx.players_in_europe = answer.ok();
    ///     });
    /// }
    /// ```
    fn ask_server<Q: Question, R: Outcome>(
        &mut self,
        whom: Whom<'_>,
        question: &Q,
        deadline: Duration,
        then: impl FnOnce(&mut Cx<'_, S>, Result<Q::Answer, AskError>) -> R + 'static,
    ) -> Connection;

    /// This server's name, as other servers see it in a fact's origin.
    ///
    /// # Errors
    ///
    /// This service does not need the cluster, or the cluster has stopped.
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
        let sent = self.with(|cx: &mut Cx<Cluster>| cx.send_question(whom, question, deadline));
        let replied = match sent.map_err(AskError::Need).flatten() {
            Ok(replied) => replied,
            // As a task, so that `then` still runs later and can be cancelled, even with no cluster.
            Err(error) => return self.spawn(async {}, |cx, ()| then(cx, Err(error))),
        };
        let then = Cell::new(Some(then));
        self.once().connect(&replied, move |cx, reply| {
            let then = then.take().expect("it listens only once");
            then(cx, decode::<Q>(reply))
        })
    }

    fn server_name(&mut self) -> Result<String, NeedError> {
        self.with(|cx: &mut Cx<Cluster>| cx.sender().server_name().to_owned())
    }
}

fn decode<Q: Question>(reply: &Reply) -> Result<Q::Answer, AskError> {
    match reply {
        Ok(body) => packet::decode(body).map_err(AskError::Undecodable),
        Err(error) => Err(error.clone()),
    }
}
