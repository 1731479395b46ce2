//! Opening a port, and taking sockets from it.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use playkernel::ext::Infrastructure;
use playkernel::{Cx, Limit};
use tokio::net::{TcpListener, TcpStream};

use crate::descriptors::{Visitors, is_reserved};

const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(50);

/// Why a port could not be opened.
#[derive(Debug, thiserror::Error)]
#[error("it cannot listen on {address}: {cause}")]
pub struct BindError {
    address: SocketAddr,
    cause: io::Error,
}

/// Opens a port. It needs no runtime, so a service can call it in `init`.
///
/// # Errors
///
/// The address is in use, or is not this machine's.
pub fn bind(address: SocketAddr) -> Result<std::net::TcpListener, BindError> {
    let failed = |cause| BindError { address, cause };
    let listener = std::net::TcpListener::bind(address).map_err(failed)?;
    listener.set_nonblocking(true).map_err(failed)?;
    Ok(listener)
}

/// The rules for taking sockets, and the counters of those that are turned away.
#[derive(Clone)]
pub struct Acceptor {
    visitors: Visitors,
    open_files: Limit,
    failed_accepts: Limit,
}

impl Acceptor {
    /// Declares the limits `open_files` and `failed_accepts`.
    pub fn new<S: 'static>(cx: &Cx<S>, visitors: Visitors) -> Self {
        Self {
            visitors,
            open_files: cx.limit("open_files", "the last file descriptors are kept back; raise `ulimit -n`"),
            failed_accepts: cx
                .limit("failed_accepts", "the system refused a socket; check `ulimit -n` and free memory"),
        }
    }

    /// Begins to listen on a port from [`bind`]. Call it inside the runtime.
    ///
    /// # Errors
    ///
    /// The runtime cannot watch the socket.
    pub fn listen(self, listener: std::net::TcpListener) -> io::Result<Listener> {
        Ok(Listener { socket: TcpListener::from_std(listener)?, rules: self })
    }
}

/// An open port.
pub struct Listener {
    socket: TcpListener,
    rules: Acceptor,
}

impl Listener {
    /// Waits for the next socket. One that would take a reserved file descriptor is counted and closed instead.
    pub async fn accept(&self) -> (TcpStream, SocketAddr) {
        loop {
            match self.socket.accept().await {
                Ok((socket, _)) if is_reserved(&socket, self.rules.visitors) => self.rules.open_files.hit(),
                Ok(accepted) => return accepted,
                // The client gave up while it waited.
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(_) => {
                    // Usually the process is out of file descriptors, which passes.
                    self.rules.failed_accepts.hit();
                    tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
                }
            }
        }
    }
}
