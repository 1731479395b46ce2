//! When a new connection is closed at once.

use playkernel::ext::Infrastructure;
use playkernel::{Cx, Limit};
use tokio::net::TcpStream;

use crate::Inspector;

const MAX_CONNECTIONS: usize = 256;

pub(crate) struct Limits {
    connections: Limit,
    open_files: Limit,
    pub(super) accept: Limit,
}

impl Limits {
    pub(crate) fn new(cx: &Cx<Inspector>) -> Self {
        Self {
            connections: cx.limit("inspector_connections", "find what holds 256 connections to the inspector"),
            open_files: cx.limit("open_files", "the last file descriptors are kept back; raise `ulimit -n`"),
            accept: cx.limit("failed_accepts", "the system refused a socket; check `ulimit -n` and free memory"),
        }
    }

    /// Gives the limit that one more connection would be past.
    pub(super) fn check(&self, socket: &TcpStream, open: usize) -> Result<(), &Limit> {
        if open >= MAX_CONNECTIONS {
            return Err(&self.connections);
        }
        if has_reserved_descriptor(socket) {
            return Err(&self.open_files);
        }
        Ok(())
    }
}

/// The system gives out the lowest free number, so refusing the highest ones keeps them free. The bridge keeps back
/// twice as many, which leaves the health checks room on a server that is full of players.
#[cfg(unix)]
fn has_reserved_descriptor(socket: &TcpStream) -> bool {
    use rustix::fd::AsRawFd;
    use rustix::process::{Resource, getrlimit};

    let Some(limit) = getrlimit(Resource::Nofile).current else { return false };
    socket.as_raw_fd() as u64 >= limit - (limit / 8).min(128)
}

#[cfg(not(unix))]
fn has_reserved_descriptor(_: &TcpStream) -> bool {
    false
}
