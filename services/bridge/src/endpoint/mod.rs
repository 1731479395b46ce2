//! The protocol's server side, with no socket, thread or clock.
//!
//! A transport tells the [`Endpoint`] what has happened, and when, through the `handle_*` methods. After each it asks
//! what follows: [`take_writable`](Endpoint::take_writable) and [`transmit`](Endpoint::transmit) give frames for the
//! clients, [`arrivals`](Endpoint::arrivals) gives work for the kernel, and [`next_timeout`](Endpoint::next_timeout)
//! says when to call again. The kernel answers with an [`Output`] each tick.

mod backlog;
mod bucket;
mod connection;
mod feed_queue;
mod from_clients;
mod from_kernel;
mod joining;
mod limits;
mod messages;
mod pings;
mod receiver;
mod recent;
mod rules;
mod state_machine;
#[cfg(test)]
mod tests;
mod whitelist;

pub(crate) use connection::State;
pub(crate) use limits::Limits;
pub use messages::FeedEvent;
pub(crate) use messages::{
    Admitted, Applicant, Arrival, CheckedIntent, ConnectionId, FeedFrame, Frame, FrameBytes, JoinRequest, Output,
    RefusedIntent,
};
pub(crate) use rules::Rules;
pub(crate) use state_machine::{Disconnect, Endpoint, LINGER, Transmit};
pub(crate) use whitelist::{Listing, Whitelist};
