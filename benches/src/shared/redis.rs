//! A sorted set in a real Redis on loopback. The client is a bare socket, so that no library's cost counts against it.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use playkernel_testkit::{free_port, tool};

use super::boards::{AROUND, Row};
use crate::must;

const SET: &str = "board";
/// It finds the rank and reads the rows in one round trip.
const SCRIPT: &str = "local first = math.max(redis.call('ZREVRANK', KEYS[1], ARGV[1]) - math.floor(ARGV[2] / 2), 0)
    return {first, redis.call('ZREVRANGE', KEYS[1], first, first + ARGV[2] - 1, 'WITHSCORES')}";

/// Dropping it kills the server.
pub struct Redis {
    server: Child,
    socket: BufReader<TcpStream>,
    unsent: Vec<u8>,
    line: String,
    script: String,
}

impl Redis {
    /// Starts a server that stores nothing, and installs it first if need be.
    pub fn start() -> Self {
        must(Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("../scripts/install")).arg("redis-server"));
        let port = free_port();
        let mut command = tool("redis-server");
        command.args(["--bind", "127.0.0.1", "--save", "", "--port", &port.to_string()]).stdout(Stdio::null());
        let mut server = command.spawn().unwrap();
        let socket = loop {
            if let Ok(socket) = TcpStream::connect(("127.0.0.1", port)) {
                break socket;
            }
            assert!(server.try_wait().unwrap().is_none(), "redis-server did not start");
            std::thread::sleep(Duration::from_millis(10));
        };
        socket.set_nodelay(true).unwrap();
        let socket = BufReader::with_capacity(1 << 16, socket);
        let mut redis = Self { server, socket, unsent: Vec::new(), line: String::new(), script: String::new() };
        redis.queue(&["SCRIPT", "LOAD", SCRIPT]);
        redis.script = redis.text().to_owned();
        redis
    }

    pub fn process_id(&self) -> u32 {
        self.server.id()
    }

    pub fn add(&mut self, scores: &[(String, i64)]) {
        for chunk in scores.chunks(1000) {
            for (player, score) in chunk {
                self.queue(&["ZADD", SET, &score.to_string(), player]);
            }
            for _ in chunk {
                assert_eq!(self.number(), 1);
            }
        }
    }

    /// The rows around each player, in two round trips for them all.
    pub fn around(&mut self, players: &[String]) -> Vec<Vec<Row>> {
        for player in players {
            self.queue(&["ZREVRANK", SET, player]);
        }
        let firsts: Vec<_> = players.iter().map(|_| self.number().saturating_sub(AROUND / 2)).collect();
        for first in &firsts {
            self.queue(&["ZREVRANGE", SET, &first.to_string(), &(first + AROUND - 1).to_string(), "WITHSCORES"]);
        }
        firsts.into_iter().map(|first| self.rows(first)).collect()
    }

    /// The rows around each player, in one round trip for them all.
    pub fn around_by_script(&mut self, players: &[String]) -> Vec<Vec<Row>> {
        let script = self.script.clone();
        let count = AROUND.to_string();
        for player in players {
            self.queue(&["EVALSHA", &script, "1", SET, player, &count]);
        }
        let mut answers = Vec::new();
        for _ in players {
            assert_eq!(self.number(), 2);
            let first = self.number();
            answers.push(self.rows(first));
        }
        answers
    }

    fn queue(&mut self, words: &[&str]) {
        write!(self.unsent, "*{}\r\n", words.len()).unwrap();
        for word in words {
            write!(self.unsent, "${}\r\n{word}\r\n", word.len()).unwrap();
        }
    }

    /// Sends what is queued, and reads a line of the replies.
    fn line(&mut self) -> &str {
        self.socket.get_mut().write_all(&self.unsent).unwrap();
        self.unsent.clear();
        self.line.clear();
        self.socket.read_line(&mut self.line).unwrap();
        self.line.trim_end()
    }

    /// An integer, or the length of an array.
    fn number(&mut self) -> usize {
        let line = self.line();
        line[1..].parse().unwrap_or_else(|_| panic!("Redis said {line}"))
    }

    /// A string that has no line break.
    fn text(&mut self) -> &str {
        self.number();
        self.line()
    }

    fn rows(&mut self, first: usize) -> Vec<Row> {
        let count = self.number() / 2;
        let mut rows = Vec::with_capacity(count);
        for index in first..first + count {
            let player = self.text().to_owned();
            rows.push(Row { rank: index + 1, player, score: self.text().parse().unwrap() });
        }
        rows
    }
}

impl Drop for Redis {
    fn drop(&mut self) {
        _ = self.server.kill();
        _ = self.server.wait();
    }
}
