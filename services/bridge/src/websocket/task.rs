//! One socket's task, from the upgrade on: it reads frames, checks the token, and closes the socket.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll};

use playkernel::Limit;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::timeout;
use tungstenite::protocol::frame::coding::CloseCode;
use tungstenite::{Error, Message};

use super::handshakes::{Handshake, Phase};
use super::lock::lock;
use super::shared::Shared;
use super::socket::{Ending, Socket, SocketIo};
use crate::endpoint::{Disconnect, LINGER, State};
use crate::login::{Checking, TokenCheck, TokenError};
use crate::protocol::Incoming;

/// How many frames are read before other sockets get a turn.
const FRAMES_PER_POLL: usize = 128;

pub(super) struct SocketTask {
    shared: Arc<Shared>,
    socket: Arc<Socket>,
    check: Option<TokenCheck>,
    /// The check of this client's token, while that runs. It is dropped if the client goes.
    checking: Option<Checking>,
    /// There until the client has said who it is.
    newcomer: Option<Newcomer>,
    /// There from then on.
    permit: Option<OwnedSemaphorePermit>,
    /// Set while the inlet is full.
    is_paused: bool,
    /// Set once nothing more can be read.
    has_read_all: bool,
}

/// What a socket needs only until it has said who it is.
pub(super) struct Newcomer {
    pub(super) handshake: Handshake,
    /// The limit that its address is past, if it is. Then it may only resume, which takes up no more room.
    pub(super) crowded: Option<Limit>,
}

impl SocketTask {
    pub(super) fn new(shared: Arc<Shared>, socket: Arc<Socket>, check: Option<TokenCheck>, newcomer: Newcomer) -> Self {
        let newcomer = Some(newcomer);
        Self { shared, socket, check, checking: None, newcomer, permit: None, is_paused: false, has_read_all: false }
    }

    pub(super) async fn run(mut self) {
        let ending = poll_fn(|context| self.poll(context)).await;
        self.checking = None;
        let io = lock(&self.socket.io).take();
        if let (Ending::Close, Some(io)) = (ending, io) {
            // Boxed, so that an open connection does not carry its state.
            _ = Box::pin(timeout(LINGER, io.stream.close())).await;
        }
    }

    fn poll(&mut self, context: &mut Context<'_>) -> Poll<Ending> {
        let socket = self.socket.clone();
        if let Some(io) = lock(&socket.io).as_mut() {
            io.waker.clone_from(context.waker());
            if io.ending.is_none() && self.may_read(context) {
                self.read(io, context);
            }
        }
        // Outside the locks, since this is the game's code.
        self.poll_token_check(context);
        let mut io = lock(&socket.io);
        let Some(io) = io.as_mut() else { return Poll::Ready(Ending::Drop) };
        if io.ending.is_none() {
            self.shared.write(&socket, io, &mut Vec::new());
        }
        if io.ending.is_none() && self.poll_evicted(context).is_ready() {
            self.disconnect();
            io.ending = Some(Ending::Drop);
        }
        io.ending.map_or(Poll::Pending, Poll::Ready)
    }

    /// Keeps a newcomer's place in step with its connection. Is ready if that place has gone to another socket.
    fn poll_evicted(&mut self, context: &Context<'_>) -> Poll<()> {
        let Some(newcomer) = &mut self.newcomer else { return Poll::Pending };
        let state = self.shared.lock().endpoint.state(self.socket.id);
        if matches!(state, Some(State::Joining | State::Open))
            && let Some(permit) = newcomer.handshake.try_identify()
        {
            self.permit = Some(permit);
            self.newcomer = None;
            return Poll::Pending;
        }
        let has_spoken = matches!(state, Some(State::Authenticating | State::Joining | State::Open));
        let phase = if has_spoken { Phase::Waiting } else { Phase::Silent };
        if newcomer.handshake.phase() != phase {
            newcomer.handshake.begin(phase);
        }
        newcomer.handshake.poll_evicted(context)
    }

