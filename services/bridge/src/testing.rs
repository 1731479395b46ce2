//! Playing a client's part in a test or a spec. It is the real pipeline, with no socket.

use std::rc::Rc;

use playkernel::prelude::*;
use playkernel::testing::{Probe, Unmet};
use serde_json::Value;

use crate::bridge::{Bridge, SharedMemory, open_memory};
use crate::command::{Command, Query};
use crate::endpoint::{ConnectionId, Limits, Listing, Rules};
use crate::game::{Marks, Route, Router};
use crate::login::Credentials;
pub use crate::memory::Refused;

/// Plays the clients of a [`TestKernel`]. No call here runs a tick or moves the clock.
///
/// Boot the game with its own bridge, made [`in_memory`](Bridge::in_memory), and intents pass its whitelist, limits and
/// guards, and facts follow its marks. In a kernel with no bridge, every command is on the whitelist.
///
/// ```
/// use playkernel::prelude::*;
/// use playkernel_bridge::prelude::*;
///
/// #[derive(Debug, serde::Serialize, Topic)]
/// #[topic("Game.Hand")]
/// struct Hand(SessionId, u8);
///
/// let bridge = Bridge::default().forward_to(|hand: &Hand| hand.0).in_memory();
/// let mut game = TestKernel::of(bridge)?;
/// let red = game.join("red")?;
/// let blue = game.join("blue")?;
/// game.publish_remote(&Hand(red, 7));
/// game.expect_received(red, &Hand(red, 7))?;
/// game.expect_not_received::<Hand>(blue)?;
/// # Ok::<(), ServiceError>(())
/// ```
pub trait AsClient {
    /// Connects a client that has proved that it is `player`, and gives its session.
    ///
    /// # Errors
    ///
    /// The goodbye that the client got instead.
    fn join(&mut self, player: impl Into<PlayerId>) -> Result<SessionId, Refused>;

    /// Connects a client as [`join`](Self::join) does, with the credentials that `MayJoin` will see.
    ///
    /// # Errors
    ///
    /// The goodbye that the client got instead.
    fn join_with(&mut self, player: impl Into<PlayerId>, credentials: Credentials) -> Result<SessionId, Refused>;

    /// Breaks a client's connection, so that its player is away. For a reload, [`join`](Self::join) again after this.
    ///
    /// # Errors
    ///
    /// The session had already ended.
    fn cut(&mut self, session: SessionId) -> Result<(), Refused>;

    /// Has a client hear and answer nothing, while its connection stays open, as on a link that has stalled.
    ///
    /// # Errors
    ///
    /// The session had already ended.
    fn stall(&mut self, session: SessionId) -> Result<(), Refused>;

    /// Has a client that was cut or stalled come back to its session, and be sent what it missed.
    ///
    /// # Errors
    ///
    /// The goodbye that the client got instead, such as `expired`.
    fn resume(&mut self, session: SessionId) -> Result<(), Refused>;

    /// Sends an intent. A session that came from `start_session` is given a client first.
    ///
    /// # Errors
    ///
    /// The refusal or the goodbye that the client got, or `not_ready` if it has not been welcomed.
    fn intend<T: Command>(&mut self, session: SessionId, command: T) -> Result<(), Refused>;

    /// Sends a query, and gives its reply.
    ///
    /// # Errors
    ///
    /// The refusal or the goodbye that the client got, or `unanswered` if the answer is to come later.
    fn query<T: Query>(&mut self, session: SessionId, query: T) -> Result<T::Reply, Refused>;

    /// Gives the reply to the latest `T` that the client has sent, for a query that is answered later.
    ///
    /// # Errors
    ///
    /// The refusal or the goodbye that the client got, or `unanswered` if it has had neither.
    fn reply_to<T: Query>(&mut self, session: SessionId) -> Result<T::Reply, Refused>;

    /// Has a client close its connection, as a player who quits does.
    ///
    /// # Errors
    ///
    /// The session had already ended.
    fn leave(&mut self, session: SessionId) -> Result<(), Refused>;

    /// Each `T` that a client has been sent, as JSON, oldest first. The latest 10,000 are kept.
    ///
    /// # Errors
    ///
    /// The kernel has no bridge, or the session did not come from [`join`](Self::join).
    fn received<T: Topic>(&mut self, session: SessionId) -> Result<Vec<Value>, Unmet>;

    /// Checks that a client has been sent a fact like this. Facts are compared as JSON.
    ///
    /// # Errors
    ///
    /// It has not, or [`received`](Self::received) cannot tell.
    fn expect_received<T: Topic>(&mut self, session: SessionId, fact: &T) -> Result<(), Unmet>;

    /// Checks that a client has been sent no `T`.
    ///
    /// # Errors
    ///
    /// It has, or [`received`](Self::received) cannot tell.
    fn expect_not_received<T: Topic>(&mut self, session: SessionId) -> Result<(), Unmet>;
}

impl AsClient for TestKernel {
    fn join(&mut self, player: impl Into<PlayerId>) -> Result<SessionId, Refused> {
        self.join_with(player, Credentials::default())
    }

