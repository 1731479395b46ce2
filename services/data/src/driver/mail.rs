//! Letters, from the database to their handlers: in the order sent, and never too many in one tick.

use std::collections::HashSet;
use std::rc::Rc;

use playkernel::ext::Infrastructure;
use playkernel::log;
use playkernel::prelude::*;

use super::state::{DataDriver, Delivery, Mail};
use crate::format::{Envelope, letter_kind};
use crate::part::{check_name, version};
use crate::profile::Profile;
use crate::store::LetterQuery;
use crate::{DataError, Letter};

/// How many letters one round brings, for everyone and for one player. The rest come in the next.
const PER_ROUND: usize = 2000;
const PER_PLAYER: usize = 500;
const PER_TICK: usize = 500;
/// In each tick, so many are applied as they arrive, unless their profiles come to more than so many bytes. The rest are a job.
const AT_ONCE: usize = 32;
const AT_ONCE_BYTES: usize = 256 << 10;
/// A player with this many failed letters gets no more until a later load.
const MAX_SEEN: usize = 10_000;

impl DataDriver {
    pub(crate) fn add_mailbox<L: Letter>(&mut self) -> Result<Signal<Delivery>, DataError> {
        check_name(L::NAME)?;
        let versions = 1..=version(L::MIGRATIONS);
        let is_taken =
            |version| self.mail.kinds.get(&letter_kind(L::NAME, version)).is_some_and(|it| it.0.has_listeners());
        if versions.clone().any(is_taken) {
            let cause = "it has a handler, and a second would apply each letter twice".into();
            return Err(DataError::Declaration { name: L::NAME, cause });
        }
        let mailbox = Signal::new(L::NAME);
        for version in versions {
            self.mail.kinds.insert(letter_kind(L::NAME, version), (mailbox.clone(), version));
        }
        Ok(mailbox)
    }

    /// What to fetch. With `check_everyone`, it also gives the players whose profiles are here and who can take more.
    pub(super) fn plan_mail(&self, check_everyone: bool) -> (LetterQuery, Vec<PlayerId>) {
        let mut players = Vec::new();
        let mut skip = HashSet::new();
        if check_everyone {
            for (player, held) in &self.held {
                if held.session.is_some()
                    && held.inbox.is_empty()
                    && held.seen.len() < MAX_SEEN
                    && !held.has_unreadable_mail
                {
                    players.push(player.clone());
                    skip.extend(&held.seen);
                }
            }
        }
        let kinds = Some(self.mail.kinds.keys().cloned().collect());
        let budget = self.schedule.reads.budget();
        (LetterQuery { kinds, skip, per_player: PER_PLAYER, count: PER_ROUND, budget }, players)
    }

    pub(super) fn note_fetched_letters(&mut self, letters: &[(i64, Envelope)]) {
        let bytes: usize = letters.iter().map(|(_, letter)| letter.body.len()).sum();
        self.mail.has_more |= letters.len() >= PER_PLAYER || bytes >= self.schedule.reads.budget();
    }

    /// Puts a letter in its player's inbox, after any that are there.
    pub(super) fn receive_letter(&mut self, id: i64, letter: Envelope) {
        let Some(held) = self.held.get_mut(&letter.to) else { return };
        if held.inbox.is_empty() {
            self.mail.next.insert((id, letter.to.clone()));
        }
        held.inbox.push_back((id, letter));
    }

    /// Gives each kind that has been sent for the first time, and has no handler here.
    fn take_unhandled_kinds(&mut self) -> Vec<String> {
        let mut unhandled = Vec::new();
        for (kind, is_checked) in &mut self.pending.borrow_mut().sent_kinds {
            if !std::mem::replace(is_checked, true) && !self.mail.kinds.contains_key(kind) {
                unhandled.push(kind.clone());
            }
        }
        unhandled
    }

