//! A client for a game loop. A thread of its own runs the socket, so a slow frame does not hold up a ping.

use std::future::poll_fn;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};
use std::thread;
use std::time::Duration;

use super::login::Login;
use super::machine::Status;
use super::socket::Driver;
use crate::command::Command;
use crate::notice::{ClientError, Notice};

/// A [`Client`](super::Client) for a game loop: no call waits for the network, and it needs no async runtime.
///
/// Dropping it is like closing a tab, so the player's seats are held. To quit, call [`leave`](Self::leave).
///
/// ```no_run
/// # use playkernel::prelude::*;
/// use playkernel_bridge::client::{Login, PolledClient};
///
/// let login = Login::guest("a secret of sixteen characters or more");
/// let mut client = PolledClient::connect("ws://127.0.0.1:7350/ws", login)?;
/// loop {
///     while let Some(notice) = client.poll()? {
///         println!("{notice:?}");
///     }
///     // Draw a frame.
/// }
/// # Ok::<(), ServiceError>(())
/// ```
pub struct PolledClient {
    shared: Arc<Mutex<Shared>>,
    thread: Option<thread::JoinHandle<()>>,
}

struct Shared {
    driver: Driver,
    /// Wakes the thread.
    waker: Waker,
    ending: Option<Ending>,
}

#[derive(Clone, Copy, PartialEq)]
enum Ending {
    Dropped,
    Left,
}

impl PolledClient {
    /// Begins to join the server at a URL such as `ws://127.0.0.1:7350/ws`.
    ///
    /// Each session begins with a [`Notice::Reset`], the first too. If there is to be none, [`poll`](Self::poll) says why.
    ///
    /// # Errors
    ///
    /// The system cannot start a thread.
    pub fn connect(url: impl Into<String>, login: Login) -> io::Result<Self> {
        let url = url.into();
        let (made, is_made) = std::sync::mpsc::channel();
        let thread = thread::Builder::new().name("playkernel-client".into()).spawn(move || {
            match tokio::runtime::Builder::new_current_thread().enable_all().build() {
                Ok(runtime) => runtime.block_on(async {
                    let driver = Driver::new(url, login);
                    let shared = Arc::new(Mutex::new(Shared { driver, waker: Waker::noop().clone(), ending: None }));
                    _ = made.send(Ok(shared.clone()));
                    run(&shared).await;
                }),
                Err(error) => _ = made.send(Err(error)),
            }
        })?;
        let shared = is_made.recv().map_err(io::Error::other)??;
        Ok(Self { shared, thread: Some(thread) })
    }

    /// Gives the next notice, or `None` if none is waiting. None is missed or repeated within a session.
    ///
    /// # Errors
    ///
    /// All notices have been read, and the client has given up: it was refused, kicked or replaced, or ran out of patience.
    pub fn poll(&mut self) -> Result<Option<Notice>, ClientError> {
        let mut shared = lock(&self.shared);
        let was_full = shared.driver.is_full();
        let Some(notice) = shared.driver.machine.notices.pop_front() else {
            shared.driver.machine.check_is_live()?;
            return Ok(None);
        };
        if was_full {
            shared.waker.wake_by_ref();
        }
        Ok(Some(notice))
    }

    /// Sends an intent, and gives its id, which a query's [`Notice::Reply`] or a [`Notice::Refused`] will have.
    ///
    /// # Errors
    ///
    /// [`ClientError::NoSession`] while the status is [`Status::Joining`]. Or the client has given up, the command
    /// cannot be encoded or is larger than a frame, or 65,536 intents are unconfirmed.
    pub fn send<T: Command>(&mut self, command: &T) -> Result<u64, ClientError> {
        let mut shared = lock(&self.shared);
        let now = shared.driver.now();
        let id = shared.driver.machine.send(command, now)?;
        shared.waker.wake_by_ref();
        id.ok_or(ClientError::NoSession)
    }

    /// How the connection stands.
    pub fn status(&self) -> Status {
        lock(&self.shared).driver.machine.status()
    }

    /// The time since the client was made, to give to a `Mirror`.
    pub fn now(&self) -> Duration {
        lock(&self.shared).driver.now()
    }

    /// Gives the client a newer token, for the next time that it has to join afresh.
    pub fn set_token(&mut self, token: impl Into<String>) {
        lock(&self.shared).driver.machine.login.token = Some(token.into());
    }

    /// Sends what is waiting, and ends the session. This one call waits for the network, for five seconds at most.
    pub fn leave(mut self) {
        self.end(Ending::Left);
        if let Some(thread) = self.thread.take() {
            _ = thread.join();
        }
    }

    fn end(&self, ending: Ending) {
        let mut shared = lock(&self.shared);
        shared.ending.get_or_insert(ending);
        shared.waker.wake_by_ref();
    }
}

impl Drop for PolledClient {
    fn drop(&mut self) {
        self.end(Ending::Dropped);
    }
}

fn lock(shared: &Mutex<Shared>) -> MutexGuard<'_, Shared> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

async fn run(shared: &Mutex<Shared>) {
    if poll_fn(|context| poll_until_ending(shared, context)).await == Ending::Left {
        let closing = lock(shared).driver.close();
        closing.await;
    }
}

fn poll_until_ending(shared: &Mutex<Shared>, context: &mut Context<'_>) -> Poll<Ending> {
    loop {
        // Taken for each step, so that a flood cannot keep the game waiting.
        let mut shared = lock(shared);
        shared.waker.clone_from(context.waker());
        if let Some(ending) = shared.ending {
            shared.driver.flush(context);
            return Poll::Ready(ending);
        }
        let is_first_session = shared.driver.machine.welcome.is_none();
        std::task::ready!(shared.driver.poll_step(context));
        let machine = &mut shared.driver.machine;
        if is_first_session && machine.welcome.is_some() {
            machine.notices.push_front(Notice::Reset);
        }
    }
}
