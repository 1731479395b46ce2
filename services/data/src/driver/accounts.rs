//! This server's copy of the bans and links. Every server has one, so none can let a banned player in.

use std::collections::HashMap;

use playkernel::UtcTime;
use playkernel::prelude::*;

use super::state::DataDriver;
use crate::Ban;
use crate::entry::{BANS, Digest, LINKS};
use crate::round::ListPage;

const NOW_LINKED: &str = "this account has just been linked to a player";

#[derive(Default)]
pub(crate) struct Accounts {
    bans: HashMap<Digest, Ban>,
    /// Whom each linked account logs in as.
    links: HashMap<Digest, PlayerId>,
}

impl Accounts {
    /// The player whose profile an id stands for.
    pub(crate) fn resolve(&self, id: PlayerId) -> PlayerId {
        if !self.has_links() {
            return id;
        }
        self.links.get(&Digest::of(id.as_str())).cloned().unwrap_or(id)
    }

    pub(crate) fn ban_in_force(&self, player: &PlayerId, now: UtcTime) -> Option<&Ban> {
        if self.bans.is_empty() {
            return None;
        }
        let ban = self.bans.get(&Digest::of(player.as_str()))?;
        ban.until.is_none_or(|until| now < until).then_some(ban)
    }

    pub(super) fn has_links(&self) -> bool {
        !self.links.is_empty()
    }
}

pub(super) fn follow(cx: &mut Cx<DataDriver>) {
    let bans = cx.follow(BANS.to_owned());
    cx.connect(&bans, take_bans);
    let links = cx.follow(LINKS.to_owned());
    cx.connect(&links, take_links);
}

pub(super) fn admit(cx: &mut Cx<DataDriver>, join: &mut MayJoin) -> ServiceResult {
    let player = cx.accounts.resolve(join.player.clone());
    if player != join.player {
        join.replaces = cx.sessions().of_player(&player);
        join.player = player;
    }
    match cx.accounts.ban_in_force(&join.player, cx.utc_now()) {
        Some(ban) => deny(ban.message()),
        None => Ok(()),
    }
}

fn take_bans(cx: &mut Cx<DataDriver>, page: &ListPage) {
    if page.is_first {
        cx.accounts.bans.clear();
    }
    for change in &page.changes {
        let Some(entry) = &change.entry else {
            cx.accounts.bans.remove(&change.digest);
            continue;
        };
        cx.accounts.bans.insert(change.digest, Ban::from_entry(entry));
        if let Some(session) = cx.sessions().of_player(&entry.player)
            && let Some(message) = cx.accounts.ban_in_force(&entry.player, cx.utc_now()).map(Ban::message)
        {
            cx.end_session_with(session, EndReason::Kicked(message));
        }
    }
}

fn take_links(cx: &mut Cx<DataDriver>, page: &ListPage) {
    if page.is_first {
        cx.accounts.links.clear();
    }
    for change in &page.changes {
        let Some(entry) = &change.entry else {
            cx.accounts.links.remove(&change.digest);
            continue;
        };
        cx.accounts.links.insert(change.digest, PlayerId::from(&*entry.note));
        // It logged in here before the link was known. Its client joins again by itself, and is then the player.
        if let Some(session) = cx.sessions().of_player(&entry.player) {
            cx.end_session_with(session, EndReason::Lost(NOW_LINKED.into()));
        }
    }
}
