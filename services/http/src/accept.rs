//! Opening a port, and taking sockets from it.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use playkernel::ext::Infrastructure;
use playkernel::{Cx, Limit};
use tokio::net::{TcpListener, TcpStream};

use crate::descriptors::{Visitors, is_reserved};

const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(50);
/// How many sockets may wait to be accepted, as when every client comes back at once. The system may allow fewer.
const BACKLOG: i32 = 65_535;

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
    socket2::SockRef::from(&listener).listen(BACKLOG).map_err(failed)?;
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

    /// The limit `open_files`, for whatever else is refused to keep the last descriptors free.
    pub fn open_files(&self) -> Limit {
        self.open_files.clone()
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
            if let Some(accepted) = self.accept_one().await {
                return accepted;
            }
        }
    }

    /// Waits for the next socket. Gives `None` if there was no file descriptor to spare for it, which is counted.
    pub async fn accept_one(&self) -> Option<(TcpStream, SocketAddr)> {
        loop {
            match self.socket.accept().await {
                Ok((socket, _)) if is_reserved(&socket, self.rules.visitors) => {
                    self.rules.open_files.hit();
                    return None;
                }
                Ok(accepted) => return Some(accepted),
                // The client gave up while it waited.
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(_) => {
                    // Usually the process is out of file descriptors, which passes.
                    self.rules.failed_accepts.hit();
                    tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
                    return None;
                }
            }
        }
    }
}
