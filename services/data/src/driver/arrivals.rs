//! From a request for a profile to its bytes, and from its bytes to its session.

use std::collections::{HashMap, HashSet, VecDeque};
use std::time::Duration;

use playkernel::ext::{Inlet, catch};
use playkernel::prelude::*;

use super::reply::{Arrival, Decoded, Reply};
use super::schedule::RETRY;
use super::state::{self, DataDriver, Held};
use super::{mail, sessions, transactions};
use crate::entry::EntryWrites;
use crate::part::Kind;
use crate::profile::{Contents, Profile};
use crate::record::HeldRecord;
use crate::round::Fetched;
use crate::row_id::is_record;
use crate::store::{Claim, Lease, Wanted};

/// How soon to ask again for a profile that another server has: at first, and once that has kept us waiting.
const FIRST_RETRIES: Duration = Duration::from_millis(100);
const LATER_RETRIES: Duration = Duration::from_millis(400);
/// Transactions wait for a record, and its owner gives it up at once, so it is asked for more often at first.
const RECORD_RETRIES: Duration = Duration::from_millis(4);
const EAGER_FOR: Duration = Duration::from_secs(1);
/// A load that the database refuses this many times is given up. One refusal may be only a lock.
const MAX_REFUSALS: u8 = 3;
/// Profiles are decoded in tasks of about this many bytes, so that a large one holds up no other.
const BYTES_PER_DECODER: usize = 256 << 10;
/// With this many such tasks under way, no more is read.
const MAX_DECODERS: usize = 32;
/// How long past a dead server's lease a load keeps trying.
const PATIENCE: Duration = Duration::from_secs(15);

impl DataDriver {
    /// How long anything waits for a row.
    pub(super) fn patience(&self) -> Duration {
        self.settings.lease.saturating_add(PATIENCE)
    }

    pub(super) fn has_loads_due(&self, now: Duration) -> bool {
        self.loads.decoders < MAX_DECODERS && self.loads.has_due(now)
    }

    pub(super) fn plan_loads(&mut self, now: Duration) -> Vec<Wanted> {
        if !self.has_loads_due(now) {
            return Vec::new();
        }
        let mut wanted = Vec::new();
        for player in self.loads.take_due(now) {
            let Some(load) = self.loads.by_player.get(&player) else { continue };
            if self.has_unstored_row(&player) {
                self.loads.retry_at(player, now + FIRST_RETRIES);
            } else if is_record(&player) && self.releases.contains_key(&player) {
                self.loads.retry_at(player, now + RECORD_RETRIES);
            } else if load.session.is_none() && !self.records.is_wanted(&player) {
                self.abandon_load(&player);
            } else {
                wanted.push(Wanted { player: player.clone(), offset: load.bytes.len() });
                self.loads.in_round.insert(player);
            }
        }
        wanted
    }

    /// Gives its session, if that is still there.
    fn abandon_load(&mut self, player: &PlayerId) -> Option<SessionId> {
        let load = self.loads.by_player.remove(player)?;
        if let Some(token) = load.token {
            self.releases.insert(player.clone(), token);
        }
        load.session
    }

    /// Gives the profile if this was the last of it.
    fn take_claim(&mut self, player: PlayerId, claim: Claim, now: Duration) -> Option<Arrival<Vec<u8>>> {
        let load = self.loads.by_player.get_mut(&player)?;
        let (token, size, bytes) = match claim {
            Claim::Taken { token, size, bytes } => (token, size, bytes),
            Claim::Busy(lease) => {
                self.wait_for_owner(player, lease, now);
                return None;
            }
        };
        let has_changed_hands = load.token.replace(token) != Some(token);
        if load.bytes.is_empty() {
            load.bytes = bytes;
        } else if has_changed_hands {
            load.bytes.clear();
            self.loads.retry_last(player);
            return None;
        } else {
            load.bytes.extend(bytes);
        }
        if load.bytes.len() < size {
            self.loads.retry_last(player);
            return None;
        }
        Some(Arrival { player, token, contents: std::mem::take(&mut load.bytes), letters: Vec::new() })
    }

