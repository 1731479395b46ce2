//! Taking profiles and records as another server would, so that a tool never writes under one.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use playkernel::PlayerId;

use super::{Admin, AdminError};
use crate::batch::{Batch, Row};
use crate::format::{EMPTY_PROFILE, Envelope};
use crate::store::{Asker, Claim, LoadQuery, ServerId, Wanted, new_id};

/// A server that gives up a busy record takes it back within a few ticks, so the pause is short.
const BETWEEN_ATTEMPTS: Duration = Duration::from_millis(10);
/// How long past a dead server's lease a tool keeps trying.
const PATIENCE: Duration = Duration::from_secs(10);

/// A tool's lease, and the token of each row that it has taken.
pub(super) struct Holder<'a> {
    admin: &'a Admin,
    server: ServerId,
    tokens: BTreeMap<PlayerId, i64>,
    renewed: Instant,
}

impl Admin {
    /// Keeps a lease for the time of `work`, and then frees whatever that took.
    pub(super) fn holding<T>(
        &self,
        work: impl FnOnce(&mut Holder<'_>) -> Result<T, AdminError>,
    ) -> Result<T, AdminError> {
        let server = new_id();
        self.wait(self.neighbours.resign_the_dead(&self.store))?;
        self.wait(self.store.renew(server, self.lease))?;
        let mut holder = Holder { admin: self, server, tokens: BTreeMap::new(), renewed: Instant::now() };
        let outcome = work(&mut holder);
        let released = self.wait(self.store.release(server, holder.tokens.into_iter().collect()));
        let resigned = self.wait(self.store.resign(server));
        let output = outcome?;
        released.and(resigned)?;
        Ok(output)
    }
}

impl Holder<'_> {
    /// Takes a row, and makes it if there is none. A player's session ends.
    pub(super) fn take(&mut self, id: &PlayerId) -> Result<(), AdminError> {
        let Admin { store, lease, .. } = self.admin;
        let began = Instant::now();
        while began.elapsed() < lease.saturating_add(PATIENCE) {
            if self.renewed.elapsed() > *lease / 8 {
                self.renewed = Instant::now();
                self.admin.wait(store.renew(self.server, *lease))?;
            }
            let trusts_expiry = began.elapsed() > *lease / 8;
            let query = LoadQuery { server: self.server, asker: Asker::Operator, trusts_expiry, budget: 0 };
            let mut claims = self.admin.wait(store.load(query, vec![Wanted { player: id.clone(), offset: 0 }]))?;
            if let Some((_, Claim::Taken { token, .. })) = claims.pop() {
                self.tokens.insert(id.clone(), token);
                return Ok(());
            }
            std::thread::sleep(BETWEEN_ATTEMPTS);
        }
        Err(AdminError::Busy(id.clone()))
    }

    /// New bytes for a row that has been taken.
    pub(super) fn row(&self, id: &PlayerId, data: impl Into<Bytes>) -> Row {
        Row::new(id.clone(), self.tokens[id], data)
    }

    /// A row that has been taken, as it is, for entries to be written with.
    pub(super) fn unchanged_row(&self, id: &PlayerId) -> Result<Row, AdminError> {
        let data = self.admin.wait(self.admin.store.read(id.clone()))?;
        Ok(self.row(id, data.unwrap_or_else(|| EMPTY_PROFILE.to_vec())))
    }

    /// Stores rows and letters whole, or not at all. It is called once for each lease.
    pub(super) fn commit(&self, rows: Vec<Row>, letters: Vec<Envelope>) -> Result<(), AdminError> {
        let mut batch = Batch::default();
        batch.number = 1;
        batch.letters = letters;
        for row in rows {
            batch.put(row);
        }
        let mut fenced = self.admin.wait(self.admin.store.commit(self.server, Arc::new(batch)))?;
        match fenced.pop_first() {
            Some(id) => Err(AdminError::Busy(id)),
            None => Ok(()),
        }
    }
}
