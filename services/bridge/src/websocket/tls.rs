//! TLS on the bridge's port, with a certificate that may be renewed while it runs.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use playkernel::ext::Infrastructure;
use playkernel::{Counter, Cx, ServiceResult, log};
use playkernel_tls::{Identity, Renewal};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;

use super::lock::lock;
use super::stream::ByteStream;
use crate::settings::BridgeSettings;

const TIME_BETWEEN_CHECKS: Duration = Duration::from_secs(1);

/// `None` if the port speaks in the clear.
pub(super) struct Tls(Option<Arc<Mutex<TlsAcceptor>>>);

impl Tls {
    pub(super) fn start<S: 'static>(cx: &mut Cx<S>, settings: &BridgeSettings) -> ServiceResult<Self> {
        let certificate = settings.certificate_file.as_deref();
        let key = settings.key_file.as_deref();
        let renewal = certificate.zip(key).map(|(certificate, key)| Renewal::watch(certificate, key));
        let Some((identity, renewal)) = Identity::read(certificate, key)?.zip(renewal) else { return Ok(Self(None)) };
        let acceptor = Arc::new(Mutex::new(Arc::new(identity.server()?).into()));
        let failures = cx.counter("bridge_failed_renewals_total", "Changes to the certificate that could not be used");
        cx.spawn_endless(keep_renewed(acceptor.clone(), renewal, failures));
        Ok(Self(Some(acceptor)))
    }

    pub(super) async fn accept(&self, socket: TcpStream) -> io::Result<Box<dyn ByteStream>> {
        let Some(acceptor) = &self.0 else { return Ok(Box::new(socket)) };
        let acceptor = lock(acceptor).clone();
        Ok(Box::new(acceptor.accept(socket).await?))
    }
}

async fn keep_renewed(acceptor: Arc<Mutex<TlsAcceptor>>, renewal: Renewal, failures: Counter) -> io::Result<()> {
    let renewal = Arc::new(Mutex::new(renewal));
    loop {
        tokio::time::sleep(TIME_BETWEEN_CHECKS).await;
        let renewal = renewal.clone();
        match playkernel::blocking(move || lock(&renewal).check()).await {
            Ok(None) => {}
            Ok(Some(config)) => {
                *lock(&acceptor) = Arc::new(config).into();
                log::info("the bridge has taken up a renewed certificate");
            }
            Err(error) => {
                failures.add(1);
                log::warn(format_args!("the bridge keeps its old certificate for now: {error}"));
            }
        }
    }
}
