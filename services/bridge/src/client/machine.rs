//! The protocol's client side, with no socket or clock.
//!
//! A driver tells the [`Machine`] what has happened, and when, through the `handle_*` methods. It then does each of
//! [`poll_action`](Machine::poll_action), and calls again at [`next_timeout`](Machine::next_timeout).

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;
use serde::Serialize;

use super::login::Login;
use super::retries::Retries;
use super::watchdog::{Health, Watchdog};
use crate::FEED_MARK;
use crate::command::Command;
use crate::notice::{ClientError, Notice, ServerMessage, parse_frame};
use crate::protocol::{Hello, MOVED, TOO_SLOW, UNAVAILABLE, Welcome};

/// How many intents may be unconfirmed, and how many notices may be unread.
pub(super) const MAX_WAITING: usize = 65_536;
/// A timeout that is handled later than this shows that the program was not running the client.
const LATENESS: Duration = Duration::from_millis(250);

/// How the client's connection stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// All is well.
    Open,
    /// Nothing has got through for about two seconds.
    Stalled,
    /// It is coming back to its session, on a new socket.
    Resuming,
    /// It has no session, and is asking for a new one.
    Joining,
    /// The client has given up, and will not connect again.
    Closed,
}

/// What the driver is to do.
#[derive(Debug)]
pub(super) enum Action {
    /// Drop any socket, and open one to this URL.
    Connect(String),
    Send(Bytes),
    /// Drop the socket, without the close that would end the session.
    Disconnect,
}

enum Phase {
    /// There is no socket until this time.
    Waiting(Duration),
    /// The socket has until this time to open.
    Connecting(Duration),
    /// The welcome, or word that it is on its way, has until this time to come.
    Greeting(Duration),
    Open {
        is_stalled: bool,
    },
    Closed(ClientError),
}

struct Session {
    address: String,
    key: String,
    received: u64,
    last_id: u64,
    /// The intents that the server may not have. The last has `last_id`.
    unconfirmed: VecDeque<Bytes>,
}

pub(super) struct Machine {
    pub(super) login: Login,
    /// Tells it apart from its player's other clients.
    id: u32,
    phase: Phase,
    session: Option<Session>,
    /// The latest, which stays once its session is over.
    pub(super) welcome: Option<Welcome>,
    retries: Retries,
    watchdog: Watchdog,
    /// What to report if its patience runs out.
    last_failure: ClientError,
    actions: VecDeque<Action>,
    pub(super) notices: VecDeque<Notice>,
    /// Its own time, which leaves out `paused`.
    now: Duration,
    paused: Duration,
}

/// What the program asks.
impl Machine {
    /// Its clock starts at zero.
    pub(super) fn new(url: String, login: Login, seed: u64) -> Self {
        let addresses = [url].into_iter().chain(login.fallbacks.iter().cloned()).collect();
        let mut machine = Self {
            retries: Retries::new(addresses, login.patience, seed),
            login,
            id: seed as u32,
            phase: Phase::Waiting(Duration::ZERO),
            session: None,
            welcome: None,
            watchdog: Watchdog::default(),
            last_failure: no_answer(),
            actions: VecDeque::new(),
            notices: VecDeque::new(),
            now: Duration::ZERO,
            paused: Duration::ZERO,
        };
        machine.connect();
        machine
    }

    pub(super) fn status(&self) -> Status {
        match self.phase {
            Phase::Open { is_stalled: false } => Status::Open,
            Phase::Open { is_stalled: true } => Status::Stalled,
            Phase::Closed(_) => Status::Closed,
            _ if self.session.is_some() => Status::Resuming,
            _ => Status::Joining,
        }
    }

    pub(super) fn address(&self) -> &str {
        self.retries.address()
    }

    pub(super) fn check_is_live(&self) -> Result<(), ClientError> {
        match &self.phase {
            Phase::Closed(error) => Err(error.clone()),
            _ => Ok(()),
        }
    }

