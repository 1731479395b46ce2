//! Real servers on loopback, for tests and benchmarks. A missing program is a panic that says what to install.

mod arenas;
mod nats;
mod pooler;
mod postgres;
mod proxy;
mod unprivileged;

use std::hash::{BuildHasher, RandomState};
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;

pub use arenas::{Arena, Arenas};
pub use nats::Nats;
pub use pooler::Pooler;
pub use postgres::Postgres;
pub use proxy::Proxy;

/// A program that `scripts/install` has unpacked, or else the one on the PATH.
pub fn tool(name: &str) -> Command {
    let unpacked = Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/tools").join(name);
    Command::new(if unpacked.exists() { unpacked } else { name.into() })
}

/// A free port, below the range that the system hands to clients, so that none takes it during a restart.
pub fn free_port() -> u16 {
    let start = 20_000 + RandomState::new().hash_one(0) % 10_000;
    (start as u16..).find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).unwrap()
}

/// The memory that a process holds, from Linux's `/proc`.
pub fn resident_kib(process: u32) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    let (_, rest) = status.split_once("VmRSS:").unwrap();
    rest.split_whitespace().next().unwrap().parse().unwrap()
}

/// The user and system time of all of a process's threads, from Linux's `/proc`.
pub fn cpu_seconds(process: u32) -> f64 {
    let threads = std::fs::read_dir(format!("/proc/{process}/task")).unwrap().flatten();
    let stats = threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("schedstat")).ok());
    stats.map(|stat| stat.split(' ').next().unwrap().parse::<f64>().unwrap() / 1e9).sum()
}

/// The arguments for `openssl` that make `ca.pem`, and in `folder` a certificate for `localhost` that it has signed.
fn certificate_commands(folder: &str) -> [String; 2] {
    let key = "req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1";
    let leaf = "-subj /CN=localhost -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE";
    [
        format!("{key} -subj /CN=authority -keyout ca.key -out ca.pem"),
        format!("{key} {leaf} -CA ca.pem -CAkey ca.key -keyout {folder}/server.key -out {folder}/server.crt"),
    ]
}
