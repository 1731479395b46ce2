//! The Bus, across the network.
//!
//! A [`Bridge`] turns `publish_remote` of a marked topic into a fact on each WebSocket client. Nothing unmarked leaves
//! the server. The other way, a client's [`Command`] passes the whitelist, the size limit, the rate limit, its type and
//! the guards of [`MayIntend`], and is then published as an [`Intent`], whose session only the bridge can set.
#![forbid(unsafe_code)]

mod admission;
mod arrivals;
mod bridge;
mod broadcasts;
pub mod client;
mod finite;
mod forward;
mod intent;
mod marks;
mod net;
mod parcel;
mod peer;
mod protocol;
mod replies;
mod settings;
pub mod testing;
#[cfg(feature = "typescript")]
mod typescript;

pub use admission::{Jwt, JwtError};
pub use arrivals::{RateLimited, Rejected};
pub use bridge::Bridge;
pub use intent::{Command, Intent, MayIntend, Query};
pub use marks::Keep;
pub use protocol::Format;
pub use replies::{Intents, Replies, SendError, Ticket};
pub use settings::BridgeSettings;
#[cfg(feature = "typescript")]
pub use typescript::Typed;

/// The names that a networked service uses.
pub mod prelude {
    pub use crate::testing::AsClient;
    pub use crate::{Bridge, Command, Intent, Intents, Keep, MayIntend, Query, Replies};
}
