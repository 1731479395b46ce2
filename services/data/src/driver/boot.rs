//! Opening the database at the boot.

use std::path::PathBuf;
use std::time::Duration;

use playkernel::ext::DatabaseId;
use playkernel::prelude::*;
use playkernel::replay::{Reader, Writer};
use playkernel::{Config, Handle, log};
use tokio::time::{Instant, sleep, timeout_at};

use super::lists;
use super::schedule::RETRY;
use super::state::{DataDriver, at_once};
use crate::last_run::LastRun;
use crate::neighbours::{Locked, Neighbours};
use crate::outage_file::OutageFile;
use crate::rescue::recover;
use crate::round::FollowedLists;
use crate::store::{Opener, ServerId, Store};
use crate::{DataSettings, StoreError};

const PANICS_ABORT: &str = "with `panic = \"abort\"`, any handler's panic would lose every player's latest changes; \
    remove that line from the profile in Cargo.toml";

struct Opened {
    neighbours: Neighbours,
    lock: Option<Locked>,
    complaints: Vec<String>,
}

pub(super) fn open(cx: &mut Cx<DataDriver>) -> ServiceResult {
    let settings = DataSettings::clone(&cx.settings);
    if cx.is_in_memory {
        let database = at_once(cx.store.open(Opener::Server))?;
        at_once(cx.store.renew(cx.server, settings.lease))?;
        let neighbours = Neighbours::new(settings.unsaved_folder, database, &cx.store);
        opened(cx, Opened { neighbours, lock: None, complaints: Vec::new() });
        return Ok(());
    }
    // A replay keeps the store in memory, and never uses it.
    if !cx.is_replaying() {
        ensure!(cfg!(panic = "unwind"), "{PANICS_ABORT}");
        cx.store = Store::new(&settings)?;
    }
    cx.recordable_with(write_opened, read_opened);
    // A little before the kernel's own deadline, whose error could not name the cause.
    let patience = cx.settings::<Config>()?.boot_deadline.mul_f64(0.9);
    let opening = keep_trying(cx.store.clone(), cx.server, settings, patience, cx.handle());
    cx.must_finish("opening the profile database", opening, |cx, outcome| {
        opened(cx, outcome?);
        Ok(())
    });
    Ok(())
}

/// Reads the lists that services asked for in `init`, so that nobody joins before the bans and links are known.
pub(super) fn read_lists(cx: &mut Cx<DataDriver>) -> ServiceResult {
    let utc = cx.utc_now();
    let follow = cx.plan_lists_at_boot(utc);
    let store = cx.store.clone();
    let reading = async move { ServiceResult::Ok(follow.finish(&store).await?) };
    if cx.is_in_memory {
        lists::receive(cx, at_once(reading)?);
        return Ok(());
    }
    cx.recordable_with(write_lists, |reader| Ok(Ok(reader.take()?)));
    cx.must_finish("reading the scores, bans and links", reading, |cx, followed| {
        lists::receive(cx, followed?);
        Ok(())
    });
    Ok(())
}

/// A boot that failed is never replayed.
fn write_opened(outcome: &ServiceResult<Opened>, writer: &mut Writer<'_>) -> ServiceResult {
    let Ok(opened) = outcome else { return Ok(()) };
    writer.put(&(opened.neighbours.database, &opened.complaints))
}

fn write_lists(outcome: &ServiceResult<FollowedLists>, writer: &mut Writer<'_>) -> ServiceResult {
    let Ok(followed) = outcome else { return Ok(()) };
    writer.put(followed)
}

fn read_opened(reader: &mut Reader<'_>) -> ServiceResult<ServiceResult<Opened>> {
    let (database, complaints) = reader.take()?;
    let neighbours = Neighbours { folder: PathBuf::new(), database, place: String::new() };
    Ok(Ok(Opened { neighbours, lock: None, complaints }))
}

fn opened(cx: &mut Cx<DataDriver>, opened: Opened) {
    let renewal_interval = cx.settings.lease / 8;
    cx.schedule.trust_in_expiry.wait(Duration::ZERO, renewal_interval);
    if !cx.is_in_memory {
        cx.scopes().server_data().insert(DatabaseId(opened.neighbours.database));
    }
    cx.spill.file = Some(OutageFile::new(&opened.neighbours, cx.server));
    cx.neighbours = Some(opened.neighbours);
    cx.lock = opened.lock;
    cx.metrics.database_up.set(1.0);
    for complaint in opened.complaints {
        cx.report("recovery", complaint);
    }
}

/// A database that cannot be reached may only be starting too. Any other error ends the boot at once.
async fn keep_trying(
    store: Store,
    server: ServerId,
    settings: DataSettings,
    patience: Duration,
    kernel: Handle,
) -> ServiceResult<Opened> {
    let deadline = Instant::now() + patience.min(Duration::from_secs(u32::MAX.into()));
    let mut last_cause = "the database did not answer".to_owned();
    while let Ok(outcome) = timeout_at(deadline, attempt(&store, server, &settings)).await {
        let cause = match outcome {
            Err(error) if matches!(error.inner().downcast_ref(), Some(StoreError::Unreachable(_))) => error.to_string(),
            outcome => return outcome,
        };
        if cause != last_cause {
            log::warn(format_args!("waiting for the profile database: {cause}"));
            last_cause = cause;
        }
        if kernel.shutdown_requested() {
            return Err(format!("the server was asked to stop while it waited for the database: {last_cause}").into());
        }
        if Instant::now() + RETRY > deadline {
            break;
        }
        sleep(RETRY).await;
    }
    Err(format!("{last_cause}; it was tried for {patience:.1?}, so check `url`, or raise `boot_deadline`").into())
}

async fn attempt(store: &Store, server: ServerId, settings: &DataSettings) -> ServiceResult<Opened> {
    let last_run = LastRun::find(settings);
    last_run.refuse_a_mistaken_new_database(settings)?;
    let database = store.open(Opener::Server).await?;
    store.check_fitness().await?;
    // Before anything can be sent, since a file whose server is not known cannot be recovered.
    store.renew(server, settings.lease).await?;
    let neighbours = Neighbours::new(settings.unsaved_folder.clone(), database, store);
    let mut complaints = recover(store, &neighbours).await?;
    if let Some(folder) = last_run.other_unsaved_folder(settings, database) {
        let earlier = Neighbours::new(folder, database, store);
        complaints.extend(recover(store, &earlier).await?);
        earlier.resign_the_dead(store).await?;
    }
    neighbours.resign_the_dead(store).await?;
    let lock = neighbours.announce(server).map_err(|error| {
        format!(
            "{} cannot be written ({error}), so an outage could lose changes; set `unsaved_folder` or \
            PLAYKERNEL_DATA_UNSAVED_FOLDER to a folder that can be",
            neighbours.folder.display(),
        )
    })?;
    last_run.replace(settings, database);
    Ok(Opened { neighbours, lock: Some(lock), complaints })
}
