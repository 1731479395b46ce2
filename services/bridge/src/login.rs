//! How a player came, as guards and handlers see it.

use std::net::{IpAddr, Ipv4Addr};
use std::time::Duration;

use playkernel::{MayJoin, PlayerId, SessionId, Sessions};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

/// Who a token says that its bearer is.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Identity {
    pub(crate) player: PlayerId,
    pub(crate) claims: Map<String, Value>,
}

impl From<PlayerId> for Identity {
    fn from(player: PlayerId) -> Self {
        Self { player, claims: Map::new() }
    }
}

/// Why a token let nobody in. The client is told the text.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum TokenError {
    /// The token is no good, so the client gives up.
    Refused(String),
    /// It could not be checked just now, so the client tries again.
    Unavailable(String),
}

/// How a player came to the bridge.
#[derive(Clone, Debug, PartialEq, Serialize)]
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
