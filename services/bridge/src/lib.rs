//! The Bus, across the network.
//!
//! A `Bridge` turns `publish_remote` of a marked topic into a fact on each WebSocket client. Nothing unmarked leaves
//! the server. The other way, a client's [`Command`] passes the whitelist, the size limit, the rate limit, its type and
//! the guards of `MayIntend`, and is then published as an `Intent`, whose session only the bridge can set.
//!
//! | Feature | Default | Gives |
//! | --- | --- | --- |
//! | `server` | yes | `Bridge`, the handlers' verbs, `http` and `testing` |
//! | `client` | yes | The Rust `client` |
//! | `tokens` | yes | `Jwt`. It builds C cryptography |
//! | `tls` | yes | TLS for the server and the client. It builds C cryptography |
//! | `folders` | yes | `Bridge::folder` |
//! | `typescript` | no | `Bridge::typed` |
//!
//! With none of them, there are only [`Command`] and [`Query`], for a crate of types that a server and a client share.
#![forbid(unsafe_code)]
// Each side uses only its half of the protocol.
#![cfg_attr(not(all(feature = "server", feature = "client")), allow(dead_code))]

// The derives name this crate.
#[cfg(test)]
extern crate self as playkernel_bridge;

#[cfg(feature = "server")]
mod bridge;
#[cfg(feature = "client")]
pub mod client;
mod command;
#[cfg(any(feature = "server", feature = "client"))]
mod encoding;
#[cfg(feature = "server")]
mod endpoint;
#[cfg(feature = "server")]
mod entrance;
#[cfg(feature = "server")]
pub mod feed;
#[cfg(feature = "server")]
mod game;
#[cfg(feature = "server")]
pub mod http;
#[cfg(feature = "tokens")]
mod jwt;
#[cfg(feature = "server")]
mod login;
#[cfg(feature = "server")]
mod memory;
#[cfg(any(feature = "server", feature = "client"))]
mod notice;
#[cfg(any(feature = "server", feature = "client"))]
mod protocol;
#[cfg(feature = "server")]
mod recording;
#[cfg(feature = "server")]
mod settings;
#[cfg(feature = "server")]
pub mod testing;
#[cfg(feature = "server")]
mod token_checks;
#[cfg(feature = "server")]
mod types;
#[cfg(feature = "typescript")]
mod typescript;
#[cfg(feature = "server")]
mod walk;
#[cfg(feature = "server")]
mod websocket;

#[cfg(feature = "server")]
pub use bridge::Bridge;
pub use command::{Command, Query};
#[cfg(any(feature = "server", feature = "client"))]
pub use encoding::Format;
#[cfg(feature = "server")]
pub use game::{Intent, Intents, Keep, MayIntend, RateLimited, Rejected, Replies, SendError, Ticket};
#[cfg(feature = "tokens")]
pub use jwt::{Jwt, JwtError};
#[cfg(feature = "server")]
pub use login::{Clients, Credentials, Identity, Joining, TokenError};
pub use playkernel_derive::{Command, Query};
#[cfg(feature = "server")]
pub use settings::BridgeSettings;
#[cfg(feature = "server")]
pub use token_checks::{CheckError, Tokens};
#[cfg(feature = "server")]
pub use types::{Describe, Untyped};
#[cfg(feature = "typescript")]
pub use typescript::{TypeScript, TypeScriptError};

/// The first byte of each frame of replicated state. No JSON or MessagePack begins with it.
pub const FEED_MARK: u8 = 0xc1;

/// The names that a networked service uses.
pub mod prelude {
    #[cfg(feature = "server")]
    pub use crate::http::{AsCaller as _, Routes as _};
    #[cfg(feature = "server")]
    pub use crate::testing::AsClient;
    #[cfg(feature = "server")]
    pub use crate::{Bridge, Clients, Intent, Intents, Joining, Keep, MayIntend, Replies, Ticket, Tokens as _};
    pub use crate::{Command, Query};
}
