//! The trip that stores a batch.

use std::collections::BTreeSet;
use std::sync::Arc;

use playkernel::PlayerId;
use serde::{Deserialize, Serialize};

use crate::StoreError;
use crate::batch::{Batch, Piece};
use crate::isolate::find_culprits;
use crate::store::{Fenced, ServerId, Store};

/// What became of a batch. Only after `Stored` and `Failed` can any of it be in the database.
#[derive(Serialize, Deserialize)]
pub(crate) enum Saved {
    Stored,
    /// Some of these players' parts do not read back.
    Irreversible(BTreeSet<PlayerId>),
    /// Another server has these players' profiles.
    Fenced(Fenced),
    /// The database refuses these rows or letters.
    Refused {
        culprits: Vec<Piece>,
        cause: String,
    },
    /// The database lacks earlier batches, on which this one rests.
    WentBack,
    /// The outcome is not known.
    Failed {
        cause: String,
        is_unanswered: bool,
    },
    /// The attempt that failed turns out to have stored nothing.
    NotStored,
}

impl Saved {
    fn failed(error: &StoreError) -> Self {
        Self::Failed { cause: error.to_string(), is_unanswered: matches!(error, StoreError::Unreachable(_)) }
    }
}

pub(crate) async fn save(store: &Store, server: ServerId, batch: Arc<Batch>) -> Saved {
    let unchecked = batch.clone();
    let irreversible = store.compute(move || find_irreversible(&unchecked)).await;
    if !irreversible.is_empty() {
        return Saved::Irreversible(irreversible);
    }
    match store.commit(server, batch.clone()).await {
        Ok(fenced) if fenced.is_empty() => Saved::Stored,
        Ok(fenced) => Saved::Fenced(fenced),
        Err(StoreError::WentBack) => Saved::WentBack,
        Err(StoreError::Refused(cause)) => match find_culprits(store, server, &batch).await {
            Ok(culprits) if culprits.is_empty() => Saved::failed(&StoreError::Refused(cause)),
            Ok(culprits) => Saved::Refused { culprits, cause },
            Err(error) => Saved::failed(&error),
        },
        Err(error) => Saved::failed(&error),
    }
}

/// Finds out whether a batch whose outcome is not known was stored.
pub(crate) async fn resolve(store: &Store, server: ServerId, number: i64) -> Saved {
    match store.last_batch(server).await {
        Ok(last) if last >= number => Saved::Stored,
        Ok(_) => Saved::NotStored,
        Err(error) => Saved::failed(&error),
    }
}

pub(crate) fn find_irreversible(batch: &Batch) -> BTreeSet<PlayerId> {
    batch.rows.iter().filter(|row| !row.reads_back()).map(|row| row.player.clone()).collect()
}
