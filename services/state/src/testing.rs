//! Reading a client's mirror in a test or a spec. It is decoded from the frames that a real client would get.

use std::collections::BTreeMap;

use playkernel::prelude::*;
use playkernel_bridge::feed::take_frames;

use crate::{Event, Mirror, Replicate, Replication};

/// Kept in a session's data.
#[derive(Default)]
struct Seen {
    mirror: Mirror,
    events: Vec<Event>,
}

/// Reads what the clients of a [`TestKernel`] see. Each call first sends every change, without a tick.
pub trait AsViewer {
    /// Each `T` that a session's client has, by its id.
    ///
    /// # Errors
    ///
    /// The kernel has no [`Replication`], or the session has ended or did not come from `join`.
    fn mirror<T: Replicate>(&mut self, session: SessionId) -> ServiceResult<BTreeMap<u64, T>>;

    /// What has been added, changed and removed for a session's client, since the last call.
    ///
    /// # Errors
    ///
    /// The kernel has no [`Replication`], or the session has ended or did not come from `join`.
    fn state_events(&mut self, session: SessionId) -> ServiceResult<Vec<Event>>;
}

impl AsViewer for TestKernel {
    fn mirror<T: Replicate>(&mut self, session: SessionId) -> ServiceResult<BTreeMap<u64, T>> {
        Ok(catch_up(self, session)?.mirror.all()?)
    }

    fn state_events(&mut self, session: SessionId) -> ServiceResult<Vec<Event>> {
        Ok(std::mem::take(&mut catch_up(self, session)?.events))
    }
}

fn catch_up(game: &mut TestKernel, session: SessionId) -> ServiceResult<&mut Seen> {
    ensure!(game.service::<Replication>().is_some(), "{}", crate::StateError::NoService);
    let now = game.now();
    // A large world takes several frames, and the link may ask for a pause between them.
    let mut quiet_rounds = 0;
    while quiet_rounds < 2 {
        game.with(crate::server::send_now);
        let frames = take_frames(game, session)?;
        quiet_rounds = if frames.is_empty() { quiet_rounds + 1 } else { 0 };
        let seen = game.sessions().get::<Seen>(session)?;
        for frame in frames {
            seen.events.extend(seen.mirror.apply(&frame, now)?);
        }
    }
    Ok(game.sessions().get(session)?)
}
