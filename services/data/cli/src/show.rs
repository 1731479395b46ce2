//! A player or a record as JSON for people to read.

use playkernel_data::Value;
use playkernel_data::admin::{Export, Link, Score, StoredBan};
use serde_json::{Map, Value as Json, json};

use crate::export::Contents;

pub fn readable(contents: &Contents) -> Result<Json, String> {
    match contents {
        Contents::Player(export) => player(export),
        Contents::Record { kind, record, .. } => versioned(kind, record.version, &record.bytes),
    }
}

fn player(export: &Export) -> Result<Json, String> {
    let mut parts = Map::new();
    let mut letters = Vec::new();
    for (name, (version, bytes)) in &export.profile.parts {
        parts.insert(name.clone(), versioned(name, *version, bytes)?);
    }
    for (kind, bytes) in &export.profile.letters {
        letters.push(json!({ "kind": kind, "value": to_json(decode(kind, bytes)?) }));
    }
    Ok(json!({
        "player": export.player,
        "parts": parts,
        "letters": letters,
        "scores": Vec::from_iter(export.scores.iter().map(score)),
        "ban": export.ban.as_ref().map(ban),
        "links": Vec::from_iter(export.links.iter().map(link)),
    }))
}

fn versioned(name: &str, version: u32, bytes: &[u8]) -> Result<Json, String> {
    Ok(json!({ "version": version, "value": to_json(decode(name, bytes)?) }))
}

fn score(score: &Score) -> Json {
    json!({ "board": score.board, "points": score.points, "at": score.at.to_string(), "label": score.label })
}

pub fn ban(ban: &StoredBan) -> Json {
    json!({ "reason": ban.reason, "at": ban.at.to_string(), "until": ban.until.map(|until| until.to_string()) })
}

fn link(link: &Link) -> Json {
    json!({ "account": link.account, "at": link.at.to_string() })
}

pub fn decode(name: &str, mut bytes: &[u8]) -> Result<Value, String> {
    let value = rmpv::decode::read_value(&mut bytes).map_err(|error| format!("{name:?} is damaged: {error}"))?;
    if bytes.is_empty() { Ok(value) } else { Err(format!("{name:?} is damaged: it has bytes left over")) }
}

/// What JSON cannot hold becomes text.
fn to_json(value: Value) -> Json {
    let key = |key: Value| key.as_str().map_or_else(|| key.to_string(), str::to_owned);
    match value {
        Value::Array(items) => items.into_iter().map(to_json).collect(),
        Value::Map(entries) => entries.into_iter().map(|(name, value)| (key(name), to_json(value))).collect(),
        Value::F32(_) | Value::F64(_) if value.as_f64().is_some_and(|number| !number.is_finite()) => {
            value.to_string().into()
        }
        other => json!(other),
    }
}
