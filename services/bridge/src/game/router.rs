//! Turns arrivals into sessions and intents, and gathers each tick's output.

use std::cell::RefCell;
use std::rc::Rc;

use playkernel::ext::Infrastructure;
use playkernel::{
    Cx, Data, EndReason, JoinError, Limit, Priority, ServiceResult, SessionEnd, SessionId, Sessions, Topic,
};

use super::dispatch::{OpenQuery, Route};
use super::forward::Forwarder;
use super::marks::Marks;
use super::outbox::Peer;
use super::replies::{denial, reject_visibly};
use crate::endpoint::{Admitted, Applicant, Arrival, CheckedIntent, FeedEvent, JoinRequest, Output, Rules};
use crate::feed::Feed;
use crate::login::RoundTrip;
use crate::protocol::{MOVED, Refusal, UNAVAILABLE};

/// The bridge's state on the kernel's thread. `S` is the service that it runs as: the bridge, or a test's probe.
pub(crate) struct Router<S> {
    /// In the whitelist's order. One is borrowed while its intent runs, and only an arrival's own turn runs one.
    routes: RefCell<Vec<Route<S>>>,
    /// Never borrowed while a listener runs.
    clients: RefCell<Clients>,
    max_clients: usize,
    refused_joins: Limit,
}

struct Clients {
    forwarder: Forwarder,
    feed: Option<Feed>,
    open_queries: Vec<OpenQuery>,
    output: Output,
}

