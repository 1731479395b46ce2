//! Recordings, replayed by a small game. Each input is tried as a file, and as the records within a sound block.

use std::io::Write;
use std::net::{SocketAddr, TcpStream};
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use playkernel::KernelBuilder;
use playkernel::prelude::*;
use playkernel_bridge::BridgeSettings;
use playkernel_bridge::prelude::*;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::routes::Shop;

/// How a file begins, up to its first block.
const START: &[u8] = b"playkernel recording\n\x01";
const TICK: Duration = Duration::from_millis(20);

static FOLDER: LazyLock<TempDir> = LazyLock::new(|| TempDir::new().unwrap());

#[derive(Debug, Serialize, Deserialize, Command)]
#[command("Game.Step")]
struct Step(i16, String);

#[derive(Debug, Serialize, Topic)]
#[topic("Game.Moved")]
struct Moved(i64);

struct Walk(i64);

impl Service for Walk {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.0 = cx.recorded("start", || 7_i16)?.into();
        cx.on(|walk, io, step: &Intent<Step>| {
            walk.0 += i64::from(step.body.0);
            io.out.post(Moved(walk.0));
        });
        cx.every(Duration::from_millis(30), |cx, _| cx.publish(&Moved(0)));
        Ok(())
    }
}

fn game() -> KernelBuilder {
    let settings = BridgeSettings { address: ([127, 0, 0, 1], 0).into(), ..BridgeSettings::default() };
    let bridge = Bridge::default().guests().intent::<Step>();
    Kernel::builder().section(settings).service(bridge).service(Shop::default()).service(Walk(0))
}

fn path() -> PathBuf {
    FOLDER.path().join("recording")
}

fn replay(file: &[u8]) -> ServiceResult {
    std::fs::write(path(), file).unwrap();
    Ok(game().replay(path())?.finish()?.check()?)
}

fn in_a_block(records: &[u8]) -> Vec<u8> {
    let block = miniz_oxide::deflate::compress_to_vec_zlib(records, 0);
    let length = block.len() as u32;
    [START, &length.to_le_bytes(), &(!length).to_le_bytes(), &block].concat()
}

pub fn parse(bytes: &[u8]) {
    if bytes.starts_with(START) {
        _ = replay(bytes);
    } else {
        _ = replay(&in_a_block(bytes));
    }
}

/// A player joins and takes a step, and a route is called.
fn visit(address: SocketAddr) {
    let (mut socket, _) = tungstenite::connect(format!("ws://{address}/ws")).unwrap();
    socket.send(r#"["hello",{"guest":"the-secret-of-a-guest"}]"#.into()).unwrap();
    socket.read().unwrap();
    socket.send(r#"["intent",1,"Game.Step",[3,"north"]]"#.into()).unwrap();
    socket.send(r#"["intent",2,"Game.Unknown",null]"#.into()).unwrap();
    while !socket.read().unwrap().to_string().contains("refused") {}

    let mut http = TcpStream::connect(address).unwrap();
    let head = "POST /gifts/red?gems=5 HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Length: 6";
    write!(http, "{head}\r\n\r\n\"Unit\"").unwrap();
    assert!(std::io::read_to_string(http).unwrap().starts_with("HTTP/1.1 200"));
}

fn record() {
    let mut kernel = game().record(path()).boot().unwrap();
    let address = kernel.service().and_then(Bridge::address).unwrap();
    let visitor = std::thread::spawn(move || visit(address));
    while !visitor.is_finished() {
        std::thread::sleep(TICK);
        kernel.tick(kernel.now() + TICK);
    }
    visitor.join().unwrap();
    assert_eq!(kernel.service::<Walk>().unwrap().0, 10);
    kernel.shutdown().unwrap();
}

pub fn samples() -> Vec<Vec<u8>> {
    record();
    let file = std::fs::read(path()).unwrap();
    let mut records = Vec::new();
    let mut rest = file.strip_prefix(START).unwrap();
    while let Some((length, _)) = rest.split_first_chunk() {
        let (block, after) = rest[8..].split_at(u32::from_le_bytes(*length) as usize);
        records.extend(miniz_oxide::inflate::decompress_to_vec_zlib(block).unwrap());
        rest = after;
    }
    replay(&in_a_block(&records)).expect("the sample replays");
    vec![file, records]
}
