//! A record as JSON for people to read.

use playkernel_data::Value;
use playkernel_data::admin::Record;
use serde_json::{Map, Value as Json, json};

pub fn readable(record: &Record) -> Result<Json, String> {
    let mut parts = Map::new();
    let mut letters = Vec::new();
    for (name, (version, bytes)) in &record.parts {
        parts.insert(name.clone(), json!({ "version": version, "value": to_json(decode(name, bytes)?) }));
    }
    for (kind, bytes) in &record.letters {
        letters.push(json!({ "kind": kind, "value": to_json(decode(kind, bytes)?) }));
    }
    Ok(json!({ "parts": parts, "letters": letters }))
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
