//! The `inspector` group: what watching and recording cost a full `arena`, and one bare publish.

use std::cell::Cell;
use std::io::{Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::rc::Rc;
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use playkernel::KernelBuilder;
use playkernel::prelude::*;
use playkernel_inspector::{Inspector, InspectorSettings};
use playkernel_testkit::{Arena, cpu_seconds, free_port};
use tempfile::TempDir;
use tokio::task::JoinSet;
use tokio::time::{interval, sleep};
use tokio_tungstenite::tungstenite::Message;

use crate::measure::{median, percentile};
use crate::{Figure, Group, Race, Target, Trial, Workload, built, must, repeat, run_local};

const PLAYERS: usize = 60;
const ROUNDS: usize = 9;
const WINDOW: Duration = Duration::from_secs(6);
const RECORDING: &str = "arena.recording";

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
    let bare = || publishing(Kernel::builder());
    let target = Target::Times(1.5, "a bare kernel");
    let attached = Race::new("publish to 1, with metrics and health checks on", target, || inspected(false));
    let watched = Race::new("publish to 1, while someone looks at the page", Target::None, || inspected(true));
    let recorded = Trial {
        name: "recording arena with 60 players, and replaying it",
        target: "5% more, a quarter of the clients' bytes, and a third of the CPU to replay",
        run: recording,
    };
    let loaded = Trial { name: "arena with 60 players", target: "3% more attached, and 10% capturing", run: arena };
    Group {
        name: "inspector",
        races: vec![attached.against("a bare kernel", bare), watched],
        trials: vec![loaded, recorded],
    }
}

fn publishing(builder: KernelBuilder) -> Workload {
    let kernel = builder.service(Tally(0)).boot().unwrap();
    repeat(kernel, 1, |kernel| kernel.publish(&Hit(1)), |kernel| kernel.service::<Tally>().unwrap().0)
}

fn inspected(always_watch: bool) -> Workload {
    let settings = InspectorSettings { always_watch, ..InspectorSettings::default() };
    publishing(Kernel::builder().service(Inspector::on_port(0)).section(settings))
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

/// Circles and fires, and steers 30 times a second as the page does. A shaky hand keeps a recording from compressing
/// better than real play would.
async fn play(port: u16, number: usize, sent_bytes: Rc<Cell<usize>>) {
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
                let aim = (sent as f32 / 20.0 + number as f32 + fastrand::f32()) % std::f32::consts::TAU;
                format!(r#"["intent",{sent},"Arena.Steer",{{"x":{:.2},"y":{:.2},"aim":{aim:.2},"fire":true}}]"#, aim.cos(), aim.sin())
            }
        };
        sent_bytes.update(|bytes| bytes + message.len());
        socket.send(Message::text(message)).await.unwrap();
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mode {
    Unwatched,
    Attached,
    Capturing,
    Recording,
}

struct Server {
    mode: Mode,
    arena: Arena,
    inspector_port: u16,
    folder: TempDir,
    sent_bytes: Rc<Cell<usize>>,
    players: JoinSet<()>,
}

impl Server {
    /// Starts a server and its players.
    fn start(program: &Path, mode: Mode) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let port = free_port();
        let inspector_port = free_port();
        let mut command = Command::new(program);
        command.current_dir(&folder).arg(format!("--port={port}"));
        match mode {
            Mode::Unwatched => {}
            Mode::Attached | Mode::Capturing => _ = command.arg(format!("--inspector-port={inspector_port}")),
            Mode::Recording => _ = command.args(["--record", RECORDING]),
        }
        let arena = Arena::start(&mut command);
        if mode == Mode::Capturing {
            inspect(inspector_port, "POST /api/capture");
        }
        let sent_bytes = Rc::<Cell<usize>>::default();
        let mut players = JoinSet::new();
        for number in 0..PLAYERS {
            players.spawn_local(play(port, number, sent_bytes.clone()));
        }
        Self { mode, arena, inspector_port, folder, sent_bytes, players }
    }

    fn cpu_seconds(&self) -> f64 {
        cpu_seconds(self.arena.process.id())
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
    let used = || servers.each_ref().map(Server::cpu_seconds);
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

/// What one round of recording cost, each as a share.
struct Costs {
    /// Of the CPU time of a server that does not record.
    cpu: f64,
    /// Of the text that the clients sent.
    bytes: f64,
    /// Of the CPU time of the recorded server.
    replay: f64,
}

async fn recorded_round(program: &Path, first: usize) -> Costs {
    let mut order = [Mode::Unwatched, Mode::Recording];
    order.rotate_left(first);
    let mut servers = order.map(|mode| Server::start(program, mode));
    servers.sort_by_key(|server| server.mode);
    sleep(Duration::from_secs(1)).await;
    let before = servers.each_ref().map(Server::cpu_seconds);
    sleep(WINDOW).await;
    let after = servers.each_ref().map(Server::cpu_seconds);

    let [_, mut recorded] = servers;
    assert!(recorded.players.try_join_next().is_none(), "a player has dropped out");
    recorded.players.shutdown().await;
    must(Command::new("kill").arg(recorded.arena.process.id().to_string()));
    assert!(recorded.arena.process.wait().unwrap().success());
    let path = recorded.folder.path().join(RECORDING);
    Costs {
        cpu: (after[1] - before[1]) / (after[0] - before[0]) - 1.0,
        bytes: path.metadata().unwrap().len() as f64 / recorded.sent_bytes.get() as f64,
        replay: replay_seconds(program, &path) / after[1],
    }
}

fn replay_seconds(program: &Path, path: &Path) -> f64 {
    let mut replay = Command::new(program).arg("--replay").arg(path).stdout(Stdio::piped()).spawn().unwrap();
    let summary = std::io::read_to_string(replay.stdout.take().unwrap()).unwrap();
    // It has ended, but its times are there until it is waited for.
    let seconds = cpu_seconds(replay.id());
    assert!(replay.wait().unwrap().success() && summary.contains("Every tick matches"), "{summary}");
    seconds
}

fn recording() -> Figure {
    let program = built("arena", "arena");
    let mut rounds = Vec::new();
    for number in 0..ROUNDS {
        rounds.push(run_local(recorded_round(&program, number % 2)));
    }
    let percent = |share: fn(&Costs) -> f64| median(rounds.iter().map(share)) * 100.0;
    let cpu = percent(|costs| costs.cpu);
    let bytes = percent(|costs| costs.bytes);
    let replay = percent(|costs| costs.replay);
    let measured = format!("{cpu:+.1}% CPU, {bytes:.0}% of the clients' bytes, and {replay:.0}% of the CPU to replay");
    Figure { measured, met: cpu <= 5.0 && bytes <= 25.0 && replay <= 100.0 / 3.0 }
}
