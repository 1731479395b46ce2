//! The listening socket, and what every response has.

mod access;
mod limits;
mod routes;

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use hyper::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, WWW_AUTHENTICATE, X_CONTENT_TYPE_OPTIONS};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use playkernel::Handle;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

pub(crate) use access::Access;
pub(crate) use limits::Limits;

use crate::exposition::Exposition;
use crate::health::Health;

/// For one request and its response.
const CONNECTION_TIME: Duration = Duration::from_secs(10);
const MAX_HEAD_BYTES: usize = 16 << 10;
const TEXT: &str = "text/plain; charset=utf-8";

type Failure = (StatusCode, String);
/// A content type and a body.
type Content = (&'static str, String);

pub(crate) struct Server {
    pub(crate) kernel: Handle,
    pub(crate) access: Access,
    pub(crate) metrics: Exposition,
    pub(crate) health: Arc<Health>,
    pub(crate) limits: Limits,
}

impl Server {
    pub(crate) async fn listen(self, listener: std::net::TcpListener) -> io::Result<()> {
        let (server, listener, mut connections) = (Arc::new(self), TcpListener::from_std(listener)?, JoinSet::new());
        loop {
            let accepted = listener.accept().await;
            while connections.try_join_next().is_some() {}
            match accepted {
                Ok((socket, _)) => {
                    if let Err(limit) = server.limits.check(&socket, connections.len()) {
                        limit.hit();
                        continue;
                    }
                    let server = server.clone();
                    let respond = service_fn(move |request| server.clone().respond(request.map(drop)));
                    let mut http = http1::Builder::new();
                    let serving = http
                        .keep_alive(false)
                        .max_buf_size(MAX_HEAD_BYTES)
                        .serve_connection(TokioIo::new(socket), respond);
                    connections.spawn(timeout(CONNECTION_TIME, serving));
                }
                // The client gave up while it waited.
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(_) => {
                    server.limits.accept.hit();
                    sleep(Duration::from_millis(50)).await;
                }
            }
        }
    }

    async fn respond(self: Arc<Self>, request: Request<()>) -> Result<Response<String>, Infallible> {
        let (status, (content_type, body)) = match self.route(&request).await {
            Ok(content) => (StatusCode::OK, content),
            Err((status, cause)) => (status, (TEXT, cause)),
        };
        let mut response = Response::builder()
            .status(status)
            .header(CONTENT_TYPE, content_type)
            .header(CONTENT_SECURITY_POLICY, "default-src 'self'; img-src data:; frame-ancestors 'none'")
            .header(X_CONTENT_TYPE_OPTIONS, "nosniff")
            .header(CACHE_CONTROL, "no-store");
        if status == StatusCode::UNAUTHORIZED {
            response = response.header(WWW_AUTHENTICATE, "Basic realm=\"inspector\"");
        }
        Ok(response.body(body).expect("the headers are fixed"))
    }
}
