//! The transport as the kernel's thread has it: starting it, giving it output, and stopping it.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use playkernel::ext::{Infrastructure, Inlet};
use playkernel::{Connection, Cx, ServiceResult};
use playkernel_http::{Acceptor, Visitors};
use tokio::sync::Semaphore;

use super::addresses::AddressCounts;
use super::driver;
use super::listener::{Listener, SocketLimits};
use super::lock::lock;
use super::routes::{Pages, Routes};
use super::shared::{Shared, TokenCheck};
use crate::endpoint::{Arrival, Endpoint, LINGER, Output, Rules};
use crate::settings::BridgeSettings;

pub(crate) struct Setup {
    pub(crate) rules: Rules,
    pub(crate) pages: Pages,
    pub(crate) check: Option<TokenCheck>,
    pub(crate) inlet: Inlet<Arrival>,
}

pub(crate) struct WebSocketTransport {
    listener: Arc<Listener>,
    pub(crate) address: SocketAddr,
    /// The task that accepts sockets. Disconnect it to close the port.
    pub(crate) accepting: Connection,
}

impl WebSocketTransport {
    pub(crate) fn start<S: 'static>(cx: &mut Cx<S>, setup: Setup) -> ServiceResult<Self> {
        let settings = setup.rules.settings.clone();
        #[cfg(feature = "tls")]
        let tls = tls_acceptor(&settings)?;
        #[cfg(not(feature = "tls"))]
        refuse_tls(&settings)?;
        let port = playkernel_http::bind(settings.address)?;
        let address = port.local_addr()?;
        playkernel_http::make_room(settings.max_connections, settings.max_handshakes.into());

        let limits = SocketLimits {
            connections: setup.rules.limits.connections.clone(),
            handshake_time: setup.rules.limits.handshake_time.clone(),
            per_address: cx
                .limit("max_per_address", "if players share an address, raise `max_per_address` in `bridge`"),
            handshakes: cx.limit("max_handshakes", "check tokens faster, or raise `max_handshakes` in `bridge`"),
            request_bytes: cx.limit("request_bytes", "keep a request's headers, cookies included, under 16 KiB"),
        };
        let routes = Routes {
            pages: setup.pages,
            origins: settings.origins.clone(),
            is_on_loopback: settings.address.ip().is_loopback(),
            refused_origins: cx.limit("origins", "if the page is yours, add its origin to `origins` in `bridge`"),
        };
        let listener = Arc::new(Listener {
            shared: Arc::new(Shared::new(Endpoint::new(setup.rules), setup.inlet)),
            routes,
            check: setup.check,
            #[cfg(feature = "tls")]
            tls,
            limits,
            addresses: AddressCounts::default(),
            connections: Arc::new(Semaphore::new(settings.max_connections as usize)),
            handshakes: Arc::new(Semaphore::new(settings.max_handshakes as usize)),
            tasks: Mutex::default(),
            settings,
        });
        let acceptor = Acceptor::new(cx, Visitors::Players);
        cx.spawn_endless(driver::drive(listener.shared.clone()));
        let accepting = cx.spawn_endless(listener.clone().listen(acceptor, port));
        Ok(Self { listener, address, accepting })
    }

    pub(crate) fn send(&self, output: Output) {
        let shared = &self.listener.shared;
        lock(&shared.outputs).push(output);
        shared.wake_driver.notify_one();
    }

    /// Lets the goodbyes go out, and then closes whatever is left.
    pub(crate) async fn close(self) {
        driver::say_goodbye(self.listener.shared.clone()).await;
        let mut tasks = std::mem::take(&mut *lock(&self.listener.tasks));
        _ = tokio::time::timeout(LINGER, async { while tasks.join_next().await.is_some() {} }).await;
    }
}

#[cfg(feature = "tls")]
fn tls_acceptor(settings: &BridgeSettings) -> ServiceResult<Option<tokio_rustls::TlsAcceptor>> {
    let identity = playkernel_tls::Identity::read(settings.certificate_file.as_deref(), settings.key_file.as_deref())?;
    let Some(identity) = identity else { return Ok(None) };
    Ok(Some(Arc::new(identity.server()?).into()))
}

/// Or a server that was told to speak TLS would speak in the clear.
#[cfg(not(feature = "tls"))]
fn refuse_tls(settings: &BridgeSettings) -> ServiceResult {
    if settings.certificate_file.is_some() || settings.key_file.is_some() {
        return Err("a certificate is set, but TLS is not built in; turn on playkernel-bridge's `tls` feature".into());
    }
    Ok(())
}
