//! The server's side. A [`world`] is one room's state, a [`table`] is its entities of one type, and a [`view`] is what
//! one client knows of a table.

mod commit;
mod grid;
mod inputs;
mod motion;
mod owned;
mod queue;
mod replica;
mod service;
mod state;
mod table;
mod view;
mod viewer;
mod world;

pub use inputs::{Inputs, QueueInputs};
pub use service::Replication;
pub(crate) use service::send_now;
pub use state::{State, StateError, States, Visibility};
