//! One WebSocket, as its own task and the driver share it.

use std::sync::Mutex;
use std::task::Waker;

use super::addresses::AddressPermit;
use super::stream::FrameStream;
use crate::encoding::Format;
use crate::endpoint::ConnectionId;

/// The endpoint's handle for a connection.
pub(super) struct Socket {
    pub(super) id: ConnectionId,
    pub(super) format: Format,
    /// `None` once the socket's task is done with it.
    pub(super) io: Mutex<Option<SocketIo>>,
    /// Held for as long as the session may be resumed, or one address could pile such sessions up.
    pub(super) _address: AddressPermit,
}

pub(super) struct SocketIo {
    pub(super) stream: FrameStream,
    /// Wakes the socket's task.
    pub(super) waker: Waker,
    /// Set by whoever finds that the socket is over.
    pub(super) ending: Option<Ending>,
}

#[derive(Clone, Copy)]
pub(super) enum Ending {
    /// Let the last frames leave, and close it properly.
    Close,
    Drop,
}
