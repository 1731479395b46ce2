//! Leaving nothing behind at the shutdown.

use std::sync::Arc;

use playkernel::prelude::*;
use tokio::time::{sleep, timeout};

use super::schedule::RETRY;
use super::state::{DataDriver, at_once};
use super::{recording, rounds, saving, staging};
use crate::DataSettings;
use crate::batch::Batch;
use crate::error::Players;
use crate::neighbours::{Locked, unsaved_path};
use crate::outage_file::OutageFile;
use crate::rescue::{MIN_BATCH_BYTES, Unsaved};
use crate::round::find_irreversible;
use crate::store::Store;

pub(super) fn stop(cx: &mut Cx<DataDriver>) -> ServiceResult {
    let Some(neighbours) = cx.neighbours.clone() else { return Ok(()) };
    rounds::halt(cx);
    let batches = last_batches(cx);
    for batch in &batches {
        recording::check_saves(cx, batch);
    }
    let mut unsaved = Unsaved::new(&neighbours, cx.server, batches);
    if cx.is_in_memory {
        all_stored(at_once(unsaved.store(&cx.store))?)?;
    } else {
        store_in_a_task(cx, unsaved);
    }
    match cx.lost_while_closing.take() {
        Some(lost) if !lost.is_empty() => {
            Err(format!("the last changes of {} could not be encoded", Players(&lost)).into())
        }
        _ => Ok(()),
    }
}

/// Everything that is not known to be stored, all of it checked.
fn last_batches(cx: &mut Cx<DataDriver>) -> Vec<Arc<Batch>> {
    // A batch that fails this check has never been sent.
    if let Some(sealed) = cx.sealed.take_if(|sealed| !find_irreversible(&sealed.batch).is_empty()) {
        cx.put_back(sealed);
    }
    staging::complete_turns(cx);
    let irreversible = find_irreversible(&cx.pending.borrow().batch);
    saving::check_again(cx, irreversible);

    let mut batches = Vec::from_iter(cx.sealed.take().map(|sealed| sealed.batch));
    batches.retain(|batch| !batch.is_empty());
    let budget = cx.schedule.writes.budget().max(MIN_BATCH_BYTES);
    let follows = batches.last().map_or(cx.last_stored_batch, |batch| batch.number);
    batches.extend(cx.pending.borrow_mut().take_all(cx.last_batch + 1, follows, budget));
    batches
}

fn store_in_a_task(cx: &mut Cx<DataDriver>, mut unsaved: Unsaved) {
    let settings = DataSettings::clone(&cx.settings);
    let mut lock = cx.lock.take();
    // If it cannot be replaced, it is still better than nothing, and must go once the database has caught up.
    unsaved.file = cx.spill.file.as_ref().and_then(OutageFile::close);
    let mut what = "ending the lease".to_owned();
    if !unsaved.batches.is_empty() && !cx.is_replaying() {
        let path = unsaved_path(&settings.unsaved_folder, unsaved.server);
        let players = unsaved.players();
        match unsaved.write(path.clone()) {
            Ok(()) => {
                what = format!("storing {} profiles, which {} keeps for the next boot", players.len(), path.display());
                // Whoever stores the file ends the lease, and no neighbour may end it before that.
                delete(lock.take());
            }
            Err(error) => {
                what = format!(
                    "storing the last changes of {}, which are lost, since {} could not be written ({error})",
                    Players(&players),
                    path.display()
                );
            }
        }
    }
    let storing = keep_trying(unsaved, cx.store.clone(), settings, lock);
    cx.must_finish(what, storing, |_, result: ServiceResult| result);
}

async fn keep_trying(
    mut unsaved: Unsaved,
    store: Store,
    settings: DataSettings,
    lock: Option<Locked>,
) -> ServiceResult {
    let mut last_error = "the database did not answer within `shutdown_patience`".to_owned();
    let attempts = async {
        loop {
            match attempt(&mut unsaved, &store, &settings).await {
                Ok(complaints) => return complaints,
                Err(error) => last_error = error.to_string(),
            }
            sleep(RETRY).await;
        }
    };
    match timeout(settings.shutdown_patience, attempts).await {
        Ok(complaints) => {
            delete(lock);
            all_stored(complaints)
        }
        // With every batch stored, a lease that could not be ended just runs out.
        Err(_) if unsaved.batches.is_empty() => all_stored(Vec::from_iter(unsaved.given_up_complaint())),
        Err(_) => Err(last_error.into()),
    }
}

async fn attempt(unsaved: &mut Unsaved, store: &Store, settings: &DataSettings) -> ServiceResult<Vec<String>> {
    if !unsaved.batches.is_empty() {
        store.renew(unsaved.server, settings.lease).await?;
    }
    unsaved.store(store).await
}

fn all_stored(complaints: Vec<String>) -> ServiceResult {
    if complaints.is_empty() { Ok(()) } else { Err(complaints.join("; ").into()) }
}

/// A file that stays is cleared away by the next boot.
fn delete(lock: Option<Locked>) {
    if let Some(lock) = lock {
        _ = lock.delete();
    }
}
