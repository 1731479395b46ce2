//! A kernel on the test's own thread, asked over a real socket.

mod cascades;
mod limits;
mod production;
mod serving;
mod support;
mod wiring;
