//! What passes between the endpoint and the kernel's thread. All of it is plain data.

use std::sync::Arc;
use std::time::Duration;

use playkernel::{EndReason, Payload, PlayerId, SessionId};
use serde::{Deserialize, Serialize};

use crate::encoding::Format;
use crate::login::Credentials;
use crate::protocol::Refusal;

slotmap::new_key_type! {
    /// One socket, or one client in memory. A stale id finds nothing.
    pub(crate) struct ConnectionId;
}

/// A command with its type erased.
pub(crate) type Body = Box<dyn Payload + Send>;

/// One thing that a client did. Each is a turn of its own.
#[derive(Serialize)]
pub(crate) enum Arrival {
    Join(Box<JoinRequest>),
    Intent(CheckedIntent),
    Refused(Box<RefusedIntent>),
    Presence { session: SessionId, is_away: bool },
    RoundTrip { session: SessionId, time: Duration },
    Feed { session: SessionId, epoch: u32, event: FeedEvent },
    Left { session: SessionId, reason: EndReason },
}

/// A client has proved who it is, and wants a session.
#[derive(Serialize)]
pub(crate) struct JoinRequest {
    #[serde(serialize_with = "serialize_connection")]
    pub(crate) connection: ConnectionId,
    pub(crate) player: PlayerId,
    pub(crate) format: Format,
    pub(crate) credentials: Credentials,
    pub(crate) wants_feed: bool,
    pub(crate) applicant: Applicant,
}

/// Which of a player's clients asks for a session, as its hello says. It is kept in the session's data.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Applicant {
    pub(crate) client: Option<u32>,
    /// Whether it asks by itself, and not because the player has just opened it.
    pub(crate) is_rejoining: bool,
}

/// What has happened to a client's feed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FeedEvent {
    /// The client has joined or resumed, and must be sent everything, as if it had nothing.
    Opened,
    /// Its link is behind or broken, so send it no more. Unless `Opened` follows, it gets all that it has been sent.
    Paused,
    /// It has caught up.
    Resumed,
}

pub(crate) struct FeedFrame {
    pub(crate) session: SessionId,
    pub(crate) epoch: u32,
    pub(crate) bytes: Box<[u8]>,
}

fn serialize_connection<S: serde::Serializer>(connection: &ConnectionId, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_u64(slotmap::Key::data(connection).as_ffi())
}

/// An intent that has passed the whitelist, its limits and its type.
#[derive(Serialize)]
pub(crate) struct CheckedIntent {
    pub(crate) session: SessionId,
    pub(crate) id: u64,
    /// Its index in the whitelist.
    pub(crate) command: usize,
    pub(crate) body: Body,
}

/// An intent that will not be carried out. The kernel's thread answers it, so that answers keep their order.
#[derive(Serialize)]
pub(crate) struct RefusedIntent {
    pub(crate) session: SessionId,
    pub(crate) id: u64,
    pub(crate) name: String,
    pub(crate) refusal: Refusal,
}

/// An array of counted messages, encoded. Clones share the bytes.
#[derive(Clone)]
pub(crate) struct Frame {
    pub(crate) count: u32,
    pub(crate) bytes: Arc<[u8]>,
    /// Whether it is what a joiner is owed of the past, which does not show that a client is slow.
    pub(crate) is_retained: bool,
}

/// The size of the frames that wait for one client.
#[derive(Default)]
pub(crate) struct FrameBytes {
    live: usize,
    retained: usize,
}

impl FrameBytes {
    /// Retained facts may take this many times `max_backlog_bytes`. One scope's may take half of that setting.
    const RETAINED_SHARE: usize = 16;

    #[inline]
    pub(crate) fn add(&mut self, frame: &Frame) {
        *self.of_kind(frame) += frame.bytes.len();
    }

    #[inline]
    pub(crate) fn remove(&mut self, frame: &Frame) {
        *self.of_kind(frame) -= frame.bytes.len();
    }

    #[inline]
    pub(crate) fn exceeds(&self, max_backlog_bytes: usize) -> bool {
        self.live > max_backlog_bytes || self.retained / Self::RETAINED_SHARE > max_backlog_bytes
    }

    #[inline]
    fn of_kind(&mut self, frame: &Frame) -> &mut usize {
        if frame.is_retained { &mut self.retained } else { &mut self.live }
    }
}

/// The session that a [`JoinRequest`] was given.
pub(crate) struct Admitted {
    pub(crate) session: SessionId,
    /// A guard may have changed it.
    pub(crate) player: PlayerId,
}

/// All that one tick has for the clients. The endpoint applies the fields in this order.
#[derive(Default)]
pub(crate) struct Output {
    /// The answers to joins.
    pub(crate) admissions: Vec<(ConnectionId, Result<Admitted, Refusal>)>,
    pub(crate) feed: Vec<FeedFrame>,
    /// Sessions that get their own frames, or none, in place of the broadcast.
    pub(crate) frames: Vec<(SessionId, Option<Frame>)>,
    /// Sessions that are over, with their goodbyes.
    pub(crate) ended: Vec<(SessionId, Refusal)>,
    /// Sessions whose clients may now be welcomed.
    pub(crate) ready: Vec<SessionId>,
    /// The frame for all other sessions, in each format.
    pub(crate) broadcast: [Option<Frame>; 2],
    /// Frames were dropped because the transport fell behind, so no session can go on.
    pub(crate) has_lost_frames: bool,
}

impl Output {
    pub(crate) fn has_broadcast(&self) -> bool {
        self.broadcast.iter().any(Option::is_some)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.admissions.is_empty()
            && self.ready.is_empty()
            && self.feed.is_empty()
            && self.frames.is_empty()
            && self.ended.is_empty()
            && !self.has_broadcast()
            && !self.has_lost_frames
    }

    /// The size of its frames together.
    pub(crate) fn frame_bytes(&self) -> usize {
        let frames = self.frames.iter().map(|(_, frame)| frame).chain(&self.broadcast);
        // Joiners share the bytes of what is retained.
        let counted = frames.flatten().filter(|frame| !frame.is_retained).map(|frame| frame.bytes.len());
        counted.chain(self.feed.iter().map(|frame| frame.bytes.len())).sum()
    }

    pub(crate) fn drop_frames(&mut self) {
        self.feed = Vec::new();
        self.frames = Vec::new();
        self.broadcast = Default::default();
        self.has_lost_frames = true;
    }
}
