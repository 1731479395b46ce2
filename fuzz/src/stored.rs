//! What the data crate stores: the rows of profiles and records, and files of unsaved changes.

use std::collections::{BTreeMap, BTreeSet};

use playkernel::PlayerId;
use serde::{Deserialize, Serialize};

use crate::batch::{Batch, Links, Row};
use crate::entry::{Entry, EntryWrite};
use crate::format::{self, Envelope, Stored};
use crate::{Body, codec, row_id};

pub fn row(bytes: &[u8]) {
    let parts = format::unpack(bytes).unwrap_or_default();
    for part in parts.values().map(|part| &part.bytes[..]).chain([bytes]) {
        _ = codec::load::<Body>(part, codec::Rounding::Refused);
        _ = codec::to_tree(part);
    }
    // A record's key may come from a player.
    if let Ok(key) = str::from_utf8(bytes)
        && let Ok(id) = row_id::record_id("guild", key)
    {
        assert_eq!(row_id::kind_and_key(&id), Some(("guild", key)));
        assert!(!id.is_valid(), "a player could have a record's id");
    }
}

pub fn sample_rows() -> Vec<Vec<u8>> {
    let body = Body::Bag([("sword".to_owned(), vec![Body::Unit, Body::Move { x: 0.5, y: Some(7) }])].into());
    let stored = Stored { version: 1, bytes: codec::save("guild", &body, 0).unwrap() };
    vec![format::pack(&BTreeMap::from([("guild", &stored)])).unwrap()]
}

/// The fields that the data crate reads from such a file.
#[derive(Serialize, Deserialize)]
struct Unsaved {
    format: i64,
    database: i64,
    server: i64,
    batches: Vec<Batch>,
}

/// Does to the batches all that a recovery may.
pub fn unsaved(bytes: &[u8]) {
    let Ok(unsaved) = rmp_serde::from_read::<_, Unsaved>(bytes) else { return };
    let mut all = Batch::default();
    for mut batch in unsaved.batches {
        if !batch.restore() {
            return;
        }
        all.append(batch.clone());
        let mut lost = BTreeSet::from_iter(batch.rows.first().map(|row| row.player.clone()));
        batch.discard(&mut lost, Links::TradesAndTurns);
        assert!(batch.restore());
        assert!(batch.rows.iter().all(|row| !lost.contains(&row.player)));
    }
    assert!(all.restore());
}

/// A file of format 1, and one with a record, a score and a letter.
pub fn sample_files() -> Vec<Vec<u8>> {
    let old = include_bytes!("../../services/data/tests/fixtures/format-1/server.unsaved");
    let mut unsaved: Unsaved = rmp_serde::from_slice(old).unwrap();
    let red = PlayerId::from("red");
    let mut row = Row::new(row_id::record_id("guild", "Knights").unwrap(), 1, sample_rows().remove(0));
    row.entries.push(EntryWrite::set("kills", Entry { player: red.clone(), number: 3, at: 1, note: "Red".into() }));
    row.entries.push(EntryWrite::remove("laps", &red));
    row.sent.push(Envelope::new(red, "gift".into(), vec![1]).unwrap());
    unsaved.format = format::FORMAT;
    unsaved.batches[0].rows.push(row);
    vec![old.to_vec(), rmp_serde::to_vec_named(&unsaved).unwrap()]
}