    fn cut(&mut self, session: SessionId) -> Result<(), Refused> {
        cut(self, session, true)
    }

    fn stall(&mut self, session: SessionId) -> Result<(), Refused> {
        cut(self, session, false)
    }

    fn resume(&mut self, session: SessionId) -> Result<(), Refused> {
        let harness = Harness::of(self)?;
        let id = harness.connection(self, session)?;
        harness.memory.borrow_mut().resume(id, self.now());
        harness.live_connection(self, session)?;
        Ok(())
    }

    fn join_with(&mut self, player: impl Into<PlayerId>, credentials: Credentials) -> Result<SessionId, Refused> {
        let harness = Harness::of(self)?;
        let id = harness.memory.borrow_mut().join(player.into(), credentials, self.now());
        harness.settle(self);
        let memory = harness.memory.borrow();
        let client = memory.client(id);
        if let Some(goodbye) = &client.goodbye {
            return Err(goodbye.clone());
        }
        let session = client.session.ok_or_else(|| Refused::new("shutdown", "the kernel has stopped"))?;
        harness.remember(self, session);
        Ok(session)
    }

    fn intend<T: Command>(&mut self, session: SessionId, command: T) -> Result<(), Refused> {
        let (harness, id) = send(self, session, &command, false)?;
        let memory = harness.memory.borrow();
        let client = memory.client(id);
        match (client.answer(T::NAME), &client.goodbye) {
            (Some(Err(refused)), _) => Err(refused.clone()),
            // Any other goodbye came from the game, which may end a session as it carries an intent out.
            (None, Some(goodbye)) if matches!(goodbye.code.as_str(), "protocol" | "flood") => Err(goodbye.clone()),
            _ => Ok(()),
        }
    }

    fn query<T: Query>(&mut self, session: SessionId, query: T) -> Result<T::Reply, Refused> {
        let (harness, id) = send(self, session, &query, true)?;
        harness.reply_to::<T>(id)
    }

    fn reply_to<T: Query>(&mut self, session: SessionId) -> Result<T::Reply, Refused> {
        let harness = Harness::of(self)?;
        let id = harness.connection(self, session)?;
        harness.reply_to::<T>(id)
    }

    fn leave(&mut self, session: SessionId) -> Result<(), Refused> {
        let harness = Harness::of(self)?;
        let id = harness.live_connection(self, session)?;
        harness.memory.borrow_mut().leave(id, self.now());
        harness.settle(self);
        Ok(())
    }

    #[track_caller]
    fn received<T: Topic>(&mut self, session: SessionId) -> Result<Vec<Value>, Unmet> {
        if self.service::<Bridge>().is_none() {
            return Err(Unmet::new(
                "this kernel has no bridge, so no fact is marked; add yours, with `in_memory()`".into(),
            ));
        }
        let harness = match Harness::of(self) {
            Ok(harness) => harness,
            Err(refused) => return Err(Unmet::new(refused.reason)),
        };
        harness.settle(self);
        let memory = harness.memory.borrow();
        match memory.connection_of(session).map(|id| memory.client(id)) {
            Some(client) if client.has_whole_session => {
                Ok(client.facts.get(T::NAME).into_iter().flatten().cloned().collect())
            }
            _ => Err(Unmet::new(format!("session {session} began with no client; start it with `join`"))),
        }
    }

    #[track_caller]
    fn expect_received<T: Topic>(&mut self, session: SessionId, fact: &T) -> Result<(), Unmet> {
        let received = self.received::<T>(session)?;
        // Through text, as a client gets it, since that is where an `f32` is rounded.
        let wanted: Value = match serde_json::to_string(fact).and_then(|text| serde_json::from_str(&text)) {
            Ok(wanted) => wanted,
            Err(error) => return Err(Unmet::new(format!("{fact:?} cannot be written as JSON: {error}"))),
        };
        if received.contains(&wanted) {
            return Ok(());
        }
        Err(Unmet::new(format!(
            "the client was not sent {wanted}; its `{}` facts were {}",
            T::NAME,
            Value::from(received)
        )))
    }

    #[track_caller]
    fn expect_not_received<T: Topic>(&mut self, session: SessionId) -> Result<(), Unmet> {
        match self.received::<T>(session)?.first() {
            Some(first) => {
                Err(Unmet::new(format!("the client should not have been sent `{}`, but got {first}", T::NAME)))
            }
            None => Ok(()),
        }
    }
}

pub(crate) fn take_feed_frames(game: &mut TestKernel, session: SessionId) -> Result<Vec<Vec<u8>>, Refused> {
    let harness = Harness::of(game)?;
    let id = harness.connection(game, session)?;
    let frames = harness.memory.borrow_mut().take_feed(id);
    frames.ok_or_else(|| Refused::new("too_slow", "a test's client keeps 64 MiB of state; read its mirror more often"))
}

fn cut(game: &mut TestKernel, session: SessionId, is_broken: bool) -> Result<(), Refused> {
    let harness = Harness::of(game)?;
    let id = harness.live_connection(game, session)?;
    harness.memory.borrow_mut().cut(id, is_broken, game.now());
    harness.settle(game);
    Ok(())
}

