//! Players' inputs, queued so that the game takes one for each step.

use std::collections::VecDeque;
use std::time::Duration;

use playkernel::{Connection, Cx, Io, SessionId, Sessions};
use playkernel_bridge::{Command, Intent, Intents};

/// An input is dropped once this much time's worth has come after it, or a stall would leave its player behind for good.
const LONGEST_QUEUE: Duration = Duration::from_millis(250);
const SHORTEST_LIMIT: usize = 4;

/// Kept in a session's data.
struct Queue<T> {
    /// Each with the id of its intent.
    inputs: VecDeque<(u64, T)>,
    taken_at: Option<Duration>,
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self { inputs: VecDeque::new(), taken_at: None }
    }
}

/// Kept in the server's data: each session whose input has been used up in this tick, and that input's id.
#[derive(Default)]
pub(super) struct Applied(pub(super) Vec<(SessionId, u64)>);

/// Kept in the server's data.
pub(super) struct Step(pub(super) Duration);

/// Queues the commands that a client predicts with.
pub trait QueueInputs {
    /// Becomes the handler of `T`, and keeps each for [`next_input`](Inputs::next_input).
    ///
    /// A quarter of a second's worth may wait. Past that, the oldest is dropped.
    fn queue_inputs<T: Command + Clone>(&mut self) -> Connection;
}

impl<S: 'static> QueueInputs for Cx<'_, S> {
    #[track_caller]
    fn queue_inputs<T: Command + Clone>(&mut self) -> Connection {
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
        let (id, input) = take(self.sessions, session, now)?;
        record_applied(self, session, id);
        Some(input)
    }
}

impl<S: 'static> Inputs for Cx<'_, S> {
    fn next_input<T: Command>(&mut self, session: SessionId) -> Option<T> {
        self.io().next_input(session)
    }
}

fn take<T: 'static>(sessions: &mut Sessions, session: SessionId, now: Duration) -> Option<(u64, T)> {
    let queue = sessions.data_mut(session).ok()?.find_mut::<Queue<T>>()?;
    if queue.taken_at == Some(now) {
        return None;
    }
    let input = queue.inputs.pop_front()?;
    queue.taken_at = Some(now);
    Some(input)
}

fn record_applied(io: &mut Io, session: SessionId, id: u64) {
    io.scopes.server_data().get::<Applied>().0.push((session, id));
}
