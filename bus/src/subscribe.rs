//! Listening to facts, by type or by name.

use std::rc::Rc;

use crate::{Connection, Event, Hub, NameError, Outcome, Role, Subject, Terms, Topic, Turn, name};

impl<H: 'static> Hub<H> {
    /// Listens to `T`.
    #[track_caller]
    pub fn subscribe<T: Topic, R: Outcome>(
        &mut self,
        terms: Terms,
        listener: impl Fn(&mut Turn<'_, H>, &T) -> R + 'static,
    ) -> Connection {
        let call = Rc::new(move |turn: Turn<'_, H>, fact: &T| turn.handle(|turn| listener(turn, fact)));
        self.register(
            terms,
            Subject::new(Role::Listener, T::NAME),
            call.clone(),
            |hub, wire| hub.routes.add_typed::<T>(wire, call),
            |hub, wire| hub.routes.remove_typed::<T>(wire),
        )
    }

    /// Listens to one name, to a family such as `Combat.*`, or to `*`.
    #[track_caller]
    pub fn subscribe_named<R: Outcome>(
        &mut self,
        terms: Terms,
        pattern: &str,
        listener: impl Fn(&mut Turn<'_, H>, &Event<'_>) -> R + 'static,
    ) -> Result<Connection, NameError> {
        let role = if name::is_family(name::stem(pattern)?) { Role::Family } else { Role::Listener };
        let call = Rc::new(move |turn: Turn<'_, H>, event: &Event<'_>| turn.handle(|turn| listener(turn, event)));
        Ok(self.register(
            terms,
            Subject::new(role, pattern.to_owned()),
            call.clone(),
            |hub, wire| hub.routes.add_named(wire, call),
            |hub, wire| hub.routes.remove_named(wire),
        ))
    }
}