    fn wait_for_owner(&mut self, player: PlayerId, lease: Option<Lease>, now: Duration) {
        let Some(load) = self.loads.by_player.get_mut(&player) else { return };
        load.token = None;
        load.bytes.clear();
        match load.blocked_by {
            // Its end cannot be believed, since it may have been written by a clock that was fast.
            Some((seen, since)) if Some(seen) == lease => {
                if now - since >= self.settings.lease && !self.loads.stale_leases.contains(&seen) {
                    self.loads.stale_leases.push(seen);
                }
            }
            _ => load.blocked_by = lease.map(|lease| (lease, now)),
        }
        let mut pause = ((now - load.since) / 8).clamp(FIRST_RETRIES, LATER_RETRIES);
        if is_record(&player) && load.blocked_by.is_none_or(|(_, since)| now - since < EAGER_FOR) {
            self.records.expect_contention(now);
            pause = RECORD_RETRIES;
        }
        self.loads.retry_at(player, now + pause);
    }
}

/// Takes in a round's profiles and letters.
pub(super) fn receive(cx: &mut Cx<DataDriver>, fetched: &mut Fetched, now: Duration) {
    let mut arrivals = Vec::new();
    for (player, claim) in std::mem::take(&mut fetched.claims) {
        cx.loads.in_round.remove(&player);
        match cx.take_claim(player, claim, now) {
            Some(Arrival { player: id, token, contents, .. }) if is_record(&id) => {
                cx.admit_record(HeldRecord { id, token, data: contents.into(), value: None }, now);
            }
            arrival => arrivals.extend(arrival),
        }
    }
    for (player, cause) in std::mem::take(&mut fetched.refused_loads) {
        cx.loads.in_round.remove(&player);
        refused(cx, player, &cause, now);
    }
    for player in std::mem::take(&mut cx.loads.in_round) {
        if fetched.failures.is_empty() {
            cx.loads.retry_first(player);
        } else {
            cx.loads.retry_at(player, now + RETRY);
        }
    }

    cx.note_fetched_letters(&fetched.letters);
    let places: HashMap<_, _> = arrivals.iter().enumerate().map(|(place, it)| (it.player.clone(), place)).collect();
    for (id, letter) in std::mem::take(&mut fetched.letters) {
        match places.get(&letter.to) {
            Some(&place) => arrivals[place].letters.push((id, letter)),
            None if cx.held.get(&letter.to).is_some_and(|held| held.session.is_some()) => cx.receive_letter(id, letter),
            None => {}
        }
    }
    for (player, cause) in std::mem::take(&mut fetched.refused_mail) {
        if let Some(held) = cx.held.get_mut(&player) {
            held.has_unreadable_mail = true;
        }
        cx.report("letters", format!("the letters of {player:?} cannot be read, and wait for a later load: {cause}"));
    }
    mail::deliver_soon(cx);
    decode_all(cx, arrivals);
}

fn refused(cx: &mut Cx<DataDriver>, player: PlayerId, cause: &str, now: Duration) {
    let Some(load) = cx.loads.by_player.get_mut(&player) else { return };
    load.refusals += 1;
    if load.refusals < MAX_REFUSALS {
        cx.loads.retry_at(player, now + FIRST_RETRIES);
    } else {
        fail(cx, &player, cause);
    }
}

fn fail(cx: &mut Cx<DataDriver>, player: &PlayerId, cause: &str) {
    if let Some(session) = cx.abandon_load(player) {
        cx.end_session_with(session, EndReason::Kicked(sessions::NOT_LOADED.into()));
    }
    cx.metrics.load_failures.add(1);
    if is_record(player) {
        return transactions::fail_for_record(cx, player, cause);
    }
    cx.report("load", format!("the profile of {player:?} could not be loaded: {cause}"));
}

