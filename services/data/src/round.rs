//! One trip to the database, off the kernel's thread. A server makes one at a time, so its own steps never race.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use playkernel::PlayerId;

use crate::LoadError;
use crate::batch::Batch;
use crate::format::Envelope;
use crate::part::Kind;
use crate::profile::Contents;
use crate::store::{Fenced, ServerId, Store, StoreResult, Tenure};

/// How many letters one round brings. The rest come in the next.
pub(crate) const LETTERS_PER_ROUND: i64 = 2000;

/// What to do, in this order. After a failure all of it can be done again.
pub(crate) struct Round {
    pub(crate) server: ServerId,
    pub(crate) renew: Option<Duration>,
    pub(crate) batch: Option<Arc<Batch>>,
    pub(crate) releases: Vec<Tenure>,
    pub(crate) loads: Vec<PlayerId>,
    pub(crate) from_expired: bool,
    pub(crate) parts: Vec<Kind>,
    pub(crate) take_requests: bool,
    pub(crate) mail_for: Vec<PlayerId>,
    pub(crate) letter_kinds: Vec<String>,
    /// Those that failed would otherwise fill every round.
    pub(crate) seen_letters: HashSet<i64>,
}

/// A profile's token and its contents.
pub(crate) type Loaded = (i64, Result<Contents, LoadError>);

#[derive(Default)]
pub(crate) struct Report {
    /// If there are any, the round stopped at the batch, which was not stored.
    pub(crate) fenced: Fenced,
    pub(crate) released: usize,
    /// `None` where another server has the profile.
    pub(crate) loads: Vec<(PlayerId, Option<Loaded>)>,
    pub(crate) requests: Vec<Tenure>,
    pub(crate) letters: Vec<(i64, Envelope)>,
}

impl Round {
    pub(crate) async fn run(self, store: Store) -> StoreResult<Report> {
        let (server, mut report) = (self.server, Report::default());
        if let Some(lease) = self.renew {
            store.renew(server, lease).await?;
        }
        if let Some(batch) = self.batch {
            report.fenced = store.commit(server, batch).await?;
            if !report.fenced.is_empty() {
                return Ok(report);
            }
        }
        if !self.releases.is_empty() {
            report.released = self.releases.len();
            store.release(server, self.releases).await?;
        }
        if !self.loads.is_empty() {
            let taken = store.acquire(server, self.loads.clone(), self.from_expired).await?.into_iter();
            let mut taken: HashMap<_, _> =
                taken.map(|((player, token), data)| (player, (token, Contents::open(&data, &self.parts)))).collect();
            report.loads = self.loads.into_iter().map(|player| (player.clone(), taken.remove(&player))).collect();
        }
        if !self.mail_for.is_empty() {
            report.letters =
                store.letters(self.mail_for, Some(self.letter_kinds), self.seen_letters, LETTERS_PER_ROUND).await?;
        }
        // Last, since a failure after this would lose them.
        if self.take_requests {
            report.requests = store.requests(server).await?;
        }
        Ok(report)
    }
}
