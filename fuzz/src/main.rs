//! Gives arbitrary bytes to the parser that `FUZZ` names. Any panic fails the run, even one that a server would catch.
//!
//! A parser whose input no fuzzer would guess begins from good samples, which are written to the folder `SAMPLES`.
#![no_main]

mod key_sets;
mod matchmaking;
mod names;
mod recordings;
mod routes;
mod state;
mod stored;
mod wire;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::LazyLock;

use playkernel::SessionId;
// The stored format's files name these at their crate's root.
use playkernel_data::{DataError, LoadError, StoreError};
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
    keys "../../services/bridge/src/jwt/keys.rs"
    masking "../../services/bridge/src/http/masking.rs"
    packet "../../services/cluster/src/packet.rs"
    codec "../../services/data/src/codec/mod.rs"
    format "../../services/data/src/format.rs"
    batch "../../services/data/src/batch.rs"
    entry "../../services/data/src/entry.rs"
    row_data "../../services/data/src/row_data.rs"
    row_id "../../services/data/src/row_id.rs"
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

/// What stands between the frames of an input that has several.
const SEPARATOR: &[u8] = b"\nframe\n";

fn frames(mut rest: &[u8]) -> Vec<&[u8]> {
    let mut frames = Vec::new();
    while !rest.is_empty() {
        let length = rest.windows(SEPARATOR.len()).position(|window| window == SEPARATOR).unwrap_or(rest.len());
        frames.push(&rest[..length]);
        rest = rest.get(length + SEPARATOR.len()..).unwrap_or_default();
    }
    frames
}

#[derive(Clone, Copy)]
struct Parser {
    name: &'static str,
    parse: fn(&[u8]),
    samples: fn() -> Vec<Vec<u8>>,
}

const PARSERS: [Parser; 10] = [
    Parser { name: "names", parse: names::parse, samples: Vec::new },
    Parser { name: "frames", parse: wire::frames, samples: Vec::new },
    Parser { name: "envelopes", parse: wire::envelopes, samples: Vec::new },
    Parser { name: "records", parse: stored::row, samples: stored::sample_rows },
    Parser { name: "unsaved", parse: stored::unsaved, samples: stored::sample_files },
    Parser { name: "state", parse: state::parse, samples: Vec::new },
    Parser { name: "recordings", parse: recordings::parse, samples: recordings::samples },
    Parser { name: "matchmaking", parse: matchmaking::parse, samples: matchmaking::samples },
    Parser { name: "keys", parse: key_sets::parse, samples: key_sets::samples },
    Parser { name: "routes", parse: routes::parse, samples: routes::samples },
];

static PARSER: LazyLock<Parser> = LazyLock::new(|| {
    let wanted = std::env::var("FUZZ").unwrap_or_default();
    let parser = PARSERS.into_iter().find(|parser| parser.name == wanted);
    parser.unwrap_or_else(|| panic!("set FUZZ to one of {:?}", PARSERS.map(|parser| parser.name)))
});

fn write_samples() {
    let Some(folder) = std::env::var_os("SAMPLES").map(PathBuf::from) else { return };
    for (number, sample) in (PARSER.samples)().iter().enumerate() {
        std::fs::write(folder.join(format!("sample-{number}")), sample).unwrap();
    }
}

libfuzzer_sys::fuzz_target!(init: write_samples(), |bytes: &[u8]| {
    let most = allocation_counter::measure(|| (PARSER.parse)(bytes)).bytes_max;
    assert!(most < 16 << 20, "{} bytes took {most} of memory", bytes.len());
});
