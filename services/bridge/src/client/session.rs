//! What a program calls.

use std::future::poll_fn;
use std::task::{Poll, ready};

use tokio::sync::watch;
use tokio::time::timeout;

use super::login::Login;
use super::machine::{MAX_WAITING, Status};
use super::socket::Driver;
use crate::command::{Command, Query};
use crate::notice::{ClientError, Notice};
use crate::protocol::Welcome;

/// A player's place in a game, across as many sockets and sessions as it takes.
///
/// Keep calling [`next`](Self::next): it also answers the server's pings, and reconnects.
pub struct Client {
    driver: Driver,
    status: watch::Sender<Status>,
}

impl Client {
    /// Joins the server at a URL such as `ws://127.0.0.1:7350/ws`. It keeps trying for the login's `patience`.
    ///
    /// ```no_run
    /// # use playkernel::prelude::*;
    /// use playkernel_bridge::client::{Client, Login};
    ///
    /// # async fn play() -> ServiceResult {
    /// let login = Login::guest("a secret of sixteen characters or more");
    /// let mut client = Client::connect("ws://127.0.0.1:7350/ws", login).await?;
    /// loop {
    ///     println!("{:?}", client.next().await?);
    /// }
    /// # }
    /// ```
    ///
    /// # Errors
    ///
    /// The server cannot be reached, or does not let this login in.
    pub async fn connect(url: impl Into<String>, login: Login) -> Result<Self, ClientError> {
        let mut client = Self { driver: Driver::new(url.into(), login), status: watch::Sender::new(Status::Joining) };
        client.run_until(|client| client.driver.machine.welcome.is_some()).await?;
        Ok(client)
    }

    /// The latest session's id, as facts have it.
    pub fn session(&self) -> &str {
        &self.welcome().session
    }

    /// The player's id.
    pub fn player(&self) -> &str {
        &self.welcome().player
    }

    /// The URL of the server that the client is on, or is trying.
    pub fn address(&self) -> &str {
        self.driver.machine.address()
    }

    /// Follows how the connection stands, from any task or thread.
    pub fn status(&self) -> watch::Receiver<Status> {
        self.status.subscribe()
    }

    /// Gives the client a newer token, for the next time that it has to join afresh.
    pub fn set_token(&mut self, token: impl Into<String>) {
        self.driver.machine.login.token = Some(token.into());
    }

    /// Sends an intent, and gives its id. If the socket has dropped, it goes again on the resume.
    ///
    /// While the client is joining afresh, the intent is dropped and the id is 0. A [`Notice::Reset`] follows.
    ///
    /// # Errors
    ///
    /// The client has given up, the command cannot be encoded or is larger than a frame, or 65,536 intents are unconfirmed.
    pub async fn send<T: Command>(&mut self, command: &T) -> Result<u64, ClientError> {
        let id = self.driver.machine.send(command, self.driver.now())?;
        poll_fn(|context| {
            self.driver.flush(context);
            Poll::Ready(())
        })
        .await;
        if self.driver.is_writing() {
            // A goodbye that comes meanwhile is for the next call to report.
            _ = self.run_until(|client| !client.driver.is_writing()).await;
        }
        Ok(id.unwrap_or(0))
    }

    /// Sends a query and waits for its answer. Other notices wait for [`next`](Self::next).
    ///
    /// ```no_run
    /// # use playkernel::prelude::*;
    /// # use playkernel_bridge::prelude::*;
    /// # use playkernel_bridge::client::Client;
    /// #[derive(Debug, serde::Serialize, serde::Deserialize, Query)]
    /// #[query("Shop.Price", answer = u32)]
    /// struct Price(String);
    ///
    /// # async fn play(client: &mut Client) -> ServiceResult {
    /// let gold: u32 = client.ask(&Price("sword".into())).await?;
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Errors
    ///
    /// The query could not be sent, was refused, lost its session, or had no answer within the login's `patience`.
    pub async fn ask<T: Query>(&mut self, query: &T) -> Result<T::Reply, ClientError> {
        let patience = self.driver.machine.login.patience;
        let answer = timeout(patience, self.send_and_await_answer(query)).await;
        match answer.map_err(|_| ClientError::Unreachable("no answer came in time".into()))?? {
            Notice::Reply { body, .. } => body.read(),
            Notice::Refused { code, reason, .. } => Err(ClientError::Refused { code, reason }),
            _ => unreachable!("only those two answer an intent"),
        }
    }

    /// Waits for the next notice. None is missed or repeated within a session. It is safe to cancel, as in `select!`.
    ///
    /// # Errors
    ///
    /// The client has given up: it was kicked or replaced, or ran out of patience.
    pub async fn next(&mut self) -> Result<Notice, ClientError> {
        loop {
            if let Some(notice) = self.driver.machine.notices.pop_front() {
                return Ok(notice);
            }
            self.run_until(|client| !client.driver.machine.notices.is_empty()).await?;
        }
    }

    /// Ends the session.
    pub async fn leave(mut self) {
        self.driver.close().await;
    }

    fn welcome(&self) -> &Welcome {
        self.driver.machine.welcome.as_ref().expect("a client is made by its first welcome")
    }

    async fn send_and_await_answer<T: Query>(&mut self, query: &T) -> Result<Notice, ClientError> {
        let mut seen = self.driver.machine.notices.len();
        let Some(intent) = self.driver.machine.send(query, self.driver.now())? else { return Err(ClientError::Reset) };
        let is_answer =
            |notice: &Notice| matches!(notice, Notice::Reply { id, .. } | Notice::Refused { id, .. } if *id == intent);
        while seen < MAX_WAITING {
            let is_rejoining = |client: &Self| client.driver.machine.status() == Status::Joining;
            self.run_until(|client| client.driver.machine.notices.len() > seen || is_rejoining(client)).await?;
            let notices = &mut self.driver.machine.notices;
            if let Some(position) = notices.range(seen..).position(is_answer) {
                return Ok(notices.remove(seen + position).expect("it was just found"));
            }
            seen = notices.len();
            if is_rejoining(self) {
                return Err(ClientError::Reset);
            }
        }
        Err(ClientError::Backlog)
    }

    async fn run_until(&mut self, is_done: impl Fn(&Self) -> bool) -> Result<(), ClientError> {
        poll_fn(|context| {
            loop {
                if is_done(self) {
                    // The answer to a ping must not wait for the program's next call.
                    self.driver.flush(context);
                    return Poll::Ready(Ok(()));
                }
                self.driver.machine.check_is_live()?;
                let step = self.driver.poll_step(context);
                let status = self.driver.machine.status();
                if *self.status.borrow() != status {
                    self.status.send_replace(status);
                }
                if !is_done(self) {
                    ready!(step);
                }
            }
        })
        .await
    }
}
