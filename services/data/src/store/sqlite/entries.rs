//! The operations on lists. Each is described where the `Store` lists it.
//!
//! Writers take turns here, so stamps are committed in order, and a mark has none pending.

use playkernel::PlayerId;
use rusqlite::TransactionBehavior::Immediate;
use rusqlite::{Connection, OptionalExtension, Row, params};

use crate::batch::Batch;
use crate::entry::{Change, Digest, Entry, EntryWrite};
use crate::store::types::*;

/// Takes a stamp, and then a `WHERE` clause can follow.
pub(super) const REMOVE_ENTRIES: &str = "UPDATE playkernel_entries
    SET stamp = ?1, player = NULL, number = 0, at = CAST(unixepoch('subsec') * 1000 AS INTEGER), note = ''";

pub(super) fn next_stamp(connection: &Connection) -> rusqlite::Result<i64> {
    let mut next = connection.prepare_cached("UPDATE playkernel_stamp SET last = last + 1 RETURNING last")?;
    next.query_one([], |row| row.get(0))
}

pub(super) fn write_entries(connection: &Connection, batch: &Batch) -> rusqlite::Result<()> {
    if batch.entries().next().is_none() {
        return Ok(());
    }
    let stamp = next_stamp(connection)?;
    let mut set = connection.prepare_cached("REPLACE INTO playkernel_entries VALUES (?, ?, ?, ?, ?, ?, ?)")?;
    let mut remove = connection.prepare_cached(&format!("{REMOVE_ENTRIES} WHERE digest = ?2 AND list = ?3"))?;
    for EntryWrite { list, digest, entry } in batch.entries() {
        match entry {
            Some(Entry { player, number, at, note }) => {
                set.execute(params![digest.0, list, stamp, player.as_str(), number, at, note])?
            }
            None => remove.execute(params![stamp, digest.0, list])?,
        };
    }
    Ok(())
}

fn entry(row: &Row<'_>) -> rusqlite::Result<Option<Entry>> {
    let Some(player) = row.get_ref(0)?.as_str_or_null()? else { return Ok(None) };
    Ok(Some(Entry { player: player.into(), number: row.get(1)?, at: row.get(2)?, note: row.get(3)? }))
}

pub fn mark(connection: &mut Connection, lists: Vec<String>, since: Mark) -> StoreResult<(Mark, Vec<String>)> {
    let now = "SELECT last + 1, CAST(unixepoch('subsec') * 1000 AS INTEGER) FROM playkernel_stamp";
    let (next, time) = connection.prepare_cached(now)?.query_one([], |row| row.try_into())?;
    let mut changed = Vec::new();
    if next != since.next {
        let mut has_changed =
            connection.prepare_cached("SELECT 1 FROM playkernel_entries WHERE list = ? AND stamp >= ?")?;
        for list in lists {
            if has_changed.exists(params![list, since.next])? {
                changed.push(list);
            }
        }
    }
    Ok((Mark { next, pending: Vec::new(), time }, changed))
}

pub fn entries(connection: &mut Connection, query: EntryQuery, limit: usize) -> StoreResult<Vec<Change>> {
    let sql = "SELECT player, number, at, note, stamp, digest FROM playkernel_entries
        WHERE list = ? AND (stamp, digest) > (?, ?) AND stamp < ? ORDER BY stamp, digest LIMIT ?";
    let (stamp, digest) = query.after;
    let mut page = connection.prepare_cached(sql)?;
    let changes = page.query_map(params![query.list, stamp, digest.0, query.before, limit as i64], |row| {
        Ok(Change { stamp: row.get(4)?, digest: Digest(row.get(5)?), entry: entry(row)? })
    })?;
    Ok(changes.collect::<Result<_, _>>()?)
}

pub fn forward_letters(connection: &mut Connection, players: Vec<PlayerId>) -> StoreResult<()> {
    let sql = "UPDATE playkernel_letters SET player = ?1
        WHERE player IN (SELECT player FROM playkernel_entries WHERE list = '@links' AND note = ?1)";
    let transaction = connection.transaction_with_behavior(Immediate)?;
    let mut forward = transaction.prepare_cached(sql)?;
    for player in players {
        forward.execute([player.as_str()])?;
    }
    drop(forward);
    Ok(transaction.commit()?)
}

pub fn lists(connection: &mut Connection) -> StoreResult<Vec<String>> {
    let sql = "SELECT list FROM playkernel_entries WHERE list > ? AND player IS NOT NULL ORDER BY list LIMIT 1";
    let mut next = connection.prepare(sql)?;
    let mut lists: Vec<String> = Vec::new();
    while let Some(list) = next.query_one([lists.last().map_or("", |last| last)], |row| row.get(0)).optional()? {
        lists.push(list);
    }
    Ok(lists)
}

pub fn entries_of(connection: &mut Connection, player: PlayerId) -> StoreResult<Vec<(String, Entry)>> {
    let sql = "SELECT player, number, at, note, list FROM playkernel_entries WHERE digest = ?
        UNION SELECT player, number, at, note, list FROM playkernel_entries WHERE list = '@links' AND note = ?
        ORDER BY list, player";
    let mut find = connection.prepare(sql)?;
    let mut rows = find.query(params![Digest::of(player.as_str()).0, player.as_str()])?;
    let mut entries = Vec::new();
    while let Some(row) = rows.next()? {
        if let Some(entry) = entry(row)? {
            entries.push((row.get(4)?, entry));
        }
    }
    Ok(entries)
}
