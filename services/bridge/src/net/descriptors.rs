//! Keeps clients off the process's last file descriptors, which a reconnection to the database needs.

use playkernel::log;
use rustix::fd::AsRawFd;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::TcpStream;

const MOST_RESERVED: u64 = 256;
/// What a server has open beside its clients and the reserve, with room to spare.
const ORDINARY_USE: u64 = 64;

fn reserved(limit: u64) -> u64 {
    (limit / 4).min(MOST_RESERVED)
}

/// The system gives out the lowest free number. So refusing the highest ones keeps them free, whoever holds the rest.
pub(super) fn is_reserved(socket: &TcpStream) -> bool {
    let Some(limit) = getrlimit(Resource::Nofile).current else { return false };
    socket.as_raw_fd() as u64 >= limit - reserved(limit)
}

/// Raises the soft limit if `max_connections` needs that, and says so if even the hard limit is too low.
pub(super) fn make_room(max_connections: u32) {
    let needed = u64::from(max_connections) + MOST_RESERVED + ORDINARY_USE;
    let Rlimit { current: Some(before), maximum } = getrlimit(Resource::Nofile) else { return };
    if before >= needed {
        return;
    }
    let hard = maximum.unwrap_or(u64::MAX);
    let mut limit = before;
    // The hard limit leaves room for other kernels in this process, but macOS reports one that it then refuses.
    for current in [hard, hard.min(needed)] {
        if setrlimit(Resource::Nofile, Rlimit { current: Some(current), maximum }).is_ok() {
            limit = current;
            break;
        }
    }
    if limit > before {
        log::info(format_args!("raised the limit on open files from {before} to {limit}, for `max_connections`"));
    }
    if limit < needed {
        let room = (limit - reserved(limit)).saturating_sub(ORDINARY_USE).min(max_connections.into());
        log::warn(format_args!(
            "the limit of {limit} open files leaves room for about {room} clients, and `max_connections` is \
             {max_connections}; raise `ulimit -n` to {needed}, or lower `max_connections`"
        ));
    }
}
