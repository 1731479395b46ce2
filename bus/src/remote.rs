//! Facts that leave through a net bridge, and facts that come in from outside.

use std::any::TypeId;
use std::rc::Rc;

use foldhash::HashMap;
use serde::de::DeserializeOwned;
use serde::{Deserializer, Serialize};

use crate::marks::{Destination, Naming};
use crate::routes::NamedCall;
use crate::turn::Depth;
use crate::{Activity, Caller, Connection, Event, Fault, FaultKind, Hub, Outbox, Outcome, Payload, Role, Roster};
use crate::{Subject, Terms, Topic, Turn, Wire, catch, in_order, name};

type Decoder<H> = fn(&mut Turn<'_, H>, Origin, &mut dyn erased_serde::Deserializer<'_>) -> Result<(), String>;

/// Where a fact from outside came from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Origin {
    /// The bridge that brought it.
    pub bridge: &'static str,
    /// The sender, in that bridge's terms.
    pub peer: Rc<str>,
}

/// Why a fact from outside was not published.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ReceiveError {
    /// No type was registered under the name.
    #[error("{topic:?} may not come from outside; call `accept` with its type to allow it")]
    NotAccepted {
        /// The name that came.
        topic: String,
    },
    /// The payload does not fit the registered type.
    #[error("`{topic}` could not be decoded: {cause}; check that both sides use the same type")]
    Undecodable {
        /// The name that came.
        topic: &'static str,
        /// What the decoder said.
        cause: String,
    },
}

pub(crate) struct Remote<H> {
    pub(crate) bridges: Roster<NamedCall<H>>,
    accepted: HashMap<&'static str, (TypeId, Decoder<H>)>,
    /// The origin of the fact being received, and the depth at which its own listeners run.
    incoming: Option<(Depth, Origin)>,
}

impl<H> Default for Remote<H> {
    fn default() -> Self {
        Self { bridges: Roster::default(), accepted: HashMap::default(), incoming: None }
    }
}

impl<H: 'static> Hub<H> {
    /// Attaches a net bridge: it is handed each fact that is published remotely. Disconnect it to detach it.
    #[track_caller]
    pub fn attach_bridge<R: Outcome>(
        &mut self,
        terms: Terms,
        bridge: impl Fn(&mut Turn<'_, H>, &Event<'_>) -> R + 'static,
    ) -> Connection {
        let call = Rc::new(move |turn: Turn<'_, H>, event: &Event<'_>| turn.handle(|turn| bridge(turn, event)));
        self.register(
            terms,
            Subject::new(Role::Bridge, "*"),
            call.clone(),
            |hub, wire| hub.remote.bridges.add(wire, call),
            |hub, wire| hub.remote.bridges.remove(wire),
        )
    }

    /// Lets `T` come in from outside, through [`Turn::receive`].
    pub fn accept<T: Topic + DeserializeOwned>(&mut self) {
        self.routes.open::<T>();
        let (type_id, _) = *self.remote.accepted.entry(T::NAME).or_insert((TypeId::of::<T>(), decode::<H, T>));
        if type_id != TypeId::of::<T>() {
            let second = std::any::type_name::<T>();
            let message = format!("another type is accepted under this name, so `{second}` is not; rename one");
            self.raise(Fault::new(FaultKind::WrongType, None, T::NAME, message));
        }
    }
}

fn decode<H: 'static, T: Topic + DeserializeOwned>(
    turn: &mut Turn<'_, H>,
    origin: Origin,
    encoded: &mut dyn erased_serde::Deserializer<'_>,
) -> Result<(), String> {
    let fact = catch(|| erased_serde::deserialize::<T>(encoded))?.map_err(|error| error.to_string())?;
    turn.receive_decoded(origin, fact);
    Ok(())
}

impl<H: 'static> Turn<'_, H> {
    /// Publishes here, then hands the fact to each net bridge.
    pub fn publish_remote<T: Topic>(&mut self, fact: &T) {
        self.publish_remote_with(fact, || {});
    }

    /// Publishes here, calls `before_sending`, then hands the fact to each net bridge.
    pub fn publish_remote_with<T: Topic>(&mut self, fact: &T, before_sending: impl FnOnce()) {
        if self.publish_for(Destination::Remote, fact) {
            before_sending();
            self.send_out(Event { topic: T::NAME, payload: fact, scope: fact.scope() }, Naming::Typed);
        }
    }

