//! Keeps sockets off the process's last file descriptors, which a reconnection to the database needs.

/// Who connects to a port. That decides how many file descriptors are kept from them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Visitors {
    /// They never get the last quarter, or the last 256 if that is fewer.
    Players,
    /// They may use half of what players may not, so that health checks answer on a full server.
    Operators,
}

#[cfg(unix)]
const MOST_RESERVED: u64 = 256;

#[cfg(unix)]
fn reserved(limit: u64, visitors: Visitors) -> u64 {
    let from_players = (limit / 4).min(MOST_RESERVED);
    match visitors {
        Visitors::Players => from_players,
        Visitors::Operators => from_players / 2,
    }
}

/// The system gives out the lowest free number. So refusing the highest ones keeps them free, whoever holds the rest.
#[cfg(unix)]
pub(crate) fn is_reserved(file: &impl rustix::fd::AsRawFd, visitors: Visitors) -> bool {
    use rustix::process::{Resource, getrlimit};

    let Some(limit) = getrlimit(Resource::Nofile).current else { return false };
    file.as_raw_fd() as u64 >= limit - reserved(limit, visitors)
}

#[cfg(not(unix))]
pub(crate) fn is_reserved<F>(_: &F, _: Visitors) -> bool {
    false
}

/// Raises the soft limit on open files if so many players need that, and logs it if even the hard limit is too low.
///
/// `others` is how many more descriptors the port may use, for handshakes and downloads.
#[cfg(unix)]
pub fn make_room(max_connections: u32, others: u64) {
    use playkernel::log;
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    /// What a server has open beside its clients and the reserve, with room to spare.
    const ORDINARY_USE: u64 = 64;

    let needed = u64::from(max_connections) + MOST_RESERVED + ORDINARY_USE;
    let Rlimit { current: Some(before), maximum } = getrlimit(Resource::Nofile) else { return };
    let wanted = needed + others;
    if before >= wanted {
        return;
    }
    let hard = maximum.unwrap_or(u64::MAX);
    let mut limit = before;
    // The hard limit leaves room for other kernels in this process, but macOS reports one that it then refuses.
    for current in [hard, hard.min(wanted), hard.min(needed).max(before)] {
        if setrlimit(Resource::Nofile, Rlimit { current: Some(current), maximum }).is_ok() {
            limit = current;
            break;
        }
    }
    if limit > before {
        log::info(format_args!("raised the limit on open files from {before} to {limit}, for `max_connections`"));
    }
    if limit < needed {
        let unreserved = limit - reserved(limit, Visitors::Players);
        let room = unreserved.saturating_sub(ORDINARY_USE).min(max_connections.into());
        log::warn(format_args!(
            "the limit of {limit} open files leaves room for about {room} clients, and `max_connections` is \
             {max_connections}; raise `ulimit -n` to {needed}, or lower `max_connections`"
        ));
    }
}

/// Does nothing, since this system has no limit on open files to raise.
#[cfg(not(unix))]
pub fn make_room(_max_connections: u32, _others: u64) {}