fn send<T: Command>(
    game: &mut TestKernel,
    session: SessionId,
    command: &T,
    is_query: bool,
) -> Result<(Harness, ConnectionId), Refused> {
    let harness = Harness::of(game)?;
    let id = harness.live_connection(game, session)?;
    if harness.memory.borrow().client(id).key.is_none() {
        return Err(Refused::new("not_ready", "the session has not reached every required milestone"));
    }
    if let Host::Probe(router) = &harness.host
        && !router.has_route(T::NAME)
    {
        router.add_route(Route::of::<T>(is_query));
        harness.memory.borrow_mut().list(Listing::of::<T>());
    }
    harness.memory.borrow_mut().send(id, command, game.now())?;
    harness.settle(game);
    Ok((harness, id))
}

/// The service that the router runs as.
#[derive(Clone)]
enum Host {
    Bridge(Rc<Router<Bridge>>),
    /// The kernel has no bridge.
    Probe(Rc<Router<Probe>>),
}

/// A test kernel's router and in-memory transport.
#[derive(Clone)]
struct Harness {
    host: Host,
    memory: SharedMemory,
}

impl Harness {
    fn of(game: &mut TestKernel) -> Result<Self, Refused> {
        if game.service::<Bridge>().is_some() {
            let Some((router, memory)) = game.with(Bridge::open_memory).flatten() else {
                return Err(Refused::new(
                    "denied",
                    "this bridge has clients on sockets, so it can have none in memory",
                ));
            };
            return Ok(Self { host: Host::Bridge(router), memory });
        }
        let sessions = &*game.sessions();
        let earlier = sessions.ids().find_map(|session| sessions.data(session).ok()?.find::<Self>().cloned());
        Ok(earlier.unwrap_or_else(|| game.probe(Self::on_probe)))
    }

    fn on_probe(cx: &mut Cx<Probe>) -> Self {
        let rules = Rules { limits: Limits::new(cx), ..Rules::default() };
        let router = Router::attach(cx, &rules, Vec::new(), Marks::default());
        let memory = open_memory(cx, &router, rules);
        let releaser = router.clone();
        cx.at(i32::MIN).subscribe(move |cx, end: &SessionEnd| releaser.release(cx, end.session));
        Self { host: Host::Probe(router), memory }
    }

    /// With no bridge to hold the harness, its sessions do.
    fn remember(&self, game: &mut TestKernel, session: SessionId) {
        if let (Host::Probe(_), Ok(data)) = (&self.host, game.sessions().data_mut(session)) {
            data.insert(self.clone());
        }
    }

    /// Runs what waits in the inlet and delivers the output, until neither side has more for the other.
    fn settle(&self, game: &mut TestKernel) {
        loop {
            let now = game.now();
            game.catch_up(now);
            let output = match &self.host {
                Host::Bridge(router) => game.with(|cx| router.take_output(cx)),
                Host::Probe(router) => game.with(|cx| router.take_output(cx)),
            };
            if !self.memory.borrow_mut().handle_output(output.unwrap_or_default(), now) {
                return;
            }
        }
    }

    /// The session's connection. A session that has none is given one.
    fn connection(&self, game: &mut TestKernel, session: SessionId) -> Result<ConnectionId, Refused> {
        self.settle(game);
        if let Some(id) = self.memory.borrow().connection_of(session) {
            return Ok(id);
        }
        let ended = || Refused::new("left", "the session has ended");
        let player = game.sessions().player(session).map_err(|_| ended())?.clone();
        let request = self.memory.borrow_mut().adopt(player, game.now());
        let added = match &self.host {
            Host::Bridge(router) => game.with(|cx| router.add_client(cx, &request, session)),
            Host::Probe(router) => game.with(|cx| router.add_client(cx, &request, session)),
        };
        added.and_then(Result::ok).ok_or_else(ended)?;
        self.remember(game, session);
        self.settle(game);
        Ok(request.connection)
    }

    fn live_connection(&self, game: &mut TestKernel, session: SessionId) -> Result<ConnectionId, Refused> {
        let id = self.connection(game, session)?;
        match &self.memory.borrow().client(id).goodbye {
            Some(goodbye) => Err(goodbye.clone()),
            None if self.memory.borrow().client(id).is_cut => {
                Err(Refused::new("unreachable", "its connection is cut or stalled; call `resume` first"))
            }
            None => Ok(id),
        }
    }

    fn reply_to<T: Query>(&self, id: ConnectionId) -> Result<T::Reply, Refused> {
        let memory = self.memory.borrow();
        let client = memory.client(id);
        match (client.answer(T::NAME), &client.goodbye) {
            (Some(Ok(reply)), _) => {
                serde_json::from_value(reply.clone()).map_err(|error| Refused::new("invalid", error))
            }
            (Some(Err(refused)), _) | (None, Some(refused)) => Err(refused.clone()),
            (None, None) => Err(Refused::new("unanswered", "no answer has come yet")),
        }
    }
}
