//! The export file: JSON around the stored bytes, since JSON itself cannot hold NaN, bytes or composite keys.

use std::collections::BTreeMap;
use std::path::Path;

use playkernel::ServiceResult;
use playkernel::files::read_text;
use playkernel_data::admin::Record;
use serde::{Deserialize, Serialize};

use crate::show::decode;

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Export {
    format: u32,
    player: String,
    parts: BTreeMap<String, Part>,
    letters: Vec<Letter>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Part {
    version: u32,
    #[serde(with = "hex")]
    msgpack: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Letter {
    kind: String,
    #[serde(with = "hex")]
    msgpack: Vec<u8>,
}

pub fn write(player: &str, record: Record) -> serde_json::Result<String> {
    let parts = record.parts.into_iter().map(|(name, (version, msgpack))| (name, Part { version, msgpack })).collect();
    let letters = record.letters.into_iter().map(|(kind, msgpack)| Letter { kind, msgpack }).collect();
    serde_json::to_string_pretty(&Export { format: FORMAT, player: player.to_owned(), parts, letters })
}

pub fn read(path: &Path) -> ServiceResult<(String, Record)> {
    let wrong = |cause: String| format!("{}: {cause}; import takes what `export` printed", path.display());
    let export: Export = serde_json::from_str(&read_text(path)?).map_err(|error| wrong(error.to_string()))?;
    if export.format != FORMAT {
        return Err(
            wrong(format!("it has format {}, and this release knows only format {FORMAT}", export.format)).into()
        );
    }
    let parts = export.parts.into_iter().map(|(name, part)| (name, (part.version, part.msgpack))).collect();
    let record =
        Record { parts, letters: export.letters.into_iter().map(|letter| (letter.kind, letter.msgpack)).collect() };
    let parts = record.parts.iter().map(|(name, (_, bytes))| (name, bytes));
    for (name, bytes) in parts.chain(record.letters.iter().map(|(kind, bytes)| (kind, bytes))) {
        decode(name, bytes).map_err(wrong)?;
    }
    Ok((export.player, record))
}
