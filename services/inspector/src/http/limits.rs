//! When a new connection is closed at once.

use playkernel::ext::Infrastructure;
use playkernel::{Cx, Limit};
use playkernel_http::{Acceptor, Visitors};

pub(super) const MAX_CONNECTIONS: usize = 256;

pub(crate) struct Limits {
    pub(super) connections: Limit,
    pub(super) acceptor: Acceptor,
}

impl Limits {
    pub(crate) fn new<S: 'static>(cx: &Cx<S>) -> Self {
        Self {
            connections: cx.limit("inspector_connections", "find what holds 256 connections to the inspector"),
            acceptor: Acceptor::new(cx, Visitors::Operators),
        }
    }
}
