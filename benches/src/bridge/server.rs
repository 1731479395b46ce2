//! A server under test, in a process of its own. Its CPU time and memory are read from Linux's `/proc`.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use crate::{built, javascript, peers_folder};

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
        let ours = |name| {
            let mut command = Command::new(built("playkernel-benches", name));
            command.arg(tick_rate.to_string()).current_dir(peers_folder());
            command
        };
        let command = match kind {
            Kind::Playkernel => ours("load-server"),
            Kind::Floor => ours("floor-server"),
            Kind::Colyseus => javascript("node", "colyseus.js"),
            Kind::Ws => javascript("node", "ws.js"),
            Kind::Bun => javascript("bun", "bun.js"),
        };
        Self::launch(kind, command)
    }

    /// Runs a server that prints its port.
    pub fn launch(kind: Kind, mut command: Command) -> Self {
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
