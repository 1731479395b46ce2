//! Takes connections, and answers one request on each.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use playkernel::Handle;
use playkernel_http::{Request, Response};
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::access::Access;
use super::content::response;
use super::limits::{Limits, MAX_CONNECTIONS};
use super::routes::Routes;
use crate::exposition::Exposition;
use crate::health::Health;

/// For one request and its response.
const CONNECTION_TIME: Duration = Duration::from_secs(10);

pub(crate) struct Server {
    pub(crate) kernel: Handle,
    pub(crate) access: Access,
    pub(crate) metrics: Exposition,
    pub(crate) health: Arc<Health>,
    pub(crate) limits: Limits,
}

impl Server {
    pub(crate) async fn listen(self, listener: std::net::TcpListener) -> io::Result<()> {
        let Self { kernel, access, metrics, health, limits } = self;
        let routes = Arc::new(Routes { kernel, access, metrics, health });
        let listener = limits.acceptor.listen(listener)?;
        let mut connections = JoinSet::new();
        loop {
            let (socket, _) = listener.accept().await;
            while connections.try_join_next().is_some() {}
            if connections.len() >= MAX_CONNECTIONS {
                limits.connections.hit();
                continue;
            }
            let routes = routes.clone();
            let serving = playkernel_http::serve(socket, move |request| respond(routes.clone(), request));
            connections.spawn(timeout(CONNECTION_TIME, serving));
        }
    }
}

async fn respond(routes: Arc<Routes>, request: Request) -> Response {
    let (head, _body) = request.into_parts();
    response(routes.route(&head).await)
}
