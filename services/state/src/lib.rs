//! Replicated state: each client has the latest value of each entity that it may see.
//!
//! Derive [`Replicate`] for a type, add the `Replication` service beside the bridge, and `set` entities in a room's
//! `State`. Only changes are sent, as the miss from a prediction. A client keeps a [`Mirror`], which also interpolates,
//! and a [`Predictor`] moves the player's own entity at once.
//!
//! | Feature | Default | Gives |
//! | --- | --- | --- |
//! | `server` | yes | `Replication`, `State`, the queue of inputs and `testing` |
//! | `client` | yes | `Mirror::take`, for the bridge's Rust client |
#![forbid(unsafe_code)]
// A client uses only its half of the encoding.
#![cfg_attr(not(feature = "server"), allow(dead_code))]

mod containers;
mod cursor;
mod entity;
mod field;
mod history;
mod mirror;
mod schema;
#[cfg(feature = "server")]
mod server;
#[cfg(feature = "server")]
pub mod testing;
mod typescript;
mod wire;

pub use entity::{AsEntity, EntityId, Replicate};
pub use field::{Field, Key};
pub use mirror::{Change, Event, Mirror, MismatchError, Predictor};
pub use playkernel_derive::Replicate;
#[cfg(feature = "server")]
pub use server::{Inputs, QueueInputs, Replication, State, StateError, States, Visibility};
pub use typescript::typescript;
pub use wire::DecodeError;

/// What the derive's code names.
#[doc(hidden)]
pub mod derive {
    pub use inventory::submit;

    pub use crate::cursor::{Precision, Rule, Slots, Values};
    pub use crate::entity::{Audience, Owner, Registration};
    pub use crate::schema::{Schema, Shape};
}

/// The names that a service with replicated state uses.
pub mod prelude {
    pub use crate::Replicate;
    #[cfg(feature = "server")]
    pub use crate::testing::AsViewer;
    #[cfg(feature = "server")]
    pub use crate::{Inputs, QueueInputs, Replication, State, States, Visibility};
}
