//! From a new socket to a WebSocket, or to one of the game's pages.

use playkernel::settings;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::server::{create_response, write_response};
use tokio_tungstenite::tungstenite::http::header::{HOST, ORIGIN, SEC_WEBSOCKET_PROTOCOL};
use tokio_tungstenite::tungstenite::http::{HeaderValue, Request, Uri};
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};

use super::Net;
use crate::protocol::Format;

const MAX_HEAD_BYTES: usize = 16 << 10;

pub(super) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

pub(super) type Socket = WebSocketStream<Box<dyn Stream>>;

/// Gives `None` when the socket has been answered in some other way, or has failed.
pub(super) async fn upgrade(net: &Net, socket: TcpStream) -> Option<(Socket, Format)> {
    socket.set_nodelay(true).ok()?;
    let mut stream: Box<dyn Stream> = match &net.tls {
        Some(tls) => Box::new(tls.accept(socket).await.ok()?),
        None => Box::new(socket),
    };
    let Some((request, rest)) = read_request(net, &mut stream).await else {
        return plain(stream, "400 Bad Request").await;
    };
    if request.uri().path() != "/ws" {
        let path = request.uri().path();
        return match net.offer.pages.get(path).filter(|_| request.method() == "GET") {
            Some(body) => respond(stream, "200 OK", &content_type(path), body).await,
            None => plain(stream, "404 Not Found").await,
        };
    }
    if !origin_is_allowed(net, &request) {
        net.limits.origins.hit();
        return plain(stream, "403 Forbidden: add this page's origin to `origins`").await;
    }
    let offered = request.headers().get_all(SEC_WEBSOCKET_PROTOCOL).iter().filter_map(|value| value.to_str().ok());
    let offered: Vec<_> = offered.flat_map(|list| list.split(',')).map(str::trim).collect();
    let chosen = offered.iter().find_map(|name| Format::ALL.into_iter().find(|format| format.subprotocol() == *name));
    let Some(mut response) = create_response(&request).ok().filter(|_| chosen.is_some() || offered.is_empty()) else {
        return plain(stream, "400 Bad Request: not a WebSocket with a known subprotocol").await;
    };
    response
        .headers_mut()
        .extend(chosen.map(|it| (SEC_WEBSOCKET_PROTOCOL, HeaderValue::from_static(it.subprotocol()))));
    let mut head = Vec::new();
    write_response(&mut head, &response).ok()?;
    stream.write_all(&head).await.and(stream.flush().await).ok()?;

    let largest = Some(net.settings.max_frame_bytes);
    let config = WebSocketConfig::default().read_buffer_size(4096).max_frame_size(largest).max_message_size(largest);
    Some((
        WebSocketStream::from_partially_read(stream, rest, Role::Server, Some(config)).await,
        chosen.unwrap_or_default(),
    ))
}

/// The request, and any bytes that came after it.
async fn read_request(net: &Net, stream: &mut Box<dyn Stream>) -> Option<(Request<()>, Vec<u8>)> {
    let mut bytes = Vec::with_capacity(1024);
    while bytes.len() < MAX_HEAD_BYTES && stream.read_buf(&mut bytes).await.ok()? > 0 {
        let mut headers = [httparse::EMPTY_HEADER; 100];
        let mut parsed = httparse::Request::new(&mut headers);
        if let httparse::Status::Complete(end) = parsed.parse(&bytes).ok()? {
            let request = Request::builder().method(parsed.method?).uri(parsed.path?);
            let request =
                parsed.headers.iter().fold(request, |request, header| request.header(header.name, header.value));
            return Some((request.body(()).ok()?, bytes[end..].to_vec()));
        }
    }
    if bytes.len() >= MAX_HEAD_BYTES {
        net.limits.request_bytes.hit();
    }
    None
}

/// Browsers always send an origin. Other clients could forge one, so they need not.
fn origin_is_allowed(net: &Net, request: &Request<()>) -> bool {
    let header = |name| request.headers().get(name).map(|value| value.to_str().unwrap_or(""));
    let Some(origin) = header(ORIGIN) else { return true };
    if net.settings.origins.iter().any(|allowed| allowed.trim_end_matches('/').eq_ignore_ascii_case(origin)) {
        return true;
    }
    let Some(authority) = origin.parse::<Uri>().ok().and_then(|origin| origin.into_parts().authority) else {
        return false;
    };
    let is_local = settings::is_local(authority.host().trim_matches(['[', ']']));
    // Any site can point its own name at loopback, so there the name must be a local one.
    header(HOST).is_some_and(|ours| authority == ours) && (is_local || !net.settings.address.ip().is_loopback())
}

/// A path with no extension, such as `/`, is a page.
fn content_type(path: &str) -> String {
    let extension = std::path::Path::new(path).extension().and_then(|it| it.to_str()).unwrap_or("html");
    match mime_guess::from_ext(extension).first_or_octet_stream() {
        text if text.type_() == "text" => format!("{text}; charset=utf-8"),
        other => other.to_string(),
    }
}

async fn plain<T>(stream: Box<dyn Stream>, status: &str) -> Option<T> {
    respond(stream, status, "text/plain", status.as_bytes()).await
}

async fn respond<T>(mut stream: Box<dyn Stream>, status: &str, content_type: &str, body: &[u8]) -> Option<T> {
    let fixed = "Connection: close\r\nCache-Control: no-cache\r\nX-Content-Type-Options: nosniff";
    let head = format!(
        "HTTP/1.1 {status}\r\nContent-Type: {content_type}\r\nContent-Length: {}\r\n{fixed}\r\n\r\n",
        body.len()
    );
    stream.write_all(head.as_bytes()).await.ok()?;
    stream.write_all(body).await.ok()?;
    stream.shutdown().await.ok().and(None)
}
