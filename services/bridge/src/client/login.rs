//! Opening a socket, and the hello.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use serde::Serialize;
use tokio_rustls::rustls;
use tokio_tungstenite::tungstenite::{ClientRequestBuilder, Message};
use tokio_tungstenite::{Connector, connect_async_tls_with_config};

use super::notice::{Word, words};
use super::{ClientError, Socket, unreachable};
use crate::Format;
use crate::protocol::{Hello, Welcome};

/// How to join.
#[derive(Clone)]
pub struct Login {
    pub(super) hello: Hello,
    /// The default is JSON.
    pub format: Format,
    /// How long to keep trying to connect or resume. The default is 45 seconds.
    pub patience: Duration,
    /// For `wss`. The default trusts the system's authorities.
    pub tls: Option<Arc<rustls::ClientConfig>>,
}

impl Login {
    /// With a token.
    pub fn token(token: impl Into<String>) -> Self {
        Self::new(Hello { token: Some(token.into()), ..Hello::default() })
    }

    /// As the guest who has this secret, of 16 characters or more.
    pub fn guest(secret: impl Into<String>) -> Self {
        Self::new(Hello { guest: Some(secret.into()), ..Hello::default() })
    }

    fn new(hello: Hello) -> Self {
        Self { hello, format: Format::Json, patience: Duration::from_secs(45), tls: None }
    }

    pub(super) fn frame(&self, message: &impl Serialize) -> Result<Message, ClientError> {
        let mut bytes = Vec::new();
        self.format.write(&mut bytes, message).map(|()| self.format.frame(bytes)).map_err(ClientError::Shape)
    }

    /// The messages of the next frame.
    pub(super) async fn read(&self, socket: &mut Socket) -> Result<Vec<Word>, ClientError> {
        loop {
            let message = socket.next().await.ok_or(unreachable("it closed the connection"))?.map_err(unreachable)?;
            if message.is_text() || message.is_binary() {
                return words(self.format, &message.into_data()).map_err(ClientError::Shape);
            }
        }
    }

    pub(super) async fn open(&self, url: &str, hello: &Hello) -> Result<(Socket, Welcome), ClientError> {
        let request =
            ClientRequestBuilder::new(url.parse().map_err(unreachable)?).with_sub_protocol(self.format.subprotocol());
        let connecting = connect_async_tls_with_config(request, None, true, self.tls.clone().map(Connector::Rustls));
        let (mut socket, _) = connecting.await.map_err(unreachable)?;
        socket.send(self.frame(&("hello", hello))?).await.map_err(unreachable)?;
        match self.read(&mut socket).await?.pop() {
            Some(Word::Welcome(welcome)) => Ok((socket, welcome)),
            Some(Word::Bye(closed)) => Err(closed),
            _ => Err(ClientError::Shape("the welcome must come first".into())),
        }
    }
}
