//! One request and its response, on one socket.

use std::convert::Infallible;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};

use http_body_util::Full;
use hyper::StatusCode;
use hyper::body::{Bytes, Incoming};
use hyper::header::{CONNECTION, CONTENT_TYPE, HeaderValue, X_CONTENT_TYPE_OPTIONS};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};

const MAX_HEAD_BYTES: usize = 16 << 10;

/// The content type of plain text.
pub const TEXT: &str = "text/plain; charset=utf-8";

/// A request. Its body has not been read.
pub type Request = hyper::Request<Incoming>;

/// A response, with its whole body.
pub type Response = hyper::Response<Bytes>;

/// A socket that was answered with `101 Switching Protocols`.
#[derive(Debug)]
pub struct Upgraded<S> {
    /// The socket.
    pub stream: S,
    /// What the client had already sent in the new protocol.
    pub unread: Vec<u8>,
}

/// Why a socket got no ordinary response.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ServeError {
    /// The request's line and headers passed 16 KiB.
    #[error("the request's headers are too large; keep them under 16 KiB")]
    HeadTooLarge,
    /// The request was malformed, or the socket failed.
    #[error("the exchange failed: {0}")]
    Failed(#[from] io::Error),
}

/// Makes a response that no browser will take for another type.
///
/// # Panics
///
/// If `content_type` cannot be a header's value.
pub fn response(status: StatusCode, content_type: &str, body: impl Into<Bytes>) -> Response {
    let head = hyper::Response::builder().status(status).header(CONTENT_TYPE, content_type);
    head.header(X_CONTENT_TYPE_OPTIONS, "nosniff").body(body.into()).expect("a content type is a valid header")
}

/// Answers one request with `respond`, and closes the socket. After a `101`, it gives the socket back instead.
///
/// # Errors
///
/// The request was malformed or too large, which the client is told, or the socket failed.
pub async fn serve<S, F>(stream: S, respond: impl Fn(Request) -> F) -> Result<Option<Upgraded<S>>, ServeError>
where
    S: AsyncRead + AsyncWrite + Unpin,
    F: Future<Output = Response>,
{
    let has_switched = AtomicBool::new(false);
    let service = service_fn(|request| finish(respond(request), &has_switched));
    let connection = http1::Builder::new().max_buf_size(MAX_HEAD_BYTES).serve_connection(TokioIo::new(stream), service);
    let parts = match connection.without_shutdown().await {
        Ok(parts) => parts,
        Err(error) if error.is_parse_too_large() => return Err(ServeError::HeadTooLarge),
        Err(error) => return Err(io::Error::other(error).into()),
    };
    let mut stream = parts.io.into_inner();
    if has_switched.load(Ordering::Relaxed) {
        // A copy, so that the connection does not keep hyper's whole buffer.
        return Ok(Some(Upgraded { stream, unread: parts.read_buf.to_vec() }));
    }
    stream.shutdown().await?;
    Ok(None)
}

async fn finish(
    response: impl Future<Output = Response>,
    has_switched: &AtomicBool,
) -> Result<hyper::Response<Full<Bytes>>, Infallible> {
    let mut response = response.await;
    if response.status() == StatusCode::SWITCHING_PROTOCOLS {
        has_switched.store(true, Ordering::Relaxed);
    } else {
        // Not hyper's `keep_alive(false)`, which would also replace the `Connection` header of an upgrade.
        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    }
    Ok(response.map(Full::new))
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, duplex};

    use super::*;

    /// Gives the bytes that were left for the new protocol, if any, and what the client was sent.
    async fn exchange(request: &str, status: StatusCode) -> (Result<Option<Vec<u8>>, ServeError>, String) {
        let (mut client, server) = duplex(1 << 20);
        client.write_all(request.as_bytes()).await.unwrap();
        let served = serve(server, |_| async move { response(status, TEXT, "hello") }).await;
        let unread = served.map(|upgraded| upgraded.map(|upgraded| upgraded.unread));
        let mut answer = String::new();
        client.read_to_string(&mut answer).await.unwrap();
        (unread, answer)
    }

    #[tokio::test]
    async fn a_socket_gets_one_response_and_is_closed() {
        let (served, answer) = exchange(&"GET / HTTP/1.1\r\n\r\n".repeat(2), StatusCode::OK).await;
        assert!(matches!(served, Ok(None)));
        assert_eq!(answer.matches("hello").count(), 1, "{answer}");
    }

    #[tokio::test]
    async fn an_upgrade_keeps_what_came_after_the_request() {
        let request = "GET / HTTP/1.1\r\nConnection: upgrade\r\nUpgrade: other\r\n\r\nearly";
        let (served, answer) = exchange(request, StatusCode::SWITCHING_PROTOCOLS).await;
        assert_eq!(served.unwrap().unwrap(), b"early");
        assert!(!answer.contains("close"), "{answer}");
    }

    #[tokio::test]
    async fn headers_may_take_16_kib() {
        let with_cookie = |bytes| format!("GET / HTTP/1.1\r\nCookie: {}\r\n\r\n", "x".repeat(bytes));
        let (within, _) = exchange(&with_cookie(16_000), StatusCode::OK).await;
        assert!(within.is_ok());
        let (past, answer) = exchange(&with_cookie(17_000), StatusCode::OK).await;
        assert!(matches!(past, Err(ServeError::HeadTooLarge)), "{answer}");
    }
}
