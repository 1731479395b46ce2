//! How the driver's replies are recorded and read back, and how a replay checks its saves.

use playkernel::ext::{Infrastructure, catch};
use playkernel::prelude::*;
use playkernel::replay::{Reader, Writer};

use super::reply::{Arrival, Reply};
use super::state::DataDriver;
use crate::batch::Batch;
use crate::format::Parts;
use crate::part::Kind;
use crate::profile::Contents;
use crate::row_id::{Shown, is_record};

/// A row or a letter on its way to the database.
#[derive(Debug, serde::Serialize)]
struct Save {
    of: String,
    digest: u64,
}

/// Makes a replay go astray if it would store anything else than the live server did.
pub(super) fn check_saves(cx: &Cx<DataDriver>, batch: &Batch) {
    if !cx.is_recording() && !cx.is_replaying() {
        return;
    }
    let mut rows: Vec<_> = batch.rows.iter().collect();
    rows.sort_by_key(|row| &row.player);
    for row in rows {
        let of = || if is_record(&row.player) { format!("{:?}", Shown(&row.player)) } else { row.player.to_string() };
        cx.check_in_replays("Data.Save", || Save { of: of(), digest: digest(&row.data) });
    }
    for letter in batch.envelopes() {
        let of = || format!("the letter `{}` to {}", letter.kind, letter.to);
        cx.check_in_replays("Data.Save", || Save { of: of(), digest: digest(&letter.body) });
    }
}

/// The order of the bytes does not count, since a `HashMap` is saved in another order in each process.
fn digest(bytes: &[u8]) -> u64 {
    let mut sum = 0_u64;
    for &byte in bytes {
        let spread = (u64::from(byte) + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        sum = sum.wrapping_add(spread ^ (spread >> 29));
    }
    sum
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