    /// Gives the intent's id, or `None` if there is no session to send it in.
    pub(super) fn send<T: Command>(&mut self, command: &T, time: Duration) -> Result<Option<u64>, ClientError> {
        self.check_is_live()?;
        self.advance(time);
        let Some(session) = &mut self.session else { return Ok(None) };
        if session.unconfirmed.len() >= MAX_WAITING {
            return Err(ClientError::Backlog);
        }
        let id = session.last_id + 1;
        let mut frame = Vec::new();
        self.login.format.write(&mut frame, &("intent", id, T::NAME, command)).map_err(ClientError::Shape)?;
        if let Some(limit) = self.welcome.as_ref().and_then(|welcome| welcome.max_frame_bytes)
            && frame.len() > limit
        {
            let reason = format!("it takes {} bytes, and the server takes frames of up to {limit}", frame.len());
            return Err(ClientError::Refused { code: "too_large".into(), reason });
        }
        let frame = Bytes::from(frame);
        session.last_id = id;
        session.unconfirmed.push_back(frame.clone());
        if let Phase::Open { .. } = self.phase {
            self.watchdog.record_intent(self.now);
            self.actions.push_back(Action::Send(frame));
        }
        Ok(Some(id))
    }

    pub(super) fn peek_action(&self) -> Option<&Action> {
        self.actions.front()
    }

    pub(super) fn poll_action(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }

    /// When [`handle_timeout`](Self::handle_timeout) is next due.
    pub(super) fn next_timeout(&self) -> Option<Duration> {
        let due = match self.phase {
            Phase::Waiting(due) | Phase::Connecting(due) | Phase::Greeting(due) => due.min(self.retries.gives_up_at()),
            Phase::Open { is_stalled } => self.watchdog.next_timeout(is_stalled),
            Phase::Closed(_) => return None,
        };
        Some(due + self.paused)
    }
}

/// What the driver reports.
impl Machine {
    pub(super) fn handle_timeout(&mut self, time: Duration) {
        self.advance(time);
        match self.phase {
            Phase::Closed(_) => {}
            Phase::Open { .. } => self.check_health(),
            _ if self.now >= self.retries.gives_up_at() => self.close(self.last_failure.clone()),
            Phase::Waiting(due) if self.now >= due => self.connect(),
            Phase::Connecting(due) | Phase::Greeting(due) if self.now >= due => {
                self.retries.record_timeout();
                self.lose_socket(no_answer());
            }
            _ => {}
        }
    }

    pub(super) fn handle_open(&mut self, time: Duration) {
        self.advance(time);
        // Only now that another server answers is the session given up. Until then, the fault may have been the link's.
        self.session.take_if(|session| session.address != self.retries.address());
        let hello = if let Some(session) = &self.session {
            Hello { resume: Some(session.key.clone()), received: session.received, ..Hello::default() }
        } else {
            let Login { token, guest, version, state, .. } = self.login.clone();
            let rejoin = self.welcome.is_some();
            Hello { token, guest, version, state, pulse: true, client: Some(self.id), rejoin, ..Hello::default() }
        };
        self.await_welcome();
        self.send_message(&("hello", hello));
    }

    /// Takes the end of a socket, or its failure to open. `may_pass` is false if another try would end the same way.
    pub(super) fn handle_close(&mut self, cause: String, may_pass: bool, time: Duration) {
        self.advance(time);
        self.lose_socket(ClientError::Unreachable(cause));
        // One who has played may be behind a captive portal, which passes.
        if !may_pass && self.welcome.is_none() && !self.retries.has_untried() {
            self.close(self.last_failure.clone());
        }
    }

    pub(super) fn handle_frame(&mut self, frame: &Bytes, time: Duration) {
        self.advance(time);
        self.watchdog.record_frame(self.now);
        if frame.first() == Some(&FEED_MARK) {
            self.notices.push_back(Notice::State(frame.clone()));
        } else {
            self.take_messages(frame);
        }
        if let Phase::Open { is_stalled: true } = self.phase {
            self.check_health();
        }
    }
}

impl Machine {
    /// Time for which the program did not run the client is no evidence against the link.
    fn advance(&mut self, time: Duration) {
        if let Some(due) = self.next_timeout() {
            self.paused += time.saturating_sub(due.max(self.now + self.paused) + LATENESS);
        }
        self.now = time - self.paused;
    }

    fn take_messages(&mut self, frame: &Bytes) {
        let messages = match parse_frame(self.login.format, frame) {
            Ok(messages) => messages,
            Err(cause) => return self.close(ClientError::Shape(cause)),
        };
        for message in messages {
            self.take_message(message);
        }
    }

