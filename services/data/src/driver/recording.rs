//! How the driver's replies are recorded and read back, and how a replay checks its saves.

use std::fmt;

use playkernel::ext::{Infrastructure, catch};
use playkernel::prelude::*;
use playkernel::replay::{Reader, Writer};

use super::reply::{Arrival, Reply};
use super::state::DataDriver;
use crate::Value;
use crate::batch::Batch;
use crate::format::{Parts, unpack};
use crate::part::Kind;
use crate::profile::Contents;
use crate::row_id::{Shown, is_record};
use crate::unordered::unordered_digest;

/// A part, a record or a letter on its way to the database.
#[derive(serde::Serialize)]
struct Save {
    of: String,
    part: String,
    digest: u64,
    /// Only to show what a replay that has gone astray would store.
    #[serde(skip)]
    bytes: Vec<u8>,
}

impl Save {
    fn new(of: String, part: String, bytes: Vec<u8>) -> Self {
        Self { of, part, digest: unordered_digest(&bytes), bytes }
    }
}

impl fmt::Debug for Save {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown = f.debug_struct("Save");
        shown.field("of", &self.of).field("part", &self.part);
        if let Ok(value) = rmp_serde::from_slice::<Value>(&self.bytes) {
            shown.field("value", &format_args!("{value}"));
        }
        shown.finish()
    }
}

/// Makes a replay go astray if it would store anything else than the live server did.
pub(super) fn check_saves(cx: &Cx<DataDriver>, batch: &Batch) {
    cx.check_in_replays("Data.Save", || saves_in(batch));
}

fn saves_in(batch: &Batch) -> Vec<Save> {
    let mut rows: Vec<_> = batch.rows.iter().collect();
    rows.sort_by_key(|row| &row.player);
    let mut saves = Vec::new();
    for row in rows {
        let of = if is_record(&row.player) { format!("{:?}", Shown(&row.player)) } else { row.player.to_string() };
        for (part, stored) in unpack(&row.data).unwrap_or_default() {
            saves.push(Save::new(of.clone(), part, stored.bytes));
        }
    }
    for letter in batch.envelopes() {
        let of = format!("a letter to {}", letter.to);
        saves.push(Save::new(of, letter.kind.clone(), letter.body.to_vec()));
    }
    saves
}

/// Call it once every part has been declared, since a recorded profile is decoded as it is read.
pub(super) fn declare(cx: &mut Cx<DataDriver>) {
    let kinds = cx.parts.clone();
    cx.recordable_with(write, move |reader| read(&kinds, reader));
}

fn write(reply: &Reply, writer: &mut Writer<'_>) -> ServiceResult {
    writer.put(&matches!(reply, Reply::Decoded(_)))?;
    match reply {
        Reply::Decoded(Arrival { player, token, contents, letters }) => {
            writer.put(&(player, token, contents.as_ref().map(Contents::stored), letters))
        }
        other => writer.put(other),
    }
}

fn read(kinds: &[Kind], reader: &mut Reader<'_>) -> ServiceResult<Reply> {
    let is_decoded: bool = reader.take()?;
    if !is_decoded {
        return reader.take();
    }
    let (player, token, parts, letters): (_, _, Result<Parts, String>, _) = reader.take()?;
    let decode = |parts| catch(|| Contents::of_parts(parts, kinds).map_err(|error| error.to_string())).flatten();
    Ok(Reply::Decoded(Arrival { player, token, contents: parts.and_then(decode), letters }))
}
