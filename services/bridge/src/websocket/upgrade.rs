//! The request for a WebSocket: whose pages may make it, and the format that is agreed.

use playkernel::settings;
use playkernel_http::http::header::{HOST, ORIGIN, SEC_WEBSOCKET_PROTOCOL};
use playkernel_http::http::{HeaderMap, HeaderValue, Response, Uri};
use playkernel_http::{Body, Request};
use tungstenite::handshake::server::create_response_with_body;

use crate::encoding::Format;
use crate::settings::BridgeSettings;

/// Browsers always send an origin. Other clients could forge one, so they need not.
pub(super) fn is_origin_allowed(headers: &HeaderMap, settings: &BridgeSettings) -> bool {
    let header = |name| headers.get(name).map(|value| value.to_str().unwrap_or(""));
    let Some(origin) = header(ORIGIN) else { return true };
    if settings.origins.iter().any(|listed| is_same_origin(listed, origin)) {
        return true;
    }
    let Some(authority) = origin.parse::<Uri>().ok().and_then(|origin| origin.into_parts().authority) else {
        return false;
    };
    let is_local = settings::is_local(authority.host().trim_matches(['[', ']']));
    // Any site can point its own name at loopback, so there the name must be a local one.
    header(HOST).is_some_and(|ours| authority == ours) && (is_local || !settings.address.ip().is_loopback())
}

fn is_same_origin(listed: &str, origin: &str) -> bool {
    // Chromium gives a file's origin as `null`.
    if listed.eq_ignore_ascii_case("file://") {
        return origin == "null" || origin == "file://";
    }
    listed.trim_end_matches('/').eq_ignore_ascii_case(origin)
}

/// Gives `None` if the request is not for a WebSocket, or offers only unknown subprotocols.
pub(super) fn accept(request: &Request) -> Option<(Response<Body>, Format)> {
    let mut response = create_response_with_body(request, Body::default).ok()?;
    let lists = request.headers().get_all(SEC_WEBSOCKET_PROTOCOL).iter().filter_map(|value| value.to_str().ok());
    let mut offered = lists.flat_map(|list| list.split(',')).map(str::trim).peekable();
    if offered.peek().is_none() {
        return Some((response, Format::default()));
    }
    let format = offered.find_map(|name| Format::ALL.into_iter().find(|format| format.subprotocol() == name))?;
    response.headers_mut().insert(SEC_WEBSOCKET_PROTOCOL, HeaderValue::from_static(format.subprotocol()));
    Some((response, format))
}
