//! Gives arbitrary bytes to the parser that `FUZZ` names. Any panic fails the run, even one that a server would catch.
#![no_main]

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;
use std::time::Duration;

use playkernel::{SessionId, name};
// The stored format's files name these at their crate's root.
use playkernel_data::{DataError, LoadError, StoreError};
use playkernel_state::{Mirror, Replicate};
use serde::{Deserialize, Serialize};

// The parsers are private to their crates, so their files are compiled in here.
macro_rules! borrow {
    ($($module:ident $path:literal)*) => {$(
        #[allow(dead_code, reason = "only the reading is fuzzed")]
        #[path = $path]
        mod $module;
    )*};
}
borrow! {
    encoding "../../services/bridge/src/encoding/mod.rs"
    protocol "../../services/bridge/src/protocol.rs"
    walk "../../services/bridge/src/walk.rs"
    packet "../../services/cluster/src/packet.rs"
    codec "../../services/data/src/codec/mod.rs"
    format "../../services/data/src/format.rs"
    batch "../../services/data/src/batch.rs"
}

/// Something of each shape that games use.
#[derive(Debug, Serialize, Deserialize)]
enum Body {
    Unit,
    Id(SessionId),
    Move { x: f32, y: Option<i64> },
    Wide(u128, i128),
    Bag(BTreeMap<String, Vec<Body>>),
}

fn names(bytes: &[u8]) {
    let Ok(text) = str::from_utf8(bytes) else { return };
    let is_plain = |it: char| it != '*' && !it.is_whitespace() && !it.is_control();
    let is_valid =
        text.len() <= name::MAX_BYTES && text.split('.').all(|it| !it.is_empty() && it.chars().all(is_plain));
    // It also refuses some invisible characters that are neither.
    assert!(name::check(text).is_ok() == is_valid || (is_valid && !text.is_ascii()));
    let mut patterns = name::Patterns::default();
    if patterns.insert(text).is_ok() {
        assert!(patterns.matches(&text.replace('*', "Any.Name")));
    }
    assert!(name::families(text).all(|stem| text.starts_with(stem)));
    if let Ok(id) = text.parse::<SessionId>() {
        assert_eq!(id.to_string().parse(), Ok(id));
    }
}

fn frames(bytes: &[u8]) {
    for format in encoding::Format::ALL {
        if let Some(intent) = format.split_intent(bytes) {
            read_body(format, intent.body);
        }
        if let Ok(protocol::Incoming::Intent(..)) = format.read(bytes)
            && let Some(body) = format.items(bytes).unwrap_or_default().last()
        {
            read_body(format, body);
        }
    }
}

fn read_body(format: encoding::Format, body: &[u8]) {
    _ = format.read::<serde_json::Value>(body);
    if let Ok(body) = format.read::<Body>(body) {
        _ = walk::check_finite(&body);
    }
}

fn envelopes(bytes: &[u8]) {
    let read = packet::Packet::read(bytes);
    if let Ok(packet) = &read {
        assert_eq!(packet::Packet::read(&packet.write()), read);
    }
    let mut body = read.as_ref().map_or(bytes, |packet| &packet.body);
    while let Some((_, payload)) = packet::pop_fact(&mut body) {
        _ = packet::decode::<Body>(payload);
        _ = packet::decode::<rmpv::Value>(payload);
    }
}

fn records(bytes: &[u8]) {
    let parts = format::unpack(bytes).unwrap_or_default();
    for part in parts.values().map(|part| &part.bytes[..]).chain([bytes]) {
        _ = codec::load::<Body>(part, codec::Rounding::Refused);
        _ = codec::to_tree(part);
    }
    // What a file of unsaved profiles holds.
    if let Ok(mut batch) = rmp_serde::from_slice::<batch::Batch>(bytes)
        && batch.restore()
    {
        let mut lost = BTreeSet::from_iter(batch.rows.first().map(|row| row.player.clone()));
        batch.discard(&mut lost, batch::Links::Trades);
        assert!(batch.restore());
    }
}

/// The type that the first run of the state's vectors has.
#[derive(Replicate)]
#[replicate("Walker")]
struct Walker {
    #[step(0.01)]
    x: f32,
    #[angle(steps = 360, degrees)]
    heading: f32,
    health: i32,
    #[player]
    player: Option<playkernel::PlayerId>,
    #[owner]
    bag: Vec<u32>,
}

/// The input is a run of frames, since each rests on the last.
fn state(bytes: &[u8]) {
    const SEPARATOR: &[u8] = b"\nframe\n";

    let mut mirror = Mirror::default();
    let mut now = Duration::ZERO;
    let mut rest = bytes;
    while !rest.is_empty() {
        let length = rest.windows(SEPARATOR.len()).position(|window| window == SEPARATOR).unwrap_or(rest.len());
        if mirror.apply(&rest[..length], now).is_err() {
            break;
        }
        now += Duration::from_millis(50);
        rest = rest.get(length + SEPARATOR.len()..).unwrap_or_default();
    }
    _ = mirror.all::<Walker>();
    _ = mirror.smooth::<Walker>(now);
}

static PARSER: LazyLock<fn(&[u8])> = LazyLock::new(|| match std::env::var("FUZZ").as_deref() {
    Ok("names") => names,
    Ok("frames") => frames,
    Ok("envelopes") => envelopes,
    Ok("records") => records,
    Ok("state") => state,
    _ => panic!("set FUZZ to names, frames, envelopes, records or state"),
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let most = allocation_counter::measure(|| PARSER(bytes)).bytes_max;
    assert!(most < 16 << 20, "{} bytes took {most} of memory", bytes.len());
});
