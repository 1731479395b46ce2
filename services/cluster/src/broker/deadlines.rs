//! Questions' deadlines. They are in real time, so they are kept here and reach the kernel as inputs.

use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;
use std::time::Duration;

use playkernel::ServiceResult;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

use super::inbox::Inbox;
use super::lock::lock;
use crate::input::{Input, QuestionOutcome};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Deadline {
    /// Of a question that this server has asked.
    Asked(u64),
    /// Of one that it holds, to answer later.
    Held(u64),
}

#[derive(Default)]
pub(crate) struct Deadlines {
    /// What the kernel has asked for since the last look. With no delay, the deadline is cleared.
    changes: Mutex<Vec<(Deadline, Option<Duration>)>>,
    changed: Notify,
}

impl Deadlines {
    pub(crate) fn set(&self, deadline: Deadline, after: Duration) {
        lock(&self.changes).push((deadline, Some(after)));
        self.changed.notify_one();
    }

    pub(crate) fn clear(&self, deadline: Deadline) {
        lock(&self.changes).push((deadline, None));
        self.changed.notify_one();
    }

    pub(super) async fn keep_watching(&self, inbox: &Inbox) -> ServiceResult {
        let mut schedule = Schedule::default();
        loop {
            let changes = std::mem::take(&mut *lock(&self.changes));
            let now = Instant::now();
            for (deadline, after) in changes {
                match after {
                    Some(after) => schedule.insert(deadline, now, after),
                    None => schedule.remove(deadline),
                }
            }
            while let Some(due) = schedule.pop_due(now) {
                inbox.push_input(match due {
                    Deadline::Asked(id) => Input::outcome(id, QuestionOutcome::TimedOut),
                    Deadline::Held(id) => Input::Expired { id },
                });
            }
            match schedule.by_time.first() {
                Some(&(next, _)) => _ = timeout_at(next, self.changed.notified()).await,
                None => self.changed.notified().await,
            }
        }
    }
}

#[derive(Default)]
struct Schedule {
    by_time: BTreeSet<(Instant, Deadline)>,
    times: HashMap<Deadline, Instant>,
}

impl Schedule {
    fn insert(&mut self, deadline: Deadline, now: Instant, after: Duration) {
        // The clock cannot count to every `Duration`.
        const CENTURY: Duration = Duration::from_secs(100 * 365 * 86_400);
        let time = now + after.min(CENTURY);
        self.by_time.insert((time, deadline));
        self.times.insert(deadline, time);
    }

    fn remove(&mut self, deadline: Deadline) {
        if let Some(time) = self.times.remove(&deadline) {
            self.by_time.remove(&(time, deadline));
        }
    }

    fn pop_due(&mut self, now: Instant) -> Option<Deadline> {
        let &(time, deadline) = self.by_time.first()?;
        if time > now {
            return None;
        }
        self.remove(deadline);
        Some(deadline)
    }
}
