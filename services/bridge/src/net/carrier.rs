//! Frames both ways and the heartbeat, from the welcome until the socket ends.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use futures_util::{SinkExt, StreamExt};
use tokio::time::{Sleep, sleep};
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::{Error, Message};

use super::gate::Passed;
use super::handshake::Socket;
use super::link::Next;
use super::readable::Readable;
use super::{Link, Net, lock};
use crate::protocol::{Refusal, Welcome};

/// A ping tells the client which intents it need not keep, so one follows this many.
const INTENTS_PER_PING: u64 = 128;
/// How many frames are read before other sockets get a turn.
const FRAMES_PER_POLL: usize = 256;

pub(super) enum Ending {
    /// The client may come back.
    Dropped,
    /// The client said that it is leaving.
    Left,
    Closed(Refusal),
    /// Another socket has the link.
    Replaced,
}

/// A socket that carries a link.
pub(super) struct Carrier {
    pub(super) socket: Socket,
    pub(super) link: Arc<Link>,
    pub(super) number: u64,
    /// Frames that came before the welcome.
    early: VecDeque<Message>,
    /// A welcome or a ping, to go before the next frame.
    control: Option<Message>,
    readable: Arc<Readable>,
    unflushed: bool,
    /// Heartbeats since the client was last heard.
    silences: u8,
    /// Bytes written and intents read since the last ping.
    unpinged: (usize, u64),
    /// Set while the kernel has too much waiting.
    paused: bool,
}

impl Carrier {
    /// Its first frame out is the welcome.
    pub(super) fn new(net: &Net, socket: Socket, link: Arc<Link>, number: u64, early: VecDeque<Message>) -> Self {
        let intents = lock(&link.allowance).last_intent;
        let (session, player, key) = (link.session.to_string(), link.player.to_string(), link.key.clone());
        let welcome = Welcome { session, player, key, intents, heartbeat: net.settings.heartbeat.as_secs_f64() };
        let (control, readable) = (Some(link.format.single(("welcome", welcome))), Readable::new());
        let (unflushed, silences, unpinged, paused) = Default::default();
        Self { socket, link, number, early, control, readable, unflushed, silences, unpinged, paused }
    }

    pub(super) fn poll(&mut self, net: &Net, context: &mut Context<'_>, mut timer: Pin<&mut Sleep>) -> Poll<Ending> {
        while timer.as_mut().poll(context).is_ready() {
            timer.set(sleep(net.settings.heartbeat));
            if !std::mem::take(&mut self.paused) {
                self.silences += 1;
                if self.silences > 2 {
                    return Poll::Ready(Ending::Dropped);
                }
                self.ping();
            }
        }
        if !self.paused && self.readable.take(context.waker()) {
            let waker = Waker::from(self.readable.clone());
            let context = &mut Context::from_waker(&waker);
            if let Err(ending) = self.read(net, context) {
                return Poll::Ready(ending);
            }
            if self.paused {
                timer.set(sleep(Duration::from_millis(10)));
                context.waker().wake_by_ref();
            }
        }
        self.write(net, context).map_or_else(Poll::Ready, |()| Poll::Pending)
    }

    fn ping(&mut self) {
        self.unpinged = (0, 0);
        let intents = lock(&self.link.allowance).last_intent;
        self.control.get_or_insert_with(|| self.link.format.single(("ping", intents)));
    }

    fn read(&mut self, net: &Net, context: &mut Context<'_>) -> Result<(), Ending> {
        let Poll::Ready(first) = self.next_frame(net, context) else { return Ok(()) };
        let (link, now, mut arrivals) = (self.link.clone(), Instant::now(), Vec::new());
        // Held until the intents are queued, so that a socket that takes over sees them as received, and follows them.
        let mut allowance = lock(&link.allowance);
        if !link.is_carried_by(self.number) {
            return Err(Ending::Replaced);
        }
        self.silences = 0;
        let (number, mut count) = (self.number, 0);
        let more =
            std::iter::from_fn(
                || if let Poll::Ready(frame) = self.next_frame(net, context) { Some(frame) } else { None },
            );
        let result = std::iter::once(first).chain(more).take(FRAMES_PER_POLL).try_for_each(|frame| {
            count += 1;
            let frame = frame?;
            let data = (frame.is_text() || frame.is_binary()).then(|| frame.into_data());
            match allowance.check(net, (link.session, link.format), data.as_deref(), now).map_err(Ending::Closed)? {
                Passed::Nothing => {}
                Passed::Ack(received) => link.acknowledge(number, received),
                Passed::Arrival(arrival) => arrivals.push(arrival),
            }
            Ok(())
        });
        self.unpinged.1 += arrivals.len() as u64;
        self.paused = !arrivals.is_empty() && !net.arrive(arrivals);
        if count == FRAMES_PER_POLL {
            context.waker().wake_by_ref();
        }
        result
    }

    fn next_frame(&mut self, net: &Net, context: &mut Context<'_>) -> Poll<Result<Message, Ending>> {
        let early = self.early.pop_front().map(|frame| Poll::Ready(Some(Ok(frame))));
        early.unwrap_or_else(|| self.socket.poll_next_unpin(context)).map(|next| match next {
            Some(Ok(Message::Close(close))) => {
                _ = self.socket.poll_flush_unpin(context);
                let is_leaving = close.is_none_or(|it| matches!(it.code, CloseCode::Normal | CloseCode::Away));
                Err(if is_leaving { Ending::Left } else { Ending::Dropped })
            }
            Some(Ok(frame)) => Ok(frame),
            Some(Err(error @ (Error::Capacity(_) | Error::Utf8(_)))) => {
                if matches!(error, Error::Capacity(_)) {
                    net.limits.frame_bytes.hit();
                }
                Err(Ending::Closed(Refusal::new("protocol", error.to_string())))
            }
            Some(Err(_)) | None => Err(Ending::Dropped),
        })
    }

    fn write(&mut self, net: &Net, context: &mut Context<'_>) -> Result<(), Ending> {
        loop {
            if self.unpinged.0 > net.settings.max_backlog_bytes.get() / 8 || self.unpinged.1 >= INTENTS_PER_PING {
                self.ping();
            }
            let can_write = self.socket.poll_ready_unpin(context).map_err(|_| Ending::Dropped)?.is_ready();
            let message = match self.control.take_if(|_| can_write) {
                Some(control) => control,
                None => match self.link.next(self.number, can_write, context.waker()) {
                    Next::Write(frame) => frame,
                    Next::Wait => break,
                    Next::Close(bye) => return Err(Ending::Closed(bye)),
                    Next::Yield => return Err(Ending::Replaced),
                },
            };
            self.unpinged.0 += message.len();
            self.unflushed = true;
            self.socket.start_send_unpin(message).map_err(|_| Ending::Dropped)?;
        }
        if self.unflushed {
            self.unflushed = self.socket.poll_flush_unpin(context).map_err(|_| Ending::Dropped)?.is_pending();
        }
        Ok(())
    }
}
