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
mod forward;
mod intent;
mod net;
mod peer;
mod protocol;
mod settings;
#[cfg(feature = "typescript")]
mod typescript;

pub use admission::{Jwt, JwtError};
pub use arrivals::{RateLimited, Rejected};
pub use bridge::Bridge;
pub use forward::Keep;
pub use intent::{Command, Intent, MayIntend, Query};
pub use peer::{Replies, SendError};
pub use protocol::Format;
pub use settings::BridgeSettings;
#[cfg(feature = "typescript")]
pub use typescript::TypeScript;

/// The names that a networked service uses.
pub mod prelude {
    pub use crate::{Bridge, Command, Intent, Keep, MayIntend, Query, Replies};
}
