//! The lists that this server follows, and how far its copies have got.

use std::time::Duration;

use playkernel::UtcTime;
use playkernel::prelude::*;

use super::shared::{Copied, Lists};
use super::state::DataDriver;
use crate::batch::Batch;
use crate::entry::{BANS, Change, EntryWrite, LINKS};
use crate::round::{Cursor, FollowLists, FollowedLists, ListPage};
use crate::store::REMOVAL_RETENTION;

const BETWEEN_CHECKS: Duration = Duration::from_millis(250);
/// The most entries that one round brings, since they are applied in one turn; and the most in one page at the boot.
const PER_ROUND: usize = 500;
const PER_PAGE_AT_BOOT: usize = 20_000;
/// After a boot or an outage, other servers get this long to store what they have kept.
const SETTLING_TIME: Duration = Duration::from_secs(5);

impl DataDriver {
    /// Begins to keep a list. Its pages come through the signal: the whole list first, and then each change.
    pub(crate) fn follow(&mut self, list: String) -> Signal<ListPage> {
        let pages = Signal::new("list");
        self.lists.followed.insert(list, (pages.clone(), Copied::Nothing));
        self.lists.check.hurry();
        pages
    }

    pub(crate) fn unfollow(&mut self, list: &str) {
        self.lists.followed.remove(list);
    }

    /// Lets the sweeps delete the lists from one name up to another.
    pub(crate) fn retire(&mut self, low: String, high: String) {
        self.lists.retired.insert(low, high);
    }

    /// A date that has passed on this server and on the database. The whole copies have all that was stored by then.
    pub(crate) fn lists_complete_as_of(&self) -> UtcTime {
        self.lists.complete_as_of
    }

    /// Whether the copy of a list is whole, and the database has been up for long enough to have heard from everyone.
    pub(crate) fn is_list_settled(&self, list: &str) -> bool {
        let is_whole = self.lists.followed.get(list).is_some_and(|&(_, copied)| copied == Copied::Wholly);
        let has_been_up = self.outage.is_none() && self.schedule.uptime() >= SETTLING_TIME;
        is_whole && (has_been_up || self.is_in_memory)
    }

    pub(super) fn has_lists_due(&self, now: Duration) -> bool {
        self.lists.check.has_come(now)
    }

    pub(super) fn plan_lists(&mut self, now: Duration, utc: UtcTime) -> Option<FollowLists> {
        if !self.has_lists_due(now) {
            return None;
        }
        self.lists.check.wait(now, BETWEEN_CHECKS);
        let limit = (self.schedule.reads.budget() / Change::TYPICAL_BYTES).min(PER_ROUND);
        Some(self.lists.plan(utc, limit))
    }

    pub(super) fn plan_lists_at_boot(&mut self, utc: UtcTime) -> FollowLists {
        self.lists.plan(utc, PER_PAGE_AT_BOOT)
    }
}

impl Lists {
    fn plan(&mut self, utc: UtcTime, limit: usize) -> FollowLists {
        if self.cursor.is_caught_up() {
            self.asked_at = utc;
        }
        let mut follow = FollowLists { cursor: self.cursor.clone(), known: Vec::new(), new: Vec::new(), limit };
        for (list, (_, copied)) in &self.followed {
            let side = if *copied == Copied::Nothing { &mut follow.new } else { &mut follow.known };
            side.push(list.clone());
        }
        follow
    }

    /// Reads every list again from its beginning.
    pub(super) fn start_over(&mut self) {
        self.cursor = Cursor::default();
        for (_, copied) in self.followed.values_mut() {
            *copied = Copied::Nothing;
        }
        self.check.hurry();
    }

    /// Whether changes may be missing between the cursor and a later one.
    fn has_gap_before(&self, later: &Cursor) -> bool {
        let old = &self.cursor.mark;
        let new = &later.mark;
        let has_gone_back = new.next < old.next;
        let may_have_swept = old.time > 0 && new.time - old.time > REMOVAL_RETENTION.as_millis() as i64 / 2;
        has_gone_back || may_have_swept
    }
}

pub(super) fn receive(cx: &mut Cx<DataDriver>, followed: FollowedLists) {
    if cx.lists.has_gap_before(&followed.cursor) {
        return cx.lists.start_over();
    }
    cx.lists.cursor = followed.cursor;
    for page in followed.pages {
        let Some((pages, copied)) = cx.lists.followed.get_mut(&page.list) else { continue };
        if page.is_first {
            *copied = Copied::Partly;
        }
        if *copied != Copied::Nothing {
            let pages = pages.clone();
            cx.emit(&pages, &page);
        }
    }
    if !cx.lists.cursor.is_caught_up() {
        return cx.lists.check.hurry();
    }
    let database_time = UtcTime::from_unix_millis(cx.lists.cursor.mark.time as u64);
    // A test's date has nothing to do with the clock of a store in memory.
    cx.lists.complete_as_of = if cx.is_in_memory { cx.lists.asked_at } else { cx.lists.asked_at.min(database_time) };
    for (_, copied) in cx.lists.followed.values_mut() {
        if *copied == Copied::Partly {
            *copied = Copied::Wholly;
        }
    }
}

/// Makes a stored ban or link hold on this server before its caller is told.
pub(super) fn apply_bans_and_links(cx: &mut Cx<DataDriver>, batch: &Batch) {
    for EntryWrite { list, digest, entry } in batch.entries().filter(|write| [BANS, LINKS].contains(&&*write.list)) {
        let Some((pages, _)) = cx.lists.followed.get(list).cloned() else { continue };
        let change = Change { stamp: 0, digest: *digest, entry: entry.clone() };
        cx.emit(&pages, &ListPage { list: list.clone(), is_first: false, changes: vec![change] });
    }
}
