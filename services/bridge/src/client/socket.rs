//! Runs the machine on a real socket and clock. All its state is here between polls, so any call can be cancelled.

use std::hash::{BuildHasher, RandomState};
use std::io::ErrorKind;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::{FutureExt, SinkExt, StreamExt};
use tokio::net::TcpStream;
use tokio::time::{Instant, Sleep, sleep_until, timeout};
use tokio_tungstenite::tungstenite::http::StatusCode;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{ClientRequestBuilder, Error, Message, Utf8Bytes, error::ProtocolError};
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream};

use super::login::Login;
use super::machine::{Action, MAX_WAITING, Machine};
use crate::encoding::Format;

/// tungstenite clears this much for each read, and its default is 128 KiB.
const READ_BUFFER_BYTES: usize = 8 << 10;
/// How long leaving may take on a link that has stalled.
const LEAVE_TIME: Duration = Duration::from_secs(5);

type Stream = WebSocketStream<MaybeTlsStream<TcpStream>>;
type Opening = Pin<Box<dyn Future<Output = Result<Stream, Error>> + Send>>;

enum Socket {
    None,
    /// The lock is never taken. It keeps the client `Sync`.
    Opening(std::sync::Mutex<Opening>),
    Open(Box<Stream>),
}

pub(super) struct Driver {
    pub(super) machine: Machine,
    socket: Socket,
    epoch: Instant,
    /// It may be set sooner than the machine needs, since most frames put the timeout off.
    timer: Pin<Box<Sleep>>,
}

impl Driver {
    pub(super) fn new(url: String, login: Login) -> Self {
        let epoch = Instant::now();
        let machine = Machine::new(url, login, RandomState::new().hash_one(0));
        Self { machine, socket: Socket::None, epoch, timer: Box::pin(sleep_until(epoch)) }
    }

    pub(super) fn now(&self) -> Duration {
        self.epoch.elapsed()
    }

    /// Writes what it can, and is ready once it has told the machine of one thing.
    pub(super) fn poll_step(&mut self, context: &mut Context<'_>) -> Poll<()> {
        let stepped = self.write(context).and_then(|()| self.read(context));
        match stepped {
            Ok(Poll::Ready(())) => return Poll::Ready(()),
            Ok(Poll::Pending) => {}
            Err(error) => {
                self.machine.handle_close(error.to_string(), may_pass(&error), self.now());
                return Poll::Ready(());
            }
        }
        self.poll_timer(context)
    }

    /// Writes what it can without waiting. A broken socket is noticed by the next step.
    pub(super) fn flush(&mut self, context: &mut Context<'_>) {
        _ = self.write(context);
    }

    /// Whether intents are waiting for room in the socket.
    pub(super) fn is_writing(&self) -> bool {
        matches!(self.machine.peek_action(), Some(Action::Send(_)))
    }

    /// Whether so many notices are unread that the socket is not being read.
    pub(super) fn is_full(&self) -> bool {
        self.machine.notices.len() >= MAX_WAITING
    }

    /// Takes the socket, to close it in the way that ends the session.
    pub(super) fn close(&mut self) -> impl Future<Output = ()> + use<> {
        let socket = std::mem::replace(&mut self.socket, Socket::None);
        async move {
            if let Socket::Open(mut stream) = socket {
                _ = timeout(LEAVE_TIME, stream.as_mut().close(None)).await;
            }
        }
    }

    fn write(&mut self, context: &mut Context<'_>) -> Result<(), Error> {
        while let Some(action) = self.machine.peek_action() {
            if let (Action::Send(_), Socket::Open(stream)) = (action, &mut self.socket)
                && stream.poll_ready_unpin(context)?.is_pending()
            {
                return Ok(());
            }
            match (self.machine.poll_action(), &mut self.socket) {
                (Some(Action::Send(frame)), Socket::Open(stream)) => {
                    stream.start_send_unpin(match self.machine.login.format {
                        Format::Json => Message::Text(Utf8Bytes::try_from(frame).expect("serde_json writes UTF-8")),
                        Format::MessagePack => Message::Binary(frame),
                    })?;
                }
                (Some(Action::Connect(url)), socket) => {
                    let opening: Opening = Box::pin(open(url, self.machine.login.clone()));
                    *socket = Socket::Opening(opening.into());
                }
                (Some(Action::Disconnect), socket) => *socket = Socket::None,
                (Some(Action::Send(_)) | None, _) => {}
            }
        }
        if let Socket::Open(stream) = &mut self.socket {
            _ = stream.poll_flush_unpin(context)?;
        }
        Ok(())
    }

    fn read(&mut self, context: &mut Context<'_>) -> Result<Poll<()>, Error> {
        let is_full = self.is_full();
        match &mut self.socket {
            Socket::None => return Ok(Poll::Pending),
            Socket::Opening(opening) => {
                let opening = opening.get_mut().expect("the lock is never taken");
                let Poll::Ready(stream) = opening.poll_unpin(context)? else { return Ok(Poll::Pending) };
                self.socket = Socket::Open(Box::new(stream));
                self.machine.handle_open(self.now());
            }
            Socket::Open(_) if is_full => return Ok(Poll::Pending),
            Socket::Open(stream) => {
                let Poll::Ready(frame) = stream.poll_next_unpin(context)? else { return Ok(Poll::Pending) };
                let frame = frame.ok_or(Error::ConnectionClosed)?;
                if frame.is_text() || frame.is_binary() {
                    self.machine.handle_frame(&frame.into_data(), self.now());
                }
            }
        }
        Ok(Poll::Ready(()))
    }

    fn poll_timer(&mut self, context: &mut Context<'_>) -> Poll<()> {
        loop {
            let Some(due) = self.machine.next_timeout() else { return Poll::Pending };
            let now = self.now();
            if due <= now {
                self.machine.handle_timeout(now);
                return Poll::Ready(());
            }
            let due = self.epoch + due;
            if due < self.timer.deadline() || self.timer.is_elapsed() {
                self.timer.as_mut().reset(due);
            }
            std::task::ready!(self.timer.poll_unpin(context));
        }
    }
}

async fn open(url: String, login: Login) -> Result<Stream, Error> {
    let request = ClientRequestBuilder::new(url.parse()?).with_sub_protocol(login.format.subprotocol());
    let config = Some(WebSocketConfig::default().read_buffer_size(READ_BUFFER_BYTES));
    let disable_nagle = true;
    #[cfg(feature = "tls")]
    let connecting = {
        let connector = login.tls.map(tokio_tungstenite::Connector::Rustls);
        tokio_tungstenite::connect_async_tls_with_config(request, config, disable_nagle, connector)
    };
    #[cfg(not(feature = "tls"))]
    let connecting = tokio_tungstenite::connect_async_with_config(request, config, disable_nagle);
    let (stream, _response) = connecting.await?;
    Ok(stream)
}

/// A wrong URL, or a certificate that is not trusted, will be the same next time.
fn may_pass(error: &Error) -> bool {
    match error {
        Error::Io(error) => error.kind() != ErrorKind::InvalidData,
        Error::Http(response) => {
            response.status().is_server_error() || response.status() == StatusCode::TOO_MANY_REQUESTS
        }
        Error::Protocol(ProtocolError::HandshakeIncomplete | ProtocolError::ResetWithoutClosingHandshake)
        | Error::ConnectionClosed
        | Error::AlreadyClosed => true,
        _ => false,
    }
}