fn decode_all(cx: &mut Cx<DataDriver>, arrivals: Vec<Arrival<Vec<u8>>>) {
    let Some(inlet) = cx.inlet.clone() else {
        for arrival in arrivals {
            let decoded = decode(arrival, &cx.parts);
            admit(cx, decoded);
        }
        return;
    };
    let mut chunk = Vec::new();
    let mut bytes = 0;
    for arrival in arrivals {
        bytes += arrival.contents.len();
        if bytes > BYTES_PER_DECODER && !chunk.is_empty() {
            decode_elsewhere(cx, inlet.clone(), std::mem::take(&mut chunk));
            bytes = arrival.contents.len();
        }
        chunk.push(arrival);
    }
    if !chunk.is_empty() {
        decode_elsewhere(cx, inlet, chunk);
    }
}

fn decode_elsewhere(cx: &mut Cx<DataDriver>, inlet: Inlet<Reply>, arrivals: Vec<Arrival<Vec<u8>>>) {
    let players: Vec<_> = arrivals.iter().map(|arrival| arrival.player.clone()).collect();
    let kinds = cx.parts.clone();
    let work = move || {
        let decoded = arrivals.into_iter().map(|arrival| Reply::Decoded(decode(arrival, &kinds)));
        _ = inlet.send_all(&mut decoded.chain([Reply::DecoderDone]).collect());
    };
    if cx.spawn_blocking(work, |_, ()| {}) != Connection::default() {
        cx.loads.decoders += 1;
        return;
    }
    // The kernel is at its limit on tasks.
    let later = state::now(cx) + RETRY;
    for player in players {
        cx.loads.retry_at(player, later);
    }
}

fn decode(arrival: Arrival<Vec<u8>>, kinds: &[Kind]) -> Decoded {
    let Arrival { player, token, contents, letters } = arrival;
    let contents = catch(|| Contents::open(&contents, kinds).map_err(|error| error.to_string())).flatten();
    Arrival { player, token, contents, letters }
}

/// Gives a decoded profile to its session, if that is still there.
pub(super) fn admit(cx: &mut Cx<DataDriver>, arrival: Decoded) {
    let Arrival { player, token, contents, letters } = arrival;
    let Some(session) = cx.loads.by_player.get(&player).and_then(|load| load.session) else {
        cx.abandon_load(&player);
        return;
    };
    let contents = match contents {
        Ok(contents) => contents,
        Err(cause) => return fail(cx, &player, &cause),
    };
    let is_reload = cx.loads.by_player.remove(&player).is_some_and(|load| load.is_reload);
    cx.metrics.loaded.add(1);
    let held = Held {
        token,
        session: Some(session),
        copy: None,
        inbox: VecDeque::new(),
        seen: HashSet::new(),
        has_unreadable_mail: false,
        doubts_next_request: is_reload,
    };
    cx.held.insert(player.clone(), held);
    for (id, letter) in letters {
        cx.receive_letter(id, letter);
    }
    let entries = EntryWrites::default();
    let profile = Profile { player, token, contents, entries, is_queued: false, pending: cx.pending.clone() };
    if let Err(error) = sessions::hand_over(cx, session, profile) {
        cx.report("load", error);
    }
    mail::deliver_soon(cx);
}

/// Ends the sessions whose profiles take too long to come.
pub(super) fn end_late_loads(cx: &mut Cx<DataDriver>, now: Duration) {
    let patience = cx.patience();
    let late = cx.loads.by_player.iter().filter(|(_, load)| now - load.since > patience);
    let mut late: Vec<_> = late.filter_map(|(player, load)| Some((player.clone(), load.session?))).collect();
    late.sort();
    for (player, session) in late {
        cx.end_session_with(session, EndReason::Lost(format!("the profile did not load in {patience:?}")));
        cx.metrics.load_time.hit();
        cx.report("load", format!("the profile of {player:?} did not load in {patience:?}"));
    }
}
