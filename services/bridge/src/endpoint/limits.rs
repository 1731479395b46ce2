//! The endpoint's limits, as the metrics and the log name them.

use playkernel::ext::Infrastructure;
use playkernel::{Cx, Limit};

#[derive(Clone, Default)]
pub(crate) struct Limits {
    pub(crate) connections: Limit,
    pub(crate) handshake_time: Limit,
    pub(crate) early_frames: Limit,
    pub(crate) backlog: Limit,
    pub(crate) frame_bytes: Limit,
    pub(crate) frame_rate: Limit,
    pub(crate) refusal_rate: Limit,
    pub(crate) intent_bytes: Limit,
    pub(crate) intent_rate: Limit,
}

impl Limits {
    pub(crate) fn new<S: 'static>(cx: &Cx<S>) -> Self {
        Self {
            connections: cx.limit("max_connections", "add servers, or raise `max_connections` in `bridge`"),
            handshake_time: cx.limit("handshake_time", "check tokens faster, or raise `handshake_time` in `bridge`"),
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
