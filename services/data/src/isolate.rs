//! Finds the few players whom the database refuses, when a statement for many has failed.

use futures_util::future::join_all;

use crate::StoreError;
use crate::batch::{Batch, Piece};
use crate::store::{ServerId, Store, StoreResult};

/// A refused part is split this many ways. All the parts of one level share a round trip.
const WAYS: usize = 8;
/// When more parts than this are refused, so many players are that sparing the rest is not worth the wait.
const MAX_REFUSED_PARTS: usize = 64;

pub(crate) struct Isolated<T, R> {
    /// The output for each part that went through.
    pub(crate) outputs: Vec<R>,
    /// Each item that was refused, with the cause.
    pub(crate) refused: Vec<(T, String)>,
    /// A failure that was no item's fault. The items that it met are in neither list.
    pub(crate) error: Option<StoreError>,
}

/// Runs `operation` on all the items, and then on ever smaller parts of whatever is refused.
pub(crate) async fn isolate<T: Clone, R, F: Future<Output = StoreResult<R>>>(
    items: Vec<T>,
    operation: impl Fn(Vec<T>) -> F,
) -> Isolated<T, R> {
    let mut isolated = Isolated { outputs: Vec::new(), refused: Vec::new(), error: None };
    let mut parts = if items.is_empty() { Vec::new() } else { vec![items] };
    while !parts.is_empty() && isolated.error.is_none() {
        let outcomes = join_all(parts.iter().cloned().map(&operation)).await;
        let refusals = outcomes.iter().filter(|outcome| matches!(outcome, Err(StoreError::Refused(_)))).count();
        for (part, outcome) in std::mem::take(&mut parts).into_iter().zip(outcomes) {
            match outcome {
                Ok(output) => isolated.outputs.push(output),
                Err(StoreError::Refused(_)) if part.len() > 1 && refusals <= MAX_REFUSED_PARTS => {
                    parts.extend(part.chunks(part.len().div_ceil(WAYS)).map(<[T]>::to_vec));
                }
                Err(StoreError::Refused(cause)) => {
                    isolated.refused.extend(part.into_iter().map(|item| (item, cause.clone())));
                }
                Err(error) => isolated.error = Some(error),
            }
        }
    }
    isolated
}

/// The rows and letters of a batch that the database refuses. Nothing is stored.
pub(crate) async fn find_culprits(store: &Store, server: ServerId, batch: &Batch) -> StoreResult<Vec<Piece>> {
    let isolated = isolate(batch.pieces(), |pieces| store.rehearse(server, batch.sample(&pieces))).await;
    match isolated.error {
        Some(error) => Err(error),
        None => Ok(isolated.refused.into_iter().map(|(piece, _)| piece).collect()),
    }
}
