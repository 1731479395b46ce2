//! Each limit that turns a client away, as the metrics and the log name it.

use playkernel::ext::Infrastructure;
use playkernel::{Cx, Limit};

use crate::Bridge;

pub(crate) struct Limits {
    pub(crate) connections: Limit,
    pub(super) per_address: Limit,
    pub(super) handshakes: Limit,
    pub(super) handshake_time: Limit,
    #[cfg(unix)]
    pub(super) open_files: Limit,
    pub(super) accept: Limit,
    pub(super) request_bytes: Limit,
    pub(super) origins: Limit,
    pub(super) early_frames: Limit,
    pub(super) backlog: Limit,
    pub(super) frame_bytes: Limit,
    pub(super) frame_rate: Limit,
    pub(super) refusal_rate: Limit,
    pub(super) intent_bytes: Limit,
    pub(super) intent_rate: Limit,
}

impl Limits {
    pub(crate) fn new(cx: &Cx<Bridge>) -> Self {
        Self {
            connections: cx.limit("max_connections", "add servers, or raise `max_connections` in `bridge`"),
            per_address: cx
                .limit("max_per_address", "if players share an address, raise `max_per_address` in `bridge`"),
            handshakes: cx.limit("max_handshakes", "check tokens faster, or raise `max_handshakes` in `bridge`"),
            handshake_time: cx.limit("handshake_time", "check tokens faster, or raise `handshake_time` in `bridge`"),
            #[cfg(unix)]
            open_files: cx.limit("open_files", "the last file descriptors are kept back; raise `ulimit -n`"),
            accept: cx.limit("failed_accepts", "the system refused a socket; check `ulimit -n` and free memory"),
            request_bytes: cx.limit("request_bytes", "keep a request's headers, cookies included, under 16 KiB"),
            origins: cx.limit("origins", "if the page is yours, add its origin to `origins` in `bridge`"),
            early_frames: cx.limit("early_frames", "have the client wait for the welcome before it sends"),
            backlog: cx.limit("max_backlog_bytes", "send clients less, or raise `max_backlog_bytes` in `bridge`"),
            frame_bytes: cx.limit("max_frame_bytes", "send smaller intents, or raise `max_frame_bytes` in `bridge`"),
            frame_rate: cx.limit("frames_per_second", "send less often, or raise `frames_per_second` in `bridge`"),
            refusal_rate: cx.limit("refusals_per_second", "see `Net.Rejected` for what the client keeps sending"),
            intent_bytes: cx.limit("intent_bytes", "send smaller intents, or raise the command's `MAX_BYTES`"),
            intent_rate: cx.limit("intent_rate", "send less often, or raise the command's `PER_SECOND`"),
        }
    }
}
