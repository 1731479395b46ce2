//! Players' inputs, queued so that the game takes one for each step.

use std::marker::PhantomData;
use std::time::Duration;

use playkernel::{Connection, Cx, Io, SessionId};
use playkernel_bridge::{Command, Intent, Intents};

use super::queue::Queue;
use super::state::Hub;

/// No more than this much time's worth may wait, or a stall would leave its player behind for good.
const LONGEST_QUEUE: Duration = Duration::from_millis(250);
const SHORTEST_LIMIT: usize = 4;

/// Kept in the server's data, once inputs of this type are queued.
struct IsQueued<T>(PhantomData<T>);

/// Queues the commands that a client predicts with.
pub trait QueueInputs {
    /// Becomes the handler of `T`, and keeps each for [`next_input`](Inputs::next_input).
    ///
    /// A quarter of a second's worth may wait. Past that, one is dropped, and so is a backlog that stands for a second.
    /// Those go first that differ from a neighbour only in their floats, so a click is kept.
    fn queue_inputs<T: Command + Clone>(&mut self) -> Connection;
}

impl<S: 'static> QueueInputs for Cx<'_, S> {
    #[track_caller]
    fn queue_inputs<T: Command + Clone>(&mut self) -> Connection {
        self.scopes().server_data().insert(IsQueued::<T>(PhantomData));
        if let Ok(hub) = Hub::of(self.scopes()) {
            let tick_rate = hub.step.as_secs_f64().recip().round();
            if f64::from(T::PER_SECOND) < tick_rate {
                let cause = format!("a client sends `{}` in each of {tick_rate} ticks a second", T::NAME);
                self.report(T::NAME, format!("{cause}, but may send {}; raise its `per_second`", T::PER_SECOND));
            }
        }
        self.on_intent(|_, io, intent: &Intent<T>| {
            let hub = Hub::of(io.scopes)?;
            let limit = SHORTEST_LIMIT.max(LONGEST_QUEUE.div_duration_f64(hub.step) as usize);
            let now = io.now();
            let queue = io.sessions.get::<Queue<T>>(intent.session)?;
            if let Some(dropped) = queue.push(intent.id(), intent.body.clone(), now, limit) {
                hub.applied.borrow_mut().push((intent.session, dropped));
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
    ///
    /// ```
    /// # use playkernel::prelude::*;
    /// # use playkernel_bridge::prelude::*;
    /// # use playkernel_state::prelude::*;
    /// #[derive(Clone, Debug, serde::Serialize, serde::Deserialize, Command)]
    /// #[command("Race.Run", per_second = 70)]
    /// struct Run(bool);
    ///
    /// struct Race(Vec<(SessionId, f32)>);
    /// impl Service for Race {
    ///     fn start(cx: &mut Cx<Self>) -> ServiceResult {
    ///         cx.queue_inputs::<Run>();
    ///         cx.on_tick(|race, io, _| {
    ///             for (session, distance) in &mut race.0 {
    ///                 if let Some(Run(true)) = io.next_input(*session) {
    ///                     *distance += 0.1;
    ///                 }
    ///             }
    ///         });
    ///         Ok(())
    ///     }
    /// }
    /// ```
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
        Hub::of(self.scopes).ok()?.applied.borrow_mut().push((session, id));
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
