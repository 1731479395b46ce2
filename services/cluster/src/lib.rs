//! One Bus across many servers, on NATS.
//!
//! A [`Cluster`] turns `publish_remote` of a marked topic into an ordinary publish on every other server, or on the
//! one that has a player. [`Servers`] adds questions with typed answers. Delivery is at most once, and
//! in order for each sender. What must not be lost belongs in `playkernel-data`'s letters.
#![forbid(unsafe_code)]

// Each module uses only those in the groups above it.

// Plain data.
mod facts;
mod input;
mod packet;
mod question;
mod random;
mod settings;

// What runs on other threads.
mod broker;
mod bursts;

// The kernel's thread: its way out, and what is built on that.
mod sender;

mod answering;
mod asking;
mod sharing;

// The service, and its verbs for other services.
mod cluster;
mod servers;

pub use answering::{Asked, Responder};
pub use cluster::Cluster;
pub use facts::{Down, Draining, Dropped, Up};
pub use packet::{EncodeError, MAX_BYTES};
pub use question::{AskError, Question, Whom};
/// The payload of a shared fact whose name has no type on this server.
pub use rmpv::Value as Untyped;
pub use servers::Servers;
pub use settings::ClusterSettings;

/// The names that a clustered service uses.
pub mod prelude {
    pub use crate::{Asked, Cluster, Draining, Question, Servers, Whom};
}
