//! A server under test, in a process of its own. Its CPU time and memory are read from Linux's `/proc`.

use std::io::{BufRead, BufReader, Lines, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use crate::{built, must};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Playkernel,
    Colyseus,
    Ws,
    Bun,
    /// Only for broadcasts to 1,000 clients.
    Floor,
}

pub struct Server {
    pub kind: Kind,
    pub port: u16,
    command: Command,
    child: Child,
    output: Lines<BufReader<ChildStdout>>,
}

impl Server {
    /// The peers always tick ten times a second.
    pub fn start(kind: Kind, tick_rate: u16) -> Self {
        let peers = Path::new(env!("CARGO_MANIFEST_DIR")).join("peers");
        let (program, argument) = if let Kind::Playkernel | Kind::Floor = kind {
            let name = if kind == Kind::Floor { "floor-server" } else { "load-server" };
            (built("playkernel-benches", name), tick_rate.to_string())
        } else {
            if !peers.join("node_modules").exists() {
                must(Command::new("npm").arg("ci").current_dir(&peers));
            }
            let runtime = if kind == Kind::Bun { "bun" } else { "node" };
            (peers.join("node_modules/.bin").join(runtime), format!("{kind:?}.js").to_lowercase())
        };
        let mut command = Command::new(program);
        command.arg(argument).current_dir(peers).env("NODE_ENV", "production");
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut server = Self { kind, port: 0, command, child, output };
        server.port = server.next_number() as u16;
        server
    }

    /// Kills our server, and starts another on its port.
    pub fn restart(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
        self.child = self.command.env("PLAYKERNEL_BRIDGE_ADDRESS", format!("127.0.0.1:{}", self.port)).spawn().unwrap();
        self.output = BufReader::new(self.child.stdout.take().unwrap()).lines();
        assert_eq!(self.next_number(), u64::from(self.port));
    }

    pub fn tell(&mut self, command: impl std::fmt::Display) {
        writeln!(self.child.stdin.as_mut().unwrap(), "{command}").unwrap();
    }

    pub fn ask(&mut self, command: &str) -> u64 {
        self.tell(command);
        self.next_number()
    }

    pub fn cpu_seconds(&self) -> f64 {
        playkernel_testkit::cpu_seconds(self.child.id())
    }

    pub fn resident_kib(&self) -> f64 {
        playkernel_testkit::resident_kib(self.child.id())
    }

    fn next_number(&mut self) -> u64 {
        self.output.find_map(|line| line.unwrap().parse().ok()).expect("the server has died")
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
