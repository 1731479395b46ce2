//! The in-memory transport: clients with no socket, which speak JSON to the real endpoint and keep what they get.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::net::Ipv4Addr;
use std::time::Duration;

use playkernel::ext::Inlet;
use playkernel::{PlayerId, SessionId};
use serde_json::{Value, json};

use crate::FEED_MARK;
use crate::command::Command;
use crate::encoding::Format;
use crate::endpoint::{Arrival, ConnectionId, Disconnect, Endpoint, JoinRequest, Listing, Output, Rules, Transmit};
use crate::login::Credentials;
use crate::notice::{Notice, ServerMessage, parse_frame};
use crate::walk::check_finite;

const FORMAT: Format = Format::Json;
/// How many facts of each topic a client keeps. Past it, the oldest go.
const KEPT_FACTS: usize = 10_000;
/// How much state a client keeps for a test to read.
const KEPT_FEED_BYTES: usize = 64 << 20;

/// What a client was told in place of what it asked for.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{code}: {reason}")]
pub struct Refused {
    /// One of the protocol's codes, or `unanswered` for a query whose answer has not come yet.
    pub code: String,
    /// The reason that the client was given.
    pub reason: String,
}

impl Refused {
    pub(crate) fn new(code: &str, reason: impl ToString) -> Self {
        Self { code: code.into(), reason: reason.to_string() }
    }
}

/// What one client knows.
#[derive(Default)]
pub(crate) struct MemoryClient {
    pub(crate) session: Option<SessionId>,
    /// What resumes its session, once it has been welcomed.
    pub(crate) key: Option<String>,
    /// While this is set, it reads and sends nothing.
    pub(crate) is_cut: bool,
    /// Whether it was there from its session's start, and so has missed nothing.
    pub(crate) has_whole_session: bool,
    pub(crate) facts: HashMap<String, VecDeque<Value>>,
    /// The id of the latest intent of each name.
    latest_intents: HashMap<&'static str, u64>,
    /// The answers to those.
    answers: HashMap<u64, Result<Value, Refused>>,
    pub(crate) goodbye: Option<Refused>,
    /// The frames of state that no test has read, and the size of all that have come since one did.
    feed: Vec<Vec<u8>>,
    feed_bytes: usize,
    last_intent: u64,
    received: u64,
}

impl MemoryClient {
    /// The answer to the latest intent with this name, if one has come.
    pub(crate) fn answer(&self, name: &str) -> Option<&Result<Value, Refused>> {
        self.answers.get(self.latest_intents.get(name)?)
    }

    /// Takes in a frame. Returns whether it asked for an acknowledgement.
    fn read(&mut self, frame: &[u8]) -> bool {
        if frame.first() == Some(&FEED_MARK) {
            self.feed_bytes += frame.len();
            if self.feed_bytes <= KEPT_FEED_BYTES {
                self.feed.push(frame.into());
            }
            return false;
        }
        let mut is_pinged = false;
        for message in parse_frame(FORMAT, &frame.to_vec().into()).expect("the endpoint writes the protocol") {
            match message {
                ServerMessage::Notice(notice) => self.keep(notice),
                ServerMessage::Welcome(welcome) => self.key = Some(welcome.key),
                ServerMessage::Wait => {}
                ServerMessage::Ping(_) => is_pinged = true,
                ServerMessage::Bye { code, reason } => self.goodbye = Some(Refused { code, reason }),
            }
        }
        is_pinged
    }

    fn keep(&mut self, notice: Notice) {
        self.received += 1;
        let (id, answer) = match notice {
            Notice::Fact { topic, payload } => {
                let facts = self.facts.entry(topic).or_default();
                if facts.len() == KEPT_FACTS {
                    facts.pop_front();
                }
                facts.push_back(payload.read().expect("it was read as JSON already"));
                return;
            }
            Notice::Reply { id, body } => (id, body.read().map_err(|error| Refused::new("invalid", error))),
            Notice::Refused { id, code, reason } => (id, Err(Refused { code, reason })),
            Notice::Reset | Notice::State(_) => unreachable!("these are no messages"),
        };
        if self.latest_intents.values().any(|&latest| latest == id) {
            self.answers.insert(id, answer);
        }
    }
}

pub(crate) struct MemoryTransport {
    endpoint: Endpoint<ConnectionId>,
    inlet: Inlet<Arrival>,
    /// They are kept after their goodbyes, so that a test can ask what they got.
    clients: BTreeMap<ConnectionId, MemoryClient>,
    by_session: HashMap<SessionId, ConnectionId>,
}

impl MemoryTransport {
    pub(crate) fn new(rules: Rules, inlet: Inlet<Arrival>) -> Self {
        Self { endpoint: Endpoint::new(rules), inlet, clients: BTreeMap::new(), by_session: HashMap::new() }
    }

    pub(crate) fn list(&mut self, listing: Listing) {
        self.endpoint.list(listing);
    }

    pub(crate) fn client(&self, id: ConnectionId) -> &MemoryClient {
        &self.clients[&id]
    }

    /// Gives `None` if more has come than a client keeps.
    pub(crate) fn take_feed(&mut self, id: ConnectionId) -> Option<Vec<Vec<u8>>> {
        let client = self.clients.get_mut(&id).filter(|client| client.feed_bytes <= KEPT_FEED_BYTES)?;
        client.feed_bytes = 0;
        Some(std::mem::take(&mut client.feed))
    }

