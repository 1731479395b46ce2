//! The bridge on the kernel's thread. It takes [`Arrival`](crate::endpoint::Arrival)s and gives an
//! [`Output`](crate::endpoint::Output) each tick, and reads no clock and nothing that a socket changes.

mod dispatch;
mod forward;
mod frame_builder;
mod handlers;
mod intent;
mod listeners;
mod marks;
mod outbox;
mod privacy;
mod replies;
mod retained;
#[cfg(test)]
mod room_tests;
mod router;
mod wiring_check;

pub(crate) use dispatch::Route;
pub use handlers::Intents;
pub use intent::{Intent, MayIntend, Ticket};
pub use marks::Keep;
pub(crate) use marks::Marks;
pub(crate) use privacy::Privacy;
pub use replies::{RateLimited, Rejected, Replies, SendError};
pub(crate) use router::Router;
pub(crate) use wiring_check::check_handlers_against;
