//! The limits that turn a socket or a request away before the endpoint knows of it.

use playkernel::ext::Infrastructure;
use playkernel::{Cx, Limit};
use playkernel_http::Acceptor;

use crate::endpoint::Limits;

#[cfg_attr(not(feature = "folders"), expect(dead_code, reason = "two of them are only about folders"))]
pub(super) struct SocketLimits {
    pub(super) per_address: Limit,
    pub(super) handshakes: Limit,
    pub(super) handshake_time: Limit,
    pub(super) origins: Limit,
    pub(super) request_bytes: Limit,
    pub(super) request_time: Limit,
    pub(super) downloads: Limit,
    pub(super) open_files: Limit,
    pub(super) unreadable_files: Limit,
}

impl SocketLimits {
    pub(super) fn new<S: 'static>(cx: &Cx<S>, endpoint: &Limits, acceptor: &Acceptor) -> Self {
        Self {
            per_address: cx.limit(
                "max_per_address",
                "list your proxies in `trusted_proxies`, or if players share an address raise `max_per_address`, in \
                 `bridge`",
            ),
            handshakes: cx.limit(
                "max_handshakes",
                "the longest silent socket made way; if such sockets are honest, raise `max_handshakes` in `bridge`",
            ),
            handshake_time: endpoint.handshake_time.clone(),
            origins: cx.limit("origins", "if the page is yours, add its origin to `origins` in `bridge`"),
            request_bytes: cx.limit("request_bytes", "keep a request's headers, cookies included, under 16 KiB"),
            request_time: cx.limit(
                "request_time",
                "a body, a handler or a download stalled; if that is normal, raise `request_time` in `bridge`",
            ),
            downloads: cx.limit("max_downloads", "serve large files from a CDN, or raise `max_downloads` in `bridge`"),
            open_files: acceptor.open_files(),
            unreadable_files: cx.limit("unreadable_files", "let the server read every file in its folders"),
        }
    }
}
