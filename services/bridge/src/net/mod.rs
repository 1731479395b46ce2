//! The sockets' side. It checks what it can off the kernel's thread, and never runs game code beyond decoding.

mod carrier;
mod connection;
mod crowd;
#[cfg(unix)]
mod descriptors;
mod gate;
mod handshake;
mod limits;
mod link;
mod readable;

use std::collections::{HashMap, VecDeque};
use std::io;
use std::net::IpAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use playkernel::{Limit, PlayerId, ServiceResult, SessionId, ensure};
use playkernel_tls::Identity;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Notify, Semaphore};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

pub(crate) use limits::Limits;
pub(crate) use link::Link;

use crate::BridgeSettings;
use crate::admission::Admission;
use crate::arrivals::Arrival;
use crate::intent::Listed;
use crate::protocol::{Format, Refusal};

/// How many intents may wait for a tick, from all clients together. Past it, sockets are not read.
const MAX_ARRIVALS: usize = 200_000;
/// How long a closing socket gets for its last frames.
const LINGER: Duration = Duration::from_secs(1);

/// What the game offers to clients.
#[derive(Default)]
pub(crate) struct Offer {
    pub(crate) whitelist: Vec<Listed>,
    pub(crate) admission: Admission,
    /// By path.
    pub(crate) pages: HashMap<String, Vec<u8>>,
}

pub(crate) struct Net {
    pub(crate) settings: BridgeSettings,
    pub(crate) limits: Limits,
    offer: Offer,
    /// Each intent's place in the whitelist.
    places: foldhash::HashMap<&'static str, usize>,
    tls: Option<TlsAcceptor>,
    connections: Arc<Semaphore>,
    handshakes: Arc<Semaphore>,
    tasks: Mutex<JoinSet<()>>,
    /// The live links, by resume key.
    links: Mutex<HashMap<String, Arc<Link>>>,
    arrivals: Mutex<VecDeque<Arrival>>,
    to_wake: Mutex<Vec<Arc<Link>>>,
    wake: Notify,
}

/// No user code runs under these locks, so a poisoned one is still sound.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Net {
    pub(crate) fn new(settings: BridgeSettings, offer: Offer, limits: Limits) -> ServiceResult<Arc<Self>> {
        ensure!(!settings.heartbeat.is_zero(), "`heartbeat` must be more than 0");
        let identity = Identity::read(settings.certificate_file.as_deref(), settings.key_file.as_deref())?;
        #[cfg(unix)]
        descriptors::make_room(settings.max_connections);
        Ok(Arc::new(Self {
            places: offer.whitelist.iter().zip(0..).map(|(listed, place)| (listed.name, place)).collect(),
            tls: identity.map(Identity::server).transpose()?.map(|config| Arc::new(config).into()),
            connections: Arc::new(Semaphore::new(settings.max_connections as usize)),
            handshakes: Arc::new(Semaphore::new(settings.max_handshakes as usize)),
            tasks: Mutex::default(),
            links: Mutex::default(),
            arrivals: Mutex::default(),
            to_wake: Mutex::default(),
            wake: Notify::new(),
            settings,
            limits,
            offer,
        }))
    }

    pub(crate) async fn listen(self: Arc<Self>, listener: std::net::TcpListener) -> io::Result<()> {
        let listener = TcpListener::from_std(listener)?;
        let crowd = crowd::Crowd::default();
        loop {
            match listener.accept().await {
                Ok((socket, from)) => {
                    if let Err(limit) = self.admit(socket, from.ip(), &crowd) {
                        limit.hit();
                    }
                }
                // The client gave up while it waited.
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(_) => {
                    // Usually the process is out of file descriptors, which passes.
                    self.limits.accept.hit();
                    tokio::time::sleep(Duration::from_millis(50)).await;
                }
            }
        }
    }

    /// Serves a new socket, or closes it at once and gives the limit that it is past.
    fn admit(self: &Arc<Self>, socket: TcpStream, from: IpAddr, crowd: &crowd::Crowd) -> Result<(), &Limit> {
        #[cfg(unix)]
        if descriptors::is_reserved(&socket) {
            return Err(&self.limits.open_files);
        }
        let place = crowd.admit(from, self.settings.max_per_address).ok_or(&self.limits.per_address)?;
        let connection = self.connections.clone().try_acquire_owned().map_err(|_| &self.limits.connections)?;
        let handshake = self.handshakes.clone().try_acquire_owned().map_err(|_| &self.limits.handshakes)?;
        let mut tasks = lock(&self.tasks);
        while tasks.try_join_next().is_some() {}
        tasks.spawn(connection::serve(self.clone(), socket, (connection, place), handshake));
        Ok(())
    }

    /// Wakes links from inside the runtime, where that costs no system call for each.
    pub(crate) async fn wake_links(self: Arc<Self>) -> io::Result<()> {
        loop {
            self.wake.notified().await;
            let links = std::mem::take(&mut *lock(&self.to_wake));
            links.iter().for_each(|link| link.wake());
        }
    }

    pub(crate) fn wake(&self, mut links: Vec<Arc<Link>>) {
        if !links.is_empty() {
            lock(&self.to_wake).append(&mut links);
            self.wake.notify_one();
        }
    }

    pub(crate) fn swap_arrivals(&self, empty: &mut VecDeque<Arrival>) {
        std::mem::swap(&mut *lock(&self.arrivals), empty);
    }

    pub(crate) fn new_link(&self, session: SessionId, player: PlayerId, format: Format) -> Arc<Link> {
        let link = Arc::new(Link::new(session, player, format, gate::Allowance::new(self)));
        lock(&self.links).insert(link.key.clone(), link.clone());
        link
    }

    pub(crate) fn end_link(&self, link: &Link, bye: Refusal) {
        lock(&self.links).remove(&link.key);
        link.end(bye);
    }

    /// Lets the goodbyes go out, then closes whatever is left.
    pub(crate) async fn close(self: Arc<Self>) {
        // This also turns away those who were about to join.
        lock(&self.arrivals).clear();
        let mut tasks = std::mem::take(&mut *lock(&self.tasks));
        _ = tokio::time::timeout(LINGER, async { while tasks.join_next().await.is_some() {} }).await;
    }

    /// Returns whether there is room for more.
    fn arrive(&self, new: impl IntoIterator<Item = Arrival>) -> bool {
        let mut arrivals = lock(&self.arrivals);
        arrivals.extend(new);
        arrivals.len() < MAX_ARRIVALS
    }
}
