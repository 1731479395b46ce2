//! Which facts cross, and how they leave and enter the Bus.

use foldhash::HashMap;
use playkernel::ext::{Infrastructure, catch};
use playkernel::prelude::*;
use playkernel::{Origin, Payload, ReceiveError, name};
use serde::de::DeserializeOwned;

use crate::input::Fact;
use crate::packet::{self, EncodeError};
use crate::sender::Sender;

/// Decodes a fact and publishes it.
type Receive<S> = fn(&mut Cx<'_, S>, &Fact, Origin) -> ServiceResult;
/// Gives `None` for a payload of another type.
type Recipient = Box<dyn Fn(&dyn Payload) -> Option<PlayerId>>;

/// A type's own encoder and decoder are about three times as quick as those that work for any.
struct Mark<S> {
    encode: fn(&mut Vec<u8>, &dyn Payload) -> Result<(), EncodeError>,
    receive: Receive<S>,
    /// With none, it goes to every server.
    recipient: Option<Recipient>,
}

/// The facts that cross. `S` is the service that publishes those that arrive.
pub(crate) struct Marks<S> {
    topics: HashMap<&'static str, Mark<S>>,
    patterns: name::Patterns,
    /// The name of each topic and each pattern, for the kernel to check publishes against.
    names: Vec<String>,
    /// The fact that is being sent.
    encoded: Vec<u8>,
    /// Facts come in runs with one sender and one topic, so those are looked up once for each run.
    run: Option<Route<S>>,
}

pub(crate) struct Route<S> {
    origin: Origin,
    receive: Receive<S>,
}

impl<S> Default for Marks<S> {
    fn default() -> Self {
        Self {
            topics: HashMap::default(),
            patterns: name::Patterns::default(),
            names: Vec::new(),
            encoded: Vec::new(),
            run: None,
        }
    }
}

impl<S: 'static> Marks<S> {
    pub(crate) fn add<T: Topic + DeserializeOwned>(&mut self, recipient: Option<fn(&T) -> &PlayerId>) -> ServiceResult {
        check_name(T::NAME)?;
        let mut mark = Mark { encode: encode_typed::<T>, receive: receive_typed::<S, T>, recipient: None };
        if let Some(player_of) = recipient {
            mark.recipient = Some(Box::new(move |payload| payload.downcast_ref().map(player_of).cloned()));
        }
        self.names.push(T::NAME.to_owned());
        let earlier = self.topics.insert(T::NAME, mark);
        ensure!(earlier.is_none(), "`{}` is shared twice; keep the mark for its real audience", T::NAME);
        Ok(())
    }

    pub(crate) fn add_pattern(&mut self, pattern: &str) -> ServiceResult {
        self.patterns.insert(pattern)?;
        self.names.push(pattern.to_owned());
        Ok(())
    }

    pub(crate) fn names(&self) -> &[String] {
        &self.names
    }

    /// Whether any fact goes to one player's server.
    pub(crate) fn has_recipients(&self) -> bool {
        self.topics.values().any(|mark| mark.recipient.is_some())
    }

    /// Sends a fact that was published remotely, if it is marked.
    pub(crate) fn share(&mut self, sender: &Sender, io: &Io<'_>, event: &Event<'_>) -> ServiceResult {
        // A scope lives on one server. Elsewhere its private fact could pass for a public one.
        if event.scope().is_some() {
            return Ok(());
        }
        let topic = event.topic();
        let Some(mark) = self.topics.get(topic) else { return self.share_by_name(sender, event) };
        let mut player = None;
        if let Some(recipient_of) = &mark.recipient {
            let recipient = recipient_of(event.payload()).ok_or("it is marked for another type, so it was not sent")?;
            ensure!(recipient.is_valid(), "no player can have that id, so it was not sent");
            if io.sessions.of_player(&recipient).is_some() {
                return Ok(());
            }
            player = Some(recipient);
        }
        (mark.encode)(&mut self.encoded, event.payload())?;
        sender.share(player.as_ref(), topic, &self.encoded)?;
        Ok(())
    }

    fn share_by_name(&mut self, sender: &Sender, event: &Event<'_>) -> ServiceResult {
        if self.patterns.matches(event.topic()) {
            check_name(event.topic())?;
            packet::encode(&mut self.encoded, event.payload())?;
            sender.share(None, event.topic(), &self.encoded)?;
        }
        Ok(())
    }

    /// How to publish a fact that has arrived.
    #[inline]
    pub(crate) fn route(&mut self, fact: &Fact) -> Route<S> {
        if !fact.continues_run() {
            self.begin_run(fact);
        }
        let run = self.run.as_ref().expect("a packet's first fact begins a run");
        Route { origin: run.origin.clone(), receive: run.receive }
    }

    fn begin_run(&mut self, fact: &Fact) {
        let topic = fact.topic();
        let receive: Receive<S> = match self.topics.get(topic) {
            Some(mark) => mark.receive,
            None if self.patterns.matches(topic) => receive_by_name,
            None => |_, _, _| Ok(()),
        };
        let origin = match self.run.take() {
            Some(last) if *last.origin.peer == *fact.server() => last.origin,
            _ => Origin { bridge: "cluster", peer: fact.server().into() },
        };
        self.run = Some(Route { origin, receive });
    }
}

impl<S: 'static> Route<S> {
    /// A fact that cannot be published is a fault.
    #[inline]
    pub(crate) fn publish(self, cx: &mut Cx<'_, S>, fact: &Fact) {
        let cause = match catch(|| (self.receive)(cx, fact, self.origin)) {
            Ok(Ok(())) => return,
            Ok(Err(error)) => error.to_string(),
            Err(panic) => panic,
        };
        cx.report(name::shortened(fact.topic()), format!("from {:?}: {cause}", fact.server()));
    }
}

fn check_name(topic: &str) -> ServiceResult {
    ensure!(!topic.contains('>'), "{topic:?} cannot be shared: `>` is a wildcard to NATS, so rename it");
    Ok(())
}

fn encode_typed<T: Topic>(bytes: &mut Vec<u8>, payload: &dyn Payload) -> Result<(), EncodeError> {
    match payload.downcast_ref::<T>() {
        Some(fact) => packet::encode(bytes, fact),
        None => packet::encode(bytes, payload),
    }
}

fn receive_typed<S: 'static, T: Topic + DeserializeOwned>(
    cx: &mut Cx<'_, S>,
    fact: &Fact,
    origin: Origin,
) -> ServiceResult {
    match T::deserialize(&mut packet::reader(fact.payload())) {
        Ok(decoded) => {
            cx.receive_decoded(origin, decoded);
            Ok(())
        }
        Err(error) => Err(ReceiveError::Undecodable { topic: T::NAME, cause: error.to_string() }.into()),
    }
}

/// Publishes it as its type if that is accepted, and otherwise as a bare value.
fn receive_by_name<S: 'static>(cx: &mut Cx<'_, S>, fact: &Fact, origin: Origin) -> ServiceResult {
    let topic = fact.topic();
    match cx.receive(topic, origin.clone(), &mut packet::reader(fact.payload())) {
        Ok(()) => {}
        Err(ReceiveError::NotAccepted { .. }) => {
            let untyped: rmpv::Value = packet::decode(fact.payload())?;
            cx.receive_named(topic, origin, &untyped)?;
        }
        Err(error) => return Err(error.into()),
    }
    Ok(())
}
