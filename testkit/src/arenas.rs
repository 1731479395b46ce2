//! The `arena` game on two servers, with a PostgreSQL and a broker of their own.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use crate::{Nats, Postgres};

/// One running server. Dropping it kills it.
pub struct Arena {
    /// The server's process, to signal or measure.
    pub process: Child,
}

impl Arena {
    /// Runs the command, and waits until the server is listening.
    pub fn start(command: &mut Command) -> Self {
        let mut arena = Self { process: command.stdout(Stdio::piped()).spawn().expect("arena is built") };
        let output = BufReader::new(arena.process.stdout.as_mut().unwrap());
        assert!(output.lines().map_while(Result::ok).any(|line| line.starts_with("Play at")), "arena did not start");
        arena
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

/// What two servers share.
pub struct Arenas {
    program: PathBuf,
    /// The port of each server's bridge.
    pub ports: [u16; 2],
    /// The broker that joins the two.
    pub broker: Nats,
    /// The database that holds their profiles.
    pub database: Postgres,
}

impl Arenas {
    /// Starts the broker and the database, but neither server. `program` is the built `arena`.
    pub fn new(program: &Path, ports: [u16; 2]) -> Self {
        Self { program: program.to_owned(), ports, broker: Nats::start(), database: Postgres::start() }
    }

    /// The command that runs server 0 or 1.
    pub fn command(&self, server: usize) -> Command {
        let port = self.ports[server];
        let other = self.ports[1 - server];
        let data = Postgres::url(self.database.port, "postgres");
        let broker = Nats::url(self.broker.port);
        let settings = format!(
            r#"(
                bridge: (address: "127.0.0.1:{port}", origins: ["http://127.0.0.1:{other}", "http://localhost:{other}"]),
                cluster: (namespace: "arena", name: "port-{port}", url: "{broker}"),
                matchmaking: (address: "ws://127.0.0.1:{port}/ws"),
                data: (url: "{data}"),
            )"#
        );
        let file = self.broker.file(&format!("arena-{server}.ron"));
        std::fs::write(&file, settings).unwrap();
        let mut command = Command::new(&self.program);
        command.arg("--cluster").arg("--settings").arg(file).current_dir(self.broker.file(""));
        command
    }
}
