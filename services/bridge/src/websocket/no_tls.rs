//! Takes the place of `tls` in a build without that feature.

use std::io;

use playkernel::{Cx, ServiceResult};
use tokio::net::TcpStream;

use super::stream::ByteStream;
use crate::settings::BridgeSettings;

pub(super) struct Tls;

impl Tls {
    /// Fails if a certificate is set, or a server that was told to speak TLS would speak in the clear.
    pub(super) fn start<S: 'static>(_: &mut Cx<S>, settings: &BridgeSettings) -> ServiceResult<Self> {
        if settings.certificate_file.is_some() || settings.key_file.is_some() {
            let mend = "turn on playkernel-bridge's `tls` feature";
            return Err(format!("a certificate is set, but TLS is not built in; {mend}").into());
        }
        Ok(Self)
    }

    pub(super) async fn accept(&self, socket: TcpStream) -> io::Result<Box<dyn ByteStream>> {
        Ok(Box::new(socket))
    }
}
