//! The whole server's CPU time while it plays a script to real sockets.

use std::cell::{Cell, RefCell};
use std::path::Path;
use std::rc::Rc;
use std::time::{Duration, Instant};

use futures_util::{SinkExt, StreamExt};
use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio::net::TcpStream;
use tokio::time::sleep;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;

use super::against;
use super::programs::{self, Side, work_folder};
use super::scene::Scene;
use crate::bridge::load::join;
use crate::bridge::server::{Kind, Server};
use crate::{Figure, javascript, must, run_local};

/// Of the 20 a second that are due. Timers and the sampling account for the rest.
const LEAST_RATE: f64 = 19.0;
const POLL: Duration = Duration::from_millis(2);
/// So long without a frame means that the script is over.
const QUIET: Duration = Duration::from_secs(1);
/// A first tick makes every entity, and may take a peer this long.
const LONGEST_START: Duration = Duration::from_secs(30);

/// What the load needs to know of a script.
#[derive(Deserialize)]
struct Outline {
    viewers: usize,
    warm_up: usize,
    ticks: Vec<IgnoredAny>,
}

#[derive(Default)]
struct Inbox {
    /// The frames of state that all clients have had.
    count: Cell<usize>,
    first_viewers_frames: RefCell<Vec<Vec<u8>>>,
}

impl Inbox {
    /// Waits until `count` frames have come, or none has for `patience`.
    async fn wait_for(&self, count: usize, patience: Duration) {
        let mut last_frame = Instant::now();
        while self.count.get() < count && last_frame.elapsed() < patience {
            let before = self.count.get();
            sleep(POLL).await;
            if self.count.get() > before {
                last_frame = Instant::now();
            }
        }
    }
}

#[derive(Clone, Copy)]
struct Round {
    /// The CPU time for one frame to every client.
    millis_per_tick: f64,
    /// The frames that a client got in a second.
    rate: f64,
}

/// The medians of three rounds, in which the servers take turns. Our CPU time may be `most` of Colyseus's.
pub fn compare(scene: Scene, rooms: usize, most: f64) -> Figure {
    let script = scene.script();
    let outline = serde_json::from_slice(&std::fs::read(&script).unwrap()).unwrap();
    let mut ours = Vec::new();
    let mut theirs = Vec::new();
    for _ in 0..3 {
        ours.push(play_round(Kind::Playkernel, &script, &outline, rooms));
        if cfg!(feature = "peers") {
            theirs.push(play_round(Kind::Colyseus, &script, &outline, rooms));
        }
    }
    let ours = median(ours).expect("we play in every round");
    let theirs = median(theirs);
    let mut figure = against(ours.millis_per_tick, "ms of CPU a tick", &[(Side::Colyseus, most)], |_| {
        theirs.expect("the peer has played").millis_per_tick
    });
    figure.measured += &format!("; {:.1} frames a second", ours.rate);
    if let Some(theirs) = theirs {
        figure.measured += &format!(", Colyseus {:.1}", theirs.rate);
    }
    figure.met &= ours.rate >= LEAST_RATE;
    figure
}

fn median(mut rounds: Vec<Round>) -> Option<Round> {
    rounds.sort_by(|a, b| a.millis_per_tick.total_cmp(&b.millis_per_tick));
    rounds.get(rounds.len() / 2).copied()
}

fn play_round(kind: Kind, script: &Path, outline: &Outline, rooms: usize) -> Round {
    let (mut serve, mut check) = match kind {
        Kind::Playkernel => (programs::ours("serve"), programs::ours("check")),
        _ => (javascript("node", "state/server.js"), javascript("node", "state/check.js")),
    };
    serve.arg(script);
    let mut server = Server::launch(kind, serve);
    let inbox = Rc::<Inbox>::default();
    let round = run_local(watch(&mut server, outline, rooms * outline.viewers, &inbox));
    drop(server);

    let frames = work_folder().join("socket-frames.json");
    std::fs::write(&frames, serde_json::to_vec(&inbox.first_viewers_frames).unwrap()).unwrap();
    must(check.arg(script).arg(frames));
    round
}

async fn watch(server: &mut Server, outline: &Outline, clients: usize, inbox: &Rc<Inbox>) -> Round {
    // One at a time, since a server numbers its viewers as they come.
    for number in 0..clients {
        let socket = join(server.kind, server.port, number, true).await;
        tokio::task::spawn_local(receive(socket, number == 0, inbox.clone()));
    }
    inbox.wait_for(usize::MAX, QUIET / 4).await;
    inbox.count.set(0);
    server.tell("play");
    inbox.wait_for(outline.warm_up * clients, LONGEST_START).await;

    let start = Instant::now();
    let cpu_before = server.cpu_seconds();
    let count_before = inbox.count.get();
    inbox.wait_for(outline.ticks.len() * clients, QUIET).await;
    let cpu = server.cpu_seconds() - cpu_before;
    let ticks = (inbox.count.get() - count_before) as f64 / clients as f64;
    let round = Round { millis_per_tick: cpu * 1e3 / ticks, rate: ticks / start.elapsed().as_secs_f64() };
    inbox.wait_for(usize::MAX, QUIET / 4).await;
    round
}

/// Both servers send nothing but state in binary. The library answers Colyseus's pings, which are WebSocket's own.
async fn receive(mut socket: WebSocketStream<TcpStream>, is_first: bool, inbox: Rc<Inbox>) {
    loop {
        match socket.next().await.expect("the server closed a client").unwrap() {
            Message::Binary(frame) => {
                inbox.count.update(|count| count + 1);
                if is_first {
                    inbox.first_viewers_frames.borrow_mut().push(frame.into());
                }
            }
            Message::Text(text) if text.starts_with("[[\"ping\"") => {
                socket.send(Message::text("[\"ack\",0]")).await.unwrap();
            }
            _ => {}
        }
    }
}
