//! A server on a thread of its own, and raw sockets to it.

use std::sync::mpsc;
use std::thread::JoinHandle;
pub use std::time::Duration;

pub use futures_util::{SinkExt, StreamExt};
use playkernel::ext::Infrastructure;
pub use playkernel::prelude::*;
use playkernel::{Handle, KernelBuilder};
pub use playkernel_bridge::client::{Client, ClientError, Login, Notice};
pub use playkernel_bridge::prelude::*;
pub use playkernel_bridge::{BridgeSettings, Format};
pub use serde::{Deserialize, Serialize};
pub use serde_json::{Value, json};
pub use tokio_tungstenite::tungstenite::Message;

pub const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Debug, PartialEq, Serialize, Deserialize, Topic)]
#[topic("Game.News")]
pub struct News(pub u32);

#[derive(Debug, Serialize, Topic)]
#[topic("Game.Hand")]
pub struct Hand(pub SessionId);

#[derive(Debug, Serialize, Topic)]
#[topic("Game.Score")]
pub struct Score {
    #[scope]
    #[serde(skip)]
    pub scope: Option<ScopeId>,
    pub team: &'static str,
    pub points: Option<u32>,
}

#[derive(Debug, Serialize, Deserialize, Command)]
#[command("Chat.Say", per_second = 100_000, validate = Self::check)]
pub struct Say(pub u32);

impl Say {
    fn check(&self) -> Result<(), &'static str> {
        if self.0 == 13 { Err("unlucky") } else { Ok(()) }
    }
}

#[derive(Debug, Serialize, Deserialize, Query)]
#[query("Math.Double", answer = u32, per_second = 2)]
pub struct Double(pub u32);

/// Notes comings, goings and complaints. `Say` comes back to everyone as `News`.
#[derive(Default)]
pub struct Game(pub Vec<String>);

impl Service for Game {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.on(|game, _, start: &SessionStart| game.0.push(format!("+{}", start.player)));
        cx.on(|game, _, end: &SessionEnd| game.0.push(format!("-{}:{:?}", end.player, end.reason)));
        cx.on_named("Net.*", |game, _, event| game.0.push(event.topic().to_owned()))?;
        cx.on(|_, io, say: &Intent<Say>| io.out.post_remote(News(say.body.0)));
        cx.on_query(|_, _, asked: &Intent<Double>| Ok(asked.body.0 * 2));
        Ok(())
    }
}

/// Any token is its own player.
pub fn bridge() -> Bridge {
    offering(Bridge::default().check(async |token| Ok(token.into())))
}

pub fn offering(bridge: Bridge) -> Bridge {
    let keep = |score: &Score| {
        if score.points.is_some() { Keep::Latest(score.team.into()) } else { Keep::Forget(score.team.into()) }
    };
    let bridge = bridge.forward::<News>().forward_to(|hand: &Hand| hand.0).retain(keep).forward_named("World.*");
    bridge.intent::<Say>().query::<Double>().page("/", "<p>hello")
}

pub fn settings() -> BridgeSettings {
    BridgeSettings { address: ([127, 0, 0, 1], 0).into(), ..BridgeSettings::default() }
}

/// A test kernel with this bridge in memory, and no game. A test adds handlers through its probe.
pub fn in_memory(bridge: Bridge) -> TestKernel {
    TestKernel::of(bridge.in_memory()).unwrap()
}

/// A service whose `start` is a function.
pub struct Starts<const N: u8>(pub fn(&mut Cx<Starts<N>>));

impl<const N: u8> Service for Starts<N> {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        let start = cx.0;
        start(cx);
        Ok(())
    }
}

pub struct Server {
    pub port: u16,
    handle: Handle,
    thread: Option<JoinHandle<()>>,
}

impl Server {
    pub fn start() -> Self {
        Self::with(settings())
    }

    pub fn with(settings: BridgeSettings) -> Self {
        Self::custom(settings, |builder| builder.service(bridge()))
    }