impl<S: 'static> Router<S> {
    /// Makes a router, and has it hear each fact that is published remotely.
    pub(crate) fn attach(cx: &mut Cx<S>, rules: &Rules, routes: Vec<Route<S>>, marks: Marks) -> Rc<Self> {
        let clients = Clients {
            forwarder: Forwarder::new(marks, cx.journal(), rules.settings.max_backlog_bytes.get()),
            feed: None,
            open_queries: Vec::new(),
            output: Output::default(),
        };
        let router = Rc::new(Self {
            routes: RefCell::new(routes),
            clients: RefCell::new(clients),
            max_clients: rules.settings.max_connections as usize,
            refused_joins: rules.limits.connections.clone(),
        });
        // Even with no marks, so that the kernel reports a game's first fact that has none.
        let sender = router.clone();
        cx.attach_bridge(move |cx, event| sender.clients.borrow_mut().forwarder.forward(&mut cx.io(), event));
        // The goodbye waits for `release`, so that it follows whatever other listeners send.
        cx.at(Priority::CORE).on(|_, io, end: &SessionEnd| {
            if let Some(peer) = Peer::of(io.sessions, end.session) {
                peer.end_reason = end.reason.clone();
            }
        });
        router
    }

    /// Sends each `T` to its recipient, however it is published.
    pub(crate) fn relay<T: Topic>(self: &Rc<Self>, cx: &mut Cx<S>, recipient: fn(&T) -> SessionId) {
        let router = self.clone();
        cx.on(move |_, io, fact: &T| router.clients.borrow_mut().forwarder.relay(io, recipient(fact), fact));
    }

    /// Adds the route of a command that has been added to the endpoint's whitelist.
    pub(crate) fn add_route(&self, route: Route<S>) {
        self.routes.borrow_mut().push(route);
    }

    /// Returns false if it has one.
    pub(crate) fn attach_feed(&self, feed: Feed) -> bool {
        self.clients.borrow_mut().feed.replace(feed).is_none()
    }

    pub(crate) fn has_route(&self, name: &str) -> bool {
        self.routes.borrow().iter().any(|route| route.name == name)
    }

    pub(crate) fn has_clients(&self) -> bool {
        self.clients.borrow().forwarder.peer_count() > 0
    }

    /// Does what one arrival asks. Call it as a turn of its own.
    #[inline]
    pub(crate) fn receive(&self, cx: &mut Cx<S>, arrival: Arrival) -> ServiceResult {
        match arrival {
            Arrival::Intent(intent) => self.dispatch(cx, intent)?,
            Arrival::Join(request) => self.join(cx, &request)?,
            Arrival::Refused(refused) => reject_visibly(&mut cx.io(), *refused)?,
            Arrival::Presence { session, is_away } => {
                cx.set_away(session, is_away);
            }
            Arrival::RoundTrip { session, time } => {
                if let Ok(data) = cx.sessions().data_mut(session) {
                    data.insert(RoundTrip(time));
                }
            }
            Arrival::Feed { session, epoch, event } => {
                if let Some(feed) = &self.clients.borrow().feed
                    && cx.sessions().contains(session)
                {
                    feed.record(session, epoch, event);
                }
            }
            Arrival::Left { session, reason } => {
                cx.end_session_with(session, reason);
            }
        }
        Ok(())
    }

    #[inline]
    fn dispatch(&self, cx: &mut Cx<S>, intent: CheckedIntent) -> ServiceResult {
        if !cx.sessions().contains(intent.session) {
            return Ok(());
        }
        let open_query = self.routes.borrow_mut()[intent.command].dispatch(cx, intent)?;
        if let Some(open_query) = open_query {
            self.clients.borrow_mut().open_queries.push(open_query);
        }
        Ok(())
    }

    fn join(&self, cx: &mut Cx<S>, request: &JoinRequest) -> ServiceResult {
        match self.start_session(cx, request) {
            Ok(session) => self.add_client(cx, request, session),
            Err(refusal) => {
                self.clients.borrow_mut().output.admissions.push((request.connection, Err(refusal)));
                Ok(())
            }
        }
    }

    fn start_session(&self, cx: &mut Cx<S>, request: &JoinRequest) -> Result<SessionId, Refusal> {
        let full = || Refusal::new("full", "the server is full");
        // Sessions that wait for a resume hold no socket, and must not pile up without end.
        let is_full = self.clients.borrow().forwarder.peer_count() >= self.max_clients;
        if is_full && cx.sessions().of_player(&request.player).is_none() {
            self.refused_joins.hit();
            return Err(full());
        }
        if request.applicant.is_rejoining && is_playing_on_another_client(cx.sessions(), request) {
            return Err(Refusal::replaced());
        }
        let mut data = Data::default();
        data.insert(request.applicant);
        data.insert(request.credentials.clone());
        cx.start_session_with(&request.player, data).map_err(|error| match error {
            // A server that is draining, or has lost its database, is worth another try.
            JoinError::Denied(denied) if cx.monitor().readiness().is_err() => {
                Refusal { code: UNAVAILABLE, ..denial(&denied) }
            }
            JoinError::Denied(denied) => denial(&denied),
            JoinError::NotRunning => Refusal::shutdown(),
            JoinError::Full { .. } => full(),
            other => Refusal::new("denied", other.to_string()),
        })
    }

    /// Answers a join with a session that has started.
    pub(crate) fn add_client(&self, cx: &mut Cx<S>, request: &JoinRequest, session: SessionId) -> ServiceResult {
        let player = cx.sessions().player(session)?.clone();
        let clients = &mut *self.clients.borrow_mut();
        clients.forwarder.add_peer(&mut cx.io(), session, request.format)?;
        if let Some(feed) = clients.feed.as_ref().filter(|_| request.wants_feed) {
            feed.record(session, 0, FeedEvent::Opened);
        }
        clients.output.admissions.push((request.connection, Ok(Admitted { session, player })));
        Ok(())
    }

    /// Gives a session's client its last messages and its goodbye.
    pub(crate) fn release(&self, cx: &mut Cx<S>, session: SessionId) {
        let clients = &mut *self.clients.borrow_mut();
        let Some(peer) = clients.forwarder.remove_peer(cx.sessions(), session, &mut clients.output) else { return };
        if let Some(feed) = &clients.feed {
            feed.forget(session);
        }
        let goodbye = match peer.end_reason {
            EndReason::Replaced => Refusal::replaced(),
            EndReason::Shutdown => Refusal::shutdown(),
            EndReason::Kicked(reason) => Refusal::new("kicked", reason),
            EndReason::Lost(reason) => Refusal::new(UNAVAILABLE, reason),
            // Not through `new`, which would cut a long address short.
            EndReason::Moved(address) => Refusal { code: MOVED, reason: address.into() },
            _ => Refusal::new("left", "the session has ended"),
        };
        clients.output.ended.push((session, goodbye));
    }

    /// Takes all that the clients have been sent since the last call.
    pub(crate) fn take_output(&self, cx: &mut Cx<S>) -> Output {
        let clients = &mut *self.clients.borrow_mut();
        for open_query in std::mem::take(&mut clients.open_queries) {
            if open_query.watch(cx) {
                clients.open_queries.push(open_query);
            }
        }
        let mut output = std::mem::take(&mut clients.output);
        output.feed = clients.feed.as_ref().map(Feed::take_frames).unwrap_or_default();
        clients.forwarder.finish(&mut cx.io(), &mut output);
        output
    }
}

/// A tab that wakes after a long sleep must not throw out the one that the player has since opened.
fn is_playing_on_another_client(sessions: &Sessions, request: &JoinRequest) -> bool {
    let Some(session) = sessions.of_player(&request.player) else { return false };
    let Some(holder) = sessions.data(session).ok().and_then(Data::find::<Applicant>) else { return false };
    holder.client != request.applicant.client && !sessions.is_away(session)
}
