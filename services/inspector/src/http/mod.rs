//! The inspector's side of HTTP: who may look, and what each path gives.

mod access;
mod content;
mod limits;
mod routes;
mod server;

pub(crate) use routes::Target;
pub(crate) use server::serve;