    pub fn custom(settings: BridgeSettings, add: impl FnOnce(KernelBuilder) -> KernelBuilder + Send + 'static) -> Self {
        let (booted, wait) = mpsc::channel();
        let thread = std::thread::spawn(move || {
            let mut kernel = add(Kernel::builder().section(settings).service(Game::default())).boot().unwrap();
            booted.send((kernel.service::<Bridge>().unwrap().address().unwrap().port(), kernel.handle())).unwrap();
            kernel.run().unwrap();
        });
        let (port, handle) = wait.recv().unwrap();
        Self { port, handle, thread: Some(thread) }
    }

    pub fn act<R: Send + 'static>(&self, work: impl FnOnce(&mut Cx<Game>) -> R + Send + 'static) -> R {
        let (done, wait) = mpsc::channel();
        self.handle.with(move |cx| _ = done.send(work(cx))).unwrap();
        wait.recv_timeout(PATIENCE).unwrap()
    }

    /// Waits until the game has noted something that holds `part`, and gives all its notes.
    pub async fn noted(&self, part: &str) -> String {
        let poll = async {
            loop {
                match self.act(|cx| cx.0.join(" ")) {
                    notes if notes.contains(part) => return notes,
                    _ => tokio::time::sleep(Duration::from_millis(10)).await,
                }
            }
        };
        tokio::time::timeout(PATIENCE, poll).await.unwrap_or_else(|_| panic!("{part} was never noted"))
    }

    /// Waits until the limit has been hit, and gives how often.
    pub async fn turned_away(&self, limit: &str) -> u64 {
        let monitor = self.act(|cx| cx.monitor());
        let poll = async {
            while monitor.turned_away(limit) == Some(0) {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        };
        tokio::time::timeout(PATIENCE, poll).await.unwrap_or_else(|_| panic!("{limit} was never hit"));
        monitor.turned_away(limit).unwrap()
    }

    pub async fn client(&self, player: &str) -> Client {
        Client::connect(url(self.port), Login::token(player)).await.unwrap()
    }

    /// A socket that has said `hello`.
    pub async fn raw(&self, hello: Value) -> Raw {
        Raw::hello(self.port, hello).await
    }

    pub async fn welcomed(&self, player: &str) -> Raw {
        let mut raw = self.raw(json!({ "token": player })).await;
        assert_eq!(raw.next().await[0], "welcome");
        raw
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.handle.request_shutdown();
        if let Some(thread) = self.thread.take() {
            _ = thread.join();
        }
    }
}

pub fn url(port: u16) -> String {
    format!("ws://127.0.0.1:{port}/ws")
}

pub fn session_of(client: &Client) -> SessionId {
    client.session().parse().unwrap()
}

/// The next facts, as their payloads joined by spaces.
pub async fn facts(client: &mut Client, count: usize) -> String {
    let mut payloads = Vec::new();
    for _ in 0..count {
        let Notice::Fact { payload, .. } = tokio::time::timeout(PATIENCE, client.next()).await.unwrap().unwrap() else {
            panic!("not a fact")
        };
        let payload: Value = payload.read().unwrap();
        payloads.push(
            payload
                .get("team")
                .map_or(payload.to_string(), |team| format!("{}{}", team.as_str().unwrap(), payload["points"])),
        );
    }
    payloads.join(" ")
}

pub struct Raw(
    pub tokio_tungstenite::WebSocketStream<tokio_tungstenite::MaybeTlsStream<tokio::net::TcpStream>>,
    Vec<Value>,
);

impl Raw {
    pub async fn hello(port: u16, hello: Value) -> Self {
        let mut raw = Self(tokio_tungstenite::connect_async(url(port)).await.unwrap().0, Vec::new());
        raw.send(json!(["hello", hello])).await;
        raw
    }

    pub async fn send(&mut self, message: Value) {
        self.0.send(Message::text(message.to_string())).await.unwrap();
    }

    pub async fn frame(&mut self) -> Vec<Value> {
        loop {
            let frame = tokio::time::timeout(PATIENCE, self.0.next()).await.unwrap().unwrap().unwrap();
            let messages: Vec<Value> = serde_json::from_slice(&frame.into_data()).unwrap();
            if messages[0][0] != "ping" {
                return messages;
            }
        }
    }

    /// The next message other than a ping.
    pub async fn next(&mut self) -> Value {
        if self.1.is_empty() {
            self.1 = self.frame().await;
        }
        self.1.remove(0)
    }
}
