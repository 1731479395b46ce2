//! The `inspector` group: what watching costs a full `arena`, and one bare publish.

use std::io::{Read, Write};
use std::process::Command;
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use playkernel::prelude::*;
use playkernel_inspector::Inspector;
use playkernel_testkit::{Arena, cpu_seconds, free_port};
use tokio::time::{interval, sleep};
use tokio_tungstenite::tungstenite::Message;

use crate::measure::percentile;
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
    let (mut socket, mut response) = (std::net::TcpStream::connect(("127.0.0.1", port)).unwrap(), String::new());
    write!(socket, "{line} HTTP/1.1\r\nHost: localhost\r\n\r\n")
        .and_then(|()| socket.read_to_string(&mut response))
        .unwrap();
    assert!(response.starts_with("HTTP/1.1 200"), "{response}");
    response.split_once("\r\n\r\n").unwrap().1.to_owned()
}

/// Circles and fires, and steers 30 times a second as the page does.
async fn play(port: u16, number: usize) {
    let (mut socket, _) = tokio_tungstenite::connect_async(format!("ws://127.0.0.1:{port}/ws")).await.unwrap();
    socket.send(Message::text(format!(r#"["hello",{{"guest":"{number:020}"}}]"#))).await.unwrap();
    socket.next().await;
    sleep(Duration::from_millis(fastrand::u64(..33))).await;
    let (mut beat, mut received, mut sent) = (interval(Duration::from_millis(33)), 0, 0);
    loop {
        let message = tokio::select! {
            frame = socket.next() => match frame.unwrap().unwrap().to_text().unwrap() {
                text if text.starts_with("[[\"ping\"") => format!("[\"ack\",{received}]"),
                text => {
                    assert!(!text.starts_with("[[\"bye\""), "{text}");
                    received += text.matches("[\"fact\"").count() + text.matches("[\"refused\"").count();
                    continue;
                }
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

/// Three servers run side by side, so that the machine's noise falls on all alike. Gives the cores that each used.
async fn round(program: &std::path::Path, first: usize) -> [f64; 3] {
    let mut order = [0, 1, 2];
    order.rotate_left(first);
    let mut servers = order.map(|mode| {
        let (folder, port, inspector) = (tempfile::tempdir().unwrap(), free_port(), free_port());
        let mut command = Command::new(program);
        command
            .current_dir(&folder)
            .arg(format!("--port={port}"))
            .args((mode > 0).then(|| format!("--inspector-port={inspector}")));
        let arena = Arena::start(&mut command);
        (mode == 2).then(|| inspect(inspector, "POST /api/capture"));
        (0..PLAYERS).for_each(|number| _ = tokio::task::spawn_local(play(port, number)));
        (mode, arena, inspector, folder)
    });
    servers.sort_by_key(|server| server.0);
    sleep(Duration::from_secs(1)).await;
    let used = || servers.each_ref().map(|server| cpu_seconds(server.1.process.id()));
    let before = used();
    for _ in 0..WINDOW.as_secs() {
        sleep(Duration::from_secs(1)).await;
        // As an open page does.
        assert!(inspect(servers[2].2, "GET /api/cascades").contains("Arena.Steer"));
    }
    let after = used();
    for server in &servers[1..] {
        assert!(inspect(server.2, "GET /metrics").contains(&format!("playkernel_sessions {PLAYERS}")));
    }
    [0, 1, 2].map(|mode| (after[mode] - before[mode]) / WINDOW.as_secs_f64())
}

fn arena() -> Figure {
    let program = built("arena", "arena");
    let rounds: [_; ROUNDS] = std::array::from_fn(|number| run_local(round(&program, number % 3)));
    let cores = percentile(&mut rounds.map(|round| round[0]), 0.5);
    let [attached, capturing] = [1, 2].map(|mode| {
        let mut more = rounds.map(|round| (round[mode] / round[0] - 1.0) * 100.0);
        [0.5, 0.0, 1.0].map(|share| percentile(&mut more, share))
    });
    let show = |[median, least, most]: [f64; 3]| format!("{median:+.1}% ({least:+.0} to {most:+.0})");
    let measured = format!("{cores:.3} cores; attached {}, capturing {}", show(attached), show(capturing));
    Figure { measured, met: attached[0] <= 3.0 && capturing[0] <= 10.0 }
}
