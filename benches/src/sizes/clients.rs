//! The two clients against a real server, and the server's cost for each way of addressing a fact.

use std::num::NonZeroUsize;
use std::path::Path;
use std::process::Command as Process;
use std::sync::mpsc::channel;
use std::time::{Duration, Instant};

use playkernel::Handle;
use playkernel::prelude::*;
use playkernel_bridge::BridgeSettings;
use playkernel_bridge::client::{Client, Login};
use playkernel_bridge::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Timed, sweeps};
use crate::{Trial, must, run_local, timed};

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Unit {
    id: u32,
    x: f32,
}

#[derive(Debug, Serialize, Deserialize, Topic)]
#[topic("Game.World.Moved")]
struct Moved(#[scope] Option<ScopeId>, Vec<Unit>);

#[derive(Debug, Serialize, Topic)]
#[topic("Game.Hand")]
struct Hand(SessionId, [u8; 5]);

/// Asks for so many facts of so many units each.
#[derive(Debug, Serialize, Deserialize, Command)]
#[command("Game.Flood")]
struct Flood(usize, usize);

struct Game;
impl Service for Game {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.subscribe(|cx, flood: &Intent<Flood>| {
            let moved = Moved(None, vec![Unit { id: 1234, x: 56.5 }; flood.body.1]);
            for _ in 0..flood.body.0 {
                cx.publish_remote(&moved);
            }
        });
        Ok(())
    }
}

struct Server(String, Handle);

impl Server {
    fn start() -> Self {
        let (booted, server) = channel();
        std::thread::spawn(move || {
            let max_backlog_bytes = NonZeroUsize::new(64 << 20).unwrap();
            let settings =
                BridgeSettings { address: ([127, 0, 0, 1], 0).into(), max_backlog_bytes, ..Default::default() };
            let bridge =
                Bridge::default().guests().forward_public::<Moved>().forward_to(|hand: &Hand| hand.0).intent::<Flood>();
            let mut kernel = Kernel::builder().section(settings).service(bridge).service(Game).boot().unwrap();
            booted
                .send(Self(format!("ws://{}/ws", kernel.service().and_then(Bridge::address).unwrap()), kernel.handle()))
                .unwrap();
            allocation_counter::opt_out(|| kernel.run().unwrap());
        });
        server.recv().unwrap()
    }

    async fn client(&self, number: usize) -> Client {
        Client::connect(&self.0, Login::guest(format!("{number:020}"))).await.unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.1.request_shutdown();
    }
}

/// About 8 MB, from the first byte's asking to the last fact as its type.
fn facts_in(units: usize) -> usize {
    8_000_000 / (40 + 21 * units)
}

fn rust(units: usize) -> Timed {
    let server = Server::start();
    let count = facts_in(units);
    run_local(async {
        let mut client = server.client(0).await;
        let began = Instant::now();
        client.send(&Flood(count, units)).await.unwrap();
        for _ in 0..count {
            assert_eq!(client.next().await.unwrap().fact::<Moved>().unwrap().unwrap().1.len(), units);
        }
        (began.elapsed(), count * units)
    })
}

fn typescript(units: usize, mode: &str) -> Timed {
    let server = Server::start();
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../clients/typescript");
    if !folder.join("dist").exists() {
        must(Process::new("npm").arg("ci").current_dir(&folder));
    }
    let words =
        ["test/flood.mjs".into(), server.0.clone(), mode.into(), facts_in(units).to_string(), units.to_string()];
    let output = Process::new("node").args(words).current_dir(folder).output().unwrap();
    let millis: f64 = String::from_utf8_lossy(&output.stdout).trim().parse().unwrap_or_else(|_| panic!("{output:?}"));
    (Duration::from_secs_f64(millis / 1e3), facts_in(units) * units)
}

/// The kernel's time to address ten facts to each client. The sockets' own time is in the `bridge` group.
fn addressed(clients: usize, send: fn(&mut Cx<Game>, &[(ScopeId, SessionId)])) -> Timed {
    let server = Server::start();
    let (measured, time) = channel();
    run_local(async {
        let joining =
            futures_util::StreamExt::buffered(futures_util::stream::iter((0..clients).map(|n| server.client(n))), 100);
        let _joined: Vec<_> = futures_util::StreamExt::collect(joining).await;
        let measure = move |cx: &mut Cx<Game>| {
            let sessions: Vec<_> = cx.sessions().ids().collect();
            let mut seats = Vec::new();
            for party in sessions.chunks(10) {
                let scope = cx.create_scope().unwrap();
                for &session in party {
                    cx.scopes().join(scope, session).unwrap();
                    seats.push((scope, session));
                }
            }
            measured.send(timed(|| send(cx, &seats))).unwrap();
        };
        server.1.with(measure).unwrap();
        (time.recv().unwrap(), clients * 10)
    })
}

pub fn trials() -> Vec<Trial> {
    sweeps! {
        "bridge: a fact to one of so many clients" [10, 400, 4_000] |size| addressed(size, |cx, seats| {
            for _ in 0..10 {
                for &(_, session) in seats {
                    cx.publish_remote(&Hand(session, [1, 2, 3, 4, 5]));
                }
            }
        });
        "bridge: to parties of ten, for each member" [10, 400, 4_000] |size| addressed(size, |cx, seats| {
            for &(scope, _) in seats {
                cx.publish_remote(&Moved(Some(scope), vec![Unit { id: 1234, x: 56.5 }]));
            }
        });
        "Rust client: a unit, in facts of so many" [1, 100, 1_000] rust;
        "TypeScript client: likewise" [1, 100, 1_000] |units| typescript(units, "client");
        "TypeScript floor: ws and JSON.parse" [1, 100, 1_000] |units| typescript(units, "bare");
    }
}
