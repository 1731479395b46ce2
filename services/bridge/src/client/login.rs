//! Opening a socket, and the hello.

use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use serde::Serialize;
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::{self, ClientRequestBuilder, Message};
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream};

use crate::encoding::Format;
use crate::notice::{ClientError, ServerMessage, parse_frame};
use crate::protocol::{Hello, Welcome};

pub(super) type Socket = WebSocketStream<MaybeTlsStream<TcpStream>>;

pub(super) fn unreachable(cause: impl ToString) -> ClientError {
    ClientError::Unreachable(cause.to_string())
}

/// How to join.
#[derive(Clone)]
pub struct Login {
    pub(super) hello: Hello,
    /// The default is JSON.
    pub format: Format,
    /// How long to keep trying to connect or resume. The default is 45 seconds.
    pub patience: Duration,
    /// For `wss`. The default trusts the system's authorities.
    #[cfg(feature = "tls")]
    pub tls: Option<std::sync::Arc<tokio_rustls::rustls::ClientConfig>>,
}

impl Login {
    /// Joins with a token.
    pub fn token(token: impl Into<String>) -> Self {
        Self::new(Hello { token: Some(token.into()), ..Hello::default() })
    }

    /// Joins as the guest who has this secret, of 16 characters or more.
    pub fn guest(secret: impl Into<String>) -> Self {
        Self::new(Hello { guest: Some(secret.into()), ..Hello::default() })
    }

    fn new(hello: Hello) -> Self {
        Self {
            hello,
            format: Format::Json,
            patience: Duration::from_secs(45),
            #[cfg(feature = "tls")]
            tls: None,
        }
    }

    pub(super) fn frame(&self, message: &impl Serialize) -> Result<Message, ClientError> {
        let mut bytes = Vec::new();
        self.format.write(&mut bytes, message).map_err(ClientError::Shape)?;
        Ok(match self.format {
            Format::Json => Message::text(String::from_utf8(bytes).expect("serde_json writes UTF-8")),
            Format::MessagePack => Message::binary(bytes),
        })
    }

    /// The messages of the next frame.
    pub(super) async fn read(&self, socket: &mut Socket) -> Result<Vec<ServerMessage>, ClientError> {
        while let Some(frame) = socket.next().await {
            let frame = frame.map_err(unreachable)?;
            if frame.is_text() || frame.is_binary() {
                return parse_frame(self.format, &frame.into_data()).map_err(ClientError::Shape);
            }
        }
        Err(unreachable("it closed the connection"))
    }

    pub(super) async fn open(&self, url: &str, hello: &Hello) -> Result<(Socket, Welcome), ClientError> {
        let request = ClientRequestBuilder::new(url.parse().map_err(unreachable)?);
        let mut socket =
            self.connect(request.with_sub_protocol(self.format.subprotocol())).await.map_err(unreachable)?;
        socket.send(self.frame(&("hello", hello))?).await.map_err(unreachable)?;
        match self.read(&mut socket).await?.pop() {
            Some(ServerMessage::Welcome(welcome)) => Ok((socket, welcome)),
            Some(ServerMessage::Bye { code, reason }) => Err(ClientError::Closed { code, reason }),
            _ => Err(ClientError::Shape("the welcome must come first".into())),
        }
    }

    async fn connect(&self, request: ClientRequestBuilder) -> Result<Socket, tungstenite::Error> {
        let disable_nagle = true;
        #[cfg(feature = "tls")]
        let connecting = {
            let connector = self.tls.clone().map(tokio_tungstenite::Connector::Rustls);
            tokio_tungstenite::connect_async_tls_with_config(request, None, disable_nagle, connector)
        };
        #[cfg(not(feature = "tls"))]
        let connecting = tokio_tungstenite::connect_async_with_config(request, None, disable_nagle);
        let (socket, _response) = connecting.await?;
        Ok(socket)
    }
}
