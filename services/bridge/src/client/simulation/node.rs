//! The TypeScript client, run in Node on a clock and sockets that it is told of.

use std::cell::{Cell, RefCell};
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::rc::Rc;
use std::time::Duration;

use serde::Serialize;

use super::clients::{Client, Event, Reaction};

struct Process {
    child: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

/// One Node process, which holds many pages.
pub(super) struct Node {
    process: Rc<RefCell<Process>>,
    pages: Cell<u64>,
}

struct TypeScript {
    process: Rc<RefCell<Process>>,
    id: u64,
    secret: String,
    seed: u64,
}

impl Node {
    pub(super) fn start() -> Self {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../clients/typescript/test/simulated.mjs");
        let mut command = Command::new("node");
        command.arg(script).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().expect("Node is installed");
        let input = child.stdin.take().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        Self { process: Rc::new(RefCell::new(Process { child, input, output })), pages: Cell::new(0) }
    }

    pub(super) fn open_page(&self, secret: &str, seed: u64, _: Duration) -> Box<dyn Client> {
        self.pages.set(self.pages.get() + 1);
        Box::new(TypeScript { process: self.process.clone(), id: self.pages.get(), secret: secret.into(), seed })
    }
}

#[derive(Serialize)]
struct Order<'a> {
    id: u64,
    secret: &'a str,
    seed: u64,
    now: u128,
    events: Vec<Event>,
}

impl Client for TypeScript {
    fn handle(&mut self, events: Vec<Event>, now: Duration) -> Reaction {
        let order = Order { id: self.id, secret: &self.secret, seed: self.seed, now: now.as_millis(), events };
        let mut line = serde_json::to_string(&order).unwrap() + "\n";
        let process = &mut *self.process.borrow_mut();
        process.input.write_all(line.as_bytes()).unwrap();
        line.clear();
        process.output.read_line(&mut line).unwrap();
        serde_json::from_str(&line).expect("Node answers each order")
    }
}
