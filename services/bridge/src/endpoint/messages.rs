//! What passes between the endpoint and the kernel's thread. All of it is plain data.

use std::sync::Arc;

use playkernel::{EndReason, Payload, PlayerId, SessionId};
use serde::Serialize;

use crate::encoding::Format;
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
    Join(JoinRequest),
    Intent(CheckedIntent),
    Refused(Box<RefusedIntent>),
    Left { session: SessionId, reason: EndReason },
}

/// A client has proved who it is, and wants a session.
#[derive(Serialize)]
pub(crate) struct JoinRequest {
    #[serde(serialize_with = "serialize_connection")]
    pub(crate) connection: ConnectionId,
    pub(crate) player: PlayerId,
    pub(crate) format: Format,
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
    /// Sessions whose clients may now be welcomed.
    pub(crate) ready: Vec<SessionId>,
    /// Sessions that get their own frame, or none, in place of the broadcast.
    pub(crate) frames: Vec<(SessionId, Option<Frame>)>,
    /// Sessions that are over, with their goodbyes.
    pub(crate) ended: Vec<(SessionId, Refusal)>,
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
            && self.frames.is_empty()
            && self.ended.is_empty()
            && !self.has_broadcast()
            && !self.has_lost_frames
    }

    /// The size of its frames together.
    pub(crate) fn frame_bytes(&self) -> usize {
        let frames = self.frames.iter().map(|(_, frame)| frame).chain(&self.broadcast);
        frames.flatten().map(|frame| frame.bytes.len()).sum()
    }

    pub(crate) fn drop_frames(&mut self) {
        self.frames = Vec::new();
        self.broadcast = Default::default();
        self.has_lost_frames = true;
    }
}
