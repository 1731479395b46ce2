//! A client in Rust, for bots, tools and tests. It resumes its session by itself when the socket drops.

mod login;
mod notice;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use futures_util::SinkExt;
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};
pub use tokio_rustls::rustls;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream};

pub use login::Login;
use notice::Word;
pub use notice::{Body, Notice};

use crate::protocol::{Hello, Welcome};
use crate::{Command, Query};

/// How many intents may be unconfirmed, and how many notices may wait while a query does.
const MAX_WAITING: usize = 65_536;

type Socket = WebSocketStream<MaybeTlsStream<TcpStream>>;

/// Why the client could not go on, or a query got no reply.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ClientError {
    /// The server could not be reached, or stopped answering.
    #[error("the server cannot be reached: {0}")]
    Unreachable(String),
    /// The server ended the session, or did not begin one.
    #[error("the server said goodbye ({code}): {reason}")]
    #[expect(missing_docs, reason = "the protocol page lists them")]
    Closed { code: String, reason: String },
    /// The server refused the query.
    #[error("it was refused ({code}): {reason}")]
    #[expect(missing_docs, reason = "the protocol page lists them")]
    Refused { code: String, reason: String },
    /// A message does not fit its type.
    #[error("a message has the wrong shape: {0}; check that both sides use the same types")]
    Shape(String),
    /// Too much waits.
    #[error("too much is waiting; call `next` more often")]
    Backlog,
}

fn unreachable(cause: impl ToString) -> ClientError {
    ClientError::Unreachable(cause.to_string())
}

/// One session. Keep calling [`next`](Self::next): it also answers the server's pings.
pub struct Client {
    url: String,
    login: Login,
    socket: Socket,
    welcome: Welcome,
    received: u64,
    last_id: u64,
    /// The intents that the server may not have.
    unconfirmed: VecDeque<(u64, Message)>,
    notices: VecDeque<Notice>,
    ended: Option<ClientError>,
}

impl Client {
    /// Joins the server at a URL such as `ws://127.0.0.1:7350/ws`.
    pub async fn connect(url: impl Into<String>, login: Login) -> Result<Self, ClientError> {
        let url = url.into();
        let (socket, welcome) =
            timeout(login.patience, login.open(&url, &login.hello)).await.map_err(unreachable)??;
        let (unconfirmed, notices) = (VecDeque::new(), VecDeque::new());
        Ok(Self { url, login, socket, welcome, received: 0, last_id: 0, unconfirmed, notices, ended: None })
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
    pub async fn send<T: Command>(&mut self, command: &T) -> Result<u64, ClientError> {
        self.ended
            .clone()
            .or((self.unconfirmed.len() >= MAX_WAITING).then_some(ClientError::Backlog))
            .map_or(Ok(()), Err)?;
        let frame = self.login.frame(&("intent", self.last_id + 1, T::NAME, command))?;
        self.last_id += 1;
        self.unconfirmed.push_back((self.last_id, frame.clone()));
        _ = self.socket.send(frame).await;
        Ok(self.last_id)
    }

    /// Sends a query and waits for its answer. Other notices wait for [`next`](Self::next).
    pub async fn ask<T: Query>(&mut self, query: &T) -> Result<T::Reply, ClientError> {
        let asked = self.send(query).await?;
        let is_answer =
            |notice: &Notice| matches!(notice, Notice::Reply { id, .. } | Notice::Refused { id, .. } if *id == asked);
        let deadline = Instant::now() + self.login.patience;
        while self.notices.len() < MAX_WAITING {
            let seen = self.notices.len();
            timeout(deadline.saturating_duration_since(Instant::now()), self.receive())
                .await
                .map_err(unreachable)??;
            match self.notices.range(seen..).position(is_answer).and_then(|at| self.notices.remove(seen + at)) {
                Some(Notice::Reply { body, .. }) => return body.read(),
                Some(Notice::Refused { code, reason, .. }) => return Err(ClientError::Refused { code, reason }),
                _ => {}
            }
        }
        Err(ClientError::Backlog)
    }

    /// The next notice, with none missed or repeated. An error means that the session is over.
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

    async fn receive(&mut self) -> Result<(), ClientError> {
        self.ended.clone().map_or(Ok(()), Err)?;
        let silence = Duration::try_from_secs_f64(self.welcome.heartbeat * 3.0).unwrap_or(Duration::MAX);
        let outcome = match timeout(silence, self.login.read(&mut self.socket)).await.map_err(unreachable).flatten() {
            Ok(messages) => self.take(messages).await,
            Err(ClientError::Unreachable(_)) => {
                timeout(self.login.patience, self.resume()).await.map_err(unreachable).flatten()
            }
            Err(error) => Err(error),
        };
        outcome.inspect_err(|error| self.ended = Some(error.clone()))
    }

    async fn take(&mut self, words: Vec<Word>) -> Result<(), ClientError> {
        for word in words {
            match word {
                Word::Notice(notice) => {
                    self.received += 1;
                    self.notices.push_back(notice);
                }
                Word::Ping(intents) => {
                    self.confirm(intents);
                    _ = self.socket.send(self.login.frame(&("ack", self.received))?).await;
                }
                Word::Bye(closed) => return Err(closed),
                Word::Welcome(_) => return Err(ClientError::Shape("the welcome may only come first".into())),
            }
        }
        Ok(())
    }

    fn confirm(&mut self, last: u64) {
        while self.unconfirmed.pop_front_if(|intent| intent.0 <= last).is_some() {}
    }

    async fn resume(&mut self) -> Result<(), ClientError> {
        let hello = Hello { resume: Some(self.welcome.key.clone()), received: self.received, ..Hello::default() };
        (self.socket, self.welcome) = loop {
            match timeout(Duration::from_secs(5), self.login.open(&self.url, &hello)).await {
                Ok(Err(ClientError::Unreachable(_))) | Err(_) => sleep(Duration::from_millis(250)).await,
                Ok(opened) => break opened?,
            }
        };
        self.confirm(self.welcome.intents);
        for (_, frame) in &self.unconfirmed {
            _ = self.socket.send(frame.clone()).await;
        }
        Ok(())
    }
}
