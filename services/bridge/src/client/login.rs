//! How a client joins.

use std::time::Duration;

use crate::encoding::Format;

const DEFAULT_PATIENCE: Duration = Duration::from_secs(45);
/// Long enough for a tunnel, or for a server's restart.
const DEFAULT_PATIENCE_IN_PLAY: Duration = Duration::from_mins(10);

/// How a [`Client`](super::Client) joins: who it is, and how long it keeps trying.
#[derive(Clone)]
pub struct Login {
    pub(super) token: Option<String>,
    pub(super) guest: Option<String>,
    /// The default is JSON.
    pub format: Format,
    /// How long to keep trying to connect, resume or join afresh, and to wait for a reply. The default is 45 seconds.
    /// While this and `rejoins` have their defaults, a client that has played keeps trying for 10 minutes.
    pub patience: Duration,
    /// Whether to join afresh when a session cannot be resumed, or is sent to another server. The default is true.
    pub rejoins: bool,
    /// The URLs of other servers, which are tried in turn when one cannot be reached or is full.
    pub fallbacks: Vec<String>,
    /// The game's own version, of up to 64 bytes, for the server's `MayJoin`.
    pub version: Option<String>,
    /// Whether to ask for replicated state, which comes as `Notice::State`. The default is false.
    pub state: bool,
    /// For `wss`. The default trusts the system's authorities.
    #[cfg(feature = "tls")]
    pub tls: Option<std::sync::Arc<tokio_rustls::rustls::ClientConfig>>,
}

impl Login {
    /// Joins with a token.
    pub fn token(token: impl Into<String>) -> Self {
        Self::new(Some(token.into()), None)
    }

    /// Joins as the guest who has this secret, of 16 characters or more.
    pub fn guest(secret: impl Into<String>) -> Self {
        Self::new(None, Some(secret.into()))
    }

    /// How long to keep trying to come back, once the client has played.
    pub(super) fn patience_in_play(&self) -> Duration {
        if self.rejoins && self.patience == DEFAULT_PATIENCE { DEFAULT_PATIENCE_IN_PLAY } else { self.patience }
    }

    fn new(token: Option<String>, guest: Option<String>) -> Self {
        Self {
            token,
            guest,
            format: Format::Json,
            patience: DEFAULT_PATIENCE,
            rejoins: true,
            fallbacks: Vec::new(),
            version: None,
            state: false,
            #[cfg(feature = "tls")]
            tls: None,
        }
    }
}
