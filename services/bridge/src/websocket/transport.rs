//! The transport as the kernel's thread has it: starting it, giving it output, and stopping it.

use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use playkernel::ext::Inlet;
use playkernel::{Connection, Cx, ServiceResult};
use playkernel_http::{Acceptor, Visitors};
use tokio::sync::{Notify, Semaphore};
use tokio::task::JoinSet;

use super::addresses::AddressCounts;
use super::driver;
use super::files::Files;
use super::handshakes::Handshakes;
use super::limits::SocketLimits;
use super::listener::Listener;
use super::lock::lock;
use super::proxies::Proxies;
use super::shared::Shared;
use super::tls::Tls;
use crate::endpoint::{Arrival, Endpoint, LINGER, Output, Rules};
use crate::http::RouteTable;
use crate::login::TokenChecker;
use crate::settings::BridgeSettings;

pub(crate) struct Setup {
    pub(crate) rules: Rules,
    pub(crate) files: Files,
    pub(crate) routes: Arc<RouteTable>,
    pub(crate) checker: Option<TokenChecker>,
    pub(crate) inlet: Inlet<Arrival>,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "{0} can be reached from other machines, and with no TLS their logins would go in the clear; set \
     `certificate_file` and `key_file` in `bridge`, or behind a proxy or on a LAN set `allow_plaintext: true` there, \
     or PLAYKERNEL_BRIDGE_ALLOW_PLAINTEXT=true"
)]
struct Plaintext(SocketAddr);

pub(crate) struct WebSocketTransport {
    listener: Arc<Listener>,
    pub(crate) address: SocketAddr,
    /// The port, until sockets are taken from it.
    port: Option<(Acceptor, TcpListener)>,
    /// The task that accepts sockets. Disconnect it to close the port.
    pub(crate) accepting: Connection,
}

impl WebSocketTransport {
    /// Opens the port. Sockets wait in the system's backlog until [`accept`](Self::accept).
    pub(crate) fn start<S: 'static>(cx: &mut Cx<S>, setup: Setup) -> ServiceResult<Self> {
        let settings = setup.rules.settings.clone();
        let tls = Tls::start(cx, &settings)?;
        refuse_plaintext(&settings)?;
        let proxies = Proxies::parse(&settings.trusted_proxies)?;
        let port = playkernel_http::bind(settings.address)?;
        let address = port.local_addr()?;
        // A download from a folder holds a file beside its socket.
        let others = u64::from(settings.max_handshakes) + 2 * u64::from(settings.max_downloads.get());
        playkernel_http::make_room(settings.max_connections, others);

        let acceptor = Acceptor::new(cx, Visitors::Players);
        let limits = SocketLimits::new(cx, &setup.rules.limits, &acceptor);
        let mut check = None;
        if let Some(checker) = setup.checker {
            check = Some(checker.check);
            if let Some(upkeep) = checker.upkeep {
                cx.spawn_endless(upkeep);
            }
        }
        let listener = Arc::new(Listener {
            shared: Arc::new(Shared::new(Endpoint::new(setup.rules), setup.inlet)),
            files: setup.files,
            routes: setup.routes,
            check,
            tls,
            proxies,
            addresses: AddressCounts::default(),
            handshakes: Arc::new(Handshakes::new(&settings, limits.handshakes.clone())),
            // Only parked sockets that all begin to send at once can use these up.
            uploads: semaphore((settings.max_handshakes as usize).saturating_mul(2)),
            downloads: semaphore(settings.max_downloads.get() as usize),
            giving_up: Notify::new(),
            tasks: Mutex::default(),
            limits,
            settings,
        });
        cx.spawn_endless(driver::drive(listener.shared.clone()));
        Ok(Self { listener, address, port: Some((acceptor, port)), accepting: Connection::default() })
    }

    /// Gives the loop that takes sockets from the port, the first time that it is called.
    pub(crate) fn accept(&mut self) -> Option<impl Future<Output = std::io::Result<()>> + use<>> {
        let (acceptor, port) = self.port.take()?;
        Some(self.listener.clone().listen(acceptor, port))
    }

    pub(crate) fn send(&self, output: Output) {
        let shared = &self.listener.shared;
        lock(&shared.outputs).push(output);
        shared.wake_driver.notify_one();
    }

    /// Lets the goodbyes and the last responses go out, and then closes whatever is left.
    pub(crate) async fn close(self) {
        self.listener.handshakes.close();
        driver::say_goodbye(self.listener.shared.clone()).await;
        let mut tasks = std::mem::take(&mut *lock(&self.listener.tasks));
        wait_for(&mut tasks, LINGER).await;
        self.listener.giving_up.notify_waiters();
        wait_for(&mut tasks, LINGER / 2).await;
    }
}

async fn wait_for(tasks: &mut JoinSet<()>, patience: Duration) {
    _ = tokio::time::timeout(patience, async { while tasks.join_next().await.is_some() {} }).await;
}

fn refuse_plaintext(settings: &BridgeSettings) -> Result<(), Plaintext> {
    let is_private = settings.certificate_file.is_some() || settings.address.ip().to_canonical().is_loopback();
    if is_private || settings.allow_plaintext { Ok(()) } else { Err(Plaintext(settings.address)) }
}

fn semaphore(permits: usize) -> Arc<Semaphore> {
    Arc::new(Semaphore::new(permits.min(Semaphore::MAX_PERMITS)))
}
