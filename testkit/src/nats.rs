//! A NATS broker of one's own.

use std::fs::File;
use std::io::Read;
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::Duration;

use tempfile::TempDir;

pub struct Nats {
    folder: TempDir,
    pub port: u16,
    child: Option<Child>,
}

impl Nats {
    pub fn start() -> Self {
        Self::with("")
    }

    /// `config` is added to its own. It may use `server.crt`, `server.key` and `ca.pem`, which are for `localhost`.
    pub fn with(config: &str) -> Self {
        let mut broker = Self { folder: TempDir::new().unwrap(), port: 0, child: None };
        std::fs::write(broker.file("nats.conf"), config).unwrap();
        for arguments in crate::certificate_commands(".").iter().filter(|_| config.contains("server.crt")) {
            let made = Command::new("openssl").args(arguments.split(' ')).current_dir(&broker.folder).output();
            assert!(made.is_ok_and(|output| output.status.success()), "openssl failed; scripts/test installs it");
        }
        // Something else may take the port between finding it and using it.
        let started = (0..5).any(|_| {
            broker.port = crate::free_port();
            broker.try_start()
        });
        assert!(started, "NATS did not start: {:?}", std::fs::read_to_string(broker.file("log")));
        broker
    }

    pub fn url(port: u16) -> String {
        format!("nats://127.0.0.1:{port}")
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn process_id(&self) -> u32 {
        self.child.as_ref().expect("it is running").id()
    }

    pub fn kill(&mut self) {
        self.child.take().map(|mut child| child.kill().and(child.wait()));
    }

    /// Kills it if it runs, and starts it on the same port.
    pub fn restart(&mut self) {
        self.kill();
        assert!(self.try_start(), "NATS did not start again: {:?}", std::fs::read_to_string(self.file("log")));
    }

    fn try_start(&mut self) -> bool {
        let mut command = crate::tool("nats-server");
        command.args(["-a", "127.0.0.1", "-c", "nats.conf", "-p", &self.port.to_string()]).current_dir(&self.folder);
        let child = command.stderr(File::create(self.file("log")).unwrap()).spawn();
        let log = self.file("log");
        let child = self.child.insert(child.expect("nats-server is missing; scripts/test installs it"));
        while child.try_wait().unwrap().is_none() {
            let greets = || TcpStream::connect(("127.0.0.1", self.port)).and_then(|mut it| it.read(&mut [0])).is_ok();
            if std::fs::read_to_string(&log).unwrap().contains("Server is ready") && greets() {
                return true;
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        false
    }
}

impl Drop for Nats {
    fn drop(&mut self) {
        self.kill();
    }
}
