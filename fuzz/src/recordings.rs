//! Recordings, replayed by a small game. Each input is tried as a file, and as the records within a sound block.

use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use playkernel::KernelBuilder;
use playkernel::prelude::*;
use playkernel_bridge::http::Call;
use playkernel_bridge::prelude::*;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::routes::Shop;

/// How a file begins, up to its first block.
const START: &[u8] = b"playkernel recording\n\x01";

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
    Kernel::builder().service(Bridge::default().intent::<Step>().in_memory()).service(Shop::default()).service(Walk(0))
}

fn path() -> PathBuf {
    FOLDER.path().join("recording")
}

/// Says whether it went as recorded.
fn replay(file: &[u8]) -> bool {
    std::fs::write(path(), file).unwrap();
    game().replay(path()).and_then(|mut replay| replay.finish()).is_ok_and(|summary| summary.check().is_ok())
}

fn in_a_block(records: &[u8]) -> Vec<u8> {
    let block = miniz_oxide::deflate::compress_to_vec_zlib(records, 0);
    let length = block.len() as u32;
    [START, &length.to_le_bytes(), &(!length).to_le_bytes(), &block].concat()
}

pub fn parse(bytes: &[u8]) {
    if bytes.starts_with(START) {
        replay(bytes);
    } else {
        replay(&in_a_block(bytes));
    }
}

pub fn samples() -> Vec<Vec<u8>> {
    let mut game = TestKernel::boot(game().record(path())).unwrap();
    let red = game.join("red").unwrap();
    game.intend(red, Step(3, "north".into())).unwrap();
    game.call(Call::new("POST /gifts/red?gems=5").body("\"Unit\"")).unwrap();
    game.advance(Duration::from_millis(50));
    game.cut(red).unwrap();
    game.resume(red).unwrap();
    game.leave(red).unwrap();
    game.finish().unwrap();

    let file = std::fs::read(path()).unwrap();
    let mut records = Vec::new();
    let mut rest = file.strip_prefix(START).unwrap();
    while let Some((length, _)) = rest.split_first_chunk() {
        let (block, after) = rest[8..].split_at(u32::from_le_bytes(*length) as usize);
        records.extend(miniz_oxide::inflate::decompress_to_vec_zlib(block).unwrap());
        rest = after;
    }
    assert!(replay(&in_a_block(&records)), "the sample does not replay");
    vec![file, records]
}
