//! The WebSocket transport: it carries frames between real sockets and the endpoint.
//!
//! Each socket has a task that reads it. One more task takes each tick's output and writes it straight to the sockets,
//! so a frame costs no wake-up. A socket's lock is always taken before the endpoint's.

mod addresses;
mod driver;
mod listener;
mod lock;
mod outputs;
mod routes;
mod shared;
mod socket;
mod stream;
mod task;
mod transport;

pub(crate) use routes::Pages;
pub(crate) use shared::TokenCheck;
pub(crate) use transport::{Setup, WebSocketTransport};
