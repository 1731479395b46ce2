//! One socket's life: the hello, then frames both ways, then a goodbye or a wait for the client to come back.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use futures_util::{SinkExt, StreamExt};
use playkernel::EndReason;
use tokio::io::{AsyncWriteExt, copy, sink};
use tokio::net::TcpStream;
use tokio::sync::{OwnedSemaphorePermit, oneshot};
use tokio::time::{Sleep, sleep, timeout};
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::{Error, Message};

use super::crowd::Place;
use super::gate::Passed;
use super::handshake::{Socket, upgrade};
use super::link::Next;
use super::readable::Readable;
use super::{LINGER, Link, Net, lock};
use crate::arrivals::Arrival;
use crate::protocol::{Format, Incoming, Refusal, Welcome};

/// A ping tells the client which intents it need not keep, so one follows this many.
const INTENTS_PER_PING: u64 = 128;
/// How many frames are read before other sockets get a turn.
const FRAMES_PER_POLL: usize = 256;
/// How many frames may wait for the welcome.
const MAX_EARLY: usize = 16;

enum Ending {
    /// The client may come back.
    Dropped,
    /// The client said that it is leaving.
    Left,
    Closed(Refusal),
    /// Another socket has the link.
    Replaced,
}

pub(super) async fn serve(
    net: Arc<Net>,
    socket: TcpStream,
    // The place is kept while the session waits for a resume, or one address could pile those up.
    (connection, _place): (OwnedSemaphorePermit, Place),
    handshake: OwnedSemaphorePermit,
) {
    // Boxed, so that its large state is freed once it is over.
    let Some(mut carrier) = Box::pin(open(&net, socket, handshake)).await else { return };
    let ending = {
        let mut timer = pin!(sleep(net.settings.heartbeat));
        poll_fn(|context| carrier.poll(&net, context, timer.as_mut())).await
    };
    let Carrier { socket, link, number, .. } = *carrier;
    let kicked = |bye: &Refusal| EndReason::Kicked(bye.reason.to_string());
    let leave = |reason| _ = net.arrive([Arrival::Left { session: link.session, reason }]);
    match ending {
        Ending::Replaced => {}
        Ending::Left => leave(EndReason::Left),
        Ending::Closed(bye) => {
            leave(kicked(&bye));
            Box::pin(say_goodbye(socket, link.format, &bye)).await;
        }
        Ending::Dropped => {
            drop((socket, connection));
            let over = poll_fn(|context| match link.next(number, false, context.waker()) {
                Next::Close(bye) => Poll::Ready(Some(kicked(&bye))),
                Next::Yield => Poll::Ready(None),
                Next::Wait | Next::Write(_) => Poll::Pending,
            });
            timeout(net.settings.grace, over).await.unwrap_or(Some(EndReason::Left)).into_iter().for_each(leave);
        }
    }
}

async fn say_goodbye(mut socket: Socket, format: Format, bye: &Refusal) {
    let goodbye = async {
        socket.send(format.single(("bye", bye.code, &bye.reason))).await?;
        socket.close(None).await?;
        // Closing with unread bytes would reset the connection, and could cost the client our last frames.
        socket.get_mut().shutdown().await?;
        copy(socket.get_mut(), &mut sink()).await?;
        Ok::<(), Error>(())
    };
    _ = timeout(LINGER, goodbye).await;
}

async fn open(net: &Net, socket: TcpStream, handshake: OwnedSemaphorePermit) -> Option<Box<Carrier>> {
    let began = Instant::now();
    let (mut socket, format) = timeout(net.settings.handshake_time, upgrade(net, socket)).await.ok()??;
    let mut early = VecDeque::new();
    match greet(
        net,
        (&mut socket, &mut early),
        format,
        net.settings.handshake_time.saturating_sub(began.elapsed()),
        handshake,
    )
    .await
    {
        Ok((link, number)) => {
            let intents = lock(&link.allowance).last_intent;
            let (session, player, key) = (link.session.to_string(), link.player.to_string(), link.key.clone());
            let welcome = Welcome { session, player, key, intents, heartbeat: net.settings.heartbeat.as_secs_f64() };
            let control = Some(format.single(("welcome", welcome)));
            Some(Box::new(Carrier {
                socket,
                link,
                number,
                early,
                control,
                readable: Readable::new(),
                unflushed: false,
                silences: 0,
                unpinged: (0, 0),
                paused: false,
            }))
        }
        Err(bye) => {
            say_goodbye(socket, format, &bye).await;
            None
        }
    }
}

