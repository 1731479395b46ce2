//! Opening the database at the boot, and leaving nothing behind at the shutdown.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use playkernel::Closing;
use playkernel::prelude::*;

use super::{DataDriver, at_once, rounds, saving, tenure};
use crate::format::FORMAT;
use crate::rescue::{Unsaved, recover};
use crate::store::{Store, StoreResult};
use crate::{DataSettings, ProfileLoaded};

impl Service for DataDriver {
    fn needs(needs: &mut Needs) {
        needs.settings::<DataSettings>();
    }

    fn init(cx: &mut Cx<Self>) -> ServiceResult {
        let settings = cx.settings::<DataSettings>()?;
        ensure!(
            settings.lease >= Duration::from_secs(1),
            "`lease` is under a second, so healthy servers would lose players"
        );
        cx.settings = settings.clone();
        if cx.real_start.is_none() {
            cx.database = Some(at_once(cx.store.open())?);
            return Ok(());
        }
        cx.store = Store::new(&settings)?;
        let (store, server, lease, folder) =
            (cx.store.clone(), cx.server, settings.lease, settings.unsaved_folder.clone());
        let open = async move {
            let database = store.open().await?;
            // Before anything can be sent, since recovery takes a missing lease to mean that all was stored.
            store.renew(server, lease).await?;
            ServiceResult::Ok((database, recover(&store, database, folder).await?))
        };
        cx.must_finish("opening the profile database", open, |cx, opened| {
            let (database, complaints) = opened?;
            cx.database = Some(database);
            complaints.into_iter().for_each(|complaint| cx.report("recovery", complaint));
            Ok(())
        });
        Ok(())
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.sessions().require::<ProfileLoaded>();
        cx.subscribe(tenure::join);
        cx.on(|data, _, _: &Closing| data.lost_while_closing = Some(Vec::new()));
        cx.guard(|cx, _: &mut MayJoin| if cx.pace.has_given_up { deny(rounds::OUTAGE) } else { Ok(()) });
        // Last, so that this tick's changes are seen.
        cx.at(i32::MIN).each_tick(|cx, tick| {
            saving::stage_changes(cx, tick.delta);
            rounds::watch_deadlines(cx);
            rounds::begin(cx);
        });
        Ok(())
    }

    fn release(cx: &mut Cx<Self>, session: SessionId) -> ServiceResult {
        tenure::leave(cx, session)
    }

    fn stop(cx: &mut Cx<Self>) -> ServiceResult {
        store_the_rest(cx)?;
        let lost = cx.lost_while_closing.take().unwrap_or_default();
        if lost.is_empty() { Ok(()) } else { Err(format!("the last changes of {lost:?} could not be encoded").into()) }
    }
}

fn store_the_rest(cx: &mut Cx<DataDriver>) -> ServiceResult {
    let Some(database) = cx.database else { return Ok(()) };
    rounds::halt(cx);
    let open = Arc::new(std::mem::take(&mut cx.pending.borrow_mut().batch));
    let batches: Vec<_> = cx.sealed.take().into_iter().chain([open]).filter(|batch| !batch.is_empty()).collect();
    let mut unsaved = Unsaved { format: FORMAT, database, server: cx.server, batches, refused: Default::default() };
    let (store, settings) = (cx.store.clone(), DataSettings::clone(&cx.settings));
    if cx.real_start.is_none() {
        at_once(store_last(&mut unsaved, &store, settings.lease))?;
        return unsaved.settle(None)?.map_or(Ok(()), |complaint| Err(complaint.into()));
    }

    let kept = (!unsaved.batches.is_empty()).then(|| unsaved.write(&settings.unsaved_folder));
    let players: BTreeSet<_> = unsaved.batches.iter().flat_map(|batch| &batch.rows).map(|row| &row.player).collect();
    let what = match &kept {
        None => "ending the lease".to_owned(),
        Some(Ok(kept)) => {
            format!("storing {} profiles, which {} keeps for the next boot", players.len(), kept.path.display())
        }
        Some(Err(error)) => {
            format!("storing {players:?}, which could not be kept in {} ({error})", settings.unsaved_folder.display())
        }
    };
    let finish = async move {
        let mut last_error = None;
        let keep_trying = async {
            while let Err(error) = store_last(&mut unsaved, &store, settings.lease).await {
                last_error = Some(error.to_string());
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
        };
        let gave_up = tokio::time::timeout(settings.shutdown_patience, keep_trying).await.is_err();
        // With every batch stored, a lease that could not be ended just runs out.
        if gave_up && !unsaved.batches.is_empty() {
            return Err(last_error.unwrap_or_else(|| "the database did not answer".into()).into());
        }
        let complaint = unsaved.settle(kept.and_then(Result::ok))?;
        complaint.map_or(Ok(()), |complaint| Err(complaint.into()))
    };
    cx.must_finish(what, finish, |_, result: ServiceResult| result);
    Ok(())
}

async fn store_last(unsaved: &mut Unsaved, store: &Store, lease: Duration) -> StoreResult<()> {
    if !unsaved.batches.is_empty() {
        store.renew(unsaved.server, lease).await?;
    }
    unsaved.store(store).await
}
