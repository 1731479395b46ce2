//! What each HTTP request gets: one of the game's pages, or the upgrade at `/ws`.

use std::collections::HashMap;

use playkernel::{Limit, settings};
use playkernel_http::http::header::{CACHE_CONTROL, HOST, ORIGIN, SEC_WEBSOCKET_PROTOCOL};
use playkernel_http::http::{HeaderMap, HeaderValue, Method, StatusCode, Uri};
use playkernel_http::{Bytes, Request, Response, TEXT};
use tungstenite::handshake::server::create_response_with_body;

use crate::encoding::Format;

/// The files that are served, by path.
#[derive(Default)]
pub(crate) struct Pages(HashMap<String, Bytes>);

impl Pages {
    /// The first page brings the browser client with it.
    pub(crate) fn add(&mut self, path: &str, body: Vec<u8>) {
        if self.0.is_empty() {
            self.0.insert("/playkernel.js".into(), include_str!("../../web/playkernel.js").into());
        }
        self.0.insert(path.to_owned(), body.into());
    }
}

pub(super) struct Routes {
    pub(super) pages: Pages,
    /// Other sites whose pages may connect.
    pub(super) origins: Vec<String>,
    pub(super) is_on_loopback: bool,
    pub(super) refused_origins: Limit,
}

impl Routes {
    /// Gives the response, and if that is an upgrade the format that was agreed.
    pub(super) fn respond(&self, request: &Request) -> (Response, Option<Format>) {
        if request.uri().path() != "/ws" {
            return (self.page(request), None);
        }
        if !self.is_origin_allowed(request.headers()) {
            self.refused_origins.hit();
            return (respond_with(StatusCode::FORBIDDEN, TEXT, "add this page's origin to `origins`"), None);
        }
        match upgrade(request) {
            Some((response, format)) => (response, Some(format)),
            None => (respond_with(StatusCode::BAD_REQUEST, TEXT, "not a WebSocket with a known subprotocol"), None),
        }
    }

    fn page(&self, request: &Request) -> Response {
        let path = request.uri().path();
        match self.pages.0.get(path) {
            Some(body) if [Method::GET, Method::HEAD].contains(request.method()) => {
                respond_with(StatusCode::OK, &content_type(path), body.clone())
            }
            _ => respond_with(StatusCode::NOT_FOUND, TEXT, "there is no such page"),
        }
    }

    /// Browsers always send an origin. Other clients could forge one, so they need not.
    fn is_origin_allowed(&self, headers: &HeaderMap) -> bool {
        let header = |name| headers.get(name).map(|value| value.to_str().unwrap_or(""));
        let Some(origin) = header(ORIGIN) else { return true };
        if self.origins.iter().any(|allowed| allowed.trim_end_matches('/').eq_ignore_ascii_case(origin)) {
            return true;
        }
        let Some(authority) = origin.parse::<Uri>().ok().and_then(|origin| origin.into_parts().authority) else {
            return false;
        };
        let is_local = settings::is_local(authority.host().trim_matches(['[', ']']));
        // Any site can point its own name at loopback, so there the name must be a local one.
        header(HOST).is_some_and(|ours| authority == ours) && (is_local || !self.is_on_loopback)
    }
}

fn upgrade(request: &Request) -> Option<(Response, Format)> {
    let mut response = create_response_with_body(request, Bytes::new).ok()?;
    let lists = request.headers().get_all(SEC_WEBSOCKET_PROTOCOL).iter().filter_map(|value| value.to_str().ok());
    let mut offered = lists.flat_map(|list| list.split(',')).map(str::trim).peekable();
    if offered.peek().is_none() {
        return Some((response, Format::default()));
    }
    let format = offered.find_map(|name| Format::ALL.into_iter().find(|format| format.subprotocol() == name))?;
    response.headers_mut().insert(SEC_WEBSOCKET_PROTOCOL, HeaderValue::from_static(format.subprotocol()));
    Some((response, format))
}

/// A path with no extension, such as `/`, is a page.
fn content_type(path: &str) -> String {
    let extension = std::path::Path::new(path).extension().and_then(|extension| extension.to_str()).unwrap_or("html");
    match mime_guess::from_ext(extension).first_or_octet_stream() {
        text if text.type_() == "text" => format!("{text}; charset=utf-8"),
        other => other.to_string(),
    }
}

fn respond_with(status: StatusCode, content_type: &str, body: impl Into<Bytes>) -> Response {
    let mut response = playkernel_http::response(status, content_type, body);
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-cache"));
    response
}
