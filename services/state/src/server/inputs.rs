//! Players' inputs, queued so that the game takes one for each step.

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::time::Duration;

use playkernel::{Connection, Cx, Io, SessionId};
use playkernel_bridge::{Command, Intent, Intents};

use super::state::Hub;

/// An input is dropped once this much time's worth has come after it, or a stall would leave its player behind for good.
const LONGEST_QUEUE: Duration = Duration::from_millis(250);
const SHORTEST_LIMIT: usize = 4;
/// Inputs that have been spare for this long are only lag, as after a stall. One is kept, against jitter.
const REVIEW_TIME: Duration = Duration::from_secs(1);
const KEPT_SPARE: usize = 1;

/// Kept in a session's data.
struct Queue<T> {
    /// Each with the id of its intent.
    inputs: VecDeque<(u64, T)>,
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

impl<T> Queue<T> {
    fn take(&mut self, now: Duration) -> Option<(u64, T)> {
        if self.taken_at == Some(now) {
            return None;
        }
        self.least_spare = self.least_spare.min(self.inputs.len().saturating_sub(1));
        if now >= self.reviewed_at + REVIEW_TIME {
            self.inputs.drain(..self.least_spare.saturating_sub(KEPT_SPARE));
            self.least_spare = usize::MAX;
            self.reviewed_at = now;
        }
        let input = self.inputs.pop_front()?;
        self.taken_at = Some(now);
        Some(input)
    }
}

/// Kept in the server's data, once inputs of this type are queued.
struct IsQueued<T>(PhantomData<T>);

/// Kept in the server's data: each session whose input has been used up in this tick, and that input's id.
#[derive(Default)]
pub(super) struct Applied(pub(super) Vec<(SessionId, u64)>);

/// Kept in the server's data.
pub(super) struct Step(pub(super) Duration);

/// Queues the commands that a client predicts with.
pub trait QueueInputs {
    /// Becomes the handler of `T`, and keeps each for [`next_input`](Inputs::next_input).
    ///
    /// A quarter of a second's worth may wait. Past that, the oldest is dropped. So is a backlog that stands for a second.
    fn queue_inputs<T: Command + Clone>(&mut self) -> Connection;
}

impl<S: 'static> QueueInputs for Cx<'_, S> {
    #[track_caller]
    fn queue_inputs<T: Command + Clone>(&mut self) -> Connection {
        self.scopes().server_data().insert(IsQueued::<T>(PhantomData));
        if let Some(&Step(step)) = self.scopes().server_data().find() {
            let tick_rate = step.as_secs_f64().recip().round();
            if f64::from(T::PER_SECOND) < tick_rate {
                let cause = format!("a client sends `{}` in each of {tick_rate} ticks a second", T::NAME);
                self.report(T::NAME, format!("{cause}, but may send {}; raise its `per_second`", T::PER_SECOND));
            }
        }
        self.on_intent(|_, io, intent: &Intent<T>| {
            let &Step(step) = io.scopes.server_data().find().ok_or(super::StateError::NoService)?;
            let limit = SHORTEST_LIMIT.max(LONGEST_QUEUE.div_duration_f64(step) as usize);
            let queue = &mut io.sessions.get::<Queue<T>>(intent.session)?.inputs;
            queue.push_back((intent.id(), intent.body.clone()));
            if queue.len() > limit
                && let Some((dropped, _)) = queue.pop_front()
            {
                record_applied(io, intent.session, dropped);
            }
            Ok(())
        })
    }
}

/// Takes the inputs that [`queue_inputs`](QueueInputs::queue_inputs) has kept.
pub trait Inputs {
    /// Gives a player's next input, once in a tick at most, so that sending faster gains nothing.
    ///
    /// Apply it, and set the entity, in this tick: the next frame tells the client that it has been. On `None`, leave
    /// the entity as it is, since the client has predicted no step either.
    fn next_input<T: Command>(&mut self, session: SessionId) -> Option<T>;
}

impl Inputs for Io<'_> {
    fn next_input<T: Command>(&mut self, session: SessionId) -> Option<T> {
        let now = self.now();
        let Some(queue) = self.sessions.data_mut(session).ok()?.find_mut::<Queue<T>>() else {
            if self.scopes.server_data().find::<IsQueued<T>>().is_none() {
                report_missing_queue::<T>(self);
            }
            return None;
        };
        let (id, input) = queue.take(now)?;
        record_applied(self, session, id);
        Some(input)
    }
}

impl<S: 'static> Inputs for Cx<'_, S> {
    fn next_input<T: Command>(&mut self, session: SessionId) -> Option<T> {
        self.io().next_input(session)
    }
}

#[cold]
fn report_missing_queue<T: Command>(io: &mut Io) {
    if let Ok(hub) = Hub::of(io.scopes) {
        hub.add_mistake(T::NAME, format!("nothing queues `{}`; call `cx.queue_inputs` for it in `start`", T::NAME));
    }
}

fn record_applied(io: &mut Io, session: SessionId, id: u64) {
    io.scopes.server_data().get::<Applied>().0.push((session, id));
}