async fn greet(
    net: &Net,
    (socket, early): (&mut Socket, &mut VecDeque<Message>),
    format: Format,
    time: Duration,
    handshake: OwnedSemaphorePermit,
) -> Result<(Arc<Link>, u64), Refusal> {
    let (late, began) = (|_| Refusal::new("timeout", "the hello took too long"), Instant::now());
    let frame = timeout(time, socket.next())
        .await
        .map_err(late)?
        .and_then(Result::ok)
        .map(Message::into_data)
        .unwrap_or_default();
    let Incoming::Hello(hello) = format.read(&frame).map_err(|cause| Refusal::new("protocol", cause))? else {
        return Err(Refusal::new("protocol", "`hello` must come first"));
    };
    let expired = || Refusal::new("expired", "that session cannot be resumed; join afresh");
    if let Some(key) = &hello.resume {
        let link = lock(&net.links).get(key).filter(|link| link.format == format).cloned().ok_or_else(expired)?;
        let number = link.attach(hello.received).ok_or_else(expired)?;
        lock(&link.allowance).resume(Instant::now());
        return Ok((link, number));
    }
    let join = async {
        let player = timeout(time.saturating_sub(began.elapsed()), net.offer.admission.identify(*hello))
            .await
            .map_err(late)??;
        drop(handshake);
        let (admit, admitted) = oneshot::channel();
        net.arrive([Arrival::Join { player, format, admit }]);
        admitted.await.map_err(|_| Refusal::new("shutdown", "the server is shutting down"))?
    };
    // Reading meanwhile is the only way to see that the client has gone.
    let watch = async {
        while let Some(Ok(frame)) = socket.next().await.filter(|_| early.len() < MAX_EARLY) {
            early.push_back(frame);
        }
    };
    let link = tokio::select! {
        biased;
        link = join => link?,
        () = watch => return Err(Refusal::new("not_ready", "too much was sent before the welcome")),
    };
    link.attach(0).map(|number| (link, number)).ok_or_else(expired)
}

/// A socket that carries a link.
struct Carrier {
    socket: Socket,
    link: Arc<Link>,
    number: u64,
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
    fn poll(&mut self, net: &Net, context: &mut Context<'_>, mut timer: Pin<&mut Sleep>) -> Poll<Ending> {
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
        let Poll::Ready(first) = self.next_frame(context) else { return Ok(()) };
        let (link, now, mut arrivals) = (self.link.clone(), Instant::now(), Vec::new());
        // Held until the intents are queued, so that a socket that takes over sees them as received, and follows them.
        let mut allowance = lock(&link.allowance);
        if !link.is_carried_by(self.number) {
            return Err(Ending::Replaced);
        }
        self.silences = 0;
        let (number, mut count) = (self.number, 0);
        let more =
            std::iter::from_fn(|| if let Poll::Ready(frame) = self.next_frame(context) { Some(frame) } else { None });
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

    fn next_frame(&mut self, context: &mut Context<'_>) -> Poll<Result<Message, Ending>> {
        let early = self.early.pop_front().map(|frame| Poll::Ready(Some(Ok(frame))));
        early.unwrap_or_else(|| self.socket.poll_next_unpin(context)).map(|next| match next {
            Some(Ok(Message::Close(close))) => {
                _ = self.socket.poll_flush_unpin(context);
                let is_leaving = close.is_none_or(|it| matches!(it.code, CloseCode::Normal | CloseCode::Away));
                Err(if is_leaving { Ending::Left } else { Ending::Dropped })
            }
            Some(Ok(frame)) => Ok(frame),
            Some(Err(error @ (Error::Capacity(_) | Error::Utf8(_)))) => {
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
