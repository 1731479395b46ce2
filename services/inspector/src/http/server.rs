//! Takes connections, and answers one request on each.

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use playkernel::ext::Infrastructure;
use playkernel::{Cx, ServiceRegistered, ServiceResult, ensure};
use playkernel_http::{Request, Response};
use prometheus::Registry;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::access::Access;
use super::content::response;
use super::limits::{Limits, MAX_CONNECTIONS};
use super::routes::{Routes, Target};
use crate::InspectorSettings;
use crate::exposition::Exposition;
use crate::health::Health;

/// For one request and its response.
const CONNECTION_TIME: Duration = Duration::from_secs(10);

/// Serves the page on `address`, unless the settings have another, and gives the address that it got.
pub(crate) fn serve<S: 'static>(
    cx: &mut Cx<S>,
    address: SocketAddr,
    target: Target,
    registry: Registry,
) -> ServiceResult<SocketAddr> {
    let settings = cx.settings::<InspectorSettings>()?;
    let address = settings.address.unwrap_or(address);
    let access = Access::new(address, &settings.token)?;
    ensure!(settings.stuck_after >= Duration::from_millis(100), "`stuck_after` must be 0.1 or more");
    let listener = TcpListener::bind(address).map_err(|error| format!("it cannot listen on {address}: {error}"))?;
    listener.set_nonblocking(true)?;
    let address = listener.local_addr()?;

    let health = Arc::new(Health::new(cx.monitor(), settings.stuck_after));
    let beating = health.clone();
    cx.every(settings.stuck_after.min(Duration::from_secs(4)) / 4, move |_, _| beating.beat());
    let booted = health.clone();
    cx.once().subscribe(move |_, _: &ServiceRegistered| booted.beat());

    let metrics = Exposition::new(registry, cx.monitor());
    let routes = Arc::new(Routes { kernel: cx.handle(), target, access, metrics, health });
    let limits = Limits::new(cx);
    cx.spawn_endless(listen(routes, limits, listener));
    Ok(address)
}

async fn listen(routes: Arc<Routes>, limits: Limits, listener: TcpListener) -> io::Result<()> {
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

async fn respond(routes: Arc<Routes>, request: Request) -> Response {
    let (head, _body) = request.into_parts();
    response(routes.route(&head).await)
}