    fn next_letter(&mut self) -> Option<(Signal<Delivery>, Delivery)> {
        while let Some((first, player)) = self.mail.next.pop_first() {
            // The profile may have left, with its inbox, since this was noted.
            let Some(held) = self.held.get_mut(&player) else { continue };
            let Some(session) = held.session else { continue };
            let Some((id, letter)) = held.inbox.pop_front_if(|(id, _)| *id == first) else { continue };
            if let Some(&(next, _)) = held.inbox.front() {
                self.mail.next.insert((next, player));
            }
            if let Some((mailbox, version)) = self.mail.kinds.get(&letter.kind).cloned() {
                return Some((mailbox, Delivery { session, to: letter.to, id, version, body: letter.body }));
            }
        }
        if std::mem::take(&mut self.mail.has_more) {
            self.schedule.mail_check.hurry();
        }
        None
    }
}

/// Applies the first few letters that wait, each in a turn of its own, once `ProfileLoaded` has been heard.
pub(super) fn deliver_soon(cx: &mut Cx<DataDriver>) {
    // A test may start many sessions without a tick.
    if cx.is_in_memory {
        cx.mail.renew_allowance();
    }
    deliver_within_allowance(cx);
}

fn deliver_within_allowance(cx: &mut Cx<DataDriver>) {
    if cx.mail.next.is_empty() {
        return;
    }
    cx.queue_turn(|cx| {
        if cx.mail.applied_at_once < AT_ONCE
            && cx.mail.bytes_at_once < AT_ONCE_BYTES
            && let Some(size) = deliver_one(cx)
        {
            cx.mail.applied_at_once += 1;
            cx.mail.bytes_at_once += size;
            deliver_within_allowance(cx);
        }
    });
}

/// Leaves the letters that still wait to a job, which has the tick's budget.
pub(super) fn begin_tick(cx: &mut Cx<DataDriver>) {
    // It is no fault, since another server's build may have the handler.
    for kind in cx.take_unhandled_kinds() {
        log::warn(format_args!(
            "the letter `{kind}` was sent, but nothing here applies it, so it waits; use `on_letter`"
        ));
    }
    cx.mail.renew_allowance();
    let is_queued = Rc::strong_count(&cx.mail.job) > 1;
    if is_queued || (cx.mail.next.is_empty() && !cx.mail.has_more) {
        return;
    }
    let job = cx.mail.job.clone();
    cx.job(Urgency::Normal, move |cx| {
        drop(job);
        deliver_while_there_is_time(cx, PER_TICK);
    });
}

fn deliver_while_there_is_time(cx: &mut Cx<DataDriver>, at_most: usize) {
    if deliver_one(cx).is_none() || at_most == 1 {
        return;
    }
    cx.queue_turn(move |cx| {
        if cx.has_time() {
            deliver_while_there_is_time(cx, at_most - 1);
        }
    });
}

impl Mail {
    fn renew_allowance(&mut self) {
        self.applied_at_once = 0;
        self.bytes_at_once = 0;
    }
}

/// Gives the size of the profile that it went to, or `None` if no letter waits.
fn deliver_one(cx: &mut Cx<DataDriver>) -> Option<usize> {
    let (mailbox, delivery) = cx.next_letter()?;
    let Ok(size) = Profile::of(cx.sessions(), delivery.session).map(Profile::size) else { return Some(0) };
    if cx.held.get_mut(&delivery.to).is_some_and(|held| held.seen.insert(delivery.id)) {
        cx.emit(&mailbox, &delivery);
    }
    Some(size)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::part::seal_letter;

    #[derive(serde::Serialize, serde::Deserialize)]
    struct Gift<const IS_HANDLED: bool>;

    impl<const IS_HANDLED: bool> Letter for Gift<IS_HANDLED> {
        const NAME: &'static str = if IS_HANDLED { "handled" } else { "forgotten" };
    }

    #[test]
    fn a_letter_that_nothing_here_applies_is_named_once() -> ServiceResult {
        let mut driver = DataDriver::in_memory();
        driver.add_mailbox::<Gift<true>>()?;
        for expected in [&["forgotten"][..], &[]] {
            driver.add_letter(seal_letter("red".into(), &Gift::<true>)?)?;
            driver.add_letter(seal_letter("red".into(), &Gift::<false>)?)?;
            assert_eq!(driver.take_unhandled_kinds(), expected);
        }
        Ok(())
    }
}
