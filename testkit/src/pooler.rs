//! A PgBouncer of one's own, in front of one database.

use std::net::TcpStream;
use std::process::{Child, Stdio};
use std::time::Duration;

use tempfile::TempDir;

use crate::unprivileged;

/// A running PgBouncer. Dropping it kills it.
pub struct Pooler {
    /// Where it listens, on loopback.
    pub port: u16,
    child: Child,
    _folder: TempDir,
}

impl Pooler {
    /// `mode` is `session`, `transaction` or `statement`. It has two connections, and uses them in turn.
    pub fn start(postgres_port: u16, database: &str, mode: &str) -> Self {
        // Something else may take the port between finding it and using it.
        for _ in 0..5 {
            let folder = unprivileged::folder();
            let port = crate::free_port();
            let config = format!(
                "[databases]\n{database} = host=127.0.0.1 port={postgres_port} user=test\n\
                [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n\
                pool_mode = {mode}\ndefault_pool_size = 2\nserver_round_robin = 1\n"
            );
            std::fs::write(folder.path().join("pgbouncer.ini"), config).unwrap();
            let mut command = crate::tool("pgbouncer");
            // As root it is started by root, since the program may lie where nobody else can reach it.
            if unprivileged::is_root() {
                command.args(["--user", "nobody"]);
            }
            let child = command.arg("pgbouncer.ini").current_dir(&folder).stderr(Stdio::null()).spawn();
            let child = child.expect("pgbouncer is missing; scripts/test installs it");
            let mut pooler = Self { port, child, _folder: folder };
            while pooler.child.try_wait().unwrap().is_none() {
                if TcpStream::connect(("127.0.0.1", port)).is_ok() {
                    return pooler;
                }
                std::thread::sleep(Duration::from_millis(10));
            }
        }
        panic!("pgbouncer did not start");
    }
}

impl Drop for Pooler {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
