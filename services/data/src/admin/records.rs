//! The records that players share.

use playkernel::PlayerId;

use super::{Admin, AdminError, PAGE, page_by_page};
use crate::accounts::Account;
use crate::format::{Stored, unpack};
use crate::part::open;
use crate::record::pack_record;
use crate::row_id::{any_record_prefix, kind_and_key, record_id, record_prefix};
use crate::store::{Range, StoreResult};
use crate::{LoadError, Record, StoreError};

/// A [`Record`] as it is stored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredRecord {
    /// The version of its type, from 1.
    pub version: u32,
    /// Its value, as MessagePack.
    pub bytes: Vec<u8>,
}

impl StoredRecord {
    /// Its value, migrated in memory if it is old.
    pub fn value<R: Record>(&self) -> Result<R, LoadError> {
        open(R::NAME, R::MIGRATIONS, self.version, &self.bytes)
    }
}

impl Admin {
    /// The name of each kind of record that is stored, in order.
    pub fn record_kinds(&self) -> Result<Vec<String>, AdminError> {
        let mut kinds = Vec::new();
        let mut after = None;
        while let Some(id) = self.ids(Range::with_prefix(any_record_prefix(), after.as_deref(), 1))?.pop()
            && let Some((kind, _)) = kind_and_key(&id)
        {
            after = Some(Range::with_prefix(record_prefix(kind, ""), None, 1).high);
            kinds.push(kind.to_owned());
        }
        Ok(kinds)
    }

    /// The keys of the records of one kind that begin with `prefix`, in order. They are fetched a page at a time.
    pub fn record_keys(&self, kind: &str, prefix: &str) -> impl Iterator<Item = Result<String, StoreError>> {
        let is_possible = is_a_name(kind) && (prefix.is_empty() || is_a_name(prefix));
        let prefix = record_prefix(kind, prefix);
        let ids = page_by_page(move |after| {
            if is_possible { self.ids(Range::with_prefix(prefix.clone(), Some(after), PAGE)) } else { Ok(Vec::new()) }
        });
        ids.filter_map(|id| id.map(|id| kind_and_key(&id).map(|(_, key)| key.to_owned())).transpose())
    }

    /// A record as it is stored. It does not disturb the server that has it.
    pub fn read_record(&self, kind: &str, key: &str) -> Result<Option<StoredRecord>, AdminError> {
        let Some(data) = self.wait(self.store.read(id_of(kind, key)?))? else { return Ok(None) };
        let stored = unpack(&data)?.remove(kind);
        Ok(stored.map(|Stored { version, bytes }| StoredRecord { version, bytes }))
    }

    /// Stores a record, between two of the servers' transactions on it.
    ///
    /// # Errors
    ///
    /// `replace` is not set and the record exists.
    pub fn write_record(&self, kind: &str, key: &str, record: StoredRecord, replace: bool) -> Result<(), AdminError> {
        let id = id_to_change(kind, key)?;
        let data = pack_record(kind, &Stored { version: record.version, bytes: record.bytes })?;
        self.holding(|holder| {
            holder.take(&id)?;
            if !replace && self.has_row(&id)? {
                return Err(AdminError::RecordExists { kind: kind.to_owned(), key: key.to_owned() });
            }
            holder.commit(vec![holder.row(&id, data)], Vec::new())
        })
    }

    /// Deletes a record, between two of the servers' transactions on it. An SQLite file is then rewritten.
    pub fn erase_record(&self, kind: &str, key: &str) -> Result<(), AdminError> {
        let id = id_to_change(kind, key)?;
        self.holding(|holder| {
            holder.take(&id)?;
            Ok(self.wait(self.store.erase(vec![id]))?)
        })
    }

    fn ids(&self, range: Range) -> StoreResult<Vec<PlayerId>> {
        Ok(self.wait(self.store.find(range))?.into_iter().map(|(id, _)| id).collect())
    }
}

fn is_a_name(text: &str) -> bool {
    PlayerId::from(text).is_valid()
}

fn id_of(kind: &str, key: &str) -> Result<PlayerId, AdminError> {
    if !is_a_name(kind) {
        return Err(AdminError::BadKind(kind.chars().take(PlayerId::MAX_BYTES).collect()));
    }
    Ok(record_id(kind, key)?)
}

fn id_to_change(kind: &str, key: &str) -> Result<PlayerId, AdminError> {
    if kind == Account::NAME { Err(AdminError::PartOfALink) } else { id_of(kind, key) }
}
