//! The trip for all but saves: the lease, releases, loads, requests, letters, reads and lists.
//!
//! Each succeeds or fails by itself.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use playkernel::PlayerId;
use serde::{Deserialize, Serialize};

use super::lists::{FollowLists, FollowedLists};
use super::reads::{Answers, RowQuery, read_rows};
use crate::StoreError;
use crate::entry::Change;
use crate::format::Envelope;
use crate::isolate::{Isolated, isolate};
use crate::neighbours::Neighbours;
use crate::row_id::is_record;
use crate::store::{Claim, Expired, Lease, LetterQuery, LoadQuery, Request, Store, StoreResult, Tenure, Wanted};

/// What is read without a lease is decoded on the kernel's thread, so one round brings about this much at most.
const MAX_READ_BYTES: usize = 256 << 10;

/// What to do. All of it can be done again after a failure.
pub(crate) struct Fetch {
    pub(crate) renew: Option<Duration>,
    /// With some, it is time for a sweep.
    pub(crate) sweep: Option<Expired>,
    /// Where to look for servers that have died.
    pub(crate) neighbours: Option<Neighbours>,
    /// Leases that have stood still for too long.
    pub(crate) revoke: Vec<Lease>,
    pub(crate) releases: Vec<Tenure>,
    pub(crate) query: LoadQuery,
    pub(crate) loads: Vec<Wanted>,
    /// Profiles that may have been taken while the lease had lapsed.
    pub(crate) audit: Vec<Tenure>,
    pub(crate) take_requests: bool,
    /// With none, the game has no use for letters.
    pub(crate) mail: Option<Arc<LetterQuery>>,
    /// Whose letters to fetch, beside those of the profiles that arrive.
    pub(crate) mail_for: Vec<PlayerId>,
    /// Whether any account is linked, so that letters to it may need forwarding.
    pub(crate) has_links: bool,
    pub(crate) reads: Vec<RowQuery>,
    pub(crate) lists: Option<FollowLists>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Fetched {
    /// If it was renewed, whether the lease was still live.
    pub(crate) renewed: Option<bool>,
    /// The releases that need not be sent again.
    pub(crate) released: Vec<Tenure>,
    pub(crate) claims: Vec<(PlayerId, Claim)>,
    pub(crate) refused_loads: Vec<(PlayerId, String)>,
    /// If the audit was made, the profiles that it found lost.
    pub(crate) lost: Option<Vec<Tenure>>,
    pub(crate) requests: Vec<Request>,
    pub(crate) letters: Vec<(i64, Envelope)>,
    pub(crate) refused_mail: Vec<(PlayerId, String)>,
    /// For the first of the reads.
    pub(crate) answers: Answers,
    pub(crate) lists: Option<FollowedLists>,
    /// Why the database as a whole cannot be used.
    pub(crate) outage: Option<String>,
    /// The steps that failed while the database went on answering, each with its cause.
    pub(crate) failures: Vec<(Cow<'static, str>, String)>,
}

impl Fetch {
    pub(crate) async fn run(mut self, store: &Store) -> Fetched {
        let mut fetched = Fetched::default();
        if let Err(error) = store.connect().await {
            fetched.outage = Some(error.to_string());
            return fetched;
        }
        let server = self.query.server;
        let tidied = self.free_the_dead(store).await;
        fetched.note("freeing a dead server's players", tidied);

        let lists = self.lists.take();
        let (renewed, released, loaded, lost, requests, swept, expired, answers, followed) = tokio::join!(
            biased;
            when(self.renew, |lease| store.renew(server, lease)),
            isolate(self.releases.clone(), |part| release(store, &self.query, part)),
            isolate(self.loads.clone(), |part| store.load(self.query_for(part.len()), part)),
            isolate(self.audit.clone(), |part| store.lost(server, part)),
            when(self.take_requests.then_some(server), |server| store.requests(server)),
            when(self.sweep.as_ref(), |_| store.sweep()),
            when(self.sweep.clone(), |expired| store.expire(expired)),
            read_rows(store, &self.reads, self.query.budget.min(MAX_READ_BYTES)),
            when(lists, |lists| lists.step(store)),
        );
        match renewed {
            Ok(renewed) => fetched.renewed = renewed,
            Err(error) => fetched.outage = Some(error.to_string()),
        }
        // A profile that cannot be released cannot be taken either, and a request for it brings another try.
        let (released, refused) = fetched.unpack("releasing profiles", released);
        fetched.released = released.into_iter().chain(refused.into_iter().map(|(tenure, _)| tenure)).collect();
        let (claims, refused) = fetched.unpack("loading profiles", loaded);
        fetched.claims = claims;
        fetched.refused_loads = refused.into_iter().map(|(wanted, cause)| (wanted.player, cause)).collect();
        let is_audited = lost.error.is_none() && !self.audit.is_empty();
        let (lost, _) = fetched.unpack("checking which profiles are ours", lost);
        fetched.lost = is_audited.then_some(lost);
        fetched.requests = fetched.note("taking other servers' requests", requests).flatten().unwrap_or_default();
        fetched.note("deleting old requests", swept);
        fetched.note("deleting old keys and scores", expired);
        fetched.answers = fetched.note("reading records", answers).unwrap_or_default();
        fetched.lists = fetched.note("reading scores, bans and links", followed).flatten();

        if fetched.outage.is_none() {
            self.fetch_letters(store, &mut fetched).await;
        }
        fetched
    }

    async fn free_the_dead(&self, store: &Store) -> StoreResult<()> {
        if let Some(neighbours) = &self.neighbours {
            neighbours.resign_the_dead(store).await?;
        }
        for lease in &self.revoke {
            store.revoke(lease.server, Some(lease.expires)).await?;
        }
        Ok(())
    }

    /// A part of the loads has its share of the budget.
    fn query_for(&self, players: usize) -> LoadQuery {
        LoadQuery { budget: (self.query.budget * players).div_ceil(self.loads.len()), ..self.query }
    }

    /// After the loads, since a letter that was read before its profile was taken may have been applied elsewhere.
    async fn fetch_letters(self, store: &Store, fetched: &mut Fetched) {
        let Some(query) = self.mail else { return };
        let offsets: foldhash::HashMap<_, _> =
            self.loads.iter().map(|wanted| (&wanted.player, wanted.offset)).collect();
        let mut players = self.mail_for;
        for (player, claim) in &fetched.claims {
            if let Claim::Taken { size, bytes, .. } = claim
                && !is_record(player)
                && offsets.get(player).is_some_and(|offset| offset + bytes.len() >= *size)
            {
                players.push(player.clone());
            }
        }
        if self.has_links && !players.is_empty() {
            let forwarded = store.forward_letters(players.clone()).await;
            fetched.note("forwarding letters to linked players", forwarded);
        }
        let letters = isolate(players, |part| store.letters(query.clone(), part)).await;
        (fetched.letters, fetched.refused_mail) = fetched.unpack("fetching letters", letters);
    }
}

async fn when<A, T, F: Future<Output = StoreResult<T>>>(
    argument: Option<A>,
    operation: impl FnOnce(A) -> F,
) -> StoreResult<Option<T>> {
    match argument {
        Some(argument) => operation(argument).await.map(Some),
        None => Ok(None),
    }
}

async fn release(store: &Store, query: &LoadQuery, tenures: Vec<Tenure>) -> StoreResult<Vec<Tenure>> {
    store.release(query.server, tenures.clone()).await?;
    Ok(tenures)
}

impl Fetched {
    /// About how many bytes came.
    pub(crate) fn size(&self) -> usize {
        let profile_size = |(_, claim): &(PlayerId, Claim)| match claim {
            Claim::Taken { bytes, .. } => bytes.len() + 64,
            Claim::Busy(_) => 0,
        };
        let profiles: usize = self.claims.iter().map(profile_size).sum();
        let letters: usize = self.letters.iter().map(|(_, letter)| letter.size()).sum();
        let rows: usize = self.answers.iter().flatten().flat_map(|page| &page.rows).map(|(_, data)| data.len()).sum();
        let changes: usize = self.lists.iter().flat_map(|lists| &lists.pages).map(|page| page.changes.len()).sum();
        profiles + letters + rows + changes * Change::TYPICAL_BYTES
    }

    fn note<T>(&mut self, step: &'static str, outcome: StoreResult<T>) -> Option<T> {
        match outcome {
            Ok(output) => return Some(output),
            Err(StoreError::Unreachable(cause)) => _ = self.outage.get_or_insert(cause),
            Err(error) => self.failures.push((step.into(), error.to_string())),
        }
        None
    }

    fn unpack<T, R>(&mut self, step: &'static str, isolated: Isolated<T, Vec<R>>) -> (Vec<R>, Vec<(T, String)>) {
        self.note(step, isolated.error.map_or(Ok(()), Err));
        (isolated.outputs.into_iter().flatten().collect(), isolated.refused)
    }
}
