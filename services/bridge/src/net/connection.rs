//! One socket's life: the hello, then frames both ways, then a goodbye or a wait for the client to come back.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use futures_util::{SinkExt, StreamExt};
use playkernel::EndReason;
use tokio::io::{AsyncWriteExt, copy, sink};
use tokio::net::TcpStream;
use tokio::sync::{OwnedSemaphorePermit, oneshot};
use tokio::time::{sleep, timeout};
use tokio_tungstenite::tungstenite::{Error, Message};

use super::carrier::{Carrier, Ending};
use super::crowd::Place;
use super::handshake::{Socket, upgrade};
use super::link::{Next, TOO_SLOW};
use super::{LINGER, Link, Net, lock};
use crate::arrivals::Arrival;
use crate::protocol::{Format, Incoming, Refusal};

/// How many frames may wait for the welcome.
const MAX_EARLY: usize = 16;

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
    let leave = |reason| _ = net.arrive([Arrival::Left { session: link.session, reason }]);
    match ending {
        Ending::Replaced => {}
        Ending::Left => leave(EndReason::Left),
        Ending::Closed(bye) => {
            leave(kick(&net, &bye));
            Box::pin(say_goodbye(socket, link.format, &bye)).await;
        }
        Ending::Dropped => {
            drop((socket, connection));
            let over = poll_fn(|context| match link.next(number, false, context.waker()) {
                Next::Close(bye) => Poll::Ready(Some(kick(&net, &bye))),
                Next::Yield => Poll::Ready(None),
                Next::Wait | Next::Write(_) => Poll::Pending,
            });
            timeout(net.settings.grace, over).await.unwrap_or(Some(EndReason::Left)).into_iter().for_each(leave);
        }
    }
}

/// Counts a client that was too slow, and gives the reason that its session ends with.
fn kick(net: &Net, bye: &Refusal) -> EndReason {
    if bye.code == TOO_SLOW {
        net.limits.backlog.hit();
    }
    EndReason::Kicked(bye.reason.to_string())
}

/// Counts a client that took too long to say who it is, and gives what it is told.
fn too_late(net: &Net) -> Refusal {
    net.limits.handshake_time.hit();
    Refusal::new("timeout", "the hello took too long")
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
    let Ok(upgraded) = timeout(net.settings.handshake_time, upgrade(net, socket)).await else {
        net.limits.handshake_time.hit();
        return None;
    };
    let (mut socket, format) = upgraded?;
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
        Ok((link, number)) => Some(Box::new(Carrier::new(net, socket, link, number, early))),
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
    let began = Instant::now();
    let frame = timeout(time, socket.next())
        .await
        .map_err(|_| too_late(net))?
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
            .map_err(|_| too_late(net))??;
        drop(handshake);
        let (admit, admitted) = oneshot::channel();
        net.arrive([Arrival::Join { player, format, admit }]);
        admitted.await.map_err(|_| Refusal::new("shutdown", "the server is shutting down"))?
    };
    // Reading meanwhile is the only way to see that the client has gone.
    let watch = async {
        while let Some(Ok(frame)) = socket.next().await {
            if early.len() == MAX_EARLY {
                net.limits.early_frames.hit();
                break;
            }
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
