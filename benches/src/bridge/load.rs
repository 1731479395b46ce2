//! The load: many real sockets on loopback, each speaking its server's own protocol.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use futures_util::{SinkExt, StreamExt};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{Instant, interval_at};
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::{WebSocketStream, client_async_with_config};

use super::server::{Kind, Server};

/// Colyseus's codes.
const JOIN_ROOM: u8 = 10;
const ROOM_DATA: u8 = 13;

#[derive(Default)]
pub struct Totals {
    pub received: Cell<u64>,
    pub sent: Cell<u64>,
    /// How many intents each client sends ten times a second.
    pub burst: Cell<u64>,
    /// The age of a sample of our broadcasts as they were read, in milliseconds.
    pub latencies: RefCell<Vec<f64>>,
}

#[derive(Deserialize)]
struct Moved {
    number: u64,
    micros: u64,
}

async fn connect(port: u16) -> TcpStream {
    let socket = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
    socket.set_nodelay(true).unwrap();
    socket
}

async fn reserve_seat(port: u16) -> String {
    let mut socket = connect(port).await;
    let mut response = String::new();
    let head = "POST /matchmake/joinOrCreate/everyone HTTP/1.0\r\nHost: localhost\r\nContent-Type: application/json";
    socket.write_all(format!("{head}\r\nContent-Length: 2\r\n\r\n{{}}").as_bytes()).await.unwrap();
    socket.read_to_string(&mut response).await.unwrap();
    let seat: Value = serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap();
    let [process, room, session] = ["processId", "roomId", "sessionId"].map(|key| seat[key].as_str().unwrap());
    format!("{process}/{room}?sessionId={session}")
}

/// Only our hello has to say whether it `wants_state`.
pub async fn join(kind: Kind, port: u16, number: usize, wants_state: bool) -> WebSocketStream<TcpStream> {
    let path = if kind == Kind::Colyseus { reserve_seat(port).await } else { "ws".into() };
    let url = format!("ws://127.0.0.1:{port}/{path}");
    let config = WebSocketConfig::default().read_buffer_size(4096);
    let (mut socket, _) = client_async_with_config(url, connect(port).await, Some(config)).await.unwrap();
    if kind == Kind::Playkernel {
        let hello = json!(["hello", { "guest": format!("{number:020}"), "state": wants_state }]);
        socket.send(Message::text(hello.to_string())).await.unwrap();
        assert!(socket.next().await.unwrap().unwrap().to_text().unwrap().starts_with("[[\"welcome\""));
    } else if kind == Kind::Colyseus {
        assert_eq!(socket.next().await.unwrap().unwrap().into_data()[0], JOIN_ROOM);
        socket.send(Message::binary(vec![JOIN_ROOM])).await.unwrap();
    }
    socket
}

fn intent(kind: Kind, id: u64) -> Message {
    const BODY: &str = r#"{"x":1.5,"y":2.5}"#;
    match kind {
        Kind::Playkernel => Message::text(format!(r#"["intent",{id},"Game.Move",{BODY}]"#)),
        Kind::Ws | Kind::Bun | Kind::Floor => Message::text(BODY),
        Kind::Colyseus => {
            Message::binary([&[ROOM_DATA][..], b"\xa4move\x82\xa1x\xca\x3f\xc0\0\0\xa1y\xca\x40\x20\0\0"].concat())
        }
    }
}

/// Joins `count` clients, which then play until the runtime is dropped.
pub async fn start(server: &Server, count: usize, sends: bool) -> Rc<Totals> {
    let totals = Rc::<Totals>::default();
    let kind = server.kind;
    let port = server.port;
    // One first, so that Colyseus makes one room.
    let first = futures_util::stream::iter([join(kind, port, 0, false).await]);
    let mut sockets = first
        .chain(futures_util::stream::iter(1..count).map(|number| join(kind, port, number, false)).buffer_unordered(100))
        .enumerate();
    while let Some((number, socket)) = sockets.next().await {
        let phase = Duration::from_millis(100).mul_f64(number as f64 / count as f64);
        tokio::task::spawn_local(play(kind, socket, sends.then_some(phase), totals.clone()));
    }
    totals
}

async fn play(kind: Kind, mut socket: WebSocketStream<TcpStream>, phase: Option<Duration>, totals: Rc<Totals>) {
    let mut beat = interval_at(Instant::now() + phase.unwrap_or_default(), Duration::from_millis(100));
    let mut received = 0;
    let mut sent = 0;
    loop {
        let frame = tokio::select! {
            frame = socket.next() => frame.expect("the server closed a client").unwrap(),
            _ = beat.tick(), if phase.is_some() => {
                for _ in 0..totals.burst.get() {
                    sent += 1;
                    totals.sent.update(|all| all + 1);
                    socket.feed(intent(kind, sent)).await.unwrap();
                }
                socket.flush().await.unwrap();
                continue;
            }
        };
        let before = received;
        match (kind, &frame) {
            (Kind::Playkernel, Message::Text(text)) if text.starts_with("[[\"ping\"") => {
                socket.send(Message::text(format!("[\"ack\",{received}]"))).await.unwrap();
            }
            (Kind::Playkernel, Message::Text(text)) => {
                for (_, _, moved) in serde_json::from_str::<Vec<(&str, &str, Moved)>>(text).expect(text) {
                    received += 1;
                    assert_eq!(moved.number, received, "a broadcast was lost or repeated");
                    if fastrand::u8(..16) == 0 {
                        let age = SystemTime::UNIX_EPOCH
                            .elapsed()
                            .unwrap()
                            .saturating_sub(Duration::from_micros(moved.micros));
                        totals.latencies.borrow_mut().push(age.as_secs_f64() * 1e3);
                    }
                }
            }
            (_, Message::Text(_)) => received += 1,
            (_, Message::Binary(bytes)) => received += u64::from(bytes[0] == ROOM_DATA),
            _ => {}
        }
        totals.received.update(|all| all + received - before);
    }
}
