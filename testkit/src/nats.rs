//! A NATS broker of one's own.

use std::fs::File;
use std::io::Read;
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::Duration;

use tempfile::TempDir;

/// A running `nats-server`. Dropping it kills it.
pub struct Nats {
    folder: TempDir,
    /// Where it listens, on loopback.
    pub port: u16,
    child: Option<Child>,
}

impl Nats {
    /// Starts a broker with no login and no TLS.
    pub fn start() -> Self {
        Self::with("")
    }

    /// Starts a broker with this configuration. It may name `server.crt`, `server.key` and `ca.pem`, which are made
    /// for `localhost`.
    pub fn with(config: &str) -> Self {
        let mut broker = Self { folder: TempDir::new().unwrap(), port: 0, child: None };
        std::fs::write(broker.file("nats.conf"), config).unwrap();
        if config.contains("server.crt") {
            broker.make_certificates();
        }
        // Something else may take the port between finding it and using it.
        for _ in 0..5 {
            broker.port = crate::free_port();
            if broker.try_start() {
                return broker;
            }
        }
        panic!("NATS did not start: {:?}", std::fs::read_to_string(broker.file("log")));
    }

    /// The URL of a broker, or of a proxy to one, on this port.
    pub fn url(port: u16) -> String {
        format!("nats://127.0.0.1:{port}")
    }

    /// A path in the broker's temporary folder.
    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// The id of the running broker's process.
    pub fn process_id(&self) -> u32 {
        self.child.as_ref().expect("it is running").id()
    }

    /// Kills the broker, if it runs.
    pub fn kill(&mut self) {
        if let Some(mut child) = self.child.take() {
            _ = child.kill();
            _ = child.wait();
        }
    }

    /// Kills it if it runs, and starts it on the same port.
    pub fn restart(&mut self) {
        self.kill();
        assert!(self.try_start(), "NATS did not start again: {:?}", std::fs::read_to_string(self.file("log")));
    }

    fn make_certificates(&self) {
        for arguments in crate::certificate_commands(".") {
            let made = Command::new("openssl").args(arguments.split(' ')).current_dir(&self.folder).output();
            assert!(made.is_ok_and(|output| output.status.success()), "openssl failed; scripts/test installs it");
        }
    }

    fn try_start(&mut self) -> bool {
        let mut command = crate::tool("nats-server");
        command.args(["-a", "127.0.0.1", "-c", "nats.conf", "-p", &self.port.to_string()]).current_dir(&self.folder);
        let child = command.stderr(File::create(self.file("log")).unwrap()).spawn();
        let log = self.file("log");
        let child = self.child.insert(child.expect("nats-server is missing; scripts/test installs it"));
        while child.try_wait().unwrap().is_none() {
            if std::fs::read_to_string(&log).unwrap().contains("Server is ready") && sends_greeting(self.port) {
                return true;
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        false
    }
}

fn sends_greeting(port: u16) -> bool {
    let Ok(mut socket) = TcpStream::connect(("127.0.0.1", port)) else { return false };
    socket.read(&mut [0]).is_ok()
}

impl Drop for Nats {
    fn drop(&mut self) {
        self.kill();
    }
}
