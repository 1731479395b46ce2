//! Requests and their responses, on one socket.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use hyper::StatusCode;
use hyper::body::{Bytes, Incoming};
use hyper::header::{CONNECTION, CONTENT_TYPE, HeaderValue, X_CONTENT_TYPE_OPTIONS};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};

use crate::body::{Body, whole_body};
use crate::progress::{Progress, WatchedBody, WatchedStream};

const MAX_HEAD_BYTES: usize = 16 << 10;
/// How long a client has to close its side, once ours is closed.
const LINGER: Duration = Duration::from_secs(2);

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
    /// The client stopped taking a response.
    #[error("the client stopped reading the response")]
    Stalled,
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

/// Answers the requests that come on one socket.
pub trait Site {
    /// Gives the response to a request. One with `Connection: close` is the socket's last.
    fn respond(&self, request: Request) -> impl Future<Output = hyper::Response<Body>>;

    /// Is called when the socket has taken the whole of a response, and no other request has begun.
    fn on_idle(&self) {}
}

/// Answers a socket's requests until either side closes it. After a `101`, it gives the socket back instead.
///
/// It waits for each request for ever, so the caller needs a deadline, which [`Site::on_idle`] can start.
///
/// # Errors
///
/// A request was malformed or too large, which the client is told. Or the socket failed, or took none of a response for
/// `stall_time`.
pub async fn serve_site<S>(stream: S, site: &impl Site, stall_time: Duration) -> Result<Option<Upgraded<S>>, ServeError>
where
    S: AsyncRead + AsyncWrite + Unpin,
{
    let (mut finished, has_switched) = exchange(stream, site, stall_time).await?;
    if has_switched {
        return Ok(Some(finished));
    }
    let linger = async {
        finished.stream.shutdown().await?;
        tokio::io::copy(&mut finished.stream, &mut tokio::io::sink()).await
    };
    // Closing with a refused body unread would reset the connection, and could cost the client the response.
    _ = tokio::time::timeout(LINGER, linger).await;
    Ok(None)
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
    let (mut finished, has_switched) = exchange(stream, &OneRequest(respond), Duration::MAX).await?;
    if has_switched {
        return Ok(Some(finished));
    }
    finished.stream.shutdown().await?;
    Ok(None)
}

struct OneRequest<R>(R);

impl<R: Fn(Request) -> F, F: Future<Output = Response>> Site for OneRequest<R> {
    async fn respond(&self, request: Request) -> hyper::Response<Body> {
        let mut response = (self.0)(request).await;
        // Not hyper's `keep_alive(false)`, which would also replace the `Connection` header of an upgrade.
        if response.status() != StatusCode::SWITCHING_PROTOCOLS {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        response.map(whole_body)
    }
}

/// Runs hyper until it is done with the socket. Gives that back, and whether the last response was a `101`.
async fn exchange<S>(stream: S, site: &impl Site, stall_time: Duration) -> Result<(Upgraded<S>, bool), ServeError>
where
    S: AsyncRead + AsyncWrite + Unpin,
{
    let progress = Arc::new(Progress::default());
    let has_switched = AtomicBool::new(false);
    let service = service_fn(|request| {
        progress.begin_request();
        Box::pin(async {
            let response = site.respond(request).await;
            has_switched.store(response.status() == StatusCode::SWITCHING_PROTOCOLS, Ordering::Relaxed);
            Ok::<_, Infallible>(response.map(|body| WatchedBody::new(body, progress.clone())))
        })
    });
    let stream = WatchedStream::new(stream, &progress, stall_time, || site.on_idle());
    let mut builder = http1::Builder::new();
    // Without `writev`, hyper may copy a large body whole.
    builder.max_buf_size(MAX_HEAD_BYTES).half_close(true).writev(true);
    let parts = match builder.serve_connection(TokioIo::new(stream), service).without_shutdown().await {
        Ok(parts) => parts,
        Err(error) if error.is_parse_too_large() => return Err(ServeError::HeadTooLarge),
        Err(_) if progress.has_stalled() => return Err(ServeError::Stalled),
        Err(error) => return Err(io::Error::other(error).into()),
    };
    // A copy, so that the connection does not keep hyper's whole buffer.
    let finished = Upgraded { stream: parts.io.into_inner().into_inner(), unread: parts.read_buf.to_vec() };
    Ok((finished, has_switched.load(Ordering::Relaxed)))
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
