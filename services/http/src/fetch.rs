//! Getting one small document from another server.

use std::fmt;
use std::io;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use http_body_util::Empty;
use hyper::body::Bytes;
use hyper::client::conn::http1;
use hyper::header::{ACCEPT, CONNECTION, HOST, USER_AGENT};
use hyper::{Request, StatusCode, Uri};
use hyper_util::rt::TokioIo;
use playkernel::settings::is_local;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::ClientConfig;
use tokio_rustls::rustls::pki_types::ServerName;

use crate::body::{BodyError, read_body};

const MAX_HEAD_BYTES: usize = 64 << 10;

/// Why some text is not a [`Url`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum UrlError {
    /// It does not parse, or it holds a user's name.
    #[error("it is not a URL such as `https://login.example/keys.json`")]
    Malformed,
    /// Anyone on the way could change the answer.
    #[error("it must begin with `https://`, unless its host is this machine")]
    NotSecure,
}

/// An `https` URL, or an `http` one on this machine. It is shown without its query, which may hold a secret.
#[derive(Clone)]
pub struct Url {
    is_secure: bool,
    /// The host and the port, as they were written.
    authority: String,
    host: String,
    port: u16,
    path_and_query: String,
}

impl Url {
    /// Whether it is fetched over TLS.
    pub fn is_secure(&self) -> bool {
        self.is_secure
    }
}

impl FromStr for Url {
    type Err = UrlError;

    fn from_str(text: &str) -> Result<Self, UrlError> {
        let uri: Uri = text.parse().map_err(|_| UrlError::Malformed)?;
        let authority = uri.authority().ok_or(UrlError::Malformed)?;
        if authority.as_str().contains('@') {
            return Err(UrlError::Malformed);
        }
        let host = authority.host().trim_matches(['[', ']']);
        let is_secure = match uri.scheme_str() {
            Some("https") => true,
            Some("http") if is_local(host) => false,
            _ => return Err(UrlError::NotSecure),
        };
        Ok(Self {
            is_secure,
            authority: authority.to_string(),
            host: host.to_owned(),
            port: authority.port_u16().unwrap_or(if is_secure { 443 } else { 80 }),
            path_and_query: uri.path_and_query().map_or("/".to_owned(), ToString::to_string),
        })
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = if self.is_secure { "https" } else { "http" };
        let path = self.path_and_query.split('?').next().unwrap_or_default();
        write!(f, "{scheme}://{}{path}", self.authority)
    }
}

/// Why a document did not come.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FetchError {
    /// The name, the connection or TLS failed.
    #[error("it cannot be reached: {0}")]
    Unreachable(#[from] io::Error),
    /// The server did not speak HTTP.
    #[error("the exchange failed: {0}")]
    Exchange(#[from] hyper::Error),
    /// The server answered with something other than the document.
    #[error("it answered `{0}`, and redirects are not followed")]
    Status(StatusCode),
    /// The document is too large, or broke off.
    #[error(transparent)]
    Body(#[from] BodyError),
    /// The whole exchange took longer than this.
    #[error("it did not answer within {0:?}")]
    TimedOut(Duration),
}

/// Gets a document of up to `max_bytes`, within `time`. `tls` says whose certificates are trusted.
///
/// # Errors
///
/// The server did not give the whole document with `200 OK`, within those limits.
pub async fn fetch(url: &Url, tls: Arc<ClientConfig>, max_bytes: usize, time: Duration) -> Result<Vec<u8>, FetchError> {
    let attempt = async {
        let socket = TcpStream::connect((url.host.as_str(), url.port)).await?;
        if !url.is_secure {
            return get(socket, url, max_bytes).await;
        }
        let name = ServerName::try_from(url.host.clone()).map_err(io::Error::other)?;
        let stream = TlsConnector::from(tls).connect(name, socket).await?;
        get(stream, url, max_bytes).await
    };
    tokio::time::timeout(time, attempt).await.unwrap_or(Err(FetchError::TimedOut(time)))
}

async fn get(stream: impl AsyncRead + AsyncWrite + Unpin, url: &Url, max_bytes: usize) -> Result<Vec<u8>, FetchError> {
    let request = Request::get(&url.path_and_query)
        .header(HOST, &url.authority)
        .header(ACCEPT, "application/json, */*")
        .header(USER_AGENT, "playkernel")
        .header(CONNECTION, "close")
        .body(Empty::<Bytes>::new())
        .map_err(io::Error::other)?;
    let handshake = http1::Builder::new().max_buf_size(MAX_HEAD_BYTES).handshake(TokioIo::new(stream));
    let (mut sender, connection) = handshake.await?;
    let document = async {
        let response = sender.send_request(request).await?;
        if response.status() != StatusCode::OK {
            return Err(FetchError::Status(response.status()));
        }
        Ok(read_body(response.into_body(), max_bytes).await?)
    };
    // The connection's own error reaches the request or its body.
    let drive = async {
        _ = connection.await;
        std::future::pending().await
    };
    tokio::select! {
        document = document => document,
        never = drive => never,
    }
}

#[cfg(test)]
mod tests {
    use playkernel_tls::{Identity, Trust};
    use tokio::net::TcpListener;
    use tokio_rustls::TlsAcceptor;

    use super::*;

    #[test]
    fn plain_http_is_only_for_this_machine_and_a_query_is_never_shown() {
        for text in ["https://login.example/keys", "http://localhost:1/keys", "http://[::1]:1/keys"] {
            assert_eq!(format!("{text}?key=secret").parse::<Url>().unwrap().to_string(), text);
        }
        for text in ["http://login.example/", "http://localhost@login.example/", "login.example", "/keys", ""] {
            assert!(text.parse::<Url>().is_err(), "{text}");
        }
    }

    #[tokio::test]
    async fn a_document_comes_over_tls_only_from_a_trusted_server_and_within_its_size() {
        let folder = tempfile::tempdir().unwrap();
        let made = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
        let chain = folder.path().join("chain");
        let key = folder.path().join("key");
        std::fs::write(&chain, made.cert.pem()).unwrap();
        std::fs::write(&key, made.signing_key.serialize_pem()).unwrap();
        let identity = Identity::read(Some(&chain), Some(&key)).unwrap().unwrap();
        let acceptor = TlsAcceptor::from(Arc::new(identity.server().unwrap()));
        let port = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url: Url = format!("https://localhost:{}?a", port.local_addr().unwrap().port()).parse().unwrap();
        tokio::spawn(async move {
            while let Ok((socket, _)) = port.accept().await {
                let Ok(stream) = acceptor.accept(socket).await else { continue };
                let echo = async |request: crate::Request| {
                    crate::response(StatusCode::OK, crate::TEXT, request.uri().to_string())
                };
                _ = crate::serve(stream, echo).await;
            }
        });

        let get = async |trust, max_bytes| {
            let tls = Arc::new(playkernel_tls::client(trust, None).unwrap());
            fetch(&url, tls, max_bytes, Duration::from_secs(60)).await
        };
        assert_eq!(get(Trust::File(&chain), 3).await.unwrap(), b"/?a");
        assert!(matches!(get(Trust::File(&chain), 2).await, Err(FetchError::Body(BodyError::TooLarge(2)))));
        assert!(matches!(get(Trust::Nobody, 3).await, Err(FetchError::Unreachable(_))));
    }
}