    fn take_message(&mut self, message: ServerMessage) {
        match (message, &self.phase, &mut self.session) {
            (ServerMessage::Notice(notice), Phase::Open { .. }, Some(session)) => {
                session.received += 1;
                self.notices.push_back(notice);
            }
            (ServerMessage::Ping(last_intent), Phase::Open { .. }, Some(session)) => {
                let received = session.received;
                self.confirm(last_intent);
                self.watchdog.record_ping(self.now);
                self.send_message(&("ack", received));
            }
            (ServerMessage::Wait, Phase::Greeting(_), _) => self.await_welcome(),
            (ServerMessage::Welcome(welcome), Phase::Greeting(_), _) => self.take_welcome(welcome),
            (ServerMessage::Bye { code, reason }, ..) => self.take_goodbye(code, reason),
            _ => self.close(ClientError::Shape("the welcome must come first, and only once".into())),
        }
    }

    fn await_welcome(&mut self) {
        self.phase = Phase::Greeting(self.now + self.retries.attempt_time());
    }

    fn take_welcome(&mut self, welcome: Welcome) {
        if self.session.is_none() && self.welcome.is_some() {
            self.notices.push_back(Notice::Reset);
        }
        self.retries.patience = self.login.patience_in_play();
        self.phase = Phase::Open { is_stalled: false };
        self.confirm(welcome.intents);
        self.watchdog.start(&welcome, self.now);
        let session = self.session.get_or_insert_with(|| Session {
            address: self.retries.address().to_owned(),
            key: welcome.key.clone(),
            received: 0,
            last_id: 0,
            unconfirmed: VecDeque::new(),
        });
        for frame in &session.unconfirmed {
            self.watchdog.record_intent(self.now);
            self.actions.push_back(Action::Send(frame.clone()));
        }
        self.welcome = Some(welcome);
    }

    fn take_goodbye(&mut self, code: String, reason: String) {
        let has_played = self.welcome.is_some();
        let had_session = self.session.take().is_some();
        if had_session {
            self.retries.restart(self.address().to_owned(), self.now);
        }
        let may_retry = match code.as_str() {
            MOVED => {
                self.retries.restart(reason.clone(), self.now);
                true
            }
            "expired" | TOO_SLOW | "flood" if had_session => true,
            "shutdown" | UNAVAILABLE | "timeout" | "not_ready" => {
                self.retries.move_on();
                true
            }
            "full" => {
                self.retries.move_on();
                has_played || self.retries.has_untried()
            }
            _ => false,
        };
        let goodbye = ClientError::Closed { code, reason };
        if may_retry && (self.login.rejoins || !has_played) {
            self.retry(goodbye);
        } else {
            self.close(goodbye);
        }
    }

    fn confirm(&mut self, last_intent: u64) {
        let Some(session) = &mut self.session else { return };
        let waiting = usize::try_from(session.last_id.saturating_sub(last_intent)).unwrap_or(usize::MAX);
        let confirmed = session.unconfirmed.len().saturating_sub(waiting);
        if confirmed > 0 {
            session.unconfirmed.drain(..confirmed);
            self.watchdog.record_progress(waiting > 0, self.now);
        }
    }

    fn check_health(&mut self) {
        let health = self.watchdog.check(self.now);
        if health == Health::Dead {
            return self.lose_socket(no_answer());
        }
        self.phase = Phase::Open { is_stalled: health == Health::Stalled };
        if self.watchdog.take_alive_turn(self.now) {
            self.send_message(&("alive",));
        }
    }

    fn connect(&mut self) {
        // With no rejoining, only the server that has the session is of any use.
        if !self.login.rejoins
            && let Some(session) = &self.session
        {
            self.retries.favour(session.address.clone());
        }
        self.phase = Phase::Connecting(self.now + self.retries.attempt_time());
        self.actions.push_back(Action::Connect(self.address().to_owned()));
    }

    fn lose_socket(&mut self, failure: ClientError) {
        if let Phase::Open { .. } = self.phase {
            self.retries.restart(self.address().to_owned(), self.now);
        } else {
            self.retries.record_unreachable(self.session.as_ref().map(|session| session.address.as_str()));
        }
        self.retry(failure);
    }

    fn retry(&mut self, failure: ClientError) {
        self.last_failure = failure;
        self.phase = Phase::Waiting(self.now + self.retries.delay(self.now));
        self.actions = [Action::Disconnect].into();
    }

    fn close(&mut self, error: ClientError) {
        self.phase = Phase::Closed(error);
        self.session = None;
        self.actions = [Action::Disconnect].into();
    }

    fn send_message(&mut self, message: &impl Serialize) {
        let mut frame = Vec::new();
        self.login.format.write(&mut frame, message).expect("text and numbers always encode");
        self.actions.push_back(Action::Send(frame.into()));
    }
}

fn no_answer() -> ClientError {
    ClientError::Unreachable("it did not answer in time".into())
}