    /// Says `full` to a client whose address has too many sockets, unless its hello resumes. Returns true if it did.
    fn refuse_if_crowded(&mut self, io: &mut SocketIo, messages: &[Message]) -> bool {
        let Some(newcomer) = &mut self.newcomer else { return false };
        let Some(hello) = messages.iter().find(|message| message.is_text() || message.is_binary()) else {
            return false;
        };
        let Some(limit) = newcomer.crowded.take() else { return false };
        let format = self.socket.format;
        if matches!(format.read(&hello.clone().into_data()), Ok(Incoming::Hello(hello)) if hello.resume.is_some()) {
            return false;
        }
        limit.hit();
        self.disconnect();
        let goodbye = format.single(("bye", "full", "too many connections come from your address"));
        io.stream.queue(format, &goodbye);
        true
    }

    fn disconnect(&self) {
        let mut state = self.shared.lock();
        state.endpoint.handle_disconnect(self.socket.id, Disconnect::Dropped, self.shared.now());
        self.shared.settle(&mut state);
    }

    fn may_read(&mut self, context: &Context<'_>) -> bool {
        if self.is_paused {
            let mut state = self.shared.lock();
            self.is_paused = !state.endpoint.arrivals().is_empty();
            if self.is_paused {
                state.paused.push(context.waker().clone());
            }
        }
        !self.is_paused && !self.has_read_all
    }

    fn read(&mut self, io: &mut SocketIo, context: &mut Context<'_>) {
        // Read first, so that no system call is made under the endpoint's lock.
        let mut messages = Vec::new();
        let mut failure = None;
        while messages.len() < FRAMES_PER_POLL && !self.has_read_all {
            match io.stream.poll_read(context) {
                Poll::Ready(Ok(message)) => {
                    self.has_read_all = message.is_close();
                    messages.push(message);
                }
                Poll::Ready(Err(error)) => {
                    self.has_read_all = true;
                    failure = Some(error);
                }
                Poll::Pending => break,
            }
        }
        if messages.len() == FRAMES_PER_POLL {
            context.waker().wake_by_ref();
        }
        if self.refuse_if_crowded(io, &messages) {
            io.ending = Some(Ending::Close);
        } else if !messages.is_empty() || failure.is_some() {
            io.ending = self.hand_over(&messages, failure, context);
        }
    }

    /// Tells the endpoint what was read.
    fn hand_over(&mut self, messages: &[Message], failure: Option<Error>, context: &Context<'_>) -> Option<Ending> {
        let id = self.socket.id;
        let mut token = None;
        let mut ending = None;
        let mut state = self.shared.lock();
        let now = self.shared.now();
        let endpoint = &mut state.endpoint;
        for message in messages {
            let frame = match message {
                Message::Text(text) => text.as_bytes(),
                Message::Binary(bytes) => bytes,
                Message::Close(close) => {
                    // A reload, and a proxy that is restarting, close with `Away`.
                    let is_leaving = close.as_ref().is_none_or(|close| close.code == CloseCode::Normal);
                    endpoint.handle_disconnect(
                        id,
                        if is_leaving { Disconnect::Left } else { Disconnect::Dropped },
                        now,
                    );
                    ending = Some(Ending::Close);
                    break;
                }
                Message::Ping(_) | Message::Pong(_) | Message::Frame(_) => {
                    endpoint.handle_control_frame(id, now);
                    continue;
                }
            };
            if let Some(offered) = endpoint.handle_frame(id, frame, now) {
                token = Some(offered);
            }
        }
        match failure {
            None => {}
            Some(Error::Capacity(_)) => endpoint.handle_oversized_frame(id, now),
            Some(error @ Error::Utf8(_)) => endpoint.handle_malformed_frame(id, error.to_string(), now),
            Some(_) => {
                endpoint.handle_disconnect(id, Disconnect::Dropped, now);
                ending = Some(Ending::Drop);
            }
        }
        if !self.shared.settle(&mut state) {
            self.is_paused = true;
            state.paused.push(context.waker().clone());
        }
        if let Some(token) = token
            && let Some(check) = self.check.take()
        {
            self.checking = Some(Box::pin(async move { check(token).await }));
        }
        ending
    }

    fn poll_token_check(&mut self, context: &mut Context<'_>) {
        let Some(checking) = &mut self.checking else { return };
        let checked = match playkernel::ext::catch(|| checking.as_mut().poll(context)) {
            Ok(Poll::Pending) => return,
            Ok(Poll::Ready(checked)) => checked,
            Err(_) => Err(TokenError::Refused("the server could not check this".into())),
        };
        self.checking = None;
        let mut state = self.shared.lock();
        state.endpoint.handle_token_check(self.socket.id, checked, self.shared.now());
        self.shared.settle(&mut state);
    }
}
