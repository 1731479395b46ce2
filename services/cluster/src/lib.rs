//! One Bus across many servers, on NATS.
//!
//! A [`Cluster`] turns `publish_remote` of a marked topic into an ordinary publish on every other server, or on the
//! one that has a player. [`Servers`] adds questions with typed answers. Delivery is at most once, and
//! in order for each sender. What must not be lost belongs in `playkernel-data`'s letters.
#![forbid(unsafe_code)]

mod answering;
mod asking;
mod cluster;
mod drain;
mod facts;
mod link;
mod metrics;
mod packet;
mod settings;
mod sharing;

pub use answering::{Asked, Responder};
pub use asking::{AskError, Question, Servers, Whom};
pub use cluster::Cluster;
pub use facts::{Down, Draining, Dropped, Up};
pub use packet::{EncodeError, MAX_BYTES};
/// The payload of a shared fact whose name has no type on this server.
pub use rmpv::Value as Untyped;
pub use settings::ClusterSettings;

/// The names that a clustered service uses.
pub mod prelude {
    pub use crate::{Asked, Cluster, Draining, Question, Servers, Whom};
}
