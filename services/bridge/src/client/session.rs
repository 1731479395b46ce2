//! One session, across as many sockets as it takes.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use futures_util::SinkExt;
use tokio::time::{sleep, timeout};
use tokio_tungstenite::tungstenite::Message;

use super::login::{Login, Socket, unreachable};
use crate::command::{Command, Query};
use crate::notice::{ClientError, Notice, ServerMessage};
use crate::protocol::{Hello, Welcome};

/// How many intents may be unconfirmed, and how many notices may wait while a query does.
const MAX_WAITING: usize = 65_536;
const RESUME_ATTEMPT_TIME: Duration = Duration::from_secs(5);
const PAUSE_BETWEEN_ATTEMPTS: Duration = Duration::from_millis(250);

/// An intent that the server may not have.
struct Unconfirmed {
    id: u64,
    frame: Message,
}

/// One session. Keep calling [`next`](Self::next): it also answers the server's pings.
pub struct Client {
    url: String,
    login: Login,
    socket: Socket,
    welcome: Welcome,
    received: u64,
    last_id: u64,
    unconfirmed: VecDeque<Unconfirmed>,
    notices: VecDeque<Notice>,
    ended: Option<ClientError>,
}

/// Runs `work`, and takes the server for unreachable if that lasts longer than `limit`.
async fn within<T>(limit: Duration, work: impl Future<Output = Result<T, ClientError>>) -> Result<T, ClientError> {
    timeout(limit, work).await.map_err(unreachable)?
}

impl Client {
    /// Joins the server at a URL such as `ws://127.0.0.1:7350/ws`.
    ///
    /// # Errors
    ///
    /// The server cannot be reached, or does not let this login in.
    pub async fn connect(url: impl Into<String>, login: Login) -> Result<Self, ClientError> {
        let url = url.into();
        let (socket, welcome) = within(login.patience, login.open(&url, &login.hello)).await?;
        Ok(Self {
            url,
            login,
            socket,
            welcome,
            received: 0,
            last_id: 0,
            unconfirmed: VecDeque::new(),
            notices: VecDeque::new(),
            ended: None,
        })
    }

    /// The session's id, as facts have it.
    pub fn session(&self) -> &str {
        &self.welcome.session
    }

    /// The player's id.
    pub fn player(&self) -> &str {
        &self.welcome.player
    }

    /// Sends an intent, and gives its id. If the socket has dropped, it goes again on the resume.
    ///
    /// # Errors
    ///
    /// The session is over, the command cannot be encoded, or 65,536 intents are unconfirmed.
    pub async fn send<T: Command>(&mut self, command: &T) -> Result<u64, ClientError> {
        self.check_is_live()?;
        if self.unconfirmed.len() >= MAX_WAITING {
            return Err(ClientError::Backlog);
        }
        let id = self.last_id + 1;
        let frame = self.login.frame(&("intent", id, T::NAME, command))?;
        self.last_id = id;
        self.unconfirmed.push_back(Unconfirmed { id, frame: frame.clone() });
        // A broken socket is noticed by the next read.
        _ = self.socket.send(frame).await;
        Ok(id)
    }

    /// Sends a query and waits for its answer. Other notices wait for [`next`](Self::next).
    ///
    /// # Errors
    ///
    /// The query could not be sent, was refused, or had no answer within the login's `patience`.
    pub async fn ask<T: Query>(&mut self, query: &T) -> Result<T::Reply, ClientError> {
        let id = self.send(query).await?;
        let deadline = Instant::now() + self.login.patience;
        while self.notices.len() < MAX_WAITING {
            let seen = self.notices.len();
            within(deadline.saturating_duration_since(Instant::now()), self.receive()).await?;
            match self.take_answer(id, seen) {
                Some(Notice::Reply { body, .. }) => return body.read(),
                Some(Notice::Refused { code, reason, .. }) => return Err(ClientError::Refused { code, reason }),
                _ => {}
            }
        }
        Err(ClientError::Backlog)
    }

    /// Waits for the next notice. None is missed or repeated.
    ///
    /// # Errors
    ///
    /// The session is over.
    pub async fn next(&mut self) -> Result<Notice, ClientError> {
        loop {
            match self.notices.pop_front() {
                Some(notice) => return Ok(notice),
                None => self.receive().await?,
            }
        }
    }

    /// Ends the session.
    pub async fn leave(mut self) {
        _ = self.socket.close(None).await;
    }

    fn check_is_live(&self) -> Result<(), ClientError> {
        match &self.ended {
            Some(error) => Err(error.clone()),
            None => Ok(()),
        }
    }

    /// Takes out the answer to an intent, if it is among the notices after the first `seen`.
    fn take_answer(&mut self, intent: u64, seen: usize) -> Option<Notice> {
        let is_answer =
            |notice: &Notice| matches!(notice, Notice::Reply { id, .. } | Notice::Refused { id, .. } if *id == intent);
        let position = self.notices.range(seen..).position(is_answer)?;
        self.notices.remove(seen + position)
    }

    /// Takes in one frame, or resumes.
    async fn receive(&mut self) -> Result<(), ClientError> {
        self.check_is_live()?;
        let silence = Duration::try_from_secs_f64(self.welcome.heartbeat * 3.0).unwrap_or(Duration::MAX);
        let outcome = match within(silence, self.login.read(&mut self.socket)).await {
            Ok(messages) => self.take_in(messages).await,
            Err(ClientError::Unreachable(_)) => within(self.login.patience, self.resume()).await,
            Err(error) => Err(error),
        };
        if let Err(error) = &outcome {
            self.ended = Some(error.clone());
        }
        outcome
    }

    async fn take_in(&mut self, messages: Vec<ServerMessage>) -> Result<(), ClientError> {
        for message in messages {
            match message {
                ServerMessage::Notice(notice) => {
                    self.received += 1;
                    self.notices.push_back(notice);
                }
                ServerMessage::Ping(last_intent) => {
                    self.confirm(last_intent);
                    _ = self.socket.send(self.login.frame(&("ack", self.received))?).await;
                }
                ServerMessage::Bye { code, reason } => return Err(ClientError::Closed { code, reason }),
                ServerMessage::Welcome(_) => return Err(ClientError::Shape("the welcome may only come first".into())),
            }
        }
        Ok(())
    }

    fn confirm(&mut self, last_intent: u64) {
        let confirmed = self.unconfirmed.partition_point(|intent| intent.id <= last_intent);
        self.unconfirmed.drain(..confirmed);
    }

    async fn resume(&mut self) -> Result<(), ClientError> {
        let hello = Hello { resume: Some(self.welcome.key.clone()), received: self.received, ..Hello::default() };
        let (socket, welcome) = loop {
            match within(RESUME_ATTEMPT_TIME, self.login.open(&self.url, &hello)).await {
                Err(ClientError::Unreachable(_)) => sleep(PAUSE_BETWEEN_ATTEMPTS).await,
                opened => break opened?,
            }
        };
        self.socket = socket;
        self.welcome = welcome;
        self.confirm(self.welcome.intents);
        for intent in &self.unconfirmed {
            _ = self.socket.send(intent.frame.clone()).await;
        }
        Ok(())
    }
}
