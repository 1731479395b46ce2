//! The `inspector` group: what watching costs a full `arena`, and one bare publish.

use std::io::{Read, Write};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use playkernel::prelude::*;
use playkernel_inspector::Inspector;
use playkernel_testkit::{Arena, cpu_seconds, free_port};
use tempfile::TempDir;
use tokio::time::{interval, sleep};
use tokio_tungstenite::tungstenite::Message;

use crate::measure::{median, percentile};
use crate::{Figure, Group, Race, Target, Trial, built, repeat, run_local};

const PLAYERS: usize = 60;
const ROUNDS: usize = 9;
const WINDOW: Duration = Duration::from_secs(6);

#[derive(Debug, serde::Serialize, Topic)]
#[topic("Combat.Hit")]
struct Hit(u64);

struct Tally(u64);
impl Service for Tally {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.on(|tally, _, hit: &Hit| tally.0 += hit.0);
        Ok(())
    }
}

pub fn group() -> Group {
    let watched = Race::new("publish to 1, with the inspector attached", Target::None, || {
        let kernel = Kernel::builder().service(Tally(0)).service(Inspector::on_port(0)).boot().unwrap();
        repeat(kernel, 1, |kernel| kernel.publish(&Hit(1)), |kernel| kernel.service::<Tally>().unwrap().0)
    });
    let loaded = Trial { name: "arena with 60 players", target: "3% more attached, and 10% capturing", run: arena };
    Group { name: "inspector", races: vec![watched], trials: vec![loaded] }
}

/// The body of a successful request to an inspector.
pub fn inspect(port: u16, line: &str) -> String {
    let mut socket = std::net::TcpStream::connect(("127.0.0.1", port)).unwrap();
    write!(socket, "{line} HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
    let mut response = String::new();
    socket.read_to_string(&mut response).unwrap();
    assert!(response.starts_with("HTTP/1.1 200"), "{response}");
    response.split_once("\r\n\r\n").unwrap().1.to_owned()
}

/// Circles and fires, and steers 30 times a second as the page does.
async fn play(port: u16, number: usize) {
    let (mut socket, _) = tokio_tungstenite::connect_async(format!("ws://127.0.0.1:{port}/ws")).await.unwrap();
    socket.send(Message::text(format!(r#"["hello",{{"guest":"{number:020}","state":true}}]"#))).await.unwrap();
    socket.next().await;
    sleep(Duration::from_millis(fastrand::u64(..33))).await;
    let mut beat = interval(Duration::from_millis(33));
    let mut received = 0;
    let mut sent = 0;
    loop {
        let message = tokio::select! {
            frame = socket.next() => match frame.unwrap().unwrap() {
                Message::Text(text) if text.starts_with("[[\"ping\"") => format!("[\"ack\",{received}]"),
                Message::Text(text) => {
                    assert!(!text.starts_with("[[\"bye\""), "{text}");
                    received += text.matches("[\"fact\"").count() + text.matches("[\"refused\"").count();
                    continue;
                }
                // State is binary, and is not counted.
                _ => continue,
            },
            _ = beat.tick() => {
                sent += 1;
                let aim = (sent as f32 / 20.0 + number as f32) % std::f32::consts::TAU;
                format!(r#"["intent",{sent},"Arena.Steer",{{"x":{:.2},"y":{:.2},"aim":{aim:.2},"fire":true}}]"#, aim.cos(), aim.sin())
            }
        };
        socket.send(Message::text(message)).await.unwrap();
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mode {
    Unwatched,
    Attached,
    Capturing,
}

struct Server {
    mode: Mode,
    arena: Arena,
    inspector_port: u16,
    _folder: TempDir,
}

impl Server {
    /// Starts a server and its players.
    fn start(program: &Path, mode: Mode) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let port = free_port();
        let inspector_port = free_port();
        let mut command = Command::new(program);
        command.current_dir(&folder).arg(format!("--port={port}"));
        if mode != Mode::Unwatched {
            command.arg(format!("--inspector-port={inspector_port}"));
        }
        let arena = Arena::start(&mut command);
        if mode == Mode::Capturing {
            inspect(inspector_port, "POST /api/capture");
        }
        for number in 0..PLAYERS {
            tokio::task::spawn_local(play(port, number));
        }
        Self { mode, arena, inspector_port, _folder: folder }
    }
}

/// Three servers run side by side, so that the machine's noise falls on all alike. Gives the cores used in each mode.
async fn round(program: &Path, first: usize) -> [f64; 3] {
    let mut order = [Mode::Unwatched, Mode::Attached, Mode::Capturing];
    order.rotate_left(first);
    let mut servers = order.map(|mode| Server::start(program, mode));
    servers.sort_by_key(|server| server.mode);
    let [_, attached, capturing] = &servers;
    sleep(Duration::from_secs(1)).await;
    let used = || servers.each_ref().map(|server| cpu_seconds(server.arena.process.id()));
    let before = used();
    for _ in 0..WINDOW.as_secs() {
        sleep(Duration::from_secs(1)).await;
        // As an open page does.
        assert!(inspect(capturing.inspector_port, "GET /api/cascades").contains("Arena.Steer"));
    }
    let after = used();
    for server in [attached, capturing] {
        assert!(inspect(server.inspector_port, "GET /metrics").contains(&format!("playkernel_sessions {PLAYERS}")));
    }
    [0, 1, 2].map(|mode| (after[mode] - before[mode]) / WINDOW.as_secs_f64())
}

/// How many percent more a mode used than the unwatched server: the median, and the median with its range as text.
fn overhead(rounds: &[[f64; 3]], mode: Mode) -> (f64, String) {
    let percent = |round: &[f64; 3]| (round[mode as usize] / round[Mode::Unwatched as usize] - 1.0) * 100.0;
    let mut percents: Vec<_> = rounds.iter().map(percent).collect();
    let median = percentile(&mut percents, 0.5);
    let least = percentile(&mut percents, 0.0);
    let most = percentile(&mut percents, 1.0);
    (median, format!("{median:+.1}% ({least:+.0} to {most:+.0})"))
}

fn arena() -> Figure {
    let program = built("arena", "arena");
    let mut rounds = Vec::new();
    for number in 0..ROUNDS {
        rounds.push(run_local(round(&program, number % 3)));
    }
    let cores = median(rounds.iter().map(|round| round[Mode::Unwatched as usize]));
    let (attached, attached_text) = overhead(&rounds, Mode::Attached);
    let (capturing, capturing_text) = overhead(&rounds, Mode::Capturing);
    let measured = format!("{cores:.3} cores; attached {attached_text}, capturing {capturing_text}");
    Figure { measured, met: attached <= 3.0 && capturing <= 10.0 }
}
