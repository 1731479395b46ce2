//! From a new socket to a WebSocket: the limits on sockets, TLS and HTTP.

use std::io;
use std::net::IpAddr;
use std::sync::{Arc, Mutex};
use std::task::Waker;

use playkernel_http::{Acceptor, ServeError, Upgraded, serve_site};
use tokio::net::TcpStream;
use tokio::sync::{Notify, Semaphore};
use tokio::task::JoinSet;

use super::addresses::{AddressCounts, AddressPermit};
use super::files::Files;
use super::handshakes::{Handshake, Handshakes};
use super::limits::SocketLimits;
use super::lock::lock;
use super::proxies::Proxies;
use super::shared::Shared;
use super::socket::{Socket, SocketIo};
use super::stream::{ByteStream, FrameStream};
use super::task::{Newcomer, SocketTask};
use super::tls::Tls;
use super::visit::{Agreement, Visit};
use crate::http::RouteTable;
use crate::login::TokenCheck;
use crate::settings::BridgeSettings;

pub(super) struct Listener {
    pub(super) shared: Arc<Shared>,
    pub(super) settings: BridgeSettings,
    pub(super) files: Files,
    pub(super) routes: Arc<RouteTable>,
    pub(super) check: Option<TokenCheck>,
    pub(super) tls: Tls,
    pub(super) limits: SocketLimits,
    pub(super) proxies: Proxies,
    pub(super) addresses: AddressCounts,
    pub(super) handshakes: Arc<Handshakes>,
    /// For the bodies that are being read.
    pub(super) uploads: Arc<Semaphore>,
    pub(super) downloads: Arc<Semaphore>,
    /// Tells the requests that still wait at the end of the shutdown that no answer will come.
    pub(super) giving_up: Notify,
    pub(super) tasks: Mutex<JoinSet<()>>,
}

impl Listener {
    pub(super) async fn listen(self: Arc<Self>, acceptor: Acceptor, port: std::net::TcpListener) -> io::Result<()> {
        let port = acceptor.listen(port)?;
        loop {
            let Some((socket, peer)) = port.accept_one().await else {
                // Silent sockets may be what holds the descriptors.
                self.handshakes.evict_overdue();
                continue;
            };
            let peer = peer.ip().to_canonical();
            let Some(permit) = self.admit(peer) else {
                self.limits.per_address.hit();
                continue;
            };
            let handshake = self.handshakes.enter().await;
            let mut tasks = lock(&self.tasks);
            while tasks.try_join_next().is_some() {}
            tasks.spawn(self.clone().serve(socket, peer, handshake, permit));
        }
    }

    /// Counts a socket against its address. Gives `None` if that is far past its limit.
    pub(super) fn admit(&self, address: IpAddr) -> Option<AddressPermit> {
        if self.proxies.contains(address) {
            return Some(self.addresses.exempt());
        }
        self.addresses.admit(address, self.settings.max_per_address)
    }

    async fn serve(self: Arc<Self>, socket: TcpStream, peer: IpAddr, handshake: Handshake, permit: AddressPermit) {
        // Boxed, so that its large state is freed once it is over.
        let Some(task) = Box::pin(self.upgrade(socket, peer, handshake, permit)).await else { return };
        task.run().await;
    }

    /// Gives `None` when the socket has been answered in some other way, or has failed.
    async fn upgrade(
        &self,
        socket: TcpStream,
        peer: IpAddr,
        handshake: Handshake,
        permit: AddressPermit,
    ) -> Option<SocketTask> {
        let visit = Visit::new(self, peer, handshake, permit);
        match visit.supervise(self.speak_http(socket, &visit)).await? {
            Ok(upgraded) => return Some(self.connect(upgraded?, visit.into_agreement()?)),
            Err(ServeError::HeadTooLarge) => self.limits.request_bytes.hit(),
            Err(ServeError::Stalled) => self.limits.request_time.hit(),
            Err(_) => {}
        }
        None
    }

    async fn speak_http(
        &self,
        socket: TcpStream,
        visit: &Visit<'_>,
    ) -> Result<Option<Upgraded<Box<dyn ByteStream>>>, ServeError> {
        socket.set_nodelay(true)?;
        let stream = self.tls.accept(socket).await?;
        serve_site(stream, visit, self.settings.request_time).await
    }

    fn connect(&self, upgraded: Upgraded<Box<dyn ByteStream>>, agreement: Agreement) -> SocketTask {
        let Agreement { format, address, began_at, handshake, address_permit } = agreement;
        let crowded = if address_permit.is_over_limit { Some(self.limits.per_address.clone()) } else { None };
        let newcomer = Newcomer { handshake, crowded };
        let stream = FrameStream::new(upgraded.stream, upgraded.unread, self.settings.max_frame_bytes);
        // The task puts its own waker here as soon as it runs.
        let io = Mutex::new(Some(SocketIo { stream, waker: Waker::noop().clone(), ending: None }));
        let mut state = self.shared.lock();
        let make_socket = |id| Arc::new(Socket { id, format, io, _address: address_permit });
        let socket = state.endpoint.connect(format, address, began_at, make_socket);
        self.shared.settle(&mut state);
        SocketTask::new(self.shared.clone(), socket, self.check.clone(), newcomer)
    }
}
