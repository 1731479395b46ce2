//! What lasts between visits.

use playkernel::prelude::*;
use playkernel_bridge::prelude::*;
use playkernel_data::prelude::*;

use crate::facts::{Career, Deed, Feat, QuestFinished, Rename, Totals};

pub struct CareerService;

/// Edits a player's career, and tells them the new totals. The inspector is told their name.
fn change(io: &mut Io, session: SessionId, edit: impl FnOnce(&mut Career)) -> ServiceResult {
    let career = io.sessions.part_mut(session)?;
    edit(career);
    let career = career.clone();
    let name = career.name_for(io.sessions.player(session)?);
    io.sessions.set_name(session, &name)?;
    io.out.post_remote(Totals { session, career });
    Ok(())
}

impl CareerService {
    fn count_visit(&mut self, io: &mut Io, loaded: &ProfileLoaded) -> ServiceResult {
        change(io, loaded.session, |career| career.visits += 1)
    }

    fn count_feat(&mut self, io: &mut Io, feat: &Feat) -> ServiceResult {
        match feat.deed {
            Deed::Kill => change(io, feat.session, |career| career.kills += 1),
            Deed::Win => change(io, feat.session, |career| career.wins += 1),
            Deed::Coin => Ok(()),
        }
    }

    fn count_quest(&mut self, io: &mut Io, finished: &QuestFinished) -> ServiceResult {
        change(io, finished.session, |career| career.quests += 1)
    }
}

/// The answer waits until the name is stored, so a player who is told it can rely on it.
fn rename(cx: &mut Cx<CareerService>, rename: &Intent<Rename>, ticket: Ticket<Rename>) -> ServiceResult {
    let name = rename.body.0.trim().to_owned();
    change(&mut cx.io(), rename.session, |career| career.name = Some(name.clone()))?;
    cx.confirm(rename.session, move |cx, stored| {
        match stored {
            Ok(()) => cx.sessions().reply(ticket, &name)?,
            Err(_) => cx.sessions().refuse(ticket, "the name could not be saved"),
        }
        ServiceResult::Ok(())
    })?;
    Ok(())
}

impl Service for CareerService {
    fn needs(needs: &mut Needs) {
        needs.service::<DataDriver>();
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.declare::<Career>()?;
        cx.on_reached(Self::count_visit);
        cx.on(Self::count_feat);
        cx.on(Self::count_quest);
        cx.subscribe_query(rename);
        Ok(())
    }
}
