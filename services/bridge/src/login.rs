//! How a player came, as guards and handlers see it.

use std::io;
use std::net::{IpAddr, Ipv4Addr};
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use playkernel::{Denied, MayJoin, PlayerId, Refusal, SessionId, Sessions};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// Who a token says that its bearer is. A game's own [`identify`](crate::Bridge::identify) gives one.
#[derive(Clone, Debug, PartialEq)]
pub struct Identity {
    pub(crate) player: PlayerId,
    pub(crate) claims: Map<String, Value>,
}

impl Identity {
    /// This player, with no claims.
    pub fn new(player: impl Into<PlayerId>) -> Self {
        Self { player: player.into(), claims: Map::new() }
    }

    /// Adds a claim, such as a role, for guards and handlers to read from the [`Credentials`].
    #[must_use]
    pub fn with_claim(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.claims.insert(name.to_owned(), value.into());
        self
    }
}

impl From<PlayerId> for Identity {
    fn from(player: PlayerId) -> Self {
        Self::new(player)
    }
}

/// Why a token let nobody in. The client is told the text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum TokenError {
    /// The token is no good, so the client gives up. Its goodbye is `unauthorized`.
    #[error("{0}")]
    Refused(String),
    /// It could not be checked just now, so the client tries again. Its goodbye is `unavailable`.
    #[error("{0}")]
    Unavailable(String),
}

impl From<TokenError> for Denied {
    fn from(error: TokenError) -> Self {
        Self::new(Refusal::Guard, error.to_string())
    }
}

pub(crate) type Checking = Pin<Box<dyn Future<Output = Result<Identity, TokenError>> + Send>>;
pub(crate) type TokenCheck = Arc<dyn Fn(String) -> Checking + Send + Sync>;

/// A way to check tokens.
pub(crate) struct TokenChecker {
    pub(crate) check: TokenCheck,
    /// What must run for as long as it is used, such as the loop that fetches its keys.
    pub(crate) upkeep: Option<Pin<Box<dyn Future<Output = io::Result<()>> + Send>>>,
}

impl TokenChecker {
    pub(crate) fn new<F>(check: impl Fn(String) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Identity, TokenError>> + Send + 'static,
    {
        Self { check: Arc::new(move |token| Box::pin(check(token))), upkeep: None }
    }
}

/// How a player came to the bridge.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Credentials {
    /// Whether they came with a guest's secret, and not with a token.
    pub is_guest: bool,
    /// What their token says. A guest has none.
    pub claims: Map<String, Value>,
    /// Where they connected from. Behind a trusted proxy, it is the address that the proxy forwarded.
    pub address: IpAddr,
    /// The version of the game that their client says it has. A client can say anything here.
    pub version: Option<String>,
}

impl Default for Credentials {
    fn default() -> Self {
        Self { is_guest: false, claims: Map::new(), address: Ipv4Addr::LOCALHOST.into(), version: None }
    }
}

impl Credentials {
    /// The token's claim with this name, or `None` if it has none, or one that is not a `T`.
    pub fn claim<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        T::deserialize(self.claims.get(name)?).ok()
    }
}

/// What a [`MayJoin`] guard can learn from the bridge.
pub trait Joining {
    /// How the player came, or `None` for a session that the game starts itself, such as a bot's.
    fn credentials(&self) -> Option<&Credentials>;
}

impl Joining for MayJoin {
    fn credentials(&self) -> Option<&Credentials> {
        self.data.find()
    }
}

/// What the bridge knows of each session's client.
pub trait Clients {
    /// How the session's player came, or `None` if it has ended or did not come through the bridge.
    fn credentials(&self, session: SessionId) -> Option<&Credentials>;

    /// How long a message takes to reach the session's client and be answered, or `None` until that is first known.
    ///
    /// It is the median of the last three pings, and changes only in steps of a tenth or more.
    fn round_trip(&self, session: SessionId) -> Option<Duration>;
}

/// Kept in a session's data.
pub(crate) struct RoundTrip(pub(crate) Duration);

impl Clients for Sessions {
    fn credentials(&self, session: SessionId) -> Option<&Credentials> {
        self.data(session).ok()?.find()
    }

    fn round_trip(&self, session: SessionId) -> Option<Duration> {
        Some(self.data(session).ok()?.find::<RoundTrip>()?.0)
    }
}
