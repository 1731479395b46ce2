//! A PostgreSQL of one's own, in a temporary folder. It is durable as installed, and offers TLS.

use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use tempfile::TempDir;

use crate::unprivileged;

/// A running PostgreSQL. Dropping it stops it.
pub struct Postgres {
    folder: TempDir,
    /// Where it listens, on loopback.
    pub port: u16,
    databases: AtomicU32,
}

/// Debian keeps the server's programs off the PATH.
fn program(name: &str) -> PathBuf {
    let versions = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    versions
        .map(|version| version.path().join("bin").join(name))
        .filter(|path| path.exists())
        .max()
        .unwrap_or(name.into())
}

impl Postgres {
    /// Makes a fresh server, and waits until it takes connections.
    pub fn start() -> Self {
        let mut server = Self { folder: unprivileged::folder(), port: 0, databases: AtomicU32::new(0) };
        server.must("initdb", "--pgdata data --username test --auth trust --no-sync --encoding UTF8 --locale C");
        for arguments in crate::certificate_commands("data") {
            server.must("openssl", &arguments);
        }
        // Something else may take the port between finding it and using it.
        for _ in 0..5 {
            server.port = crate::free_port();
            let settings = format!(
                "listen_addresses = '127.0.0.1'\nport = {}\nunix_socket_directories = ''\nssl = on\n",
                server.port
            );
            std::fs::write(server.folder.path().join("data/postgresql.auto.conf"), settings).unwrap();
            if server.run("pg_ctl", "start --wait --pgdata data --log log").is_ok() {
                return server;
            }
        }
        panic!("PostgreSQL did not start: {:?}", std::fs::read_to_string(server.folder.path().join("log")));
    }

    /// Makes an empty database, and gives its name.
    pub fn new_database(&self) -> String {
        let name = format!("game{}", self.databases.fetch_add(1, Ordering::Relaxed));
        self.sql("postgres", &format!("CREATE DATABASE {name}"));
        name
    }

    /// The URL of a database, on the port of a server or of a proxy to one.
    pub fn url(port: u16, database: &str) -> String {
        format!("postgres://test@127.0.0.1:{port}/{database}")
    }

    /// The authority that signed the certificate for `localhost`.
    pub fn ca_file(&self) -> PathBuf {
        self.folder.path().join("ca.pem")
    }

    /// Runs SQL, and gives the bare values that it printed.
    pub fn sql(&self, database: &str, sql: &str) -> String {
        let url = Self::url(self.port, database);
        let output =
            Command::new(program("psql")).args(["-XAtq", "-v", "ON_ERROR_STOP=1", &url, "-c", sql]).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    /// Stops it with no checkpoint, as a crash would, and starts it again.
    pub fn crash_and_restart(&self) {
        self.must("pg_ctl", "restart --wait --mode immediate --pgdata data --log log");
    }

    /// Restarts it as a standby, which takes no writes.
    pub fn become_standby(&self) {
        std::fs::write(self.folder.path().join("data/standby.signal"), "").unwrap();
        self.must("pg_ctl", "restart --wait --pgdata data --log log");
    }

    fn must(&self, name: &str, arguments: &str) {
        if let Err(cause) = self.run(name, arguments) {
            panic!("{name} failed: {cause}; scripts/test installs PostgreSQL and openssl");
        }
    }

    fn run(&self, name: &str, arguments: &str) -> Result<(), String> {
        let mut command = Command::new(program(name));
        unprivileged::demote(&mut command);
        let output =
            command.current_dir(&self.folder).args(arguments.split(' ')).output().map_err(|error| error.to_string())?;
        if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into()) }
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        _ = self.run("pg_ctl", "stop --wait --mode immediate --pgdata data");
    }
}
