//! One player's waiting inputs, and the choice of which to drop when there are too many.

use std::collections::VecDeque;
use std::time::Duration;

use serde::Serialize;
use serde_json::Value;

/// Inputs that have been spare for this long are only lag, as after a stall. One is kept, against jitter.
const REVIEW_TIME: Duration = Duration::from_secs(1);
const KEPT_SPARE: usize = 1;
/// An input that has waited this long is one that the game is not taking, so even a click is not kept for it.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

struct Waiting<T> {
    /// The id of its intent.
    id: u64,
    came_at: Duration,
    input: T,
}

/// Kept in a session's data.
pub(super) struct Queue<T> {
    inputs: VecDeque<Waiting<T>>,
    taken_at: Option<Duration>,
    /// The fewest inputs that a tick has left waiting since `reviewed_at`.
    least_spare: usize,
    reviewed_at: Duration,
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self { inputs: VecDeque::new(), taken_at: None, least_spare: 0, reviewed_at: Duration::ZERO }
    }
}

impl<T: Serialize> Queue<T> {
    /// Adds an input, and drops one if more than `limit` then wait. If that was the oldest, it gives its id.
    pub(super) fn push(&mut self, id: u64, input: T, now: Duration, limit: usize) -> Option<u64> {
        self.inputs.push_back(Waiting { id, came_at: now, input });
        if self.inputs.len() <= limit {
            return None;
        }
        let is_stale = self.inputs[0].came_at + LONGEST_WAIT <= now;
        let index = if is_stale { 0 } else { self.least_missed() };
        let dropped = self.inputs.remove(index)?;
        if index == 0 { Some(dropped.id) } else { None }
    }

    /// Gives the next input and its id, unless one has been taken at `now`.
    pub(super) fn take(&mut self, now: Duration) -> Option<(u64, T)> {
        if self.taken_at == Some(now) {
            return None;
        }
        self.least_spare = self.least_spare.min(self.inputs.len().saturating_sub(1));
        if now >= self.reviewed_at + REVIEW_TIME {
            for _ in KEPT_SPARE..self.least_spare {
                self.inputs.remove(self.least_missed());
            }
            self.least_spare = usize::MAX;
            self.reviewed_at = now;
        }
        let Waiting { id, input, .. } = self.inputs.pop_front()?;
        self.taken_at = Some(now);
        Some((id, input))
    }

    /// The index of the oldest input among those with the fewest values of their own. It is never the newest.
    fn least_missed(&self) -> usize {
        // An input that JSON cannot hold is taken to be like any other.
        let value_of = |index: usize| serde_json::to_value(&self.inputs[index].input).unwrap_or_default();
        let mut before = None;
        let mut present = value_of(0);
        let mut least = usize::MAX;
        let mut chosen = 0;
        for index in 0..self.inputs.len() - 1 {
            let after = value_of(index + 1);
            let count = count_own_values(&present, before.as_ref(), Some(&after));
            if count == 0 {
                return index;
            }
            if count < least {
                least = count;
                chosen = index;
            }
            before = Some(std::mem::replace(&mut present, after));
        }
        chosen
    }
}

/// Counts what only this input says, such as a click. Floats do not count, since a later aim stands in for an earlier.
fn count_own_values(value: &Value, before: Option<&Value>, after: Option<&Value>) -> usize {
    match value {
        _ if before == Some(value) || after == Some(value) => 0,
        Value::Number(_) if value.is_f64() && before.into_iter().chain(after).any(Value::is_f64) => 0,
        Value::Object(fields) => fields.iter().map(|(name, field)| count_in_member(name, field, before, after)).sum(),
        Value::Array(items) => {
            items.iter().enumerate().map(|(index, item)| count_in_member(index, item, before, after)).sum()
        }
        _ => 1,
    }
}

fn count_in_member(
    key: impl serde_json::value::Index,
    member: &Value,
    before: Option<&Value>,
    after: Option<&Value>,
) -> usize {
    let before = before.and_then(|before| before.get(&key));
    let after = after.and_then(|after| after.get(&key));
    // Such as `{"Throw": 0.5}` between two of `"Idle"`.
    if before.is_none() && after.is_none() {
        return 1;
    }
    count_own_values(member, before, after)
}
