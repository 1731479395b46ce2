//! From a new socket to a WebSocket: the limits on sockets, TLS and HTTP.

use std::io;
use std::net::IpAddr;
use std::sync::{Arc, Mutex, OnceLock};
use std::task::Waker;
use std::time::Duration;

use playkernel::Limit;
use playkernel_http::{Acceptor, ServeError};
use tokio::net::TcpStream;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::addresses::{AddressCounts, AddressPermit};
use super::lock::lock;
use super::routes::Routes;
use super::shared::{Shared, TokenCheck};
use super::socket::{Socket, SocketIo};
use super::stream::{ByteStream, FrameStream};
use super::task::SocketTask;
use crate::encoding::Format;
use crate::settings::BridgeSettings;

/// The limits that turn a socket away before the endpoint knows of it.
pub(super) struct SocketLimits {
    pub(super) connections: Limit,
    pub(super) per_address: Limit,
    pub(super) handshakes: Limit,
    pub(super) handshake_time: Limit,
    pub(super) request_bytes: Limit,
}

pub(super) struct Listener {
    pub(super) shared: Arc<Shared>,
    pub(super) settings: BridgeSettings,
    pub(super) routes: Routes,
    pub(super) check: Option<TokenCheck>,
    #[cfg(feature = "tls")]
    pub(super) tls: Option<tokio_rustls::TlsAcceptor>,
    pub(super) limits: SocketLimits,
    pub(super) addresses: AddressCounts,
    pub(super) connections: Arc<Semaphore>,
    pub(super) handshakes: Arc<Semaphore>,
    pub(super) tasks: Mutex<JoinSet<()>>,
}

/// A socket's share of each limit.
struct Permits {
    connection: OwnedSemaphorePermit,
    handshake: OwnedSemaphorePermit,
    address: AddressPermit,
}

impl Listener {
    pub(super) async fn listen(self: Arc<Self>, acceptor: Acceptor, port: std::net::TcpListener) -> io::Result<()> {
        let port = acceptor.listen(port)?;
        loop {
            let (socket, from) = port.accept().await;
            match self.permits(from.ip()) {
                Ok(permits) => {
                    let mut tasks = lock(&self.tasks);
                    while tasks.try_join_next().is_some() {}
                    tasks.spawn(self.clone().serve(socket, from.ip(), permits));
                }
                Err(limit) => limit.hit(),
            }
        }
    }

    /// Fails with the limit that one more socket would be past.
    fn permits(&self, from: IpAddr) -> Result<Permits, &Limit> {
        Ok(Permits {
            address: self.addresses.admit(from, self.settings.max_per_address).ok_or(&self.limits.per_address)?,
            connection: self.connections.clone().try_acquire_owned().map_err(|_| &self.limits.connections)?,
            handshake: self.handshakes.clone().try_acquire_owned().map_err(|_| &self.limits.handshakes)?,
        })
    }

    async fn serve(self: Arc<Self>, socket: TcpStream, from: IpAddr, permits: Permits) {
        let accepted_at = self.shared.now();
        // Boxed, so that its large state is freed once it is over.
        let task = match Box::pin(timeout(self.settings.handshake_time, self.upgrade(socket))).await {
            Ok(Some((stream, format))) => SocketTask {
                shared: self.shared.clone(),
                socket: self.connect(stream, format, from, accepted_at, permits.address),
                check: self.check.clone(),
                checking: None,
                handshake: Some(permits.handshake),
                is_paused: false,
                has_read_all: false,
            },
            Ok(None) => return,
            Err(_) => return self.limits.handshake_time.hit(),
        };
        task.run().await;
        drop(permits.connection);
    }

    /// Gives `None` when the socket has been answered in some other way, or has failed.
    async fn upgrade(&self, socket: TcpStream) -> Option<(FrameStream, Format)> {
        socket.set_nodelay(true).ok()?;
        let stream = self.secure(socket).await.ok()?;
        let agreed = OnceLock::new();
        let respond = |request| {
            let (response, format) = self.routes.respond(&request);
            agreed.get_or_init(|| format);
            std::future::ready(response)
        };
        let upgraded = match playkernel_http::serve(stream, respond).await {
            Ok(upgraded) => upgraded?,
            Err(ServeError::HeadTooLarge) => {
                self.limits.request_bytes.hit();
                return None;
            }
            Err(_) => return None,
        };
        let format = agreed.into_inner().flatten()?;
        Some((FrameStream::new(upgraded.stream, upgraded.unread, self.settings.max_frame_bytes), format))
    }

    async fn secure(&self, socket: TcpStream) -> io::Result<Box<dyn ByteStream>> {
        #[cfg(feature = "tls")]
        if let Some(tls) = &self.tls {
            return Ok(Box::new(tls.accept(socket).await?));
        }
        Ok(Box::new(socket))
    }

    fn connect(
        &self,
        stream: FrameStream,
        format: Format,
        from: IpAddr,
        accepted_at: Duration,
        address: AddressPermit,
    ) -> Arc<Socket> {
        // The task puts its own waker here as soon as it runs.
        let io = Mutex::new(Some(SocketIo { stream, waker: Waker::noop().clone(), ending: None }));
        let mut state = self.shared.lock();
        let socket = state
            .endpoint
            .connect(format, from, accepted_at, |id| Arc::new(Socket { id, format, io, _address: address }));
        self.shared.settle(&mut state);
        socket
    }
}