    pub(crate) fn connection_of(&self, session: SessionId) -> Option<ConnectionId> {
        self.by_session.get(&session).copied()
    }

    /// Connects a client that is taken to be `player`, and has it ask for a session.
    pub(crate) fn join(&mut self, player: PlayerId, credentials: Credentials, now: Duration) -> ConnectionId {
        let id = self.connect(MemoryClient { has_whole_session: true, ..MemoryClient::default() }, now);
        self.endpoint.handle_known_client(id, player, credentials, now);
        self.deliver_arrivals();
        id
    }

    /// Connects a client for a session that has already started. The caller answers the request.
    pub(crate) fn adopt(&mut self, player: PlayerId, now: Duration) -> JoinRequest {
        let id = self.connect(MemoryClient::default(), now);
        self.endpoint.handle_known_client(id, player, Credentials::default(), now);
        match self.endpoint.arrivals().pop() {
            Some(Arrival::Join(request)) => *request,
            _ => unreachable!("a client that has said who it is asks to join"),
        }
    }

    fn connect(&mut self, client: MemoryClient, now: Duration) -> ConnectionId {
        let id = self.endpoint.connect(FORMAT, Ipv4Addr::LOCALHOST.into(), now, |id| id);
        self.clients.insert(id, client);
        id
    }

    /// Has a client read nothing more. With `is_broken`, the server also sees its socket end.
    pub(crate) fn cut(&mut self, id: ConnectionId, is_broken: bool, now: Duration) {
        if is_broken {
            self.endpoint.handle_disconnect(id, Disconnect::Dropped, now);
        }
        if let Some(client) = self.clients.get_mut(&id) {
            client.is_cut = true;
        }
        self.deliver_arrivals();
    }

    /// Has a client read again, and if the server has dropped its socket, resume its session on a new one.
    pub(crate) fn resume(&mut self, mut id: ConnectionId, now: Duration) {
        if self.endpoint.state(id).is_none() {
            id = self.reconnect(id, now);
        }
        if let Some(client) = self.clients.get_mut(&id) {
            client.is_cut = false;
        }
        self.read_frames(id, now);
        self.deliver_arrivals();
    }

    fn reconnect(&mut self, old_id: ConnectionId, now: Duration) -> ConnectionId {
        let client = self.clients.remove(&old_id).expect("no client is forgotten");
        let hello = json!(["hello", { "resume": client.key, "received": client.received }]);
        let session = client.session;
        let id = self.connect(client, now);
        self.by_session.extend(session.map(|session| (session, id)));
        self.endpoint.handle_frame(id, hello.to_string().as_bytes(), now);
        id
    }

    pub(crate) fn send<T: Command>(&mut self, id: ConnectionId, command: &T, now: Duration) -> Result<(), Refused> {
        let client = self.clients.get_mut(&id).expect("no client is forgotten");
        let mut frame = Vec::new();
        // JSON would write `null` in place of such a number.
        check_finite(command).map_err(|reason| Refused::new("invalid", reason))?;
        let message = ("intent", client.last_intent + 1, T::NAME, command);
        FORMAT.write(&mut frame, &message).map_err(|reason| Refused::new("invalid", reason))?;
        client.last_intent += 1;
        if let Some(earlier) = client.latest_intents.insert(T::NAME, client.last_intent) {
            client.answers.remove(&earlier);
        }
        self.endpoint.handle_frame(id, &frame, now);
        self.read_frames(id, now);
        self.deliver_arrivals();
        Ok(())
    }

    pub(crate) fn leave(&mut self, id: ConnectionId, now: Duration) {
        self.endpoint.handle_disconnect(id, Disconnect::Left, now);
        if let Some(client) = self.clients.get_mut(&id) {
            client.goodbye.get_or_insert_with(|| Refused::new("left", "the session has ended"));
        }
        self.deliver_arrivals();
    }

    /// Gives the clients a tick's output. Returns whether that left work in the inlet.
    pub(crate) fn handle_output(&mut self, output: Output, now: Duration) -> bool {
        for (id, admission) in &output.admissions {
            if let (Some(client), Ok(admitted)) = (self.clients.get_mut(id), admission) {
                client.session = Some(admitted.session);
                self.by_session.insert(admitted.session, *id);
            }
        }
        self.endpoint.handle_output(output, now);
        self.read_all_frames(now);
        self.endpoint.handle_timeout(now);
        self.read_all_frames(now);
        self.deliver_arrivals()
    }

    fn read_all_frames(&mut self, now: Duration) {
        for id in self.endpoint.take_writable() {
            self.read_frames(id, now);
        }
    }

    fn read_frames(&mut self, id: ConnectionId, now: Duration) {
        let Some(client) = self.clients.get_mut(&id).filter(|client| !client.is_cut) else { return };
        loop {
            let mut is_pinged = false;
            if self.endpoint.transmit(id, || now, |frame| is_pinged = client.read(frame)) != Transmit::Frame {
                return;
            }
            if is_pinged {
                self.endpoint.handle_frame(id, format!("[\"ack\",{}]", client.received).as_bytes(), now);
            }
        }
    }

    /// Returns whether the inlet took any.
    fn deliver_arrivals(&mut self) -> bool {
        let arrivals = self.endpoint.arrivals();
        !arrivals.is_empty() && self.inlet.send_all(arrivals).is_ok()
    }
}
