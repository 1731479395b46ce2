//! What lasts between visits.

use playkernel::prelude::*;
use playkernel_bridge::prelude::*;
use playkernel_data::prelude::*;

use crate::facts::{Career, Deed, Feat, QuestProgress, Rename, Totals};

impl Part for Career {
    const NAME: &'static str = "career";
}

pub struct CareerService;

fn change(io: &mut Io, session: SessionId, edit: impl FnOnce(&mut Career)) -> ServiceResult {
    let career = io.sessions.part_mut(session)?;
    edit(career);
    io.out.post_remote(Totals { session, career: career.clone() });
    Ok(())
}

impl Service for CareerService {
    fn needs(needs: &mut Needs) {
        needs.service::<DataDriver>();
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.declare::<Career>()?;
        cx.on_reached(|_, io, loaded: &ProfileLoaded| change(io, loaded.session, |career| career.visits += 1));
        cx.on(|_, io, feat: &Feat| match (feat.session, feat.deed) {
            (Some(session), Deed::Kill(_)) => change(io, session, |career| career.kills += 1),
            (Some(session), Deed::Win) => change(io, session, |career| career.wins += 1),
            _ => Ok(()),
        });
        cx.on(|_, io, progress: &QuestProgress| match progress.done == progress.goal {
            true => change(io, progress.session, |career| career.quests += 1),
            false => Ok(()),
        });
        // The answer waits until the name is stored, so a player who is told it can rely on it.
        cx.subscribe(|cx, rename: &Intent<Rename>| {
            let (name, ticket) = (rename.body.0.trim().to_owned(), rename.ticket());
            change(&mut cx.io(), rename.session, |career| career.name = Some(name.clone()))?;
            Ok(cx.confirm(rename.session, move |cx, stored| {
                match stored {
                    Ok(()) => cx.sessions().reply(ticket, &name)?,
                    Err(_) => cx.sessions().refuse(ticket, "the name could not be saved"),
                }
                ServiceResult::Ok(())
            })?)
        });
        Ok(())
    }
}
