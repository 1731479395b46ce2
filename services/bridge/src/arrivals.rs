//! What the sockets bring to the kernel's thread: joins, intents, refusals and departures.

use std::sync::Arc;
use std::time::Duration;

use playkernel::JoinError;
use playkernel::prelude::*;
use serde::Serialize;
use tokio::sync::oneshot;

use crate::Bridge;
use crate::intent::{AnyBody, Run};
use crate::net::Link;
use crate::peer::Peer;
use crate::protocol::{Format, Refusal};
use crate::replies::{send_refusal, told};

pub(crate) const RATE_LIMITED: &str = "rate_limited";

/// A client sent an intent too often. It is published at most once a second for each session.
#[derive(Debug, Serialize, Topic)]
#[topic("Net.RateLimited")]
#[non_exhaustive]
pub struct RateLimited {
    /// Whose client.
    #[session]
    pub session: SessionId,
    /// The latest intent that was refused.
    pub intent: String,
    /// How many were, since the last of these.
    pub count: u64,
}

/// An intent was refused at some other stage. It is published at most once a second for each session.
#[derive(Debug, Serialize, Topic)]
#[topic("Net.Rejected")]
#[non_exhaustive]
pub struct Rejected {
    /// Whose client.
    #[session]
    pub session: SessionId,
    /// The latest intent that was refused. If it is not on the whitelist, this is the client's own text.
    pub intent: String,
    /// The code that the client was given.
    pub code: &'static str,
    /// The reason that it was given.
    pub reason: String,
    /// How many were refused, since the last of these.
    pub count: u64,
}

pub(crate) type Admit = oneshot::Sender<Result<Arc<Link>, Refusal>>;

pub(crate) enum Arrival {
    Join { player: PlayerId, format: Format, admit: Admit },
    Intent { session: SessionId, id: u64, name: &'static str, run: Run, body: AnyBody },
    Refused { session: SessionId, id: u64, name: String, refusal: Refusal },
    Left { session: SessionId, reason: EndReason },
}

pub(crate) fn receive(cx: &mut Cx<Bridge>, arrival: Arrival) {
    match arrival {
        // Joining for a client that has gone would end the session of its next attempt.
        Arrival::Join { admit, .. } if admit.is_closed() => {}
        Arrival::Join { player, format, admit } => join(cx, player, format, admit),
        Arrival::Intent { session, id, name, run, body } => {
            if cx.sessions().contains(session)
                && let Err(denied) = run(cx, session, id, body)
            {
                refuse(cx, session, id, name.to_owned(), &told(&denied));
            }
        }
        Arrival::Refused { session, id, name, refusal } => refuse(cx, session, id, name, &refusal),
        Arrival::Left { session, reason } => _ = cx.end_session_with(session, reason),
    }
}

fn join(cx: &mut Cx<Bridge>, player: PlayerId, format: Format, admit: Admit) {
    // Sessions that wait for a resume hold no socket, and must not pile up without end.
    let limit = cx.net().settings.max_connections as usize;
    let is_full = cx.forwarder.peers.len() >= limit && cx.sessions().of_player(&player).is_none();
    if is_full {
        cx.net().limits.connections.hit();
    }
    let session = match if is_full { Err(JoinError::Full { limit }) } else { cx.start_session(&player) } {
        Ok(session) => session,
        Err(error) => {
            let refusal = match error {
                JoinError::Denied(denied) => told(&denied),
                JoinError::Full { .. } => Refusal::new("full", "the server is full"),
                other => Refusal::new("denied", other.to_string()),
            };
            _ = admit.send(Err(refusal));
            return;
        }
    };
    let (bridge, io) = cx.split();
    let link = bridge.net().new_link(session, player, format);
    let peer = Peer::new(link, format, bridge.forwarder.broadcasts.clone(), bridge.forwarder.limit);
    io.sessions.data_mut(session).expect("it has just started").insert(peer);
    bridge.forwarder.add_peer(io.sessions, session, format);
    bridge.joining.insert(session, admit);
}

/// Welcomes the clients whose sessions are ready. Until then their intents wait at the socket, so none runs early.
pub(crate) fn welcome_ready(cx: &mut Cx<Bridge>) {
    let (bridge, mut io) = cx.split();
    let sessions = &*io.sessions;
    let settled: Vec<_> =
        bridge.joining.extract_if(.., |&session, admit| admit.is_closed() || sessions.is_ready(session)).collect();
    for (session, admit) in settled {
        if Peer::of(io.sessions, session).is_none_or(|peer| admit.send(Ok(peer.link.clone())).is_err()) {
            io.end_session(session);
        }
    }
}

fn refuse(cx: &mut Cx<Bridge>, session: SessionId, id: u64, intent: String, refusal: &Refusal) {
    let (now, is_rate) = (cx.now(), refusal.code == RATE_LIMITED);
    send_refusal(cx.sessions(), session, id, refusal);
    let Some(peer) = Peer::of(cx.sessions(), session) else { return };
    let (next, unreported) = &mut peer.complaints[usize::from(is_rate)];
    *unreported += 1;
    if now >= *next {
        *next = now + Duration::from_secs(1);
        let count = std::mem::take(unreported);
        if is_rate {
            cx.post(RateLimited { session, intent, count });
        } else {
            cx.post(Rejected { session, intent, code: refusal.code, reason: refusal.reason.to_string(), count });
        }
    }
}