    /// Publishes here under a name made at run time, then hands the fact to each net bridge.
    pub fn publish_remote_named<P: Payload>(&mut self, name: &str, payload: &P) {
        if self.publish_named_for(Destination::Remote, name, payload) {
            let scope = self.bus.hub.routes.scope_of(payload);
            self.send_out(Event { topic: name, payload, scope }, Naming::AtRunTime);
        }
    }

    /// Publishes a fact that nothing else may publish, such as a milestone, then hands it to each net bridge.
    pub fn publish_reserved_remote<T: Topic>(&mut self, fact: &T) {
        if self.deliver_reserved(fact) {
            self.send_out(Event { topic: T::NAME, payload: fact, scope: fact.scope() }, Naming::Typed);
        }
    }

    #[inline]
    fn send_out(&mut self, event: Event<'_>, naming: Naming) {
        self.bus.hub.check_remote(event.topic, naming, self.frame.caller);
        self.hand_to_bridges(event, |_| true);
    }

    /// Decodes a fact that a bridge received, publishes it, and hands it to the bridges of other services.
    pub fn receive<'de>(
        &mut self,
        topic: &str,
        origin: Origin,
        encoded: impl Deserializer<'de>,
    ) -> Result<(), ReceiveError> {
        let Some((&topic, &(_, decode))) = self.bus.hub.remote.accepted.get_key_value(topic) else {
            return Err(ReceiveError::NotAccepted { topic: name::shortened(topic).to_owned() });
        };
        decode(self, origin, &mut <dyn erased_serde::Deserializer>::erase(encoded))
            .map_err(|cause| ReceiveError::Undecodable { topic, cause })
    }

    /// Publishes a fact that a bridge has decoded, and hands it to the bridges of other services.
    ///
    /// Its type need not be accepted.
    #[inline]
    pub fn receive_decoded<T: Topic>(&mut self, origin: Origin, fact: T) {
        self.bring_in(origin, Event { topic: T::NAME, payload: &fact, scope: fact.scope() }, |turn| {
            turn.publish_for(Destination::Remote, &fact)
        });
        self.hub().discard(fact, None, T::NAME);
    }

    /// Publishes a payload that a bridge has decoded, under a name that no type has.
    pub fn receive_named<P: Payload>(&mut self, name: &str, origin: Origin, payload: &P) -> Result<(), ReceiveError> {
        if self.bus.hub.routes.node(name).is_some_and(|node| !node.claims.is_empty()) {
            return Err(ReceiveError::NotAccepted { topic: name.to_owned() });
        }
        let scope = self.bus.hub.routes.scope_of(payload);
        self.bring_in(origin, Event { topic: name, payload, scope }, |turn| {
            turn.publish_named_for(Destination::Remote, name, payload)
        });
        Ok(())
    }

    #[inline]
    fn bring_in(&mut self, origin: Origin, event: Event<'_>, publish: impl FnOnce(&mut Self) -> bool) {
        let depth = self.frame.depth.deeper();
        let receiver = self.frame.caller.and_then(Caller::service);
        let outer = self.hub().remote.incoming.replace((depth, origin));
        // Never back through the bridge that brought it, so that no fact can loop.
        let is_other = |bridge: &Wire| bridge.caller.service != receiver;
        let outcome = catch(|| {
            if publish(self) {
                self.hand_to_bridges(event, is_other);
            }
        });
        self.hub().remote.incoming = outer;
        if let Err(panic) = outcome {
            self.outbox().fault(FaultKind::Panic, event.topic, panic);
        }
    }

    #[inline]
    fn hand_to_bridges(&mut self, event: Event<'_>, is_wanted: impl Fn(&Wire) -> bool) {
        let bridges = &mut self.bus.hub.remote.bridges;
        if bridges.is_empty() {
            return;
        }
        let (shared, own) = bridges.plans_for(event.scope);
        let mut wanted = in_order(&shared, own.as_ref()).filter(|bridge| is_wanted(&bridge.wire)).peekable();
        if wanted.peek().is_some() {
            self.deliver_named(Activity::Remote, event, wanted);
        }
    }
}

impl<H> Outbox<'_, H> {
    /// Where the fact that this listener is hearing came from, or `None` if it was published here.
    pub fn origin(&self) -> Option<&Origin> {
        self.hub.remote.incoming.as_ref().filter(|(depth, _)| *depth == self.frame.depth).map(|(_, origin)| origin)
    }
}
