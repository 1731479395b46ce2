//! Milestones: facts that happen once in a session, and are replayed to listeners that come late.
//!
//! Keep a [`Milestones`] in the host of a bus. [`reach`] records and publishes one; [`on_milestone`] hears each
//! exactly once, however late it subscribes.
#![forbid(unsafe_code)]

mod ledger;
mod reach;
mod replay;

use playkernel_bus::Topic;

pub use ledger::Milestones;
pub use reach::{Audience, BeforeAnnouncing, announce, post_reach, reach};
pub use replay::on_milestone;

playkernel_bus::owner_id! {
    /// One stay of one player on one kernel. A stale or foreign id finds nothing. It serializes as a string.
    SessionId
}

/// A fact that happens at most once in a session. Publish it with `reach`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a milestone",
    note = "add `#[derive(Debug, Serialize, Milestone)]` and `#[milestone(\"Family.Name\")]`"
)]
pub trait Milestone: Topic {
    /// The session that reached it.
    fn session(&self) -> SessionId;
}
