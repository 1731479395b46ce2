//! The export file: JSON around the stored bytes, since JSON itself cannot hold NaN, bytes or composite keys.

use std::collections::BTreeMap;
use std::path::Path;

use playkernel::files::read_text;
use playkernel::{PlayerId, ServiceResult};
use playkernel_data::admin::{Export, Link, Record, Score, StoredBan, StoredRecord};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::show::decode;

const FORMAT: u32 = 2;

/// What a file holds.
pub enum Contents {
    Player(Export),
    Record { kind: String, key: String, record: StoredRecord },
}

/// It is read first, so that a newer file is refused for its format and not for some field.
#[derive(Deserialize)]
struct Heading {
    format: u32,
    /// Only a record has one.
    key: Option<IgnoredAny>,
}

/// Format 1 ends with the letters.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct PlayerFile {
    format: u32,
    player: PlayerId,
    parts: BTreeMap<String, Part>,
    letters: Vec<Letter>,
    #[serde(default)]
    scores: Vec<Score>,
    ban: Option<StoredBan>,
    #[serde(default)]
    links: Vec<Link>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct RecordFile {
    format: u32,
    record: String,
    key: String,
    version: u32,
    #[serde(with = "hex")]
    msgpack: Vec<u8>,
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

pub fn write(contents: Contents) -> serde_json::Result<String> {
    match contents {
        Contents::Player(Export { player, profile, scores, ban, links, .. }) => {
            let parts = profile.parts.into_iter().map(|(name, (version, msgpack))| (name, Part { version, msgpack }));
            let parts = parts.collect();
            let letters = profile.letters.into_iter().map(|(kind, msgpack)| Letter { kind, msgpack }).collect();
            serde_json::to_string_pretty(&PlayerFile { format: FORMAT, player, parts, letters, scores, ban, links })
        }
        Contents::Record { kind, key, record: StoredRecord { version, bytes } } => {
            serde_json::to_string_pretty(&RecordFile { format: FORMAT, record: kind, key, version, msgpack: bytes })
        }
    }
}

pub fn read(path: &Path) -> ServiceResult<Contents> {
    let contents = parse(&read_text(path)?);
    Ok(contents.map_err(|cause| format!("{}: {cause}; import takes what `export` printed", path.display()))?)
}

fn parse(text: &str) -> ServiceResult<Contents> {
    let Heading { format, key } = serde_json::from_str(text)?;
    if !(1..=FORMAT).contains(&format) {
        return Err(format!("it has format {format}, and this release knows only up to {FORMAT}").into());
    }
    if key.is_some() {
        let RecordFile { record: kind, key, version, msgpack, .. } = serde_json::from_str(text)?;
        check(&kind, version, &msgpack)?;
        return Ok(Contents::Record { kind, key, record: StoredRecord { version, bytes: msgpack } });
    }
    let file: PlayerFile = serde_json::from_str(text)?;
    let mut profile = Record::default();
    for (name, Part { version, msgpack }) in file.parts {
        check(&name, version, &msgpack)?;
        profile.parts.insert(name, (version, msgpack));
    }
    for Letter { kind, msgpack } in file.letters {
        decode(&kind, &msgpack)?;
        profile.letters.push((kind, msgpack));
    }
    let mut export = Export::new(file.player, profile);
    export.scores = file.scores;
    export.ban = file.ban;
    export.links = file.links;
    Ok(Contents::Player(export))
}

/// Refuses what no server could load.
fn check(name: &str, version: u32, bytes: &[u8]) -> Result<(), String> {
    if version == 0 {
        return Err(format!("{name:?} has version 0, and the first is 1"));
    }
    decode(name, bytes).and(Ok(()))
}
